//! Removals of the objects that a command names.

use serde_json::Value;

use crate::base::{Error, Result};
use crate::effect::{Loss, Operation, PlanBuilder, REMOVE, StopOptions};
use crate::engine::Query;
use crate::model::{ContainerSummary, Image, Labels, Network, ObjectKind, tagged_names};
use crate::services::backup::volatile;
use crate::services::containers::{add_containers, find_containers, self_removing};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn kill(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let signal = Operation::Signal(
        ctx.command
            .flags
            .value(Flag::Signal)
            .unwrap_or("KILL")
            .into(),
    );
    for container in plan.containers.clone() {
        if container.state.running {
            plan.add_loss(Loss::container(&container, signal.clone()));
        } else if ctx.gate_context.follows_creation || !ctx.command.verb.is_compose() {
            let miss = format!("{} is not running", container.name());
            plan.not_found.push(Error::Failed(miss));
        }
    }
    if ends_a_program(ctx.command.flags.value(Flag::Signal).unwrap_or("KILL")) {
        Box::pin(volatile::plan_stop(ctx.backup(), plan)).await?;
    }
    self_removing(ctx.compose(), plan).await
}

/// Servers take the other signals as an order to reload, or ignore them.
fn ends_a_program(signal: &str) -> bool {
    let name = signal.to_uppercase();
    let name = name.trim_start_matches("SIG");
    ["KILL", "9", "TERM", "15", "INT", "2", "QUIT", "3"].contains(&name)
}

pub async fn containers(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let (flags, is_compose) = (&ctx.command.flags, ctx.command.verb.is_compose());
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let doomed = plan.containers.iter().filter_map(|container| {
        // Compose's -f only skips its own prompt.
        let force = flags.has(Flag::Force) && !is_compose;
        let act = match flags.has(Flag::Stop) {
            true => Operation::StopAndRemove(StopOptions::default().for_container(container)),
            false => Operation::Remove { force },
        };
        let is_out_of_reach = act == REMOVE && container.state.running && !ctx.line.follows_stop;
        let loss = Loss::container(container, act);
        let loss = match (is_out_of_reach, is_compose) {
            (true, true) => return None,
            (true, false) => loss.with_note("removed only if it has stopped by then"),
            (false, _) => loss,
        };
        Some((container.clone(), loss))
    });
    let doomed = doomed.collect();
    add_containers(ctx.compose(), plan, doomed, flags.has(Flag::Volumes)).await
}

/// Adds each operand that `find` knows as the loss that `loss` makes of it, given all containers.
async fn each<'a, T, F: Future<Output = Result<T>>>(
    ctx: &CommandContext<'a>,
    plan: &mut PlanBuilder,
    find: impl Fn(&'a str) -> F,
    loss: impl Fn(&str, T, &[ContainerSummary]) -> Loss,
) -> Result<()> {
    let containers = ctx.engine.containers(&Query::all()).await?;
    for name in &ctx.command.operands {
        let is_forced = ctx.command.flags.has(Flag::Force);
        if let Some(object) = plan.unless_missing(find(name).await, is_forced)? {
            plan.add_loss(loss(name, object, &containers));
        }
    }
    Ok(())
}

pub async fn volumes(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let loss = |_: &str, volume, all: &[ContainerSummary]| Loss::volume(&volume, all, REMOVE);
    each(ctx, plan, |name| ctx.engine.volume(name), loss).await
}

pub async fn networks(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let loss = |_: &str, network: Network, all: &[ContainerSummary]| {
        let is_member =
            |it: &&ContainerSummary| it.network_settings.networks.contains_key(&network.name);
        Loss::network(&network).used_by(&Vec::from_iter(all.iter().filter(is_member)))
    };
    each(ctx, plan, |name| ctx.engine.network(name), loss).await
}

pub async fn images(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let untag = |names| Operation::Untag {
        names,
        force: ctx.command.flags.has(Flag::Force),
        keep_parents: ctx.command.flags.has(Flag::NoPrune),
    };
    let loss = |name: &str, image, all: &[ContainerSummary]| image_loss(&image, name, untag, all);
    each(ctx, plan, |name| ctx.engine.image(name), loss).await
}

pub async fn services(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let loss = |_: &str, service, _: &[ContainerSummary]| swarm_loss(ObjectKind::Service, &service);
    each(ctx, plan, |name| ctx.engine.service(name), loss).await
}

pub async fn stacks(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for stack in &ctx.command.operands {
        let query = Query::default().label(Labels::STACK, stack);
        let networks = ctx.engine.networks(&query).await?;
        let mut losses = Vec::from_iter(networks.iter().map(Loss::network));
        for kind in [ObjectKind::Service, ObjectKind::Secret, ObjectKind::Config] {
            let objects = ctx.engine.swarm_list(&format!("/{kind}s"), &query).await?;
            losses.extend(objects.iter().map(|object| swarm_loss(kind, object)));
        }
        let miss = format!("stack {stack} not found; docker stack ls lists them");
        plan.not_found
            .extend(losses.is_empty().then_some(Error::NotFound(miss)));
        plan.losses.extend(losses);
    }
    Ok(())
}

fn swarm_loss(kind: ObjectKind, object: &Value) -> Loss {
    let loss = Loss::in_swarm(kind, object, REMOVE);
    match object.pointer("/Spec/Mode/Replicated/Replicas") {
        _ if kind != ObjectKind::Service => loss,
        Some(count) => loss.with_note(format!("with the containers of its {count} replica(s)")),
        None => loss.with_note("with its container on each node"),
    }
}

/// An ID removes the whole image. A name removes that name, and the image only with its last one.
pub fn image_loss(
    image: &Image,
    typed: &str,
    act: impl Fn(Vec<String>) -> Operation,
    containers: &[ContainerSummary],
) -> Loss {
    let tags: Vec<&str> = tagged_names(&image.repo_tags).collect();
    let is_tag = (tags.iter()).any(|tag| tag.strip_suffix(":latest") == Some(typed));
    let digits = image.id.trim_start_matches("sha256:");
    let by_id = !is_tag && digits.starts_with(typed.trim_start_matches("sha256:"));
    // With no tags, the name is the short ID.
    let (name, removed) = match by_id {
        true => (tags.join(" "), image.id.clone()),
        false => (typed.into(), typed.into()),
    };
    let (labels, act) = (&image.config.labels, act(vec![removed]));
    let mut loss = Loss::new(ObjectKind::Image, &image.id, &name, labels, act);
    loss.total_tags = (!by_id && tags.len() > 1).then_some(tags.len());
    if let Some(warning) = image.registry_warning() {
        loss = loss.with_note(warning);
    }
    let users = containers.iter().filter(|it| it.image_id == image.id);
    loss.used_by(&Vec::from_iter(users))
}
