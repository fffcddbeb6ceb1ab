//! Describes the container in which a program is to run, whether it exists or the command creates it.

use std::path::Path;

use crate::base::{Json, Result};
use crate::effect::{
    AccessRequest, ApprovalScope, csv_field, csv_fields, mount_requests, unescape_dollars,
    volume_request,
};
use crate::engine::{Engine, Project, Query};
use crate::model::{Container, ContainerConfig, ContainerSummary, Mount};
use crate::syntax::{Flag, Invocation};
use crate::verbs::CommandContext;

pub struct ExecTarget {
    /// `None` if the command creates the container.
    pub container_id: Option<String>,
    pub scope: ApprovalScope,
    pub config: ContainerConfig,
    pub mounts: Vec<Mount>,
    pub networks: Vec<String>,
    /// The services of its compose project. They may not have containers yet.
    service_names: Vec<String>,
}

impl ExecTarget {
    pub fn existing(ctx: &CommandContext<'_>, container: &Container) -> Self {
        let mut config = container.config.clone();
        // An exec does not go through the entrypoint.
        config.entrypoint.clear();
        Self {
            container_id: Some(container.id.clone()),
            scope: ctx.compose().approval_scope(container),
            config,
            mounts: container.mounts.clone(),
            networks: container
                .network_settings
                .networks
                .keys()
                .cloned()
                .collect(),
            service_names: Vec::new(),
        }
    }

    /// Describes the container that the command will create.
    pub async fn new_container(ctx: &CommandContext<'_>) -> Result<Self> {
        match ctx.state.project.get() {
            Some(project) => Self::for_compose_run(ctx, project).await,
            None => Self::for_docker_run(ctx).await,
        }
    }

    async fn for_docker_run(ctx: &CommandContext<'_>) -> Result<Self> {
        let command = ctx.command;
        let image = ctx.engine.image_if_any(command.operand(0)).await?;
        let networks: Vec<String> = command
            .flags
            .values(Flag::Network)
            .map(String::from)
            .collect();
        Ok(Self {
            container_id: None,
            scope: network_scope(ctx, &networks).await?,
            config: image.unwrap_or_default().config,
            mounts: mounts_from_flags(command, ctx.sandbox.cwd),
            networks,
            service_names: Vec::new(),
        })
    }

    async fn for_compose_run(ctx: &CommandContext<'_>, project: &Project) -> Result<Self> {
        let name = ctx.command.operand(0);
        let image = ctx.engine.image_if_any(&project.image(name)).await?;
        let mut mounts = mounts_from_flags(ctx.command, ctx.sandbox.cwd);
        mounts.extend(service_mounts(project, name));
        let networks = project.service(name)["networks"]
            .entries()
            .map(|(key, _)| project.config["networks"][key]["name"].text());
        Ok(Self {
            container_id: None,
            scope: service_scope(ctx, project),
            config: service_config(project, name, image.unwrap_or_default().config),
            mounts,
            networks: networks.collect(),
            service_names: project.services().map(|(name, _)| name.clone()).collect(),
        })
    }

    /// Whether its project has one of these services, or any other service if none is named.
    pub fn has_service(&self, names: &[String]) -> bool {
        if names.is_empty() {
            return self.service_names.len() > 1;
        }
        names.iter().any(|name| self.service_names.contains(name))
    }

    /// Returns every name and address of the containers on the target's networks.
    pub async fn find_peers(&self, engine: &Engine) -> Result<Vec<String>> {
        let mut peers = self.service_names.clone();
        for network in &self.networks {
            for member in network_members(engine, network).await? {
                peers.push(member.name().into());
                peers.extend(member.config.labels.service().map(String::from));
                if let Some(attachment) = member.network_settings.networks.get(network) {
                    peers.extend(attachment.aliases.iter().cloned());
                    peers.push(attachment.ip_address.clone());
                }
            }
        }
        Ok(peers)
    }
}

pub async fn network_members(engine: &Engine, network: &str) -> Result<Vec<Container>> {
    let listed = engine
        .containers(&Query::all().filter("network", network))
        .await?;
    engine.inspect_containers(&listed).await
}

/// Returns the approval scope of the service that a compose command names.
pub fn service_scope(ctx: &CommandContext<'_>, project: &Project) -> ApprovalScope {
    let location = project.location();
    let is_current = ctx.compose().is_current_project(&location.dir);
    ApprovalScope::service(
        &location.dir,
        &location.name,
        ctx.command.operand(0),
        is_current,
    )
}

/// Returns the approval scope of a `docker run` on these networks. It counts as part of the current
/// project if every container on its user-defined networks does.
async fn network_scope(ctx: &CommandContext<'_>, networks: &[String]) -> Result<ApprovalScope> {
    let is_in_current_project = |container: &ContainerSummary| {
        let dir = container.labels.project_dir();
        dir.is_some_and(|dir| ctx.compose().is_current_project(&dir))
            || ctx.created().owns_container(&container.id)
    };
    let mut is_current = true;
    for network in networks {
        if matches!(network.as_str(), "none" | "bridge" | "default") {
            continue;
        }
        let members = ctx
            .engine
            .containers(&Query::all().filter("network", network))
            .await?;
        is_current &= !members.is_empty() && members.iter().all(is_in_current_project);
    }

    let name = networks.join(" ");
    let name = if name.is_empty() { "bridge" } else { &name };
    Ok(ApprovalScope::network(name, is_current))
}

/// Applies a service's entrypoint, command and variables to its image's `config`.
fn service_config(
    project: &Project,
    service: &str,
    mut config: ContainerConfig,
) -> ContainerConfig {
    let program = project.program(service);
    if let Some(entrypoint) = program.entrypoint {
        config.entrypoint = entrypoint;
        config.cmd.clear();
    }
    if let Some(command) = program.command {
        config.cmd = command;
    }
    for (name, value) in project.service(service)["environment"].entries() {
        config
            .env
            .push(format!("{name}={}", unescape_dollars(value)));
    }
    config
}

/// Returns a service's named volumes and bind mounts.
fn service_mounts(project: &Project, service: &str) -> impl Iterator<Item = Mount> {
    project.service(service)["volumes"]
        .items()
        .filter(|entry| !entry["source"].is_null())
        .map(|entry| Mount {
            r#type: entry["type"].text(),
            source: unescape_dollars(&entry["source"]),
            destination: unescape_dollars(&entry["target"]),
            writable: entry["read_only"] != true,
            name: unescape_dollars(&project.config["volumes"][entry["source"].text()]["name"]),
        })
}

/// Returns the named volumes and bind mounts in a command's `-v` and `--mount` flags.
pub fn mounts_from_flags(command: &Invocation, cwd: &Path) -> Vec<Mount> {
    let to_mount = |(flag, value): (Flag, &str)| match flag {
        Flag::Volume => {
            let destination = value.split(':').nth(1)?;
            requested_mount(volume_request(value)?, destination, cwd)
        }
        Flag::Mount => {
            let fields = csv_fields(value);
            let destination = csv_field(&fields, &["target", "destination", "dst"])?;
            let mut requests = mount_requests(value).into_iter();
            requests.find_map(|request| requested_mount(request, destination, cwd))
        }
        _ => None,
    };
    command.flags.with_values().filter_map(to_mount).collect()
}

fn requested_mount(request: AccessRequest, destination: &str, cwd: &Path) -> Option<Mount> {
    match request {
        AccessRequest::Bind { source, writable } => Some(Mount {
            r#type: "bind".into(),
            source: cwd.join(source).to_string_lossy().into(),
            name: String::new(),
            destination: destination.into(),
            writable,
        }),
        AccessRequest::Volume { name, writable } => Some(Mount {
            r#type: "volume".into(),
            source: String::new(),
            name,
            destination: destination.into(),
            writable,
        }),
        _ => None,
    }
}
