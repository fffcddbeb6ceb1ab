//! Teaches the engine's masker the secrets that a step could show, before any of its text is shown.
//!
//! The masker also learns the names of objects, so that it does not take a random name for a secret.

use std::path::{Path, PathBuf};

use crate::base::{Result, read_file, run_blocking};
use crate::effect::{csv_field, csv_fields};
use crate::engine::project::secrets::secrets_in_path;
use crate::engine::project::sources::env_file::check_docker_env_file;
use crate::engine::{Engine, Project, SecretScope};
use crate::model::{Labels, ObjectKind};
use crate::services::compose::ProjectContext;
use crate::services::mode::ExecutionMode;
use crate::syntax::{
    ComposeVerb, Flag, Flags, ImageVerb, Input, Invocation, ModifyVerb, Route, RunVerb, Script,
    TrashVerb, VerbKind, ViewVerb, WhyVerb,
};
use crate::text::mask::Secrets;

/// Learns from a command line's own text, and from the files that it names.
///
/// This runs before the line is planned, and so before its preview and its audit entries.
pub async fn from_line(engine: &Engine, script: &Script) {
    engine.learn(|secrets| {
        for argv in script.pipelines().flat_map(|step| &step.stages) {
            secrets.learn_argv(argv);
        }
    });

    let has_nested_commands = script.pipelines().count() > script.steps.len();
    for step in script.pipelines() {
        if let Some(Input::Text(text)) = &step.input {
            engine.learn(|secrets| secrets.learn_text(text));
        }
        let Some(command) = step.invocation() else {
            continue;
        };
        engine.learn(|secrets| {
            for name in new_object_names(command) {
                secrets.learn_name(name);
            }
        });

        let is_piped = !step.filters.is_empty() || has_nested_commands;
        if command.verb.has_project() || !shows_only_names(command, is_piped) {
            let command = command.clone();
            let cwd = step.cwd.clone();
            learn_from_files(engine, move || secrets_in_command_files(&command, &cwd)).await;
        }
    }
}

/// Fails if the command names an env file that docker would reject, since its error would quote a value.
pub async fn check_env_files(ctx: ProjectContext<'_>) -> Result<()> {
    for (flag, file) in ctx.command.flags.with_values() {
        let path = ctx.sandbox.cwd.join(file);
        match flag {
            Flag::EnvFile | Flag::LabelFile => check_docker_env_file(&path)?,
            Flag::EnvFromFile => ctx.project().await?.check_env_file(&path)?,
            _ => {}
        }
    }
    Ok(())
}

/// Learns from the engine's containers and from their projects' files, just before a step runs.
///
/// That takes time, so each kind of command learns only what it could show.
pub async fn for_step(ctx: ProjectContext<'_>, mode: ExecutionMode<'_>) -> Result<()> {
    let ProjectContext {
        engine, command, ..
    } = ctx;
    if mode.is_single_command && !command.is(WhyVerb::Why) {
        engine.limit_secrets_to(secret_scope(ctx));
    }
    // The program is about to get its image's variables, which no container may have yet.
    if command.is(RunVerb::Run)
        && let Ok(Some(image)) = engine.image_if_any(command.operand(0)).await
    {
        engine.learn_variables(&image.config.env);
    }

    match command.route() {
        Route::Meta(_) | Route::Compose(ComposeVerb::Config) | Route::Trash(TrashVerb::List) => {
            return Ok(());
        }
        // These views list the containers themselves, which teaches the masker their names.
        Route::View(ViewVerb::Containers | ViewVerb::ComposeContainers)
            if !mode.wants_docker_text(command) =>
        {
            return Ok(());
        }
        _ if shows_only_names(command, mode.is_piped) => {
            return engine.learn_names(&[listed_kind(command)]).await;
        }
        // These name no objects other than containers and what those use.
        Route::Logs(_)
        | Route::Why(_)
        | Route::Lifecycle(_)
        | Route::Run(RunVerb::Exec | RunVerb::ComposeExec) => {
            engine.learn_container_secrets().await?;
        }
        route if route.verb().kind == VerbKind::Lists && mode.is_single_command => {
            engine.learn_containers().await?;
            engine.learn_names(&[listed_kind(command)]).await?;
        }
        _ => engine.learn_containers().await?,
    }
    learn_from_container_files(engine).await;
    Ok(())
}

/// Reads the containers' compose projects and mounted secret files. They can change while a
/// container runs, so they are read again for each step.
async fn learn_from_container_files(engine: &Engine) {
    let (projects, secret_mounts) = engine.secret_sources();
    let read_files = move || {
        let mut secrets = Secrets::default();
        for project in &projects {
            if let Some(dir) = project.dir.as_ref().filter(|dir| dir.is_dir()) {
                let mut flags = Flags::default();
                flags.set_all(Flag::File, existing_files(&project.compose_files));
                flags.set_all(Flag::EnvFile, existing_files(&project.env_files));
                flags.set(Flag::ProjectDirectory, dir.to_string_lossy());
                secrets.merge(Project::find_secrets(&flags, dir));
            }
        }
        for path in &secret_mounts {
            secrets.merge(secrets_in_path(path));
        }
        secrets
    };
    learn_from_files(engine, read_files).await;
}

async fn learn_from_files(engine: &Engine, read_files: impl FnOnce() -> Secrets + Send + 'static) {
    let found = run_blocking(read_files).await.unwrap_or_default();
    engine.learn(|secrets| secrets.merge(found));
}

/// Returns which containers the command could show the secrets of.
fn secret_scope(ctx: ProjectContext<'_>) -> SecretScope {
    let command = ctx.command;
    let flags = &command.flags;
    let operands = if command.verb.is_compose() {
        &[]
    } else {
        command.services()
    };
    // An operand of `cp` and a value of `--volumes-from` have more after a colon.
    let names = operands
        .iter()
        .map(String::as_str)
        .chain(flags.values(Flag::Name))
        .chain(flags.values(Flag::VolumesFrom))
        .filter_map(|value| value.split(':').next());

    // A change has read the project's configuration. A read may show what older containers hold.
    let shows_containers = command.verb.has_project() && command.route().is_read();
    SecretScope {
        names: names.map(String::from).collect(),
        networks: flags.values(Flag::Network).map(String::from).collect(),
        label: shows_containers.then(|| project_label(ctx)),
    }
}

/// Returns the label and the value that select the project's containers, without loading the project.
fn project_label(ctx: ProjectContext<'_>) -> (String, String) {
    let loaded_name = ctx.project.get().map(|project| project.name.as_str());
    match loaded_name.or(ctx.command.compose.value(Flag::ProjectName)) {
        Some(name) => (Labels::PROJECT.into(), name.into()),
        None => {
            let dir = Project::find_dir(&ctx.command.compose, ctx.sandbox.cwd);
            let label = format!("{}.working_dir", Labels::PROJECT);
            (label, dir.display().to_string())
        }
    }
}

/// Whether the answer has no place for a secret, so that no containers or files need to be read.
fn shows_only_names(command: &Invocation, is_piped: bool) -> bool {
    let flags = &command.flags;
    command.route().verb().kind == VerbKind::Lists
        && !flags.has(Flag::Format)
        && (!is_piped || flags.has(Flag::Quiet))
}

fn listed_kind(command: &Invocation) -> ObjectKind {
    match command.route() {
        Route::View(ViewVerb::Images) => ObjectKind::Image,
        Route::View(ViewVerb::Volumes) => ObjectKind::Volume,
        Route::View(ViewVerb::Networks) => ObjectKind::Network,
        _ => ObjectKind::Container,
    }
}

/// Returns the names of the objects that a command creates, which the engine does not know yet.
fn new_object_names(command: &Invocation) -> Vec<&str> {
    use {ImageVerb::*, ModifyVerb::*};
    let mut names = Vec::new();
    for (flag, value) in command
        .flags
        .with_values()
        .chain(command.compose.with_values())
    {
        match flag {
            Flag::Name | Flag::Tag | Flag::ProjectName => names.push(value),
            Flag::Volume => {
                let source = value.split(':').next();
                names.extend(source.filter(|source| !source.contains('/')));
            }
            _ => {}
        }
    }
    if matches!(
        command.route(),
        Route::Modify(CreateNetwork | CreateVolume | Rename)
            | Route::Image(Pull | ComposePull | Tag | Commit | Import)
    ) {
        names.extend(command.operands.iter().map(String::as_str));
    }
    names
}

/// Returns the secrets in the files that a command names, and in the compose project around `cwd`.
fn secrets_in_command_files(command: &Invocation, cwd: &Path) -> Secrets {
    let mut secrets = Project::find_secrets(&command.compose, cwd);
    for (flag, value) in command.flags.with_values() {
        match flag {
            Flag::EnvFile | Flag::EnvFromFile => learn_env_file(value, cwd, &mut secrets),
            Flag::Secret => learn_build_secret(value, cwd, &mut secrets),
            _ => {}
        }
    }
    secrets
}

/// Learns the values as compose reads them, and as docker does: with their quotes and comments.
fn learn_env_file(file: &str, cwd: &Path, secrets: &mut Secrets) {
    let mut flags = Flags::default();
    flags.set(Flag::EnvFile, file);
    secrets.merge(Project::find_secrets(&flags, cwd));

    let text = read_file(&cwd.join(file)).unwrap_or_default();
    for line in text.lines() {
        if let Some((name, value)) = line.trim_start().split_once('=') {
            secrets.learn_pair(name, value);
        }
    }
}

/// Learns the value of `--secret id=NAME,src=FILE`.
///
/// Whether the source is a file or a variable depends on the type, and on which exists. So both are learned.
fn learn_build_secret(spec: &str, cwd: &Path, secrets: &mut Secrets) {
    let fields = csv_fields(spec);
    let source = csv_field(&fields, &["env"])
        .or_else(|| csv_field(&fields, &["src", "source"]))
        .or_else(|| csv_field(&fields, &["id"]));
    if let Some(source) = source {
        secrets.learn_value(&std::env::var(source).unwrap_or_default());
        secrets.merge(secrets_in_path(&cwd.join(source)));
    }
}

fn existing_files(files: &[PathBuf]) -> impl Iterator<Item = String> {
    files
        .iter()
        .filter(|file| file.is_file())
        .map(|file| file.display().to_string())
}
