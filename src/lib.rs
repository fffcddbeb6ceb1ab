//! Docker for LLM agents: the command lines they know, few tokens, approval before data is deleted, and undo.
//!
//! A command line goes one way. `syntax` parses it, `verbs` plan it, the `gate` judges the plan and
//! asks the user, `engine` does what was cleared, and `output` masks and bounds the answer. `session`
//! drives those stages for the MCP server, the CLI and the shim in `frontend`. `docs/architecture.md`
//! follows one command through them.
//!
//! ```no_run
//! # async fn example() -> Result<(), dtool::Error> {
//! let dtool = dtool::Dtool::open(&dtool::Settings::default())?;
//! let reply = dtool.session().bash(dtool::Request::line("docker ps")).unattended().await;
//! println!("{}", reply.text);
//! # Ok(())
//! # }
//! ```
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[macro_use]
mod text;

mod base;
mod diagnosis;
mod dockerize;
mod effect;
mod engine;
mod frontend;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gate;
mod job;
mod model;
mod output;
mod program;
mod render;
mod services;
mod session;
mod syntax;
mod trash;
mod verbs;

pub use base::Error;
pub use dockerize::{Dockerize, Stage, app};
pub use frontend::{ask, cli};
pub use gate::{Answer, Question, policy};
pub use job::{Asking, Event, Job, Reply};
pub use session::{Dtool, Request, Session, Settings};
pub use syntax::{command, shell};
pub use text::{filter, logs, mask};
