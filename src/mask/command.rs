//! Secrets among the words of a command.

use std::ops::Range;

use super::ascii::{self, Quote, at};
use super::keys::{self, Sensitivity};
use super::values;

/// How far a command is followed through running text.
const LONGEST_COMMAND: usize = 1024;

/// How a program takes a password through a flag whose name does not say so.
#[derive(Clone, Copy, PartialEq)]
enum ShortFlag {
    /// `-pSECRET` only: the word after a lone `-p` is a database.
    Attached(u8),
    /// `-p SECRET` or `-pSECRET`.
    Separate(u8),
    /// `-u user:SECRET`.
    UserAndPassword,
}

fn short_flag_of(program: &[u8]) -> Option<ShortFlag> {
    Some(match program.rsplit(|&b| b == b'/').next()? {
        b"mysql" | b"mysqladmin" | b"mysqldump" | b"mysqlcheck" | b"mysqlimport" | b"mysqlsh"
        | b"mariadb" | b"mariadb-admin" | b"mariadb-dump" => ShortFlag::Attached(b'p'),
        b"mongosh" | b"mongodump" | b"mongorestore" | b"mongoexport" | b"mongoimport"
        | b"mongo" | b"sshpass" | b"cqlsh" | b"cypher-shell" | b"login" => {
            ShortFlag::Separate(b'p')
        }
        b"redis-cli" | b"valkey-cli" => ShortFlag::Separate(b'a'),
        b"sqlcmd" | b"mosquitto_pub" | b"mosquitto_sub" => ShortFlag::Separate(b'P'),
        b"ldapsearch" | b"ldapadd" | b"ldapmodify" | b"ldapwhoami" => ShortFlag::Separate(b'w'),
        b"curl" => ShortFlag::UserAndPassword,
        _ => return None,
    })
}

#[derive(Clone, Default)]
enum Expected {
    #[default]
    Anything,
    Password,
    UserAndPassword,
    ArgumentOf(Vec<u8>),
}

/// Reads a command word by word.
#[derive(Clone, Default)]
pub struct CommandLine {
    short_flag: Option<ShortFlag>,
    expected: Expected,
    /// The previous word was `--name` or the like, so this one is no program.
    after_long_flag: bool,
}

impl CommandLine {
    /// Takes the next word. If it ends in a secret, returns where that begins.
    pub fn secret_in(&mut self, word: &[u8]) -> Option<usize> {
        let start = match std::mem::take(&mut self.expected) {
            Expected::Password if !is_port_mapping(word) => Some(0),
            Expected::UserAndPassword => after_colon(word, 0),
            Expected::ArgumentOf(flag) if is_secret_argument(&flag, word) => Some(0),
            _ => self.read_unexpected(word),
        };
        self.after_long_flag = word.starts_with(b"--") && word.len() > 2 && !word.contains(&b'=');
        start.filter(|&start| values::is_literal(ascii::from(word, start)))
    }

    fn read_unexpected(&mut self, word: &[u8]) -> Option<usize> {
        match (self.short_flag, word) {
            (_, b"&&" | b"||" | b"|" | b";") => self.short_flag = None,
            (Some(ShortFlag::Separate(letter)), [b'-', flag]) if *flag == letter => {
                self.expected = Expected::Password;
                // What follows `sshpass -p x` is another program, with its own `-p`.
                self.short_flag = None;
            }
            (
                Some(ShortFlag::Attached(letter) | ShortFlag::Separate(letter)),
                [b'-', flag, _, ..],
            ) if *flag == letter && !is_port_mapping(ascii::from(word, 2)) => {
                return Some(2);
            }
            (Some(ShortFlag::UserAndPassword), [b'-', rest @ ..]) if takes_user(rest) => {
                self.expected = Expected::UserAndPassword;
            }
            (Some(ShortFlag::UserAndPassword), [b'-', b'u', ..]) => return after_colon(word, 2),
            (Some(ShortFlag::UserAndPassword), _) if word.starts_with(b"--user=") => {
                return after_colon(word, 2);
            }
            _ => return self.read_by_name(word),
        }
        None
    }

    fn read_by_name(&mut self, word: &[u8]) -> Option<usize> {
        let name_end = ascii::run_end(word, 0, ascii::is_name);
        let name = ascii::upto(word, name_end);
        if at(word, name_end) == b'=' {
            let value = ascii::from(word, name_end + 1);
            // With a space it may be a script: `PGPASSWORD=x psql`.
            let is_one_value = name.starts_with(b"-") || !value.contains(&b' ');
            return (is_one_value && keys::holds_secret(name, value)).then_some(name_end + 1);
        }
        if name_end == word.len() && name.starts_with(b"-") {
            if keys::sensitivity(name) != Sensitivity::Never {
                self.expected = Expected::ArgumentOf(name.to_vec());
            }
        } else if self.short_flag.is_none() || !self.after_long_flag {
            self.short_flag = short_flag_of(word).or(self.short_flag);
        }
        None
    }
}

/// Curl's `--user`, or `-u` at the end of a cluster such as `-fsu`.
fn takes_user(flag: &[u8]) -> bool {
    matches!(flag, b"-user" | b"-proxy-user" | b"U")
        || flag
            .strip_suffix(b"u")
            .is_some_and(|cluster| cluster.iter().all(|b| b"fsSkLiIv".contains(b)))
}

/// `docker run --name mongo -p 27017:27017` only looks like a client being given a password.
fn is_port_mapping(word: &[u8]) -> bool {
    word.contains(&b':') && word.iter().all(|b| b"0123456789.:-/tcpud".contains(b))
}

fn after_colon(word: &[u8], start: usize) -> Option<usize> {
    memchr::memchr(b':', ascii::from(word, start)).map(|colon| start + colon + 1)
}

/// Whether the word after `flag` is a secret value of it.
pub fn is_secret_argument(flag: &[u8], word: &[u8]) -> bool {
    let names_build_secret = flag == b"--secret"
        && ["id=", "src=", "source=", "type="]
            .iter()
            .any(|field| word.starts_with(field.as_bytes()));
    let is_flag = matches!(word, [b'-', b'-', ..] | [b'-', _] | [b'-']);
    let is_named = flag.starts_with(b"-") && keys::is_switch(flag) && flag != b"--require-pass";
    !(is_flag || names_build_secret || is_named) && keys::holds_secret(flag, word)
}

/// Follows a command through running text from the program named at `start`, whether its words
/// are set apart by spaces or are a JSON list. Returns how far it read.
pub fn secrets_in_text(line: &[u8], start: usize, found: &mut impl FnMut(Range<usize>)) -> usize {
    let program_end = ascii::run_end(line, start, ascii::is_name);
    let short_flag = short_flag_of(ascii::part(line, &(start..program_end)));
    if short_flag.is_none() || ascii::is_name(ascii::before(line, start)) {
        return program_end;
    }
    let mut command = CommandLine {
        short_flag,
        ..CommandLine::default()
    };
    let mut position = program_end;
    let mut quote = Quote::starting_at(line, position);
    while position < start + LONGEST_COMMAND {
        position += quote.map_or(0, Quote::width);
        let comma = usize::from(quote.is_some() && at(line, position) == b',');
        let next = ascii::skip_blanks(line, position + comma);
        if next == position {
            break;
        }
        quote = Quote::starting_at(line, next);
        let mut word = ascii::word_at(line, next);
        if quote.is_none() && word.len() == 2 && at(line, next) == b'-' {
            // The shell joins `-p'a b'` into one word.
            let attached = ascii::word_at(line, word.end);
            let is_closed = !attached.is_empty() && attached.end < line.len();
            if is_closed && !b",]} ".contains(&at(line, attached.start)) {
                quote = Quote::starting_at(line, word.end);
                word.end = attached.end;
            }
        }
        if let Some(offset) = command.secret_in(ascii::part(line, &word)) {
            let opening = Quote::starting_at(line, word.start + offset).filter(|_| offset > 0);
            found(word.start + offset + opening.map_or(0, Quote::width)..word.end);
        }
        position = word.end;
        if quote.is_none() && ascii::before(line, position) == b';' {
            break;
        }
    }
    position
}
