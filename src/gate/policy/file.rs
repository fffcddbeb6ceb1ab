//! Policy files, and how each one changes the policy before it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::{Limit, Policy, Rule, Verdict};
use crate::base::suggestion;
use crate::effect::Access;
use crate::syntax::{FlagSpec, VERBS, Verb};

const DEFAULT: &str = include_str!("../../../policy/default.toml");
pub const READ_ONLY: &str = include_str!("../../../policy/read-only.toml");
/// Words that stand for many verbs. A narrower one overrules a wider, and a verb's name both.
const GROUPS: [&str; 2] = ["*", "changes"];
const VERSION: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Authority {
    /// The user's own file, which may change anything.
    Owner,
    /// A file that the agent can write, which may only tighten.
    Project,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct PolicyError {
    file: String,
    line: usize,
    cause: String,
}

/// A cause, and the bytes of the file that it is about.
type Fault = (Range<usize>, String);
type Entries = Vec<Spanned<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Spanned<i64>,
    #[serde(default)]
    verbs: Verdicts,
    #[serde(default)]
    flags: Verdicts,
    #[serde(default)]
    access: BTreeMap<Access, Spanned<Verdict>>,
    #[serde(default)]
    exec: Exec,
    #[serde(default)]
    protect: Protect,
    #[serde(default)]
    hosts: HostLists,
    #[serde(default)]
    limits: BTreeMap<Limit, Spanned<u64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Verdicts {
    allow: Entries,
    confirm_loss: Entries,
    confirm: Entries,
    deny: Entries,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Exec {
    programs: Option<Entries>,
    look: Option<bool>,
    containers: Option<Entries>,
    labels: Option<Entries>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Protect {
    containers: Vec<String>,
    volumes: Vec<String>,
    labels: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HostLists {
    allow: Option<Vec<String>>,
    trusted: Option<Entries>,
}

impl Policy {
    pub fn built_in() -> Result<Self, PolicyError> {
        Self::default().with("built-in", DEFAULT, Authority::Owner)
    }

    /// This policy as the file `name`, which holds `text`, changes it.
    pub fn with(
        mut self,
        name: &str,
        text: &str,
        authority: Authority,
    ) -> Result<Self, PolicyError> {
        let ceiling = match authority {
            Authority::Owner => None,
            Authority::Project => Some(Self::built_in()?),
        };
        let parsed = toml::from_str(text)
            .map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()));
        parsed
            .and_then(|file| self.apply(file, ceiling.as_ref()))
            .map_err(|(span, cause)| PolicyError {
                file: name.to_owned(),
                line: 1 + text
                    .bytes()
                    .take(span.start)
                    .filter(|byte| *byte == b'\n')
                    .count(),
                cause,
            })?;
        self.sources.push(name.to_owned());
        Ok(self)
    }

    /// With a `ceiling`, the file may only tighten. Repeating the ceiling's own entries is no fault,
    /// so that a team's file also loads for a member whose own policy is stricter.
    fn apply(&mut self, file: File, ceiling: Option<&Policy>) -> Result<(), Fault> {
        if *file.version.get_ref() != VERSION {
            let cause = format!("this dtool reads policy version {VERSION}");
            return Err((file.version.span(), cause));
        }
        let verbs = file.verbs.resolve(verb_keys)?;
        merge(&mut self.verbs, verbs, ceiling.map(|it| &it.verbs))?;
        let flags = file.flags.resolve(flag_keys)?;
        merge(&mut self.flags, flags, ceiling.map(|it| &it.flags))?;
        merge(&mut self.access, file.access, ceiling.map(|it| &it.access))?;
        let (exec, mut most) = (file.exec, ceiling.cloned());
        // A file that lists the programs which run unasked means those alone.
        let look = exec.look.or(exec.programs.as_ref().map(|_| false));
        self.exec_look = look.map_or(self.exec_look, |look| {
            look && (ceiling.is_none() || self.exec_look)
        });
        let given = [
            exec.programs,
            exec.containers,
            exec.labels,
            file.hosts.trusted,
        ];
        let mut most = most.iter_mut().flat_map(Self::exemptions);
        for (current, given) in self.exemptions().into_iter().zip(given) {
            replace(current, given, most.next().as_deref())?;
        }
        add(&mut self.protected_containers, file.protect.containers);
        add(&mut self.protected_volumes, file.protect.volumes);
        add(&mut self.protected_labels, file.protect.labels);
        if let Some(patterns) = file.hosts.allow {
            self.allowed_hosts.retain(|_| ceiling.is_some());
            self.allowed_hosts.push(patterns);
        }
        for (limit, given) in file.limits {
            let (range, value) = (range_of(limit), *given.get_ref());
            if !range.contains(&value) {
                let (least, most) = range.into_inner();
                let cause = format!("this limit must be from {least} to {most}");
                return Err((given.span(), cause));
            }
            let current = self.limits.entry(limit).or_insert(value);
            *current = match ceiling.and_then(|policy| policy.limits.get(&limit)) {
                // Less trash keeps less, and more fills the disk.
                Some(usual) if limit >= Limit::TrashDays => {
                    match [*usual, *current].contains(&value) {
                        true => *current,
                        false => return Err(loosening(given.span())),
                    }
                }
                Some(most) if value > *most.max(current) => return Err(loosening(given.span())),
                Some(_) => value.min(*current),
                None => value,
            };
        }
        Ok(())
    }

    /// The lists of what runs unasked.
    fn exemptions(&mut self) -> [&mut Vec<String>; 4] {
        [
            &mut self.exec_programs,
            &mut self.exec_containers,
            &mut self.exec_labels,
            &mut self.trusted_hosts,
        ]
    }
}

fn range_of(limit: Limit) -> std::ops::RangeInclusive<u64> {
    match limit {
        Limit::AnswerBytes => 2048..=1 << 24,
        Limit::AnswerLines => 50..=100_000,
        Limit::FollowSeconds | Limit::WaitSeconds | Limit::WorkSeconds => 1..=86_400,
        Limit::TrashDays => 0..=3650,
        Limit::TrashMegabytes => 1..=1_000_000_000,
        Limit::TrashPercent => 1..=90,
    }
}

fn loosening(span: Range<usize>) -> Fault {
    let cause = "a project's policy may only tighten; this belongs in the user's own policy file";
    (span, cause.into())
}

impl Verdicts {
    fn resolve<K: Ord + Copy>(
        self,
        keys: fn(&str) -> Result<Vec<K>, String>,
    ) -> Result<BTreeMap<K, Spanned<Rule>>, Fault> {
        let mut by_width: BTreeMap<usize, BTreeMap<K, Spanned<Rule>>> = BTreeMap::new();
        for (verdict, names) in [
            (Rule::Allow, self.allow),
            (Rule::ConfirmLoss, self.confirm_loss),
            (Rule::Confirm, self.confirm),
            (Rule::Deny, self.deny),
        ] {
            for name in names {
                let text = Vec::from_iter(name.get_ref().split_whitespace()).join(" ");
                let group = GROUPS
                    .iter()
                    .position(|group| group.eq_ignore_ascii_case(&text));
                let entries = by_width.entry(group.unwrap_or(GROUPS.len())).or_default();
                for key in keys(&text).map_err(|cause| (name.span(), cause))? {
                    let earlier = entries.insert(key, Spanned::new(name.span(), verdict));
                    if earlier.is_some_and(|earlier| *earlier.get_ref() != verdict) {
                        let cause = format!("\"{text}\" is listed under two verdicts");
                        return Err((name.span(), cause));
                    }
                }
            }
        }
        Ok(by_width.into_values().flatten().collect())
    }
}

fn find_verb(name: &str) -> Result<&'static Verb, String> {
    Verb::named(&name.to_lowercase()).ok_or_else(|| {
        format!(
            "\"{name}\" is not a verb that dtool knows{}",
            suggestion(name, VERBS.iter().map(Verb::name))
        )
    })
}

fn verb_keys(name: &str) -> Result<Vec<&'static str>, String> {
    let changes = VERBS.iter().filter(|verb| !verb.route.is_read());
    match name.to_lowercase().as_str() {
        "*" => Ok(VERBS.iter().map(Verb::name).collect()),
        "changes" => Ok(changes.map(Verb::name).collect()),
        _ => Ok(vec![find_verb(name)?.name()]),
    }
}

fn flag_keys(entry: &str) -> Result<Vec<(&'static str, &'static str)>, String> {
    let (verb, flag) = entry
        .rsplit_once(" --")
        .ok_or(format!("\"{entry}\" is not of the form \"VERB --FLAG\""))?;
    let verb = find_verb(verb)?;
    let specs = verb.flag_specs();
    let (name, known) = (verb.name(), specs.iter().map(FlagSpec::name));
    let spec = specs.iter().find(|spec| spec.is_called(flag));
    let unknown = || {
        format!(
            "docker {name} has no flag --{flag}{}",
            suggestion(flag, known)
        )
    };
    Ok(vec![(name, spec.ok_or_else(unknown)?.name())])
}

fn merge<K: Ord, V: Ord + Copy + Default>(
    current: &mut BTreeMap<K, V>,
    given: BTreeMap<K, Spanned<V>>,
    ceiling: Option<&BTreeMap<K, V>>,
) -> Result<(), Fault> {
    for (key, given) in given {
        let loosest = ceiling.map(|ceiling| ceiling.get(&key).copied().unwrap_or_default());
        let (verdict, entry) = (*given.get_ref(), current.entry(key).or_default());
        *entry = match loosest {
            Some(loosest) if verdict < loosest.min(*entry) => return Err(loosening(given.span())),
            Some(_) => verdict.max(*entry),
            None => verdict,
        };
    }
    Ok(())
}

fn replace(
    current: &mut Vec<String>,
    given: Option<Entries>,
    ceiling: Option<&Vec<String>>,
) -> Result<(), Fault> {
    match (given, ceiling) {
        (None, _) => {}
        (Some(given), None) => *current = given.into_iter().map(Spanned::into_inner).collect(),
        (Some(given), Some(ceiling)) => {
            let is_known = |name| current.contains(name) || ceiling.contains(name);
            if let Some(new) = given.iter().find(|name| !is_known(name.get_ref())) {
                return Err(loosening(new.span()));
            }
            current.retain(|kept| given.iter().any(|name| name.get_ref() == kept));
        }
    }
    Ok(())
}

fn add(current: &mut Vec<String>, given: Vec<String>) {
    current.extend(given);
    current.sort();
    current.dedup();
}

#[cfg(test)]
mod tests;
