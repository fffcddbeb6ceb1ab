//! Cleans, cuts and measures the text of a log line.

use std::borrow::Cow;

use crate::base::{byte_prefix, without_escapes};

/// The space that is reserved for ` [N bytes cut] `.
const CUT_MARKER_BYTES: usize = 32;
const DELETE: u8 = 0x7f;

/// Removes colour codes and other terminal controls. Tabs and carriage returns stay.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    // Unlike `any`, this has no early exit, so the compiler can vectorize it.
    let has_controls = text
        .bytes()
        .fold(false, |found, byte| found | is_control(byte));
    if !has_controls {
        return Cow::Borrowed(text);
    }
    let mut clean = without_escapes(text).into_owned();
    clean.retain(|c| !u8::try_from(c).is_ok_and(is_control));
    Cow::Owned(clean)
}

fn is_control(byte: u8) -> bool {
    (byte < b' ' && byte != b'\t' && byte != b'\r') || byte == DELETE
}

/// Appends `text` to `out`. If it is longer than `max_bytes`, its middle is replaced by a marker
/// that counts the missing bytes. `full_len` is the text's length before any earlier cut, so that
/// the count stays true.
pub fn push_clipped(out: &mut String, text: &str, full_len: usize, max_bytes: usize) {
    if text.len() <= max_bytes {
        out.push_str(text);
        return;
    }
    let kept_bytes = max_bytes.saturating_sub(CUT_MARKER_BYTES);
    let tail_bytes = kept_bytes / 3;
    let head = byte_prefix(text, kept_bytes - tail_bytes);
    let tail_start = text.ceil_char_boundary(text.len() - tail_bytes);
    let tail = text.get(tail_start..).unwrap_or_default();
    let cut_bytes = full_len.max(text.len()) - head.len() - tail.len();
    out.push_str(head);
    out.push_str(&format!(" [{cut_bytes} bytes cut] "));
    out.push_str(tail);
}

/// Returns `text`, with a marker in place of its middle if it is longer than `max_bytes`.
pub fn truncate_middle(text: &str, max_bytes: usize) -> String {
    let mut out = String::new();
    push_clipped(&mut out, text, text.len(), max_bytes);
    out
}

/// Estimates how many tokens a language model needs for `text`. The length alone is a poor guide,
/// since digits cost about three times as much as letters.
pub fn estimate_tokens(text: &str) -> usize {
    text.as_bytes()
        .chunk_by(|left, right| bytes_per_token(left) == bytes_per_token(right))
        // A single space is part of the next token.
        .filter(|run| run != b" ")
        .map(|run| run.len().div_ceil(run.first().map_or(1, bytes_per_token)))
        .sum()
}

/// Returns how many bytes of this type fit in one token.
fn bytes_per_token(byte: &u8) -> usize {
    match byte {
        b'0'..=b'9' => 3,
        b'a'..=b'z' | b'A'..=b'Z' => 8,
        _ => 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_are_removed_and_text_stays() {
        for (raw, clean) in [
            ("\x1b[1;31mERROR\x1b[0m é\tx", "ERROR é\tx"),
            ("\x1b[2K\x1b[?25lstep\x1b(B", "step"),
            ("\x1b]0;title\x07a\x1b]8;;url\x1b\\b", "ab"),
            ("a\0b\x1b", "ab"),
            ("\x1b[é", "é"),
            ("\x1b]unended", "unended"),
        ] {
            assert_eq!(without_controls(raw), clean);
        }
    }

    #[test]
    fn a_second_cut_counts_from_the_original() {
        let original = format!("start{}end", "é".repeat(5000));
        let mut twice = String::new();
        push_clipped(
            &mut twice,
            &truncate_middle(&original, 1000),
            original.len(),
            100,
        );
        assert_eq!(twice, truncate_middle(&original, 100));
        assert!(twice.len() <= 100 && twice.starts_with("start") && twice.ends_with("end"));
    }
}
