//! Who allowed or declined a command.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Who answered. It is displayed as in the audit log's `by` field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Approver {
    /// The policy allows it, so nobody was asked.
    Policy,
    /// An approval that the user gave for an earlier command.
    EarlierApproval,
    /// The policy lets a session stop, enter and remove its own objects.
    PolicyOnOwnObjects,
    /// The user has answered `always` about own objects.
    AlwaysOnOwnObjects,
    /// `dtool approve --unattended`.
    Unattended,
    ApproveCommand,
    /// The user clicked in a dialog on the desktop.
    Dialog,
    /// The user, or their MCP client, answered an elicitation form.
    Form,
    /// The user answered a prompt of the calling program. Holds that program's description of it.
    Prompt(&'static str),
}

/// An [`Approver`] as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApproverKind {
    Policy,
    EarlierApproval,
    OwnObjects,
    Unattended,
    ApproveCommand,
    Dialog,
    Form,
    /// Also stands for any kind that a later release has written.
    #[serde(other)]
    Prompt,
}

impl Approver {
    pub fn kind(self) -> ApproverKind {
        match self {
            Self::Policy => ApproverKind::Policy,
            Self::EarlierApproval => ApproverKind::EarlierApproval,
            Self::PolicyOnOwnObjects | Self::AlwaysOnOwnObjects => ApproverKind::OwnObjects,
            Self::Unattended => ApproverKind::Unattended,
            Self::Dialog => ApproverKind::Dialog,
            Self::ApproveCommand => ApproverKind::ApproveCommand,
            Self::Form => ApproverKind::Form,
            Self::Prompt(_) => ApproverKind::Prompt,
        }
    }
}

impl fmt::Display for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Policy => "policy",
            Self::EarlierApproval => "the user, earlier",
            Self::PolicyOnOwnObjects => "policy, for the session's own objects",
            Self::AlwaysOnOwnObjects => "the user, earlier, for the session's own objects",
            Self::Unattended => "the user, with dtool approve --unattended",
            Self::Dialog => "the user, in a dialog",
            Self::ApproveCommand => "the user, with dtool approve",
            Self::Form => "the user, in the MCP client",
            Self::Prompt(description) => description,
        })
    }
}
