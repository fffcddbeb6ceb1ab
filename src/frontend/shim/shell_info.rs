//! What a shell records about itself as it starts, for each shim that runs below it: which streams lead
//! to its reader, and which settings apply.
//!
//! The record is JSON in the variable `DTOOL_SHELL`. The start-up script, or `dtool shell`, sets it, and
//! every process below inherits it. A shell that a client starts makes a new record. A shell that a script
//! starts keeps the inherited one, since the script may be capturing that shell's output.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::processes::{Process, StreamId};
use crate::base::{can_be_project, hash_key, own_binary, repository_of};
use crate::engine::Address;
use crate::frontend::agents::agent_variables_in_environment;
use crate::session::Settings;

pub const SHELL_INFO_VARIABLE: &str = "DTOOL_SHELL";
/// Programs that run a command on behalf of whoever typed it.
const COMMAND_WRAPPERS: [&str; 6] = ["timeout", "xargs", "time", "nice", "env", "sg"];

/// The record of one shell. `Display` gives the value for [`SHELL_INFO_VARIABLE`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellInfo {
    /// The shell's process. This must be the first field, where the start-up script looks for it.
    pub pid: i32,
    /// The process that started the shell.
    #[serde(rename = "client")]
    client_pid: Option<i32>,
    /// A hash of the shell's argv. Its subshells have the same argv, but a script that it execs does not.
    #[serde(rename = "arguments")]
    pub argv_hash: String,
    /// The streams that lead straight to the reader.
    #[serde(rename = "readers")]
    pub reader_streams: Vec<StreamId>,
    /// The record is from `dtool shell -- PROGRAM`. That program may be a client, whose shells have
    /// readers of their own.
    #[serde(rename = "is_open")]
    pub may_be_client: bool,
    /// The variables by which clients announced themselves when the shell started.
    #[serde(rename = "agents")]
    agent_variables: Vec<String>,
    /// A hash of the address of the engine that counts as `local`.
    #[serde(rename = "engine")]
    pub local_engine_hash: String,
    roots: Vec<PathBuf>,
    policy: Option<PathBuf>,
    ssh_config: Option<PathBuf>,
}

impl ShellInfo {
    /// The record in this process's environment, or `None` if there is no valid one.
    pub fn from_environment() -> Option<Self> {
        serde_json::from_str(&std::env::var(SHELL_INFO_VARIABLE).ok()?).ok()
    }

    /// Without an inherited record, the default settings apply, and only a terminal counts as a reader.
    pub fn inherited_or_default() -> Self {
        Self::from_environment()
            .unwrap_or_else(|| Self::new(&Settings::default(), |cwd| project_root(cwd, None)))
    }

    /// A record with these settings that describes no shell yet. If the settings name no roots,
    /// `root_for_cwd` derives one from the current directory.
    pub fn new(settings: &Settings, root_for_cwd: impl FnOnce(PathBuf) -> PathBuf) -> Self {
        let settings = settings.with_absolute_paths();
        let mut roots = settings.roots;
        if roots.is_empty()
            && let Ok(cwd) = std::env::current_dir()
            && can_be_project(&cwd)
        {
            roots.push(root_for_cwd(cwd));
        }
        let local_engine_hash = Address::local().map(|address| hash_key(&address));
        Self {
            agent_variables: agent_variables_in_environment(),
            local_engine_hash: local_engine_hash.unwrap_or_default(),
            roots,
            policy: settings.policy,
            ssh_config: settings.ssh_config,
            ..Self::default()
        }
    }

    /// The record for a shell that is starting. Its settings are inherited, or else come from
    /// `initial_record`.
    ///
    /// Returns the inherited record unchanged unless a client may have started the shell. Any other shell
    /// could be part of a script that captures its output, so its `reader_streams` prove nothing.
    pub fn for_new_shell(
        shell: Process,
        reader_streams: Vec<StreamId>,
        initial_record: impl FnOnce() -> Self,
    ) -> Self {
        let parent = shell.parent();
        // Process 1 identifies no client, since it is also the parent of every orphan.
        let client_pid = parent.map(|parent| parent.pid).filter(|pid| *pid != 1);
        let base = match Self::from_environment() {
            None => initial_record(),
            Some(inherited) if inherited.is_replaced_by_child_of(parent, client_pid) => inherited,
            Some(inherited) => return inherited,
        };
        Self {
            pid: shell.pid,
            client_pid,
            argv_hash: hash_key(&shell.argv()),
            reader_streams,
            may_be_client: false,
            agent_variables: agent_variables_in_environment(),
            ..base
        }
    }

    /// Whether a shell that inherits this record was started by a client, and so needs its own.
    fn is_replaced_by_child_of(&self, parent: Option<Process>, client_pid: Option<i32>) -> bool {
        let has_new_client = agent_variables_in_environment()
            .iter()
            .any(|name| !self.agent_variables.contains(name));
        if has_new_client {
            return true;
        }
        let runs_script = |parent: Process| parent.is_shell() || parent.name() == "make";
        if self.may_be_client && !parent.is_some_and(runs_script) {
            return true;
        }
        // The same client has replayed the variables of its previous shell.
        client_pid.is_some() && self.client_pid == client_pid
    }

    pub fn settings(&self) -> Settings {
        // A root that the agent has deleted is no reason to stop.
        let existing_roots = self.roots.iter().filter(|root| root.is_dir());
        Settings {
            policy: self.policy.clone(),
            roots: existing_roots.cloned().collect(),
            ssh_config: self.ssh_config.clone(),
            binary: own_binary().ok(),
        }
    }

    /// Whether this process is a command on the shell's own line, and not in a script or a Makefile.
    pub fn is_command_typed(&self) -> bool {
        let current = Process::current();
        let caller = current
            .ancestors()
            .find(|ancestor| !COMMAND_WRAPPERS.contains(&ancestor.name().as_str()));
        // The shell may have exec'd this process, or one of the wrappers above it.
        let has_replaced_shell = current.pid == self.pid
            || current
                .ancestors()
                .take_while(|ancestor| Some(*ancestor) != caller)
                .any(|wrapper| wrapper.pid == self.pid);
        let is_child_of_shell = caller.is_some_and(|caller| self.is_shell_or_subshell(caller));
        if !self.may_be_client && (has_replaced_shell || is_child_of_shell) {
            return true;
        }
        caller.is_some_and(Process::is_interactive_shell)
    }

    fn is_shell_or_subshell(&self, process: Process) -> bool {
        let argv = process.argv();
        if hash_key(&argv) == self.argv_hash {
            return true;
        }
        // Codex's shell replays the user's settings, and then execs a second shell that runs the line.
        let runs_line = argv.get(1).is_some_and(|option| option == "-c");
        process.is_shell() && runs_line && argv == Process::new(self.pid).argv()
    }
}

impl fmt::Display for ShellInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).unwrap_or_default())
    }
}

/// The project of a shell that starts in `cwd`: the repository around it, or else the client's working
/// directory, or else `cwd` itself. A client starts each shell where its agent asks, which may be deep
/// in the project or far from it.
pub fn project_root(cwd: PathBuf, client: Option<Process>) -> PathBuf {
    let repository = repository_of(&cwd).map(Path::to_owned);
    let client_dir = || client?.working_dir().filter(|dir| can_be_project(dir));
    repository.or_else(client_dir).unwrap_or(cwd)
}
