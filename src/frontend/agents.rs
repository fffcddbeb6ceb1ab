//! Whether this process runs under an agent client's shell, where a model reads and types.

/// Variables that a client sets for its agent's commands, and not for a person's own terminal.
const MARKS: [(&str, &str); 12] = [
    ("CLAUDE_CODE_CHILD_SESSION", "Claude Code"),
    ("CODEX_THREAD_ID", "Codex"),
    ("CODEX_CI", "Codex"),
    ("CODEX_SANDBOX", "Codex"),
    ("CODEX_SANDBOX_NETWORK_DISABLED", "Codex"),
    ("GEMINI_CLI", "Gemini CLI"),
    ("OPENCODE", "OpenCode"),
    ("CURSOR_AGENT", "Cursor's agent"),
    ("COPILOT_AGENT", "VS Code's agent"),
    ("COPILOT_CLI", "Copilot CLI"),
    ("AI_AGENT", "an agent"),
    (ALSO_IN_EDITORS, "Claude Code"),
];
/// Claude Code's only mark before 2.1.172. Its extensions set it in the editor's own terminals too.
const ALSO_IN_EDITORS: &str = "CLAUDECODE";
const EDITOR_TERMINALS: [(&str, &str); 2] = [
    ("TERM_PROGRAM", "vscode"),
    ("TERMINAL_EMULATOR", "JetBrains-JediTerm"),
];

/// Grows when one more client comes between a shell and those below it.
pub fn marks() -> Vec<String> {
    let names = MARKS.iter().map(|(name, _)| String::from(*name));
    names
        .filter(|name| std::env::var_os(name).is_some())
        .collect()
}

/// The name of the client, if any.
pub fn agent_client() -> Option<&'static str> {
    let value = |name| std::env::var_os(name).unwrap_or_default();
    let is_in_an_editor = EDITOR_TERMINALS
        .iter()
        .any(|(name, editor)| value(name) == *editor);
    let mut marks = MARKS
        .iter()
        .filter(|(name, _)| !(is_in_an_editor && *name == ALSO_IN_EDITORS));
    marks
        .find(|(name, _)| !value(name).is_empty())
        .map(|(_, client)| *client)
}
