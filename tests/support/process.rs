//! Running programs and waiting for things, always with a deadline.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take before it counts as hung. Generous, so that a busy machine passes.
pub const TIMEOUT: Duration = Duration::from_secs(180);

/// What a finished program printed, and how it ended.
#[derive(Debug, Clone)]
pub struct Reply {
    /// Stdout and then stderr, without the final newline.
    pub text: String,
    /// Stdout alone, exactly as printed.
    pub stdout: String,
    /// The exit status, or -1 if a signal ended the program.
    pub status: i32,
}

impl Reply {
    #[track_caller]
    pub fn assert_status(&self, expected: i32) -> &Self {
        assert_eq!(self.status, expected, "wrong status after:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_has(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "no {part:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_lacks(&self, part: &str) -> &Self {
        assert!(!self.text.contains(part), "{part:?} in:\n{}", self.text);
        self
    }
}

/// Ways to run a [`Command`] that cannot hang a test or outlive it.
pub trait Run {
    /// Runs to the end with `input` piped in.
    fn run_with_input(&mut self, input: &[u8]) -> Reply;

    /// Runs to the end with nothing on stdin.
    fn run(&mut self) -> Reply {
        self.run_with_input(b"")
    }

    /// Runs to the end and returns trimmed stdout. Panics if the program fails.
    fn succeed(&mut self) -> String;

    /// Starts the program, to be killed when the result is dropped.
    fn background(&mut self) -> Background;
}

impl Run for Command {
    fn run_with_input(&mut self, input: &[u8]) -> Reply {
        self.stdin(Stdio::piped());
        let mut child = spawn(self.stdout(Stdio::piped()).stderr(Stdio::piped()));
        let pid = child.id();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.to_vec();
        // A program may end without reading its input, so a failed write is no error.
        thread::spawn(move || stdin.write_all(&input));
        let (sender, finished) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output().unwrap()).is_ok());
        let Ok(output) = finished.recv_timeout(TIMEOUT) else {
            signal(pid, "KILL");
            panic!("{} did not end within {TIMEOUT:?}", describe(self));
        };
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let both = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
        Reply {
            text: both.trim_end_matches('\n').to_owned(),
            stdout,
            status: output.status.code().unwrap_or(-1),
        }
    }

    #[track_caller]
    fn succeed(&mut self) -> String {
        let reply = self.run();
        let command = describe(self);
        let text = &reply.text;
        assert!(reply.status == 0, "{command} failed:\n{text}");
        reply.stdout.trim().to_owned()
    }

    fn background(&mut self) -> Background {
        Background(spawn(self))
    }
}

/// A running program that is killed on drop.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Polls until `condition` holds. `what` completes the sentence "gave up waiting until …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

/// Sends a signal, such as `KILL`, to a process that may have ended already.
pub fn signal(pid: u32, name: &str) {
    let kill = format!("kill -{name} {pid}");
    Command::new("sh").args(["-c", &kill]).run();
}

pub fn spawn(command: &mut Command) -> Child {
    command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {}: {error}", describe(command)))
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let line = shell_words::join(words.map(|word| word.to_string_lossy()));
    format!("`{line}`")
}
