//! Why a step is allowed, needs approval or is denied.
//!
//! A reason is data, and its `Display` is the only place with its wording. Approval keys hash the
//! data, so rewording a reason never voids or widens an approval.

use std::fmt;

use serde::Serialize;

use super::Verdict;
use crate::effect::{Actor, Asset, FileAccess, Recovery, Replacement, SandboxEscape};
use crate::program::ExecRisk;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Reason {
    /// The policy's rule on a verb, or on a verb with a flag, such as `stop --signal`.
    Rule {
        command: String,
        verdict: Verdict,
    },
    /// A `confirm-loss` rule, for a command that loses nothing.
    Lossless {
        command: String,
    },
    Escape {
        actor: Actor,
        escape: SandboxEscape,
    },
    Program {
        program: String,
        risk: ExecRisk,
    },
    /// The policy's `[exec]` table allows any program in this container.
    OpenContainer(String),
    /// The policy's `[exec]` table lists this program as read-only.
    ListedProgram(String),
    ReadsCurrentProject {
        program: String,
    },
    /// A checkpoint holds all the data that this program can reach.
    CheckpointedProgram {
        program: String,
    },
    ReadsOtherProject {
        program: String,
        #[serde(skip)]
        scope: String,
    },
    FileAccess(FileAccess),
    SavesOutput,
    ScalesToZero,
    KillsImmediately,
    Restarts(Vec<String>),
    Replaces(Replacement),
    /// The step may damage data that cannot be backed up.
    NoBackup {
        asset: Asset,
        #[serde(skip)]
        recovery: Recovery,
    },
    /// The policy allows a removal, but not all of it can be backed up.
    RemovalWithoutBackup,
    /// A removal, by its command line, also takes what an earlier step creates.
    RemovesCreatedObjects(String),
    /// The policy denies removals, and the step would remove the object with this name.
    Removes(String),
    ReadsOnRemoteHost(String),
    ChangesRemoteHost(String),
    /// An approval of this is tied to the command and its inputs, which are all that dtool knows.
    Unknown(#[serde(skip)] String),
    Forbidden(#[serde(skip)] String),
}

impl Reason {
    /// The name under which a stored approval of this reason is listed and revoked.
    pub fn subject(&self) -> &str {
        match self {
            Self::Escape {
                actor: Actor::Container(name) | Actor::Service(name),
                ..
            } => name,
            Self::NoBackup { asset, .. } => &asset.name,
            _ => "it",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule { command, verdict } => match verdict {
                Verdict::Allow => write!(f, "the policy allows docker {command}"),
                Verdict::Confirm => write!(f, "docker {command} needs approval"),
                Verdict::Deny => write!(f, "the policy forbids docker {command}"),
            },
            Self::Lossless { command } => {
                write!(f, "docker {command} asks only if something would be lost")
            }
            Self::Escape { actor, escape } => write!(f, "{actor} {escape}"),
            Self::Program { program, risk } => write!(f, "{program} {}", describe_risk(risk)),
            Self::OpenContainer(name) => write!(f, "the policy allows exec in {name}"),
            Self::ListedProgram(program) => write!(f, "{program} is read-only"),
            Self::ReadsCurrentProject { program } => write!(
                f,
                "{program} is read-only, which needs no approval in the current project"
            ),
            Self::CheckpointedProgram { program } => write!(
                f,
                "{program} runs after a checkpoint, which needs no approval in the current project"
            ),
            Self::ReadsOtherProject { program, scope } => write!(
                f,
                "{program} reads in {scope}, outside the current project; approval covers reads there for the day"
            ),
            Self::FileAccess(access) => write!(f, "it {access}"),
            Self::SavesOutput => write!(f, "it saves to a file, as docker cp does"),
            Self::ScalesToZero => write!(f, "scaling to 0 deletes containers"),
            Self::KillsImmediately => write!(
                f,
                "a timeout of 0 kills at once, so the program cannot save its work"
            ),
            Self::Restarts(names) => write!(f, "it restarts {}", names.join(" ")),
            Self::Replaces(replacement) => write!(f, "it {replacement}"),
            Self::NoBackup { asset, recovery } => {
                write!(f, "what it does to the {} {recovery}", asset.title())
            }
            Self::RemovalWithoutBackup => write!(f, "not all that it removes can be backed up"),
            Self::RemovesCreatedObjects(line) => {
                write!(f, "{line} also removes what this line creates first")
            }
            Self::Removes(name) => write!(f, "it would delete {name}"),
            Self::ReadsOnRemoteHost(host) => {
                write!(f, "it reads in a container on the remote host {host}")
            }
            Self::ChangesRemoteHost(host) => {
                write!(f, "it makes a change on the remote host {host}")
            }
            Self::Unknown(explanation) | Self::Forbidden(explanation) => f.write_str(explanation),
        }
    }
}

pub fn describe_risk(risk: &ExecRisk) -> String {
    match risk {
        ExecRisk::ReadOnly | ExecRisk::MayWrite => "can read or change the container's data".into(),
        ExecRisk::Connects(host) => {
            format!("reaches {host}, which is not on the container's networks")
        }
        ExecRisk::ReadsSecret(secret) => format!("reads a secret: {secret}"),
        ExecRisk::UnreadableScript(script) => {
            format!("runs {script}, which dtool cannot read first")
        }
        ExecRisk::Destructive(statements) => format!("destroys data: {statements}"),
    }
}
