//! Who gets to write to a volume's data when a project's services start.

use std::collections::BTreeSet;

use super::stranded;
use crate::base::{Json, Result, hash_key, truncate};
use crate::effect::{
    Actor, ApprovalLifetime, Asset, Effect, ObjectIdentity, PlanBuilder, SandboxEscape, VolumeOwner,
};
use crate::engine::{Project, Query};
use crate::model::{Container, ObjectKind, Volume};
use crate::program::database_change;
use crate::services::sizing::hold_data;
use crate::services::sizing::is_for_data;
use crate::services::volume_owners::{Claim, VolumeOwnership, Writer};
use crate::syntax::quote;
use crate::verbs::CommandContext;

/// `existing` holds the containers that the services have now.
pub async fn plan(
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
    services: &BTreeSet<String>,
    existing: &[Container],
) -> Result<Vec<Claim>> {
    let (project, mut all) = (ctx.project().await?, Vec::new());
    for service in services {
        all.extend(claims(ctx, project, service, existing).await?);
    }
    let names: BTreeSet<String> = all.iter().map(|it| it.volume.clone()).collect();
    let mut doubts = Vec::new();
    for name in names {
        let is_new = ctx
            .line
            .created
            .lock()
            .contains(&(ObjectKind::Volume, name.clone()));
        let Some(volume) = ctx.engine.volume_if_any(&name).await?.filter(|_| !is_new) else {
            continue;
        };
        let custody = VolumeOwnership::of(ctx.volume_owners(), &volume).await?;
        for claim in all.iter().filter(|claim| claim.volume == name) {
            if !custody.record.knows(&claim.writer) {
                plan.findings
                    .extend(joining(&claim.writer, &volume, &custody));
                doubts.push(Doubt::new(claim, &volume, &custody));
            }
        }
    }
    let unshared = doubts.iter().filter(|doubt| !doubt.is_anothers);
    let full = hold_data(ctx.engine, unshared.map(|doubt| &doubt.volume)).await;
    for doubt in doubts {
        if doubt.is_anothers || full.contains(&doubt.volume.name) {
            let span =
                ApprovalLifetime::Once(hash_key(&("writer", &doubt.volume.name, &doubt.writer)));
            let reach = doubt.escape(ctx, project);
            let actor = Actor::Service(doubt.writer.service.clone());
            plan.findings.push(reach.by(actor, span));
            let erases = doubt.writer.erases || doubt.writer.is_client;
            plan.at_risk
                .extend(erases.then(|| Asset::volume(&doubt.volume.name).content_at_risk()));
        }
    }
    Ok(all)
}

async fn claims(
    ctx: &CommandContext<'_>,
    project: &Project,
    service: &str,
    existing: &[Container],
) -> Result<Vec<Claim>> {
    let writer = Writer::declared(project, service);
    let replicas: Vec<&Container> = existing
        .iter()
        .filter(|container| container.config.labels.service() == Some(service))
        .collect();
    let mut mounted: BTreeSet<String> = project.written_volumes(service).collect();
    for replica in &replicas {
        mounted.extend(stranded::inherited(ctx, project, replica).await?);
    }
    let sources = project.service(service)["volumes_from"].items();
    for source in sources.map(Json::text).filter(|it| !it.ends_with(":ro")) {
        let source = source.trim_end_matches(":rw");
        match source.strip_prefix("container:") {
            Some(name) => {
                let other = ctx.engine.container_if_any(name).await?;
                mounted.extend(other.iter().flat_map(Container::volumes).map(String::from));
            }
            None => mounted.extend(project.written_volumes(source)),
        }
    }
    let mut served = BTreeSet::new();
    let words = project.program(service).words();
    let has_run_so = |replica: &&Container| replica.config.argv().ends_with(&words);
    if database_change(&words).is_some() && !replicas.iter().any(has_run_so) {
        served = served_volumes(ctx, project, service).await?;
    }
    let client = writer.clone().into_client();
    let claim = |writer: &Writer, volume: &String| Claim {
        volume: volume.clone(),
        writer: writer.clone(),
    };
    let direct = mounted.iter().map(|volume| claim(&writer, volume));
    let indirect = served.difference(&mounted).map(|it| claim(&client, it));
    Ok(direct.chain(indirect).collect())
}

/// The volumes of whatever a service can dial: the other services on its networks, and their containers.
async fn served_volumes(
    ctx: &CommandContext<'_>,
    project: &Project,
    service: &str,
) -> Result<BTreeSet<String>> {
    let mut volumes = BTreeSet::new();
    for (key, _) in project.service(service)["networks"].entries() {
        let peers = project
            .services()
            .filter(|(_, peer)| peer["networks"].get(key).is_some());
        volumes.extend(peers.flat_map(|(name, _)| project.written_volumes(name)));
        let network = project.config["networks"][key]["name"].text();
        let members = Query::all().filter("network", &network);
        for member in ctx.engine.containers(&members).await? {
            let mounts = member.mounts.iter().filter(|it| is_for_data(it));
            volumes.extend(mounts.map(|mount| mount.name.clone()));
        }
    }
    Ok(volumes)
}

/// A service that is a stranger to a volume which others write to.
fn joining(writer: &Writer, volume: &Volume, custody: &VolumeOwnership) -> Option<Effect> {
    let known = &custody.record.writers;
    let is_taken = !known.is_empty() || !custody.holders.is_empty();
    let is_stranger = !writer.is_client && !known.iter().any(|it| it.is_same_service_as(writer));
    (is_taken && is_stranger).then(|| Effect::AddsVolumeWriter {
        service: writer.service.clone(),
        volume: ObjectIdentity::volume(volume),
        writers: custody
            .holders
            .iter()
            .map(ObjectIdentity::container)
            .collect(),
    })
}

/// A writer that a volume does not know.
struct Doubt {
    writer: Writer,
    volume: Volume,
    whose: VolumeOwner,
    /// Then even an empty volume is not the service's to take.
    is_anothers: bool,
}

impl Doubt {
    fn new(claim: &Claim, volume: &Volume, custody: &VolumeOwnership) -> Self {
        let (whose, is_anothers) = match (&custody.record.owner, custody.holders.first()) {
            (Some(owner), _) if *owner == claim.writer.folder => (VolumeOwner::SameProject, false),
            (Some(owner), _) => (VolumeOwner::OtherProject(owner.display().to_string()), true),
            (None, Some(holder)) => (VolumeOwner::Container(holder.name().into()), true),
            (None, None) => (VolumeOwner::Unknown, false),
        };
        Self {
            writer: claim.writer.clone(),
            volume: volume.clone(),
            whose,
            is_anothers,
        }
    }

    fn escape(&self, ctx: &CommandContext<'_>, project: &Project) -> SandboxEscape {
        let service = &self.writer.service;
        let program = project.program(service);
        let shown = |words: &[String]| truncate(&quote(ctx.engine.masker().argv(words)), 160);
        let mut runs = match program.words() {
            words if words.is_empty() => project.image(service),
            words => shown(&words),
        };
        if crate::program::erases(&program.check) {
            runs += &format!(" and the health check {}", shown(&program.check));
        }
        SandboxEscape::NewVolumeWriter {
            volume: self.volume.name.clone(),
            owner: self.whose.clone(),
            program: runs,
        }
    }
}
