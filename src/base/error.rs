//! The error type of the whole crate, and the exit status that each error gives.

/// The exit status of a line that was denied or not confirmed (`EX_NOPERM`).
pub const REFUSED_STATUS: i32 = 77;

/// The exit status of a line with a mistake in it. dtool's own command line uses the same.
const USAGE_EXIT_CODE: i32 = 2;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a command did not do its job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The command is not allowed, and no approval can change that.
    #[error("denied: {0}")]
    Denied(String),
    /// dtool cannot work out what the command would do. The shim asks the user in that case.
    #[error("denied: {0}")]
    CannotJudge(Obstacle),
    /// The command needs an approval that it does not have.
    #[error("not confirmed: {0}")]
    NotConfirmed(String),
    /// An approval request was filed, and the user declined it or did not answer.
    #[error("not confirmed: {text}")]
    Unapproved { answer: UserAnswer, text: String },
    /// A step failed before it changed anything. Holds the cause. On a line of several steps, the
    /// session names the step instead of saying that nothing ran.
    #[error("nothing ran, since {0}")]
    NotRun(String),
    /// The line has a mistake, such as a misspelled flag.
    #[error("{0}")]
    Usage(String),
    /// The engine answered that there is no such object.
    #[error("{0}")]
    NotFound(String),
    /// The engine gave no answer. A change that was under way may or may not have happened.
    #[error("{0}")]
    Unreachable(String),
    /// Any other failure.
    #[error("{0}")]
    Failed(String),
}

/// Why dtool cannot judge a command, and what the caller can do instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: String,
    /// It may be empty.
    pub advice: &'static str,
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.advice {
            "" => write!(f, "{}", self.cause),
            advice => write!(f, "{}; {advice}", self.cause),
        }
    }
}

/// How a prompt ended without an approval. `by` says who declined and where, for the audit log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UserAnswer {
    /// The user did not answer.
    None,
    /// The user declined.
    No { by: String },
    /// The user declined, and the audit log has recorded that already.
    EarlierNo { by: String },
}

impl Error {
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }

    /// Makes an [`Error::CannotJudge`]. `advice` may be empty.
    pub(crate) fn cannot_judge(cause: impl Into<String>, advice: &'static str) -> Self {
        let cause = cause.into();
        Self::CannotJudge(Obstacle { cause, advice })
    }

    /// Makes the error for a change that was sent to the engine, but whose response was lost.
    pub fn outcome_unknown(cause: impl std::fmt::Display) -> Self {
        Self::Unreachable(format!(
            "outcome unknown, and not sent again; check before you retry ({cause})"
        ))
    }

    /// Returns whether the command was denied or not approved, as opposed to having failed.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Denied(_)
                | Self::CannotJudge(_)
                | Self::NotConfirmed(_)
                | Self::Unapproved { .. }
        )
    }

    /// Returns the exit status of a line that ends with this error.
    pub fn status(&self) -> i32 {
        match self {
            Self::Usage(_) => USAGE_EXIT_CODE,
            _ if self.is_refusal() => REFUSED_STATUS,
            _ => 1,
        }
    }
}

/// Turns [`Error::NotFound`] into `None`, and keeps every other error.
pub fn none_if_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
