//! `dtool shell`: this process becomes a shell, or any program, that has the shim first on its PATH.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::directory::{SAVED_VARIABLES, ShimFolder, users_value};
use super::mark;
use super::mark::Mark;
use super::processes::{Process, StreamId, metadata};
use crate::base::{Error, Result, hash_key};
use crate::session::{Dtool, Settings};

/// Returns only if the program cannot be started.
pub fn become_shell(
    settings: &Settings,
    line: Option<OsString>,
    program: Vec<OsString>,
) -> Result<std::convert::Infallible> {
    // A broken policy is better told now than at each command.
    Dtool::open(settings)?;
    let folder = ShimFolder::of(&Settings {
        binary: settings.binary.clone(),
        ..Settings::default()
    })?;
    folder.make()?;
    let is_open = !program.is_empty();
    let bash = || which::which_global("bash").map_or("sh".into(), OsString::from);
    let argv = match line {
        Some(line) => vec![bash(), "-c".into(), line],
        None if is_open => program,
        None => match std::env::var_os("SHELL")
            .filter(|it| !it.is_empty())
            .unwrap_or_else(bash)
        {
            shell if shell.to_string_lossy().ends_with("bash") => {
                vec![shell, "--rcfile".into(), folder.path.join("bashrc").into()]
            }
            shell => vec![shell],
        },
    };
    let has_settings =
        settings.policy.is_some() || settings.ssh_config.is_some() || !settings.roots.is_empty();
    if has_settings && Mark::inherited().is_some() {
        return Err(Error::failed(
            "a nested dtool shell keeps the outer one's policy, roots and hosts",
        ));
    }
    let mut mark = Mark::of_shell(Process::own(), readers(), || {
        Mark::fresh(settings, |folder| folder)
    });
    mark.is_open |= is_open && mark.pid == Process::own().0;
    (mark.pid, mark.arguments) = (
        Process::own().0,
        hash_key(&Vec::from_iter(argv.iter().map(|it| it.to_string_lossy()))),
    );
    let mut path = OsString::from(folder.search_path());
    if let Some(old) = std::env::var_os("PATH").filter(|old| !old.is_empty()) {
        path.extend([":".into(), old]);
    }
    let (name, arguments) = argv.split_first().ok_or(Error::failed("no program"))?;
    let mut shell = Command::new(name);
    for (variable, saved_name) in SAVED_VARIABLES {
        match users_value(variable, saved_name) {
            Some(value) => shell.env(saved_name, value),
            None => shell.env_remove(saved_name),
        };
    }
    let error = shell
        .args(arguments)
        .env("PATH", path)
        .envs(folder.variables())
        .env(mark::VARIABLE, mark.to_string())
        .exec();
    Err(Error::Failed(format!(
        "cannot start {}: {error}",
        name.display()
    )))
}

/// A client that captures the shell in files takes both streams so. Where only stdout goes to a file, that is data.
fn readers() -> Vec<StreamId> {
    let (out, err) = (std::io::stdout(), std::io::stderr());
    let is_file = |stream: &dyn AsFd| metadata(stream).is_some_and(|about| about.is_file());
    let is_kept = is_file(&out) && !is_file(&err);
    match is_kept {
        true => ids(&[(&err, 2)]),
        false => ids(&[(&out, 1), (&err, 2)]),
    }
}

/// Each stream as a shim knows its own, and as it sees a filter's.
fn ids(streams: &[(&dyn AsFd, u8)]) -> Vec<StreamId> {
    let both = streams
        .iter()
        .flat_map(|(stream, number)| [StreamId::of(stream), Process::own().stream(*number)]);
    let mut ids = Vec::from_iter(both.flatten());
    ids.dedup();
    ids
}

/// For the start-up script, which gives this process the shell's stdout as its stdin.
pub fn mark(pid: i32, settings: &Settings) -> String {
    let readers = ids(&[(&std::io::stdin(), 0), (&std::io::stderr(), 2)]);
    Mark::of_shell(Process(pid), readers, || {
        Mark::fresh(settings, |it| mark::project_of(it, Process(pid).parent()))
    })
    .to_string()
}
