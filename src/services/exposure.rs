//! The ways out of the sandbox that only the engine can reveal.

use super::backup;
use crate::base::Result;
use crate::effect::{
    Access, AccessRequest, ApprovalLifetime, ObjectIdentity, Plan, SandboxEscape,
    container_requests,
};
use crate::model::{Container, ObjectKind};
use crate::verbs::CommandContext;

/// Judges wants by the one set of rules, asking the engine about volumes and networks.
/// Volumes that the line makes are the command's to write.
pub async fn reaches(
    ctx: &CommandContext<'_>,
    wants: &[AccessRequest],
) -> Result<Vec<SandboxEscape>> {
    let mut reaches = Vec::new();
    for want in wants {
        match want {
            AccessRequest::Volume { name, writable } => {
                let volume = ctx.engine.volume_if_any(name).await?;
                let (mut new, own) = (
                    ctx.created_by_line.lock(),
                    (ObjectKind::Volume, name.clone()),
                );
                let Some(volume) = volume else {
                    new.insert(own);
                    continue;
                };
                if *writable && !new.contains(&own) {
                    let kind = match ctx.policy.protects(&ObjectIdentity::volume(&volume)) {
                        true => "protected",
                        false => "existing",
                    };
                    let what = format!("can change or erase the {kind} volume {name}");
                    reaches.push(Access::ExistingVolumes.reach(what));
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
    ctx: &CommandContext<'_>,
    wants: &[AccessRequest],
    plan: &mut Plan,
) -> Result<()> {
    let reaches = reaches(ctx, wants).await?;
    plan.effects
        .extend(reaches.into_iter().map(SandboxEscape::effect));
    plan.at_risk.extend(backup::dirs_at_risk(ctx, wants));
    Ok(())
}

/// What the plan's containers, and these others, were given when they were made.
pub async fn stored(ctx: &CommandContext<'_>, others: &[Container], plan: &mut Plan) -> Result<()> {
    for container in plan.containers.iter().chain(others) {
        let wants = container_requests(container);
        plan.at_risk.extend(backup::dirs_at_risk(ctx, &wants));
        for reach in reaches(ctx, &wants).await? {
            let span = ApprovalLifetime::Container(container.id.clone());
            plan.effects.push(reach.by(container.name(), span));
        }
    }
    Ok(())
}
