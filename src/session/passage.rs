//! How a session takes work through the gate.

use std::path::Path;

use super::Session;
use crate::answer::Caller;
use crate::base::{Result, key};
use crate::effect::{Home, Plan};
use crate::engine::Engine;
use crate::gate::{Approved, Clearance, Inquiry, Needs, Phrases, Setting, Subject};

impl Session {
    pub(crate) fn setting<'a>(&'a self, engine: &'a Engine, cwd: &'a Path) -> Setting<'a> {
        Setting {
            engine: &engine.key,
            host: &engine.host,
            is_remote: engine.is_remote(),
            client: self.client.scope(),
            cwd,
            memory: &self.memory,
            follows_creation: false,
            own_container: None,
        }
    }

    pub(super) async fn obtain(
        &self,
        needs: Needs,
        subject: &Subject,
        homes: &[Home],
        phrases: &Phrases,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Approved> {
        let inquiry = Inquiry {
            subject,
            address: &engine.address().to_string(),
            scope: &key(&(self.client.scope(), &engine.key)),
            phrases,
            homes,
            memory: &self.memory,
        };
        let ask = |question, filed| caller.ask(question, filed);
        self.dtool.gate.obtain(needs, inquiry, ask).await
    }

    /// For one plan that is no step of a line.
    pub(crate) async fn pass(
        &self,
        plan: Plan,
        subject: &Subject,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Clearance> {
        let (gate, mut needs) = (&self.dtool.gate, Needs::default());
        let judged = gate.judge(plan, &self.setting(engine, &self.dtool.cwd))?;
        needs.add(&judged);
        let phrases = self.client.phrases("nothing ran".into(), None);
        let approved = self
            .obtain(needs, subject, &[], &phrases, engine, caller)
            .await?;
        gate.clear(judged, &approved, subject).await
    }
}
