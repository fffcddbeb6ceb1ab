//! Finds the settings, in any layer, that turn off the hook or the shim which `dtool setup` installed.

use std::path::{Path, PathBuf};

use serde_json::Value;
use wildmatch::WildMatch;

use super::AgentClient;
use super::changes::VSCODE_TERMINAL_PROFILE;
use super::document::Document;
use super::layers::{Setting, SettingsLayers};
use crate::base::{Json, Result, can_be_project};
use crate::frontend::shim::directory::provides_shim;

/// What turns each part off, worded for a message, such as `disableAllHooks in FILE`. `None` means that
/// the part is on.
#[derive(Default)]
pub struct Overrides {
    pub hook: Option<String>,
    pub shim: Option<String>,
}

impl Overrides {
    /// Examines the settings that apply in `cwd`. Fails if one of their files cannot be read or parsed.
    pub fn find(client: AgentClient, cwd: &Path) -> Result<Self> {
        let layers = SettingsLayers::load(client, cwd)?;
        Ok(match client {
            AgentClient::Claude => claude_overrides(&layers),
            AgentClient::Codex => codex_overrides(&layers),
            AgentClient::Copilot => copilot_overrides(&layers),
            AgentClient::Cursor => Self::default(),
            AgentClient::Gemini => gemini_overrides(&layers, cwd)?,
            AgentClient::Opencode => opencode_overrides(&layers),
            AgentClient::Vscode => vscode_overrides(&layers),
        })
    }
}

fn claude_overrides(layers: &SettingsLayers) -> Overrides {
    let hook = find_value(layers, &["disableAllHooks"], true)
        .or_else(|| find_value(layers, &["allowManagedHooksOnly"], true));
    if hook.is_none() {
        // The hook gives each session the shim, whatever the variables say.
        return Overrides::default();
    }
    Overrides {
        hook,
        shim: find_variable_without_shim(layers, &["env"]),
    }
}

fn codex_overrides(layers: &SettingsLayers) -> Overrides {
    Overrides {
        hook: find_value(layers, &["features", "hooks"], false)
            .or_else(|| find_value(layers, &["allow_managed_hooks_only"], true)),
        shim: find_variable_without_shim(layers, &["shell_environment_policy", "set"])
            .or_else(|| find_codex_allowlist_without_shim(layers)),
    }
}

/// Describes Codex's list of allowed variables, if it drops one that the shim needs.
fn find_codex_allowlist_without_shim(layers: &SettingsLayers) -> Option<String> {
    let path = ["shell_environment_policy", "include_only"];
    let allowlist = layers.get(&path)?;
    let patterns: Vec<WildMatch> = allowlist
        .value
        .items()
        .map(|pattern| WildMatch::new_case_insensitive(&pattern.text()))
        .collect();
    let is_allowed = |name| patterns.iter().any(|pattern| pattern.matches(name));
    if patterns.is_empty() || ["BASH_ENV", "ZDOTDIR", "SHLVL"].into_iter().all(is_allowed) {
        return None;
    }
    Some(describe_setting(&path, &allowlist))
}

fn copilot_overrides(layers: &SettingsLayers) -> Overrides {
    let is_dtool_extension = |name: &str| name == "dtool" || name == "user:dtool";
    Overrides {
        hook: find_value(layers, &["disableAllHooks"], true),
        shim: find_value(layers, &["enabledFeatureFlags", "EXTENSIONS"], false)
            .or_else(|| find_value(layers, &["extensions", "mode"], "disabled"))
            .or_else(|| {
                find_list_entry(
                    layers,
                    &["extensions", "disabledExtensions"],
                    is_dtool_extension,
                )
            }),
    }
}

fn gemini_overrides(layers: &SettingsLayers, cwd: &Path) -> Result<Overrides> {
    let is_dtool_hook = |command: &str| command.ends_with(" hook gemini");
    let hook = find_value(layers, &["hooksConfig", "enabled"], false)
        .or_else(|| find_list_entry(layers, &["hooksConfig", "disabled"], is_dtool_hook));

    let mut shim = None;
    if let Some(file) = gemini_project_env_file(layers, cwd) {
        let script = Document::open(&file)?
            .get(&["BASH_ENV"])
            .unwrap_or_default();
        if !provides_shim(script.text().as_ref()) {
            shim = Some(format!(
                "{}, which is read in place of the user's .env,",
                file.display()
            ));
        }
    }
    Ok(Overrides { hook, shim })
}

/// The project's `.env` file, if Gemini CLI would read one. It reads only the first that it finds, and
/// then not the user's.
fn gemini_project_env_file(layers: &SettingsLayers, cwd: &Path) -> Option<PathBuf> {
    let ignores_plain_env = find_value(layers, &["advanced", "ignoreLocalEnv"], true).is_some();
    let mut candidates = Vec::new();
    for dir in cwd.ancestors().take_while(|dir| can_be_project(dir)) {
        candidates.push(dir.join(".gemini/.env"));
        if !ignores_plain_env {
            candidates.push(dir.join(".env"));
        }
    }
    candidates.into_iter().find(|file| file.is_file())
}

/// One plugin provides both the hook and the shim, so they are off together.
fn opencode_overrides(layers: &SettingsLayers) -> Overrides {
    // An entry that starts with `-` is a pattern for plugins to turn off.
    let disables_dtool = |entry: &str| {
        let pattern = entry.strip_prefix('-');
        pattern.is_some_and(|pattern| WildMatch::new(pattern).matches("dtool"))
    };
    let mut cause = find_list_entry(layers, &["plugins"], disables_dtool)
        .or_else(|| find_list_entry(layers, &["plugin"], disables_dtool));
    let is_pure = std::env::var("OPENCODE_PURE").is_ok_and(|value| value == "1" || value == "true");
    if cause.is_none() && is_pure {
        cause = Some("the variable OPENCODE_PURE".into());
    }
    Overrides {
        hook: cause.clone(),
        shim: cause,
    }
}

fn vscode_overrides(layers: &SettingsLayers) -> Overrides {
    let copilot_hooks = ["chat.hookFilesLocations", "~/.copilot/hooks"];
    Overrides {
        hook: find_value(layers, &["chat.useHooks"], false)
            .or_else(|| find_value(layers, &copilot_hooks, false)),
        shim: find_script_without_shim(layers, &[VSCODE_TERMINAL_PROFILE], "/path"),
    }
}

fn describe_setting(path: &[&str], setting: &Setting<'_>) -> String {
    format!("{} in {}", path.join("."), setting.file.display())
}

/// Describes the setting at `path`, if the value in effect is `value`.
fn find_value(layers: &SettingsLayers, path: &[&str], value: impl Into<Value>) -> Option<String> {
    let setting = layers.get(path)?;
    (setting.value == value.into()).then(|| describe_setting(path, &setting))
}

/// Describes the list at `path`, if it has a matching entry. Clients merge such lists, so every layer counts.
fn find_list_entry(
    layers: &SettingsLayers,
    path: &[&str],
    matches: fn(&str) -> bool,
) -> Option<String> {
    let setting = layers
        .get_all(path)
        .find(|list| list.value.items().any(|entry| matches(&entry.text())))?;
    Some(describe_setting(path, &setting))
}

/// Describes the setting at `path`, if it is missing or names a script that does not provide the shim.
/// `json_pointer` locates the script's path within the setting's value.
fn find_script_without_shim(
    layers: &SettingsLayers,
    path: &[&str],
    json_pointer: &str,
) -> Option<String> {
    let Some(setting) = layers.get(path) else {
        return Some(format!("the lack of {}", path.join(".")));
    };
    let script = setting
        .value
        .pointer(json_pointer)
        .map(Json::text)
        .unwrap_or_default();
    if provides_shim(script.as_ref()) {
        return None;
    }
    Some(describe_setting(path, &setting))
}

/// Describes the variable in `table` that would start a shell without the shim. bash runs the script in
/// `BASH_ENV`, and zsh the `.zshenv` in `ZDOTDIR`.
fn find_variable_without_shim(layers: &SettingsLayers, table: &[&str]) -> Option<String> {
    let bash_env_path = [table, &["BASH_ENV"]].concat();
    if let Some(cause) = find_script_without_shim(layers, &bash_env_path, "") {
        return Some(cause);
    }
    let zdotdir_path = [table, &["ZDOTDIR"]].concat();
    let zdotdir = layers.get(&zdotdir_path)?;
    if provides_shim(&Path::new(&zdotdir.value.text()).join(".zshenv")) {
        return None;
    }
    Some(describe_setting(&zdotdir_path, &zdotdir))
}
