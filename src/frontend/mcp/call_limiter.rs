//! Limits the number of calls in flight, so that a client cannot fill memory however much it sends.
//!
//! A few calls run at once, more wait in a queue, and any beyond those are rejected as busy.

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Context, McpResult};

const MAX_RUNNING: usize = 32;
/// The running calls and the queued ones together.
pub const MAX_IN_FLIGHT: usize = 256;
/// The first of the error codes that JSON-RPC leaves to servers.
const BUSY_CODE: ErrorCode = ErrorCode(-32000);

/// All clients of one process share one limiter.
pub struct CallLimiter {
    in_flight: Semaphore,
    running: Semaphore,
}

/// A call counts as running until this is dropped.
pub struct CallPermit<'a> {
    _in_flight: SemaphorePermit<'a>,
    _running: SemaphorePermit<'a>,
}

impl Default for CallLimiter {
    fn default() -> Self {
        Self {
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            running: Semaphore::new(MAX_RUNNING),
        }
    }
}

impl CallLimiter {
    /// Waits until a call may run. Fails if the queue is full, or if the client cancels the call.
    pub async fn acquire(&self, context: &Context) -> McpResult<CallPermit<'_>> {
        let in_flight = self.in_flight.try_acquire().map_err(|_| busy_error())?;
        match context.ct.run_until_cancelled(self.running.acquire()).await {
            // A call that was cancelled just as it got its permit must not start either.
            Some(Ok(running)) if !context.ct.is_cancelled() => Ok(CallPermit {
                _in_flight: in_flight,
                _running: running,
            }),
            _ => Err(ErrorData::internal_error("cancelled", None)),
        }
    }
}

pub fn busy_error() -> ErrorData {
    let message = format!(
        "busy: the limit of {MAX_IN_FLIGHT} calls in flight is reached, so this one did not run"
    );
    ErrorData::new(BUSY_CODE, message, None)
}
