//! Decides which groups and which of the latest lines get the room in an answer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::example::Example;
use super::group::Group;
use super::rank::Ranks;
use super::rarity::WordCounts;
use super::render::Layout;
use super::text::estimate_tokens;
use crate::base::Size;

/// More of the latest lines are added while the answer is smaller than this.
const ROOMY_TOKENS: usize = 260;
/// The most that is spent on kinds that are neither rare nor severe.
const ROUTINE_TOKENS: usize = 900;
/// The older lines of a quiet source are added while the answer is smaller than this.
const QUIET_TOKENS: usize = 500;
/// The kinds of so many last entries of each source are shown if they fit at all.
const SURE_LATEST: usize = 3;

pub struct Selection<'a> {
    groups: &'a [Group<'a>],
    layout: &'a Layout<'a>,
    room: Size,
    used: Size,
    tokens: usize,
    /// The examples to show for each chosen group, latest first.
    chosen: BTreeMap<usize, Vec<&'a Example>>,
}

impl<'a> Selection<'a> {
    pub fn choose(
        groups: &'a [Group<'a>],
        words: &WordCounts,
        layout: &'a Layout<'a>,
        room: Size,
    ) -> BTreeMap<usize, Vec<&'a Example>> {
        let mut selection = Self {
            groups,
            layout,
            room,
            used: Size::default(),
            tokens: 0,
            chosen: BTreeMap::new(),
        };
        let ranks = Ranks::new(groups, words);
        let tails = tails(groups);
        let last_groups = tails.iter().filter_map(|tail| Some(tail.first()?.0));

        // Each early claim is capped, so that none starves the others.
        selection.take(ranks.severe.iter().copied().take(1), 100);
        selection.take(last_groups.clone(), 50);
        selection.take(ranks.severe.iter().copied(), 50);
        selection.take(ranks.main.iter().copied(), 65);
        selection.take(ranks.rare.iter().copied(), 85);
        selection.take(ranks.warnings.iter().copied(), 92);
        selection.take(ranks.severe.iter().copied().chain(last_groups), 100);
        selection.take(ranks.rare.iter().chain(&ranks.warnings).copied(), 100);
        selection.take_until(ranks.routine, selection.tokens + ROUTINE_TOKENS);
        selection.take_until(ranks.quiet, QUIET_TOKENS);
        selection.take_latest(tails);
        selection.chosen
    }

    /// Shows each group that fits within `percent` of the room.
    fn take(&mut self, indices: impl IntoIterator<Item = usize>, percent: usize) {
        for index in indices {
            if let Some(group) = self.groups.get(index)
                && !self.chosen.contains_key(&index)
            {
                let row = self.layout.counted_row(group, group.latest(), group.count);
                self.add(index, group.latest(), &row, percent);
            }
        }
    }

    fn take_until(&mut self, indices: Vec<usize>, tokens: usize) {
        for index in indices {
            if self.tokens < tokens {
                self.take([index], 100);
            }
        }
    }

    fn add(&mut self, index: usize, example: &'a Example, row: &str, percent: usize) -> bool {
        let used = self.used.plus(Size::of(row));
        let fits = self.room.percent(percent).holds(used);
        if fits {
            self.used = used;
            self.tokens += estimate_tokens(row);
            self.chosen.entry(index).or_default().push(example);
        }
        fits
    }

    /// Extends each source's last line backwards, in turn, without a gap.
    fn take_latest(&mut self, tails: Vec<Vec<(usize, &'a Example)>>) {
        let mut tails: Vec<_> = tails.into_iter().map(Vec::into_iter).collect();
        let mut depth = 0;
        while !tails.is_empty() {
            depth += 1;
            tails.retain_mut(|tail| {
                tail.next()
                    .is_some_and(|(index, example)| self.take_recent(index, example, depth))
            });
        }
    }

    fn take_recent(&mut self, index: usize, example: &'a Example, depth: usize) -> bool {
        let Some(shown) = self.chosen.get(&index) else {
            if depth <= SURE_LATEST {
                self.take([index], 100);
            }
            return self.chosen.contains_key(&index);
        };
        if shown.iter().any(|other| other.order == example.order) {
            return true;
        }
        let repeats = example.is_multiline || shown.iter().any(|other| other.text == example.text);
        let row = self.layout.row(example, "");
        !repeats
            && self.tokens + estimate_tokens(&row) <= ROOMY_TOKENS
            && self.add(index, example, &row, 100)
    }
}

/// For each source, its last entries and their groups, latest first.
fn tails<'a>(groups: &[Group<'a>]) -> Vec<Vec<(usize, &'a Example)>> {
    let mut by_source: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (index, group) in groups.iter().enumerate() {
        for example in group.recent() {
            let tail = by_source.entry(example.source).or_default();
            tail.push((index, example));
        }
    }
    for tail in by_source.values_mut() {
        tail.sort_by_key(|(_, example)| Reverse(example.order));
    }
    by_source.into_values().collect()
}
