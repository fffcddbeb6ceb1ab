//! The agent clients that dtool can guard, such as Claude Code and Codex.
//!
//! [`setup`] adds three things to a client's settings: dtool's MCP server, the shim on the PATH of the
//! client's shells, and a [`hook`] that denies commands which would bypass the shim. [`doctor`] checks
//! that the shim and the hook are in effect.

pub mod binary;
mod changes;
pub mod doctor;
mod document;
pub mod hook;
mod layers;
mod overrides;
mod own_objects;
mod patch;
mod receipt;
pub mod setup;
mod transaction;

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum AgentClient {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "copilot-cli")]
    Copilot,
    Cursor,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
    #[value(aliases = ["code", "vs-code"])]
    Vscode,
}

impl AgentClient {
    /// The name for messages. `Display` gives the one for command lines and file names.
    fn product_name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot CLI",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "OpenCode",
            Self::Vscode => "VS Code",
        }
    }

    /// The directory that holds the user's settings for this client.
    fn config_dir(self) -> PathBuf {
        let home = home_dir();
        let xdg_config = env_path("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        match self {
            Self::Claude => env_path("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")),
            Self::Codex => env_path("CODEX_HOME").unwrap_or(home.join(".codex")),
            Self::Copilot => env_path("COPILOT_HOME").unwrap_or(home.join(".copilot")),
            Self::Cursor => home.join(".cursor"),
            Self::Gemini => env_path("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"),
            Self::Opencode => xdg_config.join("opencode"),
            Self::Vscode if cfg!(target_os = "macos") => {
                home.join("Library/Application Support/Code/User")
            }
            Self::Vscode => xdg_config.join("Code/User"),
        }
    }

    fn config_file(self, name: &str) -> PathBuf {
        self.config_dir().join(name)
    }

    /// Whether the client has settings, or a program on the PATH. That program is never started.
    fn is_installed(self) -> bool {
        let programs: &[&str] = match self {
            Self::Cursor => &["cursor", "cursor-agent"],
            Self::Vscode => &["code"],
            _ => &[&self.to_string()],
        };
        let is_on_path = |program: &&str| which::which_global(program).is_ok();
        self.config_dir().exists()
            || (self == Self::Claude && claude_state_file().exists())
            || programs.iter().any(is_on_path)
    }
}

/// The file in which Claude Code lists its MCP servers.
fn claude_state_file() -> PathBuf {
    let dir = env_path("CLAUDE_CONFIG_DIR").unwrap_or_else(home_dir);
    dir.join(".claude.json")
}

fn home_dir() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// The path in an environment variable, or `None` if that is unset or empty.
fn env_path(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(value.into())
}
