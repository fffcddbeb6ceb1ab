//! Which bundle an undo takes back, and which of its articles still need that.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{find_backup, unreadable};
use crate::base::{Error, Result, normalize_path, resolve_links, run_blocking};
use crate::effect::AssetKind;
use crate::trash::directory::{
    Comparison, Extent, Listing, ObservedChanges, RestorePlan, Scan, fingerprint_in,
};
use crate::trash::{Backup, TrashItem};
use crate::verbs::CommandContext;

/// So many copies of folders are compared with today's files, in the search for a loss that nobody saw.
const MAX_SUSPECTS: usize = 32;

pub struct Choice {
    pub bundle: Backup,
    pub objects: Vec<TrashItem>,
    pub folders: Vec<DirRestore>,
    /// It was not narrowed to some names.
    pub is_whole: bool,
}

pub struct DirRestore {
    pub article: TrashItem,
    pub listing: Listing,
    pub repair: RestorePlan,
    basis: Basis,
    /// Its step was seen to harm it.
    was_harmed: bool,
}

/// What a repair rests on.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    /// A program that ran to its end was seen to do it, or the command names it.
    Known,
    /// A server was seen to delete files as it started, or the loss is too grave for anyone's own work.
    Likely,
    /// It may as well be someone's own doing.
    Guess,
}

impl Choice {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.folders.iter().all(|it| it.repair.is_empty())
    }

    /// The repairs of the files that are only missing, if there are such beside others that need a yes.
    /// `None` also where a later undo with the same words might not choose the rest.
    pub fn missing_part(&self) -> Option<Vec<RestorePlan>> {
        let mut repairs = self.folders.iter().map(|mending| &mending.repair);
        let parts = Vec::from_iter(repairs.clone().map(RestorePlan::only_missing));
        let is_known =
            |mending: &DirRestore| mending.basis == Basis::Known || mending.repair.is_empty();
        let can_split = self.objects.is_empty()
            && self.folders.iter().all(is_known)
            && parts.iter().any(|part| !part.is_empty())
            && repairs.any(|repair| repair.replacements().next().is_some());
        can_split.then_some(parts)
    }

    /// Whether its step harmed files that an undo leaves alone.
    fn has_harm_left(&self) -> bool {
        self.folders.iter().any(|mending| {
            let repair = &mending.repair;
            mending.was_harmed
                && !(repair.changed_since.is_empty() && repair.unrestorable.is_empty())
        })
    }

    fn is_certain(&self) -> bool {
        !self.objects.is_empty()
            || self
                .folders
                .iter()
                .any(|it| it.basis != Basis::Guess && !it.repair.is_empty())
    }
}

pub async fn choose(ctx: &CommandContext<'_>) -> Result<Choice> {
    let (trash, engine) = (&ctx.state.backup.trash, ctx.engine.address().identity());
    let mut chooser = Chooser {
        call: ctx,
        scans: HashMap::new(),
        suspects: 0,
    };
    if let Some((id, names)) = ctx.command.operands.split_first() {
        let bundle = find_backup(trash, id)?;
        if bundle.engine != engine {
            return Err(Error::Failed(format!(
                "{id} was backed up from the engine at {}",
                bundle.engine
            )));
        }
        return chooser.examine(bundle, names).await;
    }
    let unfinished = *ctx.state.unfinished_undo.lock();
    if let Some(id) = unfinished {
        return chooser
            .examine(find_backup(trash, &id.to_string())?, &[])
            .await;
    }
    let mut guess = None;
    let mut left_alone = None;
    for id in trash.ids() {
        let Some(bundle) = trash.backup(id).ok().filter(|it| it.engine == engine) else {
            continue;
        };
        let choice = match bundle.is_undone {
            true => chooser.relapse(bundle).await?,
            false => chooser.examine(bundle, &[]).await?,
        };
        if choice.is_certain() {
            return Ok(choice);
        }
        if !choice.is_empty() {
            guess.get_or_insert(choice);
        } else if choice.has_harm_left() {
            left_alone.get_or_insert(choice);
        }
    }
    guess.or(left_alone).ok_or(Error::NotFound(
        "nothing to undo; docker trash lists the backups".into(),
    ))
}

struct Chooser<'a> {
    call: &'a CommandContext<'a>,
    scans: HashMap<PathBuf, Arc<Scan>>,
    suspects: usize,
}

impl Chooser<'_> {
    /// `names` are those of objects, or paths.
    async fn examine(&mut self, bundle: Backup, names: &[String]) -> Result<Choice> {
        let ctx = self.call;
        let is_object = |name: &String| {
            bundle
                .articles
                .iter()
                .any(|it| !it.is(AssetKind::Folder) && it.asset.has_name(name))
        };
        let mut paths = Vec::new();
        for name in names.iter().filter(|it| !is_object(it)) {
            // The last part may be a link that is itself to come back.
            let full = normalize_path(
                &resolve_links(ctx.sandbox.cwd)
                    .unwrap_or_default()
                    .join(name),
            );
            let real = full.parent().and_then(resolve_links).unwrap_or_default();
            let path = real.join(full.file_name().unwrap_or_default());
            let overlaps = |it: &TrashItem| {
                it.is(AssetKind::Folder)
                    && (path.starts_with(it.asset.path()) || it.asset.path().starts_with(&path))
            };
            if !bundle.articles.iter().any(overlaps) {
                return Err(Error::NotFound(format!(
                    "{0} holds no {name}; docker trash {0} lists its contents",
                    bundle.id
                )));
            }
            paths.push(path);
        }
        let (mut objects, mut folders) = (Vec::new(), Vec::new());
        for article in bundle
            .articles
            .iter()
            .filter(|it| !it.is(AssetKind::Folder))
        {
            if (names.is_empty() || names.iter().any(|name| article.asset.has_name(name)))
                && is_lost(ctx, article).await?
            {
                objects.push(article.clone());
            }
        }
        for article in bundle.articles.iter().filter(|it| it.is(AssetKind::Folder)) {
            let paths = (!names.is_empty()).then(|| paths.clone());
            folders.extend(
                self.folder(&bundle, article, paths, objects.is_empty())
                    .await?,
            );
        }
        Ok(Choice {
            bundle,
            objects,
            folders,
            is_whole: names.is_empty(),
        })
    }

    /// A container that has outlasted an undo can erase the same folder again.
    async fn relapse(&mut self, bundle: Backup) -> Result<Choice> {
        let mut folders = Vec::new();
        for article in bundle.articles.iter().filter(|it| it.is(AssetKind::Folder)) {
            if ObservedChanges::read(&bundle.tree(article)).is_ok_and(|it| !it.is_over) {
                let mending = self.folder(&bundle, article, None, false).await?;
                folders.extend(mending.filter(|it| it.repair.is_grave(&it.listing)));
            }
        }
        Ok(Choice {
            bundle,
            objects: Vec::new(),
            folders,
            is_whole: true,
        })
    }

    /// A guess is made only where the step lost nothing else.
    async fn folder(
        &mut self,
        bundle: &Backup,
        article: &TrashItem,
        paths: Option<Vec<PathBuf>>,
        may_guess: bool,
    ) -> Result<Option<DirRestore>> {
        let (copy, top, failed) = (
            bundle.tree(article),
            article.asset.path().to_owned(),
            |error| unreadable(bundle.id, error),
        );
        let aftermath = ObservedChanges::read(&copy).map_err(failed)?;
        let known = self.scans.get(&top).cloned();
        if known
            .as_ref()
            .map(|it| it.fingerprint.clone())
            .is_some_and(|it| Some(it) == fingerprint_in(&copy))
            || paths.is_none() && aftermath.harm.is_empty() && self.suspects >= MAX_SUSPECTS
        {
            return Ok(None);
        }
        self.suspects += 1;
        let (article, own) = (
            article.clone(),
            resolve_links(&self.call.state.dir).unwrap_or_default(),
        );
        let work = move || {
            let listing = Listing::read(&copy)?;
            let root = &listing.root.0;
            let scan = known
                .filter(|it| it.root == *root)
                .unwrap_or_else(|| Scan::of(root, &top, &own).into());
            let now = Comparison::of(&listing, &scan);
            let plan = |extent| RestorePlan::plan(&listing, &aftermath, &now, extent);
            let from_root =
                |it: PathBuf| it.strip_prefix(root).map(PathBuf::from).unwrap_or_default();
            let (repair, basis) = match paths.map(|paths| {
                Vec::from_iter(
                    paths
                        .into_iter()
                        .filter(|it| it.starts_with(root) || root.starts_with(it))
                        .map(from_root),
                )
            }) {
                Some(paths) => (plan(Extent::Named(&paths)), Basis::Known),
                None => match (plan(Extent::Seen), plan(Extent::Suspected)) {
                    (seen, _) if aftermath.is_over => (seen, Basis::Known),
                    (_, suspected) if suspected.is_grave(&listing) => (suspected, Basis::Likely),
                    (seen, suspected) if seen.is_empty() && may_guess => (suspected, Basis::Guess),
                    // A server may well rewrite a file of its own as it starts.
                    (seen, _)
                        if !aftermath.was_job && seen.missing().next().is_none() && may_guess =>
                    {
                        (seen, Basis::Guess)
                    }
                    (seen, _) if aftermath.was_job => (seen, Basis::Known),
                    (seen, _) => (seen, Basis::Likely),
                },
            };
            Ok((
                scan,
                DirRestore {
                    article,
                    listing,
                    repair,
                    basis,
                    was_harmed: !aftermath.harm.is_empty(),
                },
            ))
        };
        let (scan, mending) = run_blocking(work).await?.map_err(failed)?;
        self.scans.insert(scan.top.clone(), scan);
        Ok(Some(mending))
    }
}

/// A network of the same name serves as well, and others may be using it. A file needs its container.
async fn is_lost(
    ctx: &CommandContext<'_>,
    TrashItem { asset, stays, .. }: &TrashItem,
) -> Result<bool> {
    Ok(match asset.kind {
        AssetKind::Network => ctx
            .engine
            .network_if_any(&asset.name)
            .await?
            .is_none_or(|it| it.name != asset.name),
        AssetKind::Container => *stays || ctx.engine.container_if_any(&asset.id).await?.is_none(),
        AssetKind::File => {
            let (container, _) = asset.container_and_path();
            ctx.engine.container_if_any(container).await?.is_some()
        }
        _ => true,
    })
}
