//! Cuts an entry down to its time, level and message, for an answer that whole lines would crowd.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::example::Example;
use super::gist::{CUT, gist, without_padding};
use super::header::{Header, Parts};
use super::kinds::Kind;
use super::rarity::WordCounts;
use super::shape::Shape;
use crate::base::byte_prefix;

/// As in `.123Z`. To mark so short a cut would save nothing.
const FRACTION_BYTES: usize = 5;

/// How much of a message stays.
#[derive(Clone, Copy)]
pub struct Width {
    /// A message up to this length stays whole.
    pub whole: usize,
    /// A longer one is cut to this.
    pub cut: usize,
    pub has_frames: bool,
}

impl Width {
    pub const WHOLE: Self = Self {
        whole: usize::MAX,
        cut: usize::MAX,
        has_frames: true,
    };
}

/// A date, and the stretch of one source's entries that all have it.
pub struct Day<'a> {
    pub date: &'a str,
    /// The order of the stretch's first entry.
    pub since: usize,
}

pub struct Shortener<'w> {
    words: &'w WordCounts,
    headers: BTreeMap<usize, Header>,
    /// The source and order of each entry whose date is not that of the one before.
    new_days: BTreeSet<(usize, usize)>,
}

impl<'w> Shortener<'w> {
    /// Learns from one line of each kind, so that a flood of one kind is not taken for a header.
    pub fn learn(kinds: &[&Kind], words: &'w WordCounts) -> Self {
        let mut lines: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for Kind { latest, .. } in kinds {
            lines
                .entry(latest.source)
                .or_default()
                .push(first_line(latest));
        }
        let learn = |(source, lines): (usize, Vec<&str>)| Some((source, Header::learn(&lines)?));
        let mut shortener = Self {
            words,
            headers: lines.into_iter().filter_map(learn).collect(),
            new_days: BTreeSet::new(),
        };
        let examples = kinds
            .iter()
            .flat_map(|kind| kind.recent.iter().chain([&kind.latest]));
        let dates = examples.filter_map(|example| {
            let date = example.text.get(shortener.parts(example)?.stamp.date)?;
            Some(((example.source, example.order), date))
        });
        let mut previous = None;
        for ((source, order), date) in dates.collect::<BTreeMap<_, _>>() {
            if previous.replace((source, date)) != Some((source, date)) {
                shortener.new_days.insert((source, order));
            }
        }
        shortener
    }

    /// Without the words that are not shown, so that one message from two hosts is one kind.
    pub fn shape(&self, kind: &Kind) -> Shape {
        let mut shape = kind.shape.clone();
        if let Some(parts) = self
            .parts(&kind.latest)
            .filter(|_| !kind.latest.is_multiline)
        {
            let is_needless = |at| parts.needless.iter().any(|range| range.contains(&at));
            let blank = |(at, c): (usize, char)| {
                if c.is_alphanumeric() && is_needless(at) {
                    '1'
                } else {
                    c
                }
            };
            let text: String = kind.latest.text.char_indices().map(blank).collect();
            shape.read(kind.latest.source, &text);
            (shape.class, shape.outline) = (kind.shape.class, kind.shape.outline);
        }
        shape
    }

    /// The date that [`Self::text`] lacks at its start.
    pub fn day<'a>(&self, example: &'a Example) -> Option<Day<'a>> {
        let parts = self.parts(example)?;
        let (_, since) = *self
            .new_days
            .range(..=(example.source, example.order))
            .next_back()?;
        let date = example.text.get(parts.stamp.date.clone())?;
        starts_with_stamp(&example.text, &parts).then_some(Day { date, since })
    }

    pub fn text(&self, example: &Example, width: Width) -> String {
        let within = |message: &str| {
            let message = without_padding(message.trim_end());
            if message.len() <= width.whole {
                return message;
            }
            gist(&message, width.cut, |word| {
                self.words.is_usual(example.source, word)
            })
        };
        let line = first_line(example);
        let (mut text, message) = match self.parts(example) {
            Some(parts) => (
                head(line, &parts),
                line.get(parts.message_start..).unwrap_or_default(),
            ),
            None => (String::new(), line),
        };
        text += &within(if text.ends_with(CUT) {
            message.trim_start()
        } else {
            message
        });
        for line in example.text.lines().skip(1) {
            if width.has_frames {
                text += "\n";
                text += line;
            } else if !line.starts_with([' ', '\t']) {
                text += "\n";
                text += &within(line);
            } else if !text.ends_with(CUT) {
                text += CUT;
            }
        }
        text
    }

    fn parts(&self, example: &Example) -> Option<Parts> {
        self.headers
            .get(&example.source)?
            .parts(first_line(example))
    }
}

fn first_line(example: &Example) -> &str {
    example.text.lines().next().unwrap_or_default()
}

/// Whether nothing that comes before the stamp is shown.
fn starts_with_stamp(line: &str, parts: &Parts) -> bool {
    let mut lead = byte_prefix(line, parts.stamp.date.start).char_indices();
    lead.all(|(at, c)| c.is_whitespace() || parts.needless.iter().any(|range| range.contains(&at)))
}

/// What is shown of all that comes before the message.
fn head(line: &str, parts: &Parts) -> String {
    let stamp = &parts.stamp;
    let mut cuts: Vec<Range<usize>> = parts.needless.clone();
    cuts.push(stamp.clock.end..stamp.end);
    cuts.sort_by_key(|cut| cut.start);
    let mut at = if starts_with_stamp(line, parts) {
        stamp.clock.start
    } else {
        0
    };
    let mut merged: Vec<Range<usize>> = Vec::new();
    for cut in cuts.into_iter().filter(|cut| cut.start >= at) {
        match merged.last_mut() {
            Some(last)
                if line
                    .get(last.end..cut.start)
                    .is_some_and(|gap| gap.trim().is_empty()) =>
            {
                last.end = cut.end
            }
            _ => merged.push(cut),
        }
    }
    let mut head = String::new();
    for cut in merged.into_iter().filter(|cut| cut.len() > FRACTION_BYTES) {
        head += line.get(at..cut.start).unwrap_or_default().trim();
        head += CUT;
        at = cut.end;
    }
    let rest = line.get(at..parts.message_start).unwrap_or_default();
    let rest = if head.is_empty() {
        rest
    } else {
        rest.trim_start()
    };
    head + rest
}
