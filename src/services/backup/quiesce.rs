//! Stops all writes to the objects of a backup while they are copied.
//!
//! A container that the step would stop anyway is stopped before the copy. Any other writer is
//! paused. That leaves its files as a power loss would, which a database can recover from. A Redis
//! server has its latest data only in memory, so it is told to save first.

use std::collections::BTreeMap;
use std::fs::File;

use super::BackupContext;
use super::object::BackupObject;
use super::redis::{RedisServer, SaveOnShutdown};
use super::redis_dump::back_up_keys;
use super::writer::{BackupError, BackupResult, BackupWriter};
use crate::base::{Error, Result, labelled, none_if_not_found, run_blocking};
use crate::effect::{Asset, BackupPlan, Loss, Operation, REMOVE, is_mount_of};
use crate::engine::Query;
use crate::engine::cleanup::CleanupTask;
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, Mount, is_database_server, mount_containing};
use crate::output::Output;
use crate::services::sizing::{has_own_files, is_data_volume};
use crate::trash::Dump;

/// Tracks what was done to containers for a backup, so that it can be reverted.
pub(super) struct Quiesce<'a> {
    ctx: BackupContext<'a>,
    plan: &'a Cleared<BackupPlan>,
    stopped: Vec<Container>,
    paused: Vec<Container>,
    /// Temporary dumps within the data that is being copied, each with its server.
    dumps: Vec<(Container, Dump)>,
    /// Without this lock, another dtool could start copying from a container that this one has
    /// paused, and see it resume in the middle.
    pause_lock: Option<File>,
}

/// A running container that writes to objects of the backup.
struct Writer {
    container: Container,
    assets: Vec<Asset>,
}

/// A running container that the step stops and removes.
struct EarlyStop<'a> {
    removal: &'a Cleared<Loss>,
    container: &'a Container,
}

impl<'a> Quiesce<'a> {
    pub fn new(ctx: BackupContext<'a>, plan: &'a Cleared<BackupPlan>) -> Self {
        Self {
            ctx,
            plan,
            stopped: Vec::new(),
            paused: Vec::new(),
            dumps: Vec::new(),
            pause_lock: None,
        }
    }

    /// Stops or pauses every container that writes to `objects`.
    pub async fn stop_writes(
        &mut self,
        backup: &BackupWriter<'_>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> BackupResult<()> {
        self.stop_containers_to_remove(backup, actions, objects)
            .await?;
        self.back_up_remaining_keys(backup, actions, objects)
            .await?;

        let assets_by_writer = self.find_writers(actions, objects).await?;
        if assets_by_writer.is_empty() {
            return Ok(());
        }
        let trash = self.ctx.state.trash.clone();
        let lock = run_blocking(move || trash.lock("pause")).await?;
        self.pause_lock = Some(lock.map_err(Error::failed)?);

        let writers = self
            .flush_writers(assets_by_writer, actions, objects)
            .await?;
        for writer in writers {
            self.pause(writer).await?;
        }
        Ok(())
    }

    /// Stops the containers that the step stops and removes, in the step's own order.
    ///
    /// This comes before the copy because a server such as Redis writes its data as it stops.
    async fn stop_containers_to_remove(
        &mut self,
        backup: &BackupWriter<'_>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> BackupResult<()> {
        let engine = self.ctx.engine;
        for group in early_stops_in_order(actions) {
            for object in objects.iter_mut() {
                if group.iter().any(|stop| stop.removal.id == object.id()) {
                    back_up_keys(backup, object, SaveOnShutdown::Sufficient).await?;
                }
            }

            self.stopped
                .extend(group.iter().map(|stop| stop.container.clone()));
            engine
                .for_each_concurrently(group, |stop| async move {
                    none_if_not_found(engine.stop_for_removal(stop.removal).await)
                })
                .await?;
        }
        Ok(())
    }

    /// Backs up the keys of the Redis servers among the objects that were not stopped early.
    async fn back_up_remaining_keys(
        &self,
        backup: &BackupWriter<'_>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> BackupResult<()> {
        let assets: Vec<Asset> = objects
            .iter()
            .map(|object| object.item.asset.clone())
            .collect();
        let is_not_at_risk = |mount: &Mount| {
            is_data_volume(mount) && !assets.iter().any(|asset| is_mount_of(mount, asset))
        };

        for object in objects {
            if self.has_stopped(object.id()) {
                continue;
            }
            let container = object.as_container();
            let stops_gracefully = !object.item.object_remains
                && !is_force_removed(actions, object.id())
                && !container.host_config.auto_remove;

            // Its save on shutdown is too late for the copy, but is safe in a volume that stays.
            let save_on_shutdown =
                if stops_gracefully && container.mounts.iter().any(is_not_at_risk) {
                    SaveOnShutdown::Sufficient
                } else {
                    SaveOnShutdown::Insufficient
                };
            back_up_keys(backup, object, save_on_shutdown).await?;
        }
        Ok(())
    }

    fn has_stopped(&self, container_id: &str) -> bool {
        self.stopped
            .iter()
            .any(|container| container.id == container_id)
    }

    /// Returns what each running container writes to among `objects`, by container ID.
    async fn find_writers(
        &self,
        actions: &ClearedActions,
        objects: &[BackupObject],
    ) -> Result<BTreeMap<String, Vec<Asset>>> {
        let mut writers = find_writers_to_mounts(self.ctx, objects).await?;
        for object in objects {
            if object.item.was_running && self.writes_to_own_layer(object, actions).await? {
                let assets = writers.entry(object.id().into()).or_default();
                assets.push(object.item.asset.clone());
            }
        }
        Ok(writers)
    }

    /// Whether a container that was running must be paused for the copy of its own files.
    async fn writes_to_own_layer(
        &self,
        object: &BackupObject,
        actions: &ClearedActions,
    ) -> Result<bool> {
        // The engine refuses to remove a running container without force.
        let removal_will_fail = actions
            .losses
            .iter()
            .any(|loss| loss.id == object.id() && loss.operation == REMOVE);
        if removal_will_fail || self.has_stopped(object.id()) {
            return Ok(false);
        }

        let container = object.as_container();
        // A server with a temporary dump has no other data, and the dump is already copied.
        if object.item.object_remains
            && is_database_server(&container)
            && object.item.dumps.is_empty()
        {
            return Ok(true);
        }
        has_own_files(self.ctx.engine, self.ctx.project, &container).await
    }

    /// Has the Redis servers among the writers save their keys. Returns the writers that still run.
    async fn flush_writers(
        &mut self,
        assets_by_writer: BTreeMap<String, Vec<Asset>>,
        actions: &ClearedActions,
        objects: &mut [BackupObject],
    ) -> BackupResult<Vec<Writer>> {
        let mut writers = Vec::new();
        for (id, assets) in assets_by_writer {
            let Some(container) = self.running_container(&id).await? else {
                continue;
            };
            // The keys of a container that is itself in the backup are already saved.
            let is_in_backup = objects.iter().any(|object| object.id() == id);
            if !is_in_backup && let Err(error) = self.save_keys(&container, objects).await {
                // One that is about to be killed would lose its memory in any case.
                if !is_among_losses(actions, &id) {
                    return Err(BackupError { assets, error });
                }
            }
            writers.push(Writer { container, assets });
        }
        Ok(writers)
    }

    /// Has a Redis server write its keys to disk, since its files are older than its memory.
    ///
    /// Does nothing for any other container.
    async fn save_keys(
        &mut self,
        container: &Container,
        objects: &mut [BackupObject],
    ) -> Result<()> {
        let Some(server) = RedisServer::of(self.ctx, container) else {
            return Ok(());
        };
        let Some(dump) = server.save(self.plan, SaveOnShutdown::Insufficient).await? else {
            return Ok(());
        };

        let mount = mount_containing(&container.mounts, dump.path.as_ref());
        for BackupObject { item, .. } in objects {
            if mount.is_some_and(|mount| is_mount_of(mount, &item.asset)) {
                item.dumps.push(dump.clone());
            }
        }
        self.dumps.push((container.clone(), dump));
        Ok(())
    }

    /// Succeeds without pausing if the container has stopped in the meantime.
    async fn pause(&mut self, Writer { container, assets }: Writer) -> BackupResult<()> {
        let cleanup = &self.ctx.state.cleanup;
        match self
            .ctx
            .engine
            .pause_for_backup(self.plan, &container, cleanup)
            .await
        {
            Ok(()) => {
                self.ctx.state.record_pause(&container);
                self.paused.push(container);
            }
            Err(error) => {
                if self.running_container(&container.id).await?.is_some() {
                    return Err(BackupError { assets, error });
                }
            }
        }
        Ok(())
    }

    /// Returns `None` if the container is gone, stopped or paused.
    async fn running_container(&self, id: &str) -> Result<Option<Container>> {
        let container = self.ctx.engine.container_if_any(id).await?;
        Ok(container.filter(|container| container.state.status == "running"))
    }

    /// Unpauses the writers after the copy, and removes their temporary dumps.
    ///
    /// One that is about to be killed stays paused, so it accepts no write that the backup lacks.
    pub async fn resume(&mut self, actions: &ClearedActions) -> Result<()> {
        let is_due = |task: &CleanupTask| match task {
            CleanupTask::Unpause(id) => !is_force_removed(actions, id),
            _ => false,
        };
        let cleanup = &self.ctx.state.cleanup;
        let are_unpaused = self.ctx.engine.run_cleanup(cleanup, is_due).await;
        self.pause_lock = None;
        self.remove_dumps().await;

        if !are_unpaused {
            return Err(Error::Unreachable(labelled(
                "the engine does not answer, and these may still be paused:",
                self.paused.iter().map(Container::name),
            )));
        }
        Ok(())
    }

    async fn remove_dumps(&mut self) {
        for (container, dump) in std::mem::take(&mut self.dumps) {
            if let Some(server) = RedisServer::of(self.ctx, &container)
                && let Err(error) = server.remove_dump(self.plan, &dump).await
            {
                tracing::warn!("{} stays: {error}", dump.path);
            }
        }
    }

    /// After a failed backup, unpauses and restarts the containers and removes the dumps.
    pub async fn roll_back(mut self, actions: &ClearedActions, out: &mut Output) {
        let engine = self.ctx.engine;
        engine.run_cleanup(&self.ctx.state.cleanup, |_| true).await;
        self.remove_dumps().await;

        let mut still_stopped = Vec::new();
        for container in self.stopped.iter().rev() {
            let Some(removal) = actions.losses.iter().find(|loss| loss.id == container.id) else {
                continue;
            };
            if engine.cancel_stop(removal).await.is_err() {
                still_stopped.push(container.name());
            }
        }
        out.note(labelled(
            "stopped, and could not be started again:",
            still_stopped,
        ));
    }
}

/// Returns the containers to stop before the copy, in groups that can be stopped concurrently.
///
/// A container with `--rm` is not among them, since stopping it would remove it.
fn early_stops_in_order(actions: &ClearedActions) -> Vec<Vec<EarlyStop<'_>>> {
    let mut groups = BTreeMap::<usize, Vec<_>>::new();
    for removal in &actions.losses {
        if matches!(removal.operation, Operation::StopAndRemove(_))
            && let Some(container) = actions
                .containers
                .iter()
                .find(|known| known.id == removal.id)
            && container.state.running
            && !container.host_config.auto_remove
        {
            let group = groups.entry(removal.stop_order).or_default();
            group.push(EarlyStop { removal, container });
        }
    }
    groups.into_values().collect()
}

/// Returns the IDs of the running containers that can write to the volumes among `objects`,
/// each with those assets.
async fn find_writers_to_mounts(
    ctx: BackupContext<'_>,
    objects: &[BackupObject],
) -> Result<BTreeMap<String, Vec<Asset>>> {
    let mountable: Vec<&Asset> = objects
        .iter()
        .filter(|object| object.volume_with_files().is_some())
        .map(|object| &object.item.asset)
        .collect();
    let mut writers = BTreeMap::<String, Vec<Asset>>::new();
    if mountable.is_empty() {
        return Ok(writers);
    }

    for container in ctx.engine.containers(&Query::default()).await? {
        for &asset in &mountable {
            if container
                .mounts
                .iter()
                .any(|mount| mount.writable && is_mount_of(mount, asset))
            {
                let assets = writers.entry(container.id.clone()).or_default();
                assets.push(asset.clone());
            }
        }
    }
    Ok(writers)
}

fn is_among_losses(actions: &ClearedActions, id: &str) -> bool {
    actions.losses.iter().any(|loss| loss.id == id)
}

/// Whether the step removes a container with `--force`, which kills it.
fn is_force_removed(actions: &ClearedActions, id: &str) -> bool {
    actions
        .losses
        .iter()
        .any(|loss| loss.id == id && loss.operation == Operation::Remove { force: true })
}
