//! The orders of `sort -n`, `-h` and `-V`.

use std::cmp::Ordering;

use super::stage::{is_blank, split_at_most, split_while};

/// The number that a key begins with, kept as digits so that any length compares exactly.
struct Decimal<'a> {
    /// -1, 0 or 1.
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    unit: Option<u8>,
}

impl<'a> Decimal<'a> {
    fn leading(key: &'a [u8]) -> Self {
        let signed = split_while(key, is_blank).1;
        let unsigned = signed.strip_prefix(b"-").unwrap_or(signed);
        let (whole, rest) = split_digits(split_while(unsigned, |b| b == b'0').1);
        let (mut fraction, rest) = rest
            .strip_prefix(b".")
            .map_or((&[][..], rest), split_digits);
        while let Some(shorter) = fraction.strip_suffix(b"0") {
            fraction = shorter;
        }
        let sign = match (whole, fraction) {
            ([], []) => 0,
            _ if unsigned.len() < signed.len() => -1,
            _ => 1,
        };
        Self {
            sign,
            whole,
            fraction,
            unit: rest.first().copied(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = |number: &Self| (number.whole.len(), number.whole, number.fraction);
        let by_size = size(self).cmp(&size(other));
        self.sign.cmp(&other.sign).then(if self.sign < 0 {
            by_size.reverse()
        } else {
            by_size
        })
    }

    fn magnitude(&self, folds_case: bool) -> i8 {
        let unit = self.unit.map(|unit| {
            if folds_case || unit == b'k' {
                unit.to_ascii_uppercase()
            } else {
                unit
            }
        });
        let power = (1..)
            .zip(b"KMGTPEZY")
            .find(|&(_, &letter)| Some(letter) == unit);
        self.sign * power.map_or(0, |(power, _)| power)
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    split_while(text, |b| b.is_ascii_digit())
}

pub fn numeric(left: &[u8], right: &[u8]) -> Ordering {
    Decimal::leading(left).compare(&Decimal::leading(right))
}

/// By unit first, so `1GB` follows `2000MB`.
pub fn human(left: &[u8], right: &[u8], folds_case: bool) -> Ordering {
    let (left, right) = (Decimal::leading(left), Decimal::leading(right));
    let by_unit = left.magnitude(folds_case).cmp(&right.magnitude(folds_case));
    by_unit.then_with(|| left.compare(&right))
}

/// Debian's version order, with GNU's rules for dot files and file extensions.
pub fn version(left: &[u8], right: &[u8]) -> Ordering {
    let class = |name: &[u8]| match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    };
    class(left)
        .cmp(&class(right))
        .then_with(|| by_runs(without_extensions(left), without_extensions(right)))
        .then_with(|| by_runs(left, right))
}

fn without_extensions(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = memchr::memrchr(b'.', name) {
        let (stem, extension) = split_at_most(name, dot);
        let is_extension = matches!(extension, [_, first, rest @ ..]
            if (first.is_ascii_alphabetic() || *first == b'~')
                && rest.iter().all(|&b| b.is_ascii_alphanumeric() || b == b'~'));
        if !is_extension {
            break;
        }
        name = stem;
    }
    name
}

/// Compares alternating runs of other text and of digits.
fn by_runs(mut left: &[u8], mut right: &[u8]) -> Ordering {
    while !left.is_empty() || !right.is_empty() {
        let (left_text, left_number, left_rest) = next_runs(left);
        let (right_text, right_number, right_rest) = next_runs(right);
        let order = text_ranks(left_text)
            .cmp(text_ranks(right_text))
            .then((left_number.len(), left_number).cmp(&(right_number.len(), right_number)));
        if order.is_ne() {
            return order;
        }
        (left, right) = (left_rest, right_rest);
    }
    Ordering::Equal
}

fn next_runs(name: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let (text, rest) = split_while(name, |b| !b.is_ascii_digit());
    let (number, rest) = split_digits(split_while(rest, |b| b == b'0').1);
    (text, number, rest)
}

/// A tilde comes before even the end of the text, and letters before all other characters.
fn text_ranks(text: &[u8]) -> impl Iterator<Item = i16> {
    let rank = |&byte: &u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i16::from(byte),
        _ => i16::from(byte) + 256,
    };
    text.iter().map(rank).chain([0])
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
            numeric,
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
            |a, b| human(a, b, false),
            &["0GB", "900B", "1.5kB", "2000MB", "1GB"],
        );
    }

    #[test]
    fn versions_compare_run_by_run() {
        assert_ascending(
            version,
            &[
                "", "1.2~rc1", "1.2", "1.2.tar", "1.2a", "1.2-1", "1.10", "latest",
            ],
        );
    }
}
