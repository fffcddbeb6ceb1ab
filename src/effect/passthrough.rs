//! A command that the real docker runs just as it was typed, on the caller's own streams.

use std::ffi::OsString;

use super::CliCall;
use crate::syntax::Route;

#[derive(Clone, Debug)]
pub struct Passthrough {
    /// The parsed form of `argv`, with the directory, the environment, and any input that dtool has
    /// read in order to judge the command.
    pub cli: CliCall,
    pub argv: Vec<OsString>,
    pub targets: OutputTargets,
}

impl Passthrough {
    /// Whether the engine's responses must be masked before the docker CLI gets them.
    ///
    /// A `--format` template could cut a secret into pieces that masking the output would miss.
    pub fn sees_masked_data(&self) -> bool {
        matches!(self.cli.command.route(), Route::View(_))
            && self.targets.stdout != OutputTarget::Program
    }
}

/// Where one of a command's output streams goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OutputTarget {
    /// A file or a program. It gets docker's output unchanged.
    #[default]
    Program,
    /// Text filters whose output reaches the agent or a terminal. They get docker's output, masked.
    Filter,
    /// The agent, or a terminal.
    Reader,
}

/// Where the caller has connected a command's stdout and stderr.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputTargets {
    pub stdout: OutputTarget,
    pub stderr: OutputTarget,
    /// Stdout goes to /dev/null.
    pub is_stdout_null: bool,
    /// Stderr goes to /dev/null.
    pub is_stderr_null: bool,
    /// Both streams go to the same place, as with `2>&1`.
    pub are_joined: bool,
    /// Someone can type into the command's program, and sees its screen.
    pub are_interactive: bool,
}
