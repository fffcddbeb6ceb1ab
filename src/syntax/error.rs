//! Why a line or an argv was not accepted.

use crate::base::Error;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    /// A mistake, such as a misspelled flag or an unclosed quote. Whoever typed it can correct it.
    #[error("{0}")]
    Usage(String),
    /// It may well be valid for docker or a shell, but dtool does not run it.
    #[error("{0}")]
    Refused(String),
}

impl ParseError {
    pub fn usage(cause: impl Into<String>) -> Self {
        Self::Usage(cause.into())
    }
}

/// Whatever is not known to be a mistake is a refusal.
impl From<String> for ParseError {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}

impl From<&str> for ParseError {
    fn from(cause: &str) -> Self {
        Self::Refused(cause.into())
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::Usage(cause) => Self::Usage(cause),
            ParseError::Refused(cause) => Self::Denied(cause),
        }
    }
}
