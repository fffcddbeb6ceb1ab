//! What a shell notes as it starts, for each shim below it: who reads it, and under which settings.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::processes::{Process, StreamId};
use crate::base::{hash_key, own_binary};
use crate::engine::Address;
use crate::frontend::agents;
use crate::session::{Settings, is_project};

pub const VARIABLE: &str = "DTOOL_SHELL";
/// Programs that run a command for whoever typed it.
const GO_BETWEENS: [&str; 6] = ["timeout", "xargs", "time", "nice", "env", "sg"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// The shell's process. It comes first, where the start-up script looks for it.
    pub pid: i32,
    /// The process that started the shell.
    client: Option<i32>,
    /// Stands for the shell's arguments, which its subshells share and a script that it becomes does not.
    pub arguments: String,
    /// The streams that lead straight to the reader.
    pub readers: Vec<StreamId>,
    /// The program may be a client, whose shells have readers of their own.
    pub is_open: bool,
    agents: Vec<String>,
    /// Stands for the engine that is `local`.
    pub engine: String,
    roots: Vec<PathBuf>,
    policy: Option<PathBuf>,
    ssh_config: Option<PathBuf>,
}

impl Mark {
    pub fn inherited() -> Option<Self> {
        serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
    }

    /// Where no shell has left one, only a terminal is known for a reader.
    pub fn current() -> Self {
        Self::inherited()
            .unwrap_or_else(|| Self::fresh(&Settings::default(), |it| project_of(it, None)))
    }

    /// `root` gives the root for the current folder, unless the settings name any.
    pub fn fresh(settings: &Settings, root: impl FnOnce(PathBuf) -> PathBuf) -> Self {
        let settings = settings.anchored();
        let cwd = std::env::current_dir().ok().filter(|it| is_project(it));
        Self {
            agents: agents::marks(),
            engine: Address::local().map(|it| hash_key(&it)).unwrap_or_default(),
            roots: match settings.roots.is_empty() {
                true => Vec::from_iter(cwd.map(root)),
                false => settings.roots,
            },
            policy: settings.policy,
            ssh_config: settings.ssh_config,
            ..Self::default()
        }
    }

    /// For a new shell with these `readers`. They count only where a client may have started it:
    /// any other could be part of a script that captures its output.
    pub fn of_shell(shell: Process, readers: Vec<StreamId>, fresh: impl FnOnce() -> Self) -> Self {
        let parent = shell.parent();
        // Process 1 is also the parent of every orphan.
        let client = parent.map(|parent| parent.0).filter(|pid| *pid != 1);
        let is_in_script = || parent.is_some_and(|it| it.is_shell() || it.name() == "make");
        let base = match Self::inherited() {
            None => fresh(),
            Some(mark) if mark.has_new_agent() || mark.is_open && !is_in_script() => mark,
            // The client has replayed the variables of its previous shell.
            Some(mark) if client.is_some() && mark.client == client => mark,
            Some(mark) => return mark,
        };
        Self {
            pid: shell.0,
            client,
            arguments: hash_key(&shell.arguments()),
            readers,
            is_open: false,
            agents: agents::marks(),
            ..base
        }
    }

    fn has_new_agent(&self) -> bool {
        agents::marks()
            .iter()
            .any(|name| !self.agents.contains(name))
    }

    pub fn settings(&self) -> Settings {
        Settings {
            policy: self.policy.clone(),
            // A root that the agent has deleted is no reason to stop.
            roots: self
                .roots
                .iter()
                .filter(|it| it.is_dir())
                .cloned()
                .collect(),
            ssh_config: self.ssh_config.clone(),
            binary: own_binary().ok(),
        }
    }

    /// Whether this process is a command on the shell's own line, and not in a script or a Makefile.
    pub fn was_typed(&self) -> bool {
        let own = Process::own();
        let caller = own
            .ancestors()
            .find(|it| !GO_BETWEENS.contains(&it.name().as_str()));
        // The shell may have become this process, or a go-between.
        let is_the_shell = own.0 == self.pid
            || own
                .ancestors()
                .take_while(|it| Some(*it) != caller)
                .any(|it| it.0 == self.pid);
        let is_its_child = caller.is_some_and(|caller| self.is_shell_or_subshell(caller));
        !self.is_open && (is_the_shell || is_its_child)
            || caller.is_some_and(Process::is_interactive_shell)
    }

    fn is_shell_or_subshell(&self, process: Process) -> bool {
        let arguments = process.arguments();
        // Codex's shell replays the user's settings, and then becomes a second one that runs the line.
        let is_second_shell = || {
            let takes_line = arguments.get(1).is_some_and(|option| option == "-c");
            process.is_shell() && takes_line && arguments == Process(self.pid).arguments()
        };
        hash_key(&arguments) == self.arguments || is_second_shell()
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(self).unwrap_or_default())
    }
}

/// A client starts each shell where its agent asks, which may be deep in the project or far from it.
pub fn project_of(folder: PathBuf, client: Option<Process>) -> PathBuf {
    let mut above = folder.ancestors().take_while(|it| is_project(it));
    let repository = above
        .find(|it| it.join(".git").exists())
        .map(Path::to_owned);
    let clients = || client?.folder().filter(|it| is_project(it));
    repository.or_else(clients).unwrap_or(folder)
}
