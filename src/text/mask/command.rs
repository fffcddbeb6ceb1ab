//! Finds secrets among the arguments of a command.
//!
//! A long flag or a variable says by its name that it takes a secret. A short flag such as `-p`
//! does not, so [`password_syntax`] lists how well-known programs take their password.

use std::ops::Range;

use super::ascii::{self, Quote, byte_at, byte_before, is_listed, slice};
use super::keys;
use super::message::is_prose;
use super::spelling::is_wordy;
use super::value_class::{ValueClass, classify, is_credential};

/// How many bytes of a command are read in running text.
const MAX_COMMAND_LEN: usize = 1024;

/// How far after an unknown program's user flag its password flag may be, and the password may end.
const MAX_PASSWORD_FLAG_DISTANCE: usize = 128;
const MAX_PASSWORD_END_DISTANCE: usize = 256;

/// How a program takes a password. A `u8` on its own is the letter of a flag.
#[derive(Clone, Copy, PartialEq)]
enum PasswordSyntax {
    /// Only `-pSECRET`. The argument after a lone `-p` is a database.
    Attached(u8),
    /// `-p SECRET` or `-pSECRET`.
    AttachedOrSeparate(u8),
    /// Only `-k SECRET`, because other flags begin with the same letter.
    Separate(u8),
    /// The second argument.
    SecondArgument,
    /// `user/SECRET@database`.
    OracleLogin,
    /// `-u user:SECRET`, or Samba's `-U user%SECRET`.
    UserAndPassword,
    /// `-b file user SECRET`.
    Htpasswd,
    /// One of the space-separated `names`, then `skip` other arguments, then the secret.
    Subcommand { names: &'static str, skip: u8 },
}

fn password_syntax(program_path: &[u8]) -> Option<PasswordSyntax> {
    use PasswordSyntax::{Attached, AttachedOrSeparate, Separate};
    let subcommand = |names, skip| PasswordSyntax::Subcommand { names, skip };
    let syntax = match ascii::after_last(program_path, b'/') {
        b"mysql" | b"mysqladmin" | b"mysqldump" | b"mysqlcheck" | b"mysqlimport" | b"mysqlsh"
        | b"mariadb" | b"mariadb-admin" | b"mariadb-dump" | b"7z" => Attached(b'p'),
        b"mongosh" | b"mongodump" | b"mongorestore" | b"mongoexport" | b"mongoimport"
        | b"mongo" | b"sshpass" | b"cqlsh" | b"cypher-shell" | b"login" | b"useradd"
        | b"usermod" => AttachedOrSeparate(b'p'),
        b"redis-cli" | b"valkey-cli" => AttachedOrSeparate(b'a'),
        b"sqlcmd" | b"mosquitto_pub" | b"mosquitto_sub" | b"ipmitool" | b"zip" | b"unzip"
        | b"bcp" => AttachedOrSeparate(b'P'),
        b"snmpwalk" | b"snmpget" => AttachedOrSeparate(b'c'),
        b"ldapsearch" | b"ldapadd" | b"ldapmodify" | b"ldapwhoami" | b"ldapdelete"
        | b"ldappasswd" => AttachedOrSeparate(b'w'),
        b"openssl" => Separate(b'k'),
        b"ssh-keygen" => Separate(b'N'),
        b"sentinel" => subcommand("auth-pass", 1),
        b"vault" => subcommand("login unseal", 0),
        b"rabbitmqctl" => subcommand("add_user change_password authenticate_user", 1),
        b"mc" => subcommand("set", 3),
        b"wpa_passphrase" => PasswordSyntax::SecondArgument,
        b"sqlplus" => PasswordSyntax::OracleLogin,
        b"htpasswd" | b"mosquitto_passwd" => PasswordSyntax::Htpasswd,
        b"curl" | b"smbclient" | b"etcdctl" | b"lftp" => PasswordSyntax::UserAndPassword,
        _ => return None,
    };
    Some(syntax)
}

/// What the previous arguments say about the next one.
#[derive(Default)]
enum Expected {
    #[default]
    Anything,
    /// A password, after `skip` other arguments that are not flags.
    Password {
        skip: u8,
    },
    UserAndPassword,
    /// The value of this flag, whose name suggests a secret.
    FlagValue(Vec<u8>),
}

/// Progress through a Redis ACL rule, `user ann on >SECRET` or `ACL SETUSER ann >SECRET`.
#[derive(Clone, Copy, Default, PartialEq)]
enum AclState {
    #[default]
    Outside,
    AfterUser,
    /// An argument that starts with `>` is a password.
    InRules,
}

impl AclState {
    fn after(self, argument: &[u8]) -> Self {
        match argument {
            b"user" | b"--user" => Self::AfterUser,
            b"on" | b"off" if self == Self::AfterUser => Self::InRules,
            _ if is_command_separator(argument) => Self::Outside,
            _ if argument.eq_ignore_ascii_case(b"setuser") => Self::InRules,
            _ => self,
        }
    }
}

/// Reads a command one argument at a time.
#[derive(Default)]
pub struct ArgvScanner {
    /// The syntax of the last well-known program.
    syntax: Option<PasswordSyntax>,
    expected: Expected,
    /// The previous argument was `--name` or the like, so this one is not a program.
    follows_long_flag: bool,
    acl: AclState,
}

impl ArgvScanner {
    /// Reads the next argument. If it ends in a secret, returns the offset where that begins.
    pub fn advance(&mut self, argument: &[u8]) -> Option<usize> {
        self.acl = self.acl.after(argument);
        let start = match std::mem::take(&mut self.expected) {
            _ if self.acl == AclState::InRules && argument.starts_with(b">") => Some(1),
            Expected::Password { skip: 0 }
                if !is_port_mapping(argument) && !is_flag(argument) && !is_prose(argument) =>
            {
                Some(0)
            }
            Expected::Password { skip: skip @ 1.. } => {
                let skip = if argument.starts_with(b"-") {
                    skip
                } else {
                    skip - 1
                };
                self.expected = Expected::Password { skip };
                None
            }
            Expected::UserAndPassword => password_after_user(argument, 0),
            Expected::FlagValue(flag)
                if can_be_flag_value(&flag, argument)
                    && keys::is_secret_pair(&flag, argument, ValueClass::Setting) =>
            {
                Some(0)
            }
            _ => self.read_by_program(argument),
        };
        self.follows_long_flag =
            argument.starts_with(b"--") && argument.len() > 2 && !argument.contains(&b'=');
        start.filter(|&start| classify(ascii::slice_from(argument, start)) > ValueClass::NoSecret)
    }

    /// Reads an argument by the syntax of the current program, or else by its own name.
    fn read_by_program(&mut self, argument: &[u8]) -> Option<usize> {
        use PasswordSyntax::{
            Attached, AttachedOrSeparate, Htpasswd, OracleLogin, SecondArgument, Separate,
            Subcommand, UserAndPassword,
        };
        if is_command_separator(argument) {
            self.syntax = None;
            return None;
        }
        let Some(syntax) = self.syntax else {
            return self.read_by_name(argument);
        };
        match (syntax, argument) {
            (AttachedOrSeparate(letter) | Separate(letter), [b'-', flag]) if *flag == letter => {
                self.expected = Expected::Password { skip: 0 };
                // What follows `sshpass -p x` is another program, with its own `-p`.
                self.syntax = None;
            }
            (Attached(letter) | AttachedOrSeparate(letter), [b'-', flag, value @ ..])
                if *flag == letter && !value.is_empty() && !is_port_mapping(value) =>
            {
                return Some(2);
            }
            (UserAndPassword, [b'-', flag @ ..]) if is_user_flag(flag) => {
                self.expected = Expected::UserAndPassword;
            }
            (UserAndPassword, _) if ascii::starts_with_any(argument, &["-u", "--user="]) => {
                return password_after_user(argument, 2);
            }
            (SecondArgument, _) => {
                self.expected = Expected::Password { skip: 0 };
                self.syntax = None;
            }
            (OracleLogin, [first, ..]) if first.is_ascii_alphabetic() => {
                self.syntax = None;
                return memchr::memchr(b'/', argument).map(|slash| slash + 1);
            }
            (Htpasswd, [b'-', letters @ ..]) if letters.contains(&b'b') => {
                // With `-n` there is no file argument.
                let skip = if letters.contains(&b'n') { 1 } else { 2 };
                self.expected = Expected::Password { skip };
            }
            (Subcommand { names, skip }, _) if is_listed(argument, names) => {
                self.expected = Expected::Password { skip };
            }
            _ => return self.read_by_name(argument),
        }
        None
    }

    /// Reads `name=value`, a flag whose name suggests a secret, or the name of a program.
    fn read_by_name(&mut self, argument: &[u8]) -> Option<usize> {
        let name = ascii::leading(argument, ascii::is_name_byte);
        if byte_at(argument, name.len()) == b'=' {
            let value_start = name.len() + 1;
            let value = ascii::slice_from(argument, value_start);
            // With a space it may be a script: `PGPASSWORD=x psql`.
            let is_single_value = name.starts_with(b"-") || !value.contains(&b' ');
            let is_secret =
                is_single_value && keys::is_secret_pair(name, value, ValueClass::Setting);
            return is_secret.then_some(value_start);
        }
        if name.len() == argument.len() && name.starts_with(b"-") {
            if keys::threshold(name).is_some() {
                self.expected = Expected::FlagValue(name.to_vec());
            }
        } else if self.syntax.is_none() || !self.follows_long_flag {
            self.syntax = password_syntax(argument).or(self.syntax);
        }
        None
    }
}

fn is_command_separator(argument: &[u8]) -> bool {
    matches!(argument, b"&&" | b"||" | b"|" | b";")
}

/// Whether a flag, given without its first dash, is `--user`, `-U`, or `-u` at the end of a
/// cluster of curl's switches such as `-fsu`.
fn is_user_flag(flag: &[u8]) -> bool {
    matches!(flag, b"-user" | b"-proxy-user" | b"U")
        || flag
            .strip_suffix(b"u")
            .is_some_and(|switches| switches.iter().all(|byte| b"fsSkLiIv".contains(byte)))
}

/// `docker run --name mongo -p 27017:27017` only looks like a client that is given a password.
fn is_port_mapping(argument: &[u8]) -> bool {
    argument.contains(&b':')
        && argument
            .iter()
            .all(|byte| b"0123456789.:-/tcpud".contains(byte))
}

/// Returns the offset of the password in `user:password`, `user%password` or `user,password`.
fn password_after_user(argument: &[u8], user_start: usize) -> Option<usize> {
    let separator = memchr::memchr3(b':', b'%', b',', ascii::slice_from(argument, user_start))?;
    Some(user_start + separator + 1)
}

/// Whether an argument is surely a flag, and not a password that begins with a dash.
fn is_flag(argument: &[u8]) -> bool {
    let is_flag_with_value =
        argument.starts_with(b"-") && argument.contains(&b'=') && is_wordy(argument);
    is_flag_with_value || matches!(argument, [b'-', b'-', ..] | [b'-', _] | [b'-'])
}

/// Whether the argument after `flag` can be a secret that is given to that flag.
pub fn can_be_flag_value(flag: &[u8], argument: &[u8]) -> bool {
    const SWITCH_VERBS: &str =
        "allow ask disable enable generate hide no prompt random reset show skip use with";
    let refers_to_build_secret = flag == b"--secret"
        && ascii::starts_with_any(argument, &["id=", "src=", "source=", "type="]);
    let first_word = flag
        .split(|&byte| byte == b'-')
        .find(|word| !word.is_empty());
    let is_switch =
        flag.starts_with(b"-") && is_listed(first_word.unwrap_or_default(), SWITCH_VERBS);
    !is_flag(argument) && !refers_to_build_secret && !is_switch
}

/// Reports the secrets of the command in running text whose program is named at `start`.
///
/// Its arguments may be separated by spaces or be a JSON list. Returns how far the line was read.
pub fn find_secrets(line: &[u8], start: usize, report: &mut impl FnMut(Range<usize>)) -> usize {
    let program = start..ascii::run_end(line, start, ascii::is_name_byte);
    if !starts_known_command(line, &program) {
        return program.end;
    }
    let mut scanner = ArgvScanner::default();
    scanner.advance(slice(line, &program));

    let mut position = program.end;
    let mut closing_quote = Quote::starting_at(line, position);
    while position < start + MAX_COMMAND_LEN {
        let mut separator_end = position;
        if let Some(quote) = closing_quote {
            position += quote.width();
            separator_end = ascii::skip_byte(line, position, b',');
        }
        let next = ascii::skip_blanks(line, separator_end);
        if next == position {
            break;
        }

        let argument = Argument::read(line, next);
        if let Some(offset) = scanner.advance(slice(line, &argument.range)) {
            let mut secret_start = argument.range.start + offset;
            if offset > 0 {
                secret_start += Quote::starting_at(line, secret_start).map_or(0, Quote::width);
            }
            report(secret_start..argument.range.end);
        }
        position = argument.range.end;
        closing_quote = argument.closing_quote;
        if closing_quote.is_none() && byte_before(line, position) == b';' {
            break;
        }
    }
    position
}

/// Whether the word at `program` is a well-known program, or begins a Redis ACL rule.
fn starts_known_command(line: &[u8], program: &Range<usize>) -> bool {
    // The user agent `curl/8.5.0` is no command.
    if byte_at(line, program.end) == b'/' {
        return false;
    }
    let name = slice(line, program);
    let command = ascii::slice_to(ascii::slice_from(line, program.start), MAX_COMMAND_LEN);
    let is_acl_rule = is_listed(name, "user setuser") && command.contains(&b'>');
    is_acl_rule
        || (password_syntax(name).is_some()
            && !ascii::is_name_byte(byte_before(line, program.start)))
}

/// An argument of a command in running text.
struct Argument {
    range: Range<usize>,
    /// The quote that follows `range`.
    closing_quote: Option<Quote>,
}

impl Argument {
    fn read(line: &[u8], start: usize) -> Self {
        // The shell joins `-p'a b'` into one argument.
        if byte_at(line, start) == b'-'
            && let Some(quote) = Quote::starting_at(line, start + 2)
        {
            let value = ascii::word_at(line, start + 2);
            let is_closed = !value.is_empty() && value.end < line.len();
            if is_closed && !b",]} ".contains(&byte_at(line, value.start)) {
                return Self {
                    range: start..value.end,
                    closing_quote: Some(quote),
                };
            }
        }
        Self {
            range: ascii::word_at(line, start),
            closing_quote: Quote::starting_at(line, start),
        }
    }
}

/// Returns the password in an unknown program's `-u ann -p …`, whose user flag is at `start`.
pub fn password_after_user_flag(line: &[u8], start: usize) -> Option<Range<usize>> {
    let rest = ascii::slice_to(ascii::slice_from(line, start), MAX_PASSWORD_FLAG_DISTANCE);
    let flag = start + ascii::find(rest, " -p ").or_else(|| ascii::find(rest, " -P "))?;
    let password = ascii::word_at(
        ascii::slice_to(line, start + MAX_PASSWORD_END_DISTANCE),
        flag + " -p ".len(),
    );
    let text = slice(line, &password);
    (is_credential(text) && classify(text) >= ValueClass::Mixed && !text.contains(&b':'))
        .then_some(password)
}
