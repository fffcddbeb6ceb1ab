//! `docker undo`: brings back all that one step lost.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::choice::{Choice, DirRestore, choose};
use super::rebuild::Rebuilding;
use super::{files, obstacles, origin, restarts, unreadable};
use crate::base::{Error, Result, join_words, plural, resolve_links, run_blocking};
use crate::effect::{
    Asset, AssetKind, Effect, Omission, PlanBuilder, Replacement, Restore, StateChange, Transition,
};
use crate::engine::{CreateRequest, Query};
use crate::gate::{Clearance, Cleared, ClearedActions};
use crate::model::short_name;
use crate::output::Output;
use crate::render::trash::inventory;
use crate::services::{backup, exposure, volume_owners};
use crate::trash::directory::RestorePlan;
use crate::trash::{Backup, TrashItem, verify_archive};
use crate::verbs::{CommandContext, Execute, Executor};
use std::ops::ControlFlow;

struct Undoing {
    choice: Choice,
    /// It only brings back missing files, and is then planned again for what needs a yes.
    is_first_part: bool,
    /// The starts of the containers that were stopped for the undo.
    starts: Vec<Cleared<StateChange>>,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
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
    let mut starting = PlanBuilder::default();
    let started = Vec::from_iter(made.into_iter().filter(|it| it.1).map(|it| it.0));
    starting.containers.clone_from(&bystanders.restarted);
    exposure::stored(ctx.exposure(), &started, &mut starting).await?;
    restarts::plan(ctx, &bystanders.restarted, plan).await?;
    plan.findings.extend(starting.findings);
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
    if !revivals.is_empty() {
        plan.findings
            .extend(other_project_step(ctx, &choice.bundle));
    }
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
        starts: Vec::new(),
    }
    .into())
}

/// Missing files need no yes, so they do not wait for one. Returns whether it has narrowed the choice to them.
async fn take_missing_first(ctx: &CommandContext<'_>, choice: &mut Choice) -> Result<bool> {
    let is_second_part = ctx.state.unfinished_undo.lock().is_some();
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
    plan: &mut PlanBuilder,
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
                "{} gets the current {name}, since its own image is gone",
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

/// Without an ID, an agent means its own latest loss. The engine's latest may be another project's.
fn other_project_step(ctx: &CommandContext<'_>, backup: &Backup) -> Option<Effect> {
    let there = Path::new(&backup.cwd);
    let here = resolve_links(ctx.sandbox.cwd).unwrap_or_default();
    let is_near =
        ctx.sandbox.roots.contains(there) || there.starts_with(&here) || here.starts_with(there);
    if is_near || !ctx.command.operands.is_empty() {
        return None;
    }
    Some(Effect::Replaces(Replacement::OtherProjectStep {
        backup_id: backup.id,
        origin: origin(backup),
        dir: backup.cwd.clone(),
    }))
}

impl Execute for Undoing {
    /// Checks the backup that is to be restored, and stops the containers that are to be restarted.
    async fn prepare(
        &mut self,
        ctx: &CommandContext<'_>,
        clearance: &mut Clearance,
        _out: &mut Output,
    ) -> Result<ControlFlow<i32>> {
        if !clearance.actions().skipped.is_empty() {
            return Err(Error::NotRun(
                "more is in the way than was shown. Run it again to ask.".into(),
            ));
        }
        check_copies(ctx, &self.choice.bundle, &self.choice.objects).await?;
        let stops: Vec<_>;
        (stops, self.starts) = clearance
            .restarts
            .drain(..)
            .partition(|change| change.transition == Transition::Stop);
        let stops_containers = !stops.is_empty() || !clearance.actions().losses.is_empty();
        for stop in stops {
            ctx.engine.change_state(stop).await?;
        }
        if stops_containers {
            backup::rescan(ctx.backup()).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn abort(self, ctx: &CommandContext<'_>) {
        for start in self.starts {
            // The error that ended the undo is the one to report.
            let _ = ctx.engine.change_state(start).await;
        }
    }

    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let Choice {
            mut bundle,
            objects,
            folders,
            is_whole,
        } = self.choice;

        let lost = actions.lost();
        let is_idle = actions.restores.is_empty();
        let starts = self.starts;
        let stops_containers = !starts.is_empty() || !actions.losses.is_empty();
        let mut job = Rebuilding::new(ctx, bundle.clone(), &actions);
        let restored = Box::pin(restore(
            &mut job,
            folders,
            stops_containers,
            &mut actions,
            out,
        ))
        .await;
        // What was stopped runs again whatever became of the rest.
        let restarted = job.start_again(starts).await;
        let containers = restored?;
        inventory(job.done.iter(), usize::MAX)
            .iter()
            .for_each(|it| out.print(format!("restored {it}")));
        let has_trouble = Box::pin(job.start(containers, restarted, out)).await?;
        actions.notes.iter().for_each(|it| out.note(it));
        report_gaps(
            objects
                .iter()
                .filter(|article| job.done.contains(&article.asset)),
            out,
        );
        job.failures.iter().for_each(|it| out.print_error(it));
        volume_owners::settle(ctx.volume_owners(), &[], &lost).await;
        // What has come back is not the line's to write over.
        ctx.line.created.lock().clear();
        let has_failed = !job.failures.is_empty();
        if self.is_first_part && !has_failed {
            *ctx.state.unfinished_undo.lock() = Some(bundle.id);
        } else if is_whole && !is_idle && !has_failed && actions.not_found.is_empty() {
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
        ctx.caller.progress(|| "checking the backup".into());
        let file = bundle.content(article);
        let checked = run_blocking(move || verify_archive(&file)).await?;
        checked.map_err(|error| unreadable(bundle.id, error))?;
    }
    Ok(())
}

/// Removes what is in the way, and restores. Returns the new containers that are to be started.
async fn restore(
    job: &mut Rebuilding<'_>,
    folders: Vec<DirRestore>,
    stops_containers: bool,
    actions: &mut ClearedActions,
    out: &mut Output,
) -> Result<Vec<Cleared<Restore>>> {
    let ctx = job.call;

    job.own_bundle = ctx.state.backup.backup();
    if actions.restores.is_empty() {
        out.print(format!("nothing to restore from {}", origin(&job.bundle)));
    } else if ctx.state.unfinished_undo.lock().is_none() {
        out.print(format!("undoing {}", origin(&job.bundle)));
    }
    job.clear_the_way(std::mem::take(&mut actions.losses))
        .await?;
    let mut revivals = std::mem::take(&mut actions.restores);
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
