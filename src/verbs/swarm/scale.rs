//! `service scale`, answered with how the service takes it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::load::{all_nodes, load_named};
use super::trouble::diagnose;
use crate::answer::Output;
use crate::answer::render::swarm::{Service, is_stuck};
use crate::base::{Json, Result, time, when};
use crate::engine::Query;
use crate::verbs::Work;
use crate::verbs::transcript::Transcript;

const CONVERGE_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(300);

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
