//! What `docker cp` would overwrite, plant or carry out of a container.

use std::path::Path;

use super::ends::Ends;
use crate::base::{Error, Result, lexical};
use crate::effect::{Container, Effect, HOST_SETTINGS, Plan, Want, is_secret_file};
use crate::engine::project::{fits_index, replica_number};
use crate::syntax::{AdjustVerb, Flag, Invocation};
use crate::verbs::shared::{Call, exposure};

/// Where a new file changes what the container's programs do.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/bin",
    "/sbin",
    "/lib",
    "/usr",
    "/etc",
    "/docker-entrypoint",
];

/// Returns the command for the container that was judged, even if its name moves on.
pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<Invocation> {
    let copy = Ends::of(call.command).ok_or(Error::failed(
        "docker cp needs CONTAINER:PATH on exactly one side",
    ))?;
    let mut name = copy.container.to_owned();
    if call.command.verb.is_compose() {
        let mut replicas = call.service_containers(std::slice::from_ref(&name)).await?;
        replicas.retain(|replica| fits_index(call.command, replica));
        if copy.into_container && replicas.len() > 1 {
            return Err(Error::Failed(format!(
                "{name} has {} containers; pick one with --index",
                replicas.len()
            )));
        }
        let absent = Error::NotFound(format!(
            "service {name} has no container; docker compose up -d makes one"
        ));
        name = replicas
            .into_iter()
            .min_by_key(replica_number)
            .ok_or(absent)?
            .id;
    }
    let container = call.engine.container(&name).await?;
    plan.place = Some(call.place_of(&container));
    plan.containers.push(container.clone());
    exposure::stored(call, &[], plan).await?;
    let deed = if copy.into_container {
        effect_inside(call, copy, &container).await?
    } else {
        plan.stakes.clear();
        plan.effects.extend(settings(call, copy, &container).await?);
        secret_taken(copy, &container)
    };
    let handles = |deed| Effect::Handles(format!("{deed} in {}", container.name()));
    plan.effects.extend(deed.map(handles));
    let mut command = Invocation::of(AdjustVerb::Copy);
    (command.flags, command.operands) = (call.command.flags.clone(), call.command.operands.clone());
    command.flags.remove(&[Flag::Index]);
    if let Some(end) = command.operands.get_mut(usize::from(copy.into_container)) {
        *end = format!("{}:{}", container.id, copy.inside);
    }
    Ok(command)
}

/// A file is never masked, so the agent could read the copy with a tool of its own.
fn secret_taken(copy: Ends<'_>, container: &Container) -> Option<String> {
    let source = lexical(&Path::new("/").join(copy.inside));
    let mounts = container.mounts.iter().map(|it| Path::new(&it.destination));
    let mut taken = mounts
        .filter(|it| it.starts_with(&source))
        .chain([source.as_path()]);
    let secret = taken.find(|path| is_secret_file(path, false))?;
    Some(format!(
        "copies out, unmasked, the secret {}",
        secret.display()
    ))
}

async fn effect_inside(
    call: &Call<'_>,
    copy: Ends<'_>,
    container: &Container,
) -> Result<Option<String>> {
    let destination = lexical(&Path::new("/").join(copy.inside));
    // The slash follows a link to a folder. Where that cannot be told, the path itself is judged.
    let as_folder = format!("{}/", destination.display());
    let found = call.engine.stat(&container.id, &as_folder).await;
    let is_folder = matches!(found, Ok(Some(_)));
    let landing = Ends::landing(copy.local, &destination, is_folder)
        .to_string_lossy()
        .into_owned();
    let effect = if call.engine.stat(&container.id, &landing).await?.is_some() {
        "overwrites"
    } else if SYSTEM_FOLDERS
        .iter()
        .any(|folder| landing.starts_with(folder))
    {
        "adds the system file"
    } else {
        return Ok(None);
    };
    Ok(Some(format!("{effect} {landing}")))
}

/// A folder may bring along settings that programs on the host obey.
async fn settings(call: &Call<'_>, copy: Ends<'_>, container: &Container) -> Result<Vec<Effect>> {
    let stat = async |name: &str| {
        let path = format!("{}/{name}", copy.inside);
        call.engine.stat(&container.id, &path).await
    };
    if !matches!(stat("").await, Ok(Some(_))) {
        return Ok(Vec::new());
    }
    let found = call.engine.each(HOST_SETTINGS, stat).await?;
    let landing = copy.landing_on_host(call.site.cwd);
    let brought = HOST_SETTINGS.iter().zip(found).filter(|it| it.1.is_some());
    Ok((call.site).effects(brought.map(|(name, _)| Want::Write(landing.join(name)))))
}
