//! Finds the logs of a service's tasks, and answers `docker why` for swarm services and nodes.

use jiff::Timestamp;
use serde_json::Value;

use super::fetch;
use crate::base::{Error, Json, Result, join_lines, time};
use crate::engine::{Engine, LogSource, Query};
use crate::render::swarm::{Service, node_row, task_name, task_row};
use crate::services::evidence::read_log;
use crate::verbs::CommandContext;

/// Returns the logs to read for `name`, which is a service, or one of its tasks by name or ID.
pub async fn log_sources(ctx: &CommandContext<'_>, name: &str) -> Result<Vec<LogSource>> {
    let services = match fetch::named_services(ctx.engine, &[name], &Query::default()).await {
        Err(no_such_service @ Error::NotFound(_)) => {
            let services = fetch::services_with_task(ctx.engine, name).await?;
            if services.is_empty() {
                return Err(no_such_service);
            }
            services
        }
        result => result?,
    };
    let nodes = fetch::nodes(ctx.engine).await?;

    let mut tasks = Vec::new();
    for service in &services {
        let oldest_first = service.tasks.iter().rev().filter(|task| has_run(task));
        tasks.extend(oldest_first.map(|task| (service, task)));
    }
    // Reading ends at the first log that cannot be read, so those come last.
    tasks.sort_by_key(|(_, task)| !is_node_ready(task, &nodes));
    tasks
        .into_iter()
        .map(|(service, task)| log_source(service, task))
        .collect()
}

/// Returns a diagnosis of the named service. Without a name, returns one for each node and service
/// that has a problem.
pub async fn why(ctx: &CommandContext<'_>, name: Option<&str>) -> Result<Vec<String>> {
    let engine = ctx.engine;
    let nodes = fetch::nodes(engine).await?;
    let services = match name {
        Some(name) => fetch::named_services(engine, &[name], &Query::default()).await?,
        None => fetch::services(engine, Query::default(), &Query::default()).await?,
    };

    let mut diagnoses = Vec::new();
    if name.is_none() {
        let down = nodes
            .iter()
            .filter(|node| node["Status"]["State"] != "ready");
        diagnoses.extend(down.map(|node| format!("node {}", node_row(node))));
    }
    let now = time::now();
    for service in &services {
        if service.has_problem(now) {
            diagnoses.push(diagnose(engine, service, &nodes).await?);
        } else if name.is_some() {
            diagnoses.push(service.row(now) + ": nothing wrong with its state");
        }
    }
    Ok(diagnoses)
}

/// Returns the service's row, the task that best shows its problem, and the end of that task's log.
pub async fn diagnose(engine: &Engine, service: &Service, nodes: &[Value]) -> Result<String> {
    let now = time::now();
    let mut lines = vec![service.row(now)];
    if let Some(task) = service.failing_task() {
        lines.push(task_row(task, &service.spec, nodes, now));
        if has_run(task) && is_node_ready(task, nodes) {
            let source = log_source(service, task)?;
            let log = read_log(engine, &source, None, Timestamp::now()).await?;
            lines.push(log.last_lines());
        }
    }
    Ok(join_lines(lines))
}

fn log_source(service: &Service, task: &Value) -> Result<LogSource> {
    let has_tty = service.spec["Spec"]["TaskTemplate"]["ContainerSpec"]["TTY"] == true;
    LogSource::task(task_name(task, &service.spec), &task["ID"].text(), has_tty)
}

fn has_run(task: &Value) -> bool {
    let container_id = task["Status"]["ContainerStatus"]["ContainerID"].text();
    !container_id.is_empty()
}

/// A task's log is stored on its node, and can be read only while that is ready.
fn is_node_ready(task: &Value, nodes: &[Value]) -> bool {
    nodes
        .iter()
        .any(|node| node["ID"] == task["NodeID"] && node["Status"]["State"] == "ready")
}
