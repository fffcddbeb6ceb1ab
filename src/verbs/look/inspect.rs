//! Terse views of one object.

use std::collections::HashSet;
use std::path::Path;

use super::lists::volume_users;
use crate::answer::Output;
use crate::answer::render::{container, objects, system};
use crate::base::{Error, Result, found, lines, suggestion, time, when, words};
use crate::effect::{ObjectKind, real_names};
use crate::engine::Query;
use crate::syntax::Flag;
use crate::verbs::shared::Call;
use crate::verbs::swarm;

const KINDS: [ObjectKind; 5] = [
    ObjectKind::Container,
    ObjectKind::Image,
    ObjectKind::Network,
    ObjectKind::Volume,
    ObjectKind::Service,
];

pub async fn inspect(call: &Call<'_>, kind: Option<ObjectKind>, out: &mut Output) -> Result<i32> {
    let kind = match call.command.flags.value(Flag::Type) {
        Some(noun) => {
            let kind = KINDS.into_iter().find(|kind| kind.to_string() == noun);
            let unknown = format!("there is no terse view of a {noun}; add | cat");
            Some(kind.ok_or(Error::Failed(unknown))?)
        }
        None => kind,
    };
    let mut status = 0;
    for name in &call.command.operands {
        let detail = match kind {
            Some(kind) => detail(call, kind, name).await,
            None => any_detail(call, name).await,
        };
        match detail {
            Ok(text) => out.say(text),
            Err(miss @ Error::NotFound(_)) => {
                out.complain(miss);
                status = 1;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(status)
}

/// Tries each kind in docker's order.
async fn any_detail(call: &Call<'_>, name: &str) -> Result<String> {
    for kind in KINDS {
        if (kind != ObjectKind::Service || call.engine.is_swarm_manager().await?)
            && let Some(text) = found(detail(call, kind, name).await)?
        {
            return Ok(text);
        }
    }
    let (containers, images) = (
        call.engine.containers(&Query::all()).await?,
        call.engine.images(&Query::default()).await?,
    );
    let known = containers
        .iter()
        .map(|container| container.name())
        .chain(images.iter().flat_map(|image| real_names(&image.repo_tags)));
    Err(Error::NotFound(format!(
        "{name} not found{}",
        suggestion(name, known)
    )))
}

async fn detail(call: &Call<'_>, kind: ObjectKind, name: &str) -> Result<String> {
    let (engine, masker) = (call.engine, call.engine.masker());
    Ok(match kind {
        ObjectKind::Container => {
            let mut found = engine.container(name).await?;
            if call.command.flags.has(Flag::Size) {
                found.size_rw = engine.layer_size(&found.id).await?;
            }
            let image = engine.image_if_any(&found.image).await?.unwrap_or_default();
            container::detail(&found, &image.config, &masker, time::now())
        }
        ObjectKind::Image => {
            let image = engine.image(name).await?;
            call.engine.learn_variables(&image.config.env);
            objects::image_detail(&image, &engine.masker(), time::now())
        }
        ObjectKind::Network => objects::network_detail(&engine.network(name).await?, &masker),
        ObjectKind::Volume => {
            let volume = engine.volume(name).await?;
            let containers = engine.containers(&Query::all()).await?;
            let users = volume_users(&containers).remove(volume.name.as_str());
            objects::volume_detail(&volume, &users.unwrap_or_default(), &masker)
        }
        _ => swarm::detail(call, name).await?,
    })
}

pub async fn history(call: &Call<'_>) -> Result<String> {
    let image = call.engine.image(call.command.operand(0)).await?;
    call.engine.learn_variables(&image.config.env);
    let layers = call.engine.history(&image.id).await?;
    let masker = call.engine.masker();
    let row = |layer| objects::layer_row(layer, &masker);
    Ok(lines(layers.iter().map(row)))
}

pub async fn top(call: &Call<'_>) -> Result<String> {
    let container = call.engine.container(call.command.operand(0)).await?;
    if !container.state.running {
        let name = container.name();
        return Err(Error::Failed(format!("{name} is not running")));
    }
    let options = Some(words(call.command.operands.iter().skip(1)));
    let query = Query::default().with_some("ps_args", options.filter(|it| !it.is_empty()));
    let path = query.on(&format!("/containers/{}/top", container.id));
    let mut top = call.engine.json(&path).await?;
    call.engine.masker().json(&mut top);
    Ok(system::processes(&top))
}

pub async fn ports(call: &Call<'_>) -> Result<String> {
    let container = call.engine.container(call.command.operand(0)).await?;
    let wanted =
        (call.command.operands.get(1)).map(|it| it.clone() + &when(!it.contains('/'), "/tcp"));
    let ports = container.network_settings.ports.iter();
    let published = ports.filter(|(inside, _)| wanted.as_ref().is_none_or(|it| it == *inside));
    let rows = published.flat_map(|(inside, bindings)| {
        let shown = bindings
            .iter()
            .filter(|binding| binding.host_ip != "::" || bindings.len() == 1);
        shown.map(move |binding| format!("{inside} -> {}:{}", binding.host_ip, binding.host_port))
    });
    match (lines(rows), wanted.as_ref()) {
        (text, Some(port)) if text.is_empty() => Err(Error::NotFound(format!(
            "{} does not publish {port}",
            container.name()
        ))),
        (text, _) => Ok(text),
    }
}

/// A folder that changed only through what it holds is left out.
pub async fn diff(call: &Call<'_>) -> Result<String> {
    let container = call.engine.container(call.command.operand(0)).await?;
    let mut changes = call.engine.changes(&container.id).await?;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let folders: HashSet<&Path> = changes
        .iter()
        .filter_map(|change| Path::new(&change.path).parent())
        .collect();
    let leaves = changes
        .iter()
        .filter(|change| change.kind != 0 || !folders.contains(Path::new(&change.path)));
    Ok(lines(leaves.map(|change| {
        let mark = ["C", "A", "D"].get(usize::from(change.kind));
        words([mark.unwrap_or(&"?"), change.path.as_str()])
    })))
}
