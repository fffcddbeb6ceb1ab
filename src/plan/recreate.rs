//! What `compose up` would delete on its way.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::removal::{add_containers, add_volume};
use super::{Act, Plan, Target, changed_files, exposure};
use crate::call::Call;
use crate::command::{Flags, Invocation, Route};
use crate::compose::{Project, replica_number};
use crate::engine::Query;
use crate::engine::cli::Ended;
use crate::engine::model::{Container, Summary, short_name};
use crate::error::{Error, Result};
use crate::json::Json;

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    let (project, command, flags) = (call.project().await?, call.command, &call.command.flags);
    let is_run = command.route() == Route::ComposeRun;
    let named = command.services();
    let mut services = project.select(named, !flags.has("no-deps"))?;
    services.retain(|name| !(is_run && name == command.operand(0)));
    let all = call.engine.project_containers(&project.name).await?;
    let mut existing = if services.is_empty() {
        Vec::new()
    } else {
        project.pick(&all, &Vec::from_iter(services))?
    };

    let replicas = existing.clone();
    let mut deleted: Vec<Summary> = existing
        .extract_if(.., |container| {
            is_surplus(project, command, container, &replicas)
        })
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
            if has_own_files(call, project, &container).await? {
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

/// Compose itself copies in some configs and secrets, and does so again for the replacement.
async fn has_own_files(call: &Call<'_>, project: &Project, container: &Container) -> Result<bool> {
    let service = project.service(container.config.labels.service().unwrap_or_default());
    let copied: Vec<PathBuf> = service["configs"]
        .items()
        .chain(service["secrets"].items())
        .map(|used| Path::new("/").join(used.get("target").unwrap_or(&used["source"]).text()))
        .collect();
    let files = changed_files(call.engine, container).await?;
    Ok(files.iter().any(|file| !copied.contains(&file.into())))
}

/// A replica beyond the number that its service is to have.
fn is_surplus(
    project: &Project,
    command: &Invocation,
    container: &Summary,
    all: &[Summary],
) -> bool {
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
    let earlier = all.iter().filter(|other| {
        other.labels.service() == Some(name) && replica_number(other) < replica_number(container)
    });
    earlier.count() >= usize::try_from(wanted).unwrap_or(0)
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
    let mut open: BTreeSet<String> = existing
        .iter()
        .filter_map(|container| Some(container.labels.service()?.to_owned()))
        .collect();
    let mut doomed: BTreeSet<String> = open
        .iter()
        .filter(|name| may_get_new_image(project, flags, name))
        .cloned()
        .collect();
    // A dry run can stumble over a container that it only pretends to make. Then the rest go again.
    loop {
        add_sharers(project, &mut doomed);
        open.retain(|name| !doomed.contains(name));
        if open.is_empty() {
            break;
        }
        let (words, is_complete) = rehearse(call, project, &open).await?;
        let named = existing
            .iter()
            .filter(|container| words.contains(container.name()));
        let known = doomed.len();
        doomed.extend(named.filter_map(|container| Some(container.labels.service()?.to_owned())));
        if is_complete {
            break;
        } else if doomed.len() == known {
            return Ok(existing);
        }
    }
    existing.retain(|container| {
        container
            .labels
            .service()
            .is_some_and(|name| doomed.contains(name))
    });
    Ok(existing)
}

/// Whether the service's image is built or pulled anew, for this service or another.
fn may_get_new_image(project: &Project, flags: &Flags, name: &str) -> bool {
    let mut users = project
        .services()
        .filter(|(other, _)| project.image(other) == project.image(name));
    users.any(|(_, service)| {
        let policy = flags
            .value("pull")
            .filter(|policy| *policy != "policy")
            .or(service["pull_policy"].as_str())
            .unwrap_or("missing");
        flags.has("build") && service.get("build").is_some()
            || !matches!(policy, "missing" | "if_not_present" | "never")
    })
}

/// A service that uses another's namespaces or volumes is replaced along with it.
fn add_sharers(project: &Project, doomed: &mut BTreeSet<String>) {
    let shares = |service: &Value, doomed: &BTreeSet<String>| {
        let modes = ["network_mode", "pid", "ipc"]
            .into_iter()
            .filter_map(|key| service[key].as_str()?.strip_prefix("service:"));
        let volumes = service["volumes_from"]
            .items()
            .filter_map(|source| source.as_str()?.split(':').next());
        modes.chain(volumes).any(|other| doomed.contains(other))
    };
    while let Some((name, _)) = project
        .services()
        .find(|(name, service)| !doomed.contains(*name) && shares(service, doomed))
    {
        doomed.insert(name.clone());
    }
}

/// The words of the lines in which a dry run replaces or removes something, and whether it got to its end.
async fn rehearse(
    call: &Call<'_>,
    project: &Project,
    services: &BTreeSet<String>,
) -> Result<(BTreeSet<String>, bool)> {
    let words = [
        "docker-compose",
        "up",
        "--no-start",
        "--no-build",
        "--no-deps",
        "--pull=never",
    ];
    let scales = call
        .command
        .flags
        .values("scale")
        .filter(|scale| {
            scale
                .split_once('=')
                .is_some_and(|(name, _)| services.contains(name))
        })
        .map(|scale| format!("--scale={scale}"));
    let argv: Vec<String> = words.map(String::from).into_iter().chain(scales).collect();
    let mut rehearsal = Invocation::parse(&argv).map_err(Error::Failed)?;
    rehearsal.compose = call.command.compose.clone();
    rehearsal.compose.switch("dry-run", true);
    rehearsal.operands = services.iter().cloned().collect();
    let mut named = BTreeSet::new();
    let mut take = |_, line: &str| {
        // Scaling down takes an outdated replica first, whatever its number.
        if line.contains("Recreate") || line.contains("Remov") {
            named.extend(line.split_whitespace().map(str::to_owned));
        }
        ControlFlow::Continue(())
    };
    let ended = call
        .engine
        .read_with_cli(&project.cli(&rehearsal), &mut take)
        .await?;
    Ok((named, ended == Ended::Exited(0)))
}
