//! Lists and single objects: a terse view, or docker's own text where the line asks for that.

mod inspect;
mod lists;
mod system;

use super::CommandContext;
use crate::base::{Result, text_if, time};
use crate::gate::Limit;
use crate::model::ObjectKind;
use crate::output::Output;
use crate::services::docker_cli::read::{docker_text, table, view};
use crate::syntax::{Flag, Invocation, LookVerb};

pub async fn read(verb: LookVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    use LookVerb::*;
    if ctx.wants_docker_text() {
        return docker_text(ctx.cli(), &for_docker(verb, ctx, out).await?, out).await;
    }
    match verb {
        Containers => view(ctx.cli(), lists::containers(ctx), out).await,
        ComposeContainers => view(ctx.cli(), lists::compose_containers(ctx), out).await,
        Projects => view(ctx.cli(), lists::projects(ctx), out).await,
        Images => view(ctx.cli(), lists::images(ctx), out).await,
        Networks => view(ctx.cli(), lists::networks(ctx), out).await,
        Volumes => view(ctx.cli(), lists::volumes(ctx), out).await,
        Inspect => inspect::inspect(ctx, None, out).await,
        InspectContainer => inspect::inspect(ctx, Some(ObjectKind::Container), out).await,
        InspectImage => inspect::inspect(ctx, Some(ObjectKind::Image), out).await,
        InspectNetwork => inspect::inspect(ctx, Some(ObjectKind::Network), out).await,
        InspectVolume => inspect::inspect(ctx, Some(ObjectKind::Volume), out).await,
        InspectService => inspect::inspect(ctx, Some(ObjectKind::Service), out).await,
        Top => view(ctx.cli(), inspect::top(ctx), out).await,
        Port => view(ctx.cli(), inspect::ports(ctx), out).await,
        Diff => view(ctx.cli(), inspect::diff(ctx), out).await,
        History => view(ctx.cli(), inspect::history(ctx), out).await,
        Stats | ComposeStats => view(ctx.cli(), system::stats(ctx), out).await,
        Events => view(ctx.cli(), system::events(ctx), out).await,
        Info => view(ctx.cli(), system::info(ctx), out).await,
        Version => view(ctx.cli(), system::version(ctx), out).await,
        DiskUsage | ComposeTop | ComposeImages | ComposePort => table(ctx.cli(), out).await,
    }
}

/// The command in a form that ends by itself, and with names that docker knows.
async fn for_docker(
    verb: LookVerb,
    ctx: &CommandContext<'_>,
    out: &mut Output,
) -> Result<Invocation> {
    let mut command = ctx.command.clone();
    if matches!(verb, LookVerb::Stats | LookVerb::ComposeStats) {
        command.flags.switch(Flag::NoStream);
    } else if verb == LookVerb::Events {
        let (until, is_bounded) = system::events_end(ctx)?;
        command.flags.set(Flag::Until, time::query(until));
        let seconds = ctx.gate.policy.time(Limit::FollowSeconds).as_secs();
        out.note(text_if(is_bounded, format!("[watched {seconds}s]")));
    } else if matches!(verb, LookVerb::Inspect | LookVerb::InspectVolume) {
        for name in command.operands.iter_mut().filter(|name| name.len() == 12) {
            if let Some(volume) = ctx.engine.volume_if_any(name).await? {
                *name = volume.name;
            }
        }
    }
    Ok(command)
}
