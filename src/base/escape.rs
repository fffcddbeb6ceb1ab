//! A terminal's escape codes: colours, cursor movements, titles and links.

use std::borrow::Cow;
use std::ops::Range;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Where the codes of a line are. Each starts and ends between two characters.
pub fn escapes(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + memchr::memchr(ESCAPE, line.get(from..)?)?;
        from = start + 1 + length(line.get(start + 1..)?);
        Some(start..from)
    })
}

/// Of what follows the escape character.
fn length(code: &[u8]) -> usize {
    let (opener, last_parameter) = match code {
        // One that never ends would swallow the line.
        [b']', rest @ ..] => {
            let end = memchr::memchr2(BELL, ESCAPE, rest);
            return 1 + end.map_or(0, |end| end + usize::from(rest.get(end) == Some(&BELL)));
        }
        [b'[', ..] => (1, b'?'),
        _ => (0, b'/'),
    };
    let is_parameter = |byte: &&u8| (b' '..=last_parameter).contains(*byte);
    let end = opener + code.iter().skip(opener).take_while(is_parameter).count();
    end + usize::from(matches!(code.get(end), Some(b'0'..=b'~')))
}

pub fn without_escapes(line: &str) -> Cow<'_, str> {
    let (mut text, mut copied) = (String::new(), 0);
    for code in escapes(line.as_bytes()) {
        text += line.get(copied..code.start).unwrap_or_default();
        copied = code.end;
    }
    match line.get(copied..) {
        Some(rest) if copied > 0 => (text + rest).into(),
        _ => line.into(),
    }
}
