//! Words as the shell would expand them, as far as the line itself tells.

use tree_sitter::Node;

use super::{Scope, children, source};
use crate::syntax::Input;

/// How a part that only the shell can work out begins.
pub const OPAQUE: &str = "/$";
const MAX_WORD_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;

/// A variable without quotes gives several words, as in `$COMPOSE up`.
pub fn split(node: Node<'_>, text: &str, scope: &Scope) -> Vec<String> {
    let word = joined(node, text, scope);
    match source(node, text).starts_with('$') && !source(node, text).starts_with("$'") {
        true => word.split_whitespace().map(String::from).collect(),
        false => vec![word],
    }
}

pub fn joined(node: Node<'_>, text: &str, scope: &Scope) -> String {
    let word = expand(node, text, scope, 0);
    match word
        .strip_prefix("~/")
        .filter(|_| source(node, text).starts_with('~'))
    {
        Some(rest) => format!("{}/{rest}", variable("HOME", scope)),
        None => word,
    }
}

fn expand(node: Node<'_>, text: &str, scope: &Scope, depth: usize) -> String {
    let (typed, inner) = (source(node, text), |part| {
        expand(part, text, scope, depth + 1)
    });
    let unquoted =
        |quoted: &str| shell_words::split(quoted).map_or(quoted.into(), |words| words.concat());
    let all = |parts: Vec<Node<'_>>, gap: &str| {
        let mut whole = String::new();
        for part in parts {
            if whole.len() < MAX_WORD_BYTES {
                whole += &(expand(part, text, scope, depth + 1) + gap);
            }
        }
        whole
    };
    match node.kind() {
        _ if depth > MAX_DEPTH => format!("{OPAQUE}word"),
        "command_name" | "concatenation" => all(node.children(&mut node.walk()).collect(), ""),
        "array" => all(children(node), " "),
        "string" => {
            let (mut whole, mut at) = (String::new(), node.start_byte() + 1);
            let between =
                |from, to| unquoted(&format!("\"{}\"", text.get(from..to).unwrap_or_default()));
            for part in children(node)
                .into_iter()
                .filter(|it| it.kind() != "string_content")
            {
                // The grammar may count the blanks before an expansion as a part of it.
                let start = part.end_byte() - source(part, text).trim_start().len();
                if whole.len() < MAX_WORD_BYTES {
                    whole += &(between(at, start) + &inner(part));
                }
                at = part.end_byte();
            }
            whole + &between(at, node.end_byte().saturating_sub(1))
        }
        "ansi_c_string" => unquoted(typed.trim_start_matches('$')).replace("\\n", "\n"),
        "simple_expansion" | "expansion" => {
            let inside = typed
                .trim()
                .trim_start_matches(['$', '{'])
                .trim_end_matches('}');
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, it)| (name, Some(it)));
            match default.filter(|it| {
                !scope.variables.contains_key(name) && name != "PWD" && !it.contains('$')
            }) {
                Some(default) => unquoted(default),
                None => variable(name.trim_end_matches("[@]"), scope),
            }
        }
        "command_substitution" => {
            let inside = typed
                .trim()
                .trim_start_matches(['$', '(', '`'])
                .trim_end_matches([')', '`']);
            match Vec::from_iter(inside.split_whitespace())[..] {
                ["pwd"] => variable("PWD", scope),
                ["which", program] | ["command", "-v", program] => program.into(),
                _ => format!("{OPAQUE}output"),
            }
        }
        "process_substitution" | "arithmetic_expansion" => format!("{OPAQUE}output"),
        _ => unquoted(typed),
    }
}

fn variable(name: &str, scope: &Scope) -> String {
    match scope.variables.get(name) {
        Some(value) => value.clone(),
        None if name == "PWD" => scope.cwd.to_string_lossy().into(),
        None => format!("{OPAQUE}{name}"),
    }
}

/// What a redirection puts on stdin, if anything.
pub fn input(redirect: Node<'_>, text: &str, scope: &Scope) -> Option<Input> {
    let (typed, parts) = (source(redirect, text), children(redirect));
    match redirect.kind() {
        "heredoc_redirect" => {
            let body = parts.iter().find(|it| it.kind() == "heredoc_body");
            Some(Input::Text(body.map_or("", |it| source(*it, text)).into()))
        }
        "herestring_redirect" => Some(Input::Text(joined(*parts.last()?, text, scope))),
        "file_redirect" if typed.starts_with('<') && typed.ends_with("/dev/null") => {
            Some(Input::Text(String::new()))
        }
        "file_redirect" if typed.starts_with('<') => Some(Input::Live),
        _ => None,
    }
}

/// The command's own words that the grammar puts within a redirection, after its file.
pub fn strays(redirect: Node<'_>) -> Vec<Node<'_>> {
    let (field, own) = match redirect.kind() {
        "heredoc_redirect" => ("argument", 0),
        _ => ("destination", 1),
    };
    redirect
        .children_by_field_name(field, &mut redirect.walk())
        .skip(own)
        .collect()
}

/// Whether the grammar has dropped the command's word `-` before a redirection, or put it within that.
pub fn hides_dash(redirect: Node<'_>, text: &str) -> bool {
    let before = text.get(..redirect.start_byte()).unwrap_or_default();
    let is_dropped = before.trim_end().ends_with('-')
        && redirect
            .prev_sibling()
            .and_then(|sibling| before.get(sibling.end_byte()..))
            .is_some_and(|gap| gap.trim() == "-");
    is_dropped || source(redirect, text).starts_with("- ")
}
