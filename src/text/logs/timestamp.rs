//! Finds the date and time that a program wrote near the start of its own log line.
//!
//! It looks for a time of day, `HH:MM:SS`, and takes the date-like words before it as the date.

use std::ops::Range;

use super::vocabulary::is_calendar_word;

/// A time that starts further into the line belongs to its message.
const SEARCH_BYTES: usize = 80;
const TIME_LEN: usize = "00:00:00".len();
/// As in `Sun Dec 04`.
const MAX_DATE_WORDS: usize = 3;
const YEAR_LEN: usize = "2000".len();

/// The byte offsets of a timestamp in its line. Each part starts where the one before it ends.
pub struct Timestamp {
    /// The date, with the separator after it. It may be empty.
    pub date: Range<usize>,
    /// The hours, minutes and seconds.
    pub time: Range<usize>,
    /// The offset after the fraction, the zone and any closing bracket.
    pub end: usize,
}

impl Timestamp {
    /// Returns the first timestamp near the start of `line`, if there is one.
    pub fn find(line: &str) -> Option<Self> {
        (0..line.len().min(SEARCH_BYTES))
            .filter(|offset| is_time_at(line.as_bytes(), *offset))
            .find_map(|time_start| Self::around_time(line, time_start))
    }

    /// Returns `None` if the time is part of a name.
    fn around_time(line: &str, time_start: usize) -> Option<Self> {
        let date_start = find_date_start(line.get(..time_start)?)?;
        let time_end = time_start + TIME_LEN;
        let rest = line
            .get(time_end..)?
            .trim_start_matches(|c: char| c.is_ascii_digit() || ".,:+-Z".contains(c))
            .trim_start_matches([']', '"', ',']);
        Some(Self {
            date: date_start..time_start,
            time: time_start..time_end,
            end: line.len() - rest.len(),
        })
    }
}

fn is_time_at(line: &[u8], offset: usize) -> bool {
    let Some(&[h0, h1, separator, m0, m1, second_separator, s0, s1]) =
        line.get(offset..offset + TIME_LEN)
    else {
        return false;
    };
    let has_time_digits =
        h0 <= b'2' && m0 <= b'5' && [h0, h1, m0, m1, s0, s1].iter().all(u8::is_ascii_digit);
    if !has_time_digits || separator != second_separator {
        return false;
    }
    match line.get(..offset).unwrap_or_default() {
        [.., b'0'..=b'9'] => false,
        // With dots it could be an address or a version, unless it follows a date: `03-04-09.08.07`.
        [.., b'-', _, _, b'-'] => matches!(separator, b':' | b'.'),
        _ => separator == b':',
    }
}

/// Returns the offset of the date that ends `before_time`, or its length if it has no date. Returns
/// `None` if something other than a date is attached to the time, as in a file name.
fn find_date_start(before_time: &str) -> Option<usize> {
    let (mut before_date, attached) = split_last_word(before_time);
    if !attached.is_empty() {
        return is_date_word(attached).then_some(before_date.len());
    }
    for _ in 0..MAX_DATE_WORDS {
        let (before_word, word) = split_last_word(before_date.trim_end_matches(' '));
        if !is_date_word(word) {
            break;
        }
        before_date = before_word;
        // A longer word is a whole date, such as `2025-03-04`.
        if word.len() > YEAR_LEN {
            break;
        }
    }
    Some(before_date.len())
}

/// Splits off the word that ends `text`. The word is empty if `text` ends with a space or bracket.
fn split_last_word(text: &str) -> (&str, &str) {
    let before = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-/.:_".contains(c));
    (before, text.get(before.len()..).unwrap_or_default())
}

/// Matches a word whose only letters are the names of months and days, or the `T` of RFC 3339.
fn is_date_word(word: &str) -> bool {
    let mut letter_runs = word.split(|c: char| !c.is_ascii_alphabetic());
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && letter_runs.all(|run| matches!(run, "" | "T") || is_calendar_word(run))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_splits_into_date_time_and_message() {
        for (line, date, rest) in [
            ("Mar  4 09:08:07 gate up", "Mar  4 ", " gate up"),
            ("node7 Mar 4 09:08:07 up", "Mar 4 ", " up"),
            ("[Tue Mar 04 09:08:07] up", "Tue Mar 04 ", " up"),
            ("7 2025-03-04 09:08:07,123 up", "2025-03-04 ", " up"),
            ("1:M 04 Mar 2025 09:08:07.1 up", "04 Mar 2025 ", " up"),
            (
                r#"{"t":"2025-03-04T09:08:07Z","a":1}"#,
                "2025-03-04T",
                r#"a":1}"#,
            ),
            ("- [04/Mar/2025:09:08:07 +0000]", "04/Mar/2025:", " +0000]"),
            ("2025-03-04-09.08.07.5 up", "2025-03-04-", " up"),
            (
                "a.log.2025-01-01_00:00:00 03-04 09:08:07 up",
                "03-04 ",
                " up",
            ),
            ("W0304 09:08:07.5 up", "", " up"),
            ("é 09:08:07 up", "", " up"),
        ] {
            let timestamp = Timestamp::find(line).unwrap();
            assert_eq!(&line[timestamp.date], date, "{line}");
            assert_eq!(line[timestamp.time].replace('.', ":"), "09:08:07");
            assert_eq!(&line[timestamp.end..], rest);
        }
    }

    #[test]
    fn addresses_and_late_times_are_not_timestamps() {
        let late = format!("{} at 09:08:07", "word ".repeat(20));
        for line in ["from 10.10.12.13", "v-10.20.30", "09:08", "", &late] {
            assert!(Timestamp::find(line).is_none(), "{line}");
        }
    }
}
