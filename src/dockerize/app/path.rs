//! Relative paths as a Dockerfile writes them, with `/` on every system.
//!
//! The empty string is the top directory.

use std::path::Path;

/// Converts a relative path of the host. Returns `None` if it is not valid UTF-8.
pub fn to_slash_path(path: &Path) -> Option<String> {
    let parts: Option<Vec<&str>> = path.iter().map(|part| part.to_str()).collect();
    Some(parts?.join("/"))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// How many directories the path is below the top.
pub fn depth(path: &str) -> usize {
    path.matches('/').count()
}

/// Resolves `.` and `..`, and drops leading, trailing and doubled slashes.
pub fn normalize(path: &str) -> String {
    join("", path)
}

/// Joins and normalizes two paths. A result that is above the top directory starts with `..`.
pub fn join(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            part => parts.push(part),
        }
    }
    parts.join("/")
}
