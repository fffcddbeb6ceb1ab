//! `docker snapshot [NAME…]`: backs up data on request, and removes nothing.
//!
//! With `--auto` it makes the checkpoint that precedes any program, as the clients' hooks do.
//!
//! The plan only marks the data as at risk. The backup that precedes every change then does the
//! work, which leaves nothing to execute but the report.

use crate::base::units::format_size;
use crate::base::{Error, Result};
use crate::effect::{Asset, AtRisk, BackupPurpose, Effect, PlanBuilder, Recovery};
use crate::engine::{Project, Query};
use crate::gate::ClearedActions;
use crate::model::{Container, Labels};
use crate::output::Output;
use crate::render::trash::summarize_assets;
use crate::services::backup;
use crate::services::backup::data_locations::data_of;
use crate::syntax::Flag;
use crate::verbs::{CommandContext, Execute, Executor};

struct Snapshot;

/// Plans a backup of what the operands name, or else of the current project.
///
/// Fails if there is nothing to back up, or if any part of it cannot be backed up.
pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let names = &ctx.command.operands;
    if ctx.command.flags.has(Flag::Auto) {
        return plan_checkpoint(ctx, plan).await;
    }
    let location = Box::pin(Project::location_of(ctx.sandbox)).await;
    let current_project = location.as_ref().map(|location| location.name.as_str());
    if names.is_empty() {
        let project = current_project.ok_or(Error::failed(
            "there is no compose project here; name a project, container or volume",
        ))?;
        plan.at_risk = project_data(ctx, project).await?;
    }
    for name in names {
        let data = data_by_name(ctx, name, current_project).await?;
        plan.at_risk.extend(data);
    }

    backup::plan(ctx.backup(), plan).await?;
    check_all_backed_up(plan)?;
    Ok(Snapshot.into())
}

/// Plans a checkpoint of as much of the current project's data as can have one. It asks nobody.
async fn plan_checkpoint(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    if !ctx.command.operands.is_empty() {
        return Err(Error::Usage("--auto takes no names".into()));
    }
    plan.backup_purpose = BackupPurpose::Precaution;
    plan.at_risk = ctx.project_data().here().await?;
    backup::plan(ctx.backup(), plan).await?;
    plan.findings.retain(|effect| match effect {
        Effect::PutsAtRisk(_, recovery) => recovery.is_backed_up(),
        _ => true,
    });
    check_all_backed_up(plan)?;
    Ok(Snapshot.into())
}

fn check_all_backed_up(plan: &PlanBuilder) -> Result<()> {
    for effect in &plan.findings {
        if let Effect::PutsAtRisk(at_risk, recovery) = effect
            && let Recovery::CannotBackUp(cause) | Recovery::NeverBackedUp(cause) = recovery
        {
            let title = at_risk.asset.title();
            return Err(Error::Failed(format!(
                "nothing was backed up, since the {title} cannot be: {cause}"
            )));
        }
    }
    if plan.backed_up_risks().next().is_none() {
        return Err(Error::NotFound(
            "nothing was backed up, since there is no volume or database".into(),
        ));
    }
    Ok(())
}

/// Returns the data of the first of these that is called `name`: a service of the current project,
/// a volume, a volume of the current project, a project, a container.
async fn data_by_name(
    ctx: &CommandContext<'_>,
    name: &str,
    current_project: Option<&str>,
) -> Result<Vec<AtRisk>> {
    let engine = ctx.engine;
    let mut volume_names = vec![name.to_owned()];
    if let Some(project) = current_project {
        let mut replicas = engine.project_containers(project).await?;
        replicas.retain(|container| {
            container.labels.service() == Some(name) && !container.labels.is_one_off()
        });
        if !replicas.is_empty() {
            let containers = engine.inspect_containers(&replicas).await?;
            return named_container_data(ctx, &containers).await;
        }
        volume_names.push(format!("{project}_{name}"));
    }

    for volume_name in volume_names {
        if let Some(volume) = engine.volume_if_any(&volume_name).await? {
            return Ok(vec![Asset::volume(&volume.name).content_at_risk()]);
        }
    }

    let data = project_data(ctx, name).await?;
    if !data.is_empty() {
        return Ok(data);
    }

    match engine.container_if_any(name).await? {
        Some(container) => named_container_data(ctx, &[container]).await,
        None => Err(Error::NotFound(format!(
            "no project, service, container or volume is called {name}"
        ))),
    }
}

/// Returns the data of a project's containers, and all of the project's volumes.
async fn project_data(ctx: &CommandContext<'_>, project: &str) -> Result<Vec<AtRisk>> {
    let engine = ctx.engine;
    let mut data = Vec::new();

    let summaries = engine.project_containers(project).await?;
    for container in engine.inspect_containers(&summaries).await? {
        data.extend(data_of(ctx.backup(), &container).await?);
    }

    let in_project = Query::default().label(Labels::PROJECT, project);
    for volume in engine.volumes(&in_project).await? {
        data.push(Asset::volume(&volume.name).content_at_risk());
    }
    Ok(data)
}

/// Returns the data of containers that the user has named. A container with no volume or data
/// directory is backed up itself.
async fn named_container_data(
    ctx: &CommandContext<'_>,
    containers: &[Container],
) -> Result<Vec<AtRisk>> {
    let mut data = Vec::new();
    for container in containers {
        let own_data = data_of(ctx.backup(), container).await?;
        if own_data.is_empty() {
            data.push(Asset::container(container).content_at_risk());
        }
        data.extend(own_data);
    }
    Ok(data)
}

impl Execute for Snapshot {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        _actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let Some(backup) = ctx.state.backup.backup() else {
            return Err(Error::failed("nothing was backed up"));
        };
        let assets = backup.items.iter().map(|item| &item.asset);
        out.print(format!(
            "backed up {} ({})",
            summarize_assets(assets, usize::MAX).join(", "),
            format_size(ctx.state.backup.bytes_written().cast_signed())
        ));
        Ok(0)
    }
}
