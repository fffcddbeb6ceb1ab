//! What `compose down` takes.

use std::collections::BTreeSet;

use super::named::image_loss;
use crate::base::{Error, Json, Result};
use crate::effect::{Loss, Operation, PlanBuilder, REMOVE, StopOptions};
use crate::engine::{Project, Query};
use crate::model::{ContainerSummary, Labels};
use crate::services::containers::{add_containers, find_containers, in_stop_order};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let (project, engine, flags) = (ctx.project().await?, ctx.engine, &ctx.command.flags);
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let mut hooks = engine.project_containers(&project.name).await?;
    hooks.retain(|it| {
        let is_named = ctx.command.operands.is_empty()
            || ctx
                .command
                .operands
                .iter()
                .any(|name| it.labels.service() == Some(name));
        is_named
            && it.labels.hook().is_some()
            && plan.containers.iter().all(|known| known.id != it.id)
    });
    plan.containers
        .extend(engine.inspect_containers(&hooks).await?);
    let stopping = StopOptions::from_flags(ctx.command)?;
    let doomed = in_stop_order(plan.containers.clone())
        .into_iter()
        .map(|(wave, it)| {
            let loss = Loss::container(&it, Operation::StopAndRemove(stopping.for_container(&it)));
            (
                it,
                Loss {
                    stop_order: wave,
                    ..loss
                },
            )
        });
    add_containers(
        ctx.compose(),
        plan,
        doomed.collect(),
        flags.has(Flag::Volumes),
    )
    .await?;

    let all = engine.containers(&Query::all()).await?;
    let mut survivors = Vec::from_iter(&all);
    survivors.retain(|listed| plan.containers.iter().all(|doomed| doomed.id != listed.id));
    let used_images = Vec::from_iter(plan.containers.iter().map(|it| it.config.image.clone()));
    let mut take = |loss: Loss, uses: &dyn Fn(&ContainerSummary) -> bool| match survivors
        .iter()
        .find(|it| uses(it))
    {
        Some(user) => (plan.notes).push(format!(
            "the {} stays: {} uses it",
            loss.title(),
            user.name()
        )),
        None => plan.add_loss(loss),
    };
    let services = project.select(&ctx.command.operands, false)?;
    let takes_unused =
        ctx.command.compose.has(Flag::AllResources) && ctx.command.operands.is_empty();
    let labelled = Query::default().label(Labels::PROJECT, &project.name);
    let is_own =
        |name, declared: &BTreeSet<String>| project.config.is_null() || declared.contains(name);

    let (networks, declared) = (
        engine.networks(&labelled).await?,
        declared_names(project, &services, "networks", takes_unused),
    );
    for network in networks.iter().filter(|it| is_own(&it.name, &declared)) {
        let uses = |it: &ContainerSummary| {
            it.is_running() && it.network_settings.networks.contains_key(&network.name)
        };
        take(Loss::network(network), &uses);
    }
    let volumes = match flags.has(Flag::Volumes) {
        true if project.config.is_null() => engine.volumes(&labelled).await?,
        true => engine.volumes(&Query::default()).await?,
        false => Vec::new(),
    };
    let declared = declared_names(project, &services, "volumes", takes_unused);
    for volume in volumes.iter().filter(|it| is_own(&it.name, &declared)) {
        let uses = |it: &ContainerSummary| it.volumes().any(|name| name == volume.name);
        take(Loss::volume(volume, &all, REMOVE), &uses);
    }
    let names: BTreeSet<String> = match flags.value(Flag::Rmi) {
        None => BTreeSet::new(),
        Some("all") => (services.iter().map(|name| project.image(name)))
            .chain(used_images)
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
        if let Some(image) = engine.image_if_any(&name).await? {
            let uses = |it: &ContainerSummary| it.image_id == image.id;
            take(image_loss(&image, &name, Operation::untag, &[]), &uses);
        }
    }
    Ok(())
}

/// The engine's names for the networks or volumes that `services` use and the project owns.
fn declared_names(
    project: &Project,
    services: &BTreeSet<String>,
    section: &str,
    with_unused: bool,
) -> BTreeSet<String> {
    let mut keys = project.keys_used(services, section);
    if with_unused {
        keys.extend(
            project.config[section]
                .entries()
                .map(|(key, _)| key.clone()),
        );
    }
    let declared = keys.into_iter().map(|key| &project.config[section][key]);
    let owned = declared.filter(|it| it.get("external").is_none_or(|it| *it == false));
    owned.map(|declared| declared["name"].text()).collect()
}
