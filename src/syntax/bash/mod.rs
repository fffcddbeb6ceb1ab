//! The docker commands within any line of bash, found with bash's own grammar. Nothing is run.
//! A part of a word that only the shell can work out is given as `/$NAME`: as a path, it may be anywhere.

mod programs;
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

pub use {programs::SHELLS, words::OPAQUE};

use super::Input;

pub const MAX_BASH_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 200;
const MAX_MENTIONS: usize = 4096;

#[derive(Clone, Debug)]
pub struct Mention {
    /// Starts with `docker` or `docker-compose`, except for `Detour::Socket`.
    pub argv: Vec<String>,
    pub input: Option<Input>,
    pub scope: Scope,
}

/// What a command inherits from those before and around it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub cwd: PathBuf,
    /// Those that the line itself sets.
    pub variables: HashMap<String, String>,
    pub detour: Option<Detour>,
    /// It is within `dtool shell`.
    pub is_wrapped: bool,
}

/// A way to the engine on which the shim may not lie.
#[derive(Clone, Debug, PartialEq)]
pub enum Detour {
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
    found: Vec<Mention>,
    depth: usize,
    /// What the words of the line and of its inner scripts may still add up to.
    room: usize,
    is_too_much: bool,
    /// Words that the grammar gives to a redirection, with where their command ends.
    strays: Option<(usize, Vec<String>)>,
}

pub fn mentions(line: &str, cwd: &Path, home: &Path) -> Result<Vec<Mention>, String> {
    if line.len() > MAX_BASH_BYTES {
        return Err(format!(
            "the line is longer than the limit of {MAX_BASH_BYTES} bytes"
        ));
    }
    let mut finder = Finder {
        found: Vec::new(),
        depth: 0,
        room: 8 * MAX_BASH_BYTES,
        is_too_much: false,
        strays: None,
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
        false => Ok(finder.found),
    }
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn source<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

impl Finder {
    fn script(&mut self, text: &str, scope: &mut Scope) {
        let mut parser = Parser::new();
        if self.spend(text.len())
            && parser
                .set_language(&tree_sitter_bash::LANGUAGE.into())
                .is_ok()
            && let Some(tree) = parser.parse(text, None)
        {
            self.walk(tree.root_node(), text, None, scope);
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
                let last = rest.first().copied();
                for part in rest.into_iter().rev() {
                    // The grammar gives the whole chain the redirection of its last command.
                    self.walk(part, text, input.take_if(|_| Some(part) == last), scope);
                }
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
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let body = node.child_by_field_name("body");
        let redirects = Vec::from_iter(children(node).into_iter().filter(|it| Some(*it) != body));
        for redirect in &redirects {
            input = words::input(*redirect, text, scope).or(input);
        }
        let strays = redirects
            .iter()
            .flat_map(|it| words::strays(*it, text, scope));
        self.strays = body.map(|body| (body.end_byte(), strays.collect()));
        let printed = body.and_then(|body| self.walk(body, text, input, scope));
        // What follows a here-document on its line, such as a pipe, lies within it.
        for part in redirects.into_iter().flat_map(children) {
            let fed = (part.kind() == "pipeline")
                .then(|| printed.clone().map_or(Input::Live, Input::Text));
            self.walk(part, text, fed, scope);
        }
        printed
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
        let strays = self.strays.take_if(|(end, _)| *end == node.end_byte());
        for part in children(node) {
            self.walk_all_within(part, text, scope);
            match part.kind() {
                "variable_assignment" if self.spend(scope.size()) => {
                    self.assign(part, text, own.get_or_insert_with(|| scope.clone()))
                }
                "file_redirect" | "herestring_redirect" => {
                    input = words::input(part, text, scope).or(input)
                }
                _ => {
                    let words = words::split(part, text, scope);
                    if self.spend(words.iter().map(String::len).sum()) {
                        argv.extend(words);
                    }
                }
            }
        }
        argv.extend(strays.into_iter().flat_map(|(_, words)| words));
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
        self.variables
            .iter()
            .map(|(name, value)| name.len() + value.len() + 48)
            .sum()
    }
}
