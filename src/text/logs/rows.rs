//! The row that an example gets in a digest, whole or shortened.

use std::collections::BTreeSet;

use super::example::Example;
use super::group::Group;
use super::render::{Layout, beside};
use super::shorten::{Day, Shortener, Width};
use super::text::push_clipped;
use crate::base::byte_prefix;

/// An example of routine lines is cut to this.
const ROUTINE_BYTES: usize = 480;
const MINUTE: usize = "2000-01-01T00:00".len();

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub layout: &'a Layout<'a>,
    pub shortening: Option<Shortening<'a>>,
}

#[derive(Clone, Copy)]
pub struct Shortening<'a> {
    pub shortener: &'a Shortener<'a>,
    pub width: Width,
    /// The order of the latest error. It is likely the one that matters, so its message stays whole.
    pub spared: Option<usize>,
}

/// The days whose dates have been written.
pub type Dated = BTreeSet<usize>;

impl Rows<'_> {
    /// A row that stands for `count` entries of `group`.
    pub fn row(&self, group: &Group<'_>, example: &Example, count: usize, dated: &Dated) -> String {
        let label = label(group, example, count);
        let mut limit = self.layout.room().bytes / 3;
        if count > 1 && !group.is_severe() {
            limit = limit.min(ROUTINE_BYTES);
        }
        let Some(Shortening {
            shortener,
            mut width,
            spared,
        }) = self.shortening
        else {
            return self.layout.clipped_row(example, &label, limit);
        };
        if spared == Some(example.order) {
            width = Width::WHOLE;
        } else if count > 1 {
            // The particulars of one line among many matter less.
            width.whole = width.cut + width.cut / 8;
        }
        let day = self.day(example).filter(|day| !dated.contains(&day.since));
        let text = shortener.text(example, width);
        let mut row = self.layout.lead(example, &label) + day.map_or("", |day| day.date);
        let full_len = (example.full_len + text.len()).saturating_sub(example.text.len());
        push_clipped(&mut row, &text, full_len, limit);
        row + "\n"
    }

    pub fn day<'e>(&self, example: &'e Example) -> Option<Day<'e>> {
        self.shortening?.shortener.day(example)
    }
}

fn label(group: &Group<'_>, example: &Example, count: usize) -> String {
    if count <= 1 {
        return String::new();
    }
    let mut label = format!("[x{count}");
    let (first, last) = (
        byte_prefix(group.first_time(), MINUTE),
        byte_prefix(&example.time, MINUTE),
    );
    if group.is_severe() && first < last {
        label.push_str(&format!(" since {}", beside(first, last)));
    }
    let statuses = group.statuses();
    if statuses.len() > 1 {
        let statuses: Vec<String> = statuses.keys().map(u16::to_string).collect();
        label.push_str(&format!(" status {}", statuses.join("/")));
    }
    label + "] "
}
