//! From what was seen of containers to the root cause of their trouble, with no I/O.
//!
//! `log` sorts a container's errors into those that go on and those that have stopped. Each becomes a
//! `grievance` with its `symptom`s, and the `rules` hold that against the `evidence`. `chain` follows
//! who suffers from whom, and `report` puts it in words.

mod chain;
mod dial;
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
pub use rules::{FollowUpProbes, deserted_port, follow_up_probes};
