//! Finds the few positions in a line that are worth examining.
//!
//! A *trigger* is a substring, such as `pass` or `://`, near which a secret may be. Triggers are
//! found through a hash table of their first three bytes. The table is built at compile time, so
//! there is no start-up cost, and a byte that begins no trigger costs one multiplication and one load.

use super::ascii;
use super::token_formats::{TOKEN_FORMATS, TokenFormat};

/// What a substring suggests, and so which rule examines it.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// Part of a name that may be assigned a secret.
    Key,
    /// A word that a secret may follow after a space.
    Phrase,
    Url,
    /// A word that a user name and a password may follow.
    Login,
    /// The flag for a user name, of any program.
    UserFlag,
    /// Part of a URL path that a token may follow.
    Link,
    /// A function that takes a password after other arguments.
    Call,
    /// The text between a list of columns and their values.
    SqlValues,
    /// MySQL's error for a value that is already in a unique index.
    DuplicateEntry,
    /// Part of an error about a host, a port or a URL.
    AddressError,
    /// A program or flag that reads a password from standard input.
    StdinPassword,
    /// The class that begins an entry in a JAAS configuration, as Kafka uses it.
    LoginModule,
    /// The start of JAAS's `user_bob="password"`.
    JaasUser,
    /// The text before `user/password@host` in a JDBC URL.
    OracleDsn,
    /// A program that takes a password as an argument.
    Program,
    Pem,
    /// The prefix of a well-known kind of token.
    Token(&'static TokenFormat),
}

/// The substrings for each trigger. They match in any case, and have at least three bytes.
#[rustfmt::skip]
const SUBSTRINGS: &[(Trigger, &[&str])] = &[
    (Trigger::Key, &[
        "pass", "pwd", "_pw", "pw=", "pw:", "psw", "rootpw", "bindpw", "adminpw", "rconpw", "psk", "_pat", "_pin",
        "_phrase", "community", "secret", "token", "key", "auth", "cookie", "cred", "sess", "salt",
        "pepper", "sig", "jwt", "mnemonic", "appid", "_user=", "users=", "accounts=", "logins=",
        "code", "ticket=", "otp", "encrypt", " pin", "\"pin", "&pin", " phrase", "senha", "contrasena",
    ]),
    (Trigger::Phrase, &["bearer ", "basic ", "identified ", "password for "]),
    (Trigger::Login, &["log in ", "login", "sign in ", "credentials", "auth ", "account"]),
    (Trigger::UserFlag, &[" -u ", " --user"]),
    (Trigger::Link, &[
        "accept", "activat", "confirm", "invit", "magic", "recover", "reset", "signin", "unlock",
        "unsubscribe", "signup", "forgot", "verif", "password", "token", "login", "hook",
    ]),
    (Trigger::Call, &[
        "login(", "connect(", "connection(", "pdo(", "construct(", "mysqli(", "sign(", "verify(", "hmac(", "auth(",
        "authenticate(", "credential(", "credentials(", "jwt.encode(", "jwt.decode(", "bind(",
        "fernet(", "user(", "client(", "cipheriv(", "keyspec(", "signwith(", "crypt(", "sequelize(",
    ]),
    (Trigger::SqlValues, &[")=(", "values"]),
    (Trigger::DuplicateEntry, &["' for key '"]),
    (Trigger::AddressError, &[
        "enotfound", "eai_again", "getaddrinfo", "no such host", "resolv", "translate host",
        "unknownhost", "unknown host", "server host", "server on '", "not known", "nxdomain",
        ": lookup ", "invalid port", "port could", "port number", "port must", "invalid url",
        "invalid uri", "invalid dsn", "invalid literal", "invalid integer", "bad address",
        "connecting to", "connect to", "database server", "for input string",
    ]),
    (Trigger::Url, &["://", ":\\/\\/"]),
    (Trigger::StdinPassword, &["chpasswd", "password-stdin", "passwd --stdin"]),
    (Trigger::LoginModule, &["LoginModule"]),
    (Trigger::JaasUser, &["user_"]),
    (Trigger::OracleDsn, &[":thin:"]),
    (Trigger::Program, &[
        "mysql", "mariadb", "mongo", "redis-cli", "valkey-cli", "curl", "sshpass", "sqlcmd",
        "mosquitto_", "ldap", "cqlsh", "cypher-shell", "login ", "htpasswd ", "rabbitmqctl",
        "smbclient", "mc alias ", "setuser", "user ", "vault ", "ipmitool", "zip ", "sqlplus",
        "etcdctl", "lftp", "snmp", "useradd", "usermod", "wpa_passphrase", "ssh-keygen", "sentinel ", "7z ", "bcp ", "openssl ",
    ]),
    (Trigger::Pem, &["-----BEGIN "]),
];

const SLOT_BITS: u32 = 14;

/// The capacity of the table. The build fails if there are too many substrings for it.
const MAX_ENTRIES: usize = 384;

/// The entry index that ends a chain. No substring is stored there.
const END_OF_CHAIN: u16 = 0;

/// A chained hash table from the first three bytes of a substring to its entry.
struct TriggerTable {
    /// For each slot, the index of the first entry in its chain.
    chains: [u16; 1 << SLOT_BITS],
    entries: [Entry; MAX_ENTRIES],
}

#[derive(Clone, Copy)]
struct Entry {
    text: &'static str,
    trigger: Trigger,
    next: u16,
}

/// Hashes the low three bytes of `window`, ignoring case.
const fn slot(window: u32) -> usize {
    let lower_case = window | 0x0020_2020;
    // The factor's low byte is zero, so the window's high byte overflows out of the product.
    (lower_case.wrapping_mul(0x9E37_7900) >> (32 - SLOT_BITS)) as usize
}

// Iterators and `for` are not available in constant expressions.
static TABLE: TriggerTable = {
    let unused = Entry {
        text: "",
        trigger: Trigger::Key,
        next: END_OF_CHAIN,
    };
    let mut table = TriggerTable {
        chains: [END_OF_CHAIN; 1 << SLOT_BITS],
        entries: [unused; MAX_ENTRIES],
    };
    let mut group = 0;
    let mut entry_index = 0;
    while group < SUBSTRINGS.len() + TOKEN_FORMATS.len() {
        let (trigger, mut texts) = match group.checked_sub(SUBSTRINGS.len()) {
            None => SUBSTRINGS[group],
            Some(index) => (
                Trigger::Token(&TOKEN_FORMATS[index]),
                TOKEN_FORMATS[index].prefixes,
            ),
        };
        while let [text, rest @ ..] = texts {
            let bytes = text.as_bytes();
            let slot = slot(u32::from_be_bytes([0, bytes[0], bytes[1], bytes[2]]));
            let next = table.chains[slot];
            entry_index += 1;
            table.entries[entry_index] = Entry {
                text,
                trigger,
                next,
            };
            table.chains[slot] = entry_index as u16;
            texts = rest;
        }
        group += 1;
    }
    table
};

/// Calls `visit` with the position and the text of each trigger in `line`, from left to right.
pub fn scan(line: &[u8], mut visit: impl FnMut(usize, &str, Trigger)) {
    let mut window = 0;
    for (index, &byte) in line.iter().enumerate() {
        window = (window << 8) | u32::from(byte);
        let mut entry_index = TABLE.chains[slot(window)];
        while entry_index != END_OF_CHAIN {
            let start = index.wrapping_sub(2);
            let entry = &TABLE.entries[usize::from(entry_index)];
            if ascii::starts_with_ignore_case(ascii::slice_from(line, start), entry.text) {
                visit(start, entry.text, entry.trigger);
            }
            entry_index = entry.next;
        }
    }
}
