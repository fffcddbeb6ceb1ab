//! The format of a policy file, and how the names in it resolve to verbs and flags.
//!
//! Values carry their position in the file, so that an error can name its line. The names of these
//! structs appear in the parser's error messages.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::{FlagKey, Limit, OwnObjects, Rule};
use crate::base::suggestion;
use crate::effect::Access;
use crate::syntax::{FlagSpec, VERBS, Verb};

const VERSION: i64 = 1;

/// What is wrong in a policy file, and where.
pub struct FileError {
    /// The bytes of the file that the error is about.
    pub span: Range<usize>,
    pub message: String,
}

impl FileError {
    pub fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Self {
            span: value.span(),
            message: message.into(),
        }
    }
}

pub type NameList = Vec<Spanned<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    version: Spanned<i64>,
    #[serde(default)]
    pub verbs: Verdicts,
    #[serde(default)]
    pub flags: Verdicts,
    #[serde(default)]
    pub access: BTreeMap<Access, Spanned<Rule>>,
    #[serde(default)]
    pub exec: Exec,
    #[serde(default)]
    pub approvals: Approvals,
    #[serde(default)]
    pub protect: Protect,
    #[serde(default)]
    pub hosts: HostLists,
    #[serde(default)]
    pub limits: BTreeMap<Limit, Spanned<u64>>,
}

/// The `[verbs]` or the `[flags]` table: one list of names for each rule.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Verdicts {
    allow: NameList,
    confirm_loss: NameList,
    confirm: NameList,
    deny: NameList,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exec {
    pub programs: Option<NameList>,
    #[serde(rename = "look")]
    pub allows_reads: Option<bool>,
    pub containers: Option<NameList>,
    pub labels: Option<NameList>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Approvals {
    pub own_objects: Option<Spanned<OwnObjects>>,
    pub dialog: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Protect {
    pub containers: Vec<String>,
    pub volumes: Vec<String>,
    pub labels: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostLists {
    pub allow: Option<Vec<String>>,
    pub trusted: Option<NameList>,
}

impl File {
    /// Fails if the text is not a policy file of the version that this release reads.
    pub fn parse(text: &str) -> Result<Self, FileError> {
        let file: Self = toml::from_str(text).map_err(|error| FileError {
            span: error.span().unwrap_or_default(),
            message: error.message().to_owned(),
        })?;
        if *file.version.get_ref() != VERSION {
            let message = format!("this dtool reads policy version {VERSION}");
            return Err(FileError::at(&file.version, message));
        }
        Ok(file)
    }
}

/// How many verbs a name in a list stands for. A more specific name overrides a less specific one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Specificity {
    /// `*`
    AllVerbs,
    /// `changes`, which is every verb that is not a read.
    AllChanges,
    Single,
}

impl Specificity {
    fn of(name: &str) -> Self {
        if name == "*" {
            Self::AllVerbs
        } else if name.eq_ignore_ascii_case("changes") {
            Self::AllChanges
        } else {
            Self::Single
        }
    }
}

/// The rules of one table, each with the position of the name that set it.
type Rules<Key> = BTreeMap<Key, Spanned<Rule>>;

impl Verdicts {
    /// Reads the table as `[verbs]`. Returns the rules by each verb's canonical name.
    pub fn into_verb_rules(self) -> Result<Rules<&'static str>, FileError> {
        self.into_rules(resolve_verbs)
    }

    /// Reads the table as `[flags]`.
    pub fn into_flag_rules(self) -> Result<Rules<FlagKey>, FileError> {
        self.into_rules(|name| Ok(vec![resolve_flag(name)?]))
    }

    /// Fails if `resolve` does, or if two equally specific names give one key different rules.
    fn into_rules<Key: Ord>(
        self,
        resolve: fn(&str) -> Result<Vec<Key>, String>,
    ) -> Result<Rules<Key>, FileError> {
        let lists = [
            (Rule::Allow, self.allow),
            (Rule::ConfirmLoss, self.confirm_loss),
            (Rule::Confirm, self.confirm),
            (Rule::Deny, self.deny),
        ];

        let mut by_specificity = BTreeMap::<Specificity, Rules<Key>>::new();
        for (rule, entries) in lists {
            for entry in entries {
                let words: Vec<&str> = entry.get_ref().split_whitespace().collect();
                let name = words.join(" ");
                let keys = resolve(&name).map_err(|message| FileError::at(&entry, message))?;

                let rules = by_specificity.entry(Specificity::of(&name)).or_default();
                for key in keys {
                    let earlier = rules.insert(key, Spanned::new(entry.span(), rule));
                    if earlier.is_some_and(|earlier| *earlier.get_ref() != rule) {
                        let message = format!("\"{name}\" is listed under two verdicts");
                        return Err(FileError::at(&entry, message));
                    }
                }
            }
        }

        // The most specific rules come last, and so replace the others.
        let mut merged = Rules::new();
        for rules in by_specificity.into_values() {
            merged.extend(rules);
        }
        Ok(merged)
    }
}

/// Returns the canonical names of the verbs that a name in `[verbs]` stands for.
fn resolve_verbs(name: &str) -> Result<Vec<&'static str>, String> {
    match Specificity::of(name) {
        Specificity::AllVerbs => Ok(VERBS.iter().map(Verb::name).collect()),
        Specificity::AllChanges => {
            let changes = VERBS.iter().filter(|verb| !verb.route.is_read());
            Ok(changes.map(Verb::name).collect())
        }
        Specificity::Single => Ok(vec![find_verb(name)?.name()]),
    }
}

/// Resolves a name in `[flags]`, such as `run --privileged`.
fn resolve_flag(entry: &str) -> Result<FlagKey, String> {
    let Some((verb, flag)) = entry.rsplit_once(" --") else {
        return Err(format!("\"{entry}\" is not of the form \"VERB --FLAG\""));
    };
    let verb = find_verb(verb)?;
    let name = verb.name();

    let specs = verb.flag_specs();
    match specs.iter().find(|spec| spec.has_name(flag)) {
        Some(spec) => Ok((name, spec.name())),
        None => {
            let hint = suggestion(flag, specs.iter().map(FlagSpec::name));
            Err(format!("docker {name} has no flag --{flag}{hint}"))
        }
    }
}

fn find_verb(name: &str) -> Result<&'static Verb, String> {
    Verb::named(&name.to_lowercase()).ok_or_else(|| {
        let hint = suggestion(name, VERBS.iter().map(Verb::name));
        format!("\"{name}\" is not a verb that dtool knows{hint}")
    })
}
