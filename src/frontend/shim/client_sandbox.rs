//! Detects that the sandbox in which a client runs its shell keeps the shim from the engine, or from
//! the audit log. The agent is then sent to the MCP server, which runs outside that sandbox.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;

use rustix::io::Errno;

use crate::base::{Error, Result, private_file_options};
use crate::engine::Engine;
use crate::session::Dtool;
use crate::syntax::{ComposeVerb, Invocation, Route};

/// Clients set one of these in a sandboxed shell.
const SANDBOX_VARIABLES: [&str; 3] = [
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "SANDBOX_RUNTIME",
];

/// Fails with [`Error::Denied`] if the client's sandbox blocks something that the command needs.
pub fn check_access(dtool: &Dtool, engine: &Engine, command: &Invocation) -> Result<()> {
    let needs_engine = !matches!(
        command.route(),
        Route::Meta(_) | Route::Compose(ComposeVerb::Config)
    );
    let is_blocked = (needs_engine && is_engine_blocked(engine))
        || (!command.is_read() && is_audit_log_blocked(dtool));
    if is_blocked {
        return Err(Error::Denied(
            "this shell's sandbox keeps it from Docker. Give the same command to the docker_bash tool.".into(),
        ));
    }
    Ok(())
}

fn is_engine_blocked(engine: &Engine) -> bool {
    let connection = match engine.address().socket() {
        Some(socket) if has_sandbox_variable() => UnixStream::connect(socket),
        // A system call filter refuses any path, so this finds one without waking the engine.
        Some(_) => UnixStream::connect("/dev/null"),
        None => return std::env::var_os("CODEX_SANDBOX_NETWORK_DISABLED").is_some(),
    };
    connection.is_err_and(|error| is_caused_by_sandbox(&error))
}

fn is_audit_log_blocked(dtool: &Dtool) -> bool {
    private_file_options()
        .append(true)
        .open(&dtool.gate.audit.file)
        .is_err_and(|error| error.kind() != ErrorKind::NotFound && is_caused_by_sandbox(&error))
}

/// Two errors are typical of any sandbox. In a shell that is known to have one, every error counts,
/// except the one for an engine that is not running.
fn is_caused_by_sandbox(error: &io::Error) -> bool {
    let is_typical = matches!(Errno::from_io_error(error), Some(Errno::PERM | Errno::ROFS));
    is_typical || (has_sandbox_variable() && error.kind() != ErrorKind::ConnectionRefused)
}

fn has_sandbox_variable() -> bool {
    SANDBOX_VARIABLES
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}
