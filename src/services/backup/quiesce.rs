//! Brings data to rest while it is copied. A container that the step stops anyway is stopped first.
//! Any other writer is paused, which leaves its files as a power cut would: a state that a database starts from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::time::{Duration, Instant};

use super::create::{BackupError, BackupObject, BackupWriter, volume_with_files};
use super::{BackupContext, redis, redis_memory};
use crate::base::{Error, Result, labelled, optional, run_blocking};
use crate::effect::{Asset, AssetKind, BackupPlan, Operation, REMOVE, is_in};
use crate::engine::cleanup::CleanupTask;
use crate::engine::{CreateRequest, Query};
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, Mount, is_database_server, mount_containing};
use crate::output::Output;
use crate::services::sizing::{has_own_files, is_for_data};

use crate::trash::Dump;

const POLL: Duration = Duration::from_millis(100);
/// Past the usual 30 seconds between two health checks.
const HEALTH_PATIENCE: Duration = Duration::from_secs(40);

pub(super) struct Quiesce<'a> {
    call: BackupContext<'a>,
    plan: &'a Cleared<BackupPlan>,
    stopped: Vec<Container>,
    paused: Vec<Container>,
    /// They lie in the data that is being copied, and are removed afterwards.
    dumps: Vec<(Container, Dump)>,
    /// Another dtool would take a paused container for still, and then find it released.
    turn: Option<File>,
}

impl<'a> Quiesce<'a> {
    pub fn new(ctx: BackupContext<'a>, keeping: &'a Cleared<BackupPlan>) -> Self {
        Self {
            call: ctx,
            plan: keeping,
            stopped: Vec::new(),
            paused: Vec::new(),
            dumps: Vec::new(),
            turn: None,
        }
    }

    pub async fn reach(
        &mut self,
        packing: &BackupWriter<'_>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> std::result::Result<(), BackupError> {
        let (ctx, engine) = (self.call, self.call.engine);
        self.stop_the_doomed(packing, actions, objects).await?;
        let copied = Vec::from_iter(objects.iter().map(|kept| kept.item.asset.clone()));
        for specimen in objects.iter_mut() {
            let id = &specimen.item.asset.id;
            if self.stopped.iter().all(|stopped| stopped.id != *id) {
                // What it saves as it stops comes too late for a copy, but stays in a volume that is not lost.
                let container = CreateRequest::container_in(&specimen.settings);
                let outlasts = |mount: &Mount| {
                    is_for_data(mount) && !copied.iter().any(|asset| is_in(mount, asset))
                };
                let stops_gently = !specimen.item.stays
                    && !is_killed(actions, id)
                    && !container.host_config.auto_remove;
                redis_memory::keep(
                    packing,
                    specimen,
                    stops_gently && container.mounts.iter().any(outlasts),
                )
                .await?;
            }
        }
        let writers = self.writers(actions, objects).await?;
        if writers.is_empty() {
            return Ok(());
        }
        let trash = ctx.state.trash.clone();
        self.turn = Some(
            run_blocking(move || trash.lock("pause"))
                .await?
                .map_err(Error::failed)?,
        );
        let mut running = Vec::new();
        for (id, assets) in writers {
            let Some(writer) = engine
                .container_if_any(&id)
                .await?
                .filter(|it| it.state.status == "running")
            else {
                continue;
            };
            let is_kept_itself = objects.iter().any(|kept| kept.item.asset.id == id);
            if !is_kept_itself && let Err(error) = self.save_memory(&writer, objects).await {
                // One that is about to be killed would lose its memory in any case.
                if actions.losses.iter().all(|loss| loss.id != id) {
                    return Err(BackupError(assets, error));
                }
            }
            running.push((writer, assets));
        }
        for (writer, assets) in running {
            let held = engine
                .pause_for_backup(self.plan, &writer, &ctx.state.cleanup)
                .await;
            let runs = |it: Option<Container>| it.is_some_and(|it| it.state.status == "running");
            match held {
                Ok(()) => self.paused.push(writer),
                Err(_) if !runs(engine.container_if_any(&writer.id).await?) => {}
                Err(error) => return Err(BackupError(assets, error)),
            }
        }
        Ok(())
    }

    /// Has a server that works in memory write its files, or fails: they would be older than its data.
    async fn save_memory(
        &mut self,
        writer: &Container,
        objects: &mut [BackupObject],
    ) -> Result<()> {
        let Some(server) = redis::RedisServer::of(self.call, writer) else {
            return Ok(());
        };
        let Some(dump) = server.save(self.plan, false).await? else {
            return Ok(());
        };
        let mount = mount_containing(&writer.mounts, dump.path.as_ref());
        for BackupObject { item: article, .. } in objects {
            if mount.is_some_and(|mount| is_in(mount, &article.asset)) {
                article.dumps.push(dump.clone());
            }
        }
        self.dumps.push((writer.clone(), dump));
        Ok(())
    }

    async fn remove_dumps(&mut self) {
        for (container, dump) in std::mem::take(&mut self.dumps) {
            if let Some(server) = redis::RedisServer::of(self.call, &container)
                && let Err(error) = server.remove_dump(self.plan, &dump).await
            {
                tracing::warn!("{} stays: {error}", dump.path);
            }
        }
    }

    /// A server such as Redis writes its data as it stops. One that was started with `--rm` would be gone with it.
    async fn stop_the_doomed(
        &mut self,
        packing: &BackupWriter<'_>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> std::result::Result<(), BackupError> {
        let mut waves = BTreeMap::<usize, Vec<_>>::new();
        for loss in actions
            .losses
            .iter()
            .filter(|it| matches!(it.operation, Operation::StopAndRemove(_)))
        {
            let container = actions.containers.iter().find(|it| it.id == loss.id);
            if let Some(container) =
                container.filter(|it| it.state.running && !it.host_config.auto_remove)
            {
                waves
                    .entry(loss.stop_order)
                    .or_default()
                    .push((loss, container));
            }
        }
        let engine = self.call.engine;
        for wave in waves.into_values() {
            for specimen in objects.iter_mut() {
                if wave
                    .iter()
                    .any(|(loss, _)| loss.id == specimen.item.asset.id)
                {
                    redis_memory::keep(packing, specimen, true).await?;
                }
            }
            self.stopped.extend(wave.iter().map(|it| it.1.clone()));
            engine
                .for_each_concurrently(wave, |(loss, _)| async move {
                    optional(engine.stop_for_removal(loss).await)
                })
                .await?;
        }
        Ok(())
    }

    /// The running containers that write to what is kept, by ID, each with what that is.
    async fn writers(
        &self,
        actions: &ClearedActions,
        objects: &[BackupObject],
    ) -> Result<BTreeMap<String, Vec<Asset>>> {
        let (engine, mut writers) = (self.call.engine, BTreeMap::<String, Vec<Asset>>::new());
        let has_files = |it: &&BackupObject| {
            it.item.is(AssetKind::DataFolder) || volume_with_files(it).is_some()
        };
        let stores = Vec::from_iter(objects.iter().filter(has_files).map(|it| &it.item.asset));
        if !stores.is_empty() {
            for container in engine.containers(&Query::default()).await? {
                let writes = |asset: &&&Asset| {
                    container
                        .mounts
                        .iter()
                        .any(|it| it.writable && is_in(it, asset))
                };
                for asset in stores.iter().filter(writes) {
                    writers
                        .entry(container.id.clone())
                        .or_default()
                        .push((*asset).clone());
                }
            }
        }
        for BackupObject {
            item: article,
            settings,
        } in objects.iter().filter(|it| it.item.was_running)
        {
            let id = &article.asset.id;
            // The engine refuses to remove a running one without force.
            let is_left = actions
                .losses
                .iter()
                .any(|it| it.id == *id && it.operation == REMOVE);
            if is_left || self.stopped.iter().any(|it| it.id == *id) {
                continue;
            }
            let container = CreateRequest::container_in(settings);
            // A dump is all that such a server has, and it is copied already.
            let holds_its_data =
                article.stays && is_database_server(&container) && article.dumps.is_empty();
            if holds_its_data
                || has_own_files(self.call.engine, self.call.project, &container).await?
            {
                writers
                    .entry(id.clone())
                    .or_default()
                    .push(article.asset.clone());
            }
        }
        Ok(writers)
    }

    /// One that is about to be killed stays paused, so that it takes no write which the copy lacks.
    pub async fn release(&mut self, actions: &ClearedActions) -> Result<()> {
        let pick = |chore: &CleanupTask| matches!(chore, CleanupTask::Unpause(id) if !is_killed(actions, id));
        let is_released = self
            .call
            .engine
            .run_cleanup(&self.call.state.cleanup, pick)
            .await;
        self.turn = None;
        self.remove_dumps().await;
        let held = labelled(
            "the engine does not answer, and these may still be paused:",
            self.paused.iter().map(Container::name),
        );
        is_released.then_some(()).ok_or(Error::Unreachable(held))
    }

    /// A pause makes a container unhealthy until its next check, and compose would take that for a failure.
    pub async fn recover(self, actions: &ClearedActions, out: &mut Output) {
        let lasts = |it: &&Container| actions.losses.iter().all(|loss| loss.id != it.id);
        let healthy = self
            .paused
            .iter()
            .filter(|it| it.state.health.status == "healthy");
        let late = await_health(
            self.call,
            healthy.filter(lasts).map(Container::name).collect(),
        )
        .await;
        out.note(labelled(
            "paused for a backup, so unhealthy until the next check:",
            late,
        ));
    }

    /// Leaves all as it was found.
    pub async fn give_up(mut self, actions: &ClearedActions, out: &mut Output) {
        let engine = self.call.engine;
        engine.run_cleanup(&self.call.state.cleanup, |_| true).await;
        self.remove_dumps().await;
        let mut left = Vec::new();
        for container in self.stopped.iter().rev() {
            let mut removals = actions.losses.iter();
            let Some(removal) = removals.find(|loss| loss.id == container.id) else {
                continue;
            };
            if engine.cancel_stop(removal).await.is_err() {
                left.push(container.name());
            }
        }
        out.note(labelled("stopped, and could not be started again:", left));
    }
}

fn is_killed(actions: &ClearedActions, id: &str) -> bool {
    let mut losses = actions.losses.iter();
    losses.any(|loss| loss.id == id && loss.operation == Operation::Remove { force: true })
}

/// Returns those that run and are still not healthy when the time is up.
pub async fn await_health<'a>(
    ctx: BackupContext<'_>,
    mut names: BTreeSet<&'a str>,
) -> BTreeSet<&'a str> {
    let since = Instant::now();
    loop {
        for name in names.clone() {
            let state = ctx
                .engine
                .container(name)
                .await
                .map(|it| it.state)
                .unwrap_or_default();
            if state.status != "running" || matches!(state.health.status.as_str(), "" | "healthy") {
                names.remove(name);
            }
        }
        if names.is_empty() || since.elapsed() > HEALTH_PATIENCE || ctx.caller.cancel.is_cancelled()
        {
            return names;
        }
        ctx.caller
            .progress(|| labelled("waiting for the health check of", &names));
        tokio::time::sleep(POLL).await;
    }
}
