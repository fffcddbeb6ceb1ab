//! Cuts an entry down to its time, level and message, for a digest in which whole lines do not fit.
//!
//! `Mar  4 09:08:09 gateway raid[7]: disk 2 failed` becomes `09:08:09…raid[7]: disk 2 failed`. The
//! date is shown only on the first row of each run of entries that share it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::abridge::{ELLIPSIS, abridge, without_padding};
use super::example::Example;
use super::header::{Header, HeaderFormat};
use super::kinds::Kind;
use super::rarity::WordCounts;
use super::shape::Shape;
use crate::base::byte_prefix;

/// Text up to the length of `.123Z` is not cut, since the ellipsis would take about as much.
const MAX_UNCUT_BYTES: usize = 5;

/// How much of an entry is shown.
#[derive(Clone, Copy)]
pub struct Width {
    /// A message of up to this many bytes stays whole.
    pub max_whole: usize,
    /// A longer message is cut to this many bytes.
    pub cut_to: usize,
    pub shows_frames: bool,
}

impl Width {
    pub const UNLIMITED: Self = Self {
        max_whole: usize::MAX,
        cut_to: usize::MAX,
        shows_frames: true,
    };
}

/// Consecutive entries of one source that have the same date.
pub struct DateRun<'a> {
    pub date: &'a str,
    /// The line number of the first of these entries.
    pub first_line: usize,
}

/// Identifies an entry. Positions sort by source first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    source: usize,
    line_number: usize,
}

impl Position {
    fn new(example: &Example) -> Self {
        Self {
            source: example.source,
            line_number: example.line_number,
        }
    }
}

pub struct Shortener<'w> {
    words: &'w WordCounts,
    header_formats: BTreeMap<usize, HeaderFormat>,
    /// The first entry of each [`DateRun`].
    date_changes: BTreeSet<Position>,
}

impl<'w> Shortener<'w> {
    /// Learns the header format of each source, and where its dates change.
    pub fn learn(kinds: &[&Kind], words: &'w WordCounts) -> Self {
        let mut shortener = Self {
            words,
            header_formats: learn_header_formats(kinds),
            date_changes: BTreeSet::new(),
        };
        shortener.date_changes = shortener.find_date_changes(kinds);
        shortener
    }

    fn find_date_changes(&self, kinds: &[&Kind]) -> BTreeSet<Position> {
        let mut dates = BTreeMap::new();
        for kind in kinds {
            for example in kind.recent.iter().chain([&kind.latest]) {
                if let Some(header) = self.parse_header(example)
                    && let Some(date) = example.text.get(header.timestamp.date)
                {
                    dates.insert(Position::new(example), date);
                }
            }
        }

        let mut changes = BTreeSet::new();
        let mut previous = None;
        for (position, date) in dates {
            let current = Some((position.source, date));
            if current != previous {
                changes.insert(position);
            }
            previous = current;
        }
        changes
    }

    /// Returns a kind's shape without the words that shortening removes from its header, so that the
    /// same message from two hosts becomes one kind.
    pub fn shortened_shape(&self, kind: &Kind) -> Shape {
        let example = &kind.latest;
        let mut shape = kind.shape.clone();
        if example.is_multiline {
            return shape;
        }
        let Some(header) = self.parse_header(example) else {
            return shape;
        };
        // A shape ignores numbers, so the removed words are overwritten with digits.
        let overwrite_if_removed = |(offset, c): (usize, char)| {
            if c.is_alphanumeric() && header.is_removable(offset) {
                '1'
            } else {
                c
            }
        };
        let text: String = example
            .text
            .char_indices()
            .map(overwrite_if_removed)
            .collect();
        shape.parse(example.source, &text);
        shape.class = kind.shape.class;
        shape.format_hashes = kind.shape.format_hashes;
        shape
    }

    /// Returns the date that [`Self::shorten`] removes from the start of this example, or `None` if
    /// it removes none.
    pub fn date_run<'a>(&self, example: &'a Example) -> Option<DateRun<'a>> {
        let header = self.parse_header(example)?;
        if !starts_with_timestamp(&example.text, &header) {
            return None;
        }
        let last_change = self
            .date_changes
            .range(..=Position::new(example))
            .next_back()?;
        Some(DateRun {
            date: example.text.get(header.timestamp.date)?,
            first_line: last_change.line_number,
        })
    }

    pub fn shorten(&self, example: &Example, width: Width) -> String {
        let first_line = example.first_line();
        let mut text = String::new();
        let mut message = first_line;
        if let Some(header) = self.parse_header(example) {
            text = shorten_header(first_line, &header);
            message = first_line.get(header.message_start..).unwrap_or_default();
        }
        if text.ends_with(ELLIPSIS) {
            message = message.trim_start();
        }
        text += &self.shorten_message(message, example.source, width);

        for line in example.text.lines().skip(1) {
            let is_frame = line.starts_with([' ', '\t']);
            if width.shows_frames {
                text += "\n";
                text += line;
            } else if !is_frame {
                text += "\n";
                text += &self.shorten_message(line, example.source, width);
            } else if !text.ends_with(ELLIPSIS) {
                text += ELLIPSIS;
            }
        }
        text
    }

    fn shorten_message(&self, message: &str, source: usize, width: Width) -> String {
        let message = without_padding(message.trim_end());
        if message.len() <= width.max_whole {
            return message;
        }
        abridge(&message, width.cut_to, |word| {
            self.words.is_common(source, word)
        })
    }

    fn parse_header(&self, example: &Example) -> Option<Header> {
        let format = self.header_formats.get(&example.source)?;
        format.parse(example.first_line())
    }
}

/// Returns the header format of each source that has one. It reads one line of each kind, so that
/// the text of a very frequent message is not mistaken for a header.
fn learn_header_formats(kinds: &[&Kind]) -> BTreeMap<usize, HeaderFormat> {
    let mut lines_by_source: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for kind in kinds {
        let lines = lines_by_source.entry(kind.latest.source).or_default();
        lines.push(kind.latest.first_line());
    }
    lines_by_source
        .into_iter()
        .filter_map(|(source, lines)| Some((source, HeaderFormat::learn(&lines)?)))
        .collect()
}

/// Returns whether everything before the timestamp is blank or removable.
fn starts_with_timestamp(line: &str, header: &Header) -> bool {
    byte_prefix(line, header.timestamp.date.start)
        .char_indices()
        .all(|(offset, c)| c.is_whitespace() || header.is_removable(offset))
}

/// Returns what is shown of the text before the message.
fn shorten_header(line: &str, header: &Header) -> String {
    let mut offset = if starts_with_timestamp(line, header) {
        header.timestamp.time.start
    } else {
        0
    };
    let mut shortened = String::new();
    for cut in header_cuts(line, header, offset) {
        shortened += line.get(offset..cut.start).unwrap_or_default().trim();
        shortened += ELLIPSIS;
        offset = cut.end;
    }
    let rest = line.get(offset..header.message_start).unwrap_or_default();
    if shortened.is_empty() {
        return rest.to_owned();
    }
    shortened + rest.trim_start()
}

/// Returns the ranges from `start` on that an ellipsis replaces, in order: the removable fields and
/// the timestamp's fraction and zone. Ranges with only spaces between them are merged.
fn header_cuts(line: &str, header: &Header, start: usize) -> Vec<Range<usize>> {
    let mut cuts = header.removable.clone();
    cuts.push(header.timestamp.time.end..header.timestamp.end);
    cuts.retain(|cut| cut.start >= start);
    cuts.sort_by_key(|cut| cut.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for cut in cuts {
        if let Some(previous) = merged.last_mut()
            && let Some(between) = line.get(previous.end..cut.start)
            && between.trim().is_empty()
        {
            previous.end = cut.end;
        } else {
            merged.push(cut);
        }
    }
    merged.retain(|cut| cut.len() > MAX_UNCUT_BYTES);
    merged
}
