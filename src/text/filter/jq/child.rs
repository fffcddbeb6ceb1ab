//! Runs a jq job in a worker process, within limits of time and output.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::text::filter::stage::{End, Flow, HOLD_LIMIT, MORE, Stage, may_hold};

pub const DEADLINE: Duration = Duration::from_secs(5);
pub const MEMORY_LIMIT: u64 = 1 << 30;
const STDERR_LIMIT: u64 = 4 << 10;

/// The worker ends its output with this, so that a crash is never taken for a short answer.
pub const COMPLETE: &[u8] = b"\0complete";

pub struct Job {
    worker: PathBuf,
    /// The arguments as one line of JSON.
    header: String,
    input: Vec<u8>,
}

impl Job {
    pub fn new(args: &[String], worker: &Path) -> Self {
        Self {
            worker: worker.to_owned(),
            header: format!("{}\n", serde_json::Value::from(args)),
            input: Vec::new(),
        }
    }

    fn run(&self, out: &mut Vec<u8>) -> io::Result<End> {
        let mut child = Command::new(&self.worker)
            .arg("jq-worker")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            // A worker that stops reading has ended, and its status says why.
            scope.spawn(move || {
                stdin
                    .write_all(self.header.as_bytes())
                    .and_then(|()| stdin.write_all(&self.input))
            });
            scope.spawn(move || sender.send(read_output(stdout)));
            let messages = scope.spawn(move || read_messages(stderr));

            let mut output = receiver.recv_timeout(DEADLINE).ok();
            let is_complete = matches!(&output, Some(Ok(output)) if output.ends_with(COMPLETE));
            if !is_complete {
                child.kill()?;
            }
            let status = child.wait()?.code();
            Ok(match (output.take().transpose()?, status) {
                (Some(output), Some(status)) if is_complete => {
                    out.extend_from_slice(output.strip_suffix(COMPLETE).unwrap_or_default());
                    let stderr = messages.join().unwrap_or_else(|_| Ok(String::new()))?;
                    End::Exited { status, stderr }
                }
                (None, _) => {
                    End::GaveUp(format!("stopped after {} s; {ADVICE}", DEADLINE.as_secs()))
                }
                (Some(output), _) if output.len() > HOLD_LIMIT => {
                    End::GaveUp(format!("printed over {} MB; {ADVICE}", HOLD_LIMIT >> 20))
                }
                _ => End::GaveUp(format!(
                    "ran out of stack or of its {} MB of memory; {ADVICE}",
                    MEMORY_LIMIT >> 20
                )),
            })
        })
    }
}

const ADVICE: &str = "look for an endless loop, or narrow the input with --tail or grep";

impl Stage for Job {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        may_hold(self.input.len() + input.len())?;
        self.input.extend_from_slice(input);
        MORE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> End {
        self.run(out).unwrap_or_else(|error| {
            End::GaveUp(format!(
                "cannot run {}: {error}; use docker's --format instead",
                self.worker.display()
            ))
        })
    }
}

fn read_output(stdout: impl Read) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    stdout
        .take((HOLD_LIMIT + COMPLETE.len()) as u64)
        .read_to_end(&mut output)?;
    Ok(output)
}

/// An error for each of a million lines is as good as the first few.
fn read_messages(mut stderr: impl Read) -> io::Result<String> {
    let mut kept = Vec::new();
    stderr.by_ref().take(STDERR_LIMIT).read_to_end(&mut kept)?;
    let mut messages = String::from_utf8_lossy(&kept).into_owned();
    let dropped = io::copy(&mut stderr, &mut io::sink())?;
    if dropped > 0 {
        messages += &format!("\njq: {dropped} more bytes of messages left out\n");
    }
    Ok(messages)
}
