//! The work of an undo: clears the way, makes each object again, and starts what ran.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{Error, Result, labelled, one_line, optional, run_blocking, text_if};
use crate::effect::is_in;
use crate::effect::{Asset, AssetKind, Loss, Restore, StateChange};
use crate::engine::CreateRequest;
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, mount_containing};
use crate::output::Output;
use crate::services::backup::data_locations::folder_in_sight;
use crate::services::backup::{await_health, redis};
use crate::services::containers::in_stop_order;
use crate::services::watch::{report_trouble, wait_until_stable};
use crate::trash::{Backup, Dump, TrashItem};
use crate::verbs::CommandContext;

/// Long enough for a program to fail on its data.
const WATCH: Duration = Duration::from_secs(1);

pub struct Rebuilding<'a> {
    pub call: &'a CommandContext<'a>,
    /// The one that is undone.
    pub bundle: Backup,
    /// What the undo itself has kept.
    pub own_bundle: Option<Backup>,
    /// By the IDs that containers had.
    names: BTreeMap<String, String>,
    /// They are restored, and are to be removed once their servers have loaded them.
    dumps: Vec<Dump>,
    pub done: Vec<Asset>,
    pub failures: Vec<String>,
}

impl<'a> Rebuilding<'a> {
    pub fn new(ctx: &'a CommandContext<'a>, bundle: Backup, actions: &ClearedActions) -> Self {
        let revived = actions.restores.iter().map(|revival| revival.asset.clone());
        let lost = actions
            .losses
            .iter()
            .filter_map(|loss| Asset::from_loss(loss));
        let containers = revived
            .chain(lost)
            .filter(|asset| asset.kind == AssetKind::Container);
        Self {
            call: ctx,
            bundle,
            own_bundle: None,
            names: containers.map(|asset| (asset.id, asset.name)).collect(),
            dumps: Vec::new(),
            done: Vec::new(),
            failures: Vec::new(),
        }
    }

    fn fail(&mut self, title: &str, error: impl std::fmt::Display) {
        self.failures.push(one_line(&format!("{title}: {error}")));
    }

    /// What cannot be removed only keeps its own successor from being made.
    pub async fn clear_the_way(&mut self, losses: Vec<Cleared<Loss>>) -> Result<()> {
        for loss in losses {
            let title = loss.title();
            match optional(self.call.engine.remove(loss).await) {
                Err(error @ Error::Unreachable(_)) => return Err(error),
                Err(error) => self.fail(&format!("{title} is still in the way"), error),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// Where an object is kept: in the bundle that is undone, or else in the undo's own.
    fn source(&self, asset: &Asset) -> Option<(&Backup, &TrashItem)> {
        let mut bundles = [&self.bundle].into_iter().chain(&self.own_bundle);
        bundles.find_map(|bundle| {
            let mut articles = bundle.articles.iter();
            let article =
                articles.find(|kept| kept.asset.kind == asset.kind && kept.asset.id == asset.id)?;
            Some((bundle, article))
        })
    }

    fn content(&self, asset: &Asset) -> Option<PathBuf> {
        let (bundle, article) = self.source(asset)?;
        article.has_files.then(|| bundle.content(article))
    }

    /// A container's dump with the folder that it goes in. A container that is only made again
    /// must not bring today's keys into the older data that the undo has restored.
    fn memory(&self, asset: &Asset, container: &Container) -> Option<(Dump, (PathBuf, PathBuf))> {
        let (bundle, article) = self.source(asset)?;
        let dump = article.dumps.first()?;
        let path = Path::new(&dump.path);
        let is_restored = |mount| self.done.iter().any(|data| is_in(mount, data));
        if bundle.id != self.bundle.id
            && mount_containing(&container.mounts, path).is_some_and(is_restored)
        {
            return None;
        }
        Some((
            dump.clone(),
            (path.parent()?.into(), bundle.memory(article)),
        ))
    }

    /// Gives the files of a volume or data folder their extended attributes and holes.
    async fn apply_metadata(&self, asset: &Asset) -> Result<()> {
        let Some((bundle, article)) = self.source(asset) else {
            return Ok(());
        };
        let tree = bundle.read_metadata(article).map_err(Error::failed)?;
        if tree.is_empty() {
            return Ok(());
        }
        let volume = match asset.kind {
            AssetKind::Volume => self.call.engine.volume_if_any(&asset.id).await?,
            _ => None,
        };
        let folder = folder_in_sight(self.call.engine, asset, volume.as_ref());
        let folder = folder.ok_or(Error::failed("its files cannot be seen from here"))?;
        let work = move || {
            let results = tree
                .iter()
                .map(|(path, metadata)| metadata.apply(&folder.join(&path.0)));
            // One failure does not keep the others from being tried.
            Vec::from_iter(results)
                .into_iter()
                .collect::<std::io::Result<()>>()
        };
        run_blocking(work).await?.map_err(Error::failed)
    }

    /// Returns the names of those that started.
    pub async fn start_again(&mut self, starts: Vec<Cleared<StateChange>>) -> Vec<String> {
        let mut started = Vec::new();
        for start in starts {
            let name = start.container.name();
            match self.call.engine.change_state(start).await {
                Ok(()) => started.push(name),
                Err(error) => self.fail(&format!("{name} did not start"), error),
            }
        }
        started
    }

    async fn remove_dumps(
        &mut self,
        revival: &Cleared<Restore>,
        container: &Container,
        out: &mut Output,
    ) {
        let mut dumps = Vec::from_iter(
            self.dumps
                .extract_if(.., |dump| dump.container == container.name()),
        );
        dumps.dedup();
        for dump in dumps {
            if let Some(server) = redis::RedisServer::of(self.call.backup(), container)
                && server.remove_loaded_dump(revival, &dump).await.is_err()
            {
                out.note(format!(
                    "{} will load {} at each start",
                    dump.container, dump.path
                ));
            }
        }
    }

    /// Returns the containers that are to be started.
    pub async fn make(
        &mut self,
        revivals: Vec<Cleared<Restore>>,
        out: &mut Output,
    ) -> Vec<Cleared<Restore>> {
        let (ctx, mut to_start, mut absent) = (self.call, Vec::new(), Vec::<Asset>::new());
        let helpers = ctx.engine.helper_containers(&ctx.state.backup.cleanup);
        for revival in revivals {
            let (asset, content) = (revival.asset.clone(), self.content(&revival.asset));
            ctx.caller
                .progress(|| format!("restoring {}", asset.title()));
            let container = CreateRequest::container_in(&revival.settings);
            let lacking = absent
                .iter()
                .find(|asset| container.mounts.iter().any(|it| is_in(it, asset)));
            let made = match (asset.kind, content.as_deref()) {
                (AssetKind::Network, _) => {
                    helpers.restore_network(revival).await.map(|has_addresses| {
                        out.note(text_if(
                            !has_addresses,
                            format!("{} has a new subnet, since its own is taken", asset.name),
                        ));
                    })
                }
                (AssetKind::Volume, content) => helpers.restore_volume(revival, content).await,
                (AssetKind::DataFolder, Some(content)) => {
                    helpers.restore_data_dir(revival, content).await
                }
                (AssetKind::File, Some(content)) => helpers.restore_file(revival, content).await,
                // It would start on an empty volume, or on half of its data.
                (AssetKind::Container, _) if let Some(lacking) = lacking => {
                    Err(Error::Failed(format!("it needs the {}", lacking.title())))
                }
                (AssetKind::Container, content) => {
                    let (dump, memory) = self.memory(&asset, &container).unzip();
                    self.dumps.extend(dump);
                    let files = content.map(|archive| ("/".into(), archive.into()));
                    let archives = Vec::from_iter(files.into_iter().chain(memory));
                    let made = helpers
                        .restore_container(&revival, &self.names, &archives)
                        .await;
                    to_start.extend((made.is_ok() && revival.starts).then_some(revival));
                    made
                }
                (AssetKind::DataFolder | AssetKind::Folder | AssetKind::File, _) => {
                    Err(Error::failed("its backup is missing"))
                }
            };
            match made {
                Ok(()) if asset.kind == AssetKind::Container => self.done.push(asset),
                Ok(()) => {
                    if let Err(error) = self.apply_metadata(&asset).await {
                        let name = &asset.name;
                        out.note(format!(
                            "not restored: the xattrs and sparseness of {name}: {error}"
                        ));
                    }
                    let dumps = self
                        .source(&asset)
                        .map(|(_, article)| article.dumps.clone());
                    self.dumps.extend(dumps.unwrap_or_default());
                    self.done.push(asset);
                }
                Err(error) => {
                    self.fail(&format!("{} is not restored", asset.title()), error);
                    absent.push(asset);
                }
            }
        }
        helpers.remove_all().await;
        to_start
    }

    /// In compose's order. Returns whether one of them, or of those that were `restarted`, is in trouble.
    pub async fn start(
        &mut self,
        mut revivals: Vec<Cleared<Restore>>,
        restarted: Vec<String>,
        out: &mut Output,
    ) -> Result<bool> {
        let ctx = self.call;
        let containers = Vec::from_iter(
            revivals
                .iter()
                .map(|it| CreateRequest::container_in(&it.settings)),
        );
        let mut order = in_stop_order(containers.clone());
        order.sort_by_key(|it| std::cmp::Reverse(it.0));
        let mut started = Vec::from_iter(restarted.iter().map(String::as_str));
        for (_, container) in &order {
            let labels = &container.config.labels;
            let is_awaited = |other: &&Container| {
                let mut needs = labels.dependencies();
                needs.any(|(service, condition)| {
                    other.config.labels.service() == Some(service)
                        && condition.starts_with("service_healthy")
                })
            };
            await_health(
                ctx.backup(),
                containers
                    .iter()
                    .filter(is_awaited)
                    .map(Container::name)
                    .collect(),
            )
            .await;
            for revival in Vec::from_iter(revivals.extract_if(.., |it| it.asset.id == container.id))
            {
                match ctx.engine.start_restored(&revival).await {
                    Ok(()) => {
                        started.push(container.name());
                        self.remove_dumps(&revival, container, out).await;
                    }
                    Err(error) => self.fail(&format!("{} did not start", container.name()), error),
                }
            }
        }
        let states = wait_until_stable(ctx.watcher(), &started, WATCH).await?;
        let has_trouble =
            !report_trouble(ctx.watcher(), ctx.evidence(), states.iter().flatten(), out)
                .await?
                .is_empty();
        let up = states
            .iter()
            .flatten()
            .filter(|it| it.state.status == "running");
        out.print(labelled("up:", up.map(|it| it.name())));
        Ok(has_trouble)
    }
}
