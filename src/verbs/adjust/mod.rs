//! Small changes: a copy, a new network or volume, a container's settings.

mod copy;

use super::{CommandContext, Execute, Executor};
use crate::base::{Error, Result, join_words, labelled, time};
use crate::effect::{AccessRequest, Effect, Ends, ObjectIdentity, PlanBuilder};
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::render::container;
use crate::services::docker_cli::CliOutput;
use crate::services::exposure;
use crate::syntax::{AdjustVerb, Flag};

struct Adjusting(AdjustVerb);

pub async fn plan(
    verb: AdjustVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use AdjustVerb::*;
    let (mut command, first) = (ctx.command.clone(), ctx.command.operand(0));
    match verb {
        Copy | ComposeCopy => {
            check_all_flag(ctx).await?;
            command = copy::plan(ctx, plan).await?;
            command.flags.remove(&[Flag::All]);
        }
        Connect => {
            exposure::command(
                ctx.exposure(),
                &[AccessRequest::Network(first.into())],
                plan,
            )
            .await?
        }
        Rename => {
            let container = ctx.engine.container(first).await?;
            plan.findings
                .push(Effect::Renames(ObjectIdentity::container(&container)));
        }
        CreateVolume | CreateNetwork | Disconnect | Update => {}
    }
    plan.actions.cli = ctx.cli().long_call(&command).await?;
    Ok(Adjusting(verb).into())
}

/// A copy is judged for one container. `compose cp --all` would also take those of `compose run`.
async fn check_all_flag(ctx: &CommandContext<'_>) -> Result<()> {
    let Some(ends) = Ends::of(ctx.command).filter(|_| ctx.command.flags.has(Flag::All)) else {
        return Ok(());
    };
    let project = ctx.project().await?;
    let containers = ctx.engine.project_containers(&project.name).await?;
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

impl Execute for Adjusting {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        if let Some(status) = transcript.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        let (first, second) = (ctx.command.operand(0), ctx.command.operand(1));
        out.print(match self.0 {
            _ if transcript.was_shown => return Ok(0),
            AdjustVerb::Copy | AdjustVerb::ComposeCopy => format!("copied to {second}"),
            AdjustVerb::CreateNetwork => format!("network {first} created"),
            AdjustVerb::CreateVolume => {
                let name = transcript.last_result().unwrap_or(first);
                format!("volume {name} ready")
            }
            AdjustVerb::Connect | AdjustVerb::Disconnect => {
                let settings = ctx.engine.container(second).await?.network_settings;
                let networks = settings.networks.iter();
                match join_words(networks.flat_map(|(name, network)| [name, &network.ip_address])) {
                    joined if joined.is_empty() => format!("{second} on no network"),
                    joined => format!("{second} on {joined}"),
                }
            }
            AdjustVerb::Rename => {
                container::row(&ctx.engine.container(second).await?, "", time::now())
            }
            AdjustVerb::Update => labelled("updated", &ctx.command.operands),
        });
        transcript.report_warnings(ctx.cli(), out);
        Ok(0)
    }
}
