//! The images, and the names of images, that a prune takes.

use std::collections::{HashMap, HashSet};

use super::filters::Filters;
use crate::base::Result;
use crate::effect::{Loss, Operation};
use crate::engine::{Engine, Query};
use crate::model::{ContainerSummary, ImageSummary, ObjectKind, qualified_name, tagged_names};

pub async fn losses(
    engine: &Engine,
    filters: &Filters,
    survivors: &[&ContainerSummary],
) -> Result<Vec<Loss>> {
    if has_containerd_store(engine).await? {
        return by_name(engine, filters, survivors).await;
    }
    let used: HashSet<&str> = survivors
        .iter()
        .map(|container| container.image_id.as_str())
        .collect();
    let mut images = engine.images(&Query::all()).await?;
    images.sort_by_key(|image| std::cmp::Reverse(image.created));
    let parents: HashSet<&str> = images.iter().map(|it| it.parent_id.as_str()).collect();

    let mut losses = Vec::new();
    for image in &images {
        let mut tags: Vec<&str> = tagged_names(&image.repo_tags).collect();
        let has_name = !tags.is_empty() || tagged_names(&image.repo_digests).next().is_some();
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
        } else if tags.len() > 1 {
            // The engine removes an image's names in order, and is stopped only at the last.
            let names_in_all = tags.len();
            tags.sort_by_key(|tag| qualified_name(tag));
            tags.pop();
            losses.push(Loss {
                total_tags: Some(names_in_all),
                ..untagging(image, &tags, &tags)
            });
        }
    }
    Ok(losses)
}

/// The containerd store prunes names, each as old as its tagging. It keeps those that containers were made from.
async fn by_name(
    engine: &Engine,
    filters: &Filters,
    survivors: &[&ContainerSummary],
) -> Result<Vec<Loss>> {
    let all = engine.images(&Query::all()).await?;
    let mut filtered = engine.images(&filters.query()).await?;
    filtered.sort_by_key(|image| std::cmp::Reverse(image.created));
    let containers = engine.inspect_containers(survivors.iter().copied()).await?;
    let used: HashSet<&str> = containers.iter().map(|it| it.image.as_str()).collect();
    let wanted: HashSet<String> = containers
        .iter()
        .flat_map(|it| spellings(&it.config.image))
        .collect();
    let name_counts: HashMap<&str, usize> = all
        .iter()
        .map(|it| (it.id.as_str(), tagged_names(&it.repo_tags).count()))
        .collect();
    let loss = |image: &ImageSummary| {
        let (names_in_all, is_used) = (
            *name_counts.get(image.id.as_str())?,
            used.contains(image.id.as_str()),
        );
        let mut tags = Vec::from_iter(
            tagged_names(&image.repo_tags)
                .filter(|it| filters.all && !wanted.contains(&qualified_name(it))),
        );
        tags.sort_by_key(|tag| qualified_name(tag));
        if is_used && tags.len() == names_in_all {
            tags.pop();
        }
        let mut loss = match names_in_all {
            0 if !is_used => untagging(image, &[], &[&image.id]),
            _ if tags.is_empty() => return None,
            _ => untagging(image, &tags, &tags),
        };
        loss.total_tags = (tags.len() < names_in_all).then_some(names_in_all);
        // A parent without a name is a loss of its own here, which a filter may spare.
        if let Operation::Untag {
            keep_parents,
            names,
            ..
        } = &mut loss.operation
        {
            *keep_parents = true;
            // The parent of an image that stays outlives its last name.
            names
                .extend((names_in_all > 0 && tags.len() == names_in_all).then(|| image.id.clone()));
        }
        Some(loss)
    };
    Ok(filtered.iter().filter_map(loss).collect())
}

/// The names that a reference holds on to: `a` is `a:latest`, and `a:1@DIGEST` is also `a:1` and `a@DIGEST`.
fn spellings(reference: &str) -> Vec<String> {
    let (name, digest) = reference.split_once('@').unwrap_or((reference, ""));
    let repository = name
        .rsplit_once(':')
        .filter(|it| !it.1.contains('/'))
        .map_or(name, |it| it.0);
    let tagged = if repository == name && digest.is_empty() {
        format!("{name}:latest")
    } else {
        name.into()
    };
    [
        tagged.as_str(),
        &format!("{repository}@{digest}"),
        reference,
    ]
    .map(qualified_name)
    .into()
}

async fn has_containerd_store(engine: &Engine) -> Result<bool> {
    let status = engine.json("/info").await?["DriverStatus"].to_string();
    Ok(status.contains("io.containerd.snapshotter"))
}

fn whole(image: &ImageSummary, tags: &[&str]) -> Loss {
    let digests = tagged_names(&image.repo_digests);
    let mut names: Vec<&str> = tags.iter().copied().chain(digests).collect();
    if names.is_empty() {
        names.push(&image.id);
    }
    untagging(image, tags, &names)
}

fn untagging(image: &ImageSummary, tags: &[&str], names: &[&str]) -> Loss {
    let mut names: Vec<String> = names.iter().map(|name| (*name).into()).collect();
    names.sort();
    let (act, title) = (Operation::untag(names), tags.join(" "));
    Loss::new(ObjectKind::Image, &image.id, &title, &image.labels, act)
}
