//! Finds the few places in a line that deserve a closer look.
//!
//! The table is built at compile time, so there is no start-up cost, and a byte that begins no
//! cue costs one multiplication and one load.

use super::ascii;
use super::shapes::{SHAPES, Shape};

#[derive(Clone, Copy)]
pub enum Cue {
    /// Part of a name that may be assigned a secret.
    Key,
    /// A word that a secret may follow after a space.
    Phrase,
    Url,
    /// A word that a user and a password may follow.
    Login,
    /// The flag for a user, of any program.
    UserFlag,
    /// Part of a path that a token may follow.
    Link,
    /// A function that takes a password after other arguments.
    Call,
    /// What stands between a list of columns and their values.
    Values,
    /// MySQL's error for a value that an index has already.
    DuplicateEntry,
    /// Part of an error about a host, a port or a URL.
    AddressError,
    /// A program that reads a password from a pipe.
    Reader,
    LoginModule,
    JaasUser,
    /// What precedes `user/password@host` in a JDBC URL.
    OracleDsn,
    /// A program with a password among its arguments.
    Program,
    Pem,
    Token(&'static Shape),
}

#[rustfmt::skip]
const WORDS: &[(Cue, &[&str])] = &[
    (Cue::Key, &[
        "pass", "pwd", "_pw", "pw=", "pw:", "psw", "rootpw", "bindpw", "adminpw", "rconpw", "psk", "_pat", "_pin",
        "_phrase", "community", "secret", "token", "key", "auth", "cookie", "cred", "sess", "salt",
        "pepper", "sig", "jwt", "mnemonic", "appid", "_user=", "users=", "accounts=", "logins=",
        "code", "ticket=", "otp", "encrypt", " pin", "\"pin", "&pin", " phrase", "senha", "contrasena",
    ]),
    (Cue::Phrase, &["bearer ", "basic ", "identified ", "password for "]),
    (Cue::Login, &["log in ", "login", "sign in ", "credentials", "auth ", "account"]),
    (Cue::UserFlag, &[" -u ", " --user"]),
    (Cue::Link, &[
        "accept", "activat", "confirm", "invit", "magic", "recover", "reset", "signin", "unlock",
        "unsubscribe", "signup", "forgot", "verif", "password", "token", "login", "hook",
    ]),
    (Cue::Call, &[
        "login(", "connect(", "connection(", "pdo(", "construct(", "mysqli(", "sign(", "verify(", "hmac(", "auth(",
        "authenticate(", "credential(", "credentials(", "jwt.encode(", "jwt.decode(", "bind(",
        "fernet(", "user(", "client(", "cipheriv(", "keyspec(", "signwith(", "crypt(", "sequelize(",
    ]),
    (Cue::Values, &[")=(", "values"]),
    (Cue::DuplicateEntry, &["' for key '"]),
    (Cue::AddressError, &[
        "enotfound", "eai_again", "getaddrinfo", "no such host", "resolv", "translate host",
        "unknownhost", "unknown host", "server host", "server on '", "not known", "nxdomain",
        ": lookup ", "invalid port", "port could", "port number", "port must", "invalid url",
        "invalid uri", "invalid dsn", "invalid literal", "invalid integer", "bad address",
        "connecting to", "connect to", "database server", "for input string",
    ]),
    (Cue::Url, &["://", ":\\/\\/"]),
    (Cue::Reader, &["chpasswd", "password-stdin", "passwd --stdin"]),
    (Cue::LoginModule, &["LoginModule"]),
    (Cue::JaasUser, &["user_"]),
    (Cue::OracleDsn, &[":thin:"]),
    (Cue::Program, &[
        "mysql", "mariadb", "mongo", "redis-cli", "valkey-cli", "curl", "sshpass", "sqlcmd",
        "mosquitto_", "ldap", "cqlsh", "cypher-shell", "login ", "htpasswd ", "rabbitmqctl",
        "smbclient", "mc alias ", "setuser", "user ", "vault ", "ipmitool", "zip ", "sqlplus",
        "etcdctl", "lftp", "snmp", "useradd", "usermod", "wpa_passphrase", "ssh-keygen", "sentinel ", "7z ", "bcp ", "openssl ",
    ]),
    (Cue::Pem, &["-----BEGIN "]),
];

const SLOT_BITS: u32 = 14;

/// A chained hash table from three case-folded bytes to cue numbers; 0 ends a chain.
struct Table {
    first: [u16; 1 << SLOT_BITS],
    cues: [(&'static str, Cue, u16); 384],
}

/// The slot for the low three bytes of `window`.
const fn slot(window: u32) -> usize {
    ((window | 0x0020_2020).wrapping_mul(0x9E37_7900) >> (32 - SLOT_BITS)) as usize
}

static TABLE: Table = {
    let mut table = Table {
        first: [0; 1 << SLOT_BITS],
        cues: [("", Cue::Key, 0); 384],
    };
    let (mut group, mut number) = (0, 0);
    while group < WORDS.len() + SHAPES.len() {
        let (cue, mut words) = match group.checked_sub(WORDS.len()) {
            None => WORDS[group],
            Some(shape) => (Cue::Token(&SHAPES[shape]), SHAPES[shape].prefixes),
        };
        while let [word, rest @ ..] = words {
            let text = word.as_bytes();
            let slot = slot(u32::from_be_bytes([0, text[0], text[1], text[2]]));
            number += 1;
            table.cues[number] = (word, cue, table.first[slot]);
            table.first[slot] = number as u16;
            words = rest;
        }
        group += 1;
    }
    table
};

/// Calls `visit` with the position and the text of each cue, from left to right.
pub fn each(line: &[u8], mut visit: impl FnMut(usize, &str, Cue)) {
    let mut window = 0;
    for (index, &byte) in line.iter().enumerate() {
        window = window << 8 | u32::from(byte);
        let mut number = usize::from(TABLE.first[slot(window)]);
        while number != 0 {
            let start = index.wrapping_sub(2);
            let (text, cue, next) = TABLE.cues[number];
            if ascii::starts_with_word(ascii::from(line, start), text) {
                visit(start, text, cue);
            }
            number = usize::from(next);
        }
    }
}
