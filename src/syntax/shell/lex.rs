//! Splits a line into words and operators. Syntax that is not handled here is refused.

use std::iter::Peekable;
use std::str::Chars;

use super::token::{
    InputRedirect, OutputRedirect, StreamRedirect, Token, Word, WordPart, literal_text,
};
use crate::syntax::ParseError;

/// The characters that end a word unless they are quoted.
const METACHARACTERS: &str = " \t\n|&;<>()";

const NO_FILES: &str = "stderr can go only to /dev/null or where stdout goes; write > FILE 2>&1";
const NO_TILDE: &str = "~ is not expanded; write the full path";
const NO_SUBSTITUTION: &str = "command substitution is written $(docker …), and does not nest";
const NO_HERE_STRINGS: &str = "<<< is not supported; write echo TEXT | docker …";
const NO_SUBSHELLS: &str =
    "subshells are not supported; join commands with && or ;, and quote a literal parenthesis";
const NO_BACKGROUND: &str = "nothing runs in the background; use -d to detach a container";
const NO_DOLLAR_QUOTES: &str = "$'…' quoting is not supported; use plain quotes";
const NO_VARIABLES: &str =
    "no variable but $PWD is expanded; write the value, or single-quote a literal $";

pub fn tokenize(line: &str) -> Result<Vec<Token>, ParseError> {
    let mut lexer = Lexer {
        chars: line.chars().peekable(),
        is_nested: false,
    };
    lexer.read_tokens()
}

struct Lexer<'a> {
    chars: Peekable<Chars<'a>>,
    /// The lexer is inside `$(…)` or a here-document, where `$(…)` is not allowed.
    is_nested: bool,
}

/// A here-document whose `<<` has been read, and whose body starts on the next line.
struct PendingHeredoc {
    /// The index of the placeholder token that the body will replace.
    token_index: usize,
    delimiter: String,
    /// The delimiter was quoted, so nothing in the body is expanded.
    is_literal: bool,
    /// The operator was `<<-`.
    strips_tabs: bool,
}

impl PendingHeredoc {
    fn unterminated_error(&self) -> ParseError {
        ParseError::Usage(format!(
            "the here-document never ends; close it with a line {}",
            self.delimiter
        ))
    }
}

impl Lexer<'_> {
    /// Reads up to the end of the text, or up to the `)` that closes the current `$(…)`.
    fn read_tokens(&mut self) -> Result<Vec<Token>, ParseError> {
        let mut tokens = Vec::new();
        let mut heredocs = Vec::new();
        while let Some(&next) = self.chars.peek() {
            if next == ')' && self.is_nested {
                break;
            }
            if self.eat_any(&[" ", "\t", "\\\n"]) {
                continue;
            }
            if next == '#' {
                self.skip_comment();
            } else if self.eat("<<<") {
                return Err(ParseError::refused(NO_HERE_STRINGS));
            } else if self.eat("<<") {
                heredocs.push(self.read_heredoc_start(tokens.len())?);
                // A placeholder, until the body has been read.
                tokens.push(Token::Newline);
            } else if self.eat("\n") {
                for heredoc in heredocs.drain(..) {
                    let body = self.read_heredoc_body(&heredoc)?;
                    if let Some(placeholder) = tokens.get_mut(heredoc.token_index) {
                        *placeholder = Token::Input(InputRedirect::Heredoc(body));
                    }
                }
                tokens.push(Token::Newline);
            } else {
                tokens.extend(self.read_operator_or_word()?);
            }
        }
        match heredocs.first() {
            Some(heredoc) => Err(heredoc.unterminated_error()),
            None => Ok(tokens),
        }
    }

    /// Consumes `text` if it comes next, and returns whether it did.
    fn eat(&mut self, text: &str) -> bool {
        let mut lookahead = self.chars.clone();
        let matches = text.chars().all(|c| lookahead.next() == Some(c));
        if matches {
            self.chars = lookahead;
        }
        matches
    }

    fn eat_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.eat(text))
    }

    fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t"]) {}
    }

    fn skip_comment(&mut self) {
        while self.chars.next_if(|c| *c != '\n').is_some() {}
    }

    /// Reads what follows `<<`.
    fn read_heredoc_start(&mut self, token_index: usize) -> Result<PendingHeredoc, ParseError> {
        let strips_tabs = self.eat("-");
        self.skip_blanks();
        let mut lookahead = self
            .chars
            .clone()
            .take_while(|c| !METACHARACTERS.contains(*c));
        let is_literal = lookahead.any(|c| "'\"\\".contains(c));
        let word = self.read_word()?;
        let Some(delimiter) = literal_text(&word) else {
            return Err(ParseError::refused(
                "a here-document needs a plain word to end it, such as <<'EOF'",
            ));
        };
        Ok(PendingHeredoc {
            token_index,
            delimiter: delimiter.to_owned(),
            is_literal,
            strips_tabs,
        })
    }

    fn read_heredoc_body(&mut self, heredoc: &PendingHeredoc) -> Result<Word, ParseError> {
        let mut body = String::new();
        loop {
            if self.chars.peek().is_none() {
                return Err(heredoc.unterminated_error());
            }
            if heredoc.strips_tabs {
                while self.eat("\t") {}
            }
            let line: String = self.chars.by_ref().take_while(|c| *c != '\n').collect();
            if line == heredoc.delimiter {
                break;
            }
            body.push_str(&line);
            body.push('\n');
        }
        if heredoc.is_literal {
            return Ok(vec![WordPart::Text(body)]);
        }

        let mut word = Word::new();
        let mut body_lexer = Lexer {
            chars: body.chars().peekable(),
            is_nested: true,
        };
        if body_lexer.read_double_quoted(&mut word, None).is_err() {
            return Err(ParseError::Refused(format!(
                "nothing but $PWD is expanded in a here-document; write <<'{}' to pass it as it is",
                heredoc.delimiter
            )));
        }
        Ok(word)
    }

    /// Reads one operator or word. `|&` and `&>` give two tokens, and `< /dev/null` gives none.
    fn read_operator_or_word(&mut self) -> Result<Vec<Token>, ParseError> {
        const STDERR_TO_STDOUT: Token = Token::Redirect(StreamRedirect::StderrToStdout);
        let tokens = if self.eat("&&") {
            vec![Token::And]
        } else if self.eat("||") {
            vec![Token::Or]
        } else if self.eat("|&") {
            vec![STDERR_TO_STDOUT, Token::Pipe]
        } else if self.eat("|") {
            vec![Token::Pipe]
        } else if self.eat(";") {
            vec![Token::Semicolon]
        } else if self.eat("2>&") {
            self.expect_redirect_target("1")?;
            vec![STDERR_TO_STDOUT]
        } else if self.eat_any(&[">&", "1>&"]) {
            self.expect_redirect_target("2")?;
            vec![Token::Redirect(StreamRedirect::StdoutToStderr)]
        } else if self.eat("&>") {
            vec![self.read_output_redirect()?, STDERR_TO_STDOUT]
        } else if self.eat_any(&["2>>", "2>"]) {
            self.expect_redirect_target("/dev/null")?;
            vec![Token::Redirect(StreamRedirect::StderrToNull)]
        } else if self.eat_any(&[">", "1>"]) {
            vec![self.read_output_redirect()?]
        } else if self.eat_any(&["<(", "(", ")"]) {
            return Err(ParseError::refused(NO_SUBSHELLS));
        } else if self.eat("<") {
            match self.read_redirect_path()? {
                Some(path) => vec![Token::Input(InputRedirect::File(path))],
                None => Vec::new(),
            }
        } else if self.eat("&") {
            return Err(ParseError::refused(NO_BACKGROUND));
        } else if self.eat("~") {
            return Err(ParseError::refused(NO_TILDE));
        } else {
            vec![Token::Word(self.read_word()?)]
        };
        Ok(tokens)
    }

    /// Reads what follows `>`.
    fn read_output_redirect(&mut self) -> Result<Token, ParseError> {
        let appends = self.eat(">");
        Ok(match self.read_redirect_path()? {
            Some(path) => Token::Output(OutputRedirect { path, appends }),
            None => Token::Redirect(StreamRedirect::StdoutToNull),
        })
    }

    /// Reads the path of a redirection. Returns `None` for /dev/null.
    fn read_redirect_path(&mut self) -> Result<Option<Word>, ParseError> {
        self.skip_blanks();
        if self.eat("~") {
            return Err(ParseError::refused(NO_TILDE));
        }
        let path = self.read_word()?;
        if path.is_empty() {
            return Err(ParseError::usage("a redirection has no file"));
        }
        if literal_text(&path) == Some("/dev/null") {
            return Ok(None);
        }
        Ok(Some(path))
    }

    /// Reads the target of a redirection that supports only one, and fails on any other.
    fn expect_redirect_target(&mut self, expected: &str) -> Result<(), ParseError> {
        self.skip_blanks();
        let target = self.read_word()?;
        if literal_text(&target) != Some(expected) {
            return Err(ParseError::refused(NO_FILES));
        }
        Ok(())
    }

    fn read_word(&mut self) -> Result<Word, ParseError> {
        let mut word = Word::new();
        while let Some(c) = self.chars.next_if(|c| !METACHARACTERS.contains(*c)) {
            match c {
                '\'' => self.read_single_quoted(&mut word)?,
                '"' => self.read_double_quoted(&mut word, Some('"'))?,
                '\\' => push_escaped(&mut word, self.chars.next()),
                '$' if matches!(self.chars.peek(), Some('\'' | '"')) => {
                    return Err(ParseError::refused(NO_DOLLAR_QUOTES));
                }
                '$' => self.read_dollar(&mut word, false)?,
                '`' => self.read_backquoted(&mut word)?,
                _ => push_char(&mut word, c),
            }
        }
        Ok(word)
    }

    fn read_single_quoted(&mut self, word: &mut Word) -> Result<(), ParseError> {
        for c in self.chars.by_ref() {
            if c == '\'' {
                return Ok(());
            }
            push_char(word, c);
        }
        Err(ParseError::usage("a ' quote is never closed"))
    }

    /// Reads up to `closing_quote`. For a here-document that is `None`, the end of the text.
    fn read_double_quoted(
        &mut self,
        word: &mut Word,
        closing_quote: Option<char>,
    ) -> Result<(), ParseError> {
        let is_escapable = |c: &char| "$`\\\n".contains(*c) || Some(*c) == closing_quote;
        loop {
            let next = self.chars.next();
            if next == closing_quote {
                return Ok(());
            }
            match next {
                None => return Err(ParseError::usage("a \" quote is never closed")),
                Some('\\') => push_escaped(word, self.chars.next_if(is_escapable)),
                Some('$') => self.read_dollar(word, true)?,
                Some('`') => self.read_backquoted(word)?,
                Some(c) => push_char(word, c),
            }
        }
    }

    /// Reads what follows a backquote. The only command allowed there is `pwd`.
    fn read_backquoted(&mut self, word: &mut Word) -> Result<(), ParseError> {
        if !self.eat("pwd`") {
            return Err(ParseError::refused(NO_SUBSTITUTION));
        }
        word.push(WordPart::Cwd);
        Ok(())
    }

    /// Reads what follows `$`. A `$` that a shell would not expand is plain text.
    fn read_dollar(&mut self, word: &mut Word, is_quoted: bool) -> Result<(), ParseError> {
        let mut name = String::new();
        while let Some(c) = self
            .chars
            .next_if(|c| c.is_ascii_alphanumeric() || *c == '_')
        {
            name.push(c);
        }
        if !name.is_empty() && name != "PWD" {
            return Err(ParseError::refused(NO_VARIABLES));
        }

        let starts_expansion = |c: &char| "{[$!#*@-".contains(*c);
        if name == "PWD" || self.eat_any(&["{PWD}", "(pwd)"]) {
            word.push(WordPart::Cwd);
        } else if self.eat("?") {
            word.push(WordPart::ExitStatus);
        } else if self.eat("(") {
            let tokens = self.read_substitution()?;
            word.push(WordPart::Substitution { tokens, is_quoted });
        } else if self.eat("\\\n") || self.chars.peek().is_some_and(starts_expansion) {
            return Err(ParseError::refused(NO_VARIABLES));
        } else {
            push_char(word, '$');
        }
        Ok(())
    }

    /// Reads what follows `$(`, including the closing parenthesis.
    fn read_substitution(&mut self) -> Result<Vec<Token>, ParseError> {
        if self.is_nested {
            return Err(ParseError::refused(NO_SUBSTITUTION));
        }
        self.is_nested = true;
        let tokens = self.read_tokens()?;
        if !self.eat(")") {
            return Err(ParseError::usage("a $( is never closed"));
        }
        self.is_nested = false;
        Ok(tokens)
    }
}

fn push_char(word: &mut Word, c: char) {
    match word.last_mut() {
        Some(WordPart::Text(text)) => text.push(c),
        _ => word.push(WordPart::Text(c.into())),
    }
}

/// Pushes the character that a backslash escapes, or the backslash itself if it escapes nothing.
fn push_escaped(word: &mut Word, escaped: Option<char>) {
    match escaped {
        // A line continuation.
        Some('\n') => {}
        Some(c) => push_char(word, c),
        None => push_char(word, '\\'),
    }
}
