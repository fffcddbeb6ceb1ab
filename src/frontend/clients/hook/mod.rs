//! `dtool hook`, which a client calls when a session starts, at each prompt, and before each shell command.
//!
//! At the start of a session, the hook tells the model about dtool. Then and at each prompt, it starts a
//! checkpoint in the background. Before a command, it denies a line that would reach Docker without
//! passing the shim. It never approves a command.

mod checkpoint;
mod notice;
mod payload;
mod scripts;
mod sessions;

use std::path::Path;

use serde_json::json;

use super::AgentClient;
use crate::base::Result;
use crate::frontend::shim::background;
use crate::frontend::shim::directory::ShimDir;
use crate::frontend::{last_seen, session_id};
use crate::session::Settings;
use crate::session::bash_check::{bypass_error, find_docker_calls};
use crate::syntax::bash::{Bypass, DockerCall};
use crate::syntax::{GlobalFlags, quote};
use payload::{HookEvent, HookRequest};

/// For how many docker commands of one line the shim is told whether they run in the background.
const MAX_RECORDED_COMMANDS: usize = 32;

/// Reads a client's payload from stdin, and returns the response to print, which is empty if there is
/// nothing to say. `configured_client` is the client whose settings contain the hook.
pub fn respond(configured_client: AgentClient, settings: &Settings) -> Result<String> {
    let request = HookRequest::read(std::io::stdin(), configured_client);
    let shim_dir = ShimDir::for_settings(settings)?;
    // This restores a directory that was deleted, and renews its scripts after an upgrade.
    if let Err(error) = shim_dir.install() {
        tracing::error!("{error}");
    }
    if let Some(parent_id) = &request.parent_session_id {
        sessions::inherit_from_parent(&request.session_id, parent_id);
    }
    if request.client == AgentClient::Gemini && !request.session_id.is_empty() {
        session_id::record_for_gemini(&request.session_id);
    }
    let response = match &request.event {
        // When Cursor runs Claude Code's hooks, it has run its own too.
        HookEvent::SessionStart { .. } | HookEvent::Prompt
            if request.client != configured_client =>
        {
            None
        }
        HookEvent::Prompt => {
            checkpoint::start_in_background(&request.cwd, &shim_dir);
            // Cursor's hook decides whether the prompt is sent.
            (request.client == AgentClient::Cursor).then(|| json!({"continue": true}).to_string())
        }
        HookEvent::SessionStart { is_resumed } => start_session(&request, &shim_dir, *is_resumed),
        HookEvent::ShellReady { extension_pid } => {
            sessions::record_copilot_extension(&request.session_id, &shim_dir, *extension_pid);
            None
        }
        HookEvent::Command {
            line,
            is_background,
        } => check_command(&request, &shim_dir, line, *is_background),
        HookEvent::Other => None,
    };
    Ok(response.unwrap_or_default())
}

/// Returns the response that tells the model about dtool, if the model needs that.
fn start_session(request: &HookRequest, shim_dir: &ShimDir, is_resumed: bool) -> Option<String> {
    if request.client == AgentClient::Claude {
        sessions::add_shim_to_claude_session(&request.session_id, shim_dir);
    }
    checkpoint::start_in_background(&request.cwd, shim_dir);
    if is_resumed {
        return None;
    }
    if request.client == AgentClient::Copilot && notice::uses_docker(&request.cwd) {
        sessions::wait_for_copilot_extension(&request.session_id);
    }
    let text = notice::session_notice(&request.cwd, sessions::has_shim(request))?;
    Some(context_response(request.client, &text))
}

/// Returns the response that denies the line, or `None` if it may run.
fn check_command(
    request: &HookRequest,
    shim_dir: &ShimDir,
    line: &str,
    is_background: bool,
) -> Option<String> {
    let client = request.client;
    last_seen::record(last_seen::Event::Hook, &client.to_string());
    let docker_calls = docker_calls_if_any(line, &request.cwd);
    if let Some(reason) = docker_calls.iter().find_map(bypass_error) {
        return Some(denial_response(client, &format!("dtool: {reason}")));
    }
    let needs_shim =
        || docker_calls.iter().any(relies_on_path) || scripts::runs_docker(line, &request.cwd);
    if !sessions::has_shim(request) && needs_shim() {
        // Cursor's shell normally lacks the shim, so `dtool doctor` should not report that.
        if client != AgentClient::Cursor {
            last_seen::record(last_seen::Event::ShimMissing, &client.to_string());
        }
        return Some(denial_response(
            client,
            &missing_shim_message(client, shim_dir),
        ));
    }
    update_background_records(&docker_calls, is_background);
    None
}

/// Lets the shim know whether these commands are about to run in the background.
fn update_background_records(docker_calls: &[DockerCall], is_background: bool) {
    for call in docker_calls.iter().take(MAX_RECORDED_COMMANDS) {
        let Some((program, arguments)) = call.argv.split_first() else {
            continue;
        };
        let argv = GlobalFlags::of(arguments).command(program, arguments);
        if is_background {
            background::record(&argv);
        } else {
            background::remove_records(&argv);
        }
    }
}

/// The commands in a line that reach Docker. Returns none for a line that is too large or complex to
/// parse, which the shim still guards.
fn docker_calls_if_any(line: &str, cwd: &Path) -> Vec<DockerCall> {
    // Most lines need not be parsed, since they name neither Docker, nor a Unix socket, nor netcat.
    let may_reach_docker =
        line.contains("ocker") || line.to_lowercase().contains("unix") || line.contains("nc");
    if !may_reach_docker {
        return Vec::new();
    }
    find_docker_calls(line, cwd).unwrap_or_default()
}

/// Whether the command is guarded only if the shell's own PATH has the shim.
fn relies_on_path(call: &DockerCall) -> bool {
    let ignores_path = matches!(
        call.scope.bypass,
        Some(Bypass::Socket(_) | Bypass::FullPath(_))
    );
    !call.scope.is_wrapped && !ignores_path
}

fn missing_shim_message(client: AgentClient, shim_dir: &ShimDir) -> String {
    let mut dtool_command = shim_dir.dtool_command.clone();
    let is_on_path = which::which_global("dtool").is_ok_and(|found| found == shim_dir.binary());
    if is_on_path && let Some(binary) = dtool_command.first_mut() {
        *binary = "dtool".into();
    }
    let dtool = quote(dtool_command);
    let repair = match client {
        AgentClient::Cursor => String::new(),
        _ => format!(
            ". To repair this, the user runs dtool doctor here, and restarts {}",
            client.product_name()
        ),
    };
    format!(
        "dtool: docker in this shell bypasses the user's guard. \
         Run the same line as: {dtool} shell -c 'LINE', or give it to the docker_bash tool{repair}"
    )
}

/// The response, in the client's format, that denies a command.
fn denial_response(client: AgentClient, reason: &str) -> String {
    let response = match client {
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
    response.to_string()
}

/// The response, in the client's format, that adds `text` to the model's context.
fn context_response(client: AgentClient, text: &str) -> String {
    let hook_output = json!({"hookEventName": "SessionStart", "additionalContext": text});
    let response = match client {
        AgentClient::Opencode => return text.into(),
        AgentClient::Cursor => json!({"additional_context": text}),
        // Copilot reads the first field. VS Code's local agent shares this hook, and reads the second.
        AgentClient::Copilot => {
            json!({"additionalContext": text, "hookSpecificOutput": hook_output})
        }
        AgentClient::Claude | AgentClient::Codex | AgentClient::Gemini | AgentClient::Vscode => {
            json!({"hookSpecificOutput": hook_output})
        }
    };
    response.to_string()
}
