//! Parses the JSON that a client sends to its hook. Each client has its own format, and all of them
//! become a [`HookRequest`].

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::Json;
use crate::frontend::clients::AgentClient;
use crate::syntax::bash::MAX_BASH_BYTES;
use crate::syntax::quote;

/// Enough for the longest line that dtool parses, with JSON's escapes and the other fields.
const MAX_PAYLOAD_BYTES: u64 = 2 * MAX_BASH_BYTES as u64;
/// The shell tools of VS Code's local agent. Its Copilot agent has those of Copilot CLI.
const VSCODE_SHELL_TOOLS: [&str; 2] = ["run_in_terminal", "runinterminal"];
/// The shell tools of the other clients. The tool must be checked, since VS Code calls a hook for every
/// tool, whatever the hook's matcher.
const SHELL_TOOLS: [&str; 6] = [
    "bash",
    "shell",
    "local_shell",
    "exec_command",
    "run_shell_command",
    "monitor",
];
/// The fields of a tool's input by which clients say that the command runs in the background.
const BACKGROUND_FIELDS: [&str; 4] = [
    "run_in_background",
    "is_background",
    "isBackground",
    "background",
];

pub struct HookRequest {
    /// The client that is calling. It may have found the hook in another client's settings.
    pub client: AgentClient,
    pub session_id: String,
    /// For a subagent that has a session of its own, the session of the agent that started it.
    pub parent_session_id: Option<String>,
    pub cwd: PathBuf,
    pub event: HookEvent,
}

pub enum HookEvent {
    SessionStart {
        /// The model's context still has what the hook told it before.
        is_resumed: bool,
    },
    /// Sent by dtool's extension for Copilot. While that process lives, the session's shells get the shim.
    ShellReady { extension_pid: i32 },
    /// The user has sent a prompt.
    Prompt,
    /// A shell command is about to run.
    Command { line: String, is_background: bool },
    /// Any other event, or a payload that cannot be parsed.
    Other,
}

impl HookRequest {
    /// `configured_client` is the client whose settings contain the hook. It counts as the caller unless
    /// the payload identifies another.
    pub fn read(input: impl Read, configured_client: AgentClient) -> Self {
        let payload = read_json(input);
        let event_name =
            text_field(&payload, &["hook_event_name", "hookEventName"]).unwrap_or_default();
        let tool = text_field(&payload, &["tool_name"]).map(|name| name.to_lowercase());
        let tool = tool.as_deref();

        let is_cursor =
            payload.get("cursor_version").is_some() || event_name == "beforeShellExecution";
        let client = if is_cursor {
            AgentClient::Cursor
        } else if tool.is_some_and(|tool| VSCODE_SHELL_TOOLS.contains(&tool)) {
            AgentClient::Vscode
        } else {
            configured_client
        };
        Self {
            client,
            session_id: text_field(&payload, &["session_id", "sessionId"]).unwrap_or_default(),
            parent_session_id: text_field(&payload, &["parent_agent_id"]),
            cwd: working_dir(&payload),
            event: parse_event(&payload, &event_name, tool),
        }
    }
}

/// Returns `null` if the input is not JSON. A byte order mark and invalid UTF-8 are tolerated.
fn read_json(input: impl Read) -> Value {
    let mut bytes = Vec::new();
    let _ = input.take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes);
    let (text, _encoding, _has_errors) = encoding_rs::UTF_8.decode(&bytes);
    serde_json::from_str(&text).unwrap_or_default()
}

/// The first of these fields that holds a non-empty string.
fn text_field(payload: &Value, names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| payload[name].as_str())
        .find(|value| !value.is_empty())
        .map(String::from)
}

fn working_dir(payload: &Value) -> PathBuf {
    text_field(payload, &["cwd"])
        .map(PathBuf::from)
        .or_else(|| payload["workspace_roots"][0].as_str().map(PathBuf::from))
        .or_else(|| std::env::current_dir().ok())
        .unwrap_or_default()
}

fn parse_event(payload: &Value, event_name: &str, tool: Option<&str>) -> HookEvent {
    match event_name {
        "SessionStart" | "sessionStart" => HookEvent::SessionStart {
            is_resumed: payload["source"] == "resume",
        },
        "UserPromptSubmit" | "userPromptSubmitted" | "beforeSubmitPrompt" | "BeforeAgent" => {
            HookEvent::Prompt
        }
        "ShellReady" => HookEvent::ShellReady {
            extension_pid: payload["extension_pid"].number().try_into().unwrap_or(0),
        },
        // Cursor and OpenCode name no tool, since they send only shell commands.
        _ if tool.is_none_or(is_shell_tool) => parse_command(payload, tool),
        _ => HookEvent::Other,
    }
}

fn is_shell_tool(tool: &str) -> bool {
    VSCODE_SHELL_TOOLS.contains(&tool) || SHELL_TOOLS.contains(&tool)
}

fn parse_command(payload: &Value, tool: Option<&str>) -> HookEvent {
    let input = payload.get("tool_input").unwrap_or(payload);
    let line = match &input["command"] {
        Value::String(line) => line.clone(),
        Value::Array(argv) => quote(argv.iter().map(Json::text)),
        _ => return HookEvent::Other,
    };
    let is_background = tool == Some("monitor")
        || input["mode"] == "async"
        || BACKGROUND_FIELDS.iter().any(|field| input[field] == true);
    HookEvent::Command {
        line,
        is_background,
    }
}
