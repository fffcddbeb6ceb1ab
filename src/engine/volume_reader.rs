//! Lists and reads the files of a volume with `sh`, `find`, `stat` and `tar` in a container.
//!
//! The Engine API can only send all of a directory. These programs are in nearly every image, and
//! need neither root nor access to the engine's own directory. The commands are fixed and only read.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;
use http_body_util::BodyExt;
use hyper::Method;
use jiff::Timestamp;
use rustix::fs::FileType;
use serde_json::json;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Engine;
use super::api::parse_json;
use crate::base::{Error, Json, Result, byte_prefix, random_id, run_blocking};
use crate::trash::directory::{FileStat, MAX_FILES, Scan, without_dots};

/// A name can hold any byte, so each record starts with a random mark, `$1`. One more ends the list.
const LIST_SCRIPT: &str = r#"command -v tar >/dev/null && { find . -exec stat -c "$1%f|%u|%g|%s|%i|%y|%z|%n" {} +; echo "$1"; }"#;
/// More than [`MAX_FILES`] records of a usual length.
const MAX_LIST_BYTES: u64 = 400 * MAX_FILES as u64;
/// With more than this in names, the whole volume is read.
const MAX_ARGUMENT_BYTES: usize = 256 << 10;
const MAX_ERROR_BYTES: u64 = 1 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;
const STDOUT_FRAME: u8 = 1;

/// A running container, and the directory at which it has all of a volume and nothing else.
#[derive(Clone, Debug)]
pub struct MountedVolume {
    pub container: String,
    pub dir: String,
}

impl Engine {
    /// Fails if the container lacks the programs, or if they cannot list everything.
    pub async fn scan_volume(&self, volume: &MountedVolume) -> Result<Scan> {
        let mark = byte_prefix(&random_id(), 16).to_owned();
        let argv = ["sh", "-c", LIST_SCRIPT, "sh", &mark].map(String::from);
        let mut output = self.exec_stream(volume, &argv).await?;
        let read = move || {
            let mut list = Vec::new();
            (&mut output).take(MAX_LIST_BYTES).read_to_end(&mut list)?;
            // A file may well be deleted between `find` and `stat`.
            let errors = String::from_utf8_lossy(&output.stderr);
            let mut errors = errors.lines();
            if let Some(error) = errors.find(|line| !line.ends_with("No such file or directory")) {
                return Err(io::Error::other(error.to_owned()));
            }
            parse_list(&list, &mark).ok_or(io::Error::other("its files cannot be listed"))
        };
        let files = run_blocking(read).await?.map_err(Error::failed)?;
        Ok(Scan::from_files(files))
    }

    /// Streams a tar archive that has at least these files, unless they are gone. Reading it blocks.
    pub async fn archive_of_files(
        &self,
        volume: &MountedVolume,
        paths: &[&Path],
    ) -> Result<impl Read + Send + use<>> {
        let mut argv = ["tar", "-cf", "-"].map(String::from).to_vec();
        argv.extend(as_arguments(paths).unwrap_or(vec![".".into()]));
        self.exec_stream(volume, &argv).await
    }

    async fn exec_stream(&self, volume: &MountedVolume, argv: &[String]) -> Result<ExecOutput> {
        let config = json!({
            "Cmd": argv,
            "User": "0:0",
            "WorkingDir": volume.dir,
            "Env": ["LC_ALL=C", "TZ=UTC0", "TAR_OPTIONS=", "BASH_ENV="],
            "AttachStdout": true,
            "AttachStderr": true,
        });
        let create_path = format!("/containers/{}/exec", volume.container);
        let created = self
            .send_change(Method::POST, &create_path, &config)
            .await?;
        let start_path = format!("/exec/{}/start", parse_json(&created)?["Id"].text());
        let response = self.send_for_stream(&start_path, &json!({})).await?;

        let chunks = response.into_body().into_data_stream();
        let frames = SyncIoBridge::new(StreamReader::new(chunks.map_err(io::Error::other)));
        Ok(ExecOutput {
            frames: Box::new(BufReader::with_capacity(READ_BUFFER_BYTES, frames)),
            unread_in_frame: 0,
            stderr: Vec::new(),
        })
    }
}

/// Returns `None` if the paths cannot all be passed to `tar`, which would interpret a backslash.
fn as_arguments(paths: &[&Path]) -> Option<Vec<String>> {
    let mut arguments = Vec::new();
    let mut total_bytes = 0;
    for path in paths {
        let path = path.to_str().filter(|path| !path.contains('\\'))?;
        total_bytes += path.len() + size_of::<usize>();
        arguments.push(format!("./{path}"));
    }
    (total_bytes <= MAX_ARGUMENT_BYTES).then_some(arguments)
}

/// Reads the stdout of an exec, and collects its stderr.
///
/// The daemon sends both in frames. A header has the stream in its first byte, and the length in its
/// last four.
struct ExecOutput {
    frames: Box<dyn Read + Send>,
    unread_in_frame: u64,
    stderr: Vec<u8>,
}

impl Read for ExecOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread_in_frame == 0 {
            let mut header = [0; 8];
            match self.frames.read_exact(&mut header) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(0),
                result => result?,
            }
            let [stream, _, _, _, length @ ..] = header;
            let length = u32::from_be_bytes(length).into();
            if stream == STDOUT_FRAME {
                self.unread_in_frame = length;
                continue;
            }
            (&mut self.frames)
                .take(length)
                .read_to_end(&mut self.stderr)?;
            if self.stderr.len() as u64 > MAX_ERROR_BYTES {
                return Err(io::Error::other("its files cannot be read"));
            }
        }
        let count = (&mut self.frames).take(self.unread_in_frame).read(buffer)?;
        self.unread_in_frame -= count as u64;
        Ok(count)
    }
}

/// Parses the output of [`LIST_SCRIPT`], without special files. Returns `None` unless it is complete.
fn parse_list(list: &[u8], mark: &str) -> Option<Vec<(PathBuf, FileStat)>> {
    let mut starts: VecDeque<usize> = memchr::memmem::find_iter(list, mark).collect();
    if list.get(starts.back()? + mark.len()..)? != b"\n" {
        return None;
    }
    let mut files = Vec::new();
    while let Some(start) = starts.pop_front()
        && let Some(&end) = starts.front()
    {
        let record = list.get(start + mark.len()..end)?.strip_suffix(b"\n")?;
        let (path, stat) = parse_record(record)?;
        if matches!(
            stat.kind(),
            FileType::Directory | FileType::RegularFile | FileType::Symlink
        ) {
            files.push((path, stat));
        }
    }
    (!files.is_empty()).then_some(files)
}

fn parse_record(record: &[u8]) -> Option<(PathBuf, FileStat)> {
    let mut fields = record.splitn(8, |byte| *byte == b'|');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let stat = FileStat {
        mode: u32::from_str_radix(text()?, 16).ok()?,
        uid: text()?.parse().ok()?,
        gid: text()?.parse().ok()?,
        size: text()?.parse().ok()?,
        inode: text()?.parse().ok()?,
        modified: parse_time(text()?)?,
        changed: parse_time(text()?)?,
    };
    let path = without_dots(Path::new(OsStr::from_bytes(fields.next()?)));
    Some((path, stat.without_directory_details()))
}

/// Parses a UTC time such as `2024-05-04 10:12:00.123456789 +0000` into Unix nanoseconds.
///
/// An older BusyBox prints no offset, and only zeros for the fraction.
fn parse_time(text: &str) -> Option<i64> {
    let time: Timestamp = format!("{}Z", text.trim_end_matches(" +0000"))
        .parse()
        .ok()?;
    let nanos = time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into());
    nanos.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOT: &str =
        "M41ed|0|0|4096|2|2024-05-04 10:12:00.5 +0000|2024-05-04 10:12:00.5 +0000|.\n";

    #[test]
    fn a_name_may_hold_separators_and_a_list_without_its_end_is_refused() {
        let file = "M81a4|5|6|3|9|1970-01-01 00:00:01.000000002 +0000|1970-01-01 00:00:03.000000000|./a|b\nc\n";
        let socket = "Mc1ed|0|0|0|7|1970-01-01 00:00:01.0 +0000|1970-01-01 00:00:01.0 +0000|./s\n";
        let files = parse_list(format!("{ROOT}{file}{socket}M\n").as_bytes(), "M").unwrap();
        let [(root, _), (path, stat)] = files.as_slice() else {
            panic!("{files:?}")
        };
        assert_eq!(root, Path::new(""));
        assert_eq!(path, Path::new("a|b\nc"));
        assert_eq!((stat.uid, stat.size), (5, 3));
        assert_eq!(
            (stat.modified, stat.changed),
            (1_000_000_002, 3_000_000_000)
        );

        assert_eq!(parse_list(format!("{ROOT}{file}").as_bytes(), "M"), None);
        assert_eq!(parse_list(b"M\n", "M"), None);
    }
}
