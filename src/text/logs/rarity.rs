//! How often each word occurs in each source, and so how odd a line is.

use super::shape::Shape;
use super::vocabulary::{Word, mix};

/// Words share counters, so a count may be too high, but never too low.
const COUNTERS: usize = 1 << 17;
/// A word in fewer than one entry of this many may be a name or an ID.
const FIXED_WORD_RATIO: usize = 200;
const TELLING_WORDS: usize = 4;

pub struct WordCounts {
    counters: Vec<u32>,
    entries_by_source: Vec<usize>,
}

impl Default for WordCounts {
    fn default() -> Self {
        Self {
            counters: vec![0; COUNTERS],
            entries_by_source: Vec::new(),
        }
    }
}

impl WordCounts {
    pub fn add(&mut self, shape: &Shape) {
        let source = shape.class.source;
        if self.entries_by_source.len() <= source {
            self.entries_by_source.resize(source + 1, 0);
        }
        if let Some(entries) = self.entries_by_source.get_mut(source) {
            *entries += 1;
        }
        shape.words().chain(shape.outline).for_each(|word| {
            if let Some(counter) = self.counters.get_mut(counter_of(source, word)) {
                *counter = counter.saturating_add(1);
            }
        });
    }

    pub fn entries(&self, source: usize) -> usize {
        self.entries_by_source.get(source).copied().unwrap_or(0)
    }

    pub fn count(&self, source: usize, word: Word) -> usize {
        self.counters
            .get(counter_of(source, word))
            .map_or(0, |count| *count as usize)
    }

    /// The surprise, in bits, of the rarest few words and of the outline. Prose weighs double.
    pub fn oddness(&self, shape: &Shape) -> usize {
        let source = shape.class.source;
        let all = self.entries(source).max(1).ilog2();
        let bits = |word: &Word| all.saturating_sub(self.count(source, *word).max(1).ilog2());
        let mut rarest = [0; TELLING_WORDS];
        let prose = shape.prose.iter().map(|word| 2 * bits(word));
        for mut surprise in prose.chain(shape.values.iter().map(bits)) {
            for slot in &mut rarest {
                (*slot, surprise) = (surprise.max(*slot), surprise.min(*slot));
            }
        }
        let outline: u32 = shape.outline.iter().map(bits).sum();
        (rarest.iter().sum::<u32>() + 2 * outline) as usize
    }

    /// A key that ignores which rare words a line has, but not where or how many. One `declined`
    /// in place of the usual `paid` so keeps its own key, while a million user names share one.
    pub fn loose_key(&self, shape: &Shape) -> u64 {
        let source = shape.class.source;
        let threshold = self.entries(source) / FIXED_WORD_RATIO;
        let is_rare = |word: &&Word| self.count(source, **word) <= threshold;
        let rare_prose = shape.prose.iter().filter(is_rare).count();
        let fixed_prose = shape.prose.len() - rare_prose;
        let is_rare_message = rare_prose > fixed_prose && (rare_prose > 2 || fixed_prose == 0);
        if is_rare_message {
            return shape.prose_key();
        }
        let prose = shape.prose.iter().fold(shape.class.key(), |hash, word| {
            mix(hash, if is_rare(&word) { 0 } else { u64::from(*word) })
        });
        // A word that is all but unknown counts apart from the merely infrequent.
        let is_new = |word: &Word| self.count(source, *word) <= threshold / 16;
        let new_words = shape.words().filter(is_new).count();
        let rare_values = shape.values.iter().filter(is_rare).count();
        mix(
            shape.with_possible_status(prose),
            (new_words << 16 | rare_values) as u64,
        )
    }
}

fn counter_of(source: usize, word: Word) -> usize {
    (word as usize).wrapping_add(source.wrapping_mul(0x9e37)) % COUNTERS
}
