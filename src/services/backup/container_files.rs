//! Backs up a container's writable layer and the end of its log.
//!
//! `docker diff` lists the changed paths. Those are downloaded with a few requests, each of which
//! may also return unchanged files, and the changed ones are filtered into a single archive.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::writer::BackupWriter;
use crate::base::{Error, Result, byte_prefix, none_if_not_found, run_blocking};
use crate::engine::{Engine, LogSource, Query};
use crate::model::{Container, FileChange};
use crate::services::sizing::possible_data_files;
use crate::trash::{GzipWriter, TarMember, TrashItem, each_member, write_durably};

/// This is generous because the step is already approved, and a slow engine must not void that.
const DIFF_TIMEOUT: Duration = Duration::from_mins(3);
const MAX_LOG_LINES: usize = 1000;
const MAX_LOG_BYTES: usize = 256 << 10;
/// Each download takes the engine a while. Beyond this many, parent directories are downloaded.
const MAX_DOWNLOADS: usize = 12;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// What was found out about a container while its files were copied.
pub(super) struct ContainerReport {
    /// How many files of its image it has deleted.
    pub deleted_image_files: usize,
    /// One of the copied files is more than a cache or a PID file.
    pub has_own_files: bool,
}

/// Writes the container's log file and its archive, each only if it has something to hold.
pub(super) async fn back_up(
    writer: &BackupWriter<'_>,
    item: &TrashItem,
    container: &Container,
) -> Result<ContainerReport> {
    let engine = writer.ctx.engine;
    let diff = engine.changes_within(DIFF_TIMEOUT, &container.id);
    let diff = writer.ctx.caller.cancel.run_until_cancelled(diff);
    let (changes, log) = tokio::join!(diff, log_tail(engine, container));
    let changes = changes.ok_or(Error::failed("cancelled"))?;
    let changes = none_if_not_found(changes)?.unwrap_or_default();

    if !log.is_empty() {
        let file = writer.backup.log(item);
        run_blocking(move || write_durably(&file, log.as_bytes()))
            .await?
            .map_err(Error::failed)?;
    }

    let deletions = changes
        .iter()
        .filter(|change| change.kind == FileChange::DELETED);
    let mut report = ContainerReport {
        deleted_image_files: deletions.count(),
        has_own_files: false,
    };
    let downloads = Downloads::plan(&changes, container);
    // On a read-only root, all changes are the engine's own, and it would refuse to restore them.
    if downloads.paths.is_empty() || container.host_config.readonly_rootfs {
        return Ok(report);
    }

    let copied_files = copy_changed_files(writer, item, container, &downloads).await?;
    report.has_own_files = possible_data_files(&changes, container)
        .iter()
        .any(|path| copied_files.contains(Path::new(path)));
    Ok(report)
}

/// Writes the archive, and returns the paths of the regular files in it.
async fn copy_changed_files(
    writer: &BackupWriter<'_>,
    item: &TrashItem,
    container: &Container,
    downloads: &Downloads,
) -> Result<HashSet<PathBuf>> {
    let engine = writer.ctx.engine;
    let new_archive = || FilteredArchive::create(writer, item, downloads.wanted.clone());
    match download_paths(engine, container, &downloads.paths, new_archive()?).await {
        // The engine serves no single path while one of the container's mounts cannot be set up.
        Err(Error::Failed(_)) => {
            let export = engine.export(&container.id).await?;
            let archive = new_archive()?.add(export, "/".into()).await?;
            Ok(archive.finish().await?.copied_files)
        }
        result => result,
    }
}

/// Downloads each path into the archive, and returns the paths of the regular files in it.
///
/// Fails if a wanted file was not downloaded although it still exists.
async fn download_paths(
    engine: &Engine,
    container: &Container,
    paths: &BTreeSet<PathBuf>,
    mut archive: FilteredArchive,
) -> Result<HashSet<PathBuf>> {
    for path in paths {
        let download = match engine
            .download(&container.id, &path.to_string_lossy())
            .await
        {
            // The path may be gone by now, or be a socket. That is checked below.
            Err(Error::NotFound(_) | Error::Failed(_)) => continue,
            result => result?,
        };
        let parent = path.parent().unwrap_or(path);
        archive = archive.add(download, parent.into()).await?;
    }
    let tally = archive.finish().await?;

    for missing in &tally.not_yet_seen {
        let was_requested = paths.iter().any(|path| missing.starts_with(path));
        if !was_requested {
            continue;
        }
        let stat = engine
            .stat(&container.id, &missing.to_string_lossy())
            .await?;
        if stat.is_some_and(|stat| !stat.is_special()) {
            return Err(Error::Failed(format!(
                "the engine left out {}",
                missing.display()
            )));
        }
    }
    Ok(tally.copied_files)
}

/// Returns the last log lines with their timestamps, or nothing if the log driver cannot be read.
async fn log_tail(engine: &Engine, container: &Container) -> String {
    let source = LogSource::container(container);
    let query = Query::default().with("tail", MAX_LOG_LINES);
    let mut lines = VecDeque::new();
    let mut bytes = 0;
    let _ = engine
        .logs(&source, &query, None, &mut |line| {
            let text = byte_prefix(line.text.trim_end(), MAX_LOG_BYTES / 2);
            let line = format!("{} {text}\n", line.time);
            bytes += line.len();
            lines.push_back(line);
            while bytes > MAX_LOG_BYTES
                && let Some(oldest) = lines.pop_front()
            {
                bytes -= oldest.len();
            }
            ControlFlow::Continue(())
        })
        .await;
    lines.into_iter().collect()
}

/// What to download from a container.
struct Downloads {
    /// The paths to request. None of them is in a mount or contains one.
    paths: BTreeSet<PathBuf>,
    /// The changed paths, which go into the archive.
    wanted: HashSet<PathBuf>,
}

impl Downloads {
    fn plan(changes: &[FileChange], container: &Container) -> Self {
        let mount_points = mount_points(changes, container);
        let can_download = |path: &Path| {
            let overlaps = |mount: &&Path| mount.starts_with(path) || path.starts_with(mount);
            path.parent().is_some() && !mount_points.iter().any(overlaps)
        };
        let parents: HashSet<&Path> = changes
            .iter()
            .filter_map(|change| Path::new(&change.path).parent())
            .collect();

        let mut wanted = HashSet::new();
        let mut paths = BTreeSet::new();
        for change in changes {
            let path = Path::new(&change.path);
            if change.kind == FileChange::DELETED || !can_download(path) {
                continue;
            }
            wanted.insert(path.to_owned());
            // A directory is listed as modified when anything in it is, and need not be requested.
            if change.kind == FileChange::ADDED || !parents.contains(path) {
                paths.insert(path.to_owned());
            }
        }
        Self {
            paths: merge_into_parents(paths, can_download),
            wanted,
        }
    }
}

/// Returns a container's mount points, including the `docker-init` binary that `--init` mounts.
fn mount_points<'a>(changes: &'a [FileChange], container: &'a Container) -> Vec<&'a Path> {
    let mounts = container.mounts.iter().map(|mount| &mount.destination);
    let tmpfs = container.host_config.tmpfs.keys();
    let changed_paths = changes.iter().map(|change| &change.path);
    let init = changed_paths.filter(|path| path.ends_with("/docker-init"));
    mounts.chain(tmpfs).chain(init).map(Path::new).collect()
}

/// Replaces the deepest paths with their parents, until at most [`MAX_DOWNLOADS`] are left or no
/// more parents can be downloaded.
fn merge_into_parents(
    paths: BTreeSet<PathBuf>,
    can_download: impl Fn(&Path) -> bool,
) -> BTreeSet<PathBuf> {
    let depth_of = |path: &PathBuf| path.iter().count();
    let mut paths = without_nested(&paths);
    let max_depth = paths.iter().map(depth_of).max().unwrap_or(0);
    for depth in (0..=max_depth).rev() {
        if paths.len() <= MAX_DOWNLOADS {
            break;
        }
        let merged = paths.iter().map(|path| match path.parent() {
            Some(parent) if depth_of(path) == depth && can_download(parent) => parent.to_owned(),
            _ => path.clone(),
        });
        paths = without_nested(&merged.collect());
    }
    paths
}

/// Returns the paths that are not below another of them.
fn without_nested(paths: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_nested = |path: &Path| path.ancestors().skip(1).any(|above| paths.contains(above));
    paths
        .iter()
        .filter(|path| !is_nested(path))
        .cloned()
        .collect()
}

/// Builds one archive from the wanted members of several, under their paths relative to `/`.
struct FilteredArchive {
    tar: tar::Builder<GzipWriter>,
    tally: Tally,
}

struct Tally {
    /// The wanted paths that are not in the archive so far.
    not_yet_seen: HashSet<PathBuf>,
    /// The regular files in the archive.
    copied_files: HashSet<PathBuf>,
}

impl FilteredArchive {
    fn create(
        writer: &BackupWriter<'_>,
        item: &TrashItem,
        wanted: HashSet<PathBuf>,
    ) -> Result<Self> {
        let file = writer.backup.content(item);
        let gzip = GzipWriter::create(&file, writer.progress.clone()).map_err(Error::failed)?;
        Ok(Self {
            tar: tar::Builder::new(gzip),
            tally: Tally {
                not_yet_seen: wanted,
                copied_files: HashSet::new(),
            },
        })
    }

    /// Adds the wanted members of `source`, an archive whose paths are relative to `base_dir`.
    async fn add(
        mut self,
        source: impl AsyncRead + Send + Unpin + 'static,
        base_dir: PathBuf,
    ) -> Result<Self> {
        let source = io::BufReader::with_capacity(READ_BUFFER_BYTES, SyncIoBridge::new(source));
        let filter = move || {
            each_member(source, |member, content| {
                self.add_if_wanted(member, content, &base_dir)
            })?;
            io::Result::Ok(self)
        };
        run_blocking(filter).await?.map_err(Error::failed)
    }

    fn add_if_wanted(
        &mut self,
        mut member: TarMember,
        content: &mut dyn Read,
        base_dir: &Path,
    ) -> io::Result<()> {
        // In the engine's diff, bytes that are not UTF-8 are replaced.
        let path_in_diff = PathBuf::from(&*base_dir.join(&member.path).to_string_lossy());
        if !self.tally.not_yet_seen.remove(&path_in_diff) {
            return Ok(());
        }

        let relative_to_root = |path: &Path| base_dir.join(path).iter().skip(1).collect();
        let entry_type = member.header.entry_type();
        if entry_type.is_file() {
            self.tally.copied_files.insert(path_in_diff);
        } else if entry_type.is_hard_link() {
            member.target = relative_to_root(&member.target);
        }
        member.path = relative_to_root(&member.path);
        member.append_to(&mut self.tar, content)
    }

    async fn finish(self) -> Result<Tally> {
        let Self { tar, tally } = self;
        run_blocking(move || tar.into_inner()?.flush())
            .await?
            .map_err(Error::failed)?;
        Ok(tally)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Mount;

    #[test]
    fn many_changes_take_few_downloads_and_none_enters_a_mount() {
        const MODIFIED: u8 = 0;
        let change = |kind, path: &str| FileChange {
            path: path.into(),
            kind,
        };
        let mut changes = vec![
            change(FileChange::ADDED, "/app"),
            change(FileChange::ADDED, "/app/data"),
            change(FileChange::ADDED, "/app/notes"),
            change(MODIFIED, "/lib"),
            change(MODIFIED, "/lib/py"),
            change(FileChange::DELETED, "/gone"),
        ];
        for n in 0..50 {
            changes.push(change(MODIFIED, &format!("/lib/py/{n}")));
            changes.push(change(FileChange::ADDED, &format!("/lib/py/{n}/cache")));
        }
        let container = Container {
            mounts: vec![Mount {
                destination: "/app/data".into(),
                ..Mount::default()
            }],
            ..Container::default()
        };

        let Downloads { paths, wanted } = Downloads::plan(&changes, &container);
        assert_eq!(paths, ["/app/notes", "/lib/py"].map(PathBuf::from).into());
        assert!(wanted.contains(Path::new("/lib/py/7/cache")));
        assert!(!wanted.contains(Path::new("/gone")));
    }
}
