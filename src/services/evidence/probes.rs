//! Probes a container's sockets, disks, processes and networks.
//!
//! If the container runs on this machine's kernel, its sockets and disks are read from `/proc`.
//! Otherwise `cat` or `df` is run inside it, provided that the policy allows that without approval.

use serde_json::Value;

use super::{EvidenceCollector, ignore_failure};
use crate::base::{Json, Result};
use crate::diagnosis::{ContainerEvidence, ContainerProcess, FollowUpProbes, Sockets};
use crate::effect::{Effect, Plan, PlanBuilder, Probe, ProgramRun};
use crate::engine::Query;
use crate::engine::kernel::{ContainerProcesses, Disk, deleted_mounts};
use crate::model::Container;
use crate::program::ExecRisk;
use crate::services::exposure;
use crate::syntax::{Invocation, RunVerb};

const PRINT_KERNEL_TABLES: &[&str] = &[
    "cat",
    "/proc/net/tcp",
    "/proc/net/tcp6",
    "/proc/self/mountinfo",
];
const PRINT_FREE_SPACE: &[&str] = &["df", "-Pk"];
// The runtime needs this much headroom within a container's limits to start a program there.
const EXEC_MEMORY_BYTES: u64 = 24 << 20;
const EXEC_THREADS: u64 = 10;

/// What a program printed in a container, or the reason why it was not run.
type ExecOutput = std::result::Result<String, &'static str>;

/// What the probes add to the fields of the same names in [`ContainerEvidence`].
#[derive(Default)]
pub struct ProbeResults {
    sockets: Option<Sockets>,
    disks: Vec<Disk>,
    processes: Vec<ContainerProcess>,
    internal_networks: Vec<String>,
    stale_mounts: Vec<String>,
    unchecked: Vec<String>,
}

impl ProbeResults {
    pub fn add_to(self, container: &mut ContainerEvidence) {
        if container.sockets.is_none() {
            container.sockets = self.sockets;
        }
        container.disks = self.disks;
        container.processes = self.processes;
        container.internal_networks = self.internal_networks;
        container.stale_mounts.extend(self.stale_mounts);
        container.unchecked.extend(self.unchecked);
    }
}

/// Reads a container's sockets from this machine's `/proc`.
///
/// Returns `None` on the host's network, where the tables list every program of the machine.
pub fn read_local_sockets(
    container: &ContainerEvidence,
    processes: &ContainerProcesses,
) -> Option<Sockets> {
    if container.uses_host_network() {
        return None;
    }
    Sockets::parse(&processes.socket_tables()?)
}

impl EvidenceCollector<'_> {
    /// Returns a container's TCP sockets, or `None` if there is no way to read them.
    pub async fn sockets(self, container: Container) -> Result<Option<Sockets>> {
        let local_processes = self.find_local_processes().await?;
        let container = self.initial_evidence(container, false, &local_processes);
        let results = self
            .run_probes(&container, FollowUpProbes::default(), true, None)
            .await?;
        Ok(results.sockets.or(container.sockets))
    }

    /// `local_processes` is `None` unless the container runs on this machine's kernel.
    pub(super) async fn run_probes(
        self,
        container: &ContainerEvidence,
        wanted: FollowUpProbes,
        needs_sockets: bool,
        local_processes: Option<&ContainerProcesses>,
    ) -> Result<ProbeResults> {
        let mut results = ProbeResults::default();
        if wanted.needs_networks {
            results.internal_networks = self.find_internal_networks(&container.inspect).await?;
        }
        if !container.is_up() {
            return Ok(results);
        }
        if needs_sockets && container.sockets.is_none() && !container.uses_host_network() {
            self.probe_kernel_tables(container, &mut results).await?;
        }
        if wanted.needs_disks {
            self.probe_disks(container, local_processes, &mut results)
                .await?;
        }
        if wanted.needs_processes {
            results.processes = self.list_processes(&container.inspect.id).await?;
        }
        Ok(results)
    }

    async fn find_internal_networks(self, container: &Container) -> Result<Vec<String>> {
        let mut internal = Vec::new();
        for name in container.network_settings.networks.keys() {
            let network = ignore_failure(self.engine.network_if_any(name).await)?.flatten();
            if let Some(network) = network
                && network.internal
            {
                internal.push(network.name);
            }
        }
        Ok(internal)
    }

    /// Reads the socket tables and the mount table with one exec.
    async fn probe_kernel_tables(
        self,
        container: &ContainerEvidence,
        results: &mut ProbeResults,
    ) -> Result<()> {
        let output = self.exec_probe(container, PRINT_KERNEL_TABLES).await?;
        results.stale_mounts = deleted_mounts(output.as_deref().unwrap_or_default());
        match output.and_then(|tables| Sockets::parse(&tables).ok_or("it has no cat")) {
            Ok(sockets) => results.sockets = Some(sockets),
            Err(reason) => results.unchecked.push(format!("ports, since {reason}")),
        }
        Ok(())
    }

    /// Measures the container's mounts and its root file system.
    async fn probe_disks(
        self,
        container: &ContainerEvidence,
        local_processes: Option<&ContainerProcesses>,
        results: &mut ProbeResults,
    ) -> Result<()> {
        let mut mount_points: Vec<&str> = container.memory_mounts().collect();
        mount_points.extend(
            container
                .mounts()
                .iter()
                .map(|mount| mount.destination.as_str()),
        );
        mount_points.push("/");
        if let Some(processes) = local_processes {
            results.disks = mount_points
                .iter()
                .filter_map(|mount_point| processes.disk(mount_point))
                .collect();
        }
        if !results.disks.is_empty() {
            return Ok(());
        }
        match self.exec_probe(container, PRINT_FREE_SPACE).await? {
            Ok(table) => {
                let disks = Disk::from_df(&table).into_iter();
                results.disks = disks
                    .filter(|disk| mount_points.contains(&disk.mount.as_str()))
                    .collect();
            }
            Err(reason) => results
                .unchecked
                .push(format!("free space, since {reason}")),
        }
        Ok(())
    }

    async fn list_processes(self, id: &str) -> Result<Vec<ContainerProcess>> {
        let query = Query::default().with("ps_args", "-eo pid,uid,gid,etimes");
        let path = query.append_to(&format!("/containers/{id}/top"));
        let top = ignore_failure(self.engine.json(&path).await)?.unwrap_or_default();
        let parse_row = |row: &Value| {
            Some(ContainerProcess {
                uid: row[1].text().parse().ok()?,
                gid: row[2].text().parse().ok()?,
                age_seconds: row[3].text().parse().ok()?,
            })
        };
        Ok(top["Processes"].items().filter_map(parse_row).collect())
    }

    /// Runs a read-only program in the container, if that is safe and needs no approval.
    async fn exec_probe(
        self,
        container: &ContainerEvidence,
        argv: &'static [&'static str],
    ) -> Result<ExecOutput> {
        if is_too_close_to_limit(container) {
            return Ok(Err("one more process could push it over a limit"));
        }
        let plan = self.plan_exec(&container.inspect, argv).await?;
        let probe = Probe {
            container: container.inspect.id.clone(),
            argv,
        };
        let Some(cleared) = self.gate.clear_probe(plan, probe, &self.gate_context) else {
            return Ok(Err("an exec there needs the user's approval"));
        };
        let output = self.engine.probe(cleared).await;
        Ok(output.map_err(|_| "no program could be run there"))
    }

    /// Plans the probe as a `docker exec`, so that the gate judges it like one.
    async fn plan_exec(self, container: &Container, argv: &[&str]) -> Result<Plan> {
        let mut command = Invocation::new(RunVerb::Exec);
        command.operands = vec![container.id.clone()];
        command
            .operands
            .extend(argv.iter().map(|argument| argument.to_string()));
        let run = ProgramRun {
            program: command.operand(1).into(),
            risk: ExecRisk::ReadOnly,
            is_plain: true,
            container: Some(container.name().into()),
        };
        let mut plan = PlanBuilder::with_finding(Effect::RunsProgram(run));
        plan.containers.push(container.clone());
        plan.scope = Some(self.command.approval_scope(container));
        let check = exposure::ExposureCheck {
            engine: self.engine,
            sandbox: self.sandbox,
            policy: &self.gate.policy,
            created: self.command.created,
        };
        exposure::check_containers(check, &[], &mut plan).await?;
        Ok(plan.build(Some(&command), self.sandbox))
    }
}

/// Whether an exec could push the container over its limit on memory or processes.
fn is_too_close_to_limit(container: &ContainerEvidence) -> bool {
    let usage = &container.usage;
    let memory_limit = container.host_config().memory;
    let lacks_memory = memory_limit > 0 && usage.memory + EXEC_MEMORY_BYTES > memory_limit;
    let lacks_threads = container
        .pids_limit()
        .is_some_and(|limit| usage.processes + EXEC_THREADS > limit);
    lacks_memory || lacks_threads
}
