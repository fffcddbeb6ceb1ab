//! Answers commands that only read, with a terse view or with the docker CLI's own text.

use std::ops::ControlFlow;

use super::{CliContext, exit_status};
use crate::base::{Result, join_words};
use crate::engine::{Audience, Stream};
use crate::gate::Limit;
use crate::output::Output;
use crate::syntax::Invocation;

/// Runs `command` and prints its output unchanged, apart from masking.
///
/// For a reader, the CLI itself gets masked data from the engine. So a `--format` template works
/// as it does in docker, and never sees a secret.
pub async fn print_docker_text(
    ctx: CliContext<'_>,
    command: &Invocation,
    out: &mut Output,
) -> Result<i32> {
    let mut cli = ctx.call(command).await?;
    let (audience, extra_time) = if ctx.mode.is_data {
        (Audience::Program(out.direct_output()), Limit::WorkSeconds)
    } else {
        (Audience::Reader, Limit::FollowSeconds)
    };
    cli.timeout += ctx.policy.time(extra_time);

    let mut on_line = |stream, line: &str| out.write(stream, line);
    let reason = ctx
        .engine
        .read_with_cli(&cli, audience, &mut on_line)
        .await?;
    Ok(exit_status(reason, out))
}

/// Prints the terse `view`. If the line asks for docker's own text, prints that instead, and the
/// view is never computed.
pub async fn print_view(
    ctx: CliContext<'_>,
    view: impl Future<Output = Result<String>>,
    out: &mut Output,
) -> Result<i32> {
    if ctx.wants_docker_text() {
        return print_docker_text(ctx, ctx.command, out).await;
    }
    let text = view.await?;
    out.set_masker(ctx.engine.masker());
    out.print(if text.is_empty() { "none" } else { &text });
    Ok(0)
}

/// Prints docker's own table without its padding, unless the line asks for docker's own text.
pub async fn print_table(ctx: CliContext<'_>, out: &mut Output) -> Result<i32> {
    if ctx.wants_docker_text() {
        return print_docker_text(ctx, ctx.command, out).await;
    }
    let cli = ctx.call(ctx.command).await?;
    let mut on_line = |stream, line: &str| write_unpadded(ctx, stream, line, out);
    let reading = ctx
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut on_line);
    let reason = reading.await?;
    Ok(exit_status(reason, out))
}

/// Writes a line with single spaces between its words, and drops it if it is empty. If the command
/// line asks for docker's own text, writes it unchanged.
pub fn write_unpadded(
    ctx: CliContext<'_>,
    stream: Stream,
    line: &str,
    out: &mut Output,
) -> ControlFlow<()> {
    if ctx.wants_docker_text() {
        return out.write(stream, line);
    }
    let unpadded = join_words(line.split_whitespace());
    if unpadded.is_empty() {
        return ControlFlow::Continue(());
    }
    out.write(stream, &(unpadded + "\n"))
}
