//! `dtool trash --empty`, which deletes backups for good, and `dtool trash --export`.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use crate::base::units::format_size;
use crate::base::{Error, Result, join_lines, resolve_links};
use crate::effect::AssetKind;
use crate::engine::TOP_DIR;
use crate::frontend::terminal;
use crate::gate::{Approver, CommandSummary, Gate};
use crate::render::trash::row;
use crate::session::{Dtool, Session};
use crate::trash::{Backup, Trash, TrashItem, decompress};
use crate::verbs::find_backup;

/// Deletes the backup with this ID, or all backups, once the user approves.
///
/// A backup that is made while the prompt is open was not shown, so it is not deleted.
pub async fn empty(session: &Session, id: Option<String>) -> Result<String> {
    let dtool = &session.dtool;
    let trash = dtool.trash();
    let backups = match &id {
        Some(id) => vec![find_backup(&trash, id)?],
        None => trash.backups().collect(),
    };
    let command = format!("dtool trash --empty {}", id.unwrap_or_default());
    let summary = CommandSummary::new(
        &session.agent,
        "local",
        &dtool.cwd,
        &command,
        Default::default(),
    );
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

/// Writes the files of one item of a backup to stdout, as an uncompressed tar archive.
pub fn export(dtool: &Dtool, id: &str, name: &str) -> Result<()> {
    let trash = dtool.trash();
    let backup = find_backup(&trash, id)?;
    let as_path = resolve_links(&dtool.cwd.join(name)).unwrap_or_default();
    let is_named = |item: &&TrashItem| item.asset.has_name(name) || item.asset.path() == as_path;
    let has_content = |item: &&TrashItem| item.has_files || item.tree.is_some();
    let item = backup.items.iter().filter(has_content).find(is_named);
    let item = item.ok_or_else(|| {
        Error::NotFound(format!(
            "{id} holds no files of {name}; dtool trash {id} lists its contents"
        ))
    })?;
    if io::stdout().is_terminal() {
        return Err(Error::Usage(
            "--export writes an archive; add > FILE.tar".into(),
        ));
    }
    write_tar(&trash, &backup, item, BufWriter::new(io::stdout().lock()))
        .map_err(|error| Error::Failed(format!("cannot export {name}: {error}")))
}

fn write_tar(
    trash: &Trash,
    backup: &Backup,
    item: &TrashItem,
    mut out: impl Write,
) -> io::Result<()> {
    if item.tree.is_none() {
        io::copy(&mut decompress(File::open(backup.content(item))?), &mut out)?;
        return out.flush();
    }
    let mut store = trash.open_store()?;
    let listing = backup.read_listing(item, &mut store)?;
    listing.verify(&mut store)?;
    let top = match item.asset.kind {
        AssetKind::Directory => Path::new("."),
        _ => Path::new(TOP_DIR),
    };
    let mut tar = tar::Builder::new(out);
    listing.append_to_tar(&mut store, top, |_| true, &mut tar)?;
    tar.into_inner()?.flush()
}
