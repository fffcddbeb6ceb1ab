//! Extracts the cause from what the engine reports of a failing container: the output of its health
//! check, or the error with which it failed to start.

use crate::base::{join_words, one_line, truncate};
use crate::model::Container;
use crate::text::logs::MAX_CAUSE_BYTES;
use crate::text::mask::Masker;

const MAX_CHECK_COMMAND_BYTES: usize = 160;
/// How much is shown of a health check's output that is too long to be a message.
const DUMP_EXCERPT_BYTES: usize = 300;

/// What the daemon and the runtime put before an error that they only pass on.
const WRAPPER_PREFIXES: [&str; 4] = [
    "Error response from daemon: ",
    "unable to start container process: ",
    "error during container init: ",
    "starting container process caused: ",
];

/// Returns the command and the output of the last health check, in that order and masked.
/// Returns `None` unless that check failed and the container is running.
pub fn failed_health_check(container: &Container, masker: &Masker) -> Option<(String, String)> {
    let result = container.state.health.log.last()?;
    if result.exit_code == 0 || !container.state.running {
        return None;
    }
    // The first word of a health check is `CMD` or `CMD-SHELL`.
    let argv = container
        .config
        .healthcheck
        .test
        .get(1..)
        .unwrap_or_default();
    let command = masker.argv(argv).join(" ");

    let masked_output = masker.text(&result.output);
    let words = engine_cause(&masked_output)
        .split(['\r', '\n'])
        .filter(|line| !is_curl_progress(line))
        .flat_map(str::split_whitespace);
    let mut output = join_words(words);
    if output.is_empty() {
        output = format!("exit {}", result.exit_code);
    } else if output.len() > MAX_CAUSE_BYTES {
        output = truncate(&output, DUMP_EXCERPT_BYTES);
    }
    Some((command, output))
}

/// curl's progress meter ends up in a check's output. This matches its two headings, and its rows,
/// which end in the time left or in that and a speed.
fn is_curl_progress(line: &str) -> bool {
    pattern!(r"% Total|Dload|--:--:--$|--:--:-- +[0-9]+$").is_match(line.trim())
}

/// Returns one line on the last health check and on how many in a row have failed.
/// It is empty if [`failed_health_check`] finds none.
pub(super) fn health_check_line(container: &Container, masker: &Masker) -> String {
    let Some((command, output)) = failed_health_check(container, masker) else {
        return String::new();
    };
    let command = truncate(&command, MAX_CHECK_COMMAND_BYTES);
    let streak = container.state.health.failing_streak;
    one_line(&format!(
        "health check `{command}` failed x{streak}: {output}"
    ))
}

/// Returns an engine's error message without the text of the layers that only passed it on.
pub fn engine_cause(message: &str) -> &str {
    let mut cause = message;
    for prefix in WRAPPER_PREFIXES {
        if let Some((_, inner)) = cause.rsplit_once(prefix) {
            cause = inner;
        }
    }
    // `driver failed programming external connectivity on endpoint NAME (ID): CAUSE`
    if let Some((_, endpoint_and_cause)) = cause.split_once("external connectivity on endpoint")
        && let Some((_, inner)) = endpoint_and_cause.split_once("): ")
    {
        cause = inner;
    }
    cause
        .trim()
        .trim_end_matches('.')
        .trim_end_matches(": unknown")
}

/// Returns the host port that an engine's error message says is in use, if it says so.
pub fn busy_port(message: &str) -> Option<u16> {
    let (before, _) = message
        .split_once("port is already allocated")
        .or_else(|| message.split_once("address already in use"))?;
    let address = before
        .split_whitespace()
        .rfind(|word| first_port(word).is_some())?;
    // An IPv6 address in brackets has numbers between colons too, so it is skipped.
    let after_brackets = address.rsplit(']').next()?;
    // The host's port comes first, as in `0.0.0.0:8080:172.17.0.2:80/tcp`.
    first_port(after_brackets)
}

fn first_port(address: &str) -> Option<u16> {
    address.split(':').find_map(|part| part.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_host_port_in_each_engines_wording() {
        for message in [
            "Bind for 0.0.0.0:8080 failed: port is already allocated",
            "Bind for :::8080 failed: port is already allocated",
            "Error starting userland proxy: listen tcp6 [::1]:8080: bind: address already in use",
            "failed to bind host port for 127.0.0.1:8080:172.17.0.2:80/tcp: address already in use",
        ] {
            assert_eq!(busy_port(message), Some(8080), "{message}");
        }
    }
}
