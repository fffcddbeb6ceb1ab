//! The kinds of client that a session serves, and how replies differ between them.

use std::io::IsTerminal;

use crate::base::random_id;
use crate::gate::RefusalWording;

#[derive(Clone, Debug)]
pub enum Client {
    /// `dtool bash`.
    Shell,
    /// The `docker` shim.
    Shim {
        /// The `docker_bash` tool would accept the same command.
        can_use_mcp_tool: bool,
    },
    /// The only client of this process.
    Single,
    /// One of many clients, identified by its connection.
    Connected(String),
    /// One of many clients, identified only by the ticket that it sends back with a call.
    Ticketed(String),
}

impl Client {
    /// Returns the client of a new connection.
    pub fn connected() -> Self {
        Self::Connected(random_id())
    }

    /// Returns what tells this client's open approval requests from another client's.
    ///
    /// It is empty for a shell, which starts a new process for each line and so has no lasting ID.
    pub fn id(&self) -> &str {
        match self {
            Self::Shell | Self::Shim { .. } | Self::Single => "",
            Self::Connected(id) | Self::Ticketed(id) => id,
        }
    }

    /// Returns the wording of a refusal for this client.
    ///
    /// If earlier steps of the line have run, `resume_at` is the first one that has not.
    pub fn refusal_wording(&self, not_run: String, resume_at: Option<&str>) -> RefusalWording {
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
                can_use_mcp_tool: true,
            } => "Or give it to the docker_bash tool, which can ask the user in a form.",
            _ => "",
        };
        RefusalWording {
            not_run,
            how_to_repeat,
            alternative: other_way.into(),
        }
    }

    /// Returns what this client types to reach dtool. For a person at a terminal, `docker` is the
    /// real docker.
    pub fn program(&self) -> &'static str {
        match self {
            Self::Shell if std::io::stderr().is_terminal() => "dtool",
            _ => "docker",
        }
    }

    /// Whether the reply's text must state a failed exit status. A shell gets it from the process.
    pub fn needs_status_in_text(&self) -> bool {
        !matches!(self, Self::Shell | Self::Shim { .. })
    }
}
