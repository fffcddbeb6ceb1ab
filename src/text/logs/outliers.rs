//! Splits the unusual kinds off a group, such as one `result=declined` among many `result=paid`.
//!
//! Each kind gets a [`Deviation`] from its group. The kinds whose deviation reaches a threshold are
//! outliers. The threshold is the lowest one that only few entries reach.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::group::{Group, partition_by_key};
use super::hash::{Word, mix};
use super::kinds::Kind;
use super::rarity::{WordCounts, max_rare_count_among};

/// A group of errors with up to this many kinds is split into all of them.
const MAX_SEPARATE_ERROR_KINDS: usize = 3;
/// Outliers are at most one entry in this many.
const OUTLIER_RATIO: usize = 20;
/// How many distinct deviations may be split off a group.
const MAX_OUTLIERS: usize = 24;
/// The same limit for a group in which small deviations are normal.
const MAX_OUTLIERS_IN_NOISY_GROUP: usize = 6;

/// How a kind differs from its group: the rare words that it has and the usual ones that it lacks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Deviation {
    /// The number of these words.
    size: usize,
    words_hash: u64,
}

impl Deviation {
    fn add_word(&mut self, word: Word) {
        self.size += 1;
        self.words_hash = mix(self.words_hash, u64::from(word));
    }
}

struct MeasuredKind<'a> {
    kind: &'a Kind,
    deviation: Deviation,
}

/// Returns the group's kinds in lists: one for the ordinary kinds, and one for each deviation of
/// the outliers.
pub fn split_off_outliers<'a>(group: Group<'a>, words: &WordCounts) -> Vec<Vec<&'a Kind>> {
    let kind_count = group.kinds.len();
    if kind_count == 1 || (group.is_error() && kind_count <= MAX_SEPARATE_ERROR_KINDS) {
        return group.kinds.into_iter().map(|kind| vec![kind]).collect();
    }
    let kinds = measure_deviations(&group, words);
    let sizes = kinds.iter().map(|measured| measured.deviation.size);
    let largest_size = sizes.max().unwrap_or(0);
    let threshold = (1..=largest_size)
        .find(|size| is_outlier_threshold(*size, &kinds, group.count))
        .unwrap_or(usize::MAX);

    let outlier_deviation = |measured: &MeasuredKind| {
        let is_outlier = measured.deviation.size >= threshold;
        is_outlier.then_some(measured.deviation)
    };
    partition_by_key(kinds, outlier_deviation)
        .map(|part| part.into_iter().map(|measured| measured.kind).collect())
        .collect()
}

/// Returns whether the kinds with a deviation of `min_size` or more are few enough to be outliers.
fn is_outlier_threshold(min_size: usize, kinds: &[MeasuredKind<'_>], all_entries: usize) -> bool {
    let outlier_entries = count_entries(kinds, min_size..=usize::MAX);
    if outlier_entries > (all_entries / OUTLIER_RATIO).max(1) {
        return false;
    }
    let distinct_deviations: BTreeSet<Deviation> = kinds
        .iter()
        .map(|measured| measured.deviation)
        .filter(|deviation| deviation.size >= min_size)
        .collect();
    if min_size == 1 {
        return distinct_deviations.len() <= MAX_OUTLIERS;
    }
    // The end of a long tail is not an outlier. There must be a gap or a steep drop before it.
    let entries_just_below = count_entries(kinds, min_size - 1..=min_size - 1);
    distinct_deviations.len() <= MAX_OUTLIERS_IN_NOISY_GROUP
        && (entries_just_below == 0 || entries_just_below >= outlier_entries * OUTLIER_RATIO)
}

/// Counts the entries whose deviation has one of these sizes.
fn count_entries(kinds: &[MeasuredKind<'_>], sizes: RangeInclusive<usize>) -> usize {
    kinds
        .iter()
        .filter(|measured| sizes.contains(&measured.deviation.size))
        .map(|measured| measured.kind.count)
        .sum()
}

fn measure_deviations<'a>(group: &Group<'a>, words: &WordCounts) -> Vec<MeasuredKind<'a>> {
    let word_sets: Vec<Vec<Word>> = group.kinds.iter().map(|kind| word_set(kind)).collect();
    let mut entries_by_word: HashMap<Word, usize> = HashMap::default();
    for (kind, word_set) in group.kinds.iter().zip(&word_sets) {
        for word in word_set {
            *entries_by_word.entry(*word).or_default() += kind.count;
        }
    }
    let usual_words = usual_words(&entries_by_word, group.count);

    let class = group.class();
    let max_rare_in_group = max_rare_count_among(group.count);
    let is_rare = |word: &&Word| {
        let entries = entries_by_word.get(word);
        if entries.is_none_or(|entries| *entries > max_rare_in_group) {
            return false;
        }
        // A request's path must be rare in the whole source, and not just rare with this status.
        !class.is_request || words.count(class.source, **word) <= words.max_rare_count(class.source)
    };

    let mut measured = Vec::with_capacity(group.kinds.len());
    for (kind, word_set) in group.kinds.iter().zip(&word_sets) {
        let rare = word_set.iter().filter(is_rare);
        let missing = usual_words
            .iter()
            .filter(|word| word_set.binary_search(word).is_err());
        let mut deviation = Deviation::default();
        // A rare word may be just a name. A missing word is stronger evidence, so it counts twice.
        for word in rare.chain(missing.clone()).chain(missing) {
            deviation.add_word(*word);
        }
        measured.push(MeasuredKind { kind, deviation });
    }
    measured
}

/// Returns the distinct words of a kind, sorted.
fn word_set(kind: &Kind) -> Vec<Word> {
    let mut words: Vec<Word> = kind.shape.words().collect();
    words.sort_unstable();
    words.dedup();
    words
}

/// Returns the words that nearly all entries of a group have, sorted. A small group has none.
fn usual_words(entries_by_word: &HashMap<Word, usize>, all_entries: usize) -> Vec<Word> {
    if all_entries < OUTLIER_RATIO {
        return Vec::new();
    }
    let max_without_word = max_rare_count_among(all_entries);
    let mut words: Vec<Word> = entries_by_word
        .iter()
        .filter(|(_, entries)| **entries + max_without_word >= all_entries)
        .map(|(word, _)| *word)
        .collect();
    words.sort_unstable();
    words
}
