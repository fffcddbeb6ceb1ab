//! Finds the secrets that one line shows by itself, and replaces them.

use std::cell::OnceCell;
use std::ops::Range;

use super::cues::{self, Cue};
use super::json_line::JsonLine;
use super::{PLACEHOLDER, assignment, command, pem, url};

/// Part of a line to be masked.
pub struct Span {
    pub range: Range<usize>,
    /// It is a JSON number, and only a string can take its place.
    pub needs_quotes: bool,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self {
            range,
            needs_quotes: false,
        }
    }
}

/// Adds the secrets in `line` to `spans`. Returns the PEM block that its last marker leaves open.
pub fn line(line: &[u8], spans: &mut Vec<Span>) -> Option<pem::Block> {
    let mut scan = Scan {
        line,
        spans,
        json: OnceCell::new(),
        masked_until: 0,
        key_until: 0,
        command_until: 0,
        opened: None,
    };
    cues::each(line, |position, cue| scan.examine(position, cue));
    scan.opened
}

struct Scan<'a> {
    line: &'a [u8],
    spans: &'a mut Vec<Span>,
    json: OnceCell<Option<JsonLine>>,
    // These keep a stretch that was read once from being read again for every cue in it.
    masked_until: usize,
    key_until: usize,
    command_until: usize,
    opened: Option<pem::Block>,
}

impl Scan<'_> {
    fn examine(&mut self, position: usize, cue: Cue) {
        let line = self.line;
        let secret = match cue {
            Cue::Pem => {
                let (block, body) = pem::begin(line, position);
                self.opened = Some(block);
                body.map(Span::from)
            }
            _ if position < self.masked_until => None,
            Cue::Key if position >= self.key_until => {
                let key = assignment::key_around(line, position);
                self.key_until = key.end;
                assignment::secret_after(line, key)
            }
            Cue::Program if position >= self.command_until => {
                self.command_until = command::secrets_in_text(line, position, &mut |range| {
                    self.add(range.into());
                });
                None
            }
            Cue::Key | Cue::Program => None,
            Cue::Phrase => assignment::secret_after_phrase(line, position).map(Span::from),
            Cue::Url => url::secret_after_scheme(line, position).map(Span::from),
            Cue::Grant => url::secret_in_parameter(line, position).map(Span::from),
            Cue::GoDsn => url::secret_before_go_host(line, position).map(Span::from),
            Cue::OracleDsn => url::secret_after_oracle_driver(line, position).map(Span::from),
            Cue::Token(shape) => shape.secret_at(line, position).map(Span::from),
        };
        if let Some(end) = secret.and_then(|span| self.add(span)) {
            self.masked_until = self.masked_until.max(end);
        }
    }

    /// Returns where the masked text ends.
    fn add(&mut self, mut span: Span) -> Option<usize> {
        if let Some(json) = self.json.get_or_init(|| JsonLine::of(self.line)) {
            match json.fit(self.line, &span.range) {
                Some(range) => span = range.into(),
                None if span.needs_quotes => {}
                None => return None,
            }
        }
        let end = span.range.end;
        self.spans.push(span);
        Some(end)
    }
}

/// `line` with a placeholder for each run of touching spans; `None` if that changes nothing.
pub fn replace(line: &str, mut spans: Vec<Span>) -> Option<String> {
    spans.retain(|span| !span.range.is_empty());
    if spans.is_empty() {
        return None;
    }
    spans.sort_by_key(|span| (span.range.start, !span.needs_quotes));
    let mut masked = String::with_capacity(line.len());
    let mut copied = 0;
    for span in spans {
        if span.range.start > copied || copied == 0 {
            let quote = if span.needs_quotes { "\"" } else { "" };
            let kept = line.get(copied..span.range.start).unwrap_or_default();
            masked.extend([kept, quote, PLACEHOLDER, quote]);
        }
        copied = copied.max(span.range.end);
    }
    masked.push_str(line.get(copied..).unwrap_or_default());
    (masked != line).then_some(masked)
}
