//! What the model is told about dtool at the start of a session, in at most 80 tokens.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::frontend::clients::layers::project_dirs;

const USAGE_HINTS: &str = "Output is already short, so add no `| tail`. \
    `docker why [NAME]` finds what is broken and the cause. \
    The project's data is checkpointed before each change; `docker undo` restores it.";

/// Deep enough for `deploy/local/api/Dockerfile`.
const MAX_DEPTH: usize = 4;
/// Limits a search to some milliseconds in any repository.
const MAX_ENTRIES: usize = 20_000;
/// A Dockerfile in one of these belongs to a dependency, and not to the project.
const DEPENDENCY_DIRS: [&str; 5] = ["node_modules", "vendor", "target", "venv", "third_party"];

/// The text for a session in `cwd`, or `None` if its project does not use Docker.
pub fn session_notice(cwd: &Path, has_shim: bool) -> Option<String> {
    if !uses_docker(cwd) {
        return None;
    }
    let introduction = if has_shim {
        "docker here is dtool, which masks secrets and asks the user before removals."
    } else {
        "Run docker with the docker_bash tool, and scripts that use it as `dtool shell -c 'LINE'`."
    };
    Some(format!("{introduction} {USAGE_HINTS}"))
}

/// Searches for Docker's files below `cwd`, and below the root of its repository.
pub fn uses_docker(cwd: &Path) -> bool {
    let dirs = project_dirs(cwd);
    let mut search_roots: Vec<_> = [dirs.first(), dirs.last()].into_iter().flatten().collect();
    search_roots.dedup();
    // Shallow searches come first, so that a large directory cannot use up `MAX_ENTRIES` before the
    // nearest files have been seen.
    [1, 2, MAX_DEPTH]
        .into_iter()
        .any(|depth| search_roots.iter().any(|dir| has_docker_file(dir, depth)))
}

fn has_docker_file(dir: &Path, max_depth: usize) -> bool {
    WalkDir::new(dir)
        .max_depth(max_depth)
        .into_iter()
        .filter_entry(should_search)
        .take(MAX_ENTRIES)
        .flatten()
        .filter(|entry| entry.depth() > 0)
        .any(|entry| is_docker_file_name(&entry.file_name().to_string_lossy()))
}

fn should_search(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return true;
    }
    let name = entry.file_name().to_string_lossy();
    let is_hidden = name.starts_with('.') && !is_docker_file_name(&name);
    !is_hidden && !DEPENDENCY_DIRS.contains(&name.as_ref())
}

/// Matches names such as `.dockerignore`, `api.Dockerfile`, `Dockerfile.dev` and `compose.test.yaml`.
fn is_docker_file_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let parts: Vec<&str> = name.split('.').collect();
    match parts.as_slice() {
        ["", "devcontainer" | "dockerignore", ..] => true,
        [.., "dockerfile" | "containerfile"] | ["dockerfile" | "containerfile", ..] => true,
        [first, .., "yml" | "yaml"] => *first == "compose" || first.starts_with("docker-compose"),
        _ => false,
    }
}
