//! Who is at the other end of a session.

use crate::base::random_id;
use crate::gate::RefusalWording;

#[derive(Clone, Debug)]
pub enum Client {
    /// `dtool bash`, which has a better place for an exit status than the text.
    Shell,
    /// The shim, with whether `docker_bash` would take the same command.
    Shim { has_other_way: bool },
    /// The only client of this process.
    Sole,
    /// One of many, known by its connection.
    Connected(String),
    /// One of many, known only by the ticket that it sends back with a call.
    Ticketed(String),
}

impl Client {
    pub fn connected() -> Self {
        Self::Connected(random_id())
    }

    /// Tells this client's waiting requests from another's. A shell starts a new process for each
    /// line, so its scope cannot be tied to one.
    pub fn scope(&self) -> &str {
        match self {
            Self::Shell | Self::Shim { .. } | Self::Sole => "",
            Self::Connected(id) | Self::Ticketed(id) => id,
        }
    }

    /// How a refusal speaks to this client. `resume_at` is the first step that has not run, where
    /// earlier steps of the line have.
    pub fn phrases(&self, not_run: String, resume_at: Option<&str>) -> RefusalWording {
        let repeat = match resume_at {
            Some(step) => format!("repeat the line, but only from `{step}`."),
            None => "repeat this same command.".into(),
        };
        let how_to_repeat = match self {
            Self::Ticketed(ticket) => format!("{repeat} Add the argument ticket: \"{ticket}\"."),
            _ => repeat,
        };
        let other_way = match self {
            Self::Shim {
                has_other_way: true,
            } => "Or give it to the docker_bash tool, which can ask the user in a form.",
            _ => "",
        };
        RefusalWording {
            not_run,
            how_to_repeat,
            other_way: other_way.into(),
        }
    }

    /// What its user types to reach dtool. For a person at a terminal, `docker` is the real one.
    pub fn program(&self) -> &'static str {
        match self {
            Self::Shell if std::io::IsTerminal::is_terminal(&std::io::stderr()) => "dtool",
            _ => "docker",
        }
    }

    pub fn is_told_status(&self) -> bool {
        !matches!(self, Self::Shell | Self::Shim { .. })
    }
}
