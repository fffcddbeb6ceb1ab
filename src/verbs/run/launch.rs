//! The one container that `run`, `create` or `compose run` makes.

use std::time::Duration;

use tempfile::TempDir;

use super::program;
use super::target::ExecTarget;
use crate::base::{Result, time};
use crate::effect::{
    AccessRequest, ContainerRef, PlanBuilder, StateChange, StopOptions, Transition, run_requests,
};
use crate::engine::ExitReason;
use crate::gate::ClearedActions;
use crate::model::{Container, is_generated_name};
use crate::output::Output;
use crate::render::container::row;
use crate::render::diagnosis::busy_port;
use crate::services::containers::name_conflict;
use crate::services::docker_cli::attached::{WaitStart, attach, conclude, find, keeps_running};
use crate::services::docker_cli::{CliOutput, RealDocker, attached};
use crate::services::exposure;
use crate::services::watch::{last_exit_code, report_trouble, wait_until_stable};
use crate::syntax::{Flag, Invocation, RunVerb};
use crate::verbs::{CommandContext, Execute};

/// Long enough for an interpreter to load an app and fail.
const WATCH: Duration = Duration::from_millis(1500);
/// How long a container that should be about to end is waited for.
const PARTING: Duration = Duration::from_secs(1);

pub struct Launch {
    /// `None` when the ID's file or the name is taken, so that docker makes none.
    made: Option<ContainerRef>,
    is_attached: bool,
    /// Holds the ID's file.
    pub folder: Option<TempDir>,
}

impl Launch {
    pub async fn plan(
        ctx: &CommandContext<'_>,
        mut command: Invocation,
        made: Option<ContainerRef>,
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        let wants = run_requests(ctx.command);
        exposure::command(ctx.exposure(), &wants, plan).await?;
        for want in wants {
            // Docker would take the short form of a generated name for a new volume.
            if let AccessRequest::Volume { name, .. } = want
                && name.len() == 12
                && let Some(volume) = ctx.engine.volume_if_any(&name).await?
            {
                for (flag, value) in command.flags.texts_mut() {
                    if matches!(flag, Flag::Volume | Flag::Mount) && !value.contains(&volume.name) {
                        *value = value.replacen(&name, &volume.name, 1);
                    }
                }
            }
        }
        let is_attached = !command.is(RunVerb::Create) && !command.flags.has(Flag::Detach);
        // What Ctrl-C does in docker. Nobody may be left to hear that a cancelled program still runs.
        let (to, stopping) = (Transition::Stop, StopOptions::default());
        let stop = made.clone().map(|container| StateChange {
            container,
            transition: to,
            stop_options: stopping,
        });
        plan.actions
            .state_changes
            .extend(stop.filter(|_| is_attached));
        plan.actions.cli = match is_attached {
            true => attached::cli(ctx.cli(), command).await?,
            false => ctx.cli().long_call(&command).await?,
        };
        Box::pin(program::examine(ctx, ExecTarget::of_new(ctx).await?, plan)).await?;
        Ok(Self {
            made,
            is_attached,
            folder: None,
        })
    }

    /// Creates the container, and reports on it.
    pub async fn start(
        &self,
        ctx: &CommandContext<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        if self.is_attached {
            in_foreground(ctx, actions, self.made.as_ref(), out).await
        } else {
            in_background(ctx, actions, self.made.as_ref(), out).await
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
            && let Ok(Some(container)) = find(ctx.cli(), self.made.as_ref()).await
        {
            actions
                .granted
                .remember_for(&container, true, ctx.sandbox, &ctx.gate_context);
        }
        if status != 0 && !self.is_attached && ctx.mode.accepts_notes {
            // Docker's own error stands, whether or not this can add to it.
            let _ = self.report_taken_name(ctx, out).await;
        }
        Ok(status)
    }

    /// Says whose container has the name, if another one does. Docker's own error only says to remove it.
    async fn report_taken_name(&self, ctx: &CommandContext<'_>, out: &mut Output) -> Result<()> {
        if let Some(name) = ctx.command.flags.value(Flag::Name)
            && find(ctx.cli(), self.made.as_ref()).await?.is_none()
            && let Some(holder) = ctx.engine.container_if_any(name).await?
            && holder.name() == name
        {
            out.note(name_conflict(ctx.command, name, Some(&holder)));
        }
        Ok(())
    }
}

impl Execute for Launch {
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

async fn in_foreground(
    ctx: &CommandContext<'_>,
    actions: &mut ClearedActions,
    made: Option<&ContainerRef>,
    out: &mut Output,
) -> Result<i32> {
    let ended = attach(ctx.cli(), actions.cli()?, WaitStart::With(made), out).await?;
    let Some(container) = find(ctx.cli(), made).await? else {
        return Ok(conclude(ended, "no container is left", out));
    };
    (actions.granted).remember_for(&container, true, ctx.sandbox, &ctx.gate_context);
    if container.state.status == "created" && !container.host_config.auto_remove {
        out.note(never_started(&container));
    }
    let now = match ended {
        ExitReason::Exited(status) => return Ok(status),
        ExitReason::OutputClosed => wait_until_stable(ctx.watcher(), &[&container.id], PARTING)
            .await?
            .pop()
            .flatten(),
        ExitReason::Cancelled => {
            for stop in actions.state_changes.drain(..) {
                let _ = tokio::time::timeout(PARTING, ctx.engine.change_state(stop)).await;
            }
            ctx.engine.container_if_any(&container.id).await?
        }
        ExitReason::TimedOut(_) => Some(container),
    };
    let left = match now {
        Some(now) if now.state.running && ended == ExitReason::Cancelled => {
            format!("{} was told to stop and has not ended yet", now.name())
        }
        Some(now) if now.state.running => keeps_running(&now),
        _ if ended == ExitReason::OutputClosed => String::new(),
        Some(now) if !now.host_config.auto_remove => row(&now, "", time::now()),
        _ => "no container is left".into(),
    };
    Ok(conclude(ended, &left, out))
}

async fn in_background(
    ctx: &CommandContext<'_>,
    actions: &mut ClearedActions,
    made: Option<&ContainerRef>,
    out: &mut Output,
) -> Result<i32> {
    let is_create = ctx.command.is(RunVerb::Create);
    let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
    let container = find(ctx.cli(), made).await?;
    if let Some(container) = &container {
        (actions.granted).remember_for(container, true, ctx.sandbox, &ctx.gate_context);
    }
    let cannot_start =
        |it: &&Container| !it.state.error.is_empty() && busy_port(&it.state.error).is_none();
    if let (ExitReason::Exited(status @ 1..), Some(container)) =
        (transcript.ended, container.as_ref().filter(cannot_start))
        && !container.host_config.auto_remove
    {
        report_trouble(ctx.watcher(), ctx.evidence(), [container], out).await?;
        out.note(never_started(container));
        return Ok(status);
    }
    if let Some(status) = transcript.report_failure(ctx.cli(), out).await {
        match container {
            Some(container) if container.state.running => out.note(keeps_running(&container)),
            Some(container) if !container.host_config.auto_remove => {
                out.note(never_started(&container))
            }
            _ => {}
        }
        return Ok(status);
    }
    let settled = match &container {
        Some(container) if !is_create => wait_until_stable(ctx.watcher(), &[&container.id], WATCH)
            .await?
            .pop()
            .flatten(),
        _ => container,
    };
    // It may hold secrets that no other container does.
    ctx.engine
        .learn_variables(settled.as_ref().map_or(&[], |it| it.config.env.as_slice()));
    ctx.engine.learn_containers().await?;
    out.set_masker(ctx.engine.masker());
    if !transcript.was_shown {
        transcript.report_warnings(ctx.cli(), out);
    }
    match settled.filter(|now| is_create || now.state.running || !now.host_config.auto_remove) {
        Some(container)
            if !report_trouble(ctx.watcher(), ctx.evidence(), [&container], out)
                .await?
                .is_empty() =>
        {
            return Ok(1);
        }
        Some(_) if transcript.was_shown => {}
        Some(container) => out.print(row(&container, "", time::now())),
        None => {
            let id = transcript.lines().rfind(|line| is_generated_name(line));
            let code = match id {
                Some(id) => last_exit_code(ctx.watcher(), id).await,
                None => None,
            };
            let how = code.map_or(String::new(), |code| format!(" with exit {code}"));
            out.note(format!(
                "it ended at once{how}, and --rm deleted it with its log"
            ));
            return Ok(i32::from(
                code.is_some_and(|code| code != 0) && !ctx.mode.is_in_script,
            ));
        }
    }
    Ok(0)
}

fn never_started(container: &Container) -> String {
    format!(
        "{} was created but not started, and keeps its name",
        container.name()
    )
}
