//! Finds the data that a program can reach: its container's own, that of its project, and that of
//! the database servers which it can connect to.

use super::target::{ExecTarget, network_members};
use crate::base::Result;
use crate::effect::{Asset, BackupPurpose, Effect, PlanBuilder};
use crate::model::{Container, is_database_server};
use crate::program::Classification;
use crate::services::backup::data_locations::data_of;
use crate::services::sizing::{holds_dependencies, is_data_volume};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// Adds that data to what the plan has at risk, so that it is checkpointed before the program runs.
pub async fn add(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    program: &Classification,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let is_precaution = plan.backup_purpose == BackupPurpose::Precaution;
    let is_target = |container: &&Container| target.container_id.as_ref() == Some(&container.id);
    let own_container = plan.containers.iter().find(is_target).cloned();
    let mut peers = find_peers(ctx, target, program).await?;
    peers.retain(|peer| !is_target(&peer));
    let servers = database_servers(&peers, program);

    let mut data = Vec::new();
    for mount in target.mounts.iter().filter(|mount| is_data_volume(mount)) {
        data.push(Asset::volume(&mount.name).content_at_risk());
    }
    let is_own_database =
        program.remote_hosts.is_empty() && own_container.as_ref().is_some_and(is_database_server);
    let calls_server = program.calls_database && !is_own_database;
    // A client that names no host may be opening a file on one of the container's own mounts.
    let may_use_own_mounts =
        program.remote_hosts.is_empty() && !(data.is_empty() && plan.at_risk.is_empty());
    // `compose run` may be about to start the server.
    let has_server = !servers.is_empty() || target.has_service(&program.remote_hosts);
    if calls_server && !has_server && !may_use_own_mounts {
        let cause = "cannot be undone: no container here holds the database's data";
        plan.findings.push(Effect::ExceedsCheckpoint(cause.into()));
    }

    let mut reachable: Vec<Container> = own_container.iter().cloned().collect();
    reachable.extend(volumes_from_containers(ctx).await?);
    for server in servers {
        let is_foreign = target.scope.is_current_project && !ctx.project_data().is_current(server);
        if is_foreign {
            let cause = format!(
                "it can reach {}, which is not in this project",
                server.name()
            );
            plan.findings.push(Effect::ExceedsCheckpoint(cause));
        }
        if calls_server || !is_foreign {
            reachable.push(server.clone());
        }
    }
    for container in &reachable {
        data.extend(data_of(ctx.backup(), container).await?);
    }

    if is_precaution {
        let packages = target
            .mounts
            .iter()
            .filter(|mount| holds_dependencies(mount));
        let packages: Vec<Asset> = packages.map(|mount| Asset::volume(&mount.name)).collect();
        data.retain(|target| !packages.contains(&target.asset));
    }
    peers.extend(own_container);
    data.extend(ctx.project_data().around(&peers).await?);
    plan.at_risk.extend(data);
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

/// Returns the containers that the program can connect to.
async fn find_peers(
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
        if let Some(name) = network.strip_prefix("container:") {
            peers.extend(ctx.engine.container_if_any(name).await?);
        } else if !matches!(network, "none" | "host" | "bridge") {
            peers.extend(network_members(ctx.engine, network).await?);
        } else if network == "bridge" && !hosts.is_empty() {
            // No name resolves there, so a container is reached only by its address.
            let members = network_members(ctx.engine, network).await?;
            peers.extend(
                members
                    .into_iter()
                    .filter(|member| has_host_name(member, hosts)),
            );
        }
    }
    Ok(peers)
}

/// Returns the peers that the program's database client names as hosts. For any other program,
/// returns those that look like database servers, or for a client all of them if none does.
fn database_servers<'a>(peers: &'a [Container], program: &Classification) -> Vec<&'a Container> {
    let hosts = &program.remote_hosts;
    let has_known_server = peers.iter().any(is_database_server);
    let is_server = |peer: &&Container| {
        if program.calls_database && !hosts.is_empty() {
            return has_host_name(peer, hosts);
        }
        is_database_server(peer) || (program.calls_database && !has_known_server)
    };
    peers.iter().filter(is_server).collect()
}

/// Whether one of `hosts` is the container's name or service, or one of its aliases or addresses.
fn has_host_name(container: &Container, hosts: &[String]) -> bool {
    let mut names = vec![container.name()];
    names.extend(container.config.labels.service());
    for attachment in container.network_settings.networks.values() {
        names.extend(attachment.aliases.iter().map(String::as_str));
        names.push(&attachment.ip_address);
    }
    let is_named = |host: &String| names.iter().any(|name| name.eq_ignore_ascii_case(host));
    hosts.iter().any(is_named)
}
