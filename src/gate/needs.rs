//! Collects what the steps of one command line need approved, so that the user is asked only once.

use super::judge::{Concern, Reuse};
use super::preview::describe_risks;
use super::stored_approval::StoredApproval;
use super::{JudgedPlan, Verdict};
use crate::base::hash_key;
use crate::effect::{Loss, LossIndex};

/// Everything in a command line that needs approval.
#[derive(Debug, Default)]
pub struct ApprovalNeeds {
    pub(super) concerns: Vec<Concern>,
    /// The preview shows these as they are, so the caller fills in their sizes before it asks.
    pub losses: Vec<Loss>,
    /// Shown in the preview, but no reason to ask.
    pub(super) notes: Vec<String>,
    own_objects_offer: Option<StoredApproval>,
}

impl ApprovalNeeds {
    /// Adds the needs of one step.
    pub fn add(&mut self, judged: &JudgedPlan) {
        let plan = &judged.plan;
        self.concerns.extend_from_slice(&judged.concerns);
        self.notes.extend(describe_risks(plan));
        self.notes.extend_from_slice(&plan.parts().notes);
        if judged.own_objects_offer.is_some() {
            self.own_objects_offer.clone_from(&judged.own_objects_offer);
        }
        if judged.loss_verdict > Verdict::Allow {
            self.add_losses(plan.losses());
        }
    }

    /// An object can be removed only once, but each signal counts by itself.
    fn add_losses(&mut self, losses: &[Loss]) {
        let known = LossIndex::new(&self.losses);
        let is_known = |loss: &Loss| known.with_same_id(loss).any(|known| loss.is_same_as(known));
        let new_losses: Vec<Loss> = losses
            .iter()
            .filter(|loss| loss.is_signal() || !is_known(loss))
            .cloned()
            .collect();
        self.losses.extend(new_losses);
    }

    /// Whether the command line can run without approval.
    pub fn is_empty(&self) -> bool {
        self.concerns.is_empty() && self.losses.is_empty()
    }

    /// Returns a hash that is the same for the same needs in the same scope, in any process.
    pub(super) fn fingerprint(&self, scope: &str) -> String {
        let concern_keys = self.concerns.iter().map(|concern| concern.key.clone());
        let loss_keys = self.losses.iter().map(Loss::fingerprint);
        let mut keys: Vec<String> = concern_keys.chain(loss_keys).collect();
        keys.sort();
        hash_key(&(scope, keys))
    }

    /// Returns the approvals that the answer `always` would store.
    pub(super) fn always_offers(&self) -> Vec<StoredApproval> {
        let mut offers = Vec::new();
        for concern in &self.concerns {
            if let Reuse::StoredIfAlways(approval) = &concern.reuse {
                offers.push(approval.clone());
            }
        }
        offers.dedup();
        offers.extend(self.own_objects_offer.clone());
        offers
    }
}
