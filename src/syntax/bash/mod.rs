//! Finds the docker commands in any line of bash, using tree-sitter's bash grammar. Nothing is run.
//!
//! `finder` walks the syntax tree and tracks the directory and the variables, `words` expands each
//! word as far as the line allows, and `programs` follows wrappers such as `sudo` and `sh -c`.
//! A part of a word that only the shell can work out is reported as `/$NAME`. Read as a path, that
//! may be anywhere.

mod finder;
mod programs;
mod tree;
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Input;
use finder::Finder;
pub use programs::{KEYWORDS, SHELLS};
pub use tree::{last_command, named_children, node_text, parse_tree, starts_new_line};
pub use words::UNKNOWN_PART;

pub const MAX_BASH_BYTES: usize = 4 << 20;

/// A docker command, or another way to reach the engine, that a line would run.
#[derive(Clone, Debug)]
pub struct DockerCall {
    /// Starts with `docker` or `docker-compose`, except with [`Bypass::Socket`].
    pub argv: Vec<String>,
    pub input: Option<Input>,
    pub scope: Scope,
}

/// Any program that a line runs outside `dtool shell`.
pub struct ProgramCall {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
}

/// What a command inherits from the commands before and around it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub cwd: PathBuf,
    /// `HOME`, and the variables that the line itself sets.
    pub variables: HashMap<String, String>,
    pub bypass: Option<Bypass>,
    /// The command runs inside `dtool shell`.
    pub is_wrapped: bool,
}

/// A way in which a command may reach the engine without going through the shim.
#[derive(Clone, Debug, PartialEq)]
pub enum Bypass {
    /// docker is run by its absolute path.
    FullPath(PathBuf),
    /// This program, such as sudo, runs the command as another user.
    OtherUser(String),
    /// A login shell sets its own PATH.
    LoginShell,
    /// The PATH is dropped, as by `env -i`.
    NoPath,
    /// A client such as curl talks to this Unix socket.
    Socket(String),
}

/// Returns the docker commands in a line. Fails if the line is too long or too complex to search.
pub fn docker_calls(line: &str, cwd: &Path, home: &Path) -> Result<Vec<DockerCall>, String> {
    search_line(line, cwd, home).map(|finder| finder.docker_calls)
}

/// Returns the first programs that a line runs. Fails like [`docker_calls`].
pub fn program_calls(line: &str, cwd: &Path, home: &Path) -> Result<Vec<ProgramCall>, String> {
    search_line(line, cwd, home).map(|finder| finder.program_calls)
}

fn search_line(line: &str, cwd: &Path, home: &Path) -> Result<Finder, String> {
    if line.len() > MAX_BASH_BYTES {
        return Err(format!(
            "the line is longer than the limit of {MAX_BASH_BYTES} bytes"
        ));
    }
    let line = line.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut scope = Scope {
        cwd: cwd.into(),
        variables: [("HOME".into(), home.to_string_lossy().into())].into(),
        ..Scope::default()
    };
    let mut finder = Finder::new();
    finder.search_script(&line, &mut scope);
    if finder.exceeded_limit {
        return Err("the line nests too deeply, or holds too much".into());
    }
    Ok(finder)
}

impl Scope {
    /// Estimates the bytes that a clone allocates.
    fn clone_cost(&self) -> usize {
        // The overhead of two `String`s.
        const BYTES_PER_ENTRY: usize = 48;
        let variable_bytes: usize = self
            .variables
            .iter()
            .map(|(name, value)| name.len() + value.len() + BYTES_PER_ENTRY)
            .sum();
        self.cwd.as_os_str().len() + variable_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_found_on_the_line_after_a_long_pipeline() {
        for last in [
            "docker rm web >/dev/null",
            "{ docker rm web\n} >/dev/null &",
        ] {
            let line = format!("echo a | echo a | echo a \\\n  b\n{last}");
            let found = docker_calls(&line, Path::new("/"), Path::new("/")).unwrap();
            assert_eq!(found[0].argv, ["docker", "rm", "web"]);
        }
    }

    #[test]
    fn a_line_that_takes_too_much_work_is_refused() {
        let megabyte = format!("A={};", "a".repeat(1 << 20));
        for line in [
            format!("{megabyte} ls >file{}", " $A".repeat(100)),
            format!("{megabyte} ls{}", " <<<$A".repeat(100)),
            format!("{megabyte} cd $A;{}", "(ls);".repeat(100)),
            format!("{megabyte} cd $A;{}", "cd .;".repeat(100)),
            format!("cat <<END\n{}\nEND", "some text $a ".repeat(3000)),
            format!("{}{}", "(".repeat(8000), "s)\u{fffd}".repeat(8000)),
        ] {
            let found = docker_calls(&line, Path::new("/"), Path::new("/"));
            assert!(found.is_err(), "{} bytes", line.len());
        }
    }
}
