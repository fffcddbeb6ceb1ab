//! Who gets the shim's output. What cannot be shown to lead to the reader is data.

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::fed::filter_on;
use super::mark::Mark;
use super::processes::{Process, StreamId, metadata};
use crate::effect::{OutputTarget, OutputTargets};
use crate::syntax::MAX_FILTERS;

pub fn of_this_process(mark: &Mark) -> OutputTargets {
    let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
    let are_joined = StreamId::of(&stdout) == StreamId::of(&stderr);
    let out = ear(&stdout, 1, mark);
    OutputTargets {
        stdout: out,
        stderr: if are_joined {
            out
        } else {
            ear(&stderr, 2, mark)
        },
        is_stdout_null: is_null(&stdout),
        is_stderr_null: is_null(&stderr),
        are_joined,
        are_interactive: stdout.is_terminal() && std::io::stdin().is_terminal(),
    }
}

pub fn is_null(stream: &dyn AsFd) -> bool {
    let null = std::fs::metadata("/dev/null").map(|it| it.rdev());
    metadata(stream).is_some_and(|it| {
        it.file_type().is_char_device() && null.is_ok_and(|null| null == it.rdev())
    })
}

fn ear(stream: &dyn AsFd, number: u8, mark: &Mark) -> OutputTarget {
    let Some(about) = metadata(stream).filter(|_| !is_null(stream)) else {
        return OutputTarget::Program;
    };
    match StreamId::from(&about) {
        id if stream.as_fd().is_terminal() || mark.readers.contains(&id) => OutputTarget::Reader,
        _ if about.file_type().is_fifo() && leads_to_reader(number, mark) => OutputTarget::Filter,
        _ => OutputTarget::Program,
    }
}

fn leads_to_reader(number: u8, mark: &Mark) -> bool {
    let mut writer = Process::own();
    let Some(mut pipe) = writer.stream(number) else {
        return false;
    };
    for _ in 0..2 * MAX_FILTERS {
        let Some(filter) = filter_on(pipe, writer) else {
            break;
        };
        match filter.stream(1) {
            Some(next) if mark.readers.contains(&next) || filter.has_terminal_as(1) => return true,
            Some(next) => (pipe, writer) = (next, filter),
            None => break,
        }
    }
    false
}
