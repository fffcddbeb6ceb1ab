//! The contents of the trash, with a row for each backup.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use crate::base::units::{format_age, format_size};
use crate::base::{join_lines, join_words, one_line, plural, text_if, time};
use crate::effect::{Asset, AssetKind};
use crate::gate::Policy;
use crate::trash::{Backup, Trash, bytes_in};

/// With more objects of one kind than this, a row gives their number instead of their names.
const MAX_NAMES: usize = 4;
const SECONDS_PER_HOUR: i64 = 3600;

/// Returns the size of the trash and its limit, and then a row for each backup.
pub fn overview(trash: &Trash, policy: &Policy) -> String {
    let space = trash.space(policy);
    let ids = trash.ids();
    let used = format_size(trash.size().cast_signed());
    let limit = format_size(space.limit.cast_signed());
    let rows = join_lines(ids.into_iter().map(|id| match trash.backup(id) {
        Ok(backup) => row(&backup),
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) => format!("{id} cannot be read: {error}"),
    }));
    if rows.is_empty() {
        return "the trash is empty".into();
    }
    format!("holds {used} of at most {limit}\n{rows}")
}

/// Returns a backup's ID, age, time left and size, the command that caused it, and what it contains.
pub fn row(backup: &Backup) -> String {
    let now = time::now();
    let backup_age = format_age(now.saturating_sub(backup.time));
    // Rounded up to the hour, so that a day which has only just begun still counts as left.
    let seconds_left = backup.expires.saturating_sub(now);
    let time_left = format_age(seconds_left.saturating_add(SECONDS_PER_HOUR - 1));
    // Backups of a directory share most of their bytes, so none has a size of its own.
    let has_directory = backup
        .items
        .iter()
        .any(|item| item.is(AssetKind::Directory));
    let backup_size = if has_directory {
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
