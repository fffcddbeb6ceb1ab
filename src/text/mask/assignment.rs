//! Finds the value that running text assigns to a name, and where that value ends.

use std::ops::Range;

use super::ascii::{Quote, at, before, is_listed, part, skip_blanks};
use super::code::Binding;
use super::literal::secret_argument;
use super::look::{Look, is_credential, is_generated, is_mostly_words, is_plain_word, look};
use super::message::{describes_secret, is_prose};
use super::scan::{Ground, Span};
use super::{ascii, code, command, keys, message};

/// An unbroken value this long is masked unjudged, so that no long run is scanned twice.
const CONCLUSIVE_LENGTH: usize = 256;

/// Programs that are commonly started as `PASSWORD=x program`.
const CLIENTS: &str = "psql pg_dump pg_isready pg_restore mysql mysqladmin redis-cli node npm \
    python python3 java sh bash exec docker";

/// The whole name around `position`.
pub fn key_around(line: &[u8], position: usize) -> Range<usize> {
    let start = ascii::run_start(line, position, ascii::is_name);
    let escape = usize::from(start < position && ascii::follows_escape(line, start + 1));
    start + escape..ascii::run_end(line, position, ascii::is_name)
}

/// The name at `key` with the word before it, where that tells what it is: `API key`, `cache key`.
pub fn with_qualifier(line: &[u8], key: &Range<usize>) -> Range<usize> {
    let end = ascii::run_start(line, key.end, |byte| byte == b'.').max(key.start);
    let needs_qualifier = is_listed(
        part(line, &(key.start..end)),
        "key code codes pin phrase token",
    );
    if !needs_qualifier || before(line, key.start) != b' ' {
        return key.start..end;
    }
    let start = ascii::run_start(line, key.start - 1, |byte| byte.is_ascii_alphanumeric());
    let name = part(line, &(start..end));
    // In `user key=a` the words are two fields.
    let is_phrase = start + 1 < key.start && at(line, key.end) != b'=' && !keys::is_variable(name);
    if is_phrase || name.starts_with(b"API ") {
        start..end
    } else {
        key.start..end
    }
}

/// The secret assigned to the name at `key`, in whichever syntax follows it.
pub fn secret_after(
    line: &[u8],
    key: Range<usize>,
    is_in_source: bool,
    is_wanted: fn(Look) -> bool,
) -> Option<Span> {
    let closing_quote = Quote::starting_at(line, key.end);
    let after_key = key.end + closing_quote.map_or(0, Quote::width);
    let after_key = after_key + usize::from(at(line, after_key) == b']');
    let after_key = after_key + usize::from(at(line, key.end) == b'`');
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
        name: part(line, &with_qualifier(line, &key)),
        key,
        closing_quote,
        least: Look::Mixed,
    };
    if !matches!(at(line, operator), b'=' | b':' | b'>' | b'(' | b'!' | b'%')
        && !site.may_take_next_word()
    {
        return None;
    }
    if !keys::names_accounts(site.name) {
        site.least = keys::least_secret(site.name).filter(|least| is_wanted(*least))?;
    }
    let width = match ascii::from(line, operator) {
        [b'=', b'>', ..] | [b':', b'=', ..] => 2,
        _ => 1,
    };
    let binding = Binding {
        line,
        key: site.key.clone(),
        operator,
        value: after_anchor(line, skip_blanks(line, operator + width)),
        is_in_source,
    };
    let range = match ascii::from(line, operator) {
        [b'=' | b'!', b'=', b' ' | b'=', ..] => site.compared_literal(operator),
        [b':', b':', ..] | [b'!', b'=', ..] => None,
        [b':', ..] if ascii::upto(line, site.key.start).ends_with(b"${") => {
            site.default_value(operator)
        }
        [b'%', b'3', b'D' | b'd', ..] => site.encoded_value(operator + 3),
        // A binding of Vue.
        [b'=', b'"', ..] if ascii::upto(line, site.key.start).ends_with(b" :") => None,
        // A variable of psql.
        [b':', b'\'', ..] if operator > after_key => None,
        [b'=' | b':', ..] if site.is_login_pair(binding.value) => {
            secret_argument(line, binding.value)
        }
        [b'=' | b':', ..] if binding.is_code() => site.literal_in(binding.value),
        [b'=', b'>', ..] | [b':', b'=', ..] => site.after_colon(operator + 2),
        [b'=', ..] if operator > after_key => site.after_colon(operator + 1),
        [b'=', ..] => site.after_equals(operator + 1),
        [b':', ..] => site.after_colon(operator + 1),
        [b'>', ..] if operator == after_key => site.inside_element(operator + 1),
        [b'(', ..] if operator == after_key => site.sole_argument(operator + 1),
        _ if site.opens_element() => site.after_attributes(operator),
        _ => site
            .next_word(after_key)
            .or_else(|| site.typed_literal(operator)),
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
    // AWS has the parameter's type between the two.
    let typed = b",\"Type\":\"SecureString\"";
    let start = if ascii::from(line, start).starts_with(typed) {
        start + typed.len()
    } else {
        start
    };
    let is_json = at(line, start) == b',';
    let width = if is_json { quote.width() } else { 0 };
    let field = skip_blanks(line, start + usize::from(is_json)) + width;
    let operator = field + "value".len() + width;
    let is_value = ascii::starts_with_word(ascii::from(line, field), "value");
    (is_value && at(line, operator) == if is_json { b':' } else { b'=' }).then_some(operator)
}

/// Where the value at `start` begins if YAML's `&name ` stands before it.
fn after_anchor(line: &[u8], start: usize) -> usize {
    if at(line, start) != b'&' || !ascii::upto(line, start).ends_with(b": ") {
        return start;
    }
    let end = ascii::run_end(line, start + 1, ascii::is_name);
    let is_last = at(line, end) == b' ' && ascii::word_at(line, end + 1).end + 1 >= line.len();
    if is_last && !line.ends_with(b",") {
        end + 1
    } else {
        start
    }
}

/// Whether a word is the next field, as after an empty value: `Debug:false` or `user={}`.
fn starts_field(word: &[u8]) -> bool {
    let name_end = ascii::run_end(word, 0, |byte| byte.is_ascii_alphabetic() || byte == b'_');
    let name = ascii::upto(word, name_end);
    let value = ascii::from(word, name_end + 1);
    let has_field = match at(word, name_end) {
        b'=' => !value.starts_with(b"=") && !is_generated(value),
        b':' => at(name, 0).is_ascii_uppercase() && look(value) <= Look::Words,
        _ => false,
    };
    has_field && name.len() >= 2 && (is_mostly_words(name) || is_listed(name, "id ip db"))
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
pub fn bare_value(line: &[u8], start: usize) -> Range<usize> {
    let word_end = ascii::word_end_or(line, start, |index| match ascii::from(line, index) {
        [b'&' | b';' | b',', ..] => starts_assignment(line, index + 1),
        // Go's JSON spelling of `&`.
        [b'\\', b'u', b'0', b'0', b'2', b'6', ..] => starts_assignment(line, index + 6),
        _ => false,
    });
    let word = part(line, &(start..word_end));
    let end = ascii::run_start(word, word.len(), |b| b",;)]}".contains(&b));
    // A bracket that the value opens is its own to close, as in `${NAME}` and `%(name)s`.
    let opener = match at(word, end) {
        b')' => b'(',
        b']' => b'[',
        _ => b'{',
    };
    let is_bracketed = b")]}".contains(&at(word, end)) && ascii::upto(word, 2).contains(&opener);
    let closers = if word.starts_with(b"{{") {
        2
    } else {
        usize::from(is_bracketed)
    };
    start..start + word.len().min(end + closers)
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

/// The name of a secret in a line. `header`, `literal` and `markup` read the syntaxes of their own.
pub struct Site<'a> {
    pub line: &'a [u8],
    pub name: &'a [u8],
    pub key: Range<usize>,
    closing_quote: Option<Quote>,
    least: Look,
}

impl Site<'_> {
    /// The less surely the syntax is an assignment, the higher the `floor` for the value's look.
    pub fn covered(&self, value: Range<usize>, floor: Look) -> Option<Range<usize>> {
        let text = part(self.line, &value);
        let is_long =
            text.len() >= CONCLUSIVE_LENGTH && self.least < Look::Random && !text.contains(&b' ');
        let is_secret =
            is_long || keys::holds_secret(self.name, text, floor) && !self.is_explained(&value);
        is_secret.then_some(value)
    }

    /// Whether the value is something else that such a name is commonly given.
    fn is_explained(&self, value: &Range<usize>) -> bool {
        let line = self.line;
        let text = part(line, value);
        // What `env` prints is the variable's own value, whatever it says.
        let follows_equals = value.start == self.key.end + 1 && at(line, self.key.end) == b'=';
        let is_variable = keys::is_variable(self.name) && follows_equals;
        message::opens_note(line, value)
            || !is_variable && (self.is_record_key(text) || describes_secret(self.name, text))
    }

    /// Caches, queues and object stores have keys too: `user:42`, `uploads/a.png`, or a UUID.
    fn is_record_key(&self, value: &[u8]) -> bool {
        if self.least < Look::Generated
            || ascii::ends_with_word(self.name, "auth") && value.contains(&b':')
        {
            return false;
        }
        let namespace = ascii::upto(
            value,
            ascii::run_end(value, 0, |byte| !b":/".contains(&byte)),
        );
        let has_namespace = self.least == Look::Generated
            && (3..value.len()).contains(&namespace.len())
            && namespace != b"base64"
            && !namespace.iter().any(u8::is_ascii_uppercase)
            && code::is_wordy(namespace);
        let is_in_url = b"?&".contains(&before(self.line, self.key.start));
        let is_bare_key =
            self.name.eq_ignore_ascii_case(b"key") && self.least == Look::Generated && !is_in_url;
        has_namespace || is_mostly_words(value) || is_bare_key && look(value) < Look::Random
    }

    /// A parameter of a URL that is itself a parameter, and so has `%3D` for its `=`.
    fn encoded_value(&self, start: usize) -> Option<Range<usize>> {
        let end = ascii::word_end_or(self.line, start, |index| {
            matches!(
                ascii::from(self.line, index),
                [b'&', ..] | [b'%', b'2', b'6', ..] | [b'%', b'3', b'B', ..]
            )
        });
        self.covered(start..end, Look::Words)
    }

    /// The default in `${PASSWORD:-…}` or Spring's `${password:…}`, whose colon is at `colon`.
    fn default_value(&self, colon: usize) -> Option<Range<usize>> {
        let start = match at(self.line, colon + 1) {
            b'?' | b'+' => return None,
            b'-' | b'=' => colon + 2,
            _ => colon + 1,
        };
        let end = ascii::run_end(
            ascii::upto(self.line, start + CONCLUSIVE_LENGTH),
            start,
            |byte| byte != b'}',
        );
        self.covered(start..end, Look::Setting)
    }

    /// Whether the key opens the line, as in YAML, an INI file, a header dump or `env`.
    fn opens_line(&self) -> bool {
        let start = ascii::run_start(self.line, self.key.start, |b| b" \t-<>#".contains(&b));
        start == 0 || ascii::upto(self.line, start) == b"export"
    }

    pub fn quoted_value(&self, start: usize) -> Option<Range<usize>> {
        let is_triple = ascii::from(self.line, start).starts_with(b"\"\"\"");
        let value = ascii::word_at(self.line, start + 2 * usize::from(is_triple));
        // In `"PASSWORD=", "NEXT"` the quote closes a string and opens nothing.
        let closes = matches!(
            part(self.line, &value).trim_ascii(),
            [] | [b',' | b']' | b'}'] | [b']' | b'}', b',' | b']' | b'}', ..]
        );
        // In `"password=" + password` it closes one too, and code follows.
        let text = part(self.line, &value).trim_ascii_start();
        let is_joined = matches!(
            text,
            [b'+' | b'.' | b',' | b'%' | b')', b' ' | b'$' | b';', ..]
                | [b')' | b';']
                | [b'+', .., b'+']
                | [b'<', b'<', b' ', ..]
                | [b'|', b'|', b' ', ..]
        );
        if closes
            || is_joined
            || at(self.line, value.start) == b' '
            || value.end == self.line.len() && text.len() < 8
        {
            return None;
        }
        self.covered(self.without_scheme(value), Look::Setting)
    }

    pub fn without_scheme(&self, value: Range<usize>) -> Range<usize> {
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

    /// Where the name's own value begins in `user, password = "ann", "…"`, whose first is at `start`.
    fn own_item(&self, start: usize) -> usize {
        let is_second_name = ascii::upto(self.line, self.key.start).ends_with(b", ")
            && ascii::from(self.line, self.key.end).starts_with(b" = ");
        if !is_second_name {
            return start;
        }
        let first_end = ascii::word_at(self.line, start).end + 1;
        match ascii::from(self.line, first_end) {
            [b',', b' ', b'"' | b'\'', ..] => first_end + 2,
            _ => start,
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
        let is_help =
            self.name.starts_with(b"--") && ascii::from(line, word.end).starts_with(b"  ");
        if is_help && is_listed(part(line, &word), "name password string text token value") {
            return None;
        }
        // A type's parameter: `Stream<Token=Char>`.
        if before(line, self.key.start) == b'<' {
            return None;
        }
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
        let start = after_anchor(line, skip_blanks(line, operator_end));
        let is_named_value = ascii::ends_with_word(ascii::upto(line, operator_end), "\"value\":");
        let is_path_or_image = before(line, self.key.start) == b'/' && !is_named_value;
        if is_path_or_image || matches!(at(line, start), b'{' | ..=b' ') {
            return None;
        }
        if self.is_header() && self.closing_quote.is_none() {
            return self.header_value(start);
        }
        let bracket = usize::from(at(line, start) == b'[');
        if Quote::starting_at(line, start + bracket).is_some() {
            let may_be_parser_error = part(line, &self.key).eq_ignore_ascii_case(b"token")
                && self.closing_quote.is_none()
                && !self.opens_line();
            return self
                .quoted_value(self.own_item(start + bracket))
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
        // `passwd` is a program and a file too.
        let is_program = self.name == b"passwd"
            && (!is_spaced || skip_blanks(line, operator_end) > operator_end + 1)
            && !is_credential(text);
        if !text.is_empty() && look(text) == Look::Nothing
            || is_program
            || is_spaced && starts_field(text)
        {
            return None;
        }
        let last_word = keys::words_backwards(self.name).next().unwrap_or_default();
        let is_phrase = is_listed(last_word, "mnemonic passphrase phrase");
        if (self.opens_line() || is_phrase && is_plain_word(text)) && is_spaced {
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
            // A part of an ARN or of a key of Redis.
            false if before(line, self.key.start) == b':' && !is_password => Look::Generated,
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

    fn may_take_next_word(&self) -> bool {
        self.name.starts_with(b"-")
            || self.is_directive()
            || self.opens_line()
            || keys::names_password(self.name)
            || self.is_defined()
            || self.closing_quote.is_some()
            || self.opens_element()
            || at(self.line, self.key.end) == b'['
            || ascii::from(self.line, self.key.end).starts_with(b" string = ")
    }

    /// A setting written with a space, wherever it stands: Redis's, a Dockerfile's older `ENV`, or `.netrc`'s.
    fn is_directive(&self) -> bool {
        let lead = ascii::upto(self.line, self.key.start);
        let is_netrc = self.name == b"password" && {
            let user = ascii::word_before(self.line, self.key.start);
            part(self.line, &ascii::word_before(self.line, user.start)).ends_with(b"login")
        };
        let is_macro = lead == b"#define "
            && !self.name.iter().any(u8::is_ascii_lowercase)
            && keys::least_secret(self.name) == Some(Look::Setting)
            && at(self.line, skip_blanks(self.line, self.key.end)) == b'"';
        is_netrc
            || lead.ends_with(b"ENV ")
            || is_macro
            || is_listed(self.name, "requirepass masterauth")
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
            && matches!(
                ascii::from(line, value.end + usize::from(is_quoted)).trim_ascii(),
                [] | [b';' | b',' | b'\\']
            );
        // A name and its value as two strings: `("password", "…")`, or Redis's `"password" "…"`.
        let is_pair = self.closing_quote.is_some()
            && self.key.start > 0
            && (!in_list || b")]".contains(&at(line, value.end + 1)));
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
                && (is_quoted
                    || value.end == line.len()
                        && !text.ends_with(b".")
                        && !text.ends_with(b":"))
                && (self.name == b"password"
                    || keys::is_variable(self.name) && keys::is_compound(self.name)) =>
            {
                Look::Words
            }
            // The default in `getenv("DB_PASSWORD", "…")`.
            _ if is_pair
                && keys::is_variable(self.name)
                && before(line, self.key.start - 1) == b'('
                && !keys::is_variable(text) =>
            {
                Look::Words
            }
            _ if (is_whole_line || is_pair) && is_credential(text) => Look::Words,
            _ => return None,
        };
        // A page of help: `--password    force a prompt`, `--token TOKEN`.
        let is_help = self.name.starts_with(b"-")
            && !is_quoted
            && code::is_wordy(text)
            && (start > after_key + 1
                || is_listed(text, "password token secret key text value str")
                    && !at(text, 0).is_ascii_lowercase());
        let is_next_key = in_list && at(line, value.end + 1) == b':';
        let is_value = !is_next_key
            && !is_help
            && (is_quoted || self.name.starts_with(b"-") || !starts_field(text))
            && command::is_argument(self.name, text)
            && (is_quoted || !is_prose(text));
        is_value.then(|| self.covered(value, floor))?
    }
}
