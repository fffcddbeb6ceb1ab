//! All files of a client's settings that apply in a folder: the user's, the project's and an administrator's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::Document;
use super::{AgentClient, path_in};
use crate::base::Result;
use crate::session::is_project;

/// In order of precedence, the strongest first.
pub struct SettingsLayers(Vec<(PathBuf, Document)>);

/// A value, with the file that it comes from.
pub struct Setting<'a> {
    pub file: &'a Path,
    pub value: Value,
}

impl SettingsLayers {
    pub fn load(client: AgentClient, cwd: &Path) -> Result<Self> {
        let mut layers = Vec::new();
        for file in files(client, cwd) {
            if file.is_file() {
                let document = Document::open(&file)?;
                layers.push((file, document));
            }
        }
        Ok(Self(layers))
    }

    /// The value in each layer that has one, the strongest first.
    pub fn all<'a>(&'a self, path: &[&str]) -> impl Iterator<Item = Setting<'a>> {
        self.0.iter().filter_map(move |(file, document)| {
            let value = document.get(path)?;
            Some(Setting { file, value })
        })
    }

    /// The value that is in force.
    pub fn get(&self, path: &[&str]) -> Option<Setting<'_>> {
        self.all(path).next()
    }
}

/// `cwd` and the folders above it within its repository, the nearest first. Outside a repository, `cwd` alone.
pub fn project_folders(cwd: &Path) -> Vec<&Path> {
    let above = cwd.ancestors().take_while(|folder| is_project(folder));
    let mut folders = Vec::from_iter(above);
    let top = folders
        .iter()
        .position(|folder| folder.join(".git").exists());
    folders.truncate(top.unwrap_or(0) + 1);
    folders
}

fn files(client: AgentClient, cwd: &Path) -> Vec<PathBuf> {
    let in_project = |names: &[&str]| {
        let mut files = Vec::new();
        for folder in project_folders(cwd) {
            files.extend(names.iter().map(|name| folder.join(name)));
        }
        files
    };
    let claudes_project_files = [".claude/settings.local.json", ".claude/settings.json"];
    let user_settings = vec![client.file("settings.json")];
    let groups = match client {
        AgentClient::Claude => vec![
            claudes_managed_files(),
            in_project(&claudes_project_files),
            user_settings,
        ],
        AgentClient::Codex => {
            let system = system_root().join("etc/codex");
            vec![
                vec![
                    system.join("requirements.toml"),
                    system.join("managed_config.toml"),
                ],
                in_project(&[".codex/config.toml"]),
                vec![client.file("config.toml"), system.join("config.toml")],
            ]
        }
        AgentClient::Copilot => vec![
            in_project(&[
                ".github/copilot/settings.local.json",
                ".github/copilot/settings.json",
            ]),
            in_project(&claudes_project_files),
            user_settings,
        ],
        AgentClient::Cursor => Vec::new(),
        AgentClient::Gemini => {
            let system = path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
                .unwrap_or(system_folder("gemini-cli", "GeminiCli").join("settings.json"));
            let defaults = system.with_file_name("system-defaults.json");
            vec![
                vec![system],
                in_project(&[".gemini/settings.json"]),
                user_settings,
                vec![defaults],
            ]
        }
        AgentClient::Opencode => {
            let names = ["opencode.jsonc", "opencode.json"];
            let managed = system_folder("opencode", "opencode");
            vec![
                names.map(|name| managed.join(name)).into(),
                in_project(&[".opencode/opencode.jsonc", ".opencode/opencode.json"]),
                in_project(&names),
                Vec::from_iter(path_in("OPENCODE_CONFIG")),
                names.map(|name| client.file(name)).into(),
            ]
        }
        AgentClient::Vscode => vec![in_project(&[".vscode/settings.json"]), user_settings],
    };
    groups.concat()
}

/// The tests set this variable, and so never read the machine's own settings.
fn system_root() -> PathBuf {
    path_in("DTOOL_SYSTEM_ROOT").unwrap_or("/".into())
}

/// Where an administrator keeps a client's settings.
fn system_folder(on_linux: &str, on_macos: &str) -> PathBuf {
    if cfg!(target_os = "macos") {
        system_root()
            .join("Library/Application Support")
            .join(on_macos)
    } else {
        system_root().join("etc").join(on_linux)
    }
}

fn claudes_managed_files() -> Vec<PathBuf> {
    let folder = system_folder("claude-code", "ClaudeCode");
    let parts = folder.join("managed-settings.d").read_dir();
    let parts = parts
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files = Vec::from_iter(parts.filter(|file| file.extension() == Some("json".as_ref())));
    // A later name overrides an earlier one, and each overrides the main file.
    files.sort_by(|one, other| other.cmp(one));
    files.push(folder.join("managed-settings.json"));
    files
}
