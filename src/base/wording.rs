//! Small pieces of text for a reader.

use super::without_escapes;

/// Characters that move the cursor, reorder text or hide it.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text as one line, in which nothing can pass for a line break or an escape code.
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

/// A line of a program's output without its colours, safe to show.
pub fn plain_line(line: &str) -> String {
    one_line(&without_escapes(line.trim_end_matches(['\n', '\r'])))
}

/// At most `limit` bytes of `text`, ending on a whole character.
pub fn byte_prefix(text: &str, limit: usize) -> &str {
    text.get(..text.floor_char_boundary(limit)).unwrap_or(text)
}

/// `text`, cut with an ellipsis when it is longer than `limit` bytes.
pub fn truncate(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!("{}…", byte_prefix(text, limit))
    }
}

/// The candidate that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = byte_prefix(typed, 128).to_lowercase();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&typed, &candidate);
        let is_part = typed.len() > 1 && candidate.contains(&typed);
        if is_part {
            0.6 + likeness * 0.4
        } else {
            likeness
        }
    };
    candidates
        .into_iter()
        .map(|candidate| (score(candidate), candidate))
        .filter(|(score, _)| *score >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// `; did you mean X?`, or nothing.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates)
        .map(|name| format!("; did you mean {name}?"))
        .unwrap_or_default()
}

pub fn plural(count: usize, noun: impl std::fmt::Display) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One line of the words that are not empty.
pub fn join_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words: Vec<String> = words
        .into_iter()
        .map(|word| one_line(word.as_ref()))
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ")
}

/// A label and its values, or nothing when there are none.
pub fn labelled<S: AsRef<str>>(label: &str, values: impl IntoIterator<Item = S>) -> String {
    let values = join_words(values);
    if values.is_empty() {
        values
    } else {
        format!("{label} {values}")
    }
}

/// The lines that are not empty.
pub fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// `text` if `condition` holds.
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
    fn plain_drops_colour_and_the_line_ending() {
        assert_eq!(plain_line("\x1b[31mred\x1b[0m\tx\r\n"), "red\tx");
    }

    #[test]
    fn cut_ends_on_a_whole_character() {
        assert_eq!(truncate("aéb", 2), "a…");
    }

    #[test]
    fn nearest_finds_typos_and_parts_but_not_strangers() {
        let names = ["shop-api-1", "shop-web-1", "gateway"];
        assert_eq!(nearest("gatewya", names), Some("gateway"));
        assert_eq!(nearest("api", names), Some("shop-api-1"));
        assert_eq!(nearest("postgres", names), None);
    }
}
