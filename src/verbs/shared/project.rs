//! The ways out of the sandbox that a compose project's files take.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::exposure::reaches;
use super::{Call, keep};
use crate::base::{Error, Result, cut, is_descriptor_folder, key};
use crate::effect::{Access, Effect, Plan, Reach, Span, Want, context_want};
use crate::engine::Project;
use crate::syntax::{Flag, Invocation, Route};

/// What the flags between `compose` and its verb read.
pub fn source_wants(command: &Invocation) -> impl Iterator<Item = Want> {
    let flags = command.compose.texts();
    flags.filter_map(|(flag, value)| match flag {
        Flag::File => context_want(value),
        // Each file that compose reads from there is judged by itself.
        Flag::ProjectDirectory if is_descriptor_folder(value.as_ref()) => None,
        Flag::EnvFile | Flag::ProjectDirectory => Some(Want::Read(value.into())),
        _ => None,
    })
}

/// What reading the project's files takes. A yes holds until the resolved configuration changes.
pub async fn files(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (project, route) = (call.project().await?, call.command.route());
    let span = Span::Kept(key(&project.config));
    // These use only the names of the project and its services, so what they read cannot show.
    let only_names = matches!(
        route,
        Route::Look(_) | Route::Logs(_) | Route::Run(_) | Route::Adjust(_)
    );
    let typed = Vec::from_iter(source_wants(call.command).filter_map(|it| call.site.judge(&it)));
    let counts = |reach: &&Reach| !(only_names || route.is_removal()) || typed.contains(reach);
    for reach in project.reaches.iter().filter(counts).cloned() {
        (plan.effects).push(reach.by("it", span.clone()));
    }
    let has_provider = |service: &Value| service.get("provider").is_some();
    match project
        .services()
        .find(|(_, service)| has_provider(service))
    {
        Some((name, _)) if !only_names && !route.is_read() && call.shim.is_some() => {
            let cause = format!("service {name} has a provider, which runs a program on the host");
            plan.effects.push(Effect::Unknown(cause));
            Ok(())
        }
        Some((name, _)) if !only_names && !route.is_read() => Err(Error::Denied(format!(
            "service {name} has a provider, which runs a program on the host; the user must run this project"
        ))),
        _ => Ok(()),
    }
}

/// What the services that the command names, and those that they depend on, want for it.
pub async fn services(
    call: &Call<'_>,
    plan: &mut Plan,
    wants: impl Fn(&Project, &str) -> Vec<Want>,
) -> Result<()> {
    let project = call.project().await?;
    for name in project.select(call.command.services(), true)? {
        let wants = wants(project, &name);
        plan.stakes.extend(keep::folders(call, &wants));
        for reach in reaches(call, &wants).await? {
            let span = Span::Kept(key(&project.config));
            plan.effects
                .push(reach.by(&format!("service {name}"), span));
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
    let (verb, span) = match route.creates() {
        // Containers that are kept keep their folder's label, and would ask at each `up`.
        true => (
            "takes over",
            Span::Kept(key(&home.folder.to_string_lossy())),
        ),
        false => ("acts on", Span::Step),
    };
    for (folder, names) in others {
        let (folder, names) = (folder.display(), cut(&names.join(" "), 100));
        let what = format!("{verb} the project {} in {folder}: {names}", home.name);
        match route {
            // Exec asks for whatever could change anything.
            Route::Run(_) => plan.remarks.push(format!("it {what}")),
            _ => (plan.effects).push(Access::ExistingVolumes.reach(what).by("it", span.clone())),
        }
    }
    Ok(())
}
