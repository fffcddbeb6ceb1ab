//! What a name says about the value assigned to it.

use super::ascii::{self, ends_with_word, is_one_of};
use super::values;

/// How much a value must look the part before it is masked under a given name.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Sensitivity {
    Never,
    /// `key`, `session`, `signature`: as often a label as a secret.
    IfGenerated,
    /// `BASIC_AUTH`, `credentials`: a secret, or the name of a method.
    UnlessWeak,
    /// `PASSWORD_ADMIN`, `PASSWORD_ROUNDS`: a secret, or a number or switch about one.
    UnlessSetting,
    /// `SFTP_USERS`: names alone, or names with their passwords.
    IfAccounts,
    Always,
}

use Sensitivity::{Always, IfAccounts, IfGenerated, Never, UnlessSetting, UnlessWeak};

/// A secret word further than this from the end of a name says nothing about the value.
const MOST_WORDS: usize = 8;

/// Matched at the end of a word, for `PGPASSWORD` and `authtoken`.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "passcode", "secret", "token", "apikey", "secretkey",
    "accesskey", "privatekey", "masterkey", "authkey", "requirepass", "masterauth", "storepass",
    "keypass", "dbpass", "rootpass", "sshpass", "sessid", "authorization", "adminpass", "userpass",
    "mailpass", "smtppass", "rootpw", "bindpw", "adminpw", "encryptionkey", "signingkey", "appkey",
];

/// After a secret word, these make the name one of a fact about the secret.
#[rustfmt::skip]
const DESCRIPTORS: &[&str] = &[
    "age", "alg", "algo", "algorithm", "arn", "at", "attempts", "audience", "auth",
    "authentication", "backend", "bits", "bytes", "cmd", "command", "count", "days", "dir",
    "directory", "disabled", "domain", "driver", "duration", "email", "enable", "enabled",
    "encoder", "encryption", "endpoint", "env", "error", "exp", "expiration", "expire", "expires",
    "expiry", "field", "file", "filename", "fingerprint", "format", "header", "host", "hours", "id",
    "ids", "interval", "issuer", "label", "len", "length", "lifetime", "limit", "location", "max",
    "method", "middlewares", "min", "minutes", "mode", "ms", "name", "param", "path", "pattern",
    "plugin", "policy", "port", "prefix", "provider", "realm", "ref", "regex", "region", "required",
    "rule", "scheme", "scope", "seconds", "server", "service", "size", "source", "status", "stdin",
    "store", "strategy", "timeout", "ttl", "type", "uri", "url", "usage", "user", "username",
    "version",
];

/// After a secret word, these still name the secret itself.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "b64", "base", "base64", "confirm", "confirmation", "data", "dev", "hash", "hex", "new", "old",
    "plain", "prod", "production", "raw", "staging", "string", "test", "value",
];

#[rustfmt::skip]
const SECRET_KEY_KINDS: &[&str] = &[
    "access", "account", "admin", "aes", "api", "app", "auth", "client", "crypto", "deploy",
    "encryption", "fernet", "hmac", "jwt", "license", "master", "preshared", "private", "role",
    "root", "secret", "security", "shared", "signing", "ssh", "subscription", "unseal",
];

/// Kinds of key and token that are no secret.
#[rustfmt::skip]
const OPEN_KINDS: &[&str] = &[
    "bos", "cache", "cancellation", "continuation", "dedup", "eos", "first", "foreign", "gpg",
    "group", "idempotency", "index", "lock", "max", "message", "next", "object", "pad", "page",
    "partition", "per", "pgp", "primary", "pub", "public", "publishable", "queue", "routing", "row",
    "s3", "sandbox", "shard", "site", "sort", "unique",
];

/// A variable with one of these words may hold random text that is no secret.
#[rustfmt::skip]
const PUBLIC_WORDS: &[&str] = &[
    "address", "checksum", "commit", "digest", "gpg", "hash", "integrity", "pgp", "pub", "pubkey",
    "public", "publishable", "sha", "sha256", "sha512", "site", "sitekey", "tag",
];

/// These explain a value in hex, but not one in mixed letters.
#[rustfmt::skip]
const HEX_WORDS: &[&str] = &[
    "build", "etag", "guid", "hostname", "md5", "md5sum", "release", "rev", "revision", "sha1",
    "sha256sum", "sha384", "sha512sum", "shasum", "sum", "thumbprint", "uuid",
];

/// In a name such as `ALLOW_EMPTY_PASSWORD`, these make it a switch.
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "allow", "ask", "disable", "empty", "enable", "generate", "has", "hide", "is", "no", "onetime",
    "prompt", "random", "require", "reset", "show", "skip", "use", "with",
];

/// A secret whose name has one of these is usually kept in a file.
#[rustfmt::skip]
const FILE_KINDS: &[&str] = &[
    "account", "ca", "cert", "certificate", "client", "credential", "credentials", "creds",
    "private", "ssh", "ssl", "tls",
];

/// The words of `DB_PASSWORD`, `db.password` or `dbPassword`, last first.
fn words_backwards(key: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut rest = key;
    std::iter::from_fn(move || {
        let end = ascii::run_start(rest, rest.len(), |b| !b.is_ascii_alphanumeric());
        let mut start = end.checked_sub(1)?;
        loop {
            let (previous, first) = (ascii::before(rest, start), ascii::at(rest, start));
            let hump = first.is_ascii_uppercase()
                && (previous.is_ascii_lowercase()
                    || (start + 1 < end && ascii::at(rest, start + 1).is_ascii_lowercase()));
            if hump || !previous.is_ascii_alphanumeric() {
                break;
            }
            start -= 1;
        }
        let word = ascii::part(rest, &(start..end));
        rest = ascii::upto(rest, start);
        Some(word)
    })
}

pub fn is_variable_style(key: &[u8]) -> bool {
    !key.iter().any(u8::is_ascii_lowercase)
}

pub fn is_switch(key: &[u8]) -> bool {
    words_backwards(key).any(|word| is_one_of(word, SWITCHES))
}

pub fn is_compound(key: &[u8]) -> bool {
    words_backwards(key).nth(1).is_some()
}

/// People choose passwords, so one may be a plain word; tokens and keys never are.
pub fn names_password(key: &[u8]) -> bool {
    ["password", "passwd", "passphrase"]
        .iter()
        .any(|word| ends_with_word(key, word))
}

fn names_accounts(key: &[u8]) -> bool {
    let last = words_backwards(key).next().unwrap_or_default();
    is_one_of(last, &["users", "accounts", "logins"])
}

fn points_to_file(key: &[u8], value: &[u8]) -> bool {
    values::is_key_file(value)
        && !names_password(key)
        && words_backwards(key).any(|word| is_one_of(word, FILE_KINDS))
}

pub fn sensitivity(key: &[u8]) -> Sensitivity {
    if is_variable_style(key) && names_accounts(key) {
        IfAccounts
    } else {
        sensitivity_of_words(key)
    }
}

fn sensitivity_of_words(key: &[u8]) -> Sensitivity {
    // Vault's AppRole password, unlike Swarm's `SecretID`.
    if ends_with_word(key, "secret_id") {
        return IfGenerated;
    }
    // Vault's too: there, a token's ID is the token.
    if ends_with_word(key, "root_token_id") {
        return Always;
    }
    let is_variable = is_variable_style(key);
    let mut words = words_backwards(key).take(MOST_WORDS);
    let mut has_unknown_suffix = false;
    while let Some(word) = words.next() {
        let stem = ascii::upto(
            word,
            ascii::run_start(word, word.len(), |b| b.is_ascii_digit()),
        );
        let qualifier = words.clone().next().unwrap_or_default();
        match word_sensitivity(stem, qualifier, is_variable) {
            Some(Always) if has_unknown_suffix && is_variable => {
                return if is_one_of(stem, &["secret", "password"]) {
                    UnlessSetting
                } else {
                    UnlessWeak
                };
            }
            Some(Always | UnlessSetting | UnlessWeak) if has_unknown_suffix => return IfGenerated,
            Some(IfGenerated) if has_unknown_suffix => {}
            Some(found) => return found,
            None if is_one_of(stem, DESCRIPTORS) => return Never,
            None => has_unknown_suffix |= !stem.is_empty() && !is_one_of(word, FORMS),
        }
    }
    Never
}

fn word_sensitivity(word: &[u8], qualifier: &[u8], is_variable: bool) -> Option<Sensitivity> {
    let is = |words: &[&str]| is_one_of(word, words);
    let in_variable = |found| if is_variable { found } else { IfGenerated };
    Some(
        if is(&["key", "keys", "token"]) && is_one_of(qualifier, OPEN_KINDS) {
            Never
        } else if is(&["key"]) && is_one_of(qualifier, SECRET_KEY_KINDS) {
            Always
        } else if is(&["key", "keys"]) && !qualifier.is_empty() {
            in_variable(UnlessSetting)
        } else if is(&["auth"]) && is_one_of(qualifier, &["redis", "rediscli"]) {
            Always
        } else if is(&["pass"]) && is_one_of(qualifier, &["proxy", "fastcgi", "first", "second"]) {
            Never
        } else if is(&["auth"]) && is_one_of(qualifier, &["password", "token", "key"]) {
            IfGenerated
        } else if is(&["pass"]) && qualifier.is_empty() && !is_variable {
            UnlessWeak
        } else if is(&["pass", "pwd", "pw", "psw", "pswd", "psk", "cookie"])
            || SECRET_ENDINGS.iter().any(|end| ends_with_word(word, end))
        {
            Always
        } else if is(&[
            "credential",
            "credentials",
            "creds",
            "passwords",
            "mnemonic",
        ]) {
            UnlessWeak
        } else if is(&["auth", "salt", "pepper", "pat"]) {
            in_variable(UnlessWeak)
        } else if is(&[
            "key",
            "session",
            "sessionid",
            "jsessionid",
            "sig",
            "signature",
            "jwt",
        ]) || (is(&["tokens", "secrets"]) && is_variable)
        {
            IfGenerated
        } else {
            return None;
        },
    )
}

impl Sensitivity {
    pub fn covers(self, key: &[u8], value: &[u8]) -> bool {
        let convincing = match self {
            Never => false,
            IfGenerated => values::looks_generated(value),
            UnlessWeak => !values::is_weak(value) && ascii::find(value, "://").is_none(),
            UnlessSetting => {
                !values::is_boolean(value) && (!values::is_quantity(value) || value.len() > 5)
            }
            IfAccounts => {
                values::account_passwords(value).next().is_some()
                    || sensitivity_of_words(key).covers(key, value)
            }
            Always => {
                let is_directory = key.eq_ignore_ascii_case(b"pwd")
                    && matches!(value, [b'/', ..] | [_, b':', b'\\', ..]);
                !(is_directory || (values::is_boolean(value) && is_switch(key)))
            }
        };
        convincing && values::is_literal(value) && !points_to_file(key, value)
    }
}

/// Whether the whole of `value` is a secret, going by its name. No list of names is complete, so a
/// variable with a random value counts too, unless its name says that it is something else.
pub fn holds_secret(key: &[u8], value: &[u8]) -> bool {
    let is_unexplained = || {
        let mut words = words_backwards(key).peekable();
        words
            .peek()
            .is_some_and(|last| !is_one_of(last, DESCRIPTORS))
            && !words.any(|word| is_one_of(word, PUBLIC_WORDS))
    };
    let is_random = || {
        values::is_random(value)
            || values::is_random_hex(value)
                && !words_backwards(key).any(|word| is_one_of(word, HEX_WORDS))
    };
    sensitivity(key).covers(key, value) || is_variable_style(key) && is_random() && is_unexplained()
}
