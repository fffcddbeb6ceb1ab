//! The terse views of one object: `inspect`, `history`, `top`, `port` and `diff`.

use std::collections::HashSet;
use std::path::Path;

use super::lists::{all_containers, volume_users};
use crate::base::{Error, Result, join_lines, join_words, none_if_not_found, suggestion, time};
use crate::engine::Query;
use crate::model::{ContainerSummary, ObjectKind, tagged_names};
use crate::output::Output;
use crate::render::{container, objects, system};
use crate::syntax::Flag;
use crate::verbs::{CommandContext, swarm};

/// The kinds that have a terse view, in the order in which docker looks for a name.
const INSPECTABLE_KINDS: [ObjectKind; 5] = [
    ObjectKind::Container,
    ObjectKind::Image,
    ObjectKind::Network,
    ObjectKind::Volume,
    ObjectKind::Service,
];

/// Prints each named object. If `kind` is `None` and there is no `--type`, it may be of any kind.
pub async fn inspect(
    ctx: &CommandContext<'_>,
    kind: Option<ObjectKind>,
    out: &mut Output,
) -> Result<i32> {
    let kind = match ctx.command.flags.value(Flag::Type) {
        Some(name) => Some(parse_kind(name)?),
        None => kind,
    };
    let mut status = 0;
    for name in &ctx.command.operands {
        let description = match kind {
            Some(kind) => describe(ctx, kind, name).await,
            None => describe_any_kind(ctx, name).await,
        };
        match description {
            Ok(text) => out.print(text),
            Err(error @ Error::NotFound(_)) => {
                out.print_error(error);
                status = 1;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(status)
}

fn parse_kind(name: &str) -> Result<ObjectKind> {
    let kind = INSPECTABLE_KINDS
        .into_iter()
        .find(|kind| kind.to_string() == name);
    kind.ok_or_else(|| Error::Failed(format!("there is no terse view of a {name}; add | cat")))
}

async fn describe_any_kind(ctx: &CommandContext<'_>, name: &str) -> Result<String> {
    for kind in INSPECTABLE_KINDS {
        if kind == ObjectKind::Service && !ctx.engine.is_swarm_manager().await? {
            continue;
        }
        if let Some(text) = none_if_not_found(describe(ctx, kind, name).await)? {
            return Ok(text);
        }
    }

    let containers = all_containers(ctx).await?;
    let images = ctx.engine.images(&Query::default()).await?;
    let container_names = containers.iter().map(ContainerSummary::name);
    let image_names = images
        .iter()
        .flat_map(|image| tagged_names(&image.repo_tags));
    let hint = suggestion(name, container_names.chain(image_names));
    Err(Error::NotFound(format!("{name} not found{hint}")))
}

async fn describe(ctx: &CommandContext<'_>, kind: ObjectKind, name: &str) -> Result<String> {
    let engine = ctx.engine;
    match kind {
        ObjectKind::Container => {
            let mut found = engine.container(name).await?;
            if ctx.command.flags.has(Flag::Size) {
                found.size_rw = engine.layer_size(&found.id).await?;
            }
            let image = engine.image_if_any(&found.image).await?.unwrap_or_default();
            Ok(container::detail(
                &found,
                &image.config,
                &engine.masker(),
                time::now(),
            ))
        }
        ObjectKind::Image => {
            let image = engine.image(name).await?;
            engine.learn_variables(&image.config.env);
            Ok(objects::image_detail(&image, &engine.masker(), time::now()))
        }
        ObjectKind::Network => {
            let network = engine.network(name).await?;
            Ok(objects::network_detail(&network, &engine.masker()))
        }
        ObjectKind::Volume => {
            let volume = engine.volume(name).await?;
            let containers = all_containers(ctx).await?;
            let users = volume_users(&containers).remove(volume.name.as_str());
            Ok(objects::volume_detail(
                &volume,
                &users.unwrap_or_default(),
                &engine.masker(),
            ))
        }
        _ => swarm::describe_service(ctx, name).await,
    }
}

pub async fn history(ctx: &CommandContext<'_>) -> Result<String> {
    let image = ctx.engine.image(ctx.command.operand(0)).await?;
    ctx.engine.learn_variables(&image.config.env);
    let layers = ctx.engine.history(&image.id).await?;
    let masker = ctx.engine.masker();
    Ok(join_lines(
        layers
            .iter()
            .map(|layer| objects::layer_row(layer, &masker)),
    ))
}

pub async fn top(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    if !container.state.running {
        return Err(Error::Failed(format!(
            "{} is not running",
            container.name()
        )));
    }
    let ps_options = join_words(ctx.command.operands.iter().skip(1));
    let query =
        Query::default().with_some("ps_args", (!ps_options.is_empty()).then_some(ps_options));
    let path = query.append_to(&format!("/containers/{}/top", container.id));

    let mut processes = ctx.engine.json(&path).await?;
    ctx.engine.masker().json(&mut processes);
    Ok(system::processes(&processes))
}

pub async fn ports(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    let wanted_port = ctx.command.operands.get(1).map(|port| with_protocol(port));

    let mut rows = Vec::new();
    for (port, bindings) in &container.network_settings.ports {
        if wanted_port.as_ref().is_some_and(|wanted| wanted != port) {
            continue;
        }
        for binding in bindings {
            // Docker lists a port that is published on all addresses twice, for IPv4 and IPv6.
            let is_duplicate = binding.host_ip == "::" && bindings.len() > 1;
            if !is_duplicate {
                rows.push(format!(
                    "{port} -> {}:{}",
                    binding.host_ip, binding.host_port
                ));
            }
        }
    }

    match wanted_port {
        Some(port) if rows.is_empty() => Err(Error::NotFound(format!(
            "{} does not publish {port}",
            container.name()
        ))),
        _ => Ok(join_lines(rows)),
    }
}

fn with_protocol(port: &str) -> String {
    if port.contains('/') {
        port.into()
    } else {
        format!("{port}/tcp")
    }
}

/// A directory that has changed only because something in it has is left out.
pub async fn diff(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    let mut changes = ctx.engine.changes(&container.id).await?;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let parent_dirs: HashSet<&Path> = changes
        .iter()
        .filter_map(|change| Path::new(&change.path).parent())
        .collect();

    let mut rows = Vec::new();
    for change in &changes {
        // The Engine API numbers the kinds: changed, added and deleted.
        let letter = match change.kind {
            0 if parent_dirs.contains(Path::new(&change.path)) => continue,
            0 => "C",
            1 => "A",
            2 => "D",
            _ => "?",
        };
        rows.push(join_words([letter, &change.path]));
    }
    Ok(join_lines(rows))
}
