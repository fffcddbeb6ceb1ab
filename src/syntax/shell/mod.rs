//! Parses the subset of shell syntax that dtool accepts. No shell is ever started.
//!
//! A line is parsed in three passes. `lex` splits it into tokens, `parse` groups the tokens into
//! pipelines of simple commands, and `pipeline` turns each of those into a step of the [`Script`].

mod builtin;
mod lex;
mod parse;
mod pipeline;
mod routing;
mod substitution;
mod token;

use std::path::Path;
use std::time::Duration;

use super::{Invocation, ParseError};
pub use builtin::Builtin;
pub use pipeline::{Input, Pipeline, Program, Redirection, When};
pub use routing::{Routing, Sink};
pub use substitution::Substitutions;

pub const MAX_LINE_BYTES: usize = 64 << 10;
pub const MAX_STEPS: usize = 32;
/// The limit for one step.
pub const MAX_FILTERS: usize = 16;
/// The limit for all `sleep` commands of a line together.
pub const MAX_SLEEP: Duration = Duration::from_secs(120);

/// A parsed line.
#[derive(Clone, Debug)]
pub struct Script {
    pub steps: Vec<Pipeline>,
}

impl Script {
    /// Parses a line that starts in the directory `cwd`.
    ///
    /// Fails if the line is malformed, uses unsupported syntax, or exceeds one of the limits.
    pub fn parse(line: &str, cwd: &Path) -> Result<Self, ParseError> {
        if line.len() > MAX_LINE_BYTES {
            return Err(ParseError::Refused(format!(
                "the line is longer than the limit of {MAX_LINE_BYTES} bytes"
            )));
        }
        if line.contains('\0') {
            return Err(ParseError::refused("the line holds a NUL character"));
        }
        let line = line.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let tokens = lex::tokenize(&line)?;

        let mut steps = Vec::new();
        let mut cwd = cwd.to_owned();
        for parsed in parse::parse_pipelines(tokens)? {
            let step = Pipeline::new(parsed.when, &parsed.commands, &cwd)?;
            if let Program::Builtin(Builtin::Cd(dir)) = &step.program {
                cwd.clone_from(dir);
            }
            steps.push(step);
        }

        let script = Self { steps };
        if script.total_sleep() > MAX_SLEEP {
            let seconds = MAX_SLEEP.as_secs();
            return Err(ParseError::Refused(format!(
                "a line may sleep {seconds} seconds at most"
            )));
        }
        if script.pipelines().count() > MAX_STEPS {
            return Err(too_many_steps());
        }
        Ok(script)
    }

    /// Returns every step, each preceded by the steps that produce its arguments or its input.
    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.steps.iter().flat_map(Pipeline::with_sources)
    }

    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.pipelines().filter_map(Pipeline::invocation)
    }

    pub fn is_read(&self) -> bool {
        self.pipelines().all(Pipeline::is_read)
    }

    fn total_sleep(&self) -> Duration {
        let mut total = Duration::ZERO;
        for step in self.pipelines() {
            if let Program::Builtin(Builtin::Sleep(duration)) = step.program {
                total = total.saturating_add(duration);
            }
        }
        total
    }
}

fn too_many_steps() -> ParseError {
    ParseError::Refused(format!("a line may hold {MAX_STEPS} commands at most"))
}

/// Joins words into a line that parses back to the same words.
///
/// Unlike `shell_words::join`, this leaves `a=b` unquoted.
pub fn quote<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted: Vec<String> = words
        .into_iter()
        .map(|word| quote_word(word.as_ref()))
        .collect();
    quoted.join(" ")
}

fn quote_word(word: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_=./:,@+%".contains(c);
    if !word.is_empty() && word.chars().all(is_safe) {
        word.to_owned()
    } else {
        shell_words::quote(word).into_owned()
    }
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
    fn errors_name_the_exceeded_limit() {
        for (line, message) in [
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
                parse(&line).unwrap_err().to_string().contains(message),
                "{message}"
            );
        }
    }
}
