//! Works out how much space the removal of images frees. Images share layers, so their sizes do not
//! add up.

use std::collections::{HashMap, HashSet};

use crate::base::{Result, sha256};
use crate::effect::Loss;
use crate::engine::{Engine, Query};
use crate::model::{HistoryEntry, ObjectKind, tagged_names};

/// Returns the bytes that each removed image frees, by image ID.
///
/// A shared layer is counted once, and not at all if a remaining image has it.
pub async fn freed_bytes(engine: &Engine, losses: &[Loss]) -> Result<HashMap<String, i64>> {
    let removed: HashSet<&str> = losses
        .iter()
        .filter(|loss| loss.kind == ObjectKind::Image && !loss.only_untags(losses))
        .map(|loss| loss.id.as_str())
        .collect();
    if removed.is_empty() {
        return Ok(HashMap::new());
    }

    // An untagged parent image is removed or kept together with its children.
    let mut images = engine.images(&Query::all()).await?;
    let parents: HashSet<String> = images.iter().map(|image| image.parent_id.clone()).collect();
    images.retain(|image| {
        !parents.contains(&image.id) || tagged_names(&image.repo_tags).next().is_some()
    });

    // A layer counts for the first image that has it. So the remaining images come first, and a
    // base image comes before those that are built on it.
    images.sort_by_key(|image| {
        let is_removed = removed.contains(image.id.as_str());
        (is_removed, image.size, image.created)
    });
    let histories = engine
        .for_each_concurrently(&images, |image| engine.history(&image.id))
        .await?;

    let mut counted_layers = HashSet::new();
    let mut freed = HashMap::new();
    for (image, history) in images.into_iter().zip(histories) {
        let bytes = count_new_layers(&history, &mut counted_layers);
        if removed.contains(image.id.as_str()) {
            freed.insert(image.id, bytes);
        }
    }
    Ok(freed)
}

/// Returns the size of the image's layers that are not yet in `counted`, and adds them to it.
///
/// A history has no layer digests. Two images share a layer if their histories are the same up to
/// that layer, so a layer's key is a hash of all entries up to it.
fn count_new_layers(history: &[HistoryEntry], counted: &mut HashSet<String>) -> i64 {
    let mut key = String::new();
    let mut bytes = 0;
    for layer in history.iter().rev().filter(|layer| layer.size > 0) {
        let HistoryEntry { created, size, .. } = layer;
        key = sha256(&format!("{key} {created} {size} {}", layer.created_by));
        if counted.insert(key.clone()) {
            bytes += size;
        }
    }
    bytes
}
