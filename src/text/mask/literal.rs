//! The string literals of source code that are secrets.

use std::ops::Range;

use super::ascii::{Quote, at, is_listed, part};
use super::assignment::Site;
use super::code::{LONGEST_EXPRESSION, is_identifier};
use super::look::{Look, is_credential, is_generated, is_uuid, look};
use super::{ascii, keys};

/// A literal that is the first argument of one of these is the value itself.
const WRAPPERS: &str = "bcrypt byte bytes crypt digest encode from generate_password_hash \
    get_password_hash hash hash_password hashpw hashsync make_password md5 new of orelse password \
    password_hash secret secretstr sha1 sha2 sha256 some string unwrap_or";

/// A literal after one of these is the value itself, or its default.
const FALLBACKS: [&str; 6] = ["||", "??", "?:", " or", " else", "default="];

/// The password among the later arguments of a call such as `login(user, "…")`, whose bracket is at `open`.
pub fn secret_argument(line: &[u8], open: usize) -> Option<Range<usize>> {
    let is_password = |literal: &Literal| {
        let text = part(line, &literal.text);
        let is_made_up = is_credential(text)
            && (look(text) >= Look::Mixed || text.iter().any(u8::is_ascii_uppercase));
        let is_key = text.len() >= 32 && look(text) == Look::Random;
        is_made_up && (literal.is_later_argument && !is_uuid(text) || is_key)
    };
    let arguments = literals(line, open);
    arguments
        .into_iter()
        .find(is_password)
        .map(|literal| literal.text)
}

impl Site<'_> {
    /// `auth=("ann", "…")`, with the bracket at `start`.
    pub fn is_login_pair(&self, start: usize) -> bool {
        let last_word = keys::words_backwards(self.name).next().unwrap_or_default();
        is_listed(last_word, "auth credentials") && b"([".contains(&at(self.line, start))
    }

    /// The secret among the literals of the expression at `start`.
    pub fn literal_in(&self, start: usize) -> Option<Range<usize>> {
        literals(self.line, start).into_iter().find_map(|literal| {
            let text = part(self.line, &literal.text);
            let is_default =
                literal.is_later_argument && look(text) >= Look::Mixed && is_credential(text);
            let is_password = keys::names_password(self.name)
                && is_credential(text)
                && !keys::is_variable(text)
                && !text.contains(&b'_');
            let is_candidate = is_password
                || literal.is_value && !text.contains(&b'{')
                || is_default
                || is_generated(text) && !text.contains(&b'\\');
            is_candidate.then(|| self.covered(literal.text, Look::Words))?
        })
    }

    /// The literal of a declaration with the type after the name, as in Go's `var password string = "…"`.
    pub fn typed_literal(&self, start: usize) -> Option<Range<usize>> {
        let rest = ascii::from(self.line, start);
        let lead = ["string = ", "[] = "]
            .into_iter()
            .find(|lead| rest.starts_with(lead.as_bytes()))?;
        Quote::starting_at(self.line, start + lead.len())?;
        self.quoted_value(start + lead.len())
    }

    /// `password == "…"`, with the operator at `operator`.
    pub fn compared_literal(&self, operator: usize) -> Option<Range<usize>> {
        let start = ascii::run_end(self.line, operator, |byte| b"=! ".contains(&byte));
        Quote::starting_at(self.line, start)?;
        self.quoted_value(start)
            .filter(|value| is_credential(part(self.line, value)))
    }

    /// `setPassword("…")`. Other functions of such a name take the name of a secret as often.
    pub fn sole_argument(&self, start: usize) -> Option<Range<usize>> {
        Quote::starting_at(self.line, start)?;
        let value = self.quoted_value(start)?;
        let text = part(self.line, &value);
        let is_setter = keys::words_backwards(self.name)
            .take(3)
            .any(|word| is_listed(word, "set with"));
        let least = if keys::names_password(self.name) {
            Look::Words
        } else {
            Look::Generated
        };
        let is_sole = at(self.line, value.end + 1) == b')';
        (is_sole && (is_setter || is_credential(text) && look(text) >= least)).then_some(value)
    }
}

/// A string in an expression.
struct Literal {
    text: Range<usize>,
    /// It is what the expression gives, and not an argument such as the name of a variable.
    is_value: bool,
    /// A comma stands before it.
    is_later_argument: bool,
}

/// The string literals of the expression that begins at `start`.
fn literals(line: &[u8], start: usize) -> Vec<Literal> {
    let mut found = Vec::new();
    let mut depth = 0;
    let mut index = start;
    while index < line.len().min(start + LONGEST_EXPRESSION) {
        if let Some(quote) = Quote::starting_at(ascii::upto(line, index + 8), index) {
            let text = ascii::word_at(line, index);
            if text.end == line.len() {
                break;
            }
            let lead = part(line, &(start..index)).trim_ascii_end();
            index = text.end + quote.width();
            found.push(Literal {
                text,
                is_value: gives_value(lead, depth),
                is_later_argument: lead.ends_with(b","),
            });
            continue;
        }
        match at(line, index) {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' | b',' | b';' | b'#' if depth == 0 => break,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        index += 1;
    }
    found
}

/// Whether a literal after `lead`, inside `depth` brackets, is the value of the expression.
fn gives_value(lead: &[u8], depth: usize) -> bool {
    let last_name = |text| ascii::from(text, ascii::run_start(text, text.len(), is_identifier));
    let lead = match last_name(lead) {
        prefix if is_listed(prefix, "b n r u br") => {
            ascii::upto(lead, lead.len() - prefix.len()).trim_ascii_end()
        }
        _ => lead,
    };
    let is_initializer = lead.is_empty() || depth == 0 && lead.ends_with(b" =");
    let is_wrapped = lead
        .strip_suffix(b"(")
        .is_some_and(|callee| is_listed(last_name(callee), WRAPPERS));
    is_initializer
        || is_wrapped
        || depth <= 1 && FALLBACKS.iter().any(|end| lead.ends_with(end.as_bytes()))
}
