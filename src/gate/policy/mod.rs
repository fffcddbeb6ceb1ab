//! What may run at once, what needs a human, and what never runs.

mod file;
mod judge;
mod show;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

pub use file::{Authority, PolicyError, READ_ONLY};
pub use judge::{Decision, Ground};

use crate::access::Access;
use crate::base::Size;
use crate::engine::model::Labels;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Verdict {
    #[default]
    Allow,
    Confirm,
    Deny,
}

impl TryFrom<String> for Verdict {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_named = |verdict: &Self| verdict.to_string().eq_ignore_ascii_case(text.trim());
        let named = [Self::Allow, Self::Confirm, Self::Deny]
            .into_iter()
            .find(is_named);
        named.ok_or(format!("`{text}` is not allow, confirm or deny"))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Deny => "deny",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    verbs: BTreeMap<&'static str, Verdict>,
    /// By verb and long flag name.
    flags: BTreeMap<(&'static str, &'static str), Verdict>,
    access: BTreeMap<Access, Verdict>,
    exec_programs: Vec<String>,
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
}

impl Policy {
    pub fn verb(&self, name: &str) -> Verdict {
        self.verbs.get(name).copied().unwrap_or(Verdict::Deny)
    }

    pub fn access(&self, access: Access) -> Verdict {
        self.access.get(&access).copied().unwrap_or(Verdict::Deny)
    }

    pub(crate) fn answer_size(&self) -> Size {
        let most = |limit| {
            let value = self.limits.get(&limit).copied().unwrap_or_default();
            usize::try_from(value).unwrap_or_default()
        };
        Size {
            bytes: most(Limit::AnswerBytes),
            lines: most(Limit::AnswerLines),
        }
    }

    pub fn time(&self, limit: Limit) -> Duration {
        Duration::from_secs(self.limits.get(&limit).copied().unwrap_or_default())
    }

    pub fn allows_exec_in(&self, name: &str, labels: &Labels) -> bool {
        matches_name(&self.exec_containers, name) || matches_label(&self.exec_labels, labels)
    }

    pub fn protects_container(&self, name: &str, labels: &Labels) -> bool {
        matches_name(&self.protected_containers, name)
            || matches_label(&self.protected_labels, labels)
    }

    pub fn protects_volume(&self, name: &str, labels: &Labels) -> bool {
        matches_name(&self.protected_volumes, name) || matches_label(&self.protected_labels, labels)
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
