//! Removals of objects that the command names.

use super::target::REMOVE;
use super::{Act, Plan, Recall, Target, swarm};
use crate::access::{Want, hook_wants};
use crate::base::{Error, Result};
use crate::call::Call;
use crate::engine::model::{Container, Image, Summary, Volume, real_names, short_id, short_name};
use crate::engine::{Query, Stopping};
use crate::syntax::{Lifecycle, ObjectKind, Route};

impl Plan {
    /// Passes on what was found, and keeps a miss for the answer.
    pub(super) fn unless_missing<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            // With -f, docker too takes a missing object for a job done.
            Err(miss @ Error::NotFound(_)) if self.command.flags.has("force") => {
                self.remarks.push(miss.to_string())
            }
            Err(miss @ Error::NotFound(_)) => self.misses.push(miss),
            other => return other.map(Some),
        }
        Ok(None)
    }

    pub(super) fn add_target(&mut self, target: Target) {
        if !self.targets.iter().any(|known| known.is_same_as(&target)) {
            self.targets.push(target);
        }
    }
}

/// Resolves the command's operands, which are containers or compose services.
pub async fn find_containers(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let command = call.command;
    if command.verb.is_compose() {
        let project = call.project().await?;
        let all = call.engine.project_containers(&project.name).await?;
        let named: Vec<String> = match command.route() {
            Route::Switch(Lifecycle::Start) if !command.operands.is_empty() => project
                .select(&command.operands, true)?
                .into_iter()
                .collect(),
            _ => command.operands.clone(),
        };
        let mut picked = project.pick(&all, &named)?;
        picked.extend(all.into_iter().filter(|container| {
            command.flags.has("remove-orphans") && project.is_orphan(container)
        }));
        plan.containers = call.engine.details(&picked).await?;
        return Ok(());
    }
    for name in &command.operands {
        let container = plan.unless_missing(call.engine.container(name).await)?;
        if container
            .as_ref()
            .is_some_and(|new| plan.containers.iter().all(|known| known.id != new.id))
        {
            plan.containers.extend(container);
        }
    }
    Ok(())
}

pub fn check_is_unprotected(call: &Call<'_>, container: &Container) -> Result<()> {
    let name = container.name();
    match call
        .policy
        .protects_container(name, &container.config.labels)
    {
        true => Err(Error::Denied(format!(
            "the policy protects the container {name}"
        ))),
        false => Ok(()),
    }
}

/// Adds containers as targets, with the anonymous volumes that go with them or are stranded.
pub async fn add_containers(
    call: &Call<'_>,
    plan: &mut Plan,
    doomed: Vec<(Container, Target)>,
    with_volumes: bool,
) -> Result<()> {
    let has_volumes = doomed
        .iter()
        .any(|(container, _)| container.anonymous_volumes().next().is_some());
    let all = if has_volumes {
        call.engine.containers(&Query::all()).await?
    } else {
        Vec::new()
    };
    let survivors: Vec<&Summary> = all
        .iter()
        .filter(|listed| {
            doomed
                .iter()
                .all(|(container, _)| container.id != listed.id)
        })
        .collect();
    for (container, target) in doomed {
        check_is_unprotected(call, &container)?;
        // A forced removal forestalls that of --rm, which alone takes the volumes along.
        let removes_itself = container.host_config.auto_remove
            && container.state.running
            && target.act != Act::Remove { force: true };
        if matches!(target.act, Act::StopAndRemove(_)) {
            let hooks = stop_hooks(call, &container).into_iter();
            for reach in hooks.filter_map(|hook| call.site.judge(&hook)) {
                let decision = call.policy.judge_reach(container.name(), &reach);
                plan.add_once(call, decision, Recall::Once);
            }
        }
        plan.add_target(target);
        for name in container.anonymous_volumes().filter(|name| {
            !survivors
                .iter()
                .any(|other| other.volumes().any(|used| used == *name))
        }) {
            if !with_volumes && !removes_itself {
                plan.remarks.push(format!(
                    "the anonymous volume {} stays behind, stranded without {}",
                    short_name(name),
                    container.name()
                ));
            } else if let Some(volume) = call.engine.volume_if_any(name).await? {
                add_volume(
                    call,
                    plan,
                    &volume,
                    &all,
                    if removes_itself { Act::Follows } else { REMOVE },
                )?;
            }
        }
    }
    Ok(())
}

/// What compose would run in a container before it stops it.
pub fn stop_hooks(call: &Call<'_>, container: &Container) -> Vec<Want> {
    let service = call.project.get().zip(container.config.labels.service());
    let service = service.filter(|_| container.state.running);
    service.map_or(Vec::new(), |(project, name)| {
        hook_wants(project.service(name), &["pre_stop"])
    })
}

pub fn add_volume(
    call: &Call<'_>,
    plan: &mut Plan,
    volume: &Volume,
    containers: &[Summary],
    act: Act,
) -> Result<()> {
    if call.policy.protects_volume(&volume.name, &volume.labels) {
        return Err(Error::Denied(format!(
            "the policy protects the volume {}",
            short_name(&volume.name)
        )));
    }
    plan.add_target(Target::volume(volume, containers, act));
    Ok(())
}

/// A container that was started with `--rm` is deleted when it ends.
pub async fn self_removing(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let fleeting = plan
        .containers
        .iter()
        .filter(|container| container.host_config.auto_remove && container.state.running);
    let doomed = fleeting.map(|container| {
        (
            container.clone(),
            Target::container(container, Act::Follows)
                .with_fact("started with --rm, so ending it deletes it"),
        )
    });
    let doomed = doomed.collect();
    add_containers(call, plan, doomed, true).await
}

pub async fn kill(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    find_containers(call, plan).await?;
    let signal = Act::Signal(call.command.flags.value("signal").unwrap_or("KILL").into());
    for container in plan.containers.clone() {
        if container.state.running {
            plan.add_target(Target::container(&container, signal.clone()));
        } else if call.follows_creation || !call.command.verb.is_compose() {
            plan.misses.push(Error::Failed(format!(
                "{} is not running",
                container.name()
            )));
        }
    }
    self_removing(call, plan).await
}

async fn named_containers(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (flags, is_compose) = (&call.command.flags, call.command.verb.is_compose());
    find_containers(call, plan).await?;
    let doomed = plan.containers.iter().filter_map(|container| {
        // Compose's -f only skips its own prompt.
        let force = flags.has("force") && !is_compose;
        let act = match flags.has("stop") {
            true => Act::StopAndRemove(Stopping::default().of_container(container)),
            false => Act::Remove { force },
        };
        let is_out_of_reach = act == REMOVE && container.state.running && !call.follows_stop;
        let target = Target::container(container, act);
        let target = match (is_out_of_reach, is_compose) {
            (true, true) => return None,
            (true, false) => target.with_fact("goes only if it has stopped by then"),
            (false, _) => target,
        };
        Some((container.clone(), target))
    });
    let doomed = doomed.collect();
    add_containers(call, plan, doomed, flags.has("volumes")).await
}

pub async fn named(call: &Call<'_>, kind: ObjectKind, plan: &mut Plan) -> Result<()> {
    let (command, engine) = (call.command, call.engine);
    let force = command.flags.has("force");
    if kind == ObjectKind::Container {
        return named_containers(call, plan).await;
    }
    let containers = engine.containers(&Query::all()).await?;
    for name in &command.operands {
        match kind {
            ObjectKind::Volume => {
                if let Some(volume) = plan.unless_missing(engine.volume(name).await)? {
                    add_volume(call, plan, &volume, &containers, REMOVE)?;
                }
            }
            ObjectKind::Network => {
                if let Some(network) = plan.unless_missing(engine.network(name).await)? {
                    let users: Vec<_> = containers
                        .iter()
                        .filter(|user| user.network_settings.networks.contains_key(&network.name))
                        .collect();
                    plan.add_target(Target::network(&network).used_by(&users));
                }
            }
            ObjectKind::Image => {
                if let Some(image) = plan.unless_missing(engine.image(name).await)? {
                    let untag = |names| Act::Untag {
                        names,
                        force,
                        keep_parents: command.flags.has("no-prune"),
                    };
                    plan.add_target(image_target(&image, name, untag, &containers));
                }
            }
            _ => {
                if let Some(service) = plan.unless_missing(engine.service(name).await)? {
                    swarm::check_is_unprotected(call, kind, &service)?;
                    plan.add_target(swarm::target(kind, &service));
                }
            }
        }
    }
    Ok(())
}

/// An ID removes the whole image. A name removes that name, and the image only with its last one.
pub fn image_target(
    image: &Image,
    typed: &str,
    act: impl Fn(Vec<String>) -> Act,
    containers: &[Summary],
) -> Target {
    let tags: Vec<&str> = real_names(&image.repo_tags).collect();
    let is_tag = tags
        .iter()
        .any(|tag| tag.strip_suffix(":latest") == Some(typed));
    let by_id = !is_tag
        && image
            .id
            .trim_start_matches("sha256:")
            .starts_with(typed.trim_start_matches("sha256:"));
    let name = if by_id && tags.is_empty() {
        short_id(&image.id).into()
    } else if by_id {
        tags.join(" ")
    } else {
        typed.to_owned()
    };
    let mut target = Target::new(
        ObjectKind::Image,
        &image.id,
        &name,
        &image.config.labels,
        act(vec![if by_id {
            image.id.clone()
        } else {
            typed.into()
        }]),
    );
    target.names_in_all = (!by_id && tags.len() > 1).then_some(tags.len());
    if real_names(&image.repo_digests).next().is_none() {
        target = target.with_fact("in no registry");
    }
    target.used_by(
        &containers
            .iter()
            .filter(|container| container.image_id == image.id)
            .collect::<Vec<_>>(),
    )
}
