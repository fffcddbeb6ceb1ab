//! Removals of the objects that a command names.

use serde_json::Value;

use crate::base::{Error, Result};
use crate::effect::{
    Act, Image, Labels, Loss, Network, ObjectKind, Plan, REMOVE, Stopping, Summary, real_names,
};
use crate::engine::Query;
use crate::syntax::Flag;
use crate::verbs::shared::Call;
use crate::verbs::shared::containers::{add_containers, find_containers, self_removing};
use crate::verbs::shared::keep::volatile;

pub async fn kill(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    find_containers(call, &call.command.operands, plan).await?;
    let signal = Act::Signal(
        call.command
            .flags
            .value(Flag::Signal)
            .unwrap_or("KILL")
            .into(),
    );
    for container in plan.containers.clone() {
        if container.state.running {
            plan.lose(Loss::container(&container, signal.clone()));
        } else if call.setting.follows_creation || !call.command.verb.is_compose() {
            let miss = format!("{} is not running", container.name());
            plan.misses.push(Error::Failed(miss));
        }
    }
    if ends_a_program(call.command.flags.value(Flag::Signal).unwrap_or("KILL")) {
        Box::pin(volatile::plan_stop(call, plan)).await?;
    }
    self_removing(call, plan).await
}

/// Servers take the other signals as an order to reload, or ignore them.
fn ends_a_program(signal: &str) -> bool {
    let name = signal.to_uppercase();
    let name = name.trim_start_matches("SIG");
    ["KILL", "9", "TERM", "15", "INT", "2", "QUIT", "3"].contains(&name)
}

pub async fn containers(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (flags, is_compose) = (&call.command.flags, call.command.verb.is_compose());
    find_containers(call, &call.command.operands, plan).await?;
    let doomed = plan.containers.iter().filter_map(|container| {
        // Compose's -f only skips its own prompt.
        let force = flags.has(Flag::Force) && !is_compose;
        let act = match flags.has(Flag::Stop) {
            true => Act::StopAndRemove(Stopping::default().of_container(container)),
            false => Act::Remove { force },
        };
        let is_out_of_reach = act == REMOVE && container.state.running && !call.follows_stop;
        let loss = Loss::container(container, act);
        let loss = match (is_out_of_reach, is_compose) {
            (true, true) => return None,
            (true, false) => loss.with_fact("goes only if it has stopped by then"),
            (false, _) => loss,
        };
        Some((container.clone(), loss))
    });
    let doomed = doomed.collect();
    add_containers(call, plan, doomed, flags.has(Flag::Volumes)).await
}

/// Adds each operand that `find` knows as the loss that `loss` makes of it, given all containers.
async fn each<'a, T, F: Future<Output = Result<T>>>(
    call: &Call<'a>,
    plan: &mut Plan,
    find: impl Fn(&'a str) -> F,
    loss: impl Fn(&str, T, &[Summary]) -> Loss,
) -> Result<()> {
    let containers = call.engine.containers(&Query::all()).await?;
    for name in &call.command.operands {
        let is_forced = call.command.flags.has(Flag::Force);
        if let Some(object) = plan.unless_missing(find(name).await, is_forced)? {
            plan.lose(loss(name, object, &containers));
        }
    }
    Ok(())
}

pub async fn volumes(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let loss = |_: &str, volume, all: &[Summary]| Loss::volume(&volume, all, REMOVE);
    each(call, plan, |name| call.engine.volume(name), loss).await
}

pub async fn networks(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let loss = |_: &str, network: Network, all: &[Summary]| {
        let is_member = |it: &&Summary| it.network_settings.networks.contains_key(&network.name);
        Loss::network(&network).used_by(&Vec::from_iter(all.iter().filter(is_member)))
    };
    each(call, plan, |name| call.engine.network(name), loss).await
}

pub async fn images(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let untag = |names| Act::Untag {
        names,
        force: call.command.flags.has(Flag::Force),
        keep_parents: call.command.flags.has(Flag::NoPrune),
    };
    let loss = |name: &str, image, all: &[Summary]| image_loss(&image, name, untag, all);
    each(call, plan, |name| call.engine.image(name), loss).await
}

pub async fn services(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let loss = |_: &str, service, _: &[Summary]| swarm_loss(ObjectKind::Service, &service);
    each(call, plan, |name| call.engine.service(name), loss).await
}

pub async fn stacks(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    for stack in &call.command.operands {
        let query = Query::default().label(Labels::STACK, stack);
        let networks = call.engine.networks(&query).await?;
        let mut losses = Vec::from_iter(networks.iter().map(Loss::network));
        for kind in [ObjectKind::Service, ObjectKind::Secret, ObjectKind::Config] {
            let objects = call.engine.swarm_list(&format!("/{kind}s"), &query).await?;
            losses.extend(objects.iter().map(|object| swarm_loss(kind, object)));
        }
        let miss = format!("stack {stack} not found; docker stack ls lists them");
        plan.misses
            .extend(losses.is_empty().then_some(Error::NotFound(miss)));
        plan.losses.extend(losses);
    }
    Ok(())
}

fn swarm_loss(kind: ObjectKind, object: &Value) -> Loss {
    let loss = Loss::in_swarm(kind, object, REMOVE);
    match object.pointer("/Spec/Mode/Replicated/Replicas") {
        _ if kind != ObjectKind::Service => loss,
        Some(count) => loss.with_fact(format!("with the containers of its {count} replica(s)")),
        None => loss.with_fact("with its container on each node"),
    }
}

/// An ID removes the whole image. A name removes that name, and the image only with its last one.
pub fn image_loss(
    image: &Image,
    typed: &str,
    act: impl Fn(Vec<String>) -> Act,
    containers: &[Summary],
) -> Loss {
    let tags: Vec<&str> = real_names(&image.repo_tags).collect();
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
    loss.names_in_all = (!by_id && tags.len() > 1).then_some(tags.len());
    if let Some(warning) = image.lack_of_source() {
        loss = loss.with_fact(warning);
    }
    let users = containers.iter().filter(|it| it.image_id == image.id);
    loss.used_by(&Vec::from_iter(users))
}
