//! Paths in the trash's JSON files.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

/// A path that is percent-encoded in JSON, since a path need not be valid UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct StoredPath(pub PathBuf);

impl From<String> for StoredPath {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}

impl From<StoredPath> for String {
    fn from(path: StoredPath) -> Self {
        const ESCAPED: &percent_encoding::AsciiSet = &CONTROLS.add(b'%');
        percent_encode(path.0.as_os_str().as_bytes(), ESCAPED).to_string()
    }
}

impl std::borrow::Borrow<Path> for StoredPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}
