//! Looks into a container: at one file through the engine, or with a program of its own.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use hyper::Method;
use serde_json::json;
use tokio_util::io::SyncIoBridge;

use super::archive::MAX_LINKS;
use super::{Engine, parse};
use crate::base::{Error, Json, Result, optional, run_blocking};
use crate::effect::Probe;
use crate::gate::Cleared;

const PEEK_DEADLINE: Duration = Duration::from_secs(3);
/// Enough for a script's first lines, and for the name of a binary's loader.
const HEAD_BYTES: u64 = 4096;
/// A folder's archive holds its files' contents, so its listing ends here.
const LISTING_BYTES: u64 = 1 << 20;

/// A file or a folder in a container.
#[derive(Clone, Debug, Default)]
pub struct FileInfo {
    pub uid: u64,
    pub gid: u64,
    pub mode: u32,
    pub size: u64,
    /// In Unix seconds.
    pub modified: i64,
    pub is_folder: bool,
    /// A file's first bytes.
    pub head: Vec<u8>,
    /// The first names in a folder.
    pub names: Vec<String>,
}

impl Engine {
    /// What the program printed, on either stream.
    pub async fn probe(&self, peek: Cleared<Probe>) -> Result<String> {
        let printed = self.printed_inside(&peek.container, peek.argv, &[]);
        self.within(PEEK_DEADLINE, Box::pin(printed)).await
    }

    pub(super) async fn printed_inside(
        &self,
        id: &str,
        argv: &[&str],
        env: &[String],
    ) -> Result<String> {
        let exec = json!({"Cmd": argv, "Env": env, "AttachStdout": true, "AttachStderr": true, "Tty": true});
        let made = self
            .order(Method::POST, &format!("/containers/{id}/exec"), &exec)
            .await?;
        let start = format!("/exec/{}/start", parse(&made)?["Id"].text());
        let said = self
            .order(Method::POST, &start, &json!({"Tty": true}))
            .await?;
        Ok(String::from_utf8_lossy(&said).into_owned())
    }

    /// What is at a path, with links followed. The container need not run, or have any program.
    pub async fn file_info(&self, id: &str, path: &str) -> Result<Option<FileInfo>> {
        let mut path = PathBuf::from(path);
        for _ in 0..MAX_LINKS {
            let Some(tar) = optional(self.download(id, &path.to_string_lossy()).await)? else {
                return Ok(None);
            };
            let tar = SyncIoBridge::new(tar).take(LISTING_BYTES);
            match run_blocking(|| first_entry(tar))
                .await?
                .map_err(Error::failed)?
            {
                (_, Some(link)) => path.set_file_name(link),
                (inode, None) => return Ok(Some(inode)),
            }
        }
        Err(Error::failed("too many links"))
    }
}

/// With its target, if it is a link.
fn first_entry(tar: impl Read) -> io::Result<(FileInfo, Option<PathBuf>)> {
    let mut archive = tar::Archive::new(tar);
    let mut entries = archive.entries()?;
    let mut entry = entries.next().ok_or(io::ErrorKind::NotFound)??;
    let (header, link) = (entry.header(), entry.link_name()?.map(PathBuf::from));
    let mut inode = FileInfo {
        uid: header.uid()?,
        gid: header.gid()?,
        mode: header.mode()? & 0o7777,
        size: entry.size(),
        modified: header.mtime()?.try_into().unwrap_or_default(),
        is_folder: header.entry_type().is_dir(),
        ..FileInfo::default()
    };
    entry
        .by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut inode.head)?;
    let name = |entry: io::Result<tar::Entry<'_, _>>| {
        Some(
            entry
                .ok()?
                .path()
                .ok()?
                .iter()
                .nth(1)?
                .to_string_lossy()
                .into_owned(),
        )
    };
    if inode.is_folder {
        inode.names.extend(entries.map_while(name));
        inode.names.dedup();
    }
    Ok((inode, link))
}
