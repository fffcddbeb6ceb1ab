//! Splits a line into words and operators. Syntax that is not listed here is refused.

use std::iter::Peekable;
use std::str::Chars;

use crate::syntax::ParseError;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// `$PWD` or `$(pwd)`
    Cwd,
    /// `$?`
    Status,
    /// `$(…)`
    Output {
        tokens: Vec<Token>,
        is_quoted: bool,
    },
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
    FromFile(Word),
    ToFile {
        path: Word,
        appends: bool,
    },
    /// A here-document's text.
    Document(Word),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Redirect {
    OutToNull,
    ErrToNull,
    ErrToOut,
    OutToErr,
}

const WORD_ENDS: &str = " \t\n|&;<>()";
const NO_FILES: &str = "stderr can go only to /dev/null or where stdout goes; write > FILE 2>&1";
const NO_TILDE: &str = "~ is not expanded; write the full path";
const NO_SUBSTITUTION: &str = "command substitution is written $(docker …), and does not nest";

pub fn tokens(line: &str) -> Result<Vec<Token>, ParseError> {
    Lexer(line.chars().peekable(), Level::Line).tokens()
}

struct Lexer<'a>(Peekable<Chars<'a>>, Level);

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Line,
    Substitution,
}

/// A here-document whose text starts on the next line.
struct Opened {
    token: usize,
    end: String,
    is_literal: bool,
    strips_tabs: bool,
}

impl Opened {
    fn never_ends(&self) -> ParseError {
        ParseError::Usage(format!(
            "the here-document never ends; close it with a line {}",
            self.end
        ))
    }
}

impl Lexer<'_> {
    fn tokens(&mut self) -> Result<Vec<Token>, ParseError> {
        let (mut tokens, mut opened) = (Vec::new(), Vec::new());
        while let Some(&c) = self.0.peek() {
            match c {
                ' ' | '\t' => drop(self.0.next()),
                '#' => while self.0.next_if(|c| *c != '\n').is_some() {},
                ')' if self.1 == Level::Substitution => break,
                _ if self.eat("\\\n") => {}
                _ if self.eat("<<<") => {
                    return Err("<<< is not supported; write echo TEXT | docker …".into());
                }
                _ if self.eat("<<") => {
                    opened.push(self.open_document(tokens.len())?);
                    tokens.push(Token::Newline);
                }
                _ if self.eat("\n") => {
                    for document in opened.drain(..) {
                        let text = Token::Document(self.document(&document)?);
                        tokens.splice(document.token..=document.token, [text]);
                    }
                    tokens.push(Token::Newline);
                }
                _ => tokens.extend(self.next_tokens()?),
            }
        }
        match opened.first() {
            Some(document) => Err(document.never_ends()),
            None => Ok(tokens),
        }
    }

    fn open_document(&mut self, token: usize) -> Result<Opened, ParseError> {
        let strips_tabs = self.eat("-");
        while self.eat_any(&[" ", "\t"]) {}
        let mut ahead = self.0.clone().take_while(|c| !WORD_ENDS.contains(*c));
        let is_literal = ahead.any(|c| "'\"\\".contains(c));
        match self.word()?.as_slice() {
            [Piece::Text(end)] => Ok(Opened {
                token,
                end: end.clone(),
                is_literal,
                strips_tabs,
            }),
            _ => Err("a here-document needs a plain word to end it, such as <<'EOF'".into()),
        }
    }

    fn document(&mut self, document: &Opened) -> Result<Word, ParseError> {
        let mut text = String::new();
        loop {
            self.0.peek().ok_or(document.never_ends())?;
            while document.strips_tabs && self.eat("\t") {}
            match String::from_iter(self.0.by_ref().take_while(|c| *c != '\n')) {
                line if line == document.end => break,
                line => text += &(line + "\n"),
            }
        }
        if document.is_literal {
            return Ok(vec![Piece::Text(text)]);
        }
        let (mut word, mut inner) = (
            Word::new(),
            Lexer(text.chars().peekable(), Level::Substitution),
        );
        let advice = |_| {
            format!(
                "nothing but $PWD is expanded in a here-document; write <<'{}' to pass it as it is",
                document.end
            )
        };
        inner.quoted(&mut word, None).map_err(advice)?;
        Ok(word)
    }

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

    fn next_tokens(&mut self) -> Result<Vec<Token>, ParseError> {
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
        } else if self.eat("2>&") {
            self.target("1")?;
            redirect(&[ErrToOut])
        } else if self.eat_any(&[">&", "1>&"]) {
            self.target("2")?;
            redirect(&[OutToErr])
        } else if self.eat("&>") {
            vec![self.output()?, Token::Redirect(ErrToOut)]
        } else if self.eat_any(&["2>>", "2>"]) {
            self.target("/dev/null")?;
            redirect(&[ErrToNull])
        } else if self.eat_any(&[">", "1>"]) {
            vec![self.output()?]
        } else if self.eat_any(&["<(", "(", ")"]) {
            return Err("subshells are not supported; join commands with && or ;, and quote a literal parenthesis".into());
        } else if self.eat("<") {
            Vec::from_iter(self.file()?.map(Token::FromFile))
        } else if self.eat("&") {
            return Err("nothing runs in the background; use -d to detach a container".into());
        } else if self.eat("~") {
            return Err(NO_TILDE.into());
        } else {
            vec![Token::Word(self.word()?)]
        })
    }

    /// After a `>`.
    fn output(&mut self) -> Result<Token, ParseError> {
        let appends = self.eat(">");
        let to_file = |path| Token::ToFile { path, appends };
        Ok((self.file()?).map_or(Token::Redirect(Redirect::OutToNull), to_file))
    }

    /// `None` for /dev/null.
    fn file(&mut self) -> Result<Option<Word>, ParseError> {
        while self.eat_any(&[" ", "\t"]) {}
        if self.eat("~") {
            return Err(NO_TILDE.into());
        }
        let word = self.word()?;
        match word.as_slice() {
            [] => Err(ParseError::usage("a redirection has no file")),
            [Piece::Text(text)] if text == "/dev/null" => Ok(None),
            _ => Ok(Some(word)),
        }
    }

    fn target(&mut self, only: &str) -> Result<(), ParseError> {
        while self.eat_any(&[" ", "\t"]) {}
        match self.word()?.as_slice() {
            [Piece::Text(text)] if text == only => Ok(()),
            _ => Err(NO_FILES.into()),
        }
    }

    fn word(&mut self) -> Result<Word, ParseError> {
        let mut word = Word::new();
        while let Some(c) = self.0.next_if(|c| !WORD_ENDS.contains(*c)) {
            match c {
                '\'' => loop {
                    match self
                        .0
                        .next()
                        .ok_or_else(|| ParseError::usage("a ' quote is never closed"))?
                    {
                        '\'' => break,
                        c => push(&mut word, c),
                    }
                },
                '"' => self.quoted(&mut word, Some('"'))?,
                '\\' => match self.0.next() {
                    Some('\n') => {}
                    escaped => push(&mut word, escaped.unwrap_or('\\')),
                },
                '$' if matches!(self.0.peek(), Some('\'' | '"')) => {
                    return Err("$'…' quoting is not supported; use plain quotes".into());
                }
                '$' | '`' => self.expansion(c, &mut word, false)?,
                c => push(&mut word, c),
            }
        }
        Ok(word)
    }

    /// Up to the quote `end`, or else to the end of the text.
    fn quoted(&mut self, word: &mut Word, end: Option<char>) -> Result<(), ParseError> {
        loop {
            let next = self.0.next();
            if next == end {
                return Ok(());
            }
            match next.ok_or_else(|| ParseError::usage("a \" quote is never closed"))? {
                '\\' => match self.0.next_if(|c| "$`\\\n".contains(*c) || Some(*c) == end) {
                    Some('\n') => {}
                    escaped => push(word, escaped.unwrap_or('\\')),
                },
                c @ ('$' | '`') => self.expansion(c, word, true)?,
                c => push(word, c),
            }
        }
    }

    fn expansion(
        &mut self,
        opener: char,
        word: &mut Word,
        is_quoted: bool,
    ) -> Result<(), ParseError> {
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
            if std::mem::replace(&mut self.1, Level::Substitution) != Level::Line {
                return Err(NO_SUBSTITUTION.into());
            }
            let tokens = self.tokens()?;
            self.eat(")")
                .then_some(())
                .ok_or_else(|| ParseError::usage("a $( is never closed"))?;
            self.1 = Level::Line;
            word.push(Piece::Output { tokens, is_quoted });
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
