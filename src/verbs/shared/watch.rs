//! The state in which a change leaves its containers.

use std::ops::ControlFlow;
use std::time::Duration;
use std::time::Instant;

use super::Call;
use super::diagnosis::{EVENT_PATIENCE, diagnose, log_end};
use crate::answer::Output;
use crate::answer::render::container::is_wrong;
use crate::answer::render::diagnosis::desertion;
use crate::base::{Json, Result, time};
use crate::effect::{Container, Lifecycle};
use crate::engine::{LogSource, Project, Query};

pub const POLL: Duration = Duration::from_millis(100);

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
        let is_over = started.elapsed() >= patience || call.is_in_script();
        if !is_any_up || is_over || call.caller.cancel.is_cancelled() {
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
                let log = log_end(call.engine, &LogSource::container(container)).await?;
                desertion(container, &port, &log)
            }
            None => diagnose(call.engine, container, true).await?,
        };
        // A pipe must not hide it behind docker's own "Started".
        if call.is_piped {
            out.note(diagnosis)
        } else {
            out.complain(diagnosis)
        }
    }
    // To a script, as to docker, a container that has started is a success.
    Ok(has_trouble && !call.is_in_script())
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
