//! A shell script, parsed with bash's grammar and judged by its parts. A kind of node that is not
//! listed here counts as a change, and is still searched for commands that destroy.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use super::misread::may_be_misread;
use super::{Edit, Examiner, ExecRisk, MAX_COMMANDS, MAX_EXPANDED_BYTES, Stdin};
use crate::syntax::bash::{begins_a_line, children, last_command, parse_tree};
use crate::syntax::quote;

/// Their children run in turn, and do nothing more.
const SEQUENCES: [&str; 10] = [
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
/// Stands for a word that only the shell can work out. As a path, it may be anywhere.
const OPAQUE: &str = "/*";

struct Walker<'a, 'b, 'c> {
    examiner: &'a mut Examiner<'b>,
    text: &'c str,
    changes: Vec<(Range<usize>, String)>,
    depth: usize,
    /// The variables in the words of the command at hand.
    expanded: Vec<String>,
    /// Redirected input, by the ID of its command's node. The grammar puts it around a whole pipeline or list.
    inputs: HashMap<usize, Stdin>,
}

impl Examiner<'_> {
    /// Returns the script as it must be to hold its calls, if any needs that.
    pub(super) fn script(&mut self, text: &str, feed: &Stdin) -> Option<String> {
        let tree = parse_tree(text);
        if tree.is_none() {
            self.give_up();
        }
        if tree
            .as_ref()
            .is_none_or(|tree| may_be_misread(tree.root_node(), text))
        {
            self.unknown(&[text.into()], &Stdin::Nothing);
        }
        let mut changes = self.nested(|examiner| {
            let mut walker = Walker {
                examiner,
                text,
                changes: Vec::new(),
                depth: 0,
                expanded: Vec::new(),
                inputs: HashMap::new(),
            };
            walker.walk(tree.as_ref()?.root_node(), feed);
            Some(walker.changes)
        })?;
        changes.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        changes.dedup();
        let mut held = text.to_owned();
        for (range, new) in &changes {
            held.replace_range(range.clone(), new);
        }
        (!changes.is_empty()).then_some(held)
    }
}

impl<'c> Walker<'_, '_, 'c> {
    fn source(&self, node: Node<'_>) -> &'c str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Returns what the node prints, as far as that is known.
    fn walk(&mut self, node: Node<'_>, feed: &Stdin) -> Stdin {
        if self.depth == MAX_DEPTH || self.examiner.commands > MAX_COMMANDS {
            self.examiner.give_up();
            return Stdin::Unknown;
        }
        self.depth += 1;
        let redirected = self.inputs.remove(&node.id());
        let printed = self.statement(node, redirected.as_ref().unwrap_or(feed));
        self.depth -= 1;
        printed
    }

    fn statement(&mut self, node: Node<'_>, feed: &Stdin) -> Stdin {
        let parts = children(node);
        match node.kind() {
            "comment" => {}
            "command" => return self.command(node, feed),
            "pipeline" => {
                return (parts.iter()).fold(feed.clone(), |feed, part| self.walk(*part, &feed));
            }
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let redirects = parts.iter().filter(|part| Some(**part) != body);
                for redirect in redirects {
                    if let (Some(input), Some(body)) = (self.redirect(*redirect), body) {
                        self.inputs.insert(last_command(body).id(), input);
                    }
                }
                return body.map_or(Stdin::Unknown, |body| self.walk(body, feed));
            }
            "variable_assignment" => self.assign(node, false),
            "declaration_command" if self.source(node).starts_with("export ") => {
                for part in parts {
                    if part.kind() == "variable_assignment" {
                        self.assign(part, true);
                    } else {
                        self.search(part);
                    }
                }
            }
            "test_command" => {
                let test = self.source(node).replace("${", "");
                if test.contains(['`', '(', '{']) {
                    parts.into_iter().for_each(|part| self.search(part));
                    self.require(false);
                }
            }
            "for_statement" => self.each_turn(node, feed),
            kind => {
                self.require(SEQUENCES.contains(&kind));
                parts
                    .into_iter()
                    .for_each(|part| drop(self.walk(part, feed)));
            }
        }
        Stdin::Unknown
    }

    /// Counts a part that is not understood as a change, and judges the commands within it.
    fn search(&mut self, node: Node<'_>) {
        self.require(false);
        self.walk(node, &Stdin::Nothing);
    }

    fn require(&mut self, is_understood: bool) {
        if !is_understood {
            self.examiner.raise(ExecRisk::MayWrite);
        }
    }

    fn each_turn(&mut self, node: Node<'_>, feed: &Stdin) {
        let name = node
            .child_by_field_name("variable")
            .map(|it| self.source(it));
        let values = Vec::from_iter(node.children_by_field_name("value", &mut node.walk()));
        let mut values = Vec::from_iter(values.into_iter().map(|it| self.word(it, false)));
        self.require(!values.is_empty() && name.is_some_and(|it| !self.is_special(it)));
        values.extend(values.is_empty().then(|| OPAQUE.into()));
        for value in values {
            self.examiner.commands += 1;
            (self.examiner.variables).insert(name.unwrap_or_default().into(), value);
            if let Some(body) = node
                .child_by_field_name("body")
                .filter(|_| self.examiner.commands <= MAX_COMMANDS + 1)
            {
                self.walk(body, feed);
            }
        }
    }

    /// Programs or the shell itself act on it, even if it is not exported anew.
    fn is_special(&self, name: &str) -> bool {
        matches!(name, "PATH" | "IFS" | "HOME" | "PS4")
            || self.examiner.interior.variables.contains_key(name)
    }

    fn assign(&mut self, node: Node<'_>, is_exported: bool) {
        let name = node
            .child_by_field_name("name")
            .map_or("", |it| self.source(it));
        let value = node
            .child_by_field_name("value")
            .map(|it| self.word(it, true));
        if is_exported || self.is_special(name) {
            self.examiner.set_for_one(name);
        }
        self.require(!name.contains('[') && !self.source(node).starts_with(&format!("{name}+")));
        (self.examiner.variables).insert(name.into(), value.unwrap_or_default());
    }

    /// Returns what it puts on stdin, if anything.
    fn redirect(&mut self, node: Node<'_>) -> Option<Stdin> {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "file_descriptor");
        let operator = node.children(&mut node.walk()).find(|it| !it.is_named());
        match (operator.map_or("", |it| it.kind()), parts.as_slice()) {
            ("<", [file]) => {
                let path = self.word(*file, false);
                self.require(!path.starts_with("/dev/tcp") && !path.starts_with("/dev/udp"));
                self.examiner.reads(&[&path], false);
                Some(Stdin::Inside(path))
            }
            ("<<<", [text]) => Some(Stdin::Text(self.word(*text, true))),
            ("<<" | "<<-", [start, body, _]) if body.kind() == "heredoc_body" => {
                let (text, is_literal) = (
                    self.source(*body),
                    self.source(*start).contains(['\'', '"']),
                );
                if !is_literal && text.contains(['$', '`']) {
                    self.search(*body);
                }
                Some(Stdin::Text(text.into()))
            }
            (">" | ">>" | "&>" | ">&", [file]) => {
                let is_harmless =
                    ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&self.source(*file));
                let joins_streams = operator.is_some_and(|operator| operator.kind() == ">&")
                    && ["1", "2"].contains(&self.source(*file));
                if !is_harmless && !joins_streams {
                    self.search(*file);
                }
                None
            }
            // The grammar puts here the words, and even the commands, that follow a redirection.
            (operator, _) => {
                self.examiner
                    .unknown(&[self.source(node).into()], &Stdin::Nothing);
                parts
                    .into_iter()
                    .for_each(|part| drop(self.walk(part, &Stdin::Unknown)));
                operator.starts_with('<').then_some(Stdin::Unknown)
            }
        }
    }

    fn command(&mut self, node: Node<'_>, feed: &Stdin) -> Stdin {
        let (mut feed, mut words, mut places) = (feed.clone(), Vec::new(), Vec::new());
        self.expanded.clear();
        for part in children(node) {
            if !words.is_empty() && begins_a_line(part, self.text) {
                self.require(false);
                self.examiner.program(&std::mem::take(&mut words), &feed);
                places.clear();
            }
            match part.kind() {
                "variable_assignment" => self.assign(part, true),
                "file_redirect" | "herestring_redirect" => {
                    feed = self.redirect(part).unwrap_or(feed)
                }
                _ => {
                    let word = self.word(part, false);
                    // An unquoted variable that is empty is no word.
                    if !word.is_empty() || self.source(part).contains(['"', '\'']) {
                        words.push(word);
                        places.push(part);
                    }
                }
            }
        }
        for edit in self.examiner.program(&words, &feed) {
            let (Edit::After(at, _) | Edit::Replace(at, _)) = edit;
            let Some(place) = places.get(at) else {
                continue;
            };
            let end = place.end_byte();
            match edit {
                Edit::After(_, more) => self.changes.push((end..end, format!(" {}", quote(more)))),
                // The values of its variables must not get into the command line.
                Edit::Replace(..) if !self.expanded.is_empty() => self.require(false),
                Edit::Replace(_, new) => self.changes.push((place.byte_range(), quote([new]))),
            }
        }
        let expanded = std::mem::take(&mut self.expanded);
        match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
            ["echo" | "printf", text @ ..] => {
                expanded
                    .iter()
                    .for_each(|name| self.examiner.shows_variable(name));
                let text = text.join(" ");
                match text.contains(['\\', '%']) || text.starts_with('-') {
                    true => self.printed_loosely(&text),
                    false => Stdin::Text(text),
                }
            }
            ["cat"] => feed,
            ["cat", file] => Stdin::Inside((*file).into()),
            _ => Stdin::Unknown,
        }
    }

    /// Shells differ on what `echo` makes of a backslash.
    fn printed_loosely(&self, text: &str) -> Stdin {
        match text
            .strip_prefix('\\')
            .filter(|rest| rest.starts_with(['d', 'l']) && !rest.contains('\\'))
        {
            Some(_) => Stdin::Text(text.into()),
            None => Stdin::Unknown,
        }
    }

    fn word(&mut self, node: Node<'_>, is_quoted: bool) -> String {
        let (text, parts) = (self.source(node), children(node));
        match node.kind() {
            "number" if parts.is_empty() => text.into(),
            "word" => unescape(text, |_| true),
            "raw_string" => text
                .get(1..text.len().saturating_sub(1))
                .unwrap_or_default()
                .into(),
            "command_name" | "concatenation" => {
                // Braces can make several words of one.
                let has_braces = parts.iter().any(|it| self.source(*it) == "{");
                self.require(!has_braces || !text.contains(',') && !text.contains(".."));
                self.require(node.children(&mut node.walk()).all(|it| it.is_named()));
                parts
                    .into_iter()
                    .map(|it| self.word(it, is_quoted))
                    .collect()
            }
            "string" => {
                let (mut word, mut from) = (String::new(), node.start_byte() + 1);
                let script = self.text;
                let literal = |range| {
                    unescape(script.get(range).unwrap_or_default(), |c| {
                        "$`\"\\".contains(c)
                    })
                };
                for part in parts.into_iter().filter(|it| it.kind() != "string_content") {
                    // The grammar counts the blanks before an expansion as part of it.
                    let start = part.end_byte() - self.source(part).trim_start().len();
                    word += &(literal(from..start) + &self.word(part, true));
                    from = part.end_byte();
                }
                word + &literal(from..node.end_byte() - 1)
            }
            "simple_expansion" | "expansion" => self.expansion(node, is_quoted),
            _ => {
                self.search(node);
                OPAQUE.into()
            }
        }
    }

    /// `$NAME`, `${NAME}` or `${NAME:-word}`.
    fn expansion(&mut self, node: Node<'_>, is_quoted: bool) -> String {
        let inner = self.source(node).trim_start().trim_start_matches('$');
        let inner = inner
            .strip_prefix('{')
            .and_then(|it| it.strip_suffix('}'))
            .unwrap_or(inner);
        let (name, default) = inner.split_once(":-").unwrap_or((inner, ""));
        let is_name = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if inner == "?" {
            return "0".into();
        } else if !is_name || default.contains(['$', '`', '(', '\'', '"', '\\']) {
            self.search(node);
            return OPAQUE.into();
        } else if self.examiner.expanded_bytes > MAX_EXPANDED_BYTES {
            self.examiner.give_up();
            return OPAQUE.into();
        }
        self.expanded.push(name.into());
        let value = Some(self.examiner.variable(name)).filter(|value| !value.is_empty());
        let value = value.unwrap_or(default.into());
        self.examiner.expanded_bytes += value.len();
        self.require(is_quoted || !value.contains(char::is_whitespace));
        value
    }
}

fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars().peekable());
    while let Some(c) = characters.next() {
        match characters.next_if(|next| c == '\\' && (*next == '\n' || is_escapable(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}
