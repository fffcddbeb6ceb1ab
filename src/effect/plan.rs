//! All that one step would do. The verbs make it, and only the gate gives it a verdict.

use std::path::Path;

use super::{Actions, AtRisk, Loss, ObjectIdentity, Recovery, SandboxEscape};
use crate::base::{Error, Result, hash_key};
use crate::model::{Container, ObjectKind};
use crate::program::ExecRisk;
use crate::syntax::Invocation;

#[derive(Debug, Default)]
pub struct Plan {
    pub effects: Vec<Effect>,
    pub losses: Vec<Loss>,
    /// What it could harm besides.
    pub at_risk: Vec<AtRisk>,
    pub actions: Actions,
    /// The existing containers that it acts on.
    pub containers: Vec<Container>,
    /// Where its program runs, once that is known.
    pub scope: Option<ApprovalScope>,
    /// It is about the project at hand, and was found to lose and strand nothing.
    pub is_lossless: bool,
    /// Whatever else a yes for this step depends on, such as the resolved compose configuration.
    pub inputs_hash: String,
    /// What is stranded or passed over.
    pub notes: Vec<String>,
    /// Names that were not found. As in docker, the others go ahead.
    pub not_found: Vec<Error>,
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// The verb and its flags, on which a policy has verdicts of its own.
    Command(Invocation),
    /// `actor` is "it", a container or a service.
    Escapes {
        actor: String,
        escape: SandboxEscape,
        lifetime: ApprovalLifetime,
    },
    RunsProgram(ProgramRun),
    /// Does to the files of the plan's container what otherwise takes a program. Holds the deed in words.
    AccessesFiles(String),
    /// Its output goes to a file on this machine.
    SavesOutput,
    ScalesToZero,
    KillsImmediately,
    Renames(ObjectIdentity),
    Recreates(ObjectIdentity),
    /// A further service gets to write to a volume, beside the containers that do.
    AddsVolumeWriter {
        service: String,
        volume: ObjectIdentity,
        writers: Vec<ObjectIdentity>,
    },
    /// Whether there is a way back for one of the plan's stakes.
    PutsAtRisk(AtRisk, Recovery),
    /// An undo takes this out of its way. Holds the kind of object, if it is one, and the deed in words.
    Replaces(Option<ObjectKind>, String),
    /// What dtool cannot tell the effect of. Holds the cause.
    Unknown(String),
    /// What no policy can allow. Holds the cause.
    Forbidden(String),
}

/// A program in a container.
#[derive(Clone, Debug)]
pub struct ProgramRun {
    pub program: String,
    pub risk: ExecRisk,
    /// With no variable and no long option.
    pub is_plain: bool,
    /// The container as it was typed. `Drop` for one that the command makes.
    pub container: Option<String>,
}

/// What a standing approval is for: a service, or else one container, or the one-off containers on a network.
#[derive(Clone, Debug)]
pub struct ApprovalScope {
    pub key: String,
    pub name: String,
    /// Such as `service api of shop in /srv/shop`.
    pub title: String,
    pub is_current_project: bool,
}

impl ApprovalScope {
    pub fn service(folder: &Path, project: &str, service: &str, is_at_hand: bool) -> Self {
        Self {
            key: hash_key(&("service", folder.to_string_lossy(), project, service)),
            name: service.into(),
            title: format!("service {service} of {project} in {}", folder.display()),
            is_current_project: is_at_hand,
        }
    }

    pub fn other(noun: &str, id: &str, name: &str, is_at_hand: bool) -> Self {
        let (key, title) = (hash_key(&(noun, id)), format!("{noun} {name}"));
        Self {
            key,
            name: name.into(),
            title,
            is_current_project: is_at_hand,
        }
    }
}

/// For how long a yes to a reach holds.
#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalLifetime {
    /// For this very command on these very containers.
    Step,
    /// Once, for the matter with this key.
    Once(String),
    /// While the server runs, for the matter with this key.
    Session(String),
    /// While the server runs, for the container with this ID.
    Container(String),
    /// It touches only what dtool itself made, and so needs no yes.
    NotNeeded,
}

impl SandboxEscape {
    pub fn by(self, actor: &str, span: ApprovalLifetime) -> Effect {
        let (actor, reach) = (actor.into(), self);
        Effect::Escapes {
            actor,
            escape: reach,
            lifetime: span,
        }
    }

    /// As one of the command's own.
    pub fn effect(self) -> Effect {
        self.by("it", ApprovalLifetime::Step)
    }
}

impl Plan {
    pub fn of(effects: Vec<Effect>) -> Self {
        Self {
            effects,
            ..Self::default()
        }
    }

    /// `Drop` for work that is no docker command.
    pub fn command(&self) -> Option<&Invocation> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Command(command) => Some(command),
            _ => None,
        })
    }

    /// Whether it may do more than its effects and losses tell.
    pub fn has_unknown_effects(&self) -> bool {
        self.effects
            .iter()
            .any(|it| matches!(it, Effect::Unknown(_)))
    }

    /// The stakes that will be kept.
    pub fn backed_up_risks(&self) -> impl Iterator<Item = &AtRisk> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::PutsAtRisk(stake, recovery) if recovery.is_backed_up() => Some(stake),
            _ => None,
        })
    }

    pub fn add_loss(&mut self, loss: Loss) {
        if !self.losses.iter().any(|known| known.is_same_as(&loss)) {
            self.losses.push(loss);
        }
    }

    /// Passes on what was found, and keeps a miss for the answer.
    pub fn unless_missing<T>(&mut self, result: Result<T>, is_forced: bool) -> Result<Option<T>> {
        match result {
            // With -f, docker too takes a missing object for a job done.
            Err(miss @ Error::NotFound(_)) if is_forced => self.notes.push(miss.to_string()),
            Err(miss @ Error::NotFound(_)) => self.not_found.push(miss),
            other => return other.map(Some),
        }
        Ok(None)
    }
}
