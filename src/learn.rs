//! Where a line's secrets and names are learned from, before any of its text is shown.

use std::path::{Path, PathBuf};

use crate::base::{Result, aside, read_file};
use crate::call::Call;
use crate::engine::Engine;
use crate::engine::project::Project;
use crate::syntax::{Content, Flags, Invocation, ObjectKind, Route, Script};
use crate::text::mask::Secrets;

/// Before the line is planned, and so before its preview and its audit entries.
pub async fn from_line(engine: &Engine, script: &Script) {
    let stages = script.steps.iter().flat_map(|step| &step.stages);
    engine.learn(|secrets| stages.for_each(|argv| secrets.learn_argv(argv)));
    for step in &script.steps {
        let Some(command) = step.invocation() else {
            continue;
        };
        engine.learn(|secrets| given_names(command).for_each(|name| secrets.learn_name(name)));
        if command.verb.has_project() || !shows_only_names(command, !step.filters.is_empty()) {
            let (command, cwd) = (command.clone(), step.cwd.clone());
            from_files(engine, move || secrets_of(&command, &cwd)).await;
        }
    }
}

pub async fn from_project(engine: &Engine, project: &Project) {
    let found = project.secrets();
    engine.learn(|secrets| secrets.absorb(found));
}

/// Just before a step runs. Also fails for an env file that docker would reject and quote.
pub async fn for_step(call: &Call<'_>) -> Result<()> {
    let (engine, command) = (call.engine, call.command);
    for (flag, file) in command.flags.texts() {
        match flag {
            "env-file" | "label-file" => Project::check_docker_env_file(&call.site.cwd.join(file))?,
            "env-from-file" => call
                .project()
                .await?
                .check_env_file(&call.site.cwd.join(file))?,
            _ => {}
        }
    }
    match command.route() {
        Route::Help | Route::Client | Route::Output | Route::ComposeConfig => return Ok(()),
        _ if shows_only_names(command, call.is_piped) => {
            return engine.learn_names(&[listed_kind(command)]).await;
        }
        // These name no object but containers and what those use.
        Route::Logs | Route::Exec | Route::Why | Route::Wait | Route::Switch(_) => {
            engine.learn_container_secrets().await?
        }
        _ => engine.learn_containers().await?,
    }
    // Files can change under a container, so they are read for each step.
    let (projects, mounts) = engine.origins();
    let read = move || {
        let mut secrets = Secrets::default();
        for project in &projects {
            if let Some(folder) = project.folder.as_ref().filter(|folder| folder.is_dir())
                && let Some(mut flags) = compose_flags(&project.compose_files, &project.env_files)
            {
                flags.set("project-directory", folder.to_string_lossy());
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

async fn from_files(engine: &Engine, read: impl FnOnce() -> Secrets + Send + 'static) {
    let found = aside(read).await.unwrap_or_default();
    engine.learn(|secrets| secrets.absorb(found));
}

/// Such an answer has no place for a secret, so neither containers nor files need be read for theirs.
fn shows_only_names(command: &Invocation, is_piped: bool) -> bool {
    let flags = &command.flags;
    command.route() == Route::Show(Content::Names)
        && !flags.has("format")
        && (!is_piped || flags.has("quiet"))
}

fn listed_kind(command: &Invocation) -> ObjectKind {
    match command.verb.name() {
        "images" => ObjectKind::Image,
        "volume ls" => ObjectKind::Volume,
        "network ls" => ObjectKind::Network,
        _ => ObjectKind::Container,
    }
}

/// The names of what a command makes, which the engine does not know yet.
fn given_names(command: &Invocation) -> impl Iterator<Item = &str> {
    let makes_operand =
        matches!(command.route(), Route::Make | Route::Fetch) || command.verb.name() == "rename";
    let operands = command.operands.iter().filter(move |_| makes_operand);
    let flags = command.flags.texts().chain(command.compose.texts());
    let named = flags.filter_map(|(flag, value)| match flag {
        "name" | "tag" | "project-name" => Some(value),
        "volume" => value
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
            "env-file" | "env-from-file" => {
                let mut flags = Flags::default();
                flags.set("env-file", value);
                secrets.absorb(Project::secrets_around(&flags, cwd));
                // To docker, quotes and comments are part of the value.
                let text = read_file(&cwd.join(value)).unwrap_or_default();
                let pairs = text
                    .lines()
                    .filter_map(|line| line.trim_start().split_once('='));
                pairs.for_each(|(name, value)| secrets.learn_pair(name, value));
            }
            "secret" => {
                let fields = Vec::from_iter(
                    value
                        .split(',')
                        .filter_map(|field| field.trim_matches('"').split_once('=')),
                );
                let field = |keys: &[&str]| {
                    fields
                        .iter()
                        .rfind(|(key, _)| keys.iter().any(|it| key.eq_ignore_ascii_case(it)))
                };
                // Whether that is a file or a variable depends on the type, and on which exists.
                if let Some((_, source)) = field(&["env"])
                    .or(field(&["src", "source"]))
                    .or(field(&["id"]))
                {
                    secrets.learn_value(&std::env::var(source).unwrap_or_default());
                    secrets.absorb(Project::secrets_in(&cwd.join(source)));
                }
            }
            _ => {}
        }
    }
    secrets
}

/// The flags with which compose would read those of these files that exist.
fn compose_flags(files: &[PathBuf], env_files: &[PathBuf]) -> Option<Flags> {
    let mut argv = vec!["docker-compose".to_owned()];
    for (flag, files) in [("file", files), ("env-file", env_files)] {
        let existing = files.iter().filter(|file| file.is_file());
        argv.extend(existing.map(|file| format!("--{flag}={}", file.display())));
    }
    argv.push("ps".into());
    Some(Invocation::parse(&argv).ok()?.compose)
}
