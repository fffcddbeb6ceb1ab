//! What `compose down` takes.

use std::collections::BTreeSet;

use super::removal::{add_containers, add_volume, find_containers, image_target};
use super::target::REMOVE;
use super::{Act, Plan, Target};
use crate::base::{Error, Json, Result};
use crate::call::Call;
use crate::engine::model::{Container, Labels, Summary};
use crate::engine::project::Project;
use crate::engine::{Query, Stopping};

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (project, engine, flags) = (call.project().await?, call.engine, &call.command.flags);
    find_containers(call, plan).await?;
    let stopping = Stopping::of(call.command)?;
    let doomed = waves(plan.containers.clone())
        .into_iter()
        .map(|(wave, container)| {
            let target = Target::container(
                &container,
                Act::StopAndRemove(stopping.of_container(&container)),
            );
            (container, Target { wave, ..target })
        });
    add_containers(call, plan, doomed.collect(), flags.has("volumes")).await?;

    let all = engine.containers(&Query::all()).await?;
    let survivors: Vec<&Summary> = all
        .iter()
        .filter(|listed| plan.containers.iter().all(|doomed| doomed.id != listed.id))
        .collect();
    let services = project.select(&call.command.operands, false)?;
    let labelled = Query::default().label(Labels::PROJECT, &project.name);

    let declared = declared_names(project, &services, "networks");
    for network in engine
        .networks(&labelled)
        .await?
        .iter()
        .filter(|network| project.config.is_null() || declared.contains(&network.name))
    {
        match survivors.iter().find(|other| {
            other.is_running() && other.network_settings.networks.contains_key(&network.name)
        }) {
            Some(user) => plan.remarks.push(format!(
                "the network {} stays: {} uses it",
                network.name,
                user.name()
            )),
            None => plan.add_target(Target::network(network)),
        }
    }
    if flags.has("volumes") {
        let declared = declared_names(project, &services, "volumes");
        let volumes = engine
            .volumes(&if project.config.is_null() {
                labelled
            } else {
                Query::default()
            })
            .await?;
        for volume in volumes
            .iter()
            .filter(|volume| project.config.is_null() || declared.contains(&volume.name))
        {
            match survivors
                .iter()
                .find(|other| other.volumes().any(|name| name == volume.name))
            {
                Some(user) => plan.remarks.push(format!(
                    "the volume {} stays: {} uses it",
                    volume.name,
                    user.name()
                )),
                None => add_volume(call, plan, volume, &all, REMOVE)?,
            }
        }
    }
    let names: BTreeSet<String> = match flags.value("rmi") {
        None => BTreeSet::new(),
        Some("all") => services
            .iter()
            .map(|name| project.image(name))
            .chain(
                plan.containers
                    .iter()
                    .map(|doomed| doomed.config.image.clone()),
            )
            .collect(),
        Some("local") => services
            .iter()
            .filter(|name| project.service(name).get("image").is_none())
            .map(|name| project.image(name))
            .collect(),
        Some(other) => {
            return Err(Error::Failed(format!(
                "--rmi takes local or all, not {other}"
            )));
        }
    };
    for name in names {
        let Some(image) = engine.image_if_any(&name).await? else {
            continue;
        };
        match survivors.iter().find(|other| other.image_id == image.id) {
            Some(user) => plan
                .remarks
                .push(format!("the image {name} stays: {} uses it", user.name())),
            None => plan.add_target(image_target(&image, &name, Act::untag, &[])),
        }
    }
    Ok(())
}

/// The engine's names for the networks or volumes that `services` use and the project owns.
fn declared_names(
    project: &Project,
    services: &BTreeSet<String>,
    section: &str,
) -> BTreeSet<String> {
    let owned = project
        .keys_used(services, section)
        .into_iter()
        .map(|key| &project.config[section][key])
        .filter(|declared| {
            declared
                .get("external")
                .is_none_or(|external| *external == false)
        });
    owned.map(|declared| declared["name"].text()).collect()
}

/// Numbers the containers so that an app is stopped before its database.
fn waves(mut left: Vec<Container>) -> Vec<(usize, Container)> {
    let mut numbered = Vec::new();
    for wave in 0..left.len() {
        let needed: BTreeSet<String> = left
            .iter()
            .flat_map(|other| other.config.labels.dependencies())
            .map(|(name, _)| name.into())
            .collect();
        let is_free = |container: &mut Container| {
            container
                .config
                .labels
                .service()
                .is_none_or(|name| !needed.contains(name))
        };
        numbered.extend(
            left.extract_if(.., is_free)
                .map(|container| (wave, container)),
        );
    }
    // What is left depends on itself in a circle.
    numbered.extend(left.into_iter().map(|container| (usize::MAX, container)));
    numbered
}
