//! Finds the real `docker` and its compose plugin, and builds the commands that start them.
//!
//! Under the shim, the first `docker` on the PATH is dtool itself, so every search skips dtool. Each
//! program is looked up once per process.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::docker_config::{cli_config, config_dir};
use super::process::not_on_path_error;
use crate::base::{Json, Result, is_in_shim_dir, own_binary};
use crate::syntax::{GlobalFlags, Invocation};

const COMPOSE_BINARY: &str = "docker-compose";
/// Tells a plugin that docker has started it, and thus that its first argument is its own name.
const PLUGIN_ENV: &str = "DOCKER_CLI_PLUGIN_ORIGINAL_CLI_COMMAND";

/// In the order in which docker searches them, which is after the user's own directories.
const SYSTEM_PLUGIN_DIRS: [&str; 4] = [
    "/usr/local/lib/docker/cli-plugins",
    "/usr/local/libexec/docker/cli-plugins",
    "/usr/lib/docker/cli-plugins",
    "/usr/libexec/docker/cli-plugins",
];

/// Where installers put docker and its credential helpers. Relative paths start at the home directory.
const INSTALL_DIRS: [&str; 13] = [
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
    /// Set if docker is not on the PATH: a longer PATH on which it finds itself and its helpers.
    extended_path: Option<OsString>,
}

/// Whether a program is this or another dtool, under any name, or a shim script that starts one.
pub fn is_dtool(program: &Path) -> bool {
    let Ok(real_path) = program.canonicalize() else {
        return false;
    };
    is_in_shim_dir(program)
        || real_path.file_name() == Some(OsStr::new("dtool"))
        || own_binary().is_ok_and(|own| own == real_path)
}

/// Returns the absolute path of the real docker. Fails if it is not installed.
pub fn docker_path() -> Result<&'static Path> {
    Ok(&find_docker()?.file)
}

/// Returns a command that runs the real docker with these arguments.
///
/// If docker has no compose plugin, a compose command goes to a standalone `docker-compose`.
pub fn docker_command(arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    let words: Vec<String> = arguments
        .iter()
        .map(|word| word.as_ref().to_string_lossy().into_owned())
        .collect();
    let verb_index = GlobalFlags::of(&words).length;
    let is_compose = words.get(verb_index).is_some_and(|verb| verb == "compose");

    if is_compose && let Some(program) = standalone_compose() {
        let mut compose = command_without_shim(program);
        compose.args(arguments.iter().skip(verb_index + 1));
        compose.env_remove(PLUGIN_ENV);
        return Ok(compose);
    }

    let mut docker = command_without_shim(docker_path()?);
    docker.args(arguments);
    Ok(docker)
}

/// Returns the command that runs `invocation`, whose argv is `arguments`.
///
/// The compose plugin is started directly where possible. The docker CLI would start it twice,
/// which doubles the time that it takes.
pub fn command_for(invocation: &Invocation, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    if invocation.verb.is_compose()
        && let Some(plugin) = directly_runnable_compose_plugin()
    {
        let mut compose = command_without_shim(plugin);
        compose.args(arguments).env(PLUGIN_ENV, docker_path()?);
        return Ok(compose);
    }
    docker_command(arguments)
}

/// Whether the only compose is a standalone version 1, which cannot print a project as JSON.
pub fn is_compose_1() -> bool {
    let Some(program) = standalone_compose() else {
        return false;
    };
    let version = command_without_shim(program)
        .args(["version", "--short"])
        .output();
    version.is_ok_and(|output| output.stdout.starts_with(b"1."))
}

/// Only a success is cached, so a docker that is installed later is found.
fn find_docker() -> Result<&'static DockerProgram> {
    static CACHE: OnceLock<DockerProgram> = OnceLock::new();
    if let Some(docker) = CACHE.get() {
        return Ok(docker);
    }

    let docker = match find_program("docker", std::env::var_os("PATH")) {
        Some(file) => DockerProgram {
            file,
            extended_path: None,
        },
        None => {
            let extended_path = path_with_install_dirs();
            let file = find_program("docker", extended_path.clone())
                .ok_or_else(|| not_on_path_error("docker"))?;
            DockerProgram {
                file,
                extended_path,
            }
        }
    };
    Ok(CACHE.get_or_init(|| docker))
}

/// Returns the absolute path of the first program of that name that is not dtool.
fn find_program(name: &str, search_path: Option<OsString>) -> Option<PathBuf> {
    let mut candidates = which::which_in_global(name, search_path).ok()?;
    let program = candidates.find(|file| !is_dtool(file))?;
    std::path::absolute(program).ok()
}

/// Returns the PATH followed by the [`INSTALL_DIRS`] that exist.
///
/// A desktop MCP client passes on a PATH with only the system's directories. Returns `None` for a
/// PATH that lacks even those, since that one was restricted on purpose.
fn path_with_install_dirs() -> Option<OsString> {
    let path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    let has_system_dirs =
        which::which_in_global("sh", Some(&path)).is_ok_and(|mut shells| shells.next().is_some());
    if !has_system_dirs {
        return None;
    }

    let home = std::env::home_dir().unwrap_or_default();
    let install_dirs = INSTALL_DIRS
        .iter()
        .map(|dir| home.join(dir))
        .filter(|dir| dir.is_absolute() && dir.is_dir());
    std::env::join_paths(std::env::split_paths(&path).chain(install_dirs)).ok()
}

fn directly_runnable_compose_plugin() -> Option<&'static Path> {
    static CACHE: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        // A wrapper script in place of docker may change what any command means.
        if is_script(docker_path().ok()?).ok()? {
            return None;
        }
        // A plugin that is not executable is left to docker, which explains the problem best.
        which::which_global(installed_compose_plugin()?).ok()
    };
    CACHE.get_or_init(find).as_deref()
}

fn is_script(program: &Path) -> io::Result<bool> {
    let mut magic = [0; 2];
    File::open(program)?.read_exact(&mut magic)?;
    Ok(magic == *b"#!")
}

/// Returns the file that docker would use as its compose plugin. It may be a broken symlink.
fn installed_compose_plugin() -> Option<PathBuf> {
    let mut dirs: Vec<PathBuf> = cli_config()["cliPluginsExtraDirs"]
        .items()
        .map(|dir| dir.text().into())
        .collect();
    dirs.push(config_dir().join("cli-plugins"));
    dirs.extend(SYSTEM_PLUGIN_DIRS.map(PathBuf::from));

    dirs.iter()
        .map(|dir| dir.join(COMPOSE_BINARY))
        .find(|file| file.symlink_metadata().is_ok())
}

/// Returns the `docker-compose` on the PATH, unless docker has a compose plugin.
fn standalone_compose() -> Option<&'static Path> {
    static CACHE: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        if installed_compose_plugin().is_some_and(|file| file.is_file()) {
            return None;
        }
        let extended_path = find_docker().ok()?.extended_path.clone();
        let search_path = extended_path.or_else(|| std::env::var_os("PATH"));
        find_program(COMPOSE_BINARY, search_path)
    };
    CACHE.get_or_init(find).as_deref()
}

/// Returns a command in whose environment `docker` is the real docker, and not the shim.
///
/// A program that docker starts may call docker again, as part of a command that has already
/// passed the gate.
fn command_without_shim(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let extended_path = find_docker()
        .ok()
        .and_then(|docker| docker.extended_path.clone());
    if let Some(path) = &extended_path {
        command.env("PATH", path);
    }

    let path = extended_path
        .or(std::env::var_os("PATH"))
        .unwrap_or_default();
    if std::env::split_paths(&path).any(|dir| is_in_shim_dir(&dir)) {
        let other_dirs = std::env::split_paths(&path).filter(|dir| !is_in_shim_dir(dir));
        if let Ok(path_without_shim) = std::env::join_paths(other_dirs) {
            command.env("PATH", path_without_shim);
        }
        command.env_remove("BASH_ENV");
    }
    command
}
