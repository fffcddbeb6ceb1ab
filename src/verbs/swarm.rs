//! A swarm's services and tasks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::lists::filtered;
use super::transcript::Transcript;
use super::{Work, why};
use crate::call::Call;
use crate::engine::model::Labels;
use crate::engine::{LogSource, Query};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::output::Output;
use crate::render::swarm::*;
use crate::render::{labelled, lines, when};
use crate::time;

/// A task that failed longer ago than this no longer counts against its service.
const RECENT_SECONDS: i64 = 300;
const CONVERGE_TIME: Duration = Duration::from_secs(10);

/// A service, and its tasks with the newest first.
struct Service {
    spec: Value,
    tasks: Vec<Value>,
}

impl Service {
    fn recent_failures(&self) -> impl Iterator<Item = &Value> {
        let is_recent = |task: &&Value| {
            time::seconds(&task["Status"]["Timestamp"].text())
                .is_some_and(|then| time::now() - then < RECENT_SECONDS)
        };
        self.tasks
            .iter()
            .filter(|task| has_failed(task))
            .filter(is_recent)
    }

    fn row(&self) -> String {
        service_row(&self.spec, self.recent_failures().count())
    }

    fn is_short(&self) -> bool {
        let (running, wanted) = replicas(&self.spec);
        running < wanted
    }

    fn log_source(&self, task: &Value) -> Result<LogSource> {
        LogSource::task(
            task_name(task, &self.spec),
            &task["ID"].text(),
            self.spec["Spec"]["TaskTemplate"]["ContainerSpec"]["TTY"] == true,
        )
    }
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
    load(
        call,
        named.iter().fold(Query::default(), |query, service| {
            query.filter("id", &service["ID"].text())
        }),
        tasks,
    )
    .await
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
    Ok(lines(
        load_stack(call, filtered(call)?, &Query::default())
            .await?
            .iter()
            .map(Service::row),
    ))
}

pub async fn detail(call: &Call<'_>, name: &str) -> Result<String> {
    let services = load_named(call, &[name], &Query::default()).await?;
    Ok(lines(services.iter().map(|service| {
        service_detail(
            &service.spec,
            service.recent_failures().count(),
            &call.engine.masker(),
        )
    })))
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
    let (nodes, now) = (
        call.engine.swarm_list("/nodes", &Query::default()).await?,
        time::now(),
    );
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
            .filter(|service| service.is_short() || service.recent_failures().next().is_some());
        crate::render::words([
            stack,
            format!("{} services", services.len()),
            labelled("failing:", failing.map(|service| name(&service.spec))),
        ])
    })))
}

pub async fn log_sources(call: &Call<'_>, name: &str) -> Result<Vec<LogSource>> {
    let services = load_named(call, &[name], &Query::default()).await?;
    let has_run = |task: &&Value| {
        task["Status"]["ContainerStatus"]["ContainerID"]
            .as_str()
            .is_some_and(|id| !id.is_empty())
    };
    services
        .iter()
        .flat_map(|service| {
            service
                .tasks
                .iter()
                .rev()
                .filter(has_run)
                .map(|task| service.log_source(task))
        })
        .collect()
}

/// A diagnosis of the named service, or of each service and node that is wrong.
pub async fn why(call: &Call<'_>, name: Option<&str>) -> Result<Vec<String>> {
    let nodes = call.engine.swarm_list("/nodes", &Query::default()).await?;
    let services = match name {
        Some(name) => load_named(call, &[name], &Query::default()).await?,
        None => load(call, Query::default(), &Query::default()).await?,
    };
    let down = nodes
        .iter()
        .filter(|node| name.is_none() && node["Status"]["State"] != "ready");
    let mut diagnoses: Vec<String> = down
        .map(|node| format!("node {}", node_row(node)))
        .collect();
    for service in &services {
        let is_wrong = service.is_short() || service.recent_failures().next().is_some();
        let failed = service
            .tasks
            .iter()
            .find(|task| is_wrong && has_failed(task));
        let log = match failed.filter(|task| task["Status"]["State"] == "failed") {
            Some(task) => why::log_end(call.engine, &service.log_source(task)?).await?,
            None => Default::default(),
        };
        diagnoses.extend((is_wrong || name.is_some()).then(|| {
            lines([
                service.row() + &when(!is_wrong, ": nothing wrong with its state"),
                failed
                    .map(|task| task_row(task, &service.spec, &nodes, time::now()))
                    .unwrap_or_default(),
                log.failure
                    .map(|failure| failure.trim_end().into())
                    .unwrap_or_else(|| labelled("last log line:", log.last_line)),
            ])
        }));
    }
    Ok(diagnoses)
}

pub async fn scale(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    // Without it, docker waits for ever on a service that cannot converge.
    command.flags.switch("detach", true);
    let transcript = Transcript::of(work, &command, out).await?;
    if let Some(status) = transcript.report_failure(call, out).await {
        return Ok(status);
    }
    let ids: Vec<&str> = command
        .operands
        .iter()
        .filter_map(|operand| operand.split('=').next())
        .collect();
    let started = Instant::now();
    loop {
        let services = load_named(call, &ids, &Query::default()).await?;
        let has_converged = services.iter().all(
            |service| matches!(replicas(&service.spec), (running, wanted) if running == wanted),
        );
        if has_converged || started.elapsed() > CONVERGE_TIME || call.caller.cancel.is_cancelled() {
            out.say(lines(services.iter().map(Service::row)));
            return Ok(0);
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}
