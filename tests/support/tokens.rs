//! Token counts, by real tokenizers.

use std::iter::Sum;
use std::ops::Add;

use tiktoken_rs::{cl100k_base_singleton, o200k_base_singleton};

#[derive(Debug, Clone, Copy)]
pub enum Encoding {
    O200k,
    Cl100k,
}

impl Encoding {
    pub const BOTH: [Encoding; 2] = [Encoding::O200k, Encoding::Cl100k];

    pub fn name(self) -> &'static str {
        match self {
            Encoding::O200k => "o200k_base",
            Encoding::Cl100k => "cl100k_base",
        }
    }
}

/// The size of a text in both encodings. Ceilings are stated in `o200k`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    pub o200k: usize,
    pub cl100k: usize,
}

impl Tokens {
    pub fn of(text: &str) -> Tokens {
        Tokens {
            o200k: o200k_base_singleton().encode_ordinary(text).len(),
            cl100k: cl100k_base_singleton().encode_ordinary(text).len(),
        }
    }

    pub fn get(self, encoding: Encoding) -> usize {
        match encoding {
            Encoding::O200k => self.o200k,
            Encoding::Cl100k => self.cl100k,
        }
    }

    /// How many percent fewer tokens this is than `baseline`.
    pub fn saving(self, baseline: Tokens, encoding: Encoding) -> f64 {
        100.0 * (1.0 - self.get(encoding) as f64 / baseline.get(encoding) as f64)
    }

    /// A line for each encoding in which the saving is under `percent`.
    pub fn shortfalls(self, baseline: Tokens, percent: f64) -> Vec<String> {
        let judge = |encoding: Encoding| {
            let saving = self.saving(baseline, encoding);
            let name = encoding.name();
            let is_enough = saving >= percent;
            (!is_enough).then(|| format!("saves {saving:.1}% in {name}, not {percent}%"))
        };
        Encoding::BOTH.into_iter().filter_map(judge).collect()
    }
}

impl Add for Tokens {
    type Output = Tokens;

    fn add(self, other: Tokens) -> Tokens {
        Tokens {
            o200k: self.o200k + other.o200k,
            cl100k: self.cl100k + other.cl100k,
        }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Tokens>>(parts: I) -> Tokens {
        parts.fold(Tokens::default(), Add::add)
    }
}
