//! Approvals that last for some hours, in every dtool process.
//!
//! Each is one private file in the state directory's `approvals/`, named after its key. An expired
//! file is deleted when it is next read.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::audit::{Entry, EntryKind};
use super::{Approver, Gate, GateContext};
use crate::base::{hash_key, read_file, time, write_private_json};
use crate::effect::ApprovalScope;
use crate::model::AgentSession;

const VERSION: u32 = 1;
const LIFETIME: Duration = Duration::from_hours(10);
/// A weekend.
pub const MAX_UNATTENDED_HOURS: u64 = 72;

/// Explains what the answer `always` would do. Returns `None` if there are no `offers`.
pub fn always_hint(offers: &[StoredApproval]) -> Option<String> {
    let hours = LIFETIME.as_secs() / 3600;
    let (own, in_places): (Vec<_>, Vec<_>) = offers
        .iter()
        .partition(|offer| offer.coverage == Coverage::OwnObjects);

    let mut effects = Vec::new();
    if !in_places.is_empty() {
        let titles: Vec<&str> = in_places.iter().map(|offer| offer.title.as_str()).collect();
        let places = titles.join(" and ");
        effects.push(format!(
            "to allow commands for {hours} hours, except destructive ones, in {places}"
        ));
    }
    if !own.is_empty() {
        effects.push(format!(
            "to let each agent stop, enter and remove what it has created itself, for {hours} hours"
        ));
    }
    (!effects.is_empty()).then(|| format!("always {}", effects.join(", and ")))
}

/// What a stored approval allows. The serialized names are stored, and are part of its key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Coverage {
    /// Read-only commands in a container.
    #[serde(rename = "looking")]
    Reading,
    /// All commands in a container, except plainly destructive ones.
    Commands,
    /// One sandbox escape, which the approval's title describes.
    Access,
    /// Each session's work on its own objects.
    OwnObjects,
    /// Whatever can be undone in one project.
    Unattended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredApproval {
    /// A hash of the client, the engine, the scope and the coverage.
    key: String,
    #[serde(rename = "covers")]
    pub coverage: Coverage,
    /// The name by which `dtool approve --revoke` finds it, such as that of a service.
    pub name: String,
    /// Such as `service api of shop in /srv/shop`.
    pub title: String,
    pub host: String,
}

/// The contents of an approval's file.
#[derive(Serialize, Deserialize)]
struct ApprovalFile {
    version: u32,
    /// In Unix seconds.
    #[serde(rename = "granted")]
    granted_at: i64,
    /// How long it lasts, if not for [`LIFETIME`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seconds: Option<u64>,
    #[serde(flatten)]
    approval: StoredApproval,
}

impl StoredApproval {
    /// Returns an approval of commands in the containers of `scope`.
    pub(super) fn new(
        coverage: Coverage,
        scope: &ApprovalScope,
        context: &GateContext<'_>,
    ) -> Self {
        Self {
            key: hash_key(&(context.client, context.engine, &scope.key, coverage)),
            coverage,
            name: scope.name.clone(),
            title: scope.title.clone(),
            host: context.host.into(),
        }
    }

    /// Returns an approval of the concern with this `key`.
    pub(super) fn access(key: &str, name: &str, title: &str, host: &str) -> Self {
        Self {
            key: key.into(),
            coverage: Coverage::Access,
            name: name.into(),
            title: title.into(),
            host: host.into(),
        }
    }

    pub(super) fn own_objects(context: &GateContext<'_>) -> Self {
        let coverage = Coverage::OwnObjects;
        Self {
            key: hash_key(&(context.client, context.engine, coverage)),
            coverage,
            name: "own-objects".into(),
            title: "each agent may stop, enter and remove its own objects".into(),
            host: context.host.into(),
        }
    }

    /// It names no engine, since only what is on this machine can be undone.
    pub(super) fn unattended(project: &Path) -> Self {
        let coverage = Coverage::Unattended;
        Self {
            key: hash_key(&(project.to_string_lossy(), coverage)),
            coverage,
            name: "unattended".into(),
            title: format!(
                "unattended: all that can be undone in {}",
                project.display()
            ),
            host: "local".into(),
        }
    }

    /// Says what is approved, such as `reading in container db`.
    fn description(&self) -> String {
        match self.coverage {
            Coverage::Access | Coverage::OwnObjects | Coverage::Unattended => self.title.clone(),
            coverage => format!("{coverage} in {}", self.title),
        }
    }

    /// Earlier releases tell these entries apart by `detail`, so its values must not change.
    fn audit_entry(&self, kind: EntryKind, detail: &str) -> Entry {
        Entry {
            kind,
            id: Entry::new_id(),
            host: self.host.clone(),
            command: self.description(),
            detail: Some(detail.into()),
            ..Entry::default()
        }
    }
}

impl fmt::Display for StoredApproval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.description(), self.host)
    }
}

/// Returns the approval in a file, with the seconds until it expires. Deletes it if it has expired.
fn read_unexpired(path: &Path) -> Option<(StoredApproval, i64)> {
    let text = read_file(path).ok()?;
    let file: ApprovalFile = serde_json::from_str(&text).ok()?;
    if file.version != VERSION {
        return None;
    }

    let lifetime = file.seconds.unwrap_or(LIFETIME.as_secs()).cast_signed();
    let age = time::now().saturating_sub(file.granted_at);
    // The age is negative after the clock was set back. That counts as expired too.
    if !(0..lifetime).contains(&age) {
        let _ = std::fs::remove_file(path);
        return None;
    }
    Some((file.approval, lifetime - age))
}

impl Gate {
    fn approval_path(&self, key: &str) -> PathBuf {
        self.approvals_dir.join(key).with_extension("json")
    }

    /// Whether this approval has been stored and has not expired.
    pub(super) fn is_stored(&self, approval: &StoredApproval) -> bool {
        self.has_stored_key(&approval.key)
    }

    pub(super) fn has_stored_key(&self, key: &str) -> bool {
        read_unexpired(&self.approval_path(key)).is_some()
    }

    /// Records an approval in the audit log, and then stores it.
    ///
    /// A failure is only logged, since it just means that the user is asked again.
    pub(super) fn store_approval(&self, approval: &StoredApproval, approver: Approver) {
        let entry = approval.audit_entry(EntryKind::Granted, "stands");
        let logged = self
            .audit
            .append(entry.allowed_by(EntryKind::Granted, approver));
        if let Err(error) = logged.and_then(|()| self.write_approval(approval, None)) {
            tracing::error!("an approval is not stored: {error}");
        }
    }

    /// Approves all that can be undone in the project of `session`, for this long. Replaces an earlier
    /// such approval.
    pub fn approve_unattended(&self, session: &AgentSession, lifetime: Duration) -> io::Result<()> {
        let approval = StoredApproval::unattended(&session.project);
        let entry = Entry {
            project: Some(session.project.to_string_lossy().into()),
            session: session.id.clone(),
            ..approval.audit_entry(EntryKind::Granted, "stands")
        };
        self.audit
            .append(entry.allowed_by(EntryKind::Granted, Approver::Unattended))?;
        self.write_approval(&approval, Some(lifetime))
    }

    fn write_approval(
        &self,
        approval: &StoredApproval,
        lifetime: Option<Duration>,
    ) -> io::Result<()> {
        let file = ApprovalFile {
            version: VERSION,
            granted_at: time::now(),
            seconds: lifetime.map(|lifetime| lifetime.as_secs()),
            approval: approval.clone(),
        };
        write_private_json(&self.approval_path(&approval.key), &file)
    }

    /// Returns each stored approval with the seconds until it expires, the latest to expire first.
    pub fn stored_approvals(&self) -> Vec<(StoredApproval, i64)> {
        let Ok(entries) = self.approvals_dir.read_dir() else {
            return Vec::new();
        };
        let mut approvals: Vec<_> = entries
            .flatten()
            .filter_map(|entry| read_unexpired(&entry.path()))
            .collect();
        approvals.sort_by_key(|(approval, seconds_left)| (-seconds_left, approval.to_string()));
        approvals
    }

    /// Deletes a stored approval and all unused one-time approvals, and records that in the audit log.
    pub fn revoke(&self, approval: &StoredApproval) -> io::Result<()> {
        std::fs::remove_file(self.approval_path(&approval.key))?;
        // The answer `always` leaves a one-time approval unused, which would let the command run once more.
        self.requests.remove_unused_approvals()?;
        self.audit
            .append(approval.audit_entry(EntryKind::Revoked, "revoked"))
    }
}
