//! What a yes covers: each step is planned afresh, and only what was shown goes through.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::{Memory, Needs};
use crate::base::{Error, Result};
use crate::gate::policy::Verdict;
use crate::plan::{Act, ById, COUNTED, Concern, Plan, Target};

/// How many objects a refusal names.
const EXAMPLES: usize = 10;

#[derive(Debug)]
pub struct Approved {
    shown: Needs,
    by: &'static str,
    /// The IDs of all that the engine held at the yes without the human being shown it.
    /// Known only where the yes also covers what the line itself creates.
    bystanders: Option<HashSet<String>>,
    /// The objects that earlier steps were permitted to destroy.
    released: Mutex<HashSet<String>>,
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

impl Approved {
    pub(super) fn new(shown: Needs, by: &'static str) -> Self {
        Self {
            shown,
            by,
            bystanders: None,
            released: Mutex::default(),
        }
    }

    /// Clears only what the policy allows by itself.
    pub fn nothing() -> Self {
        Self::new(Needs::default(), "policy")
    }

    pub fn by(&self) -> &'static str {
        self.by
    }

    pub fn covers_line_made(&self) -> bool {
        self.shown.concerns.iter().any(Concern::is_line_made)
    }

    /// `existing` is all that the engine holds between the yes and the first step.
    /// Unlike creation times, it depends on no clock.
    pub fn with_existing(self, existing: Vec<Target>) -> Self {
        let seen = ById::new(&self.shown.targets);
        let was_shown = |object: &Target| {
            let mut shown = seen.sharing_id(object);
            shown.any(|shown| object.is_same_object_as(shown))
        };
        // Only a volume can be removed and made again under the ID that it had.
        let bystanders = existing
            .into_iter()
            .filter(|object| !(object.is_volume() && was_shown(object)))
            .map(|object| object.id);
        Self {
            bystanders: Some(bystanders.collect()),
            ..self
        }
    }

    /// Checks a fresh plan against what was shown.
    pub fn clear(&self, plan: &Plan, memory: &Memory) -> Result<Cleared> {
        let was_shown = |concern: &Concern| {
            let mut shown = self.shown.concerns.iter();
            shown.any(|shown| shown.key == concern.key)
        };
        if let Some(concern) = plan.concerns.iter().find(|concern| {
            concern.verdict == Verdict::Deny || !was_shown(concern) && !memory.covers(concern)
        }) {
            return Err(unseen(&format!("that {}", concern.text)));
        }
        let (mut permits, mut spared) = (Vec::new(), Vec::new());
        let seen = ById::new(&self.shown.targets);
        for target in &plan.targets {
            let shown = self.as_shown(target, &seen, plan);
            let is_permitted = match plan.verdict {
                Verdict::Allow => true,
                Verdict::Confirm => shown.is_some() || self.is_line_made(target, plan),
                Verdict::Deny => false,
            };
            if is_permitted {
                permits.push(Permit(Target {
                    size: target.size.or(shown.and_then(|shown| shown.size)),
                    ..target.clone()
                }));
            } else {
                spared.push(target.clone());
            }
        }
        // What docker takes along cannot be left out.
        if spared.iter().any(|target| target.act == Act::Follows)
            || permits.is_empty() && !spared.is_empty()
        {
            return Err(unseen(&format!("what it takes now: {}", listed(&spared))));
        }
        self.released
            .lock()
            .extend(permits.iter().map(|permit| permit.0.id.clone()));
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

    /// The target as the human saw it, unless more would be lost now.
    fn as_shown<'a>(&self, target: &Target, seen: &ById<'a>, plan: &Plan) -> Option<&'a Target> {
        let released = self.released.lock();
        // A volume whose holder lasted until an earlier step took it is still the one shown,
        // even where the holder's last writes have moved its creation time.
        let was_held_until_now = |shown: &Target| {
            (target.kind, &target.id, &target.act) == (shown.kind, &shown.id, &shown.act)
                && shown.holders.iter().any(|id| released.contains(id))
        };
        seen.sharing_id(target).find(|shown| {
            (target.is_same_as(shown) || was_held_until_now(shown))
                && (target.only_untags(&plan.targets) || !shown.only_untags(&self.shown.targets))
        })
    }

    fn is_line_made(&self, target: &Target, plan: &Plan) -> bool {
        plan.concerns.iter().any(Concern::is_line_made)
            && COUNTED.contains(&target.kind)
            && (self.bystanders.as_ref()).is_some_and(|ids| !ids.contains(&target.id))
    }
}

fn unseen(what: &str) -> Error {
    Error::NotConfirmed(format!(
        "this step did not run, since nobody was shown {what}. Run it again by itself."
    ))
}

fn listed(targets: &[Target]) -> String {
    let names: Vec<String> = targets.iter().take(EXAMPLES).map(Target::title).collect();
    match targets.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
