//! One docker command of a line, with what its verb needs to plan it and to run it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::base::{Result, time};
use crate::effect::Sandbox;
use crate::engine::{Engine, Project, Query};
use crate::gate::{ClearedActions, Gate, GateContext};
use crate::job::Caller;
use crate::model::Container;
use crate::output::Output;
use crate::services::backup::{BackupContext, BackupState};
use crate::services::compose::ProjectContext;
use crate::services::created::CreatedObjects;
use crate::services::docker_cli::{CliContext, CliOutput};
use crate::services::evidence::EvidenceCollector;
use crate::services::exposure::ExposureCheck;
use crate::services::mode::ExecutionMode;
use crate::services::project_data::ProjectData;
use crate::services::volume_owners::VolumeOwners;
use crate::services::watch::Watcher;
use crate::syntax::{Flag, Invocation, Pipeline};

/// What a verb works with. A service gets only its own part, through the methods here.
#[derive(Clone, Copy)]
pub struct CommandContext<'a> {
    pub command: &'a Invocation,
    /// The command with its input, filters and redirection.
    pub step: &'a Pipeline,
    pub mode: ExecutionMode<'a>,
    pub sandbox: Sandbox<'a>,
    pub engine: &'a Engine,
    pub gate: &'a Gate,
    pub gate_context: GateContext<'a>,
    pub caller: &'a Caller,
    /// An earlier step of the line may stop containers that are running now.
    pub follows_stop: bool,
    pub state: &'a StepState,
}

/// What lasts from a step's first plan until its end.
pub struct StepState {
    /// dtool's state directory.
    pub dir: PathBuf,
    /// The output of the command that is piped into this one.
    pub piped_input: Option<Arc<File>>,
    pub project: OnceCell<Project>,
    pub backup: BackupState,
    /// An undo has restored what needs no approval, and must be planned again for the rest. Holds its backup's ID.
    pub unfinished_undo: Mutex<Option<u64>>,
}

impl StepState {
    pub fn new(state_dir: &Path, piped_input: Option<Arc<File>>) -> Self {
        Self {
            dir: state_dir.into(),
            piped_input,
            project: OnceCell::new(),
            backup: BackupState::in_state_dir(state_dir),
            unfinished_undo: Mutex::default(),
        }
    }
}

impl<'a> CommandContext<'a> {
    pub fn created(&self) -> CreatedObjects<'a> {
        CreatedObjects {
            engine: self.engine,
            state_dir: &self.state.dir,
            session: self.gate_context.session,
        }
    }

    pub fn compose(&self) -> ProjectContext<'a> {
        ProjectContext {
            command: self.command,
            engine: self.engine,
            sandbox: self.sandbox,
            project: &self.state.project,
            created: self.created(),
        }
    }

    pub fn cli(&self) -> CliContext<'a> {
        CliContext {
            command: self.command,
            step: self.step,
            piped_input: self.state.piped_input.as_ref(),
            mode: self.mode,
            engine: self.engine,
            sandbox: self.sandbox,
            project: &self.state.project,
            policy: &self.gate.policy,
            caller: self.caller,
            state_dir: &self.state.dir,
            created: self.created(),
        }
    }

    pub fn backup(&self) -> BackupContext<'a> {
        let is_automatic = self.command.flags.has(Flag::Auto);
        BackupContext {
            command: self.command,
            step: self.step,
            engine: self.engine,
            sandbox: self.sandbox,
            project: self.state.project.get(),
            policy: &self.gate.policy,
            caller: self.caller,
            session: (!is_automatic).then_some(self.gate_context.session),
            state: &self.state.backup,
        }
    }

    pub fn project_data(&self) -> ProjectData<'a> {
        ProjectData {
            backup: self.backup(),
            compose: self.compose(),
        }
    }

    pub fn exposure(&self) -> ExposureCheck<'a> {
        ExposureCheck {
            engine: self.engine,
            sandbox: self.sandbox,
            policy: &self.gate.policy,
            created: self.created(),
        }
    }

    pub fn evidence(&self) -> EvidenceCollector<'a> {
        EvidenceCollector {
            engine: self.engine,
            gate: self.gate,
            sandbox: self.sandbox,
            gate_context: self.gate_context,
            command: self.compose(),
        }
    }

    pub fn volume_owners(&self) -> VolumeOwners<'a> {
        self.created().volume_owners()
    }

    pub fn watcher(&self) -> Watcher<'a> {
        Watcher {
            engine: self.engine,
            caller: self.caller,
            mode: self.mode,
            project: self.state.project.get(),
        }
    }

    /// The command's compose project. See [`ProjectContext::project`].
    pub async fn project(&self) -> Result<&'a Project> {
        self.compose().project().await
    }

    /// Whether the line asks for docker's own format in place of the terse view.
    pub fn wants_docker_text(&self) -> bool {
        self.mode.wants_docker_text(self.command)
    }

    /// Returns the engine query for a list's `--filter` flags.
    pub fn filter_query(&self) -> Result<Query> {
        Query::default().filters(self.command.flags.values(Flag::Filter))
    }

    /// Parses a flag such as `--since`, if the command has it.
    pub fn time_flag(&self, flag: Flag) -> Result<Option<Timestamp>> {
        let parse = |text| time::parse_time_flag(text, Timestamp::now());
        self.command.flags.value(flag).map(parse).transpose()
    }

    /// Returns the same context for another command, which the step runs as part of its own.
    pub fn with_command(&self, command: &'a Invocation) -> Self {
        Self { command, ..*self }
    }

    /// Runs the plan's call of the docker CLI to its end, and collects its output.
    pub async fn run_cli(
        &self,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<CliOutput> {
        CliOutput::capture(self.cli(), actions.cli()?, &actions.containers, out).await
    }

    /// Extends the step's approved sandbox escapes to a container that it has created or started.
    pub fn remember_granted_access(
        &self,
        actions: &ClearedActions,
        container: &Container,
        is_new: bool,
    ) {
        actions
            .granted
            .remember_for(container, is_new, self.sandbox, &self.gate_context);
    }

    /// Makes `out` mask the secrets of containers that the step has just created.
    pub async fn learn_secrets_of(
        &self,
        containers: impl IntoIterator<Item = &Container>,
        out: &mut Output,
    ) -> Result<()> {
        for container in containers {
            self.engine.learn_variables(&container.config.env);
        }
        self.engine.learn_containers().await?;
        out.set_masker(self.engine.masker());
        Ok(())
    }
}
