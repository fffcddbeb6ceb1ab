//! Requests that wait for `dtool approve`: one private file each, named after its plan.
//!
//! A yes renames the request's file, and the call that uses the yes deletes it. A no is a file of its
//! own, which outlasts the request, so that a repeated command learns of it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::approver::{Approver, ApproverKind};
use super::audit::Entry;
use super::stored_approval::StoredApproval;
use super::terms::ShownTerms;
use crate::base::{create_private_dir, file_age, private_file_options, write_private_json};

const VERSION: u32 = 1;
pub const MAX_WAITING: usize = 64;
pub const REQUEST_LIFE: Duration = Duration::from_secs(30 * 60);
pub const APPROVAL_LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug)]
pub struct RequestStore {
    folder: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub fingerprint: String,
    /// With nothing left out.
    pub preview: String,
    /// What the audit log says about it.
    pub about: Entry,
    /// What the answer `always` lets stand.
    #[serde(default)]
    pub offers: Vec<StoredApproval>,
    /// Requests of earlier versions have none. A yes to one of those covers only its very fingerprint.
    #[serde(default)]
    pub terms: Option<ShownTerms>,
}

impl ApprovalRequest {
    /// The name under which a no is filed. It does not change with what the objects hold.
    pub(super) fn outline(&self) -> &str {
        match &self.terms {
            Some(terms) => &terms.outline,
            None => &self.fingerprint,
        }
    }
}

/// A request as `dtool approve` finds it.
pub struct PendingRequest {
    pub request: ApprovalRequest,
    pub age: Duration,
    /// Who said no to it, and how long ago.
    pub declined: Option<(Decline, Duration)>,
}

impl PendingRequest {
    /// `dtool approve --watch` leaves such a request alone, so that no retry can nag the user.
    pub fn is_surely_declined(&self) -> bool {
        matches!(&self.declined, Some((decline, _)) if decline.is_certain())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Decline {
    /// Who said no and where, as the audit log has it.
    pub via: String,
    /// Earlier releases stored only `via`.
    #[serde(default)]
    approver: Option<ApproverKind>,
}

impl Decline {
    pub(super) fn new(approver: Approver) -> Self {
        Self {
            via: approver.to_string(),
            approver: Some(approver.kind()),
        }
    }

    /// Whether a person said it. An MCP client that runs unattended declines a form by itself.
    pub fn is_certain(&self) -> bool {
        let from_text = || super::audit::legacy::approver_kind(&self.via);
        self.approver.unwrap_or_else(from_text) != ApproverKind::Form
    }
}

/// Why a yes to the same command does not let it run.
#[derive(Debug, PartialEq)]
pub(super) enum UnusableYes {
    Expired,
    /// Holds what has changed.
    Exceeded(String),
}

/// What is in each file. The first requests had no version.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    #[serde(default)]
    version: u32,
    #[serde(flatten)]
    content: T,
}

const CHANNELS: [Channel; 2] = [Channel::ApproveCommand, Channel::Form];

/// Where a yes was given that waits for the command to be repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    ApproveCommand,
    Form,
}

impl Channel {
    pub fn approver(self) -> Approver {
        match self {
            Self::ApproveCommand => Approver::ApproveCommand,
            Self::Form => Approver::Form,
        }
    }

    fn ending(self) -> &'static str {
        match self {
            Self::ApproveCommand => "approved",
            Self::Form => "confirmed",
        }
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let stored: Stored<T> = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    (stored.version <= VERSION).then_some(stored.content)
}

impl RequestStore {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            folder: state.join("waiting"),
        }
    }

    fn file(&self, fingerprint: &str, ending: &str) -> PathBuf {
        self.folder.join(fingerprint).with_extension(ending)
    }

    fn watchers_lock(&self) -> PathBuf {
        self.folder.with_file_name("watcher.lock")
    }

    /// Requests wait for their answers as long as the result lives.
    pub fn watch(&self) -> io::Result<File> {
        create_private_dir(&self.folder)?;
        let file = private_file_options()
            .append(true)
            .open(self.watchers_lock())?;
        file.lock_shared()?;
        Ok(file)
    }

    /// The lock on the folder keeps two who look at once from taking each other for a watcher.
    pub(super) fn is_watched(&self) -> bool {
        let _turn = File::open(&self.folder).inspect(|folder| drop(folder.lock()));
        let file = File::open(self.watchers_lock());
        file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn add(&self, request: &ApprovalRequest) -> io::Result<()> {
        let file = self.file(&request.fingerprint, "request");
        if !file.exists() && self.live_files().len() >= MAX_WAITING {
            return Err(io::Error::other(format!(
                "{MAX_WAITING} requests are waiting already"
            )));
        }
        self.write(&file, request)
    }

    pub(super) fn note_declined(&self, outline: &str, approver: Approver) -> io::Result<()> {
        self.write(&self.file(outline, "declined"), Decline::new(approver))
    }

    /// The no that stands against this outline, with its age.
    pub(super) fn decline(&self, outline: &str) -> Option<(Decline, Duration)> {
        let file = self.file(outline, "declined");
        let age = file_age(&file).filter(|age| *age < REQUEST_LIFE)?;
        Some((read(&file)?, age))
    }

    pub(super) fn forget_decline(&self, outline: &str) {
        self.delete(outline, "declined");
    }

    fn delete(&self, name: &str, ending: &str) {
        // Already gone is as good.
        let _ = std::fs::remove_file(self.file(name, ending));
    }

    fn write(&self, file: &Path, content: impl Serialize) -> io::Result<()> {
        let stored = Stored {
            version: VERSION,
            content,
        };
        write_private_json(file, &stored)
    }

    /// Ends a request, along with any yes to it that has not been used.
    pub(super) fn withdraw(&self, fingerprint: &str) {
        self.delete(fingerprint, "request");
        for channel in CHANNELS {
            self.delete(fingerprint, channel.ending());
        }
    }

    /// The live requests, newest first.
    pub fn requests(&self) -> Vec<PendingRequest> {
        let pending = |file: PathBuf| {
            let request: ApprovalRequest = read(&file)?;
            Some(PendingRequest {
                age: file_age(&file)?,
                declined: self.decline(request.outline()),
                request,
            })
        };
        self.live_files().into_iter().filter_map(pending).collect()
    }

    /// Expired files are deleted on the way.
    fn live_files(&self) -> Vec<PathBuf> {
        let mut live = Vec::new();
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let file = entry.path();
            match file_age(&file) {
                Some(age) if age >= REQUEST_LIFE => drop(std::fs::remove_file(&file)),
                Some(age) if file.extension().is_some_and(|it| it == "request") => {
                    live.push((age, file))
                }
                _ => {}
            }
        }
        live.sort();
        live.into_iter().map(|(_, file)| file).collect()
    }

    pub(super) fn is_open(&self, fingerprint: &str) -> bool {
        file_age(&self.file(fingerprint, "request")).is_some_and(|age| age < REQUEST_LIFE)
    }

    /// The request itself becomes the approval, so two terminals cannot make two of it.
    pub(super) fn approve(&self, fingerprint: &str, channel: Channel) -> io::Result<()> {
        let request = self.file(fingerprint, "request");
        File::options()
            .write(true)
            .open(&request)?
            .set_modified(SystemTime::now())?;
        std::fs::rename(request, self.file(fingerprint, channel.ending()))
    }

    /// The file of each yes that still waits for its command.
    fn approvals(&self) -> impl Iterator<Item = (PathBuf, Channel)> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            let file = entry.path();
            let ending = file.extension()?;
            let channel = CHANNELS
                .into_iter()
                .find(|channel| ending == channel.ending())?;
            Some((file, channel))
        })
    }

    pub(super) fn forget_approvals(&self) -> io::Result<()> {
        self.approvals()
            .try_for_each(|(file, _)| std::fs::remove_file(file))
    }

    /// Uses up a yes that covers `request`. Of two processes that try at once, only one can delete
    /// its file. The error tells of a yes to the same command that cannot be used, if there is one.
    pub(super) fn take_approval(
        &self,
        request: &ApprovalRequest,
    ) -> Result<Channel, Option<UnusableYes>> {
        let mut unusable = None;
        for (file, channel) in self.approvals() {
            let Some(approved) = read::<ApprovalRequest>(&file) else {
                continue;
            };
            let is_identical = approved.fingerprint == request.fingerprint;
            let excess = match (&request.terms, &approved.terms) {
                (Some(now), Some(shown)) if now.is_same_command(shown) => now.excess_over(shown),
                (_, None) if is_identical => None,
                _ => continue,
            };
            if file_age(&file).is_some_and(|age| age >= APPROVAL_LIFE) {
                unusable = unusable.or(Some(UnusableYes::Expired));
            } else if let Some(change) = excess {
                unusable = Some(UnusableYes::Exceeded(change));
            } else if std::fs::remove_file(&file).is_ok() {
                if !is_identical {
                    // It may wait under its present fingerprint too.
                    self.delete(&request.fingerprint, "request");
                }
                self.forget_decline(request.outline());
                return Ok(channel);
            }
        }
        Err(unusable)
    }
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
    fn an_approval_serves_once_and_expires() {
        let state = tempfile::tempdir().unwrap();
        let waiting = RequestStore::in_state_dir(state.path());
        waiting.add(&request("a")).unwrap();
        waiting.approve("a", Channel::Form).unwrap();
        assert!(waiting.approve("a", Channel::ApproveCommand).is_err());
        assert_eq!(
            [
                waiting.take_approval(&request("b")),
                waiting.take_approval(&request("a")),
                waiting.take_approval(&request("a"))
            ],
            [Err(None), Ok(Channel::Form), Err(None)]
        );

        waiting.add(&request("old")).unwrap();
        waiting.approve("old", Channel::ApproveCommand).unwrap();
        let file = File::options()
            .write(true)
            .open(waiting.file("old", "approved"))
            .unwrap();
        file.set_modified(SystemTime::now() - APPROVAL_LIFE)
            .unwrap();
        assert_eq!(
            waiting.take_approval(&request("old")),
            Err(Some(UnusableYes::Expired))
        );
    }

    #[test]
    fn a_request_with_no_version_opens_and_one_of_a_later_version_does_not() {
        let state = tempfile::tempdir().unwrap();
        let waiting = RequestStore::in_state_dir(state.path());
        crate::base::create_private_dir(&waiting.folder).unwrap();
        let mut stored = serde_json::json!(request("a"));
        stored.as_object_mut().unwrap().remove("terms").unwrap();
        std::fs::write(waiting.file("a", "request"), stored.to_string()).unwrap();
        stored["version"] = (VERSION + 1).into();
        std::fs::write(waiting.file("b", "request"), stored.to_string()).unwrap();
        assert_eq!(waiting.requests().len(), 1);
    }

    #[test]
    fn refuses_requests_past_the_limit() {
        let state = tempfile::tempdir().unwrap();
        let waiting = RequestStore::in_state_dir(state.path());
        (0..MAX_WAITING).for_each(|index| waiting.add(&request(index)).unwrap());
        assert!(waiting.add(&request(0)).is_ok());
        assert!(waiting.add(&request("new")).is_err());
    }
}
