//! Which of a folder's differences an undo takes back. It leaves alone what someone has edited since.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::listing::{Aftermath, Differences, Listing, gives_orders};
use super::scan::{Stamp, is_in_git};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent<'a> {
    /// What the step was seen to do.
    Seen,
    /// Also what a container that outlasted the step may have done.
    Suspected,
    /// Whatever differs at or below these paths from the root.
    Named(&'a [PathBuf]),
}

/// Paths from the root, in order.
#[derive(Debug, Default, PartialEq)]
pub struct Repair {
    /// They are gone, and come back.
    pub missing: Vec<PathBuf>,
    /// They get their earlier content, or are removed if they had none.
    pub altered: Vec<PathBuf>,
    /// Those among the altered that may hold someone's own work.
    pub doubtful: Vec<PathBuf>,
    /// They have changed since, and stay as they are.
    pub spared: Vec<PathBuf>,
}

impl Repair {
    pub fn plan(
        listing: &Listing,
        aftermath: &Aftermath,
        now: &Differences,
        extent: Extent<'_>,
    ) -> Self {
        let databases = listing.databases(now);
        let mut repositories = listing.marked_by(&[".git/HEAD"], now);
        repositories.retain(|it| now.get::<Path>(&it.join("refs")) != Some(&None));
        let suspects = extent == Extent::Suspected && !aftermath.is_over;
        let mut repair = Self::default();
        for (stored, found) in now {
            let (path, seen) = (&stored.0, aftermath.harm.get(stored));
            let is_in = |folders: &[&Path]| folders.iter().any(|it| path.starts_with(it));
            let is_as_left = seen == Some(found);
            let was_emptied = found.is_some_and(|it| it.size == 0)
                && listing.get(path).is_some_and(|it| it.0.size > 0);
            // Git deletes its own files as it works, and an old branch file would hide newer commits.
            let is_gits = is_in(&repositories)
                && !gives_orders(path)
                && !path.iter().any(|it| it == "objects");
            let is_taken = match extent {
                Extent::Named(names) if names.iter().any(|it| path.starts_with(it)) => true,
                Extent::Named(_) => continue,
                _ if is_in(&databases) => continue,
                _ if is_as_left => true,
                _ if suspects && is_gits => continue,
                _ if suspects => found.is_none() || was_emptied || gives_orders(path),
                _ if seen.is_some() => false,
                _ => continue,
            };
            let list = match found {
                _ if !is_taken => &mut repair.spared,
                None => &mut repair.missing,
                Some(_) if is_as_left && aftermath.was_brief => &mut repair.altered,
                Some(_) => {
                    repair.doubtful.push(path.clone());
                    &mut repair.altered
                }
            };
            list.push(path.clone());
        }
        repair
    }

    /// The folders that were this user's, and that a container has given to another.
    pub fn seized<'a>(&'a self, listing: &'a Listing) -> Vec<(&'a Path, Stamp)> {
        let user = rustix::process::geteuid().as_raw();
        let seized = |path: &'a PathBuf| {
            let (kept, now) = (
                listing.get(path)?.0,
                listing.root.0.join(path).symlink_metadata().ok()?,
            );
            let is_seized = user != 0 && kept.uid == user && now.uid() != user;
            (is_seized && kept.is_folder() && now.is_dir()).then_some((path.as_path(), kept))
        };
        self.altered.iter().filter_map(seized).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.altered.is_empty()
    }

    /// More than a person's everyday work explains: most files are gone, or git's or dtool's own are touched.
    pub fn is_grave(&self, listing: &Listing) -> bool {
        let own = |path: &&PathBuf| !is_in_git(path);
        let all = listing
            .files
            .keys()
            .map(|it| &it.0)
            .skip(1)
            .filter(own)
            .count();
        let is_vital = |path: &PathBuf| {
            path.ends_with(".git/HEAD")
                || path.ends_with(".dtool.toml")
                || is_in_git(path) && path.iter().any(|it| it == "hooks")
        };
        self.missing.iter().filter(own).count() * 2 > all
            || self.missing.iter().chain(&self.altered).any(is_vital)
    }
}
