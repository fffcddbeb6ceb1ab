//! Decides which groups and which of the latest lines get the room in an answer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::example::Example;
use super::group::Group;
use super::rank::Ranks;
use super::rows::{Dated, Rows};
use super::text::estimate_tokens;
use crate::base::TextSize;

/// More of the latest lines are added while the answer is smaller than this.
const ROOMY_TOKENS: usize = 260;
/// The most that is spent on kinds that are neither rare nor severe.
const ROUTINE_TOKENS: usize = 900;
/// The older lines of a quiet source are added while the answer is smaller than this.
const QUIET_TOKENS: usize = 500;
/// The kinds of so many last entries of each source are shown if they fit at all.
const SURE_LATEST: usize = 3;
/// After so many rows that did not fit, the room is taken to be full.
const MAX_MISSES: usize = 64;

#[derive(Clone, Copy)]
pub struct Budget {
    pub room: TextSize,
    /// Errors may go past this.
    pub tokens: usize,
}

/// The worst that found no room.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    #[default]
    Nothing,
    /// Rare lines, warnings, or the latest or most frequent lines.
    Lesser,
    /// The same, while errors take most of the room.
    LesserForErrors,
    Errors,
}

/// The examples to show for each chosen group, latest first.
pub type Chosen<'a> = BTreeMap<usize, Vec<&'a Example>>;

pub struct Selection<'a> {
    groups: &'a [Group<'a>],
    rows: Rows<'a>,
    budget: Budget,
    used: TextSize,
    tokens: usize,
    dated: Dated,
    chosen: Chosen<'a>,
}

impl<'a> Selection<'a> {
    pub fn choose(
        groups: &'a [Group<'a>],
        ranks: &Ranks,
        rows: Rows<'a>,
        budget: Budget,
    ) -> (Chosen<'a>, Shortfall) {
        let mut selection = Self {
            groups,
            rows,
            budget,
            used: TextSize::default(),
            tokens: 0,
            dated: Dated::new(),
            chosen: Chosen::new(),
        };
        // Nothing else shows unless every kind of error does.
        if !selection.take(&ranks.severe) {
            return (selection.chosen, Shortfall::Errors);
        }
        let tails = tails(groups);
        let last_groups = Vec::from_iter(tails.iter().filter_map(|tail| Some(tail.first()?.0)));

        // Each early claim is capped, so that none starves the others.
        let (errors, error_tokens) = (selection.used, selection.tokens);
        let claims = [
            (&last_groups, 50),
            (&ranks.main, 22),
            (&ranks.rare, 85),
            (&ranks.warnings, 92),
        ];
        for (claim, percent) in claims {
            selection.budget = Budget {
                room: errors.plus(budget.room.less(errors).percent(percent)),
                tokens: error_tokens
                    + budget
                        .tokens
                        .saturating_sub(error_tokens)
                        .saturating_mul(percent)
                        / 100,
            };
            selection.take(claim);
        }
        selection.budget = budget;
        let mut all_fit = true;
        for claim in [&last_groups, &ranks.rare, &ranks.warnings, &ranks.main] {
            all_fit &= selection.take(claim);
        }
        let shortfall = match (all_fit, budget.room.percent(50).holds(errors)) {
            (true, _) => Shortfall::Nothing,
            (false, true) => Shortfall::Lesser,
            (false, false) => Shortfall::LesserForErrors,
        };
        selection.take_until(&ranks.routine, selection.tokens + ROUTINE_TOKENS);
        selection.take_until(&ranks.quiet, QUIET_TOKENS);
        selection.take_latest(tails);
        (selection.chosen, shortfall)
    }

    /// Shows each group that fits, and says whether all did.
    fn take(&mut self, indices: &[usize]) -> bool {
        self.take_until(indices, usize::MAX)
    }

    fn take_until(&mut self, indices: &[usize], tokens: usize) -> bool {
        let mut misses = 0;
        for &index in indices {
            if self.tokens >= tokens || misses >= MAX_MISSES {
                return false;
            }
            if let Some(group) = self.groups.get(index)
                && !self.chosen.contains_key(&index)
            {
                misses += usize::from(!self.add(index, group.latest(), group.count, usize::MAX));
            }
        }
        misses == 0
    }

    fn add(
        &mut self,
        index: usize,
        example: &'a Example,
        count: usize,
        most_tokens: usize,
    ) -> bool {
        let Some(group) = self.groups.get(index) else {
            return false;
        };
        let row = self.rows.row(group, example, count, &self.dated);
        let used = self.used.plus(TextSize::of(&row));
        let tokens = self.tokens + estimate_tokens(&row);
        let fits = self.budget.room.holds(used)
            && tokens <= most_tokens
            && (group.is_severe() || tokens <= self.budget.tokens);
        if fits {
            (self.used, self.tokens) = (used, tokens);
            self.dated
                .extend(self.rows.day(example).map(|day| day.since));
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
                self.take(&[index]);
            }
            return self.chosen.contains_key(&index);
        };
        if shown.iter().any(|other| other.order == example.order) {
            return true;
        }
        let repeats = example.is_multiline || shown.iter().any(|other| other.text == example.text);
        !repeats && self.add(index, example, 1, ROOMY_TOKENS)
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
