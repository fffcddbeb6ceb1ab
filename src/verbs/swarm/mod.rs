//! A swarm's services, tasks, nodes and stacks.

mod load;
mod scale;
mod trouble;

use std::collections::BTreeMap;

use futures_util::FutureExt;

pub use trouble::{log_sources, why};

use super::shared::passthrough::view;
use super::shared::{Call, Work};
use crate::answer::render::swarm::{Service, name, node_row, service_detail, task_row};
use crate::base::{Json, Result, labelled, lines, time, when};
use crate::effect::{Labels, Plan};
use crate::engine::Query;
use crate::syntax::SwarmVerb;
use load::{all_nodes, load, load_named, load_stack};

pub async fn plan(verb: SwarmVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    Ok(match verb {
        SwarmVerb::Scale => scale::plan(call, plan).await?,
        SwarmVerb::Services | SwarmVerb::StackServices => {
            Work::read(|call, out| view(call, services(call), out).boxed())
        }
        SwarmVerb::Tasks | SwarmVerb::StackTasks => {
            Work::read(|call, out| view(call, tasks(call), out).boxed())
        }
        SwarmVerb::Nodes => Work::read(|call, out| view(call, nodes(call), out).boxed()),
        SwarmVerb::Stacks => Work::read(|call, out| view(call, stacks(call), out).boxed()),
    })
}

async fn services(call: &Call<'_>) -> Result<String> {
    let mut services = load_stack(call, call.filtered()?, &Query::default()).await?;
    let now = time::now();
    // A bounded answer keeps its top.
    services.sort_by_cached_key(|service| !service.is_wrong(now));
    Ok(lines(services.iter().map(|service| service.row(now))))
}

pub async fn detail(call: &Call<'_>, name: &str) -> Result<String> {
    let services = load_named(call, &[name], &Query::default()).await?;
    let detail = |service| service_detail(service, &call.engine.masker(), time::now());
    Ok(lines(services.iter().map(detail)))
}

async fn tasks(call: &Call<'_>) -> Result<String> {
    let names = Vec::from_iter(call.command.operands.iter().map(String::as_str));
    let services = match call.command.is(SwarmVerb::StackTasks) {
        true => load_stack(call, Query::default(), &call.filtered()?).await?,
        false => load_named(call, &names, &call.filtered()?).await?,
    };
    let (nodes, now) = (all_nodes(call).await?, time::now());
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
                .map(|(row, count)| row + &when(count > 1, format!(" x{count}"))),
        );
    }
    Ok(lines(rows))
}

async fn nodes(call: &Call<'_>) -> Result<String> {
    let nodes = call.engine.swarm_list("/nodes", &call.filtered()?).await?;
    Ok(lines(nodes.iter().map(node_row)))
}

async fn stacks(call: &Call<'_>) -> Result<String> {
    let in_stacks = Query::default().filter("label", Labels::STACK);
    let services = load(call, in_stacks, &Query::default()).await?;
    let mut stacks: BTreeMap<String, Vec<&Service>> = BTreeMap::new();
    for service in &services {
        stacks
            .entry(service.spec["Spec"]["Labels"][Labels::STACK].text())
            .or_default()
            .push(service);
    }
    Ok(lines(stacks.into_iter().map(|(stack, services)| {
        let failing = services
            .iter()
            .filter(|service| service.is_wrong(time::now()));
        crate::base::words([
            stack,
            format!("{} services", services.len()),
            labelled("failing:", failing.map(|service| name(&service.spec))),
        ])
    })))
}
