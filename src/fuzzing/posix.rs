//! Splits a script into simple commands by the rules of POSIX.
//!
//! It shares no code with the bash grammar that dtool uses, so a fuzz target can check one against
//! the other.

use std::iter::Peekable;
use std::str::Chars;

const KEYWORDS: [&str; 12] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done",
];

/// Syntax that means different things in different shells.
const UNPORTABLE_SYNTAX: [&str; 6] = ["$'", "$\"", "$[", "[[", "((", "&>"];

#[derive(Debug, Default)]
pub struct SimpleCommands {
    /// The argv of each, without keywords, assignments and redirections. No `$` is expanded.
    pub commands: Vec<Vec<String>>,
    /// The files that redirections write to.
    pub written_files: Vec<String>,
    /// The script has a `$(…)` or a backquote. The commands in those may be missing above.
    pub has_substitution: bool,
}

/// Returns `None` for a script that is not valid, or on which shells differ.
pub fn split(script: &str) -> Option<SimpleCommands> {
    if UNPORTABLE_SYNTAX
        .iter()
        .any(|syntax| script.contains(syntax))
    {
        return None;
    }
    let splitter = Splitter {
        rest: script.chars().peekable(),
        argv: Vec::new(),
        pending_here_documents: Vec::new(),
        result: SimpleCommands::default(),
    };
    splitter.run()
}

/// Its methods return `None` if the script is not valid.
struct Splitter<'a> {
    rest: Peekable<Chars<'a>>,
    /// The words so far of the command that is being read.
    argv: Vec<String>,
    /// The here-documents whose bodies start after the current line.
    pending_here_documents: Vec<HereDocument>,
    result: SimpleCommands,
}

struct HereDocument {
    delimiter: String,
    /// It was opened with `<<-`.
    strips_tabs: bool,
}

impl Splitter<'_> {
    fn run(mut self) -> Option<SimpleCommands> {
        while let Some(&next) = self.rest.peek() {
            match next {
                ' ' | '\t' => self.skip(1),
                '\\' if self.is_at_line_continuation() => self.skip(2),
                '#' => self.skip_while(|character| character != '\n'),
                ';' | '&' | '|' | '(' | ')' => {
                    self.skip(1);
                    self.end_command();
                }
                '\n' => {
                    self.skip(1);
                    self.end_command();
                    for document in std::mem::take(&mut self.pending_here_documents) {
                        self.skip_here_document(&document)?;
                    }
                }
                '<' | '>' => self.read_redirection()?,
                _ => self.read_argument()?,
            }
        }
        self.end_command();
        Some(self.result)
    }

    fn end_command(&mut self) {
        let argv = std::mem::take(&mut self.argv);
        // `for a in b` is the head of a loop, and runs nothing.
        if argv.first().is_some_and(|program| program != "for") {
            self.result.commands.push(argv);
        }
    }

    fn read_redirection(&mut self) -> Option<()> {
        let mut operator = self.read_while(|character| matches!(character, '<' | '>'));
        if self.rest.next_if_eq(&'&').is_some() {
            operator.push('&');
        } else if operator == "<<" && self.rest.next_if_eq(&'-').is_some() {
            operator.push('-');
        }
        self.skip_while(|character| matches!(character, ' ' | '\t'));
        let target = self.read_word()?;
        match operator.as_str() {
            "<<" | "<<-" => self.pending_here_documents.push(HereDocument {
                delimiter: target,
                strips_tabs: operator == "<<-",
            }),
            ">" | ">>" | "<>" => self.result.written_files.push(target),
            _ => {}
        }
        Some(())
    }

    /// Reads a word, and adds it to the command unless it is a keyword, an assignment or the file
    /// descriptor of a redirection.
    fn read_argument(&mut self) -> Option<()> {
        let word = self.read_word()?;
        let is_descriptor =
            word.parse::<u64>().is_ok() && matches!(self.rest.peek(), Some('<' | '>'));
        let precedes_program =
            self.argv.is_empty() && (KEYWORDS.contains(&word.as_str()) || word.contains('='));
        if !is_descriptor && !precedes_program {
            self.argv.push(word);
        }
        Some(())
    }

    /// Reads a word and removes its quotes. A `${…}` is reduced to `$`.
    fn read_word(&mut self) -> Option<String> {
        let mut word = String::new();
        let mut in_double_quotes = false;
        while let Some(character) = self
            .rest
            .next_if(|&next| in_double_quotes || !ends_word(next))
        {
            match character {
                '"' => in_double_quotes = !in_double_quotes,
                '\'' if !in_double_quotes => word += &self.read_until('\'')?,
                '\\' => match self.rest.next()? {
                    '\n' => {}
                    // In double quotes, a backslash escapes only these characters.
                    next if in_double_quotes && !"$`\"\\".contains(next) => {
                        word.extend(['\\', next])
                    }
                    escaped => word.push(escaped),
                },
                '$' if self.rest.peek() == Some(&'{') => {
                    let expansion = self.read_until('}')?;
                    // With quoting or nesting inside, the first `}` may not be the end.
                    if expansion.contains(['\'', '"', '\\', '$', '`']) {
                        return None;
                    }
                    word.push('$');
                }
                _ => {
                    if character == '`' || (character == '$' && self.rest.peek() == Some(&'(')) {
                        self.result.has_substitution = true;
                    }
                    word.push(character);
                }
            }
        }
        if in_double_quotes { None } else { Some(word) }
    }

    fn skip_here_document(&mut self, document: &HereDocument) -> Option<()> {
        loop {
            if document.strips_tabs {
                self.skip_while(|character| character == '\t');
            }
            if self.read_until('\n')? == document.delimiter {
                return Some(());
            }
        }
    }

    fn is_at_line_continuation(&self) -> bool {
        self.rest.clone().take(2).eq(['\\', '\n'])
    }

    /// Returns the text before the next `end`, and skips that too. Returns `None` if there is none.
    fn read_until(&mut self, end: char) -> Option<String> {
        let text = self.read_while(|character| character != end);
        self.rest.next()?;
        Some(text)
    }

    fn read_while(&mut self, accept: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.rest.next_if(|&next| accept(next))).collect()
    }

    fn skip_while(&mut self, accept: impl Fn(char) -> bool) {
        while self.rest.next_if(|&next| accept(next)).is_some() {}
    }

    fn skip(&mut self, count: usize) {
        for _ in 0..count {
            self.rest.next();
        }
    }
}

fn ends_word(character: char) -> bool {
    " \t\n;&|()<>".contains(character)
}
