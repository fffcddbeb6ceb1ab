//! `exec`, and what it leaves running. The engine has no way to end an exec's process.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::program;
use super::venue::Venue;
use crate::answer::Output;
use crate::answer::render::container;
use crate::base::{Error, Json, Result, time, when};
use crate::effect::{Cli, Container, ObjectKind, Plan};
use crate::engine::project::{fits_index, replica_number};
use crate::engine::{Address, Ended};
use crate::gate::{Clearance, Cleared};
use crate::syntax::{Flag, Invocation, RunVerb};
use crate::verbs::shared::attached::{Begins, attach, conclude};
use crate::verbs::shared::{Call, Deed, Work, attached, exposure};

const POLL: Duration = Duration::from_millis(50);
/// How long a program that has lost its reader is given to end.
const PARTING: Duration = Duration::from_secs(1);

struct Entering(Container);

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let (typed, mut name) = (call.command, call.command.operand(0).to_owned());
    if typed.verb.is_compose() {
        let mut replicas = call.service_containers(typed.services()).await?;
        replicas.retain(|replica| replica.is_running() && fits_index(typed, replica));
        let absent = format!("service {name} is not running; docker why {name} may say why");
        let first = replicas.into_iter().min_by_key(replica_number);
        name = first.ok_or(Error::NotFound(absent))?.id;
    }
    let (found, own) = (
        call.engine.container(&name).await,
        (ObjectKind::Container, name),
    );
    if matches!(found, Err(Error::NotFound(_))) && call.setting.follows_creation {
        call.line_made.lock().insert(own.clone());
    }
    let container = found?;
    let mut venue = Venue::of(call, &container);
    // The line could as well have run the program as it made the container.
    venue.place.is_at_hand |= call.line_made.lock().contains(&own);
    let mut command = Invocation::of(RunVerb::Exec);
    (command.flags, command.operands) = (typed.flags.clone(), typed.operands.clone());
    command.flags.remove(&[Flag::Index]);
    command.operands.splice(..1, [container.id.clone()]);
    plan.actions.cli = attached::cli(call, command).await?;
    plan.containers.push(container.clone());
    exposure::stored(call, &[], plan).await?;
    Box::pin(program::examine(call, venue, plan)).await?;
    Ok(Entering(container).into())
}

impl Deed for Entering {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let (Self(container), name) = (&self, self.0.name());
        if container.state.status != "running" {
            let state = container::state(container, time::now());
            return Err(Error::Failed(format!(
                "{name} is not running ({state}); docker why {name} may say why"
            )));
        }
        exec(call, clearance.cli()?, name, out).await
    }
}

async fn exec(call: &Call<'_>, cli: Cleared<Cli>, name: &str, out: &mut Output) -> Result<i32> {
    let command = cli.command.clone();
    let earlier = running_alike(call, &command).await?;
    let is_running = || async { Ok(!running_alike(call, &command).await?.is_subset(&earlier)) };
    let program = command.operand(1);
    let is_dialed = matches!(call.engine.address(), Address::Dialed { .. });
    let ended = attach(call, cli, Begins::AtOnce, out).await?;
    match ended {
        Ended::Exited(0) if command.flags.has(Flag::Detach) => out.say("started in the background"),
        // The CLI takes a cut connection for the program's end, and a missing exit code for 0.
        Ended::Exited(0) if is_dialed && is_running().await? => {
            return Err(Error::outcome_unknown(format!(
                "the connection closed while {program} still runs in {name}"
            )));
        }
        _ => {}
    }
    if let Ended::Exited(status) = ended {
        return Ok(status);
    }
    let since = Instant::now();
    let is_left: Result<bool> = loop {
        match is_running().await {
            Ok(true) if ended == Ended::Unwanted && since.elapsed() < PARTING => {
                tokio::time::sleep(POLL).await
            }
            answer => break answer,
        }
    };
    let left = match is_left {
        Ok(true) => format!(
            "{program} keeps running in {name}; docker exec {name} ps lists it, and kill ends it"
        ),
        Ok(false) => when(
            ended != Ended::Unwanted,
            format!("{program} is no longer running in {name}"),
        ),
        Err(_) => format!("{program} may still be running in {name}"),
    };
    Ok(conclude(ended, &left, out))
}

/// The IDs of the container's running execs that have this very program and arguments.
async fn running_alike(call: &Call<'_>, exec: &Invocation) -> Result<HashSet<String>> {
    let arguments = serde_json::json!(exec.operands.get(2..).unwrap_or_default());
    let execs = call.engine.execs(exec.operand(0)).await?;
    let alike = execs.iter().filter(|other| {
        let process = &other["ProcessConfig"];
        other["Running"] == true
            && process["entrypoint"] == exec.operand(1)
            && process["arguments"].items().eq(arguments.items())
    });
    Ok(alike.map(|other| other["ID"].text()).collect())
}
