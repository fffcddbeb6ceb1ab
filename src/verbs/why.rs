//! `docker why [NAME…]`: prints the root cause of what is wrong with containers or swarm services.
//!
//! This module only picks the subjects. `services::evidence` collects the facts, and `diagnosis`
//! draws the conclusions.

use super::{CommandContext, swarm};
use crate::base::{Result, none_if_not_found};
use crate::diagnosis::{ReportScope, report};
use crate::engine::Query;
use crate::model::ContainerSummary;
use crate::output::Output;

const SWARM_TASK_LABEL: &str = "com.docker.swarm.task.id";

pub async fn why(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let engine = ctx.engine;
    let names = &ctx.command.operands;
    let query = Query::all();
    let (mut containers, is_manager) =
        tokio::try_join!(engine.containers(&query), engine.is_swarm_manager())?;

    let mut named_ids = Vec::new();
    let mut swarm_diagnoses = Vec::new();
    if names.is_empty() && is_manager {
        // A manager reports a task's container through its service.
        containers.retain(|container| !container.labels.matches(SWARM_TASK_LABEL));
        swarm_diagnoses = swarm::why(ctx, None).await?;
    }
    for name in names {
        if let Some(ids) = compose_replica_ids(name, &containers) {
            named_ids.extend(ids);
        } else if is_manager && none_if_not_found(engine.service(name).await)?.is_some() {
            swarm_diagnoses.extend(swarm::why(ctx, Some(name)).await?);
        } else {
            named_ids.push(engine.container(name).await?.id);
        }
    }

    let named_ids: Vec<&str> = named_ids.iter().map(String::as_str).collect();
    let subjects = (!names.is_empty()).then_some(named_ids.as_slice());
    let scope = subjects.map_or(ReportScope::Host, ReportScope::Named);
    let evidence = Box::pin(ctx.evidence().examine(&containers, subjects)).await?;

    out.set_masker(engine.masker());
    let diagnoses = report(&evidence, scope, swarm_diagnoses.is_empty());
    for diagnosis in diagnoses.into_iter().chain(swarm_diagnoses) {
        out.print(diagnosis);
    }
    Ok(0)
}

/// If `name` is a compose service, and is not also a container's name, returns its containers' IDs.
fn compose_replica_ids(name: &str, containers: &[ContainerSummary]) -> Option<Vec<String>> {
    if containers.iter().any(|container| container.name() == name) {
        return None;
    }
    let ids: Vec<String> = containers
        .iter()
        .filter(|container| container.labels.service() == Some(name))
        .filter(|container| !container.labels.is_one_off())
        .map(|container| container.id.clone())
        .collect();
    (!ids.is_empty()).then_some(ids)
}
