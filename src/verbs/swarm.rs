//! A swarm's services and tasks.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::lists::filtered;
use super::transcript::Transcript;
use super::{Work, why};
use crate::call::Call;
use crate::engine::model::{Labels, short_id};
use crate::engine::{LogSource, Query};
use crate::error::{Error, Result, found};
use crate::json::Json;
use crate::output::Output;
use crate::render::swarm::*;
use crate::render::{labelled, lines, when};
use crate::text::cut;
use crate::time;

const CONVERGE_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(300);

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

async fn all_nodes(call: &Call<'_>) -> Result<Vec<Value>> {
    call.engine.swarm_list("/nodes", &Query::default()).await
}

async fn load(call: &Call<'_>, services: Query, tasks: &Query) -> Result<Vec<Service>> {
    let mut specs = call
        .engine
        .swarm_list("/services", &services.with("status", true))
        .await?;
    specs.sort_by_key(name);
    call.engine
        .learn(|secrets| specs.iter().for_each(|spec| secrets.learn_json(spec)));
    let mut tasks = call.engine.swarm_list("/tasks", tasks).await?;
    tasks.sort_by_key(|task| std::cmp::Reverse(task["CreatedAt"].text()));
    // An error may quote a secret that no container holds, since none could be made.
    let masker = call.engine.masker();
    for error in tasks
        .iter_mut()
        .filter_map(|task| task.pointer_mut("/Status/Err"))
    {
        *error = masker.text(&error.text()).into();
    }
    let own = |spec: Value| Service {
        tasks: tasks
            .extract_if(.., |task| task["ServiceID"] == spec["ID"])
            .collect(),
        spec,
    };
    Ok(specs.into_iter().map(own).collect())
}

async fn load_named(call: &Call<'_>, names: &[&str], tasks: &Query) -> Result<Vec<Service>> {
    let named = call
        .engine
        .each(names, |name| call.engine.service(name))
        .await?;
    let (mut services, mut tasks) = (Query::default(), tasks.clone());
    for id in named.iter().map(|service| service["ID"].text()) {
        services = services.filter("id", &id);
        tasks = tasks.filter("service", &id);
    }
    load(call, services, &tasks).await
}

/// The services of the stack that the command names, or else those that pass `query`.
async fn load_stack(call: &Call<'_>, query: Query, tasks: &Query) -> Result<Vec<Service>> {
    let Some(stack) = call.command.operands.first() else {
        return load(call, query, tasks).await;
    };
    let services = load(call, query.label(Labels::STACK, stack), tasks).await?;
    if services.is_empty() {
        Err(Error::NotFound(format!(
            "nothing found in the stack {stack}; docker stack ls lists them"
        )))
    } else {
        Ok(services)
    }
}

pub async fn services(call: &Call<'_>) -> Result<String> {
    let mut services = load_stack(call, filtered(call)?, &Query::default()).await?;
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

pub async fn tasks(call: &Call<'_>) -> Result<String> {
    let services = match call.command.verb.name() {
        "stack ps" => load_stack(call, Query::default(), &filtered(call)?).await?,
        _ => {
            load_named(
                call,
                &Vec::from_iter(call.command.operands.iter().map(String::as_str)),
                &filtered(call)?,
            )
            .await?
        }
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

pub async fn nodes(call: &Call<'_>) -> Result<String> {
    Ok(lines(
        call.engine
            .swarm_list("/nodes", &filtered(call)?)
            .await?
            .iter()
            .map(node_row),
    ))
}

pub async fn stacks(call: &Call<'_>) -> Result<String> {
    let services = load(
        call,
        Query::default().filter("label", Labels::STACK),
        &Query::default(),
    )
    .await?;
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
        crate::render::words([
            stack,
            format!("{} services", services.len()),
            labelled("failing:", failing.map(|service| name(&service.spec))),
        ])
    })))
}

/// `name` is a service, or one of its tasks by name or by ID.
pub async fn log_sources(call: &Call<'_>, name: &str) -> Result<Vec<LogSource>> {
    let services = match load_named(call, &[name], &Query::default()).await {
        Err(miss @ Error::NotFound(_)) => found(load_task(call, name).await)?.ok_or(miss)?,
        services => services?,
    };
    let nodes = all_nodes(call).await?;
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

async fn load_task(call: &Call<'_>, name: &str) -> Result<Vec<Service>> {
    let mut services = load(call, Query::default(), &Query::default()).await?;
    for Service { spec, tasks } in &mut services {
        tasks.retain(|task| {
            let id = task["ID"].text();
            [&task_name(task, spec), &id, short_id(&id)].contains(&name)
        });
    }
    services.retain(|service| !service.tasks.is_empty());
    if services.is_empty() {
        return Err(Error::NotFound(format!("task {name} not found")));
    }
    Ok(services)
}

/// A diagnosis of the named service, or of each service and node that is wrong.
pub async fn why(call: &Call<'_>, name: Option<&str>) -> Result<Vec<String>> {
    let nodes = all_nodes(call).await?;
    let services = match name {
        Some(name) => load_named(call, &[name], &Query::default()).await?,
        None => load(call, Query::default(), &Query::default()).await?,
    };
    let mut diagnoses: Vec<String> = nodes
        .iter()
        .filter(|node| name.is_none() && node["Status"]["State"] != "ready")
        .map(|node| format!("node {}", node_row(node)))
        .collect();
    let now = time::now();
    for service in &services {
        if service.is_wrong(now) {
            diagnoses.push(diagnose(call, service, &nodes).await?);
        } else if name.is_some() {
            diagnoses.push(service.row(now) + ": nothing wrong with its state");
        }
    }
    Ok(diagnoses)
}

async fn diagnose(call: &Call<'_>, service: &Service, nodes: &[Value]) -> Result<String> {
    let (witness, now) = (service.witness(), time::now());
    let log = match witness.filter(|task| has_run(task) && is_in_reach(task, nodes)) {
        Some(task) => why::log_end(call.engine, &log_source(service, task)?).await?,
        None => Default::default(),
    };
    let last_line = log.last_line.map(|line| cut(&line, 300));
    Ok(lines([
        service.row(now),
        lines(witness.map(|task| task_row(task, &service.spec, nodes, now))),
        log.failure.map_or_else(
            || labelled("last log line:", last_line),
            |failure| failure.trim_end().into(),
        ),
    ]))
}

pub async fn scale(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    // Without it, docker waits for ever on a service that cannot converge.
    command.flags.switch("detach", true);
    let operands = command.operands.iter();
    let ids: Vec<&str> = operands.filter_map(|it| it.split('=').next()).collect();
    let all_tasks = Query::default();
    let before = load_named(call, &ids, &all_tasks).await?;
    let ended_before: HashSet<String> = before
        .iter()
        .flat_map(|service| {
            service
                .tasks
                .iter()
                .filter(|task| service.has_ended_badly(task))
        })
        .map(|task| task["ID"].text())
        .collect();
    let transcript = Transcript::of(work, &command, out).await?;
    if let Some(status) = transcript.report_failure(call, out).await {
        return Ok(status);
    }

    let is_failing = |service: &Service| {
        let is_news = |task: &Value| !ended_before.contains(&task["ID"].text());
        let mut tasks = service.tasks.iter();
        tasks.any(|task| is_stuck(task) || service.has_ended_badly(task) && is_news(task))
    };
    let has_converged = |service: &Service| {
        let (running, wanted) = service.replicas();
        running <= wanted && !service.is_short()
    };
    let started = Instant::now();
    let services = loop {
        // The wait comes first, so that the scheduler has seen the change.
        tokio::time::sleep(POLL).await;
        let services = load_named(call, &ids, &all_tasks).await?;
        let is_settled = services
            .iter()
            .all(|it| has_converged(it) || is_failing(it));
        if is_settled || started.elapsed() > CONVERGE_TIME || call.caller.cancel.is_cancelled() {
            break services;
        }
    };
    for service in &services {
        if is_failing(service) {
            out.complain(diagnose(call, service, &all_nodes(call).await?).await?);
        } else {
            let pending = when(!has_converged(service), " (still converging)");
            out.say(service.row(time::now()) + &pending);
        }
    }
    Ok(services.iter().any(is_failing).into())
}
