//! What a compose command leaves as it was, where one would think that it had changed.

use std::collections::{BTreeMap, BTreeSet};

use super::ProjectContext;
use super::outdated::outdated;
use crate::base::{Json, Result, join_lines, join_words, labelled, text_if};
use crate::effect::literal;
use crate::model::{Container, ContainerSummary};

/// `start` and `restart` reuse a container, whatever the files and images say by now.
pub async fn settings(ctx: ProjectContext<'_>, started: &[Container]) -> Result<String> {
    if !ctx.command.verb.is_compose() || ctx.project().await?.config.is_null() {
        return Ok(String::new());
    }
    let services = started.iter().filter_map(|it| it.config.labels.service());
    let services = BTreeSet::from_iter(services.map(String::from));
    if services.is_empty() {
        return Ok(String::new());
    }
    let project = ctx.project().await?;
    let mut containers = ctx.service_containers(&Vec::from_iter(services)).await?;
    containers.retain(|it| !project.is_orphan(it));
    let names = join_words(outdated(ctx, &containers).await?);
    Ok(text_if(
        !names.is_empty(),
        format!(
            "the old settings and image still apply to {names}; docker compose up -d applies the new"
        ),
    ))
}

/// Compose never changes a volume that exists.
pub async fn volumes(ctx: ProjectContext<'_>, services: &[String]) -> Result<String> {
    let project = ctx.project().await?;
    let used = services.iter().flat_map(|name| project.volumes(name));
    let used: BTreeMap<String, String> = used
        .map(|(name, mount)| (name, mount["source"].text()))
        .collect();
    let mut notes = Vec::new();
    for (name, key) in used {
        let declared = &project.config["volumes"][key];
        let volume = ctx.engine.volume_if_any(&name).await?;
        let Some(volume) = volume.filter(|_| declared["external"] != true) else {
            continue;
        };
        let map = |section: &str| -> BTreeMap<String, String> {
            let entries = declared[section].entries();
            entries
                .map(|(key, it)| (key.clone(), literal(it)))
                .collect()
        };
        let mut labels = volume.labels.0;
        labels.retain(|key, _| !key.starts_with("com.docker."));
        let changed = join_words([
            text_if(
                volume.driver != declared["driver"].as_str().unwrap_or("local"),
                "driver",
            ),
            text_if(volume.options != map("driver_opts"), "driver_opts"),
            text_if(labels != map("labels"), "labels"),
        ]);
        notes.push(text_if(
            !changed.is_empty(),
            format!(
                "volume {name} keeps its old settings ({changed}); only a new volume gets the new"
            ),
        ));
    }
    Ok(join_lines(notes))
}

/// The volumes that no container of the project has any more. The plan cannot always tell: a new image
/// may have no place for an anonymous volume, which shows only once it is built or pulled.
pub fn left_behind(before: &[ContainerSummary], after: &[ContainerSummary]) -> String {
    let is_held = |name: &str| {
        after
            .iter()
            .flat_map(ContainerSummary::volumes)
            .any(|it| it == name)
    };
    let left = before
        .iter()
        .flat_map(ContainerSummary::volumes)
        .filter(|name| !is_held(name));
    labelled("volumes left behind:", BTreeSet::from_iter(left))
}
