//! A command that the real docker runs just as it was typed, on the caller's own streams.

use std::ffi::OsString;

use super::CliCall;
use crate::syntax::Route;

#[derive(Clone, Debug)]
pub struct Passthrough {
    /// What `argv` means, with the folder, the variables and any input that was read to judge it.
    pub cli: CliCall,
    pub argv: Vec<OsString>,
    pub targets: OutputTargets,
}

impl Passthrough {
    /// A template could take a secret apart, so docker must not see one in the first place.
    pub fn sees_masked_data(&self) -> bool {
        matches!(self.cli.command.route(), Route::Look(_))
            && self.targets.stdout != OutputTarget::Program
    }
}

/// Who gets one of a command's output streams.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OutputTarget {
    /// A file or a program, for which nothing is altered.
    #[default]
    Program,
    /// Text filters that lead to the reader. They get docker's own text, masked.
    Filter,
    /// The agent, or a terminal.
    Reader,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OutputTargets {
    pub stdout: OutputTarget,
    pub stderr: OutputTarget,
    /// Stdout goes to /dev/null.
    pub is_stdout_null: bool,
    /// Stderr goes to /dev/null.
    pub is_stderr_null: bool,
    /// The two streams are one.
    pub are_joined: bool,
    /// Someone can type to the command's program, and sees its screen.
    pub are_interactive: bool,
}
