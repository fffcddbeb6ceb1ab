//! Processes as Linux shows them in `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{Process, StreamId, names_terminal};

fn file(process: Process, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", process.0).into()
}

/// A field of its status, counted from the one after its name.
fn status(process: Process, index: usize) -> Option<String> {
    let text = fs::read_to_string(file(process, "stat")).ok()?;
    Some(text.rsplit_once(") ")?.1.split(' ').nth(index)?.into())
}

pub fn parent(process: Process) -> Option<Process> {
    status(process, 1)?.parse().ok().map(Process)
}

pub fn folder(process: Process) -> Option<PathBuf> {
    file(process, "cwd").read_link().ok()
}

pub fn program(process: Process) -> Option<PathBuf> {
    file(process, "exe").read_link().ok()
}

pub fn arguments(process: Process) -> Vec<String> {
    let bytes = fs::read(file(process, "cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

/// All that were started after `first`. IDs wrap around.
pub fn look_around(shell: Process, first: Process) -> Vec<Process> {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let last = load
        .split_whitespace()
        .last()
        .and_then(|it| it.parse().ok())
        .unwrap_or(0);
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let younger = all.filter(|pid| *pid > first.0 || last < first.0);
    [shell].into_iter().chain(younger.map(Process)).collect()
}

pub fn is_busy(process: Process) -> bool {
    status(process, 0).is_some_and(|state| state == "R" || state == "D")
}

pub fn stream(process: Process, number: u8) -> Option<StreamId> {
    let about = file(process, &format!("fd/{number}")).metadata();
    about.ok().map(|it| StreamId::from(&it))
}

pub fn has_terminal_as(process: Process, number: u8) -> bool {
    let target = file(process, &format!("fd/{number}")).read_link();
    target.is_ok_and(|it| names_terminal(&it.to_string_lossy()))
}

pub fn reads(process: Process, pipe: StreamId) -> bool {
    let handles = file(process, "fd").read_dir();
    handles.into_iter().flatten().flatten().any(|handle| {
        handle.metadata().is_ok_and(|link| link.mode() & 0o400 != 0)
            && handle
                .path()
                .metadata()
                .is_ok_and(|it| StreamId::from(&it) == pipe)
    })
}

/// Reading `/proc` needs no time limit.
pub fn has_timed_out() -> bool {
    false
}
