//! The settings files of a client that apply in a directory: an administrator's, the project's and
//! the user's. Each file is a layer, and overrides the layers after it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::Document;
use super::{AgentClient, env_path};
use crate::base::{Result, can_be_project, repository_of};

/// Copilot CLI reads these too.
const CLAUDE_PROJECT_FILES: [&str; 2] = [".claude/settings.local.json", ".claude/settings.json"];

pub struct SettingsLayers {
    /// The highest precedence comes first.
    layers: Vec<Layer>,
}

struct Layer {
    file: PathBuf,
    document: Document,
}

/// A value, with the file that it comes from.
pub struct Setting<'a> {
    pub file: &'a Path,
    pub value: Value,
}

impl SettingsLayers {
    /// Loads the files that exist. Fails if one of them cannot be read or parsed.
    pub fn load(client: AgentClient, cwd: &Path) -> Result<Self> {
        let mut layers = Vec::new();
        for file in settings_files(client, cwd) {
            if file.is_file() {
                let document = Document::open(&file)?;
                layers.push(Layer { file, document });
            }
        }
        Ok(Self { layers })
    }

    /// The value in each layer that has one, in order of precedence.
    pub fn get_all<'a>(&'a self, path: &[&str]) -> impl Iterator<Item = Setting<'a>> {
        self.layers.iter().filter_map(move |layer| {
            let value = layer.document.get(path)?;
            Some(Setting {
                file: &layer.file,
                value,
            })
        })
    }

    /// The value that is in effect.
    pub fn get(&self, path: &[&str]) -> Option<Setting<'_>> {
        self.get_all(path).next()
    }
}

/// `cwd` and its ancestors up to the root of its repository, the nearest first. Outside a repository,
/// only `cwd`. Empty if `cwd` cannot be a project, like the home directory.
pub fn project_dirs(cwd: &Path) -> Vec<&Path> {
    let top = repository_of(cwd).unwrap_or(cwd);
    cwd.ancestors()
        .take_while(|dir| dir.starts_with(top) && can_be_project(dir))
        .collect()
}

/// Every file from which the client would read settings, in order of precedence.
fn settings_files(client: AgentClient, cwd: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let user_settings = client.config_file("settings.json");
    match client {
        AgentClient::Claude => {
            files.extend(claude_managed_files());
            files.extend(project_files(cwd, &CLAUDE_PROJECT_FILES));
            files.push(user_settings);
        }
        AgentClient::Codex => {
            let system_dir = system_root().join("etc/codex");
            files.push(system_dir.join("requirements.toml"));
            files.push(system_dir.join("managed_config.toml"));
            files.extend(project_files(cwd, &[".codex/config.toml"]));
            files.push(client.config_file("config.toml"));
            files.push(system_dir.join("config.toml"));
        }
        AgentClient::Copilot => {
            let names = [
                ".github/copilot/settings.local.json",
                ".github/copilot/settings.json",
            ];
            files.extend(project_files(cwd, &names));
            files.extend(project_files(cwd, &CLAUDE_PROJECT_FILES));
            files.push(user_settings);
        }
        AgentClient::Cursor => {}
        AgentClient::Gemini => {
            let system_settings = env_path("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
                .unwrap_or(system_config_dir("gemini-cli", "GeminiCli").join("settings.json"));
            let system_defaults = system_settings.with_file_name("system-defaults.json");
            files.push(system_settings);
            files.extend(project_files(cwd, &[".gemini/settings.json"]));
            files.push(user_settings);
            files.push(system_defaults);
        }
        AgentClient::Opencode => {
            let names = ["opencode.jsonc", "opencode.json"];
            let nested_names = [".opencode/opencode.jsonc", ".opencode/opencode.json"];
            let managed_dir = system_config_dir("opencode", "opencode");
            files.extend(names.map(|name| managed_dir.join(name)));
            files.extend(project_files(cwd, &nested_names));
            files.extend(project_files(cwd, &names));
            files.extend(env_path("OPENCODE_CONFIG"));
            files.extend(names.map(|name| client.config_file(name)));
        }
        AgentClient::Vscode => {
            files.extend(project_files(cwd, &[".vscode/settings.json"]));
            files.push(user_settings);
        }
    }
    files
}

/// The paths with these names in each of the [`project_dirs`].
fn project_files(cwd: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for dir in project_dirs(cwd) {
        files.extend(names.iter().map(|name| dir.join(name)));
    }
    files
}

/// `/`, except in tests, which set this variable so that they never read the machine's own settings.
fn system_root() -> PathBuf {
    env_path("DTOOL_SYSTEM_ROOT").unwrap_or("/".into())
}

/// The directory in which an administrator puts a client's settings.
fn system_config_dir(linux_name: &str, macos_name: &str) -> PathBuf {
    if cfg!(target_os = "macos") {
        system_root()
            .join("Library/Application Support")
            .join(macos_name)
    } else {
        system_root().join("etc").join(linux_name)
    }
}

/// An administrator's settings files for Claude Code, in order of precedence.
fn claude_managed_files() -> Vec<PathBuf> {
    let dir = system_config_dir("claude-code", "ClaudeCode");
    let mut files = Vec::new();
    if let Ok(drop_ins) = dir.join("managed-settings.d").read_dir() {
        let paths = drop_ins.flatten().map(|entry| entry.path());
        files.extend(paths.filter(|file| file.extension() == Some("json".as_ref())));
    }
    // A later name overrides an earlier one, and each overrides the main file.
    files.sort();
    files.reverse();
    files.push(dir.join("managed-settings.json"));
    files
}
