//! Starting and stopping, answered with the state that results.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::transcript::{INTERRUPTED, Transcript, explain};
use super::{Work, attached, stale, why};
use crate::answer::Output;
use crate::answer::render::container::is_wrong;
use crate::answer::render::diagnosis::desertion;
use crate::base::{Error, Json, Result, time, words};
use crate::call::Call;
use crate::engine::model::Container;
use crate::engine::project::Project;
use crate::engine::{LogSource, Query, Stopping};
use crate::gate::policy::Limit;
use crate::syntax::Lifecycle;

const POLL: Duration = Duration::from_millis(100);
pub const EVENT_PATIENCE: Duration = Duration::from_secs(3);
/// Long enough for a program to fail on its configuration.
const START_WATCH: Duration = Duration::from_millis(800);

/// Watches containers for up to `patience`, or until none is up. `None` stands for one that is gone.
pub async fn settle(
    call: &Call<'_>,
    ids: &[&str],
    patience: Duration,
) -> Result<Vec<Option<Container>>> {
    let started = Instant::now();
    loop {
        let states = call
            .engine
            .each(ids, |id| call.engine.container_if_any(id))
            .await?;
        let is_any_up = states
            .iter()
            .flatten()
            .any(|container| container.state.status == "running");
        if !is_any_up || started.elapsed() >= patience || call.caller.cancel.is_cancelled() {
            return Ok(states);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// How a container ended that `--rm` has deleted. Only the engine's events still know.
pub async fn last_exit_code(call: &Call<'_>, id: &str) -> Option<i64> {
    let query = Query::default()
        .with("since", 1)
        .filter("container", id)
        .filter("event", "die");
    let mut code = None;
    let events = call.engine.events(&query, |event| {
        code = event["Actor"]["Attributes"]["exitCode"].text().parse().ok();
        ControlFlow::Break(())
    });
    let _ = tokio::time::timeout(EVENT_PATIENCE, events).await;
    code
}

/// Gives the cause when a container that should be up is not. Returns whether there was one.
pub async fn report_trouble(
    call: &Call<'_>,
    container: &Container,
    out: &mut Output,
) -> Result<bool> {
    let deserted = deserted_port(call, container).await?;
    let has_trouble = is_wrong(container, time::now()) || deserted.is_some();
    if has_trouble {
        let diagnosis = match deserted {
            Some(port) => {
                let log = why::log_end(call.engine, &LogSource::container(container)).await?;
                desertion(container, &port, &log)
            }
            None => why::diagnose(call.engine, container).await?,
        };
        // A pipe must not hide it behind docker's own "Started".
        if call.is_piped {
            out.note(diagnosis)
        } else {
            out.complain(diagnosis)
        }
    }
    Ok(has_trouble)
}

/// The port of a server that ended cleanly. A job has none, or has a service that waits for its end.
async fn deserted_port(call: &Call<'_>, container: &Container) -> Result<Option<String>> {
    let (config, state) = (&container.config, &container.state);
    let has_ended = state.status == "exited" && state.exit_code == 0;
    let Some(exposed) = config.exposed_ports.keys().next().filter(|_| has_ended) else {
        return Ok(None);
    };
    let (project, name) = (
        call.project.get(),
        config.labels.service().unwrap_or_default(),
    );
    let mut services = project.into_iter().flat_map(Project::services);
    let is_awaited = services.any(|(_, other)| {
        other["depends_on"][name]["condition"] == "service_completed_successfully"
    });
    let image = call.engine.image_if_any(&container.image).await?;
    let image = image.map(|it| it.config).unwrap_or_default();
    let mut own = (container.host_config.port_bindings.keys())
        .chain((config.exposed_ports.keys()).filter(|it| !image.exposed_ports.contains_key(*it)));
    let declares = project.is_some_and(|it| !it.service(name)["expose"].is_null());
    // A job that borrows a server's image inherits its port, but runs another program.
    let argv = config.argv().join(" ");
    let is_run = |word: &String| {
        let name = word.rsplit('/').next();
        argv.split([' ', '/', ';']).any(|it| Some(it) == name)
    };
    let mut server = image.cmd.iter().take_while(|word| !word.starts_with('-'));
    let runs_the_server =
        config.argv() == image.argv() || !image.cmd.is_empty() && server.all(is_run);
    let port = own
        .next()
        .or((declares || runs_the_server).then_some(exposed));
    Ok(port.filter(|_| !is_awaited).cloned())
}

pub async fn switch(work: Work<'_>, to: Lifecycle, out: &mut Output) -> Result<i32> {
    let Work { call, plan, .. } = work;
    if call.command.flags.has("attach") && !plan.containers.is_empty() {
        return attached::start(work, out).await;
    }
    let (mut status, switched) = if call.command.verb.is_compose() {
        let transcript = Transcript::of(work, &plan.command, out).await?;
        let status = transcript.report_failure(call, out).await;
        if status.is_none() && !transcript.was_shown {
            transcript.report_warnings(call, out);
        }
        (status.unwrap_or(0), plan.containers.iter().collect())
    } else {
        through_api(work, to, out).await?
    };
    let starts = matches!(to, Lifecycle::Start | Lifecycle::Restart);
    let is_news =
        to == Lifecycle::Restart || switched.iter().any(|container| !container.state.running);
    let ids: Vec<&str> = switched
        .iter()
        .map(|container| container.id.as_str())
        .collect();
    let watch = match starts && is_news {
        true => START_WATCH,
        false => Duration::ZERO,
    };
    let started = if starts { switched.as_slice() } else { &[] };
    let (states, stale) = tokio::try_join!(
        settle(call, &ids, watch),
        Box::pin(stale::settings(call, started))
    )?;
    for (before, after) in switched.iter().zip(&states) {
        match after {
            Some(container) if starts && report_trouble(call, container, out).await? => status = 1,
            _ if call.is_piped && call.command.verb.is_compose() => {}
            _ if call.is_piped => out.say(before.name()),
            _ => out.say(words([before.name(), &outcome(before, after.as_ref(), to)])),
        }
    }
    out.note(stale);
    if plan.containers.is_empty() && plan.misses.is_empty() && status == 0 {
        out.say("no containers");
    }
    Ok(status)
}

async fn through_api<'a>(
    work: Work<'a>,
    to: Lifecycle,
    out: &mut Output,
) -> Result<(i32, Vec<&'a Container>)> {
    let (call, stopping) = (work.call, Stopping::of(work.call.command)?);
    let switch = |container: &'a Container| {
        let stopping = stopping.of_container(container);
        async move {
            Ok((
                container,
                call.engine
                    .switch(work.cleared, &container.id, to, &stopping)
                    .await,
            ))
        }
    };
    let mut switched = Vec::new();
    // Only stops go at once: the order in which containers are named may matter when they start.
    for batch in work
        .plan
        .containers
        .chunks(if to == Lifecycle::Stop { usize::MAX } else { 1 })
    {
        for (container, result) in call.engine.each(batch, &switch).await? {
            match result {
                Ok(()) => switched.push(container),
                Err(error) => out.complain(format!(
                    "{}: {}",
                    container.name(),
                    explain(
                        call,
                        &error.to_string().replace(&container.id, container.name())
                    )
                    .await
                )),
            }
        }
    }
    Ok((
        i32::from(switched.len() < work.plan.containers.len()),
        switched,
    ))
}

pub fn outcome(before: &Container, after: Option<&Container>, to: Lifecycle) -> String {
    let Some(state) = after
        .map(|container| &container.state)
        .filter(|state| state.running || !before.host_config.auto_remove)
    else {
        return "ended and was deleted".into();
    };
    match (state.status.as_str(), state.exit_code) {
        ("running", _) => "up".into(),
        ("exited", 0 | 143) if to == Lifecycle::Stop => "stopped".into(),
        ("exited", code) if to == Lifecycle::Stop => format!("stopped, exit {code}"),
        ("exited", code) => format!("exit {code}"),
        (status, _) => status.into(),
    }
}

pub async fn wait(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let (limit, started) = (call.policy.time(Limit::WaitSeconds), Instant::now());
    for name in &call.command.operands {
        let id = call.engine.container(name).await?.id;
        let code = loop {
            match call.engine.container_if_any(&id).await? {
                Some(container) if !container.state.running => {
                    break Some(container.state.exit_code);
                }
                Some(_) if started.elapsed() < limit => tokio::time::sleep(POLL).await,
                Some(container) => {
                    let (state, seconds) = (container.state.status, limit.as_secs());
                    out.note(format!("{name} is still {state} after {seconds}s"));
                    return Ok(INTERRUPTED);
                }
                None => break last_exit_code(call, &id).await,
            }
        };
        let lost = || {
            Error::Failed(format!(
                "{name} ended and was deleted, and its exit code with it"
            ))
        };
        out.say(code.ok_or_else(lost)?.to_string());
    }
    Ok(0)
}
