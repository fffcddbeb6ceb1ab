//! Whether what a step loses can be restored, and which parts of it cannot.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::plural;

/// Whether there is a way back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recovery {
    /// It ought to be kept, so a human must agree to go on without. Holds the cause.
    CannotBackUp(String),
    /// Nobody expects it to be kept. Holds the cause.
    NeverBackedUp(String),
    /// It is kept for so many days, but its copy lacks these parts.
    Partial(u64, Vec<Omission>),
    Full(u64),
}

/// A part of an object that its copy does not hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// The files in a tmpfs, by its mount point or its volume's name.
    Tmpfs(String),
    /// What a server holds only in its memory.
    Memory,
    /// A database in a folder, by its path, if something writes to it during the copy.
    BusyDatabase(String),
    /// Extended attributes and the holes of sparse files, which the engine does not hand out.
    FileMetadata,
}

impl Omission {
    /// Whether data is sure to be lost with it.
    pub fn is_data(&self) -> bool {
        matches!(self, Self::Tmpfs(_) | Self::Memory)
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tmpfs(place) => write!(f, "the files in tmpfs {place}"),
            Self::Memory => write!(f, "the data in memory"),
            Self::BusyDatabase(path) => write!(f, "{path} if it is written during the backup"),
            Self::FileMetadata => write!(f, "any xattrs and sparseness"),
        }
    }
}

impl Recovery {
    /// Whether a copy is made, be it of a part only.
    pub fn is_backed_up(&self) -> bool {
        matches!(self, Self::Full(_) | Self::Partial(..))
    }

    /// Whether something is lost for good. That can hold for an object that is kept.
    pub fn is_irreversible(&self) -> bool {
        !self.is_backed_up() || self.omissions().iter().any(Omission::is_data)
    }

    pub fn omissions(&self) -> &[Omission] {
        match self {
            Self::Partial(_, omissions) => omissions,
            _ => &[],
        }
    }

    /// Notes a part that the copy lacks. Does nothing where there is no copy.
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
        let omitted = Vec::from_iter(self.omissions().iter().map(Omission::to_string)).join(", ");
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
