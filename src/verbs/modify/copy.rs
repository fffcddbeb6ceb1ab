//! Plans `docker cp`: finds what it would overwrite, which system files it would add, and which
//! secrets it would copy out of a container.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result, normalize_path};
use crate::effect::{
    AccessRequest, Asset, AssetKind, AtRisk, BackupPurpose, CopyPaths, Effect, FileAccess,
    HOST_SETTINGS, PlanBuilder, Recovery, escape_effects,
};
use crate::engine::project::{matches_index, replica_number};
use crate::model::{Container, Mount, PathStat, is_database_server, mount_containing};
use crate::program::is_secret_file;
use crate::services::{backup, exposure};
use crate::syntax::{Flag, Invocation, ModifyVerb};
use crate::trash::directory::is_database_file;
use crate::verbs::CommandContext;

/// A new file under a path that starts like one of these changes what the container's programs do.
const SYSTEM_PATH_PREFIXES: [&str; 6] = [
    "/bin",
    "/sbin",
    "/lib",
    "/usr",
    "/etc",
    "/docker-entrypoint",
];

/// Returns the command to run. It names the container by ID, so that it copies to or from the very
/// one that was judged.
pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Invocation> {
    let copy = CopyPaths::parse(ctx.command).ok_or(Error::failed(
        "docker cp needs CONTAINER:PATH on exactly one side",
    ))?;
    let container = find_container(ctx, copy).await?;
    plan.scope = Some(ctx.compose().approval_scope(&container));
    plan.containers.push(container.clone());
    exposure::check_containers(ctx.exposure(), &[], plan).await?;

    let read_obstacle = ctx.engine.why_unsafe_to_read(&container);
    if let Some(cause) = &read_obstacle {
        let name = container.name();
        plan.findings.push(Effect::Unknown(format!(
            "dtool cannot tell what it overwrites or takes in {name}, since {cause}"
        )));
    }
    if !copy.into_container {
        plan_copy_out(ctx, copy, &container, plan).await?;
    } else if read_obstacle.is_none() {
        plan_copy_in(ctx, copy, &container, plan).await?;
        let data = ctx.project_data().around(&plan.containers).await?;
        plan.at_risk
            .extend(data.into_iter().filter(AtRisk::gets_checkpoint));
    }

    let mut command = Invocation::new(ModifyVerb::Copy);
    command.flags = ctx.command.flags.clone();
    command.flags.remove(&[Flag::Index, Flag::All]);
    let in_container = format!("{}:{}", container.id, copy.container_path);
    command.operands = if copy.into_container {
        vec![copy.host_path.into(), in_container]
    } else {
        vec![in_container, copy.host_path.into()]
    };
    Ok(command)
}

/// For a compose service, fails if the copy would involve more than one container, since a copy is
/// judged for just one.
async fn find_container(ctx: &CommandContext<'_>, copy: CopyPaths<'_>) -> Result<Container> {
    let name = copy.container;
    if !ctx.command.verb.is_compose() {
        return ctx.engine.container(name).await;
    }
    if ctx.command.flags.has(Flag::All) {
        check_no_one_off_containers(ctx, name).await?;
    }

    let mut replicas = ctx.compose().service_containers(&[name.into()]).await?;
    replicas.retain(|replica| matches_index(ctx.command, replica));
    if copy.into_container && replicas.len() > 1 {
        return Err(Error::Failed(format!(
            "{name} has {} containers; pick one with --index",
            replicas.len()
        )));
    }
    match replicas.into_iter().min_by_key(replica_number) {
        Some(replica) => ctx.engine.container(&replica.id).await,
        None => Err(Error::NotFound(format!(
            "service {name} has no container; docker compose up -d makes one"
        ))),
    }
}

/// `compose cp --all` would also copy to the containers of `compose run`.
async fn check_no_one_off_containers(ctx: &CommandContext<'_>, service: &str) -> Result<()> {
    let project = ctx.project().await?;
    for container in ctx.engine.project_containers(&project.name).await? {
        if container.labels.is_one_off() && container.labels.service() == Some(service) {
            return Err(Error::Failed(format!(
                "--all also takes {}, and dtool judges one container at a time; use docker cp for each",
                container.name()
            )));
        }
    }
    Ok(())
}

async fn plan_copy_out(
    ctx: &CommandContext<'_>,
    copy: CopyPaths<'_>,
    container: &Container,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let destination = copy.written_host_path(ctx.sandbox.cwd);
    plan.at_risk = backup::files_at_risk(ctx.sandbox, &destination);

    let settings = host_settings_in(ctx, container, copy.container_path).await?;
    let writes = settings
        .iter()
        .map(|name| AccessRequest::Write(destination.join(name)));
    plan.findings.extend(escape_effects(writes, ctx.sandbox));

    // A file is never masked, so the agent could read the copy with a tool of its own.
    if let Some(secret) = secret_under(container, &absolute(copy.container_path)) {
        plan.findings
            .push(Effect::AccessesFiles(FileAccess::CopiesSecretOut {
                path: secret.display().to_string(),
                container: container.name().into(),
            }));
    }
    Ok(())
}

/// Returns those of [`HOST_SETTINGS`] that a directory in the container has. Programs on the host
/// would obey them after the copy.
async fn host_settings_in(
    ctx: &CommandContext<'_>,
    container: &Container,
    dir: &str,
) -> Result<Vec<&'static str>> {
    let stat = async |name: &str| {
        ctx.engine
            .stat(&container.id, &format!("{dir}/{name}"))
            .await
    };
    let is_dir = matches!(stat("").await, Ok(Some(_)));
    if !is_dir {
        return Ok(Vec::new());
    }
    let stats = ctx
        .engine
        .for_each_concurrently(HOST_SETTINGS, stat)
        .await?;
    let found = HOST_SETTINGS
        .into_iter()
        .zip(stats)
        .filter(|(_, stat)| stat.is_some());
    Ok(found.map(|(name, _)| name).collect())
}

/// Returns a secret that is mounted under `source`, or `source` itself if that is one.
fn secret_under(container: &Container, source: &Path) -> Option<PathBuf> {
    container
        .mounts
        .iter()
        .map(|mount| Path::new(&mount.destination))
        .filter(|mount_point| mount_point.starts_with(source))
        .chain([source])
        .find(|path| is_secret_file(path, false))
        .map(Path::to_owned)
}

async fn plan_copy_in(
    ctx: &CommandContext<'_>,
    copy: CopyPaths<'_>,
    container: &Container,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let destination = absolute(copy.container_path);
    // The slash follows a symlink to a directory. If that cannot be told, the path itself is judged.
    let as_dir = format!("{}/", destination.display());
    let is_dir = matches!(ctx.engine.stat(&container.id, &as_dir).await, Ok(Some(_)));
    let written = CopyPaths::written_path(copy.host_path, &destination, is_dir);
    let path = written.to_string_lossy().into_owned();

    let name = container.name().to_owned();
    let existing = ctx.engine.stat(&container.id, &path).await?;
    if existing.is_none() {
        plan.backup_purpose = BackupPurpose::Precaution;
    }
    let access = match existing {
        Some(stat) => {
            if may_be_database(container, &written) {
                let explanation = "it may replace the files of a database".into();
                plan.findings.push(Effect::ExceedsCheckpoint(explanation));
            }
            if can_back_up_alone(container, &written, stat) {
                plan.at_risk = vec![Asset::file(container, &path).content_at_risk()];
            } else {
                add_storage_at_risk(ctx, container, &written, plan);
            }
            FileAccess::Overwrites {
                path,
                container: name,
            }
        }
        None if SYSTEM_PATH_PREFIXES
            .iter()
            .any(|prefix| path.starts_with(prefix)) =>
        {
            FileAccess::AddsSystemFile {
                path,
                container: name,
            }
        }
        None => return Ok(()),
    };
    plan.findings.push(Effect::AccessesFiles(access));
    Ok(())
}

/// Whether a backup of just this file is enough. A database's file is backed up with the others,
/// and a bind mount as a directory.
fn can_back_up_alone(container: &Container, path: &Path, stat: PathStat) -> bool {
    let mount = mount_containing(&container.mounts, path);
    stat.is_regular_file()
        && !may_be_database(container, path)
        && !mount.is_some_and(Mount::is_bind)
}

fn may_be_database(container: &Container, path: &Path) -> bool {
    let is_mounted = mount_containing(&container.mounts, path).is_some();
    is_database_file(path) || (is_mounted && is_database_server(container))
}

/// Adds whatever stores the files at or under `path`: the container's own layer, its volumes, and
/// its bind mounts. The plan has the bind mounts from within the roots already.
fn add_storage_at_risk(
    ctx: &CommandContext<'_>,
    container: &Container,
    path: &Path,
    plan: &mut PlanBuilder,
) {
    let enclosing = mount_containing(&container.mounts, path);
    if enclosing.is_none() {
        plan.at_risk
            .push(Asset::container(container).content_at_risk());
    }
    let nested = container
        .mounts
        .iter()
        .filter(|mount| Path::new(&mount.destination).starts_with(path));

    for mount in nested.chain(enclosing).filter(|mount| mount.writable) {
        let source = Path::new(&mount.source);
        let is_in_roots = || ctx.sandbox.is_this_machine && ctx.sandbox.roots.contains(source);
        if mount.r#type == "volume" {
            plan.at_risk
                .push(Asset::volume(&mount.name).content_at_risk());
        } else if mount.is_bind() && !is_in_roots() {
            let at_risk = Asset::at_path(AssetKind::DataDirectory, source).content_at_risk();
            let recovery = Recovery::NeverBackedUp("it lies outside the roots".into());
            plan.findings.push(Effect::PutsAtRisk(at_risk, recovery));
        }
    }
}

/// Docker takes a relative path in a container as starting from its root.
fn absolute(container_path: &str) -> PathBuf {
    normalize_path(&Path::new("/").join(container_path))
}
