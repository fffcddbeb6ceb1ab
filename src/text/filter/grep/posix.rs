//! Translates POSIX regular expressions, with GNU's extensions, into the syntax of the `regex` crate.
//!
//! The pattern is read once from left to right. An *atom* is what a quantifier such as `*` can
//! repeat: a character, a bracket expression or a group. A *branch* is one alternative of a `|`.

const CHARACTER_CLASSES: &[&str] = &[
    "alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space",
    "upper", "xdigit",
];

const UNMATCHED_BRACKET: &str = "unmatched [ in the pattern; for plain text use -F";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `grep -G`, the default.
    Basic,
    /// `grep -E`.
    Extended,
}

/// Fails with a message for the user if the pattern is invalid, or uses a back-reference or a
/// collating element.
pub fn translate(pattern: &str, dialect: Dialect) -> Result<String, String> {
    let mut translator = Translator {
        rest: pattern,
        is_basic: dialect == Dialect::Basic,
        out: String::new(),
        atom_start: None,
        is_atom_repeated: false,
        open_groups: Vec::new(),
    };
    while let Some(character) = translator.next_char() {
        translator.translate_token(character)?;
    }
    if !translator.open_groups.is_empty() {
        return Err("unmatched ( in the pattern; for plain text use -F".to_owned());
    }
    Ok(translator.out)
}

struct Translator<'a> {
    /// The part of the pattern that has not been read yet.
    rest: &'a str,
    is_basic: bool,
    out: String,
    /// Where in `out` the last atom starts. `None` if a quantifier would have nothing to repeat.
    atom_start: Option<usize>,
    /// The last atom has a quantifier already.
    is_atom_repeated: bool,
    /// Where in `out` each unclosed group starts.
    open_groups: Vec<usize>,
}

impl Translator<'_> {
    fn next_char(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    /// Skips `prefix` if it comes next, and returns whether it did.
    fn consume(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Translates the token that starts with `first`, and reads the rest of it.
    fn translate_token(&mut self, first: char) -> Result<(), String> {
        let is_escaped = first == '\\';
        let character = if is_escaped {
            self.next_char()
                .ok_or("the pattern ends in a backslash; for plain text use -F")?
        } else {
            first
        };
        // `( ) | + ? {` need a backslash in a basic expression, and must lack it in an extended one.
        let is_operator = if self.is_basic {
            is_escaped
        } else {
            !is_escaped
        };
        match character {
            '(' if is_operator => self.open_group(),
            ')' if is_operator => self.close_group()?,
            '|' if is_operator => self.push_unrepeatable("|"),
            '+' if is_operator => self.push_quantifier('+', "+"),
            '?' if is_operator => self.push_quantifier('?', "?"),
            '{' if is_operator => self.translate_interval()?,
            _ if is_escaped => self.translate_escaped(character)?,
            _ => self.translate_unescaped(character)?,
        }
        Ok(())
    }

    fn translate_escaped(&mut self, character: char) -> Result<(), String> {
        match character {
            'w' | 'W' | 's' | 'S' => self.push_atom(&format!("\\{character}")),
            'b' | 'B' | '<' | '>' => self.push_unrepeatable(&format!("\\{character}")),
            '`' => self.push_unrepeatable("^"),
            '\'' => self.push_unrepeatable("$"),
            '1'..='9' => {
                return Err("back-references are not supported; repeat the text instead".to_owned());
            }
            _ => self.push_literal(character),
        }
        Ok(())
    }

    fn translate_unescaped(&mut self, character: char) -> Result<(), String> {
        match character {
            '*' => self.push_quantifier('*', "*"),
            '.' => self.push_atom("."),
            '[' => self.translate_bracket()?,
            // In a basic expression, `^` and `$` are anchors only at the ends of a branch.
            '^' if !self.is_basic => self.push_atom("^"),
            '^' if self.is_at_branch_start() => self.push_unrepeatable("^"),
            '$' if !self.is_basic || self.is_at_branch_end() => self.push_atom("$"),
            _ => self.push_literal(character),
        }
        Ok(())
    }

    fn is_at_branch_start(&self) -> bool {
        // The `:` is the end of the `(?:` that opens a group.
        self.atom_start.is_none() && (self.out.is_empty() || self.out.ends_with(['|', ':']))
    }

    fn is_at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with("\\)") || self.rest.starts_with("\\|")
    }

    fn push_atom(&mut self, text: &str) {
        self.atom_start = Some(self.out.len());
        self.is_atom_repeated = false;
        self.out.push_str(text);
    }

    fn push_literal(&mut self, character: char) {
        self.push_atom(&escape(character));
    }

    /// Appends something that is not an atom, such as `|` or a word boundary.
    fn push_unrepeatable(&mut self, text: &str) {
        self.atom_start = None;
        self.out.push_str(text);
    }

    fn open_group(&mut self) {
        self.open_groups.push(self.out.len());
        self.push_unrepeatable("(?:");
    }

    fn close_group(&mut self) -> Result<(), String> {
        match self.open_groups.pop() {
            Some(group_start) => {
                self.push_atom(")");
                self.atom_start = Some(group_start);
            }
            None if self.is_basic => {
                return Err("unmatched \\) in the pattern; for plain text use -F".to_owned());
            }
            None => self.push_literal(')'),
        }
        Ok(())
    }

    /// Repeats the last atom. If there is none, a basic expression takes the `operator` that was
    /// typed as a literal, and an extended one ignores it.
    fn push_quantifier(&mut self, operator: char, quantifier: &str) {
        let Some(atom_start) = self.atom_start else {
            if self.is_basic {
                self.push_literal(operator);
            }
            return;
        };
        // In POSIX, `a+?` means `(a+)?`. The `regex` crate would read it as a lazy `+`.
        if self.is_atom_repeated {
            self.out.insert_str(atom_start, "(?:");
            self.out.push(')');
        }
        self.out.push_str(quantifier);
        self.is_atom_repeated = true;
    }

    /// Translates `{2,3}`, after its opening brace. A brace that starts no interval is a literal.
    fn translate_interval(&mut self) -> Result<(), String> {
        if self.is_basic && self.atom_start.is_none() {
            self.push_literal('{');
            return Ok(());
        }
        let closing_brace = if self.is_basic { "\\}" } else { "}" };
        if let Some((bounds, rest)) = self.rest.split_once(closing_brace)
            && is_interval_bounds(bounds)
        {
            self.rest = rest;
            let implied_min = if bounds.starts_with(',') { "0" } else { "" };
            self.push_quantifier('{', &format!("{{{implied_min}{bounds}}}"));
        } else if self.is_basic {
            return Err(
                "\\{ needs a count, as in \\{2,3\\}; a plain { needs no backslash".to_owned(),
            );
        } else {
            self.push_literal('{');
        }
        Ok(())
    }

    /// Translates a bracket expression, after its `[`. In one, a backslash is an ordinary
    /// character, and so is a `]` that comes first.
    fn translate_bracket(&mut self) -> Result<(), String> {
        if self.is_at_bare_class() {
            return Err("a class goes inside brackets, as in [[:space:]]".to_owned());
        }
        let opening = if self.consume("^") { "[^" } else { "[" };
        let mut members = self.read_bracket_member()?;
        while !self.consume("]") {
            members += &self.read_bracket_member()?;
        }
        self.push_atom(&format!("{opening}{members}]"));
        Ok(())
    }

    /// Whether the `[` just read starts `[:space:]`, a common mistake for `[[:space:]]`.
    fn is_at_bare_class(&self) -> bool {
        let Some((content, _)) = self.rest.split_once(']') else {
            return false;
        };
        content.len() > 2 && content.starts_with(':') && content.ends_with(':')
    }

    /// Reads a class, a range or a single character, and returns its translation.
    fn read_bracket_member(&mut self) -> Result<String, String> {
        if self.consume("[:") {
            let (name, rest) = self.rest.split_once(":]").ok_or(UNMATCHED_BRACKET)?;
            if !CHARACTER_CLASSES.contains(&name) {
                return Err(format!(
                    "[:{name}:] is no class; use {}",
                    CHARACTER_CLASSES.join(", ")
                ));
            }
            self.rest = rest;
            return Ok(format!("[:{name}:]"));
        }
        if self.rest.starts_with("[.") || self.rest.starts_with("[=") {
            return Err(
                "collating elements are not supported; list the characters, with [ last".to_owned(),
            );
        }
        let first = escape(self.next_char().ok_or(UNMATCHED_BRACKET)?);
        // A `-` that comes last is an ordinary character.
        if self.rest.starts_with("-]") || !self.consume("-") {
            return Ok(first);
        }
        let last = escape(self.next_char().ok_or(UNMATCHED_BRACKET)?);
        Ok(format!("{first}-{last}"))
    }
}

fn is_interval_bounds(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b',')
}

fn escape(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}
