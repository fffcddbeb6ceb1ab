//! `exec` and `compose exec`.
//!
//! The engine has no way to end an exec's process. So when dtool stops waiting, it finds out whether
//! the program is still running, and says so.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::program;
use super::target::ExecTarget;
use crate::base::{Error, Json, Result, time};
use crate::effect::{CliCall, PlanBuilder};
use crate::engine::project::{matches_index, replica_number};
use crate::engine::{Address, Engine, ExitReason};
use crate::gate::{Cleared, ClearedActions};
use crate::model::Container;
use crate::output::Output;
use crate::render::container;
use crate::services::docker_cli::attached::{self, WaitStart};
use crate::services::docker_cli::exit_status_with_note;
use crate::services::exposure;
use crate::syntax::{Flag, Invocation, RunVerb};
use crate::verbs::{CommandContext, Execute, Executor};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a program gets to end after its output was closed.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(1);

struct Exec {
    container: Container,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let name = container_name(ctx).await?;
    let container = ctx.engine.container(&name).await?;
    let target = ExecTarget::existing(ctx, &container);

    let command = plain_exec(ctx.command, &container.id);
    plan.actions.cli = Some(attached::call(ctx.cli(), command).await?);
    plan.containers.push(container.clone());
    exposure::check_containers(ctx.exposure(), &[], plan).await?;
    Box::pin(program::plan(ctx, target, plan)).await?;
    Ok(Exec { container }.into())
}

/// Returns the container as it was typed. For a compose service, returns the ID of its first running replica.
async fn container_name(ctx: &CommandContext<'_>) -> Result<String> {
    let command = ctx.command;
    let name = command.operand(0);
    if !command.verb.is_compose() {
        return Ok(name.into());
    }
    let mut replicas = ctx.compose().service_containers(command.services()).await?;
    replicas.retain(|replica| replica.is_running() && matches_index(command, replica));
    match replicas.into_iter().min_by_key(replica_number) {
        Some(replica) => Ok(replica.id),
        None => Err(Error::NotFound(format!(
            "service {name} is not running; docker why {name} may say why"
        ))),
    }
}

/// Returns the command as a `docker exec` by ID, so that it enters the very container that was judged.
fn plain_exec(typed: &Invocation, container_id: &str) -> Invocation {
    let mut command = Invocation::new(RunVerb::Exec);
    command.flags = typed.flags.clone();
    command.flags.remove(&[Flag::Index]);
    command.operands = vec![container_id.into()];
    command
        .operands
        .extend(typed.operands.iter().skip(1).cloned());
    command
}

impl Execute for Exec {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let name = self.container.name();
        if self.container.state.status != "running" {
            let state = container::state(&self.container, time::now());
            return Err(Error::Failed(format!(
                "{name} is not running ({state}); docker why {name} may say why"
            )));
        }
        run(ctx, actions.cli()?, name, out).await
    }
}

async fn run(
    ctx: &CommandContext<'_>,
    cli: Cleared<CliCall>,
    name: &str,
    out: &mut Output,
) -> Result<i32> {
    let command = cli.command.clone();
    let program = command.operand(1);
    let tracker = ExecTracker::new(ctx.engine, &command).await?;
    let reason = attached::run(ctx.cli(), cli, WaitStart::Now, out).await?;

    if let ExitReason::Exited(status) = reason {
        let can_lose_connection = matches!(ctx.engine.address(), Address::Dialed { .. });
        if status == 0 && command.flags.has(Flag::Detach) {
            out.print("started in the background");
        } else if status == 0 && can_lose_connection && tracker.is_running().await? {
            // The CLI takes a lost connection for the program's end, and a missing exit code for 0.
            return Err(Error::outcome_unknown(format!(
                "the connection closed while {program} still runs in {name}"
            )));
        }
        return Ok(status);
    }

    let is_output_closed = reason == ExitReason::OutputClosed;
    let grace_period = if is_output_closed {
        EXIT_GRACE_PERIOD
    } else {
        Duration::ZERO
    };
    let left_running = match tracker.is_running_after(grace_period).await {
        Ok(true) => format!(
            "{program} keeps running in {name}; docker exec {name} ps lists it, and kill ends it"
        ),
        Ok(false) if is_output_closed => String::new(),
        Ok(false) => format!("{program} is no longer running in {name}"),
        Err(_) => format!("{program} may still be running in {name}"),
    };
    Ok(exit_status_with_note(reason, &left_running, out))
}

/// Finds the exec that the docker CLI starts. The CLI does not print its ID, so it is taken to be
/// any new one with the same program and arguments.
struct ExecTracker<'a> {
    engine: &'a Engine,
    command: &'a Invocation,
    /// The matching execs that were running before this one started.
    earlier_ids: HashSet<String>,
}

impl<'a> ExecTracker<'a> {
    async fn new(engine: &'a Engine, command: &'a Invocation) -> Result<Self> {
        Ok(Self {
            engine,
            command,
            earlier_ids: running_exec_ids(engine, command).await?,
        })
    }

    async fn is_running(&self) -> Result<bool> {
        let ids = running_exec_ids(self.engine, self.command).await?;
        Ok(!ids.is_subset(&self.earlier_ids))
    }

    /// Waits up to `timeout` for the exec to end, and returns whether it is still running.
    async fn is_running_after(&self, timeout: Duration) -> Result<bool> {
        let started = Instant::now();
        while self.is_running().await? {
            if started.elapsed() >= timeout {
                return Ok(true);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(false)
    }
}

/// Returns the IDs of the container's running execs that have the command's program and arguments.
async fn running_exec_ids(engine: &Engine, command: &Invocation) -> Result<HashSet<String>> {
    let arguments = serde_json::json!(command.operands.get(2..).unwrap_or_default());
    let execs = engine.execs(command.operand(0)).await?;
    let matching = execs.iter().filter(|exec| {
        let process = &exec["ProcessConfig"];
        exec["Running"] == true
            && process["entrypoint"] == command.operand(1)
            && process["arguments"].items().eq(arguments.items())
    });
    Ok(matching.map(|exec| exec["ID"].text()).collect())
}
