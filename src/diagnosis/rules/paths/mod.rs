//! Rules for errors about files. They check the paths in an error against the container's mounts,
//! its user and the files themselves.

mod missing;
mod mounts;
mod permissions;

use std::path::Path;

pub use mounts::{check_dir_mounted_as_file, describe_mount};

use super::{Cause, Subject, program};
use crate::base::normalize_path;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::{FILE_SYMPTOMS, Symptom};

const MAX_PATHS: usize = 2;

/// Resolves `path` against the container's working directory.
pub fn absolute_path(container: &ContainerEvidence, path: &str) -> String {
    let working_dir = Path::new("/").join(&container.config().working_dir);
    normalize_path(&working_dir.join(path))
        .to_string_lossy()
        .into()
}

#[derive(PartialEq)]
struct MentionedPath {
    path: String,
    is_quoted: bool,
}

/// Returns the absolute paths that an error is about, the likeliest first.
///
/// Source locations such as `app.js:12` and the paths of HTTP requests are left out.
pub fn find_paths_in_error(container: &ContainerEvidence, error: &ReportedError) -> Vec<String> {
    // The groups are an opening quote, a word that may be a path, and a line number after it.
    let word = pattern!(
        r#"(?:^|[ (=:\[]|(["'`]))((?:\.{0,2}/)?[A-Za-z0-9_.@+#-]+(?:/[A-Za-z0-9_.@+#-]+)*/?)(: (?:line )?[0-9]+:|:[0-9]+)?"#
    );
    let request = pattern!(r"(?:GET|POST|PUT|DELETE|on) (/[^ ]*)");
    let mut mentions = Vec::new();
    for [quote, path, line_number] in word.groups(&error.message) {
        let path = path.trim_end_matches('.');
        let is_quoted = !quote.is_empty();
        let is_path = path.starts_with('/')
            || path.starts_with("./")
            || (is_quoted && path.contains(['.', '/']) && path.contains(char::is_alphabetic));
        let is_request = request
            .all_captures(&error.message)
            .any(|requested| requested == path);
        if is_path && line_number.is_empty() && !is_request {
            mentions.push(MentionedPath {
                path: absolute_path(container, path),
                is_quoted,
            });
        }
    }
    // A message starts with the program that prints it, and ends with the file that it is about.
    mentions.reverse();
    mentions.sort_by_key(|mention| !mention.is_quoted);
    mentions.dedup();
    mentions
        .into_iter()
        .map(|mention| mention.path)
        .filter(|path| !path.starts_with("/proc/"))
        .take(MAX_PATHS)
        .collect()
}

/// Returns the paths that must be looked up in the container to explain `error`.
pub fn paths_to_probe(container: &ContainerEvidence, error: &ReportedError) -> Vec<String> {
    if !error.has_any(&FILE_SYMPTOMS) || error.source == ErrorSource::HealthCheck {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for path in find_paths_in_error(container, error) {
        let is_in_memory = container
            .memory_mounts()
            .any(|mount| Path::new(&path).starts_with(mount));
        if !is_in_memory {
            paths.extend(path_and_parents(&path).map(String::from));
        }
    }
    if error.has(Symptom::Denied) {
        paths.extend(writable_mount_points(container).map(String::from));
        paths.push(permissions::PASSWD_FILE.into());
    }
    paths
}

pub fn explain_error(subject: Subject<'_>, error: &ReportedError) -> Option<Cause> {
    let container = subject.container;
    // The paths in the engine's errors about mounting are those of the host.
    if error.source == ErrorSource::Engine && error.message.contains("mounting") {
        return check_dir_mounted_as_file(container);
    }
    if error.has_any(&[Symptom::IsDirectory, Symptom::Missing])
        && let Some(cause) = check_dir_mounted_as_file(container)
    {
        return Some(cause);
    }
    let paths = find_paths_in_error(container, error);
    if let Some(cause) = paths
        .iter()
        .find_map(|path| explain_path(subject, error, path))
    {
        return Some(cause);
    }

    // No path in the error explains it, so the rest are guesses at which path is meant.
    if error.has(Symptom::Denied) {
        writable_mount_points(container)
            .find_map(|path| permissions::explain_denied(container, path))
    } else if error.has(Symptom::ReadOnly) && paths.is_empty() {
        mounts::guess_read_only_path(container)
    } else if error.has(Symptom::Missing)
        && pattern!(r"(?i-u)module|package|import").is_match(&error.message)
    {
        mounts::check_mount_over_code(container)
    } else {
        None
    }
}

fn explain_path(subject: Subject<'_>, error: &ReportedError, path: &str) -> Option<Cause> {
    let container = subject.container;
    // The more specific symptoms come later in the list.
    error
        .symptoms
        .iter()
        .rev()
        .find_map(|symptom| match symptom {
            Symptom::ReadOnly => mounts::explain_read_only(container, path),
            Symptom::Denied => permissions::explain_denied(container, path),
            Symptom::BadFormat => program::check_program_file(subject, path, true),
            Symptom::Missing => missing::explain_missing(subject, path),
            _ => None,
        })
}

/// Returns `path` and then each directory above it, except `/`.
fn path_and_parents(path: &str) -> impl Iterator<Item = &str> {
    Path::new(path)
        .ancestors()
        .filter_map(Path::to_str)
        .filter(|ancestor| *ancestor != "/")
}

/// Returns the destinations of the first writable mounts that the engine can read from.
fn writable_mount_points(container: &ContainerEvidence) -> impl Iterator<Item = &str> {
    container
        .mounts()
        .iter()
        .filter(|mount| mount.writable && mount.r#type != "tmpfs")
        .map(|mount| mount.destination.as_str())
        .take(MAX_PATHS)
}
