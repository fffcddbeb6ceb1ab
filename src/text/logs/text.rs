//! Cleaning, cutting and measuring the text of a line.

use std::borrow::Cow;

use crate::base::{byte_prefix, without_escapes};

/// Drops colour codes and other terminal controls. Tabs and carriage returns stay.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    // No early exit, so that the loop is vectorized.
    let has_controls = text.bytes().fold(false, |any, byte| any | is_control(byte));
    if !has_controls {
        return Cow::Borrowed(text);
    }
    let mut clean = without_escapes(text).into_owned();
    clean.retain(|c| !u8::try_from(c).is_ok_and(is_control));
    Cow::Owned(clean)
}

fn is_control(byte: u8) -> bool {
    (byte < b' ' && byte != b'\t' && byte != b'\r') || byte == 0x7f
}

/// Appends `text`, less its middle if it is longer than `limit`. `full_len` is the length before
/// any earlier cut, so that the count stays true.
pub fn push_clipped(out: &mut String, text: &str, full_len: usize, limit: usize) {
    const MARKER_LEN: usize = 32;
    if text.len() <= limit {
        out.push_str(text);
        return;
    }
    let room = limit.saturating_sub(MARKER_LEN);
    let head = byte_prefix(text, room - room / 3);
    let tail = text
        .get(text.ceil_char_boundary(text.len() - room / 3)..)
        .unwrap_or_default();
    let cut = full_len.max(text.len()) - head.len() - tail.len();
    out.push_str(head);
    out.push_str(&format!(" [{cut} bytes cut] "));
    out.push_str(tail);
}

pub fn clipped(text: &str, limit: usize) -> String {
    let mut out = String::new();
    push_clipped(&mut out, text, text.len(), limit);
    out
}

/// A guess at a model's token count. Bytes are a poor guide: digits cost three times as much as prose.
pub fn estimate_tokens(text: &str) -> usize {
    let bytes_per_token = |byte: &u8| match byte {
        b'0'..=b'9' => 3,
        b'a'..=b'z' | b'A'..=b'Z' => 8,
        _ => 2,
    };
    text.as_bytes()
        .chunk_by(|a, b| bytes_per_token(a) == bytes_per_token(b))
        .filter(|run| run != b" ")
        .map(|run| run.len().div_ceil(run.first().map_or(1, bytes_per_token)))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_go_and_text_stays() {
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
        push_clipped(&mut twice, &clipped(&original, 1000), original.len(), 100);
        assert_eq!(twice, clipped(&original, 100));
        assert!(twice.len() <= 100 && twice.starts_with("start") && twice.ends_with("end"));
    }
}
