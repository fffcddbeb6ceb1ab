//! The changes that can be made, each with all that it needs. A removal is a [`super::Loss`].

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tempfile::TempPath;

use super::{Passthrough, Restore};
use crate::base::{Error, Result, read_file};
use crate::model::Container;
use crate::syntax::{Flag, Invocation};

#[derive(Debug, Default)]
pub struct Actions {
    pub cli: Option<CliCall>,
    pub state_changes: Vec<StateChange>,
    pub writes: Vec<FileWrite>,
    pub load: Option<ImageLoad>,
    pub restores: Vec<Restore>,
    /// Under the shim, this may take the place of all the others.
    pub passthrough: Option<Passthrough>,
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
    /// `Drop` removes a variable.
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

/// A file on this machine, which gets its content whole or not at all.
#[derive(Debug)]
pub struct FileWrite {
    pub file: PathBuf,
    pub mode: WriteMode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// Fails if the file has appeared since the plan.
    Create,
    Replace,
    Append,
}

impl FileWrite {
    pub fn new(file: PathBuf, appends: bool) -> Self {
        let mode = match file.symlink_metadata() {
            Err(_) => WriteMode::Create,
            Ok(_) if appends => WriteMode::Append,
            Ok(_) => WriteMode::Replace,
        };
        Self { file, mode }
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
