//! Remembers the files that dockerize wrote. One that nobody has touched since holds no work of the user's.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::base::{create_private_dir, hash_key, private_file_options, read_file, sha256};

pub struct Written {
    folder: PathBuf,
}

impl Written {
    pub fn in_folder(state: &Path) -> Self {
        Self {
            folder: state.join("written"),
        }
    }

    pub fn is_untouched(&self, file: &Path) -> bool {
        let is_plain = file.symlink_metadata().is_ok_and(|it| it.is_file());
        match (read_file(file), read_file(&self.place(file))) {
            (Ok(text), Ok(stored)) => is_plain && stored == record(&text),
            _ => false,
        }
    }

    pub fn remember(&self, file: &Path, text: &str) -> std::io::Result<()> {
        create_private_dir(&self.folder)?;
        let mut stored = private_file_options()
            .write(true)
            .truncate(true)
            .open(self.place(file))?;
        stored.write_all(record(text).as_bytes())
    }

    fn place(&self, file: &Path) -> PathBuf {
        self.folder.join(hash_key(&file.to_string_lossy()))
    }
}

fn record(text: &str) -> String {
    json!({"version": 1, "sha256": sha256(text.trim_start_matches('\u{feff}'))}).to_string()
}
