//! The effects on which the policy gives verdicts.

use std::path::Path;

use serde::Serialize;

use super::{AtRisk, ObjectIdentity, Omission, Recovery, SandboxEscape};
use crate::base::hash_key;
use crate::model::ObjectKind;
use crate::program::ExecRisk;
use crate::syntax::Invocation;

/// One thing that a step would do, apart from its losses.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Runs this verb with these flags.
    Command(Invocation),
    Escapes {
        actor: Actor,
        escape: SandboxEscape,
        lifetime: ApprovalLifetime,
    },
    RunsProgram(ProgramRun),
    /// Does something to a container's files that would otherwise take an `exec`.
    AccessesFiles(FileAccess),
    /// Writes its output to a file on this machine.
    SavesOutput,
    ScalesToZero,
    /// Stops containers with a timeout of 0.
    KillsImmediately,
    /// Restarts the containers with these names as part of other work.
    Restarts(Vec<String>),
    Renames(ObjectIdentity),
    Recreates(ObjectIdentity),
    /// Lets one more service write to a volume, beside the containers that already do.
    AddsVolumeWriter {
        service: String,
        volume: ObjectIdentity,
        writers: Vec<ObjectIdentity>,
    },
    /// May damage this data. The [`Recovery`] says whether a backup can bring it back.
    PutsAtRisk(AtRisk, Recovery),
    /// The step can do something that no checkpoint makes up for. Holds the explanation.
    ExceedsCheckpoint(String),
    /// Its program may write, and connects to this host outside the container's networks.
    WritesAndConnects(String),
    /// An undo replaces something that exists now.
    Replaces(Replacement),
    /// dtool cannot tell what the step does. Holds the explanation.
    Unknown(String),
    /// No policy can allow the step. Holds the explanation.
    Forbidden(String),
}

/// Who leaves the sandbox. It is displayed as the subject of a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum Actor {
    #[strum(to_string = "it")]
    Command,
    #[strum(to_string = "{0}")]
    Container(String),
    #[strum(to_string = "service {0}")]
    Service(String),
}

/// How long the approval of a sandbox escape lasts, and what it is tied to.
#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalLifetime {
    /// One run of this very command on these very containers.
    Step,
    /// One run of any command, as long as the state with this hash is unchanged.
    Once(String),
    /// The whole session, as long as the state with this hash is unchanged.
    Session(String),
    /// The whole session, for the container with this ID.
    Container(String),
    /// The escape touches only what dtool itself made, so it needs no approval.
    NotNeeded,
}

impl SandboxEscape {
    /// Returns the escape as an effect of a container or a service.
    pub fn by(self, actor: Actor, lifetime: ApprovalLifetime) -> Effect {
        Effect::Escapes {
            actor,
            escape: self,
            lifetime,
        }
    }

    /// Returns the escape as an effect of the command itself, to be approved for one step.
    pub fn by_command(self) -> Effect {
        self.by(Actor::Command, ApprovalLifetime::Step)
    }
}

/// A program that runs in a container.
#[derive(Clone, Debug)]
pub struct ProgramRun {
    pub program: String,
    pub risk: ExecRisk,
    /// It is given no environment variable and no long option.
    pub is_plain: bool,
    /// The container as it was typed, or `None` if the command creates it.
    pub container: Option<String>,
}

/// What `docker cp` does to a path in a container.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum FileAccess {
    #[strum(to_string = "overwrites {path} in {container}")]
    Overwrites { path: String, container: String },
    #[strum(to_string = "adds the system file {path} in {container}")]
    AddsSystemFile { path: String, container: String },
    #[strum(to_string = "copies out, unmasked, the secret {path} in {container}")]
    CopiesSecretOut { path: String, container: String },
}

/// What an undo would replace or lose. Fields that are only for display are left out of approval keys.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum Replacement {
    /// An object, or a data directory from an archive if `kind` is `None`. The preview lists it as a loss.
    #[strum(to_string = "replaces this to undo {origin}")]
    Object {
        #[serde(skip)]
        kind: Option<ObjectKind>,
        backup_id: u64,
        #[serde(skip)]
        origin: String,
    },
    /// The files in a volume or data directory.
    #[strum(to_string = "replaces all that is in the {title} to undo {origin}")]
    Data {
        title: String,
        backup_id: u64,
        #[serde(skip)]
        origin: String,
    },
    #[strum(to_string = "restores older content over {summary}")]
    Files {
        paths: Vec<String>,
        #[serde(skip)]
        summary: String,
    },
    /// A restart, which discards data that no backup can hold.
    #[strum(to_string = "restarts {container}, which permanently loses {summary}")]
    VolatileData {
        container: String,
        omissions: Vec<Omission>,
        #[serde(skip)]
        summary: String,
    },
    /// The result of a step that ran in another project's directory.
    #[strum(to_string = "undoes {origin}, a step from {dir}")]
    OtherProjectStep {
        backup_id: u64,
        #[serde(skip)]
        origin: String,
        dir: String,
    },
}

/// What a stored approval applies to: a service, one container, or the one-off containers on a network.
#[derive(Clone, Debug)]
pub struct ApprovalScope {
    /// Part of the key under which the approval is stored.
    pub key: String,
    pub name: String,
    /// Such as `service api of shop in /srv/shop`.
    pub title: String,
    pub is_current_project: bool,
}

impl ApprovalScope {
    pub fn service(dir: &Path, project: &str, service: &str, is_current_project: bool) -> Self {
        Self {
            key: hash_key(&("service", dir.to_string_lossy(), project, service)),
            name: service.into(),
            title: format!("service {service} of {project} in {}", dir.display()),
            is_current_project,
        }
    }

    /// The containers that `docker run` makes on a network.
    pub fn network(name: &str, is_current_project: bool) -> Self {
        // Stored approvals have this tag in their keys, so it must stay as it is.
        const KEY_TAG: &str = "one-off containers on";
        Self {
            key: hash_key(&(KEY_TAG, name)),
            name: name.into(),
            title: format!("one-off containers on {name}"),
            is_current_project,
        }
    }

    pub fn container(id: &str, name: &str, is_current_project: bool) -> Self {
        Self {
            key: hash_key(&("container", id)),
            name: name.into(),
            title: format!("container {name}"),
            is_current_project,
        }
    }
}
