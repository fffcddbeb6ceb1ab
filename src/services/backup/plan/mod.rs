//! Decides, for everything that a step removes or puts at risk, whether it can be backed up.
//!
//! The answer is a [`Recovery`]. Space in the trash is reserved for objects from the smallest to the
//! largest. Checkpoints have a budget of their own, and what one adds shows only when it is made.

mod directories;
mod objects;

use std::collections::BTreeSet;

use self::objects::ObjectRecoveries;
use super::{BackupContext, Survey};
use crate::base::{Result, run_blocking};
use crate::effect::{
    Asset, AssetKind, AtRisk, BackupPurpose, Effect, Loss, Operation, PlanBuilder, Recovery,
};
use crate::gate::Limit;
use crate::model::ObjectKind;
use crate::trash::Space;

/// Sets the recovery of each loss that has none, and turns the plan's `at_risk` list into effects.
pub async fn plan(ctx: BackupContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let removed: Vec<Asset> = plan
        .losses
        .iter()
        .filter(|loss| needs_recovery(loss))
        .filter_map(Asset::from_loss)
        .collect();
    let is_precaution = plan.backup_purpose == BackupPurpose::Precaution;
    let at_risk = std::mem::take(&mut plan.at_risk);
    let at_risk = without_redundant(at_risk, &removed);
    if at_risk.is_empty() && !plan.losses.iter().any(needs_recovery) {
        return Ok(());
    }

    let (directories, objects_at_risk): (Vec<_>, Vec<_>) = at_risk
        .into_iter()
        .partition(|target| target.asset.kind == AssetKind::Directory);
    let mut objects: Vec<AtRisk> = removed.into_iter().map(Asset::object_at_risk).collect();
    objects.extend_from_slice(&objects_at_risk);

    let mut planner = BackupPlanner {
        ctx,
        retention_days: ctx.policy.limit(Limit::TrashDays),
        is_precaution,
        survey: Survey::default(),
    };
    let recoveries = planner.plan_objects(&objects, &plan.containers).await?;
    set_recoveries(ctx, &mut plan.losses, &recoveries).await?;
    let mut data_directories = Vec::new();
    for target in objects_at_risk {
        if let Some(recovery) = recoveries.get(&target.asset) {
            if target.asset.kind == AssetKind::DataDirectory && recovery.is_backed_up() {
                data_directories.push(target.asset.path().to_owned());
            }
            plan.findings
                .push(Effect::PutsAtRisk(target, recovery.clone()));
        }
    }

    if planner.backups_are_enabled() {
        for target in directories {
            for recovery in planner
                .plan_directory(&target.asset, &data_directories)
                .await?
            {
                plan.findings
                    .push(Effect::PutsAtRisk(target.clone(), recovery));
            }
        }
    }

    *ctx.state.survey.lock() = planner.survey;
    Ok(())
}

fn needs_recovery(loss: &Loss) -> bool {
    loss.recovery.is_none() && !matches!(loss.operation, Operation::Signal(_))
}

/// Sorts the targets, and drops those that need no backup of their own.
///
/// Those are duplicates, directories within another target, and objects that are backed up anyway
/// because they are `removed`.
fn without_redundant(targets: Vec<AtRisk>, removed: &[Asset]) -> Vec<AtRisk> {
    let targets: BTreeSet<AtRisk> = targets.into_iter().collect();

    let is_within = |asset: &Asset, other: &Asset| {
        let is_directory = matches!(other.kind, AssetKind::Directory | AssetKind::DataDirectory);
        is_directory && other != asset && asset.path().starts_with(other.path())
    };
    let is_removed_too = |target: &AtRisk| {
        target.object_remains && targets.contains(&target.asset.clone().object_at_risk())
    };
    let is_redundant = |target @ AtRisk { asset, .. }: &AtRisk| match asset.kind {
        AssetKind::Directory => targets.iter().any(|other| is_within(asset, &other.asset)),
        _ if is_removed_too(target) => true,
        _ => removed
            .iter()
            .any(|other| other.kind == asset.kind && other.id == asset.id),
    };
    targets
        .iter()
        .filter(|target| !is_redundant(target))
        .cloned()
        .collect()
}

/// Also sets the size of each volume, and warns where a container would lose its image.
async fn set_recoveries(
    ctx: BackupContext<'_>,
    losses: &mut [Loss],
    recoveries: &ObjectRecoveries,
) -> Result<()> {
    let removed_images: Vec<String> = losses
        .iter()
        .filter(|loss| loss.kind == ObjectKind::Image && !loss.only_untags(losses))
        .map(|loss| loss.id.clone())
        .collect();

    for loss in losses {
        if !needs_recovery(loss) {
            continue;
        }
        let planned = Asset::from_loss(loss).and_then(|asset| recoveries.get(&asset));
        loss.recovery = Some(
            planned
                .cloned()
                .unwrap_or_else(|| never_backed_up(loss.kind)),
        );

        let is_backed_up_container = loss.kind == ObjectKind::Container && loss.is_backed_up();
        if loss.is_volume() {
            loss.size = recoveries.volume_sizes.get(&loss.id).copied();
        } else if is_backed_up_container && !removed_images.is_empty() {
            let container = ctx.engine.container_if_any(&loss.id).await?;
            if container.is_some_and(|container| removed_images.contains(&container.image)) {
                loss.notes
                    .push("but only with its image, which is removed too".into());
            }
        }
    }
    Ok(())
}

/// Returns the recovery of a loss for which no backup was planned.
fn never_backed_up(kind: ObjectKind) -> Recovery {
    let cause = match kind {
        ObjectKind::Image => "images are not backed up",
        ObjectKind::BuildCache => "build cache is not backed up",
        ObjectKind::Container | ObjectKind::Network | ObjectKind::Volume => {
            "the engine did not describe it"
        }
        _ => "swarm objects are not backed up",
    };
    Recovery::NeverBackedUp(cause.into())
}

struct BackupPlanner<'a> {
    ctx: BackupContext<'a>,
    retention_days: u64,
    is_precaution: bool,
    survey: Survey,
}

impl BackupPlanner<'_> {
    fn backups_are_enabled(&self) -> bool {
        self.retention_days > 0
    }

    /// Returns the space in the trash, which is measured on first use.
    async fn space(&mut self) -> Result<&mut Space> {
        let space = match self.survey.space {
            Some(space) => space,
            None => {
                let trash = self.ctx.state.trash.clone();
                let policy = self.ctx.policy.clone();
                run_blocking(move || trash.space(&policy)).await?
            }
        };
        Ok(self.survey.space.insert(space))
    }

    fn checkpoints_limit(&self) -> u64 {
        self.ctx.state.trash.checkpoints_limit(self.ctx.policy)
    }

    /// If a backup of this asset has just failed, returns the recovery that says so.
    fn recent_failure(&self, asset: &Asset) -> Option<Recovery> {
        let trash = &self.ctx.state.trash;
        let failures = self.ctx.state.failures.lock();
        let own_failure = failures.iter().find(|(failed, _)| failed == asset);
        let cause = match own_failure {
            Some((_, cause)) => cause.clone(),
            None => trash.recent_failure(&self.ctx.engine.key, asset)?,
        };
        Some(Recovery::CannotBackUp(format!("a backup failed: {cause}")))
    }
}
