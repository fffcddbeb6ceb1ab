//! Once a step is over: finds what it really lost, and drops the rest of what was kept.

use std::io;
use std::time::Duration;

use super::Deposit;
use crate::base::{Result, aside, plural, when};
use crate::effect::{Asset, AssetKind};
use crate::engine::chores::Chore;
use crate::syntax::{Route, RunVerb};
use crate::trash::folder::{Aftermath, Listing, Scan, fingerprint_in};
use crate::trash::{Article, Bundle, Trash};
use crate::verbs::shared::Call;

/// During a longer step, a person may well have edited a file too.
const BRIEF: Duration = Duration::from_secs(60);
/// Those of a command that timed out or was interrupted, and so may go on.
const UNFINISHED: [i32; 2] = [124, 130];

/// What a step lost.
pub struct Toll {
    pub id: u64,
    /// What it did to folders, which its own answer cannot tell.
    pub harm: Vec<String>,
}

pub(super) async fn scan(call: &Call<'_>, folder: &Asset) -> Result<Scan> {
    let top = folder.path().to_owned();
    let root = call.site.roots.root_of(&top).unwrap_or(&top).to_owned();
    let own = crate::base::physical(call.state).unwrap_or_default();
    aside(move || Scan::of(&root, &top, &own)).await
}

/// `status` is `None` where the step broke off.
pub async fn after(call: &Call<'_>, status: Option<i32>) -> Option<Toll> {
    let deposit = call.safe.kept.lock().take()?;
    call.engine
        .discharge(&call.safe.chores, |it| matches!(it, Chore::Unpause(_)))
        .await;
    let has_ended =
        status.is_some_and(|it| !UNFINISHED.contains(&it)) && !call.caller.cancel.is_cancelled();
    let (mut articles, mut harm) = (Vec::new(), Vec::new());
    let (folders, objects): (Vec<_>, Vec<_>) = deposit
        .bundle
        .articles
        .iter()
        .partition(|it| it.is(AssetKind::Folder));
    for (article, fingerprint) in folders.into_iter().zip(&deposit.fingerprints) {
        let is_over = has_ended && leaves_no_writer(call);
        let done = inspect(call, &deposit, article, fingerprint, is_over).await;
        // What could not be looked at stays, as if the step still ran.
        if !is_over || !done.as_ref().is_ok_and(String::is_empty) {
            articles.push(article.clone());
        }
        harm.extend(done.ok().filter(|it| !it.is_empty()));
    }
    let is_certain = has_ended && !deposit.has_fleeting;
    let spared = call.engine.each(objects.iter().copied(), |it| async move {
        Ok(is_certain && !it.stays && is_still_there(call, it).await)
    });
    let spared = spared
        .await
        .unwrap_or_default()
        .into_iter()
        .chain(std::iter::repeat(false));
    let lost = Vec::from_iter(
        objects
            .into_iter()
            .zip(spared)
            .filter(|it| !it.1)
            .map(|it| it.0.clone()),
    );
    let toll = (!lost.is_empty() || !harm.is_empty()).then_some(Toll {
        id: deposit.bundle.id,
        harm,
    });
    let (mut bundle, trash, is_quiet) = (deposit.bundle, call.safe.trash.clone(), toll.is_none());
    let tidy = move || {
        bundle.narrow([articles, lost].concat())?;
        if is_quiet && !bundle.articles.is_empty() {
            supersede(&trash, &bundle)?;
        }
        io::Result::Ok(())
    };
    if let Ok(Err(error)) = aside(tidy).await {
        tracing::warn!("the trash holds more than was lost: {error}");
    }
    toll
}

fn leaves_no_writer(call: &Call<'_>) -> bool {
    match call.command.route() {
        Route::Run(RunVerb::Create) => false,
        Route::Run(_) | Route::Lifecycle(_) => call.command.runs_attached(),
        Route::Adjust(_) => true,
        _ => false,
    }
}

/// Records what the step did to a folder, and says it in a few words.
async fn inspect(
    call: &Call<'_>,
    deposit: &Deposit,
    article: &Article,
    fingerprint: &str,
    is_over: bool,
) -> Result<String> {
    let now = scan(call, &article.asset).await?;
    if now.fingerprint == fingerprint {
        return Ok(String::new());
    }
    let (copy, was_brief) = (
        deposit.bundle.tree(article),
        deposit.since.elapsed() < BRIEF,
    );
    let was_job = is_over || call.command.runs_attached();
    let restores = matches!(call.command.route(), Route::Trash(_));
    let work = move || {
        let listing = Listing::read(&copy)?;
        let mut harm = listing.harm(&now);
        // What an undo brings back is no intruder.
        harm.retain(|path, _| !restores || listing.files.contains_key::<std::path::Path>(&path.0));

        let has_files = harm.keys().any(|it| listing.is_file(&it.0));
        let files = harm
            .iter()
            .filter(|it| !has_files || listing.is_file(&it.0.0));
        let (deleted, changed): (Vec<_>, Vec<_>) = files.partition(|it| it.1.is_none());
        let told = [("deleted", deleted), ("changed", changed)].map(|(deed, paths)| {
            match paths.as_slice() {
                [(only, _)] if !only.0.as_os_str().is_empty() => format!(
                    "{deed} {}",
                    crate::base::one_line(&crate::base::cut(&only.0.to_string_lossy(), 80))
                ),
                all => when(
                    !all.is_empty(),
                    format!("{deed} {}", plural(all.len(), "file")),
                ),
            }
        });
        let told = Vec::from_iter(told.into_iter().filter(|it| !it.is_empty())).join(", ");
        if !harm.is_empty() {
            Aftermath {
                is_over,
                was_brief,
                was_job,
                harm,
            }
            .write(&copy)?;
        }
        io::Result::Ok(when(
            !told.is_empty(),
            format!("{told} in {}", listing.root.0.display()),
        ))
    };
    aside(work).await?.map_err(crate::base::Error::failed)
}

/// A volume may have been made anew under its name.
async fn is_still_there(call: &Call<'_>, article: &Article) -> bool {
    let is_replaced = article.is(AssetKind::Volume) && !call.command.route().is_removal();
    let now = call.engine.describe(&article.asset).await;
    !is_replaced
        && now.is_ok_and(|it| !matches!(it["State"]["Status"].as_str(), Some("removing" | "dead")))
}

/// Drops the bundle before this one if it holds just the same, as after each `up` of an unchanged project.
fn supersede(trash: &Trash, new: &Bundle) -> io::Result<()> {
    let Some(old) = trash.bundles().find(|it| it.id < new.id) else {
        return Ok(());
    };
    let is_twin = |it: &Article| {
        let (before, now) = (old.tree(it), new.tree(it));
        fingerprint_in(&before).is_some_and(|it| Some(it) == fingerprint_in(&now))
            && Aftermath::read(&before).is_ok_and(|it| it.harm.is_empty())
    };
    match old.articles == new.articles
        && old.engine == new.engine
        && new.articles.iter().all(is_twin)
    {
        true => trash.discard(old.id),
        false => Ok(()),
    }
}
