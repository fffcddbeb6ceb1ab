//! The shim's input. Docker gets it untouched, unless the verdict depends on what it holds.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::output_targets::is_null;
use crate::base::{anonymous_file, hash_key};
use crate::program::ExecRisk;
use crate::session::Dtool;
use crate::syntax::{Flag, Input, Invocation, MAX_LINE_BYTES, Pipeline};
use crate::verbs::classify_from_text;

/// A here-document or an `echo` has ended by then. What has not may be a stream or a dialogue.
const BRIEF: Duration = Duration::from_millis(25);
/// The same for the script of a shell, which asks each time if it stays unread.
const SCRIPT: Duration = Duration::from_secs(2);
/// With so much in it, a pipe's writer may be waiting for room.
const FULL_PIPE_BYTES: u64 = 60 << 10;

/// With the file that stands for `compose -f -` in the command, if any.
pub fn gather(
    command: &mut Invocation,
    dtool: &Dtool,
) -> io::Result<(Option<Input>, Option<TempPath>)> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    if command.compose.values(Flag::File).any(|it| it == "-") {
        return configuration(stdin, command, dtool);
    } else if !command.forwards_input() || is_null(&stdin) {
        return Ok((None, None));
    }
    let examine = |input| {
        classify_from_text(
            &Pipeline::alone(command.clone(), Vec::new(), input, &dtool.cwd),
            command,
        )
    };
    let (fed, about) = (examine(Some(Input::Live)), stdin.metadata()?);
    let is_worth_reading = match fed {
        _ if stdin.is_terminal() => false,
        Some(fed) if fed.lacks_feed && examine(None).is_some_and(|it| !it.lacks_feed) => {
            fed.calls_database || about.is_file() || ends_within(SCRIPT, &stdin)
        }
        Some(fed) if fed.risk > ExecRisk::ReadOnly => about.is_file() || ends_within(BRIEF, &stdin),
        _ => false,
    };
    let input = if about.is_file()
        && about.len() > MAX_LINE_BYTES as u64
        && stdin.stream_position()? == 0
    {
        let mark = hash_key(&(about.len(), about.modified().ok()));
        Input::Given {
            file: stdin.into(),
            mark,
        }
    } else if is_worth_reading {
        whole(stdin, dtool)?
    } else {
        Input::Live
    };
    Ok((Some(input), None))
}

/// A pipe that has once been polled stays slower, so that is done only to one that has stopped filling.
fn ends_within(patience: Duration, stdin: &File) -> bool {
    let (started, mut before) = (Instant::now(), 0);
    while let Ok(held @ ..FULL_PIPE_BYTES) = rustix::io::ioctl_fionread(stdin)
        && started.elapsed() < patience
    {
        // macOS reports a hang-up only to one who also asks for input.
        let mut watched = [PollFd::new(stdin, PollFlags::IN)];
        if held > 0
            && held == before
            && poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().contains(PollFlags::HUP)
        {
            return true;
        }
        before = held;
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

fn whole(mut stdin: File, dtool: &Dtool) -> io::Result<Input> {
    let mut start = Vec::new();
    (&mut stdin)
        .take(MAX_LINE_BYTES as u64 + 1)
        .read_to_end(&mut start)?;
    if let Some(text) = str::from_utf8(&start)
        .ok()
        .filter(|it| it.len() <= MAX_LINE_BYTES && !it.contains('\0'))
    {
        return Ok(Input::Text(text.into()));
    }
    let mut file = anonymous_file(&dtool.dirs.state)?;
    let length = io::copy(&mut start.as_slice().chain(stdin), &mut file)?;
    // Whatever in the rest destroys is in the question, and so in what a yes is bound to.
    let mark = hash_key(&(length, hex::encode(Sha256::digest(&start))));
    Ok(Input::Given {
        file: file.into(),
        mark,
    })
}

fn configuration(
    mut stdin: File,
    command: &mut Invocation,
    dtool: &Dtool,
) -> io::Result<(Option<Input>, Option<TempPath>)> {
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut stdin, &mut copy)?;
    let (file, path) = copy.into_parts();
    let flags = &mut command.compose;
    if flags.values(Flag::File).next() == Some("-") && !flags.has(Flag::ProjectDirectory) {
        flags.set(Flag::ProjectDirectory, dtool.cwd.to_string_lossy());
    }
    for (_, name) in flags
        .texts_mut()
        .filter(|(flag, name)| *flag == Flag::File && *name == "-")
    {
        *name = path.to_string_lossy().into();
    }
    // The configuration itself is what a yes is bound to.
    Ok((
        Some(Input::Given {
            file: Arc::new(file),
            mark: String::new(),
        }),
        Some(path),
    ))
}
