//! Counts the kinds of entry in a log, in bounded memory.
//!
//! At first, each exact shape is a kind. Once the table has been full, shapes that differ only in
//! rare words share a kind. If that does not free enough space, the least interesting kinds are
//! evicted, and only the number of their lines is remembered.

use std::cmp::Reverse;
use std::collections::hash_map;

use foldhash::HashMap;

use super::entry::Entry;
use super::example::Example;
use super::rarity::WordCounts;
use super::shape::Shape;
use super::vocabulary::Severity;

const CAPACITY: usize = 3072;
/// An eviction keeps this many each of the most frequent, the most severe and the rarest kinds.
const KEPT_PER_CRITERION: usize = CAPACITY / 8;
/// Of the new kinds that would be evicted again, one in this many is stored anyway, in case it
/// turns out to be frequent.
const SAMPLING_INTERVAL: usize = 7;

/// The entries that have the same shape.
#[derive(Clone, Debug)]
pub struct Kind {
    pub shape: Shape,
    /// The number of entries.
    pub count: usize,
    /// The number of log lines in these entries.
    pub lines: usize,
    pub first_time: String,
    pub latest: Example,
    /// The entries that are among the last of their source.
    pub recent: Vec<Example>,
}

impl Kind {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.lines += other.lines;
        self.recent.extend(other.recent);
        if other.first_time < self.first_time {
            self.first_time = other.first_time;
        }
        if other.latest.line_number > self.latest.line_number {
            self.latest = other.latest;
        }
    }
}

#[derive(Default)]
pub struct KindTable {
    by_key: HashMap<u64, Kind>,
    pub words: WordCounts,
    /// Whether keys come from [`WordCounts::loose_key`], as they do once the table has been full.
    uses_loose_keys: bool,
    /// The highest rarity among the kinds of the last eviction.
    max_evicted_rarity: Option<usize>,
    /// How many entries were of a new kind that would be evicted again.
    evictable_entries: usize,
    /// The number of lines whose kinds were evicted or never stored.
    pub uncounted_lines: usize,
}

impl KindTable {
    /// Counts an entry. Its example may be swapped for an older one, so afterwards `entry` is only
    /// good for reusing its buffers.
    pub fn add(&mut self, entry: &mut Entry) {
        if self.by_key.len() >= CAPACITY {
            self.free_space();
        }
        self.words.add(&entry.shape);
        let key = self.key(&entry.shape);
        // Storing a kind only to evict it would be most of the work on a log with no two lines alike.
        if self.would_be_evicted(key, &entry.shape) {
            self.evictable_entries += 1;
            if !self.evictable_entries.is_multiple_of(SAMPLING_INTERVAL) {
                self.uncounted_lines += entry.lines;
                return;
            }
        }
        self.store(key, entry);
    }

    /// Counts one of the last entries of a source. It is always stored, and nothing is evicted.
    pub fn add_recent(&mut self, entry: &mut Entry) {
        let example = entry.example.clone();
        self.words.add(&entry.shape);
        let key = self.key(&entry.shape);
        self.store(key, entry).recent.push(example);
    }

    /// Returns the kinds in the order of their latest entries.
    pub fn sorted(&self) -> Vec<&Kind> {
        let mut kinds: Vec<&Kind> = self.by_key.values().collect();
        kinds.sort_by_key(|kind| kind.latest.line_number);
        kinds
    }

    /// Returns copies of the kinds with new shapes, in the order of [`Self::sorted`]. Kinds whose new
    /// shapes are equal are merged.
    pub fn reshaped(&self, new_shape: impl Fn(&Kind) -> Shape) -> Vec<Kind> {
        let mut by_key = HashMap::default();
        for mut kind in self.sorted().into_iter().cloned() {
            kind.shape = new_shape(&kind);
            insert_or_merge(&mut by_key, kind.shape.exact_key(), kind);
        }
        let mut kinds: Vec<Kind> = by_key.into_values().collect();
        kinds.sort_by_key(|kind| kind.latest.line_number);
        kinds
    }

    fn key(&self, shape: &Shape) -> u64 {
        if self.uses_loose_keys {
            self.words.loose_key(shape)
        } else {
            shape.exact_key()
        }
    }

    /// Returns whether a shape is new, and no more interesting than those of the last eviction.
    fn would_be_evicted(&self, key: u64, shape: &Shape) -> bool {
        let Some(max_evicted_rarity) = self.max_evicted_rarity else {
            return false;
        };
        shape.class.severity == Severity::Plain
            && !self.by_key.contains_key(&key)
            && self.words.rarity(shape) <= max_evicted_rarity
    }

    /// Adds the entry to the kind with this key, which is created if needed.
    fn store(&mut self, key: u64, entry: &mut Entry) -> &mut Kind {
        let kind = self.by_key.entry(key).or_insert_with(|| Kind {
            shape: entry.shape.clone(),
            count: 0,
            lines: 0,
            first_time: entry.example.time.clone(),
            latest: Example::default(),
            recent: Vec::new(),
        });
        kind.count += 1;
        kind.lines += entry.lines;
        if entry.example.line_number >= kind.latest.line_number {
            std::mem::swap(&mut kind.latest, &mut entry.example);
        }
        kind
    }

    fn free_space(&mut self) {
        if !self.uses_loose_keys {
            self.switch_to_loose_keys();
        }
        if self.by_key.len() > CAPACITY / 2 {
            self.evict_ordinary_kinds();
        }
    }

    fn switch_to_loose_keys(&mut self) {
        self.uses_loose_keys = true;
        let mut kinds: Vec<Kind> = self.by_key.drain().map(|(_, kind)| kind).collect();
        kinds.sort_by_key(|kind| kind.latest.line_number);
        for kind in kinds {
            insert_or_merge(&mut self.by_key, self.words.loose_key(&kind.shape), kind);
        }
    }

    fn evict_ordinary_kinds(&mut self) {
        let mut candidates: Vec<EvictionCandidate> = self
            .by_key
            .iter()
            .map(|(key, kind)| EvictionCandidate {
                key: *key,
                count: kind.count,
                severity: kind.shape.class.severity,
                rarity: self.words.rarity(&kind.shape),
            })
            .collect();
        exempt_best(&mut candidates, |kind| (kind.count, kind.rarity));
        exempt_best(&mut candidates, |kind| (kind.severity, kind.rarity));
        exempt_best(&mut candidates, |kind| (kind.rarity, kind.count));

        self.max_evicted_rarity = candidates.iter().map(|kind| kind.rarity).max();
        for candidate in candidates {
            if let Some(evicted) = self.by_key.remove(&candidate.key) {
                self.uncounted_lines += evicted.lines;
            }
        }
    }
}

fn insert_or_merge(by_key: &mut HashMap<u64, Kind>, key: u64, kind: Kind) {
    match by_key.entry(key) {
        hash_map::Entry::Occupied(mut slot) => slot.get_mut().merge(kind),
        hash_map::Entry::Vacant(slot) => {
            slot.insert(kind);
        }
    }
}

struct EvictionCandidate {
    key: u64,
    count: usize,
    severity: Severity,
    rarity: usize,
}

/// Removes the candidates with the highest scores from the list, so that they are not evicted.
fn exempt_best<Score: Ord>(
    candidates: &mut Vec<EvictionCandidate>,
    score: impl Fn(&EvictionCandidate) -> Score,
) {
    if candidates.len() > KEPT_PER_CRITERION {
        // The key breaks ties, so that the result does not depend on the hash map's order.
        candidates.select_nth_unstable_by_key(KEPT_PER_CRITERION, |candidate| {
            Reverse((score(candidate), candidate.key))
        });
    }
    candidates.drain(..KEPT_PER_CRITERION.min(candidates.len()));
}
