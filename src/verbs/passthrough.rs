//! Verbs whose text is docker's own, or little more.

use std::ops::ControlFlow;

use super::Work;
use super::system::events_end;
use super::transcript::{INTERRUPTED, Transcript, interruption};
use crate::access::Copy;
use crate::call::Call;
use crate::command::{Invocation, ObjectKind, Route, VERBS, View};
use crate::engine::cli::{Cli, Ended};
use crate::engine::lines::Stream;
use crate::error::Result;
use crate::output::Output;
use crate::policy::{Limit, Verdict};
use crate::render::{container, labelled, words};
use crate::time;

const WHY_HELP: &str = "docker why [CONTAINER|SERVICE...]: what is wrong and the evidence; with no name, all that is wrong on the host";

pub fn status(ended: Ended, out: &mut Output) -> i32 {
    match ended {
        Ended::Exited(status) => status,
        Ended::Unwanted => 0,
        _ => {
            out.note(interruption(ended));
            INTERRUPTED
        }
    }
}

/// The CLI renders it from masked data, so every template means just what it means in docker.
pub async fn docker_text(call: &Call<'_>, view: View, out: &mut Output) -> Result<i32> {
    let mut command = call.command.clone();
    match view {
        View::Stats => command.flags.switch("no-stream", true),
        View::Events => command.flags.set("until", time::query(events_end(call)?.0)),
        View::Inspect(None | Some(ObjectKind::Volume)) => {
            for name in command.operands.iter_mut().filter(|name| name.len() == 12) {
                *name = call
                    .engine
                    .volume_if_any(name)
                    .await?
                    .map_or(name.clone(), |volume| volume.name);
            }
        }
        _ => {}
    }
    let mut cli = if view == View::Projects {
        Cli::new(command.argv(), call.site.cwd)
    } else {
        call.cli(&command).await?
    };
    cli.deadline += call.policy.time(Limit::FollowSeconds);
    let ended = call
        .engine
        .read_with_cli(&cli, &mut |stream, line| out.write(stream, line))
        .await?;
    Ok(status(ended, out))
}

pub async fn table(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let mut squeeze = |stream, line: &str| match words(line.split_whitespace()) {
        line if line.is_empty() => ControlFlow::Continue(()),
        line => out.write(stream, &(line + "\n")),
    };
    let ended = call
        .engine
        .read_with_cli(&call.cli(call.command).await?, &mut squeeze)
        .await?;
    Ok(status(ended, out))
}

pub async fn client(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    run_alone(call, call.command.argv(), out).await
}

async fn run_alone(call: &Call<'_>, args: Vec<String>, out: &mut Output) -> Result<i32> {
    let mut take = |stream: Stream, line: &str| match call.wants_docker_text() {
        true => out.write(stream, line),
        false => out.write(stream, &(words(line.split_whitespace()) + "\n")),
    };
    let ended = Cli::new(args, call.site.cwd).run_alone(&mut take).await?;
    Ok(status(ended, out))
}

pub async fn help(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let command = call.command;
    let asked = match command.verb.route {
        Route::Help => crate::command::Verb::named(&command.operands.join(" ")),
        _ => Some(command.verb),
    };
    match asked.filter(|verb| verb.route != Route::Help) {
        Some(verb) if verb.route == Route::Why => out.say(WHY_HELP),
        Some(verb) => {
            return run_alone(
                call,
                verb.name()
                    .split(' ')
                    .chain(["--help"])
                    .map(String::from)
                    .collect(),
                out,
            )
            .await;
        }
        None => {
            for (verdict, heading) in [
                (Verdict::Allow, "runs:"),
                (Verdict::Confirm, "asks a human:"),
            ] {
                let names: Vec<_> = VERBS
                    .iter()
                    .map(|verb| verb.name())
                    .filter(|name| call.policy.verb(name) == verdict)
                    .collect();
                out.say(labelled(heading, [names.join(", ")]));
            }
            out.say(WHY_HELP);
        }
    }
    Ok(0)
}

/// A small change: a copy, a new network or volume, a container's settings, a written configuration.
pub async fn change(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, command) = (work.call, pinned(work));
    let transcript = Transcript::of(work, &command, out).await?;
    if let Some(status) = transcript.report_failure(call, out).await {
        return Ok(status);
    }
    let (first, second) = (call.command.operand(0), call.command.operand(1));
    let outcome = match command.verb.name() {
        _ if transcript.was_shown => return Ok(0),
        "cp" => format!("copied to {second}"),
        "network create" => format!("network {first} created"),
        "volume create" => format!(
            "volume {} ready",
            crate::engine::model::short_name(transcript.lines().next_back().unwrap_or(first))
        ),
        "network connect" | "network disconnect" => {
            let networks = call
                .engine
                .container(second)
                .await?
                .network_settings
                .networks;
            let joined = words(
                networks
                    .iter()
                    .map(|(name, network)| words([name, &network.ip_address])),
            );
            format!(
                "{second} on {}",
                if joined.is_empty() {
                    "no network"
                } else {
                    &joined
                }
            )
        }
        "rename" => container::row(&call.engine.container(second).await?, "", time::now()),
        "update" => labelled("updated", &command.operands),
        _ => labelled("written to", command.flags.value("output")),
    };
    out.say(outcome);
    Ok(0)
}

/// A copy goes to the container that was judged, even if its name has moved on.
fn pinned(work: Work<'_>) -> Invocation {
    let mut command = work.plan.command.clone();
    if let (Route::Copy, Some(copy), Some(container)) = (
        command.route(),
        Copy::of(&work.plan.command),
        work.plan.containers.first(),
    ) && let Some(end) = command.operands.get_mut(usize::from(copy.into_container))
    {
        *end = format!("{}:{}", container.id, copy.inside);
    }
    command
}
