//! Splits a script into simple commands by the rules of POSIX, as a second opinion on bash's grammar.

use std::iter::Peekable;
use std::str::Chars;

const KEYWORDS: [&str; 12] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done",
];

#[derive(Debug, Default)]
pub struct SimpleCommands {
    /// The words of each, without keywords, assignments and redirections. A `$` stays as it is.
    pub commands: Vec<Vec<String>>,
    /// The files that redirections write to.
    pub written: Vec<String>,
    pub has_substitution: bool,
}

/// `None` for a script that is not valid, or on which shells differ.
pub fn split(script: &str) -> Option<SimpleCommands> {
    if ["$'", "$\"", "$[", "[[", "((", "&>"]
        .iter()
        .any(|mark| script.contains(mark))
    {
        return None;
    }
    let mut found = SimpleCommands::default();
    let mut rest = script.chars().peekable();
    let mut command: Vec<String> = Vec::new();
    let mut delimiters: Vec<(String, bool)> = Vec::new();
    while let Some(&next) = rest.peek() {
        match next {
            ' ' | '\t' => drop(rest.next()),
            '\\' if rest.clone().nth(1) == Some('\n') => drop(rest.nth(1)),
            '#' => while rest.next_if(|c| *c != '\n').is_some() {},
            '\n' | ';' | '&' | '|' | '(' | ')' => {
                rest.next();
                found.commands.push(std::mem::take(&mut command));
                if next == '\n' {
                    for (delimiter, strips_tabs) in delimiters.drain(..) {
                        skip_document(&mut rest, &delimiter, strips_tabs)?;
                    }
                }
            }
            '<' | '>' => {
                let mut operator: String =
                    std::iter::from_fn(|| rest.next_if(|c| "<>".contains(*c))).collect();
                operator.extend(rest.next_if(|c| *c == '&' || *c == '-' && operator == "<<"));
                while rest.next_if(|c| " \t".contains(*c)).is_some() {}
                let target = word(&mut rest, &mut found)?;
                match operator.as_str() {
                    "<<" | "<<-" => delimiters.push((target, operator == "<<-")),
                    ">" | ">>" | "<>" => found.written.push(target),
                    _ => {}
                }
            }
            _ => {
                let word = word(&mut rest, &mut found)?;
                let is_descriptor =
                    word.parse::<u64>().is_ok() && rest.peek().is_some_and(|c| "<>".contains(*c));
                let is_prefix =
                    command.is_empty() && (KEYWORDS.contains(&&*word) || word.contains('='));
                if !is_descriptor && !is_prefix {
                    command.push(word);
                }
            }
        }
    }
    found.commands.push(command);
    found
        .commands
        .retain(|words| words.first().is_some_and(|first| first != "for"));
    Some(found)
}

fn word(rest: &mut Peekable<Chars<'_>>, found: &mut SimpleCommands) -> Option<String> {
    let mut word = String::new();
    let mut is_quoted = false;
    while let Some(character) = rest.next_if(|c| is_quoted || !" \t\n;&|()<>".contains(*c)) {
        match character {
            '"' => is_quoted = !is_quoted,
            '\'' if !is_quoted => word += &up_to(rest, '\'')?,
            '\\' => match rest.next()? {
                '\n' => {}
                kept if is_quoted && !"$`\"\\".contains(kept) => word.extend(['\\', kept]),
                escaped => word.push(escaped),
            },
            '$' if rest.peek() == Some(&'{') => {
                up_to(rest, '}').filter(|inner| !inner.contains(['\'', '"', '\\', '$', '`']))?;
                word.push('$');
            }
            other => {
                found.has_substitution |= other == '`' || other == '$' && rest.peek() == Some(&'(');
                word.push(other);
            }
        }
    }
    (!is_quoted).then_some(word)
}

/// The text before `end`, which is taken too.
fn up_to(rest: &mut Peekable<Chars<'_>>, end: char) -> Option<String> {
    let text = std::iter::from_fn(|| rest.next_if(|c| *c != end)).collect();
    rest.next().map(|_| text)
}

fn skip_document(rest: &mut Peekable<Chars<'_>>, delimiter: &str, strips_tabs: bool) -> Option<()> {
    loop {
        while rest.next_if(|c| strips_tabs && *c == '\t').is_some() {}
        if up_to(rest, '\n')? == delimiter {
            return Some(());
        }
    }
}
