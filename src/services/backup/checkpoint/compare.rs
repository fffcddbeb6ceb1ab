//! Finds whether volumes and data directories have changed since their checkpoints.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;

use super::reader::VolumeReader;
use crate::base::{Error, Result, plural};
use crate::effect::{Asset, AssetKind};
use crate::engine::Query;
use crate::services::backup::BackupContext;
use crate::services::backup::listing_thread::on_listing_thread;
use crate::services::backup::redis::{Activity, RedisServer};
use crate::trash::directory::{Drift, Listing, Scan};
use crate::trash::{Backup, Outcome, StoredTree, TrashItem};

/// What one volume or data directory holds now.
struct CurrentState {
    scan: Arc<Scan>,
    /// That of all Redis servers that write to it, if one is running.
    redis: Option<Activity>,
}

/// How a volume or data directory differs from a checkpoint.
#[derive(Default)]
pub struct Difference {
    pub outcome: Outcome,
    /// Says what was lost, if anything.
    pub loss: Option<String>,
    /// It holds less data than it did.
    pub is_smaller: bool,
}

/// Compares any number of checkpoints, and looks at each volume only once.
pub struct VolumeComparer<'a> {
    ctx: BackupContext<'a>,
    /// `None` for one that is gone.
    states: HashMap<Asset, Option<CurrentState>>,
}

/// Returns the checkpoints of volumes and data directories in a backup.
pub fn volume_trees(backup: &Backup) -> impl Iterator<Item = (&TrashItem, &StoredTree)> {
    let trees = backup.trees();
    trees.filter(|(item, _)| !item.is(AssetKind::Directory))
}

impl<'a> VolumeComparer<'a> {
    pub fn new(ctx: BackupContext<'a>) -> Self {
        Self {
            ctx,
            states: HashMap::new(),
        }
    }

    /// Returns a difference for each of the backup's [`volume_trees`].
    pub async fn compare(&mut self, backup: &Backup) -> Result<Vec<(Asset, Difference)>> {
        self.look_at(backup).boxed().await?;
        let mut differences = Vec::new();
        for (item, tree) in volume_trees(backup) {
            let difference = match self.states.get(&item.asset) {
                Some(Some(state)) => self.difference(item, tree, state).await?,
                _ => Difference {
                    outcome: Outcome::Lost,
                    loss: Some(format!("{} is gone", item.asset.title())),
                    is_smaller: true,
                },
            };
            differences.push((item.asset.clone(), difference));
        }
        Ok(differences)
    }

    async fn look_at(&mut self, backup: &Backup) -> Result<()> {
        let ctx = self.ctx;
        let unseen: Vec<_> = volume_trees(backup)
            .filter(|(item, _)| !self.states.contains_key(&item.asset))
            .collect();
        if unseen.is_empty() {
            return Ok(());
        }
        let helpers = ctx.engine.helper_containers(&ctx.state.cleanup);
        let running = ctx.engine.containers(&Query::default()).await?;
        let states = ctx
            .engine
            .for_each_concurrently(unseen, |(item, tree)| async {
                let image = tree.image.clone();
                let reader =
                    VolumeReader::find(ctx, &helpers, &item.asset, &running, image).await?;
                let state = match reader {
                    Some(reader) => Some(current_state(ctx, reader).await?),
                    None => None,
                };
                Ok((item.asset.clone(), state))
            });
        let states = states.await;
        helpers.remove_all().await;
        self.states.extend(states?);
        Ok(())
    }

    async fn difference(
        &self,
        item: &TrashItem,
        tree: &StoredTree,
        state: &CurrentState,
    ) -> Result<Difference> {
        let drift = self.drift(item, tree, &state.scan).await?;
        let redis = state.redis.as_ref();
        let lost_keys = redis.map_or(0, |redis| {
            tree.redis_keys.saturating_sub(redis.lasting_keys)
        });
        let title = format!("{} {}", item.asset.kind, item.asset.short_name());
        let loss = if lost_keys > 0 {
            let keys = plural(lost_keys.try_into().unwrap_or(usize::MAX), "key");
            Some(format!("deleted {keys} in {title}"))
        } else if drift.lost_files > 0 {
            let files = plural(drift.lost_files, "file");
            Some(format!("deleted or shrank {files} in {title}"))
        } else {
            None
        };

        let outcome = if loss.is_some() {
            Outcome::Lost
        } else if drift.has_changed || redis.is_some_and(|redis| redis.unsaved_changes > 0) {
            Outcome::Changed
        } else {
            Outcome::Unchanged
        };
        Ok(Difference {
            outcome,
            loss,
            is_smaller: drift.is_smaller || lost_keys > 0,
        })
    }

    async fn drift(&self, item: &TrashItem, tree: &StoredTree, scan: &Arc<Scan>) -> Result<Drift> {
        if tree.fingerprint.as_ref() == Some(&scan.fingerprint) {
            return Ok(Drift::default());
        }
        // A temporary dump is only in the checkpoint, and so is the file that it displaced.
        let dump_names: Vec<String> = item
            .dumps
            .iter()
            .filter_map(|dump| Some(dump.path.rsplit_once('/')?.1.to_owned()))
            .collect();
        let is_dump = move |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            dump_names.iter().any(|dump| name.starts_with(dump))
        };
        let mut store = self.ctx.state.open_store().await?;
        let root = tree.root;
        let scan = scan.clone();
        let compare = move || {
            let listing = Listing::load(&mut store, root)?;
            io::Result::Ok(Drift::of(&listing, &scan, is_dump))
        };
        on_listing_thread(compare).await?.map_err(Error::failed)
    }
}

async fn current_state(
    ctx: BackupContext<'_>,
    mut reader: VolumeReader<'_>,
) -> Result<CurrentState> {
    let scan = Arc::new(reader.list().await?);
    let mut redis: Option<Activity> = None;
    for container in reader.writers() {
        if let Some(server) = RedisServer::of(ctx, container)
            && let Ok(Some(activity)) = server.activity().await
        {
            let total = redis.get_or_insert_default();
            total.lasting_keys += activity.lasting_keys;
            total.unsaved_changes += activity.unsaved_changes;
        }
    }
    Ok(CurrentState { scan, redis })
}
