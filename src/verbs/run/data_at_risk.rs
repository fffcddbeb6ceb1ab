//! Finds the data that a destructive program can reach: its container's own, and that of the
//! database servers which it can connect to.

use super::target::{ExecTarget, network_members};
use crate::base::Result;
use crate::effect::{Asset, PlanBuilder};
use crate::model::{Container, is_database_server};
use crate::program::Classification;
use crate::services::backup::data_locations::data_of;
use crate::services::sizing::is_data_volume;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// Adds that data to what the plan has at risk, so that it is backed up before the program runs.
pub async fn add(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    program: &Classification,
    plan: &mut PlanBuilder,
) -> Result<()> {
    for mount in target.mounts.iter().filter(|mount| is_data_volume(mount)) {
        plan.at_risk
            .push(Asset::volume(&mount.name).content_at_risk());
    }

    let is_target = |container: &&Container| target.container_id.as_ref() == Some(&container.id);
    let own_container = plan.containers.iter().find(is_target).cloned();
    let is_own_database =
        program.remote_hosts.is_empty() && own_container.as_ref().is_some_and(is_database_server);

    let mut reachable: Vec<Container> = own_container.into_iter().collect();
    reachable.extend(volumes_from_containers(ctx).await?);
    if program.calls_database && !is_own_database {
        let servers = find_database_servers(ctx, target, program).await?;
        let pending_volumes = volumes_of_pending_services(ctx, &servers)?;

        // A client that names no host may be opening a file on one of the container's own mounts.
        let may_use_own_mounts = program.remote_hosts.is_empty() && !plan.at_risk.is_empty();
        if servers.is_empty() && pending_volumes.is_empty() && !may_use_own_mounts {
            let note = "cannot be undone: no container here holds the database's data";
            plan.notes.push(note.into());
        }
        for volume in pending_volumes {
            plan.at_risk.push(Asset::volume(&volume).content_at_risk());
        }
        reachable.extend(servers);
    }

    for container in reachable {
        plan.at_risk
            .extend(data_of(ctx.backup(), &container).await?);
    }
    Ok(())
}

/// Returns the containers whose volumes `--volumes-from` mounts writable.
async fn volumes_from_containers(ctx: &CommandContext<'_>) -> Result<Vec<Container>> {
    let mut containers = Vec::new();
    for source in ctx.command.flags.values(Flag::VolumesFrom) {
        if !source.ends_with(":ro") {
            let name = source.trim_end_matches(":rw");
            containers.extend(ctx.engine.container_if_any(name).await?);
        }
    }
    Ok(containers)
}

/// Returns the containers that the program names as hosts. If it names none, returns the database
/// servers on its networks, or every container there if none looks like one.
async fn find_database_servers(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    program: &Classification,
) -> Result<Vec<Container>> {
    let hosts = &program.remote_hosts;
    let mut networks: Vec<&str> = target.networks.iter().map(String::as_str).collect();
    if networks.is_empty() {
        networks.push("bridge");
    }

    let mut peers = Vec::new();
    for network in networks {
        // On the default bridge no name resolves, so a container there is reached only by its address.
        let has_no_peers =
            matches!(network, "none" | "host") || (network == "bridge" && hosts.is_empty());
        if let Some(name) = network.strip_prefix("container:") {
            peers.extend(ctx.engine.container_if_any(name).await?);
        } else if !has_no_peers {
            peers.extend(network_members(ctx.engine, network).await?);
        }
    }

    if !hosts.is_empty() {
        peers.retain(|peer| hosts.iter().any(|host| has_host_name(peer, host)));
    } else if peers.iter().any(is_database_server) {
        peers.retain(is_database_server);
    }
    Ok(peers)
}

/// Whether `host` is the container's name or service, or one of its aliases or addresses.
fn has_host_name(container: &Container, host: &str) -> bool {
    let mut names = vec![container.name()];
    names.extend(container.config.labels.service());
    for attachment in container.network_settings.networks.values() {
        names.extend(attachment.aliases.iter().map(String::as_str));
        names.push(&attachment.ip_address);
    }
    names.iter().any(|name| name.eq_ignore_ascii_case(host))
}

/// Returns the volumes of the services that `compose run` is about to start, apart from the `existing` ones.
fn volumes_of_pending_services(
    ctx: &CommandContext<'_>,
    existing: &[Container],
) -> Result<Vec<String>> {
    let command = ctx.command;
    let Some(project) = ctx
        .state
        .project
        .get()
        .filter(|_| command.route().creates())
    else {
        return Ok(Vec::new());
    };
    let exists = |service: &str| {
        existing
            .iter()
            .any(|container| container.config.labels.service() == Some(service))
    };
    let services = project.select(command.services(), !command.flags.has(Flag::NoDeps))?;
    Ok(services
        .iter()
        .filter(|service| !exists(service))
        .flat_map(|service| project.written_volumes(service))
        .collect())
}
