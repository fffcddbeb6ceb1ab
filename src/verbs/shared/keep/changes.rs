//! What a container has of its own: the files that it changed, and the end of its log.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use tokio_util::io::SyncIoBridge;

use super::copy::Packing;
use crate::base::{Error, Result, aside, found};
use crate::effect::{Change, Container};
use crate::engine::{Engine, LogSource, Query};
use crate::trash::{Article, Packer, each_member, write_durably};

const LOG_LINES: usize = 1000;
const LOG_BYTES: usize = 256 << 10;
/// Each request takes the engine a while, so past this many, whole folders are fetched and sifted.
const MAX_REQUESTS: usize = 12;

/// Returns how many files of its image it has deleted.
pub async fn keep(
    packing: &Packing<'_>,
    article: &Article,
    container: &Container,
) -> Result<usize> {
    let (engine, id) = (packing.call.engine, &container.id);
    let (changes, log) = tokio::join!(engine.changes(id), log_end(engine, container));
    let (changes, file) = (
        found(changes)?.unwrap_or_default(),
        packing.bundle.log(article),
    );
    if !log.is_empty() {
        aside(move || write_durably(&file, log.as_bytes()))
            .await?
            .map_err(Error::failed)?;
    }
    let (sources, mut wanted) = sources(&changes, container);
    let deleted = changes
        .iter()
        .filter(|it| it.kind == Change::DELETED)
        .count();
    // There, all that is new is the engine's own, and it would take none of it back.
    if sources.is_empty() || container.host_config.readonly_rootfs {
        return Ok(deleted);
    }
    let packer = Packer::create(&packing.bundle.content(article), packing.meter.clone());
    let mut tar = tar::Builder::new(packer.map_err(Error::failed)?);
    for source in &sources {
        // What has vanished since, or is a socket, is found out below.
        let part = match engine.download(id, &source.to_string_lossy()).await {
            Err(Error::NotFound(_) | Error::Failed(_)) => continue,
            part => SyncIoBridge::new(part?),
        };
        let folder = source.parent().unwrap_or(source).to_owned();
        let sifted =
            aside(move || sift(part, &folder, &mut wanted, &mut tar).map(|()| (wanted, tar)));
        (wanted, tar) = sifted.await?.map_err(Error::failed)?;
    }
    aside(move || tar.into_inner()?.flush())
        .await?
        .map_err(Error::failed)?;
    for path in wanted
        .iter()
        .filter(|path| sources.iter().any(|it| path.starts_with(it)))
    {
        let stat = engine.stat(id, &path.to_string_lossy()).await?;
        if stat.is_some_and(|it| !it.is_special()) {
            return Err(Error::Failed(format!(
                "the engine left out {}",
                path.display()
            )));
        }
    }
    Ok(deleted)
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
                crate::base::prefix(line.text.trim_end(), LOG_BYTES / 2)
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
fn sources(changes: &[Change], container: &Container) -> (BTreeSet<PathBuf>, HashSet<PathBuf>) {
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
        .filter(|it| it.kind != Change::DELETED && is_fetchable(it.path.as_ref()));
    // A folder counts as modified for what has changed within it.
    let news = own
        .clone()
        .filter(|it| it.kind == Change::ADDED || !parents.contains(Path::new(&it.path)));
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

/// Copies the `wanted` entries of an archive of something in `folder`, under their paths from `/`, and strikes them off.
fn sift(
    part: impl Read,
    folder: &Path,
    wanted: &mut HashSet<PathBuf>,
    tar: &mut tar::Builder<Packer>,
) -> io::Result<()> {
    let from_top = |path: &Path| PathBuf::from_iter(folder.join(path).iter().skip(1));
    each_member(
        io::BufReader::with_capacity(64 << 10, part),
        |mut member, content| {
            // The engine's list has each byte that is no text replaced.
            if !wanted.remove(Path::new(&*folder.join(&member.path).to_string_lossy())) {
                return Ok(());
            }
            member.path = from_top(&member.path);
            if member.header.entry_type().is_hard_link() {
                member.target = from_top(&member.target);
            }
            member.append_to(tar, content)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effect::Mount;

    #[test]
    fn many_changes_take_few_requests_and_none_enters_a_mount() {
        let change = |kind, path: &str| Change {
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
