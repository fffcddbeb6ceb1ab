//! One change to a settings file. Setup receipts store patches, so their serialized form is fixed.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Each `path` lists the keys that lead from the top of the file to a setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Patch {
    /// Sets a value, and replaces the user's own.
    Set { path: Vec<String>, value: Value },
    /// Sets a value only if the user has none.
    #[serde(rename = "Default")]
    SetDefault { path: Vec<String>, value: Value },
    /// Adds dtool's entry to a list of hooks, and replaces any earlier one.
    #[serde(rename = "Add")]
    AddHook {
        path: Vec<String>,
        entry: Value,
        /// How the command of dtool's entry ends. It identifies the entry even if the binary has moved.
        #[serde(rename = "ending")]
        command_suffix: String,
    },
    /// Sets the whole text of a file that only dtool writes.
    #[serde(rename = "Whole")]
    WholeFile(String),
}

impl Patch {
    /// [`Patch::WholeFile`] replaces an existing file only if its first line contains this.
    pub const GENERATED_FILE_MARKER: &str = "Written by dtool setup.";

    pub fn set(path: &[&str], value: impl Into<Value>) -> Self {
        Self::Set {
            path: owned_path(path),
            value: value.into(),
        }
    }

    pub fn set_default(path: &[&str], value: impl Into<Value>) -> Self {
        Self::SetDefault {
            path: owned_path(path),
            value: value.into(),
        }
    }
}

fn owned_path(path: &[&str]) -> Vec<String> {
    path.iter().copied().map(String::from).collect()
}

/// The patch's line in the preview of `dtool setup`.
impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set { path, value } | Self::SetDefault { path, value } => {
                write!(f, "{} = {value}", path.join("."))
            }
            Self::AddHook { path, entry, .. } => write!(f, "{} += {entry}", path.join(".")),
            Self::WholeFile(_) => f.write_str("a script that puts the shim on the shell's PATH"),
        }
    }
}
