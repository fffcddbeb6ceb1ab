//! A swarm's services, tasks, nodes and stacks.

mod load;
mod scale;
mod trouble;

use std::collections::BTreeMap;

use futures_util::FutureExt;

pub use trouble::{log_sources, why};

use super::{CommandContext, Executor};
use crate::base::{Json, Result, join_lines, labelled, text_if, time};
use crate::effect::PlanBuilder;
use crate::engine::Query;
use crate::model::Labels;
use crate::render::swarm::{Service, name, node_row, service_detail, task_row};
use crate::services::docker_cli::read::view;
use crate::syntax::SwarmVerb;
use load::{all_nodes, load, load_named, load_stack};

pub async fn plan(
    verb: SwarmVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    Ok(match verb {
        SwarmVerb::Scale => scale::plan(ctx, plan).await?,
        SwarmVerb::Services | SwarmVerb::StackServices => {
            Executor::read(|ctx, out| view(ctx.cli(), services(ctx), out).boxed())
        }
        SwarmVerb::Tasks | SwarmVerb::StackTasks => {
            Executor::read(|ctx, out| view(ctx.cli(), tasks(ctx), out).boxed())
        }
        SwarmVerb::Nodes => Executor::read(|ctx, out| view(ctx.cli(), nodes(ctx), out).boxed()),
        SwarmVerb::Stacks => Executor::read(|ctx, out| view(ctx.cli(), stacks(ctx), out).boxed()),
    })
}

async fn services(ctx: &CommandContext<'_>) -> Result<String> {
    let mut services = load_stack(ctx, ctx.filtered()?, &Query::default()).await?;
    let now = time::now();
    // A bounded answer keeps its top.
    services.sort_by_cached_key(|service| !service.is_wrong(now));
    Ok(join_lines(services.iter().map(|service| service.row(now))))
}

pub async fn detail(ctx: &CommandContext<'_>, name: &str) -> Result<String> {
    let services = load_named(ctx, &[name], &Query::default()).await?;
    let detail = |service| service_detail(service, &ctx.engine.masker(), time::now());
    Ok(join_lines(services.iter().map(detail)))
}

async fn tasks(ctx: &CommandContext<'_>) -> Result<String> {
    let names = Vec::from_iter(ctx.command.operands.iter().map(String::as_str));
    let services = match ctx.command.is(SwarmVerb::StackTasks) {
        true => load_stack(ctx, Query::default(), &ctx.filtered()?).await?,
        false => load_named(ctx, &names, &ctx.filtered()?).await?,
    };
    let (nodes, now) = (all_nodes(ctx).await?, time::now());
    let mut rows = Vec::new();
    for service in &services {
        // A slot's earlier tasks that ended the same way fold into the newest.
        let mut folded: BTreeMap<_, (String, usize)> = BTreeMap::new();
        for task in &service.tasks {
            let key = (
                task["Slot"].number(),
                task["NodeID"].text(),
                task["DesiredState"] == "shutdown",
                task["Status"]["State"].text(),
                task["Status"]["Err"].text(),
            );
            folded
                .entry(key)
                .or_insert_with(|| (task_row(task, &service.spec, &nodes, now), 0))
                .1 += 1;
        }
        rows.extend(
            folded
                .into_values()
                .map(|(row, count)| row + &text_if(count > 1, format!(" x{count}"))),
        );
    }
    Ok(join_lines(rows))
}

async fn nodes(ctx: &CommandContext<'_>) -> Result<String> {
    let nodes = ctx.engine.swarm_list("/nodes", &ctx.filtered()?).await?;
    Ok(join_lines(nodes.iter().map(node_row)))
}

async fn stacks(ctx: &CommandContext<'_>) -> Result<String> {
    let in_stacks = Query::default().filter("label", Labels::STACK);
    let services = load(ctx, in_stacks, &Query::default()).await?;
    let mut stacks: BTreeMap<String, Vec<&Service>> = BTreeMap::new();
    for service in &services {
        stacks
            .entry(service.spec["Spec"]["Labels"][Labels::STACK].text())
            .or_default()
            .push(service);
    }
    Ok(join_lines(stacks.into_iter().map(|(stack, services)| {
        let failing = services
            .iter()
            .filter(|service| service.is_wrong(time::now()));
        crate::base::join_words([
            stack,
            format!("{} services", services.len()),
            labelled("failing:", failing.map(|service| name(&service.spec))),
        ])
    })))
}
