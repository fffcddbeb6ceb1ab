//! Saves the requests that wait for approval, so that any dtool process can answer them.
//!
//! Each state of a request is a private file in the state directory's `waiting/`. A file's age is
//! the time since it was last modified.
//!
//! | File | Meaning |
//! |---|---|
//! | `FINGERPRINT.request` | The request is open. |
//! | `FINGERPRINT.approved`, `.clicked`, `.confirmed` | The same file, renamed by an approval. The call that uses the approval deletes it. |
//! | `FINGERPRINT.dialog` | The process that shows the request in a dialog holds a lock on this. |
//! | `KEY.declined` | The request was declined. This outlasts the request, so that a repeated command learns of it. |

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Approver;
use super::request::{ApprovalRequest, Channel, Decline, PendingRequest, UnusableApproval};
use crate::base::{
    Versioned, create_private_dir, file_age, private_file_options, write_private_json,
};

/// How many requests may be open at once.
pub const MAX_WAITING: usize = 64;
/// How long a request stays open, and how long a decline is remembered.
pub const REQUEST_LIFETIME: Duration = Duration::from_secs(30 * 60);
/// How long an approval waits for its command to be repeated.
pub const APPROVAL_LIFETIME: Duration = Duration::from_secs(10 * 60);

const VERSION: u64 = 1;
const REQUEST_EXTENSION: &str = "request";
const DIALOG_EXTENSION: &str = "dialog";
const DECLINE_EXTENSION: &str = "declined";

#[derive(Clone, Debug)]
pub struct RequestStore {
    dir: PathBuf,
}

/// Returns `None` if the file cannot be read or parsed, or has a later version.
fn read_versioned<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = Versioned::<T>::read(path)?;
    (file.version <= VERSION).then_some(file.content)
}

fn write_versioned(path: &Path, content: impl Serialize) -> io::Result<()> {
    let file = Versioned {
        version: VERSION,
        content,
    };
    write_private_json(path, &file)
}

impl RequestStore {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("waiting"),
        }
    }

    /// Opens a request, or renews it. Fails if [`MAX_WAITING`] others are open.
    pub(super) fn add(&self, request: &ApprovalRequest) -> io::Result<()> {
        let path = self.path(&request.fingerprint, REQUEST_EXTENSION);
        if !path.exists() && self.open_request_paths().len() >= MAX_WAITING {
            return Err(io::Error::other(format!(
                "{MAX_WAITING} requests are waiting already"
            )));
        }
        write_versioned(&path, request)
    }

    pub(super) fn is_open(&self, fingerprint: &str) -> bool {
        let age = file_age(&self.path(fingerprint, REQUEST_EXTENSION));
        age.is_some_and(|age| age < REQUEST_LIFETIME)
    }

    /// Closes a request, and removes any approval of it that has not been used.
    pub(super) fn withdraw(&self, fingerprint: &str) {
        self.remove_file(fingerprint, REQUEST_EXTENSION);
        for channel in Channel::ALL {
            self.remove_file(fingerprint, channel.file_extension());
        }
    }

    /// Returns the open requests, newest first.
    pub fn requests(&self) -> Vec<PendingRequest> {
        let paths = self.open_request_paths();
        paths
            .iter()
            .filter_map(|path| self.read_pending(path))
            .collect()
    }

    /// Returns the open request with this fingerprint, if there is one.
    pub fn request(&self, fingerprint: &str) -> Option<PendingRequest> {
        let pending = self.read_pending(&self.path(fingerprint, REQUEST_EXTENSION))?;
        (pending.age < REQUEST_LIFETIME).then_some(pending)
    }

    fn read_pending(&self, path: &Path) -> Option<PendingRequest> {
        let request: ApprovalRequest = read_versioned(path)?;
        Some(PendingRequest {
            age: file_age(path)?,
            declined: self.find_decline(request.decline_key()),
            request,
        })
    }

    /// Returns the files of the open requests, newest first. Deletes expired files of every kind.
    fn open_request_paths(&self) -> Vec<PathBuf> {
        let mut open = Vec::new();
        for path in self.all_paths() {
            let Some(age) = file_age(&path) else {
                continue;
            };
            if age >= REQUEST_LIFETIME {
                let _ = std::fs::remove_file(&path);
            } else if has_extension(&path, REQUEST_EXTENSION) {
                open.push((age, path));
            }
        }
        open.sort();
        open.into_iter().map(|(_age, path)| path).collect()
    }

    /// Approves an open request. Its file is renamed, so two terminals cannot approve it twice.
    pub(super) fn approve(&self, fingerprint: &str, channel: Channel) -> io::Result<()> {
        let request_path = self.path(fingerprint, REQUEST_EXTENSION);
        // The approval's lifetime starts now.
        File::options()
            .write(true)
            .open(&request_path)?
            .set_modified(SystemTime::now())?;
        std::fs::rename(
            request_path,
            self.path(fingerprint, channel.file_extension()),
        )
    }

    /// Uses up an approval that covers `request`, and returns where it was given. If two processes
    /// try at once, only the one that deletes the file gets it.
    ///
    /// If there is none, the error says why an approval of the same command, if any, cannot be used.
    pub(super) fn take_approval(
        &self,
        request: &ApprovalRequest,
    ) -> Result<Channel, Option<UnusableApproval>> {
        let mut unusable = None;
        for (path, channel) in self.unused_approvals() {
            let Some(approved) = read_versioned::<ApprovalRequest>(&path) else {
                continue;
            };
            let is_identical = approved.fingerprint == request.fingerprint;
            let excess = match (&request.shown, &approved.shown) {
                (Some(now), Some(shown)) if now.is_same_command(shown) => now.excess_over(shown),
                (_, None) if is_identical => None,
                _ => continue,
            };

            if file_age(&path).is_some_and(|age| age >= APPROVAL_LIFETIME) {
                unusable = unusable.or(Some(UnusableApproval::Expired));
            } else if let Some(change) = excess {
                unusable = Some(UnusableApproval::Exceeded(change));
            } else if std::fs::remove_file(&path).is_ok() {
                if !is_identical {
                    // The command may also have an open request under its current fingerprint.
                    self.remove_file(&request.fingerprint, REQUEST_EXTENSION);
                }
                self.remove_decline(request.decline_key());
                return Ok(channel);
            }
        }
        Err(unusable)
    }

    pub(super) fn remove_unused_approvals(&self) -> io::Result<()> {
        for (path, _channel) in self.unused_approvals() {
            std::fs::remove_file(path)?;
        }
        Ok(())
    }

    /// Returns the file of each approval that still waits for its command to be repeated.
    fn unused_approvals(&self) -> impl Iterator<Item = (PathBuf, Channel)> {
        self.all_paths().filter_map(|path| {
            let mut channels = Channel::ALL.into_iter();
            let channel =
                channels.find(|channel| has_extension(&path, channel.file_extension()))?;
            Some((path, channel))
        })
    }

    pub(super) fn add_decline(&self, key: &str, approver: Approver) -> io::Result<()> {
        write_versioned(&self.path(key, DECLINE_EXTENSION), Decline::new(approver))
    }

    /// Returns the decline with this key and its age, unless it has expired.
    pub(super) fn find_decline(&self, key: &str) -> Option<(Decline, Duration)> {
        let path = self.path(key, DECLINE_EXTENSION);
        let age = file_age(&path).filter(|age| *age < REQUEST_LIFETIME)?;
        let decline = read_versioned(&path)?;
        Some((decline, age))
    }

    pub(super) fn remove_decline(&self, key: &str) {
        self.remove_file(key, DECLINE_EXTENSION);
    }

    /// Registers this process as a watcher, until the returned file is dropped. While there is a
    /// watcher, calls wait for their requests to be answered.
    pub fn watch(&self) -> io::Result<File> {
        create_private_dir(&self.dir)?;
        let lock_file = private_file_options()
            .append(true)
            .open(self.watcher_lock_path())?;
        lock_file.lock_shared()?;
        Ok(lock_file)
    }

    /// Whether any process holds the lock that [`Self::watch`] takes.
    pub(super) fn is_watched(&self) -> bool {
        self.is_locked(&self.watcher_lock_path())
    }

    /// Takes the lock that says that a request has a dialog. Returns `None` if it has one already.
    pub(super) fn lock_dialog(&self, fingerprint: &str) -> io::Result<Option<File>> {
        let _dir_lock = self.lock_dir();
        let path = self.path(fingerprint, DIALOG_EXTENSION);
        let lock_file = private_file_options().append(true).open(path)?;
        match lock_file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        lock_file.set_modified(SystemTime::now())?;
        Ok(Some(lock_file))
    }

    pub(super) fn has_dialog(&self, fingerprint: &str) -> bool {
        self.is_locked(&self.path(fingerprint, DIALOG_EXTENSION))
    }

    fn is_locked(&self, path: &Path) -> bool {
        // The test takes the lock for a moment. Locking the directory first keeps two processes
        // that test at once from mistaking each other for its holder.
        let _dir_lock = self.lock_dir();
        let Ok(lock_file) = File::open(path) else {
            return false;
        };
        let is_locked = matches!(lock_file.try_lock(), Err(TryLockError::WouldBlock));
        drop(lock_file);
        is_locked
    }

    fn lock_dir(&self) -> Option<File> {
        let dir = File::open(&self.dir).ok()?;
        dir.lock().ok()?;
        Some(dir)
    }

    fn watcher_lock_path(&self) -> PathBuf {
        self.dir.with_file_name("watcher.lock")
    }

    fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.dir.join(name).with_extension(extension)
    }

    /// Returns every file of the store. A directory that cannot be read counts as empty.
    fn all_paths(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.dir.read_dir().into_iter().flatten();
        entries.flatten().map(|entry| entry.path())
    }

    /// Ignores errors, since another process may have removed the file already.
    fn remove_file(&self, name: &str, extension: &str) {
        let _ = std::fs::remove_file(self.path(name, extension));
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual == extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(fingerprint: impl ToString) -> ApprovalRequest {
        ApprovalRequest {
            fingerprint: fingerprint.to_string(),
            ..ApprovalRequest::default()
        }
    }

    #[test]
    fn an_approval_can_be_used_once_and_expires() {
        let state = tempfile::tempdir().unwrap();
        let store = RequestStore::in_state_dir(state.path());
        store.add(&request("a")).unwrap();
        store.approve("a", Channel::Form).unwrap();
        assert!(store.approve("a", Channel::ApproveCommand).is_err());
        assert_eq!(
            [
                store.take_approval(&request("b")),
                store.take_approval(&request("a")),
                store.take_approval(&request("a"))
            ],
            [Err(None), Ok(Channel::Form), Err(None)]
        );

        store.add(&request("old")).unwrap();
        store.approve("old", Channel::ApproveCommand).unwrap();
        let file = File::options()
            .write(true)
            .open(store.path("old", "approved"))
            .unwrap();
        file.set_modified(SystemTime::now() - APPROVAL_LIFETIME)
            .unwrap();
        assert_eq!(
            store.take_approval(&request("old")),
            Err(Some(UnusableApproval::Expired))
        );
    }

    #[test]
    fn a_request_with_no_version_is_read_and_one_of_a_later_version_is_not() {
        let state = tempfile::tempdir().unwrap();
        let store = RequestStore::in_state_dir(state.path());
        create_private_dir(&store.dir).unwrap();
        let mut stored = serde_json::json!(request("a"));
        stored.as_object_mut().unwrap().remove("terms").unwrap();
        std::fs::write(store.path("a", "request"), stored.to_string()).unwrap();
        stored["version"] = (VERSION + 1).into();
        std::fs::write(store.path("b", "request"), stored.to_string()).unwrap();
        assert_eq!(store.requests().len(), 1);
    }

    #[test]
    fn refuses_requests_past_the_limit() {
        let state = tempfile::tempdir().unwrap();
        let store = RequestStore::in_state_dir(state.path());
        for index in 0..MAX_WAITING {
            store.add(&request(index)).unwrap();
        }
        assert!(store.add(&request(0)).is_ok());
        assert!(store.add(&request("new")).is_err());
    }
}
