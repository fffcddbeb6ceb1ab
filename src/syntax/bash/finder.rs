//! Walks the syntax tree of a script, and hands each command's argv and input to `programs`.
//!
//! The `visit_…` methods return what a node prints, if that is known text, so that the search can
//! follow `echo 'docker ps' | sh`. Depth and memory are limited, since a short line can expand to a
//! huge one.

use std::collections::HashMap;

use tree_sitter::Node;

use super::tree::{last_command, named_children, node_text, parse_tree, starts_new_line};
use super::{DockerCall, MAX_BASH_BYTES, ProgramCall, Scope, words};
use crate::syntax::Input;

pub const MAX_DEPTH: usize = 200;
const MAX_DOCKER_CALLS: usize = 4096;
/// What the line, its inner scripts, its expanded words and its copied scopes may add up to.
const BYTE_BUDGET: usize = 8 * MAX_BASH_BYTES;

pub struct Finder {
    pub docker_calls: Vec<DockerCall>,
    pub program_calls: Vec<ProgramCall>,
    pub depth: usize,
    /// Once this is set, the search stops and its results are incomplete.
    pub exceeded_limit: bool,
    remaining_bytes: usize,
    /// Redirections that wait for their command, by the ID of its node. The grammar attaches them
    /// to a whole pipeline or list, although they belong to its last command.
    pending_redirections: HashMap<usize, Redirections>,
}

/// What the redirections after a command give to that command.
#[derive(Default)]
struct Redirections {
    input: Option<Input>,
    /// Arguments of the command that the grammar takes for a part of a redirection.
    extra_arguments: Vec<String>,
}

impl Finder {
    pub fn new() -> Self {
        Self {
            docker_calls: Vec::new(),
            program_calls: Vec::new(),
            depth: 0,
            exceeded_limit: false,
            remaining_bytes: BYTE_BUDGET,
            pending_redirections: HashMap::new(),
        }
    }

    pub fn search_script(&mut self, script: &str, scope: &mut Scope) {
        if !self.charge(script.len()) {
            return;
        }
        let Some(tree) = parse_tree(script) else {
            self.exceeded_limit = true;
            return;
        };
        self.visit(tree.root_node(), script, None, scope);
    }

    /// Takes `bytes` from the budget, and returns whether the search may go on.
    pub fn charge(&mut self, bytes: usize) -> bool {
        if bytes > self.remaining_bytes {
            self.exceeded_limit = true;
        }
        self.remaining_bytes = self.remaining_bytes.saturating_sub(bytes);
        !self.exceeded_limit
    }

    fn visit(
        &mut self,
        node: Node<'_>,
        script: &str,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        if self.depth == MAX_DEPTH || self.docker_calls.len() > MAX_DOCKER_CALLS {
            self.exceeded_limit = true;
        }
        if self.exceeded_limit {
            return None;
        }
        self.depth += 1;
        let output = self.visit_by_kind(node, script, input, scope);
        self.depth -= 1;
        output
    }

    fn visit_by_kind(
        &mut self,
        node: Node<'_>,
        script: &str,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        match node.kind() {
            "command" => return self.visit_command(node, script, input, scope),
            "pipeline" => return self.visit_pipeline(node, script, input, scope),
            "list" => return self.visit_list(node, script, input, scope),
            "redirected_statement" => return self.visit_redirected(node, script, input, scope),
            "variable_assignment" => {
                self.visit_children(node, script, scope);
                self.assign(node, script, scope);
            }
            "subshell" | "command_substitution" | "process_substitution" => {
                if self.charge(scope.clone_cost()) {
                    self.visit_children(node, script, &mut scope.clone());
                }
            }
            _ => self.visit_children(node, script, scope),
        }
        None
    }

    fn visit_children(&mut self, node: Node<'_>, script: &str, scope: &mut Scope) {
        for child in named_children(node) {
            self.visit(child, script, None, scope);
        }
    }

    fn visit_pipeline(
        &mut self,
        node: Node<'_>,
        script: &str,
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        for stage in named_children(node) {
            let output = self.visit(stage, script, input, scope);
            input = Some(output.map_or(Input::OpenStdin, Input::Text));
        }
        match input {
            Some(Input::Text(output)) => Some(output),
            _ => None,
        }
    }

    /// Visits a chain of `&&` or `||`. Its tree is as deep as the chain is long, so this flattens
    /// it instead of recursing.
    fn visit_list(
        &mut self,
        node: Node<'_>,
        script: &str,
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let mut leftmost = node;
        let mut reversed = Vec::new();
        while leftmost.kind() == "list"
            && let [left, right @ ..] = named_children(leftmost).as_slice()
        {
            reversed.extend(right.iter().rev());
            leftmost = *left;
        }
        reversed.push(leftmost);

        let mut output = None;
        for statement in reversed.into_iter().rev() {
            output = self.visit(statement, script, input.take(), scope);
        }
        output
    }

    fn visit_redirected(
        &mut self,
        node: Node<'_>,
        script: &str,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let body = node.child_by_field_name("body");
        let mut redirects = named_children(node);
        redirects.retain(|child| Some(*child) != body);
        let redirections = self.read_redirections(&redirects, script, scope);

        let mut output = None;
        if let Some(body) = body {
            let command_id = last_command(body).id();
            self.pending_redirections.insert(command_id, redirections);
            output = self.visit(body, script, input, scope);
            // A later tree could have a node with the same ID.
            self.pending_redirections.remove(&command_id);
        }

        // The grammar puts the rest of a here-document's first line, such as a pipe, inside it.
        for child in redirects.into_iter().flat_map(named_children) {
            let is_pipe = child.kind() == "pipeline";
            let input = is_pipe.then(|| output.clone().map_or(Input::OpenStdin, Input::Text));
            self.visit(child, script, input, scope);
        }
        output
    }

    fn read_redirections(
        &mut self,
        redirects: &[Node<'_>],
        script: &str,
        scope: &Scope,
    ) -> Redirections {
        let mut redirections = Redirections::default();
        for &redirect in redirects {
            if let Some(input) = self.redirect_input(redirect, script, scope) {
                redirections.input = Some(input);
            }
            if words::hides_dash_argument(redirect, script) {
                redirections.extra_arguments.push("-".into());
            }
            for argument in words::arguments_in_redirect(redirect) {
                let fields = self.expand_to_fields(argument, script, scope);
                redirections.extra_arguments.extend(fields);
            }
        }
        redirections
    }

    fn visit_command(
        &mut self,
        node: Node<'_>,
        script: &str,
        mut input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let redirections = self
            .pending_redirections
            .remove(&node.id())
            .unwrap_or_default();
        let mut argv = Vec::new();
        // An assignment before a command applies to that command alone.
        let mut command_scope: Option<Scope> = None;
        for child in named_children(node) {
            if !argv.is_empty() && starts_new_line(child, script) {
                self.visit_program(&argv, input.take(), command_scope.as_mut().unwrap_or(scope));
                argv.clear();
                command_scope = None;
            }

            // Find the commands inside the word or the assigned value, such as `$(docker ps)`.
            if child.kind() == "variable_assignment" {
                self.visit_children(child, script, scope);
            } else {
                self.visit(child, script, None, scope);
            }

            match child.kind() {
                "variable_assignment" => {
                    if self.charge(scope.clone_cost()) {
                        let command_scope = command_scope.get_or_insert_with(|| scope.clone());
                        self.assign(child, script, command_scope);
                    }
                }
                "file_redirect" | "herestring_redirect" => {
                    input = self.redirect_input(child, script, scope).or(input);
                }
                _ => argv.extend(self.expand_to_fields(child, script, scope)),
            }
        }
        argv.extend(redirections.extra_arguments);
        let input = redirections.input.or(input);
        self.visit_program(&argv, input, command_scope.as_mut().unwrap_or(scope))
    }

    fn assign(&mut self, assignment: Node<'_>, script: &str, scope: &mut Scope) {
        let value = match assignment.child_by_field_name("value") {
            Some(value) => words::expand_word(value, script, scope),
            None => String::new(),
        };
        if let Some(name) = assignment.child_by_field_name("name")
            && self.charge(value.len())
        {
            scope
                .variables
                .insert(node_text(name, script).into(), value);
        }
    }

    /// Calls [`words::expand_to_fields`], and charges the result to the budget.
    fn expand_to_fields(&mut self, node: Node<'_>, script: &str, scope: &Scope) -> Vec<String> {
        if self.exceeded_limit {
            return Vec::new();
        }
        let fields = words::expand_to_fields(node, script, scope);
        self.charge(fields.iter().map(String::len).sum());
        fields
    }

    /// Calls [`words::redirect_input`], and charges the result to the budget.
    fn redirect_input(&mut self, redirect: Node<'_>, script: &str, scope: &Scope) -> Option<Input> {
        if self.exceeded_limit {
            return None;
        }
        let input = words::redirect_input(redirect, script, scope);
        if let Some(Input::Text(text)) = &input {
            self.charge(text.len());
        }
        input
    }
}
