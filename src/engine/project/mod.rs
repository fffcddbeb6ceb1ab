//! A compose project: its resolved configuration, and which services and containers a command means.
//!
//! The project's files are resolved once, when a step is planned. Compose then gets that very
//! configuration on its stdin, so a file that changes after the step was judged has no effect.

mod cli;
pub mod errors;
mod load;
pub mod secrets;
mod service;
pub mod sources;
mod warning;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::{Error, Json, Result, resolve_links, suggestion};
use crate::effect::SandboxEscape;
use crate::model::{ContainerSummary, ProjectLocation};
use crate::syntax::{Flag, Invocation};
use sources::Sources;
pub use warning::parse_warning;

#[derive(Debug, Default)]
pub struct Project {
    pub name: String,
    pub dir: PathBuf,
    /// The output of `compose config`. It is null for a project that is known only by its name.
    pub config: Value,
    /// How reading the project's files leaves the sandbox.
    pub escapes: Vec<SandboxEscape>,
    /// What compose warned of as it resolved the files. It will not repeat that later.
    pub warnings: Vec<String>,
    /// The profiles that are turned on.
    profiles: Vec<String>,
    sources: Sources,
}

impl Project {
    pub fn location(&self) -> ProjectLocation {
        ProjectLocation {
            name: self.name.clone(),
            dir: resolve_links(&self.dir).unwrap_or(self.dir.clone()),
        }
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["services"].entries()
    }

    /// Returns a service's configuration, which is null if there is no such service.
    pub fn service(&self, name: &str) -> &Value {
        &self.config["services"][name]
    }

    /// Returns the names of the variables in the project's `.env`.
    pub fn dotenv_names(&self) -> impl Iterator<Item = &String> {
        self.sources.dotenv.keys()
    }

    /// Returns the name of the image that a service runs.
    pub fn image(&self, service: &str) -> String {
        match self.service(service).get("image") {
            Some(image) => image.text(),
            None => format!("{}-{service}", self.name),
        }
    }

    /// Returns the `named` services, or all that are active if there are none.
    ///
    /// Fails with [`Error::NotFound`] for a name that the configuration lacks.
    pub fn select(&self, named: &[String], with_dependencies: bool) -> Result<BTreeSet<String>> {
        if !self.config.is_null()
            && let Some(unknown) = named.iter().find(|name| self.service(name).is_null())
        {
            return Err(self.no_such_service(unknown, &[]));
        }

        let mut pending = if named.is_empty() {
            self.active_services()
        } else {
            named.to_vec()
        };
        let mut selected = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if with_dependencies && !selected.contains(&name) {
                pending.extend(self.direct_dependencies(&name));
            }
            selected.insert(name);
        }
        Ok(selected)
    }

    /// Returns the services that have no profile, or one that is turned on.
    fn active_services(&self) -> Vec<String> {
        let is_on = |profile: &Value| self.profiles.iter().any(|on| on == "*" || profile == on);
        let mut active = Vec::new();
        for (name, service) in self.services() {
            let has_profiles = service["profiles"].items().next().is_some();
            if !has_profiles || service["profiles"].items().any(is_on) {
                active.push(name.clone());
            }
        }
        active
    }

    /// Returns the services that one depends on, or whose image its build uses.
    fn direct_dependencies(&self, name: &str) -> impl Iterator<Item = String> {
        let service = self.service(name);
        let started_first = service["depends_on"]
            .entries()
            .map(|(name, _)| name.as_str());
        let built_first = service["build"]["additional_contexts"]
            .entries()
            .filter_map(|(_, context)| context.as_str()?.strip_prefix("service:"));
        started_first.chain(built_first).map(String::from)
    }

    /// Returns those of the project's `containers` that belong to the `named` services, or to any
    /// active service if there are no names. The containers of `compose run` are left out.
    ///
    /// A container's own name works too, since that is what answers show.
    pub fn select_containers(
        &self,
        containers: &[ContainerSummary],
        named: &[String],
    ) -> Result<Vec<ContainerSummary>> {
        let has_name = |container: &ContainerSummary, name: &str| {
            container.labels.service() == Some(name) || container.name() == name
        };
        for name in named {
            let has_container = containers.iter().any(|container| has_name(container, name));
            if self.service(name).is_null() && !has_container {
                return Err(self.no_such_service(name, containers));
            }
        }

        let active = self.select(&[], false)?;
        let is_selected = |container: &ContainerSummary| {
            if !named.is_empty() {
                return named.iter().any(|name| has_name(container, name));
            }
            let service = container.labels.service();
            self.config.is_null() || service.is_some_and(|name| active.contains(name))
        };
        let selected = containers
            .iter()
            .filter(|container| !container.labels.is_one_off() && is_selected(container));
        Ok(selected.cloned().collect())
    }

    /// Whether `--remove-orphans` removes the container: it is left over from `compose run`, or its
    /// service is no longer in the files.
    pub fn is_orphan(&self, container: &ContainerSummary) -> bool {
        let service = container.labels.service();
        let is_undeclared = service.is_none_or(|name| self.service(name).is_null());
        container.labels.is_one_off() || (!self.config.is_null() && is_undeclared)
    }

    fn no_such_service(&self, name: &str, containers: &[ContainerSummary]) -> Error {
        let mut known: BTreeSet<&str> = self.services().map(|(name, _)| name.as_str()).collect();
        for container in containers {
            known.extend(container.labels.service());
        }
        let known: Vec<&str> = known.into_iter().collect();

        let mut hint = suggestion(name, known.iter().copied());
        if known.is_empty() {
            hint = "; the project has no containers".into();
        } else if hint.is_empty() {
            hint = format!("; services: {}", known.join(" "));
        }
        Error::NotFound(format!("service {name} not found{hint}"))
    }
}

/// Returns which of its service's replicas a container is, counting from 1.
pub fn replica_number(container: &ContainerSummary) -> u64 {
    let number = container.labels.compose("container-number");
    number.and_then(|number| number.parse().ok()).unwrap_or(1)
}

/// Whether a container is the replica that `--index` asks for. Without the flag, every replica is.
pub fn matches_index(command: &Invocation, container: &ContainerSummary) -> bool {
    match command.flags.value(Flag::Index) {
        None | Some("0") => true,
        index => container.labels.compose("container-number") == index,
    }
}
