//! What the engine says of a container that fails: its health check's output, and its start error.

use crate::base::{join_words, truncate};
use crate::model::Container;
use crate::text::logs::CAUSE_BYTES;
use crate::text::mask::Masker;

/// The command and the output of the last health check, if that failed.
pub fn failed_check(container: &Container, masker: &Masker) -> Option<(String, String)> {
    let probe = container.state.health.log.last();
    let probe = probe.filter(|probe| probe.exit_code != 0 && container.state.running)?;
    let check = masker.argv(
        container
            .config
            .healthcheck
            .test
            .get(1..)
            .unwrap_or_default(),
    );
    let output = masker.text(&probe.output);
    // curl draws its progress on the same stream.
    let said = engine_cause(&output)
        .split(['\r', '\n'])
        .filter(|it| !pattern!(r"% Total|Dload|--:--:--$|--:--:-- +[0-9]+$").is_match(it.trim()));
    let said = match join_words(said.flat_map(str::split_whitespace)) {
        said if said.is_empty() => format!("exit {}", probe.exit_code),
        // So long, it is a dump and no message.
        said if said.len() > CAUSE_BYTES => truncate(&said, 300),
        said => said,
    };
    Some((check.join(" "), said))
}

/// The last failing health check, once.
pub fn health(container: &Container, masker: &Masker) -> String {
    let streak = container.state.health.failing_streak;
    let line = |(check, said): (String, String)| {
        format!(
            "health check `{}` failed x{streak}: {said}",
            truncate(&check, 160)
        )
    };
    join_words(failed_check(container, masker).map(line))
}

/// An engine's message without the layers that only passed it on.
pub fn engine_cause(message: &str) -> &str {
    const WRAPPERS: [&str; 4] = [
        "Error response from daemon: ",
        "unable to start container process: ",
        "error during container init: ",
        "starting container process caused: ",
    ];
    let cause = WRAPPERS.iter().fold(message, |message, wrapper| {
        message
            .rsplit_once(wrapper)
            .map_or(message, |(_, cause)| cause)
    });
    let cause = cause
        .split_once("external connectivity on endpoint")
        .and_then(|(_, rest)| rest.split_once("): "))
        .map_or(cause, |(_, cause)| cause);
    cause
        .trim()
        .trim_end_matches('.')
        .trim_end_matches(": unknown")
}

pub fn busy_port(complaint: &str) -> Option<u16> {
    let (before, _) = complaint
        .split_once("port is already allocated")
        .or_else(|| complaint.split_once("address already in use"))?;
    // The host's address comes first: `0.0.0.0:80 failed`, `0.0.0.0:80:172.17.0.2:80/tcp`.
    let address = before
        .split_whitespace()
        .rfind(|word| word.split(':').any(|part| part.parse::<u16>().is_ok()))?;
    address
        .rsplit(']')
        .next()?
        .split(':')
        .find_map(|part| part.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_host_port_in_each_engines_wording() {
        for complaint in [
            "Bind for 0.0.0.0:8080 failed: port is already allocated",
            "Bind for :::8080 failed: port is already allocated",
            "Error starting userland proxy: listen tcp6 [::1]:8080: bind: address already in use",
            "failed to bind host port for 127.0.0.1:8080:172.17.0.2:80/tcp: address already in use",
        ] {
            assert_eq!(busy_port(complaint), Some(8080), "{complaint}");
        }
    }
}
