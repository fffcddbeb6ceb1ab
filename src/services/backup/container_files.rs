//! What a container has of its own: the files that it changed, and the end of its log.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::create::BackupWriter;
use crate::base::{Error, Result, optional, run_blocking};
use crate::engine::{Engine, LogSource, Query};
use crate::model::{Container, FileChange};
use crate::services::sizing::precious;
use crate::trash::{GzipWriter, TarMember, TrashItem, each_member, write_durably};

/// The user has said yes by now, and a slow engine must not void that.
const DIFF_PATIENCE: Duration = Duration::from_mins(3);
const LOG_LINES: usize = 1000;
const LOG_BYTES: usize = 256 << 10;
/// Each request takes the engine a while, so past this many, whole folders are fetched and sifted.
const MAX_REQUESTS: usize = 12;

/// What else is known of a container once its files are copied.
#[derive(Default)]
pub struct Copied {
    /// How many files of its image it has deleted.
    pub deleted: usize,
    /// Whether one of the files is more than a cache or a PID file.
    pub has_own_files: bool,
}

pub async fn keep(
    packing: &BackupWriter<'_>,
    article: &TrashItem,
    container: &Container,
) -> Result<Copied> {
    let engine = packing.call.engine;
    let diff = engine.changes_within(DIFF_PATIENCE, &container.id);
    let diff = packing.call.caller.cancel.run_until_cancelled(diff);
    let (changes, log) = tokio::join!(diff, log_end(engine, container));
    let changes = changes.ok_or(Error::failed("cancelled"))?;
    let changes = optional(changes)?.unwrap_or_default();
    if !log.is_empty() {
        let file = packing.backup.log(article);
        run_blocking(move || write_durably(&file, log.as_bytes()))
            .await?
            .map_err(Error::failed)?;
    }
    let (sources, wanted) = sources(&changes, container);
    let deletions = changes
        .iter()
        .filter(|change| change.kind == FileChange::DELETED);
    let mut copied = Copied {
        deleted: deletions.count(),
        has_own_files: false,
    };
    // There, all that is new is the engine's own, and it would take none of it back.
    if sources.is_empty() || container.host_config.readonly_rootfs {
        return Ok(copied);
    }
    let sieve = || Sieve::new(packing, article, wanted.clone());
    let files = match copy_by_path(engine, container, &sources, sieve()?).await {
        // The engine hands out no single path while one of the container's mounts cannot be set up.
        Err(Error::Failed(_)) => {
            let all = engine.export(&container.id).await?;
            sieve()?.add(all, "/".into()).await?.finish().await?.files
        }
        files => files?,
    };
    let precious = precious(&changes, container);
    copied.has_own_files = precious.iter().any(|path| files.contains(Path::new(path)));
    Ok(copied)
}

/// Returns the paths of the regular files that it copied.
async fn copy_by_path(
    engine: &Engine,
    container: &Container,
    sources: &BTreeSet<PathBuf>,
    mut sieve: Sieve,
) -> Result<HashSet<PathBuf>> {
    for source in sources {
        // What has vanished since, or is a socket, is found out below.
        let part = match engine
            .download(&container.id, &source.to_string_lossy())
            .await
        {
            Err(Error::NotFound(_) | Error::Failed(_)) => continue,
            part => part?,
        };
        sieve = sieve
            .add(part, source.parent().unwrap_or(source).into())
            .await?;
    }
    let tally = sieve.finish().await?;
    let was_fetched = |path: &&PathBuf| sources.iter().any(|source| path.starts_with(source));
    for path in tally.wanted.iter().filter(was_fetched) {
        let stat = engine.stat(&container.id, &path.to_string_lossy()).await?;
        if stat.is_some_and(|stat| !stat.is_special()) {
            return Err(Error::Failed(format!(
                "the engine left out {}",
                path.display()
            )));
        }
    }
    Ok(tally.files)
}

/// Empty where the log driver gives none back.
async fn log_end(engine: &Engine, container: &Container) -> String {
    let (mut lines, mut bytes) = (VecDeque::new(), 0);
    let (source, query) = (
        LogSource::container(container),
        Query::default().with("tail", LOG_LINES),
    );
    let _ = engine
        .logs(&source, &query, None, &mut |line| {
            let line = format!(
                "{} {}\n",
                line.time,
                crate::base::byte_prefix(line.text.trim_end(), LOG_BYTES / 2)
            );
            bytes += line.len();
            lines.push_back(line);
            while bytes > LOG_BYTES
                && let Some(oldest) = lines.pop_front()
            {
                bytes -= oldest.len();
            }
            ControlFlow::Continue(())
        })
        .await;
    lines.into_iter().collect()
}

/// The paths to fetch, and the changed ones. None of the first leads into a mount.
fn sources(changes: &[FileChange], container: &Container) -> (BTreeSet<PathBuf>, HashSet<PathBuf>) {
    let mounts = container
        .mounts
        .iter()
        .map(|it| &it.destination)
        .chain(container.host_config.tmpfs.keys());
    let init = changes
        .iter()
        .map(|it| &it.path)
        .filter(|it| it.ends_with("/docker-init"));
    let mounts = Vec::from_iter(mounts.chain(init).map(Path::new));
    let is_fetchable = |path: &Path| {
        path.parent().is_some()
            && !mounts
                .iter()
                .any(|it| it.starts_with(path) || path.starts_with(it))
    };
    let parents =
        HashSet::<&Path>::from_iter(changes.iter().filter_map(|it| Path::new(&it.path).parent()));
    let own = changes
        .iter()
        .filter(|it| it.kind != FileChange::DELETED && is_fetchable(it.path.as_ref()));
    // A folder counts as modified for what has changed within it.
    let news = own
        .clone()
        .filter(|it| it.kind == FileChange::ADDED || !parents.contains(Path::new(&it.path)));
    let mut sources = topmost(news.map(|it| PathBuf::from(&it.path)).collect());
    let deepest = sources
        .iter()
        .map(|it| it.iter().count())
        .max()
        .unwrap_or(0);
    for depth in (0..=deepest).rev() {
        if sources.len() <= MAX_REQUESTS {
            break;
        }
        let raised = |path: &PathBuf| {
            let parent = path
                .parent()
                .filter(|it| path.iter().count() == depth && is_fetchable(it));
            parent.unwrap_or(path).to_owned()
        };
        sources = topmost(sources.iter().map(raised).collect());
    }
    (sources, own.map(|it| PathBuf::from(&it.path)).collect())
}

fn topmost(paths: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_top = |path: &&PathBuf| !path.ancestors().skip(1).any(|it| paths.contains(it));
    paths.iter().filter(is_top).cloned().collect()
}

/// Makes one archive of the wanted entries of several, under their paths from `/`.
struct Sieve {
    tar: tar::Builder<GzipWriter>,
    tally: Tally,
}

struct Tally {
    /// Not met so far.
    wanted: HashSet<PathBuf>,
    /// The regular files that were copied.
    files: HashSet<PathBuf>,
}

impl Sieve {
    fn new(
        packing: &BackupWriter<'_>,
        article: &TrashItem,
        wanted: HashSet<PathBuf>,
    ) -> Result<Self> {
        let packer = GzipWriter::create(&packing.backup.content(article), packing.progress.clone());
        Ok(Self {
            tar: tar::Builder::new(packer.map_err(Error::failed)?),
            tally: Tally {
                wanted,
                files: HashSet::new(),
            },
        })
    }

    /// `part` is an archive of something in `folder`.
    async fn add(
        mut self,
        part: impl AsyncRead + Send + Unpin + 'static,
        folder: PathBuf,
    ) -> Result<Self> {
        let part = io::BufReader::with_capacity(64 << 10, SyncIoBridge::new(part));
        let work = move || {
            each_member(part, |member, content| self.take(member, content, &folder))?;
            io::Result::Ok(self)
        };
        run_blocking(work).await?.map_err(Error::failed)
    }

    fn take(
        &mut self,
        mut member: TarMember,
        content: &mut dyn Read,
        folder: &Path,
    ) -> io::Result<()> {
        let from_top = |path: &Path| PathBuf::from_iter(folder.join(path).iter().skip(1));
        // The engine's list has each byte that is no text replaced.
        let listed = PathBuf::from(&*folder.join(&member.path).to_string_lossy());
        if !self.tally.wanted.remove(&listed) {
            return Ok(());
        }
        let kind = member.header.entry_type();
        if kind.is_file() {
            self.tally.files.insert(listed);
        } else if kind.is_hard_link() {
            member.target = from_top(&member.target);
        }
        member.path = from_top(&member.path);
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
    fn many_changes_take_few_requests_and_none_enters_a_mount() {
        let change = |kind, path: &str| FileChange {
            path: path.into(),
            kind,
        };
        let mut changes = vec![
            change(1, "/app"),
            change(1, "/app/data"),
            change(1, "/app/notes"),
            change(0, "/lib"),
            change(0, "/lib/py"),
            change(2, "/gone"),
        ];
        for n in 0..50 {
            changes.extend([
                change(0, &format!("/lib/py/{n}")),
                change(1, &format!("/lib/py/{n}/cache")),
            ]);
        }
        let mounts = vec![Mount {
            destination: "/app/data".into(),
            ..Mount::default()
        }];
        let (sources, wanted) = sources(
            &changes,
            &Container {
                mounts,
                ..Container::default()
            },
        );
        assert_eq!(sources, ["/app/notes", "/lib/py"].map(PathBuf::from).into());
        assert!(
            wanted.contains(Path::new("/lib/py/7/cache")) && !wanted.contains(Path::new("/gone"))
        );
    }
}
