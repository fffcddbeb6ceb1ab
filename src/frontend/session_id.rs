//! Finds the ID of the agent session that this process works for.

use std::path::PathBuf;
use std::time::Duration;

use super::shim::processes::Process;
use crate::base::{UserDirs, read_file, remove_older_than, truncate, write_private_json};

/// Each client's name, and the variable in which it gives a shell or an MCP server the session's ID.
const ID_VARIABLES: [(&str, &str); 6] = [
    ("codex", "CODEX_THREAD_ID"),
    ("copilot", "COPILOT_AGENT_SESSION_ID"),
    ("cursor", "CURSOR_CONVERSATION_ID"),
    ("gemini", "GEMINI_SESSION_ID"),
    // dtool's plugin sets this one.
    ("opencode", "OPENCODE_SESSION_ID"),
    ("claude", "CLAUDE_CODE_SESSION_ID"),
];
const MAX_ID_BYTES: usize = 200;
const GEMINI_RECORD_LIFETIME: Duration = Duration::from_hours(24 * 7);

/// Returns the ID as `CLIENT:ID`, or `None` if no client has given one.
///
/// A client that another has started inherits that one's ID. Both are then joined, which tells the
/// inner session from the outer.
pub fn current() -> Option<String> {
    let mut ids = Vec::new();
    for (client, variable) in ID_VARIABLES {
        let given = std::env::var(variable).ok().filter(|id| !id.is_empty());
        let id = match given {
            None if client == "gemini" => recorded_for_gemini(),
            given => given,
        };
        ids.extend(id.map(|id| qualified(client, &id)));
    }
    (!ids.is_empty()).then(|| ids.join("+"))
}

/// Returns the ID that Codex sends with each call of an MCP tool, whose server has no such variable.
pub fn from_call(meta: &serde_json::Value) -> Option<String> {
    Some(qualified("codex", meta["threadId"].as_str()?))
}

fn qualified(client: &str, id: &str) -> String {
    format!("{client}:{}", truncate(id, MAX_ID_BYTES))
}

/// Gemini CLI gives the ID only to its hooks. So the hook stores it under the client's process, which
/// has one session at a time. A failure leaves the session without an ID.
pub fn record_for_gemini(id: &str) {
    let client = Process::current()
        .ancestors()
        .find(|ancestor| !ancestor.is_shell());
    if let Some(dir) = gemini_records_dir()
        && let Some(client) = client
    {
        remove_older_than(&dir, GEMINI_RECORD_LIFETIME);
        let _ = write_private_json(&dir.join(client.pid.to_string()), &id);
    }
}

fn recorded_for_gemini() -> Option<String> {
    std::env::var_os("GEMINI_CLI")?;
    let dir = gemini_records_dir()?;
    let record = Process::current()
        .ancestors()
        .find_map(|ancestor| read_file(&dir.join(ancestor.pid.to_string())).ok())?;
    serde_json::from_str(&record).ok()
}

fn gemini_records_dir() -> Option<PathBuf> {
    Some(UserDirs::of_user().ok()?.state.join("sessions/gemini"))
}
