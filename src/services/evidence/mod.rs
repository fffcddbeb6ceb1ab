//! Gathers the evidence on containers, by looking only. A first look at each decides what gets a closer one.

mod events;
mod files;
mod inside;
mod log;
mod project;
mod sources;

use std::collections::{BTreeSet, HashMap};

pub use events::EVENT_PATIENCE;
pub use log::read_log;

use super::compose::ProjectContext;
use super::inventory::CreatedObjects;
use crate::base::{Error, Json, Result, run_blocking};
use crate::diagnosis::{ContainerEvidence, Evidence, ReportScope, follow_up_probes, report};
use crate::effect::Sandbox;
use crate::engine::kernel::{Resident, residents, severed_mounts};
use crate::engine::{Engine, Query};
use crate::gate::{Gate, GateContext};
use crate::model::{Container, ContainerSummary, is_built_in_network};
use crate::render::container::has_problem;
use crate::render::diagnosis::failed_check;

/// So many containers that have nothing to do with those asked about are known by their names and ports.
const MAX_STRANGERS: usize = 50;
/// Beyond this many, a container in trouble gets no closer look.
const MAX_CLOSER: usize = 12;

/// Who looks, and by whose leave.
#[derive(Clone, Copy)]
pub struct EvidenceCollector<'a> {
    pub engine: &'a Engine,
    pub gate: &'a Gate,
    pub sandbox: Sandbox<'a>,
    pub gate_context: GateContext<'a>,
    /// The command that asks, and what its line has created. `None` for dockerize, whose container has no project.
    pub command: Option<(ProjectContext<'a>, &'a CreatedObjects)>,
}

type Residents = HashMap<String, Resident>;

impl<'a> EvidenceCollector<'a> {
    /// The diagnosis of containers that are known to have failed.
    pub async fn diagnose(self, ids: &[&str]) -> Result<Vec<String>> {
        let all = self.engine.containers(&Query::all()).await?;
        let inquest = Box::pin(self.examine(&all, Some(ids))).await?;
        Ok(report(&inquest, ReportScope::Failed(ids), true))
    }

    /// The evidence on the containers with these IDs and on those around them, or else on all.
    pub async fn examine(self, all: &[ContainerSummary], ids: Option<&[&str]>) -> Result<Evidence> {
        let engine = self.engine;
        let asked = Vec::from_iter(
            all.iter()
                .filter(|it| ids.is_some_and(|ids| ids.contains(&it.id.as_str()))),
        );
        let (near, far): (Vec<_>, Vec<_>) = all
            .iter()
            .partition(|it| ids.is_none() || asked.iter().any(|own| are_related(own, it)));
        let far = far
            .into_iter()
            .filter(|it| it.is_running())
            .take(MAX_STRANGERS);
        let (info, near, far, residents) = tokio::try_join!(
            engine.json("/info"),
            engine.inspect_containers(near),
            engine.inspect_containers(far),
            self.residents()
        )?;
        // What they hold may be shown, whatever the command was about.
        near.iter()
            .chain(&far)
            .for_each(|it| engine.learn_variables(&it.config.env));
        let now = info["SystemTime"]
            .text()
            .parse()
            .unwrap_or_else(|_| jiff::Timestamp::now());
        let examined = near
            .into_iter()
            .map(|it| (it, true))
            .chain(far.into_iter().map(|it| (it, false)));
        let dossiers = examined
            .map(|(container, is_examined)| self.dossier(container, is_examined, &residents));
        let mut inquest = Evidence::new(dossiers.collect(), now, info["Architecture"].text());
        // Without cgroups no limit holds, and the figures are the whole machine's.
        Box::pin(self.look_first(&mut inquest, all, info["CgroupDriver"] != "none")).await?;
        Box::pin(self.look_closer(&mut inquest, &residents)).await?;
        Ok(inquest)
    }

    async fn residents(self) -> Result<Residents> {
        match self.sandbox.is_this_machine {
            true => run_blocking(residents).await,
            false => Ok(Residents::new()),
        }
    }

    /// What needs no further request.
    fn dossier(
        self,
        container: Container,
        is_examined: bool,
        residents: &Residents,
    ) -> ContainerEvidence {
        let (masker, config) = (self.engine.masker(), &container.config);
        let pairs = config
            .env
            .iter()
            .map(|it| it.split_once('=').unwrap_or((it, "")));
        let masked = |(key, value): (&str, &str)| {
            (
                key.into(),
                if value.is_empty() {
                    String::new()
                } else {
                    masker.pair(key, value).into()
                },
            )
        };
        let (check, check_output) = failed_check(&container, &masker).unzip();
        let resident = residents
            .get(&container.id)
            .filter(|_| container.state.status == "running");
        let mut dossier = ContainerEvidence {
            is_examined,
            variables: pairs.map(masked).collect(),
            argv: masker.argv(&config.argv()),
            check: check.unwrap_or_default(),
            check_output,
            sources: files::sources(&container, self.sandbox),
            sockets: resident.and_then(|it| inside::sockets_here(&container, it)),
            container,
            ..ContainerEvidence::default()
        };
        if let Some(resident) = resident.filter(|_| is_examined) {
            dossier.strain.open_files = resident.open_files();
            dossier.severed_mounts = severed_mounts(&resident.mount_table().unwrap_or_default());
        }
        dossier
    }

    async fn look_first(
        self,
        inquest: &mut Evidence,
        all: &[ContainerSummary],
        has_cgroups: bool,
    ) -> Result<()> {
        let (engine, now) = (self.engine, inquest.now);
        let examined = || inquest.containers.iter().filter(|it| it.is_examined);
        // A job that ended well long ago has nothing to tell.
        let is_news = |it: &&ContainerEvidence| {
            let is_recent = now.duration_since(it.started()).as_hours() < 24;
            it.container.state.running || is_recent || has_problem(&it.container, now.as_second())
        };
        let logs = engine.for_each_concurrently(examined().filter(is_news), |it| async move {
            Ok((it.index, self.log_of(it, now).await?))
        });
        let has_limit = |it: &&ContainerEvidence| {
            let host = &it.container.host_config;
            has_cgroups
                && it.is_up()
                && (host.memory > 0
                    || host.pids_limit > 0
                    || host.nano_cpus > 0
                    || host.cpu_quota > 0)
        };
        let limited = Vec::from_iter(examined().filter(has_limit));
        let ids = Vec::from_iter(limited.iter().map(|it| it.container.id.as_str()));
        let usage = async {
            if ids.is_empty() {
                Ok(Vec::new())
            } else {
                engine.usage(&ids).await
            }
        };
        // The list gives an ID in place of a tag that has moved.
        let listed: HashMap<&str, &str> = all
            .iter()
            .map(|it| (it.id.as_str(), it.image.as_str()))
            .collect();
        let moved_tag = |it: &ContainerEvidence| {
            let tag = &it.container.config.image;
            (listed.get(it.container.id.as_str()) != Some(&tag.as_str())).then(|| tag.clone())
        };
        let names = examined().filter(is_news).flat_map(|it| {
            moved_tag(it)
                .into_iter()
                .chain([it.container.image.clone()])
        });
        let images = engine.for_each_concurrently(BTreeSet::from_iter(names), |name| async move {
            let image = optional(engine.image_if_any(&name).await)?;
            Ok((name, image.flatten()))
        });
        let (logs, usage, images, mut pasts) = tokio::try_join!(logs, usage, images, async {
            Ok(events::pasts(engine, now).await)
        })?;
        let (mut logs, images) = (
            HashMap::<_, _>::from_iter(logs),
            HashMap::<_, _>::from_iter(images),
        );
        let mut usage = HashMap::<_, _>::from_iter(limited.iter().map(|it| it.index).zip(usage));
        for dossier in &mut inquest.containers {
            let container = &dossier.container;
            let image = |name: &String| images.get(name).cloned().flatten();
            // The containerd store forgets an ID when its tag moves on.
            let tagged = image(&container.config.image);
            dossier.image = image(&container.image).or(tagged.clone());
            dossier.newer_image = tagged.filter(|it| !it.is_run_by(container));
            dossier.past = pasts.remove(&container.id).unwrap_or_default();
            dossier.log = logs.remove(&dossier.index).unwrap_or_default();
            dossier.unchecked.extend(dossier.log.unread.clone());
            if let Some(usage) = usage.remove(&dossier.index).flatten() {
                inside::note_usage(&mut dossier.strain, &usage);
            }
        }
        Ok(())
    }

    async fn look_closer(self, inquest: &mut Evidence, residents: &Residents) -> Result<()> {
        let mut troubled = Vec::from_iter(
            inquest
                .containers
                .iter()
                .filter(|it| follow_up_probes(inquest, it).is_troubled),
        );
        troubled.sort_by_key(|it| std::cmp::Reverse((it.container.state.running, it.started())));
        troubled.truncate(MAX_CLOSER);
        let around = troubled.iter().flat_map(|it| inquest.peers(it));
        let around = BTreeSet::from_iter(around.chain(troubled.iter().copied()).map(|it| it.index));
        let troubled = BTreeSet::from_iter(troubled.iter().map(|it| it.index));
        let seen = &*inquest;
        let closer = self.engine.for_each_concurrently(
            seen.containers.iter().filter(|it| it.is_examined),
            |dossier| {
                let wants_ports =
                    around.contains(&dossier.index) || !dossier.published().is_empty();
                let resident = residents.get(&dossier.container.id);
                Box::pin(self.look_inside(
                    dossier,
                    follow_up_probes(seen, dossier),
                    wants_ports,
                    resident,
                ))
            },
        );
        let (closer, drifts) = tokio::try_join!(closer, Box::pin(self.drifts(seen, &troubled)))?;
        let examined = inquest.containers.iter_mut().filter(|it| it.is_examined);
        examined
            .zip(closer)
            .for_each(|(dossier, seen)| seen.add_to(dossier));
        for (index, drift) in drifts {
            if let Some(dossier) = inquest.containers.get_mut(index) {
                let unread =
                    "what its edited compose files change; docker compose config reads them";
                dossier
                    .unchecked
                    .extend(drift.is_unread.then(|| unread.into()));
                dossier.drift = drift;
            }
        }
        // A script names the next file to look at, its interpreter.
        for _ in 0..2 {
            Box::pin(self.fetch_files(inquest, &troubled)).await?;
        }
        Ok(())
    }
}

fn are_related(one: &ContainerSummary, other: &ContainerSummary) -> bool {
    let project = one.labels.project();
    let mut networks = one
        .network_settings
        .networks
        .keys()
        .filter(|it| !is_built_in_network(it));
    let joins = |it: &ContainerSummary, owner: &ContainerSummary| {
        it.host_config
            .network_mode
            .strip_prefix("container:")
            .is_some_and(|it| it == owner.id || it == owner.name())
    };
    one.id == other.id
        || project.is_some() && project == other.labels.project()
        || networks.any(|it| other.network_settings.networks.contains_key(it))
        || joins(one, other)
}

/// A look that the engine turns down leaves the rest worth telling. Losing the engine does not.
fn optional<T>(look: Result<T>) -> Result<Option<T>> {
    match look {
        Err(lost @ Error::Unreachable(_)) => Err(lost),
        look => Ok(look.ok()),
    }
}
