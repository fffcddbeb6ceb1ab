//! Builds the calls of the docker CLI that a plan holds.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::base::{Error, Result, anonymous_file, open_file, run_blocking};
use crate::effect::{CliCall, Sandbox};
use crate::engine::{Engine, Project};
use crate::gate::{Limit, Policy};
use crate::job::Caller;
use crate::services::compose::ProjectContext;
use crate::services::mode::ExecutionMode;
use crate::syntax::{Flag, Input, Invocation, Pipeline};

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
}

impl<'a> CliContext<'a> {
    pub(super) fn compose(&self) -> ProjectContext<'a> {
        ProjectContext {
            command: self.command,
            engine: self.engine,
            sandbox: self.sandbox,
            project: self.project,
        }
    }

    pub(super) fn wants_docker_text(&self) -> bool {
        self.mode.wants_docker_text(self.command)
    }

    /// The CLI call of a change, which gets the policy's time to work.
    pub async fn long_call(&self, command: &Invocation) -> Result<Option<CliCall>> {
        let mut cli = self.call(command).await?;
        cli.timeout = match self.mode.is_in_script {
            true => Duration::from_secs(u32::MAX.into()),
            false => self.policy.time(Limit::WorkSeconds),
        };
        Ok(Some(cli))
    }

    /// The CLI call that runs `command`.
    pub async fn call(&self, command: &Invocation) -> Result<CliCall> {
        let mut cli = match command.verb.has_project() {
            true => self.compose().project().await?.cli(command),
            false => CliCall::new(command.clone(), self.sandbox.cwd),
        };
        cli.cwd = self.sandbox.cwd.into();
        if command.takes_input() {
            cli.input = self.input().await?;
        }
        // Then compose cannot get its configuration there too.
        if cli.input.is_some() && command.verb.has_project() && self.mode.passthrough().is_none() {
            let mut file = tempfile::NamedTempFile::new().map_err(Error::failed)?;
            (file.write_all(cli.stdin.as_bytes())).map_err(Error::failed)?;
            (cli.command.compose).set(Flag::File, file.path().to_string_lossy());
            cli.temp_file = Some(file.into_temp_path().into());
        }
        Ok(cli)
    }

    /// Opened once for a plan, so that the file which is judged is the one that is sent.
    pub async fn input(&self) -> Result<Option<Arc<File>>> {
        let (text, files) = match &self.step.input {
            None | Some(Input::Live) => return Ok(None),
            Some(Input::Given { file, .. }) => return Ok(Some(file.clone())),
            Some(Input::Piped(_)) => return Ok(self.piped_input.cloned()),
            Some(Input::Text(text)) => (text.clone(), Vec::new()),
            Some(Input::Files(paths)) => (
                String::new(),
                paths.iter().map(|it| open(it)).collect::<Result<_>>()?,
            ),
        };
        let files = match <[File; 1]>::try_from(files) {
            Ok([file]) => return Ok(Some(file.into())),
            Err(files) => files,
        };
        let mut whole = anonymous_file(self.state_dir).map_err(Error::failed)?;
        let join = move || {
            whole.write_all(text.as_bytes())?;
            (files.into_iter())
                .try_for_each(|mut file| std::io::copy(&mut file, &mut whole).map(drop))?;
            std::io::Result::Ok(Some(whole.into()))
        };
        run_blocking(join).await?.map_err(Error::failed)
    }
}

pub fn open(path: &Path) -> Result<File> {
    open_file(path)
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))
}
