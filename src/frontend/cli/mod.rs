//! The command line: a thin adapter over `Session`.

mod approvals;
mod args;
mod audit;
mod commands;
mod doctor;
mod trash;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::prelude::*;

use super::{shim, terminal, worker};
use crate::base::{Result, plain_line};
use crate::engine::{cleanup, process};
use crate::job::Reply;
use args::Arguments;

pub fn main() -> ExitCode {
    let exit = |status| ExitCode::from(u8::try_from(status).unwrap_or(1));
    let program = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if let Some(name) = shim::NAMES.into_iter().find(|name| program.ends_with(name)) {
        start_logging();
        return exit(shim::main(name, std::env::args_os().skip(1).collect()));
    }
    match std::env::args_os().nth(1) {
        Some(word) if word == "jq-worker" => crate::text::filter::jq_worker(),
        Some(word) if word == process::GUARD => process::guard(),
        Some(word) if word == cleanup::TIDY => {
            let file = std::env::args_os().nth(2).unwrap_or_default();
            exit(
                terminal::on_runtime(false, cleanup::tidy(file.as_ref()))
                    .is_err()
                    .into(),
            )
        }
        _ => {
            let mut words = Vec::from_iter(std::env::args_os());
            if worker::is_worker() {
                words.drain(1..2);
                worker::begin();
            }
            let arguments = Arguments::parse_from(words);
            start_logging();
            exit(print(commands::run(arguments)))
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
            let lines: Vec<String> = error.to_string().lines().map(plain_line).collect();
            let _ = writeln!(std::io::stderr(), "dtool: {}", lines.join("\n"));
            error.status()
        }
    }
}
