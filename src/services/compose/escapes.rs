//! The ways out of the sandbox that a compose project's files take.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::{Error, Result, hash_key, is_descriptor_dir, truncate};
use crate::effect::{
    Access, AccessRequest, ApprovalLifetime, Effect, Plan, SandboxEscape, context_request,
};
use crate::engine::Project;
use crate::services::backup;
use crate::services::exposure::reaches;
use crate::syntax::{Flag, Invocation, Route};
use crate::verbs::CommandContext;

/// What the flags between `compose` and its verb read.
pub fn source_wants(command: &Invocation) -> impl Iterator<Item = AccessRequest> {
    let flags = command.compose.texts();
    flags.filter_map(|(flag, value)| match flag {
        Flag::File => context_request(value),
        // Each file that compose reads from there is judged by itself.
        Flag::ProjectDirectory if is_descriptor_dir(value.as_ref()) => None,
        Flag::EnvFile | Flag::ProjectDirectory => Some(AccessRequest::Read(value.into())),
        _ => None,
    })
}

/// What reading the project's files takes. A yes holds until the resolved configuration changes.
pub async fn files(ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<()> {
    let (project, route) = (ctx.project().await?, ctx.command.route());
    let span = ApprovalLifetime::Session(hash_key(&project.config));
    // These use only the names of the project and its services, so what they read cannot show.
    let only_names = matches!(
        route,
        Route::Look(_) | Route::Logs(_) | Route::Run(_) | Route::Adjust(_)
    );
    let typed = Vec::from_iter(source_wants(ctx.command).filter_map(|it| ctx.sandbox.check(&it)));
    let counts =
        |reach: &&SandboxEscape| !(only_names || route.is_removal()) || typed.contains(reach);
    for reach in project.escapes.iter().filter(counts).cloned() {
        (plan.effects).push(reach.by("it", span.clone()));
    }
    let has_provider = |service: &Value| service.get("provider").is_some();
    match project
        .services()
        .find(|(_, service)| has_provider(service))
    {
        Some((name, _)) if !only_names && !route.is_read() && ctx.shim.is_some() => {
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
    ctx: &CommandContext<'_>,
    plan: &mut Plan,
    wants: impl Fn(&Project, &str) -> Vec<AccessRequest>,
) -> Result<()> {
    let project = ctx.project().await?;
    for name in project.select(ctx.command.services(), true)? {
        let wants = wants(project, &name);
        plan.at_risk.extend(backup::dirs_at_risk(ctx, &wants));
        for reach in reaches(ctx, &wants).await? {
            let span = ApprovalLifetime::Session(hash_key(&project.config));
            plan.effects
                .push(reach.by(&format!("service {name}"), span));
        }
    }
    Ok(())
}

/// Compose takes the containers of every folder of the same name for the project's own.
pub async fn namesakes(ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<()> {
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
    let (verb, span) = match route.creates() {
        // Containers that are kept keep their folder's label, and would ask at each `up`.
        true => (
            "takes over",
            ApprovalLifetime::Session(hash_key(&home.dir.to_string_lossy())),
        ),
        false => ("acts on", ApprovalLifetime::Step),
    };
    for (folder, names) in others {
        let (folder, names) = (folder.display(), truncate(&names.join(" "), 100));
        let what = format!("{verb} the project {} in {folder}: {names}", home.name);
        match route {
            // Exec asks for whatever could change anything.
            Route::Run(_) => plan.notes.push(format!("it {what}")),
            _ => (plan.effects).push(Access::ExistingVolumes.reach(what).by("it", span.clone())),
        }
    }
    Ok(())
}
