//! The system's programs that can show a dialog: how each is started, and how it tells the answer.
//!
//! An approval is only ever a button's label on stdout. So a program that fails, or a window that
//! is closed, approves nothing.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::base::one_line;
use crate::gate::Consent;

const TITLE: &str = "dtool: approve this command?";
const YES: &str = "Yes";
const ALWAYS: &str = "Always";
const NO: &str = "No";
/// The PATH is the agent's, and may lead to a program that it has written.
const SYSTEM_DIRS: [&str; 4] = [
    "/usr/bin",
    "/bin",
    "/usr/local/bin",
    "/run/current-system/sw/bin",
];
/// The text and the buttons are arguments, so that nothing in them is read as AppleScript.
const APPLESCRIPT: &str = "on run argv
  set answer to display dialog (item 2 of argv) with title (item 1 of argv) buttons (items 3 thru -1 of argv) default button 1 with icon caution
  return button returned of answer
end run";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Zenity,
    Xmessage,
    Osascript,
}

pub struct DialogProgram {
    kind: Kind,
    pub path: PathBuf,
}

/// A dialog on the screen. Dropping it closes the window.
pub struct Dialog {
    kind: Kind,
    process: Child,
}

pub fn has_desktop() -> bool {
    // On macOS, each program that descends from an app on the desktop has this variable.
    let variable = if cfg!(target_os = "macos") {
        "__CFBundleIdentifier"
    } else {
        "DISPLAY"
    };
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

impl DialogProgram {
    /// Returns `None` if this process has no desktop, or no such program is installed.
    pub fn find() -> Option<Self> {
        if !has_desktop() {
            return None;
        }
        let candidates: &[_] = if cfg!(target_os = "macos") {
            &[(Kind::Osascript, "osascript")]
        } else {
            &[(Kind::Zenity, "zenity"), (Kind::Xmessage, "xmessage")]
        };
        candidates.iter().find_map(|&(kind, name)| {
            let mut paths = SYSTEM_DIRS.iter().map(|dir| Path::new(dir).join(name));
            let path = paths.find(|path| path.is_file())?;
            Some(Self { kind, path })
        })
    }

    /// Whether its window is an X window whose buttons the keyboard can press.
    pub fn takes_keys(&self) -> bool {
        self.kind == Kind::Zenity
    }

    pub fn show(&self, text: &str, offers_always: bool) -> io::Result<Dialog> {
        let lines: Vec<String> = text.lines().map(one_line).collect();
        let text = lines.join("\n");
        let approvals: &[&str] = if offers_always {
            &[ALWAYS, YES]
        } else {
            &[YES]
        };

        let mut command = Command::new(&self.path);
        match self.kind {
            Kind::Zenity => {
                command
                    .args([
                        "--text-info",
                        "--font=monospace",
                        "--width=800",
                        "--height=420",
                    ])
                    .args([
                        "--title",
                        TITLE,
                        "--ok-label",
                        NO,
                        "--cancel-label",
                        "Later",
                    ])
                    .args(approvals.iter().flat_map(|label| ["--extra-button", label]))
                    // Under Wayland, no other program can take a window's keys.
                    .env("GDK_BACKEND", "x11");
            }
            Kind::Xmessage => {
                let buttons = format!("{NO},{}", approvals.join(","));
                command
                    .args(["-title", TITLE, "-buttons", &buttons, "-print", "-center"])
                    .args(["-geometry", "800x420", "-xrm", "*message.wrap: word"])
                    .args(["-file", "-"]);
            }
            Kind::Osascript => {
                command
                    .args(["-e", APPLESCRIPT, TITLE, &text, NO])
                    .args(approvals);
            }
        }

        let mut input = tempfile::tempfile()?;
        input.write_all(text.as_bytes())?;
        input.rewind()?;
        let process = command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Dialog {
            kind: self.kind,
            process,
        })
    }
}

impl Dialog {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.process.try_wait()?.is_some())
    }

    /// Waits for the program's end. Returns `None` if no button gave an answer.
    pub fn answer(&mut self, offers_always: bool) -> io::Result<Option<Consent>> {
        let mut printed = String::new();
        if let Some(stdout) = &mut self.process.stdout {
            stdout.read_to_string(&mut printed)?;
        }
        let status = self.process.wait()?;
        Ok(match printed.trim() {
            label @ (YES | ALWAYS | NO) => Some(Consent::parse(label, offers_always)),
            // Zenity's default button prints nothing.
            "" if self.kind == Kind::Zenity && status.success() => Some(Consent::No),
            _ => None,
        })
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
