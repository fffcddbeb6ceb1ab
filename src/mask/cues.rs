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
    /// A query parameter that carries a sign-in grant under an ordinary name.
    Grant,
    /// The host part of Go's `user:password@tcp(host)`.
    GoDsn,
    /// What precedes `user/password@host` in a JDBC URL.
    OracleDsn,
    /// A program with a short flag that takes a password.
    Program,
    Pem,
    Token(&'static Shape),
}

const WORDS: &[(&str, Cue)] = &[
    ("pass", Cue::Key),
    ("pwd", Cue::Key),
    ("_pw", Cue::Key),
    ("psw", Cue::Key),
    ("rootpw", Cue::Key),
    ("bindpw", Cue::Key),
    ("adminpw", Cue::Key),
    ("psk", Cue::Key),
    ("_pat", Cue::Key),
    ("secret", Cue::Key),
    ("token", Cue::Key),
    ("key", Cue::Key),
    ("auth", Cue::Key),
    ("cookie", Cue::Key),
    ("cred", Cue::Key),
    ("sess", Cue::Key),
    ("salt", Cue::Key),
    ("pepper", Cue::Key),
    ("sig", Cue::Key),
    ("jwt", Cue::Key),
    ("mnemonic", Cue::Key),
    ("users=", Cue::Key),
    ("accounts=", Cue::Key),
    ("logins=", Cue::Key),
    ("?code=", Cue::Grant),
    ("&code=", Cue::Grant),
    ("&code_verifier=", Cue::Grant),
    ("?ticket=", Cue::Grant),
    ("&ticket=", Cue::Grant),
    ("bearer ", Cue::Phrase),
    ("identified ", Cue::Phrase),
    ("://", Cue::Url),
    (":\\/\\/", Cue::Url),
    ("@tcp(", Cue::GoDsn),
    ("@unix(", Cue::GoDsn),
    (":thin:", Cue::OracleDsn),
    ("mysql", Cue::Program),
    ("mariadb", Cue::Program),
    ("mongo", Cue::Program),
    ("redis-cli", Cue::Program),
    ("valkey-cli", Cue::Program),
    ("curl", Cue::Program),
    ("sshpass", Cue::Program),
    ("sqlcmd", Cue::Program),
    ("mosquitto_", Cue::Program),
    ("ldap", Cue::Program),
    ("cqlsh", Cue::Program),
    ("cypher-shell", Cue::Program),
    ("login ", Cue::Program),
    ("-----BEGIN ", Cue::Pem),
];

const COUNT: usize = WORDS.len() + SHAPES.len();
const SLOT_BITS: u32 = 14;

/// A chained hash table from three case-folded bytes to cue numbers; 0 ends a chain.
struct Table {
    first: [u8; 1 << SLOT_BITS],
    next: [u8; COUNT + 1],
}

const fn cue(number: usize) -> (&'static str, Cue) {
    if number <= WORDS.len() {
        WORDS[number - 1]
    } else {
        let shape = &SHAPES[number - 1 - WORDS.len()];
        (shape.prefix, Cue::Token(shape))
    }
}

/// The slot for the low three bytes of `window`.
const fn slot(window: u32) -> usize {
    ((window | 0x0020_2020).wrapping_mul(0x9E37_7900) >> (32 - SLOT_BITS)) as usize
}

static TABLE: Table = {
    assert!(COUNT < 256);
    let mut table = Table {
        first: [0; 1 << SLOT_BITS],
        next: [0; COUNT + 1],
    };
    let mut number = COUNT;
    while number > 0 {
        let text = cue(number).0.as_bytes();
        let slot = slot(u32::from_be_bytes([0, text[0], text[1], text[2]]));
        table.next[number] = table.first[slot];
        table.first[slot] = number as u8;
        number -= 1;
    }
    table
};

/// Calls `visit` with the position of each cue, from left to right.
pub fn each(line: &[u8], mut visit: impl FnMut(usize, Cue)) {
    let mut window = 0;
    for (index, &byte) in line.iter().enumerate() {
        window = window << 8 | u32::from(byte);
        let mut number = usize::from(TABLE.first[slot(window)]);
        while number != 0 {
            let start = index.wrapping_sub(2);
            let (text, kind) = cue(number);
            if ascii::starts_with_word(ascii::from(line, start), text) {
                visit(start, kind);
            }
            number = usize::from(TABLE.next[number]);
        }
    }
}
