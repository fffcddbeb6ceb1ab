//! The contents of the trash, with a row for each backup.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use crate::base::units::{format_age, format_size};
use crate::base::{join_lines, join_words, one_line, plural, text_if, time, truncate};
use crate::effect::{Asset, AssetKind};
use crate::gate::Policy;
use crate::trash::{Backup, Outcome, Trash, TrashItem, bytes_in};

/// With more objects of one kind than this, a row gives their number instead of their names.
const MAX_NAMES: usize = 4;
const MAX_CHECKPOINTS: usize = 10;
const MAX_COMMAND_BYTES: usize = 100;
const SECONDS_PER_HOUR: i64 = 3600;

/// Returns the size of the trash and its limit, and a row for each backup. The checkpoints follow, and
/// only the newest of them unless `lists_all`.
pub fn overview(trash: &Trash, policy: &Policy, lists_all: bool) -> String {
    let space = trash.space(policy);
    let mut rows = Vec::new();
    let mut checkpoints = Vec::new();
    for id in trash.ids() {
        match trash.backup(id) {
            Ok(backup) if backup.is_checkpoint() => checkpoints.push(checkpoint_row(&backup)),
            Ok(backup) => rows.push(row(&backup)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => rows.push(format!("{id} cannot be read: {error}")),
        }
    }

    let usage = |used: u64, limit: u64| {
        let used = format_size(used.cast_signed());
        format!("{used} of at most {}", format_size(limit.cast_signed()))
    };
    let checkpoints_size = trash.checkpoints_size();
    let mut lines = Vec::new();
    if !rows.is_empty() {
        let used = trash.size().saturating_sub(checkpoints_size);
        lines.push(format!("holds {}", usage(used, space.limit)));
        lines.extend(rows);
    }
    if !checkpoints.is_empty() {
        let limit = trash.checkpoints_limit(policy);
        lines.push(format!("checkpoints, {}:", usage(checkpoints_size, limit)));
        let older = checkpoints.len().saturating_sub(MAX_CHECKPOINTS);
        if older > 0 && !lists_all {
            checkpoints.truncate(MAX_CHECKPOINTS);
            checkpoints.push(format!("[{older} older: docker trash | cat]"));
        }
        lines.extend(checkpoints);
    }
    if lines.is_empty() {
        return "the trash is empty".into();
    }
    join_lines(lines)
}

/// Returns a checkpoint's ID and age, the command that followed it, and what that did.
pub fn checkpoint_row(backup: &Backup) -> String {
    let changed = backup.trees().filter(|(_, tree)| tree.was_changed);
    let changed = summarize_assets(changed.map(|(item, _)| &item.asset), MAX_NAMES).join(", ");
    let result = match backup.outcome {
        Outcome::Unchanged => String::new(),
        Outcome::Changed => format!("changed {changed}"),
        Outcome::Lost => format!("lost data; changed {changed}"),
    };
    let age = format_age(time::now().saturating_sub(backup.time));
    one_line(&join_words([
        format!("{} {age} ago", backup.id),
        text_if(backup.is_undone, "undone"),
        format!("`{}`", truncate(&backup.command, MAX_COMMAND_BYTES)),
        result,
    ]))
}

/// Returns a backup's ID, age, time left and size, the command that caused it, and what it contains.
pub fn row(backup: &Backup) -> String {
    let now = time::now();
    let backup_age = format_age(now.saturating_sub(backup.time));
    // Rounded up to the hour, so that a day which has only just begun still counts as left.
    let seconds_left = backup.expires.saturating_sub(now);
    let time_left = format_age(seconds_left.saturating_add(SECONDS_PER_HOUR - 1));
    // Checkpoints share most of their bytes, so none has a size of its own.
    let shares_bytes = |item: &TrashItem| item.tree.is_some() || item.is(AssetKind::Directory);
    let backup_size = if backup.items.iter().any(shares_bytes) {
        String::new()
    } else {
        format_size(bytes_in(&backup.dir).cast_signed())
    };
    let assets = backup.items.iter().map(|item| &item.asset);
    one_line(&join_words([
        format!("{} {backup_age} ago, {time_left} left", backup.id),
        backup_size,
        text_if(backup.is_undone, "undone"),
        format!("`{}`:", backup.command),
        summarize_assets(assets, MAX_NAMES).join(", "),
    ]))
}

/// Returns one phrase for each kind of asset, such as `volume a b`. A kind that has more than
/// `max_names` assets is counted instead, as in `5 volumes`.
pub fn summarize_assets<'a>(
    assets: impl Iterator<Item = &'a Asset>,
    max_names: usize,
) -> Vec<String> {
    let mut names_by_kind = BTreeMap::<AssetKind, Vec<&str>>::new();
    for asset in assets {
        names_by_kind
            .entry(asset.kind)
            .or_default()
            .push(&asset.name);
    }
    let mut phrases = Vec::new();
    for (kind, names) in names_by_kind {
        if names.len() > max_names {
            phrases.push(plural(names.len(), kind));
        } else {
            phrases.push(format!("{kind} {}", join_words(names)));
        }
    }
    phrases
}
