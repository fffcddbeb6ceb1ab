//! The few programs besides docker that a line may start with.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lex::{Piece, Word};
use crate::base::normalize_path;
use crate::syntax::ParseError;

#[derive(Clone, Debug, PartialEq)]
pub enum Builtin {
    /// The text, in the parts between which `$?` stands.
    Echo(Vec<String>),
    Sleep(Duration),
    Cd(PathBuf),
    Exit(i32),
}

impl Builtin {
    pub fn parse(argv: &[String], cwd: &Path) -> Result<Self, ParseError> {
        let argv: Vec<&str> = argv.iter().map(String::as_str).collect();
        match argv.as_slice() {
            ["true" | ":", ..] => Ok(Self::Exit(0)),
            ["false", ..] => Ok(Self::Exit(1)),
            ["pwd"] => Ok(Self::Echo(vec![format!("{}\n", cwd.display())])),
            ["cd", folder] if *folder != "-" => Ok(Self::Cd(normalize_path(&cwd.join(folder)))),
            ["cd", ..] => Err(ParseError::usage("cd takes one directory")),
            ["sleep", time] => sleep_time(time).map(Self::Sleep).ok_or_else(|| {
                ParseError::Usage(format!("sleep: {time} is not a number of seconds"))
            }),
            [program, ..] => Err(refusal(program).into()),
            [] => Err("a command is missing".into()),
        }
    }

    pub fn echo(words: &[Word], cwd: &Path) -> Self {
        let option = |word: &Word| match word.as_slice() {
            [Piece::Text(text)] => text
                .strip_prefix('-')
                .filter(|letters| !letters.is_empty() && letters.chars().all(|c| "ne".contains(c)))
                .map(str::to_owned),
            _ => None,
        };
        let options: Vec<String> = words.iter().map_while(option).collect();
        let has = |letter| options.iter().any(|letters| letters.contains(letter));
        let mut parts = Vec::new();
        let mut part = String::new();
        for (index, word) in words.iter().skip(options.len()).enumerate() {
            if index > 0 {
                part.push(' ');
            }
            for piece in word {
                match piece {
                    Piece::Text(text) if has('e') => {
                        part += &text.replace("\\n", "\n").replace("\\t", "\t")
                    }
                    Piece::Text(text) => part += text,
                    Piece::Cwd => part += &cwd.to_string_lossy(),
                    Piece::Status => parts.push(std::mem::take(&mut part)),
                    Piece::Output { .. } => {}
                }
            }
        }
        if !has('n') {
            part.push('\n');
        }
        parts.push(part);
        Self::Echo(parts)
    }
}

fn sleep_time(text: &str) -> Option<Duration> {
    let (number, unit) = match text.strip_suffix('m') {
        Some(minutes) => (minutes, 60.0),
        None => (text.strip_suffix('s').unwrap_or(text), 1.0),
    };
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok()
}

fn refusal(program: &str) -> String {
    let instead = match program {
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
    format!("{program} does not run here; {instead}")
}
