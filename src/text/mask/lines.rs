//! Masks one line in the light of those before it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use super::aligned::AlignedColumns;
use super::announcement::Announcement;
use super::ascii::{at, part};
use super::colour::Uncoloured;
use super::command::CommandLine;
use super::fragments::Fragments;
use super::json_line::JsonLine;
use super::known::KnownValues;
use super::look::Look;
use super::scan::{Ground, Scan, Span};
use super::sql::Columns;
use super::table::Table;
use super::{ascii, code, keys, message, pem, scan};

/// How many lines after a statement are taken for source code.
const SOURCE_REACH: u8 = 30;

#[derive(Default)]
pub struct LineState {
    pem: pem::Block,
    /// A command printed one word to a line, as `inspect` and `compose config` do.
    list: CommandLine,
    /// The indentation of a secret YAML key whose value is on the lines below.
    block_scalar: Option<usize>,
    pub table: Table,
    aligned: AlignedColumns,
    announcement: Option<Announcement>,
    /// The columns of an `INSERT` whose rows go on in the next line.
    insert: Option<Columns>,
    /// The pieces of the last password that stood unescaped in a URL.
    url_password: Fragments,
    /// For so many more lines the text counts as source code.
    source_lines_left: u8,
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
                // A code that was cut off takes the first letter of what follows for its end.
                known.find(bytes, &mut |range| {
                    if plain.has_removed(range.start) {
                        spans.push(Ground::Look.of(range));
                    }
                });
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
        self.follow_announcement(line, &mut found);
        self.follow_insert(line, &mut found);
        self.follow_source(line, indent);
        let findings = Scan::of(line, self.source_lines_left > 0, spans);
        self.pem = findings.opened.unwrap_or(self.pem);
        self.insert = findings.open_insert.or(self.insert.take());
        if let Some((key, noun)) = findings
            .lone_key
            .filter(|_| self.source_lines_left < SOURCE_REACH)
        {
            self.announcement = Announcement::of(line, &key, noun).or(self.announcement.take());
        }
        if let Some(password) = &findings.url_password {
            let pieces = Fragments::of([part(line, password)].into_iter());
            if !pieces.is_empty() {
                self.url_password = pieces;
            }
        }
        self.follow_tables(line, findings.has_key, spans);
        let mut found = |range| spans.push(Ground::Look.of(range));
        known.find(line, &mut found);
        if findings.is_address_error {
            known.fragments().find(line, &mut found);
            self.url_password.find(line, &mut found);
        }
        let names = &known.secrets.names;
        spans.retain(|span| match span.ground {
            Ground::Look | Ground::Context => !names.hold(line, &span.range),
            _ => !names.precede(line, &span.range),
        });
    }

    fn follow_tables(&mut self, line: &[u8], has_key: bool, spans: &mut Vec<Span>) {
        let json = OnceCell::new();
        // A table in a string of JSON ends where the string does.
        let mut found = |cell: Range<usize>| {
            let json: &Option<JsonLine> = json.get_or_init(|| JsonLine::of(line));
            let fitted = json.as_ref().and_then(|json| json.fit(line, &cell));
            spans.push(Ground::Look.of(fitted.unwrap_or(cell)));
        };
        self.table.advance(line, has_key, &mut found);
        self.aligned.advance(line, has_key, &mut found);
    }

    fn follow_source(&mut self, line: &[u8], indent: usize) {
        self.source_lines_left = if code::is_statement(line, indent) {
            SOURCE_REACH
        } else if matches!(line, [b'[', .., b']']) {
            // A section of an INI file.
            0
        } else {
            self.source_lines_left.saturating_sub(1)
        };
    }

    fn follow_announcement(&mut self, line: &[u8], found: &mut impl FnMut(Range<usize>)) {
        self.announcement
            .take_if(|announcement| announcement.is_over());
        if let Some(secret) = self
            .announcement
            .as_mut()
            .and_then(|announcement| announcement.advance(line))
        {
            found(secret);
        }
    }

    fn follow_insert(&mut self, line: &[u8], found: &mut impl FnMut(Range<usize>)) {
        let Some(columns) = self.insert.take() else {
            return;
        };
        let mut start = ascii::skip_blanks(line, 0);
        if ascii::starts_with_word(ascii::from(line, start), "values") {
            start += "values".len();
        }
        let end = columns.read_rows(line, start, true, found);
        if end >= line.len() && !line.is_empty() {
            self.insert = Some(columns);
        }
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
        return (!message::is_prose(part(line, &item))).then_some(item);
    }
    let item = ascii::word_at(line, start);
    matches!(ascii::from(line, item.end + 1), [] | [b',']).then_some(item)
}
