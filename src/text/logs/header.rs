//! Learns the header that a source writes before every message, and which parts of it can be cut.
//!
//! In `Mar 4 09:08:07 gateway cron[12]: started`, the header is all before `started`. Apart from its
//! timestamp, a line is split into *fields*, and a field's index is its *column*. The *anchor* is the
//! column of the component (`cron[12]:`) or else of the level. The fields before the anchor surely
//! belong to the header. Without an anchor, any field after the timestamp could be the message's.

use std::collections::BTreeMap;
use std::ops::Range;

use super::timestamp::Timestamp;
use super::vocabulary::{Meaning, glog_level, is_calendar_word, level_from_letter, meaning_of};

/// A header has at most this many fields after the timestamp.
const MAX_FIELDS: usize = 8;
/// A component's name may contain this many spaces.
const MAX_COMPONENT_SPACES: usize = 2;
/// The context is at most this many columns after the anchor.
const MAX_CONTEXT_DISTANCE: usize = 2;
/// A shorter field in brackets may be an error code, and costs little to show.
const MIN_CONTEXT_BYTES: usize = 24;

/// The header format that most lines of one source share.
pub struct HeaderFormat {
    fields_before_timestamp: usize,
    anchor_column: Option<usize>,
    /// The column that names a thread or a request in brackets.
    context_column: Option<usize>,
    /// For each column, the text that most lines have there, if there is one.
    constant_texts: Vec<Option<String>>,
}

/// The header of one line, as byte offsets into that line.
pub struct Header {
    pub timestamp: Timestamp,
    /// The host names, process IDs, threads and packages, in order. A reader can do without them.
    pub removable: Vec<Range<usize>>,
    pub message_start: usize,
}

impl Header {
    pub fn is_removable(&self, offset: usize) -> bool {
        self.removable.iter().any(|range| range.contains(&offset))
    }
}

impl HeaderFormat {
    /// Returns `None` unless most lines have a timestamp after the same number of fields.
    pub fn learn(lines: &[&str]) -> Option<Self> {
        let mut samples: Vec<SplitLine> = lines
            .iter()
            .filter_map(|line| SplitLine::new(line))
            .collect();
        let positions = samples.iter().map(|line| line.fields_before_timestamp);
        let fields_before_timestamp = majority(positions, lines.len())?;
        samples.retain(|line| line.fields_before_timestamp == fields_before_timestamp);

        let column_count = fields_before_timestamp + MAX_FIELDS;
        let find_column = |is_wanted: fn(&str) -> bool| {
            (fields_before_timestamp..column_count).find(|column| {
                let wanted = column_texts(&samples, *column).filter(|text| is_wanted(text));
                wanted.count() * 2 > samples.len()
            })
        };
        let anchor_column = find_column(is_component).or_else(|| find_column(is_level));
        let context_column = anchor_column.and_then(|anchor| {
            let after_anchor = anchor + 1..=anchor + MAX_CONTEXT_DISTANCE;
            find_column(is_context).filter(|column| after_anchor.contains(column))
        });
        let constant_texts = (0..column_count)
            .map(|column| majority(column_texts(&samples, column), samples.len()))
            .map(|text| text.map(str::to_owned))
            .collect();
        Some(Self {
            fields_before_timestamp,
            anchor_column,
            context_column,
            constant_texts,
        })
    }

    /// Returns the header of `line`, or `None` if it has no timestamp in the expected place.
    pub fn parse(&self, line: &str) -> Option<Header> {
        let line = SplitLine::new(line)?;
        if line.fields_before_timestamp != self.fields_before_timestamp {
            return None;
        }
        let anchor_column = self
            .anchor_column
            .filter(|column| line.has_anchor_at(*column));

        let mut removable = Vec::new();
        let header_field_count = anchor_column.unwrap_or(self.fields_before_timestamp);
        let header_fields = line.fields.iter().take(header_field_count);
        for (field, constant_text) in header_fields.zip(&self.constant_texts) {
            let is_constant = constant_text.as_deref() == Some(field.text);
            let is_noise = is_constant || (anchor_column.is_some() && is_identifier(field.text));
            if is_noise && !must_be_shown(field.text) {
                removable.push(field.start..field.end());
            }
        }

        let mut message_start = line.timestamp.end;
        if let Some(anchor) = line.field(anchor_column) {
            message_start = anchor.start + package_prefix_len(anchor.text);
            removable.push(anchor.start..message_start);
            if let Some(context) = line.field(self.context_column)
                && is_context(context.text)
            {
                message_start = context.end();
                removable.push(context.start..message_start);
            }
        }
        removable.retain(|range| !range.is_empty());
        Some(Header {
            timestamp: line.timestamp,
            removable,
            message_start,
        })
    }
}

struct Field<'a> {
    /// The byte offset in the line.
    start: usize,
    text: &'a str,
}

impl Field<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The start of a line, split into its timestamp and the fields around it.
struct SplitLine<'a> {
    timestamp: Timestamp,
    fields_before_timestamp: usize,
    fields: Vec<Field<'a>>,
}

impl<'a> SplitLine<'a> {
    /// Returns `None` if the line has no timestamp.
    fn new(line: &'a str) -> Option<Self> {
        let timestamp = Timestamp::find(line)?;
        let mut fields: Vec<Field> = split_fields(line.get(..timestamp.date.start)?, 0).collect();
        let fields_before_timestamp = fields.len();
        fields.extend(split_fields(line, timestamp.end).take(MAX_FIELDS + MAX_COMPONENT_SPACES));
        Some(Self {
            timestamp,
            fields_before_timestamp,
            fields,
        })
    }

    fn field(&self, column: Option<usize>) -> Option<&Field<'a>> {
        self.fields.get(column?)
    }

    fn has_anchor_at(&self, column: usize) -> bool {
        let mut nearby = self
            .fields
            .iter()
            .skip(column)
            .take(1 + MAX_COMPONENT_SPACES);
        nearby.any(|field| is_component(field.text) || is_level(field.text))
    }
}

fn column_texts<'a>(lines: &[SplitLine<'a>], column: usize) -> impl Iterator<Item = &'a str> {
    let fields = lines.iter().filter_map(move |line| line.fields.get(column));
    fields.map(|field| field.text)
}

/// Splits `line` from `offset` on at spaces, except within square brackets and before a colon.
fn split_fields(line: &str, mut offset: usize) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let rest = line.get(offset..)?.trim_ascii_start();
        let field = Field {
            start: line.len() - rest.len(),
            text: first_field(rest)?,
        };
        offset = field.end();
        Some(field)
    })
}

/// Returns the field that `text` starts with, or `None` if it is empty.
fn first_field(text: &str) -> Option<&str> {
    let search_start = if text.starts_with('[') {
        text.find(']').unwrap_or(0)
    } else {
        0
    };
    let space = text.get(search_start..)?.find([' ', '\t']);
    let mut len = space.map_or(text.len(), |offset| search_start + offset);
    let after = text.get(len..)?.trim_ascii_start();
    if after.starts_with(": ") {
        len = text.len() - after.len() + 1;
    }
    text.get(..len).filter(|field| !field.is_empty())
}

/// Returns the item that makes up more than half of `total`, if there is one.
fn majority<T: Ord>(items: impl Iterator<Item = T>, total: usize) -> Option<T> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_insert(0) += 1;
    }
    let (item, _) = counts.into_iter().find(|(_, count)| count * 2 > total)?;
    Some(item)
}

/// Matches the name of a program or logger, such as `cron[12]:`.
fn is_component(field: &str) -> bool {
    field.ends_with(':') && !field.contains(['"', '='])
}

/// Matches a long field in brackets, such as `[request 7 of session 7f3a9c1e]`.
fn is_context(field: &str) -> bool {
    field.len() >= MIN_CONTEXT_BYTES
        && field.starts_with('[')
        && field.ends_with(']')
        && field.contains(|c: char| c.is_ascii_digit())
}

/// Matches a log level, as a word or as one letter.
fn is_level(field: &str) -> bool {
    let text = field.trim_matches(|c: char| c.is_ascii_punctuation());
    match text.as_bytes() {
        // Debug and verbose.
        [b'D' | b'V'] => true,
        [letter] => level_from_letter(*letter).is_some(),
        _ => matches!(meaning_of(text), Meaning::Level(_)),
    }
}

/// Matches a field that has a level in any form, and the `PM` of a time.
fn must_be_shown(field: &str) -> bool {
    let mut words = field.split(|c: char| !c.is_ascii_alphanumeric());
    is_level(field)
        || glog_level(format!("{field} ").as_bytes()).is_some()
        || is_calendar_word(field)
        || words.any(|word| word.len() > 1 && is_level(word))
}

/// Matches a field such as `node-7` or `[4410]`, which is neither a plain word nor a key and value.
fn is_identifier(field: &str) -> bool {
    let text = field.trim_matches(['[', ']', ':']);
    text.contains(|c: char| c.is_ascii() && !c.is_ascii_alphabetic()) && !field.contains(['"', '='])
}

/// Returns the length of `com.example.` in `com.example.Shop:`, or of `/usr/bin/` in
/// `/usr/bin/cron:`. It is 0 unless the name has two separators or more.
fn package_prefix_len(field: &str) -> usize {
    let starts_like_package = field.starts_with(|c: char| c.is_ascii_lowercase() || c == '/');
    if !starts_like_package || !is_component(field) {
        return 0;
    }
    let name = field.split(['[', '(', ':']).next().unwrap_or_default();
    match name.rsplit_once(['.', '/']) {
        Some((package, _)) if package.contains(['.', '/']) => package.len() + 1,
        _ => 0,
    }
}
