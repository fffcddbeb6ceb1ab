//! Archives to and from the engine, in constant memory.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::Method;
use hyper::body::Frame;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::transport::Payload;
use super::{ApiVersion, Engine, Query, segment};
use crate::base::{Error, Result, run_blocking};
use crate::effect::ImageLoad;
use crate::gate::Cleared;
use crate::model::{Container, attachment_points};

const CHUNK_BYTES: usize = 256 << 10;
pub(super) const MAX_LINKS: usize = 8;
/// Long enough for a large cache to save itself.
const ORDER_DEADLINE: std::time::Duration = std::time::Duration::from_secs(120);

impl Engine {
    /// Why a container's files cannot be read without a side effect, if so. To read even one, the engine
    /// sets up every mount, and makes a folder on the host for each source or mount point that is gone.
    pub fn reading_obstacle(&self, container: &Container) -> Option<String> {
        let points = attachment_points(&container.mounts);
        // The engine does that anyway for one that keeps restarting.
        if points.is_empty() || container.state.status == "restarting" {
            return None;
        }
        if !self.address().is_on_this_machine() {
            return Some("its bind mounts cannot be seen from here".into());
        }
        let gone = points.iter().find(|path| is_gone(path))?;
        Some(format!("it mounts {}, which is gone", gone.display()))
    }

    /// The engine's address for a path in a container, unless a request there would have a side effect.
    pub(super) async fn archive_address(&self, id: &str, path: &str) -> Result<String> {
        let container = Box::pin(self.container_if_any(id)).await?;
        if let Some(cause) = container.and_then(|found| self.reading_obstacle(&found)) {
            return Err(Error::Failed(format!("cannot read {path}, since {cause}")));
        }
        let archive = format!("/containers/{}/archive", segment(id)?);
        Ok(Query::default().with("path", path).on(&archive))
    }

    /// A path in a container, as a tar.
    pub async fn download(
        &self,
        id: &str,
        path: &str,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.stream(&self.archive_address(id, path).await?).await
    }

    /// All of a container's files but those in its mounts, as a tar. This sets up no mount.
    pub async fn export(&self, id: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.stream(&format!("/containers/{}/export", segment(id)?))
            .await
    }

    async fn stream(&self, address: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let body = self.open(Method::GET, address).await?.into_body();
        Ok(StreamReader::new(
            body.into_data_stream().map_err(io::Error::other),
        ))
    }

    /// Copies a regular file of a container into `copy`, unless it is larger than `most` bytes.
    pub async fn fetch_file(&self, id: &str, path: &str, copy: Arc<File>, most: u64) -> Result<()> {
        let mut path = std::path::PathBuf::from(path);
        for _ in 0..MAX_LINKS {
            let tar = SyncIoBridge::new(self.download(id, &path.to_string_lossy()).await?);
            let mut copy = copy.clone();
            let unpack = move || {
                let mut archive = tar::Archive::new(tar);
                let mut entry = archive.entries()?.next().ok_or(io::ErrorKind::NotFound)??;
                match entry.link_name()?.map(|link| link.into_owned()) {
                    Some(link) => Ok(Some(link)),
                    None if entry.header().entry_type().is_file() && entry.size() <= most => {
                        let is_whole = io::copy(&mut entry, &mut copy)? == entry.size();
                        is_whole
                            .then_some(None)
                            .ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
                    }
                    None => Err(io::ErrorKind::InvalidData.into()),
                }
            };
            match run_blocking(unpack).await?.map_err(Error::failed)? {
                Some(link) => path.set_file_name(link),
                None => return Ok(()),
            }
        }
        Err(Error::failed("too many links"))
    }

    /// Returns the engine's messages, one of which may be an error.
    pub async fn load(&self, load: Cleared<ImageLoad>) -> Result<Vec<Value>> {
        let mut archive = load.archive.try_clone().map_err(Error::failed)?;
        archive.rewind().map_err(Error::failed)?;
        let answer = self
            .upload(
                Method::POST,
                "/images/load?quiet=1",
                tokio::fs::File::from_std(archive),
            )
            .await?;
        let messages = serde_json::Deserializer::from_slice(&answer).into_iter();
        messages
            .collect::<serde_json::Result<_>>()
            .map_err(super::unreadable)
    }

    pub(super) async fn upload(
        &self,
        method: Method,
        path: &str,
        content: impl AsyncRead + Send + Sync + 'static,
    ) -> Result<Bytes> {
        let frames = ReaderStream::with_capacity(content, CHUNK_BYTES).map_ok(Frame::data);
        self.exchange(method, path, BodyExt::boxed(StreamBody::new(frames)))
            .await
    }

    /// A change that bollard's models would alter on its way, or that is part of keeping and restoring.
    pub(super) async fn order(&self, method: Method, path: &str, body: &Value) -> Result<Bytes> {
        let text = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let body = Full::new(Bytes::from(text))
            .map_err(io::Error::other)
            .boxed();
        self.within(ORDER_DEADLINE, self.exchange(method, path, body))
            .await
    }

    async fn exchange(&self, method: Method, path: &str, body: Payload) -> Result<Bytes> {
        let ApiVersion(major, minor) = self.api_version().await?;
        let path = format!("/v{major}.{minor}{path}");
        let response = self.transport.send_body(method, &path, body).await;
        let response = self
            .successful(response.map_err(Error::outcome_unknown)?)
            .await?;
        let answer = response.into_body().collect().await;
        Ok(answer.map_err(Error::outcome_unknown)?.to_bytes())
    }
}

/// False for a path that this user may not look at.
pub(super) fn is_gone(path: &std::path::Path) -> bool {
    let is_absence = |error: io::Error| error.kind() != io::ErrorKind::PermissionDenied;
    path.metadata().is_err_and(is_absence)
}
