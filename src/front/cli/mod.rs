//! The command line: a thin adapter over `Session`.

mod agents;
mod args;
mod commands;
mod doctor;
mod standing;
mod terminal;
mod worker;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use tracing_subscriber::prelude::*;

use crate::answer::Reply;
use crate::base::{Error, Result, plain};
use crate::engine::process;
use args::Arguments;

pub fn main() -> ExitCode {
    match std::env::args_os().nth(1) {
        Some(word) if word == "jq-worker" => crate::text::filter::jq_worker(),
        Some(word) if word == process::GUARD => process::guard(),
        _ => {
            let mut words = Vec::from_iter(std::env::args_os());
            if worker::is_worker() {
                words.drain(1..2);
                worker::begin();
            }
            let arguments = Arguments::parse_from(words);
            start_logging();
            ExitCode::from(u8::try_from(print(run(arguments))).unwrap_or(1))
        }
    }
}

fn start_logging() {
    let level = std::env::var("DTOOL_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::ERROR);
    // Only dtool's own events: its libraries would log whole messages, secrets included.
    let own = tracing_subscriber::filter::Targets::new().with_target("dtool", level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(own)
        .init();
}

fn run(arguments: Arguments) -> Result<Reply> {
    // The work is waiting. A second worker only adds a hand-over between threads for each log line.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .map_err(Error::failed)?;
    let outcome = runtime.block_on(commands::run(arguments));
    // Dropping the tasks ends their children. A read of stdin cannot be ended, so it is not waited for.
    runtime.shutdown_timeout(Duration::from_millis(50));
    outcome
}

/// Returns the exit status. A reader that has gone, such as `head`, is no failure.
fn print(outcome: Result<Reply>) -> i32 {
    match outcome {
        Ok(Reply { text, status }) => {
            if !text.is_empty() {
                let _ = writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n'));
            }
            status
        }
        Err(error) => {
            let lines: Vec<String> = error.to_string().lines().map(plain).collect();
            let _ = writeln!(std::io::stderr(), "dtool: {}", lines.join("\n"));
            error.status()
        }
    }
}
