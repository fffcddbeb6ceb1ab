//! Docker for LLM agents: the command lines they know, few tokens, and nothing destroyed unless a human agrees.
//!
//! A line goes one way: `shell` and `command` parse it, `policy` judges its text, `plan` asks the
//! engine what it would do, `confirm` asks a human, `verbs` carry it out, and `output` masks,
//! filters and bounds the answer. `session` drives that; `mcp`, `cli` and `ask` are its adapters.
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

mod access;
mod answer;
mod base;
mod call;
mod confirm;
mod dockerize;
mod engine;
mod front;
mod gate;
mod learn;
mod ledger;
mod plan;
mod session;
mod syntax;
mod text;
mod verbs;

pub use answer::{Asking, Event, Job, Reply};
pub use base::Error;
pub use confirm::{Answer, Question};
pub use dockerize::{Dockerize, Stage, app};
pub use front::{ask, cli};
pub use gate::policy;
pub use session::{Dtool, Request, Session, Settings};
pub use syntax::{command, shell};
pub use text::{filter, logs, mask};
