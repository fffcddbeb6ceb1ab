//! The engine's lists and objects. A name that is not found gets the nearest one.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http_body_util::BodyExt;
use hyper::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lines::Lines;
use super::{Engine, Query, desktop, from_json, parse, segment};
use crate::base::{Error, Json, Result, optional, suggestion};
use crate::model::*;
use crate::model::{
    ContainerSummary, FileChange, HistoryEntry, Image, ImageSummary, Labels, Network, PathStat,
    short_name, tagged_names,
};

fn not_found<'a>(what: (&str, &str), lister: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let (kind, name) = what;
    let hint = Some(suggestion(name, known)).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or(format!("; docker {lister} lists them"));
    Error::NotFound(format!("{kind} {name} not found{hint}"))
}

impl Engine {
    /// One object of a collection, if there is one by that name.
    async fn look_up<T: DeserializeOwned + Default>(
        &self,
        collection: &str,
        name: &str,
        suffix: &str,
    ) -> Result<Option<T>> {
        let Some(name) = optional(segment(name))? else {
            return Ok(None);
        };
        optional(self.get(&format!("/{collection}/{name}{suffix}")).await)
    }

    pub async fn containers(&self, query: &Query) -> Result<Vec<ContainerSummary>> {
        let mut listed = self.json(&query.on("/containers/json")).await?;
        if let Some(all) = listed.as_array_mut().filter(|_| !self.is_remote()) {
            all.iter_mut().for_each(desktop::restore_sources);
        }
        let listed: Vec<ContainerSummary> = from_json(listed)?;
        self.learn_listed(&listed);
        Ok(listed)
    }

    pub async fn project_containers(&self, project: &str) -> Result<Vec<ContainerSummary>> {
        let mut containers = self
            .containers(&Query::all().label(Labels::PROJECT, project))
            .await?;
        containers.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(containers)
    }

    /// `None` when it is gone, as may happen between a list and a closer look.
    pub async fn container_if_any(&self, name: &str) -> Result<Option<Container>> {
        match self.look_up("containers", name, "/json").await? {
            Some(container) => from_json(self.with_own_paths(container).await?).map(Some),
            None => Ok(None),
        }
    }

    /// An inspected container, with its binds as the user knows them.
    pub(super) async fn with_own_paths(&self, mut container: Value) -> Result<Value> {
        if self.is_remote() {
            return Ok(container);
        }
        if desktop::needs_labels(&container) {
            let query = Query::all().filter("id", &container["Id"].text());
            let listed = Box::pin(self.json(&query.on("/containers/json"))).await?;
            container["Labels"] = listed[0]["Labels"].clone();
        }
        desktop::restore_sources(&mut container);
        Ok(container)
    }

    pub async fn container(&self, name: &str) -> Result<Container> {
        if let Some(container) = self.container_if_any(name).await? {
            return Ok(container);
        }
        let all = self.containers(&Query::all()).await?;
        let known = all.iter().map(ContainerSummary::name);
        Err(not_found(("container", name), "ps -a", known))
    }

    pub async fn inspect_containers<'a>(
        &self,
        listed: impl IntoIterator<Item = &'a ContainerSummary>,
    ) -> Result<Vec<Container>> {
        let details = self
            .for_each_concurrently(listed, |summary| self.container_if_any(&summary.id))
            .await?;
        Ok(details.into_iter().flatten().collect())
    }

    pub async fn layer_size(&self, id: &str) -> Result<Option<i64>> {
        let path = format!("/containers/{}/json?size=1", segment(id)?);
        Ok(self.get::<Container>(&path).await?.size_rw)
    }

    pub async fn changes(&self, id: &str) -> Result<Vec<FileChange>> {
        self.get(&format!("/containers/{}/changes", segment(id)?))
            .await
    }

    /// As [`Self::changes`], for a caller that cannot do without them. The engine walks all of the
    /// container's files first, which under load can outlast the deadline of an ordinary read.
    pub async fn changes_within(&self, deadline: Duration, id: &str) -> Result<Vec<FileChange>> {
        let path = format!("/containers/{}/changes", segment(id)?);
        let response = self.open_within(deadline, Method::GET, &path).await?;
        from_json(super::parse(&self.body(response).await?)?)
    }

    /// A container's execs. Health checks are among them, so some are gone before they are read.
    pub async fn execs(&self, id: &str) -> Result<Vec<Value>> {
        let container = self.json(&format!("/containers/{id}/json")).await?;
        let ids: Vec<String> = container["ExecIDs"].items().map(Json::text).collect();
        let execs = self.for_each_concurrently(&ids, |id| self.look_up("exec", id, "/json"));
        Ok(execs.await?.into_iter().flatten().collect())
    }

    /// What is at a path in a container, if anything.
    pub async fn stat(&self, id: &str, path: &str) -> Result<Option<PathStat>> {
        let archive = self.archive_address(id, path).await?;
        let Some(response) = optional(self.open(Method::HEAD, &archive).await)? else {
            return Ok(None);
        };
        let header = response.headers().get("x-docker-container-path-stat");
        let json = header.and_then(|header| BASE64_STANDARD.decode(header).ok());
        let stat = json.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Some(stat.unwrap_or_default()))
    }

    /// An image's layers and settings, newest first.
    pub async fn history(&self, id: &str) -> Result<Vec<HistoryEntry>> {
        let layers = self.look_up("images", id, "/history").await?;
        Ok(layers.unwrap_or_default())
    }

    pub async fn images(&self, query: &Query) -> Result<Vec<ImageSummary>> {
        self.get(&query.on("/images/json")).await
    }

    pub async fn image_if_any(&self, name: &str) -> Result<Option<Image>> {
        self.look_up("images", name, "/json?manifests=1").await
    }

    pub async fn image(&self, name: &str) -> Result<Image> {
        if let Some(image) = self.image_if_any(name).await? {
            return Ok(image);
        }
        let images = self.images(&Query::default()).await?;
        let known = images
            .iter()
            .flat_map(|image| tagged_names(&image.repo_tags));
        Err(not_found(("image", name), "images", known))
    }

    pub async fn volumes(&self, query: &Query) -> Result<Vec<Volume>> {
        let listed = self.json(&query.on("/volumes")).await?;
        let mut volumes: Vec<Volume> = from_json(listed["Volumes"].clone())?;
        volumes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(volumes)
    }

    /// By name, or by the first 12 characters of a generated name, as the audit log shows it.
    pub async fn volume_if_any(&self, name: &str) -> Result<Option<Volume>> {
        let exact = self.look_up("volumes", name, "").await?;
        if exact.is_some() || name.len() != 12 {
            return Ok(exact);
        }
        let mut volumes = self.volumes(&Query::default()).await?.into_iter();
        Ok(volumes.find(|volume| short_name(&volume.name) == name))
    }

    pub async fn volume(&self, name: &str) -> Result<Volume> {
        if let Some(volume) = self.volume_if_any(name).await? {
            return Ok(volume);
        }
        let volumes = self.volumes(&Query::default()).await?;
        let known = volumes.iter().map(|volume| volume.name.as_str());
        Err(not_found(("volume", name), "volume ls", known))
    }

    /// One section of the engine's disk usage report, which can be slow to make.
    pub async fn disk_usage(&self, kind: &str, legacy_key: &str, key: &str) -> Result<Vec<Value>> {
        let query = Query::default().with("type", kind).with("verbose", 1);
        let report = self.json(&query.on("/system/df")).await?;
        let legacy = report.get(legacy_key).filter(|items| items.is_array());
        let items = legacy.unwrap_or(&report[key]["Items"]).items();
        Ok(items.cloned().collect())
    }

    pub async fn volume_sizes(&self) -> Result<HashMap<String, i64>> {
        let volumes = self.disk_usage("volume", "Volumes", "VolumeUsage").await?;
        let size = |volume: &Value| {
            let size = volume["UsageData"]["Size"].as_i64();
            Some((volume["Name"].text(), size.filter(|size| *size >= 0)?))
        };
        Ok(volumes.iter().filter_map(size).collect())
    }

    pub async fn networks(&self, query: &Query) -> Result<Vec<Network>> {
        let mut networks: Vec<Network> = self.get(&query.on("/networks")).await?;
        networks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(networks)
    }

    pub async fn network_if_any(&self, name: &str) -> Result<Option<Network>> {
        self.look_up("networks", name, "").await
    }

    pub async fn network(&self, name: &str) -> Result<Network> {
        if let Some(network) = self.network_if_any(name).await? {
            return Ok(network);
        }
        let networks = self.networks(&Query::default()).await?;
        let known = networks.iter().map(|network| network.name.as_str());
        Err(not_found(("network", name), "network ls", known))
    }

    /// A swarm's list, such as `/services` or `/tasks`.
    pub async fn swarm_list(&self, path: &str, query: &Query) -> Result<Vec<Value>> {
        self.get(&query.on(path)).await
    }

    pub async fn is_swarm_manager(&self) -> Result<bool> {
        Ok(self.json("/info").await?["Swarm"]["ControlAvailable"] == true)
    }

    pub async fn service(&self, name: &str) -> Result<Value> {
        if let Some(service) = self.look_up("services", name, "").await? {
            return Ok(service);
        }
        let services = self.swarm_list("/services", &Query::default()).await?;
        let known = services.iter().filter_map(|it| it["Spec"]["Name"].as_str());
        Err(not_found(("service", name), "service ls", known))
    }

    /// Hands over each event until the engine ends the stream or `take` has had enough.
    pub async fn events(
        &self,
        query: &Query,
        mut take: impl FnMut(Value) -> ControlFlow<()>,
    ) -> Result<()> {
        let response = self.open(Method::GET, &query.on("/events")).await?;
        let (mut body, mut lines) = (response.into_body(), Lines::default());
        let mut take = |line: &[u8]| parse(line).map_or(ControlFlow::Continue(()), &mut take);
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|_| self.cut_off())?.into_data();
            if lines.push(&data.unwrap_or_default(), &mut take).is_break() {
                break;
            }
        }
        Ok(())
    }
}
