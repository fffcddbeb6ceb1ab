//! Counts how often each word occurs in each source, and scores from that how unusual a line is.
//!
//! The unit is a word's *surprise* in bits: log2 of the source's entries, less log2 of the word's
//! count. A word that every entry has gives 0 bits.

use super::hash::{Word, mix};
use super::shape::Shape;

/// The size of the table of counts. Words share counters, so a count may be too high, but it is
/// never too low.
const COUNTERS: usize = 1 << 17;
/// Each source's counters are shifted by this much, so that sources count the same word apart.
const SOURCE_STRIDE: usize = 0x9e37;
/// Something that occurs in at most one entry of this many is rare.
const RARE_RATIO: usize = 100;
/// A word in at most one entry of this many may be a name or an ID, and not the message's own text.
const VARIABLE_WORD_RATIO: usize = 200;
/// A word that is this many times rarer still is practically new.
const NEW_WORD_FACTOR: usize = 16;
/// How many of a line's rarest words make up its rarity.
const SCORED_WORDS: usize = 4;
/// The number of informative words in a typical short message.
const TYPICAL_ROW_WORDS: usize = 6;
/// The number of tokens in that message's row.
const TYPICAL_ROW_TOKENS: usize = 20;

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
    /// Counts one entry and its words.
    pub fn add(&mut self, shape: &Shape) {
        let source = shape.class.source;
        if self.entries_by_source.len() <= source {
            self.entries_by_source.resize(source + 1, 0);
        }
        if let Some(entries) = self.entries_by_source.get_mut(source) {
            *entries += 1;
        }
        for words in [&shape.message_words, &shape.value_words] {
            self.add_words(source, words);
        }
        self.add_words(source, &shape.format_hashes);
    }

    fn add_words(&mut self, source: usize, words: &[Word]) {
        for word in words {
            if let Some(counter) = self.counters.get_mut(counter_index(source, *word)) {
                *counter = counter.saturating_add(1);
            }
        }
    }

    /// Returns the number of entries in a source.
    pub fn entries(&self, source: usize) -> usize {
        self.entries_by_source.get(source).copied().unwrap_or(0)
    }

    /// Returns how often a word occurs in a source.
    pub fn count(&self, source: usize, word: Word) -> usize {
        self.counters
            .get(counter_index(source, word))
            .map_or(0, |count| *count as usize)
    }

    /// Returns how often something may occur in a source and still be rare.
    pub fn max_rare_count(&self, source: usize) -> usize {
        max_rare_count_among(self.entries(source))
    }

    /// Returns whether most entries of the source have the word.
    pub fn is_common(&self, source: usize, word: Word) -> bool {
        self.count(source, word) * 2 > self.entries(source)
    }

    /// Returns the surprise of a line's rarest few words and of its format. The message's words and
    /// the format count double.
    pub fn rarity(&self, shape: &Shape) -> usize {
        let bits = self.surprise_in(shape.class.source);
        let message_bits = shape.message_words.iter().map(|word| 2 * bits(word));
        let value_bits = shape.value_words.iter().map(&bits);
        let word_bits = sum_of_greatest::<SCORED_WORDS>(message_bits.chain(value_bits));
        let format_bits: u32 = shape.format_hashes.iter().map(&bits).sum();
        (word_bits + 2 * format_bits) as usize
    }

    /// Returns the surprise of a row's words, relative to the `tokens` that it costs.
    ///
    /// Where there are many rare lines, the longest have the highest [`Self::rarity`], but each of
    /// them takes the space of several others.
    pub fn rarity_per_cost(&self, shape: &Shape, tokens: usize) -> usize {
        let bits = self.surprise_in(shape.class.source);
        let message_bits = shape.message_words.iter().map(|word| 2 * bits(word));
        let value_bits = shape.value_words.iter().map(|word| 3 * bits(word) / 2);
        let word_bits = sum_of_greatest::<TYPICAL_ROW_WORDS>(message_bits.chain(value_bits));
        word_bits as usize * TYPICAL_ROW_TOKENS / tokens.max(1)
    }

    /// Returns a function that gives a word's surprise in this source.
    fn surprise_in(&self, source: usize) -> impl Fn(&Word) -> u32 {
        let max_bits = self.entries(source).max(1).ilog2();
        move |word| max_bits.saturating_sub(self.count(source, *word).max(1).ilog2())
    }

    /// Returns a key that depends on where a line has rare words and how many, but not on which.
    ///
    /// So one `declined` in place of the usual `paid` keeps a key of its own, while a million user
    /// names share one.
    pub fn loose_key(&self, shape: &Shape) -> u64 {
        let source = shape.class.source;
        let max_variable_count = self.entries(source) / VARIABLE_WORD_RATIO;
        let is_variable = |word: &&Word| self.count(source, **word) <= max_variable_count;

        // If most words look like variables, then it is the message itself that is rare.
        let variable_words = shape.message_words.iter().filter(is_variable).count();
        let fixed_words = shape.message_words.len() - variable_words;
        if variable_words > fixed_words && (variable_words > 2 || fixed_words == 0) {
            return shape.message_key();
        }

        let mut key = shape.class.key();
        for word in &shape.message_words {
            let fixed_word = if is_variable(&word) { 0 } else { *word };
            key = mix(key, u64::from(fixed_word));
        }
        // Words that are practically new are counted apart from those that are merely infrequent.
        let is_new =
            |word: &Word| self.count(source, *word) <= max_variable_count / NEW_WORD_FACTOR;
        let new_words = shape.words().filter(is_new).count();
        let variable_values = shape.value_words.iter().filter(is_variable).count();
        let packed_counts = (new_words << 16) | variable_values;
        mix(shape.mix_possible_status(key), packed_counts as u64)
    }
}

/// Returns how often something may occur among this many entries and still be rare.
pub fn max_rare_count_among(entries: usize) -> usize {
    (entries / RARE_RATIO).max(1)
}

/// Returns the sum of the `N` greatest numbers, without allocating.
fn sum_of_greatest<const N: usize>(numbers: impl Iterator<Item = u32>) -> u32 {
    let mut greatest = [0; N];
    for mut number in numbers {
        // One pass of an insertion sort, which moves the smaller number on to the next slot.
        for slot in &mut greatest {
            let smaller = number.min(*slot);
            *slot = number.max(*slot);
            number = smaller;
        }
    }
    greatest.iter().sum()
}

fn counter_index(source: usize, word: Word) -> usize {
    (word as usize).wrapping_add(source.wrapping_mul(SOURCE_STRIDE)) % COUNTERS
}
