//! Private keys in PEM form, on one line or many.

use std::ops::Range;

use super::ascii::{at, is_base64, part};
use super::{PLACEHOLDER, ascii};

const BEGIN: &str = "-----BEGIN ";

/// Other services' lines may come between a key's, but a key that never ends must be given up.
const PATIENCE: u8 = 50;

/// The line widths of OpenSSL and OpenSSH.
const BODY_WIDTHS: [usize; 2] = [64, 70];

/// The block that earlier lines have opened.
#[derive(Clone, Copy, Default)]
pub enum Block {
    #[default]
    Outside,
    /// A certificate or public key.
    Public { patience: u8 },
    /// `column` is the width of the log prefix before the key's text.
    Private { column: usize, patience: u8 },
}

/// Reads the `BEGIN` marker at `start`: the block it leaves open, and key text on the same line.
pub fn begin(line: &[u8], start: usize) -> (Block, Option<Range<usize>>) {
    let label_start = start + BEGIN.len();
    let label_end = ascii::run_end(line, label_start, |b| {
        b.is_ascii_alphanumeric() || b == b' '
    });
    let label = part(line, &(label_start..label_end));
    if ascii::find(label, "PRIVATE KEY").is_none() && !label.starts_with(b"OpenVPN") {
        return (Block::Public { patience: PATIENCE }, None);
    }
    let body_start = ascii::run_end(line, label_end, |b| b == b'-');
    let mut end = body_start;
    while !ascii::from(line, end).starts_with(b"-----") && !b"\0\"'".contains(&at(line, end)) {
        end += 1;
    }
    let is_closed = at(line, end) == b'-';
    let end = ascii::run_start(line, end, |b| b == b'\\' || b == b' ');
    let body = body_start..end;
    let mut runs = part(line, &body).split(|&b| !is_base64(b));
    let has_key_text = runs.any(|run| run.len() >= if is_closed { 4 } else { 16 });
    let block = if is_closed || (has_key_text && end < line.len()) {
        Block::Outside
    } else {
        Block::Private {
            column: start,
            patience: PATIENCE,
        }
    };
    (block, has_key_text.then_some(body))
}

impl Block {
    /// Takes the next line and reports the key text in it.
    pub fn advance(&mut self, line: &[u8], found: &mut impl FnMut(Range<usize>)) {
        let last = last_run(line);
        let is_full_line = BODY_WIDTHS.contains(&last.len()) && is_random(part(line, &last));
        let patience = match self {
            Block::Outside => {
                // `--tail` may have cut the BEGIN line off.
                let lead = ascii::before(line, last.start);
                if is_full_line && matches!(lead, 0 | b' ' | b'\t' | b'"') {
                    *self = Block::Private {
                        column: last.start,
                        patience: 2,
                    };
                    found(last);
                }
                return;
            }
            Block::Public { patience } => {
                *patience = if is_full_line {
                    PATIENCE
                } else {
                    patience.saturating_sub(1)
                };
                *patience
            }
            Block::Private { column, patience } => {
                if is_full_line {
                    *column = last.start;
                }
                if report_key_text(line, *column, last, found) {
                    *patience = (*patience).max(2);
                } else if !line.ends_with(PLACEHOLDER.as_bytes()) {
                    *patience = patience.saturating_sub(1);
                }
                *patience
            }
        };
        if patience == 0 || ascii::find(line, "-----END ").is_some() {
            *self = Block::Outside;
        }
    }
}

/// The base64 run that ends the line, or the string that ends the line.
fn last_run(line: &[u8]) -> Range<usize> {
    let mut end = ascii::run_start(line, line.len(), |b| b" \"',}".contains(&b));
    if ascii::upto(line, end).ends_with(b"\\n") {
        end -= 2;
    }
    ascii::run_start(line, end, is_base64)..end
}

fn is_random(run: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| run.iter().filter(|b| class(b)).count();
    let padding_only_at_end = !ascii::upto(run, run.len().saturating_sub(2)).contains(&b'=');
    padding_only_at_end
        && count(u8::is_ascii_uppercase) * 6 >= run.len()
        && count(u8::is_ascii_lowercase) * 8 >= run.len()
}

/// Inside a key: long base64 runs anywhere, and a short one where the key's text is due.
fn report_key_text(
    line: &[u8],
    column: usize,
    last: Range<usize>,
    found: &mut impl FnMut(Range<usize>),
) -> bool {
    let mut any = false;
    let mut start = 0;
    while start < line.len() {
        let escape = usize::from(ascii::follows_escape(line, start + 1));
        let run = start + escape..ascii::run_end(line, start, is_base64);
        start = run.end + 1;
        let text = part(line, &run);
        let in_place = run.start == column || (run == last && run.start.abs_diff(column) <= 3);
        let fills_place = run == last || b"\"\\-".contains(&at(line, run.end));
        let is_word = ascii::from(text, 1).iter().all(u8::is_ascii_lowercase) && text.len() < 16;
        let is_padded = text.len().is_multiple_of(4) && text.ends_with(b"=") && run == last;
        if (in_place && fills_place && !is_word)
            || is_padded
            || (text.len() >= 24 && is_random(text))
        {
            found(run);
            any = true;
        }
    }
    any
}
