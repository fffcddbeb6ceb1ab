//! What a question showed, in a form that a later process can compare its own plan with.
//!
//! A yes may be used minutes after it was given. It holds as long as the command would lose no
//! more than the user saw: the same objects or fewer, none of them fuller or harder to get back.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::CommandSummary;
use super::judge::Concern;
use crate::base::hash_key;
use crate::effect::Loss;
use crate::model::ObjectKind;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownTerms {
    /// Equal for the same reasons and the same acts on the same objects, whatever those hold.
    pub outline: String,
    /// Equal for the same command line from the same client, in the same folder.
    line: String,
    reasons: Vec<ShownReason>,
    losses: Vec<ShownLoss>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ShownReason {
    key: String,
    /// Masked.
    text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ShownLoss {
    /// Stands for the object's ID and what is done to it.
    key: String,
    /// Masked.
    title: String,
    created: String,
    holders: Vec<String>,
    contents: Contents,
    is_kept: bool,
    is_final: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Contents {
    Empty,
    Data,
    /// The engine did not say in time. A preview shows that as data.
    Unknown,
}

impl ShownTerms {
    /// `scope` tells one client on one engine from any other.
    pub(super) fn new(
        scope: &str,
        subject: &CommandSummary,
        concerns: &[Concern],
        losses: &[Loss],
    ) -> Self {
        let reasons = Vec::from_iter(concerns.iter().map(|concern| ShownReason {
            key: concern.key.clone(),
            text: subject.masked(&concern.reason.to_string()),
        }));
        let losses = Vec::from_iter(losses.iter().map(|loss| ShownLoss::new(loss, subject)));
        let mut keys = Vec::from_iter(reasons.iter().map(|reason| &reason.key));
        keys.extend(losses.iter().map(|loss| &loss.key));
        keys.sort();
        Self {
            outline: hash_key(&("outline", scope, keys)),
            line: hash_key(&(scope, subject.place_and_command())),
            reasons,
            losses,
        }
    }

    /// Whether both are about one command, though it may be spelled otherwise or take other objects.
    pub(super) fn is_same_command(&self, other: &Self) -> bool {
        self.outline == other.outline || self.line == other.line
    }

    /// The first way in which these terms go beyond those that were `shown`, as a clause for the
    /// agent. `None` means that a yes to `shown` covers them.
    pub(super) fn excess_over(&self, shown: &Self) -> Option<String> {
        let mut unused = HashMap::<&str, Vec<&ShownLoss>>::new();
        for loss in &shown.losses {
            unused.entry(&loss.key).or_default().push(loss);
        }
        for loss in &self.losses {
            // Each is used up, since a yes to one signal is no yes to two.
            let earlier = unused.get_mut(loss.key.as_str()).and_then(Vec::pop);
            let excess = match earlier {
                Some(earlier) => loss.excess_over(earlier),
                None => Some("was not shown"),
            };
            if let Some(excess) = excess {
                return Some(format!("{} {excess}", loss.title));
            }
        }
        let was_shown =
            |reason: &&ShownReason| shown.reasons.iter().any(|old| old.key == reason.key);
        let new = self.reasons.iter().find(|reason| !was_shown(reason))?;
        if shown.reasons.iter().any(|old| old.text == new.text) {
            Some("its files, input or containers have changed".into())
        } else {
            Some(format!("they were not shown that {}", new.text))
        }
    }
}

impl ShownLoss {
    fn new(loss: &Loss, subject: &CommandSummary) -> Self {
        let image_names = (loss.kind == ObjectKind::Image).then_some((&loss.name, loss.total_tags));
        let contents = if loss.is_empty() {
            Contents::Empty
        } else if loss.size.is_some() {
            Contents::Data
        } else {
            Contents::Unknown
        };
        Self {
            key: hash_key(&(loss.kind, &loss.id, image_names, &loss.operation)),
            title: subject.masked(&loss.title()),
            created: loss.created.clone(),
            holders: loss.holders.clone(),
            contents,
            is_kept: loss.is_backed_up(),
            is_final: loss.is_irreversible(),
        }
    }

    fn excess_over(&self, shown: &Self) -> Option<&'static str> {
        // See `Loss::is_same_object_as`.
        let shares_holder = self.holders.iter().any(|id| shown.holders.contains(id));
        if self.created != shown.created && !shares_holder {
            return Some("has been replaced or written to");
        }
        if shown.is_kept && !self.is_kept || !shown.is_final && self.is_final {
            return Some("can no longer be fully backed up");
        }
        match (shown.contents, self.contents) {
            (Contents::Empty, Contents::Data) => Some("was shown as empty and now holds data"),
            // With a copy in the trash, nothing is at risk even if it has filled.
            (Contents::Empty, Contents::Unknown) if !self.is_kept => {
                Some("was shown as empty, and the engine did not say in time whether it still is")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effect::{Omission, Operation, REMOVE, Recovery};
    use crate::model::Labels;

    fn terms(losses: &[Loss]) -> ShownTerms {
        let subject = CommandSummary::new("local", "/".as_ref(), "docker rm", Default::default());
        ShownTerms::new("", &subject, &[], losses)
    }

    fn container(name: &str, contents: Contents, recovery: &Recovery) -> Loss {
        Loss {
            holds_data: contents != Contents::Empty,
            size: (contents == Contents::Data).then_some(1),
            recovery: Some(recovery.clone()),
            ..Loss::new(
                ObjectKind::Container,
                name,
                name,
                &Labels::default(),
                REMOVE,
            )
        }
    }

    #[test]
    fn a_yes_holds_unless_more_could_be_lost() {
        use Contents::{Data, Empty, Unknown};
        let kept = &Recovery::Full(7);
        let gone = &Recovery::CannotBackUp("a remote host".into());
        let in_part = &Recovery::Partial(7, vec![Omission::Memory]);
        for (shown, now, expected) in [
            ((Data, in_part), (Data, kept), None),
            (
                (Data, kept),
                (Data, in_part),
                Some("no longer be fully backed up"),
            ),
            ((Unknown, gone), (Empty, gone), None),
            ((Unknown, gone), (Data, gone), None),
            ((Data, gone), (Unknown, gone), None),
            ((Data, gone), (Empty, kept), None),
            ((Empty, kept), (Unknown, kept), None),
            ((Empty, gone), (Unknown, gone), Some("did not say in time")),
            ((Empty, kept), (Data, kept), Some("now holds data")),
            (
                (Data, kept),
                (Data, gone),
                Some("no longer be fully backed up"),
            ),
        ] {
            let shown = terms(&[container("a", shown.0, shown.1)]);
            let now = terms(&[container("a", now.0, now.1)]);
            assert_eq!(now.outline, shown.outline);
            let excess = now.excess_over(&shown);
            assert_eq!(excess.is_some(), expected.is_some(), "{shown:?} {now:?}");
            assert!(excess.unwrap_or_default().contains(expected.unwrap_or("")));
        }
    }

    #[test]
    fn a_yes_covers_fewer_objects_but_no_further_object_or_signal() {
        let [a, b] = ["a", "b"].map(|name| container(name, Contents::Empty, &Recovery::Full(7)));
        let one = terms(std::slice::from_ref(&a));
        let both = terms(&[a.clone(), b]);
        assert_eq!(one.excess_over(&both), None);
        assert_eq!(both.excess_over(&one).unwrap(), "container b was not shown");

        let act = Operation::Signal("HUP".into());
        let signal = Loss {
            operation: act,
            ..a
        };
        let twice = terms(&[signal.clone(), signal.clone()]);
        assert!(twice.excess_over(&terms(&[signal])).is_some());
    }
}
