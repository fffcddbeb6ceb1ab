//! Reads whose text is docker's own, or little more.

use std::ops::ControlFlow;

use super::Call;
use super::transcript::{INTERRUPTED, interruption};
use crate::answer::Output;
use crate::base::{Result, words};
use crate::engine::{Audience, Ended, Stream};
use crate::gate::Limit;
use crate::syntax::Invocation;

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

/// For a reader, the CLI renders it from masked data, so every template means just what it means in docker.
pub async fn docker_text(call: &Call<'_>, command: &Invocation, out: &mut Output) -> Result<i32> {
    let mut cli = call.cli(command).await?;
    let (audience, more_time) = match call.is_data {
        true => (Audience::Program(out.direct()), Limit::WorkSeconds),
        false => (Audience::Reader, Limit::FollowSeconds),
    };
    cli.deadline += call.policy.time(more_time);
    let mut take = |stream, line: &str| out.write(stream, line);
    let ended = call.engine.read_with_cli(&cli, audience, &mut take).await?;
    Ok(status(ended, out))
}

/// A terse view, unless the line asks for docker's own text.
pub async fn view(
    call: &Call<'_>,
    view: impl Future<Output = Result<String>>,
    out: &mut Output,
) -> Result<i32> {
    if call.wants_docker_text() {
        return docker_text(call, call.command, out).await;
    }
    let text = view.await?;
    out.remask(call.engine.masker());
    out.say(if text.is_empty() { "none" } else { &text });
    Ok(0)
}

/// Docker's own table without its padding.
pub async fn table(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    if call.wants_docker_text() {
        return docker_text(call, call.command, out).await;
    }
    let mut squeeze = |stream, line: &str| squeeze(call, stream, line, out);
    let cli = call.cli(call.command).await?;
    let ended = call
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut squeeze)
        .await?;
    Ok(status(ended, out))
}

/// Drops padding and empty lines, unless the line asks for docker's own text.
pub fn squeeze(call: &Call<'_>, stream: Stream, line: &str, out: &mut Output) -> ControlFlow<()> {
    match words(line.split_whitespace()) {
        _ if call.wants_docker_text() => out.write(stream, line),
        line if line.is_empty() => ControlFlow::Continue(()),
        line => out.write(stream, &(line + "\n")),
    }
}
