//! The part of `dtool doctor` that tells whether each client on this machine is guarded.
//!
//! It checks that the setup is intact, that no other setting turns it off, and that the hook and the
//! shim have been seen running.

use std::path::Path;
use std::time::Duration;

use strum::VariantArray;

use super::document::Document;
use super::layers::SettingsLayers;
use super::overrides::Overrides;
use super::receipt::Receipt;
use super::{AgentClient, changes};
use crate::base::{Result, units};
use crate::frontend::last_seen::{self, Event};
use crate::frontend::shim::directory::{ShimDir, provides_shim};

/// Each variant holds the text to show.
pub enum ClientStatus {
    /// The hook and the shim have both been seen working.
    Working(String),
    /// Nothing is wrong, but the hook or the shim has not been seen yet, or the client limits it.
    Unproven(String),
    /// Some or all docker commands go unguarded, or are stopped, until the user acts.
    Unguarded(String),
}

/// The name of each installed client, with its status in the directory `cwd`.
pub fn statuses(cwd: &Path) -> Vec<(&'static str, Result<ClientStatus>)> {
    AgentClient::VARIANTS
        .iter()
        .filter(|client| client.is_installed())
        .map(|client| (client.product_name(), check_client(*client, cwd)))
        .collect()
}

fn check_client(client: AgentClient, cwd: &Path) -> Result<ClientStatus> {
    let mut setup_problem = find_setup_problem(client)?;
    if client == AgentClient::Vscode && setup_problem.is_none() {
        setup_problem = find_setup_problem(AgentClient::Copilot)?
            .map(|problem| format!("its hook comes with Copilot CLI, which is {problem}"));
    }
    if let Some(problem) = setup_problem {
        let text = format!("{problem}; run dtool setup {client}");
        return Ok(ClientStatus::Unguarded(text));
    }
    if let Some(text) = describe_overrides(Overrides::find(client, cwd)?) {
        return Ok(ClientStatus::Unguarded(text));
    }
    check_recent_activity(client, cwd)
}

/// The status of a client whose settings are in order, from when its hook and its shim last ran.
fn check_recent_activity(client: AgentClient, cwd: &Path) -> Result<ClientStatus> {
    let name = client.to_string();
    let hook_age = last_seen::time_since(Event::Hook, &name);
    let shim_age = last_seen::time_since(Event::Shim, &name);
    if let Some(denial_age) = last_seen::time_since(Event::ShimMissing, &name)
        && shim_age.is_none_or(|shim_age| denial_age < shim_age)
    {
        return Ok(ClientStatus::Unguarded(format!(
            "not guarded: {} its shell lacked the shim, and the hook stopped a docker command; \
             restart it, and run docker ps there",
            format_ago(denial_age)
        )));
    }
    let activity = if hook_age.is_none() && shim_age.is_none() {
        "set up, not yet seen".into()
    } else {
        format!(
            "hook {}, shim {}",
            format_last_seen(hook_age),
            format_last_seen(shim_age)
        )
    };
    Ok(match client_limitation(client, cwd)? {
        Some(limitation) => ClientStatus::Unproven(format!("{activity}; {limitation}")),
        None if hook_age.is_some() && shim_age.is_some() => ClientStatus::Working(activity),
        None => ClientStatus::Unproven(activity),
    })
}

/// Describes the first problem that running `dtool setup` would repair, if there is one.
fn find_setup_problem(client: AgentClient) -> Result<Option<String>> {
    let Some(receipt) = Receipt::load(client)? else {
        return Ok(Some("not guarded: dtool is not set up".into()));
    };
    if receipt.revision < changes::REVISION {
        return Ok(Some(
            "not fully guarded: the setup is from an earlier dtool".into(),
        ));
    }
    let shim_dir = ShimDir::for_command(receipt.command)?;
    if !shim_dir.binary().is_file() {
        let binary = shim_dir.binary().display();
        return Ok(Some(format!("not guarded: {binary} is gone")));
    }
    if !provides_shim(&shim_dir.startup_script()) {
        let dir = shim_dir.path.display();
        return Ok(Some(format!("not guarded: {dir} is damaged")));
    }
    for changed in &receipt.files {
        let document = Document::open(&changed.file)?;
        if !changed
            .patches
            .iter()
            .all(|patch| document.satisfies(patch))
        {
            let file = changed.file.display();
            return Ok(Some(format!("not guarded: {file} lacks dtool's settings")));
        }
    }
    Ok(None)
}

/// Says what is turned off, and what follows from that. Returns `None` if nothing is.
fn describe_overrides(overrides: Overrides) -> Option<String> {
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

/// A limit that the client itself puts on the hook or the shim, and that `dtool setup` cannot lift.
fn client_limitation(client: AgentClient, cwd: &Path) -> Result<Option<&'static str>> {
    Ok(match client {
        AgentClient::Codex if !is_hook_trusted_by_codex(cwd)? => {
            Some("its hook runs only once you trust it, with /hooks in Codex")
        }
        AgentClient::Cursor => {
            Some("its shell has the shim only under dtool shell -- cursor-agent")
        }
        _ => None,
    })
}

fn is_hook_trusted_by_codex(cwd: &Path) -> Result<bool> {
    let layers = SettingsLayers::load(AgentClient::Codex, cwd)?;
    let mut hook_states = layers.get_all(&["hooks", "state"]);
    Ok(hook_states.any(|state| state.value.to_string().contains("hooks.json:pre_tool_use")))
}

fn format_last_seen(age: Option<Duration>) -> String {
    match age {
        Some(age) => format!("seen {}", format_ago(age)),
        None => "not yet seen".into(),
    }
}

fn format_ago(age: Duration) -> String {
    let seconds = age.as_secs().try_into().unwrap_or(i64::MAX);
    format!("{} ago", units::format_age(seconds))
}
