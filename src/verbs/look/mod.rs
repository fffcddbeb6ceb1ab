//! Lists and single objects: a terse view, or docker's own text where the line asks for that.

mod inspect;
mod lists;
mod system;

use super::shared::Call;
use super::shared::passthrough::{docker_text, table, view};
use crate::answer::Output;
use crate::base::{Result, time, when};
use crate::effect::ObjectKind;
use crate::gate::Limit;
use crate::syntax::{Flag, Invocation, LookVerb};

pub async fn read(verb: LookVerb, call: &Call<'_>, out: &mut Output) -> Result<i32> {
    use LookVerb::*;
    if call.wants_docker_text() {
        return docker_text(call, &for_docker(verb, call, out).await?, out).await;
    }
    match verb {
        Containers => view(call, lists::containers(call), out).await,
        ComposeContainers => view(call, lists::compose_containers(call), out).await,
        Projects => view(call, lists::projects(call), out).await,
        Images => view(call, lists::images(call), out).await,
        Networks => view(call, lists::networks(call), out).await,
        Volumes => view(call, lists::volumes(call), out).await,
        Inspect => inspect::inspect(call, None, out).await,
        InspectContainer => inspect::inspect(call, Some(ObjectKind::Container), out).await,
        InspectImage => inspect::inspect(call, Some(ObjectKind::Image), out).await,
        InspectNetwork => inspect::inspect(call, Some(ObjectKind::Network), out).await,
        InspectVolume => inspect::inspect(call, Some(ObjectKind::Volume), out).await,
        InspectService => inspect::inspect(call, Some(ObjectKind::Service), out).await,
        Top => view(call, inspect::top(call), out).await,
        Port => view(call, inspect::ports(call), out).await,
        Diff => view(call, inspect::diff(call), out).await,
        History => view(call, inspect::history(call), out).await,
        Stats | ComposeStats => view(call, system::stats(call), out).await,
        Events => view(call, system::events(call), out).await,
        Info => view(call, system::info(call), out).await,
        Version => view(call, system::version(call), out).await,
        DiskUsage | ComposeTop | ComposeImages | ComposePort => table(call, out).await,
    }
}

/// The command in a form that ends by itself, and with names that docker knows.
async fn for_docker(verb: LookVerb, call: &Call<'_>, out: &mut Output) -> Result<Invocation> {
    let mut command = call.command.clone();
    if matches!(verb, LookVerb::Stats | LookVerb::ComposeStats) {
        command.flags.switch(Flag::NoStream);
    } else if verb == LookVerb::Events {
        let (until, is_bounded) = system::events_end(call)?;
        command.flags.set(Flag::Until, time::query(until));
        let seconds = call.policy.time(Limit::FollowSeconds).as_secs();
        out.note(when(is_bounded, format!("[watched {seconds}s]")));
    } else if matches!(verb, LookVerb::Inspect | LookVerb::InspectVolume) {
        for name in command.operands.iter_mut().filter(|name| name.len() == 12) {
            if let Some(volume) = call.engine.volume_if_any(name).await? {
                *name = volume.name;
            }
        }
    }
    Ok(command)
}
