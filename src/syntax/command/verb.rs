//! One row of the table of verbs.

use futures_util::future::BoxFuture;

use super::{Route, VERBS};
use crate::base::Result;
use crate::call::Call;

/// Reads what a command asks for, and gives its terse text.
pub type View = for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<String>>;

#[derive(Debug)]
pub struct Verb {
    /// The name in policy files, then the other spellings, separated by `|`.
    names: &'static str,
    pub route: Route,
    pub operands: Operands,
    pub(super) flags: &'static [&'static str],
    pub(crate) view: Option<View>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operands {
    /// The least and the most.
    Between(usize, usize),
    /// A name, then a command whose flags are its own. Holds the least number of words.
    ThenCommand(usize),
}

impl Verb {
    pub(super) const fn terse(mut self, view: View) -> Self {
        self.view = Some(view);
        self
    }

    pub fn name(&self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split('|')
    }

    pub fn named(name: &str) -> Option<&'static Verb> {
        VERBS
            .iter()
            .find(|verb| verb.spellings().any(|spelling| spelling == name))
    }

    pub fn is_compose(&self) -> bool {
        self.names.starts_with("compose ")
    }

    /// It is about one compose project, whose files are resolved first.
    pub fn has_project(&self) -> bool {
        self.is_compose() && !matches!(self.name(), "compose ls" | "compose version")
    }
}

pub const fn verb(
    names: &'static str,
    route: Route,
    operands: Operands,
    flags: &'static [&'static str],
) -> Verb {
    Verb {
        names,
        route,
        operands,
        flags,
        view: None,
    }
}
