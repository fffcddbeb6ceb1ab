//! Small changes: a copy, a new network or volume, a container's settings.

mod copy;
mod ends;

use std::path::Path;

use super::shared::{Call, Deed, Transcript, Work};
use crate::answer::Output;
use crate::answer::render::container;
use crate::base::{Error, Result, labelled, time, words};
use crate::effect::{Badge, Effect, Plan, Want, options};
use crate::gate::Clearance;
use crate::syntax::{AdjustVerb, Flag, Invocation};
use crate::verbs::shared::exposure;
use ends::Ends;

struct Adjusting(AdjustVerb);

pub fn wants(verb: AdjustVerb, command: &Invocation, cwd: &Path) -> Option<Want> {
    let driver = command
        .flags
        .value(Flag::Driver)
        .unwrap_or_default()
        .to_owned();
    let options = options(command.flags.values(Flag::Opt));
    match verb {
        AdjustVerb::Copy | AdjustVerb::ComposeCopy => Ends::of(command).map(|ends| ends.want(cwd)),
        AdjustVerb::CreateVolume => Some(Want::VolumeBacking { driver, options }),
        AdjustVerb::CreateNetwork => Some(Want::NetworkDriver(driver)),
        AdjustVerb::Connect => Some(Want::Network(command.operand(0).into())),
        AdjustVerb::Disconnect | AdjustVerb::Rename | AdjustVerb::Update => None,
    }
}

pub async fn plan(verb: AdjustVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    use AdjustVerb::*;
    let (mut command, first) = (call.command.clone(), call.command.operand(0));
    match verb {
        Copy | ComposeCopy => {
            check_all_flag(call).await?;
            command = copy::plan(call, plan).await?;
            command.flags.remove(&[Flag::All]);
        }
        Connect => exposure::command(call, &[Want::Network(first.into())], plan).await?,
        Rename => {
            let container = call.engine.container(first).await?;
            plan.effects
                .push(Effect::Renames(Badge::container(&container)));
        }
        CreateVolume | CreateNetwork | Disconnect | Update => {}
    }
    plan.actions.cli = call.long_cli(&command).await?;
    Ok(Adjusting(verb).into())
}

/// A copy is judged for one container. `compose cp --all` would also take those of `compose run`.
async fn check_all_flag(call: &Call<'_>) -> Result<()> {
    let Some(ends) = Ends::of(call.command).filter(|_| call.command.flags.has(Flag::All)) else {
        return Ok(());
    };
    let project = call.project().await?;
    let containers = call.engine.project_containers(&project.name).await?;
    let one_off = containers.iter().find(|container| {
        container.labels.is_one_off() && container.labels.service() == Some(ends.container)
    });
    match one_off {
        Some(container) => Err(Error::Failed(format!(
            "--all also takes {}, and dtool judges one container at a time; use docker cp for each",
            container.name()
        ))),
        None => Ok(()),
    }
}

impl Deed for Adjusting {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let transcript = Transcript::of(call, &mut clearance, out).await?;
        if let Some(status) = transcript.report_failure(call, out).await {
            return Ok(status);
        }
        let (first, second) = (call.command.operand(0), call.command.operand(1));
        out.say(match self.0 {
            _ if transcript.was_shown => return Ok(0),
            AdjustVerb::Copy | AdjustVerb::ComposeCopy => format!("copied to {second}"),
            AdjustVerb::CreateNetwork => format!("network {first} created"),
            AdjustVerb::CreateVolume => {
                let name = transcript.last_result().unwrap_or(first);
                format!("volume {name} ready")
            }
            AdjustVerb::Connect | AdjustVerb::Disconnect => {
                let settings = call.engine.container(second).await?.network_settings;
                let networks = settings.networks.iter();
                match words(networks.flat_map(|(name, network)| [name, &network.ip_address])) {
                    joined if joined.is_empty() => format!("{second} on no network"),
                    joined => format!("{second} on {joined}"),
                }
            }
            AdjustVerb::Rename => {
                container::row(&call.engine.container(second).await?, "", time::now())
            }
            AdjustVerb::Update => labelled("updated", &call.command.operands),
        });
        transcript.report_warnings(call, out);
        Ok(0)
    }
}
