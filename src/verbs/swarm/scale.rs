//! `service scale`. It waits briefly, and answers with whether each service has reached its new size.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::diagnose::diagnose;
use super::fetch;
use crate::base::{Error, Json, Result, text_if, time};
use crate::effect::{Loss, Operation, PlanBuilder};
use crate::engine::Query;
use crate::gate::ClearedActions;
use crate::model::ObjectKind;
use crate::output::Output;
use crate::render::swarm::{Service, is_unschedulable};
use crate::syntax::Flag;
use crate::verbs::{CommandContext, Execute, Executor};

const CONVERGENCE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(300);

struct Scale {
    service_ids: Vec<String>,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let mut command = ctx.command.clone();
    let mut service_ids = Vec::new();
    for operand in &mut command.operands {
        let (name, count) = parse_operand(operand)?;
        let service = ctx.engine.service(name).await?;
        add_change(&service, count, plan)?;

        let id = service["ID"].text();
        *operand = format!("{id}={count}");
        service_ids.push(id);
    }
    // Without the flag, docker waits for ever on a service that cannot converge.
    command.flags.switch(Flag::Detach);
    plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
    Ok(Scale { service_ids }.into())
}

fn parse_operand(operand: &str) -> Result<(&str, u64)> {
    if let Some((name, count)) = operand.split_once('=')
        && let Ok(count) = count.parse()
    {
        return Ok((name, count));
    }
    Err(Error::Failed(format!(
        "{operand} is not of the form SERVICE=COUNT"
    )))
}

/// Adds a note about scaling the service `to` this many replicas, and a loss if that is fewer than now.
fn add_change(service: &Value, to: u64, plan: &mut PlanBuilder) -> Result<()> {
    let name = service["Spec"]["Name"].text();
    let mode = &service["Spec"]["Mode"];
    let replicas = mode["Replicated"]["Replicas"].as_u64();
    let Some(from) = replicas.or(mode["ReplicatedJob"]["TotalCompletions"].as_u64()) else {
        return Err(Error::Failed(format!(
            "{name} runs once on each node, so it cannot be scaled"
        )));
    };

    let mut note = format!("{name} goes from {from} to {to} replica(s)");
    if to < from {
        let removed = from - to;
        let loss = Loss::in_swarm(
            ObjectKind::Replica,
            service,
            Operation::ScaleDown { from, to },
        );
        plan.losses
            .push(loss.with_note(format!("{removed} of {from}")));
        note += &format!(", which deletes {removed} container(s)");
    }
    plan.notes.push(note);
    Ok(())
}

impl Execute for Scale {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let earlier_failures = failed_task_ids(&self.fetch_services(ctx).await?);
        let output = ctx.run_cli(&mut actions, out).await?;
        if let Some(status) = output.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }

        let mut status = 0;
        for service in self.wait_until_settled(ctx, &earlier_failures).await? {
            if is_failing(&service, &earlier_failures) {
                let nodes = fetch::nodes(ctx.engine).await?;
                out.print_error(diagnose(ctx.engine, &service, &nodes).await?);
                status = 1;
            } else {
                let pending = text_if(!has_converged(&service), " (still converging)");
                out.print(service.row(time::now()) + &pending);
            }
        }
        Ok(status)
    }
}

impl Scale {
    async fn fetch_services(&self, ctx: &CommandContext<'_>) -> Result<Vec<Service>> {
        let ids: Vec<&str> = self.service_ids.iter().map(String::as_str).collect();
        fetch::named_services(ctx.engine, &ids, &Query::default()).await
    }

    /// Returns the services once each has converged or is failing, or else after a timeout.
    async fn wait_until_settled(
        &self,
        ctx: &CommandContext<'_>,
        earlier_failures: &HashSet<String>,
    ) -> Result<Vec<Service>> {
        let started = Instant::now();
        loop {
            // The wait comes first, so that the scheduler has seen the change.
            tokio::time::sleep(POLL_INTERVAL).await;
            let services = self.fetch_services(ctx).await?;
            let are_settled = services
                .iter()
                .all(|service| has_converged(service) || is_failing(service, earlier_failures));
            if are_settled
                || started.elapsed() > CONVERGENCE_TIMEOUT
                || ctx.caller.cancel.is_cancelled()
            {
                return Ok(services);
            }
        }
    }
}

fn failed_task_ids(services: &[Service]) -> HashSet<String> {
    let mut ids = HashSet::new();
    for service in services {
        let failed = service
            .tasks
            .iter()
            .filter(|task| service.has_task_failed(task));
        ids.extend(failed.map(|task| task["ID"].text()));
    }
    ids
}

/// Whether a task cannot be scheduled, or has failed since the command began.
fn is_failing(service: &Service, earlier_failures: &HashSet<String>) -> bool {
    service.tasks.iter().any(|task| {
        let has_newly_failed =
            service.has_task_failed(task) && !earlier_failures.contains(&task["ID"].text());
        is_unschedulable(task) || has_newly_failed
    })
}

fn has_converged(service: &Service) -> bool {
    let (running, desired) = service.replicas();
    running <= desired && !service.lacks_replicas()
}
