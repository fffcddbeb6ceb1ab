//! Expands words and redirections as the shell would, as far as the line itself allows.

use tree_sitter::Node;

use super::Scope;
use super::tree::{named_children, node_text};
use crate::syntax::Input;

/// The prefix of a placeholder for a part of a word that only the shell can work out.
pub const UNKNOWN_PART: &str = "/$";
/// A word stops growing once it has this size.
const MAX_WORD_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;

/// Expands a word into arguments. An unquoted variable may give several, as in `$COMPOSE up`.
pub fn expand_to_fields(node: Node<'_>, script: &str, scope: &Scope) -> Vec<String> {
    let word = expand_word(node, script, scope);
    let typed = node_text(node, script);
    if typed.starts_with('$') && !typed.starts_with("$'") {
        word.split_whitespace().map(String::from).collect()
    } else {
        vec![word]
    }
}

/// Expands a word, including a leading `~/`, without splitting it.
pub fn expand_word(node: Node<'_>, script: &str, scope: &Scope) -> String {
    let word = expand(node, script, scope, 0);
    if node_text(node, script).starts_with('~')
        && let Some(rest) = word.strip_prefix("~/")
    {
        return format!("{}/{rest}", variable_value("HOME", scope));
    }
    word
}

fn expand(node: Node<'_>, script: &str, scope: &Scope, depth: usize) -> String {
    if depth > MAX_DEPTH {
        return format!("{UNKNOWN_PART}word");
    }
    let typed = node_text(node, script);
    let expand_all = |parts: Vec<Node<'_>>, terminator: &str| {
        let mut expanded = String::new();
        for part in parts {
            if expanded.len() < MAX_WORD_BYTES {
                expanded += &expand(part, script, scope, depth + 1);
                expanded += terminator;
            }
        }
        expanded
    };
    match node.kind() {
        "command_name" | "concatenation" => {
            expand_all(node.children(&mut node.walk()).collect(), "")
        }
        "array" => expand_all(named_children(node), " "),
        "string" => expand_double_quoted(node, script, scope, depth),
        "ansi_c_string" => unquote(typed.trim_start_matches('$')).replace("\\n", "\n"),
        "simple_expansion" | "expansion" => expand_variable(typed, scope),
        "command_substitution" => expand_command_substitution(typed, scope),
        "process_substitution" | "arithmetic_expansion" => format!("{UNKNOWN_PART}output"),
        _ => unquote(typed),
    }
}

fn expand_double_quoted(node: Node<'_>, script: &str, scope: &Scope, depth: usize) -> String {
    let literal = |start: usize, end: usize| {
        let text = script.get(start..end).unwrap_or_default();
        unquote(&format!("\"{text}\""))
    };
    let mut expanded = String::new();
    let mut literal_start = node.start_byte() + 1;
    for part in named_children(node) {
        if part.kind() == "string_content" {
            continue;
        }
        // The grammar may count the blanks before an expansion as a part of it.
        let part_start = part.end_byte() - node_text(part, script).trim_start().len();
        if expanded.len() < MAX_WORD_BYTES {
            expanded += &literal(literal_start, part_start);
            expanded += &expand(part, script, scope, depth + 1);
        }
        literal_start = part.end_byte();
    }
    expanded + &literal(literal_start, node.end_byte().saturating_sub(1))
}

/// Expands `$NAME`, `${NAME}`, `${NAME[@]}` or `${NAME:-default}`.
fn expand_variable(typed: &str, scope: &Scope) -> String {
    let inside = typed
        .trim()
        .trim_start_matches(['$', '{'])
        .trim_end_matches('}');
    let name = match inside.split_once(":-") {
        Some((name, default)) => {
            let is_set = scope.variables.contains_key(name) || name == "PWD";
            if !is_set && !default.contains('$') {
                return unquote(default);
            }
            name
        }
        None => inside,
    };
    variable_value(name.trim_end_matches("[@]"), scope)
}

/// Expands `$(pwd)` and `$(which PROGRAM)`. Any other command's output is unknown.
fn expand_command_substitution(typed: &str, scope: &Scope) -> String {
    let inside = typed
        .trim()
        .trim_start_matches(['$', '(', '`'])
        .trim_end_matches([')', '`']);
    let argv: Vec<&str> = inside.split_whitespace().collect();
    match *argv.as_slice() {
        ["pwd"] => variable_value("PWD", scope),
        ["which", program] | ["command", "-v", program] => program.into(),
        _ => format!("{UNKNOWN_PART}output"),
    }
}

/// Removes quotes and backslashes. Text with an unclosed quote is returned as it is.
fn unquote(text: &str) -> String {
    match shell_words::split(text) {
        Ok(words) => words.concat(),
        Err(_) => text.into(),
    }
}

fn variable_value(name: &str, scope: &Scope) -> String {
    match scope.variables.get(name) {
        Some(value) => value.clone(),
        None if name == "PWD" => scope.cwd.to_string_lossy().into(),
        None => format!("{UNKNOWN_PART}{name}"),
    }
}

/// Returns what a redirection puts on stdin, or `None` if it leaves stdin alone.
pub fn redirect_input(redirect: Node<'_>, script: &str, scope: &Scope) -> Option<Input> {
    let typed = node_text(redirect, script);
    let children = named_children(redirect);
    match redirect.kind() {
        "heredoc_redirect" => {
            let body = children.iter().find(|child| child.kind() == "heredoc_body");
            let text = body.map_or("", |body| node_text(*body, script));
            Some(Input::Text(text.into()))
        }
        "herestring_redirect" => Some(Input::Text(expand_word(*children.last()?, script, scope))),
        "file_redirect" if typed.starts_with('<') && typed.ends_with("/dev/null") => {
            Some(Input::Text(String::new()))
        }
        "file_redirect" if typed.starts_with('<') => Some(Input::OpenStdin),
        _ => None,
    }
}

/// Returns the command's arguments that the grammar puts inside a redirection, like `b` in `ls >a b`.
pub fn arguments_in_redirect(redirect: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = redirect.walk();
    if redirect.kind() == "heredoc_redirect" {
        return redirect
            .children_by_field_name("argument", &mut cursor)
            .collect();
    }
    // Only the first destination is the redirection's file.
    redirect
        .children_by_field_name("destination", &mut cursor)
        .skip(1)
        .collect()
}

/// Whether the grammar has dropped an argument `-` before this redirection, or made it a part of it.
pub fn hides_dash_argument(redirect: Node<'_>, script: &str) -> bool {
    let before = script.get(..redirect.start_byte()).unwrap_or_default();
    let is_dropped = before.trim_end().ends_with('-')
        && redirect
            .prev_sibling()
            .and_then(|sibling| before.get(sibling.end_byte()..))
            .is_some_and(|gap| gap.trim() == "-");
    is_dropped || node_text(redirect, script).starts_with("- ")
}
