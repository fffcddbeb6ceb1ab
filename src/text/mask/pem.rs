//! Finds private keys in PEM form, on one line or on many.
//!
//! In a log, each line of a key may have a prefix, and other services' lines may come between
//! them. So only the base64 text is masked, and a block is abandoned after too many other lines.

use std::ops::Range;

use super::PLACEHOLDER;
use super::ascii::{self, byte_at, is_base64, slice};

const BEGIN_MARKER: &str = "-----BEGIN ";

/// After this many other lines, a block without an `END` marker is abandoned.
const MAX_OTHER_LINES: u8 = 50;

/// After a line of key text, at least this many more lines are examined.
const MIN_LINES_AFTER_KEY_TEXT: u8 = 2;

/// The line widths that OpenSSL and OpenSSH write.
const BODY_WIDTHS: [usize; 2] = [64, 70];

/// The block that earlier lines have opened. It is abandoned when `lines_left` reaches zero.
#[derive(Clone, Copy, Default)]
pub enum Block {
    #[default]
    Outside,
    /// A certificate or a public key.
    Public { lines_left: u8 },
    /// A private key. `column` is the width of the log prefix before the key's text.
    Private { column: usize, lines_left: u8 },
}

/// What a `BEGIN` marker and the rest of its line hold.
pub struct BeginMarker {
    /// The block that is open at the end of the line.
    pub block: Block,
    /// The text of a private key on the same line.
    pub key_text: Option<Range<usize>>,
}

/// Reads the `BEGIN` marker at `start`.
pub fn read_begin_marker(line: &[u8], start: usize) -> BeginMarker {
    let label_start = start + BEGIN_MARKER.len();
    let label_end = ascii::run_end(line, label_start, |byte| {
        byte.is_ascii_alphanumeric() || byte == b' '
    });
    let label = slice(line, &(label_start..label_end));
    if !ascii::contains(label, "PRIVATE KEY") && !label.starts_with(b"OpenVPN") {
        return BeginMarker {
            block: Block::Public {
                lines_left: MAX_OTHER_LINES,
            },
            key_text: None,
        };
    }

    // The body ends at the next marker, at a quote or with the line.
    let body_start = ascii::run_end(line, label_end, |byte| byte == b'-');
    let mut end = body_start;
    while !ascii::slice_from(line, end).starts_with(b"-----")
        && !b"\0\"'".contains(&byte_at(line, end))
    {
        end += 1;
    }
    let has_end_marker = byte_at(line, end) == b'-';
    let body = body_start..ascii::run_start(line, end, |byte| byte == b'\\' || byte == b' ');

    let min_run_len = if has_end_marker { 4 } else { 16 };
    let has_key_text = slice(line, &body)
        .split(|&byte| !is_base64(byte))
        .any(|run| run.len() >= min_run_len);
    let block = if has_end_marker || (has_key_text && body.end < line.len()) {
        Block::Outside
    } else {
        Block::Private {
            column: start,
            lines_left: MAX_OTHER_LINES,
        }
    };
    BeginMarker {
        block,
        key_text: has_key_text.then_some(body),
    }
}

impl Block {
    /// Reads the next line and reports the text of a private key in it.
    pub fn advance(&mut self, line: &[u8], report: &mut impl FnMut(Range<usize>)) {
        let last_run = last_base64_run(line);
        let is_full_line =
            BODY_WIDTHS.contains(&last_run.len()) && is_random_base64(slice(line, &last_run));
        let lines_left = match self {
            Block::Outside => {
                // `--tail` may have cut off the `BEGIN` line.
                if is_full_line
                    && matches!(
                        ascii::byte_before(line, last_run.start),
                        0 | b' ' | b'\t' | b'"'
                    )
                {
                    *self = Block::Private {
                        column: last_run.start,
                        lines_left: MIN_LINES_AFTER_KEY_TEXT,
                    };
                    report(last_run);
                }
                return;
            }
            Block::Public { lines_left } => {
                *lines_left = if is_full_line {
                    MAX_OTHER_LINES
                } else {
                    lines_left.saturating_sub(1)
                };
                *lines_left
            }
            Block::Private { column, lines_left } => {
                if is_full_line {
                    *column = last_run.start;
                }
                let is_already_masked = line.ends_with(PLACEHOLDER.as_bytes());
                if report_key_text(line, *column, last_run, report) {
                    *lines_left = (*lines_left).max(MIN_LINES_AFTER_KEY_TEXT);
                } else if !is_already_masked {
                    *lines_left = lines_left.saturating_sub(1);
                }
                *lines_left
            }
        };
        if lines_left == 0 || ascii::contains(line, "-----END ") {
            *self = Block::Outside;
        }
    }
}

/// Returns the base64 run at the end of the line, or at the end of the string that ends the line.
fn last_base64_run(line: &[u8]) -> Range<usize> {
    let text = ascii::trim_end(line, |byte| b" \"',}".contains(&byte));
    let end = text.strip_suffix(b"\\n").unwrap_or(text).len();
    ascii::run_start(line, end, is_base64)..end
}

/// Whether a base64 run has enough letters of both cases to encode random bytes.
fn is_random_base64(run: &[u8]) -> bool {
    let count = |accept: fn(&u8) -> bool| run.iter().copied().filter(accept).count();
    let has_inner_padding = ascii::slice_to(run, run.len().saturating_sub(2)).contains(&b'=');
    !has_inner_padding
        && count(u8::is_ascii_uppercase) * 6 >= run.len()
        && count(u8::is_ascii_lowercase) * 8 >= run.len()
}

/// Reports the key text on a line inside a private key, and returns whether there was any.
///
/// A long random run counts anywhere. A short one counts if it is padded or starts at `column`.
fn report_key_text(
    line: &[u8],
    column: usize,
    last_run: Range<usize>,
    report: &mut impl FnMut(Range<usize>),
) -> bool {
    let mut has_key_text = false;
    let mut position = 0;
    while position < line.len() {
        // The `n` of a `\n` is not part of the run.
        let start = if ascii::follows_escape(line, position + 1) {
            position + 1
        } else {
            position
        };
        let run = start..ascii::run_end(line, position, is_base64);
        position = run.end + 1;

        let text = slice(line, &run);
        let is_last = run == last_run;
        // The width of a log prefix may vary a little.
        let is_in_column = run.start == column || (is_last && run.start.abs_diff(column) <= 3);
        let ends_text = is_last || b"\"\\-".contains(&byte_at(line, run.end));
        let is_word = ascii::slice_from(text, 1)
            .iter()
            .all(u8::is_ascii_lowercase)
            && text.len() < 16;
        let is_padded = is_last && text.len().is_multiple_of(4) && text.ends_with(b"=");
        if (is_in_column && ends_text && !is_word)
            || is_padded
            || (text.len() >= 24 && is_random_base64(text))
        {
            report(run);
            has_key_text = true;
        }
    }
    has_key_text
}
