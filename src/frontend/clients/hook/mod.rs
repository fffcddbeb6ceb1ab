//! `dtool hook`: a client calls it when a session starts, and before each shell command.
//! To a command, the only answer that it ever gives is a denial.

mod notice;
mod payload;
mod scripts;
mod sessions;

use std::path::Path;

use serde_json::json;

use super::AgentClient;
use crate::base::Result;
use crate::frontend::last_seen::Sighting;
use crate::frontend::shim::background;
use crate::frontend::shim::directory::ShimFolder;
use crate::session::Settings;
use crate::session::bash_check::{mentions_in, objection};
use crate::syntax::bash::{Bypass, DockerCall};
use crate::syntax::{Globals, quote};
use payload::{HookCall, HookEvent};

/// Of a line in the background, so many docker commands are noted for the shim.
const MAX_NOTED_COMMANDS: usize = 32;

/// Reads the payload from stdin. The answer is empty where there is nothing to say.
pub fn answer(named: AgentClient, settings: &Settings) -> Result<String> {
    let call = HookCall::read(std::io::stdin(), named);
    let shims = ShimFolder::of(settings)?;
    // This brings back a folder that was deleted, and renews its scripts after an upgrade.
    if let Err(error) = shims.make() {
        tracing::error!("{error}");
    }
    if let Some(parent) = &call.parent_session {
        sessions::inherit(&call.session, parent);
    }
    let answer = match &call.event {
        // Where Cursor runs the hooks of Claude Code, it has run its own too.
        HookEvent::SessionStart { .. } if call.client != named => None,
        HookEvent::SessionStart { is_resumed } => start_session(&call, &shims, *is_resumed),
        HookEvent::ShellReady { extension_pid } => {
            sessions::record_extension(&call.session, &shims, *extension_pid);
            None
        }
        HookEvent::Command {
            line,
            is_background,
        } => check_command(&call, &shims, line, *is_background),
        HookEvent::Other => None,
    };
    Ok(answer.unwrap_or_default())
}

fn start_session(call: &HookCall, shims: &ShimFolder, is_resumed: bool) -> Option<String> {
    if call.client == AgentClient::Claude {
        sessions::add_to_claudes_shell(&call.session, shims);
    }
    if is_resumed {
        return None;
    }
    let text = notice::notice(&call.cwd, sessions::has_shim(call))?;
    Some(as_context(call.client, &text))
}

fn check_command(
    call: &HookCall,
    shims: &ShimFolder,
    line: &str,
    is_background: bool,
) -> Option<String> {
    Sighting::Hook.record(&call.client.to_string());
    let mentions = docker_commands(line, &call.cwd);
    if let Some(reason) = mentions.iter().find_map(objection) {
        return Some(as_denial(call.client, &format!("dtool: {reason}")));
    }
    let needs_shim =
        || mentions.iter().any(relies_on_path) || scripts::runs_docker(line, &call.cwd);
    if !sessions::has_shim(call) && needs_shim() {
        // Cursor's shell normally has none.
        if call.client != AgentClient::Cursor {
            Sighting::ShimMissing.record(&call.client.to_string());
        }
        return Some(as_denial(call.client, &missing_shim(call.client, shims)));
    }
    for mention in mentions.iter().take(MAX_NOTED_COMMANDS) {
        let Some((program, arguments)) = mention.argv.split_first() else {
            continue;
        };
        let words = Globals::of(arguments).command(program, arguments);
        if is_background {
            background::note(&words);
        } else {
            background::forget(&words);
        }
    }
    None
}

/// Empty for a line that is too much to read, which the shim still guards.
fn docker_commands(line: &str, cwd: &Path) -> Vec<DockerCall> {
    // Most lines need not be parsed.
    if !line.contains("ocker") && !line.to_lowercase().contains("unix") && !line.contains("nc") {
        return Vec::new();
    }
    mentions_in(line, cwd).unwrap_or_default()
}

/// Whether the command is guarded only if the shell's own PATH has the shim.
fn relies_on_path(mention: &DockerCall) -> bool {
    let has_own_way = matches!(
        mention.scope.bypass,
        Some(Bypass::Socket(_) | Bypass::FullPath(_))
    );
    !mention.scope.is_wrapped && !has_own_way
}

fn missing_shim(client: AgentClient, shims: &ShimFolder) -> String {
    let mut dtool = shims.dtool.clone();
    if which::which_global("dtool").is_ok_and(|found| found == shims.binary())
        && let Some(binary) = dtool.first_mut()
    {
        *binary = "dtool".into();
    }
    let dtool = quote(dtool);
    let repair = match client {
        AgentClient::Cursor => String::new(),
        _ => format!(
            ". To repair this, the user runs dtool doctor here, and restarts {}",
            client.name()
        ),
    };
    format!(
        "dtool: docker in this shell bypasses the user's guard. \
         Run the same line as: {dtool} shell -c 'LINE', or give it to the docker_bash tool{repair}"
    )
}

fn as_denial(client: AgentClient, reason: &str) -> String {
    let answer = match client {
        AgentClient::Opencode => return reason.into(),
        AgentClient::Cursor => {
            json!({"permission": "deny", "agent_message": reason, "user_message": reason})
        }
        AgentClient::Gemini => json!({"decision": "deny", "reason": reason}),
        AgentClient::Claude | AgentClient::Codex | AgentClient::Copilot | AgentClient::Vscode => {
            json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }})
        }
    };
    answer.to_string()
}

fn as_context(client: AgentClient, text: &str) -> String {
    let usual = json!({"hookEventName": "SessionStart", "additionalContext": text});
    let answer = match client {
        AgentClient::Opencode => return text.into(),
        AgentClient::Cursor => json!({"additional_context": text}),
        // Copilot reads the first field, and VS Code's local agent, which shares this hook, the second.
        AgentClient::Copilot => json!({"additionalContext": text, "hookSpecificOutput": usual}),
        AgentClient::Claude | AgentClient::Codex | AgentClient::Gemini | AgentClient::Vscode => {
            json!({"hookSpecificOutput": usual})
        }
    };
    answer.to_string()
}
