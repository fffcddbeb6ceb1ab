//! The fast hashes by which words and lines are compared.
//!
//! They have no random seed, so that the same log always gives the same digest.

/// The case-insensitive hash of a word.
pub type Word = u32;

/// The first fractional digits of pi. They keep an input of zero from hashing to zero.
const OFFSET: u64 = 0x243f_6a88_85a3_08d3;
/// 2^64 divided by the golden ratio, the usual factor of a multiplicative hash.
const MULTIPLIER: u128 = 0x9e37_79b9_7f4a_7c15;
/// Setting this bit turns an ASCII letter to lower case.
const LOWER_CASE_BIT: u8 = 0x20;

pub fn hash_word(text: &[u8]) -> Word {
    let folded = text.iter().fold(0u64, |hash, byte| {
        hash.rotate_left(7) ^ u64::from(byte | LOWER_CASE_BIT)
    });
    to_word(mix(text.len() as u64, folded))
}

/// Combines a hash with one more value.
pub fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash.rotate_left(32) ^ value ^ OFFSET) * MULTIPLIER;
    (product >> 64) as u64 ^ product as u64
}

/// Folds a 64-bit hash to the size of a word's hash.
pub fn to_word(hash: u64) -> Word {
    (hash >> 32) as Word ^ hash as Word
}
