//! A group of similar kinds of entry, which one row of the digest can represent.

use std::collections::BTreeMap;

use super::example::Example;
use super::kinds::Kind;
use super::shape::{Class, Shape};
use super::vocabulary::Severity;

/// One or more kinds.
pub struct Group<'a> {
    most_frequent: &'a Kind,
    pub kinds: Vec<&'a Kind>,
    /// The number of entries of all the kinds.
    pub count: usize,
}

impl<'a> Group<'a> {
    /// Returns `None` if there are no kinds.
    pub fn new(kinds: Vec<&'a Kind>) -> Option<Self> {
        Some(Self {
            most_frequent: kinds.iter().max_by_key(|kind| kind.count)?,
            count: kinds.iter().map(|kind| kind.count).sum(),
            kinds,
        })
    }

    /// Makes one group of several. Returns `None` if there are none.
    pub fn merge(groups: Vec<Self>) -> Option<Self> {
        Self::new(groups.into_iter().flat_map(|group| group.kinds).collect())
    }

    /// Returns the shape of the most frequent kind.
    pub fn shape(&self) -> &'a Shape {
        &self.most_frequent.shape
    }

    pub fn class(&self) -> Class {
        self.shape().class
    }

    /// Returns whether the entries are errors, fatal or not.
    pub fn is_error(&self) -> bool {
        self.class().severity >= Severity::Error
    }

    /// Returns the number of log lines in all entries.
    pub fn lines(&self) -> usize {
        self.kinds.iter().map(|kind| kind.lines).sum()
    }

    pub fn first_time(&self) -> &'a str {
        let times = self.kinds.iter().map(|kind| kind.first_time.as_str());
        times.min().unwrap_or_default()
    }

    pub fn latest(&self) -> &'a Example {
        let examples = self.kinds.iter().map(|kind| &kind.latest);
        let latest = examples.max_by_key(|example| example.line_number);
        latest.unwrap_or(&self.most_frequent.latest)
    }

    /// Returns the entries that are among the last of their source.
    pub fn recent(&self) -> impl Iterator<Item = &'a Example> {
        self.kinds.iter().flat_map(|kind| &kind.recent)
    }

    /// Returns the distinct HTTP statuses or exit codes, in ascending order.
    pub fn statuses(&self) -> Vec<u16> {
        let classes = self.kinds.iter().map(|kind| kind.shape.class);
        let mut statuses: Vec<u16> = classes.filter_map(|class| class.status).collect();
        statuses.sort_unstable();
        statuses.dedup();
        statuses
    }
}

/// Collects the items that have equal keys, and yields these lists in the order of their keys.
pub fn partition_by_key<T, K: Ord>(
    items: Vec<T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = Vec<T>> {
    let mut parts: BTreeMap<K, Vec<T>> = BTreeMap::new();
    for item in items {
        parts.entry(key(&item)).or_default().push(item);
    }
    parts.into_values()
}
