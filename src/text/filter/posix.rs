//! POSIX regular expressions, rewritten in the syntax of the `regex` crate.

use super::pattern::Syntax;

/// Translates a basic or extended POSIX expression with GNU's additions.
pub struct Posix<'a> {
    rest: &'a str,
    is_basic: bool,
    out: String,
    /// Where in `out` the item that a quantifier would repeat begins.
    item: Option<usize>,
    is_repeated: bool,
    open_groups: Vec<usize>,
}

impl Posix<'_> {
    pub fn translate(pattern: &str, syntax: Syntax) -> Result<String, String> {
        let mut posix = Posix {
            rest: pattern,
            is_basic: syntax == Syntax::Basic,
            out: String::new(),
            item: None,
            is_repeated: false,
            open_groups: Vec::new(),
        };
        while let Some(character) = posix.next() {
            posix.step(character)?;
        }
        if !posix.open_groups.is_empty() {
            return Err("unmatched ( in the pattern; for plain text use -F".to_owned());
        }
        Ok(posix.out)
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn step(&mut self, first: char) -> Result<(), String> {
        let escaped = first == '\\';
        let character = if escaped {
            self.next()
                .ok_or("the pattern ends in a backslash; for plain text use -F")?
        } else {
            first
        };
        // The two syntaxes give the backslash opposite meanings before these operators.
        let is_operator = escaped == self.is_basic;
        match character {
            '(' if is_operator => {
                self.open_groups.push(self.out.len());
                self.push_boundary("(?:");
            }
            ')' if is_operator => match self.open_groups.pop() {
                Some(start) => {
                    self.push_item(")");
                    self.item = Some(start);
                }
                None if self.is_basic => {
                    return Err("unmatched \\) in the pattern; for plain text use -F".to_owned());
                }
                None => self.push_literal(')'),
            },
            '|' if is_operator => self.push_boundary("|"),
            '+' | '?' if is_operator => self.repeat(character, &character.to_string()),
            '{' if is_operator => self.interval()?,
            '*' if !escaped => self.repeat('*', "*"),
            '.' if !escaped => self.push_item("."),
            '[' if !escaped => self.bracket()?,
            '^' if !escaped && !self.is_basic => self.push_item("^"),
            '^' if !escaped && self.at_branch_start() => self.push_boundary("^"),
            '$' if !escaped && (!self.is_basic || self.at_branch_end()) => self.push_item("$"),
            'w' | 'W' | 's' | 'S' if escaped => self.push_item(&format!("\\{character}")),
            'b' | 'B' | '<' | '>' if escaped => self.push_boundary(&format!("\\{character}")),
            '`' if escaped => self.push_boundary("^"),
            '\'' if escaped => self.push_boundary("$"),
            '1'..='9' if escaped => {
                return Err("back-references are not supported; repeat the text instead".to_owned());
            }
            _ => self.push_literal(character),
        }
        Ok(())
    }

    fn at_branch_start(&self) -> bool {
        self.item.is_none() && (self.out.is_empty() || self.out.ends_with(['|', ':']))
    }

    fn at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with("\\)") || self.rest.starts_with("\\|")
    }

    fn push_item(&mut self, text: &str) {
        self.item = Some(self.out.len());
        self.is_repeated = false;
        self.out.push_str(text);
    }

    fn push_boundary(&mut self, text: &str) {
        self.item = None;
        self.out.push_str(text);
    }

    fn push_literal(&mut self, character: char) {
        self.push_item(&escape(character));
    }

    fn repeat(&mut self, operator: char, quantifier: &str) {
        match self.item {
            Some(start) => {
                // `a+?` repeats twice over; it is not lazy.
                if self.is_repeated {
                    self.out.insert_str(start, "(?:");
                    self.out.push(')');
                }
                self.out.push_str(quantifier);
                self.is_repeated = true;
            }
            None if self.is_basic => self.push_literal(operator),
            None => {}
        }
    }

    fn interval(&mut self) -> Result<(), String> {
        let close = if self.is_basic { "\\}" } else { "}" };
        let is_bounds = |bounds: &str| {
            !bounds.is_empty() && bounds.bytes().all(|b| b.is_ascii_digit() || b == b',')
        };
        match self
            .rest
            .split_once(close)
            .filter(|(bounds, _)| is_bounds(bounds))
        {
            Some(_) if self.is_basic && self.item.is_none() => self.push_literal('{'),
            Some((bounds, rest)) => {
                self.rest = rest;
                let least = if bounds.starts_with(',') { "0" } else { "" };
                self.repeat('{', &format!("{{{least}{bounds}}}"));
            }
            None if self.is_basic && self.item.is_some() => {
                return Err(
                    "\\{ needs a count, as in \\{2,3\\}; a plain { needs no backslash".to_owned(),
                );
            }
            None => self.push_literal('{'),
        }
        Ok(())
    }

    /// In brackets a backslash is itself, and a leading `]` is a member.
    fn bracket(&mut self) -> Result<(), String> {
        const UNMATCHED: &str = "unmatched [ in the pattern; for plain text use -F";
        if self.rest.starts_with(':')
            && self
                .rest
                .split_once(']')
                .is_some_and(|(set, _)| set.len() > 2 && set.ends_with(':'))
        {
            return Err("a class goes inside brackets, as in [[:space:]]".to_owned());
        }
        let opening = if self.skip("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            if self.skip("[:") {
                let (name, rest) = self.rest.split_once(":]").ok_or(UNMATCHED)?;
                if !CLASSES.contains(&name) {
                    return Err(format!(
                        "[:{name}:] is no class; use {}",
                        CLASSES.join(", ")
                    ));
                }
                members += &format!("[:{name}:]");
                self.rest = rest;
            } else if self.rest.starts_with("[.") || self.rest.starts_with("[=") {
                return Err(
                    "collating elements are not supported; list the characters, with [ last"
                        .to_owned(),
                );
            } else {
                members += &escape(self.next().ok_or(UNMATCHED)?);
                if !self.rest.starts_with("-]") && self.skip("-") {
                    members.push('-');
                    members += &escape(self.next().ok_or(UNMATCHED)?);
                }
            }
        }
        self.push_item(&format!("{opening}{members}]"));
        Ok(())
    }
}

const CLASSES: &[&str] = &[
    "alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space",
    "upper", "xdigit",
];

fn escape(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}
