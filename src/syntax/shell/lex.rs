//! Splits a line into words and operators. Syntax that is not listed here is refused.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// `$PWD` or `$(pwd)`
    Cwd,
    /// `$?`
    Status,
}

pub type Word = Vec<Piece>;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(Word),
    And,
    Or,
    Semicolon,
    Newline,
    Pipe,
    Redirect(Redirect),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Redirect {
    OutToNull,
    ErrToNull,
    ErrToOut,
    OutToErr,
}

const NO_FILES: &str = "output can go only to /dev/null or 2>&1, and input cannot be redirected; leave the redirection out and read the answer";
const NO_SUBSTITUTION: &str =
    "command substitution is not supported; run the inner command first, then pass its result";

pub fn tokens(line: &str) -> Result<Vec<Token>, String> {
    let mut lexer = Lexer(line.chars().peekable());
    let mut tokens = Vec::new();
    while let Some(&c) = lexer.0.peek() {
        match c {
            ' ' | '\t' => drop(lexer.0.next()),
            '#' => while lexer.0.next_if(|c| *c != '\n').is_some() {},
            _ if lexer.eat("\\\n") => {}
            _ => tokens.extend(lexer.next_tokens()?),
        }
    }
    Ok(tokens)
}

struct Lexer<'a>(Peekable<Chars<'a>>);

impl Lexer<'_> {
    fn eat(&mut self, text: &str) -> bool {
        let mut ahead = self.0.clone();
        let matches = text.chars().all(|c| ahead.next() == Some(c));
        if matches {
            self.0 = ahead;
        }
        matches
    }

    fn eat_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.eat(text))
    }

    fn next_tokens(&mut self) -> Result<Vec<Token>, String> {
        use Redirect::*;
        let redirect =
            |redirects: &[Redirect]| redirects.iter().copied().map(Token::Redirect).collect();
        Ok(if self.eat("&&") {
            vec![Token::And]
        } else if self.eat("||") {
            vec![Token::Or]
        } else if self.eat("|&") {
            vec![Token::Redirect(ErrToOut), Token::Pipe]
        } else if self.eat("|") {
            vec![Token::Pipe]
        } else if self.eat(";") {
            vec![Token::Semicolon]
        } else if self.eat("\n") {
            vec![Token::Newline]
        } else if self.eat("2>&") {
            self.target("1")?;
            redirect(&[ErrToOut])
        } else if self.eat_any(&[">&", "1>&"]) {
            self.target("2")?;
            redirect(&[OutToErr])
        } else if self.eat_any(&["&>>", "&>"]) {
            self.target("/dev/null")?;
            redirect(&[OutToNull, ErrToNull])
        } else if self.eat_any(&["2>>", "2>"]) {
            self.target("/dev/null")?;
            redirect(&[ErrToNull])
        } else if self.eat_any(&[">>", ">", "1>>", "1>"]) {
            self.target("/dev/null")?;
            redirect(&[OutToNull])
        } else if self.eat_any(&["<(", "(", ")"]) {
            return Err("subshells are not supported; join commands with && or ;, and quote a literal parenthesis".into());
        } else if self.eat("<") {
            self.target("/dev/null")?;
            Vec::new()
        } else if self.eat("&") {
            return Err("nothing runs in the background; use -d to detach a container".into());
        } else if self.eat("~") {
            return Err("~ is not expanded; write the full path".into());
        } else {
            vec![Token::Word(self.word()?)]
        })
    }

    fn target(&mut self, only: &str) -> Result<(), String> {
        while self.eat_any(&[" ", "\t"]) {}
        match self.word()?.as_slice() {
            [Piece::Text(text)] if text == only => Ok(()),
            _ => Err(NO_FILES.into()),
        }
    }

    fn word(&mut self) -> Result<Word, String> {
        let mut word = Word::new();
        while let Some(c) = self.0.next_if(|c| !" \t\n|&;<>()".contains(*c)) {
            match c {
                '\'' => loop {
                    match self.0.next().ok_or("a ' quote is never closed")? {
                        '\'' => break,
                        c => push(&mut word, c),
                    }
                },
                '"' => self.double_quoted(&mut word)?,
                '\\' => match self.0.next() {
                    Some('\n') => {}
                    escaped => push(&mut word, escaped.unwrap_or('\\')),
                },
                '$' if matches!(self.0.peek(), Some('\'' | '"')) => {
                    return Err("$'…' quoting is not supported; use plain quotes".into());
                }
                '$' | '`' => self.expansion(c, &mut word)?,
                c => push(&mut word, c),
            }
        }
        Ok(word)
    }

    fn double_quoted(&mut self, word: &mut Word) -> Result<(), String> {
        loop {
            match self.0.next().ok_or("a \" quote is never closed")? {
                '"' => return Ok(()),
                '\\' => match self.0.next_if(|c| "$`\"\\\n".contains(*c)) {
                    Some('\n') => {}
                    escaped => push(word, escaped.unwrap_or('\\')),
                },
                c @ ('$' | '`') => self.expansion(c, word)?,
                c => push(word, c),
            }
        }
    }

    fn expansion(&mut self, opener: char, word: &mut Word) -> Result<(), String> {
        if opener == '`' {
            return self
                .eat("pwd`")
                .then(|| word.push(Piece::Cwd))
                .ok_or(NO_SUBSTITUTION.into());
        }
        let name: String =
            std::iter::from_fn(|| self.0.next_if(|c| c.is_ascii_alphanumeric() || *c == '_'))
                .collect();
        if name == "PWD" || name.is_empty() && self.eat_any(&["{PWD}", "(pwd)"]) {
            word.push(Piece::Cwd);
        } else if name.is_empty() && self.eat("?") {
            word.push(Piece::Status);
        } else if name.is_empty() && self.eat("(") {
            return Err(NO_SUBSTITUTION.into());
        } else if !name.is_empty()
            || self.eat("\\\n")
            || self.0.peek().is_some_and(|c| "{[$!#*@-".contains(*c))
        {
            return Err(
                "no variable but $PWD is expanded; write the value, or single-quote a literal $"
                    .into(),
            );
        } else {
            push(word, '$');
        }
        Ok(())
    }
}

fn push(word: &mut Word, c: char) {
    match word.last_mut() {
        Some(Piece::Text(text)) => text.push(c),
        _ => word.push(Piece::Text(c.into())),
    }
}
