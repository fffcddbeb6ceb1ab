//! The logs of a service's tasks, and what they say about its failures.

use serde_json::Value;

use super::load::{all_nodes, load, load_named, load_task};
use crate::base::{Error, Json, Result, join_lines, optional, time};
use crate::engine::{LogSource, Query};
use crate::render::swarm::{Service, node_row, task_name, task_row};
use crate::services::evidence::read_log;
use crate::verbs::CommandContext;

fn log_source(service: &Service, task: &Value) -> Result<LogSource> {
    LogSource::task(
        task_name(task, &service.spec),
        &task["ID"].text(),
        service.spec["Spec"]["TaskTemplate"]["ContainerSpec"]["TTY"] == true,
    )
}

fn has_run(task: &Value) -> bool {
    !task["Status"]["ContainerStatus"]["ContainerID"]
        .text()
        .is_empty()
}

/// A task's log is kept on its node.
fn is_in_reach(task: &Value, nodes: &[Value]) -> bool {
    nodes
        .iter()
        .any(|node| node["ID"] == task["NodeID"] && node["Status"]["State"] == "ready")
}

/// `name` is a service, or one of its tasks by name or by ID.
pub async fn log_sources(ctx: &CommandContext<'_>, name: &str) -> Result<Vec<LogSource>> {
    let services = match load_named(ctx, &[name], &Query::default()).await {
        Err(miss @ Error::NotFound(_)) => optional(load_task(ctx, name).await)?.ok_or(miss)?,
        services => services?,
    };
    let nodes = all_nodes(ctx).await?;
    let mut tasks: Vec<_> = services
        .iter()
        .flat_map(|service| service.tasks.iter().rev().map(move |task| (service, task)))
        .filter(|(_, task)| has_run(task))
        .collect();
    // The first log that cannot be read ends the reading.
    tasks.sort_by_key(|(_, task)| !is_in_reach(task, &nodes));
    tasks
        .into_iter()
        .map(|(service, task)| log_source(service, task))
        .collect()
}

/// A diagnosis of the named service, or of each service and node that is wrong.
pub async fn why(ctx: &CommandContext<'_>, name: Option<&str>) -> Result<Vec<String>> {
    let nodes = all_nodes(ctx).await?;
    let services = match name {
        Some(name) => load_named(ctx, &[name], &Query::default()).await?,
        None => load(ctx, Query::default(), &Query::default()).await?,
    };
    let mut diagnoses: Vec<String> = nodes
        .iter()
        .filter(|node| name.is_none() && node["Status"]["State"] != "ready")
        .map(|node| format!("node {}", node_row(node)))
        .collect();
    let now = time::now();
    for service in &services {
        if service.is_wrong(now) {
            diagnoses.push(diagnose(ctx, service, &nodes).await?);
        } else if name.is_some() {
            diagnoses.push(service.row(now) + ": nothing wrong with its state");
        }
    }
    Ok(diagnoses)
}

pub async fn diagnose(
    ctx: &CommandContext<'_>,
    service: &Service,
    nodes: &[Value],
) -> Result<String> {
    let (witness, now) = (service.witness(), time::now());
    let log = match witness.filter(|task| has_run(task) && is_in_reach(task, nodes)) {
        Some(task) => {
            read_log(
                ctx.engine,
                &log_source(service, task)?,
                None,
                jiff::Timestamp::now(),
            )
            .await?
        }
        None => Default::default(),
    };

    Ok(join_lines([
        service.row(now),
        join_lines(witness.map(|task| task_row(task, &service.spec, nodes, now))),
        log.last_words(),
    ]))
}
