//! Requests that wait for `dtool approve`: one private file each, named after its plan.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::state::{create_private_folder, private_file};

pub const MAX_WAITING: usize = 64;
const REQUEST_LIFE: Duration = Duration::from_secs(30 * 60);
pub const APPROVAL_LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug)]
pub struct Waiting {
    folder: PathBuf,
}

#[derive(Debug)]
pub struct Request {
    pub fingerprint: String,
    pub preview: String,
}

impl Waiting {
    pub fn in_folder(state: &Path) -> Self {
        Self {
            folder: state.join("waiting"),
        }
    }

    fn file(&self, fingerprint: &str, ending: &str) -> PathBuf {
        self.folder.join(fingerprint).with_extension(ending)
    }

    fn write(&self, file: &Path, text: &str) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        private_file()
            .write(true)
            .truncate(true)
            .open(file)?
            .write_all(text.as_bytes())
    }

    pub(super) fn add(&self, fingerprint: &str, preview: &str) -> io::Result<()> {
        let file = self.file(fingerprint, "request");
        if !file.exists() && self.requests().len() >= MAX_WAITING {
            return Err(io::Error::other(format!(
                "{MAX_WAITING} requests are waiting already"
            )));
        }
        self.write(&file, preview)
    }

    pub fn withdraw(&self, fingerprint: &str) {
        // Already gone is as good.
        let _ = std::fs::remove_file(self.file(fingerprint, "request"));
    }

    /// The live requests, newest first. Expired files are deleted on the way.
    pub fn requests(&self) -> Vec<Request> {
        let mut live = Vec::new();
        for file in self
            .folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            let Some(age) = age(&file).filter(|age| *age < REQUEST_LIFE) else {
                let _ = std::fs::remove_file(&file);
                continue;
            };
            if let (Some(name), Some("request"), Ok(preview)) = (
                file.file_stem(),
                file.extension().and_then(|ending| ending.to_str()),
                std::fs::read_to_string(&file),
            ) {
                live.push((
                    age,
                    Request {
                        fingerprint: name.to_string_lossy().into_owned(),
                        preview,
                    },
                ));
            }
        }
        live.sort_by_key(|(age, _)| *age);
        live.into_iter().map(|(_, request)| request).collect()
    }

    pub fn approve(&self, fingerprint: &str) -> io::Result<()> {
        self.write(&self.file(fingerprint, "approved"), "")?;
        self.withdraw(fingerprint);
        Ok(())
    }

    /// Uses an approval up. Of two processes that try at once, only one can delete the file.
    pub(super) fn take_approval(&self, fingerprint: &str) -> bool {
        let file = self.file(fingerprint, "approved");
        let is_fresh = age(&file).is_some_and(|age| age < APPROVAL_LIFE);
        std::fs::remove_file(&file).is_ok() && is_fresh
    }
}

fn age(file: &Path) -> Option<Duration> {
    Some(
        file.metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_serves_once_and_expires() {
        let state = tempfile::tempdir().unwrap();
        let waiting = Waiting::in_folder(state.path());
        waiting.approve("a").unwrap();
        assert_eq!(
            [
                waiting.take_approval("b"),
                waiting.take_approval("a"),
                waiting.take_approval("a")
            ],
            [false, true, false]
        );

        waiting.approve("old").unwrap();
        let file = std::fs::File::options()
            .write(true)
            .open(waiting.file("old", "approved"))
            .unwrap();
        file.set_modified(std::time::SystemTime::now() - APPROVAL_LIFE)
            .unwrap();
        assert!(!waiting.take_approval("old"));
    }

    #[test]
    fn refuses_requests_past_the_limit() {
        let state = tempfile::tempdir().unwrap();
        let waiting = Waiting::in_folder(state.path());
        (0..MAX_WAITING).for_each(|index| waiting.add(&index.to_string(), "preview").unwrap());
        assert!(waiting.add("0", "again").is_ok());
        assert!(waiting.add("new", "preview").is_err());
    }
}
