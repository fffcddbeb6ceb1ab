//! What a yes covers: each step is planned afresh, and only what was shown goes through.

use std::collections::HashSet;
use std::ops::Deref;

use parking_lot::Mutex;

use super::judge::{Recall, access_key};
use super::{Gate, Judged, Needs, Setting, Subject, Verdict};
use crate::base::{Error, Result};
use crate::effect::{
    Asset, ById, Cli, Container, Effect, FileWrite, ImageLoad, Keeping, Loss, ObjectKind, Peek,
    Plan, Revival, Site, Span, Switch, Typed, Want, stored_wants,
};

/// How many objects a refusal names.
const EXAMPLES: usize = 10;

/// One action that may be carried out, once. Only [`Gate::clear`] makes one, and nothing can alter it.
#[derive(Debug)]
pub struct Cleared<Action> {
    action: Action,
}

impl<Action> Deref for Cleared<Action> {
    type Target = Action;

    fn deref(&self) -> &Action {
        &self.action
    }
}

/// A plan on its way out of the gate.
#[derive(Debug)]
pub struct Clearance {
    cli: Option<Cleared<Cli>>,
    pub load: Option<Cleared<ImageLoad>>,
    pub typed: Option<Cleared<Typed>>,
    pub switches: Vec<Cleared<Switch>>,
    pub writes: Vec<Cleared<FileWrite>>,
    pub losses: Vec<Cleared<Loss>>,
    /// What must be kept first, if anything.
    pub keeping: Option<Cleared<Keeping>>,
    pub revivals: Vec<Cleared<Revival>>,
    /// Objects that the command would take now, but that the human was not shown.
    pub spared: Vec<Loss>,
    pub containers: Vec<Container>,
    pub remarks: Vec<String>,
    pub misses: Vec<Error>,
    pub grant: Grant,
}

impl Clearance {
    /// The cleared losses, to report on.
    pub fn lost(&self) -> Vec<Loss> {
        self.losses.iter().map(|it| it.action.clone()).collect()
    }

    pub fn has_cli(&self) -> bool {
        self.cli.is_some()
    }

    pub fn cli(&mut self) -> Result<Cleared<Cli>> {
        (self.cli.take()).ok_or(Error::failed("no command was cleared"))
    }
}

/// The ways out of the sandbox that a step's containers were given.
#[derive(Debug)]
pub struct Grant(Vec<String>);

impl Grant {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What was just approved for a container need not be asked again when it is started or entered.
    pub fn vouch(
        &self,
        container: &Container,
        is_new: bool,
        site: Site<'_>,
        setting: &Setting<'_>,
    ) {
        // The engine records settings in words of its own, and adds those that they imply.
        // Where a mount leads can change, so a mount counts only as it was judged.
        let recorded = stored_wants(container)
            .into_iter()
            .filter(|want| is_new && !self.is_empty() && !matches!(want, Want::Bind { .. }))
            .filter_map(|want| Some(site.judge(&want)?.what));
        for what in recorded.chain(self.0.iter().cloned()) {
            let (key, name) = (
                access_key(setting.engine, &container.id, &what),
                container.name(),
            );
            setting.memory.keep(key, name, &format!("{name} {what}"));
        }
    }
}

impl Gate {
    /// For a read that wants to look into a container: only where the policy would let `plan` run unasked.
    pub fn clear_peek(
        &self,
        plan: Plan,
        peek: Peek,
        setting: &Setting<'_>,
    ) -> Option<Cleared<Peek>> {
        let judged = self.judge(plan, setting).ok()?;
        (judged.concerns.is_empty()).then_some(Cleared { action: peek })
    }

    /// Checks a fresh plan against what was approved. A change is in the audit log before this returns.
    pub async fn clear(
        &self,
        judged: Judged,
        approved: &Approved,
        subject: &Subject,
    ) -> Result<Clearance> {
        let (permitted, spared, by) = approved.admit(&judged)?;
        let Judged { plan, .. } = judged;
        let (command, actions) = (plan.command(), &plan.actions);
        let is_read = command.is_some_and(|command| command.is_read());
        let is_idle = actions.cli.is_none()
            && actions.load.is_none()
            && actions.switches.is_empty()
            && actions.revivals.is_empty()
            && permitted.is_empty();
        // Each removal is a loss of its own, which is how it gets shown. The CLI removes only where
        // the human was told that there is no exact preview, and has seen all that it could take.
        let removes_unseen = actions.cli.iter().any(|cli| {
            let was_told = cli.command.no_preview().is_some() && plan.is_blind();
            cli.command.route().is_removal() && !(was_told && spared.is_empty())
        });
        if is_read && !is_idle || removes_unseen {
            return Err(Error::Denied(
                "its actions go beyond what was judged".into(),
            ));
        }
        if !is_read || !actions.writes.is_empty() {
            self.record_intent(subject, by, &permitted).await?;
        }
        let going = permitted.iter().filter(|it| it.is_kept());
        let going = going.filter_map(Asset::of).map(Asset::going);
        let stakes = Vec::from_iter(going.chain(plan.kept_stakes().cloned()));
        let keeping = (!stakes.is_empty()).then_some(Keeping { stakes });
        let granted = plan.effects.into_iter().filter_map(|effect| match effect {
            Effect::Reaches {
                reach,
                span: Span::Step | Span::Kept(_),
                ..
            } => Some(reach.what),
            _ => None,
        });
        fn cleared<A, All: FromIterator<Cleared<A>>>(actions: impl IntoIterator<Item = A>) -> All {
            actions
                .into_iter()
                .map(|action| Cleared { action })
                .collect()
        }
        Ok(Clearance {
            cli: plan.actions.cli.map(|action| Cleared { action }),
            load: plan.actions.load.map(|action| Cleared { action }),
            typed: plan.actions.typed.map(|action| Cleared { action }),
            switches: cleared(plan.actions.switches),
            writes: cleared(plan.actions.writes),
            losses: cleared(permitted),
            keeping: keeping.map(|action| Cleared { action }),
            revivals: cleared(plan.actions.revivals),
            spared,
            containers: plan.containers,
            remarks: plan.remarks,
            misses: plan.misses,
            grant: Grant(granted.collect()),
        })
    }
}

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

impl Approved {
    pub(super) fn new(shown: Needs, by: &'static str) -> Self {
        Self {
            shown,
            by,
            bystanders: None,
            released: Mutex::default(),
        }
    }

    pub fn covers_line_made(&self) -> bool {
        let mut concerns = self.shown.concerns.iter();
        concerns.any(|it| it.recall == Recall::LineMade)
    }

    /// `existing` is all that the engine holds between the yes and the first step.
    /// Unlike creation times, it depends on no clock.
    pub fn with_existing(self, existing: Vec<Loss>) -> Self {
        let seen = ById::new(&self.shown.losses);
        let was_shown = |object: &Loss| {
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

    /// The losses that may happen, those that may not, and who allowed the step.
    fn admit(&self, judged: &Judged) -> Result<(Vec<Loss>, Vec<Loss>, &'static str)> {
        let Judged {
            plan,
            concerns,
            on_losses,
            was_approved,
        } = judged;
        let was_shown = |key: &str| self.shown.concerns.iter().any(|shown| shown.key == key);
        if let Some(concern) = concerns.iter().find(|it| !was_shown(&it.key)) {
            return Err(unseen(&format!("that {}", concern.text)));
        }
        let takes_line_made = concerns.iter().any(|it| it.recall == Recall::LineMade);
        let (mut permitted, mut spared) = (Vec::new(), Vec::new());
        let seen = ById::new(&self.shown.losses);
        let breaks_promise = |loss: &&Loss| {
            let mut promised = seen.sharing_id(loss).filter(|shown| shown.is_kept());
            loss.is_final() && promised.any(|shown| !loss.is_kept() || !shown.is_final())
        };
        if let Some(loss) = plan.losses.iter().find(breaks_promise) {
            return Err(unseen(&format!(
                "that the {} cannot be kept whole",
                loss.title()
            )));
        }
        for loss in &plan.losses {
            let shown = self.as_shown(loss, &seen, &plan.losses);
            if *on_losses == Verdict::Allow
                || shown.is_some()
                || takes_line_made && self.is_line_made(loss)
            {
                let size = loss.size.or(shown.and_then(|shown| shown.size));
                permitted.push(Loss {
                    size,
                    ..loss.clone()
                });
            } else {
                spared.push(loss.clone());
            }
        }
        if spared.iter().any(Loss::is_side_effect) || permitted.is_empty() && !spared.is_empty() {
            return Err(unseen(&format!("what it takes now: {}", listed(&spared))));
        }
        let ids = permitted.iter().map(|loss| loss.id.clone());
        self.released.lock().extend(ids);
        let needed_a_human = concerns.iter().any(|it| was_shown(&it.key))
            || *on_losses > Verdict::Allow && !permitted.is_empty();
        let by = match (needed_a_human, !was_approved) {
            (true, _) => self.by,
            (false, true) => "policy",
            (false, false) => "the user, earlier",
        };
        Ok((permitted, spared, by))
    }

    /// The loss as the human saw it, unless more would be lost now.
    fn as_shown<'a>(&self, loss: &Loss, seen: &ById<'a>, all: &[Loss]) -> Option<&'a Loss> {
        let released = self.released.lock();
        // A volume whose holder lasted until an earlier step took it is still the one shown,
        // even where the holder's last writes have moved its creation time.
        let was_held_until_now = |shown: &Loss| {
            (loss.kind, &loss.id, &loss.act) == (shown.kind, &shown.id, &shown.act)
                && shown.holders.iter().any(|id| released.contains(id))
        };
        seen.sharing_id(loss).find(|shown| {
            (loss.is_same_as(shown) || was_held_until_now(shown))
                && (loss.only_untags(all) || !shown.only_untags(&self.shown.losses))
        })
    }

    /// Only these kinds are among what `with_existing` is given.
    fn is_line_made(&self, loss: &Loss) -> bool {
        use ObjectKind::{Container, Image, Network, Volume};
        matches!(loss.kind, Container | Image | Network | Volume)
            && (self.bystanders.as_ref()).is_some_and(|ids| !ids.contains(&loss.id))
    }
}

fn unseen(what: &str) -> Error {
    Error::NotConfirmed(format!(
        "this step did not run, since nobody was shown {what}. Run it again by itself."
    ))
}

fn listed(losses: &[Loss]) -> String {
    let names: Vec<String> = losses.iter().take(EXAMPLES).map(Loss::title).collect();
    match losses.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
