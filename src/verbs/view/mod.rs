//! The verbs that list or inspect objects, such as `ps`, `inspect` and `stats`.
//!
//! Each has a terse view. With a pipe or a flag such as `--format`, docker's own text is printed instead.

mod containers;
mod events;
mod inspect;
mod lists;
mod stats;

use super::CommandContext;
use crate::base::{Error, Result, time};
use crate::engine::filter_pairs;
use crate::model::ObjectKind;
use crate::output::Output;
use crate::render::system;
use crate::services::docker_cli::read::{print_docker_text, print_table, print_view};
use crate::syntax::{Flag, Invocation, ViewVerb};
use events::EventWindow;

/// Answers show this much of an anonymous volume's name.
const SHORT_VOLUME_NAME_LENGTH: usize = 12;

pub async fn read(verb: ViewVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    use ViewVerb::*;
    let cli = ctx.cli();
    if ctx.wants_docker_text() {
        let command = command_for_docker(verb, ctx, out).await?;
        return print_docker_text(cli, &command, out).await;
    }
    match verb {
        Containers => print_view(cli, containers::ps(ctx), out).await,
        ComposeContainers => print_view(cli, containers::compose_ps(ctx), out).await,
        Projects => print_view(cli, lists::projects(ctx), out).await,
        Images => print_view(cli, lists::images(ctx), out).await,
        Networks => print_view(cli, lists::networks(ctx), out).await,
        Volumes => print_view(cli, lists::volumes(ctx), out).await,
        Inspect => inspect::inspect(ctx, None, out).await,
        InspectContainer => inspect::inspect(ctx, Some(ObjectKind::Container), out).await,
        InspectImage => inspect::inspect(ctx, Some(ObjectKind::Image), out).await,
        InspectNetwork => inspect::inspect(ctx, Some(ObjectKind::Network), out).await,
        InspectVolume => inspect::inspect(ctx, Some(ObjectKind::Volume), out).await,
        InspectService => inspect::inspect(ctx, Some(ObjectKind::Service), out).await,
        Top => print_view(cli, inspect::top(ctx), out).await,
        Port => print_view(cli, inspect::ports(ctx), out).await,
        Diff => print_view(cli, inspect::diff(ctx), out).await,
        History => print_view(cli, inspect::history(ctx), out).await,
        Stats | ComposeStats => print_view(cli, stats::stats(ctx), out).await,
        Events => print_view(cli, events::events(ctx), out).await,
        Info => print_view(cli, info(ctx), out).await,
        Version => print_view(cli, version(ctx), out).await,
        DiskUsage | ComposeTop | ComposeImages | ComposePort => print_table(cli, out).await,
    }
}

async fn info(ctx: &CommandContext<'_>) -> Result<String> {
    Ok(system::info(&ctx.engine.json("/info").await?))
}

async fn version(ctx: &CommandContext<'_>) -> Result<String> {
    Ok(system::version(&ctx.engine.json("/version").await?))
}

/// Returns the command in a form that ends by itself, and that has only names which docker knows.
async fn command_for_docker(
    verb: ViewVerb,
    ctx: &CommandContext<'_>,
    out: &mut Output,
) -> Result<Invocation> {
    let mut command = ctx.command.clone();
    match verb {
        ViewVerb::Stats | ViewVerb::ComposeStats => command.flags.switch(Flag::NoStream),
        ViewVerb::Events => {
            let window = EventWindow::new(ctx)?;
            command
                .flags
                .set(Flag::Until, time::to_query_value(window.until));
            if window.is_cut_short {
                out.note(format!("[watched {}s]", window.max_duration.as_secs()));
            }
        }
        ViewVerb::Inspect | ViewVerb::InspectVolume => {
            for name in &mut command.operands {
                if name.len() == SHORT_VOLUME_NAME_LENGTH
                    && let Some(volume) = ctx.engine.volume_if_any(name).await?
                {
                    *name = volume.name;
                }
            }
        }
        _ => {}
    }
    Ok(command)
}

/// Returns the values of `--filter`, for a list that supports only one key.
///
/// Fails for any other key, so that an unsupported filter does not look like one that matched nothing.
fn filter_values(ctx: &CommandContext<'_>, supported_key: &str) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for (key, value) in filter_pairs(ctx.command.flags.values(Flag::Filter))? {
        if key != supported_key {
            return Err(Error::Failed(format!(
                "this list cannot take the filter {key}; it takes {supported_key}"
            )));
        }
        values.push(value);
    }
    Ok(values)
}
