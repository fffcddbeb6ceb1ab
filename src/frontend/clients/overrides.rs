//! Settings, in any layer, that turn off what `dtool setup` has put in place.

use std::path::Path;

use serde_json::Value;
use wildmatch::WildMatch;

use super::AgentClient;
use super::changes::TERMINAL_PROFILE;
use super::document::Document;
use super::layers::{Setting, SettingsLayers};
use crate::base::{Json, Result};
use crate::frontend::shim::directory::provides_shim;
use crate::session::is_project;

/// For each part that is off, what causes that, such as `disableAllHooks in FILE`.
#[derive(Default)]
pub struct Overrides {
    pub hook: Option<String>,
    pub shim: Option<String>,
}

impl Overrides {
    pub fn find(client: AgentClient, cwd: &Path) -> Result<Self> {
        let layers = SettingsLayers::load(client, cwd)?;
        Ok(match client {
            AgentClient::Claude => claude(&layers),
            AgentClient::Codex => codex(&layers),
            AgentClient::Copilot => copilot(&layers),
            AgentClient::Cursor => Self::default(),
            AgentClient::Gemini => gemini(&layers, cwd)?,
            AgentClient::Opencode => opencode(&layers),
            AgentClient::Vscode => vscode(&layers),
        })
    }
}

fn describe(path: &[&str], setting: &Setting<'_>) -> String {
    format!("{} in {}", path.join("."), setting.file.display())
}

/// Names the setting, if the value in force is this one.
fn set_to(layers: &SettingsLayers, path: &[&str], value: impl Into<Value>) -> Option<String> {
    let setting = layers.get(path)?;
    (setting.value == value.into()).then(|| describe(path, &setting))
}

/// Names the setting, if it has a matching entry in any layer. Clients add such lists up.
fn lists(layers: &SettingsLayers, path: &[&str], matches: fn(&str) -> bool) -> Option<String> {
    let mut settings = layers.all(path);
    let setting = settings.find(|list| list.value.items().any(|entry| matches(&entry.text())))?;
    Some(describe(path, &setting))
}

/// Names the setting that should lead to the shim, if it does not. `field` is a JSON pointer into its value.
fn lacks_shim(layers: &SettingsLayers, path: &[&str], field: &str) -> Option<String> {
    let Some(setting) = layers.get(path) else {
        return Some(format!("the lack of {}", path.join(".")));
    };
    let file = setting
        .value
        .pointer(field)
        .map(Json::text)
        .unwrap_or_default();
    (!provides_shim(file.as_ref())).then(|| describe(path, &setting))
}

/// bash starts from `BASH_ENV`, and zsh from a file in `ZDOTDIR`.
fn variables_lack_shim(layers: &SettingsLayers, table: &[&str]) -> Option<String> {
    let zsh = [table, &["ZDOTDIR"]].concat();
    let has_zsh_file =
        |setting: &Setting<'_>| provides_shim(&Path::new(&setting.value.text()).join(".zshenv"));
    lacks_shim(layers, &[table, &["BASH_ENV"]].concat(), "").or_else(|| {
        let setting = layers.get(&zsh).filter(|setting| !has_zsh_file(setting))?;
        Some(describe(&zsh, &setting))
    })
}

fn claude(layers: &SettingsLayers) -> Overrides {
    let hook = set_to(layers, &["disableAllHooks"], true)
        .or_else(|| set_to(layers, &["allowManagedHooksOnly"], true));
    // While it runs, the hook gives each session the shim, whatever the variables say.
    let shim = hook.as_ref().and(variables_lack_shim(layers, &["env"]));
    Overrides { hook, shim }
}

fn codex(layers: &SettingsLayers) -> Overrides {
    let include_only = ["shell_environment_policy", "include_only"];
    let drops_variables = |list: &Setting<'_>| {
        let patterns = list.value.items();
        let patterns = patterns.map(|pattern| WildMatch::new_case_insensitive(&pattern.text()));
        let patterns = Vec::from_iter(patterns);
        let is_kept = |name| patterns.iter().any(|pattern| pattern.matches(name));
        let keeps_all = ["BASH_ENV", "ZDOTDIR", "SHLVL"].into_iter().all(is_kept);
        !patterns.is_empty() && !keeps_all
    };
    let filter = layers.get(&include_only).filter(drops_variables);
    Overrides {
        hook: set_to(layers, &["features", "hooks"], false)
            .or_else(|| set_to(layers, &["allow_managed_hooks_only"], true)),
        shim: variables_lack_shim(layers, &["shell_environment_policy", "set"])
            .or_else(|| filter.map(|list| describe(&include_only, &list))),
    }
}

fn copilot(layers: &SettingsLayers) -> Overrides {
    let is_ours = |name: &str| name == "dtool" || name == "user:dtool";
    Overrides {
        hook: set_to(layers, &["disableAllHooks"], true),
        shim: set_to(layers, &["enabledFeatureFlags", "EXTENSIONS"], false)
            .or_else(|| set_to(layers, &["extensions", "mode"], "disabled"))
            .or_else(|| lists(layers, &["extensions", "disabledExtensions"], is_ours)),
    }
}

fn gemini(layers: &SettingsLayers, cwd: &Path) -> Result<Overrides> {
    let is_ours = |command: &str| command.ends_with(" hook gemini");
    let hook = set_to(layers, &["hooksConfig", "enabled"], false)
        .or_else(|| lists(layers, &["hooksConfig", "disabled"], is_ours));

    // It reads only the first of these files that exists.
    let reads_plain_env = set_to(layers, &["advanced", "ignoreLocalEnv"], true).is_none();
    let mut files = Vec::new();
    for folder in cwd.ancestors().take_while(|folder| is_project(folder)) {
        files.push(folder.join(".gemini/.env"));
        files.extend(reads_plain_env.then(|| folder.join(".env")));
    }
    let mut shim = None;
    if let Some(file) = files.iter().find(|file| file.is_file()) {
        let script = Document::open(file)?.get(&["BASH_ENV"]).unwrap_or_default();
        if !provides_shim(script.text().as_ref()) {
            shim = Some(format!(
                "{}, which is read in place of the user's .env,",
                file.display()
            ));
        }
    }
    Ok(Overrides { hook, shim })
}

/// One plugin brings both parts. An entry that starts with `-` turns plugins off.
fn opencode(layers: &SettingsLayers) -> Overrides {
    let disables = |entry: &str| {
        let pattern = entry.strip_prefix('-');
        pattern.is_some_and(|pattern| WildMatch::new(pattern).matches("dtool"))
    };
    let is_pure = std::env::var("OPENCODE_PURE").is_ok_and(|value| value == "1" || value == "true");
    let cause = lists(layers, &["plugins"], disables)
        .or_else(|| lists(layers, &["plugin"], disables))
        .or_else(|| is_pure.then(|| "the variable OPENCODE_PURE".into()));
    Overrides {
        hook: cause.clone(),
        shim: cause,
    }
}

fn vscode(layers: &SettingsLayers) -> Overrides {
    Overrides {
        hook: set_to(layers, &["chat.useHooks"], false).or_else(|| {
            set_to(
                layers,
                &["chat.hookFilesLocations", "~/.copilot/hooks"],
                false,
            )
        }),
        shim: lacks_shim(layers, &[TERMINAL_PROFILE], "/path"),
    }
}
