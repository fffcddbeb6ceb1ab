//! The comparisons of `sort -n` (numbers), `-h` (sizes with a unit) and `-V` (versions).

use std::cmp::Ordering;

use crate::text::filter::bytes::{is_blank, skip_while, split_at_most, split_while};

/// The units of `sort -h`, from the smallest to the largest.
const UNITS: &[u8] = b"KMGTPEZY";

/// Compares the numbers that two keys start with. A key that starts with none counts as 0.
pub fn compare_numbers(left: &[u8], right: &[u8]) -> Ordering {
    Decimal::parse_prefix(left).compare(&Decimal::parse_prefix(right))
}

/// Compares by the unit first and by the number second, so `1GB` sorts after `2000MB`.
pub fn compare_sizes(left: &[u8], right: &[u8], ignore_case: bool) -> Ordering {
    let left = Decimal::parse_prefix(left);
    let right = Decimal::parse_prefix(right);
    let by_unit = left
        .unit_rank(ignore_case)
        .cmp(&right.unit_rank(ignore_case));
    by_unit.then_with(|| left.compare(&right))
}

/// Compares in Debian's version order, with GNU's rules for dot files and file extensions.
pub fn compare_versions(left: &[u8], right: &[u8]) -> Ordering {
    dot_file_rank(left)
        .cmp(&dot_file_rank(right))
        .then_with(|| compare_segments(without_extensions(left), without_extensions(right)))
        .then_with(|| compare_segments(left, right))
}

/// A number that is stored as its digits, so that numbers of any length compare exactly.
struct Decimal<'a> {
    /// -1, 0 or 1.
    sign: i8,
    /// The digits before the point, without leading zeros.
    integer: &'a [u8],
    /// The digits after the point, without trailing zeros.
    fraction: &'a [u8],
    /// The byte after the number, which may be a unit.
    suffix: Option<u8>,
}

impl<'a> Decimal<'a> {
    /// Parses the number that `key` starts with, after any blanks.
    fn parse_prefix(key: &'a [u8]) -> Self {
        let signed = skip_while(key, is_blank);
        let is_negative = signed.starts_with(b"-");
        let unsigned = signed.strip_prefix(b"-").unwrap_or(signed);
        let (integer, after_integer) = split_integer(unsigned);
        let (mut fraction, rest) = match after_integer.strip_prefix(b".") {
            Some(after_point) => split_digits(after_point),
            None => (&[][..], after_integer),
        };
        while let Some(shorter) = fraction.strip_suffix(b"0") {
            fraction = shorter;
        }
        let sign = if integer.is_empty() && fraction.is_empty() {
            0
        } else if is_negative {
            -1
        } else {
            1
        };
        Self {
            sign,
            integer,
            fraction,
            suffix: rest.first().copied(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        if self.sign != other.sign {
            return self.sign.cmp(&other.sign);
        }
        let by_magnitude = compare_integers(self.integer, other.integer)
            .then_with(|| self.fraction.cmp(other.fraction));
        if self.sign < 0 {
            by_magnitude.reverse()
        } else {
            by_magnitude
        }
    }

    /// Returns 0 for no unit, 1 for `K`, 2 for `M` and so on, multiplied by the number's sign.
    fn unit_rank(&self, ignore_case: bool) -> i8 {
        let Some(mut suffix) = self.suffix else {
            return 0;
        };
        // `k` is the one unit that is always accepted in lower case.
        if ignore_case || suffix == b'k' {
            suffix = suffix.to_ascii_uppercase();
        }
        for (rank, &unit) in (1..).zip(UNITS) {
            if unit == suffix {
                return self.sign * rank;
            }
        }
        0
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    split_while(text, |byte| byte.is_ascii_digit())
}

/// Splits `text` into its leading digits, without leading zeros, and the rest.
fn split_integer(text: &[u8]) -> (&[u8], &[u8]) {
    split_digits(skip_while(text, |byte| byte == b'0'))
}

/// Compares two strings of digits that have no leading zeros.
fn compare_integers(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

/// The empty name, `.`, `..` and hidden files sort before all other names, in that order.
fn dot_file_rank(name: &[u8]) -> u8 {
    match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    }
}

/// Strips all file extensions, such as the `.tar.gz` of `app-1.2.tar.gz`.
fn without_extensions(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = memchr::memrchr(b'.', name) {
        let (stem, suffix) = split_at_most(name, dot);
        if !is_extension(suffix) {
            break;
        }
        name = stem;
    }
    name
}

/// Whether `suffix` is a dot, a letter, and then letters and digits. A tilde counts as a letter.
fn is_extension(suffix: &[u8]) -> bool {
    let [b'.', first, rest @ ..] = suffix else {
        return false;
    };
    let starts_with_letter = first.is_ascii_alphabetic() || *first == b'~';
    starts_with_letter
        && rest
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'~')
}

fn compare_segments(mut left: &[u8], mut right: &[u8]) -> Ordering {
    while !left.is_empty() || !right.is_empty() {
        let left_segment = Segment::read(&mut left);
        let right_segment = Segment::read(&mut right);
        let ordering = left_segment.compare(&right_segment);
        if ordering.is_ne() {
            return ordering;
        }
    }
    Ordering::Equal
}

/// A part of a version: text without digits, and then a number. Either may be empty.
/// The segments of `v1.20` are `v1` and `.20`.
struct Segment<'a> {
    text: &'a [u8],
    number: &'a [u8],
}

impl<'a> Segment<'a> {
    /// Reads the first segment of `version`, and advances `version` past it.
    fn read(version: &mut &'a [u8]) -> Self {
        let (text, after_text) = split_while(version, |byte| !byte.is_ascii_digit());
        let (number, rest) = split_integer(after_text);
        *version = rest;
        Self { text, number }
    }

    fn compare(&self, other: &Self) -> Ordering {
        text_ranks(self.text)
            .cmp(text_ranks(other.text))
            .then_with(|| compare_integers(self.number, other.number))
    }
}

/// Ranks each byte of `text`, and then its end. A tilde sorts before even the end of the text, and
/// letters sort before all other characters.
fn text_ranks(text: &[u8]) -> impl Iterator<Item = i16> {
    const TILDE: i16 = -1;
    const END_OF_TEXT: i16 = 0;
    const AFTER_LETTERS: i16 = 256;
    let rank = |&byte: &u8| match byte {
        b'~' => TILDE,
        b'a'..=b'z' | b'A'..=b'Z' => i16::from(byte),
        _ => AFTER_LETTERS + i16::from(byte),
    };
    text.iter().map(rank).chain([END_OF_TEXT])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(compare: impl Fn(&[u8], &[u8]) -> Ordering, keys: &[&str]) {
        for pair in keys.windows(2) {
            assert_eq!(
                compare(pair[0].as_bytes(), pair[1].as_bytes()),
                Ordering::Less,
                "{pair:?}"
            );
        }
    }

    #[test]
    fn numbers_of_any_length_compare_exactly() {
        assert_ascending(
            compare_numbers,
            &[
                "-10",
                "-9.5",
                "x",
                ".1",
                " 2",
                "99999999999999999998",
                "99999999999999999999",
            ],
        );
    }

    #[test]
    fn sizes_compare_by_unit_first() {
        assert_ascending(
            |left, right| compare_sizes(left, right, false),
            &["0GB", "900B", "1.5kB", "2000MB", "1GB"],
        );
    }

    #[test]
    fn versions_compare_segment_by_segment() {
        assert_ascending(
            compare_versions,
            &[
                "", "1.2~rc1", "1.2", "1.2.tar", "1.2a", "1.2-1", "1.10", "latest",
            ],
        );
    }
}
