//! How much room the removal of images frees. They share layers, so their sizes do not add up.

use std::collections::{HashMap, HashSet};

use crate::base::{Result, sha256};
use crate::effect::Loss;
use crate::engine::{Engine, Query};
use crate::model::{HistoryEntry, ObjectKind, tagged_names};

/// The bytes that go with each image, by its ID. A layer that several share is counted once,
/// and not at all if an image that stays has it.
pub async fn freed(engine: &Engine, losses: &[Loss]) -> Result<HashMap<String, i64>> {
    let doomed: HashSet<&str> = losses
        .iter()
        .filter(|loss| loss.kind == ObjectKind::Image && !loss.only_untags(losses))
        .map(|loss| loss.id.as_str())
        .collect();
    if doomed.is_empty() {
        return Ok(HashMap::new());
    }
    let mut images = engine.images(&Query::all()).await?;
    let parents: HashSet<String> = images.iter().map(|it| it.parent_id.clone()).collect();
    // A parent without a name goes or stays with its children.
    images.retain(|image| {
        !parents.contains(&image.id) || tagged_names(&image.repo_tags).next().is_some()
    });
    // Those that stay take their layers first, and then a base before what is built on it.
    images.sort_by_key(|image| {
        (
            doomed.contains(image.id.as_str()),
            image.size,
            image.created,
        )
    });
    let histories = engine
        .for_each_concurrently(&images, |image| engine.history(&image.id))
        .await?;
    let mut counted = HashSet::new();
    let sizes = images.into_iter().zip(histories).map(|(image, history)| {
        let own = chain(&history).filter(|(layer, _)| counted.insert(layer.clone()));
        (image.id, own.map(|(_, size)| size).sum())
    });
    Ok(sizes
        .filter(|(id, _)| doomed.contains(id.as_str()))
        .collect())
}

/// A history gives no layer's digest. Two images share a layer when all that led to it is the same.
fn chain(history: &[HistoryEntry]) -> impl Iterator<Item = (String, i64)> {
    let filled = history.iter().rev().filter(|layer| layer.size > 0);
    filled.scan(String::new(), |below, layer| {
        let HistoryEntry { created, size, .. } = layer;
        *below = sha256(&format!("{below} {created} {size} {}", layer.created_by));
        Some((below.clone(), *size))
    })
}
