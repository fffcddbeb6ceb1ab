//! One step of a line: a program, with what feeds it, its filters and its file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::lex::{Piece, Token};
use super::substitution::{Substitutions, expand};
use super::{Builtin, MAX_FILTERS, Program, Routing, Segment, Sink, When, quote};
use crate::syntax::{Invocation, ParseError};
use crate::text::filter::Filter;

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub when: When,
    pub input: Option<Input>,
    pub program: Program,
    /// The parts of its words that other commands give. Until then, `program` has a stand-in there.
    pub substitutions: Option<Substitutions>,
    pub routing: Routing,
    pub filters: Vec<Filter>,
    pub file: Option<Redirection>,
    /// The words of the program and of each filter, to quote the step back.
    pub stages: Vec<Vec<String>>,
    /// The folder that the step was judged for: the line's, after each earlier `cd`.
    pub cwd: PathBuf,
}

#[derive(Clone, Debug)]
pub enum Input {
    Text(String),
    Files(Vec<PathBuf>),
    /// What this step prints.
    Piped(Box<Pipeline>),
    /// The shim's own stdin, whole, with what tells it from other content.
    Given {
        file: Arc<File>,
        mark: String,
    },
    /// The shim's own stdin, which has not ended yet.
    Live,
}

#[derive(Clone, Debug)]
pub struct Redirection {
    /// As it was typed.
    pub path: PathBuf,
    pub appends: bool,
}

impl Segment {
    pub(super) fn is_one_of(&self, programs: &[&str]) -> bool {
        let first = self.words.first().map(Vec::as_slice);
        matches!(first, Some([Piece::Text(name)]) if programs.contains(&name.as_str()))
    }

    fn is_docker(&self) -> bool {
        self.is_one_of(&["docker", "docker-compose"])
    }

    fn input(&self, cwd: &Path) -> Result<Option<Input>, ParseError> {
        Ok(match &self.input {
            Some(Token::FromFile(path)) => Some(Input::Files(vec![cwd.join(expand(path, cwd)?)])),
            Some(Token::Document(text)) => Some(Input::Text(expand(text, cwd)?)),
            _ => None,
        })
    }

    fn argv(&self, cwd: &Path) -> Result<Vec<String>, ParseError> {
        self.words.iter().map(|word| expand(word, cwd)).collect()
    }
}

impl Pipeline {
    pub(super) fn new(when: When, segments: &[Segment], cwd: &Path) -> Result<Self, ParseError> {
        if segments.len() > MAX_FILTERS + 1 {
            return Err(
                format!("a command may be piped through {MAX_FILTERS} filters at most").into(),
            );
        }
        let start = segments
            .iter()
            .rposition(|it| it.is_docker() || it.is_one_of(&["xargs"]));
        let (feeding, own) = segments.split_at(start.unwrap_or(0));
        let (Some((first, piped)), Some((last, others))) =
            (own.split_first(), segments.split_last())
        else {
            return Err("a command is missing".into());
        };
        if others.iter().any(|it| it.file.is_some())
            || segments.iter().skip(1).any(|it| it.input.is_some())
        {
            return Err(
                "only the start of a pipe reads a file, and only its end writes one".into(),
            );
        }
        let (mut input, mut blanks) = (first.input(cwd)?, None);
        let argv = if first.is_one_of(&["echo"]) {
            Vec::from_iter(
                first
                    .words
                    .iter()
                    .map(|word| expand(word, cwd).unwrap_or("$?".into())),
            )
        } else if start.is_none() {
            first.argv(cwd)?
        } else {
            if first.is_docker() && !feeding.is_empty() {
                input = Some(Input::from(feeding, cwd)?);
            }
            let all = Substitutions::new(first, feeding, cwd)?;
            let argv = all.with_stand_ins(cwd);
            blanks = (!all.sources.is_empty()).then_some(all);
            argv
        };
        let program = match argv.first().map(String::as_str) {
            Some("docker" | "docker-compose") => Program::Docker(Invocation::parse(&argv)?),
            Some("echo")
                if first
                    .words
                    .iter()
                    .flatten()
                    .any(|it| matches!(it, Piece::Output { .. })) =>
            {
                return Err(super::substitution::ONLY_FOR_DOCKER.into());
            }
            Some("echo") => {
                Program::Builtin(Builtin::echo(first.words.get(1..).unwrap_or_default(), cwd))
            }
            _ => Program::Builtin(Builtin::parse(&argv, cwd)?),
        };
        if matches!(program, Program::Builtin(Builtin::Cd(_))) && !piped.is_empty() {
            return Err("cd cannot be piped".into());
        } else if start.is_none() && (input.is_some() || last.file.is_some()) {
            return Err("only a docker command reads or writes a file here".into());
        }
        let file = |(path, appends): &(_, bool)| {
            Ok::<_, ParseError>(Redirection {
                path: expand(path, cwd)?.into(),
                appends: *appends,
            })
        };
        let filter_words: Vec<_> = piped
            .iter()
            .map(|it| it.argv(cwd))
            .collect::<Result<_, _>>()?;
        let discard_result = piped.iter().any(|it| it.routing.stdout == Sink::Null);
        Ok(Self {
            when,
            input,
            program,
            substitutions: blanks,
            routing: Routing {
                discard_result,
                ..first.routing
            },
            filters: (filter_words.iter().map(|words| parse_filter(words)))
                .collect::<Result<_, _>>()?,
            file: last.file.as_ref().map(file).transpose()?,
            stages: [vec![argv], filter_words].concat(),
            cwd: cwd.to_owned(),
        })
    }

    /// One docker command that a real shell has expanded and wired.
    pub fn alone(command: Invocation, argv: Vec<String>, input: Option<Input>, cwd: &Path) -> Self {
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

    pub fn invocation(&self) -> Option<&Invocation> {
        match &self.program {
            Program::Docker(invocation) => Some(invocation),
            Program::Builtin(_) => None,
        }
    }

    pub fn is_read(&self) -> bool {
        self.file.is_none() && self.invocation().is_none_or(Invocation::is_read)
    }

    /// The steps that must have run before this one can be planned, and then itself.
    pub fn with_sources(&self) -> Vec<&Self> {
        let mut sources = Vec::from_iter(self.substitutions.iter().flat_map(|it| &it.sources));
        if let Some(Input::Piped(source)) = &self.input {
            sources.push(source);
        }
        let earlier = sources.into_iter().flat_map(Self::with_sources);
        earlier.chain([self]).collect()
    }

    /// The program with its files, for the audit log. A here-document's text is left out.
    pub fn text(&self) -> String {
        let mut text = self.stages.first().map(quote).unwrap_or_default();
        match &self.input {
            Some(Input::Files(files)) => {
                text += &format!(" < {}", quote(files.iter().map(|it| it.to_string_lossy())))
            }
            Some(Input::Piped(source)) => text = format!("{} | {text}", source.text()),
            Some(Input::Text(given)) => text += &format!(" < ({} bytes)", given.len()),
            Some(Input::Given { .. } | Input::Live) | None => {}
        }
        if let Some(Redirection { path, appends }) = &self.file {
            let operator = if *appends { ">>" } else { ">" };
            text += &format!(" {operator} {}", quote([path.to_string_lossy()]));
        }
        text
    }
}

fn parse_filter(words: &[String]) -> Result<Filter, ParseError> {
    Filter::parse(words).map_err(|cause| {
        if words.first().is_some_and(|name| Filter::exists(name)) {
            ParseError::Usage(cause)
        } else {
            ParseError::Refused(cause)
        }
    })
}

impl Input {
    fn from(feeding: &[Segment], cwd: &Path) -> Result<Self, ParseError> {
        if let [cat] = feeding
            && cat.is_one_of(&["cat"])
        {
            let argv = cat.argv(cwd)?;
            return match (argv.get(1..).unwrap_or_default(), cat.input(cwd)?) {
                ([], Some(input)) => Ok(input),
                (files, None)
                    if !files.is_empty() && !files.iter().any(|it| it.starts_with('-')) =>
                {
                    Ok(Self::Files(
                        files.iter().map(|file| cwd.join(file)).collect(),
                    ))
                }
                _ => Err("cat takes files or a here-document, and no flags".into()),
            };
        }
        let source = Pipeline::new(When::Always, feeding, cwd)?;
        Ok(match &source.program {
            Program::Builtin(Builtin::Echo(parts))
                if let [text] = parts.as_slice()
                    && source.filters.is_empty() =>
            {
                Self::Text(text.clone())
            }
            Program::Builtin(Builtin::Cd(_)) => return Err("cd cannot be piped".into()),
            _ => Self::Piped(source.into()),
        })
    }
}
