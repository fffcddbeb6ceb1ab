//! What a step would do, as plain data: its actions, what it would destroy, and how it leaves the sandbox.

mod action;
mod backup;
mod derive;
mod kinds;
mod loss;
mod ownership;
mod passthrough;
mod plan;
mod recovery;
mod sandbox;

pub use derive::escape_effects;
pub use {
    action::*, backup::*, kinds::*, loss::*, ownership::*, passthrough::*, plan::*, recovery::*,
    sandbox::*,
};
