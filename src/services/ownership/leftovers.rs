//! Lists what sessions have created and not removed, for `dtool status` and `dtool clean`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use crate::base::{Result, labelled};
use crate::effect::{Loss, ObjectIdentity, Operation, REMOVE, Sandbox, StopOptions};
use crate::gate::Policy;
use crate::model::{
    ContainerSummary, ImageSummary, ObjectKind, SessionFilter, full_tag, is_generated_name,
    tagged_names,
};
use crate::services::created::{
    CreatedObjects, DefaultStacks, ExistingObjects, Record, RecordKind,
};

const PROTECTED: &str = "the policy protects it";

/// An object that a session has created, and that still exists.
pub struct Leftover {
    /// For an image with several tags, that of the first.
    pub record: Record,
    /// Describes the object, and its removal.
    pub loss: Loss,
    /// Why `dtool clean` leaves it, if it does.
    pub stays_because: Option<String>,
}

/// Returns the leftovers of the selected sessions: containers, networks, volumes, and then images.
pub async fn find(
    created: CreatedObjects<'_>,
    filter: &SessionFilter,
    policy: &Policy,
    sandbox: Sandbox<'_>,
) -> Result<Vec<Leftover>> {
    let existing = ExistingObjects::load(created).await?;
    let mut records_by_kind: HashMap<RecordKind, Vec<&Record>> = HashMap::new();
    for record in &existing.records {
        // A volume of the default stack is shown, although it is not the session's to remove.
        let is_shown = record.is_own || record.kind == RecordKind::Volume;
        if is_shown && filter.matches(&record.session) {
            records_by_kind.entry(record.kind).or_default().push(record);
        }
    }
    let records_of = |kind| records_by_kind.get(&kind).map_or(&[][..], Vec::as_slice);

    let mut leftovers = containers(&existing, records_of(RecordKind::Container), policy);
    let removed = leftovers.iter().filter(|left| left.stays_because.is_none());
    let removed_ids: HashSet<&str> = removed.map(|left| left.loss.id.as_str()).collect();
    let mut staying: Vec<&ContainerSummary> = existing.containers.iter().collect();
    staying.retain(|container| !removed_ids.contains(container.id.as_str()));

    let finder = Finder {
        created,
        existing: &existing,
        staying,
    };
    let mut others = finder.networks(records_of(RecordKind::Network));
    let volumes = finder.volumes(records_of(RecordKind::Volume), policy, sandbox);
    others.extend(volumes.await?);
    others.extend(finder.images(records_of(RecordKind::Image), records_of(RecordKind::Tag)));
    leftovers.extend(others);
    Ok(leftovers)
}

fn containers(existing: &ExistingObjects, records: &[&Record], policy: &Policy) -> Vec<Leftover> {
    let by_id: HashMap<&str, &Record> = records
        .iter()
        .map(|record| (record.id.as_str(), *record))
        .collect();
    let mut leftovers = Vec::new();
    for container in existing.containers.iter().rev() {
        let Some(record) = by_id.get(container.id.as_str()) else {
            continue;
        };
        let loss = Loss::new(
            ObjectKind::Container,
            &container.id,
            container.name(),
            &container.labels,
            Operation::StopAndRemove(StopOptions::default()),
        );
        let is_protected = loss.identities.iter().any(|object| policy.protects(object));
        leftovers.push(Leftover {
            record: (*record).clone(),
            loss: loss.with_note(&container.state),
            stays_because: is_protected.then(|| PROTECTED.into()),
        });
    }
    leftovers
}

struct Finder<'a> {
    created: CreatedObjects<'a>,
    existing: &'a ExistingObjects,
    /// The containers that `dtool clean` does not remove.
    staying: Vec<&'a ContainerSummary>,
}

impl Finder<'_> {
    fn in_use(&self, uses: impl Fn(&ContainerSummary) -> bool) -> Option<String> {
        let users = self.staying.iter().filter(|container| uses(container));
        let text = labelled("in use by", users.map(|container| container.name()));
        (!text.is_empty()).then_some(text)
    }

    fn networks(&self, records: &[&Record]) -> Vec<Leftover> {
        let mut leftovers = Vec::new();
        for record in records {
            let Some(network) = self.existing.networks.get(&record.id) else {
                continue;
            };
            leftovers.push(Leftover {
                record: (*record).clone(),
                loss: Loss::network(network),
                stays_because: self
                    .in_use(|user| user.network_settings.networks.contains_key(&network.name)),
            });
        }
        leftovers
    }

    async fn volumes(
        &self,
        records: &[&Record],
        policy: &Policy,
        sandbox: Sandbox<'_>,
    ) -> Result<Vec<Leftover>> {
        let mut default_stacks = DefaultStacks::default();
        let mut leftovers = Vec::new();
        for record in records {
            let Some(volume) = self.existing.volumes.get(&record.id) else {
                continue;
            };
            // Once a project's directory is deleted, as a worktree's is, it has no stack any more.
            let is_project_data = !is_generated_name(&volume.name)
                && record.dir.exists()
                && (!record.is_own || default_stacks.include(volume, &record.dir, sandbox).await);
            let owner = self
                .created
                .volume_owners()
                .stored_owner(&volume.name)
                .await?;
            let other_project = owner.filter(|dir| *dir != record.dir && dir.exists());
            let stays_because = if policy.protects(&ObjectIdentity::volume(volume)) {
                Some(PROTECTED.into())
            } else if is_project_data {
                Some("it belongs to the project's default stack".into())
            } else if let Some(dir) = other_project {
                Some(format!("the project in {} uses it", dir.display()))
            } else {
                self.in_use(|user| user.volumes().any(|name| name == volume.name))
            };
            leftovers.push(Leftover {
                record: (*record).clone(),
                loss: Loss::volume(volume, &self.existing.containers, REMOVE),
                stays_because,
            });
        }
        Ok(leftovers)
    }

    /// Returns one leftover for each image and session, with children before their parents.
    fn images(&self, images: &[&Record], tags: &[&Record]) -> Vec<Leftover> {
        let mut tags_by_image: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
        for tag in tags {
            tags_by_image.entry(&tag.instance).or_default().push(tag);
        }

        let mut leftovers = Vec::new();
        for (id, tags) in &tags_by_image {
            if let Some(image) = self.existing.images.get(*id) {
                for tags_of_session in tags.chunk_by(|a, b| a.session == b.session) {
                    leftovers.extend(self.tagged_image(image, tags_of_session, tags.len()));
                }
            }
        }
        for record in images {
            let Some(image) = self.existing.images.get(&record.id) else {
                continue;
            };
            if tagged_names(&image.repo_tags).next().is_none() {
                leftovers.push(self.unnamed_image(image, record));
            }
        }

        let created_at = |id: &str| self.existing.images.get(id).map(|image| image.created);
        leftovers.sort_by_key(|left| Reverse((created_at(&left.loss.id), left.record.time())));
        leftovers
    }

    /// `selected_count` is the number of the image's tags that any selected session has created.
    fn tagged_image(
        &self,
        image: &ImageSummary,
        tags: &[&Record],
        selected_count: usize,
    ) -> Option<Leftover> {
        let all_names: Vec<&str> = tagged_names(&image.repo_tags).collect();
        let names: Vec<String> = all_names
            .iter()
            .filter(|name| tags.iter().any(|tag| tag.id == full_tag(name)))
            .map(|name| (*name).to_owned())
            .collect();
        let title = names.join(" ");
        let operation = Operation::untag(names);
        let mut loss = Loss::new(
            ObjectKind::Image,
            &image.id,
            &title,
            &image.labels,
            operation,
        );
        loss.total_tags = (all_names.len() > 1).then_some(all_names.len());

        let is_created =
            |record: &Record| record.kind == RecordKind::Image && record.id == image.id;
        let stays_because = if selected_count < all_names.len() {
            None
        } else if self.existing.records.iter().any(is_created) {
            self.in_use(|user| user.image_id == image.id)
        } else {
            Some("it is the last name of an image that no session created".into())
        };
        Some(Leftover {
            record: (*tags.first()?).clone(),
            loss,
            stays_because,
        })
    }

    fn unnamed_image(&self, image: &ImageSummary, record: &Record) -> Leftover {
        let operation = Operation::untag(vec![image.id.clone()]);
        let mut images = self.existing.images.values();
        let stays_because = if images.any(|other| other.parent_id == image.id) {
            Some("another image is built on it".into())
        } else {
            self.in_use(|user| user.image_id == image.id)
        };
        Leftover {
            record: record.clone(),
            loss: Loss::new(ObjectKind::Image, &image.id, "", &image.labels, operation),
            stays_because,
        }
    }
}
