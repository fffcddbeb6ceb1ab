//! Works out where the shim's stdout and stderr go: to the reader, to filters that lead to the reader,
//! or to a file or a program.
//!
//! Output that cannot be shown to reach the reader counts as data, which dtool never alters.

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::pipe_reader::find_filter;
use super::processes::{Process, STDERR, STDOUT, StreamId, stream_metadata};
use super::shell_info::ShellInfo;
use crate::effect::{OutputTarget, OutputTargets};
use crate::syntax::MAX_FILTERS;

/// How many filters of a pipeline are followed. The output of a longer one counts as data.
const MAX_FOLLOWED_FILTERS: usize = 2 * MAX_FILTERS;

pub fn detect(shell_info: &ShellInfo) -> OutputTargets {
    let stdout = std::io::stdout();
    let stderr = std::io::stderr();
    let are_joined = StreamId::from_fd(&stdout) == StreamId::from_fd(&stderr);
    let stdout_target = detect_target(&stdout, STDOUT, shell_info);
    let stderr_target = if are_joined {
        stdout_target
    } else {
        detect_target(&stderr, STDERR, shell_info)
    };
    OutputTargets {
        stdout: stdout_target,
        stderr: stderr_target,
        is_stdout_null: is_dev_null(&stdout),
        is_stderr_null: is_dev_null(&stderr),
        are_joined,
        are_interactive: stdout.is_terminal() && std::io::stdin().is_terminal(),
    }
}

pub fn is_dev_null(stream: &dyn AsFd) -> bool {
    let Some(metadata) = stream_metadata(stream) else {
        return false;
    };
    metadata.file_type().is_char_device()
        && std::fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == metadata.rdev())
}

/// `fd` is the descriptor number of `stream`.
fn detect_target(stream: &dyn AsFd, fd: u8, shell_info: &ShellInfo) -> OutputTarget {
    let Some(metadata) = stream_metadata(stream) else {
        return OutputTarget::Program;
    };
    if is_dev_null(stream) {
        return OutputTarget::Program;
    }
    let id = StreamId::from(&metadata);
    if stream.as_fd().is_terminal() || shell_info.reader_streams.contains(&id) {
        OutputTarget::Reader
    } else if metadata.file_type().is_fifo() && reaches_reader_through_filters(fd, shell_info) {
        OutputTarget::Filter
    } else {
        OutputTarget::Program
    }
}

/// Follows the pipe at this process's descriptor `fd` from one filter to the next.
fn reaches_reader_through_filters(fd: u8, shell_info: &ShellInfo) -> bool {
    let mut writer = Process::current();
    let Some(mut pipe) = writer.stream(fd) else {
        return false;
    };
    for _ in 0..MAX_FOLLOWED_FILTERS {
        let Some(filter) = find_filter(pipe, writer) else {
            return false;
        };
        let Some(filter_output) = filter.stream(STDOUT) else {
            return false;
        };
        if shell_info.reader_streams.contains(&filter_output) || filter.is_terminal(STDOUT) {
            return true;
        }
        pipe = filter_output;
        writer = filter;
    }
    false
}
