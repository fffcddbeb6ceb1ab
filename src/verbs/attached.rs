//! Commands whose answer is a program's own output. None of them can hang the caller.

use std::ops::ControlFlow;

use super::Work;
use super::transcript::{INTERRUPTED, explain, interruption, is_compose_progress};
use crate::command::{Invocation, Verb};
use crate::engine::cli::{Cli, Ended};
use crate::engine::lines::Stream;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::policy::Limit;
use crate::render::{container, labelled};
use crate::time;

/// There is no terminal to give, and no input.
const TERMINAL_FLAGS: [&str; 3] = ["tty", "interactive", "no-TTY"];

/// Streams a command's output, less docker's own progress, for as long as the policy waits.
pub async fn attach(work: Work<'_>, command: &Invocation, out: &mut Output) -> Result<Ended> {
    let (call, mut command) = (work.call, command.clone());
    command.flags.remove(&TERMINAL_FLAGS);
    let cli = Cli {
        deadline: call.policy.time(Limit::WaitSeconds),
        ..call.cli(&command).await?
    };
    let (mut is_pulling, mut complaint) = (false, String::new());
    let mut take = |stream, line: &str| {
        if stream == Stream::Err && !call.is_piped {
            is_pulling |= line.starts_with("Unable to find image");
            if ["docker: Error response", "Error response from daemon"]
                .iter()
                .any(|start| line.starts_with(start))
                && complaint.is_empty()
            {
                complaint = line.into();
            }
            let is_dockers = is_pulling
                || !complaint.is_empty()
                    && (line == complaint || line.trim().is_empty() || line.contains("--help'"));
            is_pulling &= !line.starts_with("Status: ") && complaint.is_empty();
            if is_dockers || command.verb.is_compose() && is_compose_progress(line) {
                return ControlFlow::Continue(());
            }
        }
        out.write(stream, line)
    };
    let ended = call
        .engine
        .change_with_cli(work.cleared, &cli, &call.caller.cancel, &mut take)
        .await?;
    if !complaint.is_empty() {
        out.complain(explain(call, &complaint).await);
    }
    Ok(ended)
}

/// The status, after saying what an interrupted command leaves behind.
pub fn conclude(ended: Ended, left: &str, out: &mut Output) -> i32 {
    match ended {
        Ended::Exited(status) => status,
        Ended::Unwanted => 0,
        _ => {
            out.note(format!("{}; {left}", interruption(ended)));
            INTERRUPTED
        }
    }
}

pub async fn exec(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (Some(container), Some(verb)) = (work.plan.containers.first(), Verb::named("exec")) else {
        return Err(Error::failed("no container to run in"));
    };
    if container.state.status != "running" {
        return Err(Error::Failed(format!(
            "{0} is not running ({1}); docker why {0} may say why",
            container.name(),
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
    let ended = attach(work, &command, out).await?;
    if ended == Ended::Exited(0) && command.flags.has("detach") {
        out.say("started in the background");
    }
    Ok(conclude(
        ended,
        &format!(
            "{} may still be running in {}",
            command.operand(1),
            container.name()
        ),
        out,
    ))
}

pub async fn start(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let mut command = work.plan.command.clone();
    command.operands = work
        .plan
        .containers
        .iter()
        .map(|container| container.id.clone())
        .collect();
    let ended = attach(work, &command, out).await?;
    Ok(conclude(
        ended,
        &format!("{} keeps running", work.call.command.operand(0)),
        out,
    ))
}

pub async fn compose_run(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let ended = attach(work, &work.plan.command, out).await?;
    let containers = work
        .call
        .engine
        .project_containers(&work.call.project().await?.name)
        .await?;
    let left = containers
        .iter()
        .filter(|container| container.labels.is_one_off() && container.is_running())
        .map(|container| container.name());
    let left = Some(labelled("still running:", left)).filter(|left| !left.is_empty());
    Ok(conclude(
        ended,
        left.as_deref().unwrap_or("its container is not running"),
        out,
    ))
}
