//! All that one step would do. The verbs make it, and only the gate gives it a verdict.

use std::path::Path;

use super::{Actions, Aim, Badge, Container, Loss, ObjectKind, Reach, Recovery, Stake};
use crate::base::{Error, Result, key};
use crate::syntax::Invocation;

#[derive(Debug, Default)]
pub struct Plan {
    pub effects: Vec<Effect>,
    pub losses: Vec<Loss>,
    /// What it could harm besides.
    pub stakes: Vec<Stake>,
    pub actions: Actions,
    /// The existing containers that it acts on.
    pub containers: Vec<Container>,
    /// Where its program runs, once that is known.
    pub place: Option<Place>,
    /// It is about the project at hand, and was found to lose and strand nothing.
    pub is_lossless: bool,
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
    Runs(Visit),
    /// Does to the files of the plan's container what otherwise takes a program. Holds the deed in words.
    Handles(String),
    /// Its output goes to a file on this machine.
    Saves,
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
    /// Whether there is a way back for one of the plan's stakes.
    Risks(Stake, Recovery),
    /// An undo takes this out of its way. Holds the kind of object, if it is one, and the deed in words.
    Supplants(Option<ObjectKind>, String),
    /// What dtool cannot tell the effect of. Holds the cause.
    Unknown(String),
    /// What no policy can allow. Holds the cause.
    Forbidden(String),
}

/// A program in a container.
#[derive(Clone, Debug)]
pub struct Visit {
    pub program: String,
    pub aim: Aim,
    /// With no variable and no long option.
    pub is_plain: bool,
    /// The container as it was typed. `None` for one that the command makes.
    pub container: Option<String>,
}

/// What a standing approval is for: a service, or else one container, or the one-off containers on a network.
#[derive(Clone, Debug)]
pub struct Place {
    pub key: String,
    pub name: String,
    /// Such as `service api of shop in /srv/shop`.
    pub title: String,
    pub is_at_hand: bool,
}

impl Place {
    pub fn service(folder: &Path, project: &str, service: &str, is_at_hand: bool) -> Self {
        Self {
            key: key(&("service", folder.to_string_lossy(), project, service)),
            name: service.into(),
            title: format!("service {service} of {project} in {}", folder.display()),
            is_at_hand,
        }
    }

    pub fn other(noun: &str, id: &str, name: &str, is_at_hand: bool) -> Self {
        let (key, title) = (key(&(noun, id)), format!("{noun} {name}"));
        Self {
            key,
            name: name.into(),
            title,
            is_at_hand,
        }
    }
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

    /// Whether it may do more than its effects and losses tell.
    pub fn is_blind(&self) -> bool {
        self.effects
            .iter()
            .any(|it| matches!(it, Effect::Unknown(_)))
    }

    /// The stakes that will be kept.
    pub fn kept_stakes(&self) -> impl Iterator<Item = &Stake> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Risks(stake, recovery) if recovery.is_kept() => Some(stake),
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
