//! Measures volumes.
//!
//! The engine can only measure all of its volumes at once, which is slow. So where dtool can read a
//! volume's directory, it does that first.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use walkdir::WalkDir;

use super::MEASURE_TIMEOUT;
use crate::base::{Error, Result, file_sizes, run_blocking};
use crate::engine::Engine;
use crate::model::Volume;

const MAX_RETRIES: usize = 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Returns the names of those volumes that are not known to be empty.
pub async fn non_empty_volumes<'a>(
    engine: &Engine,
    volumes: impl Iterator<Item = &'a Volume>,
) -> HashSet<String> {
    // The engine counts only bytes. Reading the directory also finds empty files.
    let (mut non_empty, unknown): (Vec<&Volume>, Vec<&Volume>) = volumes
        .partition(|volume| engine.address().is_on_this_machine() && has_visible_file(volume));

    if !unknown.is_empty() {
        let sizes = sizes_from_engine(engine, Instant::now() + MEASURE_TIMEOUT).await;
        for volume in unknown {
            if sizes.get(&volume.name) != Some(&0) {
                non_empty.push(volume);
            }
        }
    }
    non_empty.iter().map(|volume| volume.name.clone()).collect()
}

fn has_visible_file(volume: &Volume) -> bool {
    let mut entries = WalkDir::new(&volume.mountpoint).into_iter().flatten();
    entries.any(|entry| !entry.file_type().is_dir())
}

/// Returns sizes in bytes by volume name. A volume that cannot be measured in time has no entry.
pub async fn sizes_of<'a>(
    engine: &Engine,
    volumes: impl Iterator<Item = &'a Volume>,
) -> HashMap<String, i64> {
    let deadline = Instant::now() + MEASURE_TIMEOUT;
    let volumes: Vec<&Volume> = volumes.collect();

    // If one directory cannot be read, the engine has to measure them all anyway.
    let mut sizes = HashMap::new();
    for volume in &volumes {
        let is_local = engine.address().socket().is_some() && volume.driver == "local";
        if !is_local {
            break;
        }
        let measuring = size_on_disk(volume.mountpoint.clone().into());
        let Ok(Some(size)) = timeout_at(deadline, measuring).await else {
            break;
        };
        sizes.insert(volume.name.clone(), size);
    }

    if sizes.len() < volumes.len() {
        sizes.extend(sizes_from_engine(engine, deadline).await);
    }
    sizes
}

/// Returns the size of the files and symlinks in a directory, as the engine would count it.
///
/// Returns `None` unless all of the directory can be read.
pub async fn size_on_disk(dir: PathBuf) -> Option<i64> {
    let total = run_blocking(move || file_sizes(&dir).sum::<Option<u64>>()).await;
    let bytes = total.ok().flatten()?;
    bytes.try_into().ok()
}

/// Returns the sizes of all volumes by name, or none if the engine fails or misses the deadline.
pub async fn sizes_from_engine(engine: &Engine, deadline: Instant) -> HashMap<String, i64> {
    match timeout_at(deadline, retry_disk_usage(|| engine.volume_sizes())).await {
        Ok(Ok(sizes)) => sizes,
        _ => HashMap::new(),
    }
}

/// Requests a disk usage report, and retries if that fails.
///
/// Older engines make one report at a time and refuse the others. Any engine may fail if an object
/// is removed while it counts.
pub async fn retry_disk_usage<T, F: Future<Output = Result<T>>>(
    request: impl Fn() -> F,
) -> Result<T> {
    for _ in 0..MAX_RETRIES {
        match request().await {
            Err(Error::Failed(_) | Error::NotFound(_)) => tokio::time::sleep(RETRY_PAUSE).await,
            result => return result,
        }
    }
    request().await
}
