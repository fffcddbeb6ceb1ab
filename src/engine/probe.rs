//! Examines a container from the inside: runs a fixed command in it, or reads one of its files.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use hyper::Method;
use serde_json::json;
use tokio_util::io::SyncIoBridge;

use super::Engine;
use super::api::parse_json;
use super::archive::MAX_LINKS;
use crate::base::{Error, Json, Result, none_if_not_found, run_blocking};
use crate::effect::Probe;
use crate::gate::Cleared;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// Enough for a script's first lines, and for the name of a binary's loader.
const HEAD_BYTES: u64 = 4096;
/// A directory's archive includes the contents of its files, so only this much of it is read.
const MAX_ARCHIVE_BYTES: u64 = 1 << 20;

/// A file or a directory in a container.
#[derive(Clone, Debug, Default)]
pub struct FileInfo {
    pub uid: u64,
    pub gid: u64,
    /// The permission bits.
    pub mode: u32,
    pub size: u64,
    /// In Unix seconds.
    pub modified: i64,
    pub is_dir: bool,
    /// A file's first bytes.
    pub head: Vec<u8>,
    /// The names of a directory's entries. In a large directory, only the first ones.
    pub names: Vec<String>,
}

/// The first entry of an archive.
struct FirstEntry {
    info: FileInfo,
    link_target: Option<PathBuf>,
}

impl Engine {
    /// Runs one of dtool's read-only commands in a container. Returns its stdout and stderr as one text.
    pub async fn probe(&self, probe: Cleared<Probe>) -> Result<String> {
        let output = self.exec_output(&probe.container, probe.argv, &[]);
        self.with_timeout(PROBE_TIMEOUT, Box::pin(output)).await
    }

    /// Runs a command in a container, and returns its output whatever its exit status.
    ///
    /// The command gets a TTY, so its stdout and stderr arrive as one stream without frames.
    pub(super) async fn exec_output(
        &self,
        id: &str,
        argv: &[&str],
        env: &[String],
    ) -> Result<String> {
        let config = json!({
            "Cmd": argv,
            "Env": env,
            "AttachStdout": true,
            "AttachStderr": true,
            "Tty": true,
        });
        let create_path = format!("/containers/{id}/exec");
        let created = self
            .send_change(Method::POST, &create_path, &config)
            .await?;

        let start_path = format!("/exec/{}/start", parse_json(&created)?["Id"].text());
        let output = self
            .send_change(Method::POST, &start_path, &json!({"Tty": true}))
            .await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// Describes a path in a container, following symlinks. Returns `None` if nothing is there.
    ///
    /// The container does not have to be running, and needs no program for this.
    pub async fn file_info(&self, id: &str, path: &str) -> Result<Option<FileInfo>> {
        let mut path = PathBuf::from(path);
        for _ in 0..MAX_LINKS {
            let Some(tar) = none_if_not_found(self.download(id, &path.to_string_lossy()).await)?
            else {
                return Ok(None);
            };
            let tar = SyncIoBridge::new(tar).take(MAX_ARCHIVE_BYTES);
            let entry = run_blocking(|| read_first_entry(tar))
                .await?
                .map_err(Error::failed)?;
            match entry.link_target {
                Some(target) => path.set_file_name(target),
                None => return Ok(Some(entry.info)),
            }
        }
        Err(Error::failed("too many links"))
    }
}

fn read_first_entry(tar: impl Read) -> io::Result<FirstEntry> {
    let mut archive = tar::Archive::new(tar);
    let mut entries = archive.entries()?;
    let mut entry = entries.next().ok_or(io::ErrorKind::NotFound)??;

    let link_target = entry.link_name()?.map(PathBuf::from);
    let header = entry.header();
    let mut info = FileInfo {
        uid: header.uid()?,
        gid: header.gid()?,
        mode: header.mode()? & 0o7777,
        size: entry.size(),
        modified: header.mtime()?.try_into().unwrap_or_default(),
        is_dir: header.entry_type().is_dir(),
        ..FileInfo::default()
    };
    entry
        .by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut info.head)?;

    if info.is_dir {
        // The archive may be cut off, so an error just ends the listing.
        info.names
            .extend(entries.map_while(|entry| child_name(&entry.ok()?)));
        info.names.dedup();
    }
    Ok(FirstEntry { info, link_target })
}

/// Returns `b` for the entry `a/b/c`: the child of the archive's top directory that it belongs to.
fn child_name(entry: &tar::Entry<'_, impl Read>) -> Option<String> {
    let path = entry.path().ok()?;
    let name = path.iter().nth(1)?;
    Some(name.to_string_lossy().into_owned())
}
