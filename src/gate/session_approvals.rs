//! Approvals that last for one client's session, such as that of a container's access to the host.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::stored_approval::StoredApproval;
use super::{Approver, Gate};
use crate::text::mask::Masker;

/// The keys of the concerns that one client's user has approved for as long as the server runs.
#[derive(Debug, Default)]
pub struct SessionApprovals {
    keys: Mutex<HashSet<String>>,
    storage: Option<Storage>,
}

/// Where a persistent session stores its approvals.
#[derive(Debug)]
struct Storage {
    gate: Gate,
    host: String,
}

impl SessionApprovals {
    /// Returns a session whose approvals are stored for the day. The shim needs this, since it is a
    /// new process for each command.
    pub fn persistent(gate: &Gate, host: &str) -> Self {
        let storage = Storage {
            gate: gate.clone(),
            host: host.into(),
        };
        Self {
            keys: Mutex::default(),
            storage: Some(storage),
        }
    }

    /// Adds an approval. If it is stored, it is listed with `description` and revoked by `name`.
    pub(super) fn insert(&self, key: String, name: &str, description: &str) {
        if let Some(Storage { gate, host }) = &self.storage
            && !self.contains(&key)
        {
            let description = Masker::default().text(description);
            let approval = StoredApproval::access(&key, name, &description, host);
            gate.store_approval(&approval, Approver::EarlierApproval);
        }
        self.keys.lock().insert(key);
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        if self.keys.lock().contains(key) {
            return true;
        }
        let storage = self.storage.as_ref();
        storage.is_some_and(|storage| storage.gate.has_stored_key(key))
    }
}
