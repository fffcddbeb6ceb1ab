//! Reads files out of containers as tar archives, and loads image archives. All of it is streamed,
//! and so takes constant memory.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::TryStreamExt;
use http_body_util::BodyExt;
use hyper::Method;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::api::invalid_response;
use super::{Engine, Query, path_segment};
use crate::base::{Error, Result, run_blocking};
use crate::effect::ImageLoad;
use crate::gate::Cleared;
use crate::model::{Container, attachment_points};

/// The limit on a chain of symlinks in a container.
pub(super) const MAX_LINKS: usize = 8;

impl Engine {
    /// Returns the reason why reading a container's files could have a side effect, if there is one.
    ///
    /// To read even one file, the daemon sets up all of the container's mounts. In doing so it
    /// creates a directory on the host for each bind source or mount point that is missing.
    pub fn why_unsafe_to_read(&self, container: &Container) -> Option<String> {
        let host_paths = attachment_points(&container.mounts);
        // For a container in a restart loop, the daemon creates those directories anyway.
        if host_paths.is_empty() || container.state.status == "restarting" {
            return None;
        }
        if !self.address().is_on_this_machine() {
            return Some("its bind mounts cannot be seen from here".into());
        }
        let missing = host_paths.iter().find(|path| is_missing(path))?;
        Some(format!("it mounts {}, which is gone", missing.display()))
    }

    /// Returns the API URL of a path in a container. Fails if reading it could have a side effect.
    pub(super) async fn archive_url(&self, id: &str, path: &str) -> Result<String> {
        let container = Box::pin(self.container_if_any(id)).await?;
        if let Some(cause) = container.and_then(|found| self.why_unsafe_to_read(&found)) {
            return Err(Error::Failed(format!("cannot read {path}, since {cause}")));
        }
        let endpoint = format!("/containers/{}/archive", path_segment(id)?);
        Ok(Query::default().with("path", path).append_to(&endpoint))
    }

    /// Streams a file or directory of a container as a tar archive.
    pub async fn download(
        &self,
        id: &str,
        path: &str,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let url = self.archive_url(id, path).await?;
        self.get_stream(&url).await
    }

    /// Streams a container's file system, without its mounts, as a tar archive.
    ///
    /// The daemon sets up no mount for this, so it has no side effect.
    pub async fn export(&self, id: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let url = format!("/containers/{}/export", path_segment(id)?);
        self.get_stream(&url).await
    }

    async fn get_stream(&self, url: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let body = self.send_read(Method::GET, url).await?.into_body();
        let chunks = body.into_data_stream().map_err(io::Error::other);
        Ok(StreamReader::new(chunks))
    }

    /// Copies a file of a container into `destination`, following symlinks.
    ///
    /// Fails if it is not a regular file, or is larger than `max_bytes`.
    pub async fn fetch_file(
        &self,
        id: &str,
        path: &str,
        destination: Arc<File>,
        max_bytes: u64,
    ) -> Result<()> {
        let mut path = PathBuf::from(path);
        for _ in 0..MAX_LINKS {
            let tar = SyncIoBridge::new(self.download(id, &path.to_string_lossy()).await?);
            let destination = destination.clone();
            let extracted = run_blocking(move || extract_file(tar, destination, max_bytes)).await?;
            match extracted.map_err(Error::failed)? {
                Extracted::Link(target) => path.set_file_name(target),
                Extracted::File => return Ok(()),
            }
        }
        Err(Error::failed("too many links"))
    }

    /// Loads an archive of images. Returns the daemon's messages, one of which may be an error.
    pub async fn load(&self, load: Cleared<ImageLoad>) -> Result<Vec<Value>> {
        let mut archive = load.archive.try_clone().map_err(Error::failed)?;
        archive.rewind().map_err(Error::failed)?;
        let archive = tokio::fs::File::from_std(archive);

        let response = self
            .upload(Method::POST, "/images/load?quiet=1", archive)
            .await?;
        let messages = serde_json::Deserializer::from_slice(&response).into_iter();
        messages
            .collect::<serde_json::Result<_>>()
            .map_err(invalid_response)
    }
}

enum Extracted {
    File,
    /// Nothing was copied, because the entry is a link to this target.
    Link(PathBuf),
}

/// Copies the first entry of an archive into `destination`.
fn extract_file(
    tar: impl Read,
    mut destination: Arc<File>,
    max_bytes: u64,
) -> io::Result<Extracted> {
    let mut archive = tar::Archive::new(tar);
    let mut entry = archive.entries()?.next().ok_or(io::ErrorKind::NotFound)??;
    if let Some(target) = entry.link_name()? {
        return Ok(Extracted::Link(target.into_owned()));
    }
    if !entry.header().entry_type().is_file() || entry.size() > max_bytes {
        return Err(io::ErrorKind::InvalidData.into());
    }

    let copied_bytes = io::copy(&mut entry, &mut destination)?;
    if copied_bytes != entry.size() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Extracted::File)
}

/// Whether a path on this machine does not exist. One that this user may not access counts as present.
pub(super) fn is_missing(path: &Path) -> bool {
    path.metadata()
        .is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied)
}
