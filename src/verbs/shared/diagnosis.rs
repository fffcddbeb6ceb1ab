//! Gathers the evidence on what is wrong with one container.

use std::ops::ControlFlow;
use std::time::Duration;

use crate::answer::StreamMasker;
use crate::answer::render::container::{is_wrong, state};
use crate::answer::render::diagnosis::{Ending, LogEnd, diagnosis};
use crate::base::{Error, Json, Result, plain, time, words};
use crate::effect::Container;
use crate::engine::{Engine, LogSource, Query, Stream};
use crate::text::logs::{Digest, Line, Options};

pub const EVENT_PATIENCE: Duration = Duration::from_secs(3);
const LOG_LINES: usize = 1000;

pub async fn diagnose(engine: &Engine, container: &Container, may_acquit: bool) -> Result<String> {
    let log = log_end(engine, &LogSource::container(container)).await?;
    Ok(diagnosis(
        container,
        may_acquit,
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
