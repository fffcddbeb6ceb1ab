//! Decides what to do with the shim's stdin.
//!
//! Docker gets it untouched, unless the gate's verdict depends on what it holds, as with SQL for `psql`.
//! Then it is read to its end first, and docker gets the same bytes from dtool.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::output_targets::is_dev_null;
use crate::base::{anonymous_file, hash_key};
use crate::program::ExecRisk;
use crate::session::Dtool;
use crate::syntax::{Flag, Input, Invocation, MAX_LINE_BYTES, Pipeline};
use crate::verbs::classify_from_text;

/// How long to wait for the end of ordinary input. A here-document or an `echo` has ended by then. What
/// has not may be an endless stream, or interactive.
const INPUT_TIMEOUT: Duration = Duration::from_millis(25);
/// How long to wait for the end of a script for a shell. This is longer, since a script that dtool has
/// not read needs an approval each time.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(2);
/// Once a pipe holds this much, its writer may be blocked, so it is no use to wait for the end.
const FULL_PIPE_BYTES: u64 = 60 * 1024;

#[derive(Default)]
pub struct PreparedStdin {
    /// `None` if the command gets no input.
    pub input: Option<Input>,
    /// The temporary file that replaces the `-` of `compose -f -`. Dropping this deletes it.
    pub compose_file: Option<TempPath>,
}

/// Reads stdin if the gate needs to see it. For `compose -f -`, it also makes `command` name a copy.
pub fn prepare(command: &mut Invocation, dtool: &Dtool) -> io::Result<PreparedStdin> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    if command.compose.values(Flag::File).any(|file| file == "-") {
        return save_compose_file(stdin, command, dtool);
    }
    if !command.forwards_input() || is_dev_null(&stdin) {
        return Ok(PreparedStdin::default());
    }
    let metadata = stdin.metadata()?;
    let is_large_file = metadata.is_file() && metadata.len() > MAX_LINE_BYTES as u64;
    let input = if is_large_file && stdin.stream_position()? == 0 {
        // The file can be read again from its start, so it needs no copy.
        Input::CapturedStdin {
            file: stdin.into(),
            hash: hash_key(&(metadata.len(), metadata.modified().ok())),
        }
    } else if should_read_first(&stdin, &metadata, command, dtool) {
        read_to_end(stdin, dtool)?
    } else {
        Input::OpenStdin
    };
    Ok(PreparedStdin {
        input: Some(input),
        compose_file: None,
    })
}

/// Whether the verdict may depend on the input, and reading it all can be expected to end.
fn should_read_first(
    stdin: &File,
    metadata: &Metadata,
    command: &Invocation,
    dtool: &Dtool,
) -> bool {
    if stdin.is_terminal() {
        return false;
    }
    let classify_with = |input| {
        let step = Pipeline::from_command(command.clone(), Vec::new(), input, &dtool.cwd);
        classify_from_text(&step, command)
    };
    let Some(with_input) = classify_with(Some(Input::OpenStdin)) else {
        return false;
    };
    // A shell or a database client has unknown commands only because of this input.
    let runs_input_as_commands = with_input.has_unknown_stdin
        && classify_with(None).is_some_and(|without_input| !without_input.has_unknown_stdin);
    if runs_input_as_commands {
        return with_input.calls_database
            || metadata.is_file()
            || ends_within(SCRIPT_TIMEOUT, stdin);
    }
    with_input.risk > ExecRisk::ReadOnly
        && (metadata.is_file() || ends_within(INPUT_TIMEOUT, stdin))
}

/// Whether the writer of a pipe writes something and closes it in time. Nothing is read from the pipe.
fn ends_within(timeout: Duration, pipe: &File) -> bool {
    let started = Instant::now();
    let mut previous_bytes = 0;
    while let Ok(buffered_bytes) = rustix::io::ioctl_fionread(pipe)
        && buffered_bytes < FULL_PIPE_BYTES
        && started.elapsed() < timeout
    {
        // A pipe stays slower once it has been polled, so only one that has stopped filling is polled.
        let has_stopped_filling = buffered_bytes > 0 && buffered_bytes == previous_bytes;
        if has_stopped_filling && is_closed_by_writer(pipe) {
            return true;
        }
        previous_bytes = buffered_bytes;
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

fn is_closed_by_writer(pipe: &File) -> bool {
    // macOS reports a hang-up only to a poll that also asks for input.
    let mut poll_fds = [PollFd::new(pipe, PollFlags::IN)];
    let no_wait = Timespec::default();
    poll(&mut poll_fds, Some(&no_wait)).is_ok() && poll_fds[0].revents().contains(PollFlags::HUP)
}

/// Returns short text as it is, and copies any other input to a temporary file.
fn read_to_end(mut stdin: File, dtool: &Dtool) -> io::Result<Input> {
    let mut head = Vec::new();
    (&mut stdin)
        .take(MAX_LINE_BYTES as u64 + 1)
        .read_to_end(&mut head)?;
    if let Ok(text) = str::from_utf8(&head)
        && text.len() <= MAX_LINE_BYTES
        && !text.contains('\0')
    {
        return Ok(Input::Text(text.into()));
    }
    let mut file = anonymous_file(&dtool.dirs.state)?;
    let length = io::copy(&mut head.as_slice().chain(stdin), &mut file)?;
    // Hashing the head is enough. Anything destructive in the rest shows in the prompt, to which the
    // approval is also bound.
    let fingerprint = hash_key(&(length, hex::encode(Sha256::digest(&head))));
    Ok(Input::CapturedStdin {
        file: file.into(),
        hash: fingerprint,
    })
}

/// Copies stdin to a temporary file, and puts that file in place of each `-f -` in `command`.
fn save_compose_file(
    mut stdin: File,
    command: &mut Invocation,
    dtool: &Dtool,
) -> io::Result<PreparedStdin> {
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut stdin, &mut copy)?;
    let (file, path) = copy.into_parts();

    let flags = &mut command.compose;
    // Otherwise Compose would take the directory of the copy as that of the project.
    if flags.values(Flag::File).next() == Some("-") && !flags.has(Flag::ProjectDirectory) {
        flags.set(Flag::ProjectDirectory, dtool.cwd.to_string_lossy());
    }
    for (flag, value) in flags.with_values_mut() {
        if flag == Flag::File && value == "-" {
            *value = path.to_string_lossy().into();
        }
    }
    // The input needs no fingerprint, since an approval is bound to the configuration itself.
    let input = Input::CapturedStdin {
        file: Arc::new(file),
        hash: String::new(),
    };
    Ok(PreparedStdin {
        input: Some(input),
        compose_file: Some(path),
    })
}
