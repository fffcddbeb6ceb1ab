//! Which containers compose would leave as they are. It is let run against an engine that refuses
//! every change, so its success is proof, whatever it prints or leaves unsaid.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use serde_json::Value;

use super::ProjectContext;
use crate::base::Result;
use crate::engine::{Audience, ExitReason, Project};
use crate::model::ContainerSummary;
use crate::syntax::{ComposeVerb, Flag};

/// The services of `containers` that are not proved to match their configuration and image.
pub async fn outdated(
    ctx: ProjectContext<'_>,
    containers: &[ContainerSummary],
) -> Result<BTreeSet<String>> {
    let mut open = services(containers.iter());
    let mut outdated = BTreeSet::new();
    while !open.is_empty() {
        let Some(words) = rehearse(ctx, containers, &open).await? else {
            break;
        };
        // What compose says can only condemn, and so saves trying each service alone.
        let named = services(containers.iter().filter(|it| words.contains(it.name())));
        if open.len() == 1 {
            outdated.append(&mut open);
        } else if named.is_disjoint(&open) {
            let alone = |name: String| async move {
                let failure = rehearse(ctx, containers, &[name.clone()].into()).await?;
                Ok(failure.map(|_| name))
            };
            let failed = ctx
                .engine
                .for_each_concurrently(std::mem::take(&mut open), alone)
                .await?;
            outdated.extend(failed.into_iter().flatten());
        } else {
            outdated.extend(open.extract_if(.., |name| named.contains(name)));
        }
    }
    Ok(outdated)
}

pub fn services<'a>(containers: impl Iterator<Item = &'a ContainerSummary>) -> BTreeSet<String> {
    containers
        .filter_map(|container| Some(container.labels.service()?.to_owned()))
        .collect()
}

/// `None` when there was nothing to change. Else the words of the lines that announce a replacement.
async fn rehearse(
    ctx: ProjectContext<'_>,
    containers: &[ContainerSummary],
    services: &BTreeSet<String>,
) -> Result<Option<HashSet<String>>> {
    let project = ctx.project().await?;
    // Each service keeps its number of replicas, since a new one is no loss.
    let scales = services.iter().map(|name| {
        let replicas = containers
            .iter()
            .filter(|container| container.labels.service() == Some(name));
        format!("{name}={}", replicas.count())
    });
    let mut rehearsal = ctx.command.sibling(ComposeVerb::Up);
    for flag in [Flag::NoStart, Flag::NoBuild, Flag::NoDeps] {
        rehearsal.flags.switch(flag);
    }
    rehearsal.flags.set(Flag::Pull, "never");
    rehearsal.flags.set_all(Flag::Scale, scales);
    rehearsal.operands = services.iter().cloned().collect();
    let mut words = HashSet::new();
    let mut take = |_, line: &str| {
        if line.contains("Recreate") {
            words.extend(line.split_whitespace().map(str::to_owned));
        }
        ControlFlow::Continue(())
    };
    let cli = project.cli_on(narrowed(project, services), &rehearsal);
    let ended = ctx
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut take)
        .await?;
    Ok((ended != ExitReason::Exited(0)).then_some(words))
}

/// The configuration without the volumes and networks of other services, which compose would create,
/// and without models, which it would pull.
fn narrowed(project: &Project, services: &BTreeSet<String>) -> Value {
    let mut config = project.config.clone();
    config.as_object_mut().map(|it| it.remove("models"));
    let others = config.get_mut("services").and_then(Value::as_object_mut);
    for (name, service) in others.into_iter().flatten() {
        service.as_object_mut().map(|it| it.remove("models"));
        if let Some(service) = service.as_object_mut().filter(|_| !services.contains(name)) {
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
