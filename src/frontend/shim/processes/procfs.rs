//! Inspects processes through Linux's `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{Process, StreamId, is_terminal_path};

/// Positions in `/proc/PID/stat`, counted from the field after the program's name.
const STATE_FIELD: usize = 0;
const PARENT_FIELD: usize = 1;

/// A symlink in `/proc/PID/fd` has this permission if its descriptor is open for reading.
const OWNER_READ_PERMISSION: u32 = 0o400;

pub fn parent(process: Process) -> Option<Process> {
    let pid = stat_field(process, PARENT_FIELD)?.parse().ok()?;
    Some(Process::new(pid))
}

pub fn working_dir(process: Process) -> Option<PathBuf> {
    proc_path(process, "cwd").read_link().ok()
}

pub fn executable(process: Process) -> Option<PathBuf> {
    proc_path(process, "exe").read_link().ok()
}

pub fn argv(process: Process) -> Vec<String> {
    let bytes = fs::read(proc_path(process, "cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

/// The shell, and every process that started after `writer`, and so has a higher PID. If PIDs have
/// wrapped around since then, it returns all processes.
pub fn pipeline_candidates(shell: Process, writer: Process) -> Vec<Process> {
    let has_wrapped_around = newest_pid().unwrap_or(0) < writer.pid;
    let mut candidates = vec![shell];
    if let Ok(entries) = fs::read_dir("/proc") {
        let pids = entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|pid| *pid > writer.pid || has_wrapped_around);
        candidates.extend(pids.map(Process::new));
    }
    candidates
}

pub fn is_busy(process: Process) -> bool {
    // R is running, and D is an uninterruptible wait.
    stat_field(process, STATE_FIELD).is_some_and(|state| state == "R" || state == "D")
}

pub fn stream(process: Process, fd: u8) -> Option<StreamId> {
    let metadata = proc_path(process, &format!("fd/{fd}")).metadata().ok()?;
    Some(StreamId::from(&metadata))
}

pub fn is_terminal(process: Process, fd: u8) -> bool {
    let target = proc_path(process, &format!("fd/{fd}")).read_link();
    target.is_ok_and(|target| is_terminal_path(&target.to_string_lossy()))
}

pub fn holds_read_end(process: Process, pipe: StreamId) -> bool {
    let Ok(descriptors) = proc_path(process, "fd").read_dir() else {
        return false;
    };
    descriptors
        .flatten()
        .filter(is_open_for_reading)
        .any(|descriptor| {
            let target = descriptor.path().metadata();
            target.is_ok_and(|target| StreamId::from(&target) == pipe)
        })
}

/// Always false, since reading `/proc` needs no timeout.
pub fn has_timed_out() -> bool {
    false
}

fn proc_path(process: Process, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", process.pid).into()
}

fn stat_field(process: Process, index: usize) -> Option<String> {
    let stat = fs::read_to_string(proc_path(process, "stat")).ok()?;
    // The name is in parentheses, and may itself contain spaces and parentheses.
    let (_, after_name) = stat.rsplit_once(") ")?;
    after_name.split(' ').nth(index).map(String::from)
}

/// The PID that the kernel assigned last, which is the last field of `/proc/loadavg`.
fn newest_pid() -> Option<i32> {
    let loadavg = fs::read_to_string("/proc/loadavg").ok()?;
    loadavg.split_whitespace().last()?.parse().ok()
}

fn is_open_for_reading(descriptor: &fs::DirEntry) -> bool {
    let symlink = descriptor.metadata();
    symlink.is_ok_and(|symlink| symlink.mode() & OWNER_READ_PERMISSION != 0)
}
