//! The tokens of a line, and the expansion of its words.

use std::path::Path;

use crate::syntax::ParseError;

pub const SUBSTITUTION_ONLY_IN_DOCKER: &str =
    "command substitution works only in a docker command's arguments";
pub const STATUS_ONLY_IN_ECHO: &str = "$? works only in echo";

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(Word),
    And,
    Or,
    Semicolon,
    Newline,
    Pipe,
    Redirect(StreamRedirect),
    Input(InputRedirect),
    Output(OutputRedirect),
}

/// A word with its quotes removed, and its expansions not yet made.
pub type Word = Vec<WordPart>;

#[derive(Clone, Debug, PartialEq)]
pub enum WordPart {
    Text(String),
    /// `$PWD` or `$(pwd)`
    Cwd,
    /// `$?`
    ExitStatus,
    /// `$(…)`
    Substitution {
        tokens: Vec<Token>,
        is_quoted: bool,
    },
}

/// A redirection that involves no file other than /dev/null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamRedirect {
    StdoutToNull,
    StderrToNull,
    StderrToStdout,
    StdoutToStderr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InputRedirect {
    /// `< PATH`
    File(Word),
    /// The body of a here-document.
    Heredoc(Word),
}

/// `> PATH` or `>> PATH`
#[derive(Clone, Debug, PartialEq)]
pub struct OutputRedirect {
    pub path: Word,
    pub appends: bool,
}

impl WordPart {
    /// Returns the part's text. Fails for `$?` and `$(…)`, which are known only once the line runs.
    pub fn expand(&self, cwd: &Path) -> Result<String, ParseError> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Cwd => Ok(cwd.to_string_lossy().into_owned()),
            Self::ExitStatus => Err(ParseError::refused(STATUS_ONLY_IN_ECHO)),
            Self::Substitution { .. } => Err(ParseError::refused(SUBSTITUTION_ONLY_IN_DOCKER)),
        }
    }
}

/// Returns the word's text. Fails if it contains `$?` or `$(…)`.
pub fn expand_word(word: &Word, cwd: &Path) -> Result<String, ParseError> {
    word.iter().map(|part| part.expand(cwd)).collect()
}

/// Returns the word's text, or `None` if the word is empty or contains an expansion.
pub fn literal_text(word: &Word) -> Option<&str> {
    match word.as_slice() {
        [WordPart::Text(text)] => Some(text),
        _ => None,
    }
}
