//! One step of a line: a program with its input, its filters and its output file.
//!
//! In `cat a.sql | docker exec -i db psql | grep x > out`, the program is the last docker or
//! `xargs` command. What is piped into it becomes its [`Input`], and what follows it is a filter.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::parse::SimpleCommand;
use super::token::{InputRedirect, SUBSTITUTION_ONLY_IN_DOCKER, WordPart, expand_word};
use super::{Builtin, MAX_FILTERS, Routing, Sink, Substitutions, quote};
use crate::syntax::{Invocation, ParseError};
use crate::text::filter::Filter;

const NO_PIPED_CD: &str = "cd cannot be piped";

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub when: When,
    pub input: Option<Input>,
    pub program: Program,
    /// The commands that supply some of the arguments. Until they have run, `program` has
    /// placeholders for those arguments.
    pub substitutions: Option<Substitutions>,
    pub routing: Routing,
    pub filters: Vec<Filter>,
    pub file: Option<Redirection>,
    /// The argv of the program and then of each filter, for quoting the step in a message.
    pub stages: Vec<Vec<String>>,
    /// The directory that the step is judged for: the line's, as changed by each earlier `cd`.
    pub cwd: PathBuf,
}

/// When a step runs, according to the operator before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Always,
    /// `&&`
    AfterSuccess,
    /// `||`
    AfterFailure,
}

#[derive(Clone, Debug)]
pub enum Program {
    Docker(Invocation),
    Builtin(Builtin),
}

/// What a step's program gets on stdin.
#[derive(Clone, Debug)]
pub enum Input {
    Text(String),
    /// The contents of these files, one after the other.
    Files(Vec<PathBuf>),
    /// The output of another step.
    Piped(Box<Pipeline>),
    /// The whole of the shim's own stdin.
    CapturedStdin {
        file: Arc<File>,
        /// Distinguishes this content from any other, so that an approval covers only this one.
        hash: String,
    },
    /// The shim's own stdin, which has not ended yet.
    OpenStdin,
}

/// The file that a step's output is written to.
#[derive(Clone, Debug)]
pub struct Redirection {
    /// The path as it was typed, so it may be relative.
    pub path: PathBuf,
    pub appends: bool,
}

impl Pipeline {
    /// Builds a step from commands that are joined by `|`.
    pub(super) fn new(
        when: When,
        commands: &[SimpleCommand],
        cwd: &Path,
    ) -> Result<Self, ParseError> {
        check_pipe(commands)?;
        let docker_index = commands
            .iter()
            .rposition(|command| command.runs_docker() || command.runs("xargs"));
        let (upstream, rest) = commands.split_at(docker_index.unwrap_or(0));
        let Some((main, filter_commands)) = rest.split_first() else {
            return Err(ParseError::refused("a command is missing"));
        };
        let last = filter_commands.last().unwrap_or(main);

        let mut input = redirected_input(main, cwd)?;
        if main.runs_docker() && !upstream.is_empty() {
            input = Some(piped_input(upstream, cwd)?);
        }
        let (argv, substitutions) = match docker_index {
            Some(_) => {
                let substitutions = Substitutions::new(main, upstream, cwd)?;
                (
                    substitutions.argv_with_placeholders(cwd),
                    Some(substitutions),
                )
            }
            None => (builtin_argv(main, cwd)?, None),
        };

        let program = parse_program(main, &argv, cwd)?;
        if matches!(program, Program::Builtin(Builtin::Cd(_))) && !filter_commands.is_empty() {
            return Err(ParseError::refused(NO_PIPED_CD));
        }
        if docker_index.is_none() && (input.is_some() || last.output.is_some()) {
            return Err(ParseError::refused(
                "only a docker command reads or writes a file here",
            ));
        }

        let filter_argvs = filter_commands.iter().map(|command| command.argv(cwd));
        let filter_argvs: Vec<Vec<String>> = filter_argvs.collect::<Result<_, _>>()?;
        let filters = filter_argvs.iter().map(|argv| parse_filter(argv));
        Ok(Self {
            when,
            input,
            program,
            substitutions: substitutions.filter(|found| !found.sources.is_empty()),
            routing: step_routing(main, filter_commands),
            filters: filters.collect::<Result<_, _>>()?,
            file: output_file(last, cwd)?,
            stages: [vec![argv], filter_argvs].concat(),
            cwd: cwd.to_owned(),
        })
    }

    /// Builds the step for one docker command whose expansions and redirections a real shell handles.
    pub fn from_command(
        command: Invocation,
        argv: Vec<String>,
        input: Option<Input>,
        cwd: &Path,
    ) -> Self {
        Self {
            when: When::Always,
            input,
            program: Program::Docker(command),
            substitutions: None,
            routing: Routing::default(),
            filters: Vec::new(),
            file: None,
            stages: vec![argv],
            cwd: cwd.to_owned(),
        }
    }

    /// Returns the docker command, or `None` for a builtin.
    pub fn invocation(&self) -> Option<&Invocation> {
        match &self.program {
            Program::Docker(invocation) => Some(invocation),
            Program::Builtin(_) => None,
        }
    }

    /// Whether the step changes nothing in docker and writes no file.
    pub fn is_read(&self) -> bool {
        self.file.is_none() && self.invocation().is_none_or(Invocation::is_read)
    }

    /// Returns the steps that must run before this one can be planned, followed by this one.
    pub fn with_sources(&self) -> Vec<&Self> {
        let mut steps = Vec::new();
        if let Some(substitutions) = &self.substitutions {
            steps.extend(substitutions.sources.iter().flat_map(Self::with_sources));
        }
        if let Some(Input::Piped(source)) = &self.input {
            steps.extend(source.with_sources());
        }
        steps.push(self);
        steps
    }

    /// Returns the program with its input and output files, for the audit log.
    ///
    /// Filters and the text of a here-document are left out.
    pub fn text(&self) -> String {
        let mut text = self.stages.first().map(quote).unwrap_or_default();
        match &self.input {
            Some(Input::Files(files)) => {
                let paths = quote(files.iter().map(|file| file.to_string_lossy()));
                text += &format!(" < {paths}");
            }
            Some(Input::Piped(source)) => text = format!("{} | {text}", source.text()),
            Some(Input::Text(input)) => text += &format!(" < ({} bytes)", input.len()),
            Some(Input::CapturedStdin { .. } | Input::OpenStdin) | None => {}
        }
        if let Some(Redirection { path, appends }) = &self.file {
            let operator = if *appends { ">>" } else { ">" };
            text += &format!(" {operator} {}", quote([path.to_string_lossy()]));
        }
        text
    }
}

/// Fails if the pipe is too long, or has a file redirection in its middle.
fn check_pipe(commands: &[SimpleCommand]) -> Result<(), ParseError> {
    if commands.len() > MAX_FILTERS + 1 {
        return Err(ParseError::Refused(format!(
            "a command may be piped through {MAX_FILTERS} filters at most"
        )));
    }
    let writes_early = commands
        .iter()
        .rev()
        .skip(1)
        .any(|command| command.output.is_some());
    let reads_late = commands
        .iter()
        .skip(1)
        .any(|command| command.input.is_some());
    if writes_early || reads_late {
        return Err(ParseError::refused(
            "only the start of a pipe reads a file, and only its end writes one",
        ));
    }
    Ok(())
}

fn builtin_argv(command: &SimpleCommand, cwd: &Path) -> Result<Vec<String>, ParseError> {
    if !command.runs("echo") {
        return command.argv(cwd);
    }
    // `echo` may print `$?`, which has no value yet.
    let expanded = command.words.iter().map(|word| expand_word(word, cwd));
    Ok(expanded.map(|word| word.unwrap_or("$?".into())).collect())
}

fn parse_program(
    command: &SimpleCommand,
    argv: &[String],
    cwd: &Path,
) -> Result<Program, ParseError> {
    match argv.first().map(String::as_str) {
        Some("docker" | "docker-compose") => Ok(Program::Docker(Invocation::parse(argv)?)),
        Some("echo") => {
            let mut parts = command.words.iter().flatten();
            if parts.any(|part| matches!(part, WordPart::Substitution { .. })) {
                return Err(ParseError::refused(SUBSTITUTION_ONLY_IN_DOCKER));
            }
            let arguments = command.words.get(1..).unwrap_or_default();
            Ok(Program::Builtin(Builtin::parse_echo(arguments, cwd)))
        }
        _ => Ok(Program::Builtin(Builtin::parse(argv, cwd)?)),
    }
}

/// Bad arguments to a known filter are a usage error. An unknown program is refused.
fn parse_filter(argv: &[String]) -> Result<Filter, ParseError> {
    Filter::parse(argv).map_err(|message| {
        if argv.first().is_some_and(|name| Filter::exists(name)) {
            ParseError::Usage(message)
        } else {
            ParseError::Refused(message)
        }
    })
}

fn step_routing(main: &SimpleCommand, filters: &[SimpleCommand]) -> Routing {
    Routing {
        discard_result: filters
            .iter()
            .any(|filter| filter.routing.stdout == Sink::Null),
        ..main.routing
    }
}

fn output_file(command: &SimpleCommand, cwd: &Path) -> Result<Option<Redirection>, ParseError> {
    let Some(output) = &command.output else {
        return Ok(None);
    };
    Ok(Some(Redirection {
        path: expand_word(&output.path, cwd)?.into(),
        appends: output.appends,
    }))
}

/// Returns the input that `<` or a here-document gives the command, if it has either.
fn redirected_input(command: &SimpleCommand, cwd: &Path) -> Result<Option<Input>, ParseError> {
    let input = match &command.input {
        Some(InputRedirect::File(path)) => Input::Files(vec![cwd.join(expand_word(path, cwd)?)]),
        Some(InputRedirect::Heredoc(body)) => Input::Text(expand_word(body, cwd)?),
        None => return Ok(None),
    };
    Ok(Some(input))
}

/// Returns the input that these commands pipe into docker.
///
/// A plain `cat` or `echo` need not run, since its output is known from the line.
fn piped_input(upstream: &[SimpleCommand], cwd: &Path) -> Result<Input, ParseError> {
    if let [command] = upstream
        && command.runs("cat")
    {
        return cat_output(command, cwd);
    }
    let source = Pipeline::new(When::Always, upstream, cwd)?;
    match &source.program {
        Program::Builtin(Builtin::Echo(chunks))
            if let [text] = chunks.as_slice()
                && source.filters.is_empty() =>
        {
            Ok(Input::Text(text.clone()))
        }
        Program::Builtin(Builtin::Cd(_)) => Err(ParseError::refused(NO_PIPED_CD)),
        _ => Ok(Input::Piped(Box::new(source))),
    }
}

fn cat_output(cat: &SimpleCommand, cwd: &Path) -> Result<Input, ParseError> {
    let argv = cat.argv(cwd)?;
    let files = argv.get(1..).unwrap_or_default();
    let has_flags = files.iter().any(|file| file.starts_with('-'));
    match redirected_input(cat, cwd)? {
        Some(input) if files.is_empty() => Ok(input),
        None if !files.is_empty() && !has_flags => Ok(Input::Files(
            files.iter().map(|file| cwd.join(file)).collect(),
        )),
        _ => Err(ParseError::refused(
            "cat takes files or a here-document, and no flags",
        )),
    }
}
