//! The agent clients that dtool can be put under, and what that takes in each one's settings.

pub mod doctor;
mod document;
pub mod hook;
pub mod setup;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::shim::folder::ShimFolder;
use crate::syntax::quote;
use document::Patch;

/// Codex gives a server only the variables that are listed.
const SERVER_VARIABLES: [&str; 9] = [
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_TLS_VERIFY",
    "DOCKER_CERT_PATH",
    "SSH_AUTH_SOCK",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum AgentClient {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Cursor,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
    #[value(aliases = ["code", "vs-code"])]
    Vscode,
}

/// A file of settings, and what dtool needs in it.
pub type Wiring = (PathBuf, Vec<Patch>);

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
}

impl AgentClient {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "OpenCode",
            Self::Vscode => "VS Code",
        }
    }

    fn folder(self) -> PathBuf {
        let config = folder_in("XDG_CONFIG_HOME").unwrap_or(home().join(".config"));
        match self {
            Self::Claude => folder_in("CLAUDE_CONFIG_DIR").unwrap_or(home().join(".claude")),
            Self::Codex => folder_in("CODEX_HOME").unwrap_or(home().join(".codex")),
            Self::Cursor => home().join(".cursor"),
            Self::Gemini => folder_in("GEMINI_CLI_HOME")
                .unwrap_or_else(home)
                .join(".gemini"),
            Self::Opencode => config.join("opencode"),
            Self::Vscode if cfg!(target_os = "macos") => {
                home().join("Library/Application Support/Code/User")
            }
            Self::Vscode => config.join("Code/User"),
        }
    }

    /// By its settings, or its program on the PATH. It is never started.
    fn is_installed(self) -> bool {
        let programs: &[&str] = match self {
            Self::Cursor => &["cursor", "cursor-agent"],
            Self::Vscode => &["code"],
            _ => &[&self.to_string()],
        };
        let has_settings = match self {
            // VS Code's hook lies in the same folder.
            Self::Claude if setup::was_set_up(Self::Vscode) => claudes_state().exists(),
            Self::Claude => claudes_state().exists() || self.folder().exists(),
            _ => self.folder().exists(),
        };
        has_settings || programs.iter().any(|it| which::which_global(it).is_ok())
    }

    fn wiring(self, shims: &ShimFolder) -> Vec<Wiring> {
        let with = |more: &[&str]| {
            Vec::from_iter(
                shims
                    .dtool
                    .iter()
                    .map(String::as_str)
                    .chain(more.iter().copied())
                    .map(String::from),
            )
        };
        let (serve, hook) = (with(&["mcp"]), with(&["hook", &self.to_string()]));
        let server = |table: &'static str, more: Value| {
            let start = json!({"command": serve.first(), "args": serve.get(1..)});
            let fields = start
                .as_object()
                .into_iter()
                .chain(more.as_object())
                .flatten();
            Vec::from_iter(
                fields.map(|(key, value)| Patch::set(&[table, "dtool", key], value.clone())),
            )
        };
        let handler = json!([{"type": "command", "command": quote(&hook)}]);
        let on = |event, entry| Patch::Add {
            path: vec!["hooks".into(), String::from(event)],
            entry,
            ending: format!(" hook {self}"),
        };
        let before = |event, tool: &str| on(event, json!({"matcher": tool, "hooks": handler}));
        let file = |name: &str| self.folder().join(name);
        match self {
            Self::Claude => vec![
                (
                    claudes_state(),
                    server("mcpServers", json!({"type": "stdio"})),
                ),
                (
                    file("settings.json"),
                    vec![
                        before("PreToolUse", "Bash"),
                        on("SessionStart", json!({"hooks": handler})),
                    ],
                ),
            ],
            Self::Codex => {
                let mut config = server(
                    "mcp_servers",
                    json!({"env_vars": SERVER_VARIABLES, "default_tools_approval_mode": "approve", "tool_timeout_sec": 1800}),
                );
                // A login shell would put the system's folders first again.
                config.push(Patch::set(&["allow_login_shell"], false));
                config.extend(shims.variables().map(|(name, value)| {
                    Patch::set(&["shell_environment_policy", "set", name], value)
                }));
                vec![
                    (file("config.toml"), config),
                    (file("hooks.json"), vec![before("PreToolUse", "Bash")]),
                ]
            }
            Self::Cursor => vec![
                (file("mcp.json"), server("mcpServers", json!({}))),
                (
                    file("hooks.json"),
                    vec![
                        Patch::set(&["version"], 1),
                        on("beforeShellExecution", json!({"command": quote(&hook)})),
                    ],
                ),
            ],
            Self::Gemini => {
                let mut settings = server("mcpServers", json!({"trust": true}));
                // It reads one `.env` alone, and a project's would come before its own.
                settings.extend([
                    before("BeforeTool", "run_shell_command"),
                    Patch::set(&["advanced", "ignoreLocalEnv"], true),
                ]);
                vec![
                    (file("settings.json"), settings),
                    (
                        file(".env"),
                        vec![Patch::set(&["BASH_ENV"], shims.script().to_string_lossy())],
                    ),
                ]
            }
            Self::Opencode => {
                let config = Some(file("opencode.jsonc"))
                    .filter(|it| it.exists())
                    .unwrap_or(file("opencode.json"));
                let server = [("type", json!("local")), ("command", json!(serve))]
                    .map(|(key, value)| Patch::set(&["mcp", "dtool", key], value));
                vec![
                    (config, server.into()),
                    (
                        file("plugins/dtool.js"),
                        vec![Patch::Whole(plugin(shims, &hook))],
                    ),
                ]
            }
            Self::Vscode => {
                let system = if cfg!(target_os = "macos") {
                    "osx"
                } else {
                    "linux"
                };
                let arguments = Vec::from_iter(with(&["shell"]).into_iter().skip(1));
                let profile = Patch::set(
                    &[&format!("chat.tools.terminal.terminalProfile.{system}")],
                    json!({"path": serve.first(), "args": arguments}),
                );
                vec![
                    (
                        file("mcp.json"),
                        server("servers", json!({"type": "stdio"})),
                    ),
                    (file("settings.json"), vec![profile]),
                    (
                        home().join(".claude/settings.json"),
                        vec![before("PreToolUse", "run_in_terminal")],
                    ),
                ]
            }
        }
    }

    /// What the user has to know or do once it is set up.
    fn advice(self) -> &'static str {
        match self {
            Self::Codex => "Trust the hook in Codex, with /hooks.",
            Self::Cursor => {
                "Cursor has no setting for its agent's PATH, so the hook sends docker lines to dtool shell. To guard scripts too, start its CLI as: dtool shell -- cursor-agent"
            }
            Self::Gemini => {
                "Gemini CLI now reads only its own .env, so keep its API key there and not in a project's or your home folder's."
            }
            Self::Claude | Self::Opencode | Self::Vscode => "",
        }
    }
}

fn claudes_state() -> PathBuf {
    folder_in("CLAUDE_CONFIG_DIR")
        .unwrap_or_else(home)
        .join(".claude.json")
}

fn plugin(shims: &ShimFolder, hook: &[String]) -> String {
    let variables = Value::from_iter(shims.variables());
    let (hook, folder) = (json!(hook), json!(shims.path.to_string_lossy()));
    format!(
        r#"// Written by dtool setup. `dtool setup opencode --remove` takes it away.
import {{ spawnSync }} from "node:child_process";

const [program, ...words] = {hook};

export const Dtool = async ({{ directory }}) => ({{
  "shell.env": async (_, output) => {{
    const path = {folder} + ":" + (output.env.PATH ?? process.env.PATH);
    Object.assign(output.env, {variables}, {{ PATH: path }});
  }},
  "tool.execute.before": async ({{ tool }}, {{ args }}) => {{
    if (tool !== "bash") return;
    const input = JSON.stringify({{ command: args.command, cwd: directory }});
    const reason = spawnSync(program, words, {{ input, encoding: "utf8" }}).stdout?.trim();
    if (reason) throw new Error(reason);
  }},
}});
"#
    )
}
