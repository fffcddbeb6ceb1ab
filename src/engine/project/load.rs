//! Has compose resolve a project's files, and finds what that takes from outside the sandbox.

use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::sources::{Sources, default_files};
use super::{Project, warning};
use crate::base::{Error, Json, Result, run_blocking};
use crate::effect::{AccessRequest, CliCall, Sandbox, SandboxEscape};
use crate::engine::{capture_output, docker_path, is_compose_1};
use crate::model::ProjectLocation;
use crate::syntax::{ComposeVerb, Flag, Flags, Invocation, LookVerb, Route};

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

impl Project {
    pub async fn load(command: &Invocation, sandbox: Sandbox<'_>) -> Result<Self> {
        let flags = &command.compose.known();
        let needs_files = matches!(command.verb.route, Route::Compose(_) | Route::Image(_))
            || flags.has(Flag::File);
        if let Some(name) = flags.value(Flag::ProjectName).filter(|_| !needs_files) {
            return Ok(Self {
                name: name.into(),
                folder: sandbox.cwd.into(),
                ..Self::default()
            });
        }
        let (given, cwd) = (flags.clone(), sandbox.cwd.to_owned());
        let mut sources = run_blocking(move || Sources::find(&given, &cwd)).await??;
        if !sources.templates.is_empty() {
            let values = interpolated(&sources, flags, sandbox).await;
            sources.fill_templates(&values.unwrap_or_default());
        }
        let mut reaches: Vec<SandboxEscape> = sources
            .read
            .iter()
            .filter_map(|file| sandbox.check(&AccessRequest::Read(file.clone())))
            .collect();
        let unclear = |path: &String| SandboxEscape::UnresolvedPath(path.clone());
        reaches.extend(sources.unclear.iter().map(unclear));
        let profiles: Vec<String> = match flags.has(Flag::Profile) {
            true => flags.values(Flag::Profile).map(str::to_owned).collect(),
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
            escapes: reaches,
            ..Self::default()
        };
        let (cli, text) = project.resolve(flags, sandbox).await?;
        project.config = serde_json::from_str(&text).map_err(|error| {
            Error::Failed(format!("cannot read compose's configuration: {error}"))
        })?;
        project.name = project.config["name"].text();
        if project.services().any(|it| it.1.get("models").is_some())
            && project.config["models"].is_null()
        {
            project.config["models"] = models(cli.clone()).await?;
        }
        let borrowed = project.borrowed_variables();
        let without = CliCall {
            env: borrowed.iter().map(|name| (name.clone(), None)).collect(),
            ..cli
        };
        if !borrowed.is_empty()
            && !sandbox.is_in_shell
            && (project.has_secret_from(&borrowed)
                || !capture_output(&without)
                    .await
                    .is_ok_and(|(other, _)| other == text))
        {
            project
                .escapes
                .extend(sandbox.check(&AccessRequest::caller_variable(borrowed.join(", "))));
        }
        Ok(project)
    }

    /// The folder of the compose file that compose would find from `cwd`.
    pub fn dir_of(cwd: &Path) -> Option<PathBuf> {
        Some(default_files(cwd).first()?.parent()?.into())
    }

    /// The project that a folder belongs to.
    pub async fn location_of(sandbox: Sandbox<'_>) -> Option<ProjectLocation> {
        let command = Invocation::new(LookVerb::ComposeContainers);
        Some(Self::load(&command, sandbox).await.ok()?.location())
    }

    /// With every profile if that resolves, since naming a service turns its profile on.
    async fn resolve(&mut self, flags: &Flags, sandbox: Sandbox<'_>) -> Result<(CliCall, String)> {
        docker_path()?;
        let mut complaint = String::new();
        for profiles in [vec!["*".to_owned()], self.profiles.clone()] {
            let mut flags = self.on_own_files(flags);
            flags.set_all(Flag::Profile, profiles);
            let cli = CliCall::new(json_config(flags), sandbox.cwd);
            match capture_output(&cli).await {
                // Version 1 answers flags that it lacks with its usage, and status 0.
                Ok((text, said)) if text.is_empty() => complaint = said,
                Ok((text, said)) => {
                    self.warnings = self
                        .sources
                        .discreet_warnings(said.lines().filter_map(warning));
                    self.warnings.sort();
                    self.warnings.dedup();
                    return Ok((cli, text));
                }
                Err(error) => complaint = error.to_string(),
            }
        }
        Err(if complaint.contains("docker --help") {
            Error::failed("the docker compose plugin is missing; install docker-compose-plugin")
        } else if run_blocking(is_compose_1).await? {
            Error::cannot_judge(
                "docker-compose 1 cannot give dtool the project's configuration",
                "install docker-compose-plugin",
            )
        } else if complaint.contains("property provider is not allowed") {
            // A compose that is too old for providers gives the same answer as a new one.
            Error::cannot_judge(
                "a service has a provider, which runs a program on the host",
                "the user must run this project",
            )
        } else if !self.escapes.is_empty() {
            // Compose quotes the line that it stumbles on.
            Error::failed(
                "compose rejects this project, which reads files outside the roots; the user can see why with docker compose config",
            )
        } else {
            self.sources.discreet_error(&complaint)
        })
    }

    /// `flags`, changed to make compose read the project's own files.
    pub fn on_own_files(&self, flags: &Flags) -> Flags {
        let mut flags = self.sources.with_env_files(flags);
        let files = self.sources.files.iter();
        flags.set_all(Flag::File, files.map(|file| file.to_string_lossy()));
        flags
    }

    /// The caller's variables that the files mention.
    fn borrowed_variables(&self) -> Vec<String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let is_harmless = |name: &str| HARMLESS.contains(&name) || name == "COMPOSE_PROJECT_NAME";
        names
            .filter(|name| self.sources.words.contains(name) && !is_harmless(name))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// A secret's value is not in the configuration, yet `.env` can fill it from the caller's variables.
    fn has_secret_from(&self, borrowed: &[String]) -> bool {
        let secrets = ["secrets", "configs"]
            .into_iter()
            .flat_map(|section| self.config[section].entries());
        let mut values = secrets
            .filter_map(|(_, secret)| self.sources.dotenv.get(&secret["environment"].text()));
        let lent: Vec<String> = borrowed
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .collect();
        values.any(|value| {
            lent.iter()
                .any(|lent| !lent.is_empty() && value.contains(lent))
        })
    }
}

/// Compose fills in the variables itself, since only it reads `.env` just as it does.
async fn interpolated(
    sources: &Sources,
    flags: &Flags,
    sandbox: Sandbox<'_>,
) -> Option<Vec<String>> {
    let mut flags = sources.with_env_files(flags);
    flags.remove(&[Flag::Profile]);
    flags.set(Flag::File, "-");
    flags.set(Flag::ProjectName, "paths");
    flags.set(Flag::ProjectDirectory, sources.folder.to_string_lossy());
    let templates: Vec<&String> = sources.templates.iter().map(|(name, _)| name).collect();
    let cli = CliCall {
        stdin: json!({"services": {"paths": {"image": "none", "command": templates}}}).to_string(),
        ..CliCall::new(json_config(flags), sandbox.cwd)
    };
    let config: Value = serde_json::from_str(&capture_output(&cli).await.ok()?.0).ok()?;
    let values = config["services"]["paths"]["command"].items();
    Some(values.map(Json::text).collect())
}

/// Compose leaves them out of its JSON.
async fn models(mut cli: CliCall) -> Result<Value> {
    cli.command.flags.set(Flag::Format, "yaml");
    let config: Value =
        serde_norway::from_str(&capture_output(&cli).await?.0).map_err(Error::failed)?;
    Ok(config["models"].clone())
}

fn json_config(compose: Flags) -> Invocation {
    let mut command = Invocation::new(ComposeVerb::Config);
    command.flags.set(Flag::Format, "json");
    Invocation { compose, ..command }
}
