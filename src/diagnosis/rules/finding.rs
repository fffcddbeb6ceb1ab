//! What a rule concludes about a container.

use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::ReportedError;

#[derive(Clone, Debug)]
pub enum Finding {
    /// The cause lies in the container itself.
    Own(Cause),
    /// The container fails because of another.
    Blames {
        /// The index of the other container.
        culprit: usize,
        /// What is wrong with the other container, as far as this one can tell.
        cause: Cause,
    },
    /// What the error was about works by now.
    Resolved,
}

/// What is wrong with one container.
#[derive(Clone, Debug, Default)]
pub struct Cause {
    /// The explanation, in which "it" is the container. It is empty if only the error is known.
    pub text: String,
    pub error: Option<ReportedError>,
    /// Further lines for the report, the most important first. Empty ones are left out.
    pub details: Vec<String>,
    /// What the user should do, or empty.
    pub next_step: String,
    pub depth: Depth,
    /// The indices of the containers whose failure, if they have one, probably causes this one.
    pub upstream: Vec<usize>,
}

/// How much a cause explains, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The container may work, but does not run what the user meant it to.
    Outdated,
    /// It only gives the state or the error. Nothing was found behind that.
    Surface,
    #[default]
    Root,
}

impl Finding {
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Own(cause) | Self::Blames { cause, .. } => Some(cause),
            Self::Resolved => None,
        }
    }

    pub fn is_resolved(&self) -> bool {
        matches!(self, Self::Resolved)
    }

    /// Replaces the error that is reported along with the cause.
    pub fn with_error(mut self, error: Option<ReportedError>) -> Self {
        if let Self::Own(cause) | Self::Blames { cause, .. } = &mut self {
            cause.error = error;
        }
        self
    }
}

impl Cause {
    /// Returns a root cause.
    pub fn new(text: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            next_step: next_step.into(),
            ..Self::default()
        }
    }

    /// Returns a cause that only describes a state, and has no next step.
    pub fn surface(text: impl Into<String>) -> Self {
        Self::new(text, "").with_depth(Depth::Surface)
    }

    pub fn has_explanation(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn with_depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    pub fn with_detail(mut self, detail: String) -> Self {
        self.details.push(detail);
        self
    }

    /// Returns the finding that this cause lies in `culprit`.
    pub fn blame_on(self, culprit: &ContainerEvidence) -> Finding {
        Finding::Blames {
            culprit: culprit.index,
            cause: self,
        }
    }
}
