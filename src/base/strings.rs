//! Helpers for building messages: escaping, truncating, joining and suggesting names.

use super::without_escapes;

/// Only this much of a mistyped name is compared, which bounds the time that a comparison takes.
const MAX_TYPED_BYTES: usize = 128;
/// A name is suggested if its similarity, from 0 to 1, is at least this.
const MIN_SIMILARITY: f64 = 0.55;

/// Matches characters that move the cursor, reorder text or hide it. Besides the control characters,
/// these are the zero-width space, the line and paragraph separators, and the marks of direction.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes line breaks and other unsafe characters, so that `text` prints as one line and cannot
/// control a terminal. Tabs stay.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\t' && is_unsafe_to_print(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// Makes a line of a program's output safe to show, without its colours and line ending.
pub fn plain_line(line: &str) -> String {
    one_line(&without_escapes(line.trim_end_matches(['\n', '\r'])))
}

/// Returns the first `max_bytes` bytes of `text`, or fewer so as not to split a character.
pub fn byte_prefix(text: &str, max_bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(max_bytes))
        .unwrap_or(text)
}

/// Returns `text`. If it is longer than `max_bytes` bytes, it is cut to that and gets an ellipsis.
pub fn truncate(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", byte_prefix(text, max_bytes))
    }
}

/// Returns the candidate that `typed` most likely meant, or `None` if none is similar enough.
pub fn closest_match<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = byte_prefix(typed, MAX_TYPED_BYTES).to_lowercase();
    let mut best = None;
    let mut best_score = MIN_SIMILARITY;
    for candidate in candidates {
        let score = similarity(&typed, &candidate.to_lowercase());
        if score >= best_score {
            best = Some(candidate);
            best_score = score;
        }
    }
    best
}

/// Returns a score from 0 to 1, by edit distance. A candidate that contains what was typed scores
/// at least 0.6, which is enough to be suggested.
fn similarity(typed: &str, candidate: &str) -> f64 {
    let score = strsim::normalized_damerau_levenshtein(typed, candidate);
    if typed.len() > 1 && candidate.contains(typed) {
        0.6 + score * 0.4
    } else {
        score
    }
}

/// Returns `; did you mean X?`, or an empty string if no candidate is similar enough.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest_match(typed, candidates)
        .map(|name| format!("; did you mean {name}?"))
        .unwrap_or_default()
}

/// Returns the count and the noun, such as `1 line` or `2 lines`.
pub fn plural(count: usize, noun: impl std::fmt::Display) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}

/// Joins the words that are not empty with spaces. Each is escaped by [`one_line`].
pub fn join_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words: Vec<String> = words
        .into_iter()
        .map(|word| one_line(word.as_ref()))
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ")
}

/// Returns the label followed by its values, or an empty string if there are no values.
pub fn labelled<S: AsRef<str>>(label: &str, values: impl IntoIterator<Item = S>) -> String {
    let values = join_words(values);
    if values.is_empty() {
        String::new()
    } else {
        format!("{label} {values}")
    }
}

/// Joins the lines that are not empty, without a final newline.
pub fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns `text` if `condition` holds, and otherwise an empty string.
pub fn text_if(condition: bool, text: impl Into<String>) -> String {
    if condition {
        text.into()
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_leaves_no_way_to_forge_a_line() {
        assert_eq!(
            one_line("a\nb\r\x1b[2K\u{202e}é"),
            r"a\nb\r\u{1b}[2K\u{202e}é"
        );
    }

    #[test]
    fn plain_line_drops_colour_and_the_line_ending() {
        assert_eq!(plain_line("\x1b[31mred\x1b[0m\tx\r\n"), "red\tx");
    }

    #[test]
    fn truncate_ends_on_a_whole_character() {
        assert_eq!(truncate("aéb", 2), "a…");
    }

    #[test]
    fn nearest_finds_typos_and_substrings_but_not_unrelated_names() {
        let names = ["shop-api-1", "shop-web-1", "gateway"];
        assert_eq!(closest_match("gatewya", names), Some("gateway"));
        assert_eq!(closest_match("api", names), Some("shop-api-1"));
        assert_eq!(closest_match("postgres", names), None);
    }
}
