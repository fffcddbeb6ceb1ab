//! Applies a policy file on top of the policy so far.
//!
//! The user's own file overrides whatever it sets. A project's file, which an agent can write, may only
//! tighten the policy. It is compared with the `built_in` policy as well as the current one: repeating
//! a built-in value is no error, and has no effect. So a team's file also loads for a member whose own
//! policy is stricter.
//!
//! In the functions here, `built_in` is `Some` for a project's file and `None` for the user's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use toml::Spanned;

use super::file::{Approvals, Exec, File, FileError, HostLists, NameList, Protect};
use super::{Limit, Policy};

const DEFAULT: &str = include_str!("../../../policy/default.toml");
/// A policy file that denies every verb except the reads.
pub const READ_ONLY: &str = include_str!("../../../policy/read-only.toml");

/// Whose policy file it is, which decides what it may change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Authority {
    /// The user's own file, which may change anything.
    Owner,
    /// A file that the agent can write, which may only tighten the policy.
    Project,
}

/// An invalid policy file. It is displayed as `FILE:LINE: CAUSE`.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct PolicyError {
    file: String,
    line: usize,
    cause: String,
}

impl PolicyError {
    fn new(file: &str, text: &str, error: FileError) -> Self {
        let bytes_before = text.bytes().take(error.span.start);
        let newlines_before = bytes_before.filter(|byte| *byte == b'\n').count();
        Self {
            file: file.to_owned(),
            line: newlines_before + 1,
            cause: error.message,
        }
    }
}

impl Policy {
    /// Returns the policy that applies where there are no policy files.
    pub fn built_in() -> Result<Self, PolicyError> {
        Self::default().with_file("built-in", DEFAULT, Authority::Owner)
    }

    /// Returns this policy with a file applied. `name` is used in errors and in [`Self::sources`].
    ///
    /// Fails if `text` is not a valid policy file, or if a project's file would loosen the policy.
    pub fn with_file(
        mut self,
        name: &str,
        text: &str,
        authority: Authority,
    ) -> Result<Self, PolicyError> {
        let built_in = match authority {
            Authority::Owner => None,
            Authority::Project => Some(Self::built_in()?),
        };
        self.apply(text, built_in.as_ref())
            .map_err(|error| PolicyError::new(name, text, error))?;
        self.sources.push(name.to_owned());
        Ok(self)
    }

    fn apply(&mut self, text: &str, built_in: Option<&Policy>) -> Result<(), FileError> {
        let file = File::parse(text)?;

        let verbs = file.verbs.into_verb_rules()?;
        merge_rules(&mut self.verbs, verbs, built_in.map(|policy| &policy.verbs))?;
        let flags = file.flags.into_flag_rules()?;
        merge_rules(&mut self.flags, flags, built_in.map(|policy| &policy.flags))?;
        merge_rules(
            &mut self.access,
            file.access,
            built_in.map(|policy| &policy.access),
        )?;

        self.apply_exec(file.exec, built_in)?;
        self.apply_approvals(file.approvals, built_in)?;
        self.apply_hosts(file.hosts, built_in)?;
        self.apply_protect(file.protect);
        for (limit, value) in &file.limits {
            self.apply_limit(*limit, value, built_in)?;
        }
        Ok(())
    }

    fn apply_exec(&mut self, exec: Exec, built_in: Option<&Policy>) -> Result<(), FileError> {
        match exec.allows_reads {
            // A project's file cannot turn this on.
            Some(true) if built_in.is_some() => {}
            Some(allows_reads) => self.exec_allows_reads = allows_reads,
            // A file that lists the programs that need no approval means only those.
            None if exec.programs.is_some() => self.exec_allows_reads = false,
            None => {}
        }

        let programs = built_in.map(|policy| &policy.exec_programs);
        replace_exemptions(&mut self.exec_programs, exec.programs, programs)?;
        let containers = built_in.map(|policy| &policy.exec_containers);
        replace_exemptions(&mut self.exec_containers, exec.containers, containers)?;
        let labels = built_in.map(|policy| &policy.exec_labels);
        replace_exemptions(&mut self.exec_labels, exec.labels, labels)
    }

    fn apply_approvals(
        &mut self,
        approvals: Approvals,
        built_in: Option<&Policy>,
    ) -> Result<(), FileError> {
        match approvals.dialog {
            // A project's file cannot turn this on.
            Some(true) if built_in.is_some() => {}
            Some(opens_dialogs) => self.opens_dialogs = opens_dialogs,
            None => {}
        }

        let Some(given) = approvals.own_objects else {
            return Ok(());
        };
        let rule = *given.get_ref();
        match built_in {
            None => self.own_objects = rule,
            Some(built_in) if rule < built_in.own_objects.min(self.own_objects) => {
                return Err(loosening_error(&given));
            }
            Some(_) => self.own_objects = rule.max(self.own_objects),
        }
        Ok(())
    }

    fn apply_hosts(
        &mut self,
        hosts: HostLists,
        built_in: Option<&Policy>,
    ) -> Result<(), FileError> {
        let trusted = built_in.map(|policy| &policy.trusted_hosts);
        replace_exemptions(&mut self.trusted_hosts, hosts.trusted, trusted)?;

        if let Some(patterns) = hosts.allow {
            // The user's list replaces all earlier ones. A project's applies on top of them.
            if built_in.is_none() {
                self.allowed_hosts.clear();
            }
            self.allowed_hosts.push(patterns);
        }
        Ok(())
    }

    /// Any file can add protection, and none can remove it.
    fn apply_protect(&mut self, protect: Protect) {
        extend_sorted(&mut self.protected_containers, protect.containers);
        extend_sorted(&mut self.protected_volumes, protect.volumes);
        extend_sorted(&mut self.protected_labels, protect.labels);
    }

    fn apply_limit(
        &mut self,
        limit: Limit,
        given: &Spanned<u64>,
        built_in: Option<&Policy>,
    ) -> Result<(), FileError> {
        let value = *given.get_ref();
        let range = limit.valid_range();
        if !range.contains(&value) {
            let message = format!(
                "this limit must be from {} to {}",
                range.start(),
                range.end()
            );
            return Err(FileError::at(given, message));
        }

        let current = self.limits.entry(limit).or_insert(value);
        let Some(&default) = built_in.and_then(|policy| policy.limits.get(&limit)) else {
            *current = value;
            return Ok(());
        };

        if limit.is_about_trash() {
            // Neither direction is stricter: a smaller trash loses backups, and a larger one fills the disk.
            if value != default && value != *current {
                return Err(loosening_error(given));
            }
        } else if value > default.max(*current) {
            return Err(loosening_error(given));
        } else {
            *current = value.min(*current);
        }
        Ok(())
    }
}

impl Limit {
    fn valid_range(self) -> RangeInclusive<u64> {
        match self {
            Self::AnswerBytes => 2048..=1 << 24,
            Self::AnswerLines => 50..=100_000,
            Self::FollowSeconds | Self::WaitSeconds | Self::WorkSeconds => 1..=86_400,
            Self::TrashDays => 0..=3650,
            Self::TrashMegabytes | Self::CheckpointMegabytes => 1..=1_000_000_000,
            Self::TrashPercent => 1..=90,
        }
    }

    fn is_about_trash(self) -> bool {
        matches!(
            self,
            Self::TrashDays | Self::TrashMegabytes | Self::TrashPercent | Self::CheckpointMegabytes
        )
    }
}

fn loosening_error<T>(value: &Spanned<T>) -> FileError {
    let message = "a project's policy may only tighten; this belongs in the user's own policy file";
    FileError::at(value, message)
}

/// Merges a table of rules or verdicts. A greater value is stricter, and the default one allows.
fn merge_rules<Key: Ord, Value: Ord + Copy + Default>(
    current: &mut BTreeMap<Key, Value>,
    given: BTreeMap<Key, Spanned<Value>>,
    built_in: Option<&BTreeMap<Key, Value>>,
) -> Result<(), FileError> {
    for (key, entry) in given {
        let rule = *entry.get_ref();
        let Some(built_in) = built_in else {
            current.insert(key, rule);
            continue;
        };

        let built_in_rule = built_in.get(&key).copied().unwrap_or_default();
        let current_rule = current.entry(key).or_default();
        if rule < built_in_rule.min(*current_rule) {
            return Err(loosening_error(&entry));
        }
        *current_rule = rule.max(*current_rule);
    }
    Ok(())
}

/// Replaces a list of things that need no approval. A project's file can only remove from it.
fn replace_exemptions(
    current: &mut Vec<String>,
    given: Option<NameList>,
    built_in: Option<&Vec<String>>,
) -> Result<(), FileError> {
    let Some(given) = given else {
        return Ok(());
    };
    let Some(built_in) = built_in else {
        *current = given.into_iter().map(Spanned::into_inner).collect();
        return Ok(());
    };

    for entry in &given {
        let name = entry.get_ref();
        if !current.contains(name) && !built_in.contains(name) {
            return Err(loosening_error(entry));
        }
    }
    current.retain(|name| given.iter().any(|entry| entry.get_ref() == name));
    Ok(())
}

fn extend_sorted(current: &mut Vec<String>, given: Vec<String>) {
    current.extend(given);
    current.sort();
    current.dedup();
}
