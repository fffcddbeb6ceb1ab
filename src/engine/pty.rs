//! The pseudo-terminal through which an interactive docker command is masked.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::OFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

/// The two ends of a new terminal, which alters no byte and has the size of the caller's.
pub(super) fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(
        pty::ptsname(&ours, Vec::new())?,
        flags,
        rustix::fs::Mode::empty(),
    )?;
    let mut settings = termios::tcgetattr(&theirs)?;
    settings.make_raw();
    termios::tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    copy_window_size(&ours);
    Ok((ours, theirs))
}

pub(super) fn copy_window_size(screen: impl AsFd) {
    // Without a size, a program takes the usual one.
    let _ =
        termios::tcgetwinsize(io::stdout()).and_then(|size| termios::tcsetwinsize(screen, size));
}
