//! The entry point of the `dtool` binary.
//!
//! The same binary has several roles. Run as `docker` or `docker-compose`, it is the shim. With an
//! internal first argument, it is one of dtool's own child processes. Otherwise it is the `dtool` command.

mod approve;
mod args;
mod audit;
mod commands;
mod doctor;
mod status;
mod stored_approvals;
mod trash;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::prelude::*;

use super::{dialog, shim, terminal, worker};
use crate::base::{Result, plain_line};
use crate::engine::{cleanup, process};
use crate::job::Reply;
use crate::text::filter::jq_worker;
use args::Arguments;

/// Runs the binary in the role that its name and its arguments select.
pub fn main() -> ExitCode {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if let Some(name) = shim::NAMES.into_iter().find(|name| program.ends_with(name)) {
        start_logging();
        return exit_code(shim::main(name, std::env::args_os().skip(1).collect()));
    }
    match std::env::args_os().nth(1) {
        Some(argument) if argument == "jq-worker" => jq_worker(),
        Some(argument) if argument == process::WATCHDOG_ARGUMENT => process::run_watchdog(),
        Some(argument) if argument == cleanup::CLEANUP_ARGUMENT => run_cleanup(),
        Some(argument) if argument == dialog::DIALOG_ARGUMENT => run_dialog(),
        _ => run_command(),
    }
}

fn run_cleanup() -> ExitCode {
    let file = std::env::args_os().nth(2).unwrap_or_default();
    match terminal::block_on(false, cleanup::run_cleanup_process(file.as_ref())) {
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn run_dialog() -> ExitCode {
    let fingerprint = std::env::args_os().nth(2).unwrap_or_default();
    match dialog::run(&fingerprint.to_string_lossy()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn run_command() -> ExitCode {
    let mut argv: Vec<OsString> = std::env::args_os().collect();
    if worker::is_worker() {
        // Without the argument that marks a worker, this is the parent's command line.
        argv.remove(1);
        worker::exit_with_parent();
    }
    let arguments = Arguments::parse_from(argv);
    start_logging();
    exit_code(print_result(commands::run(arguments)))
}

fn exit_code(status: i32) -> ExitCode {
    ExitCode::from(u8::try_from(status).unwrap_or(1))
}

fn start_logging() {
    let level = std::env::var("DTOOL_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::ERROR);
    // dtool's libraries would log whole messages, secrets included.
    let only_dtool = tracing_subscriber::filter::Targets::new().with_target("dtool", level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(only_dtool)
        .init();
}

/// Prints a reply on stdout or an error on stderr, and returns the exit status.
///
/// A closed pipe, as after `| head`, is not a failure.
fn print_result(result: Result<Reply>) -> i32 {
    match result {
        Ok(Reply { text, status }) => {
            if !text.is_empty() {
                let _ = writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n'));
            }
            status
        }
        Err(error) => {
            let message = plain_lines(&error.to_string());
            let _ = writeln!(std::io::stderr(), "dtool: {message}");
            error.status()
        }
    }
}

/// Removes colours and escapes control characters, so that text is safe to print on a terminal.
fn plain_lines(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(plain_line).collect();
    lines.join("\n")
}
