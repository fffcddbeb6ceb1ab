//! How a session takes work through the gate.

use std::path::Path;

use super::Session;
use crate::base::{Result, hash_key};
use crate::effect::Plan;
use crate::engine::Engine;
use crate::gate::{
    Approval, ApprovalNeeds, Clearance, CommandSummary, GateContext, PromptContext, RefusalWording,
};
use crate::job::Caller;
use crate::model::ProjectLocation;

impl Session {
    pub(crate) fn gate_context<'a>(&'a self, engine: &'a Engine, cwd: &'a Path) -> GateContext<'a> {
        GateContext {
            engine: &engine.key,
            host: &engine.host,
            is_remote: engine.is_remote(),
            client: self.client.scope(),
            cwd,
            session_approvals: &self.memory,
            follows_creation: false,
            own_container: None,
        }
    }

    pub(super) async fn obtain(
        &self,
        needs: ApprovalNeeds,
        subject: &CommandSummary,
        homes: &[ProjectLocation],
        phrases: &RefusalWording,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Approval> {
        let inquiry = PromptContext {
            subject,
            address: &engine.address().to_string(),
            scope: &hash_key(&(self.client.scope(), &engine.key)),
            wording: phrases,
            current_projects: homes,
            session_approvals: &self.memory,
        };
        let ask = |question, filed| caller.ask(question, filed);
        self.dtool.gate.request_approval(needs, inquiry, ask).await
    }

    /// For one plan that is no step of a line.
    pub(crate) async fn pass(
        &self,
        plan: Plan,
        subject: &CommandSummary,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Clearance> {
        let (gate, mut needs) = (&self.dtool.gate, ApprovalNeeds::default());
        let judged = gate.judge(plan, &self.gate_context(engine, &self.dtool.cwd))?;
        needs.add(&judged);
        let phrases = self.client.phrases("nothing ran".into(), None);
        let approved = self
            .obtain(needs, subject, &[], &phrases, engine, caller)
            .await?;
        gate.clear(judged, &approved, subject).await
    }
}
