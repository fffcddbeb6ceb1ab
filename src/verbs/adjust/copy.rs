//! What `docker cp` would overwrite, plant or carry out of a container.

use std::path::Path;

use crate::base::{Error, Result, normalize_path};
use crate::effect::{
    AccessRequest, Asset, AssetKind, Effect, Ends, FileAccess, HOST_SETTINGS, PlanBuilder,
    Recovery, escape_effects,
};
use crate::engine::project::{fits_index, replica_number};
use crate::model::{Container, Mount, PathStat, is_database_server, mount_containing};
use crate::program::is_secret_file;
use crate::services::{backup, exposure};
use crate::syntax::{AdjustVerb, Flag, Invocation};
use crate::trash::directory::is_database_file;
use crate::verbs::CommandContext;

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
pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Invocation> {
    let copy = Ends::of(ctx.command).ok_or(Error::failed(
        "docker cp needs CONTAINER:PATH on exactly one side",
    ))?;
    let mut name = copy.container.to_owned();
    if ctx.command.verb.is_compose() {
        let mut replicas = ctx
            .compose()
            .service_containers(std::slice::from_ref(&name))
            .await?;
        replicas.retain(|replica| fits_index(ctx.command, replica));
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
    let container = ctx.engine.container(&name).await?;
    plan.scope = Some(ctx.compose().approval_scope(&container));
    plan.containers.push(container.clone());
    exposure::stored(ctx.exposure(), &[], plan).await?;
    let obstacle = ctx.engine.reading_obstacle(&container);
    if let Some(cause) = &obstacle {
        let name = container.name();
        let cause =
            format!("dtool cannot tell what it overwrites or takes in {name}, since {cause}");
        plan.findings.push(Effect::Unknown(cause));
    }
    let deed = if copy.into_container && obstacle.is_some() {
        None
    } else if copy.into_container {
        effect_inside(ctx, copy, &container, plan).await?
    } else {
        plan.at_risk = backup::files_at_risk(ctx.sandbox, &copy.landing_on_host(ctx.sandbox.cwd));
        plan.findings.extend(settings(ctx, copy, &container).await?);
        secret_taken(copy, &container)
    };
    plan.findings.extend(deed.map(Effect::AccessesFiles));
    let mut command = Invocation::new(AdjustVerb::Copy);
    (command.flags, command.operands) = (ctx.command.flags.clone(), ctx.command.operands.clone());
    command.flags.remove(&[Flag::Index]);
    if let Some(end) = command.operands.get_mut(usize::from(copy.into_container)) {
        *end = format!("{}:{}", container.id, copy.inside);
    }
    Ok(command)
}

/// A file is never masked, so the agent could read the copy with a tool of its own.
fn secret_taken(copy: Ends<'_>, container: &Container) -> Option<FileAccess> {
    let source = normalize_path(&Path::new("/").join(copy.inside));
    let mounts = container.mounts.iter().map(|it| Path::new(&it.destination));
    let mut taken = mounts
        .filter(|it| it.starts_with(&source))
        .chain([source.as_path()]);
    let secret = taken.find(|path| is_secret_file(path, false))?;
    Some(FileAccess::CopiesSecretOut {
        path: secret.display().to_string(),
        container: container.name().into(),
    })
}

async fn effect_inside(
    ctx: &CommandContext<'_>,
    copy: Ends<'_>,
    container: &Container,
    plan: &mut PlanBuilder,
) -> Result<Option<FileAccess>> {
    let destination = normalize_path(&Path::new("/").join(copy.inside));
    // The slash follows a link to a folder. Where that cannot be told, the path itself is judged.
    let as_folder = format!("{}/", destination.display());
    let found = ctx.engine.stat(&container.id, &as_folder).await;
    let is_folder = matches!(found, Ok(Some(_)));
    let landing = Ends::landing(copy.local, &destination, is_folder)
        .to_string_lossy()
        .into_owned();
    let effect = if let Some(stat) = ctx.engine.stat(&container.id, &landing).await? {
        if stands_alone(container, landing.as_ref(), stat) {
            plan.at_risk = vec![Asset::file(container, &landing).content_at_risk()];
        } else {
            put_at_stake(ctx, container, landing.as_ref(), plan);
        }
        FileAccess::Overwrites {
            path: landing,
            container: container.name().into(),
        }
    } else if SYSTEM_FOLDERS
        .iter()
        .any(|folder| landing.starts_with(folder))
    {
        FileAccess::AddsSystemFile {
            path: landing,
            container: container.name().into(),
        }
    } else {
        return Ok(None);
    };
    Ok(Some(effect))
}

/// Whether it is enough to keep this one file. A database's file is kept with the others, and a bind as a folder.
fn stands_alone(container: &Container, path: &Path, stat: PathStat) -> bool {
    let mount = mount_containing(&container.mounts, path);
    let may_be_data = is_database_file(path) || mount.is_some() && is_database_server(container);
    stat.is_regular_file() && !may_be_data && !mount.is_some_and(Mount::is_bind)
}

/// Has the places kept that hold what is at or below `landing`. The plan has the binds in the roots already.
fn put_at_stake(
    ctx: &CommandContext<'_>,
    container: &Container,
    landing: &Path,
    plan: &mut PlanBuilder,
) {
    let around = mount_containing(&container.mounts, landing);
    if around.is_none() {
        plan.at_risk
            .push(Asset::container(container).content_at_risk());
    }
    let below = container
        .mounts
        .iter()
        .filter(|mount| Path::new(&mount.destination).starts_with(landing));
    for mount in below.chain(around).filter(|mount| mount.writable) {
        let source = Path::new(&mount.source);
        if mount.r#type == "volume" {
            plan.at_risk
                .push(Asset::volume(&mount.name).content_at_risk());
        } else if mount.is_bind()
            && !(ctx.sandbox.is_this_machine && ctx.sandbox.roots.contains(source))
        {
            let stake = Asset::at_path(AssetKind::DataFolder, source).content_at_risk();
            let recovery = Recovery::NeverBackedUp("it lies outside the roots".into());
            plan.findings.push(Effect::PutsAtRisk(stake, recovery));
        }
    }
}

/// A folder may bring along settings that programs on the host obey.
async fn settings(
    ctx: &CommandContext<'_>,
    copy: Ends<'_>,
    container: &Container,
) -> Result<Vec<Effect>> {
    let stat = async |name: &str| {
        let path = format!("{}/{name}", copy.inside);
        ctx.engine.stat(&container.id, &path).await
    };
    if !matches!(stat("").await, Ok(Some(_))) {
        return Ok(Vec::new());
    }
    let found = ctx
        .engine
        .for_each_concurrently(HOST_SETTINGS, stat)
        .await?;
    let landing = copy.landing_on_host(ctx.sandbox.cwd);
    let brought = HOST_SETTINGS.iter().zip(found).filter(|it| it.1.is_some());
    Ok(escape_effects(
        brought.map(|(name, _)| AccessRequest::Write(landing.join(name))),
        ctx.sandbox,
    ))
}
