//! Selects the groups and the latest lines that get a row within a digest's budget.
//!
//! Errors come first. Next are the other important groups: the last of each source, the main ones,
//! the rare ones and the warnings. Any space that is left goes to routine groups and to more of each
//! source's last lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::example::Example;
use super::group::Group;
use super::rank::Ranking;
use super::rows::{RowFormat, ShownDates};
use super::text::estimate_tokens;
use crate::base::TextSize;

/// More of the latest lines are added only while the digest stays within this size.
const MAX_TOKENS_WITH_TAIL: usize = 260;
/// How much is spent on groups that are neither rare nor severe.
const ROUTINE_TOKENS: usize = 900;
/// The older lines of a quiet source are added while the digest is smaller than this.
const MAX_TOKENS_WITH_QUIET: usize = 500;
/// The groups of this many last entries of each source are shown if they fit at all.
const ALWAYS_SHOWN_TAIL: usize = 3;
/// After this many rows of a list did not fit, the budget is taken to be used up.
const MAX_MISSES: usize = 64;

#[derive(Clone, Copy)]
pub struct Budget {
    pub size: TextSize,
    /// Errors may exceed this.
    pub tokens: usize,
}

impl Budget {
    /// Returns a budget that allows what is used already, plus `percent` of the rest.
    fn share_of_rest(self, used_size: TextSize, used_tokens: usize, percent: usize) -> Self {
        let free_size = self.size.minus(used_size);
        let free_tokens = self.tokens.saturating_sub(used_tokens);
        Self {
            size: used_size.plus(free_size.percent(percent)),
            tokens: used_tokens + free_tokens.saturating_mul(percent) / 100,
        }
    }
}

/// The most important thing that did not fit, from the mildest case to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omitted {
    /// Nothing but routine lines.
    Nothing,
    /// Rare lines, warnings, or the latest or most frequent lines.
    NonErrors,
    /// The same, while errors take more than half of the budget.
    NonErrorsDueToErrors,
    Errors,
}

pub struct Selection<'a> {
    /// The examples to show, latest first, by the index of their group.
    pub examples: BTreeMap<usize, Vec<&'a Example>>,
    pub omitted: Omitted,
}

pub fn select<'a>(
    groups: &'a [Group<'a>],
    ranking: &Ranking,
    format: RowFormat<'a>,
    budget: Budget,
) -> Selection<'a> {
    let mut selector = Selector {
        groups,
        format,
        budget,
        used_size: TextSize::default(),
        used_tokens: 0,
        shown_dates: ShownDates::new(),
        examples: BTreeMap::new(),
    };
    let omitted = selector.fill(ranking);
    Selection {
        examples: selector.examples,
        omitted,
    }
}

/// One of the last entries of a source.
struct TailEntry<'a> {
    group_index: usize,
    example: &'a Example,
}

struct Selector<'a> {
    groups: &'a [Group<'a>],
    format: RowFormat<'a>,
    budget: Budget,
    used_size: TextSize,
    used_tokens: usize,
    shown_dates: ShownDates,
    examples: BTreeMap<usize, Vec<&'a Example>>,
}

impl<'a> Selector<'a> {
    fn fill(&mut self, ranking: &Ranking) -> Omitted {
        // Nothing else is shown unless every group of errors is.
        if !self.add_groups(&ranking.errors) {
            return Omitted::Errors;
        }
        let errors_fit_in_half = self.budget.size.percent(50).fits(self.used_size);

        let tails = tails_by_source(self.groups);
        let last_entries = tails.iter().filter_map(|tail| tail.first());
        let last_groups: Vec<usize> = last_entries.map(|entry| entry.group_index).collect();
        let all_fit = self.add_important_groups(&last_groups, ranking);

        self.add_groups_until(&ranking.routine, self.used_tokens + ROUTINE_TOKENS);
        self.add_groups_until(&ranking.quiet, MAX_TOKENS_WITH_QUIET);
        self.add_tails(tails);

        if all_fit {
            Omitted::Nothing
        } else if errors_fit_in_half {
            Omitted::NonErrors
        } else {
            Omitted::NonErrorsDueToErrors
        }
    }

    /// Adds the important groups other than errors, and returns whether all of them fit.
    fn add_important_groups(&mut self, last_groups: &[usize], ranking: &Ranking) -> bool {
        let full_budget = self.budget;
        let errors_size = self.used_size;
        let errors_tokens = self.used_tokens;

        // In the first pass, each list may fill the space that the errors left only up to a
        // percentage, so that no list starves the others.
        let capped_lists = [
            (last_groups, 50),
            (&ranking.main, 22),
            (&ranking.rare, 85),
            (&ranking.warnings, 92),
        ];
        for (list, percent) in capped_lists {
            self.budget = full_budget.share_of_rest(errors_size, errors_tokens, percent);
            self.add_groups(list);
        }

        self.budget = full_budget;
        let mut all_fit = true;
        for list in [last_groups, &ranking.rare, &ranking.warnings, &ranking.main] {
            if !self.add_groups(list) {
                all_fit = false;
            }
        }
        all_fit
    }

    /// Adds a row for each of these groups that has none yet, and returns whether all of them fit.
    fn add_groups(&mut self, indices: &[usize]) -> bool {
        self.add_groups_until(indices, usize::MAX)
    }

    /// Like [`Self::add_groups`], but stops once the digest has `stop_at_tokens`.
    fn add_groups_until(&mut self, indices: &[usize], stop_at_tokens: usize) -> bool {
        let mut misses = 0;
        for &index in indices {
            if self.used_tokens >= stop_at_tokens || misses >= MAX_MISSES {
                return false;
            }
            if self.examples.contains_key(&index) {
                continue;
            }
            if let Some(group) = self.groups.get(index)
                && !self.try_add_row(index, group.latest(), group.count, usize::MAX)
            {
                misses += 1;
            }
        }
        misses == 0
    }

    /// Adds a row for `count` entries if the digest then stays within both the budget and
    /// `max_tokens`. Returns whether it did.
    fn try_add_row(
        &mut self,
        group_index: usize,
        example: &'a Example,
        count: usize,
        max_tokens: usize,
    ) -> bool {
        let Some(group) = self.groups.get(group_index) else {
            return false;
        };
        let row = self.format.render(group, example, count, &self.shown_dates);
        let size = self.used_size.plus(TextSize::of(&row));
        let tokens = self.used_tokens + estimate_tokens(&row);
        let fits = self.budget.size.fits(size)
            && tokens <= max_tokens
            && (group.is_error() || tokens <= self.budget.tokens);
        if !fits {
            return false;
        }
        self.used_size = size;
        self.used_tokens = tokens;
        self.format.mark_date_shown(example, &mut self.shown_dates);
        self.examples.entry(group_index).or_default().push(example);
        true
    }

    /// Goes backwards from the end of each source, one entry of each in turn. A source stops at the
    /// first entry that cannot be shown, so that its tail has no gap.
    fn add_tails(&mut self, tails: Vec<Vec<TailEntry<'a>>>) {
        let mut tails: Vec<_> = tails.into_iter().map(Vec::into_iter).collect();
        let mut depth = 0;
        while !tails.is_empty() {
            depth += 1;
            tails.retain_mut(|tail| match tail.next() {
                Some(entry) => self.try_add_tail_entry(&entry, depth),
                None => false,
            });
        }
    }

    /// Returns whether the entry, or else its group, has a row afterwards. `depth` is 1 for the last
    /// entry of a source.
    fn try_add_tail_entry(&mut self, entry: &TailEntry<'a>, depth: usize) -> bool {
        let example = entry.example;
        let Some(shown) = self.examples.get(&entry.group_index) else {
            if depth <= ALWAYS_SHOWN_TAIL {
                self.add_groups(&[entry.group_index]);
            }
            return self.examples.contains_key(&entry.group_index);
        };
        if shown
            .iter()
            .any(|other| other.line_number == example.line_number)
        {
            return true;
        }
        let is_repeat =
            example.is_multiline || shown.iter().any(|other| other.text == example.text);
        if is_repeat {
            return false;
        }
        self.try_add_row(entry.group_index, example, 1, MAX_TOKENS_WITH_TAIL)
    }
}

/// Returns the last entries of each source, latest first.
fn tails_by_source<'a>(groups: &[Group<'a>]) -> Vec<Vec<TailEntry<'a>>> {
    let mut tails: BTreeMap<usize, Vec<TailEntry>> = BTreeMap::new();
    for (group_index, group) in groups.iter().enumerate() {
        for example in group.recent() {
            let tail = tails.entry(example.source).or_default();
            tail.push(TailEntry {
                group_index,
                example,
            });
        }
    }
    for tail in tails.values_mut() {
        tail.sort_by_key(|entry| Reverse(entry.example.line_number));
    }
    tails.into_values().collect()
}
