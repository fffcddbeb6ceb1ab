//! Runs a jq command in a worker process, and enforces the limits on its time and output.
//!
//! The worker's stdin carries the arguments as one line of JSON, followed by the whole input. Its
//! stdout carries jq's output, followed by [`END_MARKER`]. Its stderr and exit status are jq's.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::text::filter::stage::{
    CONTINUE, Flow, MAX_BUFFER_BYTES, Outcome, Stage, check_buffer_size,
};

pub const TIMEOUT: Duration = Duration::from_secs(5);
pub const MAX_MEMORY_BYTES: u64 = 1 << 30;
const MAX_STDERR_BYTES: u64 = 4 << 10;

/// The worker ends its output with this, so that a crash is never taken for a short answer.
pub const END_MARKER: &[u8] = b"\0complete";

const LIMIT_HINT: &str = "look for an endless loop, or narrow the input with --tail or grep";

/// Buffers the whole input, and runs the worker once the input has ended.
pub struct JqStage {
    worker: PathBuf,
    /// The arguments as one line of JSON.
    args_line: String,
    input: Vec<u8>,
}

impl JqStage {
    pub fn new(args: &[String], worker: &Path) -> Self {
        Self {
            worker: worker.to_owned(),
            args_line: format!("{}\n", serde_json::Value::from(args)),
            input: Vec::new(),
        }
    }

    fn spawn_worker(&self) -> io::Result<Child> {
        Command::new(&self.worker)
            .arg("jq-worker")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    }

    fn send_request(&self, mut stdin: ChildStdin) -> io::Result<()> {
        stdin.write_all(self.args_line.as_bytes())?;
        stdin.write_all(&self.input)
    }

    /// Runs the worker to its end. Its output is appended to `out` only if it is complete.
    fn run_worker(&self, out: &mut Vec<u8>) -> io::Result<Outcome> {
        let mut child = self.spawn_worker()?;
        let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            // A failed write is ignored: a worker that stops reading has ended, and its status says why.
            scope.spawn(move || self.send_request(stdin));
            scope.spawn(move || sender.send(read_stdout(stdout)));
            let stderr_reader = scope.spawn(move || read_stderr(stderr));

            let received = receiver.recv_timeout(TIMEOUT);
            let is_complete = matches!(&received, Ok(Ok(output)) if output.ends_with(END_MARKER));
            if !is_complete {
                child.kill()?;
            }
            let exit_status = child.wait()?;

            let Ok(output) = received else {
                return Ok(timed_out());
            };
            let output = output?;
            if let Some(complete_output) = output.strip_suffix(END_MARKER)
                && let Some(status) = exit_status.code()
            {
                out.extend_from_slice(complete_output);
                let stderr = stderr_reader.join().unwrap_or_else(|_| Ok(String::new()))?;
                return Ok(Outcome::Exited { status, stderr });
            }
            Ok(explain_incomplete_output(&output))
        })
    }
}

impl Stage for JqStage {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        check_buffer_size(self.input.len() + input.len())?;
        self.input.extend_from_slice(input);
        CONTINUE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Outcome {
        self.run_worker(out).unwrap_or_else(|error| {
            Outcome::Aborted(format!(
                "cannot run {}: {error}; use docker's --format instead",
                self.worker.display()
            ))
        })
    }
}

fn timed_out() -> Outcome {
    Outcome::Aborted(format!(
        "stopped after {} s; {LIMIT_HINT}",
        TIMEOUT.as_secs()
    ))
}

/// Output is incomplete if it was cut off at the limit, or else because the worker crashed.
fn explain_incomplete_output(output: &[u8]) -> Outcome {
    let reason = if output.len() > MAX_BUFFER_BYTES {
        format!("printed over {} MB", MAX_BUFFER_BYTES >> 20)
    } else {
        format!(
            "ran out of stack or of its {} MB of memory",
            MAX_MEMORY_BYTES >> 20
        )
    };
    Outcome::Aborted(format!("{reason}; {LIMIT_HINT}"))
}

/// Reads to the end, or to the limit on output.
fn read_stdout(stdout: impl Read) -> io::Result<Vec<u8>> {
    let max_bytes = MAX_BUFFER_BYTES + END_MARKER.len();
    let mut output = Vec::new();
    stdout.take(max_bytes as u64).read_to_end(&mut output)?;
    Ok(output)
}

/// Returns the first messages, and a count of the bytes after them. A program can fail on each of a
/// million lines, and the first few errors say as much as all of them.
fn read_stderr(mut stderr: impl Read) -> io::Result<String> {
    let mut first_bytes = Vec::new();
    stderr
        .by_ref()
        .take(MAX_STDERR_BYTES)
        .read_to_end(&mut first_bytes)?;
    let mut messages = String::from_utf8_lossy(&first_bytes).into_owned();
    let dropped = io::copy(&mut stderr, &mut io::sink())?;
    if dropped > 0 {
        messages += &format!("\njq: {dropped} more bytes of messages left out\n");
    }
    Ok(messages)
}
