//! Opens the pseudo-terminal through which dtool reads, and masks, an interactive docker command.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

pub(super) struct Pty {
    /// The end from which dtool reads.
    pub master: OwnedFd,
    /// The end that the child gets as its terminal.
    pub slave: OwnedFd,
}

impl Pty {
    /// Opens a terminal of the caller's window size. It is in raw mode, and so alters no byte.
    pub fn open() -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;

        let slave_path = pty::ptsname(&master, Vec::new())?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(slave_path, flags, Mode::empty())?;

        let mut settings = termios::tcgetattr(&slave)?;
        settings.make_raw();
        termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
        copy_window_size(&master);
        Ok(Self { master, slave })
    }
}

/// Gives a pseudo-terminal the window size of dtool's stdout.
///
/// Errors are ignored, because a program falls back to the usual size if its terminal has none.
pub(super) fn copy_window_size(master: impl AsFd) {
    if let Ok(size) = termios::tcgetwinsize(io::stdout()) {
        let _ = termios::tcsetwinsize(master, size);
    }
}
