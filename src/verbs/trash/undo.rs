//! `docker undo`: brings back all that one step lost.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::choice::{Choice, choose};
use super::rebuild::Rebuilding;
use super::{obstacles, origin, unreadable};
use crate::answer::Output;
use crate::answer::render::trash::inventory;
use crate::base::{Error, Result, aside, physical, plural};
use crate::effect::{Access, Asset, AssetKind, Effect, Plan, Revival, short_name};
use crate::engine::Blueprint;
use crate::gate::Clearance;
use crate::trash::check;
use crate::verbs::shared::{Call, Deed, Work, exposure, keep, ledger};

struct Undoing(Choice);

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let mut choice = Box::pin(choose(call)).await?;
    let (bundle, mut revivals) = (choice.bundle.clone(), Vec::new());
    for article in std::mem::take(&mut choice.objects) {
        let settings = bundle
            .read_settings(&article)
            .map_err(|error| unreadable(bundle.id, error))?;
        let revival = revival(
            call,
            article.asset.clone(),
            settings,
            article.was_running,
            plan,
        )
        .await;
        if let Some(revival) = plan.unless_missing(revival, false)? {
            revivals.push(revival);
            choice.objects.push(article);
        }
    }
    let bystanders = Box::pin(obstacles::plan(call, &choice, plan)).await?;
    for it in &bystanders {
        let settings = call.engine.describe(&Asset::container(it)).await?;
        revivals.push(revival(call, Asset::container(it), settings, it.state.running, plan).await?);
    }
    let made = revivals
        .iter()
        .filter(|it| it.asset.kind == AssetKind::Container);
    let made = Vec::from_iter(made.map(|it| (Blueprint::container_in(&it.settings), it.starts)));
    for (container, _) in &made {
        call.engine.learn_variables(&container.config.env);
        for volume in container
            .volumes()
            .filter(|name| revivals.iter().all(|it| it.asset.id != *name))
        {
            let gone = format!(
                "the volume {} is gone, so {} gets an empty one",
                short_name(volume),
                container.name()
            );
            plan.remarks.extend(
                call.engine
                    .volume_if_any(volume)
                    .await?
                    .is_none()
                    .then_some(gone),
            );
        }
    }
    // Starting them is what `docker start` would ask about.
    let mut starting = Plan::default();
    let started = Vec::from_iter(made.into_iter().filter(|it| it.1).map(|it| it.0));
    exposure::stored(call, &started, &mut starting).await?;
    plan.effects.extend(starting.effects);
    plan.stakes.extend(starting.stakes);
    revivals.extend(
        choice
            .folders
            .iter()
            .filter(|it| !it.repair.is_empty())
            .map(|it| Revival {
                asset: it.article.asset.clone(),
                settings: Value::Null,
                starts: false,
            }),
    );
    plan.effects.extend(intrusions(call, &choice, &revivals));
    // A container can only share with one that is older.
    revivals.sort_by_key(|it| {
        (
            it.asset.kind,
            it.settings["Created"]
                .as_str()
                .and_then(|it| it.parse::<jiff::Timestamp>().ok()),
        )
    });
    plan.actions.revivals = revivals;
    Box::pin(obstacles::promise(call, &choice, &bystanders, plan)).await?;
    Ok(Undoing(choice).into())
}

/// A container gets the very image that it had, under its name if that still stands for it.
async fn revival(
    call: &Call<'_>,
    asset: Asset,
    mut settings: Value,
    starts: bool,
    plan: &mut Plan,
) -> Result<Revival> {
    if asset.kind == AssetKind::Container {
        let old = Blueprint::container_in(&settings);
        let (name, engine) = (&old.config.image, call.engine);
        match (
            engine.image_if_any(name).await?,
            engine.image_if_any(&old.image).await?,
        ) {
            (Some(named), _) if named.id == old.image => {}
            (_, Some(same)) => drop(
                settings
                    .pointer_mut("/Config/Image")
                    .map(|it| *it = same.id.into()),
            ),
            (Some(_), None) => plan.remarks.push(format!(
                "{} gets today's {name}, since its own image is gone",
                asset.name
            )),
            (None, None) => {
                let name = short_name(name);
                return Err(Error::NotFound(format!(
                    "{} needs the image {name}; pull or build that, and undo again",
                    asset.name
                )));
            }
        }
    }
    Ok(Revival {
        asset,
        settings,
        starts,
    })
}

/// What an undo reaches outside the project at hand.
fn intrusions(call: &Call<'_>, choice: &Choice, revivals: &[Revival]) -> Vec<Effect> {
    let (roots, bundle) = (call.site.roots, &choice.bundle);
    let folders = revivals
        .iter()
        .map(|it| &it.asset)
        .filter(|it| matches!(it.kind, AssetKind::Folder | AssetKind::DataFolder));
    let outside = folders
        .filter(|it| !roots.holds(it.path()) || physical(it.path()).as_deref() != Some(it.path()));
    let mut effects = Vec::from_iter(outside.map(|it| {
        Access::HostPaths
            .reach(format!("writes {}, outside the roots", it.name))
            .effect()
    }));
    // With no ID, an agent means its own latest loss, and that may not be the engine's.
    let (there, here) = (Path::new(&bundle.cwd), call.site.cwd);
    let is_foreign = !roots.holds(there) && !there.starts_with(here) && !here.starts_with(there);
    if is_foreign && call.command.operands.is_empty() && !revivals.is_empty() {
        effects.push(Effect::Supplants(
            None,
            format!("undoes {}, a step from {}", origin(bundle), bundle.cwd),
        ));
    }
    effects
}

impl Deed for Undoing {
    const KEEPS_LATER: bool = true;

    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let Choice {
            mut bundle,
            objects,
            folders,
            is_whole,
        } = self.0;
        if !clearance.spared.is_empty() {
            return Err(Error::failed(
                "nothing ran, since more is in the way than was shown. Run it again to ask.",
            ));
        }
        // Nothing may be taken away for a copy that turns out to be damaged.
        for file in objects
            .iter()
            .filter(|it| it.has_files)
            .map(|it| bundle.content(it))
        {
            call.caller.progress(|| "checking the copy".into());
            aside(move || check(&file))
                .await?
                .map_err(|error| unreadable(bundle.id, error))?;
        }
        Box::pin(keep::before(call, &mut clearance, out)).await?;
        let (lost, is_idle) = (clearance.lost(), clearance.revivals.is_empty());
        let mut job = Rebuilding {
            call,
            sources: [bundle.clone()]
                .into_iter()
                .chain(call.safe.bundle())
                .collect(),
            names: BTreeMap::new(),
            done: Vec::new(),
            failures: Vec::new(),
        };
        let known = clearance
            .revivals
            .iter()
            .map(|it| it.asset.clone())
            .chain(lost.iter().filter_map(Asset::of));
        job.names.extend(
            known
                .filter(|it| it.kind == AssetKind::Container)
                .map(|it| (it.id, it.name)),
        );
        out.say(match is_idle {
            true => format!("nothing to bring back from {}", origin(&bundle)),
            false => format!("undoing {}", origin(&bundle)),
        });
        job.clear_the_way(clearance.losses).await?;
        let (trees, rest): (Vec<_>, Vec<_>) = clearance
            .revivals
            .into_iter()
            .partition(|it| it.asset.kind == AssetKind::Folder);
        let mut trees = trees.into_iter();
        for mending in folders {
            let cleared = (!mending.repair.is_empty()).then(|| trees.next()).flatten();
            job.mend(&bundle, mending, cleared, out).await?;
        }
        let containers = Box::pin(job.make(rest, out)).await;
        inventory(job.done.iter(), usize::MAX)
            .iter()
            .for_each(|it| out.say(format!("restored {it}")));
        let has_trouble = Box::pin(job.start(containers, out)).await?;
        clearance.remarks.iter().for_each(|it| out.note(it));
        for article in objects.iter().filter(|it| it.deleted > 0) {
            let (name, files) = (&article.asset.name, plural(article.deleted, "file"));
            out.note(format!(
                "{name} has {files} of its image back, which it had deleted"
            ));
        }
        job.failures.iter().for_each(|it| out.complain(it));
        ledger::settle(call, &[], &lost).await;
        // What has come back is not the line's to write over.
        call.line_made.lock().clear();
        if is_whole && !is_idle && job.failures.is_empty() && clearance.misses.is_empty() {
            bundle.is_undone = true;
            aside(move || bundle.save()).await?.map_err(Error::failed)?;
        }
        Ok((has_trouble || !job.failures.is_empty()).into())
    }
}
