//! Whether the shell of the session that calls the hook has the shim.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::payload::HookCall;
use crate::base::{
    UserDirs, hash_key, private_file_options, remove_older_than, write_private_json,
};
use crate::frontend::clients::overrides::Overrides;
use crate::frontend::clients::{AgentClient, path_in};
use crate::frontend::shim::directory::{ShimFolder, provides_shim};
use crate::syntax::quote;

/// Longer than any session runs without being started or resumed again.
const LIFETIME: Duration = Duration::from_hours(24 * 90);

/// The record that a session's shells have been given a start-up script.
#[derive(Serialize, Deserialize)]
struct GuardedSession {
    script: PathBuf,
    /// The record holds only while this process lives.
    extension_pid: Option<i32>,
}

impl GuardedSession {
    fn folder() -> Option<PathBuf> {
        Some(UserDirs::of_user().ok()?.state.join("sessions"))
    }

    fn load(session: &str) -> Option<Self> {
        let text = std::fs::read(Self::folder()?.join(hash_key(&session))).ok()?;
        let record: Self = serde_json::from_slice(&text).ok()?;
        let is_alive = |pid| Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid).is_ok());
        record.extension_pid.is_none_or(is_alive).then_some(record)
    }

    /// Without the record, the hook stops docker and says why.
    fn save(&self, session: &str) {
        if let Some(folder) = Self::folder() {
            remove_older_than(&folder, LIFETIME);
            let _ = write_private_json(&folder.join(hash_key(&session)), self);
        }
    }
}

/// Claude Code names a file at the start of a session, whose lines it runs before each command.
pub fn add_to_claudes_shell(session: &str, shims: &ShimFolder) {
    let Some(file) = path_in("CLAUDE_ENV_FILE") else {
        return;
    };
    let script = shims.script();
    let line = format!("\n. {}\n", quote([script.to_string_lossy()]));
    let opened = private_file_options().append(true).open(file);
    match opened.and_then(|mut file| file.write_all(line.as_bytes())) {
        Ok(()) => {
            let record = GuardedSession {
                script,
                extension_pid: None,
            };
            record.save(session);
        }
        Err(error) => tracing::error!("cannot give this session's shell the shim: {error}"),
    }
}

pub fn record_extension(session: &str, shims: &ShimFolder, extension_pid: i32) {
    let record = GuardedSession {
        script: shims.copilot_script(),
        extension_pid: Some(extension_pid),
    };
    record.save(session);
}

/// A subagent's shells start as those of the agent above it do.
pub fn inherit(session: &str, parent: &str) {
    if GuardedSession::load(session).is_none()
        && let Some(record) = GuardedSession::load(parent)
    {
        record.save(session);
    }
}

/// Whether the session's shell runs dtool's start-up script, which then keeps the shim first by itself.
pub fn has_shim(call: &HookCall) -> bool {
    let is_recorded =
        || GuardedSession::load(&call.session).is_some_and(|record| provides_shim(&record.script));
    let is_inherited = || path_in("BASH_ENV").is_some_and(|script| provides_shim(&script));
    match call.client {
        AgentClient::Claude => is_recorded() || is_inherited(),
        // It keeps BASH_ENV from its shells.
        AgentClient::Copilot => is_recorded(),
        // Their hook gets the variables that their shells get.
        AgentClient::Cursor | AgentClient::Gemini | AgentClient::Opencode => is_inherited(),
        // Their hook sees nothing of the shell, which their settings alone decide.
        AgentClient::Codex | AgentClient::Vscode => {
            Overrides::find(call.client, &call.cwd).is_ok_and(|found| found.shim.is_none())
        }
    }
}
