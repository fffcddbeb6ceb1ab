//! The files in a project that programs on the host obey. Whoever writes one can run code there.

use std::path::Path;

/// Those of git and its hook managers, of dtool, and of agent clients and editors.
pub const HOST_SETTINGS: [&str; 22] = [
    ".git",
    ".githooks",
    ".husky",
    ".dtool.toml",
    ".envrc",
    ".mcp.json",
    ".claude",
    ".claude.json",
    ".codex",
    ".agents",
    ".cursor",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".vscode",
    ".github",
    ".windsurf",
    ".zed",
    ".continue",
    ".kiro",
    ".roo",
];

/// Letter case is ignored, as some file systems ignore it.
pub fn is_host_setting(path: &Path) -> bool {
    path.iter().any(|part| {
        HOST_SETTINGS
            .iter()
            .any(|name| part.eq_ignore_ascii_case(name))
    })
}
