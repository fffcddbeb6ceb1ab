//! Writes a copy's files back into their folder. No link is ever followed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, OFlags};
use rustix::process::{Flock, FlockType, fcntl_getlk};
use tempfile::TempPath;

use super::compare::Item;
use super::listing::{Hashing, Listing, Substance, open_regular};
use super::restore_plan::RestorePlan;
use super::scan::FileStat;
use super::sets::SetKind;
use crate::base::{byte_prefix, random_id};
use crate::effect::Restore;
use crate::gate::Cleared;
use crate::trash::archive::unpacked;
use crate::trash::{TarMember, each_member};

/// By paths from the root.
#[derive(Debug, Default)]
pub struct Restored {
    /// The files, links and folders that are as in the copy again.
    pub written: BTreeSet<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// By the path of a file or of a whole set.
    pub failures: BTreeMap<PathBuf, io::Error>,
    /// Written, but without their extended attributes or holes.
    pub without_metadata: Vec<PathBuf>,
}

/// Writes the planned files from the backup in `copy` back into their directory.
///
/// Writes nothing if the plan has a path that `cleared` does not cover.
pub fn restore(
    cleared: &Cleared<Restore>,
    copy: &Path,
    listing: &Listing,
    repair: &RestorePlan,
) -> Restored {
    let mut changes = repair.items.iter().flat_map(|item| &item.changes);
    match changes.find(|(path, _)| !cleared.may_touch(&listing.root.0.join(path))) {
        Some((path, _)) => Restored {
            failures: [(path.clone(), io::Error::other("it is no part of this undo"))].into(),
            ..Restored::default()
        },
        None => write_back(copy, listing, repair),
    }
}

/// Whether what is restored at a path is still the file or folder that others have open or mounted.
pub fn keeps_inode(listing: &Listing, path: &Path, found: Option<FileStat>) -> bool {
    let Some(((kept, _), found)) = listing.get(path).zip(found) else {
        return false;
    };
    let is_same_file = kept.kind() == FileType::RegularFile && kept.inode == found.inode;
    kept.kind() == found.kind() && (kept.is_folder() || is_same_file)
}

pub(super) fn write_back(copy: &Path, listing: &Listing, repair: &RestorePlan) -> Restored {
    let mut restorer = Restorer::new(listing, repair);
    for item in &repair.items {
        let prepared = restorer.prepare(item);
        restorer.record(item, prepared);
    }
    restorer.unpack(copy, &repair.items);
    for item in &repair.items {
        if !restorer.done.failures.contains_key(&item.path) {
            let finished = restorer.finish(item);
            restorer.record(item, finished);
        }
    }
    restorer.finish_folders()
}

/// SQLite in WAL mode and DuckDB hold a lock for as long as they have a database open.
fn is_locked(path: &Path) -> bool {
    let holder = |(file, _)| fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)).ok()?;
    open_regular(path).ok().and_then(holder).is_some()
}

struct Restorer<'a> {
    listing: &'a Listing,
    /// The paths to restore, each with what is there now.
    present: HashMap<&'a Path, Option<FileStat>>,
    /// The paths to restore as hard links, each with the other name of its file.
    hard_links: HashMap<&'a Path, &'a Path>,
    /// Known to be real folders.
    ready: HashSet<PathBuf>,
    /// Folders that have yet to get their mode.
    unfinished: BTreeSet<PathBuf>,
    /// The files of sets, which are put in place only when all are unpacked.
    staged: HashMap<PathBuf, TempPath>,
    done: Restored,
}

impl<'a> Restorer<'a> {
    fn new(listing: &'a Listing, repair: &'a RestorePlan) -> Self {
        let changes = repair.items.iter().flat_map(|item| &item.changes);
        let present = HashMap::from_iter(changes.map(|(path, found)| (path.as_path(), *found)));
        Self {
            listing,
            hard_links: hard_links(listing, repair, &present),
            present,
            ready: HashSet::new(),
            unfinished: BTreeSet::new(),
            staged: HashMap::new(),
            done: Restored::default(),
        }
    }

    fn record(&mut self, item: &Item, result: io::Result<()>) {
        if let Err(error) = result {
            self.done.failures.entry(item.path.clone()).or_insert(error);
        }
    }

    fn full(&self, path: &Path) -> PathBuf {
        self.listing.root.0.join(path)
    }

    fn found_at(&self, path: &Path) -> Option<FileStat> {
        self.present.get(path).copied().flatten()
    }

    /// The undo has kept only what was there when it compared, and must take nothing else away.
    fn check_unchanged(&self, item: &Item) -> io::Result<()> {
        // Without the owner and the time of its last change, since a file may have been borrowed.
        let version = |stamp: FileStat| (stamp.kind(), stamp.inode, stamp.size, stamp.modified);
        for (path, expected) in &item.changes {
            let first_name = self.hard_links.get(path.as_path()).copied();
            let is_done = self.ready.contains(path)
                || self.done.written.contains(path)
                || first_name.is_some() && keeps_inode(self.listing, path, *expected);
            if !is_done && FileStat::at(&self.full(path)).map(version) != expected.map(version) {
                return Err(io::Error::other("it has just changed"));
            }
        }
        let kind = item.set.as_ref().map(|set| set.kind);
        if kind == Some(SetKind::DatabaseFile) && is_locked(&self.full(&item.path)) {
            let cause = "a program has it open; end that, and undo again";
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    /// Makes the folders that an item has, or lies in.
    fn prepare(&mut self, item: &Item) -> io::Result<()> {
        self.check_unchanged(item)?;
        for (path, _) in &item.changes {
            let is_plain = |part: Component<'_>| matches!(part, Component::Normal(_));
            if !path.components().all(is_plain) {
                return Err(io::Error::other("the backup's listing is damaged"));
            }
            let is_file = self.listing.is_file(path);
            let folders = path.ancestors().skip(usize::from(is_file));
            let unready = folders.take_while(|folder| !self.ready.contains(*folder));
            for folder in Vec::from_iter(unready).into_iter().rev() {
                self.make_folder(folder)?;
            }
        }
        Ok(())
    }

    fn make_folder(&mut self, path: &Path) -> io::Result<()> {
        let full = self.full(path);
        let is_replaced = self.found_at(path).is_some() && !self.done.failures.contains_key(path);
        match full.symlink_metadata() {
            Ok(folder) if folder.is_dir() && !is_replaced => {
                self.ready.insert(path.into());
                return Ok(());
            }
            Ok(folder) if folder.is_dir() => {
                fs::set_permissions(&full, Permissions::from_mode(folder.mode() | 0o700))?
            }
            Ok(_) if is_replaced => {
                fs::remove_file(&full)?;
                fs::create_dir(&full)?;
            }
            Ok(_) => {
                let cause = format!("{} is no longer a directory", path.display());
                return Err(io::Error::other(cause));
            }
            Err(_) => fs::create_dir_all(&full)?,
        }
        self.unfinished.insert(path.into());
        self.ready.insert(path.into());
        Ok(())
    }

    /// Restores each file that stands alone, and stages those of sets.
    fn unpack(&mut self, copy: &Path, items: &[Item]) {
        let mut by_pack = BTreeMap::<&str, HashMap<&Path, &Item>>::new();
        let prepared = |item: &&Item| !self.done.failures.contains_key(&item.path);
        for item in items.iter().filter(prepared) {
            for (path, _) in &item.changes {
                if let Some((_, Substance::File { pack, .. })) = self.listing.get(path)
                    && !self.hard_links.contains_key(path.as_path())
                {
                    by_pack.entry(pack).or_default().insert(path, item);
                }
            }
        }
        for (pack, mut wanted) in by_pack {
            let visit = |TarMember { path, .. }, content: &mut dyn Read| {
                if let Some(item) = wanted.remove(path.as_path()) {
                    let result = self.unpack_file(item, path, content);
                    self.record(item, result);
                }
                Ok(())
            };
            let pack = File::open(copy.join(pack));
            let cause = match pack.and_then(|file| each_member(unpacked(file), visit)) {
                Ok(()) => "it is not in the backup".into(),
                Err(error) => error.to_string(),
            };
            for item in wanted.into_values() {
                self.record(item, Err(io::Error::other(cause.clone())));
            }
        }
    }

    fn unpack_file(&mut self, item: &Item, path: PathBuf, content: impl Read) -> io::Result<()> {
        let Some((_, Substance::File { sha256, .. })) = self.listing.get(&path) else {
            return Ok(());
        };
        let mut draft = draft_name().tempfile_in(self.folder_of(&path))?;
        let mut content = Hashing::new(content);
        io::copy(&mut content, &mut draft)?;
        if content.sha256() != *sha256 {
            return Err(io::Error::other("its backup is damaged"));
        }
        if item.set.is_some() {
            self.staged.insert(path, draft.into_temp_path());
            return Ok(());
        }
        self.check_unchanged(item)?;
        self.put_file(&path, draft.into_temp_path())
    }

    fn folder_of(&self, path: &Path) -> PathBuf {
        self.full(path.parent().unwrap_or(path))
    }

    /// Does what is left of an item once all content is unpacked.
    fn finish(&mut self, item: &Item) -> io::Result<()> {
        self.check_unchanged(item)?;
        // What is in a folder goes before the folder.
        for (path, _) in item.changes.iter().rev() {
            if self.listing.get(path).is_none() {
                self.remove(path)?;
            }
        }
        for (path, _) in &item.changes {
            if let Some(draft) = self.staged.remove(path) {
                self.put_file(path, draft)?;
            } else if let Some(&first_name) = self.hard_links.get(path.as_path()) {
                self.put_hard_link(path, first_name)?;
            } else if let Some((stamp, Substance::Link(target))) = self.listing.get(path) {
                let link = |draft: &Path| symlink(&target.0, draft);
                let draft = draft_name().make_in(self.folder_of(path), link)?;
                let _ = lchown(draft.path(), Some(stamp.uid), Some(stamp.gid));
                self.rename_into_place(draft.into_temp_path(), path)?;
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> io::Result<()> {
        if self.found_at(path).is_some_and(|found| found.is_folder()) {
            return fs::remove_dir(self.full(path));
        }
        fs::remove_file(self.full(path))?;
        self.done.removed.push(path.into());
        Ok(())
    }

    fn put_file(&mut self, path: &Path, draft: TempPath) -> io::Result<()> {
        let Some((stamp, _)) = self.listing.get(path) else {
            return Ok(());
        };
        let found = self.found_at(path);
        // A program that is running cannot be written to, and gets a new inode after all.
        if keeps_inode(self.listing, path, found)
            && let Ok(mut file) = open_to_overwrite(&self.full(path))
        {
            io::copy(&mut File::open(&draft)?, &mut file)?;
            let length = file.stream_position()?;
            file.set_len(length)?;
            self.done.written.insert(path.into());
            return self.give_attributes(path, &self.full(path));
        }
        // A build must see that a file has changed again, so only one that was gone gets its old time.
        if found.is_none() {
            let age = Duration::from_nanos(stamp.modified.max(0).cast_unsigned());
            File::open(&draft)?.set_modified(SystemTime::UNIX_EPOCH + age)?;
        }
        self.give_attributes(path, &draft)?;
        self.rename_into_place(draft, path)
    }

    fn put_hard_link(&mut self, path: &Path, first_name: &Path) -> io::Result<()> {
        if self.present.contains_key(first_name) && !self.done.written.contains(first_name) {
            return Err(io::Error::other("its other name is not restored"));
        }
        let source = self.full(first_name);
        let inode = |path: &Path| FileStat::at(path).map(|stamp| stamp.inode);
        if inode(&source) == inode(&self.full(path)) {
            self.done.written.insert(path.into());
            return Ok(());
        }
        let link = |draft: &Path| fs::hard_link(&source, draft);
        let draft = draft_name().make_in(self.folder_of(path), link)?;
        self.rename_into_place(draft.into_temp_path(), path)
    }

    /// Never over a file that has appeared meanwhile. A folder in the way may hold anything, so it is only moved aside.
    fn rename_into_place(&mut self, draft: TempPath, path: &Path) -> io::Result<()> {
        let full = self.full(path);
        match self.found_at(path) {
            None => draft.persist_noclobber(&full)?,
            Some(found) => {
                if found.is_folder() && fs::remove_dir(&full).is_err() {
                    let mut aside = full.clone().into_os_string();
                    aside.push(format!(".replaced-{}", byte_prefix(&random_id(), 6)));
                    fs::rename(&full, aside)?;
                }
                draft.persist(&full)?
            }
        }
        self.done.written.insert(path.into());
        Ok(())
    }

    /// Gives `file` the owner, metadata and mode that `path` had. Only root can give a file away.
    fn give_attributes(&mut self, path: &Path, file: &Path) -> io::Result<()> {
        let Some((stamp, _)) = self.listing.get(path) else {
            return Ok(());
        };
        let has_owner = lchown(file, Some(stamp.uid), Some(stamp.gid)).is_ok();
        let metadata = self.listing.metadata.get(path);
        if metadata.is_some_and(|metadata| metadata.apply(file).is_err()) {
            self.done.without_metadata.push(path.into());
        }
        let bits = if has_owner { 0o7777 } else { 0o1777 };
        fs::set_permissions(file, Permissions::from_mode(stamp.mode & bits))
    }

    /// Last, since a folder may be one that cannot be written to.
    fn finish_folders(mut self) -> Restored {
        self.staged.clear();
        for path in std::mem::take(&mut self.unfinished).into_iter().rev() {
            match self.give_attributes(&path, &self.full(&path)) {
                Ok(()) => drop(self.done.written.insert(path)),
                Err(error) => drop(self.done.failures.insert(path, error)),
            }
        }
        self.done
    }
}

/// For each path to restore that shared its inode: another of its names, which is intact or is restored before it.
fn hard_links<'a>(
    listing: &'a Listing,
    repair: &RestorePlan,
    present: &HashMap<&Path, Option<FileStat>>,
) -> HashMap<&'a Path, &'a Path> {
    let mut by_inode = HashMap::<_, Vec<&Path>>::new();
    for (path, (stamp, substance)) in &listing.files {
        if let Substance::File { sha256, .. } = substance {
            let names = by_inode.entry((stamp.inode, stamp.changed, sha256));
            names.or_default().push(&path.0);
        }
    }
    // A set must not depend on a file outside it.
    let sets = repair.items.iter().filter(|item| item.set.is_some());
    let in_sets = sets.flat_map(|item| &item.changes).map(|(path, _)| &**path);
    let in_sets = HashSet::<&Path>::from_iter(in_sets);
    let mut links = HashMap::new();
    for mut names in by_inode.into_values().filter(|names| names.len() > 1) {
        names.retain(|name| !in_sets.contains(name));
        let (restored, others): (Vec<&Path>, Vec<&Path>) =
            names.iter().partition(|name| present.contains_key(*name));
        let intact = others.into_iter().find(|name| listing.is_intact(name));
        let in_place =
            |name: &&Path| keeps_inode(listing, name, present.get(name).copied().flatten());
        let in_place = restored.iter().copied().find(in_place);
        if let Some(first) = intact.or(in_place).or(restored.first().copied()) {
            let later = restored.into_iter().filter(|name| *name != first);
            links.extend(later.map(|name| (name, first)));
        }
    }
    links
}

fn draft_name() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".dtool-");
    builder
}

fn open_to_overwrite(path: &Path) -> io::Result<File> {
    let (file, stamp) = open_regular(path)?;
    file.set_permissions(Permissions::from_mode(stamp.mode | 0o600))?;
    let no_link = OFlags::NOFOLLOW.bits().cast_signed();
    File::options().write(true).custom_flags(no_link).open(path)
}
