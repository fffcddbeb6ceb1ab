//! What a value's own text says about whether it is a secret.

use super::ascii::{self, is_one_of};
use super::keys::{self, Sensitivity};

/// A shorter value is never masked by value.
pub const SHORTEST_STRONG: usize = 6;

/// Defaults and product names. They appear all over a host, so they are never masked by value.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "postgresql", "postgres", "password", "passw0rd", "changeme", "changeit", "administrator",
    "wordpress", "keycloak", "rabbitmq", "minioadmin", "nextcloud", "localhost", "development",
    "production", "database", "disabled", "required", "optional", "undefined", "username",
    "clickhouse", "cassandra", "elasticsearch", "opensearch", "influxdb", "superset", "metabase",
    "mattermost", "sonarqube", "portainer", "localstack", "redacted", "placeholder", "internal",
    "external", "anonymous", "paperless", "temporal", "supabase", "directus", "scram-sha-256",
    "neo4j", "sha256", "sha512", "base64", "oauth2", "bearer", "example", "default", "secret",
];

/// Words that follow `password:` or `--token` in a message rather than in a setting.
#[rustfmt::skip]
const PROSE: &[&str] = &[
    "access", "and", "argument", "authentication", "bad", "can", "cannot", "command", "connection",
    "context", "could", "denied", "dial", "disabled", "does", "empty", "enabled", "eof", "err",
    "error", "expected", "expired", "failed", "false", "field", "flag", "for", "forbidden", "found",
    "illegal", "in", "incorrect", "instead", "invalid", "is", "loaded", "malformed", "may",
    "mismatch", "missing", "must", "nil", "no", "none", "not", "null", "ok", "on", "open", "option",
    "or", "parameter", "permission", "present", "rejected", "required", "requires", "revoked",
    "set", "should", "signature", "string", "success", "the", "this", "timeout", "to", "token",
    "too", "true", "unable", "unauthorized", "unbound", "undefined", "unexpected", "unknown",
    "unset", "valid", "value", "variable", "via", "was", "when", "with", "wrong", "yes",
];

pub fn is_prose_word(word: &[u8]) -> bool {
    let end = ascii::run_start(word, word.len(), |b| b".,;:!)".contains(&b));
    is_one_of(ascii::upto(word, end), PROSE)
}

pub fn is_boolean(value: &[u8]) -> bool {
    is_one_of(
        value,
        &["true", "false", "yes", "no", "on", "off", "0", "1"],
    )
}

/// Letters only, in one case or capitalized.
pub fn is_plain_word(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_alphabetic)
        && (ascii::from(value, 1).iter().all(u8::is_ascii_lowercase)
            || value.iter().all(u8::is_ascii_uppercase))
}

/// A call or a look-up, as in a traceback's `token = get_token(request)`.
pub fn is_code(value: &[u8]) -> bool {
    let end = ascii::run_end(value, 0, |b| b.is_ascii_alphabetic() || b"_.".contains(&b));
    end > 0
        && matches!(
            ascii::from(value, end),
            [b'(' | b'[', .., b')' | b']' | b';']
        )
}

/// A count, port, version, address or duration.
pub fn is_quantity(value: &[u8]) -> bool {
    let end = ascii::run_end(value, 0, |b| b.is_ascii_digit() || b == b'.');
    let unit = ascii::from(value, end);
    end > 0 && is_one_of(unit, &["", "ms", "s", "m", "h", "d", "k", "kb", "mb", "gb"])
}

/// Too short or too ordinary to be masked wherever it appears.
pub fn is_weak(value: &[u8]) -> bool {
    value.len() < SHORTEST_STRONG
        || (value.len() < 8 && is_plain_word(value))
        || (value.len() < 12 && is_quantity(value))
        || is_one_of(value, COMMON)
        || value.iter().all(u8::is_ascii_punctuation)
}

/// Long, unbroken and mixed, as the output of a random generator is.
pub fn looks_generated(value: &[u8]) -> bool {
    let is_mixed = |piece: &[u8]| {
        let capitals = piece.iter().filter(|b| b.is_ascii_uppercase()).count();
        let has_letters = piece.iter().any(u8::is_ascii_alphabetic);
        let has_digits = piece.iter().any(u8::is_ascii_digit);
        piece.len() >= 12
            && ((has_letters && has_digits) || (4..piece.len() * 3 / 4).contains(&capitals))
    };
    value.len() >= 16
        && !is_path(value)
        && !is_key_file(value)
        && !value.starts_with(b"sha256:")
        && ascii::find(value, "://").is_none()
        && value.iter().all(u8::is_ascii_graphic)
        && value.split(|b| b"-_.:".contains(b)).any(is_mixed)
}

/// Beyond doubt: one word with a long run of both cases and digits, unlike a checksum or a class name.
pub fn is_random(value: &[u8]) -> bool {
    let is_jumbled = |run: &[u8]| {
        let count = |class: fn(&u8) -> bool| run.iter().filter(|b| class(b)).count();
        let (capitals, small) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
        let words = run.split(|b| !b.is_ascii_lowercase()).map(<[u8]>::len);
        let in_words: usize = words.filter(|length| *length >= 3).sum();
        run.len() >= 16
            && capitals.min(small) * 6 >= run.len()
            && count(u8::is_ascii_digit) > 0
            && in_words * 2 < run.len()
    };
    value
        .iter()
        .all(|&b| ascii::is_base64(b) || ascii::is_name(b))
        && !is_path(value)
        && !is_key_file(value)
        && value.split(|b| b".=-_".contains(b)).any(is_jumbled)
}

/// What `openssl rand -hex` prints. Forty digits are taken for a git commit.
pub fn is_random_hex(value: &[u8]) -> bool {
    value.len() >= 32 && value.len() != 40 && value.iter().all(u8::is_ascii_hexdigit)
}

/// The passwords in a list such as `ann:secret:1001 bob|secret`.
pub fn account_passwords(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|b| b" ,\n".contains(b)).filter_map(|account| {
        let name_end = ascii::run_end(account, 0, |b| ascii::is_name(b) || b == b'@');
        let separator = ascii::at(account, name_end);
        let password = account.split(|&b| b == separator).nth(1)?;
        // `@ann:example.org` is a Matrix ID, and `https://` begins a URL.
        let is_account = ascii::at(account, 0).is_ascii_alphanumeric()
            && b":|;".contains(&separator)
            && !password.starts_with(b"//");
        (is_account && is_literal(password)).then_some(password)
    })
}

/// Base64 may begin with a slash too, but it is full of capitals.
fn is_spelled_as_a_file(value: &[u8]) -> bool {
    let capitals = value.iter().filter(|b| b.is_ascii_uppercase()).count();
    capitals * 8 <= value.len()
        && value
            .iter()
            .all(|&b| ascii::is_name(b) || b"/~".contains(&b))
}

/// Such as `server.key`. The passphrase `my.secret.key` looks the same.
pub fn is_key_file(value: &[u8]) -> bool {
    [".pem", ".key", ".crt", ".json", ".p12", ".jks", ".pub"]
        .iter()
        .any(|extension| value.ends_with(extension.as_bytes()))
        && is_spelled_as_a_file(value)
}

fn is_path(value: &[u8]) -> bool {
    let is_rooted = ["/", "./", "../", "~/"]
        .iter()
        .any(|root| value.starts_with(root.as_bytes()));
    let is_nested = ascii::from(value, 1).contains(&b'/');
    is_rooted && is_nested && is_spelled_as_a_file(value)
        || (is_rooted || is_nested) && is_key_file(value)
}

/// Whether there is anything to hide: not empty, and not a pointer to where the secret is kept.
pub fn is_literal(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        // `$UPER5ECRET` is a password, but `$DB_PW` and `$PASSWORD` are variables.
        (name.contains(&b'_') || keys::sensitivity(name) != Sensitivity::Never)
            && name
                .iter()
                .all(|&b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
    };
    let is_reference = match value {
        [] => true,
        [b'$', b'{', inner @ ..] | [b'$', b'$', b'{', inner @ ..] => {
            let name_end = ascii::run_end(inner, 0, |b| b.is_ascii_alphanumeric() || b == b'_');
            matches!(
                ascii::from(inner, name_end),
                [] | [b'}'] | [b':', b'-', b'}'] | [b'?', ..] | [b':', b'?', ..]
            )
        }
        [b'$', b'$', name @ ..] | [b'$', name @ ..] => {
            is_variable(name) || name.starts_with(b"(cat") || name.starts_with(b"(<")
        }
        [b'{', b'{', .., b'}', b'}'] => true,
        _ => is_one_of(value, &["<nil>", "(null)", "<none>"]) || is_path(value),
    };
    !is_reference
}
