//! The accepted subset of shell syntax. No shell is ever started.

mod builtin;
mod lex;
mod pipeline;
mod substitution;

use std::path::Path;
use std::time::Duration;

use super::{Invocation, ParseError};
pub use builtin::Builtin;
use lex::{Redirect, Token, Word};
pub use pipeline::{Input, Pipeline, Redirection};
pub use substitution::Substitutions;

pub const MAX_LINE_BYTES: usize = 64 << 10;
pub const MAX_STEPS: usize = 32;
pub const MAX_FILTERS: usize = 16;
pub const MAX_SLEEP: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Script {
    pub steps: Vec<Pipeline>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Always,
    AfterSuccess,
    AfterFailure,
}

#[derive(Clone, Debug)]
pub enum Program {
    Docker(Invocation),
    Builtin(Builtin),
}

/// Where the program's two streams go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Routing {
    pub stdout: Sink,
    pub stderr: Sink,
    /// The last filter's output goes to /dev/null.
    pub discard_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sink {
    Pipe,
    /// Past the filters, straight to the reader.
    Aside,
    Null,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            stdout: Sink::Pipe,
            stderr: Sink::Aside,
            discard_result: false,
        }
    }
}

impl Routing {
    fn after(mut self, redirect: Redirect) -> Self {
        match redirect {
            Redirect::OutToNull => self.stdout = Sink::Null,
            Redirect::ErrToNull => self.stderr = Sink::Null,
            Redirect::ErrToOut => self.stderr = self.stdout,
            Redirect::OutToErr => self.stdout = self.stderr,
        }
        self
    }
}

#[derive(Default)]
struct Segment {
    words: Vec<Word>,
    routing: Routing,
    /// The last `<` or here-document.
    input: Option<Token>,
    /// The last `>`, and whether it appends.
    file: Option<(Word, bool)>,
}

impl Script {
    pub fn parse(line: &str, cwd: &Path) -> Result<Self, ParseError> {
        if line.len() > MAX_LINE_BYTES {
            return Err(
                format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes").into(),
            );
        }
        if line.contains('\0') {
            return Err("the line holds a NUL character".into());
        }
        let line = line.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut steps = Vec::new();
        let mut cwd = cwd.to_owned();
        for (when, stages) in pipelines(lex::tokens(&line)?)? {
            let step = Pipeline::new(when, &stages, &cwd)?;
            if let Program::Builtin(Builtin::Cd(folder)) = &step.program {
                cwd.clone_from(folder);
            }
            steps.push(step);
        }
        let sleep =
            steps
                .iter()
                .flat_map(Pipeline::with_sources)
                .fold(Duration::ZERO, |sum, step| match step.program {
                    Program::Builtin(Builtin::Sleep(time)) => sum.saturating_add(time),
                    _ => sum,
                });
        if sleep > MAX_SLEEP {
            return Err(format!("a line may sleep {} seconds at most", MAX_SLEEP.as_secs()).into());
        }
        let script = Self { steps };
        match script.pipelines().count() > MAX_STEPS {
            true => Err(format!("a line may hold {MAX_STEPS} commands at most").into()),
            false => Ok(script),
        }
    }

    /// Each step, after those that run first to feed it.
    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.steps.iter().flat_map(Pipeline::with_sources)
    }

    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.pipelines().filter_map(Pipeline::invocation)
    }

    pub fn is_read(&self) -> bool {
        self.pipelines().all(Pipeline::is_read)
    }
}

fn pipelines(tokens: Vec<Token>) -> Result<Vec<(When, Vec<Segment>)>, ParseError> {
    let mut pipelines = Vec::new();
    let (mut when, mut stages, mut stage) = (When::Always, Vec::new(), Segment::default());
    for token in tokens.into_iter().chain([Token::Newline]) {
        match token {
            Token::Word(word) => stage.words.push(word),
            Token::Redirect(redirect) => stage.routing = stage.routing.after(redirect),
            Token::FromFile(_) | Token::Document(_) => stage.input = Some(token),
            Token::ToFile { path, appends } => {
                // An earlier 2>&1 means the reader, and stays so.
                if stage.routing.stderr == Sink::Pipe {
                    stage.routing.stderr = Sink::Aside;
                }
                (stage.routing.stdout, stage.file) = (Sink::Pipe, Some((path, appends)));
            }
            Token::Newline if stage.file.is_some() && stage.words.is_empty() => {
                return Err(ParseError::usage("a redirection has no command"));
            }
            Token::Newline if stage.words.is_empty() => {}
            _ if stage.words.is_empty() => {
                return Err(ParseError::usage("an operator has no command before it"));
            }
            Token::Pipe => stages.push(std::mem::take(&mut stage)),
            separator => {
                stages.push(std::mem::take(&mut stage));
                pipelines.push((when, std::mem::take(&mut stages)));
                when = match separator {
                    Token::And => When::AfterSuccess,
                    Token::Or => When::AfterFailure,
                    _ => When::Always,
                };
            }
        }
    }
    if when != When::Always || !stages.is_empty() {
        Err(ParseError::usage("the line ends in an operator"))
    } else if pipelines.is_empty() {
        Err(ParseError::usage("the line is empty; try docker ps"))
    } else if pipelines.len() > MAX_STEPS {
        Err(format!("a line may hold {MAX_STEPS} commands at most").into())
    } else {
        Ok(pipelines)
    }
}

/// Words as a line that parses back to them. Unlike `shell_words::join`, it leaves `a=b` bare.
pub fn quote<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_bare = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_=./:,@+%".contains(c))
    };
    let quoted = words.into_iter().map(|word| match word.as_ref() {
        word if is_bare(word) => word.to_owned(),
        word => shell_words::quote(word).into_owned(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Vec<Pipeline>, ParseError> {
        Script::parse(line, Path::new("/p")).map(|script| script.steps)
    }

    #[test]
    fn cd_moves_pwd_for_later_steps() {
        let steps =
            parse("cd a/../b && docker run -v \"$(pwd)\":/x -v ${PWD}/c:/y -v `pwd`:/z i").unwrap();
        assert_eq!(
            quote(&steps[1].stages[0]),
            "docker run -v /p/b:/x -v /p/b/c:/y -v /p/b:/z i"
        );
    }

    #[test]
    fn redirections_apply_in_order() {
        let routing =
            |line| parse(line).map(|steps| (steps[0].routing.stdout, steps[0].routing.stderr));
        assert_eq!(
            routing("docker ps >/dev/null 2>&1"),
            Ok((Sink::Null, Sink::Null))
        );
        assert_eq!(
            routing("docker ps 2>&1 >/dev/null"),
            Ok((Sink::Null, Sink::Pipe))
        );
        assert_eq!(routing("docker ps |& cat"), Ok((Sink::Pipe, Sink::Pipe)));
    }

    #[test]
    fn a_digit_inside_a_word_is_not_a_descriptor() {
        let steps = parse("docker logs web2>/dev/null").unwrap();
        assert_eq!(steps[0].stages[0], ["docker", "logs", "web2"]);
        assert_eq!(steps[0].routing.stdout, Sink::Null);
    }

    #[test]
    fn crlf_and_a_bom_change_nothing() {
        let steps = parse("\u{feff}docker ps \\\r\n -a\r\n\r\ndocker images\r\n").unwrap();
        assert_eq!(steps[0].stages[0], ["docker", "ps", "-a"]);
        assert_eq!(steps.len(), 2);
    }

    #[test]
    fn limits_are_refused_by_name() {
        for (line, cause) in [
            ("docker ps;".repeat(MAX_STEPS + 1), "commands at most"),
            (
                format!("docker ps{}", "|cat".repeat(MAX_FILTERS + 1)),
                "filters at most",
            ),
            (
                format!("echo {}", "x".repeat(MAX_LINE_BYTES)),
                "longer than",
            ),
            ("sleep 100; sleep 1m".into(), "sleep"),
            ("$(".repeat(20_000), "substitution"),
        ] {
            assert!(
                parse(&line).unwrap_err().to_string().contains(cause),
                "{cause}"
            );
        }
    }
}
