//! Collects the evidence that `diagnosis` works on. It only reads, and never prompts the user.
//!
//! There are three passes. This module inspects the containers. `first_pass` adds what is cheap to
//! get for all of them: logs, events, images and resource usage. From that, the rules decide which
//! containers are in trouble and what else they need, and `follow_up` collects it.

mod drift;
mod events;
mod files;
mod first_pass;
mod follow_up;
mod log;
mod probes;
mod sources;

use std::collections::HashMap;

use jiff::Timestamp;

pub use events::EVENTS_TIMEOUT;
pub use log::read_log;

use super::compose::ProjectContext;
use crate::base::{Error, Json, Result, run_blocking};
use crate::diagnosis::{ContainerEvidence, Evidence, OpenFiles, ReportScope, Variable, report};
use crate::effect::Sandbox;
use crate::engine::kernel::{ContainerProcesses, deleted_mounts, processes_by_container};
use crate::engine::{Engine, Query};
use crate::gate::{Gate, GateContext};
use crate::model::{Container, ContainerSummary, is_built_in_network};
use crate::render::diagnosis::failed_health_check;

/// This many unrelated running containers are inspected too, for their names and ports.
const MAX_UNRELATED_CONTAINERS: usize = 50;

/// What is needed to collect evidence. The gate decides whether logs may be read and probes run.
#[derive(Clone, Copy)]
pub struct EvidenceCollector<'a> {
    pub engine: &'a Engine,
    pub gate: &'a Gate,
    pub sandbox: Sandbox<'a>,
    pub gate_context: GateContext<'a>,
    /// The command that asks for the evidence.
    pub command: ProjectContext<'a>,
}

/// The processes of the containers that run on this machine's kernel, by container ID.
type LocalProcesses = HashMap<String, ContainerProcesses>;

impl EvidenceCollector<'_> {
    /// Returns the report on containers that are known to have failed.
    pub async fn diagnose(self, ids: &[&str]) -> Result<Vec<String>> {
        let all = self.engine.containers(&Query::all()).await?;
        let evidence = Box::pin(self.examine(&all, Some(ids))).await?;
        Ok(report(&evidence, ReportScope::Failed(ids), true))
    }

    /// Collects the evidence on the containers with these IDs, and on those related to them.
    ///
    /// `all` is the engine's list of containers. If `ids` is `None`, all of them are examined.
    pub async fn examine(self, all: &[ContainerSummary], ids: Option<&[&str]>) -> Result<Evidence> {
        let engine = self.engine;
        let (related, mut unrelated) = partition_related(all, ids);
        unrelated.retain(|container| container.is_running());
        unrelated.truncate(MAX_UNRELATED_CONTAINERS);
        let (info, related, unrelated, local_processes) = tokio::try_join!(
            engine.json("/info"),
            engine.inspect_containers(related),
            engine.inspect_containers(unrelated),
            self.find_local_processes()
        )?;
        // The report may quote any of these containers, so the masker must know all their secrets.
        for container in related.iter().chain(&unrelated) {
            engine.learn_variables(&container.config.env);
        }

        let now = info["SystemTime"]
            .text()
            .parse()
            .unwrap_or_else(|_| Timestamp::now());
        let mut containers = Vec::new();
        for container in related {
            containers.push(self.initial_evidence(container, true, &local_processes));
        }
        for container in unrelated {
            containers.push(self.initial_evidence(container, false, &local_processes));
        }
        let mut evidence = Evidence::new(containers, now, info["Architecture"].text());

        let has_cgroups = info["CgroupDriver"] != "none";
        Box::pin(self.run_first_pass(&mut evidence, all, has_cgroups)).await?;
        Box::pin(self.run_follow_up(&mut evidence, &local_processes)).await?;
        Ok(evidence)
    }

    async fn find_local_processes(self) -> Result<LocalProcesses> {
        if !self.sandbox.is_this_machine {
            return Ok(LocalProcesses::new());
        }
        run_blocking(processes_by_container).await
    }

    /// Returns the evidence that needs no further request to the engine.
    fn initial_evidence(
        self,
        inspect: Container,
        is_examined: bool,
        local_processes: &LocalProcesses,
    ) -> ContainerEvidence {
        let masker = self.engine.masker();
        let masked_variable = |entry: &String| {
            let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
            let value = if value.is_empty() {
                String::new()
            } else {
                masker.pair(name, value).into()
            };
            Variable {
                name: name.into(),
                value,
            }
        };
        let (health_check, health_check_output) = failed_health_check(&inspect, &masker).unzip();
        let mut container = ContainerEvidence {
            is_examined,
            variables: inspect.config.env.iter().map(masked_variable).collect(),
            argv: masker.argv(&inspect.config.argv()),
            health_check: health_check.unwrap_or_default(),
            health_check_output,
            inspect,
            ..ContainerEvidence::default()
        };
        if self.sandbox.is_this_machine {
            container.bind_sources = files::read_bind_sources(&container.inspect);
        }

        if container.is_up()
            && let Some(processes) = local_processes.get(&container.inspect.id)
        {
            container.sockets = probes::read_local_sockets(&container, processes);
            if is_examined {
                let open_files = processes.open_files();
                container.usage.open_files =
                    open_files.map(|(count, limit)| OpenFiles { count, limit });
                container.stale_mounts =
                    deleted_mounts(&processes.mount_table().unwrap_or_default());
            }
        }
        container
    }
}

/// Splits `all` into the containers that are related to those with these IDs, and the rest.
fn partition_related<'a>(
    all: &'a [ContainerSummary],
    ids: Option<&[&str]>,
) -> (Vec<&'a ContainerSummary>, Vec<&'a ContainerSummary>) {
    let Some(ids) = ids else {
        return (all.iter().collect(), Vec::new());
    };
    let requested: Vec<&ContainerSummary> = all
        .iter()
        .filter(|container| ids.contains(&container.id.as_str()))
        .collect();
    all.iter().partition(|other| {
        requested
            .iter()
            .any(|container| is_related(container, other))
    })
}

/// Whether `other` is `container` itself, shares its project or a user-defined network, or owns
/// the network namespace that `container` has joined.
fn is_related(container: &ContainerSummary, other: &ContainerSummary) -> bool {
    let project = container.labels.project();
    let shares_project = project.is_some() && project == other.labels.project();
    let mut networks = container.network_settings.networks.keys();
    let shares_network = networks.any(|network| {
        !is_built_in_network(network) && other.network_settings.networks.contains_key(network)
    });
    let namespace_owner = container
        .host_config
        .network_mode
        .strip_prefix("container:");
    let has_joined_other =
        namespace_owner.is_some_and(|owner| owner == other.id || owner == other.name());
    container.id == other.id || shares_project || shares_network || has_joined_other
}

/// Turns a failed request into `None`, since the rest of the evidence is still worth reporting.
/// Fails only if the engine is unreachable.
fn ignore_failure<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error @ Error::Unreachable(_)) => Err(error),
        result => Ok(result.ok()),
    }
}
