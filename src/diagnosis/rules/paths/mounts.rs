//! Rules for mounts that are read-only, hide the image's files, or have a missing source.

use std::path::Path;

use super::absolute_path;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::rules::Cause;
use crate::model::Mount;

/// Returns a phrase such as `the volume shop_data at /data`.
/// A source in the compose project's directory is given relative to that.
pub fn describe_mount(container: &ContainerEvidence, mount: &Mount) -> String {
    if mount.r#type == "volume" {
        return format!("the volume {} at {}", mount.name, mount.destination);
    }
    let project_dir = container.labels().compose("project.working_dir");
    let source = match project_dir.and_then(|dir| Path::new(&mount.source).strip_prefix(dir).ok()) {
        Some(relative) => format!("./{}", relative.display()),
        None => mount.source.clone(),
    };
    format!(
        "the {} mount of {source} at {}",
        mount.r#type, mount.destination
    )
}

/// Docker creates a directory for a bind mount whose source is missing, even if a file was meant.
pub fn check_dir_mounted_as_file(container: &ContainerEvidence) -> Option<Cause> {
    let mut mounts = container.mounts().iter();
    let mount = mounts.find(|mount| is_empty_dir(container, mount) && is_named_like_file(mount))?;
    Some(Cause::new(
        format!(
            "{} is an empty directory, not a file: Docker makes one where the source is missing",
            describe_mount(container, mount)
        ),
        "put the file in its place or correct the path; it takes effect in a new container",
    ))
}

fn is_empty_dir(container: &ContainerEvidence, mount: &Mount) -> bool {
    let on_host = container.bind_sources.get(&mount.destination);
    let in_container = container.file(&mount.destination);
    on_host.is_some_and(|source| source.is_empty_dir)
        || (mount.is_bind()
            && in_container.is_some_and(|file| file.is_dir && file.names.is_empty()))
}

/// Whether both the source and the destination end in a file name extension.
fn is_named_like_file(mount: &Mount) -> bool {
    pattern!(r"(?:[^/]\.[a-z]{2,5}|/\.env)$").is_match(&mount.destination)
        && pattern!(r"\.[a-z]{2,7}$").is_match(&mount.source)
}

fn is_file_mount(container: &ContainerEvidence, mount: &Mount) -> bool {
    container
        .bind_sources
        .get(&mount.destination)
        .is_some_and(|source| source.is_file)
}

/// Finds a directory that is mounted over the app's code or its libraries.
pub fn check_mount_over_code(container: &ContainerEvidence) -> Option<Cause> {
    let working_dir = absolute_path(container, ".");
    let covers_code = |mount: &Mount| {
        let mut code_paths = container.argv.iter().chain([&working_dir]).map(Path::new);
        pattern!(r"modules|packages|vendor|venv").is_match(&mount.destination)
            || code_paths.any(|path| path.starts_with(&mount.destination))
    };
    let mount = container
        .mounts()
        .iter()
        .filter(|mount| !is_file_mount(container, mount) && covers_code(mount))
        .max_by_key(|mount| mount.destination.len())?;

    let text = format!(
        "{} probably hides what the image has there",
        describe_mount(container, mount)
    );
    if mount.r#type == "volume" {
        return Some(Cause::new(
            text + "; a volume is filled only once, from the image of that time",
            "install it there, or mount a new volume in its place",
        ));
    }
    Some(Cause::new(text, "mount less, or install it in the source"))
}

/// Explains a "read-only file system" error that names `path`.
pub fn explain_read_only(container: &ContainerEvidence, path: &str) -> Option<Cause> {
    read_only_cause(container, path, "writes")
}

/// Explains a "read-only file system" error that names no path.
pub fn guess_read_only_path(container: &ContainerEvidence) -> Option<Cause> {
    likely_written_paths(container)
        .iter()
        .find_map(|path| read_only_cause(container, path, "probably writes"))
}

/// Returns `None` if the file system at `path` is writable.
fn read_only_cause(container: &ContainerEvidence, path: &str, verb: &str) -> Option<Cause> {
    match container.mount_containing(path) {
        Some(mount) if !mount.writable => Some(Cause::new(
            format!(
                "it {verb} to {path}, but {} is read-only",
                describe_mount(container, mount)
            ),
            "mount it without :ro, or write elsewhere",
        )),
        None if container.host_config().readonly_rootfs => Some(Cause::new(
            format!("it {verb} to {path}, but its root file system is read-only (read_only)"),
            "mount a tmpfs or a volume there",
        )),
        _ => None,
    }
}

/// Returns the mounted paths in its variables, then its mounted directories, then its working directory.
fn likely_written_paths(container: &ContainerEvidence) -> Vec<String> {
    // An absolute path, by itself or in a URL such as `sqlite:////data/app.db`.
    let path_value = pattern!(r"(?:^|://)/*(/[^:]+)$");
    let in_variables = container
        .variables
        .iter()
        .filter_map(|variable| path_value.first_capture(&variable.value))
        .filter(|path| container.mount_containing(path).is_some());
    let working_dir = absolute_path(container, ".");
    let mounted_dirs = container
        .mounts()
        .iter()
        .filter(|mount| mount.destination != working_dir && !is_file_mount(container, mount))
        .map(|mount| mount.destination.as_str());
    in_variables
        .chain(mounted_dirs)
        .chain([working_dir.as_str()])
        .map(String::from)
        .collect()
}
