//! `exec`, and what it leaves running. The engine has no way to end an exec's process.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::program;
use super::target::ExecTarget;
use crate::base::{Error, Json, Result, text_if, time};
use crate::effect::{CliCall, PlanBuilder};
use crate::engine::project::{fits_index, replica_number};
use crate::engine::{Address, ExitReason};
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, ObjectKind};
use crate::output::Output;
use crate::render::container;
use crate::services::docker_cli::attached;
use crate::services::docker_cli::attached::{WaitStart, attach, conclude};
use crate::services::exposure;
use crate::syntax::{Flag, Invocation, RunVerb};
use crate::verbs::{CommandContext, Execute, Executor};

const POLL: Duration = Duration::from_millis(50);
/// How long a program that has lost its reader is given to end.
const PARTING: Duration = Duration::from_secs(1);

struct Entering(Container);

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let (typed, mut name) = (ctx.command, ctx.command.operand(0).to_owned());
    if typed.verb.is_compose() {
        let mut replicas = ctx.compose().service_containers(typed.services()).await?;
        replicas.retain(|replica| replica.is_running() && fits_index(typed, replica));
        let absent = format!("service {name} is not running; docker why {name} may say why");
        let first = replicas.into_iter().min_by_key(replica_number);
        name = first.ok_or(Error::NotFound(absent))?.id;
    }
    let (found, own) = (
        ctx.engine.container(&name).await,
        (ObjectKind::Container, name),
    );
    if matches!(found, Err(Error::NotFound(_))) && ctx.gate_context.follows_creation {
        ctx.line.created.lock().insert(own.clone());
    }
    let container = found?;
    let mut venue = ExecTarget::of(ctx, &container);
    // The line could as well have run the program as it made the container.
    venue.scope.is_current_project |= ctx.line.created.lock().contains(&own);
    let mut command = Invocation::new(RunVerb::Exec);
    (command.flags, command.operands) = (typed.flags.clone(), typed.operands.clone());
    command.flags.remove(&[Flag::Index]);
    command.operands.splice(..1, [container.id.clone()]);
    plan.actions.cli = attached::cli(ctx.cli(), command).await?;
    plan.containers.push(container.clone());
    exposure::stored(ctx.exposure(), &[], plan).await?;
    Box::pin(program::examine(ctx, venue, plan)).await?;
    Ok(Entering(container).into())
}

impl Execute for Entering {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let (Self(container), name) = (&self, self.0.name());
        if container.state.status != "running" {
            let state = container::state(container, time::now());
            return Err(Error::Failed(format!(
                "{name} is not running ({state}); docker why {name} may say why"
            )));
        }
        exec(ctx, actions.cli()?, name, out).await
    }
}

async fn exec(
    ctx: &CommandContext<'_>,
    cli: Cleared<CliCall>,
    name: &str,
    out: &mut Output,
) -> Result<i32> {
    let command = cli.command.clone();
    let earlier = running_alike(ctx, &command).await?;
    let is_running = || async { Ok(!running_alike(ctx, &command).await?.is_subset(&earlier)) };
    let program = command.operand(1);
    let is_dialed = matches!(ctx.engine.address(), Address::Dialed { .. });
    let ended = attach(ctx.cli(), cli, WaitStart::AtOnce, out).await?;
    match ended {
        ExitReason::Exited(0) if command.flags.has(Flag::Detach) => {
            out.print("started in the background")
        }
        // The CLI takes a cut connection for the program's end, and a missing exit code for 0.
        ExitReason::Exited(0) if is_dialed && is_running().await? => {
            return Err(Error::outcome_unknown(format!(
                "the connection closed while {program} still runs in {name}"
            )));
        }
        _ => {}
    }
    if let ExitReason::Exited(status) = ended {
        return Ok(status);
    }
    let since = Instant::now();
    let is_left: Result<bool> = loop {
        match is_running().await {
            Ok(true) if ended == ExitReason::OutputClosed && since.elapsed() < PARTING => {
                tokio::time::sleep(POLL).await
            }
            answer => break answer,
        }
    };
    let left = match is_left {
        Ok(true) => format!(
            "{program} keeps running in {name}; docker exec {name} ps lists it, and kill ends it"
        ),
        Ok(false) => text_if(
            ended != ExitReason::OutputClosed,
            format!("{program} is no longer running in {name}"),
        ),
        Err(_) => format!("{program} may still be running in {name}"),
    };
    Ok(conclude(ended, &left, out))
}

/// The IDs of the container's running execs that have this very program and arguments.
async fn running_alike(ctx: &CommandContext<'_>, exec: &Invocation) -> Result<HashSet<String>> {
    let arguments = serde_json::json!(exec.operands.get(2..).unwrap_or_default());
    let execs = ctx.engine.execs(exec.operand(0)).await?;
    let alike = execs.iter().filter(|other| {
        let process = &other["ProcessConfig"];
        other["Running"] == true
            && process["entrypoint"] == exec.operand(1)
            && process["arguments"].items().eq(arguments.items())
    });
    Ok(alike.map(|other| other["ID"].text()).collect())
}
