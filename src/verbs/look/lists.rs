//! The terse lists of containers, images, networks and volumes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use regex::RegexSet;

use crate::base::units::size;
use crate::base::{Error, Result, TextSize, join_lines, join_words, labelled, text_if, time};
use crate::engine::{Query, filter_pairs};
use crate::model::{Container, ContainerSummary, Labels, tagged_names};
use crate::render::container::{has_problem, listed_row, row, suspicion};
use crate::render::objects::{image_row, network_row, volume_row};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// The newest containers that never ran are asked whether they failed to start. A note counts the others.
const MAX_UNSTARTED_LOOKS: usize = 16;

/// For a list that takes one kind of filter. Any other must not pass for one that matched nothing.
fn filter_values(ctx: &CommandContext<'_>, only: &str) -> Result<Vec<String>> {
    let value = |(key, value): (String, String)| match key == only {
        true => Ok(value),
        false => Err(Error::Failed(format!(
            "this list cannot take the filter {key}; it takes {only}"
        ))),
    };
    let pairs = filter_pairs(ctx.command.flags.values(Flag::Filter))?;
    pairs.into_iter().map(value).collect()
}

pub async fn containers(ctx: &CommandContext<'_>) -> Result<String> {
    let flags = &ctx.command.flags;
    let last = flags
        .value(Flag::Last)
        .or(flags.has(Flag::Latest).then_some("1"));
    let is_bare = !flags.has(Flag::All) && !flags.has(Flag::Filter) && last.is_none();
    // A bare ps lists all too, so that it can say how many failed ones it does not show.
    let query = ctx
        .filtered()?
        .with("all", flags.has(Flag::All) || is_bare)
        .with_some("limit", last)
        .with("size", flags.has(Flag::Size));
    let mut listed = ctx.engine.containers(&query).await?;
    let hidden: Vec<ContainerSummary> = listed
        .extract_if(.., |container| is_bare && !container.is_running())
        .collect();
    let failed = hidden.iter().filter(|it| suspicion(it) == 0).count();
    let note = format!("+{failed} failed and stopped: docker ps -a");
    let rows = rows(ctx, listed, true).await?;
    Ok(join_lines([rows, text_if(failed > 0, note)]))
}

pub async fn compose_containers(ctx: &CommandContext<'_>) -> Result<String> {
    let (project, command) = (ctx.project().await?, ctx.command);
    let mut listed = ctx.engine.project_containers(&project.name).await?;
    if !command.operands.is_empty() {
        listed = project.pick(&listed, &command.operands)?;
    }
    let filtered = filter_values(ctx, "status")?;
    let filters = filtered.iter().map(String::as_str);
    let states: Vec<&str> = command.flags.values(Flag::Status).chain(filters).collect();
    listed.retain(|container| match states.as_slice() {
        [] => command.flags.has(Flag::All) || container.is_running() || suspicion(container) == 0,
        states => states.contains(&container.state.as_str()),
    });
    let absent = project.select(&command.operands, false).unwrap_or_default();
    let is_listed = |name: &str| {
        listed
            .iter()
            .any(|it| it.labels.service() == Some(name) && !it.labels.is_one_off())
    };
    let absent = (absent.iter()).filter(|name| states.is_empty() && !is_listed(name));
    let absent = labelled("not running:", absent);
    Ok(join_lines([rows(ctx, listed, false).await?, absent]))
}

/// The broken ones first. Only as many as can show are looked at closely.
async fn rows(
    ctx: &CommandContext<'_>,
    mut listed: Vec<ContainerSummary>,
    with_image: bool,
) -> Result<String> {
    listed.sort_by_key(|container| (suspicion(container), Reverse(container.created)));
    let (mut used, mut unstarted) = (TextSize { bytes: 0, lines: 0 }, 0);
    let (close, rest): (Vec<&ContainerSummary>, Vec<&ContainerSummary>) =
        listed.iter().partition(|container| {
            used.bytes += container.name().len() + container.image.len() + " up 1s\n".len();
            used.lines += 1;
            let is_unstarted = container.state == "created";
            unstarted += usize::from(is_unstarted);
            ctx.mode.budget.holds(used) && !(is_unstarted && unstarted > MAX_UNSTARTED_LOOKS)
        });
    let (states, now) = (ctx.engine.states(&close).await?, time::now());
    // The engine leaves out a size of zero.
    let with_size = ctx.command.flags.has(Flag::Size);
    let row = |(summary, state): (&ContainerSummary, Option<Arc<Container>>)| {
        let (state, image) = (state?, if with_image { &summary.image } else { "" });
        let layer = with_size.then(|| size(summary.size_rw.unwrap_or(0)));
        let text = join_words([row(&state, image, now), labelled("layer", layer)]);
        Some((!has_problem(&state, now), !summary.is_running(), text))
    };
    let mut rows: Vec<_> = close.into_iter().zip(states).filter_map(row).collect();
    rows.sort();
    let rows = rows.into_iter().map(|(_, _, text)| text);
    let unchecked = unstarted.saturating_sub(MAX_UNSTARTED_LOOKS);
    let note = text_if(
        unchecked > 0,
        format!("[the {unchecked} oldest created may have failed to start: docker why]"),
    );
    let rest = rest.into_iter().map(listed_row);
    Ok(join_lines(rows.chain(rest).chain([note])))
}

pub async fn projects(ctx: &CommandContext<'_>) -> Result<String> {
    let query = Query::all().filter("label", Labels::PROJECT);
    let containers = ctx.engine.containers(&query).await?;
    let mut projects: BTreeMap<&str, Vec<&ContainerSummary>> = BTreeMap::new();
    for container in &containers {
        let name = container.labels.project().unwrap_or_default();
        projects.entry(name).or_default().push(container);
    }
    let flags = &ctx.command.flags;
    let patterns = RegexSet::new(filter_values(ctx, "name")?)
        .map_err(|_| Error::failed("the filter name is not a regular expression"))?;
    projects.retain(|name, members| {
        let is_wanted = patterns.is_empty() || patterns.is_match(name);
        is_wanted && (flags.has(Flag::All) || members.iter().any(|member| member.is_running()))
    });
    Ok(join_lines(projects.into_iter().map(|(name, members)| {
        let mut states: BTreeMap<&str, usize> = BTreeMap::new();
        members
            .iter()
            .for_each(|member| *states.entry(&member.state).or_default() += 1);
        let folder = members
            .iter()
            .find_map(|member| member.labels.compose("project.working_dir"))
            .unwrap_or_default();
        let states = join_words(states.iter().map(|(state, n)| format!("{n} {state}")));
        join_words([name, &states, folder])
    })))
}

pub async fn images(ctx: &CommandContext<'_>) -> Result<String> {
    let (command, all) = (ctx.command, Query::all());
    let mut query = ctx.filtered()?.with("all", command.flags.has(Flag::All));
    for name in &command.operands {
        query = query.filter("reference", name);
    }
    let (images, containers) =
        tokio::try_join!(ctx.engine.images(&query), ctx.engine.containers(&all))?;
    let mut used: HashSet<&str> = containers.iter().map(|it| it.image_id.as_str()).collect();
    // With --all, the steps of a classic build show too, and each is part of the next.
    let parents: HashSet<&str> = images.iter().map(|it| it.parent_id.as_str()).collect();
    let steps = images.iter().filter(|image| {
        parents.contains(image.id.as_str()) && tagged_names(&image.repo_tags).next().is_none()
    });
    used.extend(steps.map(|image| image.id.as_str()));
    let (now, with_digests) = (time::now(), command.flags.has(Flag::Digests));
    Ok(join_lines(images.iter().map(|image| {
        image_row(image, used.contains(image.id.as_str()), with_digests, now)
    })))
}

pub async fn networks(ctx: &CommandContext<'_>) -> Result<String> {
    let (query, all) = (ctx.filtered()?, Query::all());
    let (networks, containers) =
        tokio::try_join!(ctx.engine.networks(&query), ctx.engine.containers(&all))?;
    let mut members: HashMap<&str, usize> = HashMap::new();
    for name in containers
        .iter()
        .flat_map(|container| container.network_settings.networks.keys())
    {
        *members.entry(name).or_default() += 1;
    }
    Ok(join_lines(networks.iter().map(|network| {
        let count = members.get(network.name.as_str());
        network_row(network, count.copied().unwrap_or(0))
    })))
}

pub async fn volumes(ctx: &CommandContext<'_>) -> Result<String> {
    let (query, all) = (ctx.filtered()?, Query::all());
    let (volumes, containers) =
        tokio::try_join!(ctx.engine.volumes(&query), ctx.engine.containers(&all))?;
    let users = volume_users(&containers);
    Ok(join_lines(volumes.iter().map(|volume| {
        let users = users.get(volume.name.as_str());
        volume_row(volume, users.map_or(&[], Vec::as_slice))
    })))
}

/// The names of the containers that use each volume.
pub fn volume_users(containers: &[ContainerSummary]) -> HashMap<&str, Vec<&str>> {
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    for container in containers {
        container
            .volumes()
            .for_each(|volume| users.entry(volume).or_default().push(container.name()));
    }
    users
}
