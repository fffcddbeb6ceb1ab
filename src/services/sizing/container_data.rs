//! Tells which of a container's files and mounts hold data that nothing would recreate.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::{Error, Json, Result};
use crate::engine::{Engine, Project};
use crate::model::{Container, FileChange, Mount, PathStat, is_generated_name};

/// How many changed files a preview names.
pub const MAX_EXAMPLE_FILES: usize = 3;
/// How many paths of one container are examined, with one request each.
const MAX_STATS: usize = 2048;
const STATS_PER_BATCH: usize = 16;

/// The extensions of files that only show that a program is running.
const MARKER_EXTENSIONS: [&str; 5] = ["pid", "lock", "lck", "sock", "pidfile"];
/// A package manager's lock file is data, and is never this short.
const MAX_MARKER_BYTES: u64 = 100;

const SCRATCH_DIRS: [&str; 4] = ["/run", "/var/run", "/var/lock", "/var/cache"];
/// The names of cache directories, wherever they are.
const CACHE_DIR_NAMES: [&str; 8] = [
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    "__pycache__",
    ".cache",
    ".npm",
    "node-compile-cache",
    "hsperfdata_root",
];
/// An anonymous volume on such a directory only keeps a bind mount from hiding what the image
/// installed there.
const DEPENDENCY_DIR_NAMES: [&str; 6] = [
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".next",
    ".cache",
];

/// Whether a mount is a volume in which the container stores data.
pub fn is_data_volume(mount: &Mount) -> bool {
    let only_shields_dependencies = is_generated_name(&mount.name) && holds_dependencies(mount);
    mount.r#type == "volume" && mount.writable && !only_shields_dependencies
}

/// Whether a mount is at a directory of installed packages or of a cache.
pub fn holds_dependencies(mount: &Mount) -> bool {
    let path = Path::new(&mount.destination);
    DEPENDENCY_DIR_NAMES.iter().any(|name| path.ends_with(name))
}

/// Whether the container has written files that a replacement would lack.
///
/// If the engine cannot tell, the answer is yes, unless the container is gone.
pub async fn has_own_files(
    engine: &Engine,
    project: Option<&Project>,
    container: &Container,
) -> Result<bool> {
    let copied = match (project, container.config.labels.service()) {
        (Some(project), Some(service)) => files_copied_by_compose(project, service),
        _ => Vec::new(),
    };
    match changed_files(engine, container).await {
        Ok(files) => Ok(files.iter().any(|file| !copied.contains(&file.into()))),
        Err(Error::NotFound(_)) => Ok(false),
        Err(_) => Ok(true),
    }
}

/// Compose copies some configs and secrets into a container, and does so again for its replacement.
fn files_copied_by_compose(project: &Project, service: &str) -> Vec<PathBuf> {
    let service = project.service(service);
    let entries = service["configs"].items().chain(service["secrets"].items());
    entries
        .map(|entry| entry.get("target").unwrap_or(&entry["source"]))
        .map(|target| Path::new("/").join(target.text()))
        .collect()
}

/// Returns the files that a container has written, without what programs recreate: empty
/// directories, caches, sockets, PID files and lock files.
///
/// Examining a path takes a request, and a few real files settle that there is data. So once those
/// are found, the remaining paths are returned unexamined.
pub async fn changed_files(engine: &Engine, container: &Container) -> Result<Vec<String>> {
    let changes = engine.changes(&container.id).await?;
    let mut unexamined = possible_data_files(&changes, container).into_iter();

    let mut files = Vec::new();
    for _ in 0..MAX_STATS / STATS_PER_BATCH {
        let batch = unexamined.by_ref().take(STATS_PER_BATCH);
        let examined = engine.for_each_concurrently(batch, |path| async move {
            let is_data = match engine.stat(&container.id, &path).await {
                Ok(stat) => stat.is_some_and(|stat| is_data_file(&path, stat)),
                Err(_) => true,
            };
            Ok(is_data.then_some(path))
        });
        files.extend(examined.await?.into_iter().flatten());
        if files.len() > MAX_EXAMPLE_FILES {
            break;
        }
    }

    files.extend(unexamined);
    Ok(files)
}

fn is_data_file(path: &str, stat: PathStat) -> bool {
    let extension = path.rsplit(['/', '.']).next().unwrap_or_default();
    let has_marker_name = MARKER_EXTENSIONS
        .iter()
        .any(|marker| extension.eq_ignore_ascii_case(marker));
    let is_marker = has_marker_name && stat.size.is_some_and(|size| size <= MAX_MARKER_BYTES);
    !stat.is_dir() && !stat.is_special() && !is_marker
}

/// Returns the added and modified paths that may be data, judging by their names alone. They are sorted.
pub fn possible_data_files(changes: &[FileChange], container: &Container) -> Vec<String> {
    let parent_dirs: HashSet<&Path> = changes
        .iter()
        .filter_map(|change| Path::new(&change.path).parent())
        .collect();
    let may_be_data = |path: &Path| {
        !parent_dirs.contains(path) && !is_created_by_engine(path, container) && !is_scratch(path)
    };

    let mut paths: Vec<String> = changes
        .iter()
        .filter(|change| change.kind != FileChange::DELETED && may_be_data(Path::new(&change.path)))
        .map(|change| change.path.clone())
        .collect();
    paths.sort();
    paths
}

/// The engine itself creates the mount points, the working directory and the binary of `--init`.
fn is_created_by_engine(path: &Path, container: &Container) -> bool {
    let mut mounts = container.mounts.iter();
    mounts.any(|mount| Path::new(&mount.destination).starts_with(path))
        || Path::new(&container.config.working_dir).starts_with(path)
        || path.ends_with("docker-init")
}

fn is_scratch(path: &Path) -> bool {
    let mut components = path.iter();
    SCRATCH_DIRS.iter().any(|dir| path.starts_with(dir))
        || components.any(|component| CACHE_DIR_NAMES.iter().any(|name| component == *name))
}
