//! One docker command of a line, with all that planning it and carrying it out need.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::base::{
    Error, Result, TextSize, anonymous_file, open_file, resolve_links, run_blocking,
};
use crate::effect::{ApprovalScope, CliCall, OutputTarget, Sandbox};
use crate::engine::{Engine, Project, Query};
use crate::gate::{Gate, GateContext, Limit, Policy};
use crate::job::Caller;
use crate::model::{Container, ContainerSummary, Labels, ObjectKind};
use crate::output::OutputStore;
use crate::services::backup::BackupState;
use crate::services::docker_cli::passthrough::{ShimCall, Voice};
use crate::syntax::{Flag, Input, Invocation, Pipeline};

#[derive(Clone, Copy)]
pub struct CommandContext<'a> {
    pub command: &'a Invocation,
    pub engine: &'a Engine,
    pub step: &'a Pipeline,
    /// What the step's source printed.
    pub piped_input: Option<&'a Arc<File>>,
    pub gate: &'a Gate,
    pub policy: &'a Policy,
    pub sandbox: Sandbox<'a>,
    pub caller: &'a Caller,
    pub gate_context: GateContext<'a>,
    pub outputs: &'a OutputStore,
    /// dtool's state folder.
    pub state_dir: &'a Path,
    /// This command's share of the answer.
    pub budget: TextSize,
    pub is_piped: bool,
    /// Its output goes, unmasked, to a file or to another command.
    pub is_data: bool,
    /// An earlier step of the line may stop or remove containers that run now.
    pub follows_stop: bool,
    /// Volumes and containers that did not exist when the line was first planned, and so hold only what the line puts there.
    pub created_by_line: &'a Mutex<HashSet<(ObjectKind, String)>>,
    pub project: &'a OnceCell<Project>,
    pub backup_state: &'a BackupState,
    pub shim: Option<&'a ShimCall>,
}

impl CommandContext<'_> {
    /// The line asks for docker's own text instead of the terse view.
    pub fn wants_docker_text(&self) -> bool {
        use Flag::{Format, Pretty, Quiet, Services, Tree};
        self.is_piped || (self.command.flags).has_any(&[Format, Quiet, Services, Pretty, Tree])
    }

    /// The real docker is to run it as it was typed.
    pub fn is_native(&self) -> bool {
        self.shim.is_some_and(|shim| shim.voice == Voice::Docker)
    }

    /// Whether a note would reach a reader, perhaps through a filter such as `tail`, and no program.
    pub fn can_add_notes(&self) -> bool {
        self.shim.is_none_or(|shim| {
            shim.targets.stdout == OutputTarget::Reader
                || shim.targets.stderr != OutputTarget::Program
        })
    }

    pub fn is_in_script(&self) -> bool {
        self.shim.is_some_and(|shim| shim.is_in_script)
    }

    /// The query for a list's `--filter` flags.
    pub fn filtered(&self) -> Result<Query> {
        Query::default().filters(self.command.flags.values(Flag::Filter))
    }

    /// The compose project, as it was when the line was first planned.
    pub async fn project(&self) -> Result<&Project> {
        let load = || async {
            let project = Project::load(self.command, self.sandbox).await?;
            let found = project.secrets();
            self.engine.learn(|secrets| secrets.absorb(found));
            Ok(project)
        };
        self.project.get_or_try_init(load).await
    }

    /// The containers of the services named, or of the whole project.
    pub async fn service_containers(&self, named: &[String]) -> Result<Vec<ContainerSummary>> {
        let project = self.project().await?;
        project.pick(&self.engine.project_containers(&project.name).await?, named)
    }

    /// The CLI call of a change, which gets the policy's time to work.
    pub async fn long_cli(&self, command: &Invocation) -> Result<Option<CliCall>> {
        let mut cli = self.cli(command).await?;
        cli.timeout = match self.is_in_script() {
            true => Duration::from_secs(u32::MAX.into()),
            false => self.policy.time(Limit::WorkSeconds),
        };
        Ok(Some(cli))
    }

    /// The CLI call that runs `command`.
    pub async fn cli(&self, command: &Invocation) -> Result<CliCall> {
        let mut cli = match command.verb.has_project() {
            true => self.project().await?.cli(command),
            false => CliCall::new(command.clone(), self.sandbox.cwd),
        };
        cli.cwd = self.sandbox.cwd.into();
        if command.takes_input() {
            cli.input = self.input().await?;
        }
        // Then compose cannot get its configuration there too.
        if cli.input.is_some() && command.verb.has_project() && !self.is_native() {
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

    /// Whether a compose project in this folder is the one that the user is working in.
    pub fn is_current_project(&self, folder: &Path) -> bool {
        let (cwd, roots) = (
            resolve_links(self.sandbox.cwd).unwrap_or_default(),
            self.sandbox.roots,
        );
        let is_read_here = self
            .project
            .get()
            .is_some_and(|it| !it.config.is_null() && it.location().dir == folder);
        is_read_here && roots.contains(folder)
            || roots.contains(&cwd)
                && (folder.starts_with(&cwd)
                    || Project::dir_of(&cwd).is_some_and(|it| it == folder))
    }

    pub fn approval_scope(&self, container: &Container) -> ApprovalScope {
        let labels = &container.config.labels;
        match (labels.project_dir(), labels.project(), labels.service()) {
            (Some(folder), Some(project), Some(service)) => {
                ApprovalScope::service(&folder, project, service, self.is_current_project(&folder))
            }
            _ => {
                let is_at_hand = labels
                    .get(Labels::APP)
                    .is_some_and(|it| self.is_current_project(it.as_ref()));
                ApprovalScope::other("container", &container.id, container.name(), is_at_hand)
            }
        }
    }
}

pub fn open(path: &Path) -> Result<File> {
    open_file(path)
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))
}
