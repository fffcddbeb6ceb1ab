//! Turns the way in which a docker CLI ended into a step's exit status.

use crate::engine::ExitReason;
use crate::output::Output;

/// The exit status of a command that timed out or was cancelled. `timeout(1)` uses the same.
pub const TIMED_OUT_STATUS: i32 = 124;

/// Returns the exit status. If the CLI timed out or was cancelled, also adds a note that says so.
pub fn exit_status(reason: ExitReason, out: &mut Output) -> i32 {
    match reason {
        ExitReason::Exited(status) => status,
        ExitReason::OutputClosed => 0,
        ExitReason::TimedOut(_) | ExitReason::Cancelled => {
            out.note(describe_interruption(reason));
            TIMED_OUT_STATUS
        }
    }
}

/// Like [`exit_status`], for a CLI that leaves something running if it is not waited for. In that
/// case the reader gets `left_running`, which describes it.
pub fn exit_status_with_note(reason: ExitReason, left_running: &str, out: &mut Output) -> i32 {
    match reason {
        ExitReason::Exited(status) => status,
        ExitReason::OutputClosed => {
            out.note(left_running);
            0
        }
        ExitReason::TimedOut(_) | ExitReason::Cancelled => {
            out.note(format!("{}; {left_running}", describe_interruption(reason)));
            TIMED_OUT_STATUS
        }
    }
}

pub(super) fn describe_interruption(reason: ExitReason) -> String {
    match reason {
        ExitReason::TimedOut(limit) => format!("stopped waiting after {}s", limit.as_secs()),
        _ => "cancelled".into(),
    }
}
