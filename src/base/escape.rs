//! Finds and removes a terminal's escape sequences: colours, cursor movements, titles and links.

use std::borrow::Cow;
use std::ops::Range;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Returns the byte range of each escape sequence in `line`. No range splits a UTF-8 character.
pub fn escape_ranges(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = offset + memchr::memchr(ESCAPE, line.get(offset..)?)?;
        let end = start + 1 + sequence_len(line.get(start + 1..)?);
        offset = end;
        Some(start..end)
    })
}

/// Returns how many of the bytes after an escape character belong to its sequence.
fn sequence_len(after_escape: &[u8]) -> usize {
    match after_escape {
        // An operating system command, such as a title or a link.
        [b']', rest @ ..] => 1 + os_command_len(rest),
        // A control sequence, such as a colour.
        [b'[', rest @ ..] => 1 + parameters_and_final_len(rest, b'?'),
        _ => parameters_and_final_len(after_escape, b'/'),
    }
}

/// A command ends with a bell, or before the next escape character.
fn os_command_len(command: &[u8]) -> usize {
    match memchr::memchr2(BELL, ESCAPE, command) {
        Some(end) if command.get(end) == Some(&BELL) => end + 1,
        Some(end) => end,
        // One that never ends is left as text, since it would swallow the rest of the line.
        None => 0,
    }
}

/// Counts the leading bytes from space up to `max_parameter_byte`, and the final byte after them.
fn parameters_and_final_len(bytes: &[u8], max_parameter_byte: u8) -> usize {
    let is_parameter = |byte: &&u8| (b' '..=max_parameter_byte).contains(*byte);
    let parameters_len = bytes.iter().take_while(is_parameter).count();
    match bytes.get(parameters_len) {
        Some(b'0'..=b'~') => parameters_len + 1,
        _ => parameters_len,
    }
}

/// Removes the escape sequences from `line`. It allocates only if there are any.
pub fn without_escapes(line: &str) -> Cow<'_, str> {
    let mut text = String::new();
    let mut rest_start = 0;
    for sequence in escape_ranges(line.as_bytes()) {
        text += line.get(rest_start..sequence.start).unwrap_or_default();
        rest_start = sequence.end;
    }
    match line.get(rest_start..) {
        Some(rest) if rest_start > 0 => Cow::Owned(text + rest),
        _ => Cow::Borrowed(line),
    }
}
