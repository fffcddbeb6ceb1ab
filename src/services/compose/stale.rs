//! Notes on what a compose command has left unchanged, where the user might expect a change.
//!
//! Each function returns the text of its note, or an empty string if there is nothing to say.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::ProjectContext;
use super::outdated::outdated;
use crate::base::{Json, Result, join_lines, join_words, labelled};
use crate::effect::unescape_dollars;
use crate::model::{Container, ContainerSummary, Volume};

/// Names the services among `started` that still have an old configuration or image.
///
/// `start` and `restart` reuse a container, whatever the compose files and the images say by now.
pub async fn settings(ctx: ProjectContext<'_>, started: &[Container]) -> Result<String> {
    if !ctx.command.verb.is_compose() {
        return Ok(String::new());
    }
    let project = ctx.project().await?;
    let services: BTreeSet<&str> = started
        .iter()
        .filter_map(|container| container.config.labels.service())
        .collect();
    if project.config.is_null() || services.is_empty() {
        return Ok(String::new());
    }

    let services: Vec<String> = services.into_iter().map(String::from).collect();
    let mut containers = ctx.service_containers(&services).await?;
    containers.retain(|container| !project.is_orphan(container));

    let names = join_words(outdated(ctx, &containers).await?);
    if names.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        "the old settings and image still apply to {names}; docker compose up -d applies the new"
    ))
}

/// Names the volumes of these services that differ from their declaration.
///
/// Compose never changes a volume that exists.
pub async fn volumes(ctx: ProjectContext<'_>, services: &[String]) -> Result<String> {
    let project = ctx.project().await?;
    let keys_by_name: BTreeMap<String, String> = services
        .iter()
        .flat_map(|service| project.volumes(service))
        .map(|(name, mount)| (name, mount["source"].text()))
        .collect();

    let mut notes = Vec::new();
    for (name, key) in keys_by_name {
        let declared = &project.config["volumes"][key];
        let Some(volume) = ctx.engine.volume_if_any(&name).await? else {
            continue;
        };
        if declared["external"] == true {
            continue;
        }
        let changed = join_words(changed_settings(volume, declared));
        if !changed.is_empty() {
            notes.push(format!(
                "volume {name} keeps its old settings ({changed}); only a new volume gets the new"
            ));
        }
    }
    Ok(join_lines(notes))
}

/// Returns the compose keys in which a volume differs from its declaration.
fn changed_settings(volume: Volume, declared: &Value) -> Vec<&'static str> {
    let declared_map = |setting: &str| -> BTreeMap<String, String> {
        let entries = declared[setting].entries();
        entries
            .map(|(key, value)| (key.clone(), unescape_dollars(value)))
            .collect()
    };
    let mut user_labels = volume.labels.0;
    user_labels.retain(|key, _| !key.starts_with("com.docker."));

    let mut changed = Vec::new();
    if volume.driver != declared["driver"].as_str().unwrap_or("local") {
        changed.push("driver");
    }
    if volume.options != declared_map("driver_opts") {
        changed.push("driver_opts");
    }
    if user_labels != declared_map("labels") {
        changed.push("labels");
    }
    changed
}

/// Names the volumes that the project's containers used before a command and no longer use after it.
///
/// The plan cannot always predict these. A new image may no longer declare an anonymous volume,
/// which shows only once it is built or pulled.
pub fn left_behind(before: &[ContainerSummary], after: &[ContainerSummary]) -> String {
    let still_used: BTreeSet<&str> = after.iter().flat_map(ContainerSummary::volumes).collect();
    let unused: BTreeSet<&str> = before
        .iter()
        .flat_map(ContainerSummary::volumes)
        .filter(|name| !still_used.contains(name))
        .collect();
    labelled("volumes left behind:", unused)
}
