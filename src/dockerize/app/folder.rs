//! A read-only, bounded view of a folder. Paths in it are relative and use `/`.

use std::fmt::Display;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use encoding_rs::Encoding;
use serde::de::DeserializeOwned;
use walkdir::{DirEntry, WalkDir};

use super::Error;
use super::dockerfile::WORKSPACE_COMMENT;
use super::document::Toml;
use super::path::{depth, file_name, join, parent, slashed};
use crate::text::pattern::Pattern;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 6;
const MAX_SOURCES: usize = 500;
const MAX_SOURCE_BYTES: u64 = 128 << 10;

/// Folders that hold dependencies or caches, never the app.
const NOT_WALKED: [&str; 6] = [
    "node_modules",
    "__pycache__",
    "site-packages",
    "target",
    "vendor",
    "venv",
];

#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    boundary: PathBuf,
    files: OnceLock<Vec<String>>,
}

impl Folder {
    pub fn open(path: &Path, boundary: &Path) -> Result<Self, Error> {
        let folder = Self {
            path: path.to_owned(),
            boundary: boundary.canonicalize().unwrap_or(boundary.to_owned()),
            files: OnceLock::new(),
        };
        let refuse = |cause: String| Error::File {
            file: path.to_owned(),
            cause,
        };
        let real = (path.canonicalize()).map_err(|cause| refuse(cause.to_string()))?;
        if !real.starts_with(&folder.boundary) {
            return Err(refuse("is outside the allowed directory".into()));
        }
        fs::read_dir(real).map_err(|cause| refuse(cause.to_string()))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn error(&self, file: &str, cause: impl Display) -> Error {
        Error::File {
            file: self.path.join(file),
            cause: cause.to_string(),
        }
    }

    /// The folders above that could be this one's workspace root, nearest first, each with the
    /// way back down.
    pub fn possible_workspaces(&self) -> Result<Vec<(Folder, String)>, Error> {
        let dockerfile = self.read("Dockerfile")?;
        let above = self.path.ancestors().skip(1).filter_map(|root| {
            let member = slashed(self.path.strip_prefix(root).ok()?)?;
            Some((Self::open(root, &self.boundary).ok()?, member))
        });
        // A Dockerfile that shows no sign of the workspace was written for its own folder.
        let fits = |member: &str| {
            dockerfile.as_ref().is_none_or(|text| {
                let mut copied = pattern!(r"(?mi)^\s*(?:COPY|ADD)\s+(?:--\S+\s+)*(\S+)").all(text);
                text.contains(WORKSPACE_COMMENT)
                    || copied.any(|source| {
                        Path::new(&join("", source)).starts_with(member) && !self.has_folder(member)
                    })
            })
        };
        Ok(above.filter(|(_, member)| fits(member)).collect())
    }

    fn resolve(&self, name: &str) -> Option<PathBuf> {
        let real = self.path.join(name).canonicalize().ok()?;
        real.starts_with(&self.boundary).then_some(real)
    }

    fn size(&self, name: &str) -> Option<u64> {
        Some(self.resolve(name)?.metadata().ok()?.len())
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.resolve(name).is_some_and(|path| path.is_file())
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.resolve(name).is_some_and(|path| path.is_dir())
    }

    /// The file's path as it is spelled on disk, since Windows and macOS forgive a letter case
    /// that the build will not. A link counts wherever it leads; reading it is what is refused.
    pub fn find(&self, name: &str) -> Option<String> {
        let (parent, wanted) = (parent(name), file_name(name));
        let spelled = (fs::read_dir(self.resolve(parent)?).ok()?)
            .take(MAX_ENTRIES)
            .flatten()
            .filter(|entry| entry.file_name().eq_ignore_ascii_case(wanted))
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .min_by_key(|spelled| (spelled != wanted, spelled.clone()))?;
        Some(join(parent, &spelled))
    }

    pub fn find_any(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.find(name))
    }

    /// A manifest's text, or `None` when there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<String>, Error> {
        let Some(name) = self.find(name) else {
            return Ok(None);
        };
        let bytes = self.bytes(&name, MAX_FILE_BYTES + 1)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(self.error(&name, "is over the limit of 1 MiB"));
        }
        let text = decode(&bytes);
        if text.contains('\0') {
            return Err(self.error(&name, "is not text; save it as UTF-8"));
        }
        Ok(Some(text))
    }

    /// The start of a source file or lockfile. These only give hints, so a fault reads as empty.
    pub fn skim(&self, name: &str) -> String {
        decode(&self.bytes(name, MAX_FILE_BYTES).unwrap_or_default())
    }

    pub fn is_skimmed_whole(&self, name: &str) -> bool {
        self.size(name).is_some_and(|size| size <= MAX_FILE_BYTES)
    }

    /// Whether one of these source files matches.
    pub fn any_has(&self, files: &[&str], pattern: &Pattern) -> bool {
        files.iter().any(|file| pattern.is_match(&self.skim(file)))
    }

    /// The encoding that the file's byte order mark names.
    pub fn marked_encoding(&self, name: &str) -> Option<&'static Encoding> {
        Some(Encoding::for_bom(&self.bytes(name, 3).ok()?)?.0)
    }

    pub fn has_windows_lines(&self, name: &str) -> bool {
        let bytes = self.bytes(name, 512).unwrap_or_default();
        let first_line = bytes.split(|byte| *byte == b'\n').next();
        first_line.is_some_and(|line| line.ends_with(b"\r"))
    }

    fn bytes(&self, name: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let path = self.resolve(name).ok_or_else(|| {
            self.error(
                name,
                "is a link that is broken or leaves the allowed directory",
            )
        })?;
        // Opening a named pipe would wait for ever.
        if !path.is_file() {
            return Err(self.error(name, "is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(limit).read_to_end(&mut bytes))
            .map_err(|cause| self.error(name, cause))?;
        Ok(bytes)
    }

    /// A JSON object. As for npm, the last of two equal keys wins and a null is no value.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let parse = |text: String| {
            let mut object: serde_json::Map<_, _> = serde_json::from_str(&text)?;
            object.retain(|_, value| !value.is_null());
            serde_json::from_value(object.into())
        };
        let parsed = self.read(name)?.map(parse).transpose();
        parsed.map_err(|cause| self.error(name, cause))
    }

    pub fn toml(&self, name: &str) -> Result<Option<Toml>, Error> {
        let Some(text) = self.read(name)? else {
            return Ok(None);
        };
        match text.parse::<toml::Table>() {
            Ok(table) => Ok(Some(Toml(table.into()))),
            Err(fault) => {
                let offset = fault.span().map_or(0, |span| span.start);
                let line = 1 + text.bytes().take(offset).filter(|&it| it == b'\n').count();
                Err(self.error(name, format!("{} at line {line}", fault.message().trim())))
            }
        }
    }

    /// The app's own files, shallowest first. Links to folders are not followed.
    pub fn files(&self) -> Result<&[String], Error> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let walk = WalkDir::new(&self.path).min_depth(1).max_depth(MAX_DEPTH);
        let mut files = Vec::new();
        for (count, entry) in walk.into_iter().filter_entry(is_own).flatten().enumerate() {
            if count >= MAX_ENTRIES {
                let cause = format!("holds over {MAX_ENTRIES} files; name the app's own directory");
                return Err(self.error("", cause));
            }
            if !entry.file_type().is_dir() {
                files.extend(entry.path().strip_prefix(&self.path).ok().and_then(slashed));
            }
        }
        files.sort_by_cached_key(|file| (depth(file), file.clone()));
        Ok(self.files.get_or_init(|| files))
    }

    /// The shallowest source files with one of these endings, without tests and examples.
    pub fn sources(&self, endings: &[&str]) -> Result<Vec<&str>, Error> {
        let aside = pattern!(
            r"(?x) (^|/) (tests?|__tests__|e2e|examples|docs|migrations|testdata|benches) /
            | (^|/) (test_[^/]*|tests\.py|conftest\.py) $ | [._](test|spec)\.\w+$"
        );
        Ok((self.files()?.iter().map(String::as_str))
            .filter(|file| endings.iter().any(|ending| file.ends_with(ending)))
            .filter(|file| !aside.is_match(file))
            .take(MAX_SOURCES)
            .filter(|file| self.size(file).is_some_and(|size| size <= MAX_SOURCE_BYTES))
            .collect())
    }
}

fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn is_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !entry.file_type().is_dir()
        || !(name.starts_with('.')
            || NOT_WALKED.contains(&name.as_ref())
            || entry.path().join("pyvenv.cfg").symlink_metadata().is_ok())
}
