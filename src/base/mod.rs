//! What every layer needs: errors, sizes, times, words, files and the state folder.

mod descriptor;
mod error;
mod escape;
mod file;
mod json;
mod key;
mod size;
mod state;
pub mod time;
pub mod units;
mod wording;

pub use descriptor::*;
pub use error::*;
pub use escape::*;
pub use file::*;
pub use json::*;
pub use key::*;
pub use size::*;
pub use state::*;
pub use wording::*;

/// Runs work that may hold a thread for long, so that other jobs go on meanwhile.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Error::failed)
}
