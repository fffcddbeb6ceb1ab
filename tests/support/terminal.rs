//! A program in a pseudo-terminal, for testing prompts.

use std::process::Command;
use std::sync::Once;

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};
use tokio::signal::unix::{SignalKind, signal};

use super::process::TIMEOUT;
use super::{Reply, Run};

pub struct Terminal {
    session: PtySession,
    /// Everything read so far, escape codes included. rexpect makes a `char` of each byte.
    screen: String,
}

/// A script's background job ignores SIGINT and SIGQUIT, and `nohup` SIGHUP. Each child would inherit
/// that, and a terminal's keys would do nothing. A signal that this process catches starts afresh in its children.
fn restore_signals_for_children() {
    static RESTORED: Once = Once::new();
    RESTORED.call_once(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()
            .unwrap();
        let _context = runtime.enter();
        for kind in [
            SignalKind::interrupt(),
            SignalKind::quit(),
            SignalKind::hangup(),
        ] {
            let probe = format!("ulimit -c 0; kill -{} $$", kind.as_raw_value());
            let is_ignored = Command::new("sh").args(["-c", &probe]).run().status == 0;
            if is_ignored {
                // The handler stays for the life of the process.
                drop(signal(kind).unwrap());
            }
        }
    });
}

impl Terminal {
    pub fn start(mut command: Command) -> Terminal {
        restore_signals_for_children();
        command.env("TERM", "xterm");
        let session = spawn_command(command, Some(TIMEOUT.as_millis() as u64)).unwrap();
        Terminal {
            session,
            screen: String::new(),
        }
    }

    /// Waits for `text` to appear, and returns all that was printed up to its end.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let needle: String = text.bytes().map(char::from).collect();
        match self.session.exp_string(&needle) {
            Ok(before) => self.screen += &(before + &needle),
            Err(error) => panic!("{error}\nafter:\n{}", self.printed()),
        }
        self.printed()
    }

    /// Types these keys: `"\n"` is Enter and `"\x03"` is Ctrl-C.
    pub fn press(&mut self, keys: &str) {
        self.session.send(keys).unwrap();
        self.session.flush().unwrap();
    }

    /// Waits for the program to end. The reply holds all that it printed from the start.
    #[track_caller]
    pub fn finish(mut self) -> Reply {
        self.screen += &self.session.exp_eof().unwrap();
        let status = match self.session.process().wait().unwrap() {
            WaitStatus::Exited(_, status) => status,
            _ => -1,
        };
        let stdout = self.printed();
        Reply {
            text: stdout.trim_end_matches('\n').to_owned(),
            stdout,
            status,
        }
    }

    fn printed(&self) -> String {
        let bytes: Vec<u8> = self.screen.chars().map(|byte| byte as u8).collect();
        String::from_utf8_lossy(&bytes).replace("\r\n", "\n")
    }
}
