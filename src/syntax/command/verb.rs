//! The types of a row in the table of verbs, and the macro that expands the table.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::table::COMPOSE_INHERITED;
use super::{FlagSpec, MetaVerb, OtherVerb, RemoveVerb, Route, VERBS, ViewVerb};

#[derive(Clone, Copy, Debug)]
pub struct Verb {
    /// The canonical name, which policy files use, and then any aliases, separated by `|`.
    pub(super) names: &'static str,
    pub route: Route,
    pub kind: VerbKind,
    pub operands: Operands,
    /// Lists of flags, in the notation of the table.
    pub(super) flags: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VerbKind {
    /// Reads only names, states and numbers, so its output has no place for a secret.
    Lists,
    Reads,
    Changes,
    /// Creates objects, which later steps of the line may name.
    Creates,
    /// Removes the objects that the command names. The losses in its plan are all that it does.
    Removes,
    /// Like `Removes`, but finds the objects by itself.
    Prunes,
}

/// The operands that a verb takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operands {
    /// The minimum and the maximum number. Flags may come between the operands.
    Between(usize, usize),
    /// A name, and then a command whose flags are not docker's. Holds the minimum number of words.
    ThenCommand(usize),
}

/// Expands the table into an enum for each family, [`Route`], [`Route::verb`] and [`VERBS`].
macro_rules! verbs {
    ($(
        $family:ident($enum:ident) {
            $($verb:ident: $names:literal, $kind:expr, $operands:expr, $flags:expr;)*
        }
    )*) => {
        /// Identifies a verb by its family and its variant in that family.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Route {
            $($family($enum),)*
        }

        $(
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub enum $enum {
                $($verb,)*
            }

            impl From<$enum> for Route {
                fn from(verb: $enum) -> Self {
                    Self::$family(verb)
                }
            }
        )*

        impl Route {
            /// Returns the verb's row in the table.
            pub const fn verb(self) -> &'static Verb {
                match self {
                    $($(Self::$family($enum::$verb) => &Verb {
                        names: $names,
                        route: Self::$family($enum::$verb),
                        kind: $kind,
                        operands: $operands,
                        flags: &$flags,
                    },)*)*
                }
            }
        }

        /// Every row of the table, in order.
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

    /// Whether only dtool has this verb, and docker does not.
    pub fn is_dtool_verb(self) -> bool {
        matches!(
            self,
            Self::Why(_) | Self::Trash(_) | Self::Meta(MetaVerb::Output)
        )
    }

    pub fn creates(self) -> bool {
        self.verb().kind == VerbKind::Creates
    }
}

impl Verb {
    /// Returns the canonical name, such as `ps` for `container ls`.
    pub fn name(&self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    /// Returns the canonical name and then the aliases.
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split('|')
    }

    /// Finds a verb by any of its spellings.
    pub fn named(name: &str) -> Option<&'static Verb> {
        static BY_SPELLING: LazyLock<HashMap<&str, &Verb>> = LazyLock::new(|| {
            VERBS
                .iter()
                .flat_map(|verb| verb.spellings().map(move |spelling| (spelling, verb)))
                .collect()
        });
        BY_SPELLING.get(name).copied()
    }

    /// Returns every flag that may follow the verb, including `--help`.
    pub fn flag_specs(&self) -> Vec<FlagSpec> {
        let mut lists = self.flags.to_vec();
        if self.is_compose() {
            lists.push(COMPOSE_INHERITED);
        }
        FlagSpec::parse_lists(&lists)
    }

    /// Whether this is a real verb. The other rows exist so that a policy can name a kind of command.
    pub fn can_be_typed(&self) -> bool {
        !matches!(
            self.route,
            Route::Other(OtherVerb::Unknown | OtherVerb::DryRun)
                | Route::Remove(RemoveVerb::Leftovers)
        )
    }

    /// Whether a line for `docker_bash` can have this row: a real verb, or one with `--dry-run`.
    ///
    /// Only the shim runs a verb that dtool does not know, and only the CLI runs `clean`.
    pub fn is_in_docker_bash(&self) -> bool {
        self.can_be_typed() || self.route == OtherVerb::DryRun.into()
    }

    pub fn is_compose(&self) -> bool {
        self.names.starts_with("compose ")
    }

    /// Whether the verb acts on one compose project, whose files must be resolved first.
    pub fn has_project(&self) -> bool {
        let without_project = [ViewVerb::Projects.into(), MetaVerb::Compose.into()];
        self.is_compose() && !without_project.contains(&self.route)
    }
}
