//! Inspects other processes and their open streams.
//!
//! There are two backends with the same functions: `procfs` for Linux, and `portable` for macOS, which
//! is also compiled for tests on Linux. A process can end at any time, so a query that fails gives
//! `None`, `false` or an empty value.

#[cfg(any(test, target_os = "macos"))]
mod lsof;
#[cfg(any(test, target_os = "macos"))]
mod portable;
#[cfg(not(target_os = "macos"))]
mod procfs;

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::syntax::bash::SHELLS;
#[cfg(target_os = "macos")]
use portable as backend;
#[cfg(not(target_os = "macos"))]
use procfs as backend;

pub use backend::has_timed_out;

pub const STDIN: u8 = 0;
pub const STDOUT: u8 = 1;
pub const STDERR: u8 = 2;

const MAX_ANCESTORS: usize = 64;

/// Identifies a pipe, a socket or a file, and is the same for every descriptor that refers to it. But on
/// macOS, [`StreamId::from_fd`] and [`Process::stream`] give one stream two different IDs.
///
/// It is a tuple because `DTOOL_SHELL` stores it as a JSON array.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamId(
    /// The device. For a pipe that `lsof` lists on macOS, the lower of the addresses of its two ends.
    u64,
    /// The inode, or else a kernel address.
    u64,
    /// When a regular file was created, since it may reuse the inode of one that was deleted.
    Option<SystemTime>,
);

impl StreamId {
    pub fn from_fd(stream: &dyn AsFd) -> Option<Self> {
        stream_metadata(stream).map(|metadata| Self::from(&metadata))
    }
}

impl From<&fs::Metadata> for StreamId {
    fn from(metadata: &fs::Metadata) -> Self {
        let created = if metadata.is_file() {
            metadata.created().ok()
        } else {
            None
        };
        Self(metadata.dev(), metadata.ino(), created)
    }
}

pub fn stream_metadata(stream: &dyn AsFd) -> Option<fs::Metadata> {
    let duplicate = stream.as_fd().try_clone_to_owned().ok()?;
    fs::File::from(duplicate).metadata().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub pid: i32,
}

impl Process {
    pub fn new(pid: i32) -> Self {
        Self { pid }
    }

    pub fn current() -> Self {
        Self::new(rustix::process::getpid().as_raw_pid())
    }

    /// This shell, and the processes that it may have started after its child `writer`. The later
    /// programs of the writer's pipeline are among them, once they have started.
    pub fn pipeline_candidates(self, writer: Self) -> Vec<Self> {
        backend::pipeline_candidates(self, writer)
    }

    pub fn parent(self) -> Option<Self> {
        backend::parent(self).filter(|parent| parent.pid > 0)
    }

    /// Its parent, that process's parent, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |ancestor| ancestor.parent()).take(MAX_ANCESTORS)
    }

    pub fn working_dir(self) -> Option<PathBuf> {
        backend::working_dir(self)
    }

    /// The file that it runs, whatever name it was started under.
    pub fn executable(self) -> Option<PathBuf> {
        backend::executable(self)
    }

    /// Whether it is running or waiting for the disk, and so is neither asleep nor finished.
    pub fn is_busy(self) -> bool {
        backend::is_busy(self)
    }

    pub fn argv(self) -> Vec<String> {
        backend::argv(self)
    }

    /// The file name in `argv[0]`, without the dash that a login shell has in front.
    pub fn name(self) -> String {
        let program = self.argv().into_iter().next().unwrap_or_default();
        let file_name = program.rsplit('/').next().unwrap_or_default();
        file_name.trim_start_matches('-').into()
    }

    pub fn is_shell(self) -> bool {
        SHELLS.contains(&self.name().as_str())
    }

    /// Whether it is a shell that reads from a terminal, and was given neither a script nor `-c`.
    pub fn is_interactive_shell(self) -> bool {
        let argv = self.argv();
        let has_only_options = argv
            .iter()
            .zip(argv.iter().skip(1))
            .all(|(previous, argument)| {
                let is_option = argument.starts_with('-') && !argument.ends_with('c');
                // The options `--rcfile` and `--init-file` take a value.
                let is_option_value = previous.ends_with("file");
                is_option || is_option_value
            });
        self.is_shell() && has_only_options && self.is_terminal(STDIN)
    }

    /// The stream that it has open as descriptor `fd`.
    pub fn stream(self, fd: u8) -> Option<StreamId> {
        backend::stream(self, fd)
    }

    /// Whether its descriptor `fd` is a terminal.
    pub fn is_terminal(self, fd: u8) -> bool {
        backend::is_terminal(self, fd)
    }

    /// Whether any of its descriptors is the reading end of a pipe.
    pub fn holds_read_end(self, pipe: StreamId) -> bool {
        backend::holds_read_end(self, pipe)
    }
}

fn is_terminal_path(path: &str) -> bool {
    path.starts_with("/dev/pts/") || path.starts_with("/dev/tty")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_portable_backend_follows_a_pipe_through_its_filter_to_a_socket() {
        let line = "cat | grep --line-buffered 'a  b'; true";
        let dir = "/usr";
        let (our_end, child_end) = UnixStream::pair().unwrap();
        let mut child = Command::new("bash")
            .args(["-c", line])
            .current_dir(dir)
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(child_end))
            .spawn()
            .unwrap();
        // Once a line has come through, both programs are running.
        writeln!(child.stdin.as_ref().unwrap(), "a  b").unwrap();
        BufReader::new(&our_end).lines().next().unwrap().unwrap();

        let shell = Process::new(child.id().try_into().unwrap());
        let candidates = portable::pipeline_candidates(shell, Process::current());
        let find_by_argv = |argv: &[&str]| {
            let mut processes = candidates.iter().copied();
            processes
                .find(|process| portable::argv(*process) == argv)
                .unwrap()
        };
        let cat = find_by_argv(&["cat"]);
        let grep = find_by_argv(&["grep", "--line-buffered", "a  b"]);
        assert_eq!(candidates.len(), 3);
        assert_eq!(find_by_argv(&["bash", "-c", line]), shell);
        assert_eq!(portable::parent(grep), Some(shell));
        assert!(portable::executable(grep).unwrap().ends_with("grep"));
        assert_eq!(portable::working_dir(grep), Some(dir.into()));

        let pipe = portable::stream(cat, STDOUT).unwrap();
        let socket = portable::stream(shell, STDOUT).unwrap();
        assert_ne!(pipe, socket);
        assert_eq!(portable::stream(grep, STDIN), Some(pipe));
        assert_eq!(portable::stream(grep, STDOUT), Some(socket));
        assert!(portable::holds_read_end(grep, pipe));
        assert!(!portable::holds_read_end(shell, pipe));
        assert!(!portable::is_terminal(grep, STDOUT));

        child.wait().unwrap();
        assert_eq!(
            portable::pipeline_candidates(shell, Process::current()),
            [shell]
        );
        assert!(portable::stream(shell, STDOUT).is_none());
        assert!(!portable::is_busy(shell));
    }
}
