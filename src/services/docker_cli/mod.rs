pub mod attached;
pub mod captured;
pub mod passthrough;
pub mod read;
mod redactor;

pub use crate::verbs::context::open;
pub use captured::CliOutput;
