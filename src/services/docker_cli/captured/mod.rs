//! Runs a change through the docker CLI to its end, and collects the output for a short report.

mod explain;
mod noise;

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use tokio::sync::watch;

pub use explain::explain_error;
pub use noise::{is_build_progress, is_noise, is_progress};

use super::exit::describe_interruption;
use super::{CliContext, TIMED_OUT_STATUS, with_progress};
use crate::base::{Result, plain_line, truncate};
use crate::effect::CliCall;
use crate::engine::project::parse_warning;
use crate::engine::{ExitReason, Stream};
use crate::gate::Cleared;
use crate::model::Container;
use crate::output::Output;
use crate::render::build;
use crate::syntax::Flag;
use crate::text::mask::LineMasker;

/// Beyond this many lines, the oldest are dropped.
const MAX_LINES: usize = 50_000;
const MAX_LINE_BYTES: usize = 1000;
const MAX_PROGRESS_BYTES: usize = 200;
/// How many lines are shown of a failure that is not in a build step.
const MAX_ERROR_LINES: usize = 12;

/// The masked output of a docker CLI that has ended.
pub struct CliOutput {
    lines: VecDeque<(Stream, String)>,
    pub exit_reason: ExitReason,
    /// The output was also printed as it came, because the command line asked for docker's own text.
    pub was_printed: bool,
}

impl CliOutput {
    /// Runs the CLI. In the collected lines, the IDs of `containers` are replaced by their names.
    pub async fn capture(
        ctx: CliContext<'_>,
        cli: Cleared<CliCall>,
        containers: &[Container],
        out: &mut Output,
    ) -> Result<Self> {
        let direct_output = out.direct_output();
        let flags = &ctx.command.flags;
        let output_is_result = flags.has_any(&[Flag::Check, Flag::Call, Flag::Print]);
        let was_printed = ctx.wants_docker_text() || output_is_result;

        let mut lines = VecDeque::new();
        let mut masker = LineMasker::new(out.masker());
        let latest_line = watch::Sender::new(String::new());
        let mut on_line = |stream: Stream, line: &str| {
            if was_printed {
                // A reader that has had enough must not stop a build halfway.
                let _ = out.write(stream, line);
            }
            let masked = masker.line(line.trim_end_matches('\n'));
            let text = replace_ids(plain_line(&masked), containers);
            let text = truncate(&text, MAX_LINE_BYTES);
            if !text.trim().is_empty() {
                latest_line.send_replace(truncate(text.trim(), MAX_PROGRESS_BYTES));
            }
            if lines.len() == MAX_LINES {
                lines.pop_front();
            }
            lines.push_back((stream, text));
            ControlFlow::Continue(())
        };

        let mut docker = ctx.engine.start_cli(cli, direct_output).await?;
        let running = docker.follow(&ctx.caller.cancel, &mut on_line);
        let progress = || latest_line.borrow().clone();
        let exit_reason = with_progress(ctx.caller, progress, running).await?;
        Ok(Self {
            lines,
            exit_reason,
            was_printed,
        })
    }

    /// Returns the lines of both streams, in the order in which they arrived.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines.iter().map(|(_, line)| line.as_str())
    }

    fn lines_of(&self, wanted: Stream) -> impl DoubleEndedIterator<Item = &str> {
        self.lines
            .iter()
            .filter(move |(stream, _)| *stream == wanted)
            .map(|(_, line)| line.as_str())
    }

    pub fn last_stdout_line(&self) -> Option<&str> {
        self.lines_of(Stream::Out).next_back()
    }

    /// Adds a note for each distinct warning from docker or compose, such as an unset variable.
    pub fn report_warnings(&self, ctx: CliContext<'_>, out: &mut Output) {
        let mut warnings = match ctx.project.get() {
            Some(project) => project.warnings.clone(),
            None => Vec::new(),
        };
        for line in self.lines_of(Stream::Err) {
            // After a failure, the other lines are in the report of that failure.
            let is_warning = match self.exit_reason {
                ExitReason::Exited(0) => !is_noise(line),
                _ => is_logged_warning(line),
            };
            if is_warning {
                warnings.extend(parse_warning(line));
            }
        }

        let mut seen = HashSet::new();
        for warning in &warnings {
            if seen.insert(warning) {
                out.note(warning);
            }
        }
    }

    /// If the command has failed, reports the cause and returns its exit status.
    pub async fn report_failure(&self, ctx: CliContext<'_>, out: &mut Output) -> Option<i32> {
        match self.exit_reason {
            ExitReason::Exited(0) => None,
            ExitReason::Exited(status) => {
                if !self.was_printed {
                    self.print_cause(ctx, status, out).await;
                }
                Some(status)
            }
            reason => {
                let mut note = describe_interruption(reason);
                if let Some(last_line) = self.lines().rfind(|line| !line.trim().is_empty()) {
                    note += &format!(" at: {}", last_line.trim());
                }
                out.note(note);
                Some(TIMED_OUT_STATUS)
            }
        }
    }

    /// Prints the build step that failed, or else the last lines that are not noise.
    async fn print_cause(&self, ctx: CliContext<'_>, status: i32, out: &mut Output) {
        let all_lines: Vec<&str> = self.lines().collect();
        if let Some(failure) =
            build::describe_failure(&all_lines, |step| out.save_lines(step, status))
        {
            out.print_error(failure);
            return;
        }

        let mut errors = all_lines;
        errors.retain(|line| !is_noise(line) && !is_logged_warning(line));
        let (omitted, shown) = errors.split_at(errors.len().saturating_sub(MAX_ERROR_LINES));
        if !omitted.is_empty() {
            let hint = match out.save_lines(&errors, status) {
                Some(command) => format!(": {command}"),
                None => String::new(),
            };
            out.print_error(format!("[{} earlier lines left out{hint}]", omitted.len()));
        }
        if !shown.is_empty() {
            out.print_error(explain_error(ctx, &shown.join("\n")).await);
        }
    }
}

fn replace_ids(mut text: String, containers: &[Container]) -> String {
    for container in containers {
        text = text.replace(&container.id, container.name());
    }
    text
}

fn is_logged_warning(line: &str) -> bool {
    line.contains("level=warning")
}
