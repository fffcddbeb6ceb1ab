//! What `compose up` would delete on its way.

use std::ops::ControlFlow;

use super::removal::{add_containers, add_volume};
use super::{Act, Plan, Target, changed_files, exposure};
use crate::call::Call;
use crate::command::{Invocation, Route};
use crate::compose::Project;
use crate::engine::Query;
use crate::engine::cli::Ended;
use crate::engine::model::{Summary, short_name};
use crate::error::{Error, Result};
use crate::json::Json;

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (project, command, flags) = (call.project().await?, call.command, &call.command.flags);
    let is_run = command.route() == Route::ComposeRun;
    let named = if is_run {
        command.operands.get(..1).unwrap_or_default()
    } else {
        &command.operands
    };
    let mut services = project.select(named, !flags.has("no-deps"))?;
    services.retain(|name| !(is_run && name == command.operand(0)));
    let all = call.engine.project_containers(&project.name).await?;
    let mut existing = if services.is_empty() {
        Vec::new()
    } else {
        project.pick(&all, &Vec::from_iter(services))?
    };

    let mut deleted: Vec<Summary> = existing
        .extract_if(.., |container| is_surplus(project, command, container))
        .collect();
    deleted.extend(
        all.into_iter()
            .filter(|container| flags.has("remove-orphans") && project.is_orphan(container)),
    );
    let deleted = call
        .engine
        .details(&deleted)
        .await?
        .into_iter()
        .map(|container| {
            (
                container.clone(),
                Target::container(&container, Act::Follows),
            )
        });
    add_containers(call, plan, deleted.collect(), false).await?;

    if flags.has("no-recreate") {
        plan.containers = call.engine.details(&existing).await?;
        exposure::stored(call, plan).await?;
    } else {
        for container in call
            .engine
            .details(&recreated(call, project, existing).await?)
            .await?
        {
            if call
                .policy
                .protects_container(container.name(), &container.config.labels)
            {
                return Err(Error::Denied(format!(
                    "it would recreate {}, which the policy protects",
                    container.name()
                )));
            }
            if !changed_files(call.engine, &container).await?.is_empty() {
                plan.add_target(
                    Target::container(&container, Act::Follows)
                        .with_fact("replaced by a new container"),
                );
            }
            let stranded = container
                .anonymous_volumes()
                .filter(|_| flags.has("renew-anon-volumes"));
            plan.remarks.extend(stranded.map(|name| {
                format!(
                    "{} gets an empty volume; its data is stranded in {}",
                    container.name(),
                    short_name(name)
                )
            }));
        }
    }
    if flags.has("yes") {
        let containers = call.engine.containers(&Query::all()).await?;
        for (_, declared) in project.config["volumes"]
            .entries()
            .filter(|(_, declared)| declared["external"] != true)
        {
            if let Some(volume) = call.engine.volume_if_any(&declared["name"].text()).await? {
                add_volume(call, plan, &volume, &containers, Act::Follows)?;
                plan.remarks.push(format!(
                    "with --yes, compose wipes {} if its settings have changed",
                    volume.name
                ));
            }
        }
    }
    Ok(())
}

/// A replica beyond the number that its service is to have.
fn is_surplus(project: &Project, command: &Invocation, container: &Summary) -> bool {
    let name = container.labels.service().unwrap_or_default();
    let service = project.service(name);
    let given = command
        .flags
        .values("scale")
        .filter_map(|scale| {
            scale
                .strip_prefix(name)?
                .strip_prefix('=')?
                .trim()
                .parse::<i64>()
                .ok()
        })
        .last();
    let wanted = given
        .or(service["scale"].as_i64())
        .or(service["deploy"]["replicas"].as_i64())
        .unwrap_or(1);
    container
        .labels
        .compose("container-number")
        .and_then(|number| number.parse().ok())
        .unwrap_or(1)
        > wanted
}

/// The containers that compose would replace, or might after a build or a pull.
async fn recreated(
    call: &Call<'_>,
    project: &Project,
    mut existing: Vec<Summary>,
) -> Result<Vec<Summary>> {
    let flags = &call.command.flags;
    if existing.is_empty()
        || [
            "force-recreate",
            "always-recreate-deps",
            "renew-anon-volumes",
            "yes",
        ]
        .iter()
        .any(|flag| flags.has(flag))
    {
        return Ok(existing);
    }
    let services: std::collections::BTreeSet<_> = existing
        .iter()
        .filter_map(|container| container.labels.service())
        .map(str::to_owned)
        .collect();
    let mut rehearsal = Invocation::parse(
        &[
            "docker-compose",
            "up",
            "--no-start",
            "--no-build",
            "--no-deps",
            "--pull=never",
        ]
        .map(String::from),
    )
    .map_err(Error::Failed)?;
    rehearsal.compose = call.command.compose.clone();
    rehearsal.compose.switch("dry-run", true);
    rehearsal.operands = services.into_iter().collect();
    let mut named = Vec::new();
    let mut take = |_, line: &str| {
        if line.contains("Recreate") || line.contains("Remov") {
            named.extend(line.split_whitespace().map(str::to_owned));
        }
        ControlFlow::Continue(())
    };
    let is_certain = call
        .engine
        .read_with_cli(&project.cli(&rehearsal), &mut take)
        .await?
        == Ended::Exited(0);
    existing.retain(|container| {
        let service = project.service(container.labels.service().unwrap_or_default());
        let policy = flags
            .value("pull")
            .filter(|policy| *policy != "policy")
            .or(service["pull_policy"].as_str())
            .unwrap_or("missing");
        let gets_new_image = flags.has("build") && service.get("build").is_some()
            || !matches!(policy, "missing" | "if_not_present" | "never");
        !is_certain || gets_new_image || named.iter().any(|word| word == container.name())
    });
    Ok(existing)
}
