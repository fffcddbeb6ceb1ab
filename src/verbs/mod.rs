//! The docker commands, in families such as `remove` and `run`.
//!
//! [`plan()`] hands a step to its family, which fills in a plan and returns an [`Executor`] for it.
//! Each family matches all of its rows in the table of verbs, so a verb without a plan does not compile.

mod compose;
mod context;
mod dependency;
mod dry_run;
mod execute;
mod image;
mod lifecycle;
mod logs;
mod meta;
mod modify;
mod other;
mod plain_change;
mod plan;
mod remove;
mod run;
mod swarm;
mod trash;
mod view;
mod why;

pub use context::{CommandContext, StepState};
pub use dependency::must_wait;
pub use execute::{Execute, Executor};
pub use plan::{draft_from_text, plan, plan_without_engine};
pub use run::classify_from_text;
pub use trash::find_backup;
