//! The ways out of the sandbox that only the engine can reveal.

use super::backup;
use super::inventory::CreatedObjects;
use crate::base::Result;
use crate::effect::{
    AccessRequest, Actor, ApprovalLifetime, ObjectIdentity, PlanBuilder, Sandbox, SandboxEscape,
    container_requests,
};
use crate::engine::Engine;
use crate::gate::Policy;
use crate::model::{Container, ObjectKind};

/// What it takes to check access requests against the sandbox and the engine.
#[derive(Clone, Copy)]
pub struct ExposureCheck<'a> {
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    pub policy: &'a Policy,
    pub created: &'a CreatedObjects,
}

/// Judges wants by the one set of rules, asking the engine about volumes and networks.
/// Volumes that the line makes are the command's to write.
pub async fn reaches(
    ctx: ExposureCheck<'_>,
    wants: &[AccessRequest],
) -> Result<Vec<SandboxEscape>> {
    let mut reaches = Vec::new();
    for want in wants {
        match want {
            AccessRequest::Volume { name, writable } => {
                let volume = ctx.engine.volume_if_any(name).await?;
                let (mut new, own) = (ctx.created.lock(), (ObjectKind::Volume, name.clone()));
                let Some(volume) = volume else {
                    new.insert(own);
                    continue;
                };
                if *writable && !new.contains(&own) {
                    if ctx.policy.protects(&ObjectIdentity::volume(&volume)) {
                        reaches.push(SandboxEscape::ProtectedVolume(name.clone()));
                    } else {
                        reaches.push(SandboxEscape::ExistingVolume(name.clone()));
                    }
                }
                reaches.extend(ctx.sandbox.check(&AccessRequest::VolumeBacking {
                    driver: volume.driver,
                    options: volume.options,
                }));
            }
            AccessRequest::Network(name)
                if ctx.sandbox.check(want).is_none()
                    && !matches!(name.as_str(), "" | "default" | "bridge" | "none") =>
            {
                let network = ctx.engine.network_if_any(name).await?;
                reaches.extend(network.and_then(|network| {
                    ctx.sandbox
                        .check(&AccessRequest::NetworkDriver(network.driver))
                }));
            }
            _ => reaches.extend(ctx.sandbox.check(want)),
        }
    }
    Ok(reaches)
}

/// What a command's own flags reach.
pub async fn command(
    ctx: ExposureCheck<'_>,
    wants: &[AccessRequest],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let reaches = reaches(ctx, wants).await?;
    plan.findings
        .extend(reaches.into_iter().map(SandboxEscape::by_command));
    plan.at_risk
        .extend(backup::dirs_at_risk(ctx.sandbox, wants));
    Ok(())
}

/// What the plan's containers, and these others, were given when they were made.
pub async fn stored(
    ctx: ExposureCheck<'_>,
    others: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for container in plan.containers.iter().chain(others) {
        let wants = container_requests(container);
        plan.at_risk
            .extend(backup::dirs_at_risk(ctx.sandbox, &wants));
        for reach in reaches(ctx, &wants).await? {
            let span = ApprovalLifetime::Container(container.id.clone());
            plan.findings
                .push(reach.by(Actor::Container(container.name().into()), span));
        }
    }
    Ok(())
}
