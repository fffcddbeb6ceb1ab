//! Words that a docker read gives: `$(docker …)` and `| xargs docker …`.

use std::path::Path;

use super::lex::{Piece, Word};
use super::{MAX_STEPS, Pipeline, Program, Segment, When, pipelines};
use crate::syntax::{Invocation, Operands, ParseError};

pub const ONLY_FOR_DOCKER: &str = "command substitution works only in a docker command's arguments";
const XARGS: &str = "xargs takes -r, -n N and -I TEXT, then a docker command";
/// What a line is judged with before its reads have run.
const STAND_IN: &str = "RESULT";

#[derive(Clone, Debug)]
pub struct Substitutions {
    /// One for each `$(…)` in order, and then the one that feeds `xargs`.
    pub sources: Vec<Pipeline>,
    words: Vec<Word>,
    xargs: Option<Xargs>,
}

#[derive(Clone, Debug, Default)]
struct Xargs {
    at_once: Option<usize>,
    /// Each line of the input takes the place of this text.
    mark: Option<String>,
}

/// A word in which no command stands.
pub fn expand(word: &Word, cwd: &Path) -> Result<String, ParseError> {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => Ok(text.clone()),
        Piece::Cwd => Ok(cwd.to_string_lossy().into_owned()),
        Piece::Status => Err("$? works only in echo".into()),
        Piece::Output { .. } => Err(ONLY_FOR_DOCKER.into()),
    };
    word.iter().map(text).collect()
}

impl Substitutions {
    /// `feeding` holds what is piped into `segment`.
    pub(super) fn new(
        segment: &Segment,
        feeding: &[Segment],
        cwd: &Path,
    ) -> Result<Self, ParseError> {
        let (mut words, mut sources, mut xargs) = (segment.words.clone(), Vec::new(), None);
        for piece in words.iter().flatten() {
            match piece {
                Piece::Output { tokens, .. } => match pipelines(tokens.clone())?.as_slice() {
                    [(when, segments)] => sources.push(Pipeline::new(*when, segments, cwd)?),
                    _ => return Err("a command substitution holds one command".into()),
                },
                Piece::Status => drop(expand(&vec![Piece::Status], cwd)?),
                Piece::Text(_) | Piece::Cwd => {}
            }
        }
        if segment.is_one_of(&["xargs"]) {
            let is_docker = |word: &Word| {
                expand(word, cwd).is_ok_and(|it| it == "docker" || it == "docker-compose")
            };
            let start = words.iter().position(is_docker).ok_or(XARGS)?;
            let options = words.drain(..start).skip(1).map(|word| expand(&word, cwd));
            xargs = Some(Xargs::parse(options.collect::<Result<_, _>>()?)?);
            sources.push(Pipeline::new(When::Always, feeding, cwd)?);
        }
        let mut all = sources.iter().flat_map(Pipeline::with_sources);
        match all.any(|it| !it.is_read() || it.input.is_some() || matches!(it.program, Program::Builtin(super::Builtin::Cd(_)))) {
            true => Err("only a docker command that reads can give another its arguments; run the inner command first, then pass its result".into()),
            false => Ok(Self { sources, words, xargs }),
        }
    }

    pub(super) fn with_stand_ins(&self, cwd: &Path) -> Vec<String> {
        let outputs = vec![STAND_IN.to_owned(); self.sources.len()];
        self.argvs(&outputs, cwd, false).concat()
    }

    /// With `takes_many`, one command does for all that `xargs` is given.
    fn argvs(&self, outputs: &[String], cwd: &Path, takes_many: bool) -> Vec<Vec<String>> {
        let (mut argv, mut outputs) = (Vec::new(), outputs.iter());
        for word in &self.words {
            argv.push(String::new());
            for piece in word {
                let fields = match (
                    piece,
                    matches!(piece, Piece::Output { .. })
                        .then(|| outputs.next())
                        .flatten(),
                ) {
                    (
                        Piece::Output {
                            is_quoted: true, ..
                        },
                        Some(text),
                    ) => vec![text.trim_end_matches('\n').into()],
                    (_, Some(text)) => text.split_whitespace().map(String::from).collect(),
                    _ => Vec::from_iter(expand(&vec![piece.clone()], cwd)),
                };
                let mut fields = fields.into_iter();
                if let Some(last) = argv.last_mut() {
                    last.extend(fields.next());
                }
                argv.extend(fields);
            }
        }
        let (Some(xargs), Some(text)) = (&self.xargs, outputs.next()) else {
            return vec![argv];
        };
        let mut items = Vec::from_iter(text.split_whitespace().map(String::from));
        let mut at_once = xargs.at_once.filter(|_| !takes_many);
        if let Some(mark) = &xargs.mark {
            items = text.lines().map(|line| line.trim().into()).collect();
            items.retain(|line| !line.is_empty());
            if argv.iter().rev().skip(1).any(|word| word.contains(mark))
                || argv.last() != Some(mark)
            {
                let with = |item: &String| {
                    Vec::from_iter(argv.iter().map(|word| word.replace(mark, item)))
                };
                return items.iter().map(with).collect();
            }
            argv.pop();
            at_once = (!takes_many).then_some(1);
        }
        let batches = items.chunks(at_once.unwrap_or(usize::MAX));
        batches.map(|batch| [&argv, batch].concat()).collect()
    }
}

impl Xargs {
    fn parse(options: Vec<String>) -> Result<Self, ParseError> {
        let (mut xargs, mut options) = (Self::default(), options.into_iter());
        while let Some(option) = options.next() {
            let (name, attached) = option.split_at_checked(2).ok_or(XARGS)?;
            let mut value = || {
                Some(attached.to_owned())
                    .filter(|it| !it.is_empty())
                    .or_else(|| options.next())
                    .filter(|it| !it.is_empty())
                    .ok_or(XARGS)
            };
            match name {
                _ if option == "-r" || option == "--no-run-if-empty" => {}
                "-n" => {
                    xargs.at_once = Some(
                        value()?
                            .parse()
                            .ok()
                            .filter(|count| *count > 0)
                            .ok_or(XARGS)?,
                    )
                }
                "-I" => xargs.mark = Some(value()?),
                _ => return Err(XARGS.into()),
            }
        }
        Ok(xargs)
    }
}

impl Pipeline {
    /// The steps that this one becomes, given what its blanks' sources printed.
    pub fn filled(&self, outputs: &[String]) -> Result<Vec<Self>, ParseError> {
        let (Some(blanks), Some(judged)) = (&self.substitutions, self.invocation()) else {
            return Ok(vec![self.clone()]);
        };
        if let Some(flag) = outputs
            .iter()
            .flat_map(|it| it.split_whitespace())
            .find(|it| it.starts_with('-'))
        {
            return Err(
                format!("the inner command gave {flag}, which would be read as a flag").into(),
            );
        }
        let takes_many = matches!(judged.verb.operands, Operands::Between(_, usize::MAX));
        let argvs = blanks.argvs(outputs, &self.cwd, takes_many);
        if argvs.len() > MAX_STEPS || argvs.len() > 1 && self.file.is_some() {
            return Err(format!(
                "xargs may start {MAX_STEPS} commands at most, and one where there is a file"
            )
            .into());
        }
        let step = |argv: Vec<String>| {
            let command = Invocation::parse(&argv)?;
            if command.route() != judged.route() {
                return Err("the inner command may not choose the verb".into());
            }
            let mut step = self.clone();
            (step.program, step.substitutions) = (Program::Docker(command), None);
            step.stages.splice(..1, [argv]);
            Ok(step)
        };
        argvs.into_iter().map(step).collect()
    }
}
