//! Finds the root cause of a container's failure, for `docker why`. This module does no I/O.
//!
//! `services::evidence` collects the [`Evidence`], which then goes through these stages:
//!
//! 1. `log` finds the errors in each container's log, and decides which of them are still active.
//! 2. `reported_error` adds those of the engine and the health check. Each has its `symptom`s.
//! 3. `rules` checks the errors against the evidence, and gives at most one finding per container.
//! 4. `chain` follows the findings from container to container, and groups them by root cause.
//! 5. `report` writes the text.

mod chain;
mod endpoint;
mod evidence;
mod listener;
mod log;
mod report;
mod reported_error;
mod rules;
mod symptom;
#[cfg(test)]
mod tests;

pub use evidence::*;
pub use listener::{Listener, Listening, Sockets};
pub use log::LogReview;
pub use report::{ReportScope, report};
pub use rules::{FollowUpProbes, follow_up_probes, server_port};
