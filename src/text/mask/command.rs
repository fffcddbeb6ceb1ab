//! Secrets among the words of a command.

use std::ops::Range;

use super::ascii::{Quote, at};
use super::look::{Look, is_credential, look};
use super::message::is_prose;
use super::{ascii, code, keys};

/// How far a command is followed through running text.
const LONGEST_COMMAND: usize = 1024;

/// How a program takes a password through a flag whose name does not say so.
#[derive(Clone, Copy, PartialEq)]
enum ShortFlag {
    /// `-pSECRET` only: the word after a lone `-p` is a database.
    Attached(u8),
    /// `-p SECRET` or `-pSECRET`.
    Separate(u8),
    /// `-k SECRET` only: other flags begin with the same letter.
    Exact(u8),
    /// So many other words, and the secret.
    Positional(u8),
    /// `user/SECRET@database`.
    OracleLogin,
    /// `-u user:SECRET`, or Samba's `-U user%SECRET`.
    UserAndPassword,
    /// `-b file user SECRET`.
    Htpasswd,
    /// One of these subcommands, so many other words, and the secret.
    After(&'static str, u8),
}

fn short_flag_of(program: &[u8]) -> Option<ShortFlag> {
    Some(match program.rsplit(|&b| b == b'/').next()? {
        b"mysql" | b"mysqladmin" | b"mysqldump" | b"mysqlcheck" | b"mysqlimport" | b"mysqlsh"
        | b"mariadb" | b"mariadb-admin" | b"mariadb-dump" | b"7z" => ShortFlag::Attached(b'p'),
        b"mongosh" | b"mongodump" | b"mongorestore" | b"mongoexport" | b"mongoimport"
        | b"mongo" | b"sshpass" | b"cqlsh" | b"cypher-shell" | b"login" | b"useradd"
        | b"usermod" => ShortFlag::Separate(b'p'),
        b"redis-cli" | b"valkey-cli" => ShortFlag::Separate(b'a'),
        b"sqlcmd" | b"mosquitto_pub" | b"mosquitto_sub" | b"ipmitool" | b"zip" | b"unzip"
        | b"bcp" => ShortFlag::Separate(b'P'),
        b"snmpwalk" | b"snmpget" => ShortFlag::Separate(b'c'),
        b"openssl" => ShortFlag::Exact(b'k'),
        b"ssh-keygen" => ShortFlag::Exact(b'N'),
        b"sentinel" => ShortFlag::After("auth-pass", 1),
        b"vault" => ShortFlag::After("login unseal", 0),
        b"wpa_passphrase" => ShortFlag::Positional(1),
        b"sqlplus" => ShortFlag::OracleLogin,
        b"ldapsearch" | b"ldapadd" | b"ldapmodify" | b"ldapwhoami" | b"ldapdelete"
        | b"ldappasswd" => ShortFlag::Separate(b'w'),
        b"htpasswd" | b"mosquitto_passwd" => ShortFlag::Htpasswd,
        b"rabbitmqctl" => ShortFlag::After("add_user change_password authenticate_user", 1),
        b"mc" => ShortFlag::After("set", 3),
        b"curl" | b"smbclient" | b"etcdctl" | b"lftp" => ShortFlag::UserAndPassword,
        _ => return None,
    })
}

#[derive(Default)]
enum Expected {
    #[default]
    Anything,
    /// After this many other words.
    Password(u8),
    UserAndPassword,
    ArgumentOf(Vec<u8>),
}

/// Reads a command word by word.
#[derive(Default)]
pub struct CommandLine {
    short_flag: Option<ShortFlag>,
    expected: Expected,
    /// The previous word was `--name` or the like, so this one is no program.
    after_long_flag: bool,
    /// How many have been seen of `user` and `on`, after which `>x` is a password of Redis's ACL.
    acl_words: u8,
}

impl CommandLine {
    /// Takes the next word. If it ends in a secret, returns where that begins.
    pub fn secret_in(&mut self, word: &[u8]) -> Option<usize> {
        self.acl_words = match word {
            b"user" | b"--user" => 1,
            b"on" | b"off" if self.acl_words == 1 => 2,
            b"&&" | b"||" | b"|" | b";" => 0,
            _ if word.eq_ignore_ascii_case(b"setuser") => 2,
            _ => self.acl_words,
        };
        let start = match std::mem::take(&mut self.expected) {
            _ if self.acl_words == 2 && word.starts_with(b">") => Some(1),
            Expected::Password(0)
                if !is_port_mapping(word) && !is_flag(word) && !is_prose(word) =>
            {
                Some(0)
            }
            Expected::Password(left @ 1..) => {
                self.expected = Expected::Password(left - u8::from(!word.starts_with(b"-")));
                None
            }
            Expected::UserAndPassword => after_colon(word, 0),
            Expected::ArgumentOf(flag)
                if is_argument(&flag, word) && keys::holds_secret(&flag, word, Look::Setting) =>
            {
                Some(0)
            }
            _ => self.read_unexpected(word),
        };
        self.after_long_flag = word.starts_with(b"--") && word.len() > 2 && !word.contains(&b'=');
        start.filter(|&start| look(ascii::from(word, start)) > Look::Nothing)
    }

    fn read_unexpected(&mut self, word: &[u8]) -> Option<usize> {
        match (self.short_flag, word) {
            (_, b"&&" | b"||" | b"|" | b";") => self.short_flag = None,
            (Some(ShortFlag::Separate(letter) | ShortFlag::Exact(letter)), [b'-', flag])
                if *flag == letter =>
            {
                self.expected = Expected::Password(0);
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
            (Some(ShortFlag::Positional(others)), _) => {
                self.expected = Expected::Password(others.saturating_sub(1));
                self.short_flag = None;
            }
            (Some(ShortFlag::OracleLogin), [b'a'..=b'z' | b'A'..=b'Z', ..]) => {
                self.short_flag = None;
                return memchr::memchr(b'/', word).map(|slash| slash + 1);
            }
            (Some(ShortFlag::Htpasswd), [b'-', letters @ ..]) if letters.contains(&b'b') => {
                self.expected = Expected::Password(2 - u8::from(letters.contains(&b'n')));
            }
            (Some(ShortFlag::After(verbs, others)), _) if ascii::is_listed(word, verbs) => {
                self.expected = Expected::Password(others);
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
            return (is_one_value && keys::holds_secret(name, value, Look::Setting))
                .then_some(name_end + 1);
        }
        if name_end == word.len() && name.starts_with(b"-") {
            if keys::least_secret(name).is_some() {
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
    memchr::memchr3(b':', b'%', b',', ascii::from(word, start)).map(|colon| start + colon + 1)
}

fn is_flag(word: &[u8]) -> bool {
    let is_long = word.starts_with(b"-") && word.contains(&b'=') && code::is_wordy(word);
    is_long || matches!(word, [b'-', b'-', ..] | [b'-', _] | [b'-'])
}

/// Whether the word after `flag` can be a secret of its.
pub fn is_argument(flag: &[u8], word: &[u8]) -> bool {
    let names_build_secret = flag == b"--secret"
        && ["id=", "src=", "source=", "type="]
            .iter()
            .any(|field| word.starts_with(field.as_bytes()));
    let verb = flag.split(|&b| b == b'-').find(|word| !word.is_empty());
    let is_switch = flag.starts_with(b"-")
        && ascii::is_listed(
            verb.unwrap_or_default(),
            "allow ask disable enable generate hide no prompt random reset show skip use with",
        );
    !(is_flag(word) || names_build_secret || is_switch)
}

/// Follows a command through running text from the program named at `start`, whether its words
/// are set apart by spaces or are a JSON list. Returns how far it read.
pub fn secrets_in_text(line: &[u8], start: usize, found: &mut impl FnMut(Range<usize>)) -> usize {
    let program_end = ascii::run_end(line, start, ascii::is_name);
    // As in the user agent `curl/8.5.0`.
    if at(line, program_end) == b'/' {
        return program_end;
    }
    let program = ascii::part(line, &(start..program_end));
    let begins_acl = ascii::is_listed(program, "user setuser")
        && ascii::upto(ascii::from(line, start), LONGEST_COMMAND).contains(&b'>');
    if !begins_acl
        && (short_flag_of(program).is_none() || ascii::is_name(ascii::before(line, start)))
    {
        return program_end;
    }
    let mut command = CommandLine::default();
    command.secret_in(program);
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
        if quote.is_none() && at(line, next) == b'-' && Quote::starting_at(line, next + 2).is_some()
        {
            // The shell joins `-p'a b'` into one word.
            let attached = ascii::word_at(line, next + 2);
            let is_closed = !attached.is_empty() && attached.end < line.len();
            if is_closed && !b",]} ".contains(&at(line, attached.start)) {
                quote = Quote::starting_at(line, next + 2);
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

/// The password in `-u ann -p …`, whose first flag is at `start`, for a program that is not known.
pub fn password_beside_user(line: &[u8], start: usize) -> Option<Range<usize>> {
    let rest = ascii::upto(ascii::from(line, start), 128);
    let flag = ascii::find(rest, " -p ").or(ascii::find(rest, " -P "))?;
    let password = ascii::word_at(ascii::upto(line, start + 256), start + flag + " -p ".len());
    let text = ascii::part(line, &password);
    (is_credential(text) && look(text) >= Look::Mixed && !text.contains(&b':')).then_some(password)
}
