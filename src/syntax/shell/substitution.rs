//! Arguments that come from another command's output: `$(docker …)` and `| xargs docker …`.
//!
//! The inner commands, called *sources*, may only read. The outer command is first parsed with a
//! placeholder for each output, and parsed again once the sources have run.

use std::path::Path;

use super::parse::{SimpleCommand, parse_pipelines};
use super::token::{STATUS_ONLY_IN_ECHO, Token, Word, WordPart, expand_word};
use super::{Builtin, MAX_STEPS, Pipeline, Program, When};
use crate::syntax::{Invocation, Operands, ParseError};

/// Takes the place of a source's output while a line is judged before the source has run.
const PLACEHOLDER: &str = "RESULT";

#[derive(Clone, Debug)]
pub struct Substitutions {
    /// One step for each `$(…)` in order, and then the step that is piped into `xargs`.
    pub sources: Vec<Pipeline>,
    /// The words of the docker command, without `xargs` and its options.
    words: Vec<Word>,
    xargs: Option<Xargs>,
}

#[derive(Clone, Debug, Default)]
struct Xargs {
    /// `-n`: how many items each command gets.
    max_items: Option<usize>,
    /// `-I`: the text that each line of the input replaces.
    replace_text: Option<String>,
}

impl Substitutions {
    /// Finds the sources of a docker or `xargs` command. `upstream` is what is piped into it.
    ///
    /// Fails unless every source only reads.
    pub(super) fn new(
        command: &SimpleCommand,
        upstream: &[SimpleCommand],
        cwd: &Path,
    ) -> Result<Self, ParseError> {
        let mut words = command.words.clone();
        let mut sources = Vec::new();
        for part in words.iter().flatten() {
            match part {
                WordPart::Substitution { tokens, .. } => sources.push(parse_source(tokens, cwd)?),
                WordPart::ExitStatus => return Err(ParseError::refused(STATUS_ONLY_IN_ECHO)),
                WordPart::Text(_) | WordPart::Cwd => {}
            }
        }

        let mut xargs = None;
        if command.runs("xargs") {
            let is_docker = |word: &Word| {
                expand_word(word, cwd)
                    .is_ok_and(|text| text == "docker" || text == "docker-compose")
            };
            let docker_index = words.iter().position(is_docker).ok_or_else(bad_xargs)?;
            let options = words.drain(..docker_index).skip(1);
            let options = options
                .map(|word| expand_word(&word, cwd))
                .collect::<Result<_, _>>()?;
            xargs = Some(Xargs::parse(options).ok_or_else(bad_xargs)?);
            sources.push(Pipeline::new(When::Always, upstream, cwd)?);
        }

        if !sources
            .iter()
            .flat_map(Pipeline::with_sources)
            .all(is_allowed_source)
        {
            return Err(ParseError::refused(
                "only a docker command that reads can give another its arguments; run the inner command first, then pass its result",
            ));
        }
        Ok(Self {
            sources,
            words,
            xargs,
        })
    }

    pub(super) fn argv_with_placeholders(&self, cwd: &Path) -> Vec<String> {
        let outputs = vec![PLACEHOLDER.to_owned(); self.sources.len()];
        self.build_argvs(&outputs, cwd, false).concat()
    }

    /// Returns the commands to run, given the output of each source. Only `xargs` gives several.
    ///
    /// `takes_many` says that the verb takes any number of operands, so one command is enough.
    fn build_argvs(&self, outputs: &[String], cwd: &Path, takes_many: bool) -> Vec<Vec<String>> {
        let mut outputs = outputs.iter();
        let mut argv = Vec::new();
        for word in &self.words {
            argv.push(String::new());
            for part in word {
                // As in a shell, the first field continues the current argument.
                let mut fields = expand_to_fields(part, &mut outputs, cwd).into_iter();
                if let Some(argument) = argv.last_mut() {
                    argument.extend(fields.next());
                }
                argv.extend(fields);
            }
        }
        match (&self.xargs, outputs.next()) {
            (Some(xargs), Some(input)) => xargs.build_argvs(&argv, input, takes_many),
            _ => vec![argv],
        }
    }
}

/// Parses the inside of `$(…)`.
fn parse_source(tokens: &[Token], cwd: &Path) -> Result<Pipeline, ParseError> {
    match parse_pipelines(tokens.to_vec())?.as_slice() {
        [parsed] => Pipeline::new(parsed.when, &parsed.commands, cwd),
        _ => Err(ParseError::refused(
            "a command substitution holds one command",
        )),
    }
}

fn is_allowed_source(step: &Pipeline) -> bool {
    let is_cd = matches!(step.program, Program::Builtin(Builtin::Cd(_)));
    step.is_read() && step.input.is_none() && !is_cd
}

/// Expands one part of a word. A `$(…)` takes the next output, and splits it unless it is quoted.
fn expand_to_fields(
    part: &WordPart,
    outputs: &mut std::slice::Iter<'_, String>,
    cwd: &Path,
) -> Vec<String> {
    let WordPart::Substitution { is_quoted, .. } = part else {
        return part.expand(cwd).into_iter().collect();
    };
    match outputs.next() {
        Some(output) if *is_quoted => vec![output.trim_end_matches('\n').into()],
        Some(output) => output.split_whitespace().map(String::from).collect(),
        None => Vec::new(),
    }
}

fn bad_xargs() -> ParseError {
    ParseError::refused("xargs takes -r, -n N and -I TEXT, then a docker command")
}

impl Xargs {
    /// Returns `None` if an option is unsupported or has a bad value.
    fn parse(options: Vec<String>) -> Option<Self> {
        let mut xargs = Self::default();
        let mut options = options.into_iter();
        while let Some(option) = options.next() {
            if option == "-r" || option == "--no-run-if-empty" {
                continue;
            }
            let (name, attached) = option.split_at_checked(2)?;
            let value = if attached.is_empty() {
                options.next()?
            } else {
                attached.to_owned()
            };
            match name {
                "-n" => xargs.max_items = Some(value.parse().ok().filter(|count| *count > 0)?),
                "-I" if !value.is_empty() => xargs.replace_text = Some(value),
                _ => return None,
            }
        }
        Some(xargs)
    }

    /// Returns the commands that `xargs` would run for this input.
    fn build_argvs(&self, argv: &[String], input: &str, takes_many: bool) -> Vec<Vec<String>> {
        let append_in_batches = |base: &[String], items: Vec<String>, max_items: usize| {
            let batch_size = if takes_many { usize::MAX } else { max_items };
            items
                .chunks(batch_size)
                .map(|batch| [base, batch].concat())
                .collect()
        };
        let Some(replace_text) = &self.replace_text else {
            let items = input.split_whitespace().map(String::from).collect();
            return append_in_batches(argv, items, self.max_items.unwrap_or(usize::MAX));
        };

        let lines = input.lines().map(str::trim).filter(|line| !line.is_empty());
        // Replacing only the whole last argument is the same as appending.
        if let Some((last, base)) = argv.split_last()
            && last == replace_text
            && !base.iter().any(|word| word.contains(replace_text))
        {
            return append_in_batches(base, lines.map(String::from).collect(), 1);
        }
        lines
            .map(|line| {
                argv.iter()
                    .map(|word| word.replace(replace_text, line))
                    .collect()
            })
            .collect()
    }
}

impl Pipeline {
    /// Returns the steps that this one becomes, given the output of each of its sources.
    ///
    /// Fails if an output would add a flag, change the verb, or start too many commands.
    pub fn substitute(&self, outputs: &[String]) -> Result<Vec<Self>, ParseError> {
        let Some(substitutions) = &self.substitutions else {
            return Ok(vec![self.clone()]);
        };
        let Some(judged) = self.invocation() else {
            return Ok(vec![self.clone()]);
        };
        let mut fields = outputs.iter().flat_map(|output| output.split_whitespace());
        if let Some(flag) = fields.find(|field| field.starts_with('-')) {
            return Err(ParseError::Refused(format!(
                "the inner command gave {flag}, which would be read as a flag"
            )));
        }

        let takes_many = matches!(judged.verb.operands, Operands::Between(_, usize::MAX));
        let argvs = substitutions.build_argvs(outputs, &self.cwd, takes_many);
        if argvs.len() > MAX_STEPS || (argvs.len() > 1 && self.file.is_some()) {
            return Err(ParseError::Refused(format!(
                "xargs may start {MAX_STEPS} commands at most, and one where there is a file"
            )));
        }

        let mut steps = Vec::new();
        for argv in argvs {
            let command = Invocation::parse(&argv)?;
            if command.route() != judged.route() {
                return Err(ParseError::refused(
                    "the inner command may not choose the verb",
                ));
            }
            let mut step = self.clone();
            step.program = Program::Docker(command);
            step.substitutions = None;
            step.stages.splice(..1, [argv]);
            steps.push(step);
        }
        Ok(steps)
    }
}
