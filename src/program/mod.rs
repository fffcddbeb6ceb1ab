//! Classifies what a program in a container is about to do, from its argv, its stdin and what is
//! known about the container.
//!
//! The result is an [`ExecRisk`]. A program is read-only only if dtool understands all of it.
//! Anything else counts as a write, and is also searched for commands that plainly destroy data.
//!
//! `classifier` holds the state and tries each kind of program in turn: `info_commands`,
//! `wrappers` (which passes shell scripts to `script`), `database`, `read_only`, and last
//! `destructive`. SQL can call any function, so a database client is also switched to read-only
//! mode by editing its arguments.

mod classifier;
mod data_sources;
mod database;
mod destructive;
mod info_commands;
mod keyword_scan;
mod network;
mod options;
mod read_only;
mod risk;
mod script;
mod secrets;
mod sql;
#[cfg(test)]
mod tests;
mod wrappers;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::sync::Arc;

pub use data_sources::outside_database;
pub use keyword_scan::{database_change, is_destructive_command};
pub use risk::{ExecRisk, Secret, Statements, UnreadableScript};
pub use secrets::is_secret_file;

use crate::text::mask::Masker;
use classifier::{Classifier, system_program_name};

/// What a program gets on stdin. It also describes where a script comes from.
#[derive(Clone, Debug, Default)]
pub enum Stdin {
    #[default]
    Nothing,
    Text(String),
    /// A file on the host.
    File(Arc<File>),
    /// The path of a file in the container.
    Inside(String),
    Unknown,
}

/// What is known about the container that a program runs in.
#[derive(Clone, Default)]
pub struct ExecEnvironment {
    /// The container was inspected. If not, only the command's text is known, and asking the engine
    /// may reveal more.
    pub is_inspected: bool,
    pub variables: BTreeMap<String, String>,
    /// The names of the variables and env files that the docker command itself passes.
    pub passed_variables: Vec<String>,
    pub workdir: String,
    /// The paths at which volumes and host directories are mounted writable.
    pub mounts: Vec<String>,
    /// The paths of the container's secret files.
    pub secrets: Vec<String>,
    /// The names and addresses of the containers on the same networks.
    pub peers: Vec<String>,
    /// The files that [`Classification::scripts_to_read`] asked for, by their path in the
    /// container. `None` means that the file could not be fetched.
    pub files: HashMap<String, Option<Arc<File>>>,
    pub stdin: Stdin,
    /// The output goes to a file without being masked.
    pub is_unmasked: bool,
    pub masker: Arc<Masker>,
}

impl ExecEnvironment {
    /// Until the container is inspected, any name that could be a service's counts as a peer.
    fn is_peer(&self, host: &str) -> bool {
        if self.is_inspected {
            self.peers
                .iter()
                .any(|peer| peer.eq_ignore_ascii_case(host))
        } else {
            !host.contains(['.', ':']) && host.contains(char::is_alphabetic)
        }
    }
}

#[derive(Debug)]
pub struct Classification {
    pub risk: ExecRisk,
    /// A secret that it reads, or a host that it reaches, even if it also has a higher risk.
    /// No checkpoint makes up for those.
    pub exposure: Option<ExecRisk>,
    /// The argv, edited so that the database itself enforces read-only access. It is `None` if the
    /// program needs no such edit, or may write anyway.
    pub read_only_argv: Option<Vec<String>>,
    pub calls_database: bool,
    /// The hosts that the program connects to, other than the container itself.
    pub remote_hosts: Vec<String>,
    /// Scripts in the container that could not be checked. The caller can add them to
    /// [`ExecEnvironment::files`] and classify again.
    pub scripts_to_read: Vec<String>,
    /// A shell or a database client reads its commands from a stdin whose content is unknown.
    pub has_unknown_stdin: bool,
}

pub fn classify(argv: &[String], environment: &ExecEnvironment) -> Classification {
    let mut classifier = Classifier::new(environment);
    for name in &environment.passed_variables {
        classifier.check_variable_change(name);
    }
    let edits = classifier.check_program(argv, &environment.stdin);
    classifier.finish(argv, edits)
}

/// Whether dtool knows this program as a wrapper, a database client or a language runtime.
pub fn is_known_program(program: &str) -> bool {
    let name = system_program_name(program).unwrap_or_default();
    wrappers::is_wrapper(name) || database::is_client(name) || info_commands::is_runtime(name)
}
