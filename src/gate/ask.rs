//! The gate's second stage: asks the user once for everything that a command line needs.
//!
//! The request is saved in the [`super::RequestStore`] before the frontend shows its prompt. So the
//! user can answer in that prompt or with `dtool approve`, even after the call has ended. An approval
//! that comes too late for the call is used when the command is repeated.

use super::audit::EntryKind;
use super::judge::{Concern, Reuse};
use super::preview::{build_sections, one_line_reason};
use super::refusal::{Refusal, RefusalWording};
use super::request::{ApprovalRequest, Decline};
use super::shown_plan::ShownPlan;
use super::stored_approval::always_hint;
use super::{
    Approval, ApprovalNeeds, Approver, CommandSummary, Consent, Gate, OpenRequest, PromptResult,
    Question, SessionApprovals,
};
use crate::base::Result;
use crate::model::ProjectLocation;

/// Which client asks for approval, and for which command.
pub struct PromptContext<'a> {
    pub summary: &'a CommandSummary,
    /// The engine's address, to show to the user.
    pub address: &'a str,
    /// Identifies this client on this engine. An approval never applies in another scope.
    pub scope: &'a str,
    pub wording: &'a RefusalWording,
    /// The compose projects that the user is working in.
    pub current_projects: &'a [ProjectLocation],
    pub session_approvals: &'a SessionApprovals,
}

/// One request for approval, in the forms in which it is shown and stored.
struct Prompt {
    question: Question,
    request: ApprovalRequest,
    /// The preview's lists, which the agent gets with a refusal.
    details: String,
}

/// An answer that lets the command line run.
struct Granted {
    approver: Approver,
    is_always: bool,
}

impl Gate {
    /// Gets approval for `needs`, and records it in the audit log.
    ///
    /// Calls `ask` to prompt the user, unless nothing is needed or an unused approval covers it all.
    /// `ask` also gets the stored request, if it could be saved.
    ///
    /// Fails if the user declines or does not answer. The error tells the agent what to do next.
    pub async fn request_approval<F: Future<Output = PromptResult>>(
        &self,
        needs: ApprovalNeeds,
        context: PromptContext<'_>,
        ask: impl FnOnce(Question, Option<OpenRequest>) -> F,
    ) -> Result<Approval> {
        if needs.is_empty() {
            return Ok(Approval::new(needs, Approver::Policy));
        }

        let Prompt {
            question,
            request,
            details,
        } = Prompt::new(&needs, &context);
        let answer = self.get_answer(&request, question, ask).await;
        let granted = answer.map_err(|refusal| refusal.into_error(&details, context.wording))?;

        let approver = granted.approver;
        let entry = request
            .audit_entry
            .allowed_by(EntryKind::Approved, approver);
        self.record(entry).await?;

        if granted.is_always {
            for offer in &request.offers {
                self.store_approval(offer, approver);
            }
        }
        for concern in &needs.concerns {
            self.remember_approval(concern, approver, &context);
        }
        Ok(Approval::new(needs, approver))
    }

    /// Returns who has approved the request, or why the command line must not run.
    async fn get_answer<F: Future<Output = PromptResult>>(
        &self,
        request: &ApprovalRequest,
        question: Question,
        ask: impl FnOnce(Question, Option<OpenRequest>) -> F,
    ) -> std::result::Result<Granted, Refusal> {
        let earlier_approval = match self.requests.take_approval(request) {
            Ok(channel) => return Ok(Granted::once(channel.approver())),
            Err(unusable) => unusable,
        };

        // Saved first, so that `dtool approve` works even if this process never gets an answer.
        let saved = self.requests.add(request);
        let open_request = OpenRequest::new(request, self);
        let offers_always = question.always.is_some();
        let result = ask(question, saved.is_ok().then(|| open_request.clone())).await;

        match &result {
            PromptResult::Answer { text, approver } => {
                let consent = Consent::parse(text, offers_always);
                if consent == Consent::No {
                    open_request.note_declined(*approver);
                    return Err(Refusal::Declined(Decline::new(*approver)));
                }
                self.requests.remove_decline(request.decline_key());
                self.requests.withdraw(&request.fingerprint);
                return Ok(Granted {
                    approver: *approver,
                    is_always: consent == Consent::Always,
                });
            }
            PromptResult::AnsweredElsewhere => {
                if let Ok(channel) = self.requests.take_approval(request) {
                    return Ok(Granted::once(channel.approver()));
                }
            }
            PromptResult::NoAnswer | PromptResult::Pending => {}
        }

        if let Some((decline, _age)) = self.requests.find_decline(request.decline_key()) {
            return Err(Refusal::DeclinedElsewhere(decline));
        }
        if let Err(error) = saved {
            return Err(Refusal::NotSaved(error));
        }
        let open_in = match result {
            PromptResult::AnsweredElsewhere => return Err(Refusal::Closed),
            PromptResult::Pending => Some("form"),
            _ => open_request.has_dialog().then_some("dialog"),
        };
        Err(Refusal::Unanswered {
            open_in,
            earlier_approval,
        })
    }

    /// Lets the approval of a concern cover later commands, if it is of a kind that does.
    fn remember_approval(
        &self,
        concern: &Concern,
        approver: Approver,
        context: &PromptContext<'_>,
    ) {
        match &concern.reuse {
            Reuse::Session => {
                let description = context.summary.masked(&concern.reason.to_string());
                let name = concern.reason.subject();
                let session = context.session_approvals;
                session.insert(concern.key.clone(), name, &description);
            }
            Reuse::Stored(approval) if !self.is_stored(approval) => {
                self.store_approval(approval, approver);
            }
            _ => {}
        }
    }
}

impl Granted {
    fn once(approver: Approver) -> Self {
        Self {
            approver,
            is_always: false,
        }
    }
}

impl Prompt {
    fn new(needs: &ApprovalNeeds, context: &PromptContext<'_>) -> Self {
        let summary = context.summary;
        let losses = &needs.losses;

        // These are masked before the preview shortens them, which could leave half a secret.
        let mask = |text: &str| summary.masked(text);
        let reasons = needs.concerns.iter().map(|concern| &concern.reason);
        let concerns: Vec<String> = reasons.map(|reason| mask(&reason.to_string())).collect();
        let notes: Vec<String> = needs.notes.iter().map(|note| mask(note)).collect();

        let sections = build_sections(losses, &concerns, &notes, context.current_projects);
        let text = summary.prompt_text(context.address, &sections, losses);
        let request = ApprovalRequest {
            fingerprint: needs.fingerprint(context.scope),
            preview: text.full.clone(),
            audit_entry: summary.entry(EntryKind::Approved, losses),
            offers: needs.always_offers(),
            shown: Some(ShownPlan::new(
                context.scope,
                summary,
                &needs.concerns,
                losses,
            )),
        };
        let question = Question {
            preview: text.preview,
            whole: text.full,
            reason: one_line_reason(losses, &concerns, mask),
            always: always_hint(&request.offers),
        };
        Self {
            question,
            request,
            details: text.details,
        }
    }
}
