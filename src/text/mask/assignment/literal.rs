//! Finds the string literals in source code that are secrets.

use std::ops::Range;

use super::Assignment;
use crate::text::mask::ascii::{self, Quote, byte_at, is_identifier_byte, is_listed, slice};
use crate::text::mask::code::MAX_EXPRESSION_LEN;
use crate::text::mask::keys;
use crate::text::mask::value_class::{ValueClass, classify, is_credential, is_generated, is_uuid};

/// The first argument of one of these functions is the value itself, only wrapped or hashed.
const WRAPPER_FUNCTIONS: &str = "bcrypt byte bytes crypt digest encode from generate_password_hash \
    get_password_hash hash hash_password hashpw hashsync make_password md5 new of orelse password \
    password_hash secret secretstr sha1 sha2 sha256 some string unwrap_or";

/// A literal after one of these is the default value.
const FALLBACK_OPERATORS: [&str; 6] = ["||", "??", "?:", " or", " else", "default="];

/// How far a quote is searched for behind the backslashes that escape it.
const MAX_QUOTE_WIDTH: usize = 8;

/// Returns the password or key among the arguments of a call such as `login(user, "…")`.
///
/// `open_bracket` is the position of the call's opening bracket.
pub fn secret_argument(line: &[u8], open_bracket: usize) -> Option<Range<usize>> {
    let is_secret = |literal: &Literal| {
        let text = slice(line, &literal.content);
        if !is_credential(text) {
            return false;
        }
        let class = classify(text);
        let is_strong = class >= ValueClass::Mixed || ascii::has_uppercase(text);
        let is_password = literal.follows_comma && !is_uuid(text);
        let is_key = text.len() >= 32 && class == ValueClass::Random;
        is_strong && (is_password || is_key)
    };
    let literal = find_literals(line, open_bracket)
        .into_iter()
        .find(is_secret)?;
    Some(literal.content)
}

impl Assignment<'_> {
    /// Whether the assignment is like `auth=("ann", "…")`.
    pub(super) fn is_login_tuple(&self, value_start: usize) -> bool {
        b"([".contains(&byte_at(self.line, value_start))
            && is_listed(keys::last_word(self.name), "auth credentials")
    }

    /// Returns the first secret among the literals of the expression at `start`.
    pub(super) fn literal_in_expression(&self, start: usize) -> Option<Range<usize>> {
        find_literals(self.line, start)
            .into_iter()
            .filter(|literal| self.may_be_secret(literal))
            .find_map(|literal| self.if_secret(literal.content, ValueClass::Words))
    }

    fn may_be_secret(&self, literal: &Literal) -> bool {
        let text = slice(self.line, &literal.content);
        let is_password = keys::names_password(self.name)
            && is_credential(text)
            && !keys::is_variable(text)
            && !text.contains(&b'_');
        let is_template = text.contains(&b'{');
        let is_default_argument =
            literal.follows_comma && classify(text) >= ValueClass::Mixed && is_credential(text);
        is_password
            || (literal.is_result && !is_template)
            || is_default_argument
            || (is_generated(text) && !text.contains(&b'\\'))
    }

    /// Reads a declaration that has its type after the name, as in Go's `var password string = "…"`.
    pub(super) fn typed_literal(&self) -> Option<Range<usize>> {
        let rest = ascii::slice_from(self.line, self.operator);
        let declaration = ["string = ", "[] = "]
            .into_iter()
            .find(|declaration| rest.starts_with(declaration.as_bytes()))?;
        self.literal_at(self.operator + declaration.len())
    }

    /// Reads the literal in `password == "…"`.
    pub(super) fn compared_literal(&self) -> Option<Range<usize>> {
        let start = ascii::run_end(self.line, self.operator, |byte| b"=! ".contains(&byte));
        self.literal_at(start)
            .filter(|value| is_credential(slice(self.line, value)))
    }

    /// Reads the literal in `setPassword("…")`.
    ///
    /// A function that is not a setter takes the name of a secret just as often, so its argument
    /// must look like a secret.
    pub(super) fn sole_argument(&self, start: usize) -> Option<Range<usize>> {
        let value = self.literal_at(start)?;
        if byte_at(self.line, value.end + 1) != b')' {
            return None;
        }
        let text = slice(self.line, &value);
        let is_setter = keys::words_backwards(self.name)
            .take(3)
            .any(|word| is_listed(word, "set with"));
        let min_class = if keys::names_password(self.name) {
            ValueClass::Words
        } else {
            ValueClass::Generated
        };
        (is_setter || (is_credential(text) && classify(text) >= min_class)).then_some(value)
    }

    fn literal_at(&self, start: usize) -> Option<Range<usize>> {
        if !ascii::is_quote_at(self.line, start) {
            return None;
        }
        self.quoted_value(start)
    }
}

/// A string in an expression.
struct Literal {
    content: Range<usize>,
    /// The expression evaluates to it. It is not a mere argument, such as the name of a variable.
    is_result: bool,
    follows_comma: bool,
}

/// Returns the string literals of the expression that begins at `start`.
fn find_literals(line: &[u8], start: usize) -> Vec<Literal> {
    let mut literals = Vec::new();
    let mut depth = 0;
    let mut index = start;
    while index < line.len().min(start + MAX_EXPRESSION_LEN) {
        if let Some(quote) =
            Quote::starting_at(ascii::slice_to(line, index + MAX_QUOTE_WIDTH), index)
        {
            let content = ascii::word_at(line, index);
            if content.end == line.len() {
                break;
            }
            let preceding = slice(line, &(start..index)).trim_ascii_end();
            index = content.end + quote.width();
            literals.push(Literal {
                content,
                is_result: is_followed_by_result(preceding, depth),
                follows_comma: preceding.ends_with(b","),
            });
            continue;
        }
        match byte_at(line, index) {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' | b',' | b';' | b'#' if depth == 0 => break,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        index += 1;
    }
    literals
}

/// Whether a literal after `code`, inside `depth` brackets, is the value of the whole expression.
fn is_followed_by_result(code: &[u8], depth: usize) -> bool {
    let code = without_string_prefix(code);
    let is_initializer = code.is_empty() || (depth == 0 && code.ends_with(b" ="));
    let is_wrapped = code.strip_suffix(b"(").is_some_and(|callee| {
        is_listed(
            ascii::trailing(callee, is_identifier_byte),
            WRAPPER_FUNCTIONS,
        )
    });
    is_initializer || is_wrapped || (depth <= 1 && ascii::ends_with_any(code, &FALLBACK_OPERATORS))
}

/// Removes the `b` of `b"…"`, or a similar prefix, from the code before a literal.
fn without_string_prefix(code: &[u8]) -> &[u8] {
    let prefix = ascii::trailing(code, is_identifier_byte);
    if is_listed(prefix, "b n r u br") {
        ascii::slice_to(code, code.len() - prefix.len()).trim_ascii_end()
    } else {
        code
    }
}
