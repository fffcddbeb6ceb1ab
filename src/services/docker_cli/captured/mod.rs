//! Runs a change through the docker CLI and keeps its chatter, to pick the outcome from.

mod chatter;
mod complaint;
mod progress;

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use tokio::sync::watch;

pub use chatter::{is_build_progress, is_chatter, is_progress};
pub use complaint::explain;
pub use progress::with_progress;

use super::CliContext;
use crate::base::{Result, plain_line, truncate};
use crate::effect::CliCall;
use crate::engine::project::warning;
use crate::engine::{ExitReason, Stream};
use crate::gate::Cleared;
use crate::model::Container;
use crate::output::Output;
use crate::render::build;
use crate::syntax::Flag;
use crate::text::mask::LineMasker;

const MAX_LINES: usize = 50_000;
const MAX_LINE_BYTES: usize = 1000;
const MAX_PROGRESS_BYTES: usize = 200;
/// The lines of a failure that names no build step.
const COMPLAINT_LINES: usize = 12;
/// The status of a command that was ended from outside, as `timeout` gives it.
pub const INTERRUPTED: i32 = 124;

pub struct CliOutput {
    lines: VecDeque<(Stream, String)>,
    pub ended: ExitReason,
    /// The text went to the reader as it came, because the line asked for docker's own.
    pub was_shown: bool,
}

impl CliOutput {
    pub async fn of(
        ctx: CliContext<'_>,
        cli: Cleared<CliCall>,
        containers: &[Container],
        out: &mut Output,
    ) -> Result<Self> {
        let direct = out.direct_output();
        let was_shown = ctx.wants_docker_text()
            || ctx
                .command
                .flags
                .has_any(&[Flag::Check, Flag::Call, Flag::Print]);
        let (mut lines, mut mask) = (VecDeque::new(), LineMasker::new(out.masker()));
        let latest = watch::Sender::new(String::new());
        let mut take = |stream: Stream, line: &str| {
            if was_shown {
                // A reader that has had enough must not stop a build halfway.
                let _ = out.write(stream, line);
            }
            let mut text = plain_line(&mask.line(line.trim_end_matches('\n')));
            for container in containers {
                text = text.replace(&container.id, container.name());
            }
            let text = truncate(&text, MAX_LINE_BYTES);
            if !text.trim().is_empty() {
                latest.send_replace(truncate(text.trim(), MAX_PROGRESS_BYTES));
            }
            if lines.len() == MAX_LINES {
                lines.pop_front();
            }
            lines.push_back((stream, text));
            ControlFlow::Continue(())
        };
        let mut docker = ctx.engine.start_cli(cli, direct).await?;
        let running = docker.follow(&ctx.caller.cancel, &mut take);
        let ended = with_progress(ctx.caller, || latest.borrow().clone(), running).await?;
        Ok(Self {
            lines,
            ended,
            was_shown,
        })
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines.iter().map(|(_, line)| line.as_str())
    }

    /// The last line on stdout.
    pub fn last_result(&self) -> Option<&str> {
        let last = self
            .lines
            .iter()
            .rfind(|(stream, _)| *stream == Stream::Out);
        last.map(|(_, line)| line.as_str())
    }

    /// What docker and compose warn of, such as an unset variable, each once.
    pub fn report_warnings(&self, ctx: CliContext<'_>, out: &mut Output) {
        let earlier = ctx.project.get().map(|project| project.warnings.clone());
        let mut warnings = earlier.unwrap_or_default();
        // All else that a failed command said is in the report of its failure.
        let is_warning = |line: &str| match self.ended {
            ExitReason::Exited(0) => !is_chatter(line),
            _ => line.contains("level=warning"),
        };
        let said = self
            .lines
            .iter()
            .filter(|(stream, _)| *stream == Stream::Err);
        let said = said.map(|(_, line)| line).filter(|line| is_warning(line));
        warnings.extend(said.filter_map(|line| warning(line)));
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        warnings.iter().for_each(|warning| out.note(warning));
    }

    /// Says why the command failed, and returns its status. `None` when it succeeded.
    pub async fn report_failure(&self, ctx: CliContext<'_>, out: &mut Output) -> Option<i32> {
        let status = match self.ended {
            ExitReason::Exited(0) => return None,
            ExitReason::Exited(status) => status,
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
            let said: Vec<&str> = self
                .lines()
                .filter(|line| !is_chatter(line) && !line.contains("level=warning"))
                .collect();
            let (earlier, last) = said.split_at(said.len().saturating_sub(COMPLAINT_LINES));
            match build::failure(&all, |step| out.save_lines(step, status)) {
                Some(failure) => out.print_error(failure),
                None if last.is_empty() => {}
                None => {
                    if !earlier.is_empty() {
                        let pager = out.save_lines(&said, status).map(|it| format!(": {it}"));
                        out.print_error(format!(
                            "[{} earlier lines left out{}]",
                            earlier.len(),
                            pager.unwrap_or_default()
                        ));
                    }
                    out.print_error(explain(ctx, &last.join("\n")).await);
                }
            }
        }
        Some(status)
    }
}

pub fn interruption(ended: ExitReason) -> String {
    match ended {
        ExitReason::TimedOut(limit) => format!("stopped waiting after {}s", limit.as_secs()),
        _ => "cancelled".into(),
    }
}
