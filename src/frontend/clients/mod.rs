//! The agent clients that dtool can guard: their setup, their hook, and the check of both.

pub mod binary;
mod changes;
pub mod doctor;
mod document;
pub mod hook;
mod layers;
mod overrides;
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

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(value.into())
}

impl AgentClient {
    pub fn name(self) -> &'static str {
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

    /// The folder of the user's settings.
    fn folder(self) -> PathBuf {
        let config = path_in("XDG_CONFIG_HOME").unwrap_or(home().join(".config"));
        match self {
            Self::Claude => path_in("CLAUDE_CONFIG_DIR").unwrap_or(home().join(".claude")),
            Self::Codex => path_in("CODEX_HOME").unwrap_or(home().join(".codex")),
            Self::Copilot => path_in("COPILOT_HOME").unwrap_or(home().join(".copilot")),
            Self::Cursor => home().join(".cursor"),
            Self::Gemini => path_in("GEMINI_CLI_HOME")
                .unwrap_or_else(home)
                .join(".gemini"),
            Self::Opencode => config.join("opencode"),
            Self::Vscode if cfg!(target_os = "macos") => {
                home().join("Library/Application Support/Code/User")
            }
            Self::Vscode => config.join("Code/User"),
        }
    }

    fn file(self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// By its settings, or its program on the PATH. It is never started.
    fn is_installed(self) -> bool {
        let programs: &[&str] = match self {
            Self::Cursor => &["cursor", "cursor-agent"],
            Self::Vscode => &["code"],
            _ => &[&self.to_string()],
        };
        let is_on_path = |program: &&str| which::which_global(program).is_ok();
        self.folder().exists()
            || self == Self::Claude && claudes_state().exists()
            || programs.iter().any(is_on_path)
    }
}

/// The file in which Claude Code lists its MCP servers.
fn claudes_state() -> PathBuf {
    let folder = path_in("CLAUDE_CONFIG_DIR").unwrap_or_else(home);
    folder.join(".claude.json")
}
