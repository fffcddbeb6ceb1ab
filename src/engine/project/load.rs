//! Has compose resolve a project's files, and finds what that takes from outside the sandbox.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::sources::Sources;
use super::{Home, Project, warning};
use crate::access::{Access, Reach, Site, Want};
use crate::base::{Error, Json, Result, aside};
use crate::engine::cli::Cli;
use crate::syntax::{Flags, Invocation, Route};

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
        let (given, cwd) = (flags.clone(), site.cwd.to_owned());
        let mut sources = aside(move || Sources::find(&given, &cwd)).await??;
        if !sources.templates.is_empty() {
            let values = interpolated(&sources, flags, site).await;
            sources.fill_templates(&values.unwrap_or_default());
        }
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
        if !borrowed.is_empty()
            && (project.has_secret_from(&borrowed) || without.output().await.ok() != Some(text))
        {
            project
                .reaches
                .extend(site.judge(&Want::CallerVariable(borrowed.join(", "))));
        }
        Ok(project)
    }

    /// The project that a folder belongs to.
    pub async fn home_of(site: Site<'_>) -> Option<Home> {
        let command = Invocation::parse(&["docker-compose".into(), "ps".into()]).ok()?;
        Some(Self::load(&command, site).await.ok()?.home())
    }

    /// With every profile if that resolves, since naming a service turns its profile on.
    async fn resolve(&mut self, flags: &Flags, site: Site<'_>) -> Result<(Cli, String)> {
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
            match cli.both_streams().await {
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
        } else if complaint.contains("property provider is not allowed") {
            // A compose that is too old for providers gives the same answer as a new one.
            Error::Denied("a service has a provider, which runs a program on the host; the user must run this project".into())
        } else if !self.reaches.is_empty() && !complaint.contains("not on PATH") {
            // Compose quotes the line that it stumbles on.
            Error::failed(
                "compose rejects this project, which reads files outside the roots; the user can see why with docker compose config",
            )
        } else {
            self.sources.discreet_error(&complaint)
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
            .chain(self.sources.env_flags())
            .chain(flags.words())
            .collect()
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
async fn interpolated(sources: &Sources, flags: &Flags, site: Site<'_>) -> Option<Vec<String>> {
    let mut flags = flags.clone();
    flags.remove(&["profile", "progress", "ansi"]);
    flags.set("file", "-");
    flags.set("project-name", "paths");
    flags.set("project-directory", sources.folder.to_string_lossy());
    let args = ["compose".to_owned()]
        .into_iter()
        .chain(sources.env_flags())
        .chain(flags.words())
        .chain(["config".into(), "--format=json".into()]);
    let templates: Vec<&String> = sources.templates.iter().map(|(name, _)| name).collect();
    let cli = Cli {
        stdin: json!({"services": {"paths": {"image": "none", "command": templates}}}).to_string(),
        ..Cli::new(args.collect(), site.cwd)
    };
    let config: Value = serde_json::from_str(&cli.output().await.ok()?).ok()?;
    Some(
        config["services"]["paths"]["command"]
            .items()
            .map(Json::text)
            .collect(),
    )
}
