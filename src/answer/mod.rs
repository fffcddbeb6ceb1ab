//! How a command's text, progress and questions reach its caller.

mod job;
mod output;
pub mod render;

pub use {job::*, output::*};
