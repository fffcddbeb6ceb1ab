//! Parses a bash script with tree-sitter, and helps to navigate the tree.
//!
//! The grammar's scanner is C code that misreads some input, and hangs or crashes on other input.
//! [`parse_tree`] guards against those faults.

use tree_sitter::{Node, Parser, Tree};

/// The parser gets its text in chunks of this size, so that its work can be counted.
const CHUNK_BYTES: usize = 256;
/// The scanner rereads some texts for each token, such as a long line of a here-document.
/// It may read a script this many times, plus [`EXTRA_READ_BYTES`].
const MAX_PASSES: usize = 8;
const EXTRA_READ_BYTES: usize = 8 << 20;

/// Returns `None` if parsing takes too much work. A script with a syntax error still has a tree.
pub fn parse_tree(script: &str) -> Option<Tree> {
    let script = sanitize_for_scanner(script);
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;

    let read_budget = script.len() * MAX_PASSES + EXTRA_READ_BYTES;
    let mut bytes_read = 0;
    let mut read_chunk = |offset: usize, _| {
        if bytes_read > read_budget {
            return "";
        }
        let rest = script.get(offset..).unwrap_or_default();
        // The parser crashes if the text ends while it looks for the rest of a character.
        let chunk = rest
            .get(..rest.floor_char_boundary(CHUNK_BYTES))
            .unwrap_or(rest);
        bytes_read += chunk.len();
        chunk
    };
    let tree = parser.parse_with_options(&mut read_chunk, None, None);
    if bytes_read > read_budget {
        return None;
    }
    tree
}

/// Replaces what the scanner gets wrong with slashes, which are ordinary characters of a word.
///
/// All byte offsets stay the same, so the tree also describes the original script.
fn sanitize_for_scanner(script: &str) -> String {
    let mut sanitized = String::with_capacity(script.len());
    let mut chars = script.chars().peekable();
    let mut is_in_brace_range = false;
    while let Some(c) = chars.next() {
        let next = chars.peek().copied().unwrap_or('\n');
        match c {
            '\\' if next == '\\' => {
                chars.next();
                sanitized.push_str("\\\\");
            }
            // The scanner would take an escaped blank for the end of a word.
            '\\' if next == ' ' || next == '\t' => {
                chars.next();
                sanitized.push_str("//");
            }
            // The scanner would join a line such as `\rm a` to the line before.
            '\\' if next.is_ascii_alphanumeric() && sanitized.ends_with('\n') => {
                sanitized.push('/')
            }
            // Where a range such as `{1..3}` could continue, the scanner passes any character to
            // C's `isdigit`, which may crash on one that is not ASCII.
            _ if is_in_brace_range && !c.is_ascii() => {
                sanitized.push_str(&"/".repeat(c.len_utf8()))
            }
            _ => sanitized.push(c),
        }
        is_in_brace_range = c == '{' || (is_in_brace_range && matches!(c, '0'..='9' | '.'));
    }
    sanitized
}

pub fn node_text<'a>(node: Node<'_>, script: &'a str) -> &'a str {
    script.get(node.byte_range()).unwrap_or_default()
}

/// Returns the node's children, without operators, keywords and other punctuation.
pub fn named_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// Returns the command that a redirection after `node` belongs to.
pub fn last_command(mut node: Node<'_>) -> Node<'_> {
    while matches!(node.kind(), "list" | "pipeline" | "negated_command")
        && let Some(last) = named_children(node).pop()
    {
        node = last;
    }
    node
}

/// Whether a child of a command node starts a new line, and so is really another command.
///
/// After a pipeline of three commands, the grammar may join two lines into one command.
pub fn starts_new_line(child: Node<'_>, script: &str) -> bool {
    let before = script.get(..child.start_byte()).unwrap_or_default();
    let earlier_lines = before.trim_end_matches([' ', '\t']).strip_suffix('\n');
    earlier_lines.is_some_and(|lines| !lines.ends_with('\\'))
}
