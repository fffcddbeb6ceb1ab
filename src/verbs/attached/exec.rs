//! `exec`, and what it leaves running. The engine has no way to end an exec's process.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Begins, attach, conclude};
use crate::answer::Output;
use crate::answer::render::container;
use crate::base::{Error, Json, Result, time, when};
use crate::call::Call;
use crate::engine::cli::Ended;
use crate::engine::endpoint::Endpoint;
use crate::syntax::{Invocation, Verb};
use crate::verbs::Work;

const POLL: Duration = Duration::from_millis(50);
/// How long a program that has lost its reader is given to end.
const PARTING: Duration = Duration::from_secs(1);

pub async fn exec(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (Some(container), Some(verb)) = (work.plan.containers.first(), Verb::named("exec")) else {
        return Err(Error::failed("no container to run in"));
    };
    let (call, name) = (work.call, container.name());
    if container.state.status != "running" {
        return Err(Error::Failed(format!(
            "{name} is not running ({}); docker why {name} may say why",
            container::state(container, time::now())
        )));
    }
    let mut command = Invocation {
        verb,
        compose: Default::default(),
        ..work.plan.command.clone()
    };
    command.flags.remove(&["index"]);
    command.operands.splice(..1, [container.id.clone()]);
    let earlier = running_alike(call, &command).await?;
    let is_running = || async { Ok(!running_alike(call, &command).await?.is_subset(&earlier)) };
    let (program, is_dialed) = (
        command.operand(1),
        matches!(call.engine.endpoint(), Endpoint::Dialed { .. }),
    );

    let ended = attach(work, &command, Begins::AtOnce, out).await?;
    match ended {
        Ended::Exited(0) if command.flags.has("detach") => out.say("started in the background"),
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
