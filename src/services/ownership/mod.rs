//! Works out whose objects a plan acts on, so that the gate can apply an approval given in advance.
//!
//! An object is the session's own if its [record](super::created) says so. It is the project's if a
//! session in the same project has created it, or if compose has done so from the project's
//! directory. Either holds only as far as it does for every container that uses the object.

mod finder;
pub mod leftovers;

use super::compose::ProjectContext;
use super::created::{CreatedObjects, DefaultStacks, RecordKind};
use crate::base::Result;
use crate::effect::{Asset, AssetKind, BackupPurpose, Effect, Owner, PlanBuilder, SandboxEscape};
use crate::engine::Query;
use crate::gate::Policy;
use finder::OwnerFinder;

/// Sets the owners in a plan whose losses and backups are complete.
///
/// The lookups are skipped for a step that removes nothing and touches no recorded object, unless
/// the session is unattended. Its owner then stays [`Owner::Other`].
pub async fn add_owners(
    ctx: ProjectContext<'_>,
    policy: &Policy,
    is_unattended: impl FnOnce() -> bool,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let assets = affected_assets(plan);
    let has_objects = !plan.containers.is_empty() || assets.iter().any(is_object);
    let mut containers = Vec::new();
    if has_objects || !plan.losses.is_empty() {
        let may_matter = !plan.losses.is_empty()
            || has_any_record(ctx.created, plan, &assets)
            || is_unattended();
        if !may_matter {
            return Ok(());
        }
        containers = ctx.engine.containers(&Query::all()).await?;
    }

    let is_precaution = plan.backup_purpose == BackupPurpose::Precaution;
    let mut finder = OwnerFinder {
        ctx,
        policy,
        containers,
        // Resolving a project takes too long for each program that gets a checkpoint anyway.
        default_stacks: (!is_precaution || !plan.losses.is_empty()).then(DefaultStacks::default),
    };
    let mut least_owner = Owner::Session;
    for container in &plan.containers {
        least_owner = least_owner.min(finder.of_container(&container.id));
    }
    for asset in &assets {
        least_owner = least_owner.min(finder.of_asset(asset, plan).await?);
    }
    plan.owner = least_owner;

    let mut results = Vec::new();
    for loss in &plan.losses {
        results.push(finder.of_loss(loss, &plan.losses).await?);
    }
    for (loss, (owner, created_at)) in plan.losses.iter_mut().zip(results) {
        loss.owner = owner;
        loss.created_by_session_at = created_at;
    }
    Ok(())
}

/// Returns what the plan puts at risk, and the volumes that it leaves without a container.
fn affected_assets(plan: &PlanBuilder) -> Vec<Asset> {
    let mut assets = Vec::new();
    for finding in &plan.findings {
        match finding {
            Effect::PutsAtRisk(at_risk, _) => assets.push(at_risk.asset.clone()),
            Effect::Escapes {
                escape: SandboxEscape::StrandedVolume { volume, .. },
                ..
            } => assets.push(Asset::volume(volume)),
            _ => {}
        }
    }
    assets
}

fn is_object(asset: &Asset) -> bool {
    !matches!(asset.kind, AssetKind::Directory | AssetKind::DataDirectory)
}

fn has_any_record(created: CreatedObjects<'_>, plan: &PlanBuilder, assets: &[Asset]) -> bool {
    let has_record = |kind, id: &str| created.record(kind, id).is_some();
    let mut containers = plan.containers.iter();
    containers.any(|container| has_record(RecordKind::Container, &container.id))
        || assets.iter().any(|asset| match asset.kind {
            AssetKind::Volume => has_record(RecordKind::Volume, &asset.id),
            AssetKind::Container => has_record(RecordKind::Container, &asset.id),
            _ => false,
        })
}
