//! Tokens in links that let in whoever has them, such as one that resets a password.

use std::ops::Range;

use super::ascii::{at, before, is_listed, part};
use super::look::{Look, is_generated, look};
use super::{ascii, keys};

/// A segment of a path with one of these words is followed by a token.
const ACTIONS: &str = "accept activate activation confirm confirmation invitation invite magic \
    magiclink recover recovery reset resetpassword signin unlock unsubscribe verification verify \
    password token login hook webhook signup forgot";

/// After these, a UUID is the ID of a record.
const COLLECTIONS: &str = "invitations invites resets tokens hooks webhooks";

/// How far a link is followed.
const LONGEST_LINK: usize = 2048;

fn is_segment(byte: u8) -> bool {
    ascii::is_name(byte) || b"%:~".contains(&byte)
}

/// Reports the tokens after the segment of a path around `position`, and returns how far it read.
pub fn secrets(line: &[u8], position: usize, found: &mut impl FnMut(Range<usize>)) -> usize {
    let start = ascii::run_start(line, position, ascii::is_name);
    let mut end = ascii::run_end(line, position, ascii::is_name);
    let has_word =
        |list| keys::words_backwards(part(line, &(start..end))).any(|word| is_listed(word, list));
    let is_host = ascii::upto(line, start).ends_with(b"//");
    if before(line, start) != b'/' || is_host || !b"/?".contains(&at(line, end)) {
        return end;
    }
    let least = if has_word(ACTIONS) {
        Look::Generated
    } else if has_word(COLLECTIONS) {
        Look::Random
    } else {
        return end;
    };
    while at(line, end) == b'/' && end < position + LONGEST_LINK {
        let segment = end + 1..ascii::run_end(line, end + 1, is_segment);
        end = segment.end;
        let token = segment.start..ascii::run_start(line, end, |byte| b".:".contains(&byte));
        if is_token(part(line, &token), least) {
            found(token);
        }
    }
    let path_end = end;
    while b"?&".contains(&at(line, end)) && end < position + LONGEST_LINK {
        let name = end + 1..ascii::run_end(line, end + 1, ascii::is_name);
        let value = name.end + 1..ascii::run_end(line, name.end + 1, is_segment);
        if at(line, name.end) != b'=' {
            break;
        }
        end = value.end;
        let is_secret_name = name.len() <= 2 && !is_listed(part(line, &name), "id u v")
            || keys::words_backwards(part(line, &name))
                .any(|word| is_listed(word, "code hash key otp"));
        if is_secret_name && is_token(part(line, &value), least) {
            found(value);
        }
    }
    path_end
}

fn is_token(text: &[u8], least: Look) -> bool {
    let extension = text.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    let is_file = extension.len() <= 5 && extension.len() < text.len();
    !is_file && look(text) >= least && is_generated(text)
}
