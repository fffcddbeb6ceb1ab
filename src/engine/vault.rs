//! The secrets of one host's containers, so that they are masked wherever they turn up again.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Engine, Query};
use crate::error::{Result, found};
use crate::mask::{Masker, Secrets};

#[derive(Default)]
pub struct Vault(Mutex<Known>);

#[derive(Default)]
struct Known {
    secrets: Secrets,
    masker: Arc<Masker>,
    /// A container's environment never changes, so each is read once.
    containers: HashSet<String>,
}

impl Engine {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.vault.0.lock()
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.known().masker.clone()
    }

    pub fn learn(&self, teach: impl FnOnce(&mut Secrets)) {
        let mut known = self.known();
        let before = known.secrets.len();
        teach(&mut known.secrets);
        if known.secrets.len() != before {
            known.masker = Arc::new(Masker::new(&known.secrets));
        }
    }

    /// Learns from `NAME=value` lines.
    pub fn learn_variables(&self, variables: &[impl serde::Serialize]) {
        self.learn(|secrets| secrets.learn_json(&serde_json::json!({ "Env": variables })));
    }

    /// Learns the secrets of every container that has not been seen yet.
    pub async fn learn_containers(&self) -> Result<()> {
        let listed: HashSet<String> = self
            .containers(&Query::all())
            .await?
            .into_iter()
            .map(|summary| summary.id)
            .collect();
        let unseen: Vec<String> = listed
            .difference(&self.known().containers)
            .cloned()
            .collect();
        // In batches, so that a thousand containers' JSON is never held at once.
        for batch in unseen.chunks(64) {
            let inspect = |id: &String| format!("/containers/{id}/json");
            let details = self
                .each(batch.iter().map(inspect), |path| async move {
                    found(self.json(&path).await)
                })
                .await?;
            self.learn(|secrets| {
                details
                    .iter()
                    .flatten()
                    .for_each(|detail| secrets.learn_json(detail))
            });
        }
        self.known().containers = listed;
        Ok(())
    }
}
