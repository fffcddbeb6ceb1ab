//! `docker why`: gathers the evidence on what is wrong.

use std::ops::ControlFlow;

use super::lifecycle::EVENT_PATIENCE;
use super::swarm;
use crate::answer::render::container::{is_wrong, row, state, suspicion};
use crate::answer::render::diagnosis::{Ending, LogEnd, diagnosis};
use crate::answer::{Output, StreamMasker};
use crate::base::{Error, Json, Result, found, plain, time, words};
use crate::call::Call;
use crate::engine::lines::Stream;
use crate::engine::model::{Container, Summary};
use crate::engine::{Engine, LogSource, Query};
use crate::text::logs::{Digest, Line, Options};

const LOG_LINES: usize = 1000;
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
            out.say(diagnose(engine, container).await?);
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
            diagnose(call.engine, container)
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

pub async fn diagnose(engine: &Engine, container: &Container) -> Result<String> {
    let log = log_end(engine, &LogSource::container(container)).await?;
    Ok(diagnosis(
        container,
        last_run(engine, container).await,
        &broken_dependencies(engine, container).await?,
        &log,
        &engine.masker(),
        time::now(),
    ))
}

/// A restart clears the exit code and the OOM mark. Only the engine's latest events still have them.
async fn last_run(engine: &Engine, container: &Container) -> Option<Ending> {
    if container.state.status != "running" || container.restart_count == 0 {
        return None;
    }
    let query = Query::default()
        .with("since", 1)
        .with(
            "until",
            time::query(container.state.started_at.parse().ok()?),
        )
        .filter("container", &container.id);
    let (mut exit_code, mut is_oom) = (None, false);
    let events = engine.events(&query, |event| {
        match event["Action"].text().as_str() {
            "start" => (exit_code, is_oom) = (None, false),
            "oom" => is_oom = true,
            "die" => exit_code = event["Actor"]["Attributes"]["exitCode"].text().parse().ok(),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    tokio::time::timeout(EVENT_PATIENCE, events)
        .await
        .ok()?
        .ok()?;
    exit_code.map(|exit_code| Ending { exit_code, is_oom })
}

pub async fn log_end(engine: &Engine, source: &LogSource) -> Result<LogEnd> {
    let mut digest = Digest::new(Options {
        sources: vec![String::new()],
        ..Options::default()
    });
    let mut mask = StreamMasker::new(engine.masker());
    let mut last_line = None;
    let mut take = |line: crate::engine::LogLine<'_>| {
        let stderr = line.stream == Stream::Err;
        let text = mask.line(line.stream, line.text.trim_end_matches('\n'));
        digest.push(Line {
            source: 0,
            stderr,
            time: line.time,
            text: &text,
        });
        if !text.trim().is_empty() {
            last_line = Some(plain(&text));
        }
        ControlFlow::Continue(())
    };
    match engine
        .logs(
            source,
            &Query::default().with("tail", LOG_LINES),
            None,
            &mut take,
        )
        .await
    {
        Ok(()) => Ok(LogEnd {
            failure: digest.last_failure(),
            last_line,
        }),
        Err(lost @ Error::Unreachable(_)) => Err(lost),
        // Some logging drivers can't be read back. The state is still worth telling.
        Err(error) => Ok(LogEnd {
            failure: None,
            last_line: Some(format!("(unreadable: {error})")),
        }),
    }
}

async fn broken_dependencies(engine: &Engine, container: &Container) -> Result<Vec<String>> {
    let labels = &container.config.labels;
    let Some(project) = labels
        .project()
        .filter(|_| labels.dependencies().next().is_some())
    else {
        return Ok(Vec::new());
    };
    let (members, now) = (engine.project_containers(project).await?, time::now());
    let mut broken = Vec::new();
    for (service, condition) in labels.dependencies() {
        let replicas = engine
            .details(members.iter().filter(|member| {
                member.labels.service() == Some(service) && !member.labels.is_one_off()
            }))
            .await?;
        let is_down = |replica: &&Container| {
            is_wrong(replica, now)
                || !replica.state.running && !condition.starts_with("service_completed")
        };
        broken.extend(
            replicas
                .iter()
                .filter(is_down)
                .map(|replica| words([replica.name(), &format!("({})", state(replica, now))])),
        );
        broken.extend(
            replicas
                .is_empty()
                .then(|| words([service, "(no container)"])),
        );
    }
    Ok(broken)
}
