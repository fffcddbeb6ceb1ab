//! Runs the docker CLI for a step, and turns its output into the step's answer.
//!
//! - [`read`] is for commands that only read.
//! - [`captured`] runs a change to its end, and collects the output for a report.
//! - [`attached`] streams the output of a container's program.
//! - [`RealDocker`] runs the command exactly as it was typed, on the shim's own streams.

pub mod attached;
pub mod captured;
mod context;
mod exit;
mod passthrough;
mod progress;
pub mod read;

pub use captured::CliOutput;
pub use context::{CliContext, NO_TIMEOUT, open_input};
pub use exit::{TIMED_OUT_STATUS, exit_status, exit_status_with_note};
pub use passthrough::RealDocker;
pub use progress::with_progress;
