//! What the agent reads when a question gets no yes.
//!
//! The first line says what happened and the last says what to do, so that each survives a `head`
//! or a `tail`. What the user was asked about stands between them.

use super::request_store::{Decline, UnusableYes};
use crate::base::{Error, UserAnswer, join_lines, join_words};

/// The phrases that depend on who asked, and on how far the line had got.
#[derive(Default)]
pub struct RefusalWording {
    /// Such as `nothing ran`. It must be true for all that the caller sent.
    pub not_run: String,
    /// What to do after a yes, such as `repeat this same command.`
    pub how_to_repeat: String,
    /// A sentence on another way to reach the user, or nothing.
    pub other_way: String,
}

pub(super) enum Refusal {
    /// The request waits on file.
    Unanswered {
        is_form_open: bool,
        earlier_yes: Option<UnusableYes>,
    },
    /// The no came through this call.
    Declined(Decline),
    /// The no was given in `dtool approve`, or to an earlier call.
    DeclinedElsewhere(Decline),
    /// The request was closed while this call waited, and left it no answer.
    Closed,
    /// Nobody answered, and the request could not be put on file.
    NotFiled(std::io::Error),
}

const DO_NOT_RETRY: &str = "The user declined this. Do not retry it or do it another way; ask them what they want instead.";

impl Refusal {
    /// `details` is what the user was shown, masked.
    pub(super) fn into_error(self, details: &str, phrases: &RefusalWording) -> Error {
        let text = join_lines([
            format!("{}, as {}.", phrases.not_run, self.cause()),
            details.trim_end().into(),
            self.advice(phrases),
        ]);
        let answer = match self {
            Self::Unanswered { .. } | Self::Closed => UserAnswer::None,
            Self::Declined(decline) => UserAnswer::No { by: decline.via },
            Self::DeclinedElsewhere(decline) => UserAnswer::EarlierNo { by: decline.via },
            Self::NotFiled(_) => return Error::NotConfirmed(text),
        };
        Error::Unapproved { answer, text }
    }

    fn cause(&self) -> String {
        match self {
            Self::Unanswered { .. } => "it needs the user's approval".into(),
            Self::Declined(_) | Self::DeclinedElsewhere(_) => "the user declined".into(),
            Self::Closed => "its request was closed".into(),
            Self::NotFiled(error) => {
                format!("the request cannot wait for `dtool approve`: {error}")
            }
        }
    }

    fn advice(&self, phrases: &RefusalWording) -> String {
        let repeat = &phrases.how_to_repeat;
        match self {
            Self::Unanswered {
                is_form_open,
                earlier_yes,
            } => {
                let state = match earlier_yes {
                    None => "The user has not answered yet.".into(),
                    Some(UnusableYes::Expired) => "The user's approval has expired.".into(),
                    Some(UnusableYes::Exceeded(change)) => {
                        format!("The user's approval does not cover this: {change}.")
                    }
                };
                let form = if *is_form_open {
                    "still answer the form, or "
                } else {
                    ""
                };
                let approve = format!(
                    "They can {form}run `dtool approve` in their own terminal; then {repeat}"
                );
                join_words([&state, &approve, &phrases.other_way])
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
            Self::NotFiled(_) => join_words(["Tell the user.", &phrases.other_way]),
        }
    }
}
