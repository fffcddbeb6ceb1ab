//! The state of one classification, and the dispatch to the checks for each kind of program.
//!
//! The other modules of `program` add their checks as methods of [`Classifier`]. A check records
//! what it finds, and can only raise the risk.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use super::{
    Classification, ExecEnvironment, ExecRisk, Secret, Statements, Stdin, UnreadableScript,
    database_change,
};
use crate::base::{normalize_path, truncate};

/// A longer script never counts as read-only. SQL is still searched for destructive statements.
const MAX_SCRIPT_BYTES: usize = 256 << 10;
/// The limit for all commands together, including nested scripts and each iteration of a loop.
pub const MAX_COMMANDS: usize = 4096;
const MAX_NESTING: usize = 8;
const MAX_SHOWN_STATEMENTS: usize = 3;
const MAX_SHOWN_STATEMENT_LENGTH: usize = 120;

/// A change to an argv that puts a database client into read-only mode.
#[derive(Clone, Debug, PartialEq)]
pub enum ArgvEdit {
    InsertAfter { index: usize, words: Vec<String> },
    Replace { index: usize, word: String },
}

impl ArgvEdit {
    pub fn index(&self) -> usize {
        let (Self::InsertAfter { index, .. } | Self::Replace { index, .. }) = self;
        *index
    }

    /// Adapts the edit to an argv that has `offset` more words at its start.
    pub fn shifted(mut self, offset: usize) -> Self {
        let (Self::InsertAfter { index, .. } | Self::Replace { index, .. }) = &mut self;
        *index += offset;
        self
    }
}

pub struct Classifier<'a> {
    pub environment: &'a ExecEnvironment,
    /// The container's variables, as changed by the commands so far.
    pub variables: BTreeMap<String, String>,
    pub workdir: PathBuf,

    risk: ExecRisk,
    exposure: Option<ExecRisk>,
    destructive: Statements,
    pub calls_database: bool,
    pub contacted_hosts: Vec<String>,
    scripts_to_read: Vec<String>,
    needs_stdin: bool,
    /// Some command prints environment variables that may be secret.
    pub prints_environment: bool,
    /// Some command cuts or rewrites text. Together with `prints_environment`, that could split a
    /// secret into pieces that masking misses.
    pub transforms_text: bool,

    pub command_count: usize,
    /// The total size of the values of all variables expanded so far.
    pub expanded_bytes: usize,
    /// How many wrappers and scripts enclose the current command.
    pub nesting: usize,
}

impl<'a> Classifier<'a> {
    pub fn new(environment: &'a ExecEnvironment) -> Self {
        Self {
            environment,
            variables: environment.variables.clone(),
            workdir: Path::new("/").join(&environment.workdir),
            risk: ExecRisk::ReadOnly,
            exposure: None,
            destructive: Statements {
                first: Vec::new(),
                more: 0,
            },
            calls_database: false,
            contacted_hosts: Vec::new(),
            scripts_to_read: Vec::new(),
            needs_stdin: false,
            prints_environment: false,
            transforms_text: false,
            command_count: 0,
            expanded_bytes: 0,
            nesting: 0,
        }
    }

    /// Checks one command, and returns the edits to `argv` that make its database calls read-only.
    pub fn check_program(&mut self, argv: &[String], stdin: &Stdin) -> Vec<ArgvEdit> {
        self.command_count += 1;
        let (program, arguments) = match argv {
            [program, arguments @ ..] if self.command_count <= MAX_COMMANDS => (program, arguments),
            _ => {
                self.check_unknown_program(argv, stdin);
                return Vec::new();
            }
        };
        if system_program_name(program).is_none() {
            self.raise(ExecRisk::MayWrite);
        }

        let name = base_name(program);
        if super::info_commands::is_info_command(name, arguments) {
            return Vec::new();
        }
        if let Some(edits) = self.check_wrapper(name, arguments, stdin) {
            return edits;
        }
        if let Some(edits) = self.check_database_client(name, arguments, stdin) {
            return edits;
        }
        if !self.check_read_only_tool(name, arguments) {
            self.check_unknown_program(argv, stdin);
        }
        Vec::new()
    }

    /// Builds the result, given the outermost argv and the edits that were returned for it.
    pub fn finish(mut self, argv: &[String], edits: Vec<ArgvEdit>) -> Classification {
        if self.prints_environment && self.transforms_text {
            self.raise(ExecRisk::ReadsSecret(Secret::Environment));
        }
        if !self.destructive.first.is_empty() {
            self.risk = ExecRisk::Destructive(self.destructive.clone());
        }

        let mut read_only_argv = None;
        if !edits.is_empty() && self.risk < ExecRisk::MayWrite {
            read_only_argv = Some(self.apply_edits(argv, edits));
        }
        Classification {
            risk: self.risk,
            exposure: self.exposure,
            read_only_argv,
            calls_database: self.calls_database || database_change(argv).is_some(),
            remote_hosts: self.contacted_hosts,
            scripts_to_read: self.scripts_to_read,
            has_unknown_stdin: self.needs_stdin,
        }
    }

    /// Returns the edited argv. If an edit cannot be applied, the program may write.
    fn apply_edits(&mut self, argv: &[String], edits: Vec<ArgvEdit>) -> Vec<String> {
        // Each original word has a slot, so that an insertion does not move the later indexes.
        let mut slots: Vec<Vec<String>> = argv.iter().map(|word| vec![word.clone()]).collect();
        for edit in edits {
            let Some(slot) = slots.get_mut(edit.index()) else {
                self.raise(ExecRisk::MayWrite);
                continue;
            };
            match edit {
                ArgvEdit::InsertAfter { words, .. } => slot.extend(words),
                ArgvEdit::Replace { word, .. } => *slot = vec![word],
            }
        }
        slots.concat()
    }

    /// Raises the risk to at least `risk`.
    pub fn raise(&mut self, risk: ExecRisk) {
        if matches!(risk, ExecRisk::Connects(_) | ExecRisk::ReadsSecret(_)) {
            self.exposure = self.exposure.take().max(Some(risk.clone()));
        }
        if risk > self.risk {
            self.risk = risk;
        }
    }

    /// Records that a limit prevented a part of a script from being checked.
    pub fn record_too_complex(&mut self) {
        self.raise(ExecRisk::UnreadableScript(UnreadableScript::TooComplex));
    }

    /// Records that the program runs a script whose text is not available.
    pub fn record_unreadable(&mut self, script: &Stdin) {
        if matches!(script, Stdin::Unknown) {
            self.needs_stdin = true;
        }
        let risk = match script {
            _ if !self.environment.is_inspected => ExecRisk::MayWrite,
            Stdin::Inside(path) => ExecRisk::UnreadableScript(UnreadableScript::File(path.clone())),
            _ => ExecRisk::UnreadableScript(UnreadableScript::Stdin),
        };
        self.raise(risk);
    }

    pub fn record_destructive(&mut self, statement: &str) {
        let words: Vec<&str> = statement.split_whitespace().collect();
        let one_line = words.join(" ");
        // Mask first, because truncating could leave half a secret that masking would miss.
        let masked = self.environment.masker.text(&one_line);
        let statement = truncate(&masked, MAX_SHOWN_STATEMENT_LENGTH);
        if self.destructive.first.len() == MAX_SHOWN_STATEMENTS {
            self.destructive.more += 1;
        } else if !self.destructive.first.contains(&statement) {
            self.destructive.first.push(statement);
        }
    }

    /// Returns the path in the container that an argument names.
    pub fn resolve_path(&self, argument: &str) -> PathBuf {
        match argument.strip_prefix("~/") {
            Some(rest) => normalize_path(&Path::new(&self.variable_value("HOME")).join(rest)),
            None => normalize_path(&self.workdir.join(argument)),
        }
    }

    /// Returns a variable's value. Until the container is inspected, that may be a placeholder.
    pub fn variable_value(&self, name: &str) -> String {
        if let Some(value) = self.variables.get(name) {
            return value.clone();
        }
        match name {
            // The container runtime and the shell set these three by themselves.
            "HOME" => "/root".into(),
            "HOSTNAME" => "localhost".into(),
            "PWD" => self.workdir.to_string_lossy().into(),
            _ if self.environment.is_inspected => String::new(),
            _ => format!("value_of_{name}"),
        }
    }

    /// Opens a script from its start, or returns `None` if it cannot be read.
    ///
    /// A file in the container that has not been fetched yet is added to `scripts_to_read`.
    pub fn open_script(&mut self, script: &Stdin) -> Option<Box<dyn BufRead>> {
        let file = match script {
            Stdin::Nothing => return Some(Box::new(std::io::empty())),
            Stdin::Text(text) => return Some(Box::new(Cursor::new(text.clone()))),
            Stdin::Unknown => return None,
            Stdin::File(file) => file,
            Stdin::Inside(path) => {
                let path = self.resolve_path(path).to_string_lossy().into_owned();
                let Some(fetched) = self.environment.files.get(&path) else {
                    self.scripts_to_read.push(path);
                    return None;
                };
                fetched.as_ref()?
            }
        };
        let mut file = file.try_clone().ok()?;
        file.rewind().ok()?;
        Some(Box::new(BufReader::with_capacity(64 << 10, file)))
    }

    /// Returns a script's text, or `None` if it cannot be read or exceeds [`MAX_SCRIPT_BYTES`].
    pub fn read_short_script(&mut self, script: &Stdin) -> Option<String> {
        let mut bytes = Vec::new();
        let mut reader = self.open_script(script)?.take(MAX_SCRIPT_BYTES as u64 + 1);
        reader.read_to_end(&mut bytes).ok()?;
        if bytes.len() > MAX_SCRIPT_BYTES {
            return None;
        }
        // This also removes a byte order mark.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Some(text.into_owned())
    }

    /// Runs `check` one level deeper. Beyond the limits, this records that and returns the default.
    pub fn nested<T: Default>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.command_count += 1;
        if self.nesting == MAX_NESTING || self.command_count > MAX_COMMANDS {
            self.record_too_complex();
            return T::default();
        }
        self.nesting += 1;
        let result = check(self);
        self.nesting -= 1;
        result
    }
}

/// Returns the last component of a program's path.
pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default()
}

/// Returns the name of a program that is on the PATH or in a system directory.
///
/// Returns `None` for any other path, since such a program could be anything, whatever its name.
pub fn system_program_name(program: &str) -> Option<&str> {
    let Some((dir, name)) = program.rsplit_once('/') else {
        return Some(program);
    };
    let is_under_usr = dir.starts_with("/usr/") && dir.ends_with("bin") && !dir.contains("..");
    (dir == "/bin" || dir == "/sbin" || is_under_usr).then_some(name)
}
