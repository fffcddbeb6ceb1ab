//! The kinds of object that a command can remove.

use serde::Serialize;

/// The variants are listed in the order in which objects can be removed. Their names are part of
/// stored approval keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ObjectKind {
    Service,
    /// Replicas of a swarm service. The scheduler picks which ones are removed.
    Replica,
    Container,
    Secret,
    Config,
    Network,
    Volume,
    Image,
    #[strum(serialize = "build cache record")]
    BuildCache,
}
