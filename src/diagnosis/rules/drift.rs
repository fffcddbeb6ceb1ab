//! Rules for a container that runs with an image, settings or files other than the user intends.

use std::path::Path;

use super::paths::describe_mount;
use super::{Cause, Depth, Subject};
use crate::base::units::format_age;
use crate::base::{join_words, text_if};
use crate::diagnosis::ContainerEvidence;
use crate::model::Mount;

const MAX_DIFFERENCES: usize = 3;
/// A mount's destination that is more similar than this to the data directory was meant to be it.
const MIN_SIMILARITY: f64 = 0.7;
/// Two paths in the same directory are similar anyway, so they need a higher threshold.
const MIN_SIBLING_SIMILARITY: f64 = 0.85;

/// Finds a change that has not reached the container, or data that is not where it was meant to be.
pub fn check_outdated(subject: Subject<'_>) -> Option<Cause> {
    let container = subject.container;
    let cause = check_needs_recreation(container)
        .or_else(|| check_misplaced_data_mount(container))
        .or_else(|| check_needs_restart(subject))?;
    Some(cause.with_depth(Depth::Outdated))
}

fn check_needs_recreation(container: &ContainerEvidence) -> Option<Cause> {
    let drift = &container.drift;
    let recreate = |flag: &str| match container.labels().service() {
        Some(service) => join_words(["docker compose up -d", flag, service]),
        None => "run a new container with the same volumes".into(),
    };
    if let Some(file) = &drift.unbuilt_source {
        let text = format!("it runs an old image: {file} was edited after the build");
        return Some(Cause::new(text, recreate("--build")));
    }
    if !drift.edited_files.is_empty() {
        let differences: Vec<&str> = drift
            .differences
            .iter()
            .take(MAX_DIFFERENCES)
            .map(String::as_str)
            .collect();
        let differences = differences.join(", ");
        let text = format!(
            "it runs with old settings: {} changed after it was created{}",
            join_words(&drift.edited_files),
            text_if(!differences.is_empty(), format!(" ({differences})"))
        );
        return Some(Cause::new(
            text,
            recreate("") + "; a restart does not apply them",
        ));
    }
    if container.newer_image.is_some() {
        let text = format!(
            "it runs an older image than the one now tagged {}",
            container.config().image
        );
        return Some(Cause::new(
            text,
            recreate("") + "; a restart keeps the old image",
        ));
    }
    None
}

/// If a database's mount narrowly misses its data directory, Docker puts an anonymous volume there.
fn check_misplaced_data_mount(container: &ContainerEvidence) -> Option<Cause> {
    let volume = container.inspect.anonymous_volumes().next()?;
    if !container.is_database() {
        return None;
    }
    let mounts = container.mounts();
    let data_dir = &mounts
        .iter()
        .find(|mount| mount.name == volume)?
        .destination;
    let intended = mounts.iter().find(|mount| {
        mount.writable && mount.name != volume && are_similar_paths(&mount.destination, data_dir)
    })?;
    Some(Cause::new(
        format!(
            "its data is in an anonymous volume at {data_dir}, and probably not, as was meant, in {}",
            describe_mount(container, intended)
        ),
        format!("save the data, then mount that at {data_dir}"),
    ))
}

fn are_similar_paths(path: &str, other: &str) -> bool {
    let are_siblings = Path::new(path).parent() == Path::new(other).parent();
    let threshold = if are_siblings {
        MIN_SIBLING_SIMILARITY
    } else {
        MIN_SIMILARITY
    };
    strsim::normalized_levenshtein(path, other) > threshold
}

/// Applies if a mounted file was edited after the start, and the program has not reloaded it.
fn check_needs_restart(subject: Subject<'_>) -> Option<Cause> {
    let Subject {
        evidence,
        container,
    } = subject;
    let mount = find_edited_mount(container)?;
    let source = container.bind_sources.get(&mount.destination)?;
    let seconds_since_edit = evidence.seconds_since(source.modified);

    // A server that reloads either logs that or starts new processes.
    let last_record = container.log.last_record.as_ref();
    let has_logged_reload =
        last_record.is_some_and(|record| record.message.to_lowercase().contains("reload"));
    let has_new_process = container
        .processes
        .iter()
        .any(|process| process.age_seconds < seconds_since_edit);
    if has_logged_reload || has_new_process {
        return None;
    }
    let text = format!(
        "it probably runs with the old {}: it was edited {} ago, after the start",
        mount.destination,
        format_age(seconds_since_edit)
    );
    Some(Cause::new(
        text,
        format!("docker restart {}", container.name()),
    ))
}

/// Returns a mounted file that is read only at startup, and has changed since then.
pub fn find_edited_mount(container: &ContainerEvidence) -> Option<&Mount> {
    if !container.is_up() {
        return None;
    }
    container.mounts().iter().find(|mount| {
        let source = container.bind_sources.get(&mount.destination);
        is_read_at_startup(container, mount)
            && source
                .is_some_and(|source| source.is_file && source.modified > container.started_at())
    })
}

/// Whether the mount looks like a configuration file, or is named on the command line.
fn is_read_at_startup(container: &ContainerEvidence, mount: &Mount) -> bool {
    let path = &mount.destination;
    // `/etc/localtime` is no configuration of the app.
    let is_system_config = path.starts_with("/etc/") && !mount.writable && !path.ends_with("time");
    is_system_config || path.ends_with(".conf") || container.argv.contains(path)
}

/// A bind mount stays attached to the file or directory that was there at the start, even after
/// another has taken its name.
pub fn check_stale_mount(container: &ContainerEvidence) -> Option<Cause> {
    let mut mounts = container.mounts().iter();
    let mount = mounts.find(|mount| container.stale_mounts.contains(&mount.destination))?;
    Some(Cause::new(
        format!(
            "it still sees the old copy in {}: the source was replaced or deleted after the start",
            describe_mount(container, mount)
        ),
        format!(
            "docker restart {}; a mount of the directory around it would follow",
            container.name()
        ),
    ))
}
