//! The terse `stats` and `compose stats`: one sample of each container's resource usage.

use std::collections::HashMap;

use crate::base::{Json, Result, join_lines, join_words, time};
use crate::engine::Query;
use crate::model::Container;
use crate::render::container::{has_problem, state};
use crate::render::limits::limits;
use crate::render::system::usage_row;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn stats(ctx: &CommandContext<'_>) -> Result<String> {
    let mut containers = selected_containers(ctx).await?;
    containers.sort_by(|a, b| a.name.cmp(&b.name));
    let running_ids: Vec<&str> = containers
        .iter()
        .filter(|container| container.state.status == "running")
        .map(|container| container.id.as_str())
        .collect();
    let (usages, info) =
        tokio::try_join!(ctx.engine.usage(&running_ids), ctx.engine.json("/info"))?;
    let usage_by_id: HashMap<&str, _> = running_ids.into_iter().zip(usages).collect();

    let now = time::now();
    let mut rows = Vec::new();
    for container in &containers {
        let usage = usage_by_id
            .get(container.id.as_str())
            .and_then(Option::as_ref);
        let mut words = vec![container.name().to_owned()];
        if let Some(usage) = usage {
            let process_count = usage.sample["pids_stats"]["current"].as_u64();
            words.push(usage_row(usage, info["MemTotal"].number()));
            words.push(limits(&container.host_config, process_count));
        }
        if usage.is_none() || has_problem(container, now) {
            words.push(state(container, now));
        }
        rows.push(join_words(words));
    }
    Ok(join_lines(rows))
}

async fn selected_containers(ctx: &CommandContext<'_>) -> Result<Vec<Container>> {
    let engine = ctx.engine;
    let names = &ctx.command.operands;
    let shows_all = ctx.command.flags.has(Flag::All);
    if ctx.command.verb.is_compose() {
        let mut listed = ctx.compose().service_containers(names).await?;
        listed.retain(|container| shows_all || container.is_running());
        engine.inspect_containers(&listed).await
    } else if names.is_empty() {
        let listed = engine
            .containers(&Query::default().with("all", shows_all))
            .await?;
        engine.inspect_containers(&listed).await
    } else {
        engine
            .for_each_concurrently(names, |name| engine.container(name))
            .await
    }
}
