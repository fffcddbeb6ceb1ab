//! Lists and inspects the daemon's objects.
//!
//! Most kinds of object can be looked up in two ways. One returns `None` if there is no such
//! object. The other fails with [`Error::NotFound`], and suggests the most similar name.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http_body_util::BodyExt;
use hyper::Method;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::parse_json;
use super::lines::LineSplitter;
use super::{Engine, Query, desktop, from_json, path_segment};
use crate::base::{Error, Json, Result, none_if_not_found, suggestion, time};
use crate::model::{
    Container, ContainerSummary, FileChange, HistoryEntry, Image, ImageSummary, Labels, Network,
    PathStat, Volume, short_name, tagged_names,
};

/// The length to which the generated name of an anonymous volume is shortened.
const SHORT_VOLUME_NAME_LENGTH: usize = 12;
const PAST_EVENTS_TIMEOUT: Duration = Duration::from_secs(2);

impl Engine {
    pub async fn containers(&self, query: &Query) -> Result<Vec<ContainerSummary>> {
        let mut json = self.json(&query.append_to("/containers/json")).await?;
        if !self.is_remote()
            && let Some(containers) = json.as_array_mut()
        {
            for container in containers {
                desktop::translate_bind_sources(container);
            }
        }

        let containers: Vec<ContainerSummary> = from_json(json)?;
        self.learn_container_names(&containers);
        Ok(containers)
    }

    /// Returns all containers of a compose project, running or not, sorted by name.
    pub async fn project_containers(&self, project: &str) -> Result<Vec<ContainerSummary>> {
        let query = Query::all().label(Labels::PROJECT, project);
        let mut containers = self.containers(&query).await?;
        containers.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(containers)
    }

    /// Inspects a container by name or ID. Even one that was just listed may be gone by now.
    pub async fn container_if_any(&self, name: &str) -> Result<Option<Container>> {
        let Some(json) = self.find_object("containers", name, "/json").await? else {
            return Ok(None);
        };
        from_json(self.with_host_paths(json).await?).map(Some)
    }

    pub async fn container(&self, name: &str) -> Result<Container> {
        if let Some(container) = self.container_if_any(name).await? {
            return Ok(container);
        }
        let containers = self.containers(&Query::all()).await?;
        let known_names = containers.iter().map(ContainerSummary::name);
        Err(not_found("container", name, known_names, "ps -a"))
    }

    /// Inspects listed containers. Those that were removed in the meantime are left out.
    pub async fn inspect_containers<'a>(
        &self,
        listed: impl IntoIterator<Item = &'a ContainerSummary>,
    ) -> Result<Vec<Container>> {
        let containers = self
            .for_each_concurrently(listed, |summary| self.container_if_any(&summary.id))
            .await?;
        Ok(containers.into_iter().flatten().collect())
    }

    /// Replaces Docker Desktop's internal bind sources in an inspected container by the user's paths.
    pub(super) async fn with_host_paths(&self, mut container: Value) -> Result<Value> {
        if self.is_remote() {
            return Ok(container);
        }
        if desktop::needs_list_labels(&container) {
            let query = Query::all().filter("id", &container["Id"].text());
            let listed = Box::pin(self.json(&query.append_to("/containers/json"))).await?;
            container["Labels"] = listed[0]["Labels"].clone();
        }
        desktop::translate_bind_sources(&mut container);
        Ok(container)
    }

    /// Returns the size of a container's writable layer in bytes.
    pub async fn layer_size(&self, id: &str) -> Result<Option<i64>> {
        let path = format!("/containers/{}/json?size=1", path_segment(id)?);
        Ok(self.get::<Container>(&path).await?.size_rw)
    }

    /// Returns how a container's files differ from its image, like `docker diff`.
    pub async fn changes(&self, id: &str) -> Result<Vec<FileChange>> {
        let path = format!("/containers/{}/changes", path_segment(id)?);
        self.get(&path).await
    }

    /// Returns the same diff with a custom timeout, for a caller that cannot do without it.
    ///
    /// The daemon first walks all of the container's files, which under load can take longer than
    /// the timeout of an ordinary read.
    pub async fn changes_within(&self, timeout: Duration, id: &str) -> Result<Vec<FileChange>> {
        let path = format!("/containers/{}/changes", path_segment(id)?);
        let response = self
            .send_read_with_timeout(timeout, Method::GET, &path)
            .await?;
        let body = self.read_body(response).await?;
        from_json(parse_json(&body)?)
    }

    /// Inspects a container's execs. Those that disappear meanwhile, as health checks do, are left out.
    pub async fn execs(&self, id: &str) -> Result<Vec<Value>> {
        let container = self.json(&format!("/containers/{id}/json")).await?;
        let exec_ids: Vec<String> = container["ExecIDs"].items().map(Json::text).collect();
        let execs = self
            .for_each_concurrently(&exec_ids, |id| self.find_object("exec", id, "/json"))
            .await?;
        Ok(execs.into_iter().flatten().collect())
    }

    /// Returns the metadata of a path in a container, or `None` if nothing is there.
    pub async fn stat(&self, id: &str, path: &str) -> Result<Option<PathStat>> {
        let url = self.archive_url(id, path).await?;
        let Some(response) = none_if_not_found(self.send_read(Method::HEAD, &url).await)? else {
            return Ok(None);
        };

        let header = response.headers().get("x-docker-container-path-stat");
        let json = header.and_then(|header| BASE64_STANDARD.decode(header).ok());
        let stat = json.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Some(stat.unwrap_or_default()))
    }

    /// Returns an image's layers and settings, newest first. It is empty if there is no such image.
    pub async fn history(&self, id: &str) -> Result<Vec<HistoryEntry>> {
        let entries = self.find_object("images", id, "/history").await?;
        Ok(entries.unwrap_or_default())
    }

    pub async fn images(&self, query: &Query) -> Result<Vec<ImageSummary>> {
        self.get(&query.append_to("/images/json")).await
    }

    pub async fn image_if_any(&self, name: &str) -> Result<Option<Image>> {
        self.find_object("images", name, "/json?manifests=1").await
    }

    pub async fn image(&self, name: &str) -> Result<Image> {
        if let Some(image) = self.image_if_any(name).await? {
            return Ok(image);
        }
        let images = self.images(&Query::default()).await?;
        let known_names = images
            .iter()
            .flat_map(|image| tagged_names(&image.repo_tags));
        Err(not_found("image", name, known_names, "images"))
    }

    /// Lists volumes, sorted by name.
    pub async fn volumes(&self, query: &Query) -> Result<Vec<Volume>> {
        let response = self.json(&query.append_to("/volumes")).await?;
        let mut volumes: Vec<Volume> = from_json(response["Volumes"].clone())?;
        volumes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(volumes)
    }

    /// Finds a volume by its name, or by a generated name that is shortened as in the audit log.
    pub async fn volume_if_any(&self, name: &str) -> Result<Option<Volume>> {
        let exact_match = self.find_object("volumes", name, "").await?;
        if exact_match.is_some() || name.len() != SHORT_VOLUME_NAME_LENGTH {
            return Ok(exact_match);
        }
        let volumes = self.volumes(&Query::default()).await?;
        Ok(volumes
            .into_iter()
            .find(|volume| short_name(&volume.name) == name))
    }

    pub async fn volume(&self, name: &str) -> Result<Volume> {
        if let Some(volume) = self.volume_if_any(name).await? {
            return Ok(volume);
        }
        let volumes = self.volumes(&Query::default()).await?;
        let known_names = volumes.iter().map(|volume| volume.name.as_str());
        Err(not_found("volume", name, known_names, "volume ls"))
    }

    /// Returns the items of one `kind` in the daemon's disk usage report, which can be slow.
    ///
    /// Older API versions have them in an array under `legacy_key`, and newer ones in `key.Items`.
    pub async fn disk_usage(&self, kind: &str, legacy_key: &str, key: &str) -> Result<Vec<Value>> {
        let query = Query::default().with("type", kind).with("verbose", 1);
        let report = self.json(&query.append_to("/system/df")).await?;
        let items = match report.get(legacy_key) {
            Some(items) if items.is_array() => items,
            _ => &report[key]["Items"],
        };
        Ok(items.items().cloned().collect())
    }

    /// Returns the size in bytes of each volume, by name. Volumes of unknown size are left out.
    pub async fn volume_sizes(&self) -> Result<HashMap<String, i64>> {
        let mut sizes = HashMap::new();
        for volume in self.disk_usage("volume", "Volumes", "VolumeUsage").await? {
            if let Some(size) = volume["UsageData"]["Size"].as_i64()
                && size >= 0
            {
                sizes.insert(volume["Name"].text(), size);
            }
        }
        Ok(sizes)
    }

    /// Lists networks, sorted by name.
    pub async fn networks(&self, query: &Query) -> Result<Vec<Network>> {
        let mut networks: Vec<Network> = self.get(&query.append_to("/networks")).await?;
        networks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(networks)
    }

    pub async fn network_if_any(&self, name: &str) -> Result<Option<Network>> {
        self.find_object("networks", name, "").await
    }

    pub async fn network(&self, name: &str) -> Result<Network> {
        if let Some(network) = self.network_if_any(name).await? {
            return Ok(network);
        }
        let networks = self.networks(&Query::default()).await?;
        let known_names = networks.iter().map(|network| network.name.as_str());
        Err(not_found("network", name, known_names, "network ls"))
    }

    /// Lists the swarm objects at an endpoint such as `/services` or `/tasks`.
    pub async fn swarm_list(&self, path: &str, query: &Query) -> Result<Vec<Value>> {
        self.get(&query.append_to(path)).await
    }

    pub async fn is_swarm_manager(&self) -> Result<bool> {
        Ok(self.json("/info").await?["Swarm"]["ControlAvailable"] == true)
    }

    /// Inspects a swarm service.
    pub async fn service(&self, name: &str) -> Result<Value> {
        if let Some(service) = self.find_object("services", name, "").await? {
            return Ok(service);
        }
        let services = self.swarm_list("/services", &Query::default()).await?;
        let known_names = services
            .iter()
            .filter_map(|service| service["Spec"]["Name"].as_str());
        Err(not_found("service", name, known_names, "service ls"))
    }

    /// Calls `on_event` with each event, until it returns `Break` or the daemon ends the stream.
    pub async fn events(
        &self,
        query: &Query,
        mut on_event: impl FnMut(Value) -> ControlFlow<()>,
    ) -> Result<()> {
        let response = self
            .send_read(Method::GET, &query.append_to("/events"))
            .await?;
        let mut body = response.into_body();
        let mut lines = LineSplitter::default();
        let mut on_line = |line: &[u8]| match parse_json(line) {
            Ok(event) => on_event(event),
            Err(_) => ControlFlow::Continue(()),
        };

        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| self.connection_lost_error())?;
            let data = frame.into_data().unwrap_or_default();
            if lines.push(&data, &mut on_line).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Calls `on_event` with each matching event since this time that the engine still remembers.
    ///
    /// A failure counts as the end of the events.
    pub async fn past_events(
        &self,
        since: Timestamp,
        query: Query,
        on_event: impl FnMut(Value) -> ControlFlow<()>,
    ) {
        let query = query
            .with("since", time::to_query_value(since))
            .with("until", time::to_query_value(Timestamp::now()));
        // An engine whose clock is behind has sent all events by then, and only waits for `until`.
        let _ = tokio::time::timeout(PAST_EVENTS_TIMEOUT, self.events(&query, on_event)).await;
    }

    /// Gets `/{collection}/{name}{suffix}`. Returns `None` if the name is unknown or invalid.
    async fn find_object<T: DeserializeOwned + Default>(
        &self,
        collection: &str,
        name: &str,
        suffix: &str,
    ) -> Result<Option<T>> {
        let Some(name) = none_if_not_found(path_segment(name))? else {
            return Ok(None);
        };
        none_if_not_found(self.get(&format!("/{collection}/{name}{suffix}")).await)
    }
}

/// Returns an error that suggests a similar name, or else the command that lists all names.
fn not_found<'a>(
    kind: &str,
    name: &str,
    known_names: impl Iterator<Item = &'a str>,
    list_command: &str,
) -> Error {
    let mut hint = suggestion(name, known_names);
    if hint.is_empty() {
        hint = format!("; docker {list_command} lists them");
    }
    Error::NotFound(format!("{kind} {name} not found{hint}"))
}
