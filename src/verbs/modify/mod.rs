//! The small changes: `cp`, `rename`, `update`, `network create|connect|disconnect` and `volume create`.

mod copy;

use super::{CommandContext, Execute, Executor};
use crate::base::{Result, join_words, labelled, time};
use crate::effect::{AccessRequest, Effect, NewVolume, ObjectIdentity, PlanBuilder};
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::render::container;
use crate::services::docker_cli::CliOutput;
use crate::services::exposure;
use crate::syntax::{Flag, ModifyVerb};

struct Modification {
    verb: ModifyVerb,
}

pub async fn plan(
    verb: ModifyVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use ModifyVerb::*;
    let mut command = ctx.command.clone();
    match verb {
        Copy | ComposeCopy => command = copy::plan(ctx, plan).await?,
        Connect => {
            let request = AccessRequest::Network(command.operand(0).into());
            exposure::check_command(ctx.exposure(), &[request], plan).await?;
        }
        Rename => {
            let container = ctx.engine.container(command.operand(0)).await?;
            let identity = ObjectIdentity::container(&container);
            plan.findings.push(Effect::Renames(identity));
        }
        CreateVolume => {
            let name = command.operands.first().map(String::as_str);
            plan.creations.volume = Some(match name.or(command.flags.value(Flag::Name)) {
                Some(name) => NewVolume::Named(name.into()),
                None => NewVolume::Anonymous,
            });
        }
        CreateNetwork => plan.creations.network = Some(command.operand(0).into()),
        Disconnect | Update => {}
    }
    plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
    Ok(Modification { verb }.into())
}

impl Execute for Modification {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let output = ctx.run_cli(&mut actions, out).await?;
        if let Some(status) = output.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        if !output.was_printed {
            out.print(self.describe_result(ctx, &output).await?);
            output.report_warnings(ctx.cli(), out);
        }
        Ok(0)
    }
}

impl Modification {
    async fn describe_result(
        &self,
        ctx: &CommandContext<'_>,
        output: &CliOutput,
    ) -> Result<String> {
        use ModifyVerb::*;
        let first = ctx.command.operand(0);
        let second = ctx.command.operand(1);
        Ok(match self.verb {
            Copy | ComposeCopy => format!("copied to {second}"),
            CreateNetwork => format!("network {first} created"),
            CreateVolume => format!(
                "volume {} ready",
                output.last_stdout_line().unwrap_or(first)
            ),
            Connect | Disconnect => describe_networks(ctx, second).await?,
            Rename => container::row(&ctx.engine.container(second).await?, "", time::now()),
            Update => labelled("updated", &ctx.command.operands),
        })
    }
}

/// Returns the networks that a container is on, each with its address there.
async fn describe_networks(ctx: &CommandContext<'_>, name: &str) -> Result<String> {
    let networks = ctx.engine.container(name).await?.network_settings.networks;
    let words = networks
        .iter()
        .flat_map(|(network, attachment)| [network, &attachment.ip_address]);
    let list = join_words(words);
    if list.is_empty() {
        Ok(format!("{name} on no network"))
    } else {
        Ok(format!("{name} on {list}"))
    }
}
