//! An object's labels, and what they say about the compose project that it belongs to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::base::resolve_links;

/// Identifies a compose project. The name alone does not, since compose gives the same one to all
/// directories with the same base name.
#[derive(Clone, Debug, PartialEq)]
pub struct ProjectLocation {
    pub name: String,
    /// The project's directory, with symlinks resolved.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
pub struct Labels(pub BTreeMap<String, String>);

impl Labels {
    pub const PROJECT: &str = "com.docker.compose.project";
    /// Marks a container that `dtool dockerize` created. Its value is the app's directory.
    pub const APP: &str = "dtool.app";
    pub const STACK: &str = "com.docker.stack.namespace";

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Returns the label `com.docker.compose.{key}`.
    pub fn compose(&self, key: &str) -> Option<&str> {
        self.get(&format!("com.docker.compose.{key}"))
    }

    pub fn project(&self) -> Option<&str> {
        self.get(Self::PROJECT)
    }

    /// Returns the directory from which compose created a container, with symlinks resolved.
    pub fn project_dir(&self) -> Option<PathBuf> {
        let dir = self.compose("project.working_dir")?;
        resolve_links(dir.as_ref())
    }

    pub fn service(&self) -> Option<&str> {
        self.compose("service")
    }

    /// Whether `compose run` or a hook created the container. It then has a service's label, but is
    /// not one of that service's replicas.
    pub fn is_one_off(&self) -> bool {
        self.compose("oneoff") == Some("True") || self.hook().is_some()
    }

    /// Describes the hook that a container ran, such as `pre_start hook of web`. Compose leaves the
    /// container of a failed hook behind.
    pub fn hook(&self) -> Option<String> {
        let event = self.compose("hook")?;
        let service = self.service()?;
        Some(format!("{event} hook of {service}"))
    }

    /// Returns the services that this one depends on, each with the condition that it waits for.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let list = self.compose("depends_on").unwrap_or_default();
        list.split(',')
            .filter(|entry| !entry.is_empty())
            .map(|entry| entry.split_once(':').unwrap_or((entry, "")))
    }

    /// Whether the labels match `key` or `key=value`, as in docker's label filter.
    pub fn matches(&self, selector: &str) -> bool {
        match selector.split_once('=') {
            Some((key, value)) => self.get(key) == Some(value),
            None => self.0.contains_key(selector),
        }
    }
}
