//! Expands the words of a script with the container's variables.
//!
//! A word whose value cannot be predicted exactly makes the script count as a write.

use std::ops::Range;

use tree_sitter::Node;

use super::ScriptWalker;
use crate::syntax::bash::named_children;

/// Takes the place of a word that only the shell can work out. As a path, it matches any other.
pub const UNKNOWN_WORD: &str = "/*";
/// What the values of all expanded variables may add up to. Each `A=$A$A` doubles one.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Whether the shell splits the value of a variable into several words.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// It does not: in double quotes, in an assignment, or in a here-string.
    Quoted,
    Unquoted,
}

impl ScriptWalker<'_, '_> {
    pub(super) fn expand_word(&mut self, node: Node<'_>, quoting: Quoting) -> String {
        let text = self.text(node);
        match node.kind() {
            "number" if named_children(node).is_empty() => text.into(),
            "word" => unescape(text, |_| true),
            "raw_string" => {
                let without_quotes = text.get(1..text.len().saturating_sub(1));
                without_quotes.unwrap_or_default().into()
            }
            "command_name" | "concatenation" => self.expand_concatenation(node, quoting),
            "string" => self.expand_double_quoted(node),
            "simple_expansion" | "expansion" => self.expand_variable(node, quoting),
            _ => {
                self.visit_unsupported(node);
                UNKNOWN_WORD.into()
            }
        }
    }

    fn expand_concatenation(&mut self, node: Node<'_>, quoting: Quoting) -> String {
        let text = self.text(node);
        let parts = named_children(node);
        // `{a,b}` and `{1..3}` turn one word into several.
        let has_brace = parts.iter().any(|part| self.text(*part) == "{");
        let has_brace_expansion = has_brace && (text.contains(',') || text.contains(".."));
        // An unnamed child would be missing from the result.
        let has_unnamed_child = node
            .children(&mut node.walk())
            .any(|child| !child.is_named());
        if has_brace_expansion || has_unnamed_child {
            self.count_as_write();
        }
        parts
            .into_iter()
            .map(|part| self.expand_word(part, quoting))
            .collect()
    }

    fn expand_double_quoted(&mut self, node: Node<'_>) -> String {
        let script = self.script;
        let literal = |range: Range<usize>| {
            unescape(script.get(range).unwrap_or_default(), |c| {
                "$`\"\\".contains(c)
            })
        };
        let mut word = String::new();
        let mut literal_start = node.start_byte() + 1;
        for part in named_children(node) {
            if part.kind() == "string_content" {
                continue;
            }
            // The grammar counts the blanks before an expansion as a part of it.
            let part_start = part.end_byte() - self.text(part).trim_start().len();
            word += &literal(literal_start..part_start);
            word += &self.expand_word(part, Quoting::Quoted);
            literal_start = part.end_byte();
        }
        word + &literal(literal_start..node.end_byte() - 1)
    }

    /// Expands `$?`, `$NAME`, `${NAME}` or `${NAME:-default}`. Any other form is unsupported.
    fn expand_variable(&mut self, node: Node<'_>, quoting: Quoting) -> String {
        let after_dollar = self.text(node).trim_start().trim_start_matches('$');
        let inside = after_dollar
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(after_dollar);
        if inside == "?" {
            return "0".into();
        }
        let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
        let is_plain_name = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain_name || default.contains(['$', '`', '(', '\'', '"', '\\']) {
            self.visit_unsupported(node);
            return UNKNOWN_WORD.into();
        }
        if self.classifier.expanded_bytes > MAX_EXPANDED_BYTES {
            self.classifier.record_too_complex();
            return UNKNOWN_WORD.into();
        }

        self.expanded_variables.push(name.into());
        let mut value = self.classifier.variable_value(name);
        if value.is_empty() {
            value = default.into();
        }
        self.classifier.expanded_bytes += value.len();
        if quoting == Quoting::Unquoted && value.contains(char::is_whitespace) {
            self.count_as_write();
        }
        value
    }
}

/// Removes line continuations, and the backslash before each character that `is_escapable` accepts.
fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut unescaped = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' {
            unescaped.push(c);
            continue;
        }
        match chars.next_if(|next| *next == '\n' || is_escapable(*next)) {
            Some('\n') => {}
            Some(escaped) => unescaped.push(escaped),
            None => unescaped.push('\\'),
        }
    }
    unescaped
}
