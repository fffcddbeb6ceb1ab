//! Sorts groups into lists by why they should be shown, and orders each list by importance.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::group::Group;
use super::rarity::WordCounts;
use super::vocabulary::Severity;

/// A group is rare if it has at most one in this many entries of its source.
const RARE_RATIO: usize = 400;
/// A group of up to this many entries is always rare, and never a main group.
const TINY_GROUP_ENTRIES: usize = 2;
const MAX_MAIN_GROUPS: usize = 6;
/// A main group has at least one in this many entries of its source.
const MAIN_RATIO: usize = 30;
/// How many of the most frequent errors are moved to the front.
const FREQUENT_ERRORS: usize = 3;
/// A source of at most this many entries is quiet. Its plain lines do not count as rare.
const MAX_QUIET_ENTRIES: usize = 10;
/// With this many rare groups in a source, being rare means little, and a sample is enough.
const MIN_RARE_GROUPS_TO_SAMPLE: usize = 500;
const SAMPLE_SIZE: usize = 16;
/// Added to the score of a warning or an error, in the units of [`WordCounts::rarity`].
const SEVERITY_BONUS: usize = 16;
/// Rare lines come in bursts at start-up, so one that has no rare neighbours matters more.
const PENALTY_PER_NEIGHBOUR: usize = 4;
/// Neighbours are at most this many lines apart.
const NEIGHBOUR_DISTANCE: usize = 4;

/// Lists of group indices, the most important first. A group may be listed more than once.
#[derive(Default)]
pub struct Ranking {
    pub errors: Vec<usize>,
    /// The largest groups, which show what a service is busy with.
    pub main: Vec<usize>,
    /// Rare groups of plain lines or warnings.
    pub rare: Vec<usize>,
    /// Warnings that are not rare.
    pub warnings: Vec<usize>,
    /// Plain lines that are not rare.
    pub routine: Vec<usize>,
    /// The plain lines of sources that wrote very little.
    pub quiet: Vec<usize>,
}

impl Ranking {
    /// Ranks `groups`. The values of `rarity` must be on the scale of [`WordCounts::rarity`].
    pub fn new(groups: &[Group<'_>], words: &WordCounts, rarity: impl Fn(&Group) -> usize) -> Self {
        let mut rare_groups = RareGroups::new(groups, words);
        let mut by_score: Vec<(usize, &Group)> = groups.iter().enumerate().collect();
        by_score.sort_by_cached_key(|(_, group)| {
            let score = score(group, rarity(group), &rare_groups);
            Reverse((score, group.latest().line_number))
        });

        let mut ranking = Self::default();
        for (index, group) in by_score {
            let class = group.class();
            let source_entries = words.entries(class.source);
            let list = match class.severity {
                Severity::Error | Severity::Fatal => &mut ranking.errors,
                Severity::Plain if source_entries <= MAX_QUIET_ENTRIES => &mut ranking.quiet,
                Severity::Plain if !is_rare(group, words) => &mut ranking.routine,
                Severity::Warning if !is_rare(group, words) => &mut ranking.warnings,
                Severity::Plain | Severity::Warning => {
                    if !rare_groups.try_admit(class.source) {
                        continue;
                    }
                    &mut ranking.rare
                }
            };
            list.push(index);
            if group.count > TINY_GROUP_ENTRIES && group.count * MAIN_RATIO >= source_entries {
                ranking.main.push(index);
            }
        }

        ranking.sort_errors(groups);
        sort_descending(&mut ranking.quiet, groups, |group| {
            group.latest().line_number
        });
        for list in [
            &mut ranking.main,
            &mut ranking.warnings,
            &mut ranking.routine,
        ] {
            sort_descending(list, groups, |group| group.count);
        }
        ranking.main.truncate(MAX_MAIN_GROUPS);
        ranking
    }

    /// Sorts the errors by severity. The latest and the most frequent are also listed before all
    /// others, so that they show however many rare errors there are.
    fn sort_errors(&mut self, groups: &[Group<'_>]) {
        sort_descending(&mut self.errors, groups, |group| group.class().severity);

        let mut errors = self.errors.clone();
        sort_descending(&mut errors, groups, |group| group.latest().line_number);
        let latest = errors.first().copied();
        sort_descending(&mut errors, groups, |group| group.count);
        let most_frequent = errors.into_iter().take(FREQUENT_ERRORS);
        self.errors
            .splice(..0, latest.into_iter().chain(most_frequent));
    }
}

/// Where the rare groups of each source are in the log, and how many more may be listed.
struct RareGroups {
    /// For each source, the sorted line numbers of its rare groups' latest entries.
    line_numbers: BTreeMap<usize, Vec<usize>>,
    /// For each source that has too many rare groups, how many its sample still lacks.
    samples_left: BTreeMap<usize, usize>,
}

impl RareGroups {
    fn new(groups: &[Group<'_>], words: &WordCounts) -> Self {
        let mut line_numbers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for group in groups.iter().filter(|group| is_rare(group, words)) {
            let numbers = line_numbers.entry(group.class().source).or_default();
            numbers.push(group.latest().line_number);
        }
        let mut samples_left = BTreeMap::new();
        for (source, numbers) in &mut line_numbers {
            numbers.sort_unstable();
            if numbers.len() >= MIN_RARE_GROUPS_TO_SAMPLE {
                samples_left.insert(*source, SAMPLE_SIZE);
            }
        }
        Self {
            line_numbers,
            samples_left,
        }
    }

    /// Counts the other rare groups near `group`. In a source that is sampled, the count is 0.
    fn count_neighbours(&self, group: &Group<'_>) -> usize {
        let source = group.class().source;
        if self.samples_left.contains_key(&source) {
            return 0;
        }
        let Some(numbers) = self.line_numbers.get(&source) else {
            return 0;
        };
        let own_number = group.latest().line_number;
        let start = numbers.partition_point(|number| number + NEIGHBOUR_DISTANCE < own_number);
        let end = numbers.partition_point(|number| *number <= own_number + NEIGHBOUR_DISTANCE);
        // One of those in the range is taken to be the group itself.
        end.saturating_sub(start + 1)
    }

    /// Returns whether one more rare group of this source may be listed, and counts it if so.
    fn try_admit(&mut self, source: usize) -> bool {
        match self.samples_left.get_mut(&source) {
            None => true,
            Some(0) => false,
            Some(left) => {
                *left -= 1;
                true
            }
        }
    }
}

fn is_rare(group: &Group<'_>, words: &WordCounts) -> bool {
    let source_entries = words.entries(group.class().source);
    group.count <= (source_entries / RARE_RATIO).max(TINY_GROUP_ENTRIES)
}

fn score(group: &Group<'_>, rarity: usize, rare_groups: &RareGroups) -> usize {
    if group.class().severity > Severity::Plain {
        return rarity + SEVERITY_BONUS;
    }
    rarity.saturating_sub(rare_groups.count_neighbours(group) * PENALTY_PER_NEIGHBOUR)
}

/// Sorts group indices by a key of their groups. The sort is stable.
fn sort_descending<K: Ord>(indices: &mut [usize], groups: &[Group<'_>], key: impl Fn(&Group) -> K) {
    indices.sort_by_cached_key(|index| Reverse(groups.get(*index).map(&key)));
}
