//! Finds the images and tags that a prune removes. The engine's two image stores have different rules.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::filters::Filters;
use crate::base::Result;
use crate::effect::{Loss, Operation};
use crate::engine::{Engine, Query};
use crate::model::{ContainerSummary, ImageSummary, ObjectKind, qualified_name, tagged_names};

/// `containers` are those that remain after the prune. The losses are sorted newest first, so that
/// a child comes before its parent.
pub async fn losses(
    engine: &Engine,
    filters: &Filters,
    containers: &[&ContainerSummary],
) -> Result<Vec<Loss>> {
    let driver_status = engine.json("/info").await?["DriverStatus"].to_string();
    if driver_status.contains("io.containerd.snapshotter") {
        containerd_store_losses(engine, filters, containers).await
    } else {
        classic_store_losses(engine, filters, containers).await
    }
}

/// The classic store prunes whole images.
async fn classic_store_losses(
    engine: &Engine,
    filters: &Filters,
    containers: &[&ContainerSummary],
) -> Result<Vec<Loss>> {
    let used_ids: HashSet<&str> = containers
        .iter()
        .map(|container| container.image_id.as_str())
        .collect();
    let mut images = engine.images(&Query::all()).await?;
    images.sort_by_key(|image| Reverse(image.created));
    let parent_ids: HashSet<&str> = images
        .iter()
        .map(|image| image.parent_id.as_str())
        .collect();

    let mut losses = Vec::new();
    for image in &images {
        let mut tags: Vec<&str> = tagged_names(&image.repo_tags).collect();
        let has_name = !tags.is_empty() || tagged_names(&image.repo_digests).next().is_some();
        // A parent without a name is removed with its last child.
        let is_parent = parent_ids.contains(image.id.as_str());
        let is_candidate = if filters.all {
            has_name || !is_parent
        } else {
            tags.is_empty() && !is_parent
        };
        let exact_time = async {
            let inspected = engine.image_if_any(&image.id).await?;
            Ok(inspected.map(|image| image.created))
        };
        if !is_candidate
            || !filters.matches_labels(&image.labels)
            || !filters.matches_created(image.created, exact_time).await?
        {
            continue;
        }

        if !used_ids.contains(image.id.as_str()) {
            losses.push(whole_image_loss(image, &tags));
        } else if tags.len() > 1 {
            // The engine removes the tags of an image in use in order, and fails only at the last.
            let total_tags = tags.len();
            tags.sort_by_key(|tag| qualified_name(tag));
            tags.pop();
            let mut loss = image_loss(image, &tags, Operation::untag(sorted(&tags)));
            loss.total_tags = Some(total_tags);
            losses.push(loss);
        }
    }
    Ok(losses)
}

fn whole_image_loss(image: &ImageSummary, tags: &[&str]) -> Loss {
    let mut references = tags.to_vec();
    references.extend(tagged_names(&image.repo_digests));
    if references.is_empty() {
        references.push(&image.id);
    }
    image_loss(image, tags, Operation::untag(sorted(&references)))
}

/// The containerd store prunes tags, and counts the age of each from when it was set. It keeps the
/// tags that containers were created from.
async fn containerd_store_losses(
    engine: &Engine,
    filters: &Filters,
    containers: &[&ContainerSummary],
) -> Result<Vec<Loss>> {
    let all_images = engine.images(&Query::all()).await?;
    // In this list, an image has only those of its tags that pass the filters.
    let mut matching = engine.images(&filters.to_query()).await?;
    matching.sort_by_key(|image| Reverse(image.created));
    let containers = engine
        .inspect_containers(containers.iter().copied())
        .await?;

    let tag_counts: HashMap<&str, usize> = all_images
        .iter()
        .map(|image| (image.id.as_str(), tagged_names(&image.repo_tags).count()))
        .collect();
    let used_ids: HashSet<&str> = containers
        .iter()
        .map(|container| container.image.as_str())
        .collect();
    let used_names: HashSet<String> = containers
        .iter()
        .flat_map(|container| names_held_by(&container.config.image))
        .collect();

    let mut losses = Vec::new();
    for image in &matching {
        let Some(&total_tags) = tag_counts.get(image.id.as_str()) else {
            continue;
        };
        let unused_tags = tagged_names(&image.repo_tags)
            .filter(|tag| filters.all && !used_names.contains(&qualified_name(tag)))
            .collect();
        let is_used = used_ids.contains(image.id.as_str());
        losses.extend(containerd_loss(image, unused_tags, total_tags, is_used));
    }
    Ok(losses)
}

/// Returns the loss of removing `tags` from an image, or of the image itself if it has none at all.
fn containerd_loss(
    image: &ImageSummary,
    mut tags: Vec<&str>,
    total_tags: usize,
    is_used: bool,
) -> Option<Loss> {
    tags.sort_by_key(|tag| qualified_name(tag));
    // An image in use keeps its last tag.
    if is_used && tags.len() == total_tags {
        tags.pop();
    }
    let is_dangling = total_tags == 0 && !is_used;
    if is_dangling {
        tags.clear();
    } else if tags.is_empty() {
        return None;
    }

    let mut names = sorted(&tags);
    // Without its ID, the parent of an image that stays would outlive its last tag.
    if tags.len() == total_tags {
        names.push(image.id.clone());
    }
    let operation = Operation::Untag {
        names,
        force: false,
        // In this store a parent without a name is a loss of its own, which a filter may exclude.
        keep_parents: true,
    };
    let mut loss = image_loss(image, &tags, operation);
    loss.total_tags = (tags.len() < total_tags).then_some(total_tags);
    Some(loss)
}

/// Returns the qualified names that a container's image reference keeps from being pruned.
///
/// `a` stands for `a:latest`, and `a:1@DIGEST` also stands for `a:1` and `a@DIGEST`.
fn names_held_by(reference: &str) -> [String; 3] {
    let (name, digest) = reference.split_once('@').unwrap_or((reference, ""));
    let repository = match name.rsplit_once(':') {
        // If a slash follows the colon, that is the port of a registry.
        Some((repository, tag)) if !tag.contains('/') => repository,
        _ => name,
    };
    let with_tag = if repository == name && digest.is_empty() {
        format!("{name}:latest")
    } else {
        name.into()
    };
    let with_digest = format!("{repository}@{digest}");
    [with_tag.as_str(), &with_digest, reference].map(qualified_name)
}

fn image_loss(image: &ImageSummary, tags: &[&str], operation: Operation) -> Loss {
    Loss::new(
        ObjectKind::Image,
        &image.id,
        &tags.join(" "),
        &image.labels,
        operation,
    )
}

fn sorted(names: &[&str]) -> Vec<String> {
    let mut names: Vec<String> = names.iter().map(|name| (*name).into()).collect();
    names.sort();
    names
}
