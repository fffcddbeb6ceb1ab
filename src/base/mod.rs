//! What every layer needs: errors, sizes, times, strings, files and dtool's own directories.

mod descriptor;
mod error;
mod escape;
mod file;
mod hash;
mod json;
mod path;
mod private_files;
mod project_dir;
mod strings;
mod text_size;
pub mod time;
pub mod units;
mod user_dirs;

pub use descriptor::*;
pub use error::*;
pub use escape::*;
pub use file::*;
pub use hash::*;
pub use json::*;
pub use path::*;
pub use private_files::*;
pub use project_dir::*;
pub use strings::*;
pub use text_size::*;
pub use user_dirs::*;

/// Runs blocking work on a thread of its own, so that other tasks can continue meanwhile.
///
/// Fails if the work panics or the runtime shuts down.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Error::failed)
}
