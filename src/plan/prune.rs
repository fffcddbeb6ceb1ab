//! The objects that docker's own prunes would take, worked out from its lists.

use std::collections::HashSet;

use jiff::Timestamp;

use super::target::REMOVE;
use super::{Act, Plan, Target};
use crate::call::Call;
use crate::command::{Invocation, ObjectKind, go_bool};
use crate::engine::model::{ImageSummary, Labels, Summary, real_names, short_name};
use crate::engine::{ApiVersion, Query};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::time;

/// From this version on, a volume prune takes only anonymous volumes unless it is told otherwise.
const SPARES_NAMED_VOLUMES: ApiVersion = ApiVersion(1, 42);

#[derive(Default)]
struct Filters {
    all: bool,
    until: Option<Timestamp>,
    with: Vec<String>,
    without: Vec<String>,
}

impl Filters {
    fn of(command: &Invocation, kinds: &[ObjectKind]) -> Result<Self> {
        let mut filters = Self {
            all: command.flags.has("all"),
            ..Self::default()
        };
        for filter in command.flags.values("filter") {
            let (key, value) = filter.split_once('=').unwrap_or((filter, ""));
            match (key.trim().to_lowercase().as_str(), kinds) {
                ("until" | "unused-for", _)
                    if filters.until.is_none() && !kinds.contains(&ObjectKind::Volume) =>
                {
                    filters.until = Some(time::moment(value.trim(), Timestamp::now())?);
                }
                ("label", _) if kinds != [ObjectKind::BuildCache] => {
                    filters.with.push(value.trim().into())
                }
                ("label!", _) if kinds != [ObjectKind::BuildCache] => {
                    filters.without.push(value.trim().into())
                }
                ("dangling", [ObjectKind::Image]) if go_bool(value).is_some() => {
                    filters.all = go_bool(value) == Some(false)
                }
                ("all", [ObjectKind::Volume]) if go_bool(value).is_some() => {
                    filters.all = go_bool(value) == Some(true)
                }
                _ => {
                    return Err(Error::Failed(format!(
                        "this prune cannot take the filter {filter}; use label, label! or, except for volumes, one until"
                    )));
                }
            }
        }
        Ok(filters)
    }

    /// As in the engine, several `label!` filters spare only what has all of them.
    fn take_labels(&self, labels: &Labels) -> bool {
        let has_all =
            |selectors: &[String]| selectors.iter().all(|selector| labels.satisfy(selector));
        has_all(&self.with) && (self.without.is_empty() || !has_all(&self.without))
    }

    /// Lists give whole seconds. `exact` is asked only for the second in which that is not enough.
    async fn take_age(
        &self,
        seconds: i64,
        exact: impl Future<Output = Result<Option<String>>>,
    ) -> Result<bool> {
        Ok(match self.until {
            Some(until) if until.as_second() == seconds => {
                self.take_time(&exact.await?.unwrap_or_default())
            }
            until => until.is_none_or(|until| seconds < until.as_second()),
        })
    }

    fn take_time(&self, stamp: &str) -> bool {
        self.until
            .is_none_or(|until| stamp.parse().is_ok_and(|time: Timestamp| time <= until))
    }
}

pub async fn plan(call: &Call<'_>, kinds: &[ObjectKind], plan: &mut Plan) -> Result<()> {
    let kinds: Vec<_> = kinds
        .iter()
        .copied()
        .chain(
            call.command
                .flags
                .has("volumes")
                .then_some(ObjectKind::Volume),
        )
        .collect();
    let filters = Filters::of(call.command, &kinds)?;
    let all = call.engine.containers(&Query::all()).await?;
    let mut survivors: Vec<&Summary> = all.iter().collect();
    if kinds.contains(&ObjectKind::Container) {
        survivors = containers(call, &filters, &all, plan).await?;
    }
    if kinds.contains(&ObjectKind::Network) {
        networks(call, &filters, plan).await?;
    }
    if kinds.contains(&ObjectKind::Volume) {
        // The -a of a system prune is about images.
        volumes(
            call,
            &filters,
            filters.all && kinds.len() == 1,
            &all,
            &survivors,
            plan,
        )
        .await?;
    }
    if kinds.contains(&ObjectKind::Image) {
        images(call, &filters, &survivors, plan).await?;
    }
    // Build cache has no labels, so none of it satisfies a label filter.
    if kinds.contains(&ObjectKind::BuildCache) && filters.with.is_empty() {
        build_cache(call, &filters, plan).await?;
    }
    let pruned: HashSet<&str> = plan
        .targets
        .iter()
        .map(|target| target.id.as_str())
        .collect();
    let stranded = all
        .iter()
        .filter(|container| pruned.contains(container.id.as_str()))
        .flat_map(Summary::volumes);
    let stranded = stranded.filter(|name| {
        !pruned.contains(name)
            && !survivors
                .iter()
                .any(|other| other.volumes().any(|used| used == *name))
    });
    let stranded: std::collections::BTreeSet<_> = stranded.map(short_name).collect();
    if !stranded.is_empty() {
        plan.remarks.push(format!(
            "these volumes are stranded: they stay, and nothing uses them: {}",
            Vec::from_iter(stranded).join(" ")
        ));
    }
    Ok(())
}

/// Returns the containers that stay.
async fn containers<'a>(
    call: &Call<'_>,
    filters: &Filters,
    all: &'a [Summary],
    plan: &mut Plan,
) -> Result<Vec<&'a Summary>> {
    let mut survivors = Vec::new();
    for container in all {
        let exact = async {
            Ok(call
                .engine
                .container_if_any(&container.id)
                .await?
                .map(|found| found.created))
        };
        if container.is_running()
            || !filters.take_labels(&container.labels)
            || !filters.take_age(container.created, exact).await?
        {
            survivors.push(container);
        } else if call
            .policy
            .protects_container(container.name(), &container.labels)
        {
            plan.remarks.push(format!(
                "the protected container {} is passed over",
                container.name()
            ));
            survivors.push(container);
        } else {
            plan.targets.push(Target::new(
                ObjectKind::Container,
                &container.id,
                container.name(),
                &container.labels,
                REMOVE,
            ));
        }
    }
    Ok(survivors)
}

async fn networks(call: &Call<'_>, filters: &Filters, plan: &mut Plan) -> Result<()> {
    let mut listed = call
        .engine
        .networks(&Query::default().filter("type", "custom"))
        .await?;
    listed.retain(|network| {
        !network.config_only
            && !network.ingress
            && filters.take_labels(&network.labels)
            && filters.take_time(&network.created)
    });
    let mut services = String::new();
    if listed.iter().any(|network| network.scope == "swarm")
        && call.engine.is_swarm_manager().await?
    {
        services = call.engine.json("/services").await?.to_string();
    }
    // Only a closer look shows a network's members.
    let networks = call
        .engine
        .each(&listed, |network| call.engine.network_if_any(&network.id))
        .await?;
    let unused = networks
        .iter()
        .flatten()
        .filter(|network| network.containers.is_empty() && !services.contains(&network.id));
    plan.targets.extend(unused.map(Target::network));
    Ok(())
}

async fn volumes(
    call: &Call<'_>,
    filters: &Filters,
    named_too: bool,
    all: &[Summary],
    survivors: &[&Summary],
    plan: &mut Plan,
) -> Result<()> {
    let named_too = named_too || call.engine.api_version().await? < SPARES_NAMED_VOLUMES;
    let used: HashSet<&str> = survivors
        .iter()
        .flat_map(|container| container.volumes())
        .collect();
    for volume in call.engine.volumes(&Query::default()).await? {
        // The engine never prunes a volume that has options or another driver.
        let is_plain = volume.driver == "local" && volume.options.is_empty();
        let is_in_scope = named_too || volume.labels.satisfy("com.docker.volume.anonymous");
        if !is_plain
            || !is_in_scope
            || used.contains(volume.name.as_str())
            || !filters.take_labels(&volume.labels)
        {
            continue;
        }
        match call.policy.protects_volume(&volume.name, &volume.labels) {
            true => plan.remarks.push(format!(
                "the protected volume {} is passed over",
                short_name(&volume.name)
            )),
            false => plan.targets.push(Target::volume(&volume, all, REMOVE)),
        }
    }
    Ok(())
}

async fn images(
    call: &Call<'_>,
    filters: &Filters,
    survivors: &[&Summary],
    plan: &mut Plan,
) -> Result<()> {
    let used: HashSet<&str> = survivors
        .iter()
        .map(|container| container.image_id.as_str())
        .collect();
    let mut images = call.engine.images(&Query::default()).await?;
    // Children first, so that a parent's layers can go with its name.
    images.sort_by_key(|image| std::cmp::Reverse(image.created));
    for image in &images {
        let is_in_scope = filters.all || real_names(&image.repo_tags).next().is_none();
        let exact = async {
            Ok(call
                .engine
                .image_if_any(&image.id)
                .await?
                .map(|found| found.created))
        };
        if is_in_scope
            && !used.contains(image.id.as_str())
            && filters.take_labels(&image.labels)
            && filters.take_age(image.created, exact).await?
        {
            plan.targets.push(image_target(image));
        }
    }
    Ok(())
}

fn image_target(image: &ImageSummary) -> Target {
    let tags: Vec<String> = real_names(&image.repo_tags).map(str::to_owned).collect();
    let digests: Vec<String> = real_names(&image.repo_digests).map(str::to_owned).collect();
    let name = tags.join(" ");
    let names = [tags, digests]
        .into_iter()
        .find(|names| !names.is_empty())
        .unwrap_or(vec![image.id.clone()]);
    let act = Act::Untag {
        names,
        force: false,
        keep_parents: false,
    };
    Target {
        size: Some(image.size),
        ..Target::new(ObjectKind::Image, &image.id, &name, &image.labels, act)
    }
}

async fn build_cache(call: &Call<'_>, filters: &Filters, plan: &mut Plan) -> Result<()> {
    for record in call
        .engine
        .disk_usage("build-cache", "BuildCache", "BuildCacheUsage")
        .await?
    {
        let is_kept_back = record["Shared"] == true
            || matches!(record["Type"].as_str(), Some("internal" | "frontend"));
        let last_used = record
            .get("LastUsedAt")
            .filter(|time| !time.is_null())
            .unwrap_or(&record["CreatedAt"])
            .text();
        if record["InUse"] != true
            && (filters.all || !is_kept_back)
            && filters.take_time(&last_used)
        {
            let target = Target::new(
                ObjectKind::BuildCache,
                &record["ID"].text(),
                "",
                &Labels::default(),
                REMOVE,
            );
            plan.targets.push(Target {
                size: record["Size"].as_i64(),
                ..target
            });
        }
    }
    Ok(())
}
