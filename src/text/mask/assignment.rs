//! Finds the value that running text assigns to a name, and where that value ends.

use std::ops::Range;

use super::ascii::{Quote, at, before, is_listed, part, skip_blanks};
use super::look::{Look, is_jumbled, is_plain_word, look};
use super::scan::{Ground, Span};
use super::{ascii, command, keys};

/// An unbroken value this long is masked unjudged, so that no long run is scanned twice.
const CONCLUSIVE_LENGTH: usize = 256;

/// Words that follow `password:` or `--token` in a message rather than in a setting.
const PROSE: &str = "access and argument authentication bad can cannot changed command connection \
    context could denied dial disabled does empty enabled eof err error expected expired failed \
    field flag for forbidden found illegal in incorrect instead invalid is loaded malformed may \
    mismatch missing must no not ok open option or parameter permission present rejected required \
    requires reset revoked set should signature string success the this timeout to token too \
    unable unauthorized unbound unexpected unknown unset updated valid value variable via was \
    when with wrong";

/// Programs that are commonly started as `PASSWORD=x program`.
const CLIENTS: &str = "psql pg_dump pg_isready pg_restore mysql mysqladmin redis-cli node npm \
    python python3 java sh bash exec docker";

pub fn is_prose(word: &[u8]) -> bool {
    let end = ascii::run_start(word, word.len(), |b| b".,;:!)".contains(&b));
    is_listed(ascii::upto(word, end), PROSE)
}

/// The whole name around `position`.
pub fn key_around(line: &[u8], position: usize) -> Range<usize> {
    let start = ascii::run_start(line, position, ascii::is_name);
    let escape = usize::from(start < position && ascii::follows_escape(line, start + 1));
    start + escape..ascii::run_end(line, position, ascii::is_name)
}

/// The secret assigned to the name at `key`, in whichever syntax follows it.
pub fn secret_after(line: &[u8], key: Range<usize>, is_wanted: fn(Look) -> bool) -> Option<Span> {
    let closing_quote = Quote::starting_at(line, key.end);
    let after_key = key.end + closing_quote.map_or(0, Quote::width);
    let after_key = after_key + usize::from(at(line, after_key) == b']');
    // Vault numbers its keys: `Unseal Key 1:`.
    let number = matches!(
        ascii::from(line, after_key),
        [b' ', b'1'..=b'9', b':', b' ', ..]
    );
    let operator = skip_blanks(line, after_key) + usize::from(number && part(line, &key) == b"Key");
    let value_field = closing_quote.and_then(|quote| value_field_end(line, operator, quote));
    let operator = value_field.unwrap_or(operator);
    let mut site = Site {
        line,
        name: part(line, &key),
        key,
        closing_quote,
        least: Look::Mixed,
    };
    if !matches!(at(line, operator), b'=' | b':' | b'>') && !site.may_take_next_word() {
        return None;
    }
    if !keys::names_accounts(site.name) {
        site.least = keys::least_secret(site.name).filter(|least| is_wanted(*least))?;
    }
    let range = match ascii::from(line, operator) {
        [b'=', b'=', b' ' | b'=', ..] | [b':', b':', ..] => None,
        [b'=', b'>', ..] | [b':', b'=', ..] => site.after_colon(operator + 2),
        [b'=', rest @ ..] if operator > after_key && is_code(rest.trim_ascii()) => None,
        [b'=', ..] if operator > after_key => site.after_colon(operator + 1),
        [b'=', ..] => site.after_equals(operator + 1),
        [b':', ..] => site.after_colon(operator + 1),
        [b'>', ..] if operator == after_key => site.inside_element(operator + 1),
        _ => site.next_word(after_key),
    }?;
    let is_bare = closing_quote.is_some() && range.start == skip_blanks(line, operator + 1);
    let ground = match () {
        _ if is_bare && at(line, site.key.end) == b'"' && at(line, operator) == b':' => {
            Ground::Number
        }
        _ if site.least == Look::Random => Ground::Look,
        _ => Ground::Place,
    };
    Some(Span { range, ground })
}

/// In `{"name":"DB_PASSWORD","value":"x"}` or `key="Password" value="x"`, where the operator after `value` is.
fn value_field_end(line: &[u8], start: usize, quote: Quote) -> Option<usize> {
    let is_json = at(line, start) == b',';
    let width = if is_json { quote.width() } else { 0 };
    let field = skip_blanks(line, start + usize::from(is_json)) + width;
    let operator = field + "value".len() + width;
    let is_value = ascii::starts_with_word(ascii::from(line, field), "value");
    (is_value && at(line, operator) == if is_json { b':' } else { b'=' }).then_some(operator)
}

/// A call or a look-up, as in a traceback's `token = get_token(request)`.
fn is_code(value: &[u8]) -> bool {
    let end = ascii::run_end(value, 0, |b| b.is_ascii_alphabetic() || b"_.".contains(&b));
    end > 0
        && matches!(
            ascii::from(value, end),
            [b'(' | b'[', .., b')' | b']' | b';']
        )
}

/// The secret after `Bearer`, SQL's `IDENTIFIED [WITH plugin] BY`, or `password for the admin is:`.
pub fn secret_after_phrase(line: &[u8], start: usize) -> Option<Range<usize>> {
    let next = skip_blanks(
        line,
        ascii::run_end(line, start, |b| b.is_ascii_alphabetic()),
    );
    if ascii::starts_with_word(ascii::from(line, start), "bearer") {
        let token = next..ascii::run_end(line, next, |b| ascii::is_base64(b) || ascii::is_name(b));
        return (token.len() >= 8 && look(part(line, &token)) >= Look::Mixed).then_some(token);
    }
    if ascii::starts_with_word(ascii::from(line, start), "password") {
        let operator =
            (next..next + 60).find(|&i| matches!(ascii::from(line, i), [b':' | b'=', b' ', ..]))?;
        let value = ascii::word_at(ascii::upto(line, operator + 128), operator + 2);
        let is_sql = ascii::from(line, start).starts_with(b"PASSWORD FOR ");
        return (is_sql || value.end == line.len() && is_jumbled(part(line, &value)))
            .then_some(value);
    }
    let by = (next..next + 40).find(|&i| ascii::starts_with_word(ascii::from(line, i), "by '"))?;
    Some(ascii::word_at(line, by + 3))
}

/// Whether `name=` follows, perhaps after a space. Connection strings have names of two words.
pub fn starts_assignment(line: &[u8], start: usize) -> bool {
    let start = skip_blanks(line, start);
    let mut end = ascii::run_end(line, start, ascii::is_name);
    if before(line, start) == b';' && at(line, end) == b' ' {
        end = ascii::run_end(line, end + 1, ascii::is_name);
    }
    end > start && at(line, end) == b'=' && at(line, end + 1) != b'='
}

/// An unquoted value: up to the end of its word or the next assignment of a list, and without
/// the punctuation of what encloses it.
fn bare_value(line: &[u8], start: usize) -> Range<usize> {
    let word_end = ascii::word_end_or(line, start, |index| match ascii::from(line, index) {
        [b'&' | b';' | b',', ..] => starts_assignment(line, index + 1),
        // Go's JSON spelling of `&`.
        [b'\\', b'u', b'0', b'0', b'2', b'6', ..] => starts_assignment(line, index + 6),
        _ => false,
    });
    let word = part(line, &(start..word_end));
    let end = ascii::run_start(word, word.len(), |b| b",;)]}".contains(&b));
    let is_bracketed = word.starts_with(b"${") || word.starts_with(b"(");
    start..start + word.len().min(end + usize::from(is_bracketed))
}

/// Where a value that may hold spaces ends, given that it cannot go beyond `limit`.
fn phrase_end(line: &[u8], start: usize, limit: usize) -> usize {
    let text = part(line, &(start..limit));
    let first_end = ascii::run_end(text, 0, |b| b != b' ');
    let continues_as_command = ascii::from(text, first_end)
        .split(|&b| b == b' ')
        .any(|word| {
            word.iter().any(|b| b"=/".contains(b))
                || matches!(word, [b'-', _, ..] | b"&&" | b"||" | b"|")
                || is_listed(word, CLIENTS)
        });
    if continues_as_command {
        start + first_end
    } else {
        limit
    }
}

struct Site<'a> {
    line: &'a [u8],
    name: &'a [u8],
    key: Range<usize>,
    closing_quote: Option<Quote>,
    least: Look,
}

impl Site<'_> {
    /// The less surely the syntax is an assignment, the higher the `floor` for the value's look.
    fn covered(&self, value: Range<usize>, floor: Look) -> Option<Range<usize>> {
        let text = part(self.line, &value);
        let is_long =
            text.len() >= CONCLUSIVE_LENGTH && self.least < Look::Random && !text.contains(&b' ');
        (is_long || keys::holds_secret(self.name, text, floor)).then_some(value)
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
        self.covered(self.without_scheme(value), Look::Setting)
            .filter(|_| !closes)
    }

    fn without_scheme(&self, value: Range<usize>) -> Range<usize> {
        let end = ascii::run_end(self.line, value.start, |b| b.is_ascii_alphabetic());
        let is_scheme = is_listed(
            part(self.line, &(value.start..end)),
            "bearer basic token bot apikey negotiate",
        );
        match is_scheme && at(self.line, end) == b' ' && end < value.end {
            true => end + 1..value.end,
            false => value,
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
        let is_variable = keys::is_variable(self.name) && self.least < Look::Generated;
        let limit = match enclosing {
            _ if at(line, start) <= b' ' => return None,
            Some(quote) if is_variable => quote.content_end(line, start),
            None if is_variable && self.opens_line() => line.trim_ascii_end().len(),
            None if before(line, self.key.start) == b';' && self.least < Look::Generated => {
                ascii::run_end(line, word.end, |b| b >= b' ' && !b";\"'\\".contains(&b))
            }
            _ => return self.covered(word, Look::Setting),
        };
        if !word.is_empty() && look(part(line, &word)) == Look::Nothing {
            return None;
        }
        self.covered(
            start..phrase_end(line, start, limit).max(word.end),
            Look::Setting,
        )
    }

    fn after_colon(&self, operator_end: usize) -> Option<Range<usize>> {
        let line = self.line;
        let start = skip_blanks(line, operator_end);
        let is_path_or_image = before(line, self.key.start) == b'/';
        if is_path_or_image || matches!(at(line, start), b'{' | ..=b' ') {
            return None;
        }
        if self.is_header() && self.closing_quote.is_none() {
            return self.header_value(start);
        }
        let bracket = usize::from(at(line, start) == b'[');
        if Quote::starting_at(line, start + bracket).is_some() {
            let may_be_parser_error = self.name.eq_ignore_ascii_case(b"token")
                && self.closing_quote.is_none()
                && !self.opens_line();
            return self
                .quoted_value(start + bracket)
                .filter(|value| !may_be_parser_error || value.len() >= 8);
        }
        if self.closing_quote.is_some() || bracket == 1 {
            let end = ascii::run_end(line, start, |b| b.is_ascii_digit());
            let is_number = matches!(at(line, end), b',' | b'}' | ..=b' ');
            return self
                .covered(start..end, Look::Setting)
                .filter(|_| is_number);
        }
        let word = bare_value(line, start);
        let (text, is_spaced) = (part(line, &word), start > operator_end);
        if self.name == b"PASS" && ascii::starts_with_word(text, "test") {
            return None;
        }
        if self.opens_line() && is_spaced {
            let value = start..line.trim_ascii_end().len();
            let is_yaml = matches!(
                part(line, &value),
                [b'|' | b'>' | b'~'] | [b'|' | b'>', b'-' | b'+']
            );
            let is_message =
                is_prose(text) && (word.end < value.end || !keys::is_variable(self.name));
            return self
                .covered(value, Look::Setting)
                .filter(|_| !is_yaml && !is_message);
        }
        let ends_clause = matches!(
            at(line, word.end),
            ..b' ' | b',' | b'"' | b'\'' | b'}' | b']' | b')'
        );
        let is_password = keys::names_password(self.name);
        let floor = match is_spaced {
            _ if text.len() < CONCLUSIVE_LENGTH
                && (is_prose(text)
                    || text.ends_with(b":")
                    || ascii::find(text, "://").is_some()) =>
            {
                return None;
            }
            // Also the form of `image:tag`, `host:port` and `volume:/path`.
            false if is_password && !text.starts_with(b"/") => Look::Words,
            true if (is_password || keys::is_compound(self.name))
                && (ends_clause || !is_plain_word(text)) =>
            {
                Look::Setting
            }
            _ => Look::Mixed,
        };
        self.covered(word, floor)
    }

    fn is_header(&self) -> bool {
        ascii::ends_with_word(self.name, "authorization")
            || is_listed(self.name, "cookie set-cookie http_cookie")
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
        if is_prose(first) || first == b"-" {
            return None;
        }
        if is_listed(first, "digest oauth ntlm aws4-hmac-sha256") {
            end = ascii::word_end(line, skip_blanks(line, end));
        }
        while matches!(before(line, end), b';' | b',') && starts_assignment(line, end) {
            end = ascii::word_end(line, skip_blanks(line, end));
        }
        self.covered(
            start..ascii::run_start(line, end, |b| b",]}".contains(&b)).max(start),
            Look::Setting,
        )
    }

    fn inside_element(&self, start: usize) -> Option<Range<usize>> {
        let end = ascii::run_end(self.line, start, |b| b != b'<' && b != b'>');
        let is_element = before(self.line, self.key.start) == b'<'
            && ascii::from(self.line, end).starts_with(b"</");
        is_element.then(|| self.covered(start..end, Look::Setting))?
    }

    fn may_take_next_word(&self) -> bool {
        self.name.starts_with(b"-")
            || self.is_directive()
            || self.opens_line()
            || keys::names_password(self.name)
            || self.is_defined()
    }

    /// A setting written with a space, wherever it stands: Redis's, a Dockerfile's older `ENV`, or `.netrc`'s.
    fn is_directive(&self) -> bool {
        let lead = ascii::upto(self.line, self.key.start);
        let is_netrc = self.name == b"password" && {
            let user = ascii::run_start(lead, lead.trim_ascii_end().len(), |b| b > b' ');
            ascii::upto(lead, user).trim_ascii_end().ends_with(b"login")
        };
        is_netrc || lead.ends_with(b"ENV ") || is_listed(self.name, "requirepass masterauth")
    }

    /// PHP's `define('DB_PASSWORD', 'x')`.
    fn is_defined(&self) -> bool {
        let start = ascii::run_start(self.line, self.key.start, |b| b" \"'".contains(&b));
        ascii::upto(self.line, start).ends_with(b"define(")
    }

    /// `--password x`, `"--password","x"`, `requirepass x` or SQL's `PASSWORD 'x'`.
    fn next_word(&self, after_key: usize) -> Option<Range<usize>> {
        let line = self.line;
        let in_list = self.closing_quote.is_some() && at(line, after_key) == b',';
        let mut start = skip_blanks(line, after_key + usize::from(in_list));
        // `compose config --variables` says whether each is required, and then its default.
        if keys::is_variable(self.name) && ascii::from(line, start).starts_with(b"false  ") {
            start = skip_blanks(line, start + "false".len());
        }
        let is_quoted = Quote::starting_at(line, start).is_some();
        if start == after_key || (self.closing_quote.is_some() && !is_quoted) {
            return None;
        }
        let value = if is_quoted {
            self.quoted_value(start)?
        } else {
            bare_value(line, start)
        };
        let text = part(line, &value);
        let is_whole_line = self.opens_line()
            && !in_list
            && ascii::from(line, value.end + usize::from(is_quoted))
                .trim_ascii()
                .len()
                <= 1;
        let floor = match () {
            _ if self.name.starts_with(b"-") || self.is_directive() || self.is_defined() => {
                Look::Setting
            }
            _ if at(line, start) == b'\''
                && !in_list
                && self.name.eq_ignore_ascii_case(b"password") =>
            {
                Look::Setting
            }
            _ if is_whole_line
                && (self.name == b"password"
                    || keys::is_variable(self.name) && keys::is_compound(self.name)) =>
            {
                Look::Words
            }
            _ if is_whole_line => Look::Mixed,
            _ => return None,
        };
        let is_next_key = in_list && at(line, value.end + 1) == b':';
        let is_value =
            !is_next_key && command::is_argument(self.name, text) && (is_quoted || !is_prose(text));
        is_value.then(|| self.covered(value, floor))?
    }
}
