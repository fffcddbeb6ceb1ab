//! Why a line or an argv was not accepted.

use crate::base::Error;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    /// A mistake, such as a misspelled flag or an unclosed quote. Whoever typed it can correct it.
    #[error("{0}")]
    Usage(String),
    /// The input may well be valid for docker or a shell, but dtool does not run it.
    #[error("{0}")]
    Refused(String),
}

impl ParseError {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused(message.into())
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::Usage(message) => Self::Usage(message),
            ParseError::Refused(message) => Self::Denied(message),
        }
    }
}
