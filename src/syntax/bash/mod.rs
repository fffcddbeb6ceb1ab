//! The docker commands within any line of bash, found with bash's own grammar. Nothing is run.
//! A part of a word that only the shell can work out is given as `/$NAME`: as a path, it may be anywhere.

mod programs;
mod tree;
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tree_sitter::Node;

pub use programs::{KEYWORDS, SHELLS};
pub use tree::parse_tree;
pub use words::OPAQUE;

use super::Input;

pub const MAX_BASH_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 200;
const MAX_MENTIONS: usize = 4096;
/// Later ones are left out.
const MAX_CALLS: usize = 64;

#[derive(Clone, Debug)]
pub struct DockerCall {
    /// Starts with `docker` or `docker-compose`, except for `Bypass::Socket`.
    pub argv: Vec<String>,
    pub input: Option<Input>,
    pub scope: Scope,
}

/// Any program that a line runs outside `dtool shell`.
pub struct ProgramCall {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
}

/// What a command inherits from those before and around it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub cwd: PathBuf,
    /// Those that the line itself sets.
    pub variables: HashMap<String, String>,
    pub bypass: Option<Bypass>,
    /// It is within `dtool shell`.
    pub is_wrapped: bool,
}

/// A way to the engine on which the shim may not lie.
#[derive(Clone, Debug, PartialEq)]
pub enum Bypass {
    FullPath(PathBuf),
    /// Holds the program, such as sudo.
    OtherUser(String),
    LoginShell,
    /// The PATH is dropped, as by `env -i`.
    NoPath,
    /// A client such as curl talks to this Unix socket.
    Socket(String),
}

struct Finder {
    found: Vec<DockerCall>,
    calls: Vec<ProgramCall>,
    depth: usize,
    /// What the words of the line and of its inner scripts may still add up to.
    room: usize,
    is_too_much: bool,
    /// By the ID of their command's node. The grammar puts them around a whole pipeline or list.
    redirections: HashMap<usize, Redirections>,
}

/// What the redirections after a command give it.
#[derive(Default)]
struct Redirections {
    input: Option<Input>,
    /// Its own words, which the grammar takes for a part of a redirection.
    strays: Vec<String>,
}

pub fn docker_calls(line: &str, cwd: &Path, home: &Path) -> Result<Vec<DockerCall>, String> {
    search(line, cwd, home).map(|finder| finder.found)
}

pub fn program_calls(line: &str, cwd: &Path, home: &Path) -> Result<Vec<ProgramCall>, String> {
    search(line, cwd, home).map(|finder| finder.calls)
}

fn search(line: &str, cwd: &Path, home: &Path) -> Result<Finder, String> {
    if line.len() > MAX_BASH_BYTES {
        return Err(format!(
            "the line is longer than the limit of {MAX_BASH_BYTES} bytes"
        ));
    }
    let mut finder = Finder {
        found: Vec::new(),
        calls: Vec::new(),
        depth: 0,
        room: 8 * MAX_BASH_BYTES,
        is_too_much: false,
        redirections: HashMap::new(),
    };
    let mut scope = Scope {
        cwd: cwd.into(),
        variables: [("HOME".into(), home.to_string_lossy().into())].into(),
        ..Scope::default()
    };
    finder.script(
        &line.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        &mut scope,
    );
    match finder.is_too_much {
        true => Err("the line nests too deeply, or holds too much".into()),
        false => Ok(finder),
    }
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// The command that a redirection after `node` belongs to.
pub fn last_command(mut node: Node<'_>) -> Node<'_> {
    while matches!(node.kind(), "list" | "pipeline" | "negated_command")
        && let Some(last) = children(node).pop()
    {
        node = last;
    }
    node
}

/// Whether a part of a command begins a new line, and so another command. The grammar may join the two
/// after a pipeline of three.
pub fn begins_a_line(part: Node<'_>, text: &str) -> bool {
    let before = text.get(..part.start_byte()).unwrap_or_default();
    let line_before = before.trim_end_matches([' ', '\t']).strip_suffix('\n');
    line_before.is_some_and(|line| !line.ends_with('\\'))
}

fn source<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

impl Finder {
    fn script(&mut self, text: &str, scope: &mut Scope) {
        if !self.spend(text.len()) {
            return;
        }
        match parse_tree(text) {
            Some(tree) => drop(self.walk(tree.root_node(), text, None, scope)),
            None => self.is_too_much = true,
        }
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.is_too_much |= bytes > self.room;
        self.room = self.room.saturating_sub(bytes);
        !self.is_too_much
    }

    /// Returns what the node prints, where that is plain text.
    fn walk(
        &mut self,
        node: Node<'_>,
        text: &str,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        self.is_too_much |= self.depth == MAX_DEPTH || self.found.len() > MAX_MENTIONS;
        if self.is_too_much {
            return None;
        }
        self.depth += 1;
        let printed = self.statement(node, text, input, scope);
        self.depth -= 1;
        printed
    }

    fn statement(
        &mut self,
        node: Node<'_>,
        text: &str,
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        match node.kind() {
            "command" => return self.command(node, text, input, scope),
            "pipeline" => {
                for part in children(node) {
                    input = Some(
                        self.walk(part, text, input, scope)
                            .map_or(Input::Live, Input::Text),
                    );
                }
                if let Some(Input::Text(printed)) = input {
                    return Some(printed);
                }
            }
            "redirected_statement" => return self.redirected(node, text, input, scope),
            "variable_assignment" => {
                self.walk_all(node, text, scope);
                self.assign(node, text, scope);
            }
            "subshell" | "command_substitution" | "process_substitution" => {
                if self.spend(scope.size()) {
                    self.walk_all(node, text, &mut scope.clone());
                }
            }
            // A chain of `&&` leans to the left, as deep as it is long.
            "list" => {
                let (mut first, mut rest) = (node, Vec::new());
                while let ("list", [left, right @ ..]) = (first.kind(), children(first).as_slice())
                {
                    rest.extend(right.iter().rev());
                    first = *left;
                }
                rest.push(first);
                let mut printed = None;
                for part in rest.into_iter().rev() {
                    printed = self.walk(part, text, input.take(), scope);
                }
                return printed;
            }
            _ => self.walk_all(node, text, scope),
        }
        None
    }

    fn walk_all(&mut self, node: Node<'_>, text: &str, scope: &mut Scope) {
        for part in children(node) {
            self.walk(part, text, None, scope);
        }
    }

    fn redirected(
        &mut self,
        node: Node<'_>,
        text: &str,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let body = node.child_by_field_name("body");
        let redirects = Vec::from_iter(children(node).into_iter().filter(|it| Some(*it) != body));
        let mut given = Redirections::default();
        for redirect in &redirects {
            given.input = self.input(*redirect, text, scope).or(given.input);
            if words::hides_dash(*redirect, text) {
                given.strays.push("-".into());
            }
            for stray in words::strays(*redirect) {
                given.strays.extend(self.words(stray, text, scope));
            }
        }
        let command = body.map(|body| last_command(body).id());
        self.redirections.extend(command.map(|id| (id, given)));
        let printed = body.and_then(|body| self.walk(body, text, input, scope));
        // A later tree could have a node with the same ID.
        if let Some(id) = command {
            self.redirections.remove(&id);
        }
        // What follows a here-document on its line, such as a pipe, lies within it.
        for part in redirects.into_iter().flat_map(children) {
            let fed = (part.kind() == "pipeline")
                .then(|| printed.clone().map_or(Input::Live, Input::Text));
            self.walk(part, text, fed, scope);
        }
        printed
    }

    /// [`words::split`], within what is left of the room.
    fn words(&mut self, node: Node<'_>, text: &str, scope: &Scope) -> Vec<String> {
        if self.is_too_much {
            return Vec::new();
        }
        let words = words::split(node, text, scope);
        self.spend(words.iter().map(String::len).sum());
        words
    }

    /// [`words::input`], within what is left of the room.
    fn input(&mut self, redirect: Node<'_>, text: &str, scope: &Scope) -> Option<Input> {
        if self.is_too_much {
            return None;
        }
        let input = words::input(redirect, text, scope);
        if let Some(Input::Text(text)) = &input {
            self.spend(text.len());
        }
        input
    }

    fn assign(&mut self, node: Node<'_>, text: &str, scope: &mut Scope) {
        let field = |name| node.child_by_field_name(name);
        let value = field("value")
            .map(|it| words::joined(it, text, scope))
            .unwrap_or_default();
        if let Some(name) = field("name").filter(|_| self.spend(value.len())) {
            scope.variables.insert(source(name, text).into(), value);
        }
    }

    fn command(
        &mut self,
        node: Node<'_>,
        text: &str,
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let (mut argv, mut own) = (Vec::new(), None);
        let given = self.redirections.remove(&node.id()).unwrap_or_default();
        for part in children(node) {
            if !argv.is_empty() && begins_a_line(part, text) {
                let ended = std::mem::take(&mut argv);
                self.program(&ended, input.take(), own.take().as_mut().unwrap_or(scope));
            }
            self.walk_all_within(part, text, scope);
            match part.kind() {
                "variable_assignment" if self.spend(scope.size()) => {
                    self.assign(part, text, own.get_or_insert_with(|| scope.clone()))
                }
                "file_redirect" | "herestring_redirect" => {
                    input = self.input(part, text, scope).or(input)
                }
                _ => argv.extend(self.words(part, text, scope)),
            }
        }
        argv.extend(given.strays);
        let input = given.input.or(input);
        self.program(&argv, input, own.as_mut().unwrap_or(scope))
    }

    /// For the commands in a word. An assignment before a command holds for that one alone.
    fn walk_all_within(&mut self, part: Node<'_>, text: &str, scope: &mut Scope) {
        match part.kind() {
            "variable_assignment" => self.walk_all(part, text, scope),
            _ => drop(self.walk(part, text, None, scope)),
        }
    }
}

impl Scope {
    /// What a copy costs.
    fn size(&self) -> usize {
        let variables = self.variables.iter();
        let sizes = variables.map(|(name, value)| name.len() + value.len() + 48);
        self.cwd.as_os_str().len() + sizes.sum::<usize>()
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
