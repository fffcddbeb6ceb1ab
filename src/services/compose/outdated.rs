//! Finds the services whose containers `compose up` would recreate.
//!
//! This makes a *trial run* of `compose up` through a proxy that refuses every change. If the run
//! succeeds, compose had nothing to change. That is proof, whatever compose prints or omits.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use serde_json::Value;

use super::ProjectContext;
use crate::base::Result;
use crate::engine::{Audience, ExitReason, Project};
use crate::model::ContainerSummary;
use crate::syntax::{ComposeVerb, Flag, Invocation};

enum TrialRun {
    /// Compose had nothing to change.
    UpToDate,
    /// Compose tried a change, or failed for another reason. Holds the words of its `Recreate`
    /// lines, among which are container names.
    Failed(HashSet<String>),
}

/// Returns the services of `containers` that are not proved to match their configuration and image.
pub async fn outdated(
    ctx: ProjectContext<'_>,
    containers: &[ContainerSummary],
) -> Result<BTreeSet<String>> {
    let mut undecided = services(containers.iter());
    let mut outdated = BTreeSet::new();
    while !undecided.is_empty() {
        let TrialRun::Failed(words) = trial_run(ctx, containers, &undecided).await? else {
            break;
        };
        if undecided.len() == 1 {
            outdated.append(&mut undecided);
            break;
        }

        // Compose's text is trusted only to mark a service as outdated, which saves a run for each.
        let is_named = |container: &&ContainerSummary| words.contains(container.name());
        let named = services(containers.iter().filter(is_named));
        if named.is_disjoint(&undecided) {
            outdated.extend(try_each_alone(ctx, containers, undecided).await?);
            break;
        }
        outdated.extend(undecided.extract_if(.., |service| named.contains(service)));
    }
    Ok(outdated)
}

/// Returns the names of the services that these containers belong to.
pub fn services<'a>(containers: impl Iterator<Item = &'a ContainerSummary>) -> BTreeSet<String> {
    containers
        .filter_map(|container| container.labels.service())
        .map(String::from)
        .collect()
}

/// Makes one trial run per service, and returns the services for which it fails.
async fn try_each_alone(
    ctx: ProjectContext<'_>,
    containers: &[ContainerSummary],
    services: BTreeSet<String>,
) -> Result<Vec<String>> {
    let try_alone = |service: String| async move {
        match trial_run(ctx, containers, &[service.clone()].into()).await? {
            TrialRun::UpToDate => Ok(None),
            TrialRun::Failed(_) => Ok(Some(service)),
        }
    };
    let failed = ctx
        .engine
        .for_each_concurrently(services, try_alone)
        .await?;
    Ok(failed.into_iter().flatten().collect())
}

async fn trial_run(
    ctx: ProjectContext<'_>,
    containers: &[ContainerSummary],
    services: &BTreeSet<String>,
) -> Result<TrialRun> {
    let project = ctx.project().await?;
    let command = trial_command(ctx.command, containers, services);
    let cli = project.cli_with_config(trial_config(project, services), &command);

    let mut words = HashSet::new();
    let mut on_line = |_, line: &str| {
        if line.contains("Recreate") {
            words.extend(line.split_whitespace().map(str::to_owned));
        }
        ControlFlow::Continue(())
    };
    let exit = ctx
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut on_line)
        .await?;

    match exit {
        ExitReason::Exited(0) => Ok(TrialRun::UpToDate),
        _ => Ok(TrialRun::Failed(words)),
    }
}

/// Returns a `compose up` that has nothing to do but recreate outdated containers of `services`.
fn trial_command(
    typed: &Invocation,
    containers: &[ContainerSummary],
    services: &BTreeSet<String>,
) -> Invocation {
    let mut command = typed.with_verb(ComposeVerb::Up);
    for flag in [Flag::NoStart, Flag::NoBuild, Flag::NoDeps] {
        command.flags.switch(flag);
    }
    command.flags.set(Flag::Pull, "never");

    // Each service keeps its number of replicas, since adding one loses nothing.
    let scales = services.iter().map(|name| {
        let replicas = containers
            .iter()
            .filter(|container| container.labels.service() == Some(name));
        format!("{name}={}", replicas.count())
    });
    command.flags.set_all(Flag::Scale, scales);
    command.operands = services.iter().cloned().collect();
    command
}

/// Returns the configuration without models, which compose would pull, and without the volumes and
/// networks of other services, which it would create.
fn trial_config(project: &Project, services: &BTreeSet<String>) -> Value {
    let mut config = project.config.clone();
    if let Some(sections) = config.as_object_mut() {
        sections.remove("models");
    }

    let all_services = config.get_mut("services").and_then(Value::as_object_mut);
    for (name, service) in all_services.into_iter().flatten() {
        let Some(service) = service.as_object_mut() else {
            continue;
        };
        service.remove("models");
        if !services.contains(name) {
            service.retain(|key, _| !matches!(key.as_str(), "volumes" | "networks"));
            service.insert("network_mode".into(), "none".into());
        }
    }

    for section in ["volumes", "networks"] {
        let used = project.keys_used(services, section);
        if let Some(declared) = config.get_mut(section).and_then(Value::as_object_mut) {
            declared.retain(|key, _| used.contains(key));
        }
    }
    config
}
