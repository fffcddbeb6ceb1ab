//! The ways out of the sandbox that a compose project's files take.

use std::path::Path;

use super::exposure::reaches;
use super::{Plan, Recall, key};
use crate::access::{
    Access, Reach, build_wants, command_wants, hook_wants, physical, service_wants,
};
use crate::call::Call;
use crate::command::{Lifecycle, Route};
use crate::error::{Error, Result};

/// A yes holds until the resolved configuration changes.
pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (project, command) = (call.project().await?, call.command);
    let config = project.config.to_string();
    let keep = |plan: &mut Plan, subject: &str, reach: &Reach| {
        let decision = call.policy.judge_reach(subject, reach);
        let key = key(call, &["compose", &config, &decision.reason]);
        plan.add(decision, key, Recall::Kept);
    };
    let route = command.route();
    // These use only the names of the project and its services, so what they read cannot show.
    let uses_names_only =
        matches!(route, Route::Show(_) | Route::Logs | Route::Exec) || route.is_removal();
    let typed: Vec<Reach> = command_wants(command, call.site.cwd)
        .iter()
        .filter_map(|want| call.site.judge(want))
        .collect();
    for reach in project
        .reaches
        .iter()
        .filter(|reach| !uses_names_only || typed.contains(reach))
    {
        keep(plan, "it", reach);
    }
    if route.is_read() || route == Route::Exec {
        return Ok(());
    }
    if let Some((name, _)) = project
        .services()
        .find(|(_, service)| service.get("provider").or(service.get("models")).is_some())
    {
        return Err(Error::Denied(format!(
            "service {name} has a provider, which runs a program on the host; the user must run this project"
        )));
    }
    if route.is_removal() {
        return Ok(());
    }
    let named = command.services();
    // With --no-deps, older versions of compose still build what a service depends on.
    let with_dependencies = project.select(named, true)?;
    let started = project.select(named, !command.flags.has("no-deps"))?;
    for name in &with_dependencies {
        let service = project.service(name);
        let mut wants = match route {
            Route::ComposeUp | Route::ComposeRun if started.contains(name) => {
                service_wants(&project.config, service)
            }
            Route::Switch(Lifecycle::Start | Lifecycle::Stop | Lifecycle::Restart) => {
                hook_wants(service)
            }
            _ => Vec::new(),
        };
        if matches!(route, Route::ComposeUp | Route::ComposeRun | Route::Build) {
            wants.extend(build_wants(&project.config, service));
        }
        for reach in reaches(call, &wants, Some(&project.name)).await? {
            keep(plan, &format!("service {name}"), &reach);
            plan.granted.push(reach.what);
        }
    }
    if route.creates() {
        let existing = call.engine.project_containers(&project.name).await?;
        let mut homes = existing
            .iter()
            .filter_map(|container| container.labels.compose("project.working_dir"));
        let is_elsewhere = |home: &&str| physical(Path::new(home)) != physical(&project.folder);
        if let Some(home) = homes.find(is_elsewhere) {
            let what = format!(
                "takes over the containers and volumes of the project {} in {home}",
                project.name
            );
            keep(
                plan,
                "it",
                &Reach {
                    access: Access::ExistingVolumes,
                    what,
                },
            );
        }
    }
    Ok(())
}
