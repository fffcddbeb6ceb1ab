//! Finds secrets in URLs and database connection strings.

use std::ops::Range;

use super::ascii::{self, byte_at, is_listed, slice};
use super::assignment::starts_assignment;
use super::spelling::is_mostly_words;
use super::value_class::{ValueClass, classify, is_credential, is_generated};

/// The URL schemes of notification services. Their URLs consist of tokens.
const NOTIFIER_SCHEMES: &str = "bark discord googlechat gotify gotifys ifttt mattermost mmost mmosts \
    msteams ntfy ntfys opsgenie pagerduty pbul pover pushbullet pushover rocketchat slack teams \
    telegram tgram";

/// The path segment after one of these grants access to anyone who has it.
const HOOK_SEGMENTS: &str = "hook hooks webhook webhooks push ping hc-ping.com token";

/// The path segment after one of these is the ID of a record.
const RECORD_SEGMENTS: &str = "avatar blob build channel commit d document file id image item job order \
    pipeline playlist product profile project run trace track tree user video watch";

/// A shorter path segment is never a token.
const MIN_SEGMENT_LEN: usize = 8;

// How far each of these is read in a connection string without a scheme.
const MAX_HOST_LEN: usize = 256;
const MAX_LOGIN_LEN: usize = 128;
const MAX_GO_LOGIN_LEN: usize = 256;

/// Whether `byte` can be part of a segment of a URL's path.
pub fn is_segment_byte(byte: u8) -> bool {
    ascii::is_name_byte(byte) || b"%:~".contains(&byte)
}

/// Reports the password and the tokens in the URL whose `://` is at `scheme_end`.
pub fn find_secrets(line: &[u8], scheme_end: usize, report: &mut impl FnMut(Range<usize>)) {
    let scheme = ascii::trailing(ascii::slice_to(line, scheme_end), |byte| {
        byte.is_ascii_alphabetic()
    });
    let is_notifier = is_listed(scheme, NOTIFIER_SCHEMES);
    // In JSON the slashes may be escaped.
    let separator = if byte_at(line, scheme_end + 1) == b'/' {
        "://"
    } else {
        ":\\/\\/"
    };
    let mut start = scheme_end + separator.len();

    let user_end = ascii::run_end(line, start, |byte| {
        byte > b' ' && !b":/?#\"'[".contains(&byte)
    });
    if byte_at(line, user_end) == b':'
        && !is_notifier
        && let Some(password) = password_at(line, user_end + 1, scheme.starts_with(b"http"))
    {
        start = password.end + 1;
        report(password);
    }

    let mut previous: &[u8] = b"";
    loop {
        let segment = start..ascii::run_end(line, start, is_segment_byte);
        if is_secret_segment(line, &segment, previous, is_notifier) {
            report(segment.clone());
        }
        let text = slice(line, &segment);
        if !matches!(byte_at(line, segment.end), b'/' | b'@') || text.ends_with(b":") {
            return;
        }
        previous = text;
        start = segment.end + 1;
    }
}

/// Whether a part of a URL is a token. `previous` is the part before it, and empty for the first.
fn is_secret_segment(
    line: &[u8],
    segment: &Range<usize>,
    previous: &[u8],
    is_notifier: bool,
) -> bool {
    let text = slice(line, segment);
    let next_byte = byte_at(line, segment.end);
    let is_nested_scheme = text.ends_with(b":") && next_byte == b'/';
    if text.len() < MIN_SEGMENT_LEN || is_nested_scheme || is_listed(previous, "sha256") {
        return false;
    }

    let is_first = previous.is_empty();
    let has_dot = text.contains(&b'.');
    let is_host = is_first && has_dot;
    if is_notifier && !is_host {
        let min_class = if ascii::has_uppercase(text) {
            ValueClass::Words
        } else {
            ValueClass::Mixed
        };
        return classify(text) >= min_class;
    }
    // A token may take the place of the user name, as in a Sentry DSN.
    if is_first && next_byte == b'@' {
        return classify(text) >= ValueClass::Generated;
    }
    if is_listed(previous, HOOK_SEGMENTS) {
        return classify(text) >= ValueClass::Mixed;
    }
    let is_last = next_byte != b'/' || !ascii::is_name_byte(byte_at(line, segment.end + 1));
    if is_first || !is_last || has_dot || precedes_record_id(previous) {
        return false;
    }
    // The title of a page has words in it, even if it ends in random text.
    classify(text) == ValueClass::Random && !is_mostly_words(text)
}

/// What follows `users` or `commit` in a path is an ID, however random it is.
fn precedes_record_id(segment: &[u8]) -> bool {
    let is_collection = segment.ends_with(b"s") && !is_listed(segment, "ws keys secrets tokens");
    is_collection || is_listed(segment, RECORD_SEGMENTS)
}

/// Returns the password that begins at `start` and ends at an `@`.
///
/// People leave `@`, `/` and `#` unescaped in passwords, so this is more lenient than a URL parser.
/// The last `@` ends the password, unless it is in a parameter or in the path of an HTTP URL.
fn password_at(line: &[u8], start: usize, is_http: bool) -> Option<Range<usize>> {
    let digits_end = ascii::run_end(line, start, |byte| byte.is_ascii_digit());
    let is_port =
        (1..=5).contains(&(digits_end - start)) && b"/?,;".contains(&byte_at(line, digits_end));
    if is_port {
        return None;
    }
    let mut last_at_sign = None;
    let mut has_host = false;
    for index in start.. {
        let follows_at_sign = last_at_sign.is_some();
        match byte_at(line, index) {
            // This includes the end of the line.
            ..=b' ' | b'"' => break,
            // Another URL begins.
            b':' if matches!(byte_at(line, index + 1), b'/' | b'\\') => break,
            b'/' if is_http && has_host => break,
            b'?' | b',' | b';' if follows_at_sign && starts_assignment(line, index + 1) => break,
            b'\'' | b'\\' if follows_at_sign => break,
            b'.' | b':' => has_host = follows_at_sign,
            b'@' => last_at_sign = Some(index),
            _ => {}
        }
    }
    Some(start..last_at_sign?)
}

/// Returns the password in `user:password@host` without a scheme, or in Oracle's
/// `user/password@host:port`.
pub fn password_before_host(line: &[u8], at_sign: usize) -> Option<Range<usize>> {
    let host_end = ascii::run_end(
        ascii::slice_to(line, at_sign + MAX_HOST_LEN),
        at_sign + 1,
        ascii::is_name_byte,
    );
    let host = slice(line, &(at_sign + 1..host_end));
    // `image:tag@sha256:…` has the same form.
    if host.is_empty() || host == b"sha256" {
        return None;
    }
    let has_port = byte_at(line, host_end) == b':' && byte_at(line, host_end + 1).is_ascii_digit();
    let may_be_oracle = has_port && byte_at(host, 0).is_ascii_alphabetic() && !host.contains(&b'.');

    let login = login_before(line, at_sign, MAX_LOGIN_LEN);
    let separator = match memchr::memchr(b':', login) {
        Some(colon) => colon,
        None if may_be_oracle => memchr::memchr(b'/', login)?,
        None => return None,
    };
    let password = ascii::slice_from(login, separator + 1);
    let has_user = ascii::byte_before(login, separator).is_ascii_alphanumeric();
    let is_other_syntax = password.contains(&b':') || password.starts_with(b"//");
    let is_plausible = has_port || ascii::has_uppercase(password) || is_generated(password);
    let is_password = has_user && !is_other_syntax && is_plausible && is_credential(password);
    is_password.then_some(at_sign - password.len()..at_sign)
}

/// Returns the password in Go's `user:password@tcp(host)`. The `tcp` may be left out.
pub fn go_dsn_password(line: &[u8], at_sign: usize) -> Option<Range<usize>> {
    let network =
        at_sign + 1..ascii::run_end(line, at_sign + 1, |byte| byte.is_ascii_alphanumeric());
    if byte_at(line, network.end) != b'('
        || !matches!(slice(line, &network), b"" | b"tcp" | b"unix")
    {
        return None;
    }
    let login_start = at_sign - login_before(line, at_sign, MAX_GO_LOGIN_LEN).len();
    let colon = (login_start..at_sign).find(|&index| {
        byte_at(line, index) == b':' && !ascii::slice_from(line, index).starts_with(b"://")
    })?;
    Some(colon + 1..at_sign)
}

/// Returns the text between the last space or quote and `at_sign`, at most `max_len` bytes of it.
fn login_before(line: &[u8], at_sign: usize, max_len: usize) -> &[u8] {
    let window = slice(line, &(at_sign.saturating_sub(max_len)..at_sign));
    ascii::trailing(window, |byte| byte > b' ' && !b"\"'".contains(&byte))
}

/// Returns the password in the `:thin:user/password@` that begins at `start`.
pub fn oracle_jdbc_password(line: &[u8], start: usize) -> Option<Range<usize>> {
    let user_end = ascii::run_end(line, start + ":thin:".len(), ascii::is_name_byte);
    if byte_at(line, user_end) != b'/' {
        return None;
    }
    password_at(line, user_end + 1, false)
}
