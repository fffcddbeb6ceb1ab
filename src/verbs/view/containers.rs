//! The terse `ps` and `compose ps`. Containers with a problem come first.

use std::cmp::Reverse;

use super::filter_values;
use crate::base::units::format_size;
use crate::base::{Result, TextSize, join_lines, join_words, labelled, time};
use crate::model::ContainerSummary;
use crate::render::container::{has_problem, problem_rank, row, summary_row};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// Of the containers that never ran, only this many are inspected to see whether they failed to start.
const MAX_INSPECTED_UNSTARTED: usize = 16;

pub async fn ps(ctx: &CommandContext<'_>) -> Result<String> {
    let flags = &ctx.command.flags;
    let limit = flags
        .value(Flag::Last)
        .or(flags.has(Flag::Latest).then_some("1"));
    let is_plain_ps = !flags.has_any(&[Flag::All, Flag::Filter]) && limit.is_none();
    // A plain `ps` fetches the stopped containers too, so that it can say how many have failed.
    let query = ctx
        .filter_query()?
        .with("all", flags.has(Flag::All) || is_plain_ps)
        .with_some("limit", limit)
        .with("size", flags.has(Flag::Size));
    let listed = ctx.engine.containers(&query).await?;

    let (shown, hidden): (Vec<_>, Vec<_>) = listed
        .into_iter()
        .partition(|container| container.is_running() || !is_plain_ps);
    let mut lines = rows(ctx, shown, true).await?;
    let failed_count = hidden
        .iter()
        .filter(|container| looks_failed(container))
        .count();
    if failed_count > 0 {
        lines.push(format!("+{failed_count} failed and stopped: docker ps -a"));
    }
    Ok(join_lines(lines))
}

pub async fn compose_ps(ctx: &CommandContext<'_>) -> Result<String> {
    let project = ctx.project().await?;
    let command = ctx.command;
    let mut listed = ctx.engine.project_containers(&project.name).await?;
    if !command.operands.is_empty() {
        listed = project.select_containers(&listed, &command.operands)?;
    }

    let mut states = filter_values(ctx, "status")?;
    states.extend(command.flags.values(Flag::Status).map(String::from));
    let mut not_running = String::new();
    if states.is_empty() {
        let shows_all = command.flags.has(Flag::All);
        listed.retain(|container| shows_all || container.is_running() || looks_failed(container));

        let mut services = project.select(&command.operands, false).unwrap_or_default();
        services.retain(|service| !has_replica(&listed, service));
        not_running = labelled("not running:", services);
    } else {
        listed.retain(|container| states.contains(&container.state));
    }

    let mut lines = rows(ctx, listed, false).await?;
    lines.push(not_running);
    Ok(join_lines(lines))
}

fn looks_failed(container: &ContainerSummary) -> bool {
    problem_rank(container) == 0
}

fn has_replica(containers: &[ContainerSummary], service: &str) -> bool {
    containers.iter().any(|container| {
        container.labels.service() == Some(service) && !container.labels.is_one_off()
    })
}

/// Inspecting is slow, so only the containers that can fit into the answer get a full row.
async fn rows(
    ctx: &CommandContext<'_>,
    mut listed: Vec<ContainerSummary>,
    with_image: bool,
) -> Result<Vec<String>> {
    listed.sort_by_key(|container| (problem_rank(container), Reverse(container.created)));
    let (to_inspect, others) = split_at_budget(&listed, ctx.mode.budget);

    let mut lines = inspected_rows(ctx, &to_inspect, with_image).await?;
    lines.extend(others.into_iter().map(summary_row));
    let unstarted_count = listed
        .iter()
        .filter(|container| container.state == "created")
        .count();
    if unstarted_count > MAX_INSPECTED_UNSTARTED {
        let count = unstarted_count - MAX_INSPECTED_UNSTARTED;
        lines.push(format!(
            "[the {count} oldest created may have failed to start: docker why]"
        ));
    }
    Ok(lines)
}

/// Returns the containers to inspect, and the others.
fn split_at_budget(
    listed: &[ContainerSummary],
    budget: TextSize,
) -> (Vec<&ContainerSummary>, Vec<&ContainerSummary>) {
    let mut least_size = TextSize::default();
    let mut unstarted_count = 0;
    listed.iter().partition(|container| {
        least_size.bytes += container.name().len() + container.image.len() + " up 1s\n".len();
        least_size.lines += 1;
        if container.state == "created" {
            unstarted_count += 1;
            if unstarted_count > MAX_INSPECTED_UNSTARTED {
                return false;
            }
        }
        budget.fits(least_size)
    })
}

/// Returns the rows of those with a problem, then of those that run, then of the rest, each by name.
async fn inspected_rows(
    ctx: &CommandContext<'_>,
    listed: &[&ContainerSummary],
    with_image: bool,
) -> Result<Vec<String>> {
    let inspected = ctx.engine.inspect_cached(listed).await?;
    let now = time::now();
    let mut rows = Vec::new();
    for (summary, container) in listed.iter().zip(inspected) {
        // It may have been removed since it was listed.
        let Some(container) = container else {
            continue;
        };
        let image = if with_image { &summary.image } else { "" };
        // The engine leaves out a size of zero.
        let layer_size = ctx
            .command
            .flags
            .has(Flag::Size)
            .then(|| format_size(summary.size_rw.unwrap_or(0)));
        let text = join_words([row(&container, image, now), labelled("layer", layer_size)]);
        let rank = (!has_problem(&container, now), !summary.is_running());
        rows.push((rank, text));
    }
    rows.sort();
    Ok(rows.into_iter().map(|(_, text)| text).collect())
}
