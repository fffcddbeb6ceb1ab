//! The sandbox: what a container or a build may use without the user's approval.
//!
//! Flags, compose files and existing containers are each turned into [`AccessRequest`]s. One set of
//! rules, [`Sandbox::check`], then says which of those are a [`SandboxEscape`].

mod check;
mod compose;
mod container;
mod escape;
mod flags;
mod request;
mod roots;
mod settings;

pub use check::Sandbox;
pub use container::container_requests;
pub use flags::{
    CopyPaths, compose_file_requests, flag_requests, image_requests, mount_requests, run_requests,
};
pub use roots::Roots;
pub use {compose::*, escape::*, request::*, settings::*};
