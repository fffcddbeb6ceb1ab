//! `docker output`: the kept text of an earlier command, once that has ended.

use std::time::Duration;

use crate::base::{Result, run_blocking, text_if};
use crate::gate::Limit;
use crate::output::{Output, OutputStore};
use crate::services::docker_cli::captured::{INTERRUPTED, with_progress};
use crate::verbs::CommandContext;

const POLL: Duration = Duration::from_millis(100);
/// Of a command that still runs, only the latest are news.
const LATEST_LINES: usize = 10;

pub async fn output(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (store, id) = (
        OutputStore::in_state_dir(&ctx.state.dir).clone(),
        ctx.command.operand(0).to_owned(),
    );
    let (patience, again) = (ctx.gate.policy.time(Limit::WaitSeconds), ctx.command.line());
    let ended = async {
        while store.is_running(&id) {
            tokio::time::sleep(POLL).await;
        }
    };
    let waited = with_progress(ctx.caller, || "still running".into(), ended);
    let _ = tokio::time::timeout(patience, waited).await;
    let kept = run_blocking(move || store.open(&id)).await??;
    match kept.is_running && !ctx.mode.is_piped {
        true => out.replay(&latest(&kept.stdout), &latest(&kept.stderr)),
        false => out.replay(&kept.stdout, &kept.stderr),
    }
    out.note(match (kept.status, kept.bytes_not_kept) {
        (None, _) if kept.is_running => format!(
            "[still running after {}s more: {again} waits again]",
            patience.as_secs()
        ),
        (None, _) => "[it may still be running: dtool ended first]".into(),
        (_, 0) => String::new(),
        (_, more) => format!("[it printed {more} more bytes, which were not saved]"),
    });
    Ok(kept.status.unwrap_or(INTERRUPTED))
}

fn latest(text: &str) -> String {
    let earlier = text.lines().count().saturating_sub(LATEST_LINES);
    let lines = text.split_inclusive('\n').skip(earlier);
    text_if(earlier > 0, format!("[{earlier} earlier lines]\n")) + &String::from_iter(lines)
}
