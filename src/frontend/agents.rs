//! Detects from the environment whether this process runs in an agent client's shell, where a model
//! types the commands and reads their output.

use std::time::Duration;

/// Clients end a shell command after two minutes, unless they are known to wait longer.
const DEFAULT_WAIT: Duration = Duration::from_secs(100);

/// A variable that a client sets for its agent's commands, and not for the user's own terminal.
struct AgentVariable {
    name: &'static str,
    /// What messages call the client.
    client: &'static str,
}

impl AgentVariable {
    const fn new(name: &'static str, client: &'static str) -> Self {
        Self { name, client }
    }
}

/// The first of these that is set names the client.
const AGENT_VARIABLES: [AgentVariable; 12] = [
    AgentVariable::new("CLAUDE_CODE_CHILD_SESSION", "Claude Code"),
    AgentVariable::new("CODEX_THREAD_ID", "Codex"),
    AgentVariable::new("CODEX_CI", "Codex"),
    AgentVariable::new("CODEX_SANDBOX", "Codex"),
    AgentVariable::new("CODEX_SANDBOX_NETWORK_DISABLED", "Codex"),
    AgentVariable::new("GEMINI_CLI", "Gemini CLI"),
    AgentVariable::new("OPENCODE", "OpenCode"),
    AgentVariable::new("CURSOR_AGENT", "Cursor's agent"),
    AgentVariable::new("COPILOT_AGENT", "VS Code's agent"),
    AgentVariable::new("COPILOT_CLI", "Copilot CLI"),
    AgentVariable::new("AI_AGENT", "an agent"),
    AgentVariable::new(LEGACY_CLAUDE_VARIABLE, "Claude Code"),
];

/// The only such variable that Claude Code sets before version 2.1.172. Its editor extensions also set
/// it in the user's own terminals, so it is ignored there.
const LEGACY_CLAUDE_VARIABLE: &str = "CLAUDECODE";

/// The variable, and its value, by which each editor identifies its built-in terminal.
const EDITOR_TERMINALS: [(&str, &str); 2] = [
    ("TERM_PROGRAM", "vscode"),
    ("TERMINAL_EMULATOR", "JetBrains-JediTerm"),
];

/// The names of the agent variables that are set. If a shell has a name that the shell above it lacks,
/// another client was started between the two.
pub fn agent_variables_in_environment() -> Vec<String> {
    AGENT_VARIABLES
        .iter()
        .filter(|variable| std::env::var_os(variable.name).is_some())
        .map(|variable| variable.name.to_owned())
        .collect()
}

/// The name of the client whose agent started this process, or `None` if no agent did.
pub fn agent_client() -> Option<&'static str> {
    let value_of = |name: &str| std::env::var_os(name).unwrap_or_default();
    let is_in_editor = EDITOR_TERMINALS
        .iter()
        .any(|(name, editor)| value_of(name) == *editor);
    AGENT_VARIABLES
        .iter()
        .filter(|variable| !(is_in_editor && variable.name == LEGACY_CLAUDE_VARIABLE))
        .find(|variable| !value_of(variable.name).is_empty())
        .map(|variable| variable.client)
}

/// How long a command in the agent's shell can wait for the user, and still finish before its client ends it.
pub fn longest_wait() -> Duration {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set("CODEX_THREAD_ID") {
        // Codex polls a command that outlasts its call.
        Duration::from_mins(9)
    } else if is_set("GEMINI_CLI") {
        // Gemini CLI ends a command after five minutes of silence.
        Duration::from_secs(280)
    } else {
        DEFAULT_WAIT
    }
}
