//! `dtool trash --empty`: deletes backups, which cannot be undone.

use crate::base::units::format_size;
use crate::base::{Error, Result, join_lines};
use crate::frontend::terminal;
use crate::gate::{Approver, CommandSummary, Gate};
use crate::render::trash::row;
use crate::session::Dtool;
use crate::trash::Backup;
use crate::verbs::find_backup;

/// Deletes the backup with this ID, or all backups, once the user approves.
///
/// A backup that is made while the prompt is open was not shown, so it is not deleted.
pub async fn empty(dtool: &Dtool, id: Option<String>) -> Result<String> {
    let trash = dtool.trash();
    let backups = match &id {
        Some(id) => vec![find_backup(&trash, id)?],
        None => trash.backups().collect(),
    };
    let command = format!("dtool trash --empty {}", id.unwrap_or_default());
    let summary = CommandSummary::new("local", &dtool.cwd, &command, Default::default());
    let size_before = trash.size();
    if !backups.is_empty() {
        get_approval(&backups, &summary, &dtool.gate).await?;
    }

    let ids: Vec<u64> = backups.iter().map(|backup| backup.id).collect();
    let result = trash.empty(&ids);
    if !backups.is_empty() {
        let status = if result.is_ok() { 0 } else { 1 };
        dtool.gate.record_result(&summary, status, None, None);
    }
    result.map_err(|error| Error::Failed(format!("cannot empty the trash: {error}")))?;

    let freed_bytes = size_before.saturating_sub(trash.size());
    Ok(format!("freed {}", format_size(freed_bytes.cast_signed())))
}

/// Prompts the user, and records the approval or the refusal in the audit log.
async fn get_approval(backups: &[Backup], summary: &CommandSummary, gate: &Gate) -> Result<()> {
    let preview = format!("Deletes for good:\n{}", join_lines(backups.iter().map(row)));
    if let Err(error) = terminal::require_approval(&preview) {
        gate.refuse(summary, &error);
        return Err(error);
    }
    let approver = Approver::Prompt(terminal::TERMINAL_APPROVER);
    gate.record_intent(summary, approver, &[]).await?;
    Ok(())
}
