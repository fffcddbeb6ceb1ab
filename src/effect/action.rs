//! The actions that a plan can contain. Each is plain data, with everything that is needed to run it.
//!
//! Removals and signals are not here: each of those is a [`super::Loss`].

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tempfile::TempPath;

use super::{Passthrough, Restore};
use crate::base::{Error, Result, hash_key, read_file, resolve_links};
use crate::model::Container;
use crate::syntax::{Flag, Invocation, Redirection};

const DEFAULT_CLI_TIMEOUT: Duration = Duration::from_secs(40);

/// Everything that a step changes, apart from its losses.
#[derive(Debug, Default)]
pub struct Actions {
    /// A `compose stop` that runs the `pre_stop` hooks. It comes before the backup, since a hook may save data.
    pub stop_hooks: Option<CliCall>,
    /// The stops, and then the starts, with which an undo restarts containers. The stops come before the backup.
    pub restarts: Vec<StateChange>,
    pub cli: Option<CliCall>,
    pub state_changes: Vec<StateChange>,
    pub writes: Vec<FileWrite>,
    pub load: Option<ImageLoad>,
    pub restores: Vec<Restore>,
    /// Runs in place of `cli` and `load` where the caller gets docker's own output.
    pub passthrough: Option<Passthrough>,
}

impl Actions {
    /// Whether any action changes something on the engine. A passthrough may also be a read.
    pub fn changes_engine(&self) -> bool {
        self.stop_hooks.is_some()
            || self.cli.is_some()
            || self.load.is_some()
            || !self.restarts.is_empty()
            || !self.state_changes.is_empty()
            || !self.restores.is_empty()
    }
}

/// One run of the docker CLI. Its arguments are always rebuilt from the parsed `command`.
#[derive(Clone, Debug)]
pub struct CliCall {
    pub command: Invocation,
    pub cwd: PathBuf,
    /// A compose project's resolved configuration. It is sent to stdin unless there is an `input`.
    pub stdin: String,
    /// The step's own input, which becomes the command's stdin.
    pub input: Option<Arc<File>>,
    /// A temporary file that the command names. It is deleted when the last clone is dropped.
    pub temp_file: Option<Arc<TempPath>>,
    /// Changes to the environment. A value of `None` unsets the variable.
    pub env: Vec<(String, Option<String>)>,
    pub timeout: Duration,
    /// The command runs a database client, which dtool has put into read-only mode.
    pub is_read_only: bool,
}

impl CliCall {
    pub fn new(command: Invocation, cwd: &Path) -> Self {
        Self {
            command,
            cwd: cwd.to_owned(),
            stdin: String::new(),
            input: None,
            temp_file: None,
            is_read_only: false,
            env: Vec::new(),
            timeout: DEFAULT_CLI_TIMEOUT,
        }
    }
}

/// Starts, stops, restarts, pauses or unpauses one container through the Engine API.
#[derive(Debug)]
pub struct StateChange {
    pub container: ContainerRef,
    pub transition: Transition,
    pub stop_options: StopOptions,
}

/// Refers to a container, which may not exist until the same step has created it.
#[derive(Clone, Debug)]
pub enum ContainerRef {
    Name(String),
    /// The file to which `--cidfile` writes the container's ID.
    IdFile(PathBuf),
}

impl ContainerRef {
    /// Returns the container's name or ID. It is empty if the ID file cannot be read.
    pub fn name(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::IdFile(file) => read_file(file).unwrap_or_default().trim().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transition {
    Start,
    Stop,
    Restart,
    Pause,
    Unpause,
}

/// Writes a file on this machine, either completely or not at all.
#[derive(Debug)]
pub struct FileWrite {
    /// The path as the user gave it.
    pub path: PathBuf,
    /// The same path with its symlinks resolved.
    pub file: PathBuf,
    pub mode: WriteMode,
    pub source: WriteSource,
}

/// Where the content of a [`FileWrite`] comes from.
#[derive(Debug)]
pub enum WriteSource {
    /// A step's output, through `>` or `>>`.
    Redirect,
    /// Text that `dtool dockerize` has generated.
    Generated {
        /// Identifies the file's present content together with its new content.
        contents_hash: String,
        /// The file is just as dtool wrote it earlier, so it holds no work of the user's.
        is_unedited: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// Fails if the file has appeared since the step was planned.
    Create,
    Replace,
    Append,
}

impl FileWrite {
    /// Returns the write that `>` or `>>` asks for.
    pub fn redirect(redirection: &Redirection, cwd: &Path) -> Self {
        let absolute = cwd.join(&redirection.path);
        let file = resolve_links(&absolute).unwrap_or(absolute);
        let if_exists = if redirection.appends {
            WriteMode::Append
        } else {
            WriteMode::Replace
        };
        Self {
            path: redirection.path.clone(),
            mode: WriteMode::for_file(&file, if_exists),
            file,
            source: WriteSource::Redirect,
        }
    }

    /// Returns the write of generated `text`. For `is_unedited`, see [`WriteSource::Generated`].
    pub fn generated(file: &Path, text: &str, is_unedited: bool) -> Self {
        let contents_hash = hash_key(&(read_file(file).ok(), text));
        Self {
            path: file.into(),
            file: file.into(),
            mode: WriteMode::for_file(file, WriteMode::Replace),
            source: WriteSource::Generated {
                contents_hash,
                is_unedited,
            },
        }
    }
}

impl WriteMode {
    /// Returns `Create` for a new file, and otherwise `if_exists`.
    fn for_file(file: &Path, if_exists: Self) -> Self {
        match file.symlink_metadata() {
            Ok(_) => if_exists,
            Err(_) => Self::Create,
        }
    }
}

/// Runs one of dtool's own fixed, read-only commands in a running container.
#[derive(Debug)]
pub struct Probe {
    pub container: String,
    pub argv: &'static [&'static str],
}

/// Loads an archive of images into the engine, as `docker load` does.
#[derive(Debug)]
pub struct ImageLoad {
    pub archive: Arc<File>,
}

/// How to stop a container. The serialized form is part of stored approval keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StopOptions {
    pub signal: Option<String>,
    /// How long the engine waits before it kills the container.
    pub seconds: Option<i32>,
}

impl StopOptions {
    /// Reads `--signal` and `--timeout`. Fails if the timeout is not a whole number.
    pub fn from_flags(command: &Invocation) -> Result<Self> {
        let signal = command.flags.value(Flag::Signal);
        let timeout = command.flags.value(Flag::Timeout);
        Ok(Self {
            signal: signal.map(str::to_owned),
            seconds: timeout.map(parse_timeout).transpose()?,
        })
    }

    /// Returns these options, with the container's own stop timeout if they have none.
    pub fn for_container(&self, container: &Container) -> Self {
        let configured = container.config.stop_timeout;
        let configured = configured.and_then(|seconds| i32::try_from(seconds).ok());
        Self {
            signal: self.signal.clone(),
            seconds: self.seconds.or(configured),
        }
    }
}

fn parse_timeout(text: &str) -> Result<i32> {
    text.parse()
        .map_err(|_| Error::Failed(format!("--timeout takes whole seconds, not {text}")))
}
