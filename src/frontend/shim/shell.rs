//! `dtool shell`: replaces this process with a shell, or any program, that has the shim first on its PATH.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::directory::{SAVED_VARIABLES, ShimDir};
use super::processes::{Process, STDERR, STDIN, STDOUT, StreamId, stream_metadata};
use super::shell_info::{SHELL_INFO_VARIABLE, ShellInfo, project_root};
use crate::base::{Error, Result, hash_key};
use crate::session::{Dtool, Settings};

/// Execs bash with `line` if that is given, or else the argv in `program`, or else the user's shell.
/// Returns only on failure.
pub fn exec_shell(
    settings: &Settings,
    line: Option<OsString>,
    program: Vec<OsString>,
) -> Result<Infallible> {
    // Report a broken policy once here, and not at each docker command.
    Dtool::open(settings)?;
    // The other settings reach the shim through the shell's record.
    let shim_dir = ShimDir::for_settings(&Settings {
        binary: settings.binary.clone(),
        ..Settings::default()
    })?;
    shim_dir.install()?;

    let has_program = !program.is_empty();
    let argv = match line {
        Some(line) => vec![find_bash(), "-c".into(), line],
        None if has_program => program,
        None => interactive_shell_argv(&shim_dir),
    };
    let shell_info = shell_info_for_exec(settings, &argv, has_program)?;

    let (executable, arguments) = argv.split_first().ok_or(Error::failed("no program"))?;
    let mut command = Command::new(executable);
    for variable in SAVED_VARIABLES {
        match variable.user_value() {
            Some(value) => command.env(variable.saved_name, value),
            None => command.env_remove(variable.saved_name),
        };
    }
    let error = command
        .args(arguments)
        .env("PATH", path_with_shim(&shim_dir))
        .envs(shim_dir.shell_variables())
        .env(SHELL_INFO_VARIABLE, shell_info.to_string())
        .exec();
    Err(Error::Failed(format!(
        "cannot start {}: {error}",
        executable.display()
    )))
}

/// `dtool shell --mark PID`: returns the value of [`SHELL_INFO_VARIABLE`] for a shell that is starting.
///
/// The start-up script captures this process's stdout, so it passes the shell's stdout as stdin.
pub fn shell_info_for(pid: i32, settings: &Settings) -> String {
    let shell = Process::new(pid);
    let mut reader_streams = stream_ids(&io::stdin(), STDIN);
    reader_streams.extend(stream_ids(&io::stderr(), STDERR));
    reader_streams.dedup();
    let shell_info = ShellInfo::for_new_shell(shell, reader_streams, || {
        ShellInfo::new(settings, |cwd| project_root(cwd, shell.parent()))
    });
    shell_info.to_string()
}

/// Falls back to `sh` if bash is not on the PATH.
fn find_bash() -> OsString {
    which::which_global("bash").map_or("sh".into(), OsString::from)
}

fn interactive_shell_argv(shim_dir: &ShimDir) -> Vec<OsString> {
    let shell = std::env::var_os("SHELL")
        .filter(|shell| !shell.is_empty())
        .unwrap_or_else(find_bash);
    if shell.to_string_lossy().ends_with("bash") {
        // An interactive bash ignores BASH_ENV.
        vec![
            shell,
            "--rcfile".into(),
            shim_dir.path.join("bashrc").into(),
        ]
    } else {
        vec![shell]
    }
}

/// The record for this process once it has exec'd `argv`. Fails if a nested shell is given settings.
fn shell_info_for_exec(
    settings: &Settings,
    argv: &[OsString],
    has_program: bool,
) -> Result<ShellInfo> {
    let has_settings =
        settings.policy.is_some() || settings.ssh_config.is_some() || !settings.roots.is_empty();
    if has_settings && ShellInfo::from_environment().is_some() {
        return Err(Error::failed(
            "a nested dtool shell keeps the outer one's policy, roots and hosts",
        ));
    }
    let current = Process::current();
    let mut shell_info = ShellInfo::for_new_shell(current, own_reader_streams(), || {
        ShellInfo::new(settings, |cwd| cwd)
    });
    let describes_this_process = shell_info.pid == current.pid;
    if has_program && describes_this_process {
        shell_info.may_be_client = true;
    }
    let text_argv: Vec<_> = argv
        .iter()
        .map(|argument| argument.to_string_lossy())
        .collect();
    shell_info.pid = current.pid;
    shell_info.argv_hash = hash_key(&text_argv);
    Ok(shell_info)
}

fn path_with_shim(shim_dir: &ShimDir) -> OsString {
    let mut path = OsString::from(shim_dir.path_prefix());
    if let Some(old_path) = std::env::var_os("PATH")
        && !old_path.is_empty()
    {
        path.push(":");
        path.push(old_path);
    }
    path
}

/// Those of this process's stdout and stderr that lead to the reader.
fn own_reader_streams() -> Vec<StreamId> {
    let stdout = io::stdout();
    let stderr = io::stderr();
    // A client that captures a shell in files does so for both streams. If only stdout goes to a file,
    // someone is saving data.
    let is_stdout_data = is_file(&stdout) && !is_file(&stderr);
    let mut streams = Vec::new();
    if !is_stdout_data {
        streams.extend(stream_ids(&stdout, STDOUT));
    }
    streams.extend(stream_ids(&stderr, STDERR));
    streams.dedup();
    streams
}

fn is_file(stream: &dyn AsFd) -> bool {
    stream_metadata(stream).is_some_and(|metadata| metadata.is_file())
}

/// Both IDs of one of this process's streams, which differ on macOS: the one that a shim finds if the
/// stream is its own, and the one that it finds if the stream is a filter's.
fn stream_ids(stream: &dyn AsFd, fd: u8) -> Vec<StreamId> {
    let ids = [StreamId::from_fd(stream), Process::current().stream(fd)];
    ids.into_iter().flatten().collect()
}
