//! What a step would do, as plain data: its actions, what it would destroy, and how it leaves the sandbox.

mod action;
mod backup;
mod loss;
mod passthrough;
mod plan;
mod recovery;
mod sandbox;

pub use {action::*, backup::*, loss::*, passthrough::*, plan::*, recovery::*, sandbox::*};
