//! Adds sizes and changed files to the losses that the user is about to see.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::container_data::{MAX_EXAMPLE_FILES, changed_files};
use super::volumes::sizes_from_engine;
use super::{MEASURE_TIMEOUT, image_layers};
use crate::base::{Result, time, truncate};
use crate::effect::{Loss, Omission, Operation};
use crate::engine::Engine;
use crate::model::ObjectKind;

const MAX_EXAMPLE_PATH_BYTES: usize = 80;

/// What a container has written outside its mounts.
struct WritableLayer {
    files: Vec<String>,
    /// It is measured only if there are files.
    size: Option<i64>,
}

/// Measures the volumes, images and containers among the losses, all at the same time.
///
/// What the engine does not report in time is marked as unknown.
pub async fn measure_losses(engine: &Engine, losses: &mut [Loss]) {
    let deadline = Instant::now() + MEASURE_TIMEOUT;
    let (volume_sizes, layers, image_sizes) = tokio::join!(
        missing_volume_sizes(engine, losses, deadline),
        writable_layers(engine, losses, deadline),
        timeout_at(deadline, image_layers::freed_bytes(engine, losses)),
    );
    let mut image_sizes = image_sizes.ok().and_then(Result::ok).unwrap_or_default();
    let mut layers = layers.into_iter();

    for loss in losses.iter_mut() {
        if loss.is_volume() {
            loss.size = loss.size.or(volume_sizes.get(&loss.id).copied());
            if loss.size.is_none() {
                loss.notes.push("size unknown".into());
            }
        } else if loss.kind == ObjectKind::Image {
            loss.size = image_sizes.remove(&loss.id);
        } else if removes_writable_layer(loss) {
            describe_layer(loss, layers.next().flatten());
        }
    }

    // A volume is told from its replacement by its creation time, which is in whole seconds. So
    // the second in which it was created must be over.
    let is_from_this_second =
        |loss: &Loss| time::to_unix_seconds(&loss.created) >= Some(time::now());
    if losses.iter().any(is_from_this_second) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Sets only the sizes, which is much faster than finding each container's changed files.
pub async fn measure_sizes(engine: &Engine, losses: &mut [Loss]) {
    let deadline = Instant::now() + MEASURE_TIMEOUT;
    let containers = losses.iter().filter(|loss| removes_writable_layer(loss));
    let layer_sizes = engine.for_each_concurrently(containers, |loss| async {
        let size = timeout_at(deadline, engine.layer_size(&loss.id)).await;
        // The engine omits a size of zero.
        let size = size.ok().and_then(Result::ok).map(|size| size.unwrap_or(0));
        Ok(size.map(|size| (loss.id.clone(), size)))
    });
    let (mut sizes, layer_sizes, image_sizes) = tokio::join!(
        missing_volume_sizes(engine, losses, deadline),
        layer_sizes,
        timeout_at(deadline, image_layers::freed_bytes(engine, losses)),
    );
    sizes.extend(layer_sizes.unwrap_or_default().into_iter().flatten());
    sizes.extend(image_sizes.ok().and_then(Result::ok).unwrap_or_default());

    for loss in losses {
        loss.size = sizes.remove(&loss.id);
        if loss.size.is_none() && (loss.is_volume() || loss.kind == ObjectKind::Container) {
            loss.notes.push("size unknown".into());
        }
    }
}

/// Measures again the volumes and containers that the user saw as empty. Returns one that now holds data.
pub async fn find_no_longer_empty(engine: &Engine, mut shown_as_empty: Vec<Loss>) -> Option<Loss> {
    shown_as_empty.retain(|loss| loss.is_volume() || loss.kind == ObjectKind::Container);
    for loss in &mut shown_as_empty {
        loss.size = None;
    }

    measure_losses(engine, &mut shown_as_empty).await;
    let mut measured = shown_as_empty.into_iter();
    measured.find(|loss| !loss.is_empty() && loss.size.is_some())
}

/// Asks the engine for its volumes' sizes, unless each volume among the losses has a size already.
async fn missing_volume_sizes(
    engine: &Engine,
    losses: &[Loss],
    deadline: Instant,
) -> HashMap<String, i64> {
    let lacks_size = |loss: &Loss| loss.is_volume() && loss.size.is_none();
    if losses.iter().any(lacks_size) {
        sizes_from_engine(engine, deadline).await
    } else {
        HashMap::new()
    }
}

fn removes_writable_layer(loss: &Loss) -> bool {
    loss.kind == ObjectKind::Container && !matches!(loss.operation, Operation::Signal(_))
}

/// Returns one entry for each loss that removes a writable layer, with `None` where that is unknown.
async fn writable_layers(
    engine: &Engine,
    losses: &[Loss],
    deadline: Instant,
) -> Vec<Option<WritableLayer>> {
    let removals = losses.iter().filter(|loss| removes_writable_layer(loss));
    let layers = engine.for_each_concurrently(removals, |loss| async {
        let layer = timeout_at(deadline, writable_layer(engine, &loss.id)).await;
        Ok(layer.ok().and_then(Result::ok))
    });
    layers.await.unwrap_or_default()
}

async fn writable_layer(engine: &Engine, id: &str) -> Result<WritableLayer> {
    let container = engine.container(id).await?;
    let files = changed_files(engine, &container).await?;
    let size = if files.is_empty() {
        None
    } else {
        // The engine omits a size of zero, but here `None` would mean that it is unknown.
        Some(engine.layer_size(id).await?.unwrap_or(0))
    };
    Ok(WritableLayer { files, size })
}

/// Records a container's changed files in its loss. An unknown layer counts as holding data.
fn describe_layer(loss: &mut Loss, layer: Option<WritableLayer>) {
    let note = match layer {
        Some(layer) if layer.files.is_empty() => return,
        Some(layer) => {
            loss.size = layer.size;
            if let Some(recovery) = &mut loss.recovery {
                recovery.omit(Omission::FileMetadata);
            }
            summarize_files(&layer.files)
        }
        None => "may have changed files; the engine did not say in time".into(),
    };
    loss.holds_data = true;
    loss.notes.push(note);
}

fn summarize_files(files: &[String]) -> String {
    let examples: Vec<String> = files
        .iter()
        .take(MAX_EXAMPLE_FILES)
        .map(|path| truncate(path, MAX_EXAMPLE_PATH_BYTES))
        .collect();
    let more = if files.len() > MAX_EXAMPLE_FILES {
        " …"
    } else {
        ""
    };
    format!(
        "{} changed file(s): {}{more}",
        files.len(),
        examples.join(" ")
    )
}
