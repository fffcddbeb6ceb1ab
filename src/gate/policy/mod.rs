//! The policy: what may run at once, what needs the user's approval, and what never runs.
//!
//! A [`Policy`] starts as [`Policy::built_in`], and each policy file is applied on top of it with
//! [`Policy::with_file`]. The user's own file may change anything, and a project's file may only make the
//! policy stricter. A policy's `Display` prints it as a policy file.

mod apply;
mod display;
mod file;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

pub use super::Decision;
pub use apply::{Authority, PolicyError, READ_ONLY};

use crate::base::TextSize;
use crate::effect::{Access, ObjectIdentity};
use crate::model::{Labels, ObjectKind};
use crate::syntax::{Invocation, Route};

/// The policy's decision on a command. The variants are ordered from the loosest to the strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    #[default]
    Allow,
    /// It runs only with the user's approval.
    Confirm,
    Deny,
}

/// A policy's rule on a verb, a flag or an access. The variants are ordered from the loosest to the strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub(super) enum Rule {
    #[default]
    Allow,
    /// Needs approval unless the plan turns out to lose nothing, or nothing that a checkpoint does not hold.
    ConfirmLoss,
    Confirm,
    Deny,
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim()
            .parse()
            .map_err(|_| format!("`{text}` is not allow, confirm-loss, confirm or deny"))
    }
}

impl Rule {
    const ALL: [Self; 4] = [Self::Allow, Self::ConfirmLoss, Self::Confirm, Self::Deny];

    pub(super) fn verdict(self, is_lossless: bool) -> Verdict {
        match self {
            Self::Allow => Verdict::Allow,
            Self::ConfirmLoss if is_lossless => Verdict::Allow,
            Self::ConfirmLoss | Self::Confirm => Verdict::Confirm,
            Self::Deny => Verdict::Deny,
        }
    }
}

/// The policy on a session's own objects. The variants are ordered from the loosest to the strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(try_from = "String")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum OwnObjects {
    /// A session may stop, enter and remove them without approval.
    Allow,
    /// That needs approval, and the prompt offers `always`.
    AskOnce,
    #[default]
    Ask,
}

impl TryFrom<String> for OwnObjects {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim()
            .parse()
            .map_err(|_| format!("`{text}` is not allow, ask-once or ask"))
    }
}

/// The result of applying policy files. The default is empty, and so denies every verb.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    verbs: BTreeMap<&'static str, Rule>,
    flags: BTreeMap<FlagKey, Rule>,
    access: BTreeMap<Access, Rule>,
    /// The programs that run without approval in any container.
    exec_programs: Vec<String>,
    /// Other read-only commands run without approval in the current project. In a policy file, this
    /// is `look` in `[exec]`.
    pub(super) exec_allows_reads: bool,
    /// The name patterns of the containers in which any program runs without approval.
    exec_containers: Vec<String>,
    /// The label selectors of such containers.
    exec_labels: Vec<String>,
    pub(crate) own_objects: OwnObjects,
    /// A request that nothing else shows to the user opens a dialog on the desktop.
    pub(crate) opens_dialogs: bool,
    protected_containers: Vec<String>,
    protected_volumes: Vec<String>,
    protected_labels: Vec<String>,
    /// A host must be on each list: the user's, and each project's.
    allowed_hosts: Vec<Vec<String>>,
    trusted_hosts: Vec<String>,
    limits: BTreeMap<Limit, u64>,
    /// The names of the files that were applied, in order.
    sources: Vec<String>,
}

/// The name of a verb, and the long name of one of its flags.
type FlagKey = (&'static str, &'static str);

/// A key of a policy's `[limits]` table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    AnswerBytes,
    AnswerLines,
    FollowSeconds,
    WaitSeconds,
    WorkSeconds,
    TrashDays,
    TrashMegabytes,
    TrashPercent,
    CheckpointMegabytes,
}

impl Policy {
    /// Returns the verdict on the verb with this name, assuming that it loses something. A verb that
    /// the policy does not know is denied.
    pub fn verdict_on_name(&self, name: &str) -> Verdict {
        self.rule(name).verdict(false)
    }

    /// Returns the verdict on a route's verb, as [`Self::verdict_on_name`] does.
    pub fn verdict_on(&self, route: impl Into<Route>) -> Verdict {
        self.verdict_on_name(route.into().verb().name())
    }

    pub(super) fn rule(&self, verb: &str) -> Rule {
        self.verbs.get(verb).copied().unwrap_or(Rule::Deny)
    }

    /// Returns the name and the rule of each of the command's flags that the policy lists.
    pub(super) fn flag_rules(&self, command: &Invocation) -> Vec<(&str, Rule)> {
        let command_verb = command.route().verb().name();
        let mut rules = Vec::new();
        for (&(verb, flag), &rule) in &self.flags {
            if verb == command_verb && command.flags.has_named(flag) {
                rules.push((flag, rule));
            }
        }
        rules
    }

    fn has_flag_with_rule(&self, command: &Invocation, wanted: Rule) -> bool {
        let rules = self.flag_rules(command);
        rules.iter().any(|(_flag, rule)| *rule == wanted)
    }

    /// Whether the verdict on the command depends on whether it loses anything.
    pub fn has_lossless_rule(&self, command: &Invocation) -> bool {
        self.rule(command.verb.name()) == Rule::ConfirmLoss
            || self.has_flag_with_rule(command, Rule::ConfirmLoss)
    }

    /// Whether the command's verb or one of its flags is denied.
    pub(crate) fn denies(&self, command: &Invocation) -> bool {
        self.verdict_on(command.route()) == Verdict::Deny
            || self.has_flag_with_rule(command, Rule::Deny)
    }

    /// Returns the verdict on a kind of sandbox escape. One that the policy does not list is denied.
    pub fn access(&self, access: Access) -> Verdict {
        self.access_rule(access).verdict(false)
    }

    pub(super) fn access_rule(&self, access: Access) -> Rule {
        self.access.get(&access).copied().unwrap_or(Rule::Deny)
    }

    /// Whether `[exec]` lists this program as one that needs no approval.
    pub(super) fn lists_program(&self, program: &str) -> bool {
        self.exec_programs.iter().any(|listed| listed == program)
    }

    /// Whether `[exec]` lets any program run without approval in this container.
    pub(super) fn allows_exec_in(&self, name: &str, labels: &Labels) -> bool {
        matches_name(&self.exec_containers, name) || matches_label(&self.exec_labels, labels)
    }

    /// Returns the value of a limit, or 0 if it is not set.
    pub fn limit(&self, limit: Limit) -> u64 {
        self.limits.get(&limit).copied().unwrap_or_default()
    }

    /// Returns a limit that is given in seconds.
    pub fn time(&self, limit: Limit) -> Duration {
        Duration::from_secs(self.limit(limit))
    }

    /// Returns the maximum size of a reply.
    pub(crate) fn answer_size(&self) -> TextSize {
        let as_usize = |limit| usize::try_from(self.limit(limit)).unwrap_or_default();
        TextSize {
            bytes: as_usize(Limit::AnswerBytes),
            lines: as_usize(Limit::AnswerLines),
        }
    }

    /// Whether `[protect]` matches the object. Networks, images and the build cache are never
    /// protected, and the container patterns also apply to swarm objects.
    pub fn protects(&self, object: &ObjectIdentity) -> bool {
        let patterns = match object.kind {
            ObjectKind::Volume => &self.protected_volumes,
            ObjectKind::Network | ObjectKind::Image | ObjectKind::BuildCache => return false,
            _ => &self.protected_containers,
        };
        matches_name(patterns, &object.name)
            || matches_label(&self.protected_labels, &object.labels)
    }

    /// Whether dtool may use this Docker host at all.
    pub fn allows_host(&self, name: &str) -> bool {
        self.allowed_hosts
            .iter()
            .all(|patterns| matches_name(patterns, name))
    }

    /// Whether a change on this remote host needs no more approval than a local one.
    pub fn trusts_host(&self, name: &str) -> bool {
        matches_name(&self.trusted_hosts, name)
    }

    /// Returns the names of the files that were applied, in order.
    pub fn sources(&self) -> &[String] {
        &self.sources
    }
}

/// Whether any pattern matches. A pattern may contain `*` and `?`.
fn matches_name(patterns: &[String], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| WildMatch::new(pattern).matches(name))
}

fn matches_label(selectors: &[String], labels: &Labels) -> bool {
    selectors.iter().any(|selector| labels.matches(selector))
}
