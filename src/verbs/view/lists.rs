//! The terse lists of compose projects, images, networks and volumes.

use std::collections::{BTreeMap, HashMap, HashSet};

use regex::RegexSet;

use super::filter_values;
use crate::base::{Error, Result, join_lines, join_words, time};
use crate::engine::Query;
use crate::model::{ContainerSummary, Labels, tagged_names};
use crate::render::objects::{image_row, network_row, volume_row};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn projects(ctx: &CommandContext<'_>) -> Result<String> {
    let query = Query::all().filter("label", Labels::PROJECT);
    let containers = ctx.engine.containers(&query).await?;
    let mut projects: BTreeMap<&str, Vec<&ContainerSummary>> = BTreeMap::new();
    for container in &containers {
        let name = container.labels.project().unwrap_or_default();
        projects.entry(name).or_default().push(container);
    }

    let patterns = RegexSet::new(filter_values(ctx, "name")?)
        .map_err(|_| Error::failed("the filter name is not a regular expression"))?;
    let shows_all = ctx.command.flags.has(Flag::All);
    projects.retain(|name, containers| {
        let matches_filter = patterns.is_empty() || patterns.is_match(name);
        matches_filter && (shows_all || containers.iter().any(|container| container.is_running()))
    });
    let rows = projects
        .iter()
        .map(|(name, containers)| project_row(name, containers));
    Ok(join_lines(rows))
}

/// Returns a row such as `shop 1 exited 3 running /srv/shop`.
fn project_row(name: &str, containers: &[&ContainerSummary]) -> String {
    let mut state_counts: BTreeMap<&str, usize> = BTreeMap::new();
    for container in containers {
        *state_counts.entry(&container.state).or_default() += 1;
    }
    let states = join_words(
        state_counts
            .iter()
            .map(|(state, count)| format!("{count} {state}")),
    );
    let dir = containers
        .iter()
        .find_map(|container| container.labels.compose("project.working_dir"));
    join_words([name, &states, dir.unwrap_or_default()])
}

pub async fn images(ctx: &CommandContext<'_>) -> Result<String> {
    let command = ctx.command;
    let mut query = ctx
        .filter_query()?
        .with("all", command.flags.has(Flag::All));
    for name in &command.operands {
        query = query.filter("reference", name);
    }
    let (images, containers) = tokio::try_join!(ctx.engine.images(&query), all_containers(ctx))?;

    let mut used_ids: HashSet<&str> = containers
        .iter()
        .map(|container| container.image_id.as_str())
        .collect();
    // With --all, the untagged steps of a classic build are listed too, and each is used by the next.
    let parent_ids: HashSet<&str> = images
        .iter()
        .map(|image| image.parent_id.as_str())
        .collect();
    for image in &images {
        let is_untagged = tagged_names(&image.repo_tags).next().is_none();
        if is_untagged && parent_ids.contains(image.id.as_str()) {
            used_ids.insert(&image.id);
        }
    }

    let now = time::now();
    let with_digests = command.flags.has(Flag::Digests);
    Ok(join_lines(images.iter().map(|image| {
        image_row(
            image,
            used_ids.contains(image.id.as_str()),
            with_digests,
            now,
        )
    })))
}

pub async fn networks(ctx: &CommandContext<'_>) -> Result<String> {
    let query = ctx.filter_query()?;
    let (networks, containers) =
        tokio::try_join!(ctx.engine.networks(&query), all_containers(ctx))?;
    let mut member_counts: HashMap<&str, usize> = HashMap::new();
    for container in &containers {
        for network in container.network_settings.networks.keys() {
            *member_counts.entry(network).or_default() += 1;
        }
    }
    Ok(join_lines(networks.iter().map(|network| {
        let count = member_counts.get(network.name.as_str());
        network_row(network, count.copied().unwrap_or(0))
    })))
}

pub async fn volumes(ctx: &CommandContext<'_>) -> Result<String> {
    let query = ctx.filter_query()?;
    let (volumes, containers) = tokio::try_join!(ctx.engine.volumes(&query), all_containers(ctx))?;
    let users_by_volume = volume_users(&containers);
    Ok(join_lines(volumes.iter().map(|volume| {
        let users = users_by_volume.get(volume.name.as_str());
        volume_row(volume, users.map_or(&[], Vec::as_slice))
    })))
}

pub async fn all_containers(ctx: &CommandContext<'_>) -> Result<Vec<ContainerSummary>> {
    ctx.engine.containers(&Query::all()).await
}

/// Returns the names of the containers that use each volume.
pub fn volume_users(containers: &[ContainerSummary]) -> HashMap<&str, Vec<&str>> {
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    for container in containers {
        for volume in container.volumes() {
            users.entry(volume).or_default().push(container.name());
        }
    }
    users
}
