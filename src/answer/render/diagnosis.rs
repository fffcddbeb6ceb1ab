//! What is wrong with a container, from evidence only.

use super::container::{is_wrong, state};
use super::limits::exact_memory;
use crate::base::{cut, labelled, lines, when, words};
use crate::effect::Container;
use crate::text::logs::CAUSE_BYTES;
use crate::text::mask::Masker;

/// What the end of a log says.
#[derive(Debug, Default)]
pub struct LogEnd {
    pub failure: Option<String>,
    pub last_line: Option<String>,
}

/// How one run of a container ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub exit_code: i64,
    pub is_oom: bool,
}

/// Without `may_acquit`, it never says that nothing is wrong: the caller knows of a fault.
pub fn diagnosis(
    container: &Container,
    may_acquit: bool,
    last_run: Option<Ending>,
    dependencies: &[String],
    log: &LogEnd,
    masker: &Masker,
    now: i64,
) -> String {
    let is_wrong = is_wrong(container, now);
    let meaning = match meaning(container) {
        meaning if !meaning.is_empty() => format!(": {meaning}"),
        _ => when(
            may_acquit && !is_wrong && dependencies.is_empty(),
            ": nothing wrong with its state",
        ),
    };
    let log = match log {
        LogEnd {
            failure: Some(failure),
            ..
        } if is_wrong => failure.trim_end().to_owned(),
        LogEnd {
            failure: Some(failure),
            ..
        } => format!("last error in its log:\n{}", failure.trim_end()),
        LogEnd {
            last_line: Some(line),
            ..
        } if is_wrong => labelled("last log line:", [cause(line)]),
        _ => when(
            is_wrong && container.state.error.is_empty(),
            "its log is empty",
        ),
    };
    lines([
        words([container.name(), &(state(container, now) + &meaning)]),
        lines(last_run.map(|ending| earlier_ending(container, ending))),
        labelled(
            "start error:",
            [cause(engine_cause(&container.state.error))],
        ),
        health(container, masker),
        lines(
            dependencies
                .iter()
                .map(|dependency| format!("depends on {dependency}")),
        ),
        log,
    ])
}

/// A server that ended as if all were well.
pub fn desertion(container: &Container, port: &str, log: &LogEnd) -> String {
    let last = log.last_line.iter().map(|line| cause(line));
    lines([
        words([format!(
            "{} exit 0: it ended without answering on its port {}; a server must stay in the foreground",
            container.name(),
            port.trim_end_matches("/tcp")
        )]),
        log.failure
            .clone()
            .unwrap_or(labelled("last log line:", last)),
    ])
}

/// The last failing health check, once.
pub fn health(container: &Container, masker: &Masker) -> String {
    let health = &container.state.health;
    let Some(probe) = health
        .log
        .last()
        .filter(|probe| probe.exit_code != 0 && container.state.running)
    else {
        return String::new();
    };
    let check = masker
        .argv(
            container
                .config
                .healthcheck
                .test
                .get(1..)
                .unwrap_or_default(),
        )
        .join(" ");
    let output = masker.text(&probe.output);
    let output = words(output.split_whitespace());
    let said = if output.is_empty() {
        format!("exit {}", probe.exit_code)
    } else {
        cause(&output)
    };
    words([format!(
        "health check `{}` failed x{}: {said}",
        cut(&check, 160),
        health.failing_streak
    )])
}

/// Whole, unless it is so long that it is a dump and no message.
fn cause(text: &str) -> String {
    cut(
        text,
        if text.len() > CAUSE_BYTES {
            300
        } else {
            CAUSE_BYTES
        },
    )
}

fn meaning(container: &Container) -> String {
    let state = &container.state;
    match (state.status.as_str(), state.exit_code) {
        ("running", _) if state.oom_killed => format!("a process was {}", oom_kill(container)),
        _ if state.oom_killed => oom_kill(container),
        ("running", _) => String::new(),
        _ if !state.error.is_empty() => String::new(),
        ("restarting", 0) => {
            "its command ends at once, and the restart policy starts it again".into()
        }
        (_, code) => exit_meaning(code).into(),
    }
}

fn earlier_ending(container: &Container, Ending { exit_code, is_oom }: Ending) -> String {
    let meaning = match is_oom {
        true => oom_kill(container),
        false => exit_meaning(exit_code).into(),
    };
    let meaning = when(!meaning.is_empty(), format!(": {meaning}"));
    format!("its last run ended with exit {exit_code}{meaning}")
}

fn oom_kill(container: &Container) -> String {
    match container.host_config.memory {
        0 => "killed when the host ran out of memory".into(),
        limit => format!("killed at its memory limit of {}", exact_memory(limit)),
    }
}

fn exit_meaning(code: i64) -> &'static str {
    match code {
        0 => "",
        126 => "its command cannot be executed",
        127 => "its command was not found",
        130 => "interrupted by SIGINT",
        132 => "illegal instruction",
        134 => "aborted by SIGABRT",
        137 => "killed by SIGKILL, as by docker kill or a stop that timed out",
        139 => "segmentation fault",
        143 => "stopped by SIGTERM",
        _ => "its program failed",
    }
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
