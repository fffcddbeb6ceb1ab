//! Records the hash of each file that dockerize writes, under `written/` in the state directory.
//!
//! A file that still has that hash holds no work of the user's, so it can be replaced without approval.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::base::{create_private_dir, hash_key, private_file_options, read_file, sha256};

pub struct GeneratedFiles {
    dir: PathBuf,
}

impl GeneratedFiles {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("written"),
        }
    }

    /// Whether `file` is a regular file with just the text that dockerize last wrote there.
    pub fn is_unedited(&self, file: &Path) -> bool {
        let is_regular = file
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        match (read_file(file), read_file(&self.record_path(file))) {
            (Ok(text), Ok(stored)) => is_regular && stored == record_for(&text),
            _ => false,
        }
    }

    pub fn record(&self, file: &Path, text: &str) -> io::Result<()> {
        create_private_dir(&self.dir)?;
        let mut record = private_file_options()
            .write(true)
            .truncate(true)
            .open(self.record_path(file))?;
        record.write_all(record_for(text).as_bytes())
    }

    fn record_path(&self, file: &Path) -> PathBuf {
        self.dir.join(hash_key(&file.to_string_lossy()))
    }
}

fn record_for(text: &str) -> String {
    let without_bom = text.trim_start_matches('\u{feff}');
    json!({"version": 1, "sha256": sha256(without_bom)}).to_string()
}
