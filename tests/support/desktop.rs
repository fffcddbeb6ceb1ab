//! An X server without a screen, on which a test can type and click.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Background, Run, signal, tools, wait_until};

/// dtool ignores a click on a window that has only just appeared.
const READING_TIME: Duration = Duration::from_secs(2);

pub struct Desktop {
    /// The value for `DISPLAY`.
    pub display: String,
    server: Background,
}

impl Desktop {
    pub fn start() -> Desktop {
        let mut server = Command::new(tools::require("Xvfb", "xvfb"));
        server
            .args(["-displayfd", "1", "-noreset", "-nolisten", "tcp"])
            .args(["-screen", "0", "1024x768x24"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = server.background();
        let mut number = String::new();
        let mut stdout = BufReader::new(server.0.stdout.as_mut().unwrap());
        stdout.read_line(&mut number).unwrap();
        assert!(!number.is_empty(), "Xvfb did not start");
        Desktop {
            display: format!(":{}", number.trim()),
            server,
        }
    }

    fn xdotool(&self, arguments: &str) -> Command {
        let mut xdotool = Command::new(tools::require("xdotool", "xdotool"));
        xdotool.env("DISPLAY", &self.display);
        xdotool.args(arguments.split(' '));
        xdotool
    }

    /// The IDs of dtool's windows.
    pub fn dialogs(&self) -> Vec<String> {
        let found = self.xdotool("search --onlyvisible --name ^dtool:").run();
        found.stdout.lines().map(String::from).collect()
    }

    /// Waits until there is a dialog, and the user could have read it. Returns its window.
    pub fn wait_for_dialog(&self) -> String {
        wait_until("a dialog opens", || !self.dialogs().is_empty());
        std::thread::sleep(READING_TIME);
        let mut dialogs = self.dialogs();
        assert_eq!(dialogs.len(), 1);
        dialogs.remove(0)
    }

    pub fn wait_until_closed(&self, window: &str) {
        wait_until("the dialog closes", || {
            !self.dialogs().iter().any(|open| open == window)
        });
    }

    /// Gives the window the focus, and types keys such as `ctrl+Tab Return`.
    pub fn type_into(&self, window: &str, keys: &str) {
        self.xdotool(&format!("windowfocus --sync {window} key {keys}"))
            .succeed();
    }

    /// Clicks at a point of the window, counted from its top left corner.
    pub fn click(&self, window: &str, (x, y): (u32, u32)) {
        self.xdotool(&format!(
            "mousemove --window {window} {x} {y} sleep 0.1 click 1"
        ))
        .succeed();
    }
}

impl Drop for Desktop {
    /// A server that is killed leaves its socket behind.
    fn drop(&mut self) {
        signal(self.server.0.id(), "TERM");
        let _ = self.server.0.wait();
    }
}
