//! How much would be lost: the sizes and changed files that a preview shows.

mod image_layers;
mod own_data;

pub use own_data::{has_own_files, is_for_data};

use std::collections::{HashMap, HashSet};

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use walkdir::WalkDir;

use crate::base::{Error, Result, file_sizes, run_blocking, time, truncate};
use crate::effect::{Loss, Omission, Operation};
use crate::engine::Engine;
use crate::model::{Container, FileChange, ObjectKind, PathStat, Volume};

/// A preview must reach the human well within a client's own time limit.
pub const PATIENCE: Duration = Duration::from_secs(8);
const RETRIES: usize = 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const EXAMPLES: usize = 3;
const MAX_LOOKS: usize = 2048;
const LOOKS_AT_ONCE: usize = 16;
/// The endings of files that only say that a program runs.
const MARKERS: [&str; 5] = ["pid", "lock", "lck", "sock", "pidfile"];
const MARKER_BYTES: u64 = 100;
const SCRATCH_FOLDERS: [&str; 4] = ["/run", "/var/run", "/var/lock", "/var/cache"];
const SCRATCH_NAMES: [&str; 8] = [
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    "__pycache__",
    ".cache",
    ".npm",
    "node-compile-cache",
    "hsperfdata_root",
];

/// The files that a container has written, less the empty folders, caches, sockets, PID and lock
/// files that programs make anew.
pub async fn changed_files(engine: &Engine, container: &Container) -> Result<Vec<String>> {
    let mut unexamined = precious(&engine.changes(&container.id).await?, container).into_iter();
    let mut files = Vec::new();
    // Each look is a request, and a few real files settle that there is data.
    for _ in 0..MAX_LOOKS / LOOKS_AT_ONCE {
        let batch = unexamined.by_ref().take(LOOKS_AT_ONCE);
        let examined = engine.for_each_concurrently(batch, |path| async move {
            let is_data = match engine.stat(&container.id, &path).await {
                Ok(stat) => stat.is_some_and(|stat| is_data(&path, stat)),
                Err(_) => true,
            };
            Ok(is_data.then_some(path))
        });
        files.extend(examined.await?.into_iter().flatten());
        if files.len() > EXAMPLES {
            break;
        }
    }
    files.extend(unexamined);
    Ok(files)
}

/// A package manager's lock file is data, and is never this short.
fn is_data(path: &str, stat: PathStat) -> bool {
    let name = path.rsplit(['/', '.']).next().unwrap_or_default();
    let is_marker = MARKERS.iter().any(|it| name.eq_ignore_ascii_case(it))
        && stat.size.is_some_and(|size| size <= MARKER_BYTES);
    !(stat.is_dir() || stat.is_special() || is_marker)
}

/// The names of those volumes that are not known to be empty.
pub async fn hold_data<'a>(
    engine: &Engine,
    volumes: impl Iterator<Item = &'a Volume>,
) -> HashSet<String> {
    // The engine counts bytes, and a look, where one can be had, also finds files without any.
    let shows_a_file = |volume: &&Volume| {
        let mut entries = WalkDir::new(&volume.mountpoint).into_iter().flatten();
        engine.address().is_on_this_machine() && entries.any(|it| !it.file_type().is_dir())
    };
    let (mut full, unsure): (Vec<&Volume>, Vec<&Volume>) = volumes.partition(shows_a_file);
    if !unsure.is_empty() {
        let sizes = volume_sizes(engine, Instant::now() + PATIENCE).await;
        full.extend(unsure.iter().filter(|it| sizes.get(&it.name) != Some(&0)));
    }
    full.into_iter().map(|it| it.name.clone()).collect()
}

/// By name. The engine counts all of its volumes at once, so it is asked only where dtool cannot look.
pub async fn sizes_of<'a>(
    engine: &Engine,
    volumes: impl Iterator<Item = &'a Volume>,
) -> HashMap<String, i64> {
    let (deadline, mut sizes) = (Instant::now() + PATIENCE, HashMap::new());
    let volumes = Vec::from_iter(volumes);
    for volume in &volumes {
        let is_in_sight = engine.address().socket().is_some() && volume.driver == "local";
        let look = timeout_at(deadline, size_on_disk(volume.mountpoint.clone().into()));
        match if is_in_sight {
            look.await.ok().flatten()
        } else {
            None
        } {
            Some(size) => sizes.insert(volume.name.clone(), size),
            None => break,
        };
    }
    if sizes.len() < volumes.len() {
        sizes.extend(volume_sizes(engine, deadline).await);
    }
    sizes
}

/// Of a folder's files and links, as the engine counts it. `None` unless all of it can be seen.
pub async fn size_on_disk(folder: PathBuf) -> Option<i64> {
    let count = move || file_sizes(&folder).sum::<Option<u64>>()?.try_into().ok();
    run_blocking(count).await.ok()?
}

async fn volume_sizes(engine: &Engine, deadline: Instant) -> HashMap<String, i64> {
    let sizes = timeout_at(deadline, in_turn(|| engine.volume_sizes())).await;
    sizes.ok().and_then(Result::ok).unwrap_or_default()
}

/// The changed paths that may be data, as far as their names tell.
pub fn precious(changes: &[FileChange], container: &Container) -> Vec<String> {
    let folders: HashSet<&Path> = changes
        .iter()
        .filter_map(|change| Path::new(&change.path).parent())
        .collect();
    // The engine itself makes mount points and the working folder.
    let is_engines = |path: &Path| {
        container
            .mounts
            .iter()
            .any(|mount| Path::new(&mount.destination).starts_with(path))
            || Path::new(&container.config.working_dir).starts_with(path)
            || path.ends_with("docker-init")
    };
    let is_scratch = |path: &Path| {
        SCRATCH_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder))
            || path
                .iter()
                .any(|part| SCRATCH_NAMES.iter().any(|name| part == *name))
    };
    let written = changes
        .iter()
        .filter(|change| change.kind != FileChange::DELETED)
        .map(|change| Path::new(&change.path));
    let kept =
        written.filter(|path| !folders.contains(path) && !is_engines(path) && !is_scratch(path));
    let mut files: Vec<String> = kept
        .map(|path| path.to_string_lossy().into_owned())
        .collect();
    files.sort();
    files
}

/// Tries a disk usage report a few times: older engines make one at a time and refuse the others,
/// and any engine may fail over an object that goes while it counts.
pub async fn in_turn<T, F: Future<Output = Result<T>>>(report: impl Fn() -> F) -> Result<T> {
    for _ in 0..RETRIES {
        match report().await {
            Err(Error::Failed(_) | Error::NotFound(_)) => tokio::time::sleep(RETRY_PAUSE).await,
            other => return other,
        }
    }
    report().await
}

/// Adds sizes and changed files. What the engine can't tell in time is said to be unknown.
pub async fn measure_losses(engine: &Engine, losses: &mut [Loss]) {
    let deadline = Instant::now() + PATIENCE;
    let has_volumes = losses.iter().any(|it| it.is_volume() && it.size.is_none());
    let sizes = async {
        match has_volumes {
            true => volume_sizes(engine, deadline).await,
            false => HashMap::new(),
        }
    };
    let loses_files = |loss: &Loss| {
        loss.kind == ObjectKind::Container && !matches!(loss.operation, Operation::Signal(_))
    };
    let layers = engine.for_each_concurrently(
        losses.iter().filter(|loss| loses_files(loss)),
        |loss| async {
            Ok(timeout_at(deadline, layer(engine, &loss.id))
                .await
                .ok()
                .and_then(Result::ok))
        },
    );
    let freed = timeout_at(deadline, image_layers::freed(engine, losses));
    let (sizes, layers, freed) = tokio::join!(sizes, layers, freed);
    let mut freed = freed.ok().and_then(Result::ok).unwrap_or_default();
    let mut layers = layers.unwrap_or_default().into_iter();
    for loss in losses.iter_mut() {
        if loss.is_volume() {
            loss.size = loss.size.or(sizes.get(&loss.id).copied());
            loss.notes
                .extend(loss.size.is_none().then(|| "size unknown".into()));
        } else if loss.kind == ObjectKind::Image {
            loss.size = freed.remove(&loss.id);
        } else if loses_files(loss) {
            describe_layer(loss, layers.next().flatten());
        }
    }
    // A volume is told from its replacement by a time in whole seconds, so that second must be over.
    let is_new = |loss: &Loss| time::seconds(&loss.created) >= Some(time::now());
    if losses.iter().any(is_new) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// One of the losses that were shown as empty, if it was found to hold data by the time of the yes.
pub async fn filled(engine: &Engine, mut shown_empty: Vec<Loss>) -> Option<Loss> {
    shown_empty.retain(|loss| loss.is_volume() || loss.kind == ObjectKind::Container);
    shown_empty.iter_mut().for_each(|loss| loss.size = None);
    measure_losses(engine, &mut shown_empty).await;
    (shown_empty.into_iter()).find(|loss| !loss.is_empty() && loss.size.is_some())
}

async fn layer(engine: &Engine, id: &str) -> Result<(Vec<String>, Option<i64>)> {
    let files = changed_files(engine, &engine.container(id).await?).await?;
    let size = if files.is_empty() {
        None
    } else {
        // The engine leaves out a size of zero, and `None` would pass for no answer.
        Some(engine.layer_size(id).await?.unwrap_or(0))
    };
    Ok((files, size))
}

fn describe_layer(loss: &mut Loss, layer: Option<(Vec<String>, Option<i64>)>) {
    let fact = match layer {
        Some((files, _)) if files.is_empty() => return,
        Some((files, size)) => {
            loss.size = size;
            if let Some(recovery) = &mut loss.recovery {
                recovery.omit(Omission::FileMetadata);
            }
            let examples: Vec<_> = files
                .iter()
                .take(EXAMPLES)
                .map(|path| truncate(path, 80))
                .collect();
            let more = if files.len() > EXAMPLES { " …" } else { "" };
            format!(
                "{} changed file(s): {}{more}",
                files.len(),
                examples.join(" ")
            )
        }
        None => "may have changed files; the engine did not say in time".into(),
    };
    loss.holds_data = true;
    loss.notes.push(fact);
}
