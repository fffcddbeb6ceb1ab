//! Whether what a step loses can be restored, and which parts of it cannot.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::plural;

/// Whether a backup can restore an object after a step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recovery {
    /// It should be backed up but cannot be, so going on needs approval. Holds the cause.
    CannotBackUp(String),
    /// No backup is expected for such an object. Holds the cause.
    NeverBackedUp(String),
    /// The backup is retained for this many days, but lacks these parts.
    Partial(u64, Vec<Omission>),
    /// The backup is complete, and is retained for this many days.
    Full(u64),
}

/// A part of an object that its backup lacks. The serialized form is stored in the trash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// The files in a tmpfs, by its mount point or its volume's name.
    Tmpfs(String),
    /// What a server holds only in its memory.
    Memory,
    /// Extended attributes and the holes of sparse files, which the engine does not export.
    FileMetadata,
}

impl Omission {
    /// Whether this omission is certain to lose data.
    pub fn is_data(&self) -> bool {
        matches!(self, Self::Tmpfs(_) | Self::Memory)
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tmpfs(name) => write!(f, "the files in tmpfs {name}"),
            Self::Memory => write!(f, "the data in memory"),
            Self::FileMetadata => write!(f, "any xattrs and sparseness"),
        }
    }
}

impl Recovery {
    /// Whether a backup is made, even a partial one.
    pub fn is_backed_up(&self) -> bool {
        matches!(self, Self::Full(_) | Self::Partial(..))
    }

    /// Whether anything is permanently lost. That can be true despite a partial backup.
    pub fn is_irreversible(&self) -> bool {
        !self.is_backed_up() || self.omissions().iter().any(Omission::is_data)
    }

    pub fn omissions(&self) -> &[Omission] {
        match self {
            Self::Partial(_, omissions) => omissions,
            _ => &[],
        }
    }

    /// Records a part that the backup lacks. Does nothing if there is no backup.
    pub fn omit(&mut self, omission: Omission) {
        match self {
            Self::Full(days) => *self = Self::Partial(*days, vec![omission]),
            Self::Partial(_, omissions) if !omissions.contains(&omission) => {
                omissions.push(omission)
            }
            Self::Partial(..) | Self::CannotBackUp(_) | Self::NeverBackedUp(_) => {}
        }
    }
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = |days: u64| plural(usize::try_from(days).unwrap_or(usize::MAX), "day");
        let omissions: Vec<String> = self.omissions().iter().map(Omission::to_string).collect();
        let omitted = omissions.join(", ");

        match self {
            Self::CannotBackUp(cause) | Self::NeverBackedUp(cause) => {
                write!(f, "cannot be undone: {cause}")
            }
            Self::Partial(days, _) if self.is_irreversible() => {
                write!(
                    f,
                    "cannot be undone: {omitted}; the rest is backed up for {}",
                    period(*days)
                )
            }
            Self::Partial(days, _) => {
                write!(f, "can be undone for {}, except {omitted}", period(*days))
            }
            Self::Full(days) => write!(f, "can be undone for {}", period(*days)),
        }
    }
}
