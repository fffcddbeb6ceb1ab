//! Asking a human. Only this module can make an `Approved`, and from that a `Cleared` or a
//! `Permit`, without which the engine changes nothing.

mod approved;
mod waiting;

use std::collections::HashSet;

use parking_lot::Mutex;

pub use approved::{Approved, Cleared, Permit};
pub use waiting::{APPROVAL_LIFE, Request, Waiting};

use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::job::Caller;
use crate::plan::{Act, ById, Concern, Plan, Recall, Target};
use crate::policy::Verdict;
use crate::text::sha256;

pub const BY_APPROVE_COMMAND: &str = "the user, with dtool approve";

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
    pub memory: &'a Memory,
    pub scope: &'a str,
}

impl Asker<'_> {
    /// `about` is the audit entry that `dtool approve` completes.
    pub async fn obtain(&self, needs: Needs, preview: &str, about: Entry) -> Result<Approved> {
        let fingerprint = needs.fingerprint(self.scope);
        if self.waiting.take_approval(&fingerprint) {
            return Ok(self.grant(needs, BY_APPROVE_COMMAND, false));
        }
        // Filed first, so that `dtool approve` works even if this process never hears back.
        let filed = self.waiting.add(&Request {
            fingerprint: fingerprint.clone(),
            preview: preview.into(),
            about,
        });
        let question = Question {
            preview: preview.into(),
            offers_always: needs.offers_always(),
        };
        let answer = self.caller.ask(question, APPROVAL_LIFE).await;
        let said = |word: &str| answer.as_ref().filter(|answer| answer.text == word);
        let always = said("always").filter(|_| needs.offers_always());
        if let Some(answer) = said("yes").or(always) {
            self.waiting.withdraw(&fingerprint);
            self.waiting.take_approval(&fingerprint);
            return Ok(self.grant(needs, answer.via, always.is_some()));
        }
        Err(Error::NotConfirmed(match filed {
            Ok(()) => "nothing ran. The user can run `dtool approve` in a terminal; then repeat this same command.".into(),
            Err(error) => format!("nothing ran, and the request cannot wait for `dtool approve`: {error}."),
        }))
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
