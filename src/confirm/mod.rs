//! Asking a human. Only this module can make an `Approved`, and from that a `Cleared` or a
//! `Permit`, without which the engine changes nothing.

mod waiting;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

pub use waiting::{APPROVAL_LIFE, Waiting};

use crate::error::{Error, Result};
use crate::job::Caller;
use crate::plan::{Act, Concern, Plan, Recall, Target};
use crate::policy::Verdict;
use crate::text::sha256;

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
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key);
    }

    fn covers(&self, concern: &Concern) -> bool {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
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
        for target in plan
            .targets
            .iter()
            .filter(|_| plan.verdict > Verdict::Allow)
        {
            if !self.targets.iter().any(|known| known.is_same_as(target)) {
                self.targets.push(target.clone());
            }
        }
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

#[derive(Debug)]
pub struct Approved {
    needs: Needs,
    by: &'static str,
    /// In Unix seconds. What is created later is the line's own work.
    at: i64,
}

/// Proof that one plan may be carried out.
#[derive(Debug)]
pub struct Cleared {
    permits: Vec<Permit>,
    spared: Vec<Target>,
    by: &'static str,
}

/// Proof that one object may be destroyed.
#[derive(Debug)]
pub struct Permit(Target);

impl Permit {
    pub fn target(&self) -> &Target {
        &self.0
    }
}

impl Cleared {
    pub fn permits(&self) -> &[Permit] {
        &self.permits
    }

    /// Objects that the command would take now, but that the human was not shown.
    pub fn spared(&self) -> &[Target] {
        &self.spared
    }

    pub fn by(&self) -> &'static str {
        self.by
    }
}

pub struct Asker<'a> {
    pub caller: &'a Caller,
    pub waiting: &'a Waiting,
    pub memory: &'a Memory,
    pub scope: &'a str,
}

impl Asker<'_> {
    pub async fn obtain(&self, needs: Needs, preview: &str) -> Result<Approved> {
        let fingerprint = needs.fingerprint(self.scope);
        if self.waiting.take_approval(&fingerprint) {
            return Ok(self.grant(needs, "the user, with dtool approve", false));
        }
        // Filed first, so that `dtool approve` works even if this process never hears back.
        let filed = self.waiting.add(&fingerprint, preview);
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
        Approved {
            needs,
            by,
            at: crate::time::now(),
        }
    }
}

impl Approved {
    /// Clears only what the policy allows by itself.
    pub fn nothing() -> Self {
        Self {
            needs: Needs::default(),
            by: "policy",
            at: i64::MAX,
        }
    }

    pub fn by(&self) -> &'static str {
        self.by
    }

    /// Checks a fresh plan against what was shown.
    pub fn clear(&self, plan: &Plan, memory: &Memory) -> Result<Cleared> {
        let unseen = |what: &str| {
            Error::NotConfirmed(format!(
                "this step did not run, since nobody was shown that {what}. Run it again by itself."
            ))
        };
        let was_shown = |concern: &Concern| {
            self.needs
                .concerns
                .iter()
                .any(|shown| shown.key == concern.key)
        };
        if let Some(concern) = plan.concerns.iter().find(|concern| {
            concern.verdict == Verdict::Deny || !was_shown(concern) && !memory.covers(concern)
        }) {
            return Err(unseen(&concern.text));
        }
        let takes_line_made = plan
            .concerns
            .iter()
            .any(|concern| concern.recall == Recall::LineMade);
        let (mut permits, mut spared) = (Vec::new(), Vec::new());
        for target in &plan.targets {
            let shown = self
                .needs
                .targets
                .iter()
                .find(|shown| target.is_same_as(shown));
            let is_line_made =
                takes_line_made && target.created.is_some_and(|created| created >= self.at);
            if plan.verdict == Verdict::Allow
                || plan.verdict == Verdict::Confirm && (shown.is_some() || is_line_made)
            {
                permits.push(Permit(Target {
                    size: target.size.or(shown.and_then(|shown| shown.size)),
                    ..target.clone()
                }));
            } else if target.act == Act::Follows {
                return Err(unseen(&format!(
                    "it deletes the {} {}",
                    target.kind.noun(),
                    target.name
                )));
            } else {
                spared.push(target.clone());
            }
        }
        let needed_a_human = plan.concerns.iter().any(was_shown)
            || plan.verdict > Verdict::Allow && !permits.is_empty();
        let by = match (needed_a_human, plan.concerns.is_empty()) {
            (true, _) => self.by,
            (false, true) => "policy",
            (false, false) => "the user, earlier",
        };
        Ok(Cleared {
            permits,
            spared,
            by,
        })
    }
}
