//! What a key (the name of a variable, flag, field or column) says about its value.
//!
//! A key's *threshold* is the lowest [`ValueClass`] that is masked under it. The lower the
//! threshold, the surer it is that the key names a secret. A key is judged from its last word
//! backwards, because `PASSWORD_FILE` is a file and `FILE_PASSWORD` is a password. The word before
//! another is its *qualifier*, as `API` is in `API_KEY`.

use std::cell::RefCell;
use std::collections::HashMap;

use super::accounts;
use super::ascii::{self, byte_at, byte_before, ends_with_ignore_case, is_listed};
use super::value_class::{ValueClass, classify, is_credential};

/// Only this many words at the end of a key say something about its value.
const MAX_WORDS: usize = 8;

const MAX_CACHE_ENTRIES: usize = 512;
const MAX_CACHED_KEY_LEN: usize = 64;

/// These name a secret even as the end of a longer word, as in `PGPASSWORD` and `authtoken`.
const SECRET_SUFFIXES: &str = "password passwd passphrase passcode secret token apikey secretkey \
    accesskey privatekey masterkey authkey requirepass masterauth storepass keypass dbpass \
    rootpass sshpass sessid authorization adminpass userpass mailpass smtppass rootpw bindpw \
    adminpw rconpw encryptionkey signingkey appkey licensekey sharedkey hmackey bindpass passwort \
    contrasena senha passw rocommunity rwcommunity authtok";

/// A key that ends in one of these holds an identifier, however random that is.
const IDENTIFIER_WORDS: &str = "accessor account address arn bin bucket channel contract database dir \
    directory domain email endpoint file filename fingerprint go host id ids js label location \
    model name namespace path plan playlist prefix price product project py rate rb ref rs server \
    sid suffix tenant ts txt uri url user username version zone";

/// After a secret's name, these make the key name a property of the secret: `TOKEN_TTL`.
const PROPERTY_WORDS: &str = "age alg algo algorithm at attempts attribute audience authentication \
    backend bits bytes chars cmd command complexity count days disabled driver duration enable \
    enabled encoder encoding encryption env error exp expiration expire expires expiry field \
    format hasher header hours interval issuer len length lifetime limit link login max method \
    middlewares min minutes mode ms param pattern plugin policy port provider realm regex region \
    required rotation rule scheme scope seconds service size source status stdin store strategy \
    subject template timeout ttl type usage";

/// After a secret's name, these still name the secret itself: `TOKEN_BASE64`.
const VARIANT_WORDS: &str = "admin b64 base base64 confirm confirmation data db dev hash hex new old \
    plain prod production raw root sha2 staging string test v value word";

/// Before `key`, these make it a secret whatever it holds.
const SECRET_KEY_QUALIFIERS: &str = "access account admin aes api app auth client crypto deploy enc \
    encryption fernet hmac jwt license master openssl preshared private role root secret security \
    session shared signing ssh subscription unseal activation consumer decryption enrollment \
    ingest recovery registration setup stream webhook write";

/// Before `auth` or `cookie`, these make it a secret whatever it holds.
const SECRET_AUTH_QUALIFIERS: &str = "basic erl erlang neo4j node redis rediscli release";

/// Before `code`, `pin` or `phrase`, these make it a secret.
const SECRET_CODE_QUALIFIERS: &str = "2fa access activation admin auth authorization backup card debugger \
    hsm invite login mfa oob otp pairing recovery reset security seed setup sim user verification";

/// Before `key` or `token`, these name a kind that is not secret.
const NON_SECRET_QUALIFIERS: &str = "apt bos cache cancellation continuation dedup eos first foreign gpg \
    group idempotency index lock max message next object pad page partition per pgp primary \
    project pub public publishable queue row sandbox shard site sort stop unique unk cancel cursor \
    fencing pagination resume sync unexpected progress end start error socket";

/// A variable with one of these words may hold random text that is not secret.
const PUBLIC_WORDS: &str = "apt cache checksum commit digest etag gpg gpgkey guid hash hostname \
    integrity md5 md5sum pgp pub pubkey public publishable release rev revision sha sha1 sha256 \
    sha256sum sha384 sha512 sha512sum shasum site sitekey sum tag thumbprint trace uuid";

/// Returns the words of `DB_PASSWORD`, `db.password` or `dbPassword`, last first.
pub fn words_backwards(key: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut rest = key;
    std::iter::from_fn(move || {
        let end = ascii::run_start(rest, rest.len(), |byte| !byte.is_ascii_alphanumeric());
        let mut start = end.checked_sub(1)?;
        while !starts_word(rest, start, end) {
            start -= 1;
        }
        let word = ascii::slice(rest, &(start..end));
        rest = ascii::slice_to(rest, start);
        Some(word)
    })
}

/// Whether the word that ends at `end` starts at `index`: after a separator, or at the capital
/// `P` in `dbPassword` or `DBPassword`.
fn starts_word(key: &[u8], index: usize, end: usize) -> bool {
    let previous = byte_before(key, index);
    if !previous.is_ascii_alphanumeric() {
        return true;
    }
    if !byte_at(key, index).is_ascii_uppercase() {
        return false;
    }
    previous.is_ascii_lowercase()
        || (previous.is_ascii_uppercase()
            && index + 1 < end
            && byte_at(key, index + 1).is_ascii_lowercase())
}

/// Returns the first word of a key, or an empty slice if it has none.
pub fn first_word(key: &[u8]) -> &[u8] {
    words_backwards(key).last().unwrap_or_default()
}

/// Returns the last word of a key, or an empty slice if it has none.
pub fn last_word(key: &[u8]) -> &[u8] {
    words_backwards(key).next().unwrap_or_default()
}

/// Whether any word of a key is in the space-separated `list`.
pub fn has_word(key: &[u8], list: &str) -> bool {
    words_backwards(key).any(|word| is_listed(word, list))
}

/// Whether a key is spelled like an environment variable: `DB_PASS` or `GITEA__database__PASSWD`.
pub fn is_variable(key: &[u8]) -> bool {
    let first_part = ascii::leading(key, |byte| byte != b'_');
    !ascii::has_lowercase(first_part) && ascii::has_uppercase(key)
}

/// Whether a key has more than one word.
pub fn is_compound(key: &[u8]) -> bool {
    words_backwards(key).nth(1).is_some()
}

/// Whether a key names a password. People choose those, so unlike a token it may be a plain word.
pub fn names_password(key: &[u8]) -> bool {
    ["password", "passwd", "passphrase", "passwort"]
        .iter()
        .any(|suffix| ends_with_ignore_case(key, suffix))
}

/// Whether a key names a secret that consists of several words.
pub fn names_passphrase(key: &[u8]) -> bool {
    is_listed(last_word(key), "mnemonic passphrase phrase")
}

/// Whether a key so surely names a secret that even plain words are masked under it.
pub fn names_secret(key: &[u8]) -> bool {
    threshold(key).is_some_and(|threshold| threshold <= ValueClass::Words)
}

/// Whether a key is a variable such as `SFTP_USERS`, which may list users with their passwords.
pub fn names_accounts(key: &[u8]) -> bool {
    is_variable(key) && is_listed(last_word(key), "user users accounts logins")
}

/// Whether a key with this threshold suggests a secret. Almost any variable has the threshold `Random`.
pub fn suggests_secret(threshold: ValueClass) -> bool {
    threshold < ValueClass::Random
}

/// Returns the threshold of a key that suggests a secret, and `None` for any other key.
pub fn secret_threshold(key: &[u8]) -> Option<ValueClass> {
    threshold(key).filter(|&threshold| suggests_secret(threshold))
}

/// Returns the lowest class of value that is masked under `key`, or `None` if no value is.
pub fn threshold(key: &[u8]) -> Option<ValueClass> {
    thread_local! {
        /// A log repeats the same few keys in each of a million lines.
        static CACHE: RefCell<HashMap<Vec<u8>, Option<ValueClass>>> = RefCell::default();
    }
    if key.len() > MAX_CACHED_KEY_LEN {
        return compute_threshold(key);
    }
    if let Some(threshold) = CACHE.with_borrow(|cache| cache.get(key).copied()) {
        return threshold;
    }
    let threshold = compute_threshold(key);
    CACHE.with_borrow_mut(|cache| {
        if cache.len() >= MAX_CACHE_ENTRIES {
            cache.clear();
        }
        cache.insert(key.to_vec(), threshold);
    });
    threshold
}

fn compute_threshold(key: &[u8]) -> Option<ValueClass> {
    // In Vault these IDs are the secrets themselves, unlike Swarm's `SecretID`.
    if ends_with_ignore_case(key, "secret_id") {
        return Some(ValueClass::Generated);
    }
    if ends_with_ignore_case(key, "root_token_id") {
        return Some(ValueClass::Setting);
    }

    let is_variable = is_variable(key);
    let mut words = words_backwards(key).take(MAX_WORDS);
    // Whether only numbers and `VARIANT_WORDS` follow the current word.
    let mut is_last = true;
    while let Some(word) = words.next() {
        let stem = ascii::trim_end(word, |byte| byte.is_ascii_digit());
        let qualifier = words.clone().next().unwrap_or_default();
        match word_threshold(stem, qualifier, is_variable) {
            Some(ValueClass::Random) => break,
            Some(threshold) if is_last => return Some(threshold),
            // `DB_PASSWORD_REPLICA`.
            Some(_) if is_variable && names_password(stem) && !qualifier.is_empty() => {
                return Some(ValueClass::Words);
            }
            Some(ValueClass::Setting) => return Some(ambiguous_threshold(is_variable)),
            Some(_) if is_variable && is_listed(stem, "key keys") => {
                return Some(ValueClass::Generated);
            }
            None if is_last && is_listed(stem, IDENTIFIER_WORDS) => return None,
            None if is_listed(stem, IDENTIFIER_WORDS) || is_listed(stem, PROPERTY_WORDS) => break,
            _ => is_last = is_last && (stem.is_empty() || is_listed(word, VARIANT_WORDS)),
        }
    }
    // No list of names is complete, so random text is masked in any variable whose name does not explain it.
    (is_variable && !has_word(key, PUBLIC_WORDS)).then_some(ValueClass::Random)
}

/// Returns the threshold of a key that may or may not name a secret.
///
/// In running text, `key` and `auth` are often just labels. Variables are named with more care.
fn ambiguous_threshold(is_variable: bool) -> ValueClass {
    if is_variable {
        ValueClass::Mixed
    } else {
        ValueClass::Generated
    }
}

/// Returns the threshold that one word of a key implies, or `None` if the word names no secret.
///
/// `Random` means that the word names a secret elsewhere, but not after this qualifier.
fn word_threshold(word: &[u8], qualifier: &[u8], is_variable: bool) -> Option<ValueClass> {
    use ValueClass::{Generated, Mixed, Random, Setting, Words};
    let is = |list| is_listed(word, list);
    let follows = |list| is_listed(qualifier, list);
    let is_first = qualifier.is_empty();

    // The first rule that applies wins, so exceptions come before the rule that they limit.
    if is("key keys token") && follows(NON_SECRET_QUALIFIERS) {
        return Some(Random);
    }
    if (is("key") && follows("routing")) || (is("auth") && follows("password token key")) {
        return Some(Generated);
    }
    if is("pass") && follows("proxy fastcgi first second") {
        return Some(Random);
    }
    if is("pass") && is_first && !is_variable {
        return Some(Mixed);
    }
    if is("secret") && follows("pull existing tls k8s kubernetes") {
        return Some(Random);
    }
    if is_secret_word(word, qualifier) {
        return Some(Setting);
    }
    if (is("string") && follows("authentication")) || is("otp totp") {
        return Some(Mixed);
    }
    if is("mnemonic") || (is_variable && is("passwords credential credentials creds salt pepper")) {
        return Some(Words);
    }
    if is("passwords credential credentials creds") {
        return Some(Mixed);
    }
    if is("key keys auth cookie salt pepper pat tokens secrets community") {
        return Some(ambiguous_threshold(is_variable));
    }
    let names_generated_value = (is("code ticket") && is_first)
        || is("verifier encrypt")
        || is("session sessionid jsessionid sig signature jwt appid");
    names_generated_value.then_some(Generated)
}

/// Whether a word, after this qualifier, names a secret whatever the value is.
fn is_secret_word(word: &[u8], qualifier: &[u8]) -> bool {
    let is = |list| is_listed(word, list);
    let follows = |list| is_listed(qualifier, list);
    let is_first = qualifier.is_empty();

    (is("key") && follows(SECRET_KEY_QUALIFIERS))
        || (is("auth cookie") && follows(SECRET_AUTH_QUALIFIERS))
        || (is("cookie") && (is_first || follows("set http")))
        || is("pass pwd pw psw pswd psk")
        || (is("pin code codes phrase") && follows(SECRET_CODE_QUALIFIERS))
        || (is("pin") && is_first)
        || has_secret_suffix(word)
}

fn has_secret_suffix(word: &[u8]) -> bool {
    let suffixes = SECRET_SUFFIXES.as_bytes();
    // For speed, only the suffixes that end in the word's last letter are compared.
    let last_letter = byte_before(word, word.len()).to_ascii_lowercase();
    memchr::memchr_iter(last_letter, suffixes).any(|index| {
        let end = index + 1;
        if byte_at(suffixes, end) > b' ' {
            return false;
        }
        let start = ascii::run_start(suffixes, end, |byte| byte != b' ');
        ends_with_ignore_case(word, SECRET_SUFFIXES.get(start..end).unwrap_or_default())
    })
}

/// Whether all of `value` is to be masked under `key`.
///
/// It must reach both the key's threshold and `min_class`, or be a list of users and passwords.
pub fn is_secret_pair(key: &[u8], value: &[u8], min_class: ValueClass) -> bool {
    let is_working_dir =
        key.eq_ignore_ascii_case(b"pwd") && matches!(value, [b'/', ..] | [_, b':', b'\\', ..]);
    if !is_working_dir
        && threshold(key).is_some_and(|threshold| classify(value) >= threshold.max(min_class))
    {
        return true;
    }
    if ends_with_ignore_case(key, "auth") && accounts::passwords_in_list(value).any(is_credential) {
        return true;
    }
    let is_plural = key.ends_with(b"S");
    names_accounts(key)
        && accounts::passwords_in_list(value)
            .any(|password| is_plural || classify(password) >= ValueClass::Mixed)
}
