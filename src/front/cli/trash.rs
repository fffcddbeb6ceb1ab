//! `dtool trash --empty`, the one loss that has no way back.

use crate::answer::render::trash::row;
use crate::base::units::size;
use crate::base::{Error, Result, lines};
use crate::front::terminal;
use crate::gate::Subject;
use crate::session::Dtool;
use crate::verbs::bundle_named;

/// Drops what was shown, and nothing that has come since.
pub async fn empty(dtool: &Dtool, id: Option<String>) -> Result<String> {
    let (trash, gate) = (dtool.trash(), &dtool.gate);
    let bundles = match &id {
        Some(id) => vec![bundle_named(&trash, id)?],
        None => trash.bundles().collect(),
    };
    let command = format!("dtool trash --empty {}", id.unwrap_or_default());
    let (subject, held) = (
        Subject::new("local", &dtool.cwd, &command, Default::default()),
        trash.held(),
    );
    let preview = format!("Deletes for good:\n{}", lines(bundles.iter().map(row)));
    if !bundles.is_empty() {
        terminal::insist(&preview).inspect_err(|error| drop(gate.refuse(&subject, error)))?;
        gate.record_intent(&subject, terminal::AT_THE_TERMINAL, &[])
            .await?;
    }
    let emptied = trash.empty(&Vec::from_iter(bundles.iter().map(|it| it.id)));
    if !bundles.is_empty() {
        gate.record_result(&subject, emptied.is_err().into(), None, None);
    }
    emptied.map_err(|error| Error::Failed(format!("cannot empty the trash: {error}")))?;
    Ok(format!(
        "freed {}",
        size(held.saturating_sub(trash.held()).cast_signed())
    ))
}
