//! Reads whose text is docker's own, or little more.

use std::ops::ControlFlow;

use super::CliContext;
use super::captured::{INTERRUPTED, interruption};
use crate::base::{Result, join_words};
use crate::engine::{Audience, ExitReason, Stream};
use crate::gate::Limit;
use crate::output::Output;
use crate::syntax::Invocation;

pub fn status(ended: ExitReason, out: &mut Output) -> i32 {
    match ended {
        ExitReason::Exited(status) => status,
        ExitReason::OutputClosed => 0,
        _ => {
            out.note(interruption(ended));
            INTERRUPTED
        }
    }
}

/// For a reader, the CLI renders it from masked data, so every template means just what it means in docker.
pub async fn docker_text(
    ctx: CliContext<'_>,
    command: &Invocation,
    out: &mut Output,
) -> Result<i32> {
    let mut cli = ctx.call(command).await?;
    let (audience, more_time) = match ctx.mode.is_data {
        true => (Audience::Program(out.direct_output()), Limit::WorkSeconds),
        false => (Audience::Reader, Limit::FollowSeconds),
    };
    cli.timeout += ctx.policy.time(more_time);
    let mut take = |stream, line: &str| out.write(stream, line);
    let ended = ctx.engine.read_with_cli(&cli, audience, &mut take).await?;
    Ok(status(ended, out))
}

/// A terse view, unless the line asks for docker's own text.
pub async fn view(
    ctx: CliContext<'_>,
    view: impl Future<Output = Result<String>>,
    out: &mut Output,
) -> Result<i32> {
    if ctx.wants_docker_text() {
        return docker_text(ctx, ctx.command, out).await;
    }
    let text = view.await?;
    out.set_masker(ctx.engine.masker());
    out.print(if text.is_empty() { "none" } else { &text });
    Ok(0)
}

/// Docker's own table without its padding.
pub async fn table(ctx: CliContext<'_>, out: &mut Output) -> Result<i32> {
    if ctx.wants_docker_text() {
        return docker_text(ctx, ctx.command, out).await;
    }
    let mut squeeze = |stream, line: &str| squeeze(ctx, stream, line, out);
    let cli = ctx.call(ctx.command).await?;
    let ended = ctx
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut squeeze)
        .await?;
    Ok(status(ended, out))
}

/// Drops padding and empty lines, unless the line asks for docker's own text.
pub fn squeeze(
    ctx: CliContext<'_>,
    stream: Stream,
    line: &str,
    out: &mut Output,
) -> ControlFlow<()> {
    match join_words(line.split_whitespace()) {
        _ if ctx.wants_docker_text() => out.write(stream, line),
        line if line.is_empty() => ControlFlow::Continue(()),
        line => out.write(stream, &(line + "\n")),
    }
}
