//! Finds the services that would write to an existing volume for the first time, or with another program.
//!
//! An edit to a compose file can give any command a volume's data. So a writer that the volume's
//! record does not have is an escape, unless the volume is empty and belongs to nobody else. The gate
//! lets it pass if the volume is the current project's and gets a checkpoint.

use std::collections::BTreeSet;

use super::replacement_volumes;
use crate::base::{Json, Result, hash_key, truncate};
use crate::effect::{
    Actor, ApprovalLifetime, Asset, BackupPurpose, Effect, ObjectIdentity, PlanBuilder,
    SandboxEscape, VolumeOwner,
};
use crate::engine::{Project, Query};
use crate::model::{Container, Volume};
use crate::program::{database_change, is_destructive_command};
use crate::services::sizing::{is_data_volume, non_empty_volumes};
use crate::services::volume_owners::{VolumeOwnership, VolumeWrite, Writer};
use crate::syntax::quote;
use crate::verbs::CommandContext;

const MAX_PROGRAM_BYTES: usize = 160;

/// Adds the findings about new writers to the plan. Returns every write of the `services`, to be
/// recorded once they have started. `existing` holds the containers that they have now.
pub async fn plan(
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
    services: &BTreeSet<String>,
    existing: &[Container],
) -> Result<Vec<VolumeWrite>> {
    let project = ctx.project().await?;
    let mut writes = Vec::new();
    for service in services {
        writes.extend(writes_of(ctx, project, service, existing).await?);
    }

    let new_writers = find_new_writers(ctx, &writes, plan).await?;
    let own_volumes = new_writers
        .iter()
        .filter(|new| !new.belongs_to_others())
        .map(|new| &new.volume);
    let with_data = non_empty_volumes(ctx.engine, own_volumes).await;
    for new in new_writers {
        if new.belongs_to_others() || with_data.contains(&new.volume.name) {
            new.add_to_plan(ctx, project, plan);
        }
    }
    Ok(writes)
}

/// Returns the volumes that a service mounts writable, and those that it changes through a database server.
async fn writes_of(
    ctx: &CommandContext<'_>,
    project: &Project,
    service: &str,
    existing: &[Container],
) -> Result<Vec<VolumeWrite>> {
    let replicas: Vec<&Container> = existing
        .iter()
        .filter(|container| container.config.labels.service() == Some(service))
        .collect();
    let writer = Writer::from_service(project, service);
    let mounted = mounted_volumes(ctx, project, service, &replicas).await?;
    let mut writes: Vec<VolumeWrite> = mounted
        .iter()
        .map(|volume| writer.writes_to(volume))
        .collect();

    let argv = project.program(service).argv();
    let has_run_before = replicas
        .iter()
        .any(|replica| replica.config.argv().ends_with(&argv));
    if database_change(&argv).is_some() && !has_run_before {
        let client = writer.into_client();
        let reachable = volumes_of_peers(ctx, project, service).await?;
        writes.extend(
            reachable
                .difference(&mounted)
                .map(|volume| client.writes_to(volume)),
        );
    }
    Ok(writes)
}

async fn mounted_volumes(
    ctx: &CommandContext<'_>,
    project: &Project,
    service: &str,
    replicas: &[&Container],
) -> Result<BTreeSet<String>> {
    let mut volumes: BTreeSet<String> = project.written_volumes(service).collect();
    for replica in replicas {
        volumes.extend(replacement_volumes::inherited(ctx, replica).await?);
    }
    for source in project.service(service)["volumes_from"]
        .items()
        .map(Json::text)
    {
        if source.ends_with(":ro") {
            continue;
        }
        let source = source.trim_end_matches(":rw");
        let Some(container_name) = source.strip_prefix("container:") else {
            volumes.extend(project.written_volumes(source));
            continue;
        };
        if let Some(container) = ctx.engine.container_if_any(container_name).await? {
            volumes.extend(container.volumes().map(String::from));
        }
    }
    Ok(volumes)
}

/// Returns the volumes of all that a service can connect to: the services and containers on its networks.
async fn volumes_of_peers(
    ctx: &CommandContext<'_>,
    project: &Project,
    service: &str,
) -> Result<BTreeSet<String>> {
    let mut volumes = BTreeSet::new();
    for (key, _) in project.service(service)["networks"].entries() {
        for (peer_name, peer) in project.services() {
            if peer["networks"].get(key).is_some() {
                volumes.extend(project.written_volumes(peer_name));
            }
        }

        let network = project.config["networks"][key]["name"].text();
        let query = Query::all().filter("network", &network);
        for member in ctx.engine.containers(&query).await? {
            let mounts = member.mounts.iter().filter(|mount| is_data_volume(mount));
            volumes.extend(mounts.map(|mount| mount.name.clone()));
        }
    }
    Ok(volumes)
}

/// Returns the writes to existing volumes that are not in the volumes' records. To the session's own
/// volumes, only a write that erases them counts.
///
/// For each that joins other writers, it also adds [`Effect::AddsVolumeWriter`] to the plan.
async fn find_new_writers(
    ctx: &CommandContext<'_>,
    writes: &[VolumeWrite],
    plan: &mut PlanBuilder,
) -> Result<Vec<NewWriter>> {
    let names: BTreeSet<&String> = writes.iter().map(|write| &write.volume).collect();
    let mut new_writers = Vec::new();
    for name in names {
        let Some(volume) = ctx.engine.volume_if_any(name).await? else {
            continue;
        };

        let ownership = ctx.volume_owners().ownership(&volume).await?;
        for VolumeWrite { writer, .. } in writes.iter().filter(|write| write.volume == *name) {
            if ownership.record.has_writer(writer) {
                continue;
            }
            plan.findings
                .extend(additional_writer_effect(writer, &volume, &ownership));
            if !writer.erases_data() && ctx.created().owns_volume(&volume).await? {
                continue;
            }
            new_writers.push(NewWriter {
                writer: writer.clone(),
                volume: volume.clone(),
                owner: owner_as_seen_by(writer, &ownership),
            });
        }
    }
    Ok(new_writers)
}

/// Returns an effect if the service mounts a volume that only other services have written to.
fn additional_writer_effect(
    writer: &Writer,
    volume: &Volume,
    ownership: &VolumeOwnership,
) -> Option<Effect> {
    let recorded = &ownership.record.writers;
    let has_writers = !recorded.is_empty() || !ownership.containers.is_empty();
    let is_known_service = recorded
        .iter()
        .any(|known| known.is_same_service_as(writer));
    if !has_writers || is_known_service || writer.is_client {
        return None;
    }
    Some(Effect::AddsVolumeWriter {
        service: writer.service.clone(),
        volume: ObjectIdentity::volume(volume),
        writers: ownership
            .containers
            .iter()
            .map(ObjectIdentity::container)
            .collect(),
    })
}

fn owner_as_seen_by(writer: &Writer, ownership: &VolumeOwnership) -> VolumeOwner {
    match (&ownership.record.owner, ownership.containers.first()) {
        (Some(dir), _) if *dir == writer.project_dir => VolumeOwner::SameProject,
        (Some(dir), _) => VolumeOwner::OtherProject(dir.display().to_string()),
        (None, Some(container)) => VolumeOwner::Container(container.name().into()),
        (None, None) => VolumeOwner::Unknown,
    }
}

/// A writer that is not in a volume's record.
struct NewWriter {
    writer: Writer,
    volume: Volume,
    owner: VolumeOwner,
}

impl NewWriter {
    /// If so, the write needs approval even while the volume is empty.
    fn belongs_to_others(&self) -> bool {
        matches!(
            self.owner,
            VolumeOwner::OtherProject(_) | VolumeOwner::Container(_)
        )
    }

    fn add_to_plan(self, ctx: &CommandContext<'_>, project: &Project, plan: &mut PlanBuilder) {
        let Self {
            writer,
            volume,
            owner,
        } = self;
        let escape = SandboxEscape::NewVolumeWriter {
            volume: volume.name.clone(),
            owner,
            program: describe_program(ctx, project, &writer.service),
        };
        let lifetime = ApprovalLifetime::Once(hash_key(&("writer", &volume.name, &writer)));
        plan.findings
            .push(escape.by(Actor::Service(writer.service.clone()), lifetime));

        plan.at_risk
            .push(Asset::volume(&volume.name).content_at_risk());
        if writer.erases_data() {
            plan.backup_purpose = BackupPurpose::Loss;
        }
        let is_protected = ctx.gate.policy.protects(&ObjectIdentity::volume(&volume));
        if !is_protected && ctx.compose().is_current_project(&writer.project_dir) {
            plan.project_volumes.push(volume.name);
        }
    }
}

/// Returns what a service runs, masked, for the preview. Without a command, that is its image.
fn describe_program(ctx: &CommandContext<'_>, project: &Project, service: &str) -> String {
    let describe =
        |argv: &[String]| truncate(&quote(ctx.engine.masker().argv(argv)), MAX_PROGRAM_BYTES);
    let program = project.program(service);
    let argv = program.argv();
    let mut text = if argv.is_empty() {
        project.image(service)
    } else {
        describe(&argv)
    };
    if is_destructive_command(&program.healthcheck) {
        text += &format!(" and the health check {}", describe(&program.healthcheck));
    }
    text
}
