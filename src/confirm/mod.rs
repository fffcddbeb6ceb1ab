//! Asking a human. Only this module can make an `Approved`, and from that a `Cleared` or a
//! `Permit`, without which the engine changes nothing.

mod approved;
mod filed;
mod waiting;

use std::collections::HashSet;

use parking_lot::Mutex;

pub use approved::{Approved, Cleared, Permit};
pub use filed::Filed;
use waiting::Request;
pub use waiting::{APPROVAL_LIFE, Channel, MAX_WAITING, Pending, REQUEST_LIFE, Waiting};

use crate::answer::{Caller, Heard};
use crate::base::{Error, Result, sha256};
use crate::gate::audit::{Audit, Entry};
use crate::gate::policy::Verdict;
use crate::plan::{Act, ById, Concern, Plan, Recall, Target};

#[derive(Clone, Debug)]
pub struct Question {
    pub preview: String,
    /// The answer `always` is on offer.
    pub offers_always: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// What the human typed.
    pub text: String,
    /// How it came, for the audit log.
    pub via: &'static str,
}

impl Answer {
    pub(crate) fn is_yes(&self, offers_always: bool) -> bool {
        self.text == "yes" || offers_always && self.text == "always"
    }
}

/// What one client's human has agreed to for as long as the server runs.
#[derive(Debug, Default)]
pub struct Memory(Mutex<HashSet<String>>);

impl Memory {
    pub(crate) fn keep(&self, key: String) {
        self.0.lock().insert(key);
    }

    fn covers(&self, concern: &Concern) -> bool {
        let kept = self.0.lock();
        kept.contains(&concern.key)
            || matches!(&concern.recall, Recall::OnAlways(key) if kept.contains(key))
    }
}

/// All that a line needs a human for.
#[derive(Debug, Default)]
pub struct Needs {
    pub concerns: Vec<Concern>,
    pub targets: Vec<Target>,
}

impl Needs {
    pub fn add(&mut self, plan: &Plan, memory: &Memory) {
        self.concerns.extend(
            plan.concerns
                .iter()
                .filter(|concern| !memory.covers(concern))
                .cloned(),
        );
        if plan.verdict == Verdict::Allow {
            return;
        }
        let known = ById::new(&self.targets);
        // An object goes only once, but each signal is an act of its own.
        let is_new = |target: &&Target| {
            matches!(target.act, Act::Signal(_))
                || !known
                    .sharing_id(target)
                    .any(|known| target.is_same_as(known))
        };
        let new: Vec<Target> = plan.targets.iter().filter(is_new).cloned().collect();
        self.targets.extend(new);
    }

    pub fn is_empty(&self) -> bool {
        self.concerns.is_empty() && self.targets.is_empty()
    }

    /// Equal for the same plan, in any process. `scope` names the client and the engine.
    fn fingerprint(&self, scope: &str) -> String {
        let mut parts: Vec<String> = self
            .concerns
            .iter()
            .map(|concern| concern.key.clone())
            .chain(self.targets.iter().map(Target::identity))
            .collect();
        parts.sort();
        sha256(&format!("{scope:?}{parts:?}"))
    }

    fn offers_always(&self) -> bool {
        self.concerns
            .iter()
            .any(|concern| matches!(concern.recall, Recall::OnAlways(_)))
    }
}

pub struct Asker<'a> {
    pub caller: &'a Caller,
    pub waiting: &'a Waiting,
    pub audit: &'a Audit,
    pub memory: &'a Memory,
    pub scope: &'a str,
}

impl Asker<'_> {
    /// `whole` is what `dtool approve` shows in place of the preview, and `about` the audit entry that it completes.
    pub async fn obtain(
        &self,
        needs: Needs,
        preview: String,
        whole: String,
        about: Entry,
    ) -> Result<Approved> {
        let (fingerprint, offers_always) = (needs.fingerprint(self.scope), needs.offers_always());
        if let Some(channel) = self.waiting.take_approval(&fingerprint) {
            return Ok(self.grant(needs, channel.credit(), false));
        }
        let request = Request {
            fingerprint: fingerprint.clone(),
            preview: whole,
            about,
        };
        // Filed first, so that `dtool approve` works even if this process never hears back.
        let filed =
            (self.waiting.add(&request)).map(|()| Filed::new(request, self.waiting, self.audit));
        let question = Question {
            preview,
            offers_always,
        };
        let on_file = filed.as_ref().ok().cloned();
        let heard = self.caller.ask(question, on_file, APPROVAL_LIFE).await;
        let cause = match (heard, filed) {
            (Heard::Answer(answer), _) if answer.is_yes(offers_always) => {
                self.waiting.withdraw(&fingerprint);
                self.waiting.take_approval(&fingerprint);
                return Ok(self.grant(needs, answer.via, answer.text == "always"));
            }
            (Heard::Elsewhere, _) => match self.waiting.take_approval(&fingerprint) {
                Some(channel) => return Ok(self.grant(needs, channel.credit(), false)),
                None => "nothing ran in this call: the user declined it in `dtool approve`, or approved it for another call.".into(),
            },
            (_, Err(error)) => format!("nothing ran, and the request cannot wait for `dtool approve`: {error}."),
            (Heard::NotYet, _) => "nothing ran yet. The user can still answer the form, or run `dtool approve` in their own terminal; then repeat this same command.".into(),
            (heard, Ok(filed)) => {
                if let Heard::Answer(answer) = heard {
                    filed.note_declined(answer.via);
                }
                "nothing ran. The user can run `dtool approve` in their own terminal; then repeat this same command.".into()
            }
        };
        Err(Error::NotConfirmed(cause))
    }

    fn grant(&self, needs: Needs, by: &'static str, always: bool) -> Approved {
        for concern in &needs.concerns {
            match &concern.recall {
                Recall::Kept => self.memory.keep(concern.key.clone()),
                Recall::OnAlways(key) if always => self.memory.keep(key.clone()),
                _ => {}
            }
        }
        Approved::new(needs, by)
    }
}
