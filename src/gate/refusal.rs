//! The message that the agent gets when a request is not approved.
//!
//! The first line says what happened and the last says what to do, so that one of them survives a
//! `head` or a `tail`. Between them is what the user was asked about.

use super::request::{Decline, UnusableApproval};
use crate::base::{Error, UserAnswer, join_lines, join_words};

/// The phrases that depend on the client, and on how much of the command line has run.
#[derive(Default)]
pub struct RefusalWording {
    /// Such as `nothing ran`. It must be true of everything that the caller sent.
    pub not_run: String,
    /// What to do after an approval, such as `repeat this same command.`
    pub how_to_repeat: String,
    /// A sentence about another way to reach the user. It may be empty.
    pub alternative: String,
}

/// Why a command that needs approval does not run.
pub(super) enum Refusal {
    /// The request is saved, and waits for an answer.
    Unanswered {
        /// What still shows it to the user: a `form` or a `dialog`.
        open_in: Option<&'static str>,
        earlier_approval: Option<UnusableApproval>,
    },
    /// The user declined in this call's prompt.
    Declined(Decline),
    /// The user declined in `dtool approve`, or in the prompt of an earlier call.
    DeclinedElsewhere(Decline),
    /// The request was closed while this call waited, and no answer was left for it.
    Closed,
    /// Nobody answered, and the request could not be saved.
    NotSaved(std::io::Error),
}

const DO_NOT_RETRY: &str = "The user declined this. Do not retry it or do it another way; ask them what they want instead.";

impl Refusal {
    /// Returns the error for the agent. `details` is what the user was shown, and must be masked.
    pub(super) fn into_error(self, details: &str, wording: &RefusalWording) -> Error {
        let text = join_lines([
            format!("{}, as {}.", wording.not_run, self.cause()),
            details.trim_end().into(),
            self.advice(wording),
        ]);
        let answer = match self {
            Self::Unanswered { .. } | Self::Closed => UserAnswer::None,
            Self::Declined(decline) => UserAnswer::No { by: decline.via },
            Self::DeclinedElsewhere(decline) => UserAnswer::EarlierNo { by: decline.via },
            Self::NotSaved(_) => return Error::NotConfirmed(text),
        };
        Error::Unapproved { answer, text }
    }

    fn cause(&self) -> String {
        match self {
            Self::Unanswered { .. } => "it needs the user's approval".into(),
            Self::Declined(_) | Self::DeclinedElsewhere(_) => "the user declined".into(),
            Self::Closed => "its request was closed".into(),
            Self::NotSaved(error) => {
                format!("the request cannot wait for `dtool approve`: {error}")
            }
        }
    }

    fn advice(&self, wording: &RefusalWording) -> String {
        let repeat = &wording.how_to_repeat;
        match self {
            Self::Unanswered {
                open_in,
                earlier_approval,
            } => {
                let state = match earlier_approval {
                    None => "The user has not answered yet.".into(),
                    Some(UnusableApproval::Expired) => "The user's approval has expired.".into(),
                    Some(UnusableApproval::Exceeded(change)) => {
                        format!("The user's approval does not cover this: {change}.")
                    }
                };
                let still_open = open_in.map(|place| format!("still answer the {place}, or ")).unwrap_or_default();
                let how_to_approve = format!(
                    "They can {still_open}run `dtool approve` in their own terminal; then {repeat}"
                );
                join_words([&state, &how_to_approve, &wording.alternative])
            }
            Self::Declined(decline) | Self::DeclinedElsewhere(decline) if !decline.is_certain() => {
                format!(
                    "{DO_NOT_RETRY} Only if they saw no form: they can run `dtool approve`; then {repeat}"
                )
            }
            Self::Declined(_) | Self::DeclinedElsewhere(_) => DO_NOT_RETRY.into(),
            Self::Closed => {
                "Another call used the user's approval, or the request expired. Check whether this is still needed before you repeat it.".into()
            }
            Self::NotSaved(_) => join_words(["Tell the user.", &wording.alternative]),
        }
    }
}
