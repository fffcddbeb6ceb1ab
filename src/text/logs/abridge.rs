//! Cuts a long message down to its most informative words. IDs, paths and dumps are cut first.
//!
//! The message is split into pieces, and each piece gets a score. The result is the start of the
//! message plus one later excerpt, chosen so that their total score is the highest.

use std::ops::Range;

use super::hash::{Word, hash_word};
use super::vocabulary::{Meaning, Severity, is_http_status, meaning_of};
use crate::base::byte_prefix;

/// Marks the place where text was cut.
pub const ELLIPSIS: &str = "…";
const MAX_PIECE_BYTES: usize = 48;
/// A longer run of letters is an identifier from a program's code.
const MAX_WORD_LETTERS: usize = 14;
/// The score of a word that states an outcome, such as `failed`. Other words score their length.
const OUTCOME_SCORE: usize = 14;
/// A word this far into a message scores half as much as one at its start.
const HALF_SCORE_OFFSET: usize = 300;
/// Scores are multiplied by this, so that weighting them by offset keeps precision in integers.
const SCORE_SCALE: usize = 64;
/// Each cut costs as much as two bytes of a word at the start.
const CUT_PENALTY: usize = 2 * SCORE_SCALE;
const MIN_PADDING_BYTES: usize = 8;

/// Returns the start of `message` and its most informative excerpt after that. Together they take
/// at most `max_bytes`, not counting the ellipses. Words for which `is_common` holds score nothing.
pub fn abridge(message: &str, max_bytes: usize, is_common: impl Fn(Word) -> bool) -> String {
    let points = cut_points(message, &is_common);
    let mut kept = best_parts(message, &points, max_bytes);
    if kept.excerpt.start == kept.prefix_len {
        // Nothing is cut between the two.
        kept.prefix_len = kept.excerpt.end;
        kept.excerpt = 0..0;
    }

    let mut text = byte_prefix(message, kept.prefix_len).trim_end().to_owned();
    let reaches_end = kept.excerpt.end == message.len();
    let excerpt = message.get(kept.excerpt).unwrap_or_default().trim();
    if !excerpt.is_empty() {
        text += ELLIPSIS;
        text += excerpt;
    }
    if !reaches_end {
        text += ELLIPSIS;
    }
    text
}

/// Replaces each long run of spaces, dots or dashes, as used to line up a column, by an ellipsis.
pub fn without_padding(text: &str) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let after_run = rest.trim_start_matches(first);
        let run = rest.strip_suffix(after_run).unwrap_or(rest);
        let is_padding = run.len() >= MIN_PADDING_BYTES && " .-=_*#".contains(first);
        if is_padding {
            result.truncate(result.trim_end().len());
            result += ELLIPSIS;
            rest = after_run.trim_start();
        } else {
            result += run;
            rest = after_run;
        }
    }
    result
}

/// A place where a message may be cut.
struct CutPoint {
    offset: usize,
    /// The score of all text before this place.
    score_before: usize,
}

/// The two parts of a message that are kept.
struct KeptParts {
    prefix_len: usize,
    excerpt: Range<usize>,
}

/// Tries each prefix with each start of an excerpt, and makes the excerpt as long as fits. If
/// nothing scores, the result is a plain prefix.
fn best_parts(message: &str, points: &[CutPoint], max_bytes: usize) -> KeptParts {
    let mut best_score = 0;
    let mut best = KeptParts {
        prefix_len: message.floor_char_boundary(max_bytes),
        excerpt: 0..0,
    };
    for (index, prefix_end) in points.iter().enumerate().skip(1) {
        if prefix_end.offset > max_bytes {
            break;
        }
        let later_points = points.get(index..).unwrap_or_default();
        let mut possible_ends = later_points.iter().peekable();
        let mut end = prefix_end;
        for start in later_points {
            let fits = |end: &&CutPoint| prefix_end.offset + end.offset <= max_bytes + start.offset;
            while let Some(further) = possible_ends.next_if(fits) {
                end = further;
            }
            let mut penalty = 0;
            if start.offset > prefix_end.offset {
                penalty += CUT_PENALTY;
            }
            if end.offset < message.len() {
                penalty += CUT_PENALTY;
            }
            let score = (prefix_end.score_before + end.score_before)
                .saturating_sub(start.score_before + penalty);
            if score > best_score {
                best_score = score;
                best = KeptParts {
                    prefix_len: prefix_end.offset,
                    excerpt: start.offset..end.offset,
                };
            }
        }
    }
    best
}

/// Returns the start of the message and the end of each of its pieces.
fn cut_points(message: &str, is_common: &impl Fn(Word) -> bool) -> Vec<CutPoint> {
    let mut points = vec![CutPoint {
        offset: 0,
        score_before: 0,
    }];
    let mut offset = 0;
    let mut score_before = 0;
    while offset < message.len()
        && let Some(rest) = message.get(offset..)
    {
        let piece = first_piece(rest);
        let scaled_score = piece_score(piece, is_common) * SCORE_SCALE;
        score_before += scaled_score * HALF_SCORE_OFFSET / (HALF_SCORE_OFFSET + offset);
        offset += piece.len();
        points.push(CutPoint {
            offset,
            score_before,
        });
    }
    points
}

/// A piece ends after the first space or comma. If none is near, it ends after other punctuation.
fn first_piece(text: &str) -> &str {
    let longest = byte_prefix(text, MAX_PIECE_BYTES);
    let separator = longest
        .find([' ', ','])
        .or_else(|| longest.rfind(|c: char| c.is_ascii_punctuation()));
    match separator {
        Some(offset) => byte_prefix(longest, offset + 1),
        None => longest,
    }
}

fn piece_score(piece: &str, is_common: &impl Fn(Word) -> bool) -> usize {
    let is_separator = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"./_-".contains(c);
    let terms = piece.split(is_separator);
    terms.map(|term| term_score(term, is_common)).sum()
}

/// Scores a word, path, identifier or number. Words within a path or an identifier score less.
fn term_score(term: &str, is_common: &impl Fn(Word) -> bool) -> usize {
    let term = term.trim_end_matches('.');
    if states_outcome(term) {
        return OUTCOME_SCORE;
    }
    let is_word =
        term.len() <= MAX_WORD_LETTERS && term.bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_word || !term.is_ascii() {
        uncommon_word_bytes(term, is_common)
    } else if term.contains(|c: char| c.is_ascii_digit()) {
        1
    } else {
        uncommon_word_bytes(term, is_common) / 3
    }
}

fn states_outcome(term: &str) -> bool {
    match meaning_of(term) {
        Meaning::Failure | Meaning::Negation | Meaning::HttpMethod => true,
        Meaning::Level(level) if level > Severity::Plain => true,
        _ => term.parse().is_ok_and(is_http_status),
    }
}

/// Returns the total length of the uncommon words in `term`, with one separator for each.
fn uncommon_word_bytes(term: &str, is_common: &impl Fn(Word) -> bool) -> usize {
    term.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty() && !is_common(hash_word(word.as_bytes())))
        .map(|word| word.len() + 1)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_dumps_are_cut_before_words() {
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
            let short = abridge(&message, 34, |_| false);
            assert!(short.starts_with("api:") && short.contains(kept), "{short}");
            assert!(short.split(ELLIPSIS).all(|piece| message.contains(piece)));
        }
    }

    #[test]
    fn text_without_spaces_or_words_keeps_its_start_and_gets_an_ellipsis() {
        for message in ["é".repeat(200), "9".repeat(200), "+".repeat(200)] {
            let short = abridge(&message, 70, |_| false);
            assert!(
                short.starts_with(byte_prefix(&message, 40)) && short.contains(ELLIPSIS),
                "{short}"
            );
            assert!(short.replace(ELLIPSIS, "").len() <= 70);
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
