//! All that one step would do. The verbs make it, and only the gate gives it a verdict.

use super::{Actions, Badge, Container, Loss, Reach};
use crate::base::{Error, Result};
use crate::syntax::Invocation;

#[derive(Debug, Default)]
pub struct Plan {
    pub effects: Vec<Effect>,
    pub losses: Vec<Loss>,
    pub actions: Actions,
    /// The existing containers that it acts on.
    pub containers: Vec<Container>,
    /// Whatever else a yes for this step depends on, such as the resolved compose configuration.
    pub basis: String,
    /// What is stranded or passed over.
    pub remarks: Vec<String>,
    /// Names that were not found. As in docker, the others go ahead.
    pub misses: Vec<Error>,
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// The verb and its flags, on which a policy has verdicts of its own.
    Command(Invocation),
    /// `actor` is "it", a container or a service.
    Reaches {
        actor: String,
        reach: Reach,
        span: Span,
    },
    /// Runs a program in an existing container.
    Runs {
        container: String,
        argv: Vec<String>,
        has_variables: bool,
    },
    /// Does to the files of the plan's container what otherwise takes a program. Holds the deed in words.
    Handles(String),
    /// Holds the database's client, or the erasing statement.
    CallsDatabase(&'static str),
    ScalesToNothing,
    KillsAtOnce,
    Renames(Badge),
    Recreates(Badge),
    /// A further service gets to write to a volume, beside the containers that do.
    Joins {
        service: String,
        volume: Badge,
        writers: Vec<Badge>,
    },
    /// What no policy can allow. Holds the cause.
    Forbidden(String),
}

/// For how long a yes to a reach holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Span {
    /// For this very command on these very containers.
    Step,
    /// Once, for the matter with this key.
    Once(String),
    /// While the server runs, for the matter with this key.
    Kept(String),
    /// While the server runs, for the container with this ID.
    Container(String),
    /// It touches only what dtool itself made, and so needs no yes.
    Own,
}

impl Reach {
    pub fn by(self, actor: &str, span: Span) -> Effect {
        let (actor, reach) = (actor.into(), self);
        Effect::Reaches { actor, reach, span }
    }

    /// As one of the command's own.
    pub fn effect(self) -> Effect {
        self.by("it", Span::Step)
    }
}

impl Plan {
    pub fn of(effects: Vec<Effect>) -> Self {
        Self {
            effects,
            ..Self::default()
        }
    }

    /// `None` for work that is no docker command.
    pub fn command(&self) -> Option<&Invocation> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Command(command) => Some(command),
            _ => None,
        })
    }

    pub fn lose(&mut self, loss: Loss) {
        if !self.losses.iter().any(|known| known.is_same_as(&loss)) {
            self.losses.push(loss);
        }
    }

    /// Passes on what was found, and keeps a miss for the answer.
    pub fn unless_missing<T>(&mut self, result: Result<T>, is_forced: bool) -> Result<Option<T>> {
        match result {
            // With -f, docker too takes a missing object for a job done.
            Err(miss @ Error::NotFound(_)) if is_forced => self.remarks.push(miss.to_string()),
            Err(miss @ Error::NotFound(_)) => self.misses.push(miss),
            other => return other.map(Some),
        }
        Ok(None)
    }
}
