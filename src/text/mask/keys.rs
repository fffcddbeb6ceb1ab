//! What a name says about the value assigned to it: how secret that must look to be masked.

use std::cell::RefCell;
use std::collections::HashMap;

use super::ascii::{ends_with_word, is_listed};
use super::look::{Look, is_credential, look};
use super::{accounts, ascii};

/// A secret word further than this from the end of a name says nothing about the value.
const MOST_WORDS: usize = 8;

/// Matched at the end of a word, for `PGPASSWORD` and `authtoken`.
const SECRET_ENDINGS: &str = "password passwd passphrase passcode secret token apikey secretkey \
    accesskey privatekey masterkey authkey requirepass masterauth storepass keypass dbpass \
    rootpass sshpass sessid authorization adminpass userpass mailpass smtppass rootpw bindpw \
    adminpw rconpw encryptionkey signingkey appkey licensekey sharedkey hmackey bindpass passwort \
    contrasena senha passw rocommunity rwcommunity authtok";

/// At the end of a name, these say that its value tells a thing from others, however random it is.
const IDENTITIES: &str = "accessor account address arn bin bucket channel contract database dir \
    directory domain email endpoint file filename fingerprint go host id ids js label location \
    model name namespace path plan playlist prefix price product project py rate rb ref rs server \
    sid suffix tenant ts txt uri url user username version zone";

/// After a secret word, these make the name one of a fact about the secret.
const DESCRIPTORS: &str = "age alg algo algorithm at attempts attribute audience authentication \
    backend bits bytes chars cmd command complexity count days disabled driver duration enable \
    enabled encoder encoding encryption env error exp expiration expire expires expiry field \
    format hasher header hours interval issuer len length lifetime limit link login max method \
    middlewares min minutes mode ms param pattern plugin policy port provider realm regex region \
    required rotation rule scheme scope seconds service size source status stdin store strategy \
    subject template timeout ttl type usage";

/// After a secret word, these still name the secret itself.
const FORMS: &str = "admin b64 base base64 confirm confirmation data db dev hash hex new old \
    plain prod production raw root sha2 staging string test v value word";

/// Before `key`, `auth` or `cookie`, these make it a secret whatever it holds.
const SECRET_KEYS: &str = "access account admin aes api app auth client crypto deploy enc \
    encryption fernet hmac jwt license master openssl preshared private role root secret security \
    session shared signing ssh subscription unseal activation consumer decryption enrollment \
    ingest recovery registration setup stream webhook write";
const SECRET_OWNERS: &str = "basic erl erlang neo4j node redis rediscli release";

/// Before `code`, `pin` or `phrase`, these make it a secret.
const SECRET_CODES: &str = "2fa access activation admin auth authorization backup card debugger \
    hsm invite login mfa oob otp pairing recovery reset security seed setup sim user verification";

/// Kinds of key and token that are no secret.
const OPEN_KINDS: &str = "apt bos cache cancellation continuation dedup eos first foreign gpg \
    group idempotency index lock max message next object pad page partition per pgp primary \
    project pub public publishable queue row sandbox shard site sort stop unique unk cancel cursor \
    fencing pagination resume sync unexpected progress end start error socket";

/// A variable with one of these words may hold random text that is no secret.
const PUBLIC_WORDS: &str = "apt cache checksum commit digest etag gpg gpgkey guid hash hostname \
    integrity md5 md5sum pgp pub pubkey public publishable release rev revision sha sha1 sha256 \
    sha256sum sha384 sha512 sha512sum shasum site sitekey sum tag thumbprint trace uuid";

/// The words of `DB_PASSWORD`, `db.password` or `dbPassword`, last first.
pub fn words_backwards(key: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut rest = key;
    std::iter::from_fn(move || {
        let end = ascii::run_start(rest, rest.len(), |b| !b.is_ascii_alphanumeric());
        let mut start = end.checked_sub(1)?;
        loop {
            let (previous, first) = (ascii::before(rest, start), ascii::at(rest, start));
            let hump = first.is_ascii_uppercase()
                && (previous.is_ascii_lowercase()
                    || previous.is_ascii_uppercase()
                        && start + 1 < end
                        && ascii::at(rest, start + 1).is_ascii_lowercase());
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

/// `DB_PASS`, or `GITEA__database__PASSWD`.
pub fn is_variable(key: &[u8]) -> bool {
    let first = ascii::upto(key, ascii::run_end(key, 0, |b| b != b'_'));
    !first.iter().any(u8::is_ascii_lowercase) && key.iter().any(u8::is_ascii_uppercase)
}

pub fn is_compound(key: &[u8]) -> bool {
    words_backwards(key).nth(1).is_some()
}

/// People choose passwords, so one may be a plain word; tokens and keys seldom are.
pub fn names_password(key: &[u8]) -> bool {
    ["password", "passwd", "passphrase", "passwort"]
        .iter()
        .any(|word| ends_with_word(key, word))
}

/// Whether the name alone is proof.
pub fn names_secret(key: &[u8]) -> bool {
    least_secret(key).is_some_and(|least| least <= Look::Words)
}

pub fn names_accounts(key: &[u8]) -> bool {
    let last = words_backwards(key).next().unwrap_or_default();
    is_variable(key) && is_listed(last, "user users accounts logins")
}

/// The least that a value must look like to be masked under this name. `None` if nothing is.
pub fn least_secret(key: &[u8]) -> Option<Look> {
    const MOST_CACHED: usize = 512;
    const LONGEST_CACHED: usize = 64;
    thread_local! {
        /// A log repeats the same few names in each of a million lines.
        static CACHE: RefCell<HashMap<Vec<u8>, Option<Look>>> = RefCell::default();
    }
    if key.len() > LONGEST_CACHED {
        return judge_name(key);
    }
    if let Some(least) = CACHE.with_borrow(|cache| cache.get(key).copied()) {
        return least;
    }
    let least = judge_name(key);
    CACHE.with_borrow_mut(|cache| {
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        cache.insert(key.to_vec(), least);
    });
    least
}

fn judge_name(key: &[u8]) -> Option<Look> {
    // In Vault these IDs are the secrets themselves, unlike Swarm's `SecretID`.
    if ends_with_word(key, "secret_id") {
        return Some(Look::Generated);
    } else if ends_with_word(key, "root_token_id") {
        return Some(Look::Setting);
    }
    // In running text, `key` and `auth` are as often labels. Variables are named with more care.
    let is_variable = is_variable(key);
    let likely = if is_variable {
        Look::Mixed
    } else {
        Look::Generated
    };
    let mut words = words_backwards(key).take(MOST_WORDS);
    let mut is_last = true;
    while let Some(word) = words.next() {
        let stem = ascii::upto(
            word,
            ascii::run_start(word, word.len(), |b| b.is_ascii_digit()),
        );
        let qualifier = words.clone().next().unwrap_or_default();
        match least_by_word(stem, qualifier, likely) {
            Some(Look::Random) => break,
            Some(least) if is_last => return Some(least),
            // `DB_PASSWORD_REPLICA`.
            Some(_) if is_variable && names_password(stem) && !qualifier.is_empty() => {
                return Some(Look::Words);
            }
            Some(Look::Setting) => return Some(likely),
            Some(_) if is_variable && is_listed(stem, "key keys") => return Some(Look::Generated),
            None if is_listed(stem, IDENTITIES) && is_last => return None,
            None if is_listed(stem, IDENTITIES) || is_listed(stem, DESCRIPTORS) => break,
            _ => is_last &= stem.is_empty() || is_listed(word, FORMS),
        }
    }
    // No list of names is complete, so random text in any variable counts unless the name explains it.
    let is_explained = || words_backwards(key).any(|word| is_listed(word, PUBLIC_WORDS));
    (is_variable && !is_explained()).then_some(Look::Random)
}

/// `Random` for a word that is one of secrets elsewhere, but not after this qualifier.
fn least_by_word(word: &[u8], qualifier: &[u8], likely: Look) -> Option<Look> {
    let (is, follows) = (
        |list| is_listed(word, list),
        |list| is_listed(qualifier, list),
    );
    Some(match () {
        _ if is("key keys token") && follows(OPEN_KINDS) => Look::Random,
        _ if is("key") && follows("routing") => Look::Generated,
        _ if is("auth") && follows("password token key") => Look::Generated,
        _ if is("pass") && follows("proxy fastcgi first second") => Look::Random,
        _ if is("key") && follows(SECRET_KEYS) => Look::Setting,
        _ if is("auth cookie") && follows(SECRET_OWNERS) => Look::Setting,
        _ if is("pass") && qualifier.is_empty() && likely > Look::Mixed => Look::Mixed,
        _ if is("cookie") && (qualifier.is_empty() || follows("set http")) => Look::Setting,
        _ if is("pass pwd pw psw pswd psk") => Look::Setting,
        _ if is("pin code codes phrase") && follows(SECRET_CODES) => Look::Setting,
        _ if is("secret") && follows("pull existing tls k8s kubernetes") => Look::Random,
        _ if has_secret_ending(word) => Look::Setting,
        _ if is("string") && follows("authentication") => Look::Mixed,
        _ if is("pin") && qualifier.is_empty() => Look::Setting,
        _ if is("otp totp") => Look::Mixed,
        _ if is("mnemonic") => Look::Words,
        _ if is("passwords credential credentials creds salt pepper") && likely == Look::Mixed => {
            Look::Words
        }
        _ if is("passwords credential credentials creds") => Look::Mixed,
        _ if is("key keys auth cookie salt pepper pat tokens secrets community") => likely,
        _ if is("code ticket") && qualifier.is_empty() || is("verifier encrypt") => Look::Generated,
        _ if is("session sessionid jsessionid sig signature jwt appid") => Look::Generated,
        _ => return None,
    })
}

fn has_secret_ending(word: &[u8]) -> bool {
    let endings = SECRET_ENDINGS.as_bytes();
    let last = ascii::before(word, word.len()).to_ascii_lowercase();
    memchr::memchr_iter(last, endings).any(|index| {
        let ending = || ascii::run_start(endings, index + 1, |byte| byte != b' ')..index + 1;
        ascii::at(endings, index + 1) <= b' '
            && ends_with_word(word, SECRET_ENDINGS.get(ending()).unwrap_or_default())
    })
}

/// Whether the whole of `value` is a secret, going by its name and by no less than `floor`.
pub fn holds_secret(key: &[u8], value: &[u8], floor: Look) -> bool {
    let is_folder =
        key.eq_ignore_ascii_case(b"pwd") && matches!(value, [b'/', ..] | [_, b':', b'\\', ..]);
    least_secret(key).is_some_and(|least| !is_folder && look(value) >= least.max(floor))
        || ends_with_word(key, "auth") && accounts::passwords_in_list(value).any(is_credential)
        || names_accounts(key)
            && accounts::passwords_in_list(value)
                .any(|password| key.ends_with(b"S") || look(password) >= Look::Mixed)
}
