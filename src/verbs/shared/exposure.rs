//! The ways out of the sandbox that only the engine can reveal.

use super::{Call, keep};
use crate::base::Result;
use crate::effect::{Access, Badge, Container, ObjectKind, Plan, Reach, Span, Want, stored_wants};

/// Judges wants by the one set of rules, asking the engine about volumes and networks.
/// Volumes that the line makes are the command's to write.
pub async fn reaches(call: &Call<'_>, wants: &[Want]) -> Result<Vec<Reach>> {
    let mut reaches = Vec::new();
    for want in wants {
        match want {
            Want::Volume { name, writable } => {
                let volume = call.engine.volume_if_any(name).await?;
                let (mut new, own) = (call.line_made.lock(), (ObjectKind::Volume, name.clone()));
                let Some(volume) = volume else {
                    new.insert(own);
                    continue;
                };
                if *writable && !new.contains(&own) {
                    let kind = match call.policy.protects(&Badge::volume(&volume)) {
                        true => "protected",
                        false => "existing",
                    };
                    let what = format!("can change or erase the {kind} volume {name}");
                    reaches.push(Access::ExistingVolumes.reach(what));
                }
                reaches.extend(call.site.judge(&Want::VolumeBacking {
                    driver: volume.driver,
                    options: volume.options,
                }));
            }
            Want::Network(name)
                if call.site.judge(want).is_none()
                    && !matches!(name.as_str(), "" | "default" | "bridge" | "none") =>
            {
                let network = call.engine.network_if_any(name).await?;
                reaches.extend(
                    network
                        .and_then(|network| call.site.judge(&Want::NetworkDriver(network.driver))),
                );
            }
            _ => reaches.extend(call.site.judge(want)),
        }
    }
    Ok(reaches)
}

/// What a command's own flags reach.
pub async fn command(call: &Call<'_>, wants: &[Want], plan: &mut Plan) -> Result<()> {
    let reaches = reaches(call, wants).await?;
    plan.effects.extend(reaches.into_iter().map(Reach::effect));
    plan.stakes.extend(keep::folders(call, wants));
    Ok(())
}

/// What the plan's containers, and these others, were given when they were made.
pub async fn stored(call: &Call<'_>, others: &[Container], plan: &mut Plan) -> Result<()> {
    for container in plan.containers.iter().chain(others) {
        let wants = stored_wants(container);
        plan.stakes.extend(keep::folders(call, &wants));
        for reach in reaches(call, &wants).await? {
            let span = Span::Container(container.id.clone());
            plan.effects.push(reach.by(container.name(), span));
        }
    }
    Ok(())
}
