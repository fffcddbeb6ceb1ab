//! Where the real docker and its compose plugin are. Under the shim, the first `docker` on the PATH is dtool.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::address::{cli_config, config_folder};
use super::process::not_on_path;
use crate::base::{Json, Result, is_in_shim_dir, own_binary};
use crate::syntax::{Globals, Invocation};

const COMPOSE: &str = "docker-compose";
/// Tells a plugin that docker has started it, and so that its first argument is its own name.
const PLUGIN_MARK: &str = "DOCKER_CLI_PLUGIN_ORIGINAL_CLI_COMMAND";

/// In the order in which docker looks, after the user's own.
const PLUGIN_FOLDERS: [&str; 4] = [
    "/usr/local/lib/docker/cli-plugins",
    "/usr/local/libexec/docker/cli-plugins",
    "/usr/lib/docker/cli-plugins",
    "/usr/libexec/docker/cli-plugins",
];

/// Where installers put docker and its credential helpers. A relative one is in the home folder.
const USUAL_FOLDERS: [&str; 13] = [
    // Docker Desktop, OrbStack and Rancher Desktop.
    ".docker/bin",
    ".orbstack/bin",
    ".rd/bin",
    "/usr/local/bin",
    // Homebrew and MacPorts, from which Colima takes its CLI.
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/opt/local/bin",
    "/Applications/Docker.app/Contents/Resources/bin",
    "/Applications/OrbStack.app/Contents/MacOS/xbin",
    "/Applications/Rancher Desktop.app/Contents/Resources/resources/darwin/bin",
    "/snap/bin",
    // Rootless Docker.
    "bin",
    ".local/bin",
];

struct DockerProgram {
    file: PathBuf,
    /// For a docker that is not on the PATH: one on which it finds itself and its helpers.
    wider_path: Option<OsString>,
}

/// Whether a program is this dtool or another, under whatever name, or a script that stands in for one.
pub fn is_dtool(program: &Path) -> bool {
    let own = own_binary();
    program.canonicalize().is_ok_and(|real| {
        is_in_shim_dir(program)
            || real.file_name() == Some(OsStr::new("dtool"))
            || own.is_ok_and(|own| own == real)
    })
}

/// Found once.
fn docker() -> Result<&'static DockerProgram> {
    static FOUND: OnceLock<DockerProgram> = OnceLock::new();
    if let Some(docker) = FOUND.get() {
        return Ok(docker);
    }
    let find = |path: Option<OsString>| {
        let mut all = which::which_in_global("docker", path).ok()?;
        std::path::absolute(all.find(|file| !is_dtool(file))?).ok()
    };
    let (file, wider_path) = match find(std::env::var_os("PATH")) {
        Some(file) => (Some(file), None),
        None => (find(wider_path()), wider_path()),
    };
    let file = file.ok_or_else(|| not_on_path("docker"))?;
    Ok(FOUND.get_or_init(|| DockerProgram { file, wider_path }))
}

/// A desktop client passes on only the system's folders. A PATH without even those was cut on purpose.
fn wider_path() -> Option<OsString> {
    let path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    which::which_in_global("sh", Some(&path)).ok()?.next()?;
    let home = std::env::home_dir().unwrap_or_default();
    let usual = USUAL_FOLDERS.iter().map(|folder| home.join(folder));
    let usual = usual.filter(|folder| folder.is_absolute() && folder.is_dir());
    std::env::join_paths(std::env::split_paths(&path).chain(usual)).ok()
}

pub fn docker_path() -> Result<&'static Path> {
    Ok(&docker()?.file)
}

/// The real docker with these arguments. Where it has no compose plugin, a stand-alone
/// `docker-compose` takes a compose command.
pub fn docker_with(arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    let words = arguments
        .iter()
        .map(|word| word.as_ref().to_string_lossy().into_owned());
    let words = Vec::from_iter(words);
    let verb_index = Globals::of(&words).length;
    if words.get(verb_index).is_some_and(|verb| verb == "compose")
        && let Some(program) = stand_alone_compose()
    {
        let mut compose = past_the_shim(program);
        compose.args(arguments.iter().skip(verb_index + 1));
        compose.env_remove(PLUGIN_MARK);
        return Ok(compose);
    }
    let mut docker = past_the_shim(docker_path()?);
    docker.args(arguments);
    Ok(docker)
}

/// Like [`docker_with`], for the arguments of a parsed command. The compose plugin is started by itself
/// where it can be: through the CLI it is started twice, which doubles its time.
pub fn program_for(command: &Invocation, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    let Some(plugin) = command.verb.is_compose().then(compose_plugin).flatten() else {
        return docker_with(arguments);
    };
    let mut compose = past_the_shim(plugin);
    compose.args(arguments).env(PLUGIN_MARK, docker_path()?);
    Ok(compose)
}

fn compose_plugin() -> Option<&'static Path> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        // A script in docker's place may change what any command means.
        let mut start = [0; 2];
        File::open(docker_path().ok()?)
            .and_then(|mut it| it.read_exact(&mut start))
            .ok()
            .filter(|()| start != *b"#!")?;
        // Docker says best what is wrong with a plugin that cannot run.
        which::which_global(installed_plugin()?).ok()
    };
    FOUND.get_or_init(find).as_deref()
}

/// The file that docker takes for its compose plugin.
fn installed_plugin() -> Option<PathBuf> {
    let config = cli_config();
    let extra = config["cliPluginsExtraDirs"]
        .items()
        .map(|folder| folder.text().into());
    let folders = extra
        .chain([config_folder().join("cli-plugins")])
        .chain(PLUGIN_FOLDERS.map(PathBuf::from));
    folders
        .map(|folder| folder.join(COMPOSE))
        .find(|file| file.symlink_metadata().is_ok())
}

/// The `docker-compose` on the PATH, unless docker has a plugin that can run.
fn stand_alone_compose() -> Option<&'static Path> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        if installed_plugin().is_some_and(|file| file.is_file()) {
            return None;
        }
        let path = docker().ok()?.wider_path.clone();
        let path = path.or_else(|| std::env::var_os("PATH"));
        let mut programs = which::which_in_global(COMPOSE, path).ok()?;
        std::path::absolute(programs.find(|file| !is_dtool(file))?).ok()
    };
    FOUND.get_or_init(find).as_deref()
}

/// Whether the only compose is a stand-alone one of version 1, which cannot print a project as JSON.
pub fn is_compose_1() -> bool {
    stand_alone_compose().is_some_and(|program| {
        let version = past_the_shim(program).args(["version", "--short"]).output();
        version.is_ok_and(|output| output.stdout.starts_with(b"1."))
    })
}

/// What docker starts may call docker again, and is part of a command that has passed the gate.
fn past_the_shim(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let wider = docker().ok().and_then(|it| it.wider_path.clone());
    command.envs(wider.iter().map(|path| ("PATH", path)));
    let path = wider.or(std::env::var_os("PATH")).unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| is_in_shim_dir(&folder)) {
        let others = std::env::split_paths(&path).filter(|folder| !is_in_shim_dir(folder));
        command.envs(std::env::join_paths(others).map(|path| ("PATH", path)));
        command.env_remove("BASH_ENV");
    }
    command
}
