//! What may run at once, what needs a human, and what never runs.

mod file;
mod show;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

pub use super::Decision;
pub use file::{Authority, PolicyError, READ_ONLY};

use crate::base::TextSize;
use crate::effect::{Access, ObjectIdentity};
use crate::model::{Labels, ObjectKind};
use crate::syntax::{Invocation, Route};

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
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Verdict {
    #[default]
    Allow,
    Confirm,
    Deny,
}

impl TryFrom<String> for Verdict {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let named = text.trim().parse().ok();
        named.ok_or(format!("`{text}` is not allow, confirm or deny"))
    }
}

/// What a policy says of a verb or a flag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Rule {
    #[default]
    Allow,
    /// Asks unless the plan is found to lose nothing.
    ConfirmLoss,
    Confirm,
    Deny,
}

impl Rule {
    pub(super) fn verdict(self, is_lossless: bool) -> Verdict {
        match self {
            Self::Allow => Verdict::Allow,
            Self::ConfirmLoss if is_lossless => Verdict::Allow,
            Self::ConfirmLoss | Self::Confirm => Verdict::Confirm,
            Self::Deny => Verdict::Deny,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    verbs: BTreeMap<&'static str, Rule>,
    /// By verb and long flag name.
    flags: BTreeMap<(&'static str, &'static str), Rule>,
    access: BTreeMap<Access, Verdict>,
    exec_programs: Vec<String>,
    pub(super) exec_look: bool,
    exec_containers: Vec<String>,
    exec_labels: Vec<String>,
    protected_containers: Vec<String>,
    protected_volumes: Vec<String>,
    protected_labels: Vec<String>,
    /// A host must be on each list: the user's, and each project's.
    allowed_hosts: Vec<Vec<String>>,
    trusted_hosts: Vec<String>,
    limits: BTreeMap<Limit, u64>,
    /// The files that were applied, in order.
    sources: Vec<String>,
}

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
}

impl Policy {
    pub fn verb(&self, name: &str) -> Verdict {
        self.rule(name).verdict(false)
    }

    pub(super) fn rule(&self, verb: &str) -> Rule {
        self.verbs.get(verb).copied().unwrap_or(Rule::Deny)
    }

    /// Whether it matters to the verdict that the command loses nothing.
    pub fn has_lossless_rule(&self, command: &Invocation) -> bool {
        let flags = self.on_flags(command).into_iter().map(|(_, rule)| rule);
        (flags.chain([self.rule(command.verb.name())])).any(|rule| rule == Rule::ConfirmLoss)
    }

    pub fn verdict_on(&self, route: impl Into<Route>) -> Verdict {
        self.verb(route.into().verb().name())
    }

    /// Whether the command's verb or one of its flags is denied.
    pub(crate) fn denies(&self, command: &Invocation) -> bool {
        let mut on_flags = self.on_flags(command).into_iter();
        self.verdict_on(command.route()) == Verdict::Deny
            || on_flags.any(|(_, rule)| rule == Rule::Deny)
    }

    /// The rules that it has on a command's flags, with their names.
    pub(super) fn on_flags(&self, command: &Invocation) -> Vec<(&str, Rule)> {
        let given = self.flags.iter().filter(|((verb, flag), _)| {
            *verb == command.route().verb().name() && command.flags.has_named(flag)
        });
        given
            .map(|((_, flag), verdict)| (*flag, *verdict))
            .collect()
    }

    pub(super) fn lists_program(&self, program: &str) -> bool {
        self.exec_programs.iter().any(|listed| listed == program)
    }

    pub fn access(&self, access: Access) -> Verdict {
        self.access.get(&access).copied().unwrap_or(Verdict::Deny)
    }

    pub(crate) fn answer_size(&self) -> TextSize {
        let most = |limit| usize::try_from(self.limit(limit)).unwrap_or_default();
        TextSize {
            bytes: most(Limit::AnswerBytes),
            lines: most(Limit::AnswerLines),
        }
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        self.limits.get(&limit).copied().unwrap_or_default()
    }

    pub fn time(&self, limit: Limit) -> Duration {
        Duration::from_secs(self.limit(limit))
    }

    pub(super) fn allows_exec_in(&self, name: &str, labels: &Labels) -> bool {
        matches_name(&self.exec_containers, name) || matches_label(&self.exec_labels, labels)
    }

    pub fn protects(&self, ObjectIdentity { kind, name, labels }: &ObjectIdentity) -> bool {
        let names = match kind {
            ObjectKind::Volume => &self.protected_volumes,
            ObjectKind::Network | ObjectKind::Image | ObjectKind::BuildCache => return false,
            _ => &self.protected_containers,
        };
        matches_name(names, name) || matches_label(&self.protected_labels, labels)
    }

    pub fn allows_host(&self, name: &str) -> bool {
        self.allowed_hosts
            .iter()
            .all(|patterns| matches_name(patterns, name))
    }

    pub fn trusts_host(&self, name: &str) -> bool {
        matches_name(&self.trusted_hosts, name)
    }

    pub fn sources(&self) -> &[String] {
        &self.sources
    }
}

fn matches_name(patterns: &[String], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| WildMatch::new(pattern).matches(name))
}

fn matches_label(selectors: &[String], labels: &Labels) -> bool {
    selectors.iter().any(|selector| labels.satisfy(selector))
}
