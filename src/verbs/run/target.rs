//! The container in which a program is to run, whether that exists or the command makes it.

use std::path::Path;

use crate::base::{Json, Result};
use crate::effect::mount_wants;
use crate::effect::{AccessRequest, ApprovalScope, csv_field, csv_fields, literal, volume_request};
use crate::engine::{Engine, Project, Query};
use crate::model::{Container, ContainerConfig, ContainerSummary, Mount, ProjectLocation};
use crate::syntax::{Flag, Invocation};
use crate::verbs::CommandContext;

pub struct ExecTarget {
    pub scope: ApprovalScope,
    pub config: ContainerConfig,
    pub mounts: Vec<Mount>,
    pub networks: Vec<String>,
    /// Names on those networks that the engine may not know yet.
    pub peers: Vec<String>,
    /// Of one that exists.
    pub id: Option<String>,
}

/// That of the service that a compose command names.
pub fn service_place(ctx: &CommandContext<'_>, project: &Project) -> ApprovalScope {
    let ProjectLocation { name, dir: folder } = project.location();
    ApprovalScope::service(
        &folder,
        &name,
        ctx.command.operand(0),
        ctx.compose().is_current_project(&folder),
    )
}

impl ExecTarget {
    pub fn of(ctx: &CommandContext<'_>, container: &Container) -> Self {
        let mut config = container.config.clone();
        config.entrypoint.clear();
        Self {
            scope: ctx.compose().approval_scope(container),
            config,
            mounts: container.mounts.clone(),
            networks: container
                .network_settings
                .networks
                .keys()
                .cloned()
                .collect(),
            peers: Vec::new(),
            id: Some(container.id.clone()),
        }
    }

    pub async fn of_new(ctx: &CommandContext<'_>) -> Result<Self> {
        let (command, engine) = (ctx.command, ctx.engine);
        let mut mounts = given_mounts(command, ctx.sandbox.cwd);
        let Some(project) = ctx.state.project.get() else {
            let image = engine.image_if_any(command.operand(0)).await?;
            let networks = Vec::from_iter(command.flags.values(Flag::Network).map(String::from));
            let (place, config) = (
                network_place(ctx, &networks).await?,
                image.unwrap_or_default().config,
            );
            return Ok(Self {
                scope: place,
                config,
                mounts,
                networks,
                peers: Vec::new(),
                id: None,
            });
        };
        let (name, service) = (command.operand(0), project.service(command.operand(0)));
        let image = engine.image_if_any(&project.image(name)).await?;
        let (mut config, program) = (image.unwrap_or_default().config, project.program(name));
        if let Some(entrypoint) = program.entrypoint {
            (config.entrypoint, config.cmd) = (entrypoint, Vec::new());
        }
        config.cmd = program.command.unwrap_or(config.cmd);
        let variables = service["environment"].entries();
        config
            .env
            .extend(variables.map(|(name, value)| format!("{name}={}", literal(value))));
        let declared = service["volumes"]
            .items()
            .filter(|it| !it["source"].is_null());
        mounts.extend(declared.map(|it| Mount {
            r#type: it["type"].text(),
            source: literal(&it["source"]),
            destination: literal(&it["target"]),
            writable: it["read_only"] != true,
            name: literal(&project.config["volumes"][it["source"].text()]["name"]),
        }));
        let keys = service["networks"].entries().map(|(key, _)| key);
        Ok(Self {
            scope: service_place(ctx, project),
            config,
            mounts,
            networks: keys
                .map(|key| project.config["networks"][key]["name"].text())
                .collect(),
            peers: project.services().map(|(name, _)| name.clone()).collect(),
            id: None,
        })
    }

    /// Every name and address of the containers on its networks.
    pub async fn find_peers(&self, engine: &Engine) -> Result<Vec<String>> {
        let mut peers = self.peers.clone();
        for network in &self.networks {
            for member in members_of(engine, network).await? {
                peers.push(member.name().into());
                peers.extend(member.config.labels.service().map(String::from));
                let attachments = member.network_settings.networks.into_iter();
                for (_, it) in attachments.filter(|(name, _)| name == network) {
                    peers.extend(it.aliases.into_iter().chain([it.ip_address]));
                }
            }
        }
        Ok(peers)
    }
}

pub async fn members_of(engine: &Engine, network: &str) -> Result<Vec<Container>> {
    let listed = engine
        .containers(&Query::all().filter("network", network))
        .await?;
    engine.inspect_containers(&listed).await
}

/// A one-off container is as much at hand as what it can reach.
async fn network_place(ctx: &CommandContext<'_>, networks: &[String]) -> Result<ApprovalScope> {
    let mut is_at_hand = true;
    for network in networks
        .iter()
        .filter(|it| !matches!(it.as_str(), "none" | "bridge" | "default"))
    {
        let members = ctx
            .engine
            .containers(&Query::all().filter("network", network))
            .await?;
        let is_own = |it: &ContainerSummary| {
            it.labels
                .project_dir()
                .is_some_and(|folder| ctx.compose().is_current_project(&folder))
        };
        is_at_hand &= !members.is_empty() && members.iter().all(is_own);
    }
    let name = Some(networks.join(" "))
        .filter(|it| !it.is_empty())
        .unwrap_or("bridge".into());
    Ok(ApprovalScope::network(&name, is_at_hand))
}

/// Those that a command's own flags give, and that outlive the container.
pub fn given_mounts(command: &Invocation, cwd: &Path) -> Vec<Mount> {
    let mount = |(flag, value): (Flag, &str)| {
        let (want, destination) = match flag {
            Flag::Volume => (volume_request(value)?, value.split(':').nth(1)?.to_owned()),
            Flag::Mount => {
                let is_source = |it: &AccessRequest| {
                    matches!(
                        it,
                        AccessRequest::Bind { .. } | AccessRequest::Volume { .. }
                    )
                };
                let want = mount_wants(value).into_iter().find(is_source)?;
                (
                    want,
                    csv_field(&csv_fields(value), &["target", "destination", "dst"])?.to_owned(),
                )
            }
            _ => return None,
        };
        let (r#type, source, name, writable) = match want {
            AccessRequest::Bind { source, writable } => (
                "bind",
                cwd.join(source).to_string_lossy().into(),
                String::new(),
                writable,
            ),
            AccessRequest::Volume { name, writable } => ("volume", String::new(), name, writable),
            _ => return None,
        };
        Some(Mount {
            r#type: r#type.into(),
            source,
            destination,
            writable,
            name,
        })
    };
    command.flags.texts().filter_map(mount).collect()
}
