//! The ways out of the sandbox that a compose project's files take.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::exposure::reaches;
use super::{Plan, Recall, key};
use crate::access::{Access, HOOKS, Reach, build_wants, command_wants, hook_wants, service_wants};
use crate::base::{Error, Result, cut};
use crate::call::Call;
use crate::gate::policy::Decision;
use crate::syntax::{Lifecycle, Route};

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
                hook_wants(service, &HOOKS)
            }
            _ => Vec::new(),
        };
        if matches!(route, Route::ComposeUp | Route::ComposeRun | Route::Build) {
            wants.extend(build_wants(&project.config, service));
        }
        for reach in reaches(call, &wants).await? {
            keep(plan, &format!("service {name}"), &reach);
            plan.granted.push(reach.what);
        }
    }
    Ok(())
}

/// Compose takes the containers of every folder of the same name for the project's own.
pub async fn namesakes(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    // A project that is known only by its name was named on purpose.
    let Some(project) = call.project.get().filter(|it| !it.config.is_null()) else {
        return Ok(());
    };
    let (home, route) = (project.home(), call.command.route());
    let mut others: BTreeMap<PathBuf, Vec<&str>> = BTreeMap::new();
    let members = match route.creates() {
        true => call.engine.project_containers(&home.name).await?,
        false => Vec::new(),
    };
    let named = plan.containers.iter().filter(|_| !route.creates());
    let touched = named.map(|it| (it.name(), &it.config.labels));
    for (name, labels) in touched.chain(members.iter().map(|it| (it.name(), &it.labels))) {
        if let Some(folder) = labels.folder().filter(|folder| *folder != home.folder) {
            others.entry(folder).or_default().push(name);
        }
    }
    let reasons: Vec<String> = others
        .iter()
        .map(|(folder, names)| {
            let verb = if route.creates() {
                "takes over"
            } else {
                "acts on"
            };
            let names = cut(&names.join(" "), 100);
            format!(
                "it {verb} the project {} in {}: {names}",
                home.name,
                folder.display()
            )
        })
        .collect();
    for reason in reasons {
        let decision = Decision::detail(call.policy.access(Access::ExistingVolumes), reason);
        match route {
            // Exec asks for whatever could change anything.
            Route::Exec => plan.remarks.push(decision.reason),
            // Containers that are kept keep their folder's label, and would ask at each `up`.
            _ if route.creates() => {
                let folder = home.folder.to_string_lossy();
                let key = key(call, &["namesake", &folder, &decision.reason]);
                plan.add(decision, key, Recall::Kept)
            }
            _ => plan.add_once(call, decision, Recall::Once),
        }
    }
    Ok(())
}
