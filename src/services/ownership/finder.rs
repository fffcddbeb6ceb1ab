//! Finds the owner of each kind of object.

use std::path::Path;

use jiff::Timestamp;

use crate::base::Result;
use crate::effect::{Asset, AssetKind, BackupPurpose, Loss, ObjectIdentity, Owner, PlanBuilder};
use crate::gate::Policy;
use crate::model::{ContainerSummary, Labels, ObjectKind, is_generated_name, mount_containing};
use crate::services::compose::ProjectContext;
use crate::services::created::{DefaultStacks, Record, RecordKind};

pub struct OwnerFinder<'a> {
    pub ctx: ProjectContext<'a>,
    pub policy: &'a Policy,
    /// Every container of the engine.
    pub containers: Vec<ContainerSummary>,
    /// `None` if a volume's record is enough to tell that it is not the default stack's.
    pub default_stacks: Option<DefaultStacks>,
}

impl OwnerFinder<'_> {
    /// Returns the owner, and the time at which the session has created the object, if it has.
    pub async fn of_loss(
        &mut self,
        loss: &Loss,
        all: &[Loss],
    ) -> Result<(Owner, Option<Timestamp>)> {
        let created = self.ctx.created;
        let (owner, records) = match loss.kind {
            ObjectKind::Container => {
                let record = created.record(RecordKind::Container, &loss.id);
                (self.of_container(&loss.id), vec![record])
            }
            ObjectKind::Network => {
                let record = created.record(RecordKind::Network, &loss.id);
                (self.of_network(loss, record.as_ref()), vec![record])
            }
            ObjectKind::Volume => {
                let (owner, record) = self.of_volume(&loss.id).await?;
                (owner, vec![record])
            }
            ObjectKind::Image => self.of_image(loss, all),
            _ => (Owner::Other, Vec::new()),
        };

        let time_of = |record: Option<Record>| {
            let record = record.filter(|record| created.is_from_session(record))?;
            Some(record.time())
        };
        Ok((owner, records.into_iter().map(time_of).min().flatten()))
    }

    pub async fn of_asset(&mut self, asset: &Asset, plan: &PlanBuilder) -> Result<Owner> {
        let is_in_project = self.ctx.created.session.project_contains(asset.path());
        Ok(match asset.kind {
            AssetKind::Container => self.of_container(&asset.id),
            AssetKind::Volume => self.of_volume(&asset.id).await?.0,
            AssetKind::File => self.of_file(asset, plan).await?,
            AssetKind::Directory if is_in_project && !may_destroy_host_files(plan) => {
                Owner::Session
            }
            AssetKind::Directory | AssetKind::DataDirectory if is_in_project => Owner::Project,
            AssetKind::Directory | AssetKind::DataDirectory | AssetKind::Network => Owner::Other,
        })
    }

    /// A file is its container's, unless it is on a mount.
    async fn of_file(&mut self, asset: &Asset, plan: &PlanBuilder) -> Result<Owner> {
        let (name, path) = asset.container_and_path();
        let Some(container) = plan.containers.iter().find(|known| known.name() == name) else {
            return Ok(Owner::Other);
        };
        let session = self.ctx.created.session;
        Ok(match mount_containing(&container.mounts, path.as_ref()) {
            None => self.of_container(&container.id),
            Some(mount) if !mount.is_bind() => self.of_volume(&mount.name).await?.0,
            Some(mount) if session.project_contains(mount.source.as_ref()) => Owner::Project,
            Some(_) => Owner::Other,
        })
    }

    pub fn of_container(&self, id: &str) -> Owner {
        let listed = self.containers.iter().find(|listed| listed.id == id);
        listed.map_or(Owner::Other, |listed| self.of_listed(listed))
    }

    fn of_listed(&self, container: &ContainerSummary) -> Owner {
        let labels = &container.labels;
        let identity = ObjectIdentity::new(ObjectKind::Container, container.name(), labels);
        if self.policy.protects(&identity) {
            return Owner::Other;
        }
        let record = self
            .ctx
            .created
            .record(RecordKind::Container, &container.id);
        if let Some(record) = record.filter(|record| record.is_own) {
            return self.of_record(&record);
        }
        let app_dir = labels.get(Labels::APP).map(Into::into);
        match labels.project_dir().or(app_dir) {
            Some(dir) if self.ctx.created.session.project_contains(&dir) => Owner::Project,
            _ => Owner::Other,
        }
    }

    fn of_record(&self, record: &Record) -> Owner {
        let created = self.ctx.created;
        if created.is_own(record) {
            Owner::Session
        } else if record.session.project == created.session.project
            && created.session.project_contains(&record.dir)
        {
            Owner::Project
        } else {
            Owner::Other
        }
    }

    /// Returns the least owner of the containers that match, or `None` if none does.
    fn of_users(&self, uses: impl Fn(&ContainerSummary) -> bool) -> Option<Owner> {
        let users = self.containers.iter().filter(|container| uses(container));
        users.map(|container| self.of_listed(container)).min()
    }

    fn of_network(&self, loss: &Loss, record: Option<&Record>) -> Owner {
        let owner = match (record, &loss.project) {
            (Some(record), _) if record.is_own => self.of_record(record),
            (_, Some(project)) => self.of_compose_project(project),
            _ => Owner::Other,
        };
        let users = self.of_users(|user| user.network_settings.networks.contains_key(&loss.name));
        owner.min(users.unwrap_or(owner))
    }

    /// A network's labels have its project's name, but no directory.
    fn of_compose_project(&self, name: &str) -> Owner {
        if let Some(owner) = self.of_users(|container| container.labels.project() == Some(name)) {
            return owner.min(Owner::Project);
        }
        let is_loaded = self.ctx.project.get().is_some_and(|project| {
            let session = self.ctx.created.session;
            project.name == name
                && !project.config.is_null()
                && session.project_contains(&project.location().dir)
        });
        if is_loaded {
            Owner::Project
        } else {
            Owner::Other
        }
    }

    async fn of_volume(&mut self, name: &str) -> Result<(Owner, Option<Record>)> {
        let created = self.ctx.created;
        let Some(volume) = self.ctx.engine.volume_if_any(name).await? else {
            return Ok((Owner::Other, None));
        };
        let record = created.volume_record(&volume).await?;
        if self.policy.protects(&ObjectIdentity::volume(&volume)) {
            return Ok((Owner::Other, record));
        }

        let project_dir = created
            .volume_owners()
            .ownership(&volume)
            .await?
            .record
            .owner;
        let is_in_project = |dir: &Path| created.session.project_contains(dir);
        let mut owner = match (&record, project_dir) {
            // Another project has begun to use the volume.
            (Some(record), Some(dir)) if dir != record.dir && !is_in_project(&dir) => Owner::Other,
            (Some(record), _) => self.of_record(record),
            (None, Some(dir)) if is_in_project(&dir) => Owner::Project,
            (None, _) => Owner::Other,
        };

        if owner == Owner::Session
            && !is_generated_name(name)
            && let Some(record) = &record
            && let Some(stacks) = &mut self.default_stacks
            && stacks.include(&volume, &record.dir, self.ctx.sandbox).await
        {
            owner = Owner::Project;
        }
        let users = self.of_users(|user| user.volumes().any(|mounted| mounted == name));
        Ok((owner.min(users.unwrap_or(owner)), record))
    }

    /// An image is never the project's, since nothing can restore it. Also returns the records that
    /// the removal depends on.
    fn of_image(&self, loss: &Loss, all: &[Loss]) -> (Owner, Vec<Option<Record>>) {
        let created = self.ctx.created;
        let tags = loss.removed_tags();
        let mut records: Vec<Option<Record>> = tags
            .iter()
            .map(|tag| created.tag_record(tag, &loss.id))
            .collect();

        let mut is_used_by_others = false;
        if !loss.only_untags(all) {
            // Two sessions that build the same files get one image. It goes with the last of their tags.
            let image = created.record(RecordKind::Image, &loss.id);
            if tags.is_empty() || image.is_none() {
                records.push(image);
            }
            let users = self.of_users(|user| user.image_id == loss.id);
            is_used_by_others = users.is_some_and(|owner| owner < Owner::Session);
        }

        let is_own = |record: &Option<Record>| record.iter().any(|record| created.is_own(record));
        if !records.is_empty() && records.iter().all(is_own) && !is_used_by_others {
            (Owner::Session, records)
        } else {
            (Owner::Other, records)
        }
    }
}

/// Whether the step is meant to destroy or replace data, and can reach the host's files with that.
///
/// A project's directory is checkpointed before any program runs, even in a container that lacks it.
fn may_destroy_host_files(plan: &PlanBuilder) -> bool {
    if plan.backup_purpose == BackupPurpose::Precaution {
        return false;
    }
    let enters_container = plan.scope.is_some() && !plan.containers.is_empty();
    let mut mounts = plan.containers.iter().flat_map(|known| &known.mounts);
    !enters_container || mounts.any(|mount| mount.is_bind() && mount.writable)
}
