//! Runs a command whose answer is the output of a container's program, such as `run` or `exec`.
//!
//! The caller waits for a limited time. A program that takes longer goes on in the [`background`].

mod background;
mod classifier;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::captured::explain_error;
use super::{CliContext, TIMED_OUT_STATUS, with_progress};
use crate::base::Result;
use crate::effect::{CliCall, ContainerRef};
use crate::engine::{Engine, ExitReason};
use crate::gate::{Cleared, Limit};
use crate::model::Container;
use crate::output::Output;
use crate::render::build;
use crate::syntax::{Flag, Invocation};
pub use classifier::LineClassifier;

/// These are removed, since there is no terminal, and no input but the command line's own.
const TERMINAL_FLAGS: [Flag; 3] = [Flag::Tty, Flag::Interactive, Flag::NoTty];
const SHELLS: [&str; 4] = ["sh", "bash", "ash", "zsh"];
const POLL_INTERVAL: Duration = Duration::from_millis(250);

const READ_ONLY_NOTE: &str = "[dtool ran this query read-only. To let it write, which asks the user, put it between BEGIN; and COMMIT;]";
const NO_TERMINAL_NOTE: &str = "there is no terminal or input here, so it ended at once; give the command itself, as in sh -c 'ls /'";

/// When the time to wait for a program starts to count. Before that, a pull or a build may take as
/// long as any other long work.
#[derive(Clone, Copy)]
pub enum WaitStart<'a> {
    Now,
    FirstOutput,
    /// With the first output, or once this container exists.
    FirstOutputOr(&'a ContainerRef),
}

/// Returns the CLI call for [`run`].
pub async fn call(ctx: CliContext<'_>, mut command: Invocation) -> Result<CliCall> {
    command.flags.remove(&TERMINAL_FLAGS);
    let mut cli = ctx.call(&command).await?;
    // Without the flag docker would drop the input, and the program would succeed at nothing.
    if cli.input.is_some() && !command.verb.is_compose() {
        cli.command.flags.switch(Flag::Interactive);
    }
    cli.timeout = ctx.policy.time(Limit::WaitSeconds) + ctx.policy.time(Limit::WorkSeconds);
    Ok(cli)
}

/// Streams the program's output, without docker's own progress, for as long as the policy waits.
pub async fn run(
    ctx: CliContext<'_>,
    cli: Cleared<CliCall>,
    wait_start: WaitStart<'_>,
    out: &mut Output,
) -> Result<ExitReason> {
    out.expect_program_output();
    let direct_output = out.direct_output();
    let is_direct = direct_output.is_some();
    let has_input = cli.input.is_some();
    let is_read_only = cli.is_read_only;
    let mut classifier = LineClassifier::new(&cli.command, ctx.mode.is_piped);

    let progress = ProgramProgress::new(wait_start);
    let mut on_line = |stream, line: &str| {
        let flow = classifier.write(stream, line, out);
        progress.update(&classifier);
        flow
    };
    let mut docker = ctx.engine.start_cli(cli, direct_output).await?;
    let running = docker.follow(&ctx.caller.cancel, &mut on_line);
    let reason = tokio::select! {
        reason = with_progress(ctx.caller, || progress.describe(), running) => reason?,
        waited = progress.wait_for_timeout(ctx, wait_start) => {
            background::continue_in_background(ctx, docker, classifier, out);
            return Ok(ExitReason::TimedOut(waited));
        }
    };

    finish_output(&mut classifier, reason, is_read_only, out);
    if !ctx.mode.is_piped {
        report_start_failure(ctx, &classifier, reason, out).await;
    }
    let did_nothing = reason == ExitReason::Exited(0)
        && classifier.program_lines == 0
        && !has_input
        && !is_direct;
    if did_nothing && expects_terminal(ctx.command) {
        out.note(NO_TERMINAL_NOTE);
    }
    Ok(reason)
}

/// How far the program has got. The line handler, the timer and the progress report share it.
struct ProgramProgress {
    has_started: AtomicBool,
    lines: AtomicUsize,
}

impl ProgramProgress {
    fn new(wait_start: WaitStart<'_>) -> Self {
        Self {
            has_started: AtomicBool::new(matches!(wait_start, WaitStart::Now)),
            lines: AtomicUsize::new(0),
        }
    }

    fn update(&self, classifier: &LineClassifier) {
        self.lines.store(classifier.program_lines, Relaxed);
        if classifier.program_lines > 0 || classifier.is_attached {
            self.has_started.store(true, Relaxed);
        }
    }

    fn describe(&self) -> String {
        if self.has_started.load(Relaxed) {
            format!("running, {} lines so far", self.lines.load(Relaxed))
        } else {
            "preparing the container".into()
        }
    }

    /// Completes once the program has run for as long as the policy waits, and returns that time.
    async fn wait_for_timeout(&self, ctx: CliContext<'_>, wait_start: WaitStart<'_>) -> Duration {
        while !self.has_started.load(Relaxed) {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let WaitStart::FirstOutputOr(container) = wait_start {
                let found = find_container(ctx.engine, container).await;
                // An engine that does not answer is no reason to wait longer.
                if !matches!(found, Ok(None)) {
                    self.has_started.store(true, Relaxed);
                }
            }
        }

        // The next command needs all of this one's output. Only the CLI's own timeout applies.
        let feeds_next_command = ctx.mode.is_data && ctx.step.file.is_none();
        if feeds_next_command {
            std::future::pending::<()>().await;
        }
        let timeout = ctx.policy.time(Limit::WaitSeconds);
        tokio::time::sleep(timeout).await;
        timeout
    }
}

/// Writes what the classifier has held back. If a database refused a write because dtool made the
/// query read-only, says so.
pub(super) fn finish_output(
    classifier: &mut LineClassifier,
    reason: ExitReason,
    is_read_only: bool,
    out: &mut Output,
) {
    classifier.flush(out);
    if matches!(reason, ExitReason::Exited(_)) && is_read_only && classifier.saw_refused_write {
        out.note(READ_ONLY_NOTE);
    }
}

/// If a failed build or an error from the engine kept the program from starting, prints the cause.
pub(super) async fn report_start_failure(
    ctx: CliContext<'_>,
    classifier: &LineClassifier,
    reason: ExitReason,
    out: &mut Output,
) {
    let status = match reason {
        ExitReason::Exited(status) => status,
        _ => TIMED_OUT_STATUS,
    };
    let build_lines = classifier.masked_build_lines(out);
    let build_lines: Vec<&str> = build_lines.iter().map(String::as_str).collect();
    if let Some(failure) =
        build::describe_failure(&build_lines, |step| out.save_lines(step, status))
    {
        out.print_error(failure);
    }
    if !classifier.engine_error.is_empty() {
        out.print_error(explain_error(ctx, &classifier.engine_error).await);
    }
}

/// Whether the command starts a bare shell, or has `-i` and runs the image's own command.
fn expects_terminal(command: &Invocation) -> bool {
    if command.flags.has(Flag::Detach) {
        return false;
    }
    match command.operands.get(1..).unwrap_or_default() {
        [] => command.flags.has(Flag::Interactive),
        [program] => SHELLS.contains(&program.rsplit('/').next().unwrap_or_default()),
        _ => false,
    }
}

/// Returns the container that a command creates, or `None` if it does not exist (yet).
pub async fn find_container(
    engine: &Engine,
    container: &ContainerRef,
) -> Result<Option<Container>> {
    let name = container.name();
    if name.is_empty() {
        return Ok(None);
    }
    engine.container_if_any(&name).await
}

/// Returns the note for a container that dtool has stopped waiting for.
pub fn still_running_note(container: &Container) -> String {
    format!(
        "{0} keeps running: docker logs {0}, docker stop {0}",
        container.name()
    )
}
