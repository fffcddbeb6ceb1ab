//! A read-only view of an app's directory.
//!
//! Paths in it are relative and use `/`. Nothing outside a boundary directory is read, even through
//! a symlink, and every read and listing has a size limit.
//!
//! There are two ways to read a file. [`AppDir::read`] is for manifests, and reports every problem.
//! [`AppDir::read_or_empty`] is for source files and lockfiles, which only give hints.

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
use super::path::{depth, file_name, join, normalize, parent, to_slash_path};
use super::toml_document::TomlDocument;
use crate::text::pattern::Pattern;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 6;
const MAX_SOURCES: usize = 500;
const MAX_SOURCE_BYTES: u64 = 128 << 10;
const MAX_BOM_BYTES: u64 = 3;
const MAX_FIRST_LINE_BYTES: u64 = 512;

/// Directories that hold dependencies or caches, never the app.
const SKIPPED_DIRS: [&str; 6] = [
    "node_modules",
    "__pycache__",
    "site-packages",
    "target",
    "vendor",
    "venv",
];

#[derive(Debug, Clone)]
pub struct AppDir {
    path: PathBuf,
    boundary: PathBuf,
    /// The cached result of [`Self::files`].
    files: OnceLock<Vec<String>>,
}

/// A directory above the app, and the app's place in it.
pub struct WorkspaceLocation {
    pub root: AppDir,
    /// The app's path, relative to `root`.
    pub member: String,
}

impl AppDir {
    /// Fails if `path` is outside `boundary`, or is not a directory that can be listed.
    pub fn open(path: &Path, boundary: &Path) -> Result<Self, Error> {
        let boundary = boundary.canonicalize().unwrap_or(boundary.to_owned());
        let error = |cause: String| Error::File {
            file: path.to_owned(),
            cause,
        };
        let real_path = path
            .canonicalize()
            .map_err(|cause| error(cause.to_string()))?;
        if !real_path.starts_with(&boundary) {
            return Err(error("is outside the allowed directory".into()));
        }
        fs::read_dir(real_path).map_err(|cause| error(cause.to_string()))?;
        Ok(Self {
            path: path.to_owned(),
            boundary,
            files: OnceLock::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// An error about `file`, or about the directory itself if `file` is empty.
    pub fn file_error(&self, file: &str, cause: impl Display) -> Error {
        Error::File {
            file: self.path.join(file),
            cause: cause.to_string(),
        }
    }

    /// The directories above this one that could be its workspace root, nearest first.
    pub fn workspace_candidates(&self) -> Result<Vec<WorkspaceLocation>, Error> {
        let dockerfile = self.read("Dockerfile")?;
        let ancestors = self.path.ancestors().skip(1);
        let mut candidates: Vec<WorkspaceLocation> = ancestors
            .filter_map(|root| self.location_in(root))
            .collect();
        // A Dockerfile that shows no sign of the workspace was written for its own directory.
        if let Some(dockerfile) = &dockerfile {
            candidates.retain(|candidate| self.builds_from_root(dockerfile, &candidate.member));
        }
        Ok(candidates)
    }

    fn location_in(&self, root: &Path) -> Option<WorkspaceLocation> {
        let member = to_slash_path(self.path.strip_prefix(root).ok()?)?;
        let root = Self::open(root, &self.boundary).ok()?;
        Some(WorkspaceLocation { root, member })
    }

    /// Whether the Dockerfile expects a build context in which this directory is at `member`.
    fn builds_from_root(&self, dockerfile: &str, member: &str) -> bool {
        if dockerfile.contains(WORKSPACE_COMMENT) {
            return true;
        }
        let copy_source = pattern!(r"(?mi)^\s*(?:COPY|ADD)\s+(?:--\S+\s+)*(\S+)");
        let copies_member = copy_source
            .all_captures(dockerfile)
            .any(|source| Path::new(&normalize(source)).starts_with(member));
        copies_member && !self.has_dir(member)
    }

    /// The real path of `name`, or `None` if it does not exist or leads outside the boundary.
    fn resolve(&self, name: &str) -> Option<PathBuf> {
        let real_path = self.path.join(name).canonicalize().ok()?;
        real_path.starts_with(&self.boundary).then_some(real_path)
    }

    fn file_size(&self, name: &str) -> Option<u64> {
        Some(self.resolve(name)?.metadata().ok()?.len())
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.resolve(name).is_some_and(|path| path.is_file())
    }

    pub fn has_dir(&self, name: &str) -> bool {
        self.resolve(name).is_some_and(|path| path.is_dir())
    }

    /// Finds a file regardless of the letter case of its name, and returns its path as it is spelled
    /// on disk. Windows and macOS forgive a wrong case, but the build will not.
    ///
    /// A symlink is found wherever it leads. Only reading it is refused.
    pub fn find_file(&self, name: &str) -> Option<String> {
        let dir = parent(name);
        let wanted = file_name(name);
        let entries = fs::read_dir(self.resolve(dir)?).ok()?;
        let name_on_disk = entries
            .take(MAX_ENTRIES)
            .flatten()
            .filter(|entry| entry.file_name().eq_ignore_ascii_case(wanted))
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            // Prefers the exact spelling, then the first in sort order.
            .min_by_key(|spelling| (spelling != wanted, spelling.clone()))?;
        Some(join(dir, &name_on_disk))
    }

    /// The first of `names` that [`Self::find_file`] finds.
    pub fn find_first_file(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.find_file(name))
    }

    /// A manifest's text, or `None` if there is no such file.
    ///
    /// Fails if the file cannot be read, is too large, or is not text.
    pub fn read(&self, name: &str) -> Result<Option<String>, Error> {
        let Some(name) = self.find_file(name) else {
            return Ok(None);
        };
        let bytes = self.read_bytes(&name, MAX_FILE_BYTES + 1)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(self.file_error(&name, "is over the limit of 1 MiB"));
        }
        let text = decode(&bytes);
        if text.contains('\0') {
            return Err(self.file_error(&name, "is not text; save it as UTF-8"));
        }
        Ok(Some(text))
    }

    /// A file's text up to the read limit, or an empty string if it cannot be read.
    pub fn read_or_empty(&self, name: &str) -> String {
        decode(&self.read_bytes(name, MAX_FILE_BYTES).unwrap_or_default())
    }

    /// Whether [`Self::read_or_empty`] reads the file to its end.
    pub fn is_within_read_limit(&self, name: &str) -> bool {
        self.file_size(name)
            .is_some_and(|size| size <= MAX_FILE_BYTES)
    }

    pub fn file_matches(&self, file: &str, pattern: &Pattern) -> bool {
        pattern.is_match(&self.read_or_empty(file))
    }

    pub fn any_file_matches(&self, files: &[&str], pattern: &Pattern) -> bool {
        files.iter().any(|file| self.file_matches(file, pattern))
    }

    /// The encoding that the file's byte order mark names, if it has one.
    pub fn bom_encoding(&self, name: &str) -> Option<&'static Encoding> {
        let bytes = self.read_bytes(name, MAX_BOM_BYTES).ok()?;
        let (encoding, _bom_length) = Encoding::for_bom(&bytes)?;
        Some(encoding)
    }

    /// Whether the file's first line ends in CRLF.
    pub fn has_crlf_line_endings(&self, name: &str) -> bool {
        let bytes = self
            .read_bytes(name, MAX_FIRST_LINE_BYTES)
            .unwrap_or_default();
        let first_line = bytes.split(|byte| *byte == b'\n').next();
        first_line.is_some_and(|line| line.ends_with(b"\r"))
    }

    fn read_bytes(&self, name: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let Some(path) = self.resolve(name) else {
            let cause = "is a link that is broken or leaves the allowed directory";
            return Err(self.file_error(name, cause));
        };
        // Opening a named pipe would block forever.
        if !path.is_file() {
            return Err(self.file_error(name, "is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(limit).read_to_end(&mut bytes))
            .map_err(|cause| self.file_error(name, cause))?;
        Ok(bytes)
    }

    /// Parses a file that holds a JSON object. Returns `None` if there is no such file.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(text) = self.read(name)? else {
            return Ok(None);
        };
        let object = parse_json_object(&text).map_err(|cause| self.file_error(name, cause))?;
        Ok(Some(object))
    }

    /// Parses a TOML file. Returns `None` if there is no such file.
    pub fn read_toml(&self, name: &str) -> Result<Option<TomlDocument>, Error> {
        let Some(text) = self.read(name)? else {
            return Ok(None);
        };
        let document = TomlDocument::parse(&text).map_err(|cause| self.file_error(name, cause))?;
        Ok(Some(document))
    }

    /// The app's own files, shallowest first. Symlinks to directories are not followed.
    ///
    /// Fails if the directory has too many entries to be a single app.
    pub fn files(&self) -> Result<&[String], Error> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let walk = WalkDir::new(&self.path).min_depth(1).max_depth(MAX_DEPTH);
        let entries = walk
            .into_iter()
            .filter_entry(|entry| !is_skipped_dir(entry));
        let mut files = Vec::new();
        for (count, entry) in entries.flatten().enumerate() {
            if count >= MAX_ENTRIES {
                let cause = format!("holds over {MAX_ENTRIES} files; name the app's own directory");
                return Err(self.file_error("", cause));
            }
            if !entry.file_type().is_dir()
                && let Ok(relative) = entry.path().strip_prefix(&self.path)
            {
                files.extend(to_slash_path(relative));
            }
        }
        files.sort_by_cached_key(|file| (depth(file), file.clone()));
        Ok(self.files.get_or_init(|| files))
    }

    /// The shallowest files with one of these extensions, without tests, examples and large files.
    pub fn source_files(&self, extensions: &[&str]) -> Result<Vec<&str>, Error> {
        let not_app_code = pattern!(
            r"(?x) (^|/) (tests?|__tests__|e2e|examples|docs|migrations|testdata|benches) /
            | (^|/) (test_[^/]*|tests\.py|conftest\.py) $ | [._](test|spec)\.\w+$"
        );
        let sources = self
            .files()?
            .iter()
            .map(String::as_str)
            .filter(|file| extensions.iter().any(|extension| file.ends_with(extension)))
            .filter(|file| !not_app_code.is_match(file))
            .take(MAX_SOURCES)
            .filter(|file| {
                self.file_size(file)
                    .is_some_and(|size| size <= MAX_SOURCE_BYTES)
            });
        Ok(sources.collect())
    }
}

/// Decodes UTF-8, or the encoding that a byte order mark names, and turns line endings into `\n`.
fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Parses as npm does: the last of two equal keys wins, and a null counts as a missing key.
fn parse_json_object<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut object: serde_json::Map<_, _> = serde_json::from_str(text)?;
    object.retain(|_, value| !value.is_null());
    serde_json::from_value(object.into())
}

/// Whether the entry is a hidden directory, a cache, or a directory of dependencies.
fn is_skipped_dir(entry: &DirEntry) -> bool {
    if !entry.file_type().is_dir() {
        return false;
    }
    let name = entry.file_name().to_string_lossy();
    let is_virtualenv = || entry.path().join("pyvenv.cfg").symlink_metadata().is_ok();
    name.starts_with('.') || SKIPPED_DIRS.contains(&name.as_ref()) || is_virtualenv()
}
