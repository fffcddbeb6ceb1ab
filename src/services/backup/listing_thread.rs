//! One thread for all work that holds the listing of a directory in memory.
//!
//! The allocator keeps freed memory for each thread. On any thread of the usual pool, a server that
//! works on a large repository would come to hold several times what one checkpoint needs.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use crate::base::{Error, Result};

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(1)
        .build()
});

/// Runs `work` after all that was started earlier. It must not wait for a lock or for the engine.
pub async fn on_listing_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(Error::failed)?;
    runtime.spawn_blocking(work).await.map_err(Error::failed)
}
