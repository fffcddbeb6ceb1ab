//! Runs a planned undo.
//!
//! The order is: verify the backup, stop the containers that need a restart, back up what will be
//! replaced, remove it, restore the directories, restore the objects, and start the containers.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem;
use std::ops::ControlFlow;

use super::directory::DirRestore;
use super::objects::Restorer;
use super::selection::Selection;
use super::{describe_backup, files};
use crate::base::{Error, Result, join_words, plural, run_blocking};
use crate::effect::{Omission, Restore, StateChange, Transition};
use crate::gate::{Clearance, Cleared, ClearedActions};
use crate::output::Output;
use crate::render::trash::summarize_assets;
use crate::services::backup;
use crate::trash::directory::Listing;
use crate::trash::{TrashItem, verify_archive};
use crate::verbs::trash::unreadable_backup;
use crate::verbs::{CommandContext, Execute};

pub struct Undo {
    pub selection: Selection,
    /// This pass restores only missing files. The step is then planned again for the rest.
    pub needs_second_pass: bool,
    /// A start for each container that [`Execute::prepare`] stops.
    pub pending_starts: Vec<Cleared<StateChange>>,
    /// Keeps the backup from being given up to make room for the undo's own.
    pub _hold: Option<File>,
}

impl Execute for Undo {
    /// Verifies the backup, and stops the containers that need a restart.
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
        verify_archives(ctx, &self.selection).await?;

        let (stops, starts): (Vec<_>, Vec<_>) = clearance
            .restarts
            .drain(..)
            .partition(|change| change.transition == Transition::Stop);
        self.pending_starts = starts;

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
        for start in self.pending_starts {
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
        let Selection {
            mut backup,
            objects,
            directories,
            is_whole_backup,
            ..
        } = self.selection;
        let removed = actions.copy_losses();
        let has_restores = !actions.restores.is_empty();
        let phase = RestorePhase {
            directories,
            stops_containers: !self.pending_starts.is_empty() || !actions.losses.is_empty(),
        };

        let mut restorer = Restorer::new(ctx, backup.clone(), &actions);
        let outcome = Box::pin(phase.run(ctx, &mut restorer, &mut actions, out)).await;
        // The containers that were stopped are started even if the restore has failed.
        let restarted = restorer.start_stopped(self.pending_starts, out).await;
        let to_start = outcome?;

        for summary in summarize_assets(restorer.restored.iter(), usize::MAX) {
            out.print(format!("restored {summary}"));
        }
        let has_trouble = Box::pin(restorer.start_restored(to_start, restarted, out)).await?;

        for note in &actions.notes {
            out.note(note);
        }
        let restored_items = objects
            .iter()
            .filter(|item| restorer.restored.contains(&item.asset));
        report_differences(restored_items, out);
        for failure in &restorer.failures {
            out.print_error(failure);
        }

        ctx.volume_owners().record_change(&[], &removed).await;
        ctx.created().forget_removed(&removed).await;

        let has_failed = !restorer.failures.is_empty();
        let is_complete = is_whole_backup && has_restores && actions.not_found.is_empty();
        if self.needs_second_pass && !has_failed {
            *ctx.state.unfinished_undo.lock() = Some(backup.id);
        } else if is_complete && !has_failed {
            backup.is_undone = true;
            let saved = run_blocking(move || backup.save()).await?;
            saved.map_err(Error::failed)?;
        }
        Ok(i32::from(has_trouble || has_failed))
    }
}

/// Fails if an archive or a checkpoint to restore is damaged, so that nothing is removed to make room for it.
async fn verify_archives(ctx: &CommandContext<'_>, selection: &Selection) -> Result<()> {
    let backup = &selection.backup;
    for item in selection.objects.iter().filter(|item| item.has_files) {
        ctx.caller.progress(|| "checking the backup".into());
        let archive = backup.content(item);
        let verified = run_blocking(move || verify_archive(&archive)).await?;
        verified.map_err(|error| unreadable_backup(backup.id, error))?;
    }
    for tree in selection
        .objects
        .iter()
        .filter_map(|item| item.tree.as_ref())
    {
        ctx.caller.progress(|| "checking the backup".into());
        let trash = ctx.state.backup.trash.clone();
        let root = tree.root;
        let verify = move || {
            let mut store = trash.open_store()?;
            Listing::load(&mut store, root)?.verify(&mut store)
        };
        let verified = run_blocking(verify).await?;
        verified.map_err(|error| unreadable_backup(backup.id, error))?;
    }
    Ok(())
}

/// The part of an undo that is done while the containers are stopped.
struct RestorePhase {
    directories: Vec<DirRestore>,
    /// The undo stops or removes containers, which can write to a directory as they shut down.
    stops_containers: bool,
}

impl RestorePhase {
    /// Removes the conflicting objects, and restores the directories and then the objects.
    /// Returns the new containers that are to be started.
    async fn run(
        self,
        ctx: &CommandContext<'_>,
        restorer: &mut Restorer<'_>,
        actions: &mut ClearedActions,
        out: &mut Output,
    ) -> Result<Vec<Cleared<Restore>>> {
        let description = describe_backup(&restorer.backup);
        if actions.restores.is_empty() {
            out.print(format!("nothing to restore from {description}"));
        } else if ctx.state.unfinished_undo.lock().is_none() {
            out.print(format!("undoing {description}"));
        }

        let conflicts = mem::take(&mut actions.losses);
        restorer.remove_conflicts(conflicts).await?;

        let mut restores = mem::take(&mut actions.restores);
        for mut directory in self.directories {
            let index = restores
                .iter()
                .position(|restore| restore.asset == directory.item.asset);
            let cleared = index.map(|index| restores.remove(index));
            if self.stops_containers {
                directory = directory.compare_again(ctx).await?;
            }
            let failures = files::restore(ctx, &restorer.backup, directory, cleared, out).await?;
            restorer.failures.extend(failures);
        }
        Ok(Box::pin(restorer.restore_all(restores, out)).await)
    }
}

/// Notes how the restored objects differ from the originals.
fn report_differences<'a>(restored: impl Iterator<Item = &'a TrashItem>, out: &mut Output) {
    let mut names_by_omission = BTreeMap::<&Omission, Vec<&str>>::new();
    for item in restored {
        let name = &item.asset.name;
        if item.deleted_image_files > 0 {
            let files = plural(item.deleted_image_files, "file");
            out.note(format!(
                "{name} has {files} of its image back, which it had deleted"
            ));
        }
        for omission in &item.omissions {
            names_by_omission.entry(omission).or_default().push(name);
        }
    }
    for (omission, names) in names_by_omission {
        out.note(format!("not restored: {omission} of {}", join_words(names)));
    }
}
