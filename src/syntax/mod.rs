//! A line as plain data: the shell's syntax, and the table of verbs and flags.

pub mod bash;
pub mod command;
pub mod shell;

pub use {command::*, shell::*};
