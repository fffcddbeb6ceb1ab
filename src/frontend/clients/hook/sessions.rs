//! Tracks whether the shell of the session that calls the hook has the shim.
//!
//! The hook does not run in that shell, so it cannot look at the shell's PATH. For Claude Code and
//! Copilot, it stores a record when a session gets dtool's start-up script. For the other clients, it
//! goes by its own environment or by the client's settings.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::payload::HookRequest;
use crate::base::{
    UserDirs, hash_key, private_file_options, remove_older_than, write_private_json,
};
use crate::frontend::clients::overrides::Overrides;
use crate::frontend::clients::{AgentClient, env_path};
use crate::frontend::shim::directory::{ShimDir, provides_shim};
use crate::syntax::quote;

/// Longer than any session runs without being started or resumed again.
const RECORD_TTL: Duration = Duration::from_hours(24 * 90);
const EXTENSION_TIMEOUT: Duration = Duration::from_secs(3);
const EXTENSION_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The record that a session's shells have been given a start-up script.
#[derive(Serialize, Deserialize)]
struct SessionRecord {
    script: PathBuf,
    /// If set, the record is valid only while this process lives.
    extension_pid: Option<i32>,
}

impl SessionRecord {
    fn dir() -> Option<PathBuf> {
        Some(UserDirs::of_user().ok()?.state.join("sessions"))
    }

    /// Returns `None` if the session has no valid record.
    fn load(session_id: &str) -> Option<Self> {
        let json = std::fs::read(Self::dir()?.join(hash_key(&session_id))).ok()?;
        let record: Self = serde_json::from_slice(&json).ok()?;
        record
            .extension_pid
            .is_none_or(is_running)
            .then_some(record)
    }

    /// A failure is ignored: without the record, the hook denies docker commands and says why.
    fn save(&self, session_id: &str) {
        if let Some(dir) = Self::dir() {
            remove_older_than(&dir, RECORD_TTL);
            let _ = write_private_json(&dir.join(hash_key(&session_id)), self);
        }
    }
}

fn is_running(pid: i32) -> bool {
    Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid).is_ok())
}

/// Adds the start-up script to `CLAUDE_ENV_FILE`. Claude Code names that file at the start of a session,
/// and runs it before each command.
pub fn add_shim_to_claude_session(session_id: &str, shim_dir: &ShimDir) {
    let Some(env_file) = env_path("CLAUDE_ENV_FILE") else {
        return;
    };
    let script = shim_dir.startup_script();
    let source_line = format!("\n. {}\n", quote([script.to_string_lossy()]));
    let appended = private_file_options()
        .append(true)
        .open(env_file)
        .and_then(|mut file| file.write_all(source_line.as_bytes()));
    if let Err(error) = appended {
        tracing::error!("cannot give this session's shell the shim: {error}");
        return;
    }
    let record = SessionRecord {
        script,
        extension_pid: None,
    };
    record.save(session_id);
}

/// Records that dtool's extension gives a Copilot session's shells the start-up script.
pub fn record_copilot_extension(session_id: &str, shim_dir: &ShimDir, extension_pid: i32) {
    let record = SessionRecord {
        script: shim_dir.copilot_script(),
        extension_pid: Some(extension_pid),
    };
    record.save(session_id);
}

/// Waits a short while for the record of dtool's extension. Copilot starts that at the same time as
/// the session, so its hook may run first.
pub fn wait_for_copilot_extension(session_id: &str) {
    let started_at = Instant::now();
    while SessionRecord::load(session_id).is_none() && started_at.elapsed() < EXTENSION_TIMEOUT {
        std::thread::sleep(EXTENSION_POLL_INTERVAL);
    }
}

/// Gives a subagent's session the record of its parent, since their shells start in the same way.
pub fn inherit_from_parent(session_id: &str, parent_id: &str) {
    if SessionRecord::load(session_id).is_none()
        && let Some(record) = SessionRecord::load(parent_id)
    {
        record.save(session_id);
    }
}

/// Whether the session's shell runs dtool's start-up script, which keeps the shim first on the PATH.
pub fn has_shim(request: &HookRequest) -> bool {
    let is_in_record = || {
        SessionRecord::load(&request.session_id).is_some_and(|record| provides_shim(&record.script))
    };
    let is_in_environment = || env_path("BASH_ENV").is_some_and(|script| provides_shim(&script));
    match request.client {
        AgentClient::Claude => is_in_record() || is_in_environment(),
        // Copilot does not pass BASH_ENV on to its shells.
        AgentClient::Copilot => is_in_record(),
        // These give their hook the same variables as their shells.
        AgentClient::Cursor | AgentClient::Gemini | AgentClient::Opencode => is_in_environment(),
        // These tell their hook nothing about the shell, which depends only on their settings.
        AgentClient::Codex | AgentClient::Vscode => Overrides::find(request.client, &request.cwd)
            .is_ok_and(|overrides| overrides.shim.is_none()),
    }
}
