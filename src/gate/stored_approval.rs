//! Approvals that hold for a working day, in every process: one private file each, in `approvals/`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::audit::{Entry, EntryKind};
use super::{Approver, Gate, GateContext};
use crate::base::{byte_prefix, hash_key, random_id, read_file, time, write_private_json};
use crate::effect::ApprovalScope;

const VERSION: u32 = 1;
const STANDING_LIFE: Duration = Duration::from_hours(10);

/// What the answer `always` would do. `None` where it is not on offer.
pub fn always_hint(offers: &[StoredApproval]) -> Option<String> {
    let hours = STANDING_LIFE.as_secs() / 3600;
    let places = Vec::from_iter(offers.iter().map(|it| it.title.as_str())).join(" and ");
    (!offers.is_empty()).then(|| {
        format!("always to allow commands for {hours} hours, except destructive ones, in {places}")
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Coverage {
    #[strum(serialize = "reading")]
    Looking,
    /// All but what is plainly destructive.
    Commands,
    /// One way out of the sandbox, which the title tells.
    Access,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredApproval {
    /// Stands for the client, the engine, the place and what is covered there.
    key: String,
    pub covers: Coverage,
    pub name: String,
    pub title: String,
    pub host: String,
}

#[derive(Serialize, Deserialize)]
struct Granted {
    version: u32,
    /// In Unix seconds.
    granted: i64,
    #[serde(flatten)]
    standing: StoredApproval,
}

impl StoredApproval {
    pub(super) fn new(covers: Coverage, place: &ApprovalScope, context: &GateContext<'_>) -> Self {
        Self {
            key: hash_key(&(context.client, context.engine, &place.key, covers)),
            covers,
            name: place.name.clone(),
            title: place.title.clone(),
            host: context.host.into(),
        }
    }

    pub(super) fn access(key: &str, name: &str, title: &str, host: &str) -> Self {
        Self {
            key: key.into(),
            covers: Coverage::Access,
            name: name.into(),
            title: title.into(),
            host: host.into(),
        }
    }

    fn matter(&self) -> String {
        match self.covers {
            Coverage::Access => self.title.clone(),
            covers => format!("{covers} in {}", self.title),
        }
    }
}

impl std::fmt::Display for StoredApproval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.matter(), self.host)
    }
}

/// With the seconds that it has left. One from the future, after a clock was set back, has none.
fn read(file: &Path) -> Option<(StoredApproval, i64)> {
    let stored: Granted = serde_json::from_str(&read_file(file).ok()?).ok()?;
    let (age, life) = (
        time::now().saturating_sub(stored.granted),
        STANDING_LIFE.as_secs().cast_signed(),
    );
    if stored.version == VERSION && !(0..life).contains(&age) {
        let _ = std::fs::remove_file(file);
        return None;
    }
    (stored.version == VERSION).then(|| (stored.standing, life - age))
}

impl Gate {
    fn file_of(&self, standing: &StoredApproval) -> PathBuf {
        self.approvals_dir
            .join(&standing.key)
            .with_extension("json")
    }

    pub(super) fn stands(&self, standing: &StoredApproval) -> bool {
        read(&self.file_of(standing)).is_some()
    }

    /// One that cannot be stored only means another question.
    pub(super) fn let_stand(&self, standing: &StoredApproval, approver: Approver) {
        let (version, granted, standing) = (VERSION, time::now(), standing.clone());
        let entry = entry(EntryKind::Granted, "stands", &standing);
        let entry = entry.allowed_by(EntryKind::Granted, approver);
        let file = self.file_of(&standing);
        let stored = self.audit.append(entry).and_then(|()| {
            write_private_json(
                &file,
                &Granted {
                    version,
                    granted,
                    standing,
                },
            )
        });
        if let Err(error) = stored {
            tracing::error!("an approval is not stored: {error}");
        }
    }

    /// Each with the seconds that it has left, the longest first.
    pub fn stored_approvals(&self) -> Vec<(StoredApproval, i64)> {
        let files = self
            .approvals_dir
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let mut all = Vec::from_iter(files.filter_map(|file| read(&file.path())));
        all.sort_by_key(|(standing, left)| (-left, standing.to_string()));
        all
    }

    pub fn revoke(&self, standing: &StoredApproval) -> io::Result<()> {
        std::fs::remove_file(self.file_of(standing))?;
        // An `always` leaves its one-time yes unused, which would let the command run once more.
        self.requests.forget_approvals()?;
        self.audit
            .append(entry(EntryKind::Revoked, "revoked", standing))
    }
}

fn entry(kind: EntryKind, deed: &str, standing: &StoredApproval) -> Entry {
    Entry {
        kind,
        id: byte_prefix(&random_id(), 8).into(),
        host: standing.host.clone(),
        command: standing.matter(),
        detail: Some(deed.into()),
        ..Entry::default()
    }
}
