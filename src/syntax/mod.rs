//! A line as plain data: the shell's syntax, and the table of verbs and flags.

pub mod bash;
pub mod command;
mod error;
pub mod shell;

pub use command::*;
pub use error::ParseError;
pub use shell::*;
