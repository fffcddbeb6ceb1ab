//! Masks one line in the light of those before it.

use std::borrow::Cow;
use std::ops::Range;

use super::ascii::{at, part};
use super::colour::Uncoloured;
use super::command::CommandLine;
use super::known::KnownValues;
use super::look::Look;
use super::scan::{Ground, Scan, Span};
use super::table::Table;
use super::{ascii, assignment, keys, pem, scan};

#[derive(Default)]
pub struct LineState {
    pem: pem::Block,
    /// A command printed one word to a line, as `inspect` and `compose config` do.
    list: CommandLine,
    /// The indentation of a secret YAML key whose value is on the lines below.
    block_scalar: Option<usize>,
    pub table: Table,
}

impl LineState {
    pub fn mask<'a>(&mut self, line: &'a str, known: &KnownValues) -> Cow<'a, str> {
        let bytes = line.trim_end_matches(['\n', '\r']).as_bytes();
        let mut spans = Vec::new();
        match Uncoloured::of(bytes) {
            None => self.find(bytes, known, &mut spans),
            Some(plain) => {
                self.find(&plain.text, known, &mut spans);
                spans.retain(|span| !span.range.is_empty());
                for span in &mut spans {
                    span.range = plain.original(&span.range);
                }
            }
        }
        scan::replace(line, spans).map_or(Cow::Borrowed(line), Cow::Owned)
    }

    pub fn find(&mut self, line: &[u8], known: &KnownValues, spans: &mut Vec<Span>) {
        let mut found = |range| spans.push(Ground::Place.of(range));
        let indent = ascii::skip_blanks(line, 0);
        self.pem.advance(line, &mut found);
        self.follow_block_scalar(line, indent, &mut found);
        self.follow_list(line, indent, &mut found);
        let scan = Scan::of(line, spans);
        let has_key = scan.has_key();
        self.pem = scan.opened.unwrap_or(self.pem);
        let mut found = |range| spans.push(Ground::Look.of(range));
        self.table.advance(line, has_key, &mut found);
        known.find(line, &mut found);
        let names = &known.secrets.names;
        spans.retain(|span| match span.ground {
            Ground::Look => !names.hold(line, &span.range),
            _ => !names.precede(line, &span.range),
        });
    }

    fn follow_list(&mut self, line: &[u8], indent: usize, found: &mut impl FnMut(Range<usize>)) {
        let Some(item) = list_item(line, indent) else {
            self.list = CommandLine::default();
            return;
        };
        if let Some(offset) = self.list.secret_in(part(line, &item)) {
            found(item.start + offset..item.end);
        }
    }

    fn follow_block_scalar(
        &mut self,
        line: &[u8],
        indent: usize,
        found: &mut impl FnMut(Range<usize>),
    ) {
        if self
            .block_scalar
            .is_some_and(|key| indent > key || indent == line.len())
        {
            found(indent..line.len());
            return;
        }
        self.block_scalar = match ascii::from(line, indent) {
            [key @ .., b':', b' ', b'|' | b'>']
            | [key @ .., b':', b' ', b'|' | b'>', b'-' | b'+'] => {
                let is_key = key.iter().all(|&b| ascii::is_name(b));
                let is_secret =
                    keys::least_secret(key).is_some_and(|least| least < Look::Generated);
                (is_key && is_secret).then_some(indent)
            }
            _ => None,
        };
    }
}

/// The text of a line that is one item of an indented JSON list or of a YAML list.
fn list_item(line: &[u8], indent: usize) -> Option<Range<usize>> {
    let start = match ascii::from(line, indent) {
        [b'"', ..] if indent > 0 => indent,
        [b'-', b' ', ..] => indent + 2,
        _ => return None,
    };
    if !matches!(at(line, start), b'"' | b'\'') {
        let item = start..line.len();
        return (!assignment::is_prose(part(line, &item))).then_some(item);
    }
    let item = ascii::word_at(line, start);
    matches!(ascii::from(line, item.end + 1), [] | [b',']).then_some(item)
}
