//! Goes on with a program that outlasts the wait, and keeps its text for `docker output`.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::LineClassifier;
use crate::base::Error;
use crate::base::units::size;
use crate::engine::{CliProcess, ExitReason};
use crate::output::Output;
use crate::services::docker_cli::CliContext;
use crate::services::docker_cli::captured::{INTERRUPTED, interruption};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// A program that prints without end would keep a core busy for nothing.
const MAX_BYTES: usize = 256_000_000;
static PLACES: Semaphore = Semaphore::const_new(32);

/// Where the text cannot be kept, the CLI ends here.
pub fn keep(
    ctx: CliContext<'_>,
    mut docker: CliProcess,
    mut screen: LineClassifier,
    out: &mut Output,
) {
    let place = PLACES.try_acquire().ok();
    let Some((place, (kept, command))) = place.and_then(|place| Some((place, out.hand_over()?)))
    else {
        docker.flush(&mut |stream, line| screen.take(stream, line, out));
        return screen.flush(out);
    };
    out.note(format!("[{command} waits for its end and exit status]"));
    let shutdown = ctx.caller.shutdown.clone();
    ctx.caller.tasks.spawn(async move {
        Box::pin(follow(docker, screen, kept, &shutdown)).await;
        drop(place);
    });
}

async fn follow(
    mut docker: CliProcess,
    mut screen: LineClassifier,
    mut out: Output,
    shutdown: &CancellationToken,
) {
    let mut saved = out.bytes_seen();
    let ended = loop {
        let mut take = |stream, line: &str| screen.take(stream, line, &mut out);
        match tokio::time::timeout(SAVE_EVERY, docker.follow(shutdown, &mut take)).await {
            Ok(ended) => break ended,
            Err(_) if out.bytes_seen() > MAX_BYTES => {
                break Err(Error::Failed(format!(
                    "it printed more than {}",
                    size(MAX_BYTES as i64)
                )));
            }
            Err(_) if std::mem::replace(&mut saved, out.bytes_seen()) < out.bytes_seen() => {
                out.save_so_far()
            }
            Err(_) => {}
        }
    };
    drop(docker);
    screen.flush(&mut out);
    out.print_error(&screen.complaint);
    let cause = match ended {
        Ok(ExitReason::Exited(status)) => return drop(out.finish(status).await),
        Ok(ExitReason::OutputClosed) => return drop(out.finish(0).await),
        Ok(ExitReason::Cancelled) => "dtool ended first".into(),
        Ok(ended @ ExitReason::TimedOut(_)) => interruption(ended),
        Err(error) => error.to_string(),
    };
    out.note(format!("[it may still be running: {cause}]"));
    out.finish(INTERRUPTED).await;
}
