//! Whether each client on this machine is really guarded.

use std::process::{Command, Stdio};

use serde_json::Value;
use strum::VariantArray;

use super::{AgentClient, setup};
use crate::base::Result;
use crate::engine::is_dtool;
use crate::front::shim::folder::ShimFolder;
use crate::session::Settings;

pub enum Guarded {
    Fully(String),
    Partly(String),
    Not(String),
}

pub fn states(settings: &Settings) -> Vec<(&'static str, Result<Guarded>)> {
    let found = AgentClient::VARIANTS.iter().filter(|it| it.is_installed());
    found
        .map(|client| (client.name(), state(*client, settings)))
        .collect()
}

fn state(client: AgentClient, settings: &Settings) -> Result<Guarded> {
    let (shims, mut lacking) = (ShimFolder::of(settings)?, Vec::new());
    for (file, patches) in client.wiring(&shims) {
        let document = setup::open(&file)?;
        lacking.extend(
            (!patches.iter().all(|it| document.has(it))).then(|| file.display().to_string()),
        );
    }
    let cure = format!("run dtool setup {client}");
    Ok(if !lacking.is_empty() && !setup::was_set_up(client) {
        Guarded::Not(format!("not guarded; {cure}"))
    } else if !lacking.is_empty() {
        Guarded::Not(format!(
            "not guarded by this dtool: {} lacks its settings; {cure}",
            lacking.join(" and ")
        ))
    } else if !shims.is_whole() || !is_first_in_bash(&shims) {
        Guarded::Not(format!(
            "not guarded: docker in its shell is not dtool; {cure}"
        ))
    } else if let Some(gap) = gap(client)? {
        Guarded::Partly(format!("partly guarded: {gap}"))
    } else {
        Guarded::Fully("guarded by the MCP server, the PATH and the hook".into())
    })
}

/// Tries it in a real shell.
fn is_first_in_bash(shims: &ShimFolder) -> bool {
    let mut bash = Command::new("bash");
    let found = bash
        .args(["-c", "command -v docker"])
        .envs(shims.variables())
        .stdin(Stdio::null())
        .output();
    found.is_ok_and(|it| {
        is_dtool(
            String::from_utf8_lossy(&it.stdout)
                .lines()
                .last()
                .unwrap_or_default()
                .as_ref(),
        )
    })
}

/// What keeps a part from working although it is in the settings.
fn gap(client: AgentClient) -> Result<Option<&'static str>> {
    let setting = |name: &str, path: &[&str]| {
        setup::open(&client.folder().join(name)).map(|it| it.get(path).unwrap_or_default())
    };
    let project = |name: &str| std::env::current_dir().unwrap_or_default().join(name);
    let is_off = |value: Value| value == false;
    Ok(match client {
        AgentClient::Claude if setting("settings.json", &["disableAllHooks"])? == true => {
            Some("disableAllHooks turns off the hooks that set its PATH")
        }
        AgentClient::Codex if is_off(setting("config.toml", &["features", "hooks"])?) => {
            Some("features.hooks is off")
        }
        AgentClient::Codex
            if !setting("config.toml", &["hooks", "state"])?
                .to_string()
                .contains("hooks.json:pre_tool_use") =>
        {
            Some("its hook runs only once you trust it, with /hooks in Codex")
        }
        AgentClient::Cursor => {
            Some("lines are, but scripts only under dtool shell -- cursor-agent")
        }
        AgentClient::Gemini if is_off(setting("settings.json", &["hooksConfig", "enabled"])?) => {
            Some("hooksConfig.enabled is off")
        }
        AgentClient::Gemini
            if project(".gemini/.env").exists()
                && project(".gemini") != client.folder()
                && setup::open(&project(".gemini/.env"))?
                    .get(&["BASH_ENV"])
                    .is_none() =>
        {
            Some(
                "this project's .gemini/.env hides the one that sets its PATH; copy the BASH_ENV line there",
            )
        }
        _ => None,
    })
}
