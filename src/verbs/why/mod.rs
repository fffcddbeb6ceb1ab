//! `docker why`: gathers the evidence on what is wrong.

use super::shared::Call;
use super::shared::diagnosis::diagnose;
use super::swarm;
use crate::answer::Output;
use crate::answer::render::container::{is_wrong, row, suspicion};
use crate::base::{Result, found, time};
use crate::effect::Summary;
use crate::engine::Query;

/// Beyond this many, a broken container gets its row and no more.
const MAX_DIAGNOSES: usize = 12;

pub async fn why(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let engine = call.engine;
    let all = engine.containers(&Query::all()).await?;
    if call.command.operands.is_empty() {
        return whole_host(call, &all, out).await;
    }
    for name in &call.command.operands {
        let replicas: Vec<&Summary> = all
            .iter()
            .filter(|container| {
                container.labels.service() == Some(name) && !container.labels.is_one_off()
            })
            .collect();
        let containers = if !all.iter().any(|container| container.name() == name)
            && !replicas.is_empty()
        {
            engine.details(replicas).await?
        } else if engine.is_swarm_manager().await? && found(engine.service(name).await)?.is_some() {
            swarm::why(call, Some(name))
                .await?
                .into_iter()
                .for_each(|text| out.say(text));
            continue;
        } else {
            vec![engine.container(name).await?]
        };
        for container in &containers {
            out.say(diagnose(engine, container, true).await?);
        }
    }
    Ok(0)
}

async fn whole_host(call: &Call<'_>, all: &[Summary], out: &mut Output) -> Result<i32> {
    let is_manager = call.engine.is_swarm_manager().await?;
    // A manager reports a task's container through its service.
    let is_task =
        |container: &Summary| is_manager && container.labels.satisfy("com.docker.swarm.task.id");
    let mut wrong = call
        .engine
        .details(
            all.iter()
                .filter(|container| suspicion(container) < 4 && !is_task(container)),
        )
        .await?;
    let now = time::now();
    wrong.retain(|container| is_wrong(container, now));
    // What fails now comes before what failed long ago.
    wrong.sort_by_key(|container| {
        std::cmp::Reverse((
            container.state.running,
            time::seconds(&container.state.finished_at),
        ))
    });
    let diagnoses = call
        .engine
        .each(wrong.iter().take(MAX_DIAGNOSES), |container| {
            diagnose(call.engine, container, true)
        })
        .await?;
    let services = if is_manager {
        swarm::why(call, None).await?
    } else {
        Vec::new()
    };
    if wrong.is_empty() && services.is_empty() {
        out.say(format!(
            "nothing is wrong: {} of {} containers running",
            all.iter()
                .filter(|container| container.is_running())
                .count(),
            all.len()
        ));
    }
    diagnoses
        .into_iter()
        .chain(services)
        .for_each(|text| out.say(text));
    wrong
        .iter()
        .skip(MAX_DIAGNOSES)
        .for_each(|container| out.say(row(container, "", now)));
    Ok(0)
}
