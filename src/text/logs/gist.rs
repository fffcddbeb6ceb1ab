//! Cuts a long message down to its words. IDs, paths and dumps go first.

use super::vocabulary::{Meaning, Severity, VOCABULARY, Word, is_http_status, word};
use crate::base::byte_prefix;

pub const CUT: &str = "…";
const PIECE_BYTES: usize = 48;
/// A longer run of letters is a name from a program's code.
const WORD_LETTERS: usize = 14;
/// What says how a thing went, in bytes of ordinary words.
const OUTCOME_WORTH: usize = 14;
/// A word so far into a message is worth half of one at its start.
const HALF_WORTH_BYTES: usize = 300;
/// The worth of one byte of a word at the start.
const FULL_WORTH: usize = 64;
const CUT_WORTH: usize = 2 * FULL_WORTH;
const PADDING_BYTES: usize = 8;

/// The start of `message` and the stretch after it that says most, together within `limit` bytes.
pub fn gist(message: &str, limit: usize, is_usual: impl Fn(Word) -> bool) -> String {
    let marks = marks(message, |piece| worth(piece, &is_usual));
    let starts = marks.iter().enumerate().skip(1);
    let mut best = (0, message.floor_char_boundary(limit), 0..0);
    for (index, start) in starts.take_while(|(_, start)| start.at <= limit) {
        let later = marks.get(index..).unwrap_or_default();
        let mut ends = later.iter().peekable();
        let mut to = start;
        for from in later {
            while let Some(end) = ends.next_if(|end| start.at + end.at <= limit + from.at) {
                to = end;
            }
            let cuts = usize::from(from.at > start.at) + usize::from(to.at < message.len());
            let worth = (start.worth + to.worth).saturating_sub(from.worth + cuts * CUT_WORTH);
            if worth > best.0 {
                best = (worth, start.at, from.at..to.at);
            }
        }
    }
    let (_, mut start_len, mut stretch) = best;
    if stretch.start == start_len {
        (start_len, stretch) = (stretch.end, 0..0);
    }
    let mut pieces = vec![byte_prefix(message, start_len).trim_end()];
    let reaches_end = stretch.end == message.len();
    pieces.extend(
        message
            .get(stretch)
            .map(str::trim)
            .filter(|text| !text.is_empty()),
    );
    pieces.extend((!reaches_end).then_some(""));
    pieces.join(CUT).trim_end().to_owned()
}

/// Cuts each long run of spaces or dots that lines up a column.
pub fn without_padding(text: &str) -> String {
    let mut short = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let after = rest.trim_start_matches(first);
        let run = rest.strip_suffix(after).unwrap_or(rest);
        let is_padding = run.len() >= PADDING_BYTES && " .-=_*#".contains(first);
        if is_padding {
            short.truncate(short.trim_end().len());
            short += CUT;
            rest = after.trim_start();
        } else {
            short += run;
            rest = after;
        }
    }
    short
}

/// A place to cut, and the worth of all that comes before it.
struct Mark {
    at: usize,
    worth: usize,
}

fn marks(message: &str, worth: impl Fn(&str) -> usize) -> Vec<Mark> {
    let mut marks = vec![Mark { at: 0, worth: 0 }];
    let (mut at, mut sum) = (0, 0);
    while let Some(rest) = message.get(at..).filter(|rest| !rest.is_empty()) {
        let most = byte_prefix(rest, PIECE_BYTES);
        let gap = most.find([' ', ',']);
        let mark = gap.or_else(|| most.rfind(|c: char| c.is_ascii_punctuation()));
        let piece = mark.map_or(most, |mark| byte_prefix(most, mark + 1));
        sum += worth(piece) * FULL_WORTH * HALF_WORTH_BYTES / (HALF_WORTH_BYTES + at);
        at += piece.len();
        marks.push(Mark { at, worth: sum });
    }
    marks
}

/// The bytes of the words in `piece`. Those within a path or a name count less, and usual ones not at all.
fn worth(piece: &str, is_usual: impl Fn(Word) -> bool) -> usize {
    let letters = |text: &str| {
        let words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic());
        let telling = words.filter(|it| !it.is_empty() && !is_usual(word(it.as_bytes())));
        telling.map(|it| it.len() + 1).sum()
    };
    let worth = |part: &str| {
        let text = part.trim_end_matches('.');
        let is_word = text.len() <= WORD_LETTERS && text.bytes().all(|it| it.is_ascii_alphabetic());
        match VOCABULARY.meaning(word(text.as_bytes())) {
            Meaning::Failure | Meaning::Negation | Meaning::Method => OUTCOME_WORTH,
            Meaning::Level(level) if level > Severity::Plain => OUTCOME_WORTH,
            _ if text.parse().is_ok_and(is_http_status) => OUTCOME_WORTH,
            _ if is_word || !text.is_ascii() => letters(text),
            _ if text.contains(|c: char| c.is_ascii_digit()) => 1,
            _ => letters(text) / 3,
        }
    };
    let is_gap = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"./_-".contains(c);
    piece.split(is_gap).map(worth).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_dumps_go_before_words() {
        let ids = "7f3a9c1e40b2 ".repeat(12);
        for (message, kept) in [
            (
                format!("api: {ids}could not reach the vault"),
                "…could not reach the vault",
            ),
            (
                format!("api: upload failed, dump follows {ids}"),
                "api: upload failed, dump follows",
            ),
            (format!("api: {ids}access denied {ids}"), "access denied"),
        ] {
            let short = gist(&message, 34, |_| false);
            assert!(short.starts_with("api:") && short.contains(kept), "{short}");
            assert!(short.split(CUT).all(|piece| message.contains(piece)));
        }
    }

    #[test]
    fn text_with_no_gaps_or_words_keeps_its_start_and_a_mark() {
        for message in ["é".repeat(200), "9".repeat(200), "+".repeat(200)] {
            let short = gist(&message, 70, |_| false);
            assert!(
                short.starts_with(byte_prefix(&message, 40)) && short.contains(CUT),
                "{short}"
            );
            assert!(short.replace(CUT, "").len() <= 70);
        }
    }

    #[test]
    fn only_long_runs_are_padding() {
        assert_eq!(without_padding("mode ..........1          on"), "mode…1…on");
        assert_eq!(
            without_padding("wait...  0000000000"),
            "wait...  0000000000"
        );
    }
}
