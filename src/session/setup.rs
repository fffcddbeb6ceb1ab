//! What is fixed when dtool starts: its policy, its roots and its folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Engine;
use crate::base::{Error, Result, UserDirs, normalize_path, read_file};
use crate::effect::{Effect, PlanBuilder, Roots, Sandbox};
use crate::engine::Address;
use crate::engine::hosts::Hosts;
use crate::gate::{Authority, Decision, Gate, Policy, READ_ONLY, Verdict};
use crate::output::OutputStore;
use crate::syntax::{Builtin, Pipeline, Program, Script};
use crate::trash::Trash;
use crate::verbs;

const PROJECT_POLICY: &str = ".dtool.toml";

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A policy file, or `read-only`. By default, the file in the user's config folder.
    pub policy: Option<PathBuf>,
    /// By default, the current folder.
    pub roots: Vec<PathBuf>,
    pub ssh_config: Option<PathBuf>,
    /// The dtool binary, which runs `jq` filters, and ends the docker CLI if this process is killed.
    /// By default, `dtool` on the PATH.
    pub binary: Option<PathBuf>,
}

impl Settings {
    /// The same settings for a process in any other folder.
    pub(crate) fn anchored(&self) -> Self {
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone());
        let policy = |it: &PathBuf| {
            if it == "read-only" {
                it.clone()
            } else {
                absolute(it)
            }
        };
        Self {
            policy: self.policy.as_ref().map(policy),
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
    /// Where a line runs unless it says otherwise.
    pub(crate) cwd: PathBuf,
    pub(crate) binary: PathBuf,
    /// See `Sandbox::is_in_shell`.
    is_in_shell: bool,
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
}

impl Dtool {
    pub fn open(settings: &Settings) -> Result<Arc<Self>> {
        Self::open_for(settings, false)
    }

    /// For commands that come from a real shell. Its roots are just those that are given.
    pub(crate) fn open_in_shell(settings: &Settings) -> Result<Arc<Self>> {
        Self::open_for(settings, true)
    }

    fn open_for(settings: &Settings, is_in_shell: bool) -> Result<Arc<Self>> {
        let folders = UserDirs::of_user().map_err(Error::failed)?;
        let start = existing_dir(Path::new("."))?;
        let roots = match settings.roots.as_slice() {
            [] if !is_in_shell => Vec::from_iter(is_project(&start).then(|| start.clone())),
            given => given
                .iter()
                .map(|root| existing_dir(root))
                .collect::<Result<_>>()?,
        };
        let is_inside = roots.iter().any(|root| start.starts_with(root));
        let cwd = match settings.roots.first() {
            Some(root) if !is_inside && !is_in_shell => working_dir(root)?,
            _ => current_folder(&start),
        };
        let ssh_config = settings
            .ssh_config
            .as_ref()
            .map(|file| {
                file.canonicalize()
                    .map_err(|error| unreadable(file, &error))
            })
            .transpose()?;
        let projects = roots.iter().chain([&start]);
        let policy = load_policy(settings.policy.as_deref(), &folders, projects)?;
        Ok(Arc::new(Self {
            gate: Gate::new(policy, &folders.state),
            cwd,
            roots: Roots::new(&roots, &[folders.state.clone(), folders.config.clone()])
                .with_trash(&Trash::in_state_dir(&folders.state).dir),
            hosts: Hosts::new(ssh_config, settings.binary()),
            outputs: OutputStore::in_state_dir(&folders.state),
            dirs: folders,
            binary: settings.binary(),
            is_in_shell,
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        }))
    }

    /// The verdict on a line from its text alone.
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

    pub(crate) fn decide(&self, script: &Script, address: &Address) -> Decision {
        let plan = |step: &Pipeline| {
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
        };
        let plans = Vec::from_iter(script.pipelines().map(plan));
        self.gate.policy.decide(&plans)
    }

    /// The engine of a host that the policy allows.
    pub(crate) fn engine(&self, host: &str) -> Result<Arc<Engine>> {
        self.hosts.engine(host, &self.gate.policy)
    }

    pub(crate) fn trash(&self) -> Trash {
        Trash::in_state_dir(&self.dirs.state)
    }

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

    /// Waits for the commands that have outlasted their calls.
    pub(crate) async fn linger(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Cancels what still runs, and gives it a moment to record how it ended.
    pub async fn close(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.tasks.wait()).await;
    }
}

/// Some clients start in / or the home folder, which nobody means as a project.
pub fn is_project(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_some() && !home.is_some_and(|home| home.starts_with(folder))
}

pub fn existing_dir(path: &Path) -> Result<PathBuf> {
    match path.canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder),
        Ok(_) => Err(Error::Failed(format!(
            "{} is not a directory",
            path.display()
        ))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(Error::Failed(format!(
            "the directory {} does not exist",
            path.display()
        ))),
        Err(error) => Err(unreadable(path, &error)),
    }
}

/// A folder to run commands in, spelled with its links. Compose names a project after that spelling.
pub fn working_dir(path: &Path) -> Result<PathBuf> {
    let real = existing_dir(path)?;
    let absolute = if path.is_absolute() {
        path.to_owned()
    } else {
        current_folder(&existing_dir(Path::new("."))?).join(path)
    };
    Ok(spelling_of(&real, &absolute))
}

/// The process's folder, which is really `real`, as docker and compose take it: `$PWD` if that leads there.
fn current_folder(real: &Path) -> PathBuf {
    let given = std::env::var_os("PWD").unwrap_or_default();
    spelling_of(real, given.as_ref())
}

/// `given` without `.` and `..` if that is an absolute path to `real`, and else `real`.
fn spelling_of(real: &Path, given: &Path) -> PathBuf {
    let spelled = normalize_path(given);
    if spelled.is_absolute() && spelled.canonicalize().is_ok_and(|path| path == real) {
        spelled
    } else {
        real.to_owned()
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::Failed(format!("cannot read {}: {error}", path.display()))
}

fn load_policy<'a>(
    given: Option<&Path>,
    folders: &UserDirs,
    projects: impl Iterator<Item = &'a PathBuf>,
) -> Result<Policy> {
    // A dangling link counts as present, so that it is an error and not a silent default.
    let if_present = |file: PathBuf| file.symlink_metadata().is_ok().then_some(file);
    let apply = |policy: Policy, file: &Path, authority| {
        let text = read_file(file).map_err(|error| unreadable(file, &error))?;
        policy
            .with(&file.to_string_lossy(), &text, authority)
            .map_err(Error::failed)
    };
    let mut policy = Policy::built_in().map_err(Error::failed)?;
    let is_read_only = given.is_some_and(|name| name == Path::new("read-only"));
    if let Some(file) = given
        .filter(|_| !is_read_only)
        .map(Path::to_owned)
        .or_else(|| if_present(folders.policy_file()))
    {
        policy = apply(policy, &file, Authority::Owner)?;
    }
    if is_read_only {
        policy = policy
            .with("read-only", READ_ONLY, Authority::Project)
            .map_err(Error::failed)?;
    }
    let files: std::collections::BTreeSet<PathBuf> = projects
        .filter_map(|folder| if_present(folder.join(PROJECT_POLICY)))
        .collect();
    files.iter().try_fold(policy, |policy, file| {
        apply(policy, file, Authority::Project)
    })
}
