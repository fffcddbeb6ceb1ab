//! Writes a copy's files back into their folder. No link is ever followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::listing::{Hashing, Listing, Substance};
use super::repair::Repair;
use super::scan::Stamp;
use crate::base::{prefix, random_handle};
use crate::effect::Revival;
use crate::gate::Cleared;
use crate::trash::archive::unpacked;
use crate::trash::{TarMember, each_member};

/// What went wrong, by path from the root.
pub type Mishaps = BTreeMap<PathBuf, io::Error>;

pub fn restore(_: Cleared<Revival>, copy: &Path, listing: &Listing, repair: &Repair) -> Mishaps {
    write_back(copy, listing, repair)
}

pub(super) fn write_back(copy: &Path, listing: &Listing, repair: &Repair) -> Mishaps {
    let mut job = Restorer {
        listing,
        altered: repair.altered.iter().map(PathBuf::as_path).collect(),
        ready: HashSet::new(),
        unfinished: BTreeSet::new(),
    };
    let (mut mishaps, mut by_pack) = (Mishaps::new(), BTreeMap::<&str, BTreeSet<&Path>>::new());
    for path in BTreeSet::from_iter(repair.missing.iter().chain(&repair.altered)) {
        let done = match listing.get(path) {
            None => job.place(path).and_then(fs::remove_file),
            Some((_, Substance::Folder)) => job.folder(path),
            Some((stamp, Substance::Link(target))) => job.link(path, &target.0, stamp),
            Some((_, Substance::File { pack, .. })) => {
                by_pack.entry(pack).or_default().insert(path);
                Ok(())
            }
        };
        mishaps.extend(done.err().map(|error| (path.clone(), error)));
    }
    for (pack, mut wanted) in by_pack {
        let visit = |TarMember { path, .. }, content: &mut dyn Read| {
            if wanted.remove(path.as_path())
                && let Err(error) = job.file(&path, content)
            {
                mishaps.insert(path, error);
            }
            Ok(())
        };
        let read = File::open(copy.join(pack)).and_then(|it| each_member(unpacked(it), visit));
        let cause = read.map_or_else(
            |error| error.to_string(),
            |()| "it is not in the copy".into(),
        );
        mishaps.extend(
            wanted
                .into_iter()
                .map(|it| (it.into(), io::Error::other(cause.clone()))),
        );
    }
    // Last, since a folder may be one that cannot be written to.
    for path in job.unfinished.iter().rev() {
        let done = listing
            .get(path)
            .map(|(stamp, _)| give(&listing.root.0.join(path), stamp));
        mishaps.extend(
            done.and_then(Result::err)
                .map(|error| (path.clone(), error)),
        );
    }
    mishaps
}

struct Restorer<'a> {
    listing: &'a Listing,
    altered: HashSet<&'a Path>,
    /// Known to be real folders.
    ready: HashSet<PathBuf>,
    /// Folders that have yet to get their mode.
    unfinished: BTreeSet<PathBuf>,
}

impl Restorer<'_> {
    /// The full path, once all above it are folders.
    fn place(&mut self, path: &Path) -> io::Result<PathBuf> {
        if !path
            .components()
            .all(|it| matches!(it, Component::Normal(_)))
        {
            return Err(io::Error::other("the copy's listing is damaged"));
        }
        let ancestors = path
            .ancestors()
            .skip(1)
            .take_while(|it| !self.ready.contains(*it));
        for folder in Vec::from_iter(ancestors).into_iter().rev() {
            self.make_folder(folder)?;
        }
        Ok(self.listing.root.0.join(path))
    }

    fn folder(&mut self, path: &Path) -> io::Result<()> {
        self.place(path)?;
        self.make_folder(path)
    }

    fn make_folder(&mut self, path: &Path) -> io::Result<()> {
        let (full, is_altered) = (self.listing.root.0.join(path), self.altered.contains(path));
        let is_to_finish = match full.symlink_metadata() {
            Ok(it) if it.is_dir() && is_altered => {
                fs::set_permissions(&full, Permissions::from_mode(it.mode() | 0o700))
                    .map(|()| true)?
            }
            Ok(it) if it.is_dir() => false,
            Ok(_) if is_altered => fs::remove_file(&full)
                .and_then(|()| fs::create_dir(&full))
                .map(|()| true)?,
            Ok(_) => {
                return Err(io::Error::other(format!(
                    "{} is no longer a folder",
                    path.display()
                )));
            }
            Err(_) => fs::create_dir_all(&full).map(|()| true)?,
        };
        self.unfinished
            .extend(is_to_finish.then(|| path.to_owned()));
        self.ready.insert(path.into());
        Ok(())
    }

    /// A folder in a file's place may hold anything, so it is only moved aside.
    fn clear_way(&mut self, path: &Path) -> io::Result<PathBuf> {
        let full = self.place(path)?;
        if self.altered.contains(path)
            && full.symlink_metadata().is_ok_and(|it| it.is_dir())
            && fs::remove_dir(&full).is_err()
        {
            let mut aside = full.clone().into_os_string();
            aside.push(format!(".replaced-{}", prefix(&random_handle(), 6)));
            fs::rename(&full, aside)?;
        }
        Ok(full)
    }

    fn link(&mut self, path: &Path, target: &Path, stamp: &Stamp) -> io::Result<()> {
        let full = self.clear_way(path)?;
        if self.altered.contains(path) {
            let _ = fs::remove_file(&full);
        }
        symlink(target, &full)?;
        let _ = lchown(&full, Some(stamp.uid), Some(stamp.gid));
        Ok(())
    }

    fn file(&mut self, path: &Path, content: impl Read) -> io::Result<()> {
        let Some((stamp, Substance::File { sha256, .. })) = self.listing.get(path) else {
            return Ok(());
        };
        let (full, mut content) = (self.clear_way(path)?, Hashing::new(content));
        let mut draft = tempfile::Builder::new()
            .prefix(".dtool-")
            .tempfile_in(full.parent().unwrap_or(&full))?;
        io::copy(&mut content, &mut draft)?;
        if content.sha256() != *sha256 {
            return Err(io::Error::other("its copy is damaged"));
        }
        let age = Duration::from_nanos(stamp.modified.max(0).cast_unsigned());
        // A build must see that a file has changed again, so only one that was gone gets its old time.
        if !self.altered.contains(path) {
            draft.as_file().set_modified(SystemTime::UNIX_EPOCH + age)?;
            give(draft.path(), stamp)?;
            return Ok(draft.persist_noclobber(&full).map(drop)?);
        }
        give(draft.path(), stamp)?;
        Ok(draft.persist(&full).map(drop)?)
    }
}

/// Only root can give a file away. Anyone else gets it for their own.
fn give(path: &Path, stamp: &Stamp) -> io::Result<()> {
    let has_owner = lchown(path, Some(stamp.uid), Some(stamp.gid)).is_ok();
    let bits = if has_owner { 0o7777 } else { 0o1777 };
    fs::set_permissions(path, Permissions::from_mode(stamp.mode & bits))
}
