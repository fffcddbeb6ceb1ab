//! Other processes and their streams.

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
use portable as system;
#[cfg(not(target_os = "macos"))]
use procfs as system;

pub use system::has_timed_out;

const MAX_ANCESTORS: usize = 64;

/// The same for every handle on one pipe, socket or file. On macOS, [`StreamId::of`] and
/// [`Process::stream`] give one stream two different IDs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamId(u64, u64, Option<SystemTime>);

impl StreamId {
    pub fn of(stream: &dyn AsFd) -> Option<Self> {
        metadata(stream).map(|it| Self::from(&it))
    }
}

impl From<&fs::Metadata> for StreamId {
    fn from(metadata: &fs::Metadata) -> Self {
        // A new file may get the number of one that was deleted.
        let born = metadata.created().ok().filter(|_| metadata.is_file());
        Self(metadata.dev(), metadata.ino(), born)
    }
}

pub fn metadata(stream: &dyn AsFd) -> Option<fs::Metadata> {
    fs::File::from(stream.as_fd().try_clone_to_owned().ok()?)
        .metadata()
        .ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process(pub i32);

impl Process {
    pub fn own() -> Self {
        Self(rustix::process::getpid().as_raw_pid())
    }

    /// This shell and whatever it may have started after `first`, as they are now.
    pub fn look_around(self, first: Self) -> Vec<Self> {
        system::look_around(self, first)
    }

    pub fn parent(self) -> Option<Self> {
        system::parent(self).filter(|it| it.0 > 0)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |it| it.parent()).take(MAX_ANCESTORS)
    }

    pub fn folder(self) -> Option<PathBuf> {
        system::folder(self)
    }

    /// The file that it runs, whatever name it was started under.
    pub fn program(self) -> Option<PathBuf> {
        system::program(self)
    }

    /// It is neither waiting nor over.
    pub fn is_busy(self) -> bool {
        system::is_busy(self)
    }

    pub fn arguments(self) -> Vec<String> {
        system::arguments(self)
    }

    /// Of the program that it runs. That of a login shell starts with a dash.
    pub fn name(self) -> String {
        let first = self.arguments().into_iter().next().unwrap_or_default();
        first
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_start_matches('-')
            .into()
    }

    pub fn is_shell(self) -> bool {
        SHELLS.contains(&self.name().as_str())
    }

    pub fn is_interactive_shell(self) -> bool {
        let arguments = self.arguments();
        let is_option = |pair: &[String]| {
            pair.last()
                .is_some_and(|it| it.starts_with('-') && !it.ends_with('c'))
                || pair.first().is_some_and(|it| it.ends_with("file"))
        };
        self.is_shell() && arguments.windows(2).all(is_option) && self.has_terminal_as(0)
    }

    pub fn stream(self, number: u8) -> Option<StreamId> {
        system::stream(self, number)
    }

    pub fn has_terminal_as(self, number: u8) -> bool {
        system::has_terminal_as(self, number)
    }

    /// Whether it holds the reading end of a pipe, under any number.
    pub fn reads(self, pipe: StreamId) -> bool {
        system::reads(self, pipe)
    }
}

fn names_terminal(path: &str) -> bool {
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
    fn without_proc_a_pipe_is_followed_through_its_filter_to_a_socket() {
        let (line, folder) = ("cat | grep --line-buffered 'a  b'; true", "/usr");
        let (ours, theirs) = UnixStream::pair().unwrap();
        let mut child = Command::new("bash")
            .args(["-c", line])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .unwrap();
        // Once a line has come through, both programs run.
        writeln!(child.stdin.as_ref().unwrap(), "a  b").unwrap();
        BufReader::new(&ours).lines().next().unwrap().unwrap();

        let shell = Process(child.id().try_into().unwrap());
        let all = portable::look_around(shell, Process::own());
        let running = |argv: &[&str]| {
            *all.iter()
                .find(|it| portable::arguments(**it) == argv)
                .unwrap()
        };
        let (cat, grep) = (
            running(&["cat"]),
            running(&["grep", "--line-buffered", "a  b"]),
        );
        assert_eq!((all.len(), running(&["bash", "-c", line])), (3, shell));
        assert_eq!(portable::parent(grep), Some(shell));
        assert!(portable::program(grep).unwrap().ends_with("grep"));
        assert_eq!(portable::folder(grep), Some(folder.into()));
        let [pipe, socket] = [cat, shell].map(|it| portable::stream(it, 1).unwrap());
        assert_ne!(pipe, socket);
        assert_eq!(
            [0, 1].map(|it| portable::stream(grep, it)),
            [pipe, socket].map(Some)
        );
        assert!(portable::reads(grep, pipe) && !portable::reads(shell, pipe));
        assert!(!portable::has_terminal_as(grep, 1));

        child.wait().unwrap();
        assert_eq!(portable::look_around(shell, Process::own()), [shell]);
        assert!(portable::stream(shell, 1).is_none() && !portable::is_busy(shell));
    }
}
