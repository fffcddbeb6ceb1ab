//! What stands in an undo's way. All of it is a loss like any other, and so is shown and kept.

use super::choice::Choice;
use super::{origin, restarts};
use crate::base::{Result, truncate};
use crate::effect::{
    AssetKind, Effect, Loss, Operation, PlanBuilder, REMOVE, Replacement, StopOptions, is_in,
};
use crate::engine::Query;
use crate::model::{Container, ContainerSummary, ObjectKind};
use crate::services::backup;
use crate::services::containers::in_stop_order;
use crate::trash::directory::{Item, SetKind};
use crate::verbs::CommandContext;

/// So many of the files that an undo replaces are named in its question.
const NAMES: usize = 12;

/// The containers in an undo's way that are not themselves replaced.
pub struct Bystanders {
    /// The engine cannot empty a volume, so those that hold one are removed with it, and then made again as they are.
    pub remade: Vec<Container>,
    pub restarted: Vec<Container>,
}

pub async fn plan(
    ctx: &CommandContext<'_>,
    choice: &Choice,
    plan: &mut PlanBuilder,
) -> Result<Bystanders> {
    let engine = ctx.engine;
    let all = engine.containers(&Query::all()).await?;
    let mut doomed = Vec::<&ContainerSummary>::new();
    for article in &choice.objects {
        let (asset, mut kind) = (&article.asset, None);
        match asset.kind {
            AssetKind::Volume => match engine.volume_if_any(&asset.id).await? {
                Some(volume) => {
                    plan.add_loss(Loss::volume(&volume, &all, REMOVE));
                    kind = Some(ObjectKind::Volume);
                }
                None => continue,
            },
            AssetKind::DataFolder => plan.at_risk.extend(
                asset
                    .path()
                    .exists()
                    .then(|| asset.clone().content_at_risk()),
            ),
            AssetKind::Container => match all.iter().find(|it| it.name() == asset.name) {
                Some(namesake) => {
                    doomed.push(namesake);
                    kind = Some(ObjectKind::Container);
                }
                None => continue,
            },
            AssetKind::File => {
                let (container, path) = asset.container_and_path();
                if engine.stat(container, path).await?.is_some() {
                    plan.at_risk.push(asset.clone().content_at_risk());
                    plan.findings.push(Effect::Replaces(Replacement::Files {
                        paths: vec![asset.name.clone()],
                        summary: asset.name.clone(),
                    }));
                }
                continue;
            }
            AssetKind::Network | AssetKind::Folder => continue,
        }
        doomed.extend(
            all.iter()
                .filter(|it| it.mounts.iter().any(|mount| is_in(mount, asset))),
        );
        plan.findings.push(Effect::Replaces(Replacement::Object {
            kind,
            backup_id: choice.bundle.id,
            origin: origin(&choice.bundle),
        }));
    }
    let affected = all
        .iter()
        .filter(|listed| restarts::is_affected(listed, &choice.folders));
    let mut restarted = engine.inspect_containers(Vec::from_iter(affected)).await?;
    // A stop would delete one that was started with `--rm`.
    for fleeting in restarted
        .iter()
        .filter(|found| found.host_config.auto_remove)
    {
        doomed.extend(all.iter().find(|listed| listed.id == fleeting.id));
    }
    // One that shares the network of another would be cut off.
    let shares = |it: &ContainerSummary, other: &ContainerSummary| {
        it.host_config
            .network_mode
            .strip_prefix("container:")
            .is_some_and(|it| it == other.id || it == other.name())
    };
    let sharers = Vec::from_iter(
        all.iter()
            .filter(|it| doomed.iter().any(|other| shares(it, other))),
    );
    let doomed = all
        .iter()
        .filter(|it| doomed.iter().chain(&sharers).any(|other| other.id == it.id));
    plan.containers = engine.inspect_containers(Vec::from_iter(doomed)).await?;

    let is_replaced = |it: &Container| {
        choice
            .objects
            .iter()
            .any(|kept| kept.is(AssetKind::Container) && kept.asset.name == it.name())
    };
    for (wave, container) in in_stop_order(plan.containers.clone()) {
        // A stop would have the engine take its anonymous volumes along.
        let act = match container.host_config.auto_remove {
            true => Operation::Remove { force: true },
            false => Operation::StopAndRemove(StopOptions::default().for_container(&container)),
        };
        let mut loss = Loss {
            stop_order: wave,
            ..Loss::container(&container, act)
        };
        loss.notes
            .extend((!is_replaced(&container)).then(|| "recreated unchanged".into()));
        plan.add_loss(loss);
    }
    for mending in &choice.folders {
        let mut changes = mending.repair.items.iter().flat_map(|item| &item.changes);
        if changes.any(|(_, found)| found.is_some()) {
            plan.at_risk
                .push(mending.article.asset.clone().content_at_risk());
        }
        let replaced = Vec::from_iter(mending.repair.replacements());
        if !replaced.is_empty() {
            let paths = replaced
                .iter()
                .map(|item| item.path.display().to_string())
                .collect();
            plan.findings.push(Effect::Replaces(Replacement::Files {
                paths,
                summary: named(replaced),
            }));
        }
    }
    restarted.retain(|found| plan.containers.iter().all(|gone| gone.id != found.id));
    let remade = plan.containers.iter().filter(|found| !is_replaced(found));
    Ok(Bystanders {
        remade: remade.cloned().collect(),
        restarted,
    })
}

/// Sets come first, since they hold the most.
fn named(mut items: Vec<&Item>) -> String {
    items.sort_by_key(|item| item.set.is_none());
    let name = |item: &&Item| {
        let path = truncate(&item.path.to_string_lossy(), 120);
        match item.set.as_ref().map(|set| set.kind) {
            Some(SetKind::Repository) => format!("{path} (its branches and index)"),
            Some(SetKind::DatabaseFile | SetKind::DatabaseFolder) => {
                format!("{path} (the whole database)")
            }
            None => path,
        }
    };
    let names = Vec::from_iter(items.iter().take(NAMES).map(name)).join(", ");
    match items.len().saturating_sub(NAMES) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// Protection keeps an object from being lost. One that is kept, and comes back at once as itself, is not.
pub async fn promise(
    ctx: &CommandContext<'_>,
    choice: &Choice,
    bystanders: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    backup::plan(ctx.backup(), plan).await?;
    for loss in plan.losses.iter_mut().filter(|it| it.is_backed_up()) {
        let is_itself = choice
            .objects
            .iter()
            .any(|it| it.stays && it.asset.has_name(&loss.name));
        if is_itself || bystanders.iter().any(|it| it.id == loss.id) {
            loss.identities.clear();
        }
    }
    Ok(())
}
