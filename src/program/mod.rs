//! What a program in a container is about to do, from its words, its input and the container.
//! Whatever is not proved to only look counts as a change.

mod database;
mod destructive;
mod looking;
mod loose;
mod misread;
mod options;
mod probes;
mod script;
mod secrets;
mod sql;
#[cfg(test)]
mod tests;
mod wrappers;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use loose::{database_change, erases};
pub use secrets::is_secret_file;

use crate::base::{normalize_path, truncate};
use crate::text::mask::Masker;
use serde::Serialize;

/// A longer script is searched for what destroys, and never taken for a look.
const MAX_SCRIPT_BYTES: usize = 256 << 10;
/// In scripts, their scripts, and the turns of their loops together.
const MAX_COMMANDS: usize = 4096;
/// What the values of all expanded variables may add up to. `A=$A$A` doubles one.
const MAX_EXPANDED_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 8;
const STATEMENTS_SHOWN: usize = 3;

/// From the least to the most that can be lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ExecRisk {
    #[default]
    ReadOnly,
    /// Looks, at a host that is no peer.
    Connects(String),
    ReadsSecret(Secret),
    MayWrite,
    /// Gives a database a script that dtool could not read first.
    UnreadableScript(UnreadableScript),
    Destructive(Statements),
}

/// A secret that masking would miss in the program's output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum Secret {
    #[strum(to_string = "${0}")]
    Variable(String),
    #[strum(to_string = "{0}")]
    File(String),
    #[strum(to_string = "the environment, in pieces that cannot be masked")]
    Environment,
    #[strum(to_string = "the server's password")]
    ServerPassword,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum UnreadableScript {
    #[strum(to_string = "a script of too many parts")]
    TooComplex,
    #[strum(to_string = "its input")]
    Stdin,
    #[strum(to_string = "the script {0}")]
    File(String),
}

/// The statements with which a program destroys data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Statements {
    /// The first few, masked and truncated.
    pub first: Vec<String>,
    /// How many others there are.
    pub more: usize,
}

impl std::fmt::Display for Statements {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.first.join("; "))?;
        if self.more > 0 {
            write!(f, "; and {} more", self.more)?;
        }
        Ok(())
    }
}

/// What is on a program's stdin.
#[derive(Clone, Debug, Default)]
pub enum Stdin {
    #[default]
    Nothing,
    Text(String),
    File(Arc<File>),
    /// A path in the container.
    Inside(String),
    Unknown,
}

/// A container, as far as it is known.
#[derive(Clone, Default)]
pub struct ExecEnvironment {
    /// False where only the command's text is known. The engine may then show more.
    pub is_known: bool,
    pub variables: BTreeMap<String, String>,
    /// The names of those that the command itself sets.
    pub given: Vec<String>,
    pub workdir: String,
    /// Where volumes and folders of the host are mounted writable.
    pub mounts: Vec<String>,
    pub secrets: Vec<String>,
    /// The names and addresses of the containers on its networks.
    pub peers: Vec<String>,
    /// The scripts that were asked for. `None` for one that cannot be had.
    pub files: HashMap<String, Option<Arc<File>>>,
    pub stdin: Stdin,
    /// The output goes to a file as it is.
    pub is_unmasked: bool,
    pub masker: Arc<Masker>,
}

#[derive(Debug)]
pub struct Classification {
    pub risk: ExecRisk,
    /// The words, changed so that the database itself holds the call to reading.
    pub read_only_argv: Option<Vec<String>>,
    pub calls_database: bool,
    /// The hosts that it names, other than the container itself.
    pub dialed: Vec<String>,
    /// Scripts in the container that would settle more.
    pub scripts_to_read: Vec<String>,
    /// A shell or a database client takes its orders from an input that is not known.
    pub lacks_feed: bool,
}

/// What holds a call to reading, by the index of a word.
#[derive(Clone, Debug, PartialEq)]
enum Edit {
    After(usize, Vec<String>),
    Replace(usize, String),
}

struct Examiner<'a> {
    interior: &'a ExecEnvironment,
    variables: BTreeMap<String, String>,
    workdir: PathBuf,
    aim: ExecRisk,
    statements: Vec<String>,
    more_statements: usize,
    calls_database: bool,
    dialed: Vec<String>,
    wanted: Vec<String>,
    lacks_feed: bool,
    commands: usize,
    expanded_bytes: usize,
    nesting: usize,
    /// Together, these could take a secret apart, so that masking misses it.
    shows_environment: bool,
    reshapes: bool,
}

pub fn classify(argv: &[String], interior: &ExecEnvironment) -> Classification {
    let mut it = Examiner {
        interior,
        variables: interior.variables.clone(),
        workdir: Path::new("/").join(&interior.workdir),
        aim: ExecRisk::ReadOnly,
        statements: Vec::new(),
        more_statements: 0,
        calls_database: false,
        dialed: Vec::new(),
        wanted: Vec::new(),
        lacks_feed: false,
        commands: 0,
        expanded_bytes: 0,
        nesting: 0,
        shows_environment: false,
        reshapes: false,
    };
    interior.given.iter().for_each(|name| it.set_for_one(name));
    let edits = it.program(argv, &interior.stdin);
    if it.shows_environment && it.reshapes {
        it.raise(ExecRisk::ReadsSecret(Secret::Environment));
    }
    if !it.statements.is_empty() {
        it.aim = ExecRisk::Destructive(Statements {
            first: it.statements,
            more: it.more_statements,
        });
    }
    let mut words = Vec::from_iter(argv.iter().map(|word| vec![word.clone()]));
    let is_held = !edits.is_empty() && it.aim < ExecRisk::MayWrite;
    for edit in edits {
        match edit {
            Edit::After(at, more) if let Some(word) = words.get_mut(at) => word.extend(more),
            Edit::Replace(at, new) if let Some(word) = words.get_mut(at) => *word = vec![new],
            Edit::After(..) | Edit::Replace(..) => it.aim = it.aim.max(ExecRisk::MayWrite),
        }
    }
    Classification {
        risk: it.aim,
        read_only_argv: is_held.then(|| words.concat()),
        calls_database: it.calls_database || database_change(argv).is_some(),
        dialed: it.dialed,
        scripts_to_read: it.wanted,
        lacks_feed: it.lacks_feed,
    }
}

/// Whether this is a program whose arguments dtool understands.
pub fn is_understood(program: &str) -> bool {
    let name = plain_name(program).unwrap_or_default();
    wrappers::is_wrapper(name) || database::is_client(name) || probes::is_runtime(name)
}

/// `None` for a program outside the system's folders, which could be anything.
fn plain_name(program: &str) -> Option<&str> {
    let Some((folder, name)) = program.rsplit_once('/') else {
        return Some(program);
    };
    let is_system = ["/bin", "/sbin"].contains(&folder)
        || folder.starts_with("/usr/") && folder.ends_with("bin") && !folder.contains("..");
    is_system.then_some(name)
}

impl Examiner<'_> {
    fn program(&mut self, words: &[String], feed: &Stdin) -> Vec<Edit> {
        self.commands += 1;
        let (Some((program, arguments)), true) =
            (words.split_first(), self.commands <= MAX_COMMANDS)
        else {
            self.unknown(words, feed);
            return Vec::new();
        };
        let name = program.rsplit('/').next().unwrap_or_default();
        if plain_name(program).is_none() {
            self.raise(ExecRisk::MayWrite);
        }
        if self.is_probe(name, arguments) {
            return Vec::new();
        }
        let edits = self.wrapper(name, words, feed);
        let edits = edits.or_else(|| self.client(name, words, feed));
        if edits.is_none() && !self.looks(name, arguments) {
            self.unknown(words, feed);
        }
        edits.unwrap_or_default()
    }

    fn raise(&mut self, aim: ExecRisk) {
        self.aim = aim.max(std::mem::take(&mut self.aim));
    }

    /// Records that a limit kept a part of a script from being judged.
    fn give_up(&mut self) {
        self.raise(ExecRisk::UnreadableScript(UnreadableScript::TooComplex));
    }

    fn destroys(&mut self, statement: &str) {
        let statement = Vec::from_iter(statement.split_whitespace()).join(" ");
        // Masked before it is cut, which could leave half a secret.
        let statement = truncate(&self.interior.masker.text(&statement), 120);
        if self.statements.len() == STATEMENTS_SHOWN {
            self.more_statements += 1;
        } else if !self.statements.contains(&statement) {
            self.statements.push(statement);
        }
    }

    fn path(&self, word: &str) -> PathBuf {
        match word.strip_prefix("~/") {
            Some(rest) => normalize_path(&Path::new(&self.variable("HOME")).join(rest)),
            None => normalize_path(&self.workdir.join(word)),
        }
    }

    /// The runtime and the shell set a few by themselves.
    fn variable(&self, name: &str) -> String {
        match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "HOME") => "/root".into(),
            (None, "HOSTNAME") => "localhost".into(),
            (None, "PWD") => self.workdir.to_string_lossy().into(),
            (None, _) if self.interior.is_known => String::new(),
            (None, _) => format!("value_of_{name}"),
        }
    }

    /// `None` where the feed cannot be read.
    fn open(&mut self, feed: &Stdin) -> Option<Box<dyn BufRead>> {
        let file = match feed {
            Stdin::Nothing => return Some(Box::new(std::io::empty())),
            Stdin::Text(text) => return Some(Box::new(Cursor::new(text.clone()))),
            Stdin::Unknown => return None,
            Stdin::File(file) => file,
            Stdin::Inside(path) => {
                let path = self.path(path).to_string_lossy().into_owned();
                let found = self.interior.files.get(&path);
                self.wanted.extend(found.is_none().then_some(path));
                found?.as_ref()?
            }
        };
        let mut file = file.try_clone().ok()?;
        file.rewind().ok()?;
        Some(Box::new(BufReader::with_capacity(64 << 10, file)))
    }

    /// `None` also for a long one.
    fn short_text(&mut self, feed: &Stdin) -> Option<String> {
        let (mut bytes, most) = (Vec::new(), MAX_SCRIPT_BYTES as u64 + 1);
        self.open(feed)?.take(most).read_to_end(&mut bytes).ok()?;
        (bytes.len() <= MAX_SCRIPT_BYTES).then(|| encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// Runs `work` one level deeper, unless that is too deep to follow.
    fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.commands += 1;
        if self.nesting == MAX_NESTING || self.commands > MAX_COMMANDS {
            self.give_up();
            return T::default();
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }
}
