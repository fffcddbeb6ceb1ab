//! Starting and stopping, answered with the state that results.

mod wait;

use std::time::Duration;

use futures_util::FutureExt;

use super::{CommandContext, Execute, Executor};
use crate::base::{Result, join_words, text_if};
use crate::effect::{
    ContainerRef, HOOKS, PlanBuilder, StateChange, StopOptions, Transition, hook_requests,
};
use crate::engine::ExitReason;
use crate::gate::ClearedActions;
use crate::model::Container;
use crate::output::Output;
use crate::services::backup::volatile;
use crate::services::compose::{escapes, stale};
use crate::services::containers::{find_containers, self_removing};
use crate::services::docker_cli::attached::{WaitStart, attach, conclude, keeps_running};
use crate::services::docker_cli::captured::explain;
use crate::services::docker_cli::{CliOutput, attached};
use crate::services::exposure;
use crate::services::watch::{outcome, report_trouble, wait_until_stable};
use crate::syntax::{Flag, LifecycleVerb};

/// Long enough for a program to fail on its configuration.
const START_WATCH: Duration = Duration::from_millis(800);

struct Switching(Transition);
/// `start --attach`
struct Attaching;

pub async fn plan(
    verb: LifecycleVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use LifecycleVerb::*;
    let to = match verb {
        Wait => return Ok(Executor::read(|ctx, out| wait::wait(ctx, out).boxed())),
        Start | ComposeStart => Transition::Start,
        Stop | ComposeStop => Transition::Stop,
        Restart | ComposeRestart => Transition::Restart,
        Pause | ComposePause => Transition::Pause,
        Unpause | ComposeUnpause => Transition::Unpause,
    };
    let (mut command, is_compose) = (ctx.command.clone(), ctx.command.verb.is_compose());
    let mut names = command.operands.clone();
    if is_compose {
        let hooks: &[&str] = match to {
            Transition::Pause | Transition::Unpause => &[],
            _ => &HOOKS,
        };
        escapes::services(ctx.compose(), ctx.exposure(), plan, |it, name| {
            hook_requests(it.service(name), hooks)
        })
        .await?;
    }
    if verb == ComposeStart && !names.is_empty() {
        names = Vec::from_iter(ctx.project().await?.select(&names, true)?);
    }
    find_containers(ctx.compose(), &names, plan).await?;
    match to {
        Transition::Start | Transition::Restart => {
            exposure::stored(ctx.exposure(), &started_along(ctx, to, plan).await?, plan).await?
        }
        Transition::Stop => self_removing(ctx.compose(), plan).await?,
        Transition::Pause | Transition::Unpause => {}
    }
    if matches!(to, Transition::Stop | Transition::Restart) {
        Box::pin(volatile::plan_stop(ctx.backup(), plan)).await?;
    }
    if command.flags.has(Flag::Attach) && !plan.containers.is_empty() {
        command.operands = plan.containers.iter().map(|it| it.id.clone()).collect();
        plan.actions.cli = attached::cli(ctx.cli(), command).await?;
        return Ok(Attaching.into());
    }
    if is_compose {
        plan.actions.cli = ctx.cli().long_call(&command).await?;
    } else {
        let stopping = StopOptions::from_flags(&command)?;
        let switch = |container: &Container| StateChange {
            container: ContainerRef::Name(container.id.clone()),
            transition: to,
            stop_options: stopping.for_container(container),
        };
        plan.actions.state_changes = plan.containers.iter().map(switch).collect();
    }
    Ok(Switching(to).into())
}

/// Compose also starts what a service depends on, and restarts dependents that ask for it.
async fn started_along(
    ctx: &CommandContext<'_>,
    to: Transition,
    plan: &PlanBuilder,
) -> Result<Vec<Container>> {
    let command = ctx.command;
    if !command.verb.is_compose() || command.operands.is_empty() || command.flags.has(Flag::NoDeps)
    {
        return Ok(Vec::new());
    }
    let project = ctx.project().await?;
    let mut others = ctx.engine.project_containers(&project.name).await?;
    others.retain(|it| {
        !it.labels.is_one_off() && plan.containers.iter().all(|named| named.id != it.id)
    });
    let mut ahead = Vec::from_iter(plan.containers.iter().map(|it| it.config.labels.clone()));
    let mut along = Vec::new();
    while let Some(labels) = ahead.pop() {
        for other in others.extract_if(.., |other| match to {
            Transition::Start => labels
                .dependencies()
                .any(|(service, _)| other.labels.service() == Some(service)),
            _ => other.labels.dependencies().any(|(service, condition)| {
                labels.service() == Some(service) && condition.ends_with(":true")
            }),
        }) {
            ahead.push(other.labels.clone());
            along.push(other);
        }
    }
    ctx.engine.inspect_containers(&along).await
}

impl Execute for Attaching {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let cli = actions.cli()?;
        let id = cli.command.operand(0).to_owned();
        let ended = attach(ctx.cli(), cli, WaitStart::AtOnce, out).await?;
        let left = match ctx.engine.container_if_any(&id).await? {
            Some(container) if container.state.running => keeps_running(&container),
            _ => text_if(ended != ExitReason::OutputClosed, "the container has ended"),
        };
        Ok(conclude(ended, &left, out))
    }
}

impl Execute for Switching {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let (Self(to), is_compose) = (self, ctx.command.verb.is_compose());
        let is_idle = actions.containers.is_empty() && actions.not_found.is_empty();
        let (mut status, switched) = if is_compose {
            let transcript =
                CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
            let status = transcript.report_failure(ctx.cli(), out).await;
            if status.is_none() && !transcript.was_shown {
                transcript.report_warnings(ctx.cli(), out);
            }
            (status.unwrap_or(0), actions.containers)
        } else {
            through_api(ctx, actions, to, out).await?
        };
        let starts = matches!(to, Transition::Start | Transition::Restart);
        let is_news = to == Transition::Restart || switched.iter().any(|it| !it.state.running);
        let ids = Vec::from_iter(switched.iter().map(|container| container.id.as_str()));
        let watch = START_WATCH * u32::from(starts && is_news);
        let started = if starts { switched.as_slice() } else { &[] };
        let stale = Box::pin(stale::settings(ctx.compose(), started));
        let (states, stale) =
            tokio::try_join!(wait_until_stable(ctx.watcher(), &ids, watch), stale)?;
        let failed = report_trouble(
            ctx.watcher(),
            ctx.evidence(),
            states.iter().flatten().filter(|_| starts),
            out,
        )
        .await?;
        for (before, after) in switched.iter().zip(&states) {
            match after {
                Some(now) if failed.contains(&now.id.as_str()) => status = 1,
                _ if ctx.mode.is_piped && is_compose => {}
                _ if ctx.mode.is_piped => out.print(before.name()),
                _ => out.print(join_words([
                    before.name(),
                    &outcome(before, after.as_ref(), to),
                ])),
            }
        }
        out.note(stale);
        if is_idle && status == 0 {
            out.print("no containers");
        }
        Ok(status)
    }
}

/// The status, and the containers that were switched.
async fn through_api(
    ctx: &CommandContext<'_>,
    actions: ClearedActions,
    to: Transition,
    out: &mut Output,
) -> Result<(i32, Vec<Container>)> {
    let (mut status, mut switched) = (0, Vec::new());
    let mut ahead = actions.containers.into_iter().zip(actions.state_changes);
    let switch = |(container, cleared)| async move {
        Ok((container, ctx.engine.change_state(cleared).await))
    };
    // Only stops go at once: the order in which containers are named may matter when they start.
    let width = if to == Transition::Stop {
        usize::MAX
    } else {
        1
    };
    while ahead.len() > 0 {
        let batch: Vec<(Container, _)> = ahead.by_ref().take(width).collect();
        for (container, result) in ctx.engine.for_each_concurrently(batch, switch).await? {
            if let Err(error) = result {
                let complaint = error.to_string().replace(&container.id, container.name());
                let cause = explain(ctx.cli(), &complaint).await;
                out.print_error(format!("{}: {cause}", container.name()));
                status = 1;
            } else {
                switched.push(container);
            }
        }
    }
    Ok((status, switched))
}
