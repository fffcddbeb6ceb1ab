//! Refuses a change that is given `***`, copied from a masked answer, in place of a secret.
//!
//! Docker would take the asterisks for the secret. No later answer could show the mistake, since
//! the real secret is masked in just the same way.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, one_line, read_file, truncate};
use crate::effect::Effect;
use crate::engine::Project;
use crate::services::compose::ProjectContext;
use crate::syntax::{Flag, ImageVerb, Input, Invocation, OtherVerb, Pipeline};
use crate::text::mask::{PLACEHOLDER, copied};

const MAX_QUOTED_BYTES: usize = 80;

const COMMAND_ADVICE: &str = "Pass the real value without seeing it: use --env-file FILE, or let the \
    container expand its own variable, as in sh -c '… \"$NAME\"'. To copy a container's variables, run \
    docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' CONTAINER > FILE, since a file gets the real values";

const PROJECT_ADVICE: &str = "Put the real value back in the compose file or its env file, refer to it \
    as ${NAME}, or remove the setting";

/// Returns a refusal if a step has a mask in its arguments or its input.
pub fn in_step(step: &Pipeline, command: &Invocation) -> Option<Effect> {
    if !passes_values(command) {
        return None;
    }
    let argv = step.stages.first().map_or(&[][..], Vec::as_slice);
    if let Some(argument) = copied::argument_with_placeholder(argv) {
        let argument = truncate(&one_line(argument), MAX_QUOTED_BYTES);
        return Some(refusal(&argument, COMMAND_ADVICE));
    }
    match &step.input {
        Some(Input::Text(text)) if copied::text_has_placeholder(text) => {
            Some(refusal("the input", COMMAND_ADVICE))
        }
        _ => None,
    }
}

/// Returns a refusal if there is a mask in the env files, the variables or the compose configuration
/// that a step reads.
pub fn in_sources(ctx: ProjectContext<'_>) -> Option<Effect> {
    let command = ctx.command;
    if !passes_values(command) {
        return None;
    }
    for (flag, value) in command.flags.with_values() {
        let location = match flag {
            Flag::EnvFile | Flag::EnvFromFile => find_in_env_file(ctx.sandbox.cwd, value),
            Flag::Env | Flag::BuildArg => find_in_inherited_variable(value),
            _ => None,
        };
        if let Some(location) = location {
            return Some(refusal(&location, COMMAND_ADVICE));
        }
    }
    let location = find_in_project(ctx.project.get()?, command)?;
    Some(refusal(&location, PROJECT_ADVICE))
}

fn passes_values(command: &Invocation) -> bool {
    !command.route().is_read() && !command.route().is_removal() && !command.is(OtherVerb::DryRun)
}

fn refusal(location: &str, advice: &str) -> Effect {
    Effect::Forbidden(format!(
        "{PLACEHOLDER} is dtool's mask for a secret, not its value, and it appears in {location}. {advice}"
    ))
}

// Each of the functions below returns where it has found a mask, in words for the refusal.

fn find_in_env_file(cwd: &Path, file: &str) -> Option<String> {
    let text = read_file(&cwd.join(file)).ok()?;
    let (name, _) = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.trim_start_matches("export ").split_once('='))
        .find(|(name, value)| copied::pair_has_placeholder(name, value))?;
    Some(format!("{name} of {file}"))
}

/// `-e NAME` without a value takes it from the caller's environment.
fn find_in_inherited_variable(name: &str) -> Option<String> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return None;
    }
    let value = std::env::var(name).ok()?;
    copied::pair_has_placeholder(name, &value).then(|| format!("${name}"))
}

/// Only the services that the command creates or builds count, so that a project with a mask can
/// still be stopped.
fn find_in_project(project: &Project, command: &Invocation) -> Option<String> {
    let is_build = command.is(ImageVerb::ComposeBuild);
    if !is_build && !command.route().creates() {
        return None;
    }
    let with_dependencies = !is_build && !command.flags.has(Flag::NoDeps);
    let services = project.select(command.services(), with_dependencies).ok()?;
    services.iter().find_map(|name| {
        let mut setting = find_in_map(&project.service(name)["build"]["args"]);
        if !is_build {
            setting = setting.or_else(|| find_in_container_settings(project, name, command));
        }
        Some(format!("{} of service {name}", setting?))
    })
}

fn find_in_container_settings(
    project: &Project,
    name: &str,
    command: &Invocation,
) -> Option<String> {
    let service = project.service(name);
    let is_overridden = |variable: &str| {
        let mut from_flags = command.flags.values(Flag::Env);
        name == command.operand(0)
            && from_flags.any(|pair| pair.split('=').next() == Some(variable))
    };
    for (variable, value) in service["environment"].entries() {
        if !is_overridden(variable) && copied::pair_has_placeholder(variable, &value.text()) {
            return Some(variable.clone());
        }
    }

    let program = project.program(name);
    if copied::argument_with_placeholder(&program.argv()).is_some() {
        return Some("the command".into());
    }
    if copied::argument_with_placeholder(&program.healthcheck).is_some() {
        return Some("the healthcheck".into());
    }

    for config in service["configs"].items() {
        let source = config["source"].text();
        if copied::text_has_placeholder(&project.config["configs"][&source]["content"].text()) {
            return Some(format!("the config {source}"));
        }
    }
    find_in_map(&service["labels"])
}

fn find_in_map(map: &Value) -> Option<String> {
    let mut entries = map.entries();
    let (name, _) =
        entries.find(|(name, value)| copied::pair_has_placeholder(name, &value.text()))?;
    Some(name.clone())
}
