//! A docker command, parsed the way docker parses it.
//!
//! `table` lists every verb with its flags. `parse` matches an argv against that table and returns
//! an [`Invocation`]. The argv that dtool passes to docker is rebuilt from the invocation, so that
//! docker runs exactly the command that was judged.

mod flag_parser;
mod flags;
mod globals;
mod invocation;
mod no_preview;
mod parse;
mod streams;
mod table;
#[cfg(test)]
mod tests;
mod unsupported;
mod verb;

pub use flag_parser::{FlagSpec, go_bool};
pub use flags::{Flag, Flags};
pub use globals::GlobalFlags;
pub use invocation::Invocation;
pub use parse::InstalledDocker;
pub use table::*;
pub use verb::{Operands, Verb, VerbKind};
