//! The record of what `dtool setup` changed for one client. `dtool doctor` checks the client's
//! settings against it, and `dtool setup --remove` undoes it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::AgentClient;
use super::patch::Patch;
use super::transaction::{read_if_exists, unusable_file};
use crate::base::{Error, Result, UserDirs};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// The [`FORMAT_VERSION`] of the dtool that wrote it.
    pub version: u32,
    /// The [`REVISION`](super::changes::REVISION) of the dtool that wrote it.
    #[serde(default)]
    pub revision: u32,
    /// The dtool binary that the settings name, with its flags. Empty at revision 0.
    #[serde(default)]
    pub command: Vec<String>,
    pub files: Vec<ChangedFile>,
}

#[derive(Serialize, Deserialize)]
pub struct ChangedFile {
    pub file: PathBuf,
    /// The text before the setup, or `None` if the file did not exist.
    pub before: Option<String>,
    /// The text that the setup wrote.
    pub after: Option<String>,
    pub patches: Vec<Patch>,
    /// The directories that had to be created for the file, the deepest first.
    #[serde(rename = "folders")]
    pub created_dirs: Vec<PathBuf>,
}

impl Receipt {
    /// The directory that holds the receipts of all clients.
    pub fn dir() -> Result<PathBuf> {
        let user_dirs = UserDirs::of_user().map_err(Error::failed)?;
        Ok(user_dirs.state.join("setup"))
    }

    pub fn path(client: AgentClient) -> Result<PathBuf> {
        Ok(Self::dir()?.join(format!("{client}.json")))
    }

    pub fn exists(client: AgentClient) -> bool {
        Self::path(client).is_ok_and(|path| path.exists())
    }

    /// Returns `None` if the client is not set up. Fails if the receipt is damaged, or has another
    /// format version.
    pub fn load(client: AgentClient) -> Result<Option<Self>> {
        let path = Self::path(client)?;
        let Some(text) = read_if_exists(&path)? else {
            return Ok(None);
        };
        let receipt: Self =
            serde_json::from_str(&text).map_err(|error| unusable_file(&path, error))?;
        if receipt.version != FORMAT_VERSION {
            let cause = format!(
                "it has format version {}, which this dtool cannot read",
                receipt.version
            );
            return Err(unusable_file(&path, cause));
        }
        Ok(Some(receipt))
    }
}
