//! Reads whose text is docker's own, or little more.

use std::ops::ControlFlow;

use super::system::events_end;
use super::transcript::{INTERRUPTED, interruption};
use crate::answer::Output;
use crate::base::{Result, time, words};
use crate::call::Call;
use crate::engine::cli::{Cli, Ended};
use crate::engine::lines::Stream;
use crate::gate::policy::Limit;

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
pub async fn docker_text(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let mut command = call.command.clone();
    let follow = call.policy.time(Limit::FollowSeconds);
    match command.verb.name() {
        "stats" | "compose stats" => command.flags.switch("no-stream", true),
        "events" => {
            let (until, is_bounded) = events_end(call)?;
            command.flags.set("until", time::query(until));
            if is_bounded {
                out.note(format!("[watched {}s]", follow.as_secs()));
            }
        }
        "inspect" | "volume inspect" => {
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
    let mut cli = call.cli(&command).await?;
    cli.deadline += follow;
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

/// What the CLI says about itself.
pub async fn client(call: &Call<'_>, args: Vec<String>, out: &mut Output) -> Result<i32> {
    let mut take = |stream: Stream, line: &str| match call.wants_docker_text() {
        true => out.write(stream, line),
        false => out.write(stream, &(words(line.split_whitespace()) + "\n")),
    };
    let ended = call
        .engine
        .read_alone(&Cli::new(args, call.site.cwd), &mut take)
        .await?;
    Ok(status(ended, out))
}
