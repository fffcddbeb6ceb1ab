//! Groups a line's tokens into pipelines of simple commands.

use std::mem;
use std::path::Path;

use super::token::{InputRedirect, OutputRedirect, Token, Word, expand_word, literal_text};
use super::{MAX_STEPS, Routing, When, too_many_steps};
use crate::syntax::ParseError;

/// Commands that are joined by `|`, before their words are expanded.
pub struct ParsedPipeline {
    pub when: When,
    pub commands: Vec<SimpleCommand>,
}

/// The words and redirections between two operators.
#[derive(Default)]
pub struct SimpleCommand {
    pub words: Vec<Word>,
    pub routing: Routing,
    /// The last `<` or here-document.
    pub input: Option<InputRedirect>,
    /// The last `>` or `>>`.
    pub output: Option<OutputRedirect>,
}

impl SimpleCommand {
    /// Whether the first word is exactly `program`.
    pub fn runs(&self, program: &str) -> bool {
        self.words.first().and_then(literal_text) == Some(program)
    }

    pub fn runs_docker(&self) -> bool {
        self.runs("docker") || self.runs("docker-compose")
    }

    /// Expands the words. Fails if one contains `$?` or `$(…)`.
    pub fn argv(&self, cwd: &Path) -> Result<Vec<String>, ParseError> {
        self.words
            .iter()
            .map(|word| expand_word(word, cwd))
            .collect()
    }
}

/// Fails if there is no command at all, if an operator lacks one, or if there are too many.
pub fn parse_pipelines(tokens: Vec<Token>) -> Result<Vec<ParsedPipeline>, ParseError> {
    let mut pipelines = Vec::new();
    let mut when = When::Always;
    let mut commands = Vec::new();
    let mut command = SimpleCommand::default();
    for token in tokens.into_iter().chain([Token::Newline]) {
        match token {
            Token::Word(word) => command.words.push(word),
            Token::Redirect(redirect) => command.routing.apply(redirect),
            Token::Input(input) => command.input = Some(input),
            Token::Output(output) => {
                command.routing.redirect_stdout_to_file();
                command.output = Some(output);
            }
            Token::Newline if command.words.is_empty() => {
                if command.output.is_some() {
                    return Err(ParseError::usage("a redirection has no command"));
                }
            }
            _ if command.words.is_empty() => {
                return Err(ParseError::usage("an operator has no command before it"));
            }
            Token::Pipe => commands.push(mem::take(&mut command)),
            Token::And | Token::Or | Token::Semicolon | Token::Newline => {
                commands.push(mem::take(&mut command));
                pipelines.push(ParsedPipeline {
                    when,
                    commands: mem::take(&mut commands),
                });
                when = match token {
                    Token::And => When::AfterSuccess,
                    Token::Or => When::AfterFailure,
                    _ => When::Always,
                };
            }
        }
    }

    if when != When::Always || !commands.is_empty() {
        return Err(ParseError::usage("the line ends in an operator"));
    }
    if pipelines.is_empty() {
        return Err(ParseError::usage("the line is empty; try docker ps"));
    }
    if pipelines.len() > MAX_STEPS {
        return Err(too_many_steps());
    }
    Ok(pipelines)
}
