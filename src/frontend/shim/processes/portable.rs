//! Processes without `/proc`, as on macOS. `sysinfo` has their exact arguments, `ps` their states,
//! and `lsof` their streams. Those two take long, so their answers stand until the next look around.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::lsof::OpenStream;
use super::{Process, StreamId, lsof};

/// For one run of `ps` or `lsof`. The latter can hang on a network drive that does not answer.
const TIME_LIMIT: Duration = Duration::from_secs(5);

static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);
static STREAMS: Mutex<BTreeMap<Process, Vec<OpenStream>>> = Mutex::new(BTreeMap::new());
static BUSY: Mutex<Vec<Process>> = Mutex::new(Vec::new());

fn about<T>(process: Process, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let (mut system, pid) = (
        System::new().ok()?,
        Pid::from_u32(process.0.try_into().ok()?),
    );
    let wanted = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_exe(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    read(system.process(pid)?)
}

pub fn parent(process: Process) -> Option<Process> {
    about(process, |it| it.parent()?.as_u32().try_into().ok()).map(Process)
}

pub fn folder(process: Process) -> Option<PathBuf> {
    about(process, |it| it.cwd().map(PathBuf::from))
}

pub fn program(process: Process) -> Option<PathBuf> {
    about(process, |found| found.exe().map(PathBuf::from))
}

pub fn arguments(process: Process) -> Vec<String> {
    let words = about(process, |it| Some(it.cmd().to_vec())).unwrap_or_default();
    Vec::from_iter(words.iter().map(|it| it.to_string_lossy().into()))
}

/// Whatever its status, since `lsof` fails when one of several processes has ended.
/// Empty if the program cannot be run, or once one has missed the time limit.
fn said_by(program: &str, arguments: &[&str]) -> String {
    if has_timed_out() {
        return String::new();
    }
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
    output_within(&mut command, TIME_LIMIT).unwrap_or_else(|error| {
        HAS_TIMED_OUT.fetch_or(error.kind() == ErrorKind::TimedOut, Ordering::Relaxed);
        String::new()
    })
}

fn output_within(command: &mut Command, limit: Duration) -> std::io::Result<String> {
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
    let Ok(bytes) = receiver.recv_timeout(limit) else {
        // One that hangs on a network drive may not end even so, and is not waited for.
        child.kill()?;
        return Err(ErrorKind::TimedOut.into());
    };
    child.wait()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub fn has_timed_out() -> bool {
    HAS_TIMED_OUT.load(Ordering::Relaxed)
}

fn list_streams(processes: &[Process]) {
    let ids = Vec::from_iter(processes.iter().map(|it| it.0.to_string())).join(",");
    // With -b, it leaves out the system calls that can block.
    let listing = said_by("lsof", &["-blnPw", lsof::FIELDS, "-p", &ids]);
    let mut streams = STREAMS.lock();
    streams.extend(processes.iter().map(|it| (*it, Vec::new())));
    streams.extend(lsof::parse(&listing));
}

/// All below the shell.
pub fn look_around(shell: Process, first: Process) -> Vec<Process> {
    let table = said_by("ps", &["-A", "-o", "pid=", "-o", "ppid=", "-o", "state="]);
    let mut rows = Vec::from_iter(table.lines().filter_map(|row| {
        let mut cells = row.split_whitespace();
        let mut process = || cells.next()?.parse().ok().map(Process);
        // macOS has U for the D of Linux.
        Some((
            process()?,
            process()?,
            cells.next()?.starts_with(['R', 'D', 'U']),
        ))
    }));
    *BUSY.lock() = rows.iter().filter(|row| row.2).map(|row| row.0).collect();
    let (mut found, mut next) = (vec![shell], 0);
    while let Some(&parent) = found.get(next) {
        let children = rows.extract_if(.., |row| row.1 == parent && row.0 != first);
        found.extend(children.map(|row| row.0));
        next += 1;
    }
    list_streams(&found);
    found
}

pub fn is_busy(process: Process) -> bool {
    BUSY.lock().contains(&process)
}

fn find(process: Process, is_wanted: impl Fn(&OpenStream) -> bool) -> Option<OpenStream> {
    if !STREAMS.lock().contains_key(&process) {
        list_streams(&[process]);
    }
    let streams = STREAMS.lock();
    streams.get(&process)?.iter().copied().find(is_wanted)
}

pub fn stream(process: Process, number: u8) -> Option<StreamId> {
    find(process, |it| it.number == u32::from(number)).map(|it| it.id)
}

pub fn has_terminal_as(process: Process, number: u8) -> bool {
    find(process, |it| {
        it.number == u32::from(number) && it.is_terminal
    })
    .is_some()
}

pub fn reads(process: Process, pipe: StreamId) -> bool {
    find(process, |it| it.id == pipe && it.may_read).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_given_up() {
        let hanging = output_within(Command::new("sleep").arg("600"), Duration::from_millis(10));
        assert_eq!(hanging.unwrap_err().kind(), ErrorKind::TimedOut);
        let quick = output_within(Command::new("echo").arg("a"), Duration::from_secs(600));
        assert_eq!(quick.unwrap(), "a\n");
    }
}
