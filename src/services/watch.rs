//! Watches containers after a change, and reports the state that they end up in.
//!
//! Docker reports success as soon as a container has started, even if it crashes a moment later.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::evidence::{EVENTS_TIMEOUT, EvidenceCollector};
use super::mode::ExecutionMode;
use crate::base::{Json, Result, time};
use crate::diagnosis::server_port;
use crate::effect::Transition;
use crate::engine::{Engine, Project, Query};
use crate::job::Caller;
use crate::model::Container;
use crate::output::Output;
use crate::render::container::{has_problem, has_recovered, may_be_crash_looping};

/// The pause between two inspections of a container.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much longer a container that has just crashed is watched, at most.
const EXTRA_TIME_AFTER_CRASH: Duration = Duration::from_secs(12);
/// The exit code of a process that SIGTERM has ended.
const SIGTERM_EXIT_CODE: i64 = 143;

/// What it takes to watch containers after a change.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    pub mode: ExecutionMode<'a>,
    /// The command's compose project, if it has one.
    pub project: Option<&'a Project>,
}

/// Watches containers for `duration`, or until none is running. Returns their last states, with
/// `None` for a container that is gone.
///
/// A container that its restart policy restarts meanwhile is watched until it stays up or is in a
/// crash loop. A script relies on docker's own timing, so for it there is no wait.
pub async fn wait_until_stable(
    ctx: Watcher<'_>,
    ids: &[&str],
    duration: Duration,
) -> Result<Vec<Option<Container>>> {
    let started = Instant::now();
    loop {
        let states = ctx
            .engine
            .for_each_concurrently(ids, |id| ctx.engine.container_if_any(id))
            .await?;

        let existing = || states.iter().flatten();
        let is_any_running = existing().any(|container| container.state.status == "running");
        let may_loop = existing().any(|container| may_be_crash_looping(container, time::now()));
        let is_done = if may_loop {
            started.elapsed() >= duration + EXTRA_TIME_AFTER_CRASH
        } else {
            started.elapsed() >= duration || !is_any_running
        };

        if is_done || ctx.mode.is_in_script || ctx.caller.cancel.is_cancelled() {
            return Ok(states);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Returns the exit code of a container that `--rm` has removed. Only the engine's events still have it.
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
    let _ = tokio::time::timeout(EVENTS_TIMEOUT, events).await;
    code
}

/// Prints a diagnosis for each container that should be running and is not.
///
/// Returns the IDs of those containers, which make the step fail. For a script it returns none:
/// there, as in docker, a container that has started is a success.
pub async fn report_failures<'a>(
    ctx: Watcher<'_>,
    evidence: EvidenceCollector<'_>,
    containers: impl IntoIterator<Item = &'a Container>,
    out: &mut Output,
) -> Result<Vec<&'a str>> {
    let containers: Vec<&Container> = containers.into_iter().collect();
    let mut failed = Vec::new();
    for container in containers {
        let is_down = has_problem(container, time::now()) && !has_recovered(container);
        if is_down || is_cleanly_exited_server(ctx, container).await? {
            failed.push(container.id.as_str());
        }
    }
    if failed.is_empty() {
        return Ok(failed);
    }

    let diagnoses = evidence.diagnose(&failed).await?;
    out.set_masker(ctx.engine.masker());
    for diagnosis in diagnoses {
        // A note bypasses the pipe, which could otherwise show only docker's own "Started".
        if ctx.mode.is_piped {
            out.note(diagnosis);
        } else {
            out.print_error(diagnosis);
        }
    }

    if ctx.mode.is_in_script {
        failed.clear();
    }
    Ok(failed)
}

/// Whether a server has exited with code 0, which is a failure for a server but not for a job.
///
/// A job has no port, or another service waits for it to complete.
async fn is_cleanly_exited_server(ctx: Watcher<'_>, container: &Container) -> Result<bool> {
    let Container { config, state, .. } = container;
    if state.status != "exited" || state.exit_code != 0 || config.exposed_ports.is_empty() {
        return Ok(false);
    }

    let name = config.labels.service().unwrap_or_default();
    let is_awaited = ctx.project.is_some_and(|project| {
        project.services().any(|(_, other)| {
            other["depends_on"][name]["condition"] == "service_completed_successfully"
        })
    });
    let declares_port = ctx
        .project
        .is_some_and(|project| !project.service(name)["expose"].is_null());

    let image = ctx.engine.image_if_any(&container.image).await?;
    let image_config = image.map(|image| image.config).unwrap_or_default();
    Ok(!is_awaited && (declares_port || server_port(container, &image_config).is_some()))
}

/// Describes a container's state after a transition, as in `up` or `stopped, exit 137`.
///
/// `after` is `None` if the container is gone.
pub fn describe_outcome(
    before: &Container,
    after: Option<&Container>,
    transition: Transition,
) -> String {
    // The engine is about to remove a `--rm` container that has stopped.
    let remaining = after.filter(|after| after.state.running || !before.host_config.auto_remove);
    let Some(after) = remaining else {
        return "ended and was deleted".into();
    };

    let is_stop = transition == Transition::Stop;
    match (after.state.status.as_str(), after.state.exit_code) {
        ("running", _) => match after.restart_count {
            0 => "up".into(),
            restarts => format!("up restarted x{restarts}"),
        },
        ("exited", 0 | SIGTERM_EXIT_CODE) if is_stop => "stopped".into(),
        ("exited", code) if is_stop => format!("stopped, exit {code}"),
        ("exited", code) => format!("exit {code}"),
        (status, _) => status.into(),
    }
}
