//! A container's sockets, disks and processes: from this machine's kernel where it runs here, and else
//! with a program of its own, if the policy lets that run unasked.

use super::{EvidenceCollector, optional};
use crate::base::{Json, Result};
use crate::diagnosis::{
    ContainerEvidence, ContainerProcess, FollowUpProbes, ResourceUsage, Sockets,
};
use crate::effect::{ApprovalScope, Effect, PlanBuilder, Probe, ProgramRun};
use crate::engine::kernel::{Disk, Resident, severed_mounts};
use crate::engine::{Query, Usage};
use crate::model::Container;
use crate::program::ExecRisk;
use crate::services::exposure;
use crate::syntax::{Invocation, RunVerb};

const TABLES: &[&str] = &[
    "cat",
    "/proc/net/tcp",
    "/proc/net/tcp6",
    "/proc/self/mountinfo",
];
const DISKS: &[&str] = &["df", "-Pk"];
/// What the runtime needs of a container's limits to start a program there.
const EXEC_BYTES: u64 = 24 << 20;
const EXEC_THREADS: u64 = 10;

/// What a closer look adds to a dossier.
#[derive(Default)]
pub struct Inside {
    sockets: Option<Sockets>,
    disks: Vec<Disk>,
    processes: Vec<ContainerProcess>,
    closed_networks: Vec<String>,
    severed_mounts: Vec<String>,
    unchecked: Vec<String>,
}

impl Inside {
    pub fn add_to(mut self, dossier: &mut ContainerEvidence) {
        dossier.sockets = dossier.sockets.take().or(self.sockets);
        (dossier.disks, dossier.processes) = (self.disks, self.processes);
        dossier.closed_networks = self.closed_networks;
        dossier.severed_mounts.append(&mut self.severed_mounts);
        dossier.unchecked.append(&mut self.unchecked);
    }
}

/// On the host's network, the tables hold every program of the machine.
pub fn sockets_here(container: &Container, resident: &Resident) -> Option<Sockets> {
    Sockets::listed(
        &resident
            .socket_tables()
            .filter(|_| container.host_config.network_mode != "host")?,
    )
}

pub fn note_usage(
    strain: &mut ResourceUsage,
    Usage {
        cpu_percent,
        sample,
    }: &Usage,
) {
    let (throttling, memory) = (
        &sample["cpu_stats"]["throttling_data"],
        &sample["memory_stats"]["stats"],
    );
    strain.cpu_percent = *cpu_percent;
    strain.periods = throttling["periods"].number();
    strain.throttled_periods = throttling["throttled_periods"].number();
    // The two versions of cgroups name it differently.
    strain.memory = memory["anon"].number().max(memory["total_rss"].number());
    strain.processes = sample["pids_stats"]["current"].number();
}

impl EvidenceCollector<'_> {
    /// `None` when there is no way to look.
    pub async fn sockets(self, container: Container) -> Result<Option<Sockets>> {
        let dossier = self.dossier(container, false, &self.residents().await?);
        let seen = self
            .look_inside(&dossier, FollowUpProbes::default(), true, None)
            .await?;
        Ok(seen.sockets.or(dossier.sockets))
    }

    pub(super) async fn look_inside(
        self,
        dossier: &ContainerEvidence,
        wanted: FollowUpProbes,
        wants_ports: bool,
        resident: Option<&Resident>,
    ) -> Result<Inside> {
        let (mut seen, container) = (Inside::default(), &dossier.container);
        for name in container
            .network_settings
            .networks
            .keys()
            .filter(|_| wanted.networks)
        {
            let network = optional(self.engine.network_if_any(name).await)?.flatten();
            seen.closed_networks
                .extend(network.filter(|it| it.internal).map(|it| it.name));
        }
        if !dossier.is_up() {
            return Ok(seen);
        }
        if wants_ports && dossier.sockets.is_none() && container.host_config.network_mode != "host"
        {
            let listed = self.peek(dossier, TABLES).await?;
            seen.severed_mounts = severed_mounts(listed.as_deref().unwrap_or_default());
            match listed.and_then(|it| Sockets::listed(&it).ok_or("it has no cat")) {
                Ok(sockets) => seen.sockets = Some(sockets),
                Err(cause) => seen.unchecked.push(format!("ports, since {cause}")),
            }
        }
        if wanted.disks {
            let mounts = container.mounts.iter().map(|it| it.destination.as_str());
            let mounts = Vec::from_iter(dossier.memory_mounts().chain(mounts).chain(["/"]));
            seen.disks
                .extend(mounts.iter().filter_map(|it| resident?.disk(it)));
            if seen.disks.is_empty() {
                match self.peek(dossier, DISKS).await? {
                    Ok(table) => seen.disks.extend(
                        Disk::listed(&table)
                            .into_iter()
                            .filter(|it| mounts.contains(&it.mount.as_str())),
                    ),
                    Err(cause) => seen.unchecked.push(format!("free space, since {cause}")),
                }
            }
        }
        if wanted.processes {
            let query = Query::default().with("ps_args", "-eo pid,uid,gid,etimes");
            let top = optional(
                self.engine
                    .json(&query.on(&format!("/containers/{}/top", container.id)))
                    .await,
            )?;
            let process = |row: &serde_json::Value| {
                Some(ContainerProcess {
                    uid: row[1].text().parse().ok()?,
                    gid: row[2].text().parse().ok()?,
                    age_seconds: row[3].text().parse().ok()?,
                })
            };
            seen.processes.extend(
                top.unwrap_or_default()["Processes"]
                    .items()
                    .filter_map(process),
            );
        }
        Ok(seen)
    }

    /// What the program printed, or why it was not run.
    async fn peek(
        self,
        dossier: &ContainerEvidence,
        argv: &'static [&'static str],
    ) -> Result<std::result::Result<String, &'static str>> {
        let (container, strain) = (&dossier.container, &dossier.strain);
        let host = &container.host_config;
        let is_tight = host.memory > 0 && strain.memory + EXEC_BYTES > host.memory
            || u64::try_from(host.pids_limit)
                .is_ok_and(|it| it > 0 && strain.processes + EXEC_THREADS > it);
        if is_tight {
            return Ok(Err("one more process could push it over a limit"));
        }
        let mut command = Invocation::new(RunVerb::Exec);
        command.operands = [container.id.as_str()]
            .iter()
            .chain(argv)
            .map(|it| it.to_string())
            .collect();
        let visit = ProgramRun {
            program: command.operand(1).into(),
            risk: ExecRisk::ReadOnly,
            is_plain: true,
            container: Some(container.name().into()),
        };
        let mut plan = PlanBuilder::with_finding(Effect::RunsProgram(visit));
        plan.containers.push(container.clone());
        plan.scope = Some(ApprovalScope::container(
            &container.id,
            container.name(),
            false,
        ));
        if let Some((ctx, created)) = self.command {
            plan.scope = Some(ctx.approval_scope(container));
            let check = exposure::ExposureCheck {
                engine: self.engine,
                sandbox: self.sandbox,
                policy: &self.gate.policy,
                created,
            };
            exposure::stored(check, &[], &mut plan).await?;
        }
        let plan = plan.build(Some(&command), self.sandbox);
        let peek = Probe {
            container: container.id.clone(),
            argv,
        };
        Ok(
            match self.gate.clear_probe(plan, peek, &self.gate_context) {
                Some(peek) => self
                    .engine
                    .probe(peek)
                    .await
                    .map_err(|_| "no program could be run there"),
                None => Err("an exec there needs the user's approval"),
            },
        )
    }
}
