//! `docker output ID`: prints the saved output of an earlier command, after waiting for it to end.

use std::time::Duration;

use crate::base::{Result, run_blocking};
use crate::gate::Limit;
use crate::output::{Output, OutputStore};
use crate::services::docker_cli::{TIMED_OUT_STATUS, with_progress};
use crate::verbs::CommandContext;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many lines of each stream are shown of a command that is still running.
const TAIL_LINES: usize = 10;

/// Returns the exit status of the earlier command.
pub async fn print_saved(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let store = OutputStore::in_state_dir(&ctx.state.dir);
    let id = ctx.command.operand(0).to_owned();
    let timeout = ctx.gate.policy.time(Limit::WaitSeconds);
    let wait_for_end = async {
        while store.is_running(&id) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let waiting = with_progress(ctx.caller, || "still running".into(), wait_for_end);
    let _ = tokio::time::timeout(timeout, waiting).await;

    let saved = run_blocking(move || store.open(&id)).await??;
    if saved.is_running && !ctx.mode.is_piped {
        out.replay(&tail(&saved.stdout), &tail(&saved.stderr));
    } else {
        out.replay(&saved.stdout, &saved.stderr);
    }

    let Some(status) = saved.status else {
        if saved.is_running {
            let seconds = timeout.as_secs();
            let command = ctx.command.line();
            out.note(format!(
                "[still running after {seconds}s more: {command} waits again]"
            ));
        } else {
            out.note("[it may still be running: dtool ended first]");
        }
        return Ok(TIMED_OUT_STATUS);
    };
    if saved.bytes_not_kept > 0 {
        let bytes = saved.bytes_not_kept;
        out.note(format!(
            "[it printed {bytes} more bytes, which were not saved]"
        ));
    }
    Ok(status)
}

/// Returns the last lines of `text`, after a line that counts the others.
fn tail(text: &str) -> String {
    let omitted = text.lines().count().saturating_sub(TAIL_LINES);
    if omitted == 0 {
        return text.into();
    }
    let last_lines: String = text.split_inclusive('\n').skip(omitted).collect();
    format!("[{omitted} earlier lines]\n{last_lines}")
}
