//! The record of one client's setup, from which that is checked and undone.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::AgentClient;
use super::document::Patch;
use super::transaction::{read, unusable};
use crate::base::{Error, Result, UserDirs};

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub version: u32,
    /// The `changes::REVISION` of the dtool that wrote it.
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
    /// `None` where there was no file.
    pub before: Option<String>,
    pub after: Option<String>,
    pub patches: Vec<Patch>,
    /// Those that had to be made for it, the deepest first.
    pub folders: Vec<PathBuf>,
}

impl Receipt {
    pub fn file(client: AgentClient) -> Result<PathBuf> {
        let state = UserDirs::of_user().map_err(Error::failed)?.state;
        Ok(state.join(format!("setup/{client}.json")))
    }

    pub fn exists(client: AgentClient) -> bool {
        Self::file(client).is_ok_and(|file| file.exists())
    }

    /// `None` if the client is not set up.
    pub fn load(client: AgentClient) -> Result<Option<Self>> {
        let file = Self::file(client)?;
        let Some(text) = read(&file)? else {
            return Ok(None);
        };
        let receipt: Self = serde_json::from_str(&text).map_err(|error| unusable(&file, error))?;
        if receipt.version != VERSION {
            return Err(unusable(&file, "a later dtool wrote it"));
        }
        Ok(Some(receipt))
    }
}
