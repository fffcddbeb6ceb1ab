//! The ways out of the sandbox that a compose project's files take.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::ProjectContext;
use crate::base::{Obstacle, Result, hash_key, truncate};
use crate::effect::{
    AccessRequest, Actor, ApprovalLifetime, OtherProject, PlanBuilder, SandboxEscape,
    compose_file_requests,
};
use crate::engine::Project;
use crate::services::backup;
use crate::services::exposure::{ExposureCheck, reaches};
use crate::syntax::{Invocation, Route};

/// What reading the project's files takes. A yes holds until the resolved configuration changes.
pub async fn files(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let (project, route) = (ctx.project().await?, ctx.command.route());
    let span = ApprovalLifetime::Session(hash_key(&project.config));

    let only_names = uses_only_names(route);
    let typed =
        Vec::from_iter(compose_file_requests(ctx.command).filter_map(|it| ctx.sandbox.check(&it)));
    let counts =
        |reach: &&SandboxEscape| !(only_names || route.is_removal()) || typed.contains(reach);
    for reach in project.escapes.iter().filter(counts).cloned() {
        (plan.findings).push(reach.by(Actor::Command, span.clone()));
    }
    Ok(())
}

/// These verbs use only the names of the project and its services, so what compose reads cannot show.
fn uses_only_names(route: Route) -> bool {
    matches!(
        route,
        Route::Look(_) | Route::Logs(_) | Route::Run(_) | Route::Adjust(_)
    )
}

/// Returns why a change to the project cannot be judged, if one of its services has a provider.
pub fn provider_obstacle(project: &Project, command: &Invocation) -> Option<Obstacle> {
    if uses_only_names(command.route()) || command.route().is_read() {
        return None;
    }
    let mut services = project.services();
    let (name, _) = services.find(|(_, service)| service.get("provider").is_some())?;
    Some(Obstacle {
        cause: format!("service {name} has a provider, which runs a program on the host"),
        advice: "the user must run this project",
    })
}

/// What the services that the command names, and those that they depend on, want for it.
pub async fn services(
    ctx: ProjectContext<'_>,
    exposure: ExposureCheck<'_>,
    plan: &mut PlanBuilder,
    wants: impl Fn(&Project, &str) -> Vec<AccessRequest>,
) -> Result<()> {
    let project = ctx.project().await?;
    for name in project.select(ctx.command.services(), true)? {
        let wants = wants(project, &name);
        plan.at_risk
            .extend(backup::dirs_at_risk(ctx.sandbox, &wants));
        for reach in reaches(exposure, &wants).await? {
            let span = ApprovalLifetime::Session(hash_key(&project.config));
            plan.findings
                .push(reach.by(Actor::Service(name.clone()), span));
        }
    }
    Ok(())
}

/// Compose takes the containers of every folder of the same name for the project's own.
pub async fn namesakes(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    // A project that is known only by its name was named on purpose.
    let Some(project) = ctx.project.get().filter(|it| !it.config.is_null()) else {
        return Ok(());
    };
    let (home, route) = (project.location(), ctx.command.route());
    let mut others: BTreeMap<PathBuf, Vec<&str>> = BTreeMap::new();
    let members = match route.creates() {
        true => ctx.engine.project_containers(&home.name).await?,
        false => Vec::new(),
    };
    let named = plan.containers.iter().filter(|_| !route.creates());
    let touched = named.map(|it| (it.name(), &it.config.labels));
    for (name, labels) in touched.chain(members.iter().map(|it| (it.name(), &it.labels))) {
        if let Some(folder) = labels.project_dir().filter(|folder| *folder != home.dir) {
            others.entry(folder).or_default().push(name);
        }
    }
    for (dir, names) in others {
        let other = OtherProject {
            name: home.name.clone(),
            dir: dir.display().to_string(),
            containers: truncate(&names.join(" "), 100),
        };
        if route.creates() {
            // Containers that stay keep their directory's label, and would otherwise ask at each `up`.
            let lifetime = ApprovalLifetime::Session(hash_key(&home.dir.to_string_lossy()));
            let escape = SandboxEscape::TakesOverOtherProject(other);
            plan.findings.push(escape.by(Actor::Command, lifetime));
            continue;
        }
        let escape = SandboxEscape::ActsOnOtherProject(other);
        match route {
            // An exec asks anyway for whatever could change something.
            Route::Run(_) => plan.notes.push(format!("it {escape}")),
            _ => plan.findings.push(escape.by_command()),
        }
    }
    Ok(())
}
