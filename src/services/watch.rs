//! The state in which a change leaves its containers.

use std::ops::ControlFlow;
use std::time::Duration;
use std::time::Instant;

use super::evidence::{EVENT_PATIENCE, EvidenceCollector};
use super::mode::ExecutionMode;
use crate::base::{Json, Result, time};
use crate::diagnosis::deserted_port;
use crate::effect::Transition;
use crate::engine::{Engine, Project, Query};
use crate::job::Caller;
use crate::model::Container;
use crate::output::Output;
use crate::render::container::{has_problem, is_up_again, may_begin_to_loop};

pub const POLL: Duration = Duration::from_millis(100);
/// How much longer a container that has just crashed is watched, at most.
const RESTART_PATIENCE: Duration = Duration::from_secs(12);

/// What it takes to watch containers after a change.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    pub mode: ExecutionMode<'a>,
    /// The command's compose project, if it has one.
    pub project: Option<&'a Project>,
}

/// Watches containers for up to `patience`, or until none is up. One that its policy restarts meanwhile
/// is watched until it stays up or is in a loop. `None` stands for one that is gone.
pub async fn wait_until_stable(
    ctx: Watcher<'_>,
    ids: &[&str],
    patience: Duration,
) -> Result<Vec<Option<Container>>> {
    let started = Instant::now();
    loop {
        let states = ctx
            .engine
            .for_each_concurrently(ids, |id| ctx.engine.container_if_any(id))
            .await?;
        let is_any_up = states
            .iter()
            .flatten()
            .any(|container| container.state.status == "running");
        let mut present = states.iter().flatten();
        let is_undecided = present.any(|container| may_begin_to_loop(container, time::now()));
        let is_over = if is_undecided {
            started.elapsed() >= patience + RESTART_PATIENCE
        } else {
            started.elapsed() >= patience || !is_any_up
        };
        if is_over || ctx.mode.is_in_script || ctx.caller.cancel.is_cancelled() {
            return Ok(states);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// How a container ended that `--rm` has deleted. Only the engine's events still know.
pub async fn last_exit_code(ctx: Watcher<'_>, id: &str) -> Option<i64> {
    let query = Query::default()
        .with("since", 1)
        .filter("container", id)
        .filter("event", "die");
    let mut code = None;
    let events = ctx.engine.events(&query, |event| {
        code = event["Actor"]["Attributes"]["exitCode"].text().parse().ok();
        ControlFlow::Break(())
    });
    let _ = tokio::time::timeout(EVENT_PATIENCE, events).await;
    code
}

/// Gives the cause for each container that should be up and is not. Returns the IDs of those.
pub async fn report_trouble<'a>(
    ctx: Watcher<'_>,
    evidence: EvidenceCollector<'_>,
    containers: impl IntoIterator<Item = &'a Container>,
    out: &mut Output,
) -> Result<Vec<&'a str>> {
    let mut failed = Vec::new();
    for container in Vec::from_iter(containers) {
        let is_down = has_problem(container, time::now()) && !is_up_again(container);
        if is_down || has_deserted(ctx, container).await? {
            failed.push(container.id.as_str());
        }
    }
    if failed.is_empty() {
        return Ok(failed);
    }
    let diagnoses = evidence.diagnose(&failed).await?;
    out.set_masker(ctx.engine.masker());
    for diagnosis in diagnoses {
        // A pipe must not hide it behind docker's own "Started".
        match ctx.mode.is_piped {
            true => out.note(diagnosis),
            false => out.print_error(diagnosis),
        }
    }
    // To a script, as to docker, a container that has started is a success.
    failed.retain(|_| !ctx.mode.is_in_script);
    Ok(failed)
}

/// Whether a server has ended cleanly. A job has no port, or has a service that waits for its end.
async fn has_deserted(ctx: Watcher<'_>, container: &Container) -> Result<bool> {
    let (config, state) = (&container.config, &container.state);
    if state.status != "exited" || state.exit_code != 0 || config.exposed_ports.is_empty() {
        return Ok(false);
    }
    let (project, name) = (ctx.project, config.labels.service().unwrap_or_default());
    let mut services = project.into_iter().flat_map(Project::services);
    let is_awaited = services.any(|(_, other)| {
        other["depends_on"][name]["condition"] == "service_completed_successfully"
    });
    let declares = project.is_some_and(|it| !it.service(name)["expose"].is_null());
    let image = ctx.engine.image_if_any(&container.image).await?;
    let image = image.map(|it| it.config).unwrap_or_default();
    Ok(!is_awaited && (declares || deserted_port(container, &image).is_some()))
}

pub fn outcome(before: &Container, after: Option<&Container>, to: Transition) -> String {
    let Some(state) = after
        .map(|container| &container.state)
        .filter(|state| state.running || !before.host_config.auto_remove)
    else {
        return "ended and was deleted".into();
    };
    match (state.status.as_str(), state.exit_code) {
        ("running", _) => match after.map_or(0, |container| container.restart_count) {
            0 => "up".into(),
            restarts => format!("up restarted x{restarts}"),
        },
        ("exited", 0 | 143) if to == Transition::Stop => "stopped".into(),
        ("exited", code) if to == Transition::Stop => format!("stopped, exit {code}"),
        ("exited", code) => format!("exit {code}"),
        (status, _) => status.into(),
    }
}
