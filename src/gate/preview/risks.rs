//! The preview's notes on data that a step could damage without removing it.

use std::collections::BTreeMap;

use crate::effect::{Access, AssetKind, BackupPurpose, Effect, Plan, Recovery};
use crate::gate::describe_risk;
use crate::program::ExecRisk;

/// Returns notes on what the plan could damage apart from its losses, and whether that can be undone.
pub fn describe_risks(plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    for (recovery, titles) in titles_by_recovery(plan) {
        notes.push(format!("at risk: {} ({recovery})", titles.join(", ")));
    }
    for effect in plan.effects() {
        match effect {
            Effect::ExceedsCheckpoint(explanation) => notes.push(explanation.clone()),
            Effect::WritesAndConnects(host) => {
                let risk = ExecRisk::Connects(host.clone());
                notes.push(format!("it {}", describe_risk(&risk)));
            }
            _ => {}
        }
    }
    if overwrites_file(plan) && !is_overwritten_file_backed_up(plan) {
        notes.push("cannot be undone: the file that it overwrites is not backed up".into());
    }
    notes
}

fn titles_by_recovery(plan: &Plan) -> BTreeMap<&Recovery, Vec<String>> {
    // The checkpoint before a service starts is not worth a line.
    let accesses_files = plan
        .effects()
        .any(|effect| matches!(effect, Effect::AccessesFiles(_)));
    let lists_routine_backups = overwrites_file(plan) || accesses_files || plan.program().is_some();

    let mut titles = BTreeMap::<_, Vec<String>>::new();
    for effect in plan.effects() {
        let Effect::PutsAtRisk(at_risk, recovery) = effect else {
            continue;
        };
        // Data that should be backed up and cannot be is shown as a concern instead.
        if matches!(recovery, Recovery::CannotBackUp(_)) || !at_risk.object_remains {
            continue;
        }
        let is_routine = at_risk.asset.kind == AssetKind::Directory
            || plan.parts().backup_purpose == BackupPurpose::Precaution;
        if !is_routine || lists_routine_backups {
            titles
                .entry(recovery)
                .or_default()
                .push(at_risk.asset.title());
        }
    }
    titles
}

fn overwrites_file(plan: &Plan) -> bool {
    plan.effects().any(|effect| {
        matches!(effect, Effect::Escapes { escape, .. } if escape.access() == Access::Overwrite)
    })
}

/// A file is backed up only with its directory, and the target of a redirection never is.
fn is_overwritten_file_backed_up(plan: &Plan) -> bool {
    let is_redirection = plan
        .effects()
        .any(|effect| matches!(effect, Effect::SavesOutput));
    let mut backed_up = plan.parts().backed_up_risks();
    !is_redirection && backed_up.any(|at_risk| at_risk.asset.kind == AssetKind::Directory)
}
