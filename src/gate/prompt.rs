//! What the gate and a frontend exchange in order to ask the user: the question and its answer.

use super::Approver;

/// An approval prompt for one command line. All of its text is masked.
#[derive(Clone, Debug)]
pub struct Question {
    /// The command and what it would do, shortened to fit a screen that cannot scroll.
    pub preview: String,
    /// The preview with nothing left out.
    pub whole: String,
    /// Why approval is needed, in one line.
    pub reason: String,
    /// What the answer `always` would do, or `None` if it is not offered.
    pub always: Option<String>,
}

/// The user's answer to a [`Question`].
#[derive(Clone, Debug)]
pub struct Answer {
    /// What the user typed.
    pub text: String,
    /// Who answered and where, for the audit log.
    pub via: &'static str,
}

/// The meaning of a typed answer. It is the same in a terminal and in an MCP client's form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    Yes,
    Always,
    No,
}

impl Consent {
    /// Parses `y`, `yes` or `always`, ignoring case and surrounding whitespace.
    ///
    /// Any other text means no, and so does `always` where it is not offered.
    pub fn parse(typed: &str, offers_always: bool) -> Self {
        match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Self::Yes,
            "always" if offers_always => Self::Always,
            _ => Self::No,
        }
    }
}

/// How a frontend's attempt to ask the user ended.
pub enum PromptResult {
    /// What was typed, and by whom.
    Answer { text: String, approver: Approver },
    /// There is no answer, and this prompt will not get one.
    NoAnswer,
    /// The form is still open. A later approval counts when the command is repeated.
    Pending,
    /// The stored request was answered somewhere else, such as in `dtool approve`.
    AnsweredElsewhere,
}
