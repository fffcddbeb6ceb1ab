//! The files in a project that configure programs on the host. Whoever can write one of them can run
//! code on the host.

use std::path::Path;

/// The settings of git and its hook managers, of dtool, and of agent clients and editors.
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

/// Whether any component of `path` is one of [`HOST_SETTINGS`]. Case is ignored, since some file
/// systems ignore it.
pub fn is_host_setting(path: &Path) -> bool {
    path.iter().any(|component| {
        HOST_SETTINGS
            .iter()
            .any(|name| component.eq_ignore_ascii_case(name))
    })
}
