//! Picks the backup that an undo without an ID restores.
//!
//! An agent means its own steps. So if one of those has removed or changed something, the steps of
//! other sessions are left out. The backup is then the first of these on the current engine:
//!
//! 1. the newest backup whose step removed something, lost data, or ran a program that changed data;
//! 2. the newest backup with a loss that is only guessed, such as a checkpoint that differs from now;
//! 3. the newest backup whose step damaged files that an undo must skip, so that it can say so.
//!
//! A running database changes its files all the time, so a difference that nobody observed counts for
//! little. It only comes before an older program that lost nothing, since going back less far is safer.

use std::time::Duration;

use super::is_from_this_project;
use super::selection::{Evidence, Selection, Selector};
use crate::base::{Error, Result, none_if_not_found, time};
use crate::effect::BackupPurpose;
use crate::model::AgentSession;
use crate::trash::{Backup, Outcome};

/// Steps this close together count as one run of attempts.
const SAME_RUN_SECONDS: i64 = 600;

impl Selector<'_> {
    /// Searches the trash in the order of preference that the module's head gives.
    pub(super) async fn select_latest(&mut self) -> Result<Selection> {
        let trash = &self.ctx.state.backup.trash;
        let all: Vec<Backup> = trash
            .backups_of(self.ctx.engine.address().identity())
            .collect();
        let session = self.ctx.gate_context.session;
        let (others, own): (Vec<_>, Vec<_>) = all
            .iter()
            .cloned()
            .partition(|backup| is_from_other_session(backup, session));
        // The user at a terminal means anyone's step.
        if others.is_empty() || session.is_terminal() {
            return self.search(all).await;
        }

        if let Some(mut selection) = none_if_not_found(Box::pin(self.search(own)).await)?
            && selection.backup.session.is_some()
            && selection.backup.has_lost_or_changed()
        {
            let newer = others.into_iter().find(|other| {
                other.id > selection.backup.id
                    && !other.is_undone
                    && other.has_lost_or_changed()
                    && is_from_this_project(self.ctx, other)
            });
            selection.alternative = selection.alternative.or(newer);
            return Ok(selection);
        }
        Box::pin(self.search(all)).await
    }

    /// Picks one of `backups`, of which the newest comes first.
    async fn search(&mut self, backups: Vec<Backup>) -> Result<Selection> {
        let mut guessed = None;
        let mut unobserved = None;
        let mut skipped = None;
        // Past a step that was undone, every volume differs because of that undo.
        let mut is_past_an_undo = false;

        for backup in backups {
            if backup.is_checkpoint() && !self.may_be_meant(&backup) {
                continue;
            }
            is_past_an_undo |= backup.is_undone;
            let (selection, evidence) = if backup.is_undone {
                let selection = self.select_repeated_loss(backup).await?;
                let evidence = selection.evidence();
                (selection, evidence)
            } else {
                self.select_from(backup, &[]).await?
            };

            let has_volumes = selection.volumes().next().is_some();
            match evidence {
                Evidence::Loss if has_volumes => return Ok(selection.rather_than(unobserved)),
                Evidence::Loss => return Ok(selection),
                Evidence::Change => {
                    let open_loss = self.open_loss_before(&selection.backup).await?;
                    return Ok(match open_loss.or(unobserved) {
                        Some(preferred) => preferred.rather_than(Some(selection)),
                        None => selection,
                    });
                }
                _ if is_past_an_undo && has_volumes => {}
                // A guess that is newer still shows the same data at a later time.
                Evidence::UnobservedChange if unobserved.is_none() => {
                    let newer =
                        guessed.take_if(|newer: &mut Selection| newer.volumes().next().is_some());
                    unobserved = Some(newer.unwrap_or(selection));
                }
                Evidence::UnobservedChange => {}
                Evidence::Guess => {
                    guessed.get_or_insert(selection);
                }
                Evidence::None if selection.skips_damaged_files() => {
                    skipped.get_or_insert(selection);
                }
                Evidence::None => {}
            }
        }
        let candidates = guessed.into_iter().chain(unobserved);
        let newest = candidates.max_by_key(|selection| selection.backup.id);
        newest.or(skipped).ok_or(Error::NotFound(
            "nothing to undo; docker trash lists the backups".into(),
        ))
    }

    /// Returns a step shortly before `change` that lost data, if that data is still missing.
    ///
    /// Whoever runs a destructive test twice, and then asks for an undo, wants the data back.
    async fn open_loss_before(&mut self, change: &Backup) -> Result<Option<Selection>> {
        let trash = &self.ctx.state.backup.trash;
        let earlier = trash.backups_of(change.engine.clone()).filter(|backup| {
            backup.id < change.id
                && backup.cwd == change.cwd
                && (backup.session.is_none() || backup.session == change.session)
        });
        let mut same_run = earlier.take_while(|backup| {
            change.time - backup.time <= SAME_RUN_SECONDS
                && backup.is_checkpoint()
                && backup.purpose == BackupPurpose::Precaution
                && !backup.is_undone
        });
        let Some(loss) = same_run.find(|backup| backup.outcome == Outcome::Lost) else {
            return Ok(None);
        };
        let differences = Box::pin(self.comparer.compare(&loss)).await?;
        if !differences
            .iter()
            .any(|(_, difference)| difference.is_smaller)
        {
            return Ok(None);
        }
        let (selection, _) = self.select_from(loss, &[]).await?;
        Ok(Some(selection))
    }

    /// An undo without an ID never means another project's checkpoint, nor that of an earlier undo.
    fn may_be_meant(&self, checkpoint: &Backup) -> bool {
        checkpoint.purpose != BackupPurpose::Rollback
            && (checkpoint.outcome == Outcome::Lost || is_from_this_project(self.ctx, checkpoint))
    }
}

fn is_from_other_session(backup: &Backup, session: &AgentSession) -> bool {
    let age = Duration::from_secs(time::now().abs_diff(backup.time));
    let mut earlier = backup.session.iter();
    earlier.any(|earlier| !session.continues(earlier, age))
}

impl Selection {
    fn rather_than(self, other: Option<Self>) -> Self {
        Self {
            alternative: other.map(|other| other.backup),
            ..self
        }
    }
}
