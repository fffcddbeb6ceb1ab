//! Builds the calls of the docker CLI that a plan holds.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::base::{Error, Result, anonymous_file, open_file, run_blocking};
use crate::effect::{CliCall, Sandbox};
use crate::engine::{Engine, Project};
use crate::gate::{Limit, Policy};
use crate::job::Caller;
use crate::services::compose::ProjectContext;
use crate::services::created::CreatedObjects;
use crate::services::mode::ExecutionMode;
use crate::syntax::{Flag, Input, Invocation, Pipeline};

/// Over a century. Unlike `Duration::MAX`, it can be added to an instant.
pub const NO_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// What it takes to run the docker CLI for one step.
#[derive(Clone, Copy)]
pub struct CliContext<'a> {
    /// The command that the caller typed.
    pub command: &'a Invocation,
    pub step: &'a Pipeline,
    /// The output of the command that is piped into this one.
    pub piped_input: Option<&'a Arc<File>>,
    pub mode: ExecutionMode<'a>,
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    pub project: &'a OnceCell<Project>,
    pub policy: &'a Policy,
    pub caller: &'a Caller,
    pub state_dir: &'a Path,
    pub created: CreatedObjects<'a>,
}

impl<'a> CliContext<'a> {
    pub(super) fn compose(&self) -> ProjectContext<'a> {
        ProjectContext {
            command: self.command,
            engine: self.engine,
            sandbox: self.sandbox,
            project: self.project,
            created: self.created,
        }
    }

    pub(super) fn wants_docker_text(&self) -> bool {
        self.mode.wants_docker_text(self.command)
    }

    /// Returns the call for a change such as a build, with the policy's timeout for long work.
    pub async fn change_call(&self, command: &Invocation) -> Result<CliCall> {
        let mut cli = self.call(command).await?;
        cli.timeout = if self.mode.is_in_script {
            NO_TIMEOUT
        } else {
            self.policy.time(Limit::WorkSeconds)
        };
        Ok(cli)
    }

    /// Returns the call that runs `command` with the step's input, and with the resolved
    /// configuration of its compose project if it has one.
    pub async fn call(&self, command: &Invocation) -> Result<CliCall> {
        let has_project = command.verb.has_project();
        let mut cli = if has_project {
            self.compose().project().await?.cli(command)
        } else {
            CliCall::new(command.clone(), self.sandbox.cwd)
        };
        cli.cwd = self.sandbox.cwd.into();
        if command.takes_input() {
            cli.input = self.input().await?;
        }

        let is_stdin_taken = cli.input.is_some();
        if has_project && is_stdin_taken && self.mode.passthrough().is_none() {
            pass_config_as_file(&mut cli).map_err(Error::failed)?;
        }
        Ok(cli)
    }

    /// Returns the step's input as one open file, or `None` if it has none that dtool can read.
    ///
    /// A plan keeps the file open, so that what is judged is what is sent.
    pub async fn input(&self) -> Result<Option<Arc<File>>> {
        let file = match &self.step.input {
            None | Some(Input::OpenStdin) => return Ok(None),
            Some(Input::CapturedStdin { file, .. }) => return Ok(Some(file.clone())),
            Some(Input::Piped(_)) => return Ok(self.piped_input.cloned()),
            Some(Input::Text(text)) => self.text_as_file(text.clone()).await?,
            Some(Input::Files(paths)) => self.concatenate(paths).await?,
        };
        Ok(Some(Arc::new(file)))
    }

    async fn text_as_file(&self, text: String) -> Result<File> {
        let mut file = anonymous_file(self.state_dir).map_err(Error::failed)?;
        let written = run_blocking(move || file.write_all(text.as_bytes()).map(|()| file)).await?;
        written.map_err(Error::failed)
    }

    async fn concatenate(&self, paths: &[PathBuf]) -> Result<File> {
        if let [path] = paths {
            return open_input(path);
        }
        let parts = paths.iter().map(|path| open_input(path));
        let parts: Vec<File> = parts.collect::<Result<_>>()?;

        let mut joined = anonymous_file(self.state_dir).map_err(Error::failed)?;
        let copy_parts = move || -> io::Result<File> {
            for mut part in parts {
                io::copy(&mut part, &mut joined)?;
            }
            Ok(joined)
        };
        run_blocking(copy_parts).await?.map_err(Error::failed)
    }
}

/// Has compose read its configuration from a temporary file, and not from stdin.
fn pass_config_as_file(cli: &mut CliCall) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(cli.stdin.as_bytes())?;
    let path = file.into_temp_path();
    cli.command.compose.set(Flag::File, path.to_string_lossy());
    cli.temp_file = Some(Arc::new(path));
    Ok(())
}

/// Opens a file that a command reads. The error names the file.
pub fn open_input(path: &Path) -> Result<File> {
    open_file(path)
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))
}
