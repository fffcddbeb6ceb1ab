//! Checks a shell script by parsing it with the bash grammar and checking each command in it.
//!
//! Any syntax that is not handled here counts as a write, and is still searched for destructive
//! commands. The `visit_…` methods return what a node prints, as far as that is known, so that the
//! SQL in `echo 'select 1' | psql` can be checked.

mod misparse;
mod words;

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use super::classifier::{ArgvEdit, MAX_COMMANDS};
use super::secrets::ReadDepth;
use super::{Classifier, ExecRisk, Stdin};
use crate::syntax::bash::{last_command, named_children, node_text, parse_tree, starts_new_line};
use crate::syntax::quote;
use misparse::may_be_misparsed;
use words::{Quoting, UNKNOWN_WORD};

/// The kinds of node that do nothing but run their children.
const CONTROL_FLOW_KINDS: [&str; 10] = [
    "program",
    "list",
    "subshell",
    "compound_statement",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "do_group",
];
const MAX_DEPTH: usize = 128;

struct ScriptWalker<'walk, 'env> {
    classifier: &'walk mut Classifier<'env>,
    script: &'walk str,
    /// The changes that put the script's database clients into read-only mode.
    edits: Vec<TextEdit>,
    depth: usize,
    /// The names of the variables that were expanded in the current command.
    expanded_variables: Vec<String>,
    /// Redirected input that waits for its command, by the ID of that command's node. The grammar
    /// attaches a redirection to a whole pipeline or list, although it belongs to the last command.
    pending_inputs: HashMap<usize, Stdin>,
}

#[derive(PartialEq)]
struct TextEdit {
    range: Range<usize>,
    replacement: String,
}

impl Classifier<'_> {
    /// Checks a script, and returns it with its database clients put into read-only mode.
    ///
    /// Returns `None` if the script needs no such edit.
    pub(super) fn check_script(&mut self, script: &str, stdin: &Stdin) -> Option<String> {
        let tree = parse_tree(script);
        if tree.is_none() {
            self.record_too_complex();
        }
        if tree
            .as_ref()
            .is_none_or(|tree| may_be_misparsed(tree.root_node(), script))
        {
            self.check_unknown_program(&[script.into()], &Stdin::Nothing);
        }
        let edits = self.nested(|classifier| {
            let mut walker = ScriptWalker {
                classifier,
                script,
                edits: Vec::new(),
                depth: 0,
                expanded_variables: Vec::new(),
                pending_inputs: HashMap::new(),
            };
            if let Some(tree) = &tree {
                walker.visit(tree.root_node(), stdin);
            }
            walker.edits
        });
        (!edits.is_empty()).then(|| apply_text_edits(script, edits))
    }
}

fn apply_text_edits(script: &str, mut edits: Vec<TextEdit>) -> String {
    // Going backwards keeps the offsets of the remaining edits valid.
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.range.start));
    // Each iteration of a loop adds the same edit.
    edits.dedup();
    let mut edited = script.to_owned();
    for edit in edits {
        edited.replace_range(edit.range, &edit.replacement);
    }
    edited
}

impl<'walk> ScriptWalker<'walk, '_> {
    fn text(&self, node: Node<'_>) -> &'walk str {
        node_text(node, self.script)
    }

    fn count_as_write(&mut self) {
        self.classifier.raise(ExecRisk::MayWrite);
    }

    fn visit(&mut self, node: Node<'_>, stdin: &Stdin) -> Stdin {
        if self.depth == MAX_DEPTH || self.classifier.command_count > MAX_COMMANDS {
            self.classifier.record_too_complex();
            return Stdin::Unknown;
        }
        self.depth += 1;
        let redirected = self.pending_inputs.remove(&node.id());
        let output = self.visit_by_kind(node, redirected.as_ref().unwrap_or(stdin));
        self.depth -= 1;
        output
    }

    fn visit_by_kind(&mut self, node: Node<'_>, stdin: &Stdin) -> Stdin {
        match node.kind() {
            "comment" => {}
            "command" => return self.visit_command(node, stdin),
            "pipeline" => return self.visit_pipeline(node, stdin),
            "redirected_statement" => return self.visit_redirected(node, stdin),
            "variable_assignment" => self.assign(node, false),
            "declaration_command" if self.text(node).starts_with("export ") => {
                self.visit_export(node)
            }
            "test_command" => self.visit_test(node),
            "for_statement" => self.visit_for_loop(node, stdin),
            kind => {
                if !CONTROL_FLOW_KINDS.contains(&kind) {
                    self.count_as_write();
                }
                for child in named_children(node) {
                    self.visit(child, stdin);
                }
            }
        }
        Stdin::Unknown
    }

    /// Counts a node that is not understood as a write, and checks the commands inside it.
    fn visit_unsupported(&mut self, node: Node<'_>) {
        self.count_as_write();
        self.visit(node, &Stdin::Nothing);
    }

    fn visit_pipeline(&mut self, node: Node<'_>, stdin: &Stdin) -> Stdin {
        let mut piped = stdin.clone();
        for stage in named_children(node) {
            piped = self.visit(stage, &piped);
        }
        piped
    }

    fn visit_export(&mut self, node: Node<'_>) {
        for child in named_children(node) {
            if child.kind() == "variable_assignment" {
                self.assign(child, true);
            } else {
                self.visit_unsupported(child);
            }
        }
    }

    /// `[ … ]` is read-only unless it may contain a command or a brace expansion.
    fn visit_test(&mut self, node: Node<'_>) {
        let without_variables = self.text(node).replace("${", "");
        if without_variables.contains(['`', '(', '{']) {
            self.count_as_write();
            for child in named_children(node) {
                self.visit_unsupported(child);
            }
        }
    }

    /// Checks the body once for each value of the loop's variable.
    fn visit_for_loop(&mut self, node: Node<'_>, stdin: &Stdin) {
        let name = node
            .child_by_field_name("variable")
            .map(|variable| self.text(variable));
        let mut values = Vec::new();
        for value in node.children_by_field_name("value", &mut node.walk()) {
            values.push(self.expand_word(value, Quoting::Unquoted));
        }
        if name.is_none_or(|name| self.affects_programs(name)) {
            self.count_as_write();
        }
        if values.is_empty() {
            self.count_as_write();
            values.push(UNKNOWN_WORD.into());
        }

        for value in values {
            self.classifier.command_count += 1;
            self.classifier
                .variables
                .insert(name.unwrap_or_default().into(), value);
            // One visit beyond the limit is needed, to record that the script is too complex.
            if self.classifier.command_count <= MAX_COMMANDS + 1
                && let Some(body) = node.child_by_field_name("body")
            {
                self.visit(body, stdin);
            }
        }
    }

    /// Whether assigning to the variable affects the shell or its programs, even without `export`.
    fn affects_programs(&self, name: &str) -> bool {
        matches!(name, "PATH" | "IFS" | "HOME" | "PS4")
            || self.classifier.environment.variables.contains_key(name)
    }

    fn assign(&mut self, assignment: Node<'_>, is_exported: bool) {
        let name = assignment
            .child_by_field_name("name")
            .map_or("", |name| self.text(name));
        let value = match assignment.child_by_field_name("value") {
            Some(value) => self.expand_word(value, Quoting::Quoted),
            None => String::new(),
        };
        if is_exported || self.affects_programs(name) {
            self.classifier.check_variable_change(name);
        }
        let is_array_element = name.contains('[');
        let appends = self.text(assignment).starts_with(&format!("{name}+"));
        if is_array_element || appends {
            self.count_as_write();
        }
        self.classifier.variables.insert(name.into(), value);
    }

    fn visit_redirected(&mut self, node: Node<'_>, stdin: &Stdin) -> Stdin {
        let body = node.child_by_field_name("body");
        for child in named_children(node) {
            if Some(child) == body {
                continue;
            }
            if let Some(input) = self.check_redirect(child)
                && let Some(body) = body
            {
                self.pending_inputs.insert(last_command(body).id(), input);
            }
        }
        body.map_or(Stdin::Unknown, |body| self.visit(body, stdin))
    }

    /// Checks a redirection. Returns what it puts on stdin, or `None` if it leaves stdin alone.
    fn check_redirect(&mut self, redirect: Node<'_>) -> Option<Stdin> {
        let mut operands = named_children(redirect);
        operands.retain(|child| child.kind() != "file_descriptor");
        let operator = redirect
            .children(&mut redirect.walk())
            .find(|child| !child.is_named())
            .map_or("", |operator| operator.kind());
        match (operator, operands.as_slice()) {
            ("<", [file]) => {
                let path = self.expand_word(*file, Quoting::Unquoted);
                // bash opens a network connection for these.
                if path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") {
                    self.count_as_write();
                }
                self.classifier
                    .check_file_reads(&[&path], ReadDepth::FileOnly);
                Some(Stdin::Inside(path))
            }
            ("<<<", [text]) => Some(Stdin::Text(self.expand_word(*text, Quoting::Quoted))),
            ("<<" | "<<-", [delimiter, body, _]) if body.kind() == "heredoc_body" => {
                let text = self.text(*body);
                let is_literal = self.text(*delimiter).contains(['\'', '"']);
                if !is_literal && text.contains(['$', '`']) {
                    self.visit_unsupported(*body);
                }
                Some(Stdin::Text(text.into()))
            }
            (">" | ">>" | "&>" | ">&", [file]) => {
                let target = self.text(*file);
                let is_device = ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&target);
                let joins_streams = operator == ">&" && ["1", "2"].contains(&target);
                if !is_device && !joins_streams {
                    self.visit_unsupported(*file);
                }
                None
            }
            // The grammar puts the words, and even the commands, that follow a redirection inside it.
            _ => {
                let text = self.text(redirect);
                self.classifier
                    .check_unknown_program(&[text.into()], &Stdin::Nothing);
                for operand in operands {
                    self.visit(operand, &Stdin::Unknown);
                }
                operator.starts_with('<').then_some(Stdin::Unknown)
            }
        }
    }

    fn visit_command(&mut self, node: Node<'_>, stdin: &Stdin) -> Stdin {
        let mut stdin = stdin.clone();
        let mut argv = Vec::new();
        // Where each word of `argv` is in the script.
        let mut word_ranges = Vec::new();
        self.expanded_variables.clear();
        for child in named_children(node) {
            if !argv.is_empty() && starts_new_line(child, self.script) {
                self.count_as_write();
                self.classifier.check_program(&argv, &stdin);
                argv.clear();
                word_ranges.clear();
            }
            match child.kind() {
                "variable_assignment" => self.assign(child, true),
                "file_redirect" | "herestring_redirect" => {
                    if let Some(input) = self.check_redirect(child) {
                        stdin = input;
                    }
                }
                _ => {
                    let word = self.expand_word(child, Quoting::Unquoted);
                    // The shell drops an unquoted variable that is empty.
                    if !word.is_empty() || self.text(child).contains(['"', '\'']) {
                        argv.push(word);
                        word_ranges.push(child.byte_range());
                    }
                }
            }
        }

        for edit in self.classifier.check_program(&argv, &stdin) {
            if let Some(range) = word_ranges.get(edit.index()) {
                self.add_text_edit(edit, range.clone());
            }
        }
        self.check_output(&argv, stdin)
    }

    /// Turns an edit of a command's argv into an edit of the script, given the word's position.
    fn add_text_edit(&mut self, edit: ArgvEdit, word_range: Range<usize>) {
        match edit {
            ArgvEdit::InsertAfter { words, .. } => self.edits.push(TextEdit {
                range: word_range.end..word_range.end,
                replacement: format!(" {}", quote(words)),
            }),
            // The new word would put the values of variables, maybe secrets, into the command line.
            ArgvEdit::Replace { .. } if !self.expanded_variables.is_empty() => {
                self.count_as_write()
            }
            ArgvEdit::Replace { word, .. } => self.edits.push(TextEdit {
                range: word_range,
                replacement: quote([word]),
            }),
        }
    }

    /// Returns what the current command prints, and checks the variables that it prints.
    fn check_output(&mut self, argv: &[String], stdin: Stdin) -> Stdin {
        let expanded_variables = std::mem::take(&mut self.expanded_variables);
        let argv: Vec<&str> = argv.iter().map(String::as_str).collect();
        match argv.as_slice() {
            ["echo" | "printf", arguments @ ..] => {
                for name in &expanded_variables {
                    self.classifier.check_printed_variable(name);
                }
                echo_output(arguments.join(" "))
            }
            ["cat"] => stdin,
            ["cat", file] => Stdin::Inside((*file).into()),
            _ => Stdin::Unknown,
        }
    }
}

/// Returns what `echo` or `printf` prints for this text.
///
/// Shells differ on options, `%` and backslashes, so those make the output unknown. The exception
/// is a psql command such as `\dt` or `\l`, whose backslash starts no escape sequence.
fn echo_output(text: String) -> Stdin {
    let is_verbatim = !text.contains(['\\', '%']) && !text.starts_with('-');
    let is_psql_command = text
        .strip_prefix('\\')
        .is_some_and(|rest| rest.starts_with(['d', 'l']) && !rest.contains('\\'));
    if is_verbatim || is_psql_command {
        Stdin::Text(text)
    } else {
        Stdin::Unknown
    }
}
