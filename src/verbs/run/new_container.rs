//! Creates the one container of a `run`, `create` or `compose run`, and reports what became of it.

use std::time::Duration;

use super::program;
use super::target::ExecTarget;
use crate::base::{Result, time};
use crate::effect::{
    AccessRequest, ContainerRef, ObjectIdentity, PlanBuilder, StateChange, StopOptions, Transition,
    run_requests,
};
use crate::engine::ExitReason;
use crate::gate::ClearedActions;
use crate::model::{Container, is_generated_name};
use crate::output::Output;
use crate::render::container::row;
use crate::render::diagnosis::busy_port;
use crate::services::containers::name_conflict;
use crate::services::docker_cli::attached::{self, WaitStart, find_container, still_running_note};
use crate::services::docker_cli::{CliOutput, RealDocker, exit_status_with_note};
use crate::services::exposure;
use crate::services::watch::{last_exit_code, report_failures, wait_until_stable};
use crate::syntax::{Flag, Invocation, RunVerb};
use crate::verbs::{CommandContext, Execute};

/// Long enough for an interpreter to load an app and fail.
const WATCH_TIME: Duration = Duration::from_millis(1500);
/// How long to wait for a container that should be about to end.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// Answers show this much of an anonymous volume's name.
const SHORT_VOLUME_NAME_LENGTH: usize = 12;

const NO_CONTAINER_LEFT: &str = "no container is left";

pub struct NewContainer {
    /// How to find the container. It is `None` if its name or its ID file is taken, so that docker
    /// will create none.
    reference: Option<ContainerRef>,
    is_attached: bool,
}

impl NewContainer {
    /// `command` is the typed command, with the flag that makes `reference` find the container.
    pub async fn plan(
        ctx: &CommandContext<'_>,
        mut command: Invocation,
        reference: Option<ContainerRef>,
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        let requests = run_requests(ctx.command);
        exposure::check_command(ctx.exposure(), &requests, plan).await?;
        expand_volume_names(ctx, &requests, &mut command).await?;
        add_project_volumes(ctx, &requests, plan).await?;

        let is_attached = !command.is(RunVerb::Create) && !command.flags.has(Flag::Detach);
        if is_attached {
            plan.actions.cli = Some(attached::call(ctx.cli(), command).await?);
            // If the call is cancelled, the container is stopped, as it is by Ctrl-C in docker.
            if let Some(container) = reference.clone() {
                plan.actions.state_changes.push(StateChange {
                    container,
                    transition: Transition::Stop,
                    stop_options: StopOptions::default(),
                });
            }
        } else {
            plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
        }

        plan.creations.container.clone_from(&reference);
        let target = ExecTarget::new_container(ctx).await?;
        Box::pin(program::plan(ctx, target, plan)).await?;
        Ok(Self {
            reference,
            is_attached,
        })
    }

    /// Creates the container, and prints dtool's report on it.
    pub async fn start(
        &self,
        ctx: &CommandContext<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        if self.is_attached {
            self.run_attached(ctx, actions, out).await
        } else {
            self.run_detached(ctx, actions, out).await
        }
    }

    /// Has the real docker create the container.
    pub async fn start_with(
        &self,
        ctx: &CommandContext<'_>,
        docker: RealDocker<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let status = Box::pin(docker.run(actions, out)).await?;
        if !actions.granted.is_empty()
            && let Ok(Some(container)) = self.find(ctx).await
        {
            ctx.remember_granted_access(actions, &container, true);
        }
        if status != 0 && !self.is_attached && ctx.mode.accepts_notes {
            // Docker's own error stands, whether or not this can add to it.
            let _ = self.note_name_conflict(ctx, out).await;
        }
        Ok(status)
    }

    async fn find(&self, ctx: &CommandContext<'_>) -> Result<Option<Container>> {
        match &self.reference {
            Some(reference) => find_container(ctx.engine, reference).await,
            None => Ok(None),
        }
    }

    /// Says whose container has the name, if another one does. Docker's own error only says to remove it.
    async fn note_name_conflict(&self, ctx: &CommandContext<'_>, out: &mut Output) -> Result<()> {
        if let Some(name) = ctx.command.flags.value(Flag::Name)
            && self.find(ctx).await?.is_none()
            && let Some(existing) = ctx.engine.container_if_any(name).await?
            && existing.name() == name
        {
            out.note(name_conflict(ctx.command, name, Some(&existing)));
        }
        Ok(())
    }

    async fn run_attached(
        &self,
        ctx: &CommandContext<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let reference = self.reference.as_ref();
        let wait_start = reference.map_or(WaitStart::FirstOutput, WaitStart::FirstOutputOr);
        let reason = attached::run(ctx.cli(), actions.cli()?, wait_start, out).await?;
        let Some(container) = self.find(ctx).await? else {
            return Ok(exit_status_with_note(reason, NO_CONTAINER_LEFT, out));
        };
        ctx.remember_granted_access(actions, &container, true);
        if container.state.status == "created" && !container.host_config.auto_remove {
            out.note(never_started_note(&container));
        }

        let current = match reason {
            ExitReason::Exited(status) => return Ok(status),
            ExitReason::TimedOut(_) => Some(container),
            ExitReason::OutputClosed => watch(ctx, &container, EXIT_GRACE_PERIOD).await?,
            ExitReason::Cancelled => {
                for stop in actions.state_changes.drain(..) {
                    let stopping = ctx.engine.change_state(stop);
                    let _ = tokio::time::timeout(EXIT_GRACE_PERIOD, stopping).await;
                }
                ctx.engine.container_if_any(&container.id).await?
            }
        };
        let left_running = describe_after_interruption(current, reason);
        Ok(exit_status_with_note(reason, &left_running, out))
    }

    async fn run_detached(
        &self,
        ctx: &CommandContext<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let output = ctx.run_cli(actions, out).await?;
        let mut container = self.find(ctx).await?;
        if let Some(container) = &container {
            ctx.remember_granted_access(actions, container, true);
        }
        if let Some(status) = report_failure(ctx, &output, container.as_ref(), out).await? {
            return Ok(status);
        }

        let is_create = ctx.command.is(RunVerb::Create);
        if !is_create && let Some(started) = &container {
            container = watch(ctx, started, WATCH_TIME).await?;
        }
        ctx.learn_secrets_of(&container, out).await?;
        if !output.was_printed {
            output.report_warnings(ctx.cli(), out);
        }

        let is_being_removed = |container: &Container| {
            !is_create && !container.state.running && container.host_config.auto_remove
        };
        let Some(container) = container.filter(|container| !is_being_removed(container)) else {
            return Ok(report_auto_removal(ctx, &output, out).await);
        };
        let failed = report_failures(ctx.watcher(), ctx.evidence(), [&container], out).await?;
        if !failed.is_empty() {
            return Ok(1);
        }
        if !output.was_printed {
            out.print(row(&container, "", time::now()));
        }
        Ok(0)
    }
}

impl Execute for NewContainer {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        self.start(ctx, &mut actions, out).await
    }

    async fn pass_through(
        self,
        ctx: &CommandContext<'_>,
        docker: RealDocker<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        self.start_with(ctx, docker, &mut actions, out).await
    }
}

/// Lists in the plan those of the volumes to be mounted writable that the current project owns.
async fn add_project_volumes(
    ctx: &CommandContext<'_>,
    requests: &[AccessRequest],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for request in requests {
        if let AccessRequest::Volume {
            name,
            writable: true,
        } = request
            && let Some(volume) = ctx.engine.volume_if_any(name).await?
        {
            let ownership = ctx.volume_owners().ownership(&volume).await?;
            let owner = ownership.record.owner.as_deref();
            let is_current = |container| ctx.project_data().is_current(container);
            let is_protected = |container| {
                ctx.gate
                    .policy
                    .protects(&ObjectIdentity::container(container))
            };
            if owner.is_some_and(|dir| ctx.compose().is_current_project(dir))
                && ownership.containers.iter().all(is_current)
                && !ownership.containers.iter().any(is_protected)
            {
                plan.project_volumes.push(volume.name);
            }
        }
    }
    Ok(())
}

/// Replaces the short name of an anonymous volume by its full name. Docker would take the short one
/// for a new volume.
async fn expand_volume_names(
    ctx: &CommandContext<'_>,
    requests: &[AccessRequest],
    command: &mut Invocation,
) -> Result<()> {
    for request in requests {
        if let AccessRequest::Volume { name, .. } = request
            && name.len() == SHORT_VOLUME_NAME_LENGTH
            && let Some(volume) = ctx.engine.volume_if_any(name).await?
        {
            for (flag, value) in command.flags.with_values_mut() {
                if matches!(flag, Flag::Volume | Flag::Mount) && !value.contains(&volume.name) {
                    *value = value.replacen(name, &volume.name, 1);
                }
            }
        }
    }
    Ok(())
}

/// Watches the container for up to `duration`. Returns its state then, or `None` if it is gone.
async fn watch(
    ctx: &CommandContext<'_>,
    container: &Container,
    duration: Duration,
) -> Result<Option<Container>> {
    let mut states = wait_until_stable(ctx.watcher(), &[&container.id], duration).await?;
    Ok(states.pop().flatten())
}

fn describe_after_interruption(container: Option<Container>, reason: ExitReason) -> String {
    match container {
        Some(container) if container.state.running => match reason {
            ExitReason::Cancelled => {
                format!(
                    "{} was told to stop and has not ended yet",
                    container.name()
                )
            }
            _ => still_running_note(&container),
        },
        // As after `| head`, the end of the program is expected.
        _ if reason == ExitReason::OutputClosed => String::new(),
        Some(container) if !container.host_config.auto_remove => row(&container, "", time::now()),
        _ => NO_CONTAINER_LEFT.into(),
    }
}

/// If the docker CLI has failed, reports the cause and what it left behind, and returns its exit status.
async fn report_failure(
    ctx: &CommandContext<'_>,
    output: &CliOutput,
    container: Option<&Container>,
    out: &mut Output,
) -> Result<Option<i32>> {
    // A diagnosis of a container that cannot start says more than the CLI's error, except for a port.
    if let ExitReason::Exited(status @ 1..) = output.exit_reason
        && let Some(container) = container
        && !container.state.error.is_empty()
        && busy_port(&container.state.error).is_none()
        && !container.host_config.auto_remove
    {
        report_failures(ctx.watcher(), ctx.evidence(), [container], out).await?;
        out.note(never_started_note(container));
        return Ok(Some(status));
    }

    let status = output.report_failure(ctx.cli(), out).await;
    if status.is_some()
        && let Some(container) = container
    {
        if container.state.running {
            out.note(still_running_note(container));
        } else if !container.host_config.auto_remove {
            out.note(never_started_note(container));
        }
    }
    Ok(status)
}

/// Reports a detached container that has ended, and that `--rm` has removed. Returns the exit status.
async fn report_auto_removal(
    ctx: &CommandContext<'_>,
    output: &CliOutput,
    out: &mut Output,
) -> i32 {
    let exit_code = match output.lines().rfind(|line| is_generated_name(line)) {
        Some(container_id) => last_exit_code(ctx.watcher(), container_id).await,
        None => None,
    };
    let with_code = exit_code
        .map(|code| format!(" with exit {code}"))
        .unwrap_or_default();
    out.note(format!(
        "it ended at once{with_code}, and --rm deleted it with its log"
    ));

    let has_failed = exit_code.is_some_and(|code| code != 0);
    i32::from(has_failed && !ctx.mode.is_in_script)
}

fn never_started_note(container: &Container) -> String {
    format!(
        "{} was created but not started, and keeps its name",
        container.name()
    )
}
