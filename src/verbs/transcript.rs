//! Runs a change through the docker CLI and keeps its chatter, to pick the outcome from.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::Work;
use crate::call::Call;
use crate::command::Invocation;
use crate::engine::Query;
use crate::engine::cli::{Cli, Ended};
use crate::engine::lines::Stream;
use crate::error::Result;
use crate::mask::LineMasker;
use crate::output::Output;
use crate::policy::Limit;
use crate::render::diagnosis::engine_cause;
use crate::render::{build, lines};
use crate::text::{cut, plain};

const MAX_LINES: usize = 50_000;
const MAX_LINE_BYTES: usize = 1000;
const PROGRESS_GAP: Duration = Duration::from_millis(250);
/// The lines of a failure that names no build step.
const COMPLAINT_LINES: usize = 12;
/// The status of a command that was ended from outside, as `timeout` gives it.
pub const INTERRUPTED: i32 = 124;

pub struct Transcript {
    lines: VecDeque<String>,
    pub ended: Ended,
    /// The text went to the reader as it came, because the line asked for docker's own.
    pub was_shown: bool,
}

impl Transcript {
    pub async fn of(work: Work<'_>, command: &Invocation, out: &mut Output) -> Result<Self> {
        let deadline = work.call.policy.time(Limit::WorkSeconds);
        Self::record(
            work,
            &Cli {
                deadline,
                ..work.call.cli(command).await?
            },
            out,
        )
        .await
    }

    pub async fn record(work: Work<'_>, cli: &Cli, out: &mut Output) -> Result<Self> {
        let call = work.call;
        let was_shown = call.wants_docker_text()
            || call.command.flags.has("check")
            || call.command.flags.has("call");
        let (mut lines, mut mask, mut reported) = (
            VecDeque::new(),
            LineMasker::new(out.masker()),
            None::<Instant>,
        );
        let mut take = |stream: Stream, line: &str| {
            if was_shown {
                // A reader that has had enough must not stop a build halfway.
                let _ = out.write(stream, line);
            }
            let text = cut(
                &plain(&mask.line(line.trim_end_matches('\n'))),
                MAX_LINE_BYTES,
            );
            if !text.trim().is_empty() && reported.is_none_or(|then| then.elapsed() >= PROGRESS_GAP)
            {
                reported = Some(Instant::now());
                call.caller.progress(|| cut(text.trim(), 200));
            }
            if lines.len() == MAX_LINES {
                lines.pop_front();
            }
            lines.push_back(text);
            ControlFlow::Continue(())
        };
        let ended = call
            .engine
            .change_with_cli(work.cleared, cli, &call.caller.cancel, &mut take)
            .await?;
        Ok(Self {
            lines,
            ended,
            was_shown,
        })
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines.iter().map(String::as_str)
    }

    /// Compose's warnings, such as for an unset variable, each once.
    pub fn warnings(&self) -> Vec<String> {
        let message = |line: &str| {
            Some(
                line.split_once("level=warning msg=")?
                    .1
                    .trim_matches('"')
                    .replace("\\\"", "\""),
            )
        };
        let mut warnings: Vec<String> = self
            .lines()
            .filter_map(message)
            .filter(|message| !message.contains("Bake"))
            .map(|message| format!("warning: {}", cut(&message, 200)))
            .collect();
        warnings.sort();
        warnings.dedup();
        warnings
    }

    /// Says why the command failed, and returns its status. `None` when it succeeded.
    pub async fn report_failure(&self, call: &Call<'_>, out: &mut Output) -> Option<i32> {
        let status = match self.ended {
            Ended::Exited(0) => return None,
            Ended::Exited(status) => status,
            ended => {
                let last = self
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .map(|line| format!(" at: {}", line.trim()));
                out.note(format!(
                    "{}{}",
                    interruption(ended),
                    last.unwrap_or_default()
                ));
                return Some(INTERRUPTED);
            }
        };
        if !self.was_shown {
            let all: Vec<&str> = self.lines().collect();
            let said: Vec<&str> = self.lines().filter(|line| !is_chatter(line)).collect();
            let last = said
                .get(said.len().saturating_sub(COMPLAINT_LINES)..)
                .unwrap_or_default();
            match build::failure(&all, &call.command.line()) {
                Some(failure) => out.complain(failure),
                None if last.is_empty() => {}
                None => out.complain(explain(call, &last.join("\n")).await),
            }
        }
        Some(status)
    }
}

pub fn interruption(ended: Ended) -> String {
    match ended {
        Ended::TimedOut(limit) => format!("stopped waiting after {}s", limit.as_secs()),
        _ => "cancelled".into(),
    }
}

/// Progress, and advice that an agent cannot use.
pub fn is_chatter(line: &str) -> bool {
    const STARTS: [&str; 8] = [
        "#",
        "See 'docker",
        "Run 'docker",
        "Unable to find image",
        "Using default tag",
        "DEPRECATED",
        "Sending build context",
        "Attaching to",
    ];
    const ENDS: [&str; 7] = [
        "Pulling",
        "Pulling fs layer",
        "Waiting",
        "Preparing",
        "Download complete",
        "Verifying Checksum",
        "Pull complete",
    ];
    let line = line.trim();
    line.is_empty()
        || is_compose_progress(line)
        || STARTS.iter().any(|start| line.starts_with(start))
        || ENDS.iter().any(|end| line.ends_with(end))
}

/// ` Container shop-db-1  Started`
pub fn is_compose_progress(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().take(4).collect();
    matches!(words.as_slice(), ["Container" | "Network" | "Volume" | "Image", _, state] if state.starts_with(char::is_uppercase))
}

/// An engine's complaint, short, and with the container that is in the way.
pub async fn explain(call: &Call<'_>, complaint: &str) -> String {
    let complaint = lines(
        complaint
            .lines()
            .map(|line| engine_cause(line.trim_start_matches("docker: ")).to_owned()),
    );
    if let Some((_, rest)) = complaint.split_once("The container name \"") {
        let name = rest
            .split('"')
            .next()
            .unwrap_or_default()
            .trim_start_matches('/');
        return format!("a container named {name} exists; pick another name, or docker rm {name}");
    }
    let Some(port) = busy_port(&complaint) else {
        return complaint;
    };
    let Ok(running) = call.engine.containers(&Query::default()).await else {
        return complaint;
    };
    let holder = running.iter().find(|container| {
        container
            .ports
            .iter()
            .any(|published| published.public_port == port)
    });
    let holder = holder.map_or("a program outside Docker".into(), |container| {
        format!("container {}", container.name())
    });
    format!("port {port} is already in use by {holder}; publish another port")
}

fn busy_port(complaint: &str) -> Option<u16> {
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
