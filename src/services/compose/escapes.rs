//! Finds the sandbox escapes of a compose command: in the files that compose reads, in the services
//! that it runs, and in the containers of another project with the same name.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::ProjectContext;
use crate::base::{Obstacle, Result, hash_key, truncate};
use crate::effect::{
    AccessRequest, Actor, ApprovalLifetime, OtherProject, PlanBuilder, SandboxEscape,
    compose_file_requests,
};
use crate::engine::Project;
use crate::model::Labels;
use crate::services::backup;
use crate::services::exposure::{ExposureCheck, find_escapes};
use crate::syntax::{Invocation, Route};

const MAX_CONTAINER_LIST_BYTES: usize = 100;

/// Adds to the plan the escapes of reading the project's files.
///
/// For a removal, and for a verb that uses only names, only the files on the command line count.
pub async fn files(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let project = ctx.project().await?;
    let lifetime = until_config_changes(project);

    let route = ctx.command.route();
    let all_files_count = !uses_only_names(route) && !route.is_removal();
    let on_command_line: Vec<SandboxEscape> = compose_file_requests(ctx.command)
        .filter_map(|request| ctx.sandbox.check(&request))
        .collect();

    for escape in &project.escapes {
        if all_files_count || on_command_line.contains(escape) {
            let finding = escape.clone().by(Actor::Command, lifetime.clone());
            plan.findings.push(finding);
        }
    }
    Ok(())
}

/// An approval for a project lasts for the session, or until the resolved configuration changes.
fn until_config_changes(project: &Project) -> ApprovalLifetime {
    ApprovalLifetime::Session(hash_key(&project.config))
}

/// These verbs use only the names of the project and its services, so they cannot reveal what
/// compose has read.
fn uses_only_names(route: Route) -> bool {
    matches!(
        route,
        Route::View(_) | Route::Logs(_) | Route::Run(_) | Route::Modify(_)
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

/// Adds to the plan the escapes of the command's services and their dependencies, and the
/// directories that they put at risk.
///
/// `requests_of` returns the access that one service needs for this command.
pub async fn services(
    ctx: ProjectContext<'_>,
    exposure: ExposureCheck<'_>,
    plan: &mut PlanBuilder,
    requests_of: impl Fn(&Project, &str) -> Vec<AccessRequest>,
) -> Result<()> {
    let project = ctx.project().await?;
    for service in project.select(ctx.command.services(), true)? {
        let requests = requests_of(project, &service);
        plan.at_risk
            .extend(backup::dirs_at_risk(ctx.sandbox, &requests));

        for escape in find_escapes(exposure, &requests).await? {
            let actor = Actor::Service(service.clone());
            let lifetime = until_config_changes(project);
            plan.findings.push(escape.by(actor, lifetime));
        }
    }
    Ok(())
}

/// Adds to the plan the containers that it affects and that came from another directory.
///
/// Compose finds a project's containers by the project's name, which by default is that of its
/// directory. So it also acts on those of any other directory with the same name.
pub async fn same_name_projects(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    // A project that is known only by its name was selected by that name on purpose.
    let Some(project) = ctx.project.get().filter(|found| !found.config.is_null()) else {
        return Ok(());
    };
    let location = project.location();
    let route = ctx.command.route();

    let mut names_by_dir: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
    let mut add_if_foreign = |name: &str, labels: &Labels| {
        if let Some(dir) = labels.project_dir().filter(|dir| *dir != location.dir) {
            names_by_dir.entry(dir).or_default().push(name.into());
        }
    };
    if route.creates() {
        for container in ctx.engine.project_containers(&location.name).await? {
            add_if_foreign(container.name(), &container.labels);
        }
    } else {
        for container in &plan.containers {
            add_if_foreign(container.name(), &container.config.labels);
        }
    }

    for (dir, names) in names_by_dir {
        let other = OtherProject {
            name: location.name.clone(),
            dir: dir.display().to_string(),
            containers: truncate(&names.join(" "), MAX_CONTAINER_LIST_BYTES),
        };
        if route.creates() {
            // Containers that are not recreated keep the other directory's label. Without a lasting
            // approval, each `up` would ask again.
            let lifetime = ApprovalLifetime::Session(hash_key(&location.dir.to_string_lossy()));
            let escape = SandboxEscape::TakesOverOtherProject(other);
            plan.findings.push(escape.by(Actor::Command, lifetime));
            continue;
        }

        let escape = SandboxEscape::ActsOnOtherProject(other);
        match route {
            // An exec needs approval anyway if it could change something.
            Route::Run(_) => plan.notes.push(format!("it {escape}")),
            _ => plan.findings.push(escape.by_command()),
        }
    }
    Ok(())
}
