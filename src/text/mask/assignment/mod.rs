//! Finds the secret that a line assigns to a key, in whichever syntax the line uses.
//!
//! This module locates the key and the operator after it. A submodule then reads the value:
//!
//! | Module | Syntax |
//! |---|---|
//! | `equals` | `PASSWORD=x` |
//! | `colon` | `password: x`, `"password": "x"`, `password = x` |
//! | `next_word` | `--password x`, `requirepass x` |
//! | `header` | `Authorization: Bearer x`, `Cookie: a=x; b=y` |
//! | `markup` | `<password>x</password>` |
//! | `literal` | `password = getenv("PW") or "x"`, `setPassword("x")` |
//!
//! `value` has what they share: where a value ends, and whether it is a secret.

mod colon;
mod equals;
mod header;
mod literal;
mod markup;
mod next_word;
mod value;

use std::ops::Range;

use super::ascii::{self, Quote, byte_at, byte_before, is_listed, skip_blanks, slice};
use super::code::Binding;
use super::keys;
use super::span::{Basis, Span};
use super::value_class::ValueClass;
pub use literal::secret_argument;
pub use value::{starts_assignment, unquoted_value};

/// Returns the whole key that includes `position`.
pub fn key_around(line: &[u8], position: usize) -> Range<usize> {
    let mut start = ascii::run_start(line, position, ascii::is_name_byte);
    // In `\npassword`, the `n` belongs to the escape.
    if start < position && ascii::follows_escape(line, start + 1) {
        start += 1;
    }
    start..ascii::run_end(line, position, ascii::is_name_byte)
}

/// Extends `key` by the word before it if that tells what kind it is: `API key`, `cache key`.
///
/// Trailing full stops are left out.
pub fn with_qualifier(line: &[u8], key: &Range<usize>) -> Range<usize> {
    let end = ascii::run_start(line, key.end, |byte| byte == b'.').max(key.start);
    let unqualified = key.start..end;
    let needs_qualifier = is_listed(slice(line, &unqualified), "key code codes pin phrase token");
    if !needs_qualifier || byte_before(line, key.start) != b' ' {
        return unqualified;
    }
    let start = ascii::run_start(line, key.start - 1, |byte| byte.is_ascii_alphanumeric());
    let name = slice(line, &(start..end));
    // In `user key=a` the words are two fields.
    let is_phrase =
        start + 1 < key.start && byte_at(line, key.end) != b'=' && !keys::is_variable(name);
    if is_phrase || name.starts_with(b"API ") {
        start..end
    } else {
        unqualified
    }
}

/// Returns the secret that is assigned to `key`, if any.
///
/// A key whose threshold fails `accepts_threshold` is ignored. `is_in_source` says that the line
/// is probably source code.
pub fn find_secret(
    line: &[u8],
    key: Range<usize>,
    is_in_source: bool,
    accepts_threshold: fn(ValueClass) -> bool,
) -> Option<Span> {
    let mut assignment = Assignment::new(line, key);
    let has_operator = b"=:>(!%".contains(&byte_at(line, assignment.operator));
    if !has_operator && !assignment.may_take_next_word() {
        return None;
    }
    if !keys::names_accounts(assignment.name) {
        assignment.threshold =
            keys::threshold(assignment.name).filter(|&threshold| accepts_threshold(threshold))?;
    }
    let value = assignment.find_value(is_in_source)?;
    let basis = assignment.basis(&value);
    Some(Span::new(value, basis))
}

/// A key on a line, which may be assigned a secret.
///
/// The methods that read a value return its range if it is a secret, and otherwise `None`.
struct Assignment<'a> {
    line: &'a [u8],
    key: Range<usize>,
    /// The text of the key, with its qualifier if it has one.
    name: &'a [u8],
    /// The quote directly after the key.
    closing_quote: Option<Quote>,
    /// The position after the key and the quote or bracket that closes it.
    after_key: usize,
    /// The position of the operator, or of whatever follows the key if there is none.
    operator: usize,
    threshold: ValueClass,
}

impl<'a> Assignment<'a> {
    fn new(line: &'a [u8], key: Range<usize>) -> Self {
        let closing_quote = Quote::starting_at(line, key.end);
        let after_quote = key.end + closing_quote.map_or(0, Quote::width);
        let mut after_key = ascii::skip_byte(line, after_quote, b']');
        if byte_at(line, key.end) == b'`' {
            after_key += 1;
        }

        let mut operator = skip_blanks(line, after_key);
        // Vault numbers its keys: `Unseal Key 1:`.
        let is_numbered = matches!(
            ascii::slice_from(line, after_key),
            [b' ', b'1'..=b'9', b':', b' ', ..]
        );
        if is_numbered && slice(line, &key) == b"Key" {
            operator += 1;
        }
        if let Some(quote) = closing_quote {
            operator = value_field_operator(line, operator, quote).unwrap_or(operator);
        }

        Self {
            line,
            name: slice(line, &with_qualifier(line, &key)),
            key,
            closing_quote,
            after_key,
            operator,
            // This remains only for a list of accounts. Other keys get their own threshold.
            threshold: ValueClass::Mixed,
        }
    }

    /// Picks the syntax by the operator, and reads the value in that syntax.
    fn find_value(&self, is_in_source: bool) -> Option<Range<usize>> {
        let operator = self.operator;
        let is_adjacent = operator == self.after_key;
        match ascii::slice_from(self.line, operator) {
            [b'=' | b'!', b'=', b' ' | b'=', ..] => self.compared_literal(),
            [b':', b':', ..] | [b'!', b'=', ..] => None,
            [b':', ..] if self.text_before_key().ends_with(b"${") => self.default_value(),
            [b'%', b'3', b'D' | b'd', ..] => self.percent_encoded_value(operator + 3),
            // A Vue binding: `:password="expression"`.
            [b'=', b'"', ..] if self.text_before_key().ends_with(b" :") => None,
            // A psql variable: `PASSWORD :'name'`.
            [b':', b'\'', ..] if !is_adjacent => None,
            [b'=', b'>', ..] | [b':', b'=', ..] => self.assigned_value(operator + 2, is_in_source),
            [b'=' | b':', ..] => self.assigned_value(operator + 1, is_in_source),
            [b'>', ..] if is_adjacent => self.element_text(operator + 1),
            [b'(', ..] if is_adjacent => self.sole_argument(operator + 1),
            _ if self.is_element_name() => self.element_text_after_attributes(),
            _ => self.next_word().or_else(|| self.typed_literal()),
        }
    }

    /// Reads the value after `=`, `:`, `=>` or `:=`.
    fn assigned_value(&self, operator_end: usize, is_in_source: bool) -> Option<Range<usize>> {
        let line = self.line;
        let value_start = skip_yaml_anchor(line, skip_blanks(line, operator_end));
        if self.is_login_tuple(value_start) {
            return secret_argument(line, value_start);
        }
        let binding = Binding {
            line,
            key: self.key.clone(),
            operator: self.operator,
            value_start,
            is_in_source,
        };
        if binding.is_code() {
            return self.literal_in_expression(value_start);
        }
        if slice(line, &(self.after_key..operator_end)) == b"=" {
            self.value_after_equals(operator_end)
        } else {
            self.value_after_colon(operator_end, value_start)
        }
    }

    fn basis(&self, value: &Range<usize>) -> Basis {
        let is_json_field =
            byte_at(self.line, self.key.end) == b'"' && byte_at(self.line, self.operator) == b':';
        let is_unquoted = value.start == skip_blanks(self.line, self.operator + 1);
        if is_json_field && is_unquoted {
            Basis::JsonNumber
        } else if self.threshold == ValueClass::Random {
            Basis::Appearance
        } else {
            Basis::Position
        }
    }

    fn text_before_key(&self) -> &'a [u8] {
        ascii::slice_to(self.line, self.key.start)
    }

    fn text_after_key(&self) -> &'a [u8] {
        ascii::slice_from(self.line, self.key.end)
    }

    fn byte_before_key(&self) -> u8 {
        byte_before(self.line, self.key.start)
    }

    fn is_flag(&self) -> bool {
        self.name.starts_with(b"-")
    }

    /// Whether the key comes first on its line, as in YAML, an INI file, a header dump or `env`.
    fn starts_line(&self) -> bool {
        let prefix = ascii::trim_end(self.text_before_key(), |byte| b" \t-<>#".contains(&byte));
        prefix.is_empty() || prefix == b"export"
    }
}

/// In `{"name":"DB_PASSWORD","value":"x"}` or `key="Password" value="x"`, returns the position of
/// the operator after `value`. `start` is the position after the quoted key.
fn value_field_operator(line: &[u8], mut start: usize, quote: Quote) -> Option<usize> {
    // AWS puts the parameter's type between the two fields.
    let aws_type = b",\"Type\":\"SecureString\"";
    if ascii::slice_from(line, start).starts_with(aws_type) {
        start += aws_type.len();
    }
    let is_json = byte_at(line, start) == b',';
    let quote_width = if is_json { quote.width() } else { 0 };
    let expected_operator = if is_json { b':' } else { b'=' };

    let field = skip_blanks(line, ascii::skip_byte(line, start, b',')) + quote_width;
    let operator = field + "value".len() + quote_width;
    let is_value_field = ascii::starts_with_ignore_case(ascii::slice_from(line, field), "value");
    (is_value_field && byte_at(line, operator) == expected_operator).then_some(operator)
}

/// Returns the position after the YAML anchor `&name ` at `start`, or `start` if there is none.
fn skip_yaml_anchor(line: &[u8], start: usize) -> usize {
    if byte_at(line, start) != b'&' || !ascii::slice_to(line, start).ends_with(b": ") {
        return start;
    }
    let anchor_end = ascii::run_end(line, start + 1, ascii::is_name_byte);
    let value_ends_line = byte_at(line, anchor_end) == b' '
        && ascii::word_at(line, anchor_end + 1).end + 1 >= line.len();
    if value_ends_line && !line.ends_with(b",") {
        anchor_end + 1
    } else {
        start
    }
}
