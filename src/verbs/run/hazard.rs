//! The data that a destructive program could reach: its container's own, and that of the servers which it can call.

use super::target::{ExecTarget, members_of};
use crate::base::Result;
use crate::effect::{Asset, PlanBuilder};
use crate::model::{Container, is_database_server};
use crate::program::Classification;
use crate::services::backup::data_locations::data_of;
use crate::services::sizing::is_for_data;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn plan(
    ctx: &CommandContext<'_>,
    venue: &ExecTarget,
    examined: &Classification,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let own = plan
        .containers
        .iter()
        .find(|it| venue.id.as_ref() == Some(&it.id))
        .cloned();
    let volumes = venue.mounts.iter().filter(|it| is_for_data(it));
    plan.at_risk
        .extend(volumes.map(|it| Asset::volume(&it.name).content_at_risk()));
    let mut holders = Vec::from_iter(own.clone());
    for lender in ctx
        .command
        .flags
        .values(Flag::VolumesFrom)
        .filter(|it| !it.ends_with(":ro"))
    {
        holders.extend(
            ctx.engine
                .container_if_any(lender.trim_end_matches(":rw"))
                .await?,
        );
    }
    let is_local = examined.dialed.is_empty() && own.as_ref().is_some_and(is_database_server);
    let calls_out = examined.calls_database && !is_local;
    if calls_out {
        let mut peers = peers(ctx, venue, examined).await?;
        if !examined.dialed.is_empty() {
            peers.retain(|peer| examined.dialed.iter().any(|host| answers_to(peer, host)));
        } else if peers.iter().any(is_database_server) {
            peers.retain(is_database_server);
        }
        let unstarted = unstarted_volumes(ctx, &peers)?;
        let is_elsewhere = peers.is_empty()
            && unstarted.is_empty()
            && (plan.at_risk.is_empty() || !examined.dialed.is_empty());
        plan.notes.extend(
            is_elsewhere
                .then(|| "cannot be undone: no container here holds the database's data".into()),
        );
        plan.at_risk.extend(
            unstarted
                .iter()
                .map(|it| Asset::volume(it).content_at_risk()),
        );
        holders.extend(peers);
    }
    for holder in holders {
        plan.at_risk.extend(data_of(ctx.backup(), &holder).await?);
    }
    Ok(())
}

/// On the default bridge no name resolves, so its members count only by their addresses.
async fn peers(
    ctx: &CommandContext<'_>,
    venue: &ExecTarget,
    examined: &Classification,
) -> Result<Vec<Container>> {
    let (engine, mut peers) = (ctx.engine, Vec::new());
    let default = venue.networks.is_empty().then_some("bridge");
    for network in venue.networks.iter().map(String::as_str).chain(default) {
        match network.strip_prefix("container:") {
            Some(other) => peers.extend(engine.container_if_any(other).await?),
            None if matches!(network, "none" | "host")
                || network == "bridge" && examined.dialed.is_empty() => {}
            None => peers.extend(members_of(engine, network).await?),
        }
    }
    Ok(peers)
}

fn answers_to(peer: &Container, host: &str) -> bool {
    let attachments = peer.network_settings.networks.values();
    let known = attachments.flat_map(|it| it.aliases.iter().chain([&it.ip_address]));
    let mut names = known
        .map(String::as_str)
        .chain([peer.name()])
        .chain(peer.config.labels.service());
    names.any(|it| it.eq_ignore_ascii_case(host))
}

/// Those of the services that `compose run` is about to create for the program.
fn unstarted_volumes(ctx: &CommandContext<'_>, peers: &[Container]) -> Result<Vec<String>> {
    let Some(project) = ctx
        .state
        .project
        .get()
        .filter(|_| ctx.command.route().creates())
    else {
        return Ok(Vec::new());
    };
    let mut services =
        project.select(ctx.command.services(), !ctx.command.flags.has(Flag::NoDeps))?;
    services.retain(|name| {
        peers
            .iter()
            .all(|it| it.config.labels.service() != Some(name))
    });
    Ok(services
        .iter()
        .flat_map(|it| project.written_volumes(it))
        .collect())
}
