//! Checkpoints: a program in the current project runs at once, and what it does to data can be undone.

mod approval;
mod faults;
mod under_load;
mod volumes;

use std::fs;
use std::path::PathBuf;

use super::{IDLE, in_container, replica, trash_directory};
use crate::support::Case;

/// Starts a project whose service `app` has a volume at `/data`. Returns the container's name.
fn start_project(case: &Case) -> String {
    let service = format!("{IDLE}, network_mode: none, volumes: ['data:/data']");
    let project = format!("services: {{app: {{{service}}}}}\nvolumes: {{data: }}");
    case.write("compose.yaml", project);
    case.docker("compose up -d");
    let app = replica(case, "app");
    in_container(case, &app, "echo rows > /data/table");
    app
}

fn volume_name(case: &Case) -> String {
    format!("{}_data", case.name("app"))
}

/// Returns a command that runs a script in a container. dtool cannot see what the script does.
fn hidden_script(container: &str, script: &str) -> String {
    let script = shell_words::quote(script);
    format!(
        "docker exec -e JOB={script} {container} awk 'BEGIN {{ exit system(ENVIRON[\"JOB\"]) }}'"
    )
}

fn pause_count(case: &Case, container: &str) -> usize {
    let filters = format!("-f container={container} -f event=pause");
    let events = case.docker(&format!("events --since 10m --until 0s {filters}"));
    events.lines().count()
}

/// Returns the files in the chunk store whose names have this part.
fn store_files(case: &Case, part: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(trash_directory(case).join("chunks"));
    let entries = entries.into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(part));
    named.map(|entry| entry.path()).collect()
}
