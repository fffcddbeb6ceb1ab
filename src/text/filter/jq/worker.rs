//! The worker process: limits its own resources, runs one jq command and exits with jq's status.
//!
//! The `parent` module describes what it reads and writes.

use std::io::{self, BufWriter, Read, Write};
use std::process::ExitCode;
use std::thread;

use super::Jq;
use super::interpreter::{self, EXIT_BAD_INPUT, print_error};
use super::parent::END_MARKER;

/// jaq evaluates recursively, so the program runs on a thread with a large stack.
const STACK_BYTES: usize = 64 << 20;
const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

/// The entry point of `dtool jq-worker`.
pub fn jq_worker() -> ExitCode {
    #[cfg(unix)]
    {
        limit_resources();
        exit_when_parent_dies();
    }
    match serve_on_large_stack() {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            print_error(&error.to_string());
            ExitCode::from(EXIT_BAD_INPUT)
        }
    }
}

#[cfg(unix)]
fn limit_resources() {
    use super::parent::{MAX_MEMORY_BYTES, TIMEOUT};
    use rustix::process::{Resource, Rlimit, setrlimit};

    // The parent's timeout comes first. This limit is for a worker whose parent died before it began.
    let max_cpu_seconds = TIMEOUT.as_secs() + 2;
    for (resource, max) in [
        (Resource::As, MAX_MEMORY_BYTES),
        (Resource::Cpu, max_cpu_seconds),
        (Resource::Core, 0),
    ] {
        let limit = Rlimit {
            current: Some(max),
            maximum: Some(max),
        };
        // This fails where the limit is lower already, or where the system has no such limit.
        let _ = setrlimit(resource, limit);
    }
}

/// Watches the parent from a thread, since a parent that was killed cannot enforce its timeout.
#[cfg(unix)]
fn exit_when_parent_dies() {
    use rustix::process::getppid;
    use std::time::Duration;

    const POLL_INTERVAL: Duration = Duration::from_millis(50);
    let parent = getppid();
    let _ = thread::Builder::new().spawn(move || {
        while getppid() == parent {
            thread::sleep(POLL_INTERVAL);
        }
        std::process::exit(interpreter::EXIT_RUNTIME_ERROR.into())
    });
}

fn serve_on_large_stack() -> io::Result<u8> {
    let thread = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(serve_request)?;
    thread
        .join()
        .unwrap_or_else(|_| Err(io::Error::other("internal error")))
}

/// Reads the request from stdin, runs it, and returns jq's exit status.
fn serve_request() -> io::Result<u8> {
    let mut args_line = String::new();
    io::stdin().read_line(&mut args_line)?;
    let args: Vec<String> = serde_json::from_str(&args_line)?;
    let jq = Jq::parse(&args).map_err(io::Error::other)?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;

    let mut out = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, io::stdout().lock());
    let status = interpreter::run(&jq, &input, &mut out)?;
    out.write_all(END_MARKER)?;
    out.flush()?;
    Ok(status)
}
