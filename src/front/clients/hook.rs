//! `dtool hook`: a client's question before each shell command. The only answer that it ever gives is a denial.

use std::io::{Read, Write};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::AgentClient;
use crate::base::{Json, private_file};
use crate::engine::is_dtool;
use crate::front::shim::folder::ShimFolder;
use crate::session::Settings;
use crate::session::survey::{mentions_in, objection};
use crate::syntax::bash::{Detour, MAX_BASH_BYTES, Mention};
use crate::syntax::quote;

/// VS Code calls a hook for every tool, whatever its matcher.
const SHELL_TOOLS: [&str; 8] = [
    "bash",
    "shell",
    "local_shell",
    "exec_command",
    "run_shell_command",
    "run_in_terminal",
    "runinterminal",
    "monitor",
];

/// Empty where there is nothing to object to, also for a payload that cannot be read.
pub fn answer(client: AgentClient, settings: &Settings) -> String {
    let mut bytes = Vec::new();
    let _ = std::io::stdin()
        .take(2 * MAX_BASH_BYTES as u64)
        .read_to_end(&mut bytes);
    let payload: Value =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).unwrap_or_default();
    // Cursor and VS Code also run the hooks in Claude Code's settings.
    let (event, is_cursor) = (
        payload["hook_event_name"].text(),
        payload.get("cursor_version").is_some(),
    );
    if event == "SessionStart" {
        put_on_path(settings);
    }
    let client = if is_cursor || event == "beforeShellExecution" {
        AgentClient::Cursor
    } else {
        client
    };
    let Some(reason) = denial(&payload, client) else {
        return String::new();
    };
    match client {
        AgentClient::Opencode => reason,
        AgentClient::Cursor => json!({"permission": "deny", "agent_message": reason, "user_message": reason}).to_string(),
        AgentClient::Gemini => json!({"decision": "deny", "reason": reason}).to_string(),
        _ => json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}}).to_string(),
    }
}

fn denial(payload: &Value, client: AgentClient) -> Option<String> {
    let tool = payload["tool_name"].as_str().map(str::to_lowercase);
    let line = match payload["tool_input"]
        .get("command")
        .or(payload.get("command"))?
    {
        _ if tool.is_some_and(|it| !SHELL_TOOLS.contains(&it.as_str())) => return None,
        Value::Array(words) => quote(words.iter().map(Json::text)),
        line => line.text(),
    };
    if !line.contains("ocker") && !line.to_lowercase().contains("unix") && !line.contains("nc") {
        return None;
    }
    let cwd = payload["cwd"]
        .as_str()
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
        .or(std::env::current_dir().ok())?;
    // The shim still guards a line that is too much to read.
    let mentions = mentions_in(&line, &cwd).ok()?;
    let is_bare = |it: &Mention| {
        !it.scope.is_wrapped
            && !matches!(
                it.scope.detour,
                Some(Detour::Socket(_) | Detour::FullPath(_))
            )
    };
    let unwired = || (mentions.iter().any(is_bare) && !has_the_shim(client)).then(way_to_the_shim);
    mentions.iter().find_map(objection).or_else(unwired)
}

fn way_to_the_shim() -> String {
    let own = std::env::current_exe()
        .ok()
        .filter(|_| which::which_global("dtool").is_err());
    let dtool = own.map_or("dtool".into(), |it| quote([it.to_string_lossy()]));
    format!(
        "dtool: docker in this shell goes around the user's guard. Run the same line as: {dtool} shell -c 'LINE', or give it to the docker_bash tool"
    )
}

/// These two give their shells the variables that they give a hook, and may lack those that dtool needs.
fn has_the_shim(client: AgentClient) -> bool {
    let script = std::env::var_os("BASH_ENV").map(PathBuf::from);
    !matches!(client, AgentClient::Cursor | AgentClient::Gemini)
        || script.is_some_and(|it| is_dtool(&it.with_file_name("docker")))
        || which::which_global("docker").is_ok_and(|it| is_dtool(&it))
}

/// Claude Code runs this file's lines before each command.
fn put_on_path(settings: &Settings) {
    let append = || {
        let (file, shims) = (
            std::env::var_os("CLAUDE_ENV_FILE")?,
            ShimFolder::of(settings).ok()?,
        );
        let line = format!("\n. {}\n", quote([shims.script().to_string_lossy()]));
        let appended = shims.make().map_err(std::io::Error::other).and_then(|()| {
            private_file()
                .append(true)
                .open(file)?
                .write_all(line.as_bytes())
        });
        appended.err()
    };
    if let Some(error) = append() {
        tracing::error!("docker in this session's shell is not dtool: {error}");
    }
}
