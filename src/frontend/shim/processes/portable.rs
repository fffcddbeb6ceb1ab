//! Inspects processes on a system without `/proc`, such as macOS.
//!
//! The `sysinfo` crate gives their exact arguments, `ps` their states, and `lsof` their streams. Those
//! two programs are slow, so their answers are cached until the next call of [`pipeline_candidates`].

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::lsof::OpenStream;
use super::{Process, StreamId, lsof};

/// For one run of `ps` or `lsof`. The latter can hang on a network drive that does not answer.
const TOOL_TIMEOUT: Duration = Duration::from_secs(5);

static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);
static STREAM_CACHE: Mutex<BTreeMap<Process, Vec<OpenStream>>> = Mutex::new(BTreeMap::new());
static BUSY_PROCESSES: Mutex<Vec<Process>> = Mutex::new(Vec::new());

/// One row of the output of `ps`.
struct ProcessRow {
    process: Process,
    parent: Process,
    is_busy: bool,
}

impl ProcessRow {
    fn parse(line: &str) -> Option<Self> {
        let mut cells = line.split_whitespace();
        let process = Process::new(cells.next()?.parse().ok()?);
        let parent = Process::new(cells.next()?.parse().ok()?);
        // R is running. An uninterruptible wait is D on Linux, and U on macOS.
        let is_busy = cells.next()?.starts_with(['R', 'D', 'U']);
        Some(Self {
            process,
            parent,
            is_busy,
        })
    }
}

pub fn parent(process: Process) -> Option<Process> {
    let pid = query_sysinfo(process, |info| info.parent()?.as_u32().try_into().ok())?;
    Some(Process::new(pid))
}

pub fn working_dir(process: Process) -> Option<PathBuf> {
    query_sysinfo(process, |info| info.cwd().map(PathBuf::from))
}

pub fn executable(process: Process) -> Option<PathBuf> {
    query_sysinfo(process, |info| info.exe().map(PathBuf::from))
}

pub fn argv(process: Process) -> Vec<String> {
    let argv = query_sysinfo(process, |info| Some(info.cmd().to_vec())).unwrap_or_default();
    argv.iter()
        .map(|argument| argument.to_string_lossy().into())
        .collect()
}

/// The shell and all its descendants, except `writer` and those below it. Also refreshes the caches.
pub fn pipeline_candidates(shell: Process, writer: Process) -> Vec<Process> {
    let table = run_tool("ps", &["-A", "-o", "pid=", "-o", "ppid=", "-o", "state="]);
    let mut rows: Vec<ProcessRow> = table.lines().filter_map(ProcessRow::parse).collect();
    let busy_rows = rows.iter().filter(|row| row.is_busy);
    *BUSY_PROCESSES.lock() = busy_rows.map(|row| row.process).collect();

    // A breadth-first search, in which `candidates` is also the queue.
    let mut candidates = vec![shell];
    let mut next_index = 0;
    while let Some(&parent) = candidates.get(next_index) {
        let children = rows.extract_if(.., |row| row.parent == parent && row.process != writer);
        candidates.extend(children.map(|row| row.process));
        next_index += 1;
    }
    refresh_streams(&candidates);
    candidates
}

/// Whether the process was busy at the last call of [`pipeline_candidates`].
pub fn is_busy(process: Process) -> bool {
    BUSY_PROCESSES.lock().contains(&process)
}

pub fn stream(process: Process, fd: u8) -> Option<StreamId> {
    let stream = find_stream(process, |stream| stream.fd == u32::from(fd))?;
    Some(stream.id)
}

pub fn is_terminal(process: Process, fd: u8) -> bool {
    find_stream(process, |stream| {
        stream.fd == u32::from(fd) && stream.is_terminal
    })
    .is_some()
}

pub fn holds_read_end(process: Process, pipe: StreamId) -> bool {
    find_stream(process, |stream| stream.id == pipe && stream.may_read).is_some()
}

/// Whether `ps` or `lsof` has timed out, after which the answers of this module are incomplete.
pub fn has_timed_out() -> bool {
    HAS_TIMED_OUT.load(Ordering::Relaxed)
}

/// Loads what `sysinfo` knows about a process, and returns what `read` takes from that.
fn query_sysinfo<T>(
    process: Process,
    read: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let mut system = System::new().ok()?;
    let pid = Pid::from_u32(process.pid.try_into().ok()?);
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_exe(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
    read(system.process(pid)?)
}

fn find_stream(process: Process, predicate: impl Fn(&OpenStream) -> bool) -> Option<OpenStream> {
    let is_cached = STREAM_CACHE.lock().contains_key(&process);
    if !is_cached {
        refresh_streams(&[process]);
    }
    let cache = STREAM_CACHE.lock();
    cache.get(&process)?.iter().copied().find(predicate)
}

fn refresh_streams(processes: &[Process]) {
    let pids: Vec<String> = processes
        .iter()
        .map(|process| process.pid.to_string())
        .collect();
    // With -b, lsof avoids the system calls that can block.
    let listing = run_tool(
        "lsof",
        &["-blnPw", lsof::FIELDS_OPTION, "-p", &pids.join(",")],
    );
    let mut cache = STREAM_CACHE.lock();
    // A process that has ended is not in the listing, and has no streams.
    for process in processes {
        cache.insert(*process, Vec::new());
    }
    cache.extend(lsof::parse(&listing));
}

/// Returns the stdout of a system program, whatever its exit status, since `lsof` fails if one of several
/// processes has ended. It is empty if the program cannot be run, and after any timeout.
fn run_tool(program: &str, arguments: &[&str]) -> String {
    if has_timed_out() {
        return String::new();
    }
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
    output_within(&mut command, TOOL_TIMEOUT).unwrap_or_else(|error| {
        if error.kind() == ErrorKind::TimedOut {
            HAS_TIMED_OUT.store(true, Ordering::Relaxed);
        }
        String::new()
    })
}

/// Returns the command's stdout, or kills the command and fails with [`ErrorKind::TimedOut`].
fn output_within(command: &mut Command, timeout: Duration) -> io::Result<String> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut stdout = child.stdout.take().ok_or(ErrorKind::BrokenPipe)?;
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = stdout.read_to_end(&mut bytes);
        sender.send(bytes)
    });
    let Ok(bytes) = receiver.recv_timeout(timeout) else {
        // A process that hangs on a network drive may survive the kill, so it is not waited for.
        child.kill()?;
        return Err(ErrorKind::TimedOut.into());
    };
    child.wait()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_times_out() {
        let hanging = output_within(Command::new("sleep").arg("600"), Duration::from_millis(10));
        assert_eq!(hanging.unwrap_err().kind(), ErrorKind::TimedOut);
        let quick = output_within(Command::new("echo").arg("a"), Duration::from_secs(600));
        assert_eq!(quick.unwrap(), "a\n");
    }
}
