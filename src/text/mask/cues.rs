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
        "pass", "pwd", "_pw", "psw", "rootpw", "bindpw", "adminpw", "rconpw", "psk", "_pat", "_pin",
        "_phrase", "_community", "secret", "token", "key", "auth", "cookie", "cred", "sess", "salt",
        "pepper", "sig", "jwt", "mnemonic", "appid", "_user=", "users=", "accounts=", "logins=",
        "code=", "code_verifier", "ticket=",
    ]),
    (Cue::Phrase, &["bearer ", "identified ", "password "]),
    (Cue::Url, &["://", ":\\/\\/"]),
    (Cue::Reader, &["chpasswd", "password-stdin", "passwd --stdin"]),
    (Cue::LoginModule, &["LoginModule"]),
    (Cue::JaasUser, &["user_"]),
    (Cue::OracleDsn, &[":thin:"]),
    (Cue::Program, &[
        "mysql", "mariadb", "mongo", "redis-cli", "valkey-cli", "curl", "sshpass", "sqlcmd",
        "mosquitto_", "ldap", "cqlsh", "cypher-shell", "login ", "htpasswd ", "rabbitmqctl",
        "smbclient", "mc alias ", "setuser ", "user ",
    ]),
    (Cue::Pem, &["-----BEGIN "]),
];

const SLOT_BITS: u32 = 14;

/// A chained hash table from three case-folded bytes to cue numbers; 0 ends a chain.
struct Table {
    first: [u8; 1 << SLOT_BITS],
    cues: [(&'static str, Cue, u8); 256],
}

/// The slot for the low three bytes of `window`.
const fn slot(window: u32) -> usize {
    ((window | 0x0020_2020).wrapping_mul(0x9E37_7900) >> (32 - SLOT_BITS)) as usize
}

static TABLE: Table = {
    let mut table = Table {
        first: [0; 1 << SLOT_BITS],
        cues: [("", Cue::Key, 0); 256],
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
            table.first[slot] = number as u8;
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
