//! The images, and the names of images, that a prune takes.

use std::collections::HashSet;

use super::filters::Filters;
use crate::base::Result;
use crate::effect::{Act, ImageSummary, Loss, ObjectKind, Summary, qualified, real_names};
use crate::engine::{Engine, Query};

pub async fn losses(
    engine: &Engine,
    filters: &Filters,
    survivors: &[&Summary],
) -> Result<Vec<Loss>> {
    let used: HashSet<&str> = survivors
        .iter()
        .map(|container| container.image_id.as_str())
        .collect();
    let mut images = engine.images(&Query::all()).await?;
    images.sort_by_key(|image| std::cmp::Reverse(image.created));
    let parents: HashSet<&str> = images.iter().map(|it| it.parent_id.as_str()).collect();
    let keeps_used_names = filters.all && has_containerd_store(engine).await?;
    let mut losses = Vec::new();
    for image in &images {
        let mut tags: Vec<&str> = real_names(&image.repo_tags).collect();
        let has_name = !tags.is_empty() || real_names(&image.repo_digests).next().is_some();
        // A parent without a name goes with its last child.
        let is_parent = parents.contains(image.id.as_str());
        let is_in_scope = match filters.all {
            true => has_name || !is_parent,
            false => tags.is_empty() && !is_parent,
        };
        let exact = async { Ok(engine.image_if_any(&image.id).await?.map(|it| it.created)) };
        if !is_in_scope
            || !filters.take_labels(&image.labels)
            || !filters.take_age(image.created, exact).await?
        {
            continue;
        }
        if !used.contains(image.id.as_str()) {
            losses.push(whole(image, &tags));
        } else if tags.len() > 1 && !keeps_used_names {
            // The engine removes an image's names in order, and is stopped only at the last.
            let names_in_all = tags.len();
            tags.sort_by_key(|tag| qualified(tag));
            tags.pop();
            losses.push(Loss {
                names_in_all: Some(names_in_all),
                ..untagging(image, &tags, &tags)
            });
        }
    }
    Ok(losses)
}

async fn has_containerd_store(engine: &Engine) -> Result<bool> {
    let status = engine.json("/info").await?["DriverStatus"].to_string();
    Ok(status.contains("io.containerd.snapshotter"))
}

fn whole(image: &ImageSummary, tags: &[&str]) -> Loss {
    let digests = real_names(&image.repo_digests);
    let mut names: Vec<&str> = tags.iter().copied().chain(digests).collect();
    if names.is_empty() {
        names.push(&image.id);
    }
    untagging(image, tags, &names)
}

fn untagging(image: &ImageSummary, tags: &[&str], names: &[&str]) -> Loss {
    let mut names: Vec<String> = names.iter().map(|name| (*name).into()).collect();
    names.sort();
    let (act, title) = (Act::untag(names), tags.join(" "));
    Loss::new(ObjectKind::Image, &image.id, &title, &image.labels, act)
}
