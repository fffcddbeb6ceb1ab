//! Refuses a change that is given `***`, the mask of an answer, where a secret belongs.
//!
//! Docker would take the asterisks for the secret, and no later answer could show that,
//! since the real one is masked in just the same way.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, one_line, read_file, truncate};
use crate::effect::Effect;
use crate::engine::Project;
use crate::services::compose::ProjectContext;
use crate::syntax::{Flag, ForeignVerb, ImageVerb, Input, Invocation, Pipeline};
use crate::text::mask::{PLACEHOLDER, copied};

const WAYS_FOR_A_COMMAND: &str = "Pass the real value without seeing it: use --env-file FILE, or let the \
    container expand its own variable, as in sh -c '… \"$NAME\"'. To copy a container's variables, run \
    docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' CONTAINER > FILE, since a file gets the real values";

const WAYS_FOR_A_PROJECT: &str = "Put the real value back in the compose file or its env file, refer to it \
    as ${NAME}, or remove the setting";

/// For a mask in the words or the input of a step.
pub fn in_step(step: &Pipeline, command: &Invocation) -> Option<Effect> {
    if !passes_values(command) {
        return None;
    }
    let words = step.stages.first().map_or(&[][..], Vec::as_slice);
    let place = match (copied::word_in_command(words), &step.input) {
        (Some(word), _) => truncate(&one_line(word), 80),
        (None, Some(Input::Text(text))) if copied::is_in_text(text) => "the input".into(),
        _ => return None,
    };
    Some(refusal(&place, WAYS_FOR_A_COMMAND))
}

/// For a mask in the env files, the variables and the compose configuration that a step reads.
pub fn in_sources(ctx: ProjectContext<'_>) -> Option<Effect> {
    let command = ctx.command;
    if !passes_values(command) {
        return None;
    }
    let mut flags = command.flags.texts();
    let place = flags.find_map(|(flag, value)| match flag {
        Flag::EnvFile | Flag::EnvFromFile => in_env_file(ctx.sandbox.cwd, value),
        Flag::Env | Flag::BuildArg => in_own_variable(value),
        _ => None,
    });
    if let Some(place) = place {
        return Some(refusal(&place, WAYS_FOR_A_COMMAND));
    }
    let place = in_project(ctx.project.get()?, command)?;
    Some(refusal(&place, WAYS_FOR_A_PROJECT))
}

fn passes_values(command: &Invocation) -> bool {
    !command.route().is_read() && !command.route().is_removal() && !command.is(ForeignVerb::DryRun)
}

fn refusal(place: &str, ways: &str) -> Effect {
    Effect::Forbidden(format!(
        "{PLACEHOLDER} is dtool's mask for a secret, not its value, and it appears in {place}. {ways}"
    ))
}

fn in_env_file(cwd: &Path, file: &str) -> Option<String> {
    let text = read_file(&cwd.join(file)).ok()?;
    let settings = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'));
    let mut pairs = settings.filter_map(|line| line.trim_start_matches("export ").split_once('='));
    let (name, _) = pairs.find(|(name, value)| copied::is_in_pair(name, value))?;
    Some(format!("{name} of {file}"))
}

/// `-e NAME` with no value takes it from the caller's environment.
fn in_own_variable(name: &str) -> Option<String> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return None;
    }
    let value = std::env::var(name).ok()?;
    copied::is_in_pair(name, &value).then(|| format!("${name}"))
}

/// Only the services that the command creates or builds count, so a faulty project can still be stopped.
fn in_project(project: &Project, command: &Invocation) -> Option<String> {
    let is_build = command.is(ImageVerb::ComposeBuild);
    if !is_build && !command.route().creates() {
        return None;
    }
    let has_dependencies = !is_build && !command.flags.has(Flag::NoDeps);
    let services = project.select(command.services(), has_dependencies).ok()?;
    services.iter().find_map(|name| {
        let service = project.service(name);
        let mut setting = in_variables(&service["build"]["args"]);
        if !is_build {
            setting = setting.or_else(|| in_container_settings(project, name, command));
        }
        Some(format!("{} of service {name}", setting?))
    })
}

fn in_container_settings(project: &Project, name: &str, command: &Invocation) -> Option<String> {
    let service = project.service(name);
    let is_overridden = |variable: &String| {
        let mut given = command.flags.values(Flag::Env);
        name == command.operand(0) && given.any(|pair| pair.split('=').next() == Some(variable))
    };
    let mut variables = service["environment"]
        .entries()
        .filter(|(variable, _)| !is_overridden(variable));
    if let Some((variable, _)) =
        variables.find(|(variable, value)| copied::is_in_pair(variable, &value.text()))
    {
        return Some(variable.clone());
    }
    let program = project.program(name);
    if copied::word_in_command(&program.words()).is_some() {
        return Some("the command".into());
    }
    if copied::word_in_command(&program.check).is_some() {
        return Some("the healthcheck".into());
    }
    let mut configs = service["configs"]
        .items()
        .map(|config| config["source"].text());
    let has_mask =
        |config: &String| copied::is_in_text(&project.config["configs"][config]["content"].text());
    let config = configs
        .find(has_mask)
        .map(|config| format!("the config {config}"));
    config.or_else(|| in_variables(&service["labels"]))
}

/// The name of the first entry of a map whose value has a mask.
fn in_variables(map: &Value) -> Option<String> {
    let mut entries = map.entries();
    let (name, _) = entries.find(|(name, value)| copied::is_in_pair(name, &value.text()))?;
    Some(name.clone())
}
