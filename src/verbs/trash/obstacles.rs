//! What stands in an undo's way. All of it is a loss like any other, and so is shown and kept.

use super::choice::Choice;
use super::origin;
use crate::base::{Result, labelled, plural};
use crate::effect::{
    Act, AssetKind, Container, Effect, Loss, ObjectKind, Plan, REMOVE, Stopping, Summary,
};
use crate::engine::Query;
use crate::verbs::shared::containers::waves;
use crate::verbs::shared::keep::stores::is_in;
use crate::verbs::shared::{Call, keep};

const EXAMPLES: usize = 5;

/// Returns the containers that only have to let go of something. The engine
/// cannot empty a volume, so they are removed with it, and then made again as they are.
pub async fn plan(call: &Call<'_>, choice: &Choice, plan: &mut Plan) -> Result<Vec<Container>> {
    let engine = call.engine;
    let all = match choice.objects.is_empty() {
        true => Vec::new(),
        false => engine.containers(&Query::all()).await?,
    };
    let mut doomed = Vec::<&Summary>::new();
    for article in &choice.objects {
        let (asset, mut kind) = (&article.asset, None);
        match asset.kind {
            AssetKind::Volume => match engine.volume_if_any(&asset.id).await? {
                Some(volume) => {
                    plan.lose(Loss::volume(&volume, &all, REMOVE));
                    kind = Some(ObjectKind::Volume);
                }
                None => continue,
            },
            AssetKind::DataFolder => plan
                .stakes
                .extend(asset.path().exists().then(|| asset.clone().staying())),
            AssetKind::Container => match all.iter().find(|it| it.name() == asset.name) {
                Some(namesake) => {
                    doomed.push(namesake);
                    kind = Some(ObjectKind::Container);
                }
                None => continue,
            },
            AssetKind::Network | AssetKind::Folder => continue,
        }
        doomed.extend(
            all.iter()
                .filter(|it| it.mounts.iter().any(|mount| is_in(mount, asset))),
        );
        let deed = format!("replaces this to undo {}", origin(&choice.bundle));
        plan.effects.push(Effect::Supplants(kind, deed));
    }
    // One that shares the network of another would be cut off.
    let shares = |it: &Summary, other: &Summary| {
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
    plan.containers = engine.details(Vec::from_iter(doomed)).await?;

    let is_replaced = |it: &Container| {
        choice
            .objects
            .iter()
            .any(|kept| kept.is(AssetKind::Container) && kept.asset.name == it.name())
    };
    for (wave, container) in waves(plan.containers.clone()) {
        // A stop would have the engine take its anonymous volumes along.
        let act = match container.host_config.auto_remove {
            true => Act::Remove { force: true },
            false => Act::StopAndRemove(Stopping::default().of_container(&container)),
        };
        let mut loss = Loss {
            wave,
            ..Loss::container(&container, act)
        };
        loss.facts
            .extend((!is_replaced(&container)).then(|| "made again as it is".into()));
        plan.lose(loss);
    }
    for mending in choice
        .folders
        .iter()
        .filter(|it| !it.repair.altered.is_empty())
    {
        plan.stakes.push(mending.article.asset.clone().staying());
        if let doubtful @ [_, ..] = mending.repair.doubtful.as_slice() {
            let examples = doubtful
                .iter()
                .take(EXAMPLES)
                .map(|it| it.to_string_lossy());
            let head = format!(
                "replaces {} that someone may have edited since, such as",
                plural(doubtful.len(), "file")
            );
            plan.effects
                .push(Effect::Supplants(None, labelled(&head, examples)));
        }
    }
    Ok(plan
        .containers
        .iter()
        .filter(|it| !is_replaced(it))
        .cloned()
        .collect())
}

/// Protection keeps an object from being lost. One that is kept, and comes back at once as itself, is not.
pub async fn promise(
    call: &Call<'_>,
    choice: &Choice,
    bystanders: &[Container],
    plan: &mut Plan,
) -> Result<()> {
    keep::promise(call, plan).await?;
    for loss in plan.losses.iter_mut().filter(|it| it.is_kept()) {
        let is_itself = choice
            .objects
            .iter()
            .any(|it| it.stays && it.asset.name == loss.name);
        if is_itself || bystanders.iter().any(|it| it.id == loss.id) {
            loss.badges.clear();
        }
    }
    Ok(())
}
