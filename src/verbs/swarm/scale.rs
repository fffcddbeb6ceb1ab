//! `service scale`, answered with how the service takes it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::load::{all_nodes, load_named};
use super::trouble::diagnose;
use crate::base::{Error, Json, Result, text_if, time};
use crate::effect::{Loss, Operation, PlanBuilder};
use crate::engine::Query;
use crate::gate::ClearedActions;
use crate::model::ObjectKind;
use crate::output::Output;
use crate::render::swarm::{Service, is_stuck};
use crate::services::docker_cli::CliOutput;
use crate::syntax::Flag;
use crate::verbs::{CommandContext, Execute, Executor};

const CONVERGE_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(300);

/// The IDs of the services.
struct Scaling(Vec<String>);

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let (mut command, mut ids) = (ctx.command.clone(), Vec::new());
    for operand in &mut command.operands {
        let parts = operand.split_once('=');
        let (name, to) = (parts.and_then(|(name, count)| Some((name, count.parse::<u64>().ok()?))))
            .ok_or_else(|| Error::Failed(format!("{operand} is not of the form SERVICE=COUNT")))?;
        let service = ctx.engine.service(name).await?;
        let (name, mode) = (service["Spec"]["Name"].text(), &service["Spec"]["Mode"]);
        let from = mode["Replicated"]["Replicas"].as_u64();
        let Some(from) = from.or(mode["ReplicatedJob"]["TotalCompletions"].as_u64()) else {
            let cause = format!("{name} runs once on each node, so it cannot be scaled");
            return Err(Error::Failed(cause));
        };
        let lost = from.saturating_sub(to);
        let loss = Loss::in_swarm(
            ObjectKind::Replica,
            &service,
            Operation::ScaleDown { from, to },
        );
        plan.losses
            .extend((lost > 0).then(|| loss.with_note(format!("{lost} of {from}"))));
        let loss = text_if(lost > 0, format!(", which deletes {lost} container(s)"));
        plan.notes
            .push(format!("{name} goes from {from} to {to} replica(s){loss}"));
        *operand = format!("{}={to}", service["ID"].text());
        ids.push(service["ID"].text());
    }
    // Without it, docker waits for ever on a service that cannot converge.
    command.flags.switch(Flag::Detach);
    plan.actions.cli = ctx.cli().long_call(&command).await?;
    Ok(Scaling(ids).into())
}

impl Execute for Scaling {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let ids = Vec::from_iter(self.0.iter().map(String::as_str));
        let all_tasks = Query::default();
        let before = load_named(ctx, &ids, &all_tasks).await?;
        let mut ended_before = HashSet::new();
        for service in &before {
            let ended = service
                .tasks
                .iter()
                .filter(|it| service.has_ended_badly(it));
            ended_before.extend(ended.map(|task| task["ID"].text()));
        }
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        if let Some(status) = transcript.report_failure(ctx.cli(), out).await {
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
            let services = load_named(ctx, &ids, &all_tasks).await?;
            let is_settled = services
                .iter()
                .all(|it| has_converged(it) || is_failing(it));
            if is_settled || started.elapsed() > CONVERGE_TIME || ctx.caller.cancel.is_cancelled() {
                break services;
            }
        };
        for service in &services {
            if is_failing(service) {
                out.print_error(diagnose(ctx, service, &all_nodes(ctx).await?).await?);
            } else {
                let pending = text_if(!has_converged(service), " (still converging)");
                out.print(service.row(time::now()) + &pending);
            }
        }
        Ok(services.iter().any(is_failing).into())
    }
}
