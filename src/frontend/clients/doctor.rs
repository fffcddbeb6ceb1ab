//! Whether each client on this machine is guarded: what its settings say, and what has been seen.

use std::path::Path;
use std::time::Duration;

use strum::VariantArray;

use super::document::Document;
use super::layers::SettingsLayers;
use super::overrides::Overrides;
use super::receipt::Receipt;
use super::{AgentClient, changes};
use crate::base::{Result, units};
use crate::frontend::last_seen::Sighting;
use crate::frontend::shim::directory::{ShimFolder, provides_shim};

pub enum ClientStatus {
    /// The hook and the shim have both been seen working.
    Working(String),
    /// Nothing is wrong, but a part has not been seen yet, or the client cannot have it.
    Unproven(String),
    /// Some or all docker commands go unguarded, or are stopped, until the user acts.
    Unguarded(String),
}

/// For each installed client, its name and its status in the folder `cwd`.
pub fn statuses(cwd: &Path) -> Vec<(&'static str, Result<ClientStatus>)> {
    let all = AgentClient::VARIANTS.iter();
    let installed = all.filter(|client| client.is_installed());
    installed
        .map(|client| (client.name(), status(*client, cwd)))
        .collect()
}

fn status(client: AgentClient, cwd: &Path) -> Result<ClientStatus> {
    let mut fault = setup_fault(client)?;
    if client == AgentClient::Vscode && fault.is_none() {
        let copilots = setup_fault(AgentClient::Copilot)?;
        fault = copilots.map(|fault| format!("its hook comes with Copilot CLI, which is {fault}"));
    }
    if let Some(fault) = fault {
        let text = format!("{fault}; run dtool setup {client}");
        return Ok(ClientStatus::Unguarded(text));
    }
    if let Some(text) = describe(Overrides::find(client, cwd)?) {
        return Ok(ClientStatus::Unguarded(text));
    }
    let age = |sighting: Sighting| sighting.age(&client.to_string());
    let hook = age(Sighting::Hook);
    let shim = age(Sighting::Shim);
    if let Some(missing) = age(Sighting::ShimMissing)
        && shim.is_none_or(|shim| missing < shim)
    {
        return Ok(ClientStatus::Unguarded(format!(
            "not guarded: {} its shell lacked the shim, and the hook stopped a docker command; \
             restart it, and run docker ps there",
            ago(missing)
        )));
    }
    let evidence = match (hook, shim) {
        (None, None) => "set up, not yet seen".into(),
        _ => format!("hook {}, shim {}", seen(hook), seen(shim)),
    };
    Ok(match limit(client, cwd)? {
        Some(limit) => ClientStatus::Unproven(format!("{evidence}; {limit}")),
        None if hook.is_some() && shim.is_some() => ClientStatus::Working(evidence),
        None => ClientStatus::Unproven(evidence),
    })
}

/// What another `dtool setup` would repair.
fn setup_fault(client: AgentClient) -> Result<Option<String>> {
    let Some(receipt) = Receipt::load(client)? else {
        return Ok(Some("not guarded: dtool is not set up".into()));
    };
    if receipt.revision < changes::REVISION {
        return Ok(Some(
            "not fully guarded: the setup is from an earlier dtool".into(),
        ));
    }
    let shims = ShimFolder::for_command(receipt.command)?;
    if !shims.binary().is_file() {
        return Ok(Some(format!(
            "not guarded: {} is gone",
            shims.binary().display()
        )));
    }
    if !provides_shim(&shims.script()) {
        return Ok(Some(format!(
            "not guarded: {} is damaged",
            shims.path.display()
        )));
    }
    for changed in &receipt.files {
        let document = Document::open(&changed.file)?;
        if !changed.patches.iter().all(|patch| document.has(patch)) {
            let file = changed.file.display();
            return Ok(Some(format!("not guarded: {file} lacks dtool's settings")));
        }
    }
    Ok(None)
}

fn describe(overrides: Overrides) -> Option<String> {
    Some(match (overrides.hook, overrides.shim) {
        (None, None) => return None,
        (Some(hook), None) => format!(
            "{hook} turns off the hook, so nothing stops docker under sudo or by its full path"
        ),
        (None, Some(shim)) => format!(
            "{shim} takes the shim from its shell, so docker is stopped where the hook sees it, and else unguarded"
        ),
        (Some(hook), Some(shim)) if hook == shim => {
            format!("not guarded: {hook} turns off the hook and the shim")
        }
        (Some(hook), Some(shim)) => {
            format!("not guarded: {hook} turns off the hook, and {shim} the shim")
        }
    })
}

/// What the client itself holds back.
fn limit(client: AgentClient, cwd: &Path) -> Result<Option<&'static str>> {
    Ok(match client {
        AgentClient::Codex => {
            let layers = SettingsLayers::load(client, cwd)?;
            let is_trusted = layers
                .all(&["hooks", "state"])
                .any(|state| state.value.to_string().contains("hooks.json:pre_tool_use"));
            (!is_trusted).then_some("its hook runs only once you trust it, with /hooks in Codex")
        }
        AgentClient::Cursor => {
            Some("its shell has the shim only under dtool shell -- cursor-agent")
        }
        _ => None,
    })
}

fn seen(age: Option<Duration>) -> String {
    age.map_or("not yet seen".into(), |age| format!("seen {}", ago(age)))
}

fn ago(age: Duration) -> String {
    let seconds = age.as_secs().try_into().unwrap_or(i64::MAX);
    format!("{} ago", units::age(seconds))
}
