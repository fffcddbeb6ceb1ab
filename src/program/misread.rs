//! The grammar is made for editors, and ends some words, commands and here-documents where no shell does.
//! A tree proves that a script only looks only if it accounts for each character as a shell would.

use tree_sitter::Node;

/// A line break between two parts of one of these would end the command.
const WITHIN_A_LINE: [&str; 11] = [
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
const ONE_WORD: [&str; 3] = ["concatenation", "variable_assignment", "simple_expansion"];
const WORD_ENDS: &str = " \t\n;&|<>()";

/// Whether a shell might read `text` otherwise than its tree says.
pub fn may_be_misread(root: Node<'_>, text: &str) -> bool {
    let before = text.get(..root.start_byte()).unwrap_or_default();
    if root.has_error() || !is_blank(before) || has_false_word_end(text) {
        return true;
    }
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let parts: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
        let is_right = match node.kind() {
            // These are judged by their text.
            "string" | "expansion" | "heredoc_body" => continue,
            "word" | "number" | "regex" | "extglob_pattern" => is_one_word(source(node, text)),
            "comment" => starts_a_word(node, text),
            "heredoc_redirect" => ends_at_its_delimiter(&parts, text),
            "test_command" if holds_an_operator(node, text) => false,
            _ => has_right_gaps(node, &parts, text),
        };
        if !is_right {
            return true;
        }
        pending.extend(parts);
    }
    false
}

fn source<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn is_blank(gap: &str) -> bool {
    gap.replace("\\\n", "").chars().all(|c| " \t\n".contains(c))
}

/// The grammar ends a word at a continued line and at a few control characters.
fn has_false_word_end(text: &str) -> bool {
    let lines = text.split("\\\n");
    let mut pairs = lines.clone().zip(lines.skip(1));
    text.contains(['\r', '\u{b}', '\u{c}'])
        || pairs.any(|(before, after)| !before.ends_with(' ') && !after.starts_with(' '))
}

fn is_one_word(word: &str) -> bool {
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        if character == '\\' {
            if characters.next().is_none() {
                return false;
            }
        } else if WORD_ENDS.contains(character) || "'\"`".contains(character) {
            return false;
        }
    }
    true
}

fn starts_a_word(node: Node<'_>, text: &str) -> bool {
    let before = text.get(..node.start_byte()).unwrap_or_default();
    before
        .chars()
        .next_back()
        .is_none_or(|last| WORD_ENDS.contains(last))
}

/// What lies between the parts of a node must be blanks, and those must part words and commands as the tree does.
fn has_right_gaps(node: Node<'_>, parts: &[Node<'_>], text: &str) -> bool {
    let Some(last) = parts.last() else {
        return true;
    };
    let gap = |from: usize, to: usize| text.get(from..to).unwrap_or_default();
    let is_right = |left: &Node<'_>, right: &Node<'_>| {
        let between = gap(left.end_byte(), right.start_byte());
        if ONE_WORD.contains(&node.kind()) {
            return between.is_empty();
        }
        if between.is_empty() {
            let is_word_end = |c| WORD_ENDS.contains(c);
            return source(*left, text).ends_with(is_word_end)
                || source(*right, text).starts_with(is_word_end)
                || left.kind() == "file_descriptor";
        }
        let breaks_line = between.replace("\\\n", "").contains('\n');
        is_blank(between) && !(breaks_line && WITHIN_A_LINE.contains(&node.kind()))
    };
    let mut pairs = parts.iter().zip(parts.iter().skip(1));
    is_blank(gap(last.end_byte(), node.end_byte()))
        && pairs.all(|(left, right)| is_right(left, right))
}

/// Within `[ … ]`, a shell takes `>` for a redirection and `||` for the start of another command.
fn holds_an_operator(test: Node<'_>, text: &str) -> bool {
    let is_double = source(test, text).starts_with("[[");
    let mut pending = vec![test];
    while let Some(node) = pending.pop() {
        let is_logical = matches!(node.kind(), "&&" | "||");
        if !node.is_named()
            && node.kind().contains(['<', '>', '|', '&', ';'])
            && !(is_double && is_logical)
        {
            return true;
        }
        pending.extend(node.children(&mut node.walk()));
    }
    false
}

/// The grammar also ends a here-document at an indented line, and at one that only begins with the delimiter.
fn ends_at_its_delimiter(parts: &[Node<'_>], text: &str) -> bool {
    let part = |kind: &str| parts.iter().find(|part| part.kind() == kind);
    let (Some(start), Some(end)) = (part("heredoc_start"), part("heredoc_end")) else {
        return false;
    };
    let written = source(*start, text);
    let Ok([delimiter]) = <[String; 1]>::try_from(shell_words::split(written).unwrap_or_default())
    else {
        return false;
    };
    let rest = text.get(end.end_byte()..).unwrap_or_default();
    let document = text
        .get(start.end_byte()..end.end_byte())
        .unwrap_or_default();
    let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
    let mut lines = document.split('\n').skip(1);
    let has_delimiter = lines.any(|line| line.trim_start_matches(indent) == delimiter);
    has_delimiter
        && lines.next().is_none()
        && !written.contains(|c| WORD_ENDS.contains(c))
        && !document.contains("\\\n")
        && (rest.is_empty() || rest.starts_with('\n'))
}
