//! Finds the tokens in links that grant access to whoever has them, such as a password reset link.

use std::ops::Range;

use super::ascii::{self, byte_at, byte_before, is_listed, slice};
use super::keys;
use super::url::is_segment_byte;
use super::value_class::{ValueClass, classify, is_generated};

/// A path segment with one of these words is followed by a token.
const ACTION_WORDS: &str = "accept activate activation confirm confirmation invitation invite magic \
    magiclink recover recovery reset resetpassword signin unlock unsubscribe verification verify \
    password token login hook webhook signup forgot";

/// After these, a UUID is the ID of a record, so only random text is a token.
const COLLECTION_WORDS: &str = "invitations invites resets tokens hooks webhooks";

/// How many bytes of a link are read.
const MAX_LINK_LEN: usize = 2048;

/// Reports the tokens that follow the path segment around `position`, and returns the path's end.
pub fn find_tokens(line: &[u8], position: usize, report: &mut impl FnMut(Range<usize>)) -> usize {
    let start = ascii::run_start(line, position, ascii::is_name_byte);
    let mut end = ascii::run_end(line, position, ascii::is_name_byte);
    let is_host = ascii::slice_to(line, start).ends_with(b"//");
    if byte_before(line, start) != b'/' || is_host || !b"/?".contains(&byte_at(line, end)) {
        return end;
    }
    let segment = slice(line, &(start..end));
    let min_class = if keys::has_word(segment, ACTION_WORDS) {
        ValueClass::Generated
    } else if keys::has_word(segment, COLLECTION_WORDS) {
        ValueClass::Random
    } else {
        return end;
    };

    let limit = position + MAX_LINK_LEN;
    while byte_at(line, end) == b'/' && end < limit {
        let segment_start = end + 1;
        end = ascii::run_end(line, segment_start, is_segment_byte);
        let token = segment_start..ascii::run_start(line, end, |byte| b".:".contains(&byte));
        if is_token(slice(line, &token), min_class) {
            report(token);
        }
    }
    let path_end = end;

    while b"?&".contains(&byte_at(line, end)) && end < limit {
        let name = end + 1..ascii::run_end(line, end + 1, ascii::is_name_byte);
        if byte_at(line, name.end) != b'=' {
            break;
        }
        let value = name.end + 1..ascii::run_end(line, name.end + 1, is_segment_byte);
        end = value.end;
        if is_token_parameter(slice(line, &name)) && is_token(slice(line, &value), min_class) {
            report(value);
        }
    }
    path_end
}

/// Whether a query parameter of such a link may hold its token.
fn is_token_parameter(name: &[u8]) -> bool {
    let is_abbreviation = name.len() <= 2 && !is_listed(name, "id u v");
    is_abbreviation || keys::has_word(name, "code hash key otp")
}

fn is_token(text: &[u8], min_class: ValueClass) -> bool {
    let is_file = text.contains(&b'.') && ascii::after_last(text, b'.').len() <= 5;
    !is_file && classify(text) >= min_class && is_generated(text)
}
