//! Finds the value that running text assigns to a secret name.

use std::ops::Range;

use super::ascii::{self, Quote, at, before, part, skip_blanks};
use super::extent::{bare_value, phrase_end, starts_assignment};
use super::keys::{self, Sensitivity};
use super::scan::Span;
use super::{command, values};

/// An unquoted value this long is masked unjudged, so that no long run is scanned twice.
const CONCLUSIVE_LENGTH: usize = 256;

const AUTH_SCHEMES: &[&str] = &["bearer", "basic", "token", "bot", "apikey", "negotiate"];

/// The whole name around the cue at `cue`.
pub fn key_around(line: &[u8], cue: usize) -> Range<usize> {
    let start = ascii::run_start(line, cue, ascii::is_name);
    let escape = usize::from(start < cue && ascii::follows_escape(line, start + 1));
    start + escape..ascii::run_end(line, cue, ascii::is_name)
}

/// The secret assigned to the name at `key`, in whichever syntax follows it.
pub fn secret_after(line: &[u8], key: Range<usize>) -> Option<Span> {
    let closing_quote = Quote::starting_at(line, key.end);
    let after_key = key.end + closing_quote.map_or(0, Quote::width);
    let after_key = after_key + usize::from(at(line, after_key) == b']');
    let operator = skip_blanks(line, after_key);
    let name = part(line, &key);
    let value_field = closing_quote.and_then(|quote| value_field_end(line, operator, quote));
    let operator = value_field.unwrap_or(operator);
    if !matches!(at(line, operator), b'=' | b':' | b'>') && !may_take_next_word(line, &key) {
        return None;
    }
    let sensitivity = keys::sensitivity(name);
    if sensitivity == Sensitivity::Never {
        return None;
    }
    let site = Site {
        line,
        name,
        key,
        closing_quote,
        sensitivity,
    };
    match ascii::from(line, operator) {
        [b'=', b'=', b' ' | b'=', ..] | [b':', b':', ..] => None,
        [b'=', b'>', ..] | [b':', b'=', ..] => site.after_colon(operator + 2),
        [b'=', rest @ ..] if operator > after_key && values::is_code(rest.trim_ascii()) => None,
        [b'=', ..] if operator > after_key => site.after_colon(operator + 1),
        [b'=', ..] => site.after_equals(operator + 1).map(Span::from),
        [b':', ..] => site.after_colon(operator + 1),
        [b'>', ..] => site.inside_element(operator + 1).map(Span::from),
        _ => site.next_word(after_key).map(Span::from),
    }
}

/// In `{"name":"DB_PASSWORD","value":"x"}`, where the colon after `"value"` is.
fn value_field_end(line: &[u8], comma: usize, quote: Quote) -> Option<usize> {
    let field = skip_blanks(line, comma + 1) + quote.width();
    let colon = field + "value".len() + quote.width();
    let is_value = ascii::starts_with_word(ascii::from(line, field), "value");
    (at(line, comma) == b',' && is_value && at(line, colon) == b':').then_some(colon)
}

fn may_take_next_word(line: &[u8], key: &Range<usize>) -> bool {
    let name = part(line, key);
    name.starts_with(b"-") || is_directive(line, key) || name.eq_ignore_ascii_case(b"password")
}

/// A setting written with a space: redis.conf, or a Dockerfile's older `ENV`.
fn is_directive(line: &[u8], key: &Range<usize>) -> bool {
    ascii::is_one_of(part(line, key), &["requirepass", "masterauth"])
        || ascii::upto(line, key.start).ends_with(b"ENV ")
}

/// The secret after `Bearer` or SQL's `IDENTIFIED [WITH plugin] BY`.
pub fn secret_after_phrase(line: &[u8], start: usize) -> Option<Range<usize>> {
    let next = skip_blanks(
        line,
        ascii::run_end(line, start, |b| b.is_ascii_alphabetic()),
    );
    if ascii::starts_with_word(ascii::from(line, start), "bearer") {
        let token = next..ascii::run_end(line, next, |b| ascii::is_base64(b) || ascii::is_name(b));
        let text = part(line, &token);
        let is_parameter = text.ends_with(b"=") && Quote::starting_at(line, token.end).is_some();
        let is_token = values::looks_generated(text)
            || (text.len() >= 8 && !is_parameter && text.iter().any(u8::is_ascii_digit));
        return is_token.then_some(token);
    }
    let by = (next..next + 40).find(|&i| ascii::starts_with_word(ascii::from(line, i), "by '"))?;
    Some(ascii::word_at(line, by + 3))
}

struct Site<'a> {
    line: &'a [u8],
    name: &'a [u8],
    key: Range<usize>,
    closing_quote: Option<Quote>,
    sensitivity: Sensitivity,
}

impl Site<'_> {
    fn covered(&self, value: Range<usize>) -> Option<Range<usize>> {
        let text = part(self.line, &value);
        self.sensitivity.covers(self.name, text).then_some(value)
    }

    /// Whether the key opens the line, as in YAML, an INI file, a header dump or `env`.
    fn opens_line(&self) -> bool {
        let start = ascii::run_start(self.line, self.key.start, |b| b" \t-<>#".contains(&b));
        start == 0 || ascii::upto(self.line, start) == b"export"
    }

    fn quoted_value(&self, start: usize) -> Option<Range<usize>> {
        let value = ascii::word_at(self.line, start);
        // In `"PASSWORD=", "NEXT"` the quote closes a string and opens nothing.
        let closes = matches!(
            part(self.line, &value).trim_ascii(),
            [] | [b',' | b']' | b'}'] | [b']' | b'}', b',' | b']' | b'}', ..]
        );
        if closes {
            None
        } else {
            self.covered(self.without_scheme(value))
        }
    }

    fn without_scheme(&self, value: Range<usize>) -> Range<usize> {
        let scheme_end = ascii::run_end(self.line, value.start, |b| b.is_ascii_alphabetic());
        let has_scheme = at(self.line, scheme_end) == b' '
            && ascii::is_one_of(part(self.line, &(value.start..scheme_end)), AUTH_SCHEMES);
        if has_scheme && scheme_end < value.end {
            scheme_end + 1..value.end
        } else {
            value
        }
    }

    fn after_equals(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        let enclosing =
            Quote::ending_at(line, self.key.start).filter(|_| self.closing_quote.is_none());
        if let Some(quote) = Quote::starting_at(line, start) {
            return (enclosing != Some(quote)).then(|| self.quoted_value(start))?;
        }
        if self.is_header() {
            return self.header_value(start);
        }
        let word = bare_value(line, start);
        let is_variable = keys::is_variable_style(self.name);
        let is_absent = ascii::is_one_of(part(line, &word), &["null", "none", "nil", "undefined"]);
        if is_absent && !is_variable {
            return None;
        }
        if word.len() < CONCLUSIVE_LENGTH && self.sensitivity < Sensitivity::UnlessSetting {
            return self.covered(word);
        }
        if word.len() < CONCLUSIVE_LENGTH && !word.is_empty() {
            self.covered(word.clone())?;
        }
        let limit = match enclosing {
            _ if at(line, start) <= b' ' => return None,
            Some(quote) if is_variable => quote.content_end(line, start),
            None if is_variable && self.opens_line() => line.trim_ascii_end().len(),
            None if before(line, self.key.start) == b';' => {
                ascii::run_end(line, word.end, |b| b >= b' ' && !b";\"'\\".contains(&b))
            }
            _ => return Some(word).filter(|word| !word.is_empty()),
        };
        Some(start..phrase_end(line, start, limit).max(word.end))
    }

    fn after_colon(&self, operator_end: usize) -> Option<Span> {
        let line = self.line;
        let start = skip_blanks(line, operator_end);
        let is_path_or_image = before(line, self.key.start) == b'/';
        if is_path_or_image || matches!(at(line, start), b'{' | ..=b' ') {
            return None;
        }
        if self.is_header() && self.closing_quote.is_none() {
            return self.header_value(start).map(Span::from);
        }
        let bracket = usize::from(at(line, start) == b'[');
        if Quote::starting_at(line, start + bracket).is_some() {
            let value = self.quoted_value(start + bracket)?;
            let is_parser_error = self.name.eq_ignore_ascii_case(b"token")
                && self.closing_quote.is_none()
                && !self.opens_line()
                && value.len() < 8;
            return (!is_parser_error).then(|| value.into());
        }
        if bracket == 1 {
            return None;
        }
        if self.closing_quote.is_some() {
            return self.json_number(start);
        }
        let word = bare_value(line, start);
        if word.len() >= CONCLUSIVE_LENGTH {
            return Some(word.into());
        }
        let text = part(line, &word);
        let is_test_result = self.name == b"PASS" && ascii::starts_with_word(text, "test");
        if is_test_result {
            return None;
        }
        let is_spaced = start > operator_end;
        if self.opens_line() && is_spaced {
            return self.rest_of_line(word).map(Span::from);
        }
        let ends_clause = matches!(
            at(line, word.end),
            ..b' ' | b',' | b'"' | b'\'' | b'}' | b']' | b')'
        );
        let names_setting = keys::names_password(self.name) || keys::is_compound(self.name);
        let convincing = if values::is_prose_word(text) || ascii::find(text, "://").is_some() {
            false
        } else if !is_spaced {
            // Also the form of `image:tag` and `host:port`.
            let in_go_struct = self.name.first().is_some_and(u8::is_ascii_uppercase);
            values::looks_generated(text)
                || (!values::is_quantity(text)
                    && (keys::names_password(self.name)
                        || (in_go_struct && !values::is_weak(text))))
        } else if values::is_plain_word(text) {
            names_setting && ends_clause
        } else {
            names_setting || !(values::is_weak(text) || text.ends_with(b":"))
        };
        convincing.then(|| self.covered(word))?.map(Span::from)
    }

    fn json_number(&self, start: usize) -> Option<Span> {
        let end = ascii::run_end(self.line, start, |b| b.is_ascii_digit());
        let is_whole = matches!(at(self.line, end), b',' | b'}' | ..=b' ');
        let range = self.covered(start..end).filter(|_| is_whole)?;
        let needs_quotes = at(self.line, self.key.end) == b'"';
        Some(Span {
            range,
            needs_quotes,
        })
    }

    fn rest_of_line(&self, first_word: Range<usize>) -> Option<Range<usize>> {
        let value = first_word.start..self.line.trim_ascii_end().len();
        let (word, all) = (part(self.line, &first_word), part(self.line, &value));
        let is_yaml_syntax = matches!(
            all,
            [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+'] | b"~" | b"null"
        );
        let is_message = values::is_prose_word(word)
            && (word.len() < all.len() || !keys::is_variable_style(self.name));
        (!is_yaml_syntax && !is_message).then(|| self.covered(value))?
    }

    fn is_header(&self) -> bool {
        ascii::ends_with_word(self.name, "authorization")
            || ascii::is_one_of(self.name, &["cookie", "set-cookie", "http_cookie"])
    }

    /// A header's value has spaces in it: `Bearer x`, `a=1; b=2`.
    fn header_value(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        let start = start + usize::from(at(line, start) == b'[');
        if Quote::starting_at(line, start).is_some() {
            return self.quoted_value(start);
        }
        let start = self.without_scheme(start..line.len()).start;
        let mut end = ascii::word_end(line, start);
        let first = part(line, &(start..end));
        if values::is_prose_word(first) || first == b"-" {
            return None;
        }
        if ascii::is_one_of(first, &["digest", "oauth", "ntlm", "aws4-hmac-sha256"]) {
            end = ascii::word_end(line, skip_blanks(line, end));
        }
        while matches!(before(line, end), b';' | b',') && starts_assignment(line, end) {
            end = ascii::word_end(line, skip_blanks(line, end));
        }
        let end = ascii::run_start(line, end, |b| b",]}".contains(&b)).max(start);
        let is_long = end - start >= CONCLUSIVE_LENGTH;
        if is_long {
            Some(start..end)
        } else {
            self.covered(start..end)
        }
    }

    fn inside_element(&self, start: usize) -> Option<Range<usize>> {
        let end = ascii::run_end(self.line, start, |b| b != b'<' && b != b'>');
        let is_element = before(self.line, self.key.start) == b'<'
            && ascii::from(self.line, end).starts_with(b"</");
        is_element.then(|| self.covered(start..end))?
    }

    /// `--password x`, `"--password","x"`, `requirepass x` or SQL's `PASSWORD 'x'`.
    fn next_word(&self, after_key: usize) -> Option<Range<usize>> {
        let line = self.line;
        let in_list = self.closing_quote.is_some() && at(line, after_key) == b',';
        let start = skip_blanks(line, after_key + usize::from(in_list));
        let is_quoted = Quote::starting_at(line, start).is_some();
        if start == after_key || (self.closing_quote.is_some() && !is_quoted) {
            return None;
        }
        let is_flag = self.name.starts_with(b"-");
        if !is_flag && !is_directive(line, &self.key) && (at(line, start) != b'\'' || in_list) {
            return None;
        }
        let value = if is_quoted {
            self.quoted_value(start)?
        } else {
            bare_value(line, start)
        };
        let text = part(line, &value);
        let is_next_key = in_list && at(line, value.end + 1) == b':';
        let is_secret = !is_next_key
            && command::is_secret_argument(self.name, text)
            && (is_quoted || !values::is_prose_word(text));
        is_secret.then_some(value)
    }
}
