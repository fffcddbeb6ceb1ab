//! Reports the progress of long work to the caller.

use std::time::{Duration, Instant};

use crate::job::Caller;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// An unchanged message is repeated this often, since a client may give up on a silent call.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// Runs `work`. Meanwhile reports the result of `current_message` whenever it changes.
pub async fn with_progress<T>(
    caller: &Caller,
    current_message: impl Fn() -> String,
    work: impl Future<Output = T>,
) -> T {
    let started = Instant::now();
    let mut last_message = String::new();
    let mut last_reported = started;
    tokio::pin!(work);
    loop {
        if let Ok(result) = tokio::time::timeout(POLL_INTERVAL, &mut work).await {
            return result;
        }
        let message = current_message();
        if message != last_message || last_reported.elapsed() >= HEARTBEAT_INTERVAL {
            caller.progress(|| format!("{}s {message}", started.elapsed().as_secs()));
            last_message = message;
            last_reported = Instant::now();
        }
    }
}
