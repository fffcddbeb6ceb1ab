//! Detects scripts that the bash grammar parses differently from a real shell.
//!
//! The grammar is made for editors, and ends some words, commands and here-documents where no shell
//! does. A tree can prove that a script is read-only only if it accounts for every character the
//! way a shell would.

use tree_sitter::Node;

use crate::syntax::bash::node_text;

/// In these kinds of node, a line break between two children would end the command.
const SINGLE_LINE_KINDS: [&str; 11] = [
    "command",
    "declaration_command",
    "negated_command",
    "redirected_statement",
    "file_redirect",
    "herestring_redirect",
    "variable_assignments",
    "test_command",
    "unary_expression",
    "binary_expression",
    "ternary_expression",
];
/// In these kinds of node, any gap between two children would end the word.
const SINGLE_WORD_KINDS: [&str; 3] = ["concatenation", "variable_assignment", "simple_expansion"];
const LINE_CONTINUATION: &str = "\\\n";

/// Whether a shell might parse `script` differently from the tree at `root`.
pub fn may_be_misparsed(root: Node<'_>, script: &str) -> bool {
    let before_root = script.get(..root.start_byte()).unwrap_or_default();
    if root.has_error() || !is_blank(before_root) || has_false_word_end(script) {
        return true;
    }
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
        let agrees_with_shell = match node.kind() {
            // The classifier reads these from their text, not from their children.
            "string" | "expansion" | "heredoc_body" => continue,
            "word" | "number" | "regex" | "extglob_pattern" => is_one_word(node_text(node, script)),
            "comment" => is_at_word_start(node, script),
            "heredoc_redirect" => heredoc_ends_at_delimiter(&children, script),
            "test_command" if contains_shell_operator(node, script) => false,
            _ => has_valid_gaps(node, &children, script),
        };
        if !agrees_with_shell {
            return true;
        }
        pending.extend(children);
    }
    false
}

/// Whether the character ends a word unless it is quoted.
fn is_metacharacter(c: char) -> bool {
    " \t\n;&|<>()".contains(c)
}

fn is_blank(text: &str) -> bool {
    text.replace(LINE_CONTINUATION, "")
        .chars()
        .all(|c| " \t\n".contains(c))
}

/// The grammar ends a word at a line continuation and at a few control characters. A shell does not.
fn has_false_word_end(script: &str) -> bool {
    let lines = script.split(LINE_CONTINUATION);
    let mut continued_lines = lines.clone().zip(lines.skip(1));
    script.contains(['\r', '\u{b}', '\u{c}'])
        || continued_lines.any(|(before, after)| !before.ends_with(' ') && !after.starts_with(' '))
}

/// Whether a shell would read the text as one word without quotes.
fn is_one_word(text: &str) -> bool {
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c == '\\' {
            if chars.next().is_none() {
                return false;
            }
        } else if is_metacharacter(c) || "'\"`".contains(c) {
            return false;
        }
    }
    true
}

/// A `#` starts a comment only at the start of a word.
fn is_at_word_start(node: Node<'_>, script: &str) -> bool {
    let before = script.get(..node.start_byte()).unwrap_or_default();
    before.chars().next_back().is_none_or(is_metacharacter)
}

/// Whether the text between a node's children is blank, and separates words and commands exactly
/// where the tree does.
fn has_valid_gaps(node: Node<'_>, children: &[Node<'_>], script: &str) -> bool {
    let Some(last) = children.last() else {
        return true;
    };
    let trailing = script
        .get(last.end_byte()..node.end_byte())
        .unwrap_or_default();
    let mut neighbours = children.iter().zip(children.iter().skip(1));
    is_blank(trailing) && neighbours.all(|(left, right)| is_valid_gap(node, *left, *right, script))
}

fn is_valid_gap(parent: Node<'_>, left: Node<'_>, right: Node<'_>, script: &str) -> bool {
    let gap = script
        .get(left.end_byte()..right.start_byte())
        .unwrap_or_default();
    if SINGLE_WORD_KINDS.contains(&parent.kind()) {
        return gap.is_empty();
    }
    if gap.is_empty() {
        return node_text(left, script).ends_with(is_metacharacter)
            || node_text(right, script).starts_with(is_metacharacter)
            || left.kind() == "file_descriptor";
    }
    let has_line_break = gap.replace(LINE_CONTINUATION, "").contains('\n');
    let ends_command_early = has_line_break && SINGLE_LINE_KINDS.contains(&parent.kind());
    is_blank(gap) && !ends_command_early
}

/// Inside `[ … ]`, a shell takes `>` for a redirection and `||` for the start of another command.
/// Only `&&` and `||` inside `[[ … ]]` are accepted.
fn contains_shell_operator(test: Node<'_>, script: &str) -> bool {
    let has_double_brackets = node_text(test, script).starts_with("[[");
    let mut pending = vec![test];
    while let Some(node) = pending.pop() {
        let is_operator = !node.is_named() && node.kind().contains(['<', '>', '|', '&', ';']);
        let is_accepted = has_double_brackets && matches!(node.kind(), "&&" | "||");
        if is_operator && !is_accepted {
            return true;
        }
        pending.extend(node.children(&mut node.walk()));
    }
    false
}

/// Whether a here-document ends at the first line that is exactly its delimiter.
///
/// The grammar also ends one at an indented delimiter, and at a line that only starts with it.
fn heredoc_ends_at_delimiter(children: &[Node<'_>], script: &str) -> bool {
    let child = |kind: &str| children.iter().find(|child| child.kind() == kind);
    let (Some(start), Some(end)) = (child("heredoc_start"), child("heredoc_end")) else {
        return false;
    };
    let quoted_delimiter = node_text(*start, script);
    let delimiter_words = shell_words::split(quoted_delimiter).unwrap_or_default();
    let [delimiter] = delimiter_words.as_slice() else {
        return false;
    };

    let document = script
        .get(start.end_byte()..end.end_byte())
        .unwrap_or_default();
    let allowed_indent: &[char] = if child("<<-").is_some() { &['\t'] } else { &[] };
    let mut lines = document.split('\n').skip(1);
    let has_delimiter = lines.any(|line| line.trim_start_matches(allowed_indent) == delimiter);
    let ends_at_first_delimiter = has_delimiter && lines.next().is_none();

    let after = script.get(end.end_byte()..).unwrap_or_default();
    ends_at_first_delimiter
        && !quoted_delimiter.contains(is_metacharacter)
        && !document.contains(LINE_CONTINUATION)
        && (after.is_empty() || after.starts_with('\n'))
}
