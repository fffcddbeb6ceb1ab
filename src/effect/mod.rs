//! What a step would do, as types: its exact actions, each loss, and each reach out of the sandbox.

mod action;
mod image;
mod keep;
mod loss;
mod mounts;
mod object;
mod plan;
mod program;
mod reach;
mod recovery;
mod server;
mod typed;

pub use {
    action::*, image::*, keep::*, loss::*, mounts::*, object::*, plan::*, program::*, reach::*,
    recovery::*, server::*, typed::*,
};
