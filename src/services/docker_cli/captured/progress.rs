//! Tells the caller how long work is getting on.

use std::time::{Duration, Instant};

use crate::job::Caller;

const TICK: Duration = Duration::from_millis(200);
/// Silent work is reported too, since a client may give up on a call that says nothing.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Runs `work`, and reports `latest` whenever that changes.
pub async fn with_progress<T>(
    caller: &Caller,
    latest: impl Fn() -> String,
    work: impl Future<Output = T>,
) -> T {
    let started = Instant::now();
    let (mut told, mut told_at) = (String::new(), started);
    tokio::pin!(work);
    loop {
        if let Ok(result) = tokio::time::timeout(TICK, &mut work).await {
            return result;
        }
        let text = latest();
        if text != told || told_at.elapsed() >= HEARTBEAT {
            caller.progress(|| format!("{}s {text}", started.elapsed().as_secs()));
            (told, told_at) = (text, Instant::now());
        }
    }
}
