//! Follows a program that runs for longer than the caller waits, and saves its output for `docker output`.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::LineClassifier;
use crate::base::units::format_size;
use crate::base::{Error, Result};
use crate::engine::{CliProcess, ExitReason};
use crate::output::Output;
use crate::services::docker_cli::exit::describe_interruption;
use crate::services::docker_cli::{CliContext, TIMED_OUT_STATUS};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// A program that prints without end would keep a core busy for nothing.
const MAX_OUTPUT_BYTES: usize = 256_000_000;
const MAX_BACKGROUND_COMMANDS: usize = 32;

static BACKGROUND_SLOTS: Semaphore = Semaphore::const_new(MAX_BACKGROUND_COMMANDS);

/// Moves the CLI to a task of its own, and notes the command that waits for it.
///
/// If too many are in the background already, or the output cannot be saved, the CLI is killed.
pub fn continue_in_background(
    ctx: CliContext<'_>,
    mut docker: CliProcess,
    mut classifier: LineClassifier,
    out: &mut Output,
) {
    if let Ok(slot) = BACKGROUND_SLOTS.try_acquire()
        && let Some((background_output, command)) = out.split_off_background()
    {
        out.note(format!("[{command} waits for its end and exit status]"));
        let shutdown = ctx.caller.shutdown.clone();
        ctx.caller.tasks.spawn(async move {
            Box::pin(run_to_end(docker, classifier, background_output, &shutdown)).await;
            drop(slot);
        });
    } else {
        docker.flush(&mut |stream, line| classifier.write(stream, line, out));
        classifier.flush(out);
    }
}

async fn run_to_end(
    docker: CliProcess,
    mut classifier: LineClassifier,
    mut out: Output,
    shutdown: &CancellationToken,
) {
    let result = follow_and_save(docker, &mut classifier, &mut out, shutdown).await;
    classifier.flush(&mut out);
    out.print_error(&classifier.engine_error);

    let mut give_up = |cause: &str| {
        out.note(format!("[it may still be running: {cause}]"));
        TIMED_OUT_STATUS
    };
    let status = match result {
        Ok(ExitReason::Exited(status)) => status,
        Ok(ExitReason::OutputClosed) => 0,
        Ok(ExitReason::Cancelled) => give_up("dtool ended first"),
        Ok(reason @ ExitReason::TimedOut(_)) => give_up(&describe_interruption(reason)),
        Err(error) => give_up(&error.to_string()),
    };
    out.finish(status).await;
}

/// Follows the CLI to its end, and saves new output at intervals.
async fn follow_and_save(
    mut docker: CliProcess,
    classifier: &mut LineClassifier,
    out: &mut Output,
    shutdown: &CancellationToken,
) -> Result<ExitReason> {
    let mut saved_bytes = out.bytes_seen();
    loop {
        let mut on_line = |stream, line: &str| classifier.write(stream, line, out);
        let following = docker.follow(shutdown, &mut on_line);
        if let Ok(result) = tokio::time::timeout(SAVE_INTERVAL, following).await {
            return result;
        }

        if out.bytes_seen() > MAX_OUTPUT_BYTES {
            let limit = format_size(MAX_OUTPUT_BYTES as i64);
            return Err(Error::Failed(format!("it printed more than {limit}")));
        }
        if out.bytes_seen() > saved_bytes {
            saved_bytes = out.bytes_seen();
            out.save_so_far();
        }
    }
}
