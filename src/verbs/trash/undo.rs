//! `docker undo`: brings back all that one step lost.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::choice::{Choice, DirRestore, choose};
use super::rebuild::Rebuilding;
use super::{files, obstacles, origin, restarts, unreadable};
use crate::base::{Error, Result, join_words, plural, resolve_links, run_blocking};
use crate::effect::{
    Access, Asset, AssetKind, Effect, Omission, Plan, Restore, StateChange, Transition,
};
use crate::engine::{CreateRequest, Query};
use crate::gate::{Clearance, Cleared};
use crate::model::short_name;
use crate::output::Output;
use crate::render::trash::inventory;
use crate::services::{backup, exposure, volume_owners};
use crate::trash::directory::RestorePlan;
use crate::trash::{Backup, TrashItem, verify_archive};
use crate::verbs::{CommandContext, Execute, Executor};

struct Undoing {
    choice: Choice,
    /// It only brings back missing files, and is then planned again for what needs a yes.
    is_first_part: bool,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<Executor> {
    let mut choice = Box::pin(choose(ctx)).await?;
    let is_first_part = take_missing_first(ctx, &mut choice).await?;
    let (bundle, mut revivals) = (choice.bundle.clone(), Vec::new());
    for article in std::mem::take(&mut choice.objects) {
        let settings = bundle
            .read_settings(&article)
            .map_err(|error| unreadable(bundle.id, error))?;
        let revival = revival(
            ctx,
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
    let bystanders = Box::pin(obstacles::plan(ctx, &choice, plan)).await?;
    for it in &bystanders.remade {
        let settings = ctx.engine.inspect_json(&Asset::container(it)).await?;
        revivals.push(revival(ctx, Asset::container(it), settings, it.state.running, plan).await?);
    }
    let made = revivals
        .iter()
        .filter(|it| it.asset.kind == AssetKind::Container);
    let made =
        Vec::from_iter(made.map(|it| (CreateRequest::container_in(&it.settings), it.starts)));
    for (container, _) in &made {
        ctx.engine.learn_variables(&container.config.env);
        for volume in container
            .volumes()
            .filter(|name| revivals.iter().all(|it| it.asset.id != *name))
        {
            let gone = format!(
                "the volume {} is gone, so {} gets an empty one",
                volume,
                container.name()
            );
            plan.notes.extend(
                ctx.engine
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
    starting.containers.clone_from(&bystanders.restarted);
    exposure::stored(ctx, &started, &mut starting).await?;
    restarts::plan(ctx, &bystanders.restarted, plan).await?;
    plan.effects.extend(starting.effects);
    plan.at_risk.extend(starting.at_risk);
    revivals.extend(
        choice
            .folders
            .iter()
            .filter(|it| !it.repair.is_empty())
            .map(|it| Restore {
                asset: it.article.asset.clone(),
                settings: Value::Null,
                starts: false,
            }),
    );
    plan.effects.extend(intrusions(ctx, &choice, &revivals));
    // A container can only share with one that is older.
    revivals.sort_by_key(|it| {
        (
            it.asset.kind,
            it.settings["Created"]
                .as_str()
                .and_then(|it| it.parse::<jiff::Timestamp>().ok()),
        )
    });
    plan.actions.restores = revivals;
    Box::pin(obstacles::promise(ctx, &choice, &bystanders.remade, plan)).await?;
    Ok(Undoing {
        choice,
        is_first_part,
    }
    .into())
}

/// Missing files need no yes, so they do not wait for one. Returns whether it has narrowed the choice to them.
async fn take_missing_first(ctx: &CommandContext<'_>, choice: &mut Choice) -> Result<bool> {
    let is_second_part = ctx.backup_state.unfinished_undo.lock().is_some();
    let can_run_twice = !is_second_part && ctx.step.file.is_none();
    let Some(parts) = choice.missing_part().filter(|_| can_run_twice) else {
        return Ok(false);
    };
    let swap = |(mending, part): (&mut DirRestore, RestorePlan)| {
        std::mem::replace(&mut mending.repair, part)
    };
    let wholes = Vec::from_iter(choice.folders.iter_mut().zip(parts).map(swap));
    let running = ctx.engine.containers(&Query::default()).await?;
    // No container is restarted twice.
    if running
        .iter()
        .any(|listed| restarts::is_affected(listed, &choice.folders))
    {
        for (mending, whole) in choice.folders.iter_mut().zip(wholes) {
            mending.repair = whole;
        }
        return Ok(false);
    }
    Ok(true)
}

/// A container gets the very image that it had, under its name if that still stands for it.
async fn revival(
    ctx: &CommandContext<'_>,
    asset: Asset,
    mut settings: Value,
    starts: bool,
    plan: &mut Plan,
) -> Result<Restore> {
    if asset.kind == AssetKind::Container {
        let old = CreateRequest::container_in(&settings);
        let (name, engine) = (&old.config.image, ctx.engine);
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
            (Some(_), None) => plan.notes.push(format!(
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
    Ok(Restore {
        asset,
        settings,
        starts,
    })
}

/// What an undo reaches outside the project at hand.
fn intrusions(ctx: &CommandContext<'_>, choice: &Choice, revivals: &[Restore]) -> Vec<Effect> {
    let (roots, bundle) = (ctx.sandbox.roots, &choice.bundle);
    let folders = revivals
        .iter()
        .map(|it| &it.asset)
        .filter(|it| matches!(it.kind, AssetKind::Folder | AssetKind::DataFolder));
    let outside = folders.filter(|it| {
        !roots.contains(it.path()) || resolve_links(it.path()).as_deref() != Some(it.path())
    });
    let mut effects = Vec::from_iter(outside.map(|it| {
        Access::HostPaths
            .reach(format!("writes {}, outside the roots", it.name))
            .effect()
    }));
    // With no ID, an agent means its own latest loss, and that may not be the engine's.
    let there = Path::new(&bundle.cwd);
    let here = resolve_links(ctx.sandbox.cwd).unwrap_or_default();
    let is_foreign =
        !roots.contains(there) && !there.starts_with(&here) && !here.starts_with(there);
    if is_foreign && ctx.command.operands.is_empty() && !revivals.is_empty() {
        effects.push(Effect::Replaces(
            None,
            format!("undoes {}, a step from {}", origin(bundle), bundle.cwd),
        ));
    }
    effects
}

impl Execute for Undoing {
    const KEEPS_LATER: bool = true;

    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        let Choice {
            mut bundle,
            objects,
            folders,
            is_whole,
        } = self.choice;
        if !clearance.skipped.is_empty() {
            return Err(Error::NotRun(
                "more is in the way than was shown. Run it again to ask.".into(),
            ));
        }
        check_copies(ctx, &bundle, &objects).await?;
        let lost = clearance.lost();
        let is_idle = clearance.restores.is_empty();
        let switches = std::mem::take(&mut clearance.state_changes).into_iter();
        let (stops, starts) = switches.partition(|switch| switch.transition == Transition::Stop);
        let mut job = Rebuilding::new(ctx, bundle.clone(), &clearance);
        let restored = Box::pin(restore(&mut job, folders, stops, &mut clearance, out)).await;
        // What was stopped runs again whatever became of the rest.
        let restarted = job.start_again(starts).await;
        let containers = restored?;
        inventory(job.done.iter(), usize::MAX)
            .iter()
            .for_each(|it| out.print(format!("restored {it}")));
        let has_trouble = Box::pin(job.start(containers, restarted, out)).await?;
        clearance.notes.iter().for_each(|it| out.note(it));
        report_gaps(
            objects
                .iter()
                .filter(|article| job.done.contains(&article.asset)),
            out,
        );
        job.failures.iter().for_each(|it| out.print_error(it));
        volume_owners::settle(ctx, &[], &lost).await;
        // What has come back is not the line's to write over.
        ctx.created_by_line.lock().clear();
        let has_failed = !job.failures.is_empty();
        if self.is_first_part && !has_failed {
            *ctx.backup_state.unfinished_undo.lock() = Some(bundle.id);
        } else if is_whole && !is_idle && !has_failed && clearance.not_found.is_empty() {
            bundle.is_undone = true;
            run_blocking(move || bundle.save())
                .await?
                .map_err(Error::failed)?;
        }
        Ok((has_trouble || has_failed).into())
    }
}

/// Nothing may be taken away for a copy that turns out to be damaged.
async fn check_copies(
    ctx: &CommandContext<'_>,
    bundle: &Backup,
    objects: &[TrashItem],
) -> Result<()> {
    for article in objects.iter().filter(|article| article.has_files) {
        ctx.caller.progress(|| "checking the copy".into());
        let file = bundle.content(article);
        let checked = run_blocking(move || verify_archive(&file)).await?;
        checked.map_err(|error| unreadable(bundle.id, error))?;
    }
    Ok(())
}

/// Stops and keeps what is in the way, and restores. Returns the new containers that are to be started.
async fn restore(
    job: &mut Rebuilding<'_>,
    folders: Vec<DirRestore>,
    stops: Vec<Cleared<StateChange>>,
    clearance: &mut Clearance,
    out: &mut Output,
) -> Result<Vec<Cleared<Restore>>> {
    let ctx = job.call;
    let stops_containers = !stops.is_empty() || !clearance.losses.is_empty();
    for stop in stops {
        ctx.engine.change_state(stop).await?;
    }
    if stops_containers {
        backup::rescan(ctx).await?;
    }
    Box::pin(backup::create(ctx, clearance, out)).await?;
    job.own_bundle = ctx.backup_state.backup();
    if clearance.restores.is_empty() {
        out.print(format!(
            "nothing to bring back from {}",
            origin(&job.bundle)
        ));
    } else if ctx.backup_state.unfinished_undo.lock().is_none() {
        out.print(format!("undoing {}", origin(&job.bundle)));
    }
    job.clear_the_way(std::mem::take(&mut clearance.losses))
        .await?;
    let mut revivals = std::mem::take(&mut clearance.restores);
    for mut mending in folders {
        let at = revivals
            .iter()
            .position(|revival| revival.asset == mending.article.asset);
        let cleared = at.map(|at| revivals.remove(at));
        if stops_containers {
            mending = files::refresh(ctx, mending).await?;
        }
        let failures = files::mend(ctx, &job.bundle, mending, cleared, out).await?;
        job.failures.extend(failures);
    }
    Ok(Box::pin(job.make(revivals, out)).await)
}

/// Says in what the restored objects differ from the lost ones.
fn report_gaps<'a>(restored: impl Iterator<Item = &'a TrashItem>, out: &mut Output) {
    let mut names = BTreeMap::<&Omission, Vec<&str>>::new();
    for article in restored {
        let name = &article.asset.name;
        if article.deleted > 0 {
            let files = plural(article.deleted, "file");
            out.note(format!(
                "{name} has {files} of its image back, which it had deleted"
            ));
        }
        for omission in &article.omissions {
            names.entry(omission).or_default().push(name);
        }
    }
    for (omission, names) in names {
        out.note(format!("not restored: {omission} of {}", join_words(names)));
    }
}
