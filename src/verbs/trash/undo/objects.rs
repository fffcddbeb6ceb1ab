//! Restores objects through the engine: removes the conflicting ones, recreates each object from
//! its backup, and starts the containers that were running.
//!
//! A failure is recorded and the work goes on, so that as much as possible is restored.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::volume;
use crate::base::{Error, Result, labelled, none_if_not_found, one_line, run_blocking};
use crate::effect::{Asset, AssetKind, Loss, Restore, StateChange, is_mount_of};
use crate::engine::{CreateRequest, HelperContainers, Project};
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, mount_containing};
use crate::output::Output;
use crate::services::backup::await_health;
use crate::services::backup::data_locations::readable_host_path;
use crate::services::backup::redis::RedisServer;
use crate::services::containers::in_stop_order;
use crate::services::watch::{report_failures, wait_until_stable};
use crate::trash::{Backup, Dump, TrashItem, TreeMetadata};
use crate::verbs::CommandContext;

/// How long started containers are watched. It is enough for a program to fail on its data.
const WATCH_TIME: Duration = Duration::from_secs(1);

/// The state of an undo in progress.
pub struct Restorer<'a> {
    ctx: &'a CommandContext<'a>,
    /// The backup that is being restored.
    pub backup: Backup,
    /// The backup that the undo has made of what it replaces. Containers that are only recreated
    /// come from here.
    conflict_backup: Option<Backup>,
    /// The names of the removed and restored containers, by their old IDs.
    names_by_old_id: BTreeMap<String, String>,
    /// Restored memory dumps. Each is deleted once its server has loaded it.
    dumps: Vec<Dump>,
    /// The volumes and data directories that were rewritten in place.
    rewritten: Vec<Cleared<Restore>>,
    pub restored: Vec<Asset>,
    not_restored: Vec<Asset>,
    /// A message for each failure.
    pub failures: Vec<String>,
}

/// The dump of a server's memory, in the backup of its container.
struct MemoryDump {
    dump: Dump,
    archive: PathBuf,
    /// The directory in the container where the archive is unpacked.
    target_dir: PathBuf,
}

impl<'a> Restorer<'a> {
    /// Must be called after the undo has made its own backup.
    pub fn new(ctx: &'a CommandContext<'a>, backup: Backup, actions: &ClearedActions) -> Self {
        let restored = actions.restores.iter().map(|restore| restore.asset.clone());
        let removed = actions
            .losses
            .iter()
            .filter_map(|loss| Asset::from_loss(loss));
        let names_by_old_id = restored
            .chain(removed)
            .filter(|asset| asset.kind == AssetKind::Container)
            .map(|asset| (asset.id, asset.name))
            .collect();
        Self {
            ctx,
            backup,
            conflict_backup: ctx.state.backup.backup(),
            names_by_old_id,
            dumps: Vec::new(),
            rewritten: Vec::new(),
            restored: Vec::new(),
            not_restored: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// Fails only if the engine is unreachable. An object that cannot be removed blocks nothing but
    /// its own replacement.
    pub async fn remove_conflicts(&mut self, losses: Vec<Cleared<Loss>>) -> Result<()> {
        for loss in losses {
            let title = loss.title();
            match none_if_not_found(self.ctx.engine.remove(loss).await) {
                Ok(_) => {}
                Err(error @ Error::Unreachable(_)) => return Err(error),
                Err(error) => self.record_failure(&format!("{title} is still in the way"), error),
            }
        }
        Ok(())
    }

    /// Recreates the objects in the given order. Returns the containers that are to be started.
    pub async fn restore_all(
        &mut self,
        restores: Vec<Cleared<Restore>>,
        out: &mut Output,
    ) -> Vec<Cleared<Restore>> {
        let ctx = self.ctx;
        let helpers = ctx.engine.helper_containers(&ctx.state.backup.cleanup);
        let mut to_start = Vec::new();

        for restore in restores {
            let asset = restore.asset.clone();
            ctx.caller
                .progress(|| format!("restoring {}", asset.title()));

            let outcome = if asset.kind == AssetKind::Container {
                let outcome = self.restore_container(&helpers, &restore).await;
                if outcome.is_ok() && restore.starts {
                    to_start.push(restore);
                }
                outcome
            } else {
                self.restore_resource(&helpers, restore, out).await
            };
            match outcome {
                Ok(()) => self.restored.push(asset),
                Err(error) => {
                    self.record_failure(&format!("{} is not restored", asset.title()), error);
                    self.not_restored.push(asset);
                }
            }
        }

        helpers.remove_all().await;
        to_start
    }

    /// Creates a container with its backed-up files, and does not start it.
    ///
    /// Fails if it mounts data that could not be restored: it would start on an empty volume, or on
    /// half of its data.
    async fn restore_container(
        &mut self,
        helpers: &HelperContainers<'_>,
        restore: &Cleared<Restore>,
    ) -> Result<()> {
        let container = CreateRequest::container_in(&restore.settings);
        let is_mounted = |data: &&Asset| {
            container
                .mounts
                .iter()
                .any(|mount| is_mount_of(mount, data))
        };
        if let Some(missing) = self.not_restored.iter().find(is_mounted) {
            return Err(Error::Failed(format!("it needs the {}", missing.title())));
        }

        let mut archives = Vec::new();
        if let Some(archive) = self.archive_of(&restore.asset) {
            archives.push((PathBuf::from("/"), archive));
        }
        if let Some(memory) = self.memory_dump_of(&restore.asset, &container) {
            self.dumps.push(memory.dump);
            archives.push((memory.target_dir, memory.archive));
        }
        helpers
            .restore_container(restore, &self.names_by_old_id, &archives)
            .await
    }

    /// Restores anything but a container: a network, a volume, a data directory or a file.
    async fn restore_resource(
        &mut self,
        helpers: &HelperContainers<'_>,
        restore: Cleared<Restore>,
        out: &mut Output,
    ) -> Result<()> {
        let asset = restore.asset.clone();
        let name = &asset.name;
        let archive = self.archive_of(&asset);
        let tree = self
            .find_item(&asset)
            .and_then(|(_, item)| item.tree.clone());
        let mut metadata = match self.find_item(&asset) {
            Some((backup, item)) => backup.read_metadata(item).map_err(Error::failed),
            None => Ok(TreeMetadata::new()),
        };
        match (asset.kind, archive.as_deref()) {
            _ if let Some(tree) = tree => {
                let project_dir = Project::dir_of(self.backup.cwd.as_ref());
                let rewriting = volume::restore(self.ctx, helpers, &restore, &tree, project_dir);
                metadata = Ok(Box::pin(rewriting).await?);
                self.rewritten.push(restore);
            }
            (AssetKind::Network, _) => {
                let has_old_subnet = helpers.restore_network(restore).await?;
                if !has_old_subnet {
                    out.note(format!("{name} has a new subnet, since its own is taken"));
                }
            }
            (AssetKind::Volume, archive) => helpers.restore_volume(restore, archive).await?,
            (AssetKind::DataDirectory, Some(archive)) => {
                helpers.restore_data_dir(restore, archive).await?;
            }
            (AssetKind::File, Some(archive)) => helpers.restore_file(restore, archive).await?,
            _ => return Err(Error::failed("its backup is missing")),
        }

        if let Err(error) = self.apply_metadata(&asset, metadata).await {
            out.note(format!(
                "not restored: the xattrs and sparseness of {name}: {error}"
            ));
        }
        if let Some((_, item)) = self.find_item(&asset) {
            let dumps = item.dumps.clone();
            self.dumps.extend(dumps);
        }
        Ok(())
    }

    /// Looks an object up in the backup that is being restored, and then in the undo's own.
    fn find_item(&self, asset: &Asset) -> Option<(&Backup, &TrashItem)> {
        let is_same = |item: &&TrashItem| item.is(asset.kind) && item.asset.id == asset.id;
        if let Some(item) = self.backup.items.iter().find(is_same) {
            return Some((&self.backup, item));
        }
        let backup = self.conflict_backup.as_ref()?;
        Some((backup, backup.items.iter().find(is_same)?))
    }

    /// Returns the path of the archive with an object's files, if it has any.
    fn archive_of(&self, asset: &Asset) -> Option<PathBuf> {
        let (backup, item) = self.find_item(asset)?;
        item.has_files.then(|| backup.content(item))
    }

    /// Returns the memory dump to unpack in a container, if there is one.
    fn memory_dump_of(&self, asset: &Asset, container: &Container) -> Option<MemoryDump> {
        let (backup, item) = self.find_item(asset)?;
        let dump = item.dumps.first()?;
        let path = Path::new(&dump.path);

        // A container that is only recreated must not bring its current keys into the older data
        // that the undo has restored.
        let is_only_recreated = backup.id != self.backup.id;
        let is_restored = |mount| self.restored.iter().any(|data| is_mount_of(mount, data));
        if is_only_recreated && mount_containing(&container.mounts, path).is_some_and(is_restored) {
            return None;
        }
        Some(MemoryDump {
            dump: dump.clone(),
            archive: backup.memory(item),
            target_dir: path.parent()?.into(),
        })
    }

    /// Restores the extended attributes and the holes of the files in a volume or data directory.
    /// Tries every file, and returns the first error.
    async fn apply_metadata(&self, asset: &Asset, metadata: Result<TreeMetadata>) -> Result<()> {
        let metadata_by_path = metadata?;
        if metadata_by_path.is_empty() {
            return Ok(());
        }

        let volume = match asset.kind {
            AssetKind::Volume => self.ctx.engine.volume_if_any(&asset.id).await?,
            _ => None,
        };
        let dir = readable_host_path(self.ctx.engine, asset, volume.as_ref())
            .ok_or(Error::failed("its files cannot be seen from here"))?;

        let apply_all = move || {
            let mut outcome = Ok(());
            for (path, metadata) in &metadata_by_path {
                let applied = metadata.apply(&dir.join(&path.0));
                outcome = outcome.and(applied);
            }
            outcome
        };
        run_blocking(apply_all).await?.map_err(Error::failed)
    }

    /// Starts the containers that were stopped for the undo. Returns the names of those that started.
    pub async fn start_stopped(
        &mut self,
        starts: Vec<Cleared<StateChange>>,
        out: &mut Output,
    ) -> Vec<String> {
        let mut started = Vec::new();
        for start in starts {
            let name = start.container.name();
            match self.ctx.engine.change_state(start).await {
                Ok(()) => started.push(name),
                Err(error) => self.record_failure(&format!("{name} did not start"), error),
            }
        }
        for restore in std::mem::take(&mut self.rewritten) {
            let dumps = self
                .find_item(&restore.asset)
                .map(|(_, item)| item.dumps.clone());
            for dump in dumps.unwrap_or_default() {
                if started.contains(&dump.container)
                    && let Ok(server) = self.ctx.engine.container(&dump.container).await
                {
                    self.remove_loaded_dumps(&restore, &server, out).await;
                }
            }
        }
        started
    }

    /// Starts restored containers in compose's order, and reports on them and the `restarted` ones.
    /// Returns whether any of them has failed to stay up.
    pub async fn start_restored(
        &mut self,
        mut restores: Vec<Cleared<Restore>>,
        restarted: Vec<String>,
        out: &mut Output,
    ) -> Result<bool> {
        let ctx = self.ctx;
        let containers: Vec<Container> = restores
            .iter()
            .map(|restore| CreateRequest::container_in(&restore.settings))
            .collect();
        let mut start_order = in_stop_order(containers.clone());
        start_order.sort_by_key(|(stop_order, _)| Reverse(*stop_order));

        let mut started: Vec<&str> = restarted.iter().map(String::as_str).collect();
        for (_, container) in &start_order {
            await_health(ctx.backup(), health_dependencies(container, &containers)).await;

            let own_restores: Vec<_> = restores
                .extract_if(.., |restore| restore.asset.id == container.id)
                .collect();
            for restore in own_restores {
                let name = container.name();
                match ctx.engine.start_restored(&restore).await {
                    Ok(()) => {
                        started.push(name);
                        self.remove_loaded_dumps(&restore, container, out).await;
                    }
                    Err(error) => self.record_failure(&format!("{name} did not start"), error),
                }
            }
        }

        let states = wait_until_stable(ctx.watcher(), &started, WATCH_TIME).await?;
        let existing = || states.iter().flatten();
        let in_trouble = report_failures(ctx.watcher(), ctx.evidence(), existing(), out).await?;
        let running = existing().filter(|container| container.state.status == "running");
        out.print(labelled("up:", running.map(Container::name)));
        Ok(!in_trouble.is_empty())
    }

    /// Deletes the dumps that a started server has loaded, since it would load them at every start.
    async fn remove_loaded_dumps(
        &mut self,
        restore: &Cleared<Restore>,
        container: &Container,
        out: &mut Output,
    ) {
        let mut dumps: Vec<Dump> = self
            .dumps
            .extract_if(.., |dump| dump.container == container.name())
            .collect();
        dumps.dedup();

        for dump in dumps {
            if let Some(server) = RedisServer::of(self.ctx.backup(), container)
                && server.remove_loaded_dump(restore, &dump).await.is_err()
            {
                out.note(format!(
                    "{} will load {} at each start",
                    dump.container, dump.path
                ));
            }
        }
    }

    fn record_failure(&mut self, title: &str, error: impl Display) {
        self.failures.push(one_line(&format!("{title}: {error}")));
    }
}

/// Returns the names of the `candidates` that must be healthy before `container` starts, according
/// to its `depends_on`.
fn health_dependencies<'a>(
    container: &Container,
    candidates: &'a [Container],
) -> BTreeSet<&'a str> {
    let must_be_healthy = |candidate: &&Container| {
        let mut dependencies = container.config.labels.dependencies();
        dependencies.any(|(service, condition)| {
            candidate.config.labels.service() == Some(service)
                && condition.starts_with("service_healthy")
        })
    };
    candidates
        .iter()
        .filter(must_be_healthy)
        .map(Container::name)
        .collect()
}
