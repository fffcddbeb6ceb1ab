//! The ways in which a command ends without doing its job.

/// The exit status of a line that was denied or not confirmed (`EX_NOPERM`).
pub const REFUSED: i32 = 77;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("denied: {0}")]
    Denied(String),
    #[error("not confirmed: {0}")]
    NotConfirmed(String),
    /// The engine answered that there is no such object.
    #[error("{0}")]
    NotFound(String),
    /// The engine gave no answer. A change that was under way may or may not have happened.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }

    /// A change was sent, and its answer is lost.
    pub fn outcome_unknown(cause: impl std::fmt::Display) -> Self {
        Self::Unreachable(format!(
            "outcome unknown, and not sent again; look before you retry ({cause})"
        ))
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::NotConfirmed(_))
    }

    pub fn status(&self) -> i32 {
        if self.is_refusal() { REFUSED } else { 1 }
    }
}

/// Turns "no such object" into `None` and keeps every other error.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
