//! The few programs besides docker that a step may run. dtool implements them itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::token::{Word, WordPart, literal_text};
use crate::base::normalize_path;
use crate::syntax::ParseError;

#[derive(Clone, Debug, PartialEq)]
pub enum Builtin {
    /// The text to print, split at each `$?`. The parts are joined with the last exit status.
    Echo(Vec<String>),
    Sleep(Duration),
    Cd(PathBuf),
    /// `true`, `:` or `false`, as the status that it exits with.
    Exit(i32),
}

impl Builtin {
    /// Parses any builtin except `echo`. Any other program is refused, with advice.
    pub fn parse(argv: &[String], cwd: &Path) -> Result<Self, ParseError> {
        let argv: Vec<&str> = argv.iter().map(String::as_str).collect();
        match argv.as_slice() {
            ["true" | ":", ..] => Ok(Self::Exit(0)),
            ["false", ..] => Ok(Self::Exit(1)),
            ["pwd"] => Ok(Self::Echo(vec![format!("{}\n", cwd.display())])),
            ["cd", dir] if *dir != "-" => Ok(Self::Cd(normalize_path(&cwd.join(dir)))),
            ["cd", ..] => Err(ParseError::usage("cd takes one directory")),
            ["sleep", time] => parse_sleep_duration(time).map(Self::Sleep).ok_or_else(|| {
                ParseError::Usage(format!("sleep: {time} is not a number of seconds"))
            }),
            [program, ..] => Err(unsupported_program(program)),
            [] => Err(ParseError::refused("a command is missing")),
        }
    }

    /// Parses the arguments of `echo`. They come unexpanded, because they may contain `$?`.
    pub(super) fn parse_echo(arguments: &[Word], cwd: &Path) -> Self {
        let options: Vec<&str> = arguments.iter().map_while(echo_option_letters).collect();
        let expands_escapes = options.iter().any(|letters| letters.contains('e'));
        let omits_newline = options.iter().any(|letters| letters.contains('n'));

        let mut chunks = Vec::new();
        let mut chunk = String::new();
        for (index, word) in arguments.iter().skip(options.len()).enumerate() {
            if index > 0 {
                chunk.push(' ');
            }
            for part in word {
                match part {
                    WordPart::Text(text) if expands_escapes => {
                        chunk += &text.replace("\\n", "\n").replace("\\t", "\t");
                    }
                    WordPart::Text(text) => chunk += text,
                    WordPart::Cwd => chunk += &cwd.to_string_lossy(),
                    WordPart::ExitStatus => chunks.push(std::mem::take(&mut chunk)),
                    // The caller has refused these.
                    WordPart::Substitution { .. } => {}
                }
            }
        }
        if !omits_newline {
            chunk.push('\n');
        }
        chunks.push(chunk);
        Self::Echo(chunks)
    }
}

/// Returns the letters of an option such as `-n` or `-ne`, or `None` if the word is text to print.
fn echo_option_letters(word: &Word) -> Option<&str> {
    let letters = literal_text(word)?.strip_prefix('-')?;
    let is_option = !letters.is_empty() && letters.chars().all(|c| "ne".contains(c));
    is_option.then_some(letters)
}

/// Parses `1.5`, `30s` or `2m`.
fn parse_sleep_duration(text: &str) -> Option<Duration> {
    let seconds: f64 = match text.strip_suffix('m') {
        Some(minutes) => minutes.parse::<f64>().ok()? * 60.0,
        None => text.strip_suffix('s').unwrap_or(text).parse().ok()?,
    };
    Duration::try_from_secs_f64(seconds).ok()
}

fn unsupported_program(program: &str) -> ParseError {
    let advice = match program {
        "sudo" | "time" | "env" | "bash" | "sh" | "command" => "start the line with docker itself",
        "timeout" | "watch" => "leave it out: logs -f, events and stats end by themselves",
        "for" | "while" | "until" | "if" => "write the commands out, joined with && or ;",
        "cat" => "here it only feeds docker, as in cat FILE | docker exec -i …",
        "export" => "pass values to a container with -e NAME=value",
        _ if program.contains('=') => {
            "leave the variable out, or pass it to a container with -e NAME=value"
        }
        _ => "a line runs docker, echo, sleep, cd and true",
    };
    ParseError::Refused(format!("{program} does not run here; {advice}"))
}
