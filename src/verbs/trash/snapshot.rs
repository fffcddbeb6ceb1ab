//! `docker snapshot`: keeps data now, and loses nothing.

use crate::answer::Output;
use crate::answer::render::trash::inventory;
use crate::base::units::size;
use crate::base::{Error, Result};
use crate::effect::{Asset, Container, Effect, Labels, Plan, Recovery, Stake};
use crate::engine::{Project, Query};
use crate::gate::Clearance;
use crate::verbs::shared::keep::{self, stores::data_of};
use crate::verbs::shared::{Call, Deed, Work};

struct Snapshotting;

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let names = &call.command.operands;
    let home = Box::pin(Project::home_of(call.site))
        .await
        .map(|it| it.name);
    if names.is_empty() {
        let absent = "there is no compose project here; name a project, container or volume";
        plan.stakes = of_project(call, home.as_ref().ok_or(Error::failed(absent))?).await?;
    }
    for name in names {
        plan.stakes
            .extend(named(call, name, home.as_deref()).await?);
    }
    keep::promise(call, plan).await?;
    for effect in &plan.effects {
        if let Effect::Risks(stake, Recovery::Unkeepable(cause) | Recovery::Final(cause)) = effect {
            let title = stake.asset.title();
            return Err(Error::Failed(format!(
                "nothing was kept, since the {title} cannot be: {cause}"
            )));
        }
    }
    match plan.kept_stakes().next() {
        Some(_) => Ok(Snapshotting.into()),
        None => Err(Error::NotFound(
            "nothing was kept, since there is no volume or database".into(),
        )),
    }
}

/// A service of the project at hand, or else a volume, a container or a project.
async fn named(call: &Call<'_>, name: &str, home: Option<&str>) -> Result<Vec<Stake>> {
    let engine = call.engine;
    let mut replicas = match home {
        Some(project) => engine.project_containers(project).await?,
        None => Vec::new(),
    };
    replicas.retain(|it| it.labels.service() == Some(name) && !it.labels.is_one_off());
    if !replicas.is_empty() {
        return of_containers(call, engine.details(&replicas).await?, true).await;
    }
    for volume in [name.to_owned()]
        .into_iter()
        .chain(home.map(|it| format!("{it}_{name}")))
    {
        if let Some(volume) = engine.volume_if_any(&volume).await? {
            return Ok(vec![Asset::volume(&volume.name).staying()]);
        }
    }
    let project = of_project(call, name).await?;
    if !project.is_empty() {
        return Ok(project);
    }
    let absent = Error::NotFound(format!(
        "no project, service, container or volume is called {name}"
    ));
    let container = engine.container_if_any(name).await?.ok_or(absent)?;
    of_containers(call, vec![container], true).await
}

async fn of_project(call: &Call<'_>, project: &str) -> Result<Vec<Stake>> {
    let engine = call.engine;
    let containers = engine
        .details(&engine.project_containers(project).await?)
        .await?;
    let mut stakes = of_containers(call, containers, false).await?;
    let volumes = engine
        .volumes(&Query::default().label(Labels::PROJECT, project))
        .await?;
    stakes.extend(volumes.iter().map(|it| Asset::volume(&it.name).staying()));
    Ok(stakes)
}

/// One that was named and has no other place for data is kept itself.
async fn of_containers(
    call: &Call<'_>,
    containers: Vec<Container>,
    are_named: bool,
) -> Result<Vec<Stake>> {
    let mut stakes = Vec::new();
    for container in containers {
        let data = data_of(call, &container).await?;
        stakes
            .extend((are_named && data.is_empty()).then(|| Asset::container(&container).staying()));
        stakes.extend(data);
    }
    Ok(stakes)
}

impl Deed for Snapshotting {
    async fn act(self, call: &Call<'_>, _: Clearance, out: &mut Output) -> Result<i32> {
        let bundle = call
            .safe
            .bundle()
            .ok_or(Error::failed("nothing was kept"))?;
        let kept = inventory(bundle.articles.iter().map(|it| &it.asset), usize::MAX);
        out.say(format!(
            "kept {} ({})",
            kept.join(", "),
            size(call.safe.bytes_kept().cast_signed())
        ));
        Ok(0)
    }
}
