//! Tells source code from settings. In code a secret is always a string literal, so an
//! unquoted value there is an expression or a type, and only the literals in it are judged.

use std::ops::Range;

use super::ascii::{Quote, at, before, is_listed, part, skip_blanks};
use super::look::{Look, is_generated, is_jumbled, is_mostly_words, is_plain_word, is_term, look};
use super::{ascii, keys};

/// How far an expression is followed.
pub const LONGEST_EXPRESSION: usize = 300;

/// Words that begin a statement in common languages, and seldom a line of a log or of settings.
const STATEMENTS: &str = "async await case class const def defp elif elsif except final fn func \
    function impl import interface let local my package private protected pub public readonly \
    return static struct val var";

/// Words that begin an expression.
const OPERATORS: &str = "await async case dyn fn func function if impl lambda match mut new not \
    require select try typeof unsafe void yield";

const TYPES: &str = "any bigint bool boolean buffer byte bytea bytes char character citext dict \
    float int integer list never number nvarchar object optional secretstr secretstring \
    securestring str string text u8 u16 u32 u64 i32 i64 uint8array unknown usize uuid varchar i8 \
    i16";

/// The objects whose members code commonly reads a secret from.
const OWNERS: &str = "args body cfg conf config context credentials creds ctx data dto env form \
    import input local module options opts os params payload process props rails random_password \
    req request res resp response result secrets self session settings state this user values var";

/// Whether text is made of words, as names in code are, and not of what a person or a generator
/// makes up: `b64encode` and `password2` are, `hunter22` and `Passw0rd` are not.
pub fn is_wordy(text: &[u8]) -> bool {
    let mut pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    has_only_usual_digits(text) && !pieces.any(is_random_letters)
}

/// Abbreviations such as `jwtCfg` look jumbled too, but they are short and have few capitals.
fn is_random_letters(piece: &[u8]) -> bool {
    let humps = piece
        .array_windows()
        .filter(|[first, second]| first.is_ascii_lowercase() && second.is_ascii_uppercase());
    (piece.len() >= 12 || humps.count() > 1)
        && piece.iter().all(u8::is_ascii_alphabetic)
        && is_jumbled(piece)
}

fn has_only_usual_digits(text: &[u8]) -> bool {
    let has_hyphen = ascii::find(text, "->").is_none() && text.contains(&b'-');
    let has_usual_digits = |word: &[u8]| {
        let stem_end = ascii::run_end(word, 0, |byte| byte.is_ascii_alphabetic());
        let digits_end = ascii::run_end(word, stem_end, |byte| byte.is_ascii_digit());
        let stem = ascii::upto(word, stem_end);
        let is_numbered = word.len() == stem_end + 1
            && !has_hyphen
            && (stem.len() <= 2 || is_listed(stem, "arg auth key pass password token user value"));
        stem_end == word.len() || is_numbered || is_term(ascii::upto(word, digits_end))
    };
    is_term(text) || keys::words_backwards(text).all(has_usual_digits)
}

/// Whether a line is plainly a statement of some programming language.
pub fn is_statement(line: &[u8], indent: usize) -> bool {
    let word_end = ascii::run_end(line, indent, |byte| byte.is_ascii_lowercase());
    let has_keyword =
        at(line, word_end) == b' ' && is_listed(part(line, &(indent..word_end)), STATEMENTS);
    let is_call_assigned = || {
        line.ends_with(b")")
            && ascii::from(line, path_end(line, indent)).starts_with(b" = ")
            && indent > 0
    };
    has_keyword || is_call_assigned() || matches!(line, [.., b')', b';'] | [.., b')', b' ', b'{'])
}

/// A name and the unquoted value that a line gives it.
pub struct Binding<'a> {
    pub line: &'a [u8],
    pub key: Range<usize>,
    pub operator: usize,
    pub value: usize,
    /// This line or one shortly before it is a statement.
    pub is_in_source: bool,
}

impl Binding<'_> {
    /// Whether the value is an expression or a type.
    pub fn is_code(&self) -> bool {
        let line = ascii::upto(self.line, self.value + LONGEST_EXPRESSION);
        if self.is_constant() || self.is_pattern() {
            return true;
        }
        let mut start = ascii::run_end(line, self.value, |byte| b"&*!@$:([]<_".contains(&byte));
        // A lifetime of Rust.
        if ascii::from(line, self.value).starts_with(b"&'") {
            start += 1;
        }
        let path = start..path_end(line, start);
        let text = part(line, &path);
        let is_random = is_generated(text) && !is_wordy(text);
        if !at(line, start).is_ascii_alphabetic() || is_random {
            return false;
        }
        if Quote::starting_at(line, path.end).is_some() && is_listed(text, "b f n r u br rb") {
            return !self.is_setting();
        }
        let has_owner = text.iter().any(|byte| b".>:".contains(byte));
        let first = ascii::upto(text, ascii::run_end(text, 0, is_identifier));
        if has_owner && is_listed(first, OWNERS) && is_wordy(text) {
            return true;
        }
        if matches!(at(line, path.end), b'(' | b'[' | b'<' | b'{') && self.is_call(line, &path) {
            return true;
        }
        let ends_word = match at(line, path.end) {
            b' ' | b'\t' | 0 | b',' | b';' | b'"' | b'\'' | b'`' => true,
            b')' | b']' | b'}' | b'?' | b'!' | b'|' | b':' => {
                b" \0,;:.)]}{\"'".contains(&at(line, path.end + 1))
            }
            _ => false,
        };
        let is_name = has_only_usual_digits(text) || has_owner && self.is_in_source;
        if self.is_setting() || !ends_word || !is_name {
            return false;
        }
        let is_borrowed = b"&*".contains(&at(line, self.value));
        let is_operator = (is_listed(text, OPERATORS) || is_borrowed) && at(line, path.end) == b' ';
        let continues = is_continued(line, path.end);
        if is_operator || continues || is_listed(text, TYPES) || self.is_surely_code(path.end) {
            return true;
        }
        is_wordy(text)
            && self.may_be_code(path.end)
            && (self.names_a_secret(text, has_owner) || self.copies_variable(text, has_owner))
    }

    /// `token = next_item` or `password = user.pin`, as no file of settings would have it.
    fn copies_variable(&self, name: &[u8], has_owner: bool) -> bool {
        let key = part(self.line, &self.key);
        let is_indented = matches!(self.line, [b' ', b' ', ..] | [b'\t', ..]);
        let is_variable = has_owner
            || !keys::names_password(key) && is_indented && at(name, 0).is_ascii_lowercase();
        self.is_spaced() && is_variable && !key.contains(&b'-')
    }

    /// A member of an enumeration: `END_TOKEN = 12,`.
    fn is_constant(&self) -> bool {
        let end = ascii::run_end(self.line, self.value, is_identifier);
        let number = part(self.line, &(self.value..end));
        let is_small = (1..=3).contains(&number.len()) && number.iter().all(u8::is_ascii_digit);
        let is_flag = number.starts_with(b"0x") && number.len() <= 10;
        self.is_spaced() && (is_small || is_flag) && b" ,;<\0".contains(&at(self.line, end))
    }

    /// What no setting begins with: a regular expression, a continued line or a template string.
    fn is_pattern(&self) -> bool {
        let value = ascii::from(self.line, self.value);
        let is_template = value.starts_with(b"`")
            && ascii::find(ascii::upto(value, LONGEST_EXPRESSION), "${").is_some();
        let is_bracket = matches!(
            value,
            [b'(' | b'[' | b'\\']
                | [b'/', b'^' | b'[' | b'(' | b'\\', ..]
                | [b'(', b')' | b'0'..=b'9', b' ', ..]
        );
        !self.is_setting() && (is_template || is_bracket && before(self.line, self.value) == b' ')
    }

    /// A variable, flag or parameter of a URL, whose value needs no quotes.
    fn is_setting(&self) -> bool {
        let name = part(self.line, &self.key);
        let is_tight = self.operator == self.key.end && self.value == self.operator + 1;
        is_tight
            && (keys::is_variable(name)
                || name.starts_with(b"-")
                || b"?&;".contains(&before(self.line, self.key.start)))
    }

    /// Whether the name at `path` is called, indexed or given type arguments.
    fn is_call(&self, line: &[u8], path: &Range<usize>) -> bool {
        let name = part(line, path);
        let first = at(line, path.end + 1);
        // `Summer(2031)` is a password.
        let is_index = matches!(ascii::from(line, path.end), [b'[', b'0'..=b'9', b']', ..]);
        let is_numbered_word = is_plain_word(name) && first.is_ascii_digit() && !is_index;
        let is_type = is_listed(name, TYPES) || name == b"Some";
        if is_numbered_word && !is_type && !self.is_spaced() {
            return false;
        }
        let is_compound = name.iter().any(|byte| b"._:".contains(byte));
        if is_compound && is_mostly_words(name) && name.len() >= 6
            || name.ends_with(b"!") && is_wordy(name) && !self.is_setting()
        {
            return true;
        }
        if self.is_in_source && before(line, self.value) == b' ' && name.len() >= 4 {
            return true;
        }
        if !is_wordy(name) {
            return false;
        }
        // Random text with a bracket in it has neither a word before that nor a string after it.
        let is_word = is_mostly_words(name)
            || is_type
            || self.is_spaced() && name.iter().all(|byte| !byte.is_ascii_uppercase());
        if !is_word
            && !b"\"')\\".contains(&first)
            && !name
                .iter()
                .all(|byte| byte.is_ascii_lowercase() || *byte == b'.')
            || name.len() < 3 && self.is_setting()
        {
            return false;
        }
        let argument_end = ascii::run_end(line, path.end + 1, |byte| {
            is_identifier(byte) || b".$&*@:[{(-+/!<".contains(&byte)
        });
        let argument = part(line, &(path.end + 1..argument_end));
        let is_closed = match at(line, argument_end) {
            b')' | b']' | b'>' | b'}' => !at(line, argument_end + 1).is_ascii_alphanumeric(),
            b'"' | b'\'' | b'`' | b'\\' | b',' | b'=' | b'|' => true,
            b' ' | 0 => argument.is_empty() || name.len() >= 3 && is_wordy(argument),
            _ => false,
        };
        is_closed && (look(argument) < Look::Generated || is_mostly_words(argument))
    }

    fn is_spaced(&self) -> bool {
        self.operator > self.key.end && before(self.line, self.value) == b' '
    }

    /// Whether the syntax around a bare name, which ends at `end`, is found only in code.
    fn is_surely_code(&self, end: usize) -> bool {
        let line = self.line;
        let name = part(line, &self.key);
        let lead = ascii::upto(line, self.key.start);
        let lead_word = ascii::word_before(line, self.key.start);
        let is_member = name.starts_with(b"self.")
            || name.starts_with(b"this.")
            || matches!(lead, [.., b'$' | b'@'] | [.., b'-', b'>']);
        let is_declared = is_listed(part(line, &lead_word), "const let var val final string");
        let is_walrus = ascii::from(line, self.operator).starts_with(b":=");
        let opens_line = ascii::run_start(line, self.key.start, |byte| byte <= b' ') == 0;
        let rest = ascii::from(line, end);
        let ends_statement = rest == b";" && self.value > self.operator + 1;
        let ends_item = rest == b"," && (opens_line || at(line, self.key.end) != b'=');
        let is_in_statement = self.is_in_source && self.may_be_code(end);
        is_member || is_declared || is_walrus || ends_statement || ends_item || is_in_statement
    }

    /// Whether that syntax is found in code, and also in settings or in an object that a log prints.
    fn may_be_code(&self, end: usize) -> bool {
        let next = skip_blanks(self.line, end);
        self.is_spaced() || b",;)}".contains(&at(self.line, next))
    }

    /// Whether a bare name is that of another variable that holds the secret.
    fn names_a_secret(&self, name: &[u8], has_owner: bool) -> bool {
        let key = part(self.line, &self.key);
        let first_word = keys::words_backwards(name).last().unwrap_or_default();
        if is_listed(first_word, "my super top test dev some very change") {
            return false;
        }
        let is_camel_or_snake = !at(name, 0).is_ascii_uppercase() || name.contains(&b'_');
        let is_compound = has_owner || keys::is_compound(name) && is_camel_or_snake;
        let last_word = keys::words_backwards(name).next().unwrap_or_default();
        // A type: `secret: ClientSecret`.
        let is_type = keys::is_compound(name)
            && ascii::ends_with_word(key, "secret")
            && last_word == b"Secret";
        is_type
            || is_compound
                && (keys::least_secret(name).is_some() || is_listed(last_word, "hash value"))
            || name.eq_ignore_ascii_case(key)
            || is_listed(name, "pw pwd passwd token tok key value hash hashed")
    }
}

pub fn is_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Where a name such as `a.b`, `a->b`, `a?.b` or `a::b` ends.
fn path_end(line: &[u8], start: usize) -> usize {
    let mut end = ascii::run_end(line, start, is_identifier);
    loop {
        let joint = match ascii::from(line, end) {
            [b'.', ..] => 1,
            [b'-', b'>', b'{' | b'[', ..] => return end + 2,
            [b'-', b'>', b'$', ..] => 3,
            [b'-', b'>', ..] | [b':', b':', ..] | [b'?' | b'!' | b'&', b'.', ..] => 2,
            [b'!', b'(' | b'[', ..] => return end + 1,
            _ => return end,
        };
        let next = ascii::run_end(line, end + joint, is_identifier);
        if next == end + joint {
            return end;
        }
        end = next;
    }
}

/// Whether an operator follows the name that ends at `end`.
fn is_continued(line: &[u8], end: usize) -> bool {
    let operators = [
        "|| ",
        "?? ",
        "? ",
        "+ ",
        "= ",
        "== ",
        "=== ",
        "!= ",
        "!== ",
        "=> ",
        "{",
        "| null",
        "| None",
        "| undefined",
    ];
    let rest = ascii::from(line, end + 1);
    at(line, end) == b' '
        && operators
            .iter()
            .any(|operator| rest.starts_with(operator.as_bytes()))
}
