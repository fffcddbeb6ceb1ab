//! A compose project, resolved once. What was judged is then handed to compose on its input,
//! so a file that changes in between has no effect.

mod sources;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::access::{Access, Reach, Site, Want};
use crate::command::{Flags, Invocation, Route};
use crate::engine::cli::Cli;
use crate::engine::model::Summary;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::text::suggestion;
use sources::Sources;

const NO_FILE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };
/// Variables that say where and who the user is, and that compose itself needs.
const HARMLESS: [&str; 10] = [
    "PWD",
    "HOME",
    "USER",
    "UID",
    "GID",
    "PATH",
    "TZ",
    "LANG",
    "DOCKER_CONFIG",
    "DOCKER_HOST",
];

#[derive(Debug, Default)]
pub struct Project {
    pub name: String,
    pub folder: PathBuf,
    /// Null for a project that is known only by its name.
    pub config: Value,
    /// What reading the project's files takes from outside the sandbox.
    pub reaches: Vec<Reach>,
    profiles: Vec<String>,
    sources: Sources,
}

impl Project {
    pub async fn load(command: &Invocation, site: Site<'_>) -> Result<Self> {
        let flags = &command.compose;
        let needs_files = matches!(
            command.route(),
            Route::ComposeUp
                | Route::ComposeRun
                | Route::ComposeConfig
                | Route::Build
                | Route::Fetch
                | Route::Push
        );
        if let (Some(name), false) = (
            flags.value("project-name"),
            needs_files || flags.has("file"),
        ) {
            return Ok(Self {
                name: name.into(),
                folder: site.cwd.into(),
                ..Self::default()
            });
        }
        let sources = Sources::find(flags, site.cwd)?;
        let mut reaches: Vec<Reach> = sources
            .read
            .iter()
            .filter_map(|file| site.judge(&Want::Read(file.clone())))
            .collect();
        let unclear = |what| Reach {
            access: Access::HostPaths,
            what: format!("reads {what}, which may be outside the roots"),
        };
        reaches.extend(sources.unclear.iter().map(unclear));
        let profiles: Vec<String> = match flags.has("profile") {
            true => flags.values("profile").map(str::to_owned).collect(),
            false => sources
                .setting("COMPOSE_PROFILES")
                .iter()
                .flat_map(|list| list.split(','))
                .map(|name| name.trim().into())
                .collect(),
        };
        let mut project = Self {
            folder: sources.folder.clone(),
            profiles,
            sources,
            reaches,
            ..Self::default()
        };
        let (cli, text) = project.resolve(flags, site).await?;
        project.config = serde_json::from_str(&text).map_err(|error| {
            Error::Failed(format!("cannot read compose's configuration: {error}"))
        })?;
        project.name = project.config["name"].text();
        let borrowed = project.borrowed_variables();
        let without = Cli {
            env: borrowed.iter().map(|name| (name.clone(), None)).collect(),
            ..cli
        };
        if !borrowed.is_empty() && without.output().await.ok() != Some(text) {
            project
                .reaches
                .extend(site.judge(&Want::CallerVariable(borrowed.join(", "))));
        }
        Ok(project)
    }

    /// The name of the project that a folder belongs to.
    pub async fn name_in(site: Site<'_>) -> Option<String> {
        let command = Invocation::parse(&["docker-compose".into(), "ps".into()]).ok()?;
        Some(Self::load(&command, site).await.ok()?.name)
    }

    /// With every profile if that resolves, since naming a service turns its profile on.
    async fn resolve(&self, flags: &Flags, site: Site<'_>) -> Result<(Cli, String)> {
        let mut complaint = String::new();
        for profiles in [vec!["*".to_owned()], self.profiles.clone()] {
            let mut args = self.file_args(flags);
            args.extend(
                profiles
                    .iter()
                    .map(|profile| format!("--profile={profile}")),
            );
            args.extend(["config".into(), "--format=json".into()]);
            let cli = Cli::new(args, site.cwd);
            match cli.output().await {
                Ok(text) => return Ok((cli, text)),
                Err(error) => complaint = error.to_string(),
            }
        }
        Err(if complaint.contains("docker --help") {
            Error::failed("the docker compose plugin is missing; install docker-compose-plugin")
        } else if !self.reaches.is_empty() && !complaint.contains("not on PATH") {
            // Compose quotes the line that it stumbles on.
            Error::failed(
                "compose rejects this project, which reads files outside the roots; the user can see why with docker compose config",
            )
        } else {
            Error::Failed(complaint)
        })
    }

    /// `compose` and the flags that make it read the project's own files.
    pub fn file_args(&self, flags: &Flags) -> Vec<String> {
        let mut flags = flags.clone();
        flags.remove(&["file", "profile", "progress", "ansi"]);
        let files = self
            .sources
            .files
            .iter()
            .map(|file| format!("--file={}", file.display()));
        ["compose".to_owned()]
            .into_iter()
            .chain(files)
            .chain(flags.words())
            .collect()
    }

    /// The caller's variables that the files mention.
    fn borrowed_variables(&self) -> Vec<String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let is_harmless = |name: &str| HARMLESS.contains(&name) || name.starts_with("COMPOSE_");
        names
            .filter(|name| self.sources.words.contains(name) && !is_harmless(name))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["services"].entries()
    }

    pub fn service(&self, name: &str) -> &Value {
        &self.config["services"][name]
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
        if let Some(unknown) = named
            .iter()
            .find(|name| self.service(name).is_null() && !self.config.is_null())
        {
            return Err(no_such_service(
                unknown,
                self.services().map(|(name, _)| name.as_str()),
            ));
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
                ahead.extend(
                    service["depends_on"]
                        .entries()
                        .map(|(name, _)| name.clone()),
                );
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
    pub fn pick(&self, containers: &[Summary], named: &[String]) -> Result<Vec<Summary>> {
        let answers_to = |container: &Summary, name: &str| {
            container.labels.service() == Some(name) || container.name() == name
        };
        let is_known = |name: &str| {
            !self.service(name).is_null()
                || containers
                    .iter()
                    .any(|container| answers_to(container, name))
        };
        if let Some(unknown) = named.iter().find(|name| !is_known(name)) {
            let running = containers
                .iter()
                .filter_map(|container| container.labels.service());
            return Err(no_such_service(
                unknown,
                self.services()
                    .map(|(name, _)| name.as_str())
                    .chain(running),
            ));
        }
        let active = self.select(&[], false)?;
        let is_picked = |container: &&Summary| match named {
            [] => {
                self.config.is_null()
                    || container
                        .labels
                        .service()
                        .is_some_and(|service| active.contains(service))
            }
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
    pub fn is_orphan(&self, container: &Summary) -> bool {
        container.labels.is_one_off()
            || !self.config.is_null()
                && container
                    .labels
                    .service()
                    .is_none_or(|name| self.service(name).is_null())
    }

    /// `command` on `config` instead of the project's files, with nothing taken from `.env`.
    pub fn cli_on(&self, mut config: Value, command: &Invocation) -> Cli {
        let settings = [
            ("COMPOSE_PROFILES", self.profiles.join(",")),
            ("COMPOSE_REMOVE_ORPHANS", "0".into()),
            ("COMPOSE_MENU", "0".into()),
        ];
        let mut env: Vec<_> = settings
            .into_iter()
            .map(|(name, value)| (name.to_owned(), Some(value)))
            .collect();
        // A secret's variable is read only when compose runs. It gets a name that no program acts on.
        let sections = config
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key == "secrets" || *key == "configs");
        for secret in sections
            .filter_map(|(_, section)| section.as_object_mut())
            .flat_map(|section| section.values_mut())
        {
            if let Some(variable) = secret.get_mut("environment")
                && let Some(value) = self.sources.setting(&variable.text())
            {
                let name = format!("DTOOL_SECRET_{}", env.len());
                *variable = name.as_str().into();
                env.push((name, Some(value)));
            }
        }
        let mut frozen = command.clone();
        frozen
            .compose
            .remove(&["file", "profile", "progress", "project-directory"]);
        frozen.compose.set("project-name", &self.name);
        frozen.compose.set("env-file", NO_FILE);
        frozen.compose.set("ansi", "never");
        if !config.is_null() {
            frozen.compose.set("file", "-");
            frozen
                .compose
                .set("project-directory", self.folder.to_string_lossy());
        }
        Cli {
            stdin: config.to_string(),
            env,
            ..Cli::new(frozen.argv(), &self.folder)
        }
    }

    pub fn cli(&self, command: &Invocation) -> Cli {
        self.cli_on(self.config.clone(), command)
    }
}

fn no_such_service<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known: BTreeSet<&str> = known.collect();
    let hint = match suggestion(name, known.iter().copied()) {
        _ if known.is_empty() => "; the project has no containers".into(),
        hint if hint.is_empty() => format!("; services: {}", Vec::from_iter(known).join(" ")),
        hint => hint,
    };
    Error::NotFound(format!("service {name} not found{hint}"))
}
