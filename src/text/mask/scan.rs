//! Finds the secrets that one line shows by itself, and replaces them.

use std::cell::OnceCell;
use std::ops::Range;

use super::ascii::{at, before};
use super::cues::Cue;
use super::json_line::JsonLine;
use super::look::{Look, look};
use super::sentence::Noun;
use super::sql::Columns;
use super::{
    PLACEHOLDER, accounts, ascii, assignment, command, cues, fragments, keys, link, literal, pem,
    phrase, protocol, sentence, sql, url,
};

/// Part of a line to be masked.
pub struct Span {
    pub range: Range<usize>,
    pub ground: Ground,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ground {
    /// Its key or its place says that it is a secret.
    Place,
    /// The same, of a JSON number, which only a string can replace.
    Number,
    /// The words around it suggest so, and its own text agrees.
    Context,
    /// Only its own text does, so it may as well be a name.
    Look,
}

impl Ground {
    /// Whether anything in that place would be taken for a secret.
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Place | Self::Number)
    }

    pub fn of(self, range: Range<usize>) -> Span {
        Span {
            range,
            ground: self,
        }
    }
}

pub struct Scan<'a> {
    line: &'a [u8],
    spans: &'a mut Vec<Span>,
    json: OnceCell<Option<JsonLine>>,
    // These keep a stretch that was read once from being read again for every cue in it.
    masked: Range<usize>,
    key_until: usize,
    command_until: usize,
    has_login_module: bool,
    link_until: usize,
    values_until: usize,
    is_in_source: bool,
    findings: Findings,
}

/// What a line tells besides its own secrets.
#[derive(Default)]
pub struct Findings {
    /// The PEM block that the line's last marker leaves open.
    pub opened: Option<pem::Block>,
    /// The line has a word that may name a secret.
    pub has_key: bool,
    /// The last name of a secret, if the line gives it no value.
    pub lone_key: Option<(Range<usize>, Noun)>,
    /// The columns of an `INSERT` whose rows are not all on this line.
    pub open_insert: Option<Columns>,
    pub url_password: Option<Range<usize>>,
    pub is_address_error: bool,
}

impl<'a> Scan<'a> {
    /// Adds the secrets in `line` to `spans`.
    pub fn of(line: &'a [u8], is_in_source: bool, spans: &'a mut Vec<Span>) -> Findings {
        let mut scan = Scan {
            line,
            spans,
            json: OnceCell::new(),
            masked: 0..0,
            key_until: 0,
            command_until: 0,
            has_login_module: false,
            link_until: 0,
            values_until: 0,
            is_in_source,
            findings: Findings::default(),
        };
        cues::each(line, |position, text, cue| {
            scan.examine(position, text, cue)
        });
        let mut read_until = 0;
        for mark in memchr::memchr3_iter(b'=', b':', b'@', line) {
            match at(line, mark) {
                b'@' => scan.examine_at_sign(mark),
                // The commonest mark by far is in a time of day.
                b':' if at(line, mark + 1).is_ascii_digit()
                    && !at(line, mark + 3).is_ascii_digit() => {}
                b':' if matches!(at(line, mark + 1), b'0'..=b'9' | b'*') => {
                    scan.add_place(accounts::in_pgpass(line, mark))
                }
                _ if mark >= read_until => read_until = scan.examine_variable(mark),
                _ => {}
            }
        }
        if matches!(line, [.., b')']) && ascii::starts_with_word(line.trim_ascii_start(), "insert ")
        {
            scan.findings.open_insert = Columns::ending_at(line, line.len());
        }
        scan.findings
    }

    fn examine(&mut self, position: usize, text: &str, cue: Cue) {
        let line = self.line;
        match cue {
            Cue::Pem => {
                let (block, body) = pem::begin(line, position);
                self.findings.opened = Some(block);
                self.add_place(body);
            }
            _ if self.masked.contains(&position) => {}
            Cue::Key if position + 1 >= self.key_until => {
                self.examine_key(position + usize::from(text.starts_with(' ')))
            }
            Cue::Link if position >= self.link_until => {
                self.link_until =
                    link::secrets(line, position, &mut |range| self.add_guess(Some(range)));
            }
            Cue::Values if position >= self.values_until => self.examine_values(position, text),
            Cue::Login => {
                self.add_place(protocol::secret_after(
                    line,
                    &(position..position + text.len()),
                ));
                self.add_guess(sentence::password_after_user(line, position));
            }
            Cue::UserFlag => self.add_guess(command::password_beside_user(line, position)),
            Cue::DuplicateEntry => self.add_place(sql::duplicate_entry(line, position)),
            Cue::Call => self.add_guess(literal::secret_argument(line, position + text.len() - 1)),
            Cue::AddressError => self.findings.is_address_error = true,
            Cue::Program if position >= self.command_until => {
                self.command_until = command::secrets_in_text(line, position, &mut |range| {
                    self.add_place(Some(range))
                });
            }
            Cue::Key | Cue::Program | Cue::Link | Cue::Values => {}
            Cue::Phrase => self.add_place(phrase::secret_after(line, position)),
            Cue::Url => url::secrets(line, position, &mut |range| {
                if before(line, range.start) == b':' {
                    self.findings.url_password = Some(range.clone());
                }
                self.add_place(Some(range));
            }),
            Cue::OracleDsn => self.add_place(url::secret_after_oracle_driver(line, position)),
            Cue::Reader => self.add_place(accounts::piped_to(line, position)),
            Cue::LoginModule => self.has_login_module = true,
            Cue::JaasUser if ascii::is_name(before(line, position)) => {}
            Cue::JaasUser => {
                self.add_place(accounts::in_jaas(line, position, self.has_login_module))
            }
            Cue::Token(shape) => self.add(
                shape
                    .secret_at(line, position, text)
                    .map(|range| Ground::Look.of(range)),
            ),
        }
    }

    fn examine_key(&mut self, position: usize) {
        let line = self.line;
        let key = assignment::key_around(line, position);
        self.key_until = key.end;
        self.findings.has_key = true;
        if let Some(password) = protocol::secret_after(line, &key) {
            return self.add_place(Some(password));
        }
        let phrase = assignment::with_qualifier(line, &key);
        let is_wanted = |least| least < Look::Random;
        if let Some(span) = assignment::secret_after(line, key, self.is_in_source, is_wanted) {
            self.findings.lone_key = None;
            let first = span.range.clone();
            self.add(Some(span));
            return self.add_later_items(first);
        }
        let name = ascii::part(line, &phrase);
        // Most cues are part of a word such as `author` or `design`, or stand in a path.
        let is_free = !b"/=-".contains(&at(line, phrase.end));
        let Some(least) = is_free
            .then(|| keys::least_secret(name))
            .flatten()
            .filter(|least| is_wanted(*least))
        else {
            return;
        };
        let noun = Noun::of(name, least);
        if noun.is_none() && !ascii::ends_with_word(name, "key") && name != b"_auth" {
            return;
        }
        let secret = noun
            .and_then(|noun| sentence::secret_near(line, &phrase, noun))
            .or_else(|| sentence::random_text_after(line, &phrase))
            .or_else(|| noun.and_then(|_| protocol::stored_value(line, &phrase)));
        if let Some(noun) = noun {
            self.findings.lone_key = secret.is_none().then_some((phrase, noun));
        }
        self.add_guess(secret);
    }

    /// The rest of a list of strings whose `first` is a secret.
    fn add_later_items(&mut self, first: Range<usize>) {
        let line = self.line;
        if !matches!(ascii::upto(line, first.start), [.., b'[', b'"' | b'\'']) {
            return;
        }
        let mut end = first.end;
        while at(line, end + 1) == b',' {
            let start = ascii::skip_blanks(line, end + 2);
            let item = ascii::word_at(line, start);
            if item.start == start {
                return;
            }
            end = item.end;
            self.add_place(Some(item));
        }
    }

    /// A statement's `(a, b) VALUES (…)`, or the `(a, b)=(…)` of PostgreSQL's errors.
    fn examine_values(&mut self, position: usize, cue: &str) {
        let line = self.line;
        let is_statement = !cue.starts_with(')');
        let (list_end, rows) = if is_statement {
            (position, position + cue.len())
        } else {
            (position + 1, position + 2)
        };
        let Some(columns) = Columns::ending_at(line, list_end) else {
            return;
        };
        let mut found = |range| self.add_place(Some(range));
        self.values_until = columns.read_rows(line, rows, is_statement, &mut found);
        if is_statement && self.values_until >= line.len() {
            self.findings.open_insert = Some(columns);
        }
    }

    fn examine_at_sign(&mut self, mark: usize) {
        let line = self.line;
        self.add_place(url::secret_before_go_host(line, mark));
        self.add_guess(url::secret_before_host(line, mark));
        if self.findings.is_address_error {
            self.add_guess(fragments::tail_in_host(line, mark));
        }
    }

    /// A variable whose name has no cue, before the `=` or `:` at `mark`. Returns how far it read.
    fn examine_variable(&mut self, mark: usize) -> usize {
        let line = self.line;
        let end = mark - usize::from(before(line, mark) == b'"');
        if !matches!(before(line, end), b'A'..=b'Z' | b'0'..=b'9') {
            return mark;
        }
        let key = assignment::key_around(line, end);
        // `INFO: …` opens a log's line, but YAML and JSON indent or quote their variables.
        let is_assigned = at(line, mark) == b'='
            || end < mark
            || key.start > 0 && ascii::run_start(line, key.start, |b| b == b' ') == 0;
        if !is_assigned || !keys::is_variable(ascii::part(line, &key)) {
            return mark;
        }
        let value = ascii::word_at(line, ascii::skip_blanks(line, mark + 1));
        if value.len() >= 16 {
            self.add(assignment::secret_after(
                line,
                key,
                self.is_in_source,
                |least| least == Look::Random,
            ));
        }
        ascii::word_end(line, mark)
    }

    fn add_place(&mut self, range: Option<Range<usize>>) {
        let range = range.filter(|range| look(ascii::part(self.line, range)) > Look::Nothing);
        self.add(range.map(|range| Ground::Place.of(range)));
    }

    fn add_guess(&mut self, range: Option<Range<usize>>) {
        self.add(range.map(|range| Ground::Context.of(range)));
    }

    fn add(&mut self, span: Option<Span>) {
        let Some(mut span) = span else { return };
        if let Some(json) = self.json.get_or_init(|| JsonLine::of(self.line)) {
            match (json.fit(self.line, &span.range), span.ground) {
                (Some(range), Ground::Number) => span = Ground::Place.of(range),
                (Some(range), _) => span.range = range,
                (None, Ground::Number) => {}
                (None, _) => return,
            }
        }
        self.masked = span.range.clone();
        self.spans.push(span);
    }
}

/// `line` with a placeholder for each run of touching spans; `None` if that changes nothing.
pub fn replace(line: &str, mut spans: Vec<Span>) -> Option<String> {
    spans.retain(|span| !span.range.is_empty());
    if spans.is_empty() {
        return None;
    }
    spans.sort_by_key(|span| (span.range.start, span.ground != Ground::Number));
    let mut masked = String::with_capacity(line.len());
    let mut copied = 0;
    for span in spans {
        if span.range.start > copied || copied == 0 {
            let quote = if span.ground == Ground::Number {
                "\""
            } else {
                ""
            };
            let kept = line.get(copied..span.range.start).unwrap_or_default();
            masked.extend([kept, quote, PLACEHOLDER, quote]);
        }
        copied = copied.max(span.range.end);
    }
    masked.push_str(line.get(copied..).unwrap_or_default());
    (masked != line).then_some(masked)
}
