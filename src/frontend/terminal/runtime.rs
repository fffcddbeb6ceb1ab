//! Starts the Tokio runtime for a command, and shuts it down afterwards.

use std::time::Duration;

use tokio::runtime::Builder;

use crate::base::{Error, Result};

const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(50);

/// Runs `work` to its end on a new runtime.
///
/// A server needs a worker thread for its jobs. A single command starts faster without one.
pub fn block_on<T>(has_worker_thread: bool, work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = if has_worker_thread {
        Builder::new_multi_thread()
    } else {
        Builder::new_current_thread()
    };
    // Jobs mostly wait for I/O. A second worker would only add a thread switch for each log line.
    let runtime = builder
        .worker_threads(1)
        .enable_all()
        .build()
        .map_err(Error::failed)?;
    let result = runtime.block_on(work);
    // Dropping the tasks kills their child processes. A read of stdin cannot be cancelled, so the
    // shutdown must not wait for it.
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    result
}
