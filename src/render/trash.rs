//! What the trash holds, a line for each step.

use std::collections::BTreeMap;

use crate::base::units::{age, size};
use crate::base::{join_lines, join_words, one_line, plural, text_if, time};
use crate::effect::{Asset, AssetKind};
use crate::gate::Policy;
use crate::trash::{Backup, Trash, bytes_in};

/// Past this many of one kind, they are counted.
const NAMES: usize = 4;

pub fn overview(trash: &Trash, policy: &Policy) -> String {
    let space = trash.space(policy);
    let rows = trash.ids().into_iter().map(|id| match trash.backup(id) {
        Ok(bundle) => row(&bundle),
        Err(error) => text_if(
            error.kind() != std::io::ErrorKind::NotFound,
            format!("{id} cannot be read: {error}"),
        ),
    });
    let (held, most) = (trash.size().cast_signed(), space.most.cast_signed());
    match join_lines(rows) {
        rows if rows.is_empty() => "the trash is empty".into(),
        rows => format!("holds {} of at most {}\n{rows}", size(held), size(most)),
    }
}

pub fn row(bundle: &Backup) -> String {
    let now = time::now();
    // A day that has only begun still counts.
    let left = age(bundle.until.saturating_sub(now).saturating_add(3599));
    // Copies of a folder share most of their bytes.
    let has_own_size = bundle.articles.iter().all(|it| !it.is(AssetKind::Folder));
    let bytes = has_own_size.then(|| size(bytes_in(&bundle.folder).cast_signed()));
    one_line(&join_words([
        format!(
            "{} {} ago, {left} left",
            bundle.id,
            age(now.saturating_sub(bundle.time))
        ),
        bytes.unwrap_or_default(),
        text_if(bundle.is_undone, "undone"),
        format!("`{}`:", bundle.command),
        inventory(bundle.articles.iter().map(|it| &it.asset), NAMES).join(", "),
    ]))
}

/// One phrase for each kind, with at most so many names.
pub fn inventory<'a>(assets: impl Iterator<Item = &'a Asset>, most: usize) -> Vec<String> {
    let mut by_kind = BTreeMap::<AssetKind, Vec<&str>>::new();
    assets.for_each(|it| by_kind.entry(it.kind).or_default().push(&it.name));
    let phrase = |(kind, names): (AssetKind, Vec<&str>)| match names.len() > most {
        true => plural(names.len(), kind),
        false => format!("{kind} {}", join_words(names)),
    };
    by_kind.into_iter().map(phrase).collect()
}
