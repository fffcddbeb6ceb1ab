//! What a client sends to its hook, read from each one's form into one.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::Json;
use crate::frontend::clients::AgentClient;
use crate::syntax::bash::MAX_BASH_BYTES;
use crate::syntax::quote;

/// The tools of VS Code's local agent. Its Copilot agent has those of Copilot CLI.
const VSCODE_TOOLS: [&str; 2] = ["run_in_terminal", "runinterminal"];
/// VS Code calls a hook for every tool, whatever its matcher.
const SHELL_TOOLS: [&str; 6] = [
    "bash",
    "shell",
    "local_shell",
    "exec_command",
    "run_shell_command",
    "monitor",
];
const BACKGROUND_FLAGS: [&str; 4] = [
    "run_in_background",
    "is_background",
    "isBackground",
    "background",
];

pub struct HookCall {
    /// The client that is calling. It may have found the hook in another one's settings.
    pub client: AgentClient,
    pub session: String,
    /// For a subagent that has a session of its own, that of the agent above it.
    pub parent_session: Option<String>,
    pub cwd: PathBuf,
    pub event: HookEvent,
}

pub enum HookEvent {
    SessionStart {
        /// The model still has what it was told before.
        is_resumed: bool,
    },
    /// From dtool's extension for Copilot: while that process lives, the session's shells get the shim.
    ShellReady {
        extension_pid: i32,
    },
    Command {
        line: String,
        is_background: bool,
    },
    Other,
}

impl HookCall {
    /// `named` is the client in whose settings the hook stands. A payload that cannot be read is [`HookEvent::Other`].
    pub fn read(input: impl Read, named: AgentClient) -> Self {
        let mut bytes = Vec::new();
        let _ = input
            .take(2 * MAX_BASH_BYTES as u64)
            .read_to_end(&mut bytes);
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let payload: Value = serde_json::from_str(&text).unwrap_or_default();
        let field = |names: &[&str]| {
            let mut values = names.iter().filter_map(|name| payload[name].as_str());
            values.find(|value| !value.is_empty()).map(String::from)
        };
        let event = field(&["hook_event_name", "hookEventName"]).unwrap_or_default();
        let tool = field(&["tool_name"]).map(|name| name.to_lowercase());
        let is_vscode = tool
            .as_deref()
            .is_some_and(|tool| VSCODE_TOOLS.contains(&tool));
        let is_shell = is_vscode
            || tool
                .as_deref()
                .is_none_or(|tool| SHELL_TOOLS.contains(&tool));
        let client = if payload.get("cursor_version").is_some() || event == "beforeShellExecution" {
            AgentClient::Cursor
        } else if is_vscode {
            AgentClient::Vscode
        } else {
            named
        };
        let event = match event.as_str() {
            "SessionStart" | "sessionStart" => HookEvent::SessionStart {
                is_resumed: payload["source"] == "resume",
            },
            "ShellReady" => HookEvent::ShellReady {
                extension_pid: payload["extension_pid"].number().try_into().unwrap_or(0),
            },
            _ if is_shell => command(&payload, tool.as_deref()),
            _ => HookEvent::Other,
        };
        let cwd = field(&["cwd"]).map(PathBuf::from);
        let workspace = || payload["workspace_roots"][0].as_str().map(PathBuf::from);
        let cwd = cwd
            .or_else(workspace)
            .or_else(|| std::env::current_dir().ok());
        Self {
            client,
            session: field(&["session_id", "sessionId"]).unwrap_or_default(),
            parent_session: field(&["parent_agent_id"]),
            cwd: cwd.unwrap_or_default(),
            event,
        }
    }
}

fn command(payload: &Value, tool: Option<&str>) -> HookEvent {
    let input = payload.get("tool_input").unwrap_or(payload);
    let line = match &input["command"] {
        Value::String(line) => line.clone(),
        Value::Array(words) => quote(words.iter().map(Json::text)),
        _ => return HookEvent::Other,
    };
    let is_background = tool == Some("monitor")
        || input["mode"] == "async"
        || BACKGROUND_FLAGS.iter().any(|flag| input[flag] == true);
    HookEvent::Command {
        line,
        is_background,
    }
}
