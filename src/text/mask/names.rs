//! The names of Docker's objects, which must stay as they can be typed.

use std::collections::BTreeSet;
use std::ops::Range;

use super::ascii::{is_name, part};
use super::look::{Look, look};
use super::{ascii, keys};

/// The longest name that Docker takes.
const LONGEST: usize = 255;

#[derive(Clone, Default, PartialEq)]
pub struct Names(pub BTreeSet<Vec<u8>>);

impl Names {
    /// An image's name counts whole and by its parts, since answers shorten it.
    pub fn learn(&mut self, name: &str) {
        let name = name.trim_start_matches('/').as_bytes();
        let parts = name.split(|&b| !is_name(b)).chain([name]);
        self.0
            .extend(parts.filter(|part| !part.is_empty()).map(<[u8]>::to_vec));
    }

    /// Whether `range` lies in a name. Compose adds to the end of a project's name to make others.
    pub fn hold(&self, line: &[u8], range: &Range<usize>) -> bool {
        let word = around(line, range, is_name);
        let mut ends =
            (range.end..=word.end).filter(|&end| !ascii::at(line, end).is_ascii_alphanumeric());
        range.len() <= LONGEST && ends.any(|end| self.0.contains(part(line, &(word.start..end))))
            || self.0.contains(part(line, range))
    }

    /// Whether what looks like a key and its value is a name and what follows it, as in
    /// the image `password:v2`, the mount `app_secret:/data` or `shop-token: exited`.
    pub fn precede(&self, line: &[u8], value: &Range<usize>) -> bool {
        let colon = value
            .start
            .saturating_sub(1 + usize::from(ascii::before(line, value.start) == b' '));
        let key = part(line, &around(line, &(colon..colon), is_name));
        let image = around(line, &(colon..value.end), |b| is_name(b) || b == b'/');
        let is_object = || {
            keys::is_compound(key) && self.0.contains(key) && look(part(line, value)) <= Look::Words
        };
        ascii::at(line, colon) == b':' && (self.0.contains(part(line, &image)) || is_object())
    }
}

/// `range`, widened over the accepted bytes on both sides as far as a name can reach.
fn around(line: &[u8], range: &Range<usize>, accept: fn(u8) -> bool) -> Range<usize> {
    let first = range.start.saturating_sub(LONGEST);
    let start = first + ascii::run_start(ascii::from(line, first), range.start - first, accept);
    start..ascii::run_end(ascii::upto(line, range.end + LONGEST), range.end, accept)
}
