//! Decides which groups and which of the latest lines get the room in an answer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::entry::Example;
use super::group::Group;
use super::rarity::WordCounts;
use super::render::{Layout, Size};
use super::text::estimate_tokens;
use super::vocabulary::Severity;

/// More of the latest lines are added while the answer is smaller than this.
const ROOMY_TOKENS: usize = 260;
/// The most that is spent on kinds that are neither rare nor severe.
const ROUTINE_TOKENS: usize = 900;
/// So many of the largest groups always show, since they say what the service is busy with.
const MAIN_GROUPS: usize = 3;
/// A group of at most one entry in this many is rare.
const RARE_RATIO: usize = 400;
/// Where most lines are one of a kind, that is no distinction: only so many are shown.
const SAMPLE_OF_UNIQUE: usize = 12;
const SURE_LATEST: usize = 3;
/// In the units of `WordCounts::oddness`.
const WARNING_BONUS: usize = 12;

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
        let ranks = Ranks::new(groups, words, room);
        let tails = tails(groups);
        let last_groups = tails.iter().filter_map(|tail| Some(tail.first()?.0));

        // Each early claim is capped, so that none starves the others.
        selection.take(ranks.severe.iter().copied().take(1), 100);
        selection.take(last_groups.clone(), 50);
        selection.take(ranks.severe.iter().copied(), 50);
        selection.take(ranks.routine.iter().copied().take(MAIN_GROUPS), 65);
        selection.take(ranks.rare.iter().copied(), 85);
        selection.take(ranks.warnings.iter().copied(), 92);
        selection.take(ranks.severe.iter().copied().chain(last_groups), 100);
        selection.take(ranks.rare.iter().chain(&ranks.warnings).copied(), 100);
        let limit = selection.tokens + ROUTINE_TOKENS;
        for index in ranks.routine {
            if selection.tokens < limit {
                selection.take([index], 100);
            }
        }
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

    fn add(&mut self, index: usize, example: &'a Example, row: &str, percent: usize) -> bool {
        let used = self.used.plus(Size::of(row));
        let fits = used.fits(self.room.share(percent));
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

/// Indices of groups, the most deserving first.
#[derive(Default)]
struct Ranks {
    severe: Vec<usize>,
    rare: Vec<usize>,
    warnings: Vec<usize>,
    routine: Vec<usize>,
}

impl Ranks {
    fn new(groups: &[Group<'_>], words: &WordCounts, room: Size) -> Self {
        let is_rare = |group: &Group| {
            group.count <= (words.entries(group.class().source) / RARE_RATIO).max(2)
        };
        let mut rare_by_source: BTreeMap<usize, usize> = BTreeMap::new();
        for group in groups.iter().filter(|group| is_rare(group)) {
            *rare_by_source.entry(group.class().source).or_default() += 1;
        }
        let mut quotas: BTreeMap<usize, usize> = rare_by_source
            .into_iter()
            .filter(|(source, rare)| {
                *rare > room.lines && rare * 2 > words.entries(*source).min(1500)
            })
            .map(|(source, _)| (source, SAMPLE_OF_UNIQUE))
            .collect();

        let mut ordered: Vec<(usize, &Group)> = groups.iter().enumerate().collect();
        ordered.sort_by_cached_key(|(_, group)| {
            let bonus = WARNING_BONUS * usize::from(group.class().severity == Severity::Warning);
            Reverse((words.oddness(group.shape()) + bonus, group.latest().order))
        });
        let mut ranks = Self::default();
        for (index, group) in ordered {
            let class = group.class();
            if class.severity >= Severity::Error {
                ranks.severe.push(index);
            } else if is_rare(group) {
                match quotas.get_mut(&class.source) {
                    Some(0) => continue,
                    Some(quota) => *quota -= 1,
                    None => {}
                }
                ranks.rare.push(index);
            } else if class.severity == Severity::Warning {
                ranks.warnings.push(index);
            }
            if !is_rare(group) {
                ranks.routine.push(index);
            }
        }
        let severity = |index: &usize| groups.get(*index).map(|group| group.class().severity);
        let count = |index: &usize| groups.get(*index).map(|group| group.count);
        ranks.severe.sort_by_key(|index| Reverse(severity(index)));
        ranks.warnings.sort_by_key(|index| Reverse(count(index)));
        ranks.routine.sort_by_key(|index| Reverse(count(index)));
        ranks
    }
}
