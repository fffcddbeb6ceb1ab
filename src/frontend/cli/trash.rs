//! `dtool trash --empty`, the one loss that has no way back.

use crate::base::units::size;
use crate::base::{Error, Result, join_lines};
use crate::frontend::terminal;
use crate::gate::{Approver, CommandSummary};
use crate::render::trash::row;
use crate::session::Dtool;
use crate::verbs::find_backup;

/// Drops what was shown, and nothing that has come since.
pub async fn empty(dtool: &Dtool, id: Option<String>) -> Result<String> {
    let (trash, gate) = (dtool.trash(), &dtool.gate);
    let bundles = match &id {
        Some(id) => vec![find_backup(&trash, id)?],
        None => trash.backups().collect(),
    };
    let command = format!("dtool trash --empty {}", id.unwrap_or_default());
    let (subject, held) = (
        CommandSummary::new("local", &dtool.cwd, &command, Default::default()),
        trash.size(),
    );
    let preview = format!("Deletes for good:\n{}", join_lines(bundles.iter().map(row)));
    if !bundles.is_empty() {
        terminal::insist(&preview).inspect_err(|error| drop(gate.refuse(&subject, error)))?;
        gate.record_intent(&subject, Approver::Prompt(terminal::AT_THE_TERMINAL), &[])
            .await?;
    }
    let emptied = trash.empty(&Vec::from_iter(bundles.iter().map(|it| it.id)));
    if !bundles.is_empty() {
        gate.record_result(&subject, emptied.is_err().into(), None, None);
    }
    emptied.map_err(|error| Error::Failed(format!("cannot empty the trash: {error}")))?;
    Ok(format!(
        "freed {}",
        size(held.saturating_sub(trash.size()).cast_signed())
    ))
}
