//! The verbs for a swarm's services, tasks, nodes and stacks.

mod diagnose;
mod fetch;
mod scale;

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde_json::Value;

pub use diagnose::{log_sources, why};

use super::{CommandContext, Executor};
use crate::base::{Json, Result, join_lines, join_words, labelled, time};
use crate::effect::PlanBuilder;
use crate::engine::Query;
use crate::model::Labels;
use crate::render::swarm::{Service, name, node_row, service_detail, task_row};
use crate::services::docker_cli::read::print_view;
use crate::syntax::SwarmVerb;

pub async fn plan(
    verb: SwarmVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use SwarmVerb::*;
    Ok(match verb {
        Scale => scale::plan(ctx, plan).await?,
        Services | StackServices => {
            Executor::read(|ctx, out| print_view(ctx.cli(), list_services(ctx), out).boxed())
        }
        Tasks | StackTasks => {
            Executor::read(|ctx, out| print_view(ctx.cli(), list_tasks(ctx), out).boxed())
        }
        Nodes => Executor::read(|ctx, out| print_view(ctx.cli(), list_nodes(ctx), out).boxed()),
        Stacks => Executor::read(|ctx, out| print_view(ctx.cli(), list_stacks(ctx), out).boxed()),
    })
}

/// Returns the terse form of `service inspect`.
pub async fn describe_service(ctx: &CommandContext<'_>, name: &str) -> Result<String> {
    let services = fetch::named_services(ctx.engine, &[name], &Query::default()).await?;
    let describe = |service| service_detail(service, &ctx.engine.masker(), time::now());
    Ok(join_lines(services.iter().map(describe)))
}

async fn list_services(ctx: &CommandContext<'_>) -> Result<String> {
    let query = ctx.filter_query()?;
    let all_tasks = Query::default();
    let mut services = match ctx.command.operands.first() {
        Some(stack) => fetch::stack_services(ctx.engine, stack, query, &all_tasks).await?,
        None => fetch::services(ctx.engine, query, &all_tasks).await?,
    };
    let now = time::now();
    // Those with a problem come first, since a long answer is cut.
    services.sort_by_cached_key(|service| !service.has_problem(now));
    Ok(join_lines(services.iter().map(|service| service.row(now))))
}

async fn list_tasks(ctx: &CommandContext<'_>) -> Result<String> {
    let task_query = ctx.filter_query()?;
    let services = if ctx.command.is(SwarmVerb::StackTasks) {
        let stack = ctx.command.operand(0);
        fetch::stack_services(ctx.engine, stack, Query::default(), &task_query).await?
    } else {
        let names: Vec<&str> = ctx.command.operands.iter().map(String::as_str).collect();
        fetch::named_services(ctx.engine, &names, &task_query).await?
    };
    let nodes = fetch::nodes(ctx.engine).await?;
    let now = time::now();
    Ok(join_lines(
        services
            .iter()
            .flat_map(|service| task_rows(service, &nodes, now)),
    ))
}

/// The tasks of one slot that ended in the same way share the row of the newest, with a count.
fn task_rows(service: &Service, nodes: &[Value], now: i64) -> Vec<String> {
    let mut groups: BTreeMap<_, (&Value, usize)> = BTreeMap::new();
    for task in &service.tasks {
        let key = (
            task["Slot"].number(),
            task["NodeID"].text(),
            task["DesiredState"] == "shutdown",
            task["Status"]["State"].text(),
            task["Status"]["Err"].text(),
        );
        let (_, count) = groups.entry(key).or_insert((task, 0));
        *count += 1;
    }

    let mut rows = Vec::new();
    for (newest, count) in groups.into_values() {
        let mut row = task_row(newest, &service.spec, nodes, now);
        if count > 1 {
            row += &format!(" x{count}");
        }
        rows.push(row);
    }
    rows
}

async fn list_nodes(ctx: &CommandContext<'_>) -> Result<String> {
    let nodes = ctx
        .engine
        .swarm_list("/nodes", &ctx.filter_query()?)
        .await?;
    Ok(join_lines(nodes.iter().map(node_row)))
}

async fn list_stacks(ctx: &CommandContext<'_>) -> Result<String> {
    let in_any_stack = Query::default().filter("label", Labels::STACK);
    let services = fetch::services(ctx.engine, in_any_stack, &Query::default()).await?;
    let mut stacks: BTreeMap<String, Vec<&Service>> = BTreeMap::new();
    for service in &services {
        let stack = service.spec["Spec"]["Labels"][Labels::STACK].text();
        stacks.entry(stack).or_default().push(service);
    }

    let now = time::now();
    Ok(join_lines(stacks.into_iter().map(|(stack, services)| {
        let failing = services.iter().filter(|service| service.has_problem(now));
        join_words([
            stack,
            format!("{} services", services.len()),
            labelled("failing:", failing.map(|service| name(&service.spec))),
        ])
    })))
}
