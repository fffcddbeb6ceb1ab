//! Terse views of one object.

use std::collections::HashSet;
use std::path::Path;

use super::lists::volume_users;
use crate::base::{Error, Result, join_lines, join_words, optional, suggestion, text_if, time};
use crate::engine::Query;
use crate::model::{ObjectKind, tagged_names};
use crate::output::Output;
use crate::render::{container, objects, system};
use crate::syntax::Flag;
use crate::verbs::{CommandContext, swarm};

const KINDS: [ObjectKind; 5] = [
    ObjectKind::Container,
    ObjectKind::Image,
    ObjectKind::Network,
    ObjectKind::Volume,
    ObjectKind::Service,
];

pub async fn inspect(
    ctx: &CommandContext<'_>,
    kind: Option<ObjectKind>,
    out: &mut Output,
) -> Result<i32> {
    let kind = match ctx.command.flags.value(Flag::Type) {
        Some(noun) => {
            let kind = KINDS.into_iter().find(|kind| kind.to_string() == noun);
            let unknown = format!("there is no terse view of a {noun}; add | cat");
            Some(kind.ok_or(Error::Failed(unknown))?)
        }
        None => kind,
    };
    let mut status = 0;
    for name in &ctx.command.operands {
        let detail = match kind {
            Some(kind) => detail(ctx, kind, name).await,
            None => any_detail(ctx, name).await,
        };
        match detail {
            Ok(text) => out.print(text),
            Err(miss @ Error::NotFound(_)) => {
                out.print_error(miss);
                status = 1;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(status)
}

/// Tries each kind in docker's order.
async fn any_detail(ctx: &CommandContext<'_>, name: &str) -> Result<String> {
    for kind in KINDS {
        if (kind != ObjectKind::Service || ctx.engine.is_swarm_manager().await?)
            && let Some(text) = optional(detail(ctx, kind, name).await)?
        {
            return Ok(text);
        }
    }
    let (containers, images) = (
        ctx.engine.containers(&Query::all()).await?,
        ctx.engine.images(&Query::default()).await?,
    );
    let known = containers.iter().map(|container| container.name()).chain(
        images
            .iter()
            .flat_map(|image| tagged_names(&image.repo_tags)),
    );
    Err(Error::NotFound(format!(
        "{name} not found{}",
        suggestion(name, known)
    )))
}

async fn detail(ctx: &CommandContext<'_>, kind: ObjectKind, name: &str) -> Result<String> {
    let (engine, masker) = (ctx.engine, ctx.engine.masker());
    Ok(match kind {
        ObjectKind::Container => {
            let mut found = engine.container(name).await?;
            if ctx.command.flags.has(Flag::Size) {
                found.size_rw = engine.layer_size(&found.id).await?;
            }
            let image = engine.image_if_any(&found.image).await?.unwrap_or_default();
            container::detail(&found, &image.config, &masker, time::now())
        }
        ObjectKind::Image => {
            let image = engine.image(name).await?;
            ctx.engine.learn_variables(&image.config.env);
            objects::image_detail(&image, &engine.masker(), time::now())
        }
        ObjectKind::Network => objects::network_detail(&engine.network(name).await?, &masker),
        ObjectKind::Volume => {
            let volume = engine.volume(name).await?;
            let containers = engine.containers(&Query::all()).await?;
            let users = volume_users(&containers).remove(volume.name.as_str());
            objects::volume_detail(&volume, &users.unwrap_or_default(), &masker)
        }
        _ => swarm::detail(ctx, name).await?,
    })
}

pub async fn history(ctx: &CommandContext<'_>) -> Result<String> {
    let image = ctx.engine.image(ctx.command.operand(0)).await?;
    ctx.engine.learn_variables(&image.config.env);
    let layers = ctx.engine.history(&image.id).await?;
    let masker = ctx.engine.masker();
    let row = |layer| objects::layer_row(layer, &masker);
    Ok(join_lines(layers.iter().map(row)))
}

pub async fn top(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    if !container.state.running {
        let name = container.name();
        return Err(Error::Failed(format!("{name} is not running")));
    }
    let options = Some(join_words(ctx.command.operands.iter().skip(1)));
    let query = Query::default().with_some("ps_args", options.filter(|it| !it.is_empty()));
    let path = query.on(&format!("/containers/{}/top", container.id));
    let mut top = ctx.engine.json(&path).await?;
    ctx.engine.masker().json(&mut top);
    Ok(system::processes(&top))
}

pub async fn ports(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    let wanted =
        (ctx.command.operands.get(1)).map(|it| it.clone() + &text_if(!it.contains('/'), "/tcp"));
    let ports = container.network_settings.ports.iter();
    let published = ports.filter(|(inside, _)| wanted.as_ref().is_none_or(|it| it == *inside));
    let rows = published.flat_map(|(inside, bindings)| {
        let shown = bindings
            .iter()
            .filter(|binding| binding.host_ip != "::" || bindings.len() == 1);
        shown.map(move |binding| format!("{inside} -> {}:{}", binding.host_ip, binding.host_port))
    });
    match (join_lines(rows), wanted.as_ref()) {
        (text, Some(port)) if text.is_empty() => Err(Error::NotFound(format!(
            "{} does not publish {port}",
            container.name()
        ))),
        (text, _) => Ok(text),
    }
}

/// A folder that changed only through what it holds is left out.
pub async fn diff(ctx: &CommandContext<'_>) -> Result<String> {
    let container = ctx.engine.container(ctx.command.operand(0)).await?;
    let mut changes = ctx.engine.changes(&container.id).await?;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let folders: HashSet<&Path> = changes
        .iter()
        .filter_map(|change| Path::new(&change.path).parent())
        .collect();
    let leaves = changes
        .iter()
        .filter(|change| change.kind != 0 || !folders.contains(Path::new(&change.path)));
    Ok(join_lines(leaves.map(|change| {
        let mark = ["C", "A", "D"].get(usize::from(change.kind));
        join_words([mark.unwrap_or(&"?"), change.path.as_str()])
    })))
}
