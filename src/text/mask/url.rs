//! Secrets inside URLs and data source names.

use std::ops::Range;

use super::ascii;
use super::ascii::{at, is_listed, part};
use super::assignment::starts_assignment;
use super::look::{Look, is_credential, is_generated, is_mostly_words, look};

/// The addresses of these notification services are made of tokens.
const NOTIFIERS: &str = "bark discord googlechat gotify gotifys ifttt mattermost mmost mmosts \
    msteams ntfy ntfys opsgenie pagerduty pbul pover pushbullet pushover rocketchat slack teams \
    telegram tgram";

/// What follows one of these in a path lets anyone in who has it.
const HOOKS: &str = "hook hooks webhook webhooks push ping hc-ping.com token";

const RECORDS: &str = "avatar blob build channel commit d document file id image item job order \
    pipeline playlist product profile project run trace track tree user video watch";

/// The secrets in the URL whose `://` is at `colon`.
pub fn secrets(line: &[u8], colon: usize, found: &mut impl FnMut(Range<usize>)) {
    let scheme = part(
        line,
        &(ascii::run_start(line, colon, |b| b.is_ascii_alphabetic())..colon),
    );
    let mut start = colon + if at(line, colon + 1) == b'/' { 3 } else { 5 };
    let is_notifier = is_listed(scheme, NOTIFIERS);
    let user_end = ascii::run_end(line, start, |b| b > b' ' && !b":/?#\"'[".contains(&b));
    if at(line, user_end) == b':'
        && !is_notifier
        && let Some(password) = password_at(line, user_end + 1, scheme.starts_with(b"http"))
    {
        start = password.end + 1;
        found(password);
    }
    let mut previous: &[u8] = b"";
    loop {
        let segment =
            start..ascii::run_end(line, start, |b| ascii::is_name(b) || b"%:~".contains(&b));
        let (text, next) = (part(line, &segment), at(line, segment.end));
        let is_last = next != b'/' || !ascii::is_name(at(line, segment.end + 1));
        let least = match () {
            _ if text.len() < 8
                || text.ends_with(b":") && next == b'/'
                || is_listed(previous, "sha256") =>
            {
                None
            }
            _ if is_notifier && !(previous.is_empty() && text.contains(&b'.')) => {
                Some(if text.iter().any(u8::is_ascii_uppercase) {
                    Look::Words
                } else {
                    Look::Mixed
                })
            }
            // A token may stand where the user name would, as in a Sentry DSN.
            _ if next == b'@' && previous.is_empty() => Some(Look::Generated),
            _ if is_listed(previous, HOOKS) => Some(Look::Mixed),
            _ if names_records(previous) => None,
            _ => (is_last && !previous.is_empty() && !text.contains(&b'.')).then_some(Look::Random),
        };
        let is_title = least == Some(Look::Random) && is_mostly_words(text);
        if least.is_some_and(|least| look(text) >= least) && !is_title {
            found(segment.clone());
        }
        if !matches!(next, b'/' | b'@') || text.ends_with(b":") {
            return;
        }
        (previous, start) = (text, segment.end + 1);
    }
}

/// What follows `users` or `commit` in a path is the ID of one, however random it is.
fn names_records(segment: &[u8]) -> bool {
    let is_plural = segment.ends_with(b"s") && !is_listed(segment, "ws keys secrets tokens");
    is_plural || is_listed(segment, RECORDS)
}

/// The password in `user:password@host` with no scheme, or Oracle's `user/password@host:port`, whose `@` is at `end`.
pub fn secret_before_host(line: &[u8], end: usize) -> Option<Range<usize>> {
    let host = end + 1..ascii::run_end(ascii::upto(line, end + 256), end + 1, ascii::is_name);
    // An image's tag stands the same way before its digest.
    if host.is_empty() || part(line, &host) == b"sha256" {
        return None;
    }
    let has_port = at(line, host.end) == b':' && at(line, host.end + 1).is_ascii_digit();
    let lead = part(line, &(end.saturating_sub(128)..end));
    let login = ascii::from(
        lead,
        ascii::run_start(lead, lead.len(), |byte| {
            byte > b' ' && !b"\"'".contains(&byte)
        }),
    );
    let is_oracle = has_port
        && at(line, host.start).is_ascii_alphabetic()
        && !part(line, &host).contains(&b'.');
    let slash = memchr::memchr(b'/', login).filter(|_| is_oracle);
    let separator = memchr::memchr(b':', login).or(slash)?;
    let password = ascii::from(login, separator + 1);
    let has_user = ascii::before(login, separator).is_ascii_alphanumeric();
    let is_more_syntax = password.contains(&b':') || password.starts_with(b"//");
    let is_mixed =
        has_port || password.iter().any(u8::is_ascii_uppercase) || is_generated(password);
    (has_user && !is_more_syntax && is_mixed && is_credential(password))
        .then_some(end - password.len()..end)
}

/// People leave `@`, `/` and `#` unescaped in passwords, so this is laxer than a URL parser:
/// the last `@` ends the password, unless it is in a parameter or in the path of a web address.
fn password_at(line: &[u8], start: usize, is_web: bool) -> Option<Range<usize>> {
    let digits_end = ascii::run_end(line, start, |b| b.is_ascii_digit());
    let is_port =
        (1..=5).contains(&(digits_end - start)) && b"/?,;".contains(&at(line, digits_end));
    if is_port {
        return None;
    }
    let (mut end, mut index, mut has_host) = (None, start, false);
    loop {
        match at(line, index) {
            ..=b' ' | b'"' => break,
            b':' if matches!(at(line, index + 1), b'/' | b'\\') => break,
            b'/' if is_web && has_host => break,
            b'?' | b',' | b';' if end.is_some() && starts_assignment(line, index + 1) => break,
            b'\'' | b'\\' if end.is_some() => break,
            b'.' | b':' => has_host = end.is_some(),
            b'@' => end = Some(index),
            _ => {}
        }
        index += 1;
    }
    Some(start..end?)
}

/// The password in Go's `user:password@tcp(host)`, whose `@` is at `end`. The `tcp` may be left out.
pub fn secret_before_go_host(line: &[u8], end: usize) -> Option<Range<usize>> {
    let network = end + 1..ascii::run_end(line, end + 1, |b| b.is_ascii_alphanumeric());
    if at(line, network.end) != b'(' || !matches!(part(line, &network), b"" | b"tcp" | b"unix") {
        return None;
    }
    let window = end.saturating_sub(256);
    let start = window
        + ascii::run_start(ascii::from(line, window), end - window, |b| {
            b > b' ' && !b"\"'".contains(&b)
        });
    let colon =
        (start..end).find(|&i| at(line, i) == b':' && !ascii::from(line, i).starts_with(b"://"))?;
    Some(colon + 1..end)
}

/// The password in the `user/password@` after the `:thin:` at `start`.
pub fn secret_after_oracle_driver(line: &[u8], start: usize) -> Option<Range<usize>> {
    let user_end = ascii::run_end(line, start + ":thin:".len(), ascii::is_name);
    (at(line, user_end) == b'/').then(|| password_at(line, user_end + 1, false))?
}
