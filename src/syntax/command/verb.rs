//! One row of the table of verbs.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{AboutVerb, ForeignVerb, LookVerb, Route, VERBS};

#[derive(Clone, Copy, Debug)]
pub struct Verb {
    /// The name in policy files, then the other spellings, separated by `|`.
    pub(super) names: &'static str,
    pub route: Route,
    pub kind: VerbKind,
    pub operands: Operands,
    pub(super) flags: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VerbKind {
    /// Reads names, states and figures, among which no secret has a place.
    Lists,
    Reads,
    Changes,
    /// Later steps of the line may name an object that it makes.
    Creates,
    /// Its whole job is the losses in its plan, and it names their objects.
    Removes,
    /// The same, for the objects that it finds.
    Prunes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operands {
    /// The least and the most.
    Between(usize, usize),
    /// A name, then a command whose flags are its own. Holds the least number of words.
    ThenCommand(usize),
}

macro_rules! verbs {
    ($($family:ident($enum:ident) { $($verb:ident: $names:literal, $kind:expr, $operands:expr, $flags:expr;)* })*) => {
        /// A verb, under its family.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Route { $($family($enum),)* }

        $(#[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $enum { $($verb,)* }

        impl From<$enum> for Route {
            fn from(verb: $enum) -> Self { Self::$family(verb) }
        })*

        impl Route {
            pub const fn verb(self) -> &'static Verb {
                match self { $($(Self::$family($enum::$verb) => &Verb {
                    names: $names, route: Self::$family($enum::$verb), kind: $kind, operands: $operands, flags: &$flags,
                },)*)* }
            }
        }

        pub static VERBS: &[Verb] = &[$($(*Route::$family($enum::$verb).verb(),)*)*];
    };
}
pub(super) use verbs;

impl Route {
    pub fn is_read(self) -> bool {
        matches!(self.verb().kind, VerbKind::Lists | VerbKind::Reads)
    }

    pub fn is_removal(self) -> bool {
        matches!(self.verb().kind, VerbKind::Removes | VerbKind::Prunes)
    }

    /// Whether it is a verb of dtool's that docker lacks.
    pub fn is_dtool_verb(self) -> bool {
        matches!(
            self,
            Self::Why(_) | Self::Trash(_) | Self::About(AboutVerb::Output)
        )
    }

    pub fn creates(self) -> bool {
        self.verb().kind == VerbKind::Creates
    }
}

impl Verb {
    pub fn name(&self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split('|')
    }

    pub fn named(name: &str) -> Option<&'static Verb> {
        static BY_SPELLING: LazyLock<HashMap<&str, &Verb>> = LazyLock::new(|| {
            VERBS
                .iter()
                .flat_map(|verb| verb.spellings().map(move |it| (it, verb)))
                .collect()
        });
        BY_SPELLING.get(name).copied()
    }

    /// The other rows only give a policy a name for a kind of command.
    pub fn can_be_typed(&self) -> bool {
        !matches!(
            self.route,
            Route::Foreign(ForeignVerb::Unknown | ForeignVerb::DryRun)
        )
    }

    pub fn is_compose(&self) -> bool {
        self.names.starts_with("compose ")
    }

    /// It is about one compose project, whose files are resolved first.
    pub fn has_project(&self) -> bool {
        let general = [LookVerb::Projects.into(), AboutVerb::Compose.into()];
        self.is_compose() && !general.contains(&self.route)
    }
}
