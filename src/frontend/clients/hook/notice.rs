//! What the model is told about dtool at the start of a session, in at most 80 tokens.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::frontend::clients::layers::project_folders;

const VERBS: &str = "Output is already short, so add no `| tail`. \
    `docker why [NAME]` finds what is broken and the cause. \
    `docker snapshot` saves the project's data before risky work; `docker undo` restores the last loss.";

/// Deep enough for `deploy/local/api/Dockerfile`.
const MAX_DEPTH: usize = 4;
/// Keeps the search within some milliseconds in any repository.
const MAX_ENTRIES: usize = 20_000;
/// A Dockerfile in one of these belongs to somebody else's code.
const FOREIGN_FOLDERS: [&str; 5] = ["node_modules", "vendor", "target", "venv", "third_party"];

/// `None` in a project that does not use Docker.
pub fn notice(cwd: &Path, has_shim: bool) -> Option<String> {
    let start = if has_shim {
        "docker here is dtool, which masks secrets and asks the user before removals."
    } else {
        "Run docker with the docker_bash tool, and scripts that use it as `dtool shell -c 'LINE'`."
    };
    uses_docker(cwd).then(|| format!("{start} {VERBS}"))
}

/// Searches `cwd`, and the top of its repository.
fn uses_docker(cwd: &Path) -> bool {
    let folders = project_folders(cwd);
    let mut starts = Vec::from_iter([folders.first(), folders.last()].into_iter().flatten());
    starts.dedup();
    // A large folder must not use up the search before the nearest files have been seen.
    [1, 2, MAX_DEPTH]
        .into_iter()
        .any(|depth| starts.iter().any(|folder| has_docker_file(folder, depth)))
}

fn has_docker_file(folder: &Path, depth: usize) -> bool {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') && !is_docker_name(&name);
        entry.depth() == 0 || !is_hidden && !FOREIGN_FOLDERS.contains(&&*name)
    };
    let entries = WalkDir::new(folder).max_depth(depth).into_iter();
    let entries = entries
        .filter_entry(is_searched)
        .take(MAX_ENTRIES)
        .flatten();
    entries
        .filter(|entry| entry.depth() > 0)
        .any(|entry| is_docker_name(&entry.file_name().to_string_lossy()))
}

fn is_docker_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let parts = Vec::from_iter(name.split('.'));
    match parts.as_slice() {
        ["", "devcontainer" | "dockerignore", ..] => true,
        [.., "dockerfile" | "containerfile"] | ["dockerfile" | "containerfile", ..] => true,
        [first, .., "yml" | "yaml"] => *first == "compose" || first.starts_with("docker-compose"),
        _ => false,
    }
}
