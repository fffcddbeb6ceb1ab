//! Where a line's secrets and names are learned from, before any of its text is shown.

use std::path::{Path, PathBuf};

use crate::base::{Result, read_file, run_blocking};
use crate::effect::{csv_field, csv_fields};
use crate::engine::{Engine, Project, SecretScope};
use crate::model::ObjectKind;
use crate::services::compose::ProjectContext;
use crate::services::mode::ExecutionMode;
use crate::syntax::{
    AdjustVerb, ComposeVerb, Flag, Flags, ImageVerb, Input, Invocation, LookVerb, Route, RunVerb,
    Script, TrashVerb, VerbKind, WhyVerb,
};
use crate::text::mask::Secrets;

/// Before the line is planned, and so before its preview and its audit entries.
pub async fn from_line(engine: &Engine, script: &Script) {
    let stages = script.pipelines().flat_map(|step| &step.stages);
    engine.learn(|secrets| stages.for_each(|argv| secrets.learn_argv(argv)));
    for step in script.pipelines() {
        if let Some(Input::Text(text)) = &step.input {
            engine.learn(|secrets| secrets.learn_text(text));
        }
        let Some(command) = step.invocation() else {
            continue;
        };
        engine.learn(|secrets| given_names(command).for_each(|name| secrets.learn_name(name)));
        if command.verb.has_project()
            || !shows_only_names(
                command,
                !step.filters.is_empty() || script.pipelines().count() > script.steps.len(),
            )
        {
            let (command, cwd) = (command.clone(), step.cwd.clone());
            from_files(engine, move || secrets_of(&command, &cwd)).await;
        }
    }
}

/// Fails for an env file that docker would reject and quote.
pub async fn check_env_files(ctx: ProjectContext<'_>) -> Result<()> {
    for (flag, file) in ctx.command.flags.texts() {
        match flag {
            Flag::EnvFile | Flag::LabelFile => {
                Project::check_docker_env_file(&ctx.sandbox.cwd.join(file))?
            }
            Flag::EnvFromFile => ctx
                .project()
                .await?
                .check_env_file(&ctx.sandbox.cwd.join(file))?,
            _ => {}
        }
    }
    Ok(())
}

/// Just before a step runs.
pub async fn for_step(ctx: ProjectContext<'_>, mode: ExecutionMode<'_>) -> Result<()> {
    let (engine, command) = (ctx.engine, ctx.command);
    if mode.is_single_command && !command.is(WhyVerb::Why) {
        engine.limit_secrets_to(focus(ctx));
    }
    // The program is about to get its image's variables, and no container has shown them yet.
    if command.is(RunVerb::Run)
        && let Ok(Some(image)) = engine.image_if_any(command.operand(0)).await
    {
        engine.learn_variables(&image.config.env);
    }
    match command.route() {
        Route::About(_) | Route::Compose(ComposeVerb::Config) | Route::Trash(TrashVerb::List) => {
            return Ok(());
        }
        // These views list the containers that they name, which is how names are learned.
        Route::Look(LookVerb::Containers | LookVerb::ComposeContainers)
            if !mode.wants_docker_text(command) =>
        {
            return Ok(());
        }
        _ if shows_only_names(command, mode.is_piped) => {
            return engine.learn_names(&[listed_kind(command)]).await;
        }
        // These name no object but containers and what those use.
        Route::Logs(_)
        | Route::Why(_)
        | Route::Lifecycle(_)
        | Route::Run(RunVerb::Exec | RunVerb::ComposeExec) => {
            engine.learn_container_secrets().await?
        }
        route if route.verb().kind == VerbKind::Lists && mode.is_single_command => {
            engine.learn_containers().await?;
            engine.learn_names(&[listed_kind(command)]).await?
        }
        _ => engine.learn_containers().await?,
    }
    // Files can change under a container, so they are read for each step.
    let (projects, mounts) = engine.origins();
    let read = move || {
        let mut secrets = Secrets::default();
        for project in &projects {
            if let Some(folder) = project.folder.as_ref().filter(|folder| folder.is_dir()) {
                let mut flags = Flags::default();
                flags.set_all(Flag::File, existing(&project.compose_files));
                flags.set_all(Flag::EnvFile, existing(&project.env_files));
                flags.set(Flag::ProjectDirectory, folder.to_string_lossy());
                secrets.absorb(Project::secrets_around(&flags, folder));
            }
        }
        mounts
            .iter()
            .for_each(|path| secrets.absorb(Project::secrets_in(path)));
        secrets
    };
    from_files(engine, read).await;
    Ok(())
}

fn focus(ctx: ProjectContext<'_>) -> SecretScope {
    let (command, flags) = (ctx.command, &ctx.command.flags);
    let named = command
        .services()
        .iter()
        .filter(|_| !command.verb.is_compose());
    let names = named
        .map(String::as_str)
        .chain(flags.values(Flag::Name))
        .chain(flags.values(Flag::VolumesFrom));
    let given = command.compose.value(Flag::ProjectName).map(String::from);
    let label = |name: &str, value| (format!("com.docker.compose.project{name}"), value);
    let of_project = || match ctx.project.get().map(|it| it.name.clone()).or(given) {
        Some(name) => label("", name),
        None => label(
            ".working_dir",
            Project::folder_for(&command.compose, ctx.sandbox.cwd)
                .display()
                .to_string(),
        ),
    };
    // A change has read the project's configuration. A read may show what older containers hold.
    let shows_containers = command.verb.has_project() && command.route().is_read();
    SecretScope {
        names: names
            .filter_map(|it| it.split(':').next())
            .map(String::from)
            .collect(),
        networks: flags.values(Flag::Network).map(String::from).collect(),
        label: shows_containers.then(of_project),
    }
}

async fn from_files(engine: &Engine, read: impl FnOnce() -> Secrets + Send + 'static) {
    let found = run_blocking(read).await.unwrap_or_default();
    engine.learn(|secrets| secrets.absorb(found));
}

/// Such an answer has no place for a secret, so neither containers nor files need be read for theirs.
fn shows_only_names(command: &Invocation, is_piped: bool) -> bool {
    let flags = &command.flags;
    command.route().verb().kind == VerbKind::Lists
        && !flags.has(Flag::Format)
        && (!is_piped || flags.has(Flag::Quiet))
}

fn listed_kind(command: &Invocation) -> ObjectKind {
    match command.route() {
        Route::Look(LookVerb::Images) => ObjectKind::Image,
        Route::Look(LookVerb::Volumes) => ObjectKind::Volume,
        Route::Look(LookVerb::Networks) => ObjectKind::Network,
        _ => ObjectKind::Container,
    }
}

/// The names of what a command makes, which the engine does not know yet.
fn given_names(command: &Invocation) -> impl Iterator<Item = &str> {
    use {AdjustVerb::*, ImageVerb::*};
    let makes_operand = matches!(
        command.route(),
        Route::Adjust(CreateNetwork | CreateVolume | Rename)
            | Route::Image(Pull | ComposePull | Tag | Commit | Import)
    );
    let operands = command.operands.iter().filter(move |_| makes_operand);
    let flags = command.flags.texts().chain(command.compose.texts());
    let named = flags.filter_map(|(flag, value)| match flag {
        Flag::Name | Flag::Tag | Flag::ProjectName => Some(value),
        Flag::Volume => value
            .split(':')
            .next()
            .filter(|source| !source.contains('/')),
        _ => None,
    });
    named.chain(operands.map(String::as_str))
}

/// Those in the files that a command names, and in the project where it is typed.
fn secrets_of(command: &Invocation, cwd: &Path) -> Secrets {
    let mut secrets = Project::secrets_around(&command.compose, cwd);
    for (flag, value) in command.flags.texts() {
        match flag {
            Flag::EnvFile | Flag::EnvFromFile => {
                let mut flags = Flags::default();
                flags.set(Flag::EnvFile, value);
                secrets.absorb(Project::secrets_around(&flags, cwd));
                // To docker, quotes and comments are part of the value.
                let text = read_file(&cwd.join(value)).unwrap_or_default();
                let pairs = text
                    .lines()
                    .filter_map(|line| line.trim_start().split_once('='));
                pairs.for_each(|(name, value)| secrets.learn_pair(name, value));
            }
            Flag::Secret => {
                let fields = csv_fields(value);
                // Whether that is a file or a variable depends on the type, and on which exists.
                let mut keys = [&["env"][..], &["src", "source"], &["id"]].into_iter();
                if let Some(source) = keys.find_map(|keys| csv_field(&fields, keys)) {
                    secrets.learn_value(&std::env::var(source).unwrap_or_default());
                    secrets.absorb(Project::secrets_in(&cwd.join(source)));
                }
            }
            _ => {}
        }
    }
    secrets
}

fn existing(files: &[PathBuf]) -> impl Iterator<Item = String> {
    let files = files.iter().filter(|file| file.is_file());
    files.map(|file| file.display().to_string())
}
