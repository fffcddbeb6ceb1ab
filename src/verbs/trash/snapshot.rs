//! `docker snapshot`: keeps data now, and loses nothing.

use crate::base::units::size;
use crate::base::{Error, Result};
use crate::effect::{Asset, AtRisk, Effect, PlanBuilder, Recovery};
use crate::engine::{Project, Query};
use crate::gate::ClearedActions;
use crate::model::{Container, Labels};
use crate::output::Output;
use crate::render::trash::inventory;
use crate::services::backup;
use crate::services::backup::data_locations::data_of;
use crate::verbs::{CommandContext, Execute, Executor};

struct Snapshotting;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let names = &ctx.command.operands;
    let home = Box::pin(Project::location_of(ctx.sandbox))
        .await
        .map(|it| it.name);
    if names.is_empty() {
        let absent = "there is no compose project here; name a project, container or volume";
        plan.at_risk = of_project(ctx, home.as_ref().ok_or(Error::failed(absent))?).await?;
    }
    for name in names {
        plan.at_risk
            .extend(named(ctx, name, home.as_deref()).await?);
    }
    backup::plan(ctx.backup(), plan).await?;
    for effect in &plan.findings {
        if let Effect::PutsAtRisk(
            stake,
            Recovery::CannotBackUp(cause) | Recovery::NeverBackedUp(cause),
        ) = effect
        {
            let title = stake.asset.title();
            return Err(Error::Failed(format!(
                "nothing was backed up, since the {title} cannot be: {cause}"
            )));
        }
    }
    match plan.backed_up_risks().next() {
        Some(_) => Ok(Snapshotting.into()),
        None => Err(Error::NotFound(
            "nothing was backed up, since there is no volume or database".into(),
        )),
    }
}

/// A service of the project at hand, or else a volume, a container or a project.
async fn named(ctx: &CommandContext<'_>, name: &str, home: Option<&str>) -> Result<Vec<AtRisk>> {
    let engine = ctx.engine;
    let mut replicas = match home {
        Some(project) => engine.project_containers(project).await?,
        None => Vec::new(),
    };
    replicas.retain(|it| it.labels.service() == Some(name) && !it.labels.is_one_off());
    if !replicas.is_empty() {
        return of_containers(ctx, engine.inspect_containers(&replicas).await?, true).await;
    }
    for volume in [name.to_owned()]
        .into_iter()
        .chain(home.map(|it| format!("{it}_{name}")))
    {
        if let Some(volume) = engine.volume_if_any(&volume).await? {
            return Ok(vec![Asset::volume(&volume.name).content_at_risk()]);
        }
    }
    let project = of_project(ctx, name).await?;
    if !project.is_empty() {
        return Ok(project);
    }
    let absent = Error::NotFound(format!(
        "no project, service, container or volume is called {name}"
    ));
    let container = engine.container_if_any(name).await?.ok_or(absent)?;
    of_containers(ctx, vec![container], true).await
}

async fn of_project(ctx: &CommandContext<'_>, project: &str) -> Result<Vec<AtRisk>> {
    let engine = ctx.engine;
    let containers = engine
        .inspect_containers(&engine.project_containers(project).await?)
        .await?;
    let mut stakes = of_containers(ctx, containers, false).await?;
    let volumes = engine
        .volumes(&Query::default().label(Labels::PROJECT, project))
        .await?;
    stakes.extend(
        volumes
            .iter()
            .map(|it| Asset::volume(&it.name).content_at_risk()),
    );
    Ok(stakes)
}

/// One that was named and has no other place for data is kept itself.
async fn of_containers(
    ctx: &CommandContext<'_>,
    containers: Vec<Container>,
    are_named: bool,
) -> Result<Vec<AtRisk>> {
    let mut stakes = Vec::new();
    for container in containers {
        let data = data_of(ctx.backup(), &container).await?;
        stakes.extend(
            (are_named && data.is_empty()).then(|| Asset::container(&container).content_at_risk()),
        );
        stakes.extend(data);
    }
    Ok(stakes)
}

impl Execute for Snapshotting {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        _: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let bundle = ctx
            .state
            .backup
            .backup()
            .ok_or(Error::failed("nothing was backed up"))?;
        let kept = inventory(bundle.articles.iter().map(|it| &it.asset), usize::MAX);
        out.print(format!(
            "backed up {} ({})",
            kept.join(", "),
            size(ctx.state.backup.bytes_written().cast_signed())
        ));
        Ok(0)
    }
}
