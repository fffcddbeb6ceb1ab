//! The ways out of the sandbox that only the engine can reveal.

use super::{Plan, Recall, access_key};
use crate::access::{Access, Reach, Want, command_wants, stored_wants};
use crate::base::{Error, Result};
use crate::call::Call;
use crate::engine::model::Container;
use crate::engine::project::{fits_index, replica_number};
use crate::syntax::{Lifecycle, Route};

/// Judges wants by the one set of rules, asking the engine about volumes and networks.
/// Volumes that the line makes are the command's to write.
pub async fn reaches(call: &Call<'_>, wants: &[Want]) -> Result<Vec<Reach>> {
    let mut reaches = Vec::new();
    for want in wants {
        match want {
            Want::Volume { name, writable } => {
                let volume = call.engine.volume_if_any(name).await?;
                let mut new = call.new_volumes.lock();
                let Some(volume) = volume else {
                    new.insert(name.clone());
                    continue;
                };
                if *writable && !new.contains(name) {
                    let kind = match call.policy.protects_volume(name, &volume.labels) {
                        true => "protected",
                        false => "existing",
                    };
                    reaches.push(Reach {
                        access: Access::ExistingVolumes,
                        what: format!("can change or erase the {kind} volume {name}"),
                    });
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
pub async fn command(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let wants = command_wants(call.command, call.site.cwd);
    for reach in reaches(call, &wants).await? {
        plan.add_once(call, call.policy.judge_reach("it", &reach), Recall::Once);
        plan.granted.push(reach.what);
    }
    for want in wants {
        // Docker would take the short form of a generated name for a new volume.
        if let Want::Volume { name, .. } = want
            && name.len() == 12
            && let Some(volume) = call.engine.volume_if_any(&name).await?
        {
            for (_, value) in plan.command.flags.texts_mut().filter(|(flag, value)| {
                matches!(*flag, "volume" | "mount") && !value.contains(&volume.name)
            }) {
                *value = value.replacen(&name, &volume.name, 1);
            }
        }
    }
    // The image may hold the client that the line does not name.
    if call.command.route() == Route::Run
        && let Some(image) = call.engine.image_if_any(call.command.operand(0)).await?
        && let Some(decision) = call.policy.judge_run(call.command, &image.config)
    {
        plan.add_once(call, decision, Recall::Once);
    }
    if call.command.verb.name() == "rename" {
        let container = call.engine.container(call.command.operand(0)).await?;
        super::removal::check_is_unprotected(call, &container)?;
    }
    Ok(())
}

/// What the plan's containers were given when they were made.
pub async fn stored(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    for container in [plan.containers.clone(), started_along(call, plan).await?].concat() {
        for reach in reaches(call, &stored_wants(&container)).await? {
            plan.add(
                call.policy.judge_reach(container.name(), &reach),
                access_key(call, &container.id, &reach.what),
                Recall::Kept,
            );
        }
    }
    Ok(())
}

/// Compose also starts what a service depends on, and restarts dependents that ask for it.
async fn started_along(call: &Call<'_>, plan: &Plan) -> Result<Vec<Container>> {
    let command = call.command;
    let Route::Switch(to) = command.route() else {
        return Ok(Vec::new());
    };
    if !command.verb.is_compose() || command.operands.is_empty() || command.flags.has("no-deps") {
        return Ok(Vec::new());
    }
    let project = call.project().await?;
    let mut others = call.engine.project_containers(&project.name).await?;
    others.retain(|other| {
        !other.labels.is_one_off() && plan.containers.iter().all(|named| named.id != other.id)
    });
    let mut ahead: Vec<_> = plan
        .containers
        .iter()
        .map(|named| named.config.labels.clone())
        .collect();
    let mut along = Vec::new();
    while let Some(labels) = ahead.pop() {
        for other in others.extract_if(.., |other| match to {
            Lifecycle::Start => labels
                .dependencies()
                .any(|(service, _)| other.labels.service() == Some(service)),
            _ => other.labels.dependencies().any(|(service, condition)| {
                labels.service() == Some(service) && condition.ends_with(":true")
            }),
        }) {
            ahead.push(other.labels.clone());
            along.push(other);
        }
    }
    call.engine.details(&along).await
}

pub async fn exec(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let command = call.command;
    let container = if command.verb.is_compose() {
        let replicas = call.service_containers(command.services()).await?;
        let fitting = replicas
            .iter()
            .filter(|replica| replica.is_running() && fits_index(command, replica));
        let absent = || {
            Error::NotFound(format!(
                "service {0} is not running; docker why {0} may say why",
                command.operand(0)
            ))
        };
        let first = fitting.min_by_key(|replica| replica_number(replica));
        call.engine.container(&first.ok_or_else(absent)?.id).await?
    } else {
        call.engine.container(command.operand(0)).await?
    };
    plan.containers.push(container);
    stored(call, plan).await
}
