//! What a prompt showed, in a form that a later process can compare its own plan with.
//!
//! An approval may be used minutes after it was given. It applies as long as the command would lose
//! no more than the user saw: the same objects or fewer, none of which has gained data or lost its
//! backup. These types are saved with each request.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::CommandSummary;
use super::judge::Concern;
use crate::base::hash_key;
use crate::effect::Loss;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownPlan {
    /// A hash of the concerns, the objects and what is done to them, but not of the objects' contents.
    #[serde(rename = "outline")]
    pub operations_key: String,
    /// A hash of the client, the engine, the directory and the command line.
    #[serde(rename = "line")]
    command_key: String,
    #[serde(rename = "reasons")]
    concerns: Vec<ShownConcern>,
    losses: Vec<ShownLoss>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ShownConcern {
    key: String,
    /// The masked reason.
    text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ShownLoss {
    /// See [`Loss::operation_key`].
    key: String,
    /// The masked kind and name.
    title: String,
    created: String,
    /// The containers that mounted a volume.
    #[serde(rename = "holders")]
    container_ids: Vec<String>,
    contents: Contents,
    #[serde(rename = "is_kept")]
    is_backed_up: bool,
    #[serde(rename = "is_final")]
    is_irreversible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Contents {
    Empty,
    Data,
    /// The engine did not report a size in time. A preview shows such an object as holding data.
    Unknown,
}

impl ShownPlan {
    /// `scope` identifies one client on one engine.
    pub(super) fn new(
        scope: &str,
        summary: &CommandSummary,
        concerns: &[Concern],
        losses: &[Loss],
    ) -> Self {
        let concerns: Vec<ShownConcern> = concerns
            .iter()
            .map(|concern| ShownConcern {
                key: concern.key.clone(),
                text: summary.masked(&concern.reason.to_string()),
            })
            .collect();
        let losses: Vec<ShownLoss> = losses
            .iter()
            .map(|loss| ShownLoss::new(loss, summary))
            .collect();

        let mut keys: Vec<&String> = concerns.iter().map(|concern| &concern.key).collect();
        keys.extend(losses.iter().map(|loss| &loss.key));
        keys.sort();

        Self {
            operations_key: hash_key(&("outline", scope, keys)),
            command_key: hash_key(&(scope, summary.key_parts())),
            concerns,
            losses,
        }
    }

    /// Whether both are about the same command. It may be spelled differently, or it may now find
    /// other objects, but not both.
    pub(super) fn is_same_command(&self, other: &Self) -> bool {
        self.operations_key == other.operations_key || self.command_key == other.command_key
    }

    /// Describes, for the agent, the first way in which this plan goes beyond the `approved` one.
    ///
    /// Returns `None` if the approval covers this plan.
    pub(super) fn excess_over(&self, approved: &Self) -> Option<String> {
        self.excess_in_losses(approved)
            .or_else(|| self.excess_in_concerns(approved))
    }

    fn excess_in_losses(&self, approved: &Self) -> Option<String> {
        let mut unmatched = HashMap::<&str, Vec<&ShownLoss>>::new();
        for loss in &approved.losses {
            unmatched.entry(&loss.key).or_default().push(loss);
        }

        for loss in &self.losses {
            // Each approved loss matches only once, since approving one signal does not approve two.
            let matching = unmatched.get_mut(loss.key.as_str()).and_then(Vec::pop);
            let excess = match matching {
                Some(approved_loss) => loss.excess_over(approved_loss),
                None => Some("was not shown"),
            };
            if let Some(excess) = excess {
                return Some(format!("{} {excess}", loss.title));
            }
        }
        None
    }

    fn excess_in_concerns(&self, approved: &Self) -> Option<String> {
        let is_approved = |key: &str| approved.concerns.iter().any(|old| old.key == key);
        let new = self
            .concerns
            .iter()
            .find(|concern| !is_approved(&concern.key))?;

        // The same words under another key mean that something has changed which the words omit.
        if approved.concerns.iter().any(|old| old.text == new.text) {
            Some("its files, input or containers have changed".into())
        } else {
            Some(format!("they were not shown that {}", new.text))
        }
    }
}

impl ShownLoss {
    fn new(loss: &Loss, summary: &CommandSummary) -> Self {
        let contents = if loss.is_empty() {
            Contents::Empty
        } else if loss.size.is_some() {
            Contents::Data
        } else {
            Contents::Unknown
        };
        Self {
            key: loss.operation_key(),
            title: summary.masked(&loss.title()),
            created: loss.created.clone(),
            container_ids: loss.user_ids.clone(),
            contents,
            is_backed_up: loss.is_backed_up(),
            is_irreversible: loss.is_irreversible(),
        }
    }

    /// Returns how this loss is worse than the `approved` one, as words that follow its title.
    fn excess_over(&self, approved: &Self) -> Option<&'static str> {
        // This is the test of `Loss::is_same_object_as`.
        let mut container_ids = self.container_ids.iter();
        let stayed_mounted = container_ids.any(|id| approved.container_ids.contains(id));
        if self.created != approved.created && !stayed_mounted {
            return Some("has been replaced or written to");
        }

        let lost_backup = approved.is_backed_up && !self.is_backed_up;
        let became_irreversible = !approved.is_irreversible && self.is_irreversible;
        if lost_backup || became_irreversible {
            return Some("can no longer be fully backed up");
        }

        match (approved.contents, self.contents) {
            (Contents::Empty, Contents::Data) => Some("was shown as empty and now holds data"),
            // With a backup, nothing is at risk even if the object does hold data by now.
            (Contents::Empty, Contents::Unknown) if !self.is_backed_up => {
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
    use crate::model::{Labels, ObjectKind};

    fn shown_plan(losses: &[Loss]) -> ShownPlan {
        let summary = CommandSummary::new(
            &Default::default(),
            "local",
            "/".as_ref(),
            "docker rm",
            Default::default(),
        );
        ShownPlan::new("", &summary, &[], losses)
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
    fn an_approval_applies_unless_more_could_be_lost() {
        use Contents::{Data, Empty, Unknown};
        let full = &Recovery::Full(7);
        let no_backup = &Recovery::CannotBackUp("a remote host".into());
        let partial = &Recovery::Partial(7, vec![Omission::Memory]);
        for (shown, now, expected) in [
            ((Data, partial), (Data, full), None),
            (
                (Data, full),
                (Data, partial),
                Some("no longer be fully backed up"),
            ),
            ((Unknown, no_backup), (Empty, no_backup), None),
            ((Unknown, no_backup), (Data, no_backup), None),
            ((Data, no_backup), (Unknown, no_backup), None),
            ((Data, no_backup), (Empty, full), None),
            ((Empty, full), (Unknown, full), None),
            (
                (Empty, no_backup),
                (Unknown, no_backup),
                Some("did not say in time"),
            ),
            ((Empty, full), (Data, full), Some("now holds data")),
            (
                (Data, full),
                (Data, no_backup),
                Some("no longer be fully backed up"),
            ),
        ] {
            let shown = shown_plan(&[container("a", shown.0, shown.1)]);
            let now = shown_plan(&[container("a", now.0, now.1)]);
            assert_eq!(now.operations_key, shown.operations_key);
            let excess = now.excess_over(&shown);
            assert_eq!(excess.is_some(), expected.is_some(), "{shown:?} {now:?}");
            assert!(excess.unwrap_or_default().contains(expected.unwrap_or("")));
        }
    }

    #[test]
    fn an_approval_covers_fewer_objects_but_no_further_object_or_signal() {
        let [a, b] = ["a", "b"].map(|name| container(name, Contents::Empty, &Recovery::Full(7)));
        let one = shown_plan(std::slice::from_ref(&a));
        let both = shown_plan(&[a.clone(), b]);
        assert_eq!(one.excess_over(&both), None);
        assert_eq!(both.excess_over(&one).unwrap(), "container b was not shown");

        let signal = Loss {
            operation: Operation::Signal("HUP".into()),
            ..a
        };
        let twice = shown_plan(&[signal.clone(), signal.clone()]);
        assert!(twice.excess_over(&shown_plan(&[signal])).is_some());
    }
}
