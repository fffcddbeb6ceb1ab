//! Docker for LLM agents: the command lines they know, few tokens, and nothing destroyed unless a human agrees.
//!
//! A line goes one way: `syntax` parses it, `verbs` plan it as the types of `effect`, the `gate`
//! judges that and asks a human, `engine` does what was cleared, and `answer` masks, filters and
//! bounds the text. `session` drives that, and `front` holds its adapters.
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
