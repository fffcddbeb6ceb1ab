//! What `compose up` would delete on its way.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{stranded, writers};
use crate::base::{Json, Result};
use crate::effect::{Asset, Effect, Loss, ObjectIdentity, Operation, PlanBuilder};
use crate::engine::project::replica_number;
use crate::engine::{Project, Query};
use crate::model::{Container, ContainerSummary, qualified_name};
use crate::services::compose::outdated;
use crate::services::containers::add_containers;
use crate::services::exposure;
use crate::services::sizing::has_own_files;
use crate::services::volume_owners::Claim;
use crate::syntax::{ComposeVerb, Flag, Invocation};
use crate::verbs::CommandContext;

const REPLACING_FLAGS: [Flag; 4] = [
    Flag::ForceRecreate,
    Flag::AlwaysRecreateDeps,
    Flag::RenewAnonVolumes,
    Flag::Yes,
];

/// Returns the writers that the `started` services are to volumes.
pub async fn plan(
    ctx: &CommandContext<'_>,
    started: &BTreeSet<String>,
    plan: &mut PlanBuilder,
) -> Result<Vec<Claim>> {
    let (project, command, flags) = (ctx.project().await?, ctx.command, &ctx.command.flags);
    let mut services = started.clone();
    services.retain(|name| !(command.is(ComposeVerb::Run) && name == command.operand(0)));
    let all = ctx.engine.project_containers(&project.name).await?;
    let mut existing = if services.is_empty() {
        Vec::new()
    } else {
        project.pick(&all, &Vec::from_iter(services))?
    };

    let replicas = existing.clone();
    let mut deleted: Vec<ContainerSummary> = existing
        .extract_if(.., |container| {
            is_surplus(project, command, container, &replicas)
        })
        .collect();
    deleted.extend(
        all.into_iter()
            .filter(|container| flags.has(Flag::RemoveOrphans) && project.is_orphan(container)),
    );
    let deleted = ctx.engine.inspect_containers(&deleted).await?.into_iter();
    let deleted = deleted.map(|it| (it.clone(), Loss::container(&it, Operation::SideEffect)));
    add_containers(ctx.compose(), plan, deleted.collect(), false).await?;

    let mut staying = ctx.engine.inspect_containers(&existing).await?;
    let claims = writers::plan(ctx, plan, started, &staying).await?;
    if flags.has(Flag::NoRecreate) {
        plan.containers = staying;
        exposure::stored(ctx.exposure(), &[], plan).await?;
    } else {
        let doomed = recreated(ctx, project, &existing, &replicas).await?;
        staying.retain(|it| doomed.contains(it.config.labels.service().unwrap_or_default()));
        replace(ctx, plan, &staying).await?;
    }
    if flags.has(Flag::Yes) {
        let containers = ctx.engine.containers(&Query::all()).await?;
        for (_, declared) in project.config["volumes"]
            .entries()
            .filter(|(_, declared)| declared["external"] != true)
        {
            if let Some(volume) = ctx.engine.volume_if_any(&declared["name"].text()).await? {
                plan.add_loss(Loss::volume(&volume, &containers, Operation::SideEffect));
                plan.notes.push(format!(
                    "with --yes, compose wipes {} if its settings have changed",
                    volume.name
                ));
            }
        }
    }
    Ok(claims)
}

async fn replace(
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
    replaced: &[Container],
) -> Result<()> {
    let badges = replaced.iter().map(ObjectIdentity::container);
    plan.findings.extend(badges.map(Effect::Recreates));
    plan.at_risk.extend(
        replaced
            .iter()
            .map(|it| Asset::container(it).object_at_risk()),
    );
    let loses_files = |container| has_own_files(ctx.engine, ctx.state.project.get(), container);
    let losses = ctx
        .engine
        .for_each_concurrently(replaced, loses_files)
        .await?;
    for (container, _) in replaced.iter().zip(losses).filter(|(_, loses)| *loses) {
        let target = Loss::container(container, Operation::SideEffect);
        plan.add_loss(target.with_note("replaced by a new container"));
    }
    stranded::plan(ctx, plan, replaced).await
}

/// A replica beyond the number that its service is to have.
fn is_surplus(
    project: &Project,
    command: &Invocation,
    container: &ContainerSummary,
    all: &[ContainerSummary],
) -> bool {
    let name = container.labels.service().unwrap_or_default();
    let service = project.service(name);
    let count = |scale: &str| {
        scale
            .strip_prefix(name)?
            .strip_prefix('=')?
            .trim()
            .parse()
            .ok()
    };
    let given: Option<i64> = command.flags.values(Flag::Scale).filter_map(count).last();
    let wanted = given
        .or(service["scale"].as_i64())
        .or(service["deploy"]["replicas"].as_i64())
        .unwrap_or(1);
    let earlier = all.iter().filter(|other| {
        other.labels.service() == Some(name) && replica_number(other) < replica_number(container)
    });
    earlier.count() >= usize::try_from(wanted).unwrap_or(0)
}

/// The services whose containers compose would replace, or might after a build or a pull.
/// `replicas` also holds those that a smaller scale deletes.
async fn recreated(
    ctx: &CommandContext<'_>,
    project: &Project,
    staying: &[ContainerSummary],
    replicas: &[ContainerSummary],
) -> Result<BTreeSet<String>> {
    let flags = &ctx.command.flags;
    let mut doomed = outdated::services(staying.iter());
    if doomed.is_empty() || flags.has_any(&REPLACING_FLAGS) {
        return Ok(doomed);
    }
    let (present, renewed) = (doomed.clone(), renewed_images(ctx, project).await?);
    doomed.retain(|name| images_of(project, name).any(|image| renewed.contains(&image)));
    add_sharers(project, &mut doomed);
    let mut open = replicas.to_vec();
    open.retain(|container| {
        let service = container.labels.service().unwrap_or_default();
        present.contains(service) && !doomed.contains(service)
    });
    doomed.extend(outdated::outdated(ctx.compose(), &open).await?);
    add_sharers(project, &mut doomed);
    Ok(doomed)
}

/// The images that a service runs or mounts. A mount may name the service that builds one.
fn images_of<'a>(project: &'a Project, name: &str) -> impl Iterator<Item = String> + use<'a> {
    let mounts = project.service(name)["volumes"].items();
    let sources = mounts
        .filter(|mount| mount["type"] == "image")
        .map(|mount| mount["source"].text());
    let mounted = sources.flat_map(|source| [project.image(&source), source]);
    mounted
        .chain([project.image(name)])
        .map(|it| comparable(&it))
}

/// The names that a build or a pull may give to another image.
async fn renewed_images(ctx: &CommandContext<'_>, project: &Project) -> Result<BTreeSet<String>> {
    let (flags, mut renewed) = (&ctx.command.flags, BTreeSet::new());
    for (name, service) in project.services() {
        let policy = flags
            .value(Flag::Pull)
            .filter(|policy| *policy != "policy")
            .or(service["pull_policy"].as_str())
            .unwrap_or("missing");
        let (image, tags) = (project.image(name), &service["build"]["tags"]);
        if flags.has(Flag::Build) && service.get("build").is_some()
            || !matches!(policy, "missing" | "if_not_present" | "never")
            || !tags.is_null() && ctx.engine.image_if_any(&image).await?.is_none()
        {
            let names = tags.items().map(Json::text).chain([image]);
            renewed.extend(names.map(|name| comparable(&name)));
        }
    }
    Ok(renewed)
}

/// One spelling for the names of an image. Compose joins those that it makes up with `-` or `_`.
fn comparable(image: &str) -> String {
    let name = qualified_name(image);
    name.strip_suffix(":latest")
        .unwrap_or(&name)
        .replace('_', "-")
}

/// A service that uses another's namespaces or volumes is replaced along with it.
fn add_sharers(project: &Project, doomed: &mut BTreeSet<String>) {
    let shares = |service: &Value, doomed: &BTreeSet<String>| {
        let modes = ["network_mode", "pid", "ipc"]
            .into_iter()
            .filter_map(|key| service[key].as_str()?.strip_prefix("service:"));
        let volumes = service["volumes_from"]
            .items()
            .filter_map(|source| source.as_str()?.split(':').next());
        modes.chain(volumes).any(|other| doomed.contains(other))
    };
    while let Some((name, _)) = project
        .services()
        .find(|(name, service)| !doomed.contains(*name) && shares(service, doomed))
    {
        doomed.insert(name.clone());
    }
}
