//! `docker why`: the root cause of what is wrong.

use super::{CommandContext, swarm};
use crate::base::{Result, optional};
use crate::diagnosis::{ReportScope, report};
use crate::engine::Query;
use crate::model::ContainerSummary;
use crate::output::Output;

pub async fn why(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (engine, names) = (ctx.engine, &ctx.command.operands);
    let everything = Query::all();
    let (mut all, is_manager) =
        tokio::try_join!(engine.containers(&everything), engine.is_swarm_manager())?;
    let (mut ids, mut services) = (Vec::new(), Vec::new());
    if names.is_empty() && is_manager {
        // A manager reports a task's container through its service.
        all.retain(|it| !it.labels.satisfy("com.docker.swarm.task.id"));
        services = swarm::why(ctx, None).await?;
    }
    for name in names {
        let is_replica =
            |it: &&ContainerSummary| it.labels.service() == Some(name) && !it.labels.is_one_off();
        let replicas = Vec::from_iter(all.iter().filter(is_replica).map(|it| it.id.clone()));
        if !replicas.is_empty() && all.iter().all(|it| it.name() != name) {
            ids.extend(replicas);
        } else if is_manager && optional(engine.service(name).await)?.is_some() {
            services.extend(swarm::why(ctx, Some(name)).await?);
        } else {
            ids.push(engine.container(name).await?.id);
        }
    }
    let ids = Vec::from_iter(ids.iter().map(String::as_str));
    let (asked, purpose) = match names.is_empty() {
        true => (None, ReportScope::Host),
        false => (Some(ids.as_slice()), ReportScope::Named(&ids)),
    };
    let inquest = Box::pin(ctx.evidence().examine(&all, asked)).await?;
    out.set_masker(engine.masker());
    let diagnoses = report(&inquest, purpose, services.is_empty());
    diagnoses
        .into_iter()
        .chain(services)
        .for_each(|text| out.print(text));
    Ok(0)
}
