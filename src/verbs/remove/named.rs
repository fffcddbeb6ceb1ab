//! Plans the removal of the objects that a command names, as in `docker rm web`.

use serde_json::Value;

use crate::base::{Error, Result};
use crate::effect::{Loss, Operation, PlanBuilder, REMOVE, StopOptions};
use crate::engine::Query;
use crate::model::{ContainerSummary, Image, Labels, ObjectKind, tagged_names};
use crate::services::backup::volatile;
use crate::services::containers::{add_auto_removals, add_containers, find_containers};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// Servers take the other signals as a request to reload, or ignore them.
const TERMINATING_SIGNALS: [&str; 8] = ["KILL", "9", "TERM", "15", "INT", "2", "QUIT", "3"];

pub async fn kill(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let signal = ctx.command.flags.value(Flag::Signal).unwrap_or("KILL");
    for container in plan.containers.clone() {
        if container.state.running {
            plan.add_loss(Loss::container(
                &container,
                Operation::Signal(signal.into()),
            ));
        } else if ctx.gate_context.follows_creation || !ctx.command.verb.is_compose() {
            let message = format!("{} is not running", container.name());
            plan.not_found.push(Error::Failed(message));
        }
    }

    let signal_name = signal.to_uppercase();
    if TERMINATING_SIGNALS.contains(&signal_name.trim_start_matches("SIG")) {
        Box::pin(volatile::plan_stop(ctx.backup(), plan)).await?;
    }
    add_auto_removals(ctx.compose(), plan).await
}

pub async fn containers(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let flags = &ctx.command.flags;
    let is_compose = ctx.command.verb.is_compose();
    // Compose's -f only skips its own prompt.
    let force = flags.has(Flag::Force) && !is_compose;

    let mut removals = Vec::new();
    for container in &plan.containers {
        let operation = if flags.has(Flag::Stop) {
            Operation::StopAndRemove(StopOptions::default().for_container(container))
        } else {
            Operation::Remove { force }
        };
        let will_be_running = container.state.running && !ctx.follows_stop;
        let engine_will_refuse = operation == REMOVE && will_be_running;

        let mut loss = Loss::container(container, operation);
        if engine_will_refuse {
            // `compose rm` passes over a running container, and `docker rm` reports an error.
            if is_compose {
                continue;
            }
            loss = loss.with_note("removed only if it has stopped by then");
        }
        removals.push((container.clone(), loss));
    }
    add_containers(ctx.compose(), plan, removals, flags.has(Flag::Volumes)).await
}

pub async fn volumes(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let containers = ctx.engine.containers(&Query::all()).await?;
    for name in &ctx.command.operands {
        if let Some(volume) = plan.found_or_record(ctx.engine.volume(name).await, is_forced(ctx))? {
            plan.add_loss(Loss::volume(&volume, &containers, REMOVE));
        }
    }
    Ok(())
}

pub async fn networks(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let containers = ctx.engine.containers(&Query::all()).await?;
    for name in &ctx.command.operands {
        if let Some(network) =
            plan.found_or_record(ctx.engine.network(name).await, is_forced(ctx))?
        {
            let members: Vec<&ContainerSummary> = containers
                .iter()
                .filter(|container| {
                    container
                        .network_settings
                        .networks
                        .contains_key(&network.name)
                })
                .collect();
            plan.add_loss(Loss::network(&network).used_by(&members));
        }
    }
    Ok(())
}

pub async fn images(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let untag = |names| Operation::Untag {
        names,
        force: is_forced(ctx),
        keep_parents: ctx.command.flags.has(Flag::NoPrune),
    };
    let containers = ctx.engine.containers(&Query::all()).await?;
    for name in &ctx.command.operands {
        if let Some(image) = plan.found_or_record(ctx.engine.image(name).await, is_forced(ctx))? {
            plan.add_loss(image_loss(&image, name, untag, &containers));
        }
    }
    Ok(())
}

pub async fn services(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for name in &ctx.command.operands {
        if let Some(service) =
            plan.found_or_record(ctx.engine.service(name).await, is_forced(ctx))?
        {
            plan.add_loss(swarm_loss(ObjectKind::Service, &service));
        }
    }
    Ok(())
}

pub async fn stacks(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for stack in &ctx.command.operands {
        let query = Query::default().label(Labels::STACK, stack);
        let networks = ctx.engine.networks(&query).await?;
        let mut losses: Vec<Loss> = networks.iter().map(Loss::network).collect();
        for kind in [ObjectKind::Service, ObjectKind::Secret, ObjectKind::Config] {
            let objects = ctx.engine.swarm_list(&format!("/{kind}s"), &query).await?;
            losses.extend(objects.iter().map(|object| swarm_loss(kind, object)));
        }

        if losses.is_empty() {
            let message = format!("stack {stack} not found; docker stack ls lists them");
            plan.not_found.push(Error::NotFound(message));
        }
        plan.losses.extend(losses);
    }
    Ok(())
}

fn is_forced(ctx: &CommandContext<'_>) -> bool {
    ctx.command.flags.has(Flag::Force)
}

fn swarm_loss(kind: ObjectKind, object: &Value) -> Loss {
    let loss = Loss::in_swarm(kind, object, REMOVE);
    if kind != ObjectKind::Service {
        return loss;
    }
    match object.pointer("/Spec/Mode/Replicated/Replicas") {
        Some(count) => loss.with_note(format!("with the containers of its {count} replica(s)")),
        None => loss.with_note("with its container on each node"),
    }
}

/// Returns the loss of removing an image by `reference`. An ID removes the whole image. A tag
/// removes that tag, and the image only if it is the last one.
///
/// `untag` makes the operation from the references to remove. The image's users are looked up in `containers`.
pub fn image_loss(
    image: &Image,
    reference: &str,
    untag: impl Fn(Vec<String>) -> Operation,
    containers: &[ContainerSummary],
) -> Loss {
    let tags: Vec<&str> = tagged_names(&image.repo_tags).collect();
    let labels = &image.config.labels;
    let mut loss = if is_id_of(image, reference, &tags) {
        let operation = untag(vec![image.id.clone()]);
        Loss::new(
            ObjectKind::Image,
            &image.id,
            &tags.join(" "),
            labels,
            operation,
        )
    } else {
        let operation = untag(vec![reference.into()]);
        let mut loss = Loss::new(ObjectKind::Image, &image.id, reference, labels, operation);
        loss.total_tags = (tags.len() > 1).then_some(tags.len());
        loss
    };
    if let Some(warning) = image.registry_warning() {
        loss = loss.with_note(warning);
    }

    let users: Vec<&ContainerSummary> = containers
        .iter()
        .filter(|container| container.image_id == image.id)
        .collect();
    loss.used_by(&users)
}

/// Whether `reference` is the start of the image's ID. A name such as `abc` wins over an ID that starts so.
fn is_id_of(image: &Image, reference: &str, tags: &[&str]) -> bool {
    let is_tag = tags
        .iter()
        .any(|tag| tag.strip_suffix(":latest") == Some(reference));
    let digits = image.id.trim_start_matches("sha256:");
    !is_tag && digits.starts_with(reference.trim_start_matches("sha256:"))
}
