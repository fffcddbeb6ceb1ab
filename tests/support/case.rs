//! One test's surroundings: a project directory, a home directory and names of its own.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{BUSYBOX, Lab, Mcp, Reply, Run, Terminal, tools, wait_until};

/// Variables of the contributor's shell that would change what docker, ssh or dtool does.
/// That shell may be an agent client's, under which dtool would offer no prompt, and on
/// their desktop it would open dialogs.
const FOREIGN_SETTINGS: &[&str] = &[
    "AI_AGENT",
    "BASH_ENV",
    "ZDOTDIR",
    "CLAUDECODE",
    "CLAUDE_CODE_",
    "CODEX_",
    "COPILOT_",
    "CURSOR_",
    "DISPLAY",
    "__CFBundleIdentifier",
    "GEMINI_",
    "OPENCODE",
    "TERMINAL_EMULATOR",
    "TERM_PROGRAM",
    "BUILDKIT_",
    "BUILDX_",
    "COMPOSE_",
    "DOCKER_",
    "DTOOL_",
    "SSH_",
    "XDG_",
];

/// Programs started through a case run in its project directory, reach its lab, and see only its
/// home directory. On drop it removes every Docker object that has a [`Case::name`] in its name.
pub struct Case {
    lab: Lab,
    prefix: String,
    dir: PathBuf,
    home: PathBuf,
    _files: TempDir,
}

impl Case {
    pub(super) fn new(lab: Lab, prefix: String, files: TempDir) -> Case {
        let base = files.path().canonicalize().unwrap();
        // Compose names its objects after the directory, so they are swept up too.
        let dir = base.join(format!("{prefix}app"));
        let home = base.join("home");
        let plugins = home.join(".docker/cli-plugins");
        fs::create_dir(&dir).unwrap();
        fs::create_dir_all(&plugins).unwrap();
        for plugin in tools::docker_plugins(lab.host()) {
            symlink(plugin, plugins.join(plugin.file_name().unwrap())).unwrap();
        }
        Case {
            lab,
            prefix,
            dir,
            home,
            _files: files,
        }
    }

    /// Moves the project directory, say to [`Lab::shop`].
    pub fn in_dir(mut self, dir: impl Into<PathBuf>) -> Case {
        self.dir = dir.into();
        self
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// The project directory: the working directory of every program, and so dtool's root.
    /// Its name, and so the default compose project, is `self.name("app")`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `$HOME`. It is outside the project directory.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Where dtool keeps `audit.jsonl` and waiting requests.
    pub fn state_dir(&self) -> PathBuf {
        self.home.join(".local/state/dtool")
    }

    /// A name for a container, image, volume, network or compose project that no other test has.
    /// The same `role` gives the same name again.
    pub fn name(&self, role: &str) -> String {
        format!("{}{role}", self.prefix)
    }

    /// Writes a file, relative to the project directory, and returns its full path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes the user's own policy file.
    pub fn write_policy(&self, toml: &str) -> PathBuf {
        self.write(self.home.join(".config/dtool/policy.toml"), toml)
    }

    /// Any program, in this case's directory and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if FOREIGN_SETTINGS
                .iter()
                .any(|prefix| text.starts_with(prefix))
            {
                command.env_remove(&name);
            }
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let chosen = tools::chosen_docker().map(|dir| dir.join("bin"));
        command.env(
            "PATH",
            env::join_paths(chosen.into_iter().chain(env::split_paths(&path))).unwrap(),
        );
        command
            .current_dir(&self.dir)
            .env("PWD", &self.dir)
            .env("HOME", &self.home)
            .env("DTOOL_SYSTEM_ROOT", &self.home)
            .env("XDG_CONFIG_HOME", self.home.join(".config"))
            .env("XDG_STATE_HOME", self.home.join(".local/state"))
            .env("DOCKER_HOST", self.lab.host());
        command
    }

    /// Like [`Case::command`], but where the engine's published ports are on 127.0.0.1.
    pub fn inside(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(namespace) = self.lab.network_namespace() else {
            return self.command(program);
        };
        let mut nsenter = self.command("nsenter");
        nsenter.arg(format!("--net={}", namespace.display()));
        nsenter.arg(program);
        nsenter
    }

    /// Runs a line in the real shell, with the real docker and filters.
    pub fn sh(&self, line: &str) -> Reply {
        self.command("sh").args(["-c", line]).run()
    }

    /// Runs the real CLI, as in `docker("ps -aq")`, and returns trimmed stdout. Panics if it fails.
    #[track_caller]
    pub fn docker(&self, arguments: &str) -> String {
        self.docker_command(arguments).succeed()
    }

    /// Like [`Case::docker`], for a command that may fail.
    pub fn try_docker(&self, arguments: &str) -> Reply {
        self.docker_command(arguments).run()
    }

    /// The real CLI, not yet started. Quotes work as in a shell; nothing else does.
    pub fn docker_command(&self, arguments: &str) -> Command {
        let words = shell_words::split(arguments).unwrap();
        let mut docker = self.command("docker");
        docker.args(words.iter().skip_while(|word| *word == "docker"));
        docker
    }

    /// Starts a busybox container that runs `script`, with more `run` flags, and returns its name.
    #[track_caller]
    pub fn container(&self, role: &str, flags: &str, script: &str) -> String {
        let name = self.name(role);
        // A shell that is process 1 ignores SIGTERM, so a stop would take ten seconds.
        let run = format!("run -d --name {name} --stop-timeout 1 {flags} {BUSYBOX} sh -c");
        self.docker_command(&run).arg(script).succeed();
        name
    }

    /// Like [`Case::container`], but returns once the container has exited.
    #[track_caller]
    pub fn exited_container(&self, role: &str, flags: &str, script: &str) -> String {
        let name = self.container(role, flags, script);
        self.docker(&format!("wait {name}"));
        name
    }

    /// Whether a `container`, `image`, `volume` or `network` of this name exists.
    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        let reply = self.try_docker(&format!("{kind} inspect {name}"));
        let text = reply.text.to_lowercase();
        let is_absent = text.contains("no such") || text.contains("not found");
        assert!(reply.status == 0 || is_absent, "{}", reply.text);
        reply.status == 0
    }

    /// What the real `docker inspect --format TEMPLATE` prints.
    #[track_caller]
    pub fn inspect(&self, name: &str, template: &str) -> String {
        self.docker_command("inspect --format")
            .args([template, name])
            .succeed()
    }

    /// Waits until [`Case::inspect`] gives `expected`.
    #[track_caller]
    pub fn wait_for(&self, name: &str, template: &str, expected: &str) {
        wait_until(&format!("{template} of {name} is {expected}"), || {
            self.inspect(name, template) == expected
        });
    }

    /// dtool with these arguments, not yet started. See [`Run`].
    pub fn dtool(&self, arguments: &[&str]) -> Command {
        let mut dtool = self.command(tools::dtool());
        dtool.args(arguments);
        dtool
    }

    /// Like [`Case::dtool`], but [`Case::inside`] the engine's network.
    pub fn dtool_inside(&self, arguments: &[&str]) -> Command {
        let mut dtool = self.inside(tools::dtool());
        dtool.args(arguments);
        dtool
    }

    /// Runs `dtool bash LINE` with no terminal, and so with nobody to ask.
    pub fn bash(&self, line: &str) -> Reply {
        self.dtool(&["bash", line]).run()
    }

    /// Runs `dtool shell -c LINE`, as an agent's client would.
    pub fn shell(&self, line: &str) -> Reply {
        self.dtool(&["shell", "-c", line]).run()
    }

    /// Starts dtool in a terminal.
    pub fn terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::start(self.dtool(arguments))
    }

    /// Starts `dtool mcp` for a client that can put questions to its user.
    pub fn mcp(&self) -> Mcp {
        Mcp::start(self.dtool(&["mcp"]))
    }

    /// Starts `dtool mcp` for a client that cannot.
    pub fn mcp_without_elicitation(&self) -> Mcp {
        Mcp::start_with(self.dtool(&["mcp"]), json!({}))
    }

    /// Runs a script through the official Python SDK; `tests/lab/mcp_client.py` describes the
    /// script and the result. The server is `dtool mcp` unless the script names one.
    #[track_caller]
    pub fn python_client(&self, mut script: Value) -> Value {
        if script["server"].is_null() {
            script["server"] = json!({"command": [tools::dtool(), "mcp"]});
        }
        let reply = self
            .command(tools::python_with_packages())
            .arg(tools::lab_file("mcp_client.py"))
            .run_with_input(script.to_string().as_bytes());
        serde_json::from_str(&reply.assert_status(0).stdout).unwrap()
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if self.lab.is_shared {
            let mut sweep = self.command(tools::lab_file("sweep"));
            // The test may have deleted its project directory.
            let _ = sweep.current_dir("/").arg(&self.prefix).status();
        }
    }
}
