//! Finds the sandbox escapes that cannot be seen from a command's text.
//!
//! A named volume may hold someone's data or be backed by a host directory. A network's driver may
//! expose the host. An existing container keeps the access that it was created with. Only the engine
//! knows these things.

use super::backup;
use super::created::CreatedObjects;
use crate::base::Result;
use crate::effect::{
    AccessRequest, Actor, ApprovalLifetime, ObjectIdentity, PlanBuilder, Sandbox, SandboxEscape,
    container_requests,
};
use crate::engine::Engine;
use crate::gate::Policy;
use crate::model::{Container, Volume};

/// What it takes to check access requests against the sandbox and the engine.
#[derive(Clone, Copy)]
pub struct ExposureCheck<'a> {
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    pub policy: &'a Policy,
    pub created: CreatedObjects<'a>,
}

/// Adds to the plan the escapes of a command's own flags, and the directories that they put at risk.
pub async fn check_command(
    ctx: ExposureCheck<'_>,
    requests: &[AccessRequest],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for escape in find_escapes(ctx, requests).await? {
        plan.findings.push(escape.by_command());
    }
    plan.at_risk
        .extend(backup::dirs_at_risk(ctx.sandbox, requests));
    Ok(())
}

/// Adds to the plan the escapes that its containers and `others` were created with, and the
/// directories that they put at risk.
pub async fn check_containers(
    ctx: ExposureCheck<'_>,
    others: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for container in plan.containers.iter().chain(others) {
        let requests = container_requests(container);
        plan.at_risk
            .extend(backup::dirs_at_risk(ctx.sandbox, &requests));

        for escape in find_escapes(ctx, &requests).await? {
            let actor = Actor::Container(container.name().into());
            let lifetime = ApprovalLifetime::Container(container.id.clone());
            plan.findings.push(escape.by(actor, lifetime));
        }
    }
    Ok(())
}

/// Checks each request against the sandbox, and looks up the volumes and networks that they name.
pub async fn find_escapes(
    ctx: ExposureCheck<'_>,
    requests: &[AccessRequest],
) -> Result<Vec<SandboxEscape>> {
    let mut escapes = Vec::new();
    for request in requests {
        match request {
            AccessRequest::Volume { name, writable } => {
                let Some(volume) = ctx.engine.volume_if_any(name).await? else {
                    continue;
                };
                if *writable {
                    escapes.extend(check_volume_write(ctx, name, &volume).await?);
                }
                escapes.extend(ctx.sandbox.check(&AccessRequest::VolumeBacking {
                    driver: volume.driver,
                    options: volume.options,
                }));
            }
            AccessRequest::Network(name) => {
                if let Some(escape) = ctx.sandbox.check(request) {
                    escapes.push(escape);
                } else if !is_built_in_network(name)
                    && let Some(network) = ctx.engine.network_if_any(name).await?
                {
                    let driver = AccessRequest::NetworkDriver(network.driver);
                    escapes.extend(ctx.sandbox.check(&driver));
                }
            }
            _ => escapes.extend(ctx.sandbox.check(request)),
        }
    }
    Ok(escapes)
}

/// Writing to a volume is an escape, unless the volume is the session's own.
async fn check_volume_write(
    ctx: ExposureCheck<'_>,
    name: &str,
    volume: &Volume,
) -> Result<Option<SandboxEscape>> {
    Ok(if ctx.policy.protects(&ObjectIdentity::volume(volume)) {
        Some(SandboxEscape::ProtectedVolume(name.into()))
    } else if ctx.created.owns_volume(volume).await? {
        None
    } else {
        Some(SandboxEscape::ExistingVolume(name.into()))
    })
}

fn is_built_in_network(name: &str) -> bool {
    matches!(name, "" | "default" | "bridge" | "none")
}
