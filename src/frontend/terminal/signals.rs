//! Handles Ctrl-C and the other signals that ask dtool to stop.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::base::Result;
use crate::frontend::worker;
use crate::job::Reply;
use crate::session::Dtool;

pub const STOP_SIGNALS: [SignalKind; 3] = [
    SignalKind::interrupt(),
    SignalKind::terminate(),
    SignalKind::hangup(),
];
/// The exit status that a shell reports after SIGINT.
pub const INTERRUPTED_STATUS: i32 = 130;
/// How long interrupted work may take to report the state that it leaves behind.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// Waits until the user or the system asks dtool to stop.
pub async fn wait_for_interrupt() {
    if worker::is_worker() {
        worker::forwarded_interrupt().await;
    } else {
        wait_for_signal().await;
    }
}

/// Waits for one of the [`STOP_SIGNALS`], and returns its number.
pub async fn wait_for_signal() -> i32 {
    let receivers = STOP_SIGNALS.map(|kind| Box::pin(receive(kind)));
    let (number, ..) = futures_util::future::select_all(receivers).await;
    number
}

/// Waits for a signal, and returns its number. It waits forever if no handler can be installed.
async fn receive(kind: SignalKind) -> i32 {
    match signal(kind) {
        Ok(mut listener) => listener.recv().await,
        Err(_) => std::future::pending().await,
    };
    kind.as_raw_value()
}

/// Runs `work`, and cancels dtool's jobs at an interrupt.
///
/// The work then has a few seconds to reply. A second interrupt does not wait for that.
pub async fn until_interrupted(
    dtool: &Dtool,
    work: impl Future<Output = Result<Reply>>,
) -> Result<Reply> {
    let give_up = async {
        wait_for_interrupt().await;
        dtool.shutdown.cancel();
        let _ = tokio::time::timeout(GRACE_PERIOD, wait_for_interrupt()).await;
        Reply {
            text: "interrupted; check the current state before you retry".into(),
            status: INTERRUPTED_STATUS,
        }
    };
    tokio::select! {
        biased;
        reply = give_up => Ok(reply),
        result = work => result,
    }
}
