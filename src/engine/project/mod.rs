//! A compose project, resolved once. What was judged is then handed to compose on its input,
//! so a file that changes in between has no effect.

mod load;
mod service;
pub mod sources;
mod warning;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::{Error, Json, Result, resolve_links, suggestion};
use crate::effect::{CliCall, SandboxEscape};
use crate::model::{ContainerSummary, ProjectLocation};
use crate::syntax::{ComposeVerb, Flag, Invocation};
use sources::Sources;
pub use warning::warning;

const NO_FILE: &str = "/dev/null";
/// Settings in `.env` that change how compose works, and that can neither delete nor expose.
const KEPT_SETTINGS: [&str; 5] = [
    "COMPOSE_BAKE",
    "COMPOSE_COMPATIBILITY",
    "COMPOSE_IGNORE_ORPHANS",
    "COMPOSE_PARALLEL_LIMIT",
    "DOCKER_DEFAULT_PLATFORM",
];

#[derive(Debug, Default)]
pub struct Project {
    pub name: String,
    pub folder: PathBuf,
    /// Null for a project that is known only by its name.
    pub config: Value,
    /// What reading the project's files takes from outside the sandbox.
    pub escapes: Vec<SandboxEscape>,
    /// What compose said as it resolved the files, and will not say again.
    pub warnings: Vec<String>,
    profiles: Vec<String>,
    sources: Sources,
}

impl Project {
    pub fn location(&self) -> ProjectLocation {
        ProjectLocation {
            name: self.name.clone(),
            dir: resolve_links(&self.folder).unwrap_or(self.folder.clone()),
        }
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["services"].entries()
    }

    pub fn service(&self, name: &str) -> &Value {
        &self.config["services"][name]
    }

    pub fn dotenv_names(&self) -> impl Iterator<Item = &String> {
        self.sources.dotenv.keys()
    }

    /// The image that a service runs.
    pub fn image(&self, service: &str) -> String {
        self.service(service)
            .get("image")
            .map_or_else(|| format!("{}-{service}", self.name), Json::text)
    }

    fn is_active(&self, service: &Value) -> bool {
        let is_on = |profile: &Value| self.profiles.iter().any(|on| on == "*" || profile == on);
        service["profiles"].items().next().is_none() || service["profiles"].items().any(is_on)
    }

    /// The services named, or else all that are active; with `dependencies`, what they need too.
    pub fn select(&self, named: &[String], dependencies: bool) -> Result<BTreeSet<String>> {
        let is_unknown = |name: &&String| self.service(name).is_null() && !self.config.is_null();
        if let Some(unknown) = named.iter().find(is_unknown) {
            return Err(self.no_such_service(unknown, &[]));
        }
        let active = self
            .services()
            .filter(|(_, service)| self.is_active(service))
            .map(|(name, _)| name.clone());
        let mut ahead: Vec<String> = if named.is_empty() {
            active.collect()
        } else {
            named.to_vec()
        };
        let mut selected = BTreeSet::new();
        while let Some(name) = ahead.pop() {
            if dependencies && !selected.contains(&name) {
                let service = self.service(&name);
                ahead.extend(service["depends_on"].entries().map(|it| it.0.clone()));
                let contexts = service["build"]["additional_contexts"].entries();
                ahead.extend(contexts.filter_map(|(_, context)| {
                    Some(context.as_str()?.strip_prefix("service:")?.to_owned())
                }));
            }
            selected.insert(name);
        }
        Ok(selected)
    }

    /// Of the project's containers, those of the services named, or else of all active ones.
    /// A container's own name works too, since that is what answers show.
    pub fn pick(
        &self,
        containers: &[ContainerSummary],
        named: &[String],
    ) -> Result<Vec<ContainerSummary>> {
        let answers_to = |container: &ContainerSummary, name: &str| {
            container.labels.service() == Some(name) || container.name() == name
        };
        let is_known = |name: &str| {
            !self.service(name).is_null() || containers.iter().any(|it| answers_to(it, name))
        };
        if let Some(unknown) = named.iter().find(|name| !is_known(name)) {
            return Err(self.no_such_service(unknown, containers));
        }
        let active = self.select(&[], false)?;
        let is_picked = |container: &&ContainerSummary| match named {
            [] if self.config.is_null() => true,
            [] => (container.labels.service()).is_some_and(|it| active.contains(it)),
            _ => named.iter().any(|name| answers_to(container, name)),
        };
        Ok(containers
            .iter()
            .filter(|container| !container.labels.is_one_off())
            .filter(is_picked)
            .cloned()
            .collect())
    }

    /// Containers that `--remove-orphans` takes: of services that the files no longer have, and leftovers of `run`.
    pub fn is_orphan(&self, container: &ContainerSummary) -> bool {
        let is_gone = (container.labels.service()).is_none_or(|it| self.service(it).is_null());
        container.labels.is_one_off() || !self.config.is_null() && is_gone
    }

    fn no_such_service(&self, name: &str, containers: &[ContainerSummary]) -> Error {
        let mut known: BTreeSet<&str> = self.services().map(|(it, _)| it.as_str()).collect();
        known.extend(containers.iter().filter_map(|it| it.labels.service()));
        let hint = match suggestion(name, known.iter().copied()) {
            _ if known.is_empty() => "; the project has no containers".into(),
            hint if hint.is_empty() => format!("; services: {}", Vec::from_iter(known).join(" ")),
            hint => hint,
        };
        Error::NotFound(format!("service {name} not found{hint}"))
    }

    /// `command` on `config` instead of the project's files, with nothing taken from `.env`.
    pub fn cli_on(&self, mut config: Value, command: &Invocation) -> CliCall {
        // The files are resolved, so all that any other variable of compose's could do is unjudged.
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let mut env: Vec<_> = names
            .filter(|name| name.starts_with("COMPOSE_"))
            .map(|name| (name, None))
            .collect();
        env.push(("COMPOSE_PROFILES".into(), Some(self.profiles.join(","))));
        env.extend(KEPT_SETTINGS.map(|name| (name.to_owned(), self.sources.setting(name))));
        if !command.is(ComposeVerb::Config) {
            env.extend(self.hand_over_secrets(&mut config));
        }
        unescape_keys(&mut config);
        let mut frozen = command.clone();
        let flags = &mut frozen.compose;
        flags.remove(&[
            Flag::File,
            Flag::Profile,
            Flag::Progress,
            Flag::ProjectDirectory,
        ]);
        flags.set(Flag::ProjectName, &self.name);
        flags.set(Flag::EnvFile, NO_FILE);
        flags.set(Flag::Ansi, "never");
        if !config.is_null() {
            flags.set(Flag::File, "-");
            flags.set(Flag::ProjectDirectory, self.folder.to_string_lossy());
        }
        CliCall {
            stdin: config.to_string(),
            env,
            ..CliCall::new(frozen, &self.folder)
        }
    }

    /// A secret's variable is read only when compose runs. It gets a name that no program acts on.
    fn hand_over_secrets(&self, config: &mut Value) -> Vec<(String, Option<String>)> {
        let mut env = Vec::new();
        for section in ["secrets", "configs"] {
            let secrets = config.get_mut(section).and_then(Value::as_object_mut);
            for secret in secrets.into_iter().flat_map(|secrets| secrets.values_mut()) {
                if let Some(variable) = secret.get_mut("environment")
                    && let Some(value) = self.sources.setting(&variable.text())
                {
                    let name = format!("DTOOL_SECRET_{}", env.len());
                    *variable = name.as_str().into();
                    env.push((name, Some(value)));
                }
            }
        }
        env
    }

    pub fn cli(&self, command: &Invocation) -> CliCall {
        self.cli_on(self.config.clone(), command)
    }
}

pub fn replica_number(container: &ContainerSummary) -> u64 {
    let number = container.labels.compose("container-number");
    number.and_then(|number| number.parse().ok()).unwrap_or(1)
}

/// Whether a container is the replica that `--index` asks for, if it asks for one.
pub fn fits_index(command: &Invocation, container: &ContainerSummary) -> bool {
    let index = command
        .flags
        .value(Flag::Index)
        .filter(|index| *index != "0");
    index.is_none() || container.labels.compose("container-number") == index
}

/// Compose doubles each `$` that it prints, but halves only those in values when it reads them.
fn unescape_keys(value: &mut Value) {
    match value {
        Value::Object(map) => {
            let entries = std::mem::take(map).into_iter();
            *map = entries
                .map(|(key, value)| (key.replace("$$", "$"), value))
                .collect();
            map.values_mut().for_each(unescape_keys);
        }
        Value::Array(items) => items.iter_mut().for_each(unescape_keys),
        _ => {}
    }
}
