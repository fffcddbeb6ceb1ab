//! Loads a project: has compose resolve its files, and finds how that leaves the sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::sources::{Sources, default_compose_files};
use super::{Project, parse_warning};
use crate::base::{Error, Json, Result, run_blocking};
use crate::effect::{AccessRequest, CliCall, Sandbox, SandboxEscape};
use crate::engine::{capture_output, docker_path, is_compose_1};
use crate::model::ProjectLocation;
use crate::syntax::{ComposeVerb, Flag, Flags, Invocation, Route, ViewVerb};

/// A project may use these without approval. They say who and where the user is, or compose needs them.
const HARMLESS_VARIABLES: [&str; 11] = [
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
    "COMPOSE_PROJECT_NAME",
];

/// A successful run of `compose config`.
struct ResolvedConfig {
    call: CliCall,
    json: String,
    warnings: Vec<String>,
}

impl Project {
    /// Loads the project that a compose command is about.
    ///
    /// With `-p NAME` and a verb that works without the files, they are not read.
    pub async fn load(command: &Invocation, sandbox: Sandbox<'_>) -> Result<Self> {
        Self::load_without_variables(command, sandbox, &[]).await
    }

    /// Like [`Self::load`], but compose does not get these variables from dtool's environment.
    pub async fn load_without_variables(
        command: &Invocation,
        sandbox: Sandbox<'_>,
        unset: &[&str],
    ) -> Result<Self> {
        let flags = &command.compose.without_unknown();
        let needs_files = matches!(command.verb.route, Route::Compose(_) | Route::Image(_))
            || flags.has(Flag::File);
        if !needs_files && let Some(name) = flags.value(Flag::ProjectName) {
            return Ok(Self {
                name: name.into(),
                dir: sandbox.cwd.into(),
                ..Self::default()
            });
        }

        let sources = find_sources(flags, sandbox).await?;
        let mut project = Self {
            dir: sources.dir.clone(),
            profiles: active_profiles(flags, &sources),
            escapes: file_escapes(&sources, sandbox),
            sources,
            ..Self::default()
        };

        let resolved = project.resolve(flags, sandbox, unset).await?;
        project.config = parse_config(&resolved).await?;
        project.name = project.config["name"].text();
        let variable_escape = project.variable_escape(&resolved, sandbox).await;
        project.escapes.extend(variable_escape);
        project.warnings = resolved.warnings;
        Ok(project)
    }

    /// Returns the directory of the compose file that compose would find from `cwd`.
    pub fn dir_of(cwd: &Path) -> Option<PathBuf> {
        Some(default_compose_files(cwd).first()?.parent()?.into())
    }

    /// Returns the project that the working directory belongs to, if there is one.
    pub async fn location_of(sandbox: Sandbox<'_>) -> Option<ProjectLocation> {
        let command = Invocation::new(ViewVerb::ComposeContainers);
        Some(Self::load(&command, sandbox).await.ok()?.location())
    }

    /// Returns `flags`, changed to make compose read the project's own files.
    pub fn flags_for_files(&self, flags: &Flags) -> Flags {
        let mut flags = self.sources.with_env_files(flags);
        let files = self.sources.compose_files.iter();
        flags.set_all(Flag::File, files.map(|file| file.to_string_lossy()));
        flags
    }

    /// Runs `compose config`. It tries all profiles first, since naming a service turns its profile on.
    async fn resolve(
        &self,
        flags: &Flags,
        sandbox: Sandbox<'_>,
        unset: &[&str],
    ) -> Result<ResolvedConfig> {
        docker_path()?;
        let mut last_error = String::new();
        for profiles in [vec!["*".to_owned()], self.profiles.clone()] {
            let mut flags = self.flags_for_files(flags);
            flags.set_all(Flag::Profile, profiles);
            let mut call = CliCall::new(config_command(flags), sandbox.cwd);
            call.env = unset.iter().map(|name| ((*name).into(), None)).collect();
            match capture_output(&call).await {
                // Compose 1 answers a flag that it lacks with its usage, and exit status 0.
                Ok((stdout, stderr)) if stdout.is_empty() => last_error = stderr,
                Ok((json, stderr)) => {
                    let warnings = stderr.lines().filter_map(parse_warning).collect();
                    let mut warnings = self.sources.redact_warnings(warnings);
                    warnings.sort();
                    warnings.dedup();
                    return Ok(ResolvedConfig {
                        call,
                        json,
                        warnings,
                    });
                }
                Err(error) => last_error = error.to_string(),
            }
        }
        Err(self.explain_failure(&last_error).await?)
    }

    /// Turns compose's `stderr` into an error that names the cause, and quotes no secret.
    async fn explain_failure(&self, stderr: &str) -> Result<Error> {
        Ok(if stderr.contains("docker --help") {
            Error::failed("the docker compose plugin is missing; install docker-compose-plugin")
        } else if run_blocking(is_compose_1).await? {
            Error::cannot_judge(
                "docker-compose 1 cannot give dtool the project's configuration",
                "install docker-compose-plugin",
            )
        } else if stderr.contains("property provider is not allowed") {
            // With a compose that is too old for providers, the answer is the same as with a new one.
            Error::cannot_judge(
                "a service has a provider, which runs a program on the host",
                "the user must run this project",
            )
        } else if !self.escapes.is_empty() {
            // Compose quotes the line that it cannot parse, which may be from outside the roots.
            Error::failed(
                "compose rejects this project, which reads files outside the roots; the user can see why with docker compose config",
            )
        } else {
            self.sources.redact_error(stderr)
        })
    }

    /// Returns an escape if the project takes values from dtool's own environment.
    ///
    /// In a shell there is none, since the agent can read that environment anyway.
    async fn variable_escape(
        &self,
        resolved: &ResolvedConfig,
        sandbox: Sandbox<'_>,
    ) -> Option<SandboxEscape> {
        let names = self.mentioned_variables();
        if names.is_empty() || sandbox.is_in_shell {
            return None;
        }
        let are_used = self.has_secret_from(&names) || differs_without(resolved, &names).await;
        if !are_used {
            return None;
        }
        sandbox.check(&AccessRequest::caller_variable(names.join(", ")))
    }

    /// Returns the variables of dtool's environment whose names occur in the project's files, sorted.
    fn mentioned_variables(&self) -> Vec<String> {
        let names: BTreeSet<String> = std::env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| self.sources.words.contains(name))
            .filter(|name| !HARMLESS_VARIABLES.contains(&name.as_str()))
            .collect();
        names.into_iter().collect()
    }

    /// Whether `.env` puts the value of one of these variables into a secret or a config. The
    /// resolved configuration does not show that, since it holds only the secret's variable name.
    fn has_secret_from(&self, variables: &[String]) -> bool {
        let values: Vec<String> = variables
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
            .collect();
        ["secrets", "configs"]
            .into_iter()
            .flat_map(|section| self.config[section].entries())
            .filter_map(|(_, secret)| self.sources.dotenv.get(&secret["environment"].text()))
            .any(|secret| values.iter().any(|value| secret.contains(value)))
    }
}

async fn find_sources(flags: &Flags, sandbox: Sandbox<'_>) -> Result<Sources> {
    let owned_flags = flags.clone();
    let cwd = sandbox.cwd.to_owned();
    let mut sources = run_blocking(move || Sources::find(&owned_flags, &cwd)).await??;
    if !sources.env_file_templates.is_empty() {
        let names = interpolate_templates(&sources, flags, sandbox).await;
        sources.resolve_templates(&names.unwrap_or_default());
    }
    Ok(sources)
}

/// Returns the names that [`Sources::env_file_templates`] stand for.
///
/// Compose fills in the variables, so that the result is just what it will use. It is given a
/// made-up service whose command is the list of templates.
async fn interpolate_templates(
    sources: &Sources,
    flags: &Flags,
    sandbox: Sandbox<'_>,
) -> Option<Vec<String>> {
    let mut flags = sources.with_env_files(flags);
    flags.remove(&[Flag::Profile]);
    flags.set(Flag::File, "-");
    flags.set(Flag::ProjectName, "paths");
    flags.set(Flag::ProjectDirectory, sources.dir.to_string_lossy());

    let templates = sources.env_file_templates.iter();
    let templates: Vec<&String> = templates.map(|template| &template.path).collect();
    let cli = CliCall {
        stdin: json!({"services": {"paths": {"image": "none", "command": templates}}}).to_string(),
        ..CliCall::new(config_command(flags), sandbox.cwd)
    };
    let (json, _) = capture_output(&cli).await.ok()?;
    let config: Value = serde_json::from_str(&json).ok()?;
    let names = config["services"]["paths"]["command"].items();
    Some(names.map(Json::text).collect())
}

fn active_profiles(flags: &Flags, sources: &Sources) -> Vec<String> {
    if flags.has(Flag::Profile) {
        return flags.values(Flag::Profile).map(str::to_owned).collect();
    }
    match sources.setting("COMPOSE_PROFILES") {
        Some(list) => list.split(',').map(|name| name.trim().into()).collect(),
        None => Vec::new(),
    }
}

fn file_escapes(sources: &Sources, sandbox: Sandbox<'_>) -> Vec<SandboxEscape> {
    let outside = sources
        .all_files
        .iter()
        .filter_map(|file| sandbox.check(&AccessRequest::Read(file.clone())));
    let unresolved = sources.unresolved.iter().cloned();
    outside
        .chain(unresolved.map(SandboxEscape::UnresolvedPath))
        .collect()
}

async fn parse_config(resolved: &ResolvedConfig) -> Result<Value> {
    let mut config: Value = serde_json::from_str(&resolved.json)
        .map_err(|error| Error::Failed(format!("cannot read compose's configuration: {error}")))?;

    // Compose leaves the top-level `models` out of its JSON, but not out of its YAML.
    let uses_models = config["services"]
        .entries()
        .any(|(_, service)| service.get("models").is_some());
    if uses_models && config["models"].is_null() {
        let mut call = resolved.call.clone();
        call.command.flags.set(Flag::Format, "yaml");
        let (yaml, _) = capture_output(&call).await?;
        let from_yaml: Value = serde_norway::from_str(&yaml).map_err(Error::failed)?;
        config["models"] = from_yaml["models"].clone();
    }
    Ok(config)
}

/// Whether compose resolves the project differently, or not at all, when these variables are unset.
async fn differs_without(resolved: &ResolvedConfig, variables: &[String]) -> bool {
    let call = CliCall {
        env: variables.iter().map(|name| (name.clone(), None)).collect(),
        ..resolved.call.clone()
    };
    match capture_output(&call).await {
        Ok((json, _)) => json != resolved.json,
        Err(_) => true,
    }
}

/// Returns `compose config --format json`, with these global flags.
fn config_command(compose_flags: Flags) -> Invocation {
    let mut command = Invocation::new(ComposeVerb::Config);
    command.flags.set(Flag::Format, "json");
    command.compose = compose_flags;
    command
}
