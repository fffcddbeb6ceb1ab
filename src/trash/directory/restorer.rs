//! Writes the files of a [`RestorePlan`] back into their directory. It never follows a symlink.
//!
//! There are four passes, and an item that fails in one is skipped in the rest:
//!
//! 1. Create the directories.
//! 2. Read the content. A single file is put in place at once. The files of a set are staged
//!    as temporary files, so that a set is not touched unless all of it could be unpacked.
//! 3. Remove what the copy does not have, and put the staged files and the links in place.
//! 4. Give the directories their owners and modes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;
use rustix::process::{Flock, FlockType, fcntl_getlk};
use tempfile::TempPath;

use super::compare::Item;
use super::content::{Content, HashingReader, open_regular_file};
use super::hard_links::plan_hard_links;
use super::listing::{Listing, keeps_inode};
use super::restore_plan::RestorePlan;
use super::sets::SetKind;
use super::stat::FileStat;
use crate::base::{byte_prefix, random_id};
use crate::trash::archive::decompress;
use crate::trash::chunks::{ChunkStore, TreeReader};
use crate::trash::{TarMember, each_member};

/// The outcome of a restore.
#[derive(Debug, Default)]
pub struct Restored {
    /// The files, links and directories that match the copy again.
    pub written: BTreeSet<PathBuf>,
    /// The files that were removed because the copy does not have them.
    pub removed: Vec<PathBuf>,
    /// What could not be restored, by the path of a file or of a whole set.
    pub failures: BTreeMap<PathBuf, io::Error>,
    /// What was written, but without its extended attributes or holes.
    pub without_metadata: Vec<PathBuf>,
}

/// Where the content of a copy's files is.
pub struct ContentSource<'a> {
    pub store: &'a mut ChunkStore,
    /// Holds the archives of a backup of version 1.
    pub copy_dir: &'a Path,
}

/// Runs a plan. The caller must have checked that the gate has cleared it.
pub(super) fn write_back(
    source: ContentSource<'_>,
    listing: &Listing,
    plan: &RestorePlan,
) -> Restored {
    let mut restorer = Restorer::new(listing, plan);
    for item in &plan.items {
        let result = restorer.create_dirs(item);
        restorer.record_failure(item, result);
    }

    restorer.unpack(source, &plan.items);

    for item in &plan.items {
        if !restorer.has_failed(&item.path) {
            let result = restorer.finish_item(item);
            restorer.record_failure(item, result);
        }
    }
    restorer.finish_dirs()
}

struct Restorer<'a> {
    listing: &'a Listing,
    /// The paths to restore, each with what was there when the plan was made.
    planned: HashMap<&'a Path, Option<FileStat>>,
    /// The paths to restore as hard links, each with the path to link it to.
    hard_links: HashMap<&'a Path, &'a Path>,
    /// Paths that are known to be directories, and not symlinks to one.
    verified_dirs: HashSet<PathBuf>,
    /// Directories that have yet to get their owner and mode.
    unfinished_dirs: BTreeSet<PathBuf>,
    /// The unpacked files of sets, by the path where each belongs.
    staged: HashMap<PathBuf, TempPath>,
    outcome: Restored,
}

impl<'a> Restorer<'a> {
    fn new(listing: &'a Listing, plan: &'a RestorePlan) -> Self {
        let planned = plan
            .changes()
            .map(|(path, current)| (path.as_path(), *current))
            .collect();
        Self {
            listing,
            hard_links: plan_hard_links(listing, plan, &planned),
            planned,
            verified_dirs: HashSet::new(),
            unfinished_dirs: BTreeSet::new(),
            staged: HashMap::new(),
            outcome: Restored::default(),
        }
    }

    /// Records the error, if there is one and it is the item's first.
    fn record_failure(&mut self, item: &Item, result: io::Result<()>) {
        if let Err(error) = result {
            let failures = &mut self.outcome.failures;
            failures.entry(item.path.clone()).or_insert(error);
        }
    }

    fn has_failed(&self, path: &Path) -> bool {
        self.outcome.failures.contains_key(path)
    }

    fn full_parent(&self, path: &Path) -> PathBuf {
        self.listing.full_path(path.parent().unwrap_or(path))
    }

    /// Returns the file that the plan expects to replace or remove at this path.
    fn existing(&self, path: &Path) -> Option<FileStat> {
        self.planned.get(path).copied().flatten()
    }

    /// Fails if the item has changed since the plan, or is a database that a program has open.
    ///
    /// The undo has backed up only what was there at that time, and must not destroy anything else.
    fn check_unchanged(&self, item: &Item) -> io::Result<()> {
        // This ignores the owner and the ctime, since the undo itself may have changed the owner.
        let version = |stat: FileStat| (stat.kind(), stat.inode, stat.size, stat.modified);
        for (path, expected) in &item.changes {
            // Such a file changes when its other name is restored in place.
            let is_existing_hard_link = self.hard_links.contains_key(path.as_path())
                && keeps_inode(self.listing, path, *expected);
            let is_done = self.verified_dirs.contains(path) || self.outcome.written.contains(path);
            if is_done || is_existing_hard_link {
                continue;
            }
            let current = FileStat::at(&self.listing.full_path(path));
            if current.map(version) != expected.map(version) {
                return Err(io::Error::other("it has just changed"));
            }
        }

        let set_kind = item.set.as_ref().map(|set| set.kind);
        if set_kind == Some(SetKind::DatabaseFile) && is_locked(&self.listing.full_path(&item.path))
        {
            let cause = "a program has it open; end that, and undo again";
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    /// Creates the directories of an item, and those above it.
    fn create_dirs(&mut self, item: &Item) -> io::Result<()> {
        self.check_unchanged(item)?;
        for (path, _) in &item.changes {
            let is_plain_name = |part: Component<'_>| matches!(part, Component::Normal(_));
            if !path.components().all(is_plain_name) {
                return Err(io::Error::other("the backup's listing is damaged"));
            }

            let mut dirs = path.ancestors();
            if self.listing.is_file(path) {
                dirs.next();
            }
            let unverified: Vec<&Path> = dirs
                .take_while(|dir| !self.verified_dirs.contains(*dir))
                .collect();
            for dir in unverified.into_iter().rev() {
                self.create_dir(dir)?;
            }
        }
        Ok(())
    }

    /// Makes sure that `path` is a directory. Replaces a file there only if the plan says so.
    fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        let full_path = self.listing.full_path(path);
        let is_replaced = self.existing(path).is_some() && !self.has_failed(path);
        match full_path.symlink_metadata() {
            Ok(current) if current.is_dir() && !is_replaced => {
                self.verified_dirs.insert(path.into());
                return Ok(());
            }
            Ok(current) if current.is_dir() => {
                let writable = Permissions::from_mode(current.mode() | 0o700);
                fs::set_permissions(&full_path, writable)?;
            }
            Ok(_) if is_replaced => {
                fs::remove_file(&full_path)?;
                fs::create_dir(&full_path)?;
            }
            Ok(_) => {
                let cause = format!("{} is no longer a directory", path.display());
                return Err(io::Error::other(cause));
            }
            Err(_) => fs::create_dir_all(&full_path)?,
        }
        self.unfinished_dirs.insert(path.into());
        self.verified_dirs.insert(path.into());
        Ok(())
    }

    /// Restores each single file, and stages the files of sets.
    fn unpack(&mut self, source: ContentSource<'_>, items: &[Item]) {
        let mut by_pack = BTreeMap::<&str, HashMap<&Path, &Item>>::new();
        for item in items {
            for (path, _) in &item.changes {
                if self.has_failed(&item.path) || self.hard_links.contains_key(path.as_path()) {
                    continue;
                }
                match self.listing.get(path) {
                    Some((_, Content::Chunks(id))) => {
                        let content = TreeReader::new(source.store, *id);
                        let result = self.unpack_file(item, path.clone(), content);
                        self.record_failure(item, result);
                    }
                    Some((_, Content::File { pack, .. })) => {
                        by_pack.entry(pack).or_default().insert(path, item);
                    }
                    _ => {}
                }
            }
        }
        for (pack, wanted) in by_pack {
            self.unpack_from(&source.copy_dir.join(pack), wanted);
        }
    }

    /// Unpacks the wanted paths from one archive. An item fails if one of its paths is not found.
    fn unpack_from(&mut self, pack_file: &Path, mut wanted: HashMap<&Path, &Item>) {
        let visit = |member: TarMember, content: &mut dyn Read| {
            if let Some(item) = wanted.remove(member.path.as_path()) {
                let result = self.unpack_file(item, member.path, content);
                self.record_failure(item, result);
            }
            Ok(())
        };
        let result = File::open(pack_file).and_then(|file| each_member(decompress(file), visit));

        let cause = match result {
            Ok(()) => "it is not in the backup".into(),
            Err(error) => error.to_string(),
        };
        for item in wanted.into_values() {
            self.record_failure(item, Err(io::Error::other(cause.clone())));
        }
    }

    fn unpack_file(&mut self, item: &Item, path: PathBuf, content: impl Read) -> io::Result<()> {
        let mut temp_file = temp_file_builder().tempfile_in(self.full_parent(&path))?;
        let mut reader = HashingReader::new(content);
        io::copy(&mut reader, &mut temp_file)?;
        // The chunk store verifies what it returns, and an archive does not.
        if let Some((_, Content::File { sha256, .. })) = self.listing.get(&path)
            && reader.sha256() != *sha256
        {
            return Err(io::Error::other("its backup is damaged"));
        }

        if item.set.is_some() {
            self.staged.insert(path, temp_file.into_temp_path());
            return Ok(());
        }
        self.check_unchanged(item)?;
        self.install_file(&path, temp_file.into_temp_path())
    }

    /// Removes what the copy does not have, and installs the item's staged files and links.
    fn finish_item(&mut self, item: &Item) -> io::Result<()> {
        self.check_unchanged(item)?;

        // In reverse order, a directory's content is removed before the directory.
        for (path, _) in item.changes.iter().rev() {
            if self.listing.get(path).is_none() {
                self.remove(path)?;
            }
        }

        for (path, _) in &item.changes {
            if let Some(temp_file) = self.staged.remove(path) {
                self.install_file(path, temp_file)?;
            } else if let Some(&source) = self.hard_links.get(path.as_path()) {
                self.install_hard_link(path, source)?;
            } else if let Some((stat, Content::Symlink(target))) = self.listing.get(path) {
                self.install_symlink(path, &target.0, stat)?;
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> io::Result<()> {
        let full_path = self.listing.full_path(path);
        if self.existing(path).is_some_and(|stat| stat.is_dir()) {
            return fs::remove_dir(full_path);
        }
        fs::remove_file(full_path)?;
        self.outcome.removed.push(path.into());
        Ok(())
    }

    /// Overwrites the original file in place if it is still there, and otherwise renames over it.
    fn install_file(&mut self, path: &Path, temp_file: TempPath) -> io::Result<()> {
        let Some(copied) = self.listing.stat(path) else {
            return Ok(());
        };
        let existing = self.existing(path);

        // A running executable cannot be opened for writing, and so gets a new inode after all.
        if keeps_inode(self.listing, path, existing)
            && let Ok(mut file) = open_to_overwrite(&self.listing.full_path(path))
        {
            io::copy(&mut File::open(&temp_file)?, &mut file)?;
            let length = file.stream_position()?;
            file.set_len(length)?;
            self.outcome.written.insert(path.into());
            return self.apply_attributes(path, &self.listing.full_path(path));
        }

        // A build must see that a file changed again, so only a deleted one gets its old mtime.
        if existing.is_none() {
            let since_epoch = Duration::from_nanos(copied.modified.max(0).cast_unsigned());
            File::open(&temp_file)?.set_modified(SystemTime::UNIX_EPOCH + since_epoch)?;
        }
        self.apply_attributes(path, &temp_file)?;
        self.rename_into_place(temp_file, path)
    }

    fn install_hard_link(&mut self, path: &Path, source: &Path) -> io::Result<()> {
        if self.planned.contains_key(source) && !self.outcome.written.contains(source) {
            return Err(io::Error::other("its other name is not restored"));
        }

        let source = self.listing.full_path(source);
        let inode = |full_path: &Path| FileStat::at(full_path).map(|stat| stat.inode);
        if inode(&source) == inode(&self.listing.full_path(path)) {
            self.outcome.written.insert(path.into());
            return Ok(());
        }

        let create = |temp_path: &Path| fs::hard_link(&source, temp_path);
        let link = temp_file_builder().make_in(self.full_parent(path), create)?;
        self.rename_into_place(link.into_temp_path(), path)
    }

    fn install_symlink(&mut self, path: &Path, target: &Path, stat: &FileStat) -> io::Result<()> {
        let create = |temp_path: &Path| symlink(target, temp_path);
        let link = temp_file_builder().make_in(self.full_parent(path), create)?;
        let _ = lchown(link.path(), Some(stat.uid), Some(stat.gid));
        self.rename_into_place(link.into_temp_path(), path)
    }

    /// Fails if a file has appeared at a path that was free when the plan was made.
    fn rename_into_place(&mut self, temp_file: TempPath, path: &Path) -> io::Result<()> {
        let full_path = self.listing.full_path(path);
        match self.existing(path) {
            None => temp_file.persist_noclobber(&full_path)?,
            Some(existing) => {
                if existing.is_dir() {
                    remove_or_move_aside(&full_path)?;
                }
                temp_file.persist(&full_path)?;
            }
        }
        self.outcome.written.insert(path.into());
        Ok(())
    }

    /// Gives `file` the owner, metadata and mode that `path` has in the copy.
    ///
    /// Only root can give a file to another user. If that fails, setuid and setgid are left off.
    fn apply_attributes(&mut self, path: &Path, file: &Path) -> io::Result<()> {
        let Some(copied) = self.listing.stat(path) else {
            return Ok(());
        };
        let has_owner = lchown(file, Some(copied.uid), Some(copied.gid)).is_ok();
        if let Some(metadata) = self.listing.metadata.get(path)
            && metadata.apply(file).is_err()
        {
            self.outcome.without_metadata.push(path.into());
        }
        let mask = if has_owner { 0o7777 } else { 0o1777 };
        fs::set_permissions(file, Permissions::from_mode(copied.mode & mask))
    }

    /// This comes last and goes from the bottom up, since a directory may be read-only.
    fn finish_dirs(mut self) -> Restored {
        // This deletes the temporary files of the sets that failed.
        self.staged.clear();

        for path in std::mem::take(&mut self.unfinished_dirs).into_iter().rev() {
            if let Err(error) = self.apply_attributes(&path, &self.listing.full_path(&path)) {
                self.outcome.failures.insert(path, error);
            } else {
                self.outcome.written.insert(path);
            }
        }
        self.outcome
    }
}

/// SQLite in WAL mode and DuckDB hold a lock for as long as they have a database open.
fn is_locked(path: &Path) -> bool {
    let Ok((file, _)) = open_regular_file(path) else {
        return false;
    };
    let conflicting_lock = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock));
    matches!(conflicting_lock, Ok(Some(_)))
}

/// Removes a directory if it is empty. Any other may hold anything, and is only renamed.
fn remove_or_move_aside(dir: &Path) -> io::Result<()> {
    if fs::remove_dir(dir).is_ok() {
        return Ok(());
    }
    let mut new_name = dir.as_os_str().to_owned();
    new_name.push(format!(".replaced-{}", byte_prefix(&random_id(), 6)));
    fs::rename(dir, new_name)
}

fn temp_file_builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".dtool-");
    builder
}

/// Opens a regular file for writing, after making it writable for its owner.
fn open_to_overwrite(path: &Path) -> io::Result<File> {
    let (file, stat) = open_regular_file(path)?;
    file.set_permissions(Permissions::from_mode(stat.mode | 0o600))?;
    File::options()
        .write(true)
        .custom_flags(OFlags::NOFOLLOW.bits().cast_signed())
        .open(path)
}
