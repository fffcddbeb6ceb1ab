//! Finds the secrets that can be recognized from a single line.
//!
//! A line is scanned twice: for the substrings in `triggers`, each of which starts the rule that it
//! belongs to, and for `=`, `:` and `@`, which find secrets that have no such substring nearby.

use std::cell::OnceCell;
use std::ops::Range;

use super::ascii::{self, byte_at, byte_before, slice};
use super::json_line::JsonLine;
use super::sentence::SecretKind;
use super::span::{Basis, Span};
use super::sql::Columns;
use super::triggers::{self, Trigger};
use super::value_class::{MIN_TOKEN_LEN, ValueClass, classify};
use super::{
    accounts, assignment, command, fragments, keys, link, pem, phrase, protocol, sentence, sql, url,
};

/// What a line tells apart from its own secrets. Rules that span lines need it.
#[derive(Default)]
pub struct Findings {
    /// The PEM state after the line's last `BEGIN` marker.
    pub pem_block: Option<pem::Block>,
    /// The line has a word that may name a secret.
    pub has_key: bool,
    /// The last name of a secret, if the line gives it no value.
    pub key_without_value: Option<KeyWithoutValue>,
    /// The columns of an `INSERT` whose rows are not all on this line.
    pub open_insert: Option<Columns>,
    /// The last password in a URL.
    pub url_password: Option<Range<usize>>,
    /// The line is an error message about a host, a port or a URL.
    pub is_address_error: bool,
}

/// The name of a secret whose value may follow on a later line.
pub struct KeyWithoutValue {
    pub range: Range<usize>,
    pub kind: SecretKind,
}

/// Adds the secrets in `line` to `spans`. `is_in_source` says that the line is probably source code.
pub fn scan_line(line: &[u8], is_in_source: bool, spans: &mut Vec<Span>) -> Findings {
    let mut scanner = Scanner {
        line,
        spans,
        is_in_source,
        json: OnceCell::new(),
        has_login_module: false,
        findings: Findings::default(),
        last_span: 0..0,
        key_end: 0,
        command_end: 0,
        link_end: 0,
        rows_end: 0,
    };
    triggers::scan(line, |position, text, trigger| {
        scanner.on_trigger(position, text, trigger)
    });
    scanner.scan_separators();

    let ends_in_column_list =
        line.ends_with(b")") && ascii::starts_with_ignore_case(line.trim_ascii_start(), "insert ");
    if ends_in_column_list {
        scanner.findings.open_insert = Columns::ending_at(line, line.len());
    }
    scanner.findings
}

struct Scanner<'a> {
    line: &'a [u8],
    spans: &'a mut Vec<Span>,
    is_in_source: bool,
    /// The line parsed as JSON. It is parsed only when there is something to mask.
    json: OnceCell<Option<JsonLine>>,
    /// A JAAS `LoginModule` was named earlier on the line.
    has_login_module: bool,
    findings: Findings,

    // How far each rule has read. Without these, it would read the same text again for every
    // trigger in it.
    last_span: Range<usize>,
    key_end: usize,
    command_end: usize,
    link_end: usize,
    rows_end: usize,
}

impl Scanner<'_> {
    /// Runs the rule that belongs to the trigger `text`, which begins at `position`.
    fn on_trigger(&mut self, position: usize, text: &str, trigger: Trigger) {
        let line = self.line;
        let end = position + text.len();
        match trigger {
            Trigger::Pem => {
                let marker = pem::read_begin_marker(line, position);
                self.findings.pem_block = Some(marker.block);
                self.add_certain(marker.key_text);
            }
            _ if self.last_span.contains(&position) => {}
            Trigger::Key if position + 1 >= self.key_end => {
                let in_key = if text.starts_with(' ') {
                    position + 1
                } else {
                    position
                };
                self.on_key(in_key);
            }
            Trigger::Link if position >= self.link_end => {
                self.link_end =
                    link::find_tokens(line, position, &mut |range| self.add_likely(Some(range)));
            }
            Trigger::Program if position >= self.command_end => {
                self.command_end = command::find_secrets(line, position, &mut |range| {
                    self.add_certain(Some(range))
                });
            }
            Trigger::SqlValues if position >= self.rows_end => self.on_sql_values(position, text),
            Trigger::Key | Trigger::Link | Trigger::Program | Trigger::SqlValues => {}
            Trigger::Login => {
                self.add_certain(protocol::login_password(line, &(position..end)));
                self.add_likely(sentence::password_after_user(line, position));
            }
            Trigger::UserFlag => self.add_likely(command::password_after_user_flag(line, position)),
            Trigger::DuplicateEntry => self.add_certain(sql::duplicate_entry(line, position)),
            Trigger::Call => self.add_likely(assignment::secret_argument(line, end - 1)),
            Trigger::AddressError => self.findings.is_address_error = true,
            Trigger::Phrase => self.add_certain(phrase::secret_after(line, position)),
            Trigger::Url => self.on_url(position),
            Trigger::OracleDsn => self.add_certain(url::oracle_jdbc_password(line, position)),
            Trigger::StdinPassword => self.add_certain(accounts::stdin_password(line, position)),
            Trigger::LoginModule => self.has_login_module = true,
            Trigger::JaasUser if ascii::is_name_byte(byte_before(line, position)) => {}
            Trigger::JaasUser => {
                self.add_certain(accounts::jaas_password(
                    line,
                    position,
                    self.has_login_module,
                ));
            }
            Trigger::Token(format) => {
                self.add_range(format.secret_at(line, position, text), Basis::Appearance)
            }
        }
    }

    /// Examines every `=`, `:` and `@` on the line.
    fn scan_separators(&mut self) {
        let line = self.line;
        let mut variable_end = 0;
        for position in memchr::memchr3_iter(b'=', b':', b'@', line) {
            let next = byte_at(line, position + 1);
            match byte_at(line, position) {
                b'@' => self.on_at_sign(position),
                // By far the most common separator is the colon in a time of day.
                b':' if next.is_ascii_digit() && !byte_at(line, position + 3).is_ascii_digit() => {}
                b':' if matches!(next, b'0'..=b'9' | b'*') => {
                    self.add_certain(accounts::pgpass_password(line, position));
                }
                _ if position >= variable_end => variable_end = self.on_variable(position),
                _ => {}
            }
        }
    }

    /// Searches for the value of the key that includes `position`.
    fn on_key(&mut self, position: usize) {
        let line = self.line;
        let key = assignment::key_around(line, position);
        self.key_end = key.end;
        self.findings.has_key = true;

        if let Some(password) = protocol::login_password(line, &key) {
            self.add_certain(Some(password));
            return;
        }
        let qualified_key = assignment::with_qualifier(line, &key);
        if let Some(span) =
            assignment::find_secret(line, key, self.is_in_source, keys::suggests_secret)
        {
            self.findings.key_without_value = None;
            let value = span.range.clone();
            self.add(span);
            self.add_remaining_list_items(value);
            return;
        }
        self.on_unassigned_key(qualified_key);
    }

    /// Searches the sentence around a key that is not part of an assignment.
    fn on_unassigned_key(&mut self, key: Range<usize>) {
        let line = self.line;
        // Most triggers are part of a path, or of a word such as `author` or `design`.
        if b"/=-".contains(&byte_at(line, key.end)) {
            return;
        }
        let name = slice(line, &key);
        let Some(threshold) = keys::secret_threshold(name) else {
            return;
        };
        let Some(kind) = SecretKind::from_name(name, threshold) else {
            if ascii::ends_with_ignore_case(name, "key") || name == b"_auth" {
                self.add_likely(sentence::random_text_after(line, &key));
            }
            return;
        };
        let secret = sentence::secret_near(line, &key, kind)
            .or_else(|| sentence::random_text_after(line, &key))
            .or_else(|| protocol::redis_stored_value(line, &key));
        self.findings.key_without_value = match secret {
            Some(_) => None,
            None => Some(KeyWithoutValue { range: key, kind }),
        };
        self.add_likely(secret);
    }

    /// If the secret `first` is the first item in a list of strings, adds the other items.
    fn add_remaining_list_items(&mut self, first: Range<usize>) {
        let line = self.line;
        if !matches!(ascii::slice_to(line, first.start), [.., b'[', b'"' | b'\'']) {
            return;
        }
        let mut closing_quote = first.end;
        while byte_at(line, closing_quote + 1) == b',' {
            let start = ascii::skip_blanks(line, closing_quote + 2);
            let item = ascii::word_at(line, start);
            let is_quoted = item.start != start;
            if !is_quoted {
                return;
            }
            closing_quote = item.end;
            self.add_certain(Some(item));
        }
    }

    fn on_url(&mut self, scheme_end: usize) {
        let line = self.line;
        url::find_secrets(line, scheme_end, &mut |range| {
            if byte_before(line, range.start) == b':' {
                self.findings.url_password = Some(range.clone());
            }
            self.add_certain(Some(range));
        });
    }

    /// Reads a statement's `(a, b) VALUES (…)`, or the `(a, b)=(…)` in PostgreSQL's errors.
    fn on_sql_values(&mut self, position: usize, trigger_text: &str) {
        let line = self.line;
        let is_statement = !trigger_text.starts_with(')');
        let columns_end = if is_statement { position } else { position + 1 };
        let Some(columns) = Columns::ending_at(line, columns_end) else {
            return;
        };
        let rows_start = if is_statement {
            position + trigger_text.len()
        } else {
            position + 2
        };
        let mut report = |range| self.add_certain(Some(range));
        self.rows_end = columns.read_rows(line, rows_start, is_statement, &mut report);
        if is_statement && self.rows_end >= line.len() {
            self.findings.open_insert = Some(columns);
        }
    }

    fn on_at_sign(&mut self, at_sign: usize) {
        let line = self.line;
        self.add_certain(url::go_dsn_password(line, at_sign));
        self.add_likely(url::password_before_host(line, at_sign));
        if self.findings.is_address_error {
            self.add_likely(fragments::password_tail_in_host(line, at_sign));
        }
    }

    /// Searches for random text assigned to a variable whose name does not suggest a secret.
    ///
    /// `separator` is the `=` or `:` after the name. Returns how far the line was read.
    fn on_variable(&mut self, separator: usize) -> usize {
        let line = self.line;
        let is_quoted = byte_before(line, separator) == b'"';
        let key_end = if is_quoted { separator - 1 } else { separator };
        if !matches!(byte_before(line, key_end), b'A'..=b'Z' | b'0'..=b'9') {
            return separator;
        }
        let key = assignment::key_around(line, key_end);
        // `INFO: …` starts a log line, whereas YAML and JSON indent or quote their variables.
        let is_indented =
            || key.start > 0 && ascii::run_start(line, key.start, |byte| byte == b' ') == 0;
        let is_assigned = byte_at(line, separator) == b'=' || is_quoted || is_indented();
        if !is_assigned || !keys::is_variable(slice(line, &key)) {
            return separator;
        }
        let value = ascii::word_at(line, ascii::skip_blanks(line, separator + 1));
        let is_random_only = |threshold| threshold == ValueClass::Random;
        if value.len() >= MIN_TOKEN_LEN
            && let Some(span) =
                assignment::find_secret(line, key, self.is_in_source, is_random_only)
        {
            self.add(span);
        }
        ascii::word_end(line, separator)
    }

    /// Adds text that is in a secret's position, unless it is only a reference or a switch.
    fn add_certain(&mut self, range: Option<Range<usize>>) {
        let range = range.filter(|range| classify(slice(self.line, range)) > ValueClass::NoSecret);
        self.add_range(range, Basis::Position);
    }

    /// Adds text that the words around it suggest is a secret.
    fn add_likely(&mut self, range: Option<Range<usize>>) {
        self.add_range(range, Basis::Context);
    }

    fn add_range(&mut self, range: Option<Range<usize>>, basis: Basis) {
        if let Some(range) = range {
            self.add(Span::new(range, basis));
        }
    }

    /// Adds a span. On a line of JSON, it is first adjusted so that the masked line is valid.
    fn add(&mut self, mut span: Span) {
        if let Some(json) = self.json.get_or_init(|| JsonLine::parse(self.line)) {
            match (json.clamp_to_string(self.line, &span.range), span.basis) {
                // A number inside a string needs no quotes of its own.
                (Some(range), Basis::JsonNumber) => span = Span::new(range, Basis::Position),
                (Some(range), _) => span.range = range,
                (None, Basis::JsonNumber) => {}
                (None, _) => return,
            }
        }
        self.last_span = span.range.clone();
        self.spans.push(span);
    }
}
