//! Who runs a command: one session of an agent, in one project.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::repository_of;

/// How long a session without an ID owns what it has created.
const LIFETIME_WITHOUT_ID: Duration = Duration::from_hours(10);
/// The ID for a person who runs dtool at a terminal.
const TERMINAL_ID: &str = "terminal";
/// The label of every session without an ID.
const NO_ID_LABEL: &str = "no-id";
const MAX_LABEL_CHARS: usize = 24;
const LABEL_START_CHARS: usize = 8;
const LABEL_END_CHARS: usize = 4;

/// The serialized names are stored in the state directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentSession {
    /// The project's root directory, with symlinks resolved.
    pub project: PathBuf,
    /// The client's name and its ID for the session, as `CLIENT:ID`. Without one, all agents in the
    /// project count as one session.
    #[serde(rename = "session")]
    pub id: Option<String>,
}

impl AgentSession {
    /// Returns the ID that all of the user's own terminals share.
    pub fn terminal_id() -> String {
        TERMINAL_ID.into()
    }

    pub fn is_terminal(&self) -> bool {
        self.id.as_deref() == Some(TERMINAL_ID)
    }

    /// Whether this is the session that `earlier` was, `age` ago.
    pub fn continues(&self, earlier: &Self, age: Duration) -> bool {
        match &self.id {
            Some(_) => self.id == earlier.id,
            None => self == earlier && age < LIFETIME_WITHOUT_ID,
        }
    }

    /// Whether a resolved path is in the session's project, and not in another repository below it.
    pub fn project_contains(&self, path: &Path) -> bool {
        path.starts_with(&self.project)
            && repository_of(path).is_none_or(|top| self.project.starts_with(top))
    }
}

impl fmt::Display for AgentSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = session_label(self.id.as_deref());
        write!(f, "{label} in {}", self.project.display())
    }
}

/// Returns the short form of a session's ID that dtool shows, such as `claude:1a2b3c4d..9f3e`.
///
/// It has both ends, since some clients start their IDs with the time.
pub fn session_label(id: Option<&str>) -> String {
    let Some(id) = id else {
        return NO_ID_LABEL.into();
    };
    let Some((client, client_id)) = id.split_once(':') else {
        return id.into();
    };
    let length = client_id.chars().count();
    if length <= MAX_LABEL_CHARS {
        return id.into();
    }
    let start: String = client_id.chars().take(LABEL_START_CHARS).collect();
    let end: String = client_id.chars().skip(length - LABEL_END_CHARS).collect();
    format!("{client}:{start}..{end}")
}

/// Selects sessions, as `--project` and `--session` do. The default selects all.
#[derive(Clone, Debug, Default)]
pub struct SessionFilter {
    /// A project's root, with symlinks resolved.
    pub project: Option<PathBuf>,
    /// A label, or the start of an ID with or without its client.
    pub session: Option<String>,
}

impl SessionFilter {
    pub fn is_empty(&self) -> bool {
        self.project.is_none() && self.session.is_none()
    }

    pub fn matches(&self, session: &AgentSession) -> bool {
        let id = session.id.as_deref();
        self.project.iter().all(|dir| *dir == session.project)
            && self.session.iter().all(|name| is_named(id, name))
    }
}

fn is_named(id: Option<&str>, name: &str) -> bool {
    let starts_with_name = |id: &str| {
        let client_id = id.split_once(':').map_or(id, |(_, client_id)| client_id);
        id.starts_with(name) || client_id.starts_with(name)
    };
    session_label(id) == name || id.is_some_and(starts_with_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn session(project: &str, id: Option<&str>) -> AgentSession {
        AgentSession {
            project: project.into(),
            id: id.map(String::from),
        }
    }

    #[test]
    fn a_session_is_its_id_or_else_its_project_for_ten_hours() {
        let hours = Duration::from_hours;
        let named = session("/a", Some("claude:1"));
        let unnamed = session("/a", None);
        assert!(session("/b", Some("claude:1")).continues(&named, hours(99)));
        assert!(!session("/a", Some("claude:2")).continues(&named, hours(0)));
        assert!(!unnamed.continues(&named, hours(0)));
        assert!(!named.continues(&unnamed, hours(0)));
        assert!(unnamed.continues(&unnamed, hours(9)));
        assert!(!unnamed.continues(&unnamed, hours(10)));
        assert!(!session("/b", None).continues(&unnamed, hours(0)));
    }

    #[test]
    fn a_label_selects_its_session_although_both_ids_start_alike() {
        let first = session("/a", Some("codex:01990c4e-aaaa-7000-8000-000000001111"));
        let second = session("/a", Some("codex:01990c4e-aaaa-7000-8000-000000002222"));
        let filter = SessionFilter {
            project: None,
            session: Some(session_label(first.id.as_deref())),
        };
        assert_eq!(filter.session.as_deref(), Some("codex:01990c4e..1111"));
        assert!(filter.matches(&first));
        assert!(!filter.matches(&second));
    }
}
