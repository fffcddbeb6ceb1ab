//! The names of Docker objects. They are not masked, because the reader must be able to type them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::ascii::{self, byte_at, is_name_byte, slice};
use super::keys;
use super::value_class::{ValueClass, classify};

/// The longest name that Docker accepts.
const MAX_NAME_LEN: usize = 255;

#[derive(Clone, Default, PartialEq)]
pub struct ObjectNames {
    names: BTreeSet<Vec<u8>>,
}

impl ObjectNames {
    /// Adds a name. Each part of an image's name is added too, since output may shorten the name.
    pub fn learn(&mut self, name: &str) {
        let name = name.trim_start_matches('/').as_bytes();
        for part in name.split(|&byte| !is_name_byte(byte)).chain([name]) {
            if !part.is_empty() {
                self.names.insert(part.to_vec());
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.names.extend(other.names);
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.names.contains(name)
    }

    /// Whether `range` of the line lies inside a name.
    ///
    /// The name may have a suffix, because Compose appends to a project's name to make other names.
    pub fn covers(&self, line: &[u8], range: &Range<usize>) -> bool {
        let word = widen(line, range, is_name_byte);
        let is_inside_name = range.len() <= MAX_NAME_LEN
            && (range.end..=word.end)
                .filter(|&end| !byte_at(line, end).is_ascii_alphanumeric())
                .any(|end| self.contains(slice(line, &(word.start..end))));
        is_inside_name || self.contains(slice(line, range))
    }

    /// Whether the text that was taken for the key of `value` is in fact an object's name, as in
    /// the image `password:v2`, the mount `app_secret:/data` or the status `shop-token: exited`.
    pub fn is_mistaken_for_key(&self, line: &[u8], value: &Range<usize>) -> bool {
        let separator_len = if ascii::byte_before(line, value.start) == b' ' {
            2
        } else {
            1
        };
        let colon = value.start.saturating_sub(separator_len);
        if byte_at(line, colon) != b':' {
            return false;
        }
        let image = widen(line, &(colon..value.end), |byte| {
            is_name_byte(byte) || byte == b'/'
        });
        if self.contains(slice(line, &image)) {
            return true;
        }
        let key = slice(line, &widen(line, &(colon..colon), is_name_byte));
        keys::is_compound(key)
            && self.contains(key)
            && classify(slice(line, value)) <= ValueClass::Words
    }
}

/// Extends `range` over the accepted bytes on both sides, by at most the length of a name.
fn widen(line: &[u8], range: &Range<usize>, accept: fn(u8) -> bool) -> Range<usize> {
    let min_start = range.start.saturating_sub(MAX_NAME_LEN);
    let window = ascii::slice_from(line, min_start);
    let start = min_start + ascii::run_start(window, range.start - min_start, accept);
    let end = ascii::run_end(
        ascii::slice_to(line, range.end + MAX_NAME_LEN),
        range.end,
        accept,
    );
    start..end
}
