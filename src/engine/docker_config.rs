//! Reads the docker CLI's configuration directory: `config.json`, the contexts, and the builder
//! that buildx has selected.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::{Json, read_file, sha256};

/// Holds one directory per context, which is named by the SHA-256 of the context's name.
const CONTEXTS_DIR: &str = "contexts/meta";
const CONTEXT_FILE: &str = "meta.json";

/// Returns `$DOCKER_CONFIG`, or else `~/.docker`.
pub(super) fn config_dir() -> PathBuf {
    match non_empty_env("DOCKER_CONFIG") {
        Some(dir) => dir.into(),
        None => std::env::home_dir().unwrap_or_default().join(".docker"),
    }
}

/// Returns the docker CLI's `config.json`, or null if it cannot be read.
pub fn cli_config() -> Value {
    read_json(&config_dir().join("config.json")).unwrap_or_default()
}

/// Returns the names of the stored contexts, sorted. The default context is not among them.
pub(super) fn context_names() -> Vec<String> {
    let Ok(entries) = config_dir().join(CONTEXTS_DIR).read_dir() else {
        return Vec::new();
    };
    let mut names: Vec<String> = entries
        .flatten()
        .filter_map(|entry| read_json(&entry.path().join(CONTEXT_FILE)))
        .map(|context| context["Name"].text())
        .collect();
    names.sort();
    names
}

/// Returns the daemon address of a stored context, or `None` if there is no such context.
pub(super) fn context_endpoint(name: &str) -> Option<String> {
    let dir = config_dir().join(CONTEXTS_DIR).join(sha256(name));
    let context = read_json(&dir.join(CONTEXT_FILE))?;
    Some(context["Endpoints"]["docker"]["Host"].text())
}

/// Returns the builder that `docker buildx use` has selected for a context.
pub(super) fn selected_builder(context: &str) -> Option<String> {
    let buildx_dir = match std::env::var_os("BUILDX_CONFIG") {
        Some(dir) => dir.into(),
        None => config_dir().join("buildx"),
    };
    let selection = read_json(&buildx_dir.join("current"))?;
    let name = selection["Name"].text();
    (selection["Key"] == context && !name.is_empty()).then_some(name)
}

/// Returns an environment variable, unless it is unset or empty.
pub(super) fn non_empty_env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_file(path).ok()?).ok()
}
