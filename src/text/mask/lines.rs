//! Masks one line, using what the lines before it have shown.
//!
//! Some secrets can be recognized only from earlier lines: the body of a private key, a YAML block
//! scalar, a row of a table. [`LineState`] holds a small state for each of these.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use super::aligned::AlignedTable;
use super::announcement::Announcement;
use super::ascii::{self, byte_at, slice};
use super::colour::UncolouredLine;
use super::command::ArgvScanner;
use super::fragments::Fragments;
use super::json_line::JsonLine;
use super::known::KnownValues;
use super::scan::Findings;
use super::span::{Basis, Span};
use super::sql::Columns;
use super::table::Table;
use super::value_class::ValueClass;
use super::{code, keys, message, pem, scan, span};

/// How many lines, starting with a statement, are taken for source code.
const SOURCE_LINES_PER_STATEMENT: u8 = 30;

#[derive(Default)]
pub struct LineState {
    pem: pem::Block,
    /// Reads a command that has one argument per line, as `inspect` and `compose config` print it.
    argv_list: ArgvScanner,
    /// The indentation of a secret YAML key whose value is on the lines below it.
    block_scalar_indent: Option<usize>,
    pub table: Table,
    aligned_table: AlignedTable,
    announcement: Option<Announcement>,
    /// The columns of an `INSERT` whose rows continue on the next line.
    open_insert: Option<Columns>,
    /// The fragments of the last password that was unescaped in a URL.
    url_password: Fragments,
    /// For this many more lines, the text is taken for source code.
    source_lines_left: u8,
}

impl LineState {
    /// Masks the next line. Its line ending and colour codes are preserved.
    pub fn mask<'a>(&mut self, line: &'a str, known: &KnownValues) -> Cow<'a, str> {
        let bytes = line.trim_end_matches(['\n', '\r']).as_bytes();
        let mut spans = Vec::new();
        match UncolouredLine::new(bytes) {
            None => self.find_secrets(bytes, known, &mut spans),
            Some(uncoloured) => {
                self.find_secrets(&uncoloured.text, known, &mut spans);
                spans.retain(|span| !span.range.is_empty());
                for span in &mut spans {
                    span.range = uncoloured.original_range(&span.range);
                }
                // A truncated colour code swallows the next letter, which may begin a known secret.
                known.find(bytes, &mut |range| {
                    if uncoloured.is_in_code(range.start) {
                        spans.push(Span::new(range, Basis::Appearance));
                    }
                });
            }
        }
        span::replace(line, spans).map_or(Cow::Borrowed(line), Cow::Owned)
    }

    /// Adds the secrets in the next line to `spans`. The line must not include its line ending.
    pub fn find_secrets(&mut self, line: &[u8], known: &KnownValues, spans: &mut Vec<Span>) {
        let indent = ascii::skip_blanks(line, 0);
        let mut report = |range| spans.push(Span::new(range, Basis::Position));
        self.pem.advance(line, &mut report);
        self.advance_block_scalar(line, indent, &mut report);
        self.advance_argv_list(line, indent, &mut report);
        self.advance_announcement(line, &mut report);
        self.advance_insert(line, indent, &mut report);
        self.advance_source(line, indent);

        let mut findings = scan::scan_line(line, self.source_lines_left > 0, spans);
        self.remember(line, &mut findings);
        self.advance_tables(line, findings.has_key, spans);

        let mut report = |range| spans.push(Span::new(range, Basis::Appearance));
        known.find(line, &mut report);
        if findings.is_address_error {
            known.fragments().find(line, &mut report);
            self.url_password.find(line, &mut report);
        }

        let names = &known.secrets.names;
        spans.retain(|span| {
            if span.basis.is_certain() {
                !names.is_mistaken_for_key(line, &span.range)
            } else {
                !names.covers(line, &span.range)
            }
        });
    }

    /// Stores what this line means for the lines after it.
    fn remember(&mut self, line: &[u8], findings: &mut Findings) {
        if let Some(block) = findings.pem_block {
            self.pem = block;
        }
        if let Some(columns) = findings.open_insert.take() {
            self.open_insert = Some(columns);
        }
        let is_statement = self.source_lines_left == SOURCE_LINES_PER_STATEMENT;
        if !is_statement
            && let Some(key) = &findings.key_without_value
            && let Some(announcement) = Announcement::parse(line, &key.range, key.kind)
        {
            self.announcement = Some(announcement);
        }
        if let Some(password) = &findings.url_password {
            let fragments = Fragments::new([slice(line, password)]);
            if !fragments.is_empty() {
                self.url_password = fragments;
            }
        }
    }

    fn advance_tables(&mut self, line: &[u8], has_key: bool, spans: &mut Vec<Span>) {
        let json = OnceCell::new();
        // A table inside a JSON string ends where the string does.
        let mut report = |cell: Range<usize>| {
            let json: &Option<JsonLine> = json.get_or_init(|| JsonLine::parse(line));
            let clamped = json
                .as_ref()
                .and_then(|json| json.clamp_to_string(line, &cell));
            spans.push(Span::new(clamped.unwrap_or(cell), Basis::Appearance));
        };
        self.table.advance(line, has_key, &mut report);
        self.aligned_table.advance(line, has_key, &mut report);
    }

    fn advance_source(&mut self, line: &[u8], indent: usize) {
        let is_ini_section = matches!(line, [b'[', .., b']']);
        self.source_lines_left = if code::is_statement(line, indent) {
            SOURCE_LINES_PER_STATEMENT
        } else if is_ini_section {
            0
        } else {
            self.source_lines_left.saturating_sub(1)
        };
    }

    fn advance_announcement(&mut self, line: &[u8], report: &mut impl FnMut(Range<usize>)) {
        let Some(announcement) = &mut self.announcement else {
            return;
        };
        if announcement.is_expired() {
            self.announcement = None;
        } else if let Some(secret) = announcement.advance(line) {
            report(secret);
        }
    }

    fn advance_insert(
        &mut self,
        line: &[u8],
        indent: usize,
        report: &mut impl FnMut(Range<usize>),
    ) {
        let Some(columns) = self.open_insert.take() else {
            return;
        };
        let mut start = indent;
        if ascii::starts_with_ignore_case(ascii::slice_from(line, start), "values") {
            start += "values".len();
        }
        let end = columns.read_rows(line, start, true, report);
        if end >= line.len() && !line.is_empty() {
            self.open_insert = Some(columns);
        }
    }

    fn advance_argv_list(
        &mut self,
        line: &[u8],
        indent: usize,
        report: &mut impl FnMut(Range<usize>),
    ) {
        let Some(item) = list_item(line, indent) else {
            self.argv_list = ArgvScanner::default();
            return;
        };
        if let Some(offset) = self.argv_list.advance(slice(line, &item)) {
            report(item.start + offset..item.end);
        }
    }

    fn advance_block_scalar(
        &mut self,
        line: &[u8],
        indent: usize,
        report: &mut impl FnMut(Range<usize>),
    ) {
        let is_blank = indent == line.len();
        if self
            .block_scalar_indent
            .is_some_and(|key_indent| indent > key_indent || is_blank)
        {
            report(indent..line.len());
            return;
        }
        let starts_block = starts_secret_block_scalar(ascii::slice_from(line, indent));
        self.block_scalar_indent = starts_block.then_some(indent);
    }
}

/// Whether a line, without its indentation, is like YAML's `password: |` or `token: >-`.
fn starts_secret_block_scalar(text: &[u8]) -> bool {
    match text {
        [key @ .., b':', b' ', b'|' | b'>'] | [key @ .., b':', b' ', b'|' | b'>', b'-' | b'+'] => {
            key.iter().copied().all(ascii::is_name_byte)
                && keys::threshold(key).is_some_and(|threshold| threshold < ValueClass::Generated)
        }
        _ => false,
    }
}

/// Returns the text of a line that is one item of an indented JSON list or of a YAML list.
fn list_item(line: &[u8], indent: usize) -> Option<Range<usize>> {
    let start = match ascii::slice_from(line, indent) {
        [b'"', ..] if indent > 0 => indent,
        [b'-', b' ', ..] => indent + 2,
        _ => return None,
    };
    if !matches!(byte_at(line, start), b'"' | b'\'') {
        let item = start..line.len();
        return (!message::is_prose(slice(line, &item))).then_some(item);
    }
    let item = ascii::word_at(line, start);
    let ends_line = matches!(ascii::slice_from(line, item.end + 1), [] | [b',']);
    ends_line.then_some(item)
}
