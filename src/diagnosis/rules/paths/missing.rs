//! Explains a "not found" error about a path, and says where the file may be instead.

use std::path::Path;

use super::{describe_mount, path_and_parents};
use crate::base::{closest_match, join_words, text_if};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::rules::{Cause, Subject};
use crate::engine::FileInfo;
use crate::model::Mount;

const MAX_LISTED_NAMES: usize = 3;

/// Returns `None` if `path` was not looked up in the container.
pub fn explain_missing(subject: Subject<'_>, path: &str) -> Option<Cause> {
    let container = subject.container;
    match container.files.get(path)? {
        Some(file) => explain_mounted_dir(container, path, file),
        None => {
            check_mounted_in_peer(subject, path).or_else(|| explain_absent_path(container, path))
        }
    }
}

/// The path exists. If it is a mounted directory, the program is missing something inside it.
fn explain_mounted_dir(
    container: &ContainerEvidence,
    path: &str,
    file: &FileInfo,
) -> Option<Cause> {
    if !file.is_dir {
        return None;
    }
    let mount = container.mount_containing(path)?;
    let contents = if file.names.is_empty() {
        "is empty".into()
    } else {
        format!("holds only {}", list_entries(file))
    };
    Some(Cause::new(
        format!(
            "{path} {contents}; it is {}",
            describe_mount(container, mount)
        ),
        "check the mount's source",
    ))
}

/// Applies if the path lies within a mount of a peer, which the subject has elsewhere or not at all.
fn check_mounted_in_peer(subject: Subject<'_>, path: &str) -> Option<Cause> {
    let container = subject.container;
    if container.mount_containing(path).is_some() {
        return None;
    }
    let (peer, peer_mount) = subject
        .peers()
        .into_iter()
        .find_map(|peer| Some((peer, peer.mount_containing(path)?)))?;
    let own_use = match container
        .mounts()
        .iter()
        .find(|mount| mount.source == peer_mount.source)
    {
        Some(mount) => format!("mounts it at {}", mount.destination),
        // With files of its own there, the subject is not meant to share that directory.
        None if has_entries(container, &peer_mount.destination) => return None,
        None => "does not mount it".into(),
    };
    let text = format!(
        "{path} is missing here: {} has {}, and this one {own_use}",
        peer.name(),
        describe_mount(peer, peer_mount)
    );
    Some(Cause::new(text, "mount it at the same path in both"))
}

fn has_entries(container: &ContainerEvidence, dir: &str) -> bool {
    container.file(dir).is_some_and(|dir| !dir.names.is_empty())
}

fn explain_absent_path(container: &ContainerEvidence, path: &str) -> Option<Cause> {
    // The outermost part of the path that is missing, and the directory that should contain it.
    let missing = path_and_parents(path)
        .take_while(|part| container.file(part).is_none())
        .last()?;
    let parent = path_and_parents(path).find_map(|part| container.file(part));
    let name = Path::new(missing).file_name()?.to_str()?;
    let mount = container.mount_containing(path);

    let mut misplaced_mount = find_mount_named(container, name);
    if misplaced_mount.is_none() && mount.is_none() && parent.is_some() {
        misplaced_mount = find_mount_beside(container, missing);
    }
    if let Some(misplaced) = misplaced_mount {
        return Some(Cause::new(
            format!(
                "{missing} is missing; there is {}",
                describe_mount(container, misplaced)
            ),
            "make the two paths agree",
        ));
    }

    let siblings = parent.iter().flat_map(|dir| &dir.names).map(String::as_str);
    let suggestion = closest_match(name, siblings).map(|similar| format!("; there is {similar}"));
    let Some(mount) = mount else {
        let suggestion = suggestion.unwrap_or_default();
        return Some(Cause::new(
            format!("{missing} is not in the image, and no mount provides it{suggestion}"),
            "correct the path, or copy or mount it there",
        ));
    };
    let hint = suggestion
        .or_else(|| parent.map(describe_contents))
        .unwrap_or_default();
    let text = format!(
        "{missing} is missing from {}, which hides what the image has there{hint}",
        describe_mount(container, mount)
    );
    Some(Cause::new(
        text,
        "correct the mount, or put it in the source",
    ))
}

/// Returns a mount whose source or destination has this file name.
fn find_mount_named<'a>(container: &'a ContainerEvidence, name: &str) -> Option<&'a Mount> {
    container.mounts().iter().find(|mount| {
        Path::new(&mount.destination).ends_with(name) || Path::new(&mount.source).ends_with(name)
    })
}

/// Returns a mount whose destination is in the same directory as `path`.
fn find_mount_beside<'a>(container: &'a ContainerEvidence, path: &str) -> Option<&'a Mount> {
    let dir = Path::new(path).parent();
    container
        .mounts()
        .iter()
        .find(|mount| Path::new(&mount.destination).parent() == dir)
}

fn describe_contents(dir: &FileInfo) -> String {
    let entries = list_entries(dir);
    if entries.is_empty() {
        "; it is empty".into()
    } else {
        format!("; it holds {entries}")
    }
}

fn list_entries(dir: &FileInfo) -> String {
    let listed = join_words(dir.names.iter().take(MAX_LISTED_NAMES));
    listed + &text_if(dir.names.len() > MAX_LISTED_NAMES, " …")
}
