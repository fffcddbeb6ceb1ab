//! [`Dtool`]: the policy, the roots and the directories, which are fixed when the process starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::directories::{existing_dir, logical_current_dir, read_error, working_dir};
use super::policy_files::{READ_ONLY_PRESET, load_policy};
use crate::base::{Error, Result, UserDirs, can_be_project, repository_of};
use crate::effect::{Effect, Plan, PlanBuilder, Roots, Sandbox};
use crate::engine::hosts::Hosts;
use crate::engine::{Address, Engine};
use crate::gate::{Decision, Gate, Verdict};
use crate::output::OutputStore;
use crate::syntax::{Builtin, Pipeline, Program, Script};
use crate::trash::Trash;
use crate::verbs;

/// How long cancelled commands get to record how they ended.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

/// The options that dtool is started with.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A policy file, or `read-only`. By default, the file in the user's config directory.
    pub policy: Option<PathBuf>,
    /// The directories that make up the sandbox. By default, the current directory.
    pub roots: Vec<PathBuf>,
    pub ssh_config: Option<PathBuf>,
    /// The dtool binary, which runs `jq` filters, and ends the docker CLI if this process is killed.
    /// By default, `dtool` on the PATH.
    pub binary: Option<PathBuf>,
}

impl Settings {
    /// Returns the settings with absolute paths, for a process that starts in another directory.
    pub(crate) fn with_absolute_paths(&self) -> Self {
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone());
        let policy = match &self.policy {
            Some(file) if file != READ_ONLY_PRESET => Some(absolute(file)),
            preset_or_none => preset_or_none.clone(),
        };
        Self {
            policy,
            roots: self.roots.iter().map(absolute).collect(),
            ssh_config: self.ssh_config.as_ref().map(absolute),
            binary: self.binary.clone(),
        }
    }

    pub(crate) fn binary(&self) -> PathBuf {
        self.binary.clone().unwrap_or("dtool".into())
    }
}

/// What all clients of one process share.
pub struct Dtool {
    pub(crate) gate: Gate,
    pub(crate) roots: Roots,
    pub(crate) hosts: Hosts,
    pub(crate) dirs: UserDirs,
    pub(crate) outputs: OutputStore,
    /// Where a line runs unless its request names a directory.
    pub(crate) cwd: PathBuf,
    /// See [`crate::model::AgentSession::project`].
    pub(crate) project: PathBuf,
    pub(crate) binary: PathBuf,
    /// See [`Sandbox::is_in_shell`].
    is_in_shell: bool,
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
}

impl Dtool {
    /// Loads the policy and resolves the roots. Does not connect to an engine.
    ///
    /// Fails if a root is not a directory, or if a policy file is unreadable or invalid.
    pub fn open(settings: &Settings) -> Result<Arc<Self>> {
        Self::new(settings, false).map(Arc::new)
    }

    /// Like [`Self::open`], for commands from a real shell. The current directory is not a root
    /// by default.
    pub(crate) fn open_in_shell(settings: &Settings) -> Result<Arc<Self>> {
        Self::new(settings, true).map(Arc::new)
    }

    fn new(settings: &Settings, is_in_shell: bool) -> Result<Self> {
        let dirs = UserDirs::of_user().map_err(Error::failed)?;
        let start_dir = existing_dir(Path::new("."))?;

        let mut roots = Vec::new();
        for root in &settings.roots {
            roots.push(existing_dir(root)?);
        }
        if roots.is_empty() && !is_in_shell && can_be_project(&start_dir) {
            roots.push(start_dir.clone());
        }

        let starts_in_root = roots.iter().any(|root| start_dir.starts_with(root));
        let cwd = match settings.roots.first() {
            Some(root) if !starts_in_root && !is_in_shell => working_dir(root)?,
            _ => logical_current_dir(&start_dir),
        };
        let ssh_config = match &settings.ssh_config {
            Some(file) => Some(
                file.canonicalize()
                    .map_err(|error| read_error(file, &error))?,
            ),
            None => None,
        };
        let project_dirs = roots.iter().chain([&start_dir]);
        let policy = load_policy(settings.policy.as_deref(), &dirs, project_dirs)?;

        let current_root = roots.iter().find(|root| start_dir.starts_with(root));
        let root = current_root.or(roots.first()).unwrap_or(&start_dir);

        Ok(Self {
            project: repository_of(root).unwrap_or(root).into(),
            gate: Gate::new(policy, &dirs.state),
            cwd,
            roots: Roots::new(&roots, &[dirs.state.clone(), dirs.config.clone()])
                .with_trash(&Trash::in_state_dir(&dirs.state).dir),
            hosts: Hosts::new(ssh_config, settings.binary()),
            outputs: OutputStore::in_state_dir(&dirs.state),
            dirs,
            binary: settings.binary(),
            is_in_shell,
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        })
    }

    /// Returns the policy's verdict on a line from its text alone. A line that does not parse is denied.
    pub fn check(&self, line: &str) -> Decision {
        let address = Address::local_or_default();
        match Script::parse(line, &self.cwd) {
            Ok(script) => self.decide(&script, &address),
            Err(error) => Decision {
                verdict: Verdict::Deny,
                reason: error.to_string(),
            },
        }
    }

    /// Returns the strictest verdict on the steps of a parsed line, without asking the engine.
    pub(super) fn decide(&self, script: &Script, address: &Address) -> Decision {
        let plans: Vec<Plan> = script
            .pipelines()
            .map(|step| self.plan_from_text(step, address))
            .collect();
        self.gate.policy.decide(&plans)
    }

    fn plan_from_text(&self, step: &Pipeline, address: &Address) -> Plan {
        let sandbox = self.sandbox(&step.cwd, address);
        let draft = match &step.program {
            Program::Docker(command) => verbs::draft_from_text(step, command, sandbox),
            Program::Builtin(Builtin::Cd(dir)) if !self.roots.contains(dir) => {
                let dir = dir.display();
                let cause = format!("cd leaves the roots; pass {dir} as the cwd instead");
                PlanBuilder::with_finding(Effect::Forbidden(cause))
            }
            Program::Builtin(_) => PlanBuilder::default(),
        };
        draft.build(step.invocation(), sandbox)
    }

    /// Returns a host's engine. Fails unless the policy allows that host.
    pub(crate) fn engine(&self, host: &str) -> Result<Arc<Engine>> {
        self.hosts.engine(host, &self.gate.policy)
    }

    pub(crate) fn trash(&self) -> Trash {
        Trash::in_state_dir(&self.dirs.state)
    }

    /// Returns the names of the hosts that the policy allows.
    pub(crate) fn host_names(&self) -> Vec<String> {
        self.hosts.names(&self.gate.policy)
    }

    pub(crate) fn sandbox<'a>(&'a self, cwd: &'a Path, address: &'a Address) -> Sandbox<'a> {
        Sandbox {
            cwd,
            roots: &self.roots,
            socket: address.socket(),
            is_this_machine: address.is_on_this_machine(),
            is_in_shell: self.is_in_shell,
        }
    }

    /// Waits for the commands that still run in the background after their replies.
    pub(crate) async fn wait_for_background(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Cancels what still runs, and gives it a moment to record how it ended.
    pub async fn close(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.tasks.wait()).await;
    }
}
