//! Asking a human, once, for all that a line needs.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::audit::EntryKind;
use super::judge::{Concern, Reuse};
use super::preview::{outlook, preview, reason};
use super::question::Texts;
use super::refusal::{Refusal, RefusalWording};
use super::request_store::{ApprovalRequest, Decline};
use super::stored_approval::{StoredApproval, always_hint};
use super::terms::ShownTerms;
use super::{Approval, Approver, CommandSummary, Gate, JudgedPlan, OpenRequest, Verdict};
use crate::base::{Result, hash_key};
use crate::effect::{Loss, LossIndex, Operation};
use crate::model::ProjectLocation;
use crate::text::mask::Masker;

#[derive(Clone, Debug)]
pub struct Question {
    /// Fits a screen that cannot scroll.
    pub preview: String,
    /// The preview with nothing left out.
    pub whole: String,
    /// Why it is asked, in one line.
    pub reason: String,
    /// What the answer `always` does, where that is on offer.
    pub always: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// What the human typed.
    pub text: String,
    /// How it came, for the audit log.
    pub via: &'static str,
}

/// What a typed answer means. The terminal and the form both go by this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    Yes,
    Always,
    No,
}

impl Consent {
    /// Case and surrounding blanks do not matter. Any other text is a no, as is `always` where it is not on offer.
    pub fn parse(typed: &str, offers_always: bool) -> Self {
        match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Self::Yes,
            "always" if offers_always => Self::Always,
            _ => Self::No,
        }
    }
}

/// What came of a question.
pub enum PromptResult {
    /// What was typed, and by whom.
    Answer {
        text: String,
        approver: Approver,
    },
    Nothing,
    /// The question stays open, and a yes will count for the retry.
    NotYet,
    /// The request on file was answered in some other place.
    Elsewhere,
}

/// What one client's human has agreed to for as long as the server runs.
#[derive(Debug, Default)]
pub struct SessionApprovals {
    keys: Mutex<HashSet<String>>,
    /// The shim is a new process for each command, so what it keeps stands for the day. Holds the host.
    persistent: Option<(Gate, String)>,
}

impl SessionApprovals {
    pub fn persistent(gate: &Gate, host: &str) -> Self {
        Self {
            persistent: Some((gate.clone(), host.into())),
            ..Self::default()
        }
    }

    pub(super) fn keep(&self, key: String, name: &str, text: &str) {
        if let Some((gate, host)) = self.persistent.as_ref().filter(|_| !self.holds(&key)) {
            let text = Masker::default().text(text);
            gate.let_stand(
                &StoredApproval::access(&key, name, &text, host),
                Approver::EarlierApproval,
            );
        }
        self.keys.lock().insert(key);
    }

    pub(super) fn holds(&self, key: &str) -> bool {
        let stands =
            |(gate, host): &(Gate, String)| gate.stands(&StoredApproval::access(key, "", "", host));
        self.keys.lock().contains(key) || self.persistent.iter().any(stands)
    }
}

/// All that a line needs a human for.
#[derive(Debug, Default)]
pub struct ApprovalNeeds {
    pub(super) concerns: Vec<Concern>,
    /// They are shown as they stand here, so this is where they are weighed.
    pub losses: Vec<Loss>,
    remarks: Vec<String>,
}

impl ApprovalNeeds {
    pub fn add(&mut self, judged: &JudgedPlan) {
        self.concerns.extend_from_slice(&judged.concerns);
        self.remarks.extend(outlook(&judged.plan));
        self.remarks.extend_from_slice(&judged.plan.parts().notes);
        let known = LossIndex::new(&self.losses);
        // An object goes only once, but each signal is an act of its own.
        let is_new = |loss: &&Loss| {
            matches!(loss.operation, Operation::Signal(_))
                || !known.with_same_id(loss).any(|it| loss.is_same_as(it))
        };
        let asked = judged
            .plan
            .losses()
            .iter()
            .filter(|_| judged.loss_verdict > Verdict::Allow);
        let new = Vec::from_iter(asked.filter(is_new).cloned());
        self.losses.extend(new);
    }

    pub fn is_empty(&self) -> bool {
        self.concerns.is_empty() && self.losses.is_empty()
    }

    /// Equal for the same plan, in any process.
    fn fingerprint(&self, scope: &str) -> String {
        let keys = self.concerns.iter().map(|concern| concern.key.clone());
        let mut parts = Vec::from_iter(keys.chain(self.losses.iter().map(Loss::identity)));
        parts.sort();
        hash_key(&(scope, parts))
    }

    /// What the answer `always` would let stand.
    fn offers(&self) -> Vec<StoredApproval> {
        let offer = |concern: &Concern| match &concern.reuse {
            Reuse::StoredIfAlways(standing) => Some(standing.clone()),
            _ => None,
        };
        let mut offers = Vec::from_iter(self.concerns.iter().filter_map(offer));
        offers.dedup();
        offers
    }
}

/// Who asks, and about what.
pub struct PromptContext<'a> {
    pub subject: &'a CommandSummary,
    /// The engine's address, for the human.
    pub address: &'a str,
    /// Tells this client on this engine from any other.
    pub scope: &'a str,
    pub wording: &'a RefusalWording,
    /// The compose projects that the user is working in.
    pub current_projects: &'a [ProjectLocation],
    pub session_approvals: &'a SessionApprovals,
}

impl Gate {
    /// Calls `ask` unless nothing is needed, or a yes for the same needs is on file.
    pub async fn request_approval<F: Future<Output = PromptResult>>(
        &self,
        needs: ApprovalNeeds,
        inquiry: PromptContext<'_>,
        ask: impl FnOnce(Question, Option<OpenRequest>) -> F,
    ) -> Result<Approval> {
        if needs.is_empty() {
            return Ok(Approval::new(needs, Approver::Policy));
        }
        let subject = inquiry.subject;
        // Masked before the preview cuts them, which could leave half a secret.
        let concerns = Vec::from_iter(
            needs
                .concerns
                .iter()
                .map(|it| subject.masked(&it.reason.to_string())),
        );
        let (offers, remarks) = (needs.offers(), needs.remarks.iter());
        let remarks = Vec::from_iter(remarks.map(|it| subject.masked(it)));
        let sections = preview(&needs.losses, &concerns, &remarks, inquiry.current_projects);
        let Texts {
            preview,
            details,
            whole,
        } = subject.question(inquiry.address, &sections, &needs.losses);
        let about = subject.entry(EntryKind::Approved, &needs.losses);
        let petition = ApprovalRequest {
            fingerprint: needs.fingerprint(inquiry.scope),
            preview: whole.clone(),
            about: about.clone(),
            offers: offers.clone(),
            terms: Some(ShownTerms::new(
                inquiry.scope,
                subject,
                &needs.concerns,
                &needs.losses,
            )),
        };
        let question = Question {
            preview,
            whole,
            reason: reason(&needs.losses, &concerns, |text| subject.masked(text)),
            always: always_hint(&offers),
        };
        let heard = self.hear(&petition, question, ask).await;
        let (by, consent) =
            heard.map_err(|refusal| refusal.into_error(&details, inquiry.wording))?;
        self.record(about.allowed_by(EntryKind::Approved, by))
            .await?;
        offers
            .iter()
            .filter(|_| consent == Consent::Always)
            .for_each(|it| self.let_stand(it, by));
        for concern in &needs.concerns {
            match &concern.reuse {
                Reuse::Session => {
                    let text = subject.masked(&concern.reason.to_string());
                    let name = concern.reason.subject();
                    inquiry
                        .session_approvals
                        .keep(concern.key.clone(), name, &text);
                }
                Reuse::Stored(standing) if !self.stands(standing) => self.let_stand(standing, by),
                _ => {}
            }
        }
        Ok(Approval::new(needs, by))
    }

    /// Who said yes, and whether for always; or else why nothing runs.
    async fn hear<F: Future<Output = PromptResult>>(
        &self,
        request: &ApprovalRequest,
        question: Question,
        ask: impl FnOnce(Question, Option<OpenRequest>) -> F,
    ) -> std::result::Result<(Approver, Consent), Refusal> {
        let earlier_yes = match self.requests.take_approval(request) {
            Ok(channel) => return Ok((channel.approver(), Consent::Yes)),
            Err(unusable) => unusable,
        };
        let offers_always = question.always.is_some();
        // Filed first, so that `dtool approve` works even if this process never hears back.
        let added = self.requests.add(request);
        let filed = OpenRequest::new(request, self);
        let heard = ask(question, added.is_ok().then(|| filed.clone())).await;
        match &heard {
            PromptResult::Answer { text, approver } => {
                let consent = Consent::parse(text, offers_always);
                if consent == Consent::No {
                    filed.note_declined(*approver);
                    return Err(Refusal::Declined(Decline::new(*approver)));
                }
                self.requests.forget_decline(request.outline());
                self.requests.withdraw(&request.fingerprint);
                return Ok((*approver, consent));
            }
            PromptResult::Elsewhere => {
                if let Ok(channel) = self.requests.take_approval(request) {
                    return Ok((channel.approver(), Consent::Yes));
                }
            }
            PromptResult::Nothing | PromptResult::NotYet => {}
        }
        if let Some((decline, _)) = self.requests.decline(request.outline()) {
            return Err(Refusal::DeclinedElsewhere(decline));
        }
        added.map_err(Refusal::NotFiled)?;
        Err(match heard {
            PromptResult::Elsewhere => Refusal::Closed,
            _ => Refusal::Unanswered {
                is_form_open: matches!(heard, PromptResult::NotYet),
                earlier_yes,
            },
        })
    }
}
