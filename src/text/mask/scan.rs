//! Finds the secrets that one line shows by itself, and replaces them.

use std::cell::OnceCell;
use std::ops::Range;

use super::ascii::{at, before};
use super::cues::Cue;
use super::json_line::JsonLine;
use super::look::{Look, look};
use super::{PLACEHOLDER, accounts, ascii, assignment, command, cues, keys, pem, url};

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
    /// Only its own text does, so it may as well be a name.
    Look,
}

impl Ground {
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
    /// The PEM block that the line's last marker leaves open.
    pub opened: Option<pem::Block>,
}

impl<'a> Scan<'a> {
    /// Adds the secrets in `line` to `spans`.
    pub fn of(line: &'a [u8], spans: &'a mut Vec<Span>) -> Self {
        let mut scan = Scan {
            line,
            spans,
            json: OnceCell::new(),
            masked: 0..0,
            key_until: 0,
            command_until: 0,
            has_login_module: false,
            opened: None,
        };
        cues::each(line, |position, text, cue| {
            scan.examine(position, text, cue)
        });
        let mut read_until = 0;
        for mark in memchr::memchr3_iter(b'=', b':', b'@', line) {
            match at(line, mark) {
                b'@' => scan.add_place(url::secret_before_go_host(line, mark)),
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
        scan
    }

    /// Whether the line has a word that may name a secret.
    pub fn has_key(&self) -> bool {
        self.key_until > 0
    }

    fn examine(&mut self, position: usize, text: &str, cue: Cue) {
        let line = self.line;
        match cue {
            Cue::Pem => {
                let (block, body) = pem::begin(line, position);
                self.opened = Some(block);
                self.add_place(body);
            }
            _ if self.masked.contains(&position) => {}
            Cue::Key if position >= self.key_until => {
                let key = assignment::key_around(line, position);
                self.key_until = key.end;
                self.add(assignment::secret_after(line, key, |least| {
                    least < Look::Random
                }));
            }
            Cue::Program if position >= self.command_until => {
                self.command_until = command::secrets_in_text(line, position, &mut |range| {
                    self.add_place(Some(range))
                });
            }
            Cue::Key | Cue::Program => {}
            Cue::Phrase => self.add_place(assignment::secret_after_phrase(line, position)),
            Cue::Url => url::secrets(line, position, &mut |range| self.add_place(Some(range))),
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
            self.add(assignment::secret_after(line, key, |least| {
                least == Look::Random
            }));
        }
        ascii::word_end(line, mark)
    }

    fn add_place(&mut self, range: Option<Range<usize>>) {
        let range = range.filter(|range| look(ascii::part(self.line, range)) > Look::Nothing);
        self.add(range.map(|range| Ground::Place.of(range)));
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
