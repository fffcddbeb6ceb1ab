//! The changes that can be made, each with all that it needs. A removal is a [`super::Loss`].

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tempfile::TempPath;

use super::{Passthrough, Restore};
use crate::base::{Error, Result, read_file};
use crate::base::{hash_key, resolve_links};
use crate::model::Container;
use crate::syntax::Redirection;
use crate::syntax::{Flag, Invocation};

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

/// One run of the docker CLI. Its argv is always rebuilt from the table.
#[derive(Clone, Debug)]
pub struct CliCall {
    pub command: Invocation,
    pub cwd: PathBuf,
    /// A compose project's configuration, unless there is an `input`.
    pub stdin: String,
    pub input: Option<Arc<File>>,
    /// A file that the command names, and that lasts as long as this.
    pub temp_file: Option<Arc<TempPath>>,
    /// `None` removes a variable.
    pub env: Vec<(String, Option<String>)>,
    pub timeout: Duration,
    /// Its database client was told to refuse any write.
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
            timeout: Duration::from_secs(40),
        }
    }
}

#[derive(Debug)]
pub struct StateChange {
    pub container: ContainerRef,
    pub transition: Transition,
    pub stop_options: StopOptions,
}

/// How to find a container, which the same step may still have to make.
#[derive(Clone, Debug)]
pub enum ContainerRef {
    Name(String),
    IdFile(PathBuf),
}

impl ContainerRef {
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

/// A file on this machine, which is written completely or not at all.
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
    /// Fails if the file has appeared since the plan.
    Create,
    Replace,
    Append,
}

impl FileWrite {
    pub fn redirect(redirection: &Redirection, cwd: &Path) -> Self {
        let absolute = cwd.join(&redirection.path);
        let file = resolve_links(&absolute).unwrap_or(absolute);
        Self {
            path: redirection.path.clone(),
            mode: WriteMode::for_file(&file, redirection.appends),
            file,
            source: WriteSource::Redirect,
        }
    }

    pub fn generated(file: &Path, text: &str, is_unedited: bool) -> Self {
        let contents_hash = hash_key(&(read_file(file).ok(), text));
        Self {
            path: file.into(),
            file: file.into(),
            mode: WriteMode::for_file(file, false),
            source: WriteSource::Generated {
                contents_hash,
                is_unedited,
            },
        }
    }
}

impl WriteMode {
    fn for_file(file: &Path, appends: bool) -> Self {
        match file.symlink_metadata() {
            Err(_) => Self::Create,
            Ok(_) if appends => Self::Append,
            Ok(_) => Self::Replace,
        }
    }
}

/// One of dtool's own fixed commands that only look, in a running container.
#[derive(Debug)]
pub struct Probe {
    pub container: String,
    pub argv: &'static [&'static str],
}

/// An archive of images for the engine.
#[derive(Debug)]
pub struct ImageLoad {
    pub archive: Arc<File>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StopOptions {
    pub signal: Option<String>,
    pub seconds: Option<i32>,
}

impl StopOptions {
    pub fn from_flags(command: &Invocation) -> Result<Self> {
        let seconds = |text: &str| {
            text.parse()
                .map_err(|_| Error::Failed(format!("--timeout takes whole seconds, not {text}")))
        };
        Ok(Self {
            signal: command.flags.value(Flag::Signal).map(str::to_owned),
            seconds: command
                .flags
                .value(Flag::Timeout)
                .map(seconds)
                .transpose()?,
        })
    }

    /// With no time given, a container gets the time that it was created with.
    pub fn for_container(&self, container: &Container) -> Self {
        let own = container.config.stop_timeout;
        Self {
            seconds: (self.seconds).or(own.and_then(|seconds| seconds.try_into().ok())),
            ..self.clone()
        }
    }
}
