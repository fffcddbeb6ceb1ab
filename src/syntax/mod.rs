//! Parses command lines into plain data. Nothing here runs a program or talks to the engine.
//!
//! - [`shell`] parses the subset of shell syntax that dtool runs by itself.
//! - [`command`] parses one docker command, using the table of verbs and flags.
//! - [`bash`] finds the docker commands in a line that a real shell is going to run.

pub mod bash;
pub mod command;
mod error;
pub mod shell;

pub use command::*;
pub use error::ParseError;
pub use shell::*;
