//! Tells source code from settings.
//!
//! In a settings file, `password = hunter` assigns a secret. In source code it copies a variable,
//! because there a secret is always a string literal. So an unquoted value in code is an
//! expression or a type, and only the literals inside it are candidates for masking.
//!
//! A *path* here is a name with its qualifiers, such as `a.b`, `a->b` or `a::b`.

use std::ops::Range;

use super::ascii::{self, byte_at, byte_before, is_identifier_byte, is_listed, slice};
use super::keys;
use super::spelling::{has_only_usual_digits, is_mostly_words, is_plain_word, is_wordy};
use super::value_class::{ValueClass, classify, is_generated};

/// How many bytes of an expression are read.
pub const MAX_EXPRESSION_LEN: usize = 300;

/// Words that begin a statement in common languages, but seldom a line of a log or of settings.
const STATEMENT_KEYWORDS: &str = "async await case class const def defp elif elsif except final fn func \
    function impl import interface let local my package private protected pub public readonly \
    return static struct val var";

/// Words that begin an expression.
const EXPRESSION_KEYWORDS: &str = "await async case dyn fn func function if impl lambda match mut new not \
    require select try typeof unsafe void yield";

const TYPE_NAMES: &str = "any bigint bool boolean buffer byte bytea bytes char character citext dict \
    float int integer list never number nvarchar object optional secretstr secretstring \
    securestring str string text u8 u16 u32 u64 i32 i64 uint8array unknown usize uuid varchar i8 \
    i16";

/// The objects from whose members code commonly reads a secret.
const COMMON_OBJECTS: &str = "args body cfg conf config context credentials creds ctx data dto env form \
    import input local module options opts os params payload process props rails random_password \
    req request res resp response result secrets self session settings state this user values var";

/// Whether a line, whose text starts at `indent`, is clearly a statement in a programming language.
pub fn is_statement(line: &[u8], indent: usize) -> bool {
    let word_end = ascii::run_end(line, indent, |byte| byte.is_ascii_lowercase());
    let starts_with_keyword = byte_at(line, word_end) == b' '
        && is_listed(slice(line, &(indent..word_end)), STATEMENT_KEYWORDS);
    let assigns_call = || {
        indent > 0
            && line.ends_with(b")")
            && ascii::slice_from(line, path_end(line, indent)).starts_with(b" = ")
    };
    starts_with_keyword
        || assigns_call()
        || matches!(line, [.., b')', b';'] | [.., b')', b' ', b'{'])
}

/// A key and the unquoted value that a line assigns to it.
pub struct Binding<'a> {
    pub line: &'a [u8],
    pub key: Range<usize>,
    /// The position of the operator.
    pub operator: usize,
    pub value_start: usize,
    /// This line or one shortly before it is a statement.
    pub is_in_source: bool,
}

impl Binding<'_> {
    /// Whether the value is an expression or a type.
    pub fn is_code(&self) -> bool {
        if self.is_enum_constant() || self.starts_with_code_syntax() {
            return true;
        }
        let line = self.truncated_line();
        let path = self.leading_path();
        let name = slice(line, &path);
        if !byte_at(line, path.start).is_ascii_alphabetic()
            || (is_generated(name) && !is_wordy(name))
        {
            return false;
        }
        let is_string_prefix =
            ascii::is_quote_at(line, path.end) && is_listed(name, "b f n r u br rb");
        if is_string_prefix {
            return !self.is_setting();
        }
        let object = ascii::leading(name, is_identifier_byte);
        if is_member_path(name) && is_listed(object, COMMON_OBJECTS) && is_wordy(name) {
            return true;
        }
        if matches!(byte_at(line, path.end), b'(' | b'[' | b'<' | b'{') && self.is_call(&path) {
            return true;
        }
        self.is_variable_or_type(&path)
    }

    /// Returns the line up to where an expression is no longer read.
    fn truncated_line(&self) -> &[u8] {
        ascii::slice_to(self.line, self.value_start + MAX_EXPRESSION_LEN)
    }

    fn key_text(&self) -> &[u8] {
        slice(self.line, &self.key)
    }

    /// Returns the path that the value starts with, after any sigils and opening brackets.
    fn leading_path(&self) -> Range<usize> {
        let line = self.truncated_line();
        let mut start = ascii::run_end(line, self.value_start, |byte| {
            b"&*!@$:([]<_".contains(&byte)
        });
        // A Rust lifetime: `&'a str`.
        if ascii::slice_from(line, self.value_start).starts_with(b"&'") {
            start += 1;
        }
        start..path_end(line, start)
    }

    /// Whether a path that is not called is a variable, a type or a keyword.
    fn is_variable_or_type(&self, path: &Range<usize>) -> bool {
        let line = self.truncated_line();
        let name = slice(line, path);
        let is_identifier =
            has_only_usual_digits(name) || (is_member_path(name) && self.is_in_source);
        if self.is_setting() || !is_end_of_operand(line, path.end) || !is_identifier {
            return false;
        }
        let is_borrowed = b"&*".contains(&byte_at(line, self.value_start));
        let starts_expression = (is_listed(name, EXPRESSION_KEYWORDS) || is_borrowed)
            && byte_at(line, path.end) == b' ';
        if starts_expression
            || is_followed_by_operator(line, path.end)
            || is_listed(name, TYPE_NAMES)
            || self.has_code_only_syntax(path.end)
        {
            return true;
        }
        is_wordy(name)
            && self.may_be_code(path.end)
            && (self.names_secret_variable(name) || self.copies_variable(name))
    }

    /// Whether the line is like `token = next_item` or `password = user.pin`, which a settings
    /// file would not have.
    fn copies_variable(&self, name: &[u8]) -> bool {
        let key = self.key_text();
        let is_indented = matches!(self.line, [b' ', b' ', ..] | [b'\t', ..]);
        let is_variable = is_member_path(name)
            || (!keys::names_password(key) && is_indented && byte_at(name, 0).is_ascii_lowercase());
        self.has_spaced_operator() && is_variable && !key.contains(&b'-')
    }

    /// Whether the line is like `END_TOKEN = 12,`.
    fn is_enum_constant(&self) -> bool {
        let end = ascii::run_end(self.line, self.value_start, is_identifier_byte);
        let number = slice(self.line, &(self.value_start..end));
        let is_small = (1..=3).contains(&number.len()) && number.iter().all(u8::is_ascii_digit);
        let is_bit_flag = number.starts_with(b"0x") && number.len() <= 10;
        self.has_spaced_operator()
            && (is_small || is_bit_flag)
            && b" ,;<\0".contains(&byte_at(self.line, end))
    }

    /// Whether the value starts as no setting does: as a template string, a continued line, a
    /// regular expression or a bracketed expression.
    fn starts_with_code_syntax(&self) -> bool {
        let value = ascii::slice_from(self.line, self.value_start);
        let is_template = value.starts_with(b"`")
            && ascii::contains(ascii::slice_to(value, MAX_EXPRESSION_LEN), "${");
        let is_continued_line = matches!(value, [b'(' | b'[' | b'\\']);
        let is_regex = matches!(value, [b'/', b'^' | b'[' | b'(' | b'\\', ..]);
        let is_bracketed = matches!(value, [b'(', b')' | b'0'..=b'9', b' ', ..]);
        let follows_space = byte_before(self.line, self.value_start) == b' ';
        !self.is_setting()
            && (is_template || (follows_space && (is_continued_line || is_regex || is_bracketed)))
    }

    /// Whether the key is an environment variable, a flag or a URL parameter. Their values need no quotes.
    fn is_setting(&self) -> bool {
        let key = self.key_text();
        let has_no_spaces = self.operator == self.key.end && self.value_start == self.operator + 1;
        has_no_spaces
            && (keys::is_variable(key)
                || key.starts_with(b"-")
                || b"?&;".contains(&byte_before(self.line, self.key.start)))
    }

    /// Whether `path`, which a bracket follows, is called, indexed or given type arguments.
    fn is_call(&self, path: &Range<usize>) -> bool {
        let line = self.truncated_line();
        let name = slice(line, path);
        let first_in_brackets = byte_at(line, path.end + 1);
        let is_type = is_listed(name, TYPE_NAMES) || name == b"Some";

        // `Summer(2031)` is a password.
        let is_index = matches!(
            ascii::slice_from(line, path.end),
            [b'[', b'0'..=b'9', b']', ..]
        );
        let is_word_and_number =
            is_plain_word(name) && first_in_brackets.is_ascii_digit() && !is_index;
        if is_word_and_number && !is_type && !self.has_spaced_operator() {
            return false;
        }
        if self.is_clearly_function(name) {
            return true;
        }
        if !is_wordy(name) || (name.len() < 3 && self.is_setting()) {
            return false;
        }

        // Random text with a bracket in it has neither a word before the bracket nor a string after it.
        let is_word = is_mostly_words(name)
            || is_type
            || (self.has_spaced_operator() && !ascii::has_uppercase(name))
            || name
                .iter()
                .all(|&byte| byte.is_ascii_lowercase() || byte == b'.');
        let takes_string_or_nothing = b"\"')\\".contains(&first_in_brackets);
        (is_word || takes_string_or_nothing) && has_plausible_argument(line, path)
    }

    /// Whether a name before a bracket is a function or macro, whatever is inside the bracket.
    fn is_clearly_function(&self, name: &[u8]) -> bool {
        let is_compound_name =
            ascii::has_any_byte(name, b"._:") && is_mostly_words(name) && name.len() >= 6;
        let is_macro = name.ends_with(b"!") && is_wordy(name) && !self.is_setting();
        let is_in_statement = self.is_in_source
            && byte_before(self.line, self.value_start) == b' '
            && name.len() >= 4;
        is_compound_name || is_macro || is_in_statement
    }

    /// Whether the operator is set apart from both the key and the value.
    fn has_spaced_operator(&self) -> bool {
        self.operator > self.key.end && byte_before(self.line, self.value_start) == b' '
    }

    /// Whether the syntax around a value that ends at `end` occurs only in source code.
    fn has_code_only_syntax(&self, end: usize) -> bool {
        let line = self.line;
        let before_key = ascii::slice_to(line, self.key.start);
        let is_member = ascii::starts_with_any(self.key_text(), &["self.", "this."])
            || matches!(before_key, [.., b'$' | b'@'] | [.., b'-', b'>']);
        let previous_word = slice(line, &ascii::word_before(line, self.key.start));
        let is_declaration = is_listed(previous_word, "const let var val final string")
            || ascii::slice_from(line, self.operator).starts_with(b":=");

        let key_starts_line = ascii::run_start(line, self.key.start, |byte| byte <= b' ') == 0;
        let rest = ascii::slice_from(line, end);
        let ends_statement = rest == b";" && self.value_start > self.operator + 1;
        let ends_list_item =
            rest == b"," && (key_starts_line || byte_at(line, self.key.end) != b'=');
        let is_in_statement = self.is_in_source && self.may_be_code(end);
        is_member || is_declaration || ends_statement || ends_list_item || is_in_statement
    }

    /// Whether the syntax around a value that ends at `end` occurs in source code. It may also
    /// occur in settings, or in an object that a log prints.
    fn may_be_code(&self, end: usize) -> bool {
        let next = ascii::skip_blanks(self.line, end);
        self.has_spaced_operator() || b",;)}".contains(&byte_at(self.line, next))
    }

    /// Whether `name` is probably another variable that holds the secret, or the secret's type.
    fn names_secret_variable(&self, name: &[u8]) -> bool {
        // These begin made-up passwords such as `my_secret`.
        if is_listed(
            keys::first_word(name),
            "my super top test dev some very change",
        ) {
            return false;
        }
        let key = self.key_text();
        let last_word = keys::last_word(name);
        // `secret: ClientSecret`
        let is_type = keys::is_compound(name)
            && ascii::ends_with_ignore_case(key, "secret")
            && last_word == b"Secret";
        let is_camel_or_snake_case = !byte_at(name, 0).is_ascii_uppercase() || name.contains(&b'_');
        let is_compound =
            is_member_path(name) || (keys::is_compound(name) && is_camel_or_snake_case);
        is_type
            || (is_compound
                && (keys::threshold(name).is_some() || is_listed(last_word, "hash value")))
            || name.eq_ignore_ascii_case(key)
            || is_listed(name, "pw pwd passwd token tok key value hash hashed")
    }
}

/// Whether a path has more than one name in it.
fn is_member_path(path: &[u8]) -> bool {
    ascii::has_any_byte(path, b".>:")
}

/// Returns the end of the path that begins at `start`.
fn path_end(line: &[u8], start: usize) -> usize {
    let mut end = ascii::run_end(line, start, is_identifier_byte);
    loop {
        let separator_len = match ascii::slice_from(line, end) {
            [b'.', ..] => 1,
            // Perl's `$a->{b}`.
            [b'-', b'>', b'{' | b'[', ..] => return end + 2,
            [b'-', b'>', b'$', ..] => 3,
            [b'-', b'>', ..] | [b':', b':', ..] | [b'?' | b'!' | b'&', b'.', ..] => 2,
            // A Rust macro.
            [b'!', b'(' | b'[', ..] => return end + 1,
            _ => return end,
        };
        let name_start = end + separator_len;
        let name_end = ascii::run_end(line, name_start, is_identifier_byte);
        if name_end == name_start {
            return end;
        }
        end = name_end;
    }
}

/// Whether the text in the bracket after `callee` starts like an argument rather than like the
/// rest of a random password.
fn has_plausible_argument(line: &[u8], callee: &Range<usize>) -> bool {
    let start = callee.end + 1;
    let end = ascii::run_end(line, start, |byte| {
        is_identifier_byte(byte) || b".$&*@:[{(-+/!<".contains(&byte)
    });
    let argument = slice(line, &(start..end));
    let ends_like_argument = match byte_at(line, end) {
        b')' | b']' | b'>' | b'}' => !byte_at(line, end + 1).is_ascii_alphanumeric(),
        b'"' | b'\'' | b'`' | b'\\' | b',' | b'=' | b'|' => true,
        b' ' | 0 => argument.is_empty() || (callee.len() >= 3 && is_wordy(argument)),
        _ => false,
    };
    ends_like_argument && (classify(argument) < ValueClass::Generated || is_mostly_words(argument))
}

/// Whether a name in source code can end at `end`. In a password, more text follows a symbol.
fn is_end_of_operand(line: &[u8], end: usize) -> bool {
    match byte_at(line, end) {
        b' ' | b'\t' | 0 | b',' | b';' | b'"' | b'\'' | b'`' => true,
        b')' | b']' | b'}' | b'?' | b'!' | b'|' | b':' => {
            b" \0,;:.)]}{\"'".contains(&byte_at(line, end + 1))
        }
        _ => false,
    }
}

/// Whether a space and an operator follow the name that ends at `end`.
fn is_followed_by_operator(line: &[u8], end: usize) -> bool {
    #[rustfmt::skip]
    const OPERATORS: &[&str] = &[
        "|| ", "?? ", "? ", "+ ", "= ", "== ", "=== ", "!= ", "!== ", "=> ", "{",
        "| null", "| None", "| undefined",
    ];
    byte_at(line, end) == b' '
        && ascii::starts_with_any(ascii::slice_from(line, end + 1), OPERATORS)
}
