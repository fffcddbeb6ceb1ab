//! Parses env files as compose and docker do.
//!
//! Their errors quote the text that they cannot parse, which is usually a secret. A [`SyntaxError`]
//! quotes nothing. Parsing goes on after one, so that a broken file's secrets are learned too.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use super::interpolate::{Lookup, interpolate};
use crate::base::{Error, read_bytes};

/// How much interpolation may add to all the values of a file, since each line can copy the largest.
const MAX_INTERPOLATED_BYTES: usize = 16 << 20;

/// The escapes in a double-quoted value. A `$` stays escaped for the interpolation that follows.
const ESCAPES: [(&str, &str); 8] = [
    ("\\n", "\n"),
    ("\\r", "\r"),
    ("\\t", "\t"),
    ("\\$", "$$"),
    ("\\a", "\x07"),
    ("\\b", "\x08"),
    ("\\f", "\x0c"),
    ("\\v", "\x0b"),
];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ErrorKind {
    #[error("the file is in UTF-16; save it as UTF-8")]
    Utf16,
    #[error("not NAME=value, or a name with a space or a sign in it")]
    InvalidName,
    #[error("a quote opens here and is not closed")]
    UnclosedQuote,
    #[error(
        "the value has a ${{ that is no variable; write $$ for a $, or put the value in single quotes"
    )]
    InvalidVariable,
    #[error("the value requires a variable that is not set")]
    UnsetVariable,
    #[error("the value passes the limit of 1 MB, or of 16 nested defaults")]
    ValueTooLarge,
    #[error("the values up to here pass the limit of 16 MB")]
    FileTooLarge,
    #[error("not UTF-8; save the file as that")]
    NotUtf8,
    #[error("holds a NUL character")]
    NulCharacter,
    #[error(
        "not NAME=value; here docker takes no export, no space in a name and no value of several lines"
    )]
    InvalidForDocker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SyntaxError {
    /// Counts from 1.
    pub line: usize,
    kind: ErrorKind,
}

impl SyntaxError {
    pub fn in_file(self, file: &Path) -> Error {
        Error::Failed(format!(
            "{} line {}: {}",
            file.display(),
            self.line,
            self.kind
        ))
    }
}

pub struct Variable {
    pub name: String,
    /// The value without its quotes, before escapes and variables were replaced.
    pub raw_value: String,
    pub value: String,
}

/// An env file in compose's format.
#[derive(Default)]
pub struct EnvFile {
    pub variables: Vec<Variable>,
    /// The first error.
    pub error: Option<SyntaxError>,
}

impl EnvFile {
    /// In an interpolation, a variable from `outer` wins over one from the file.
    ///
    /// A file that cannot be read counts as empty. Compose reports that, and quotes nothing.
    pub fn read(file: &Path, outer: Lookup<'_>) -> Self {
        Self::from_bytes(&read_bytes(file).unwrap_or_default(), outer)
    }

    pub fn from_bytes(bytes: &[u8], outer: Lookup<'_>) -> Self {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut file = Self::parse(&text, outer);
        file.error = utf16_error(bytes).or(file.error);
        file
    }

    fn parse(text: &str, outer: Lookup<'_>) -> Self {
        let mut file = Self::default();
        let mut scope = Scope::new(outer);
        // Where the last assignment began, if its value was quoted over several lines.
        let mut multiline_start = None;

        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let start = text.len() - rest.len();
            let (line, next_lines) = rest.split_once('\n').unwrap_or((rest, ""));
            match parse_assignment(rest, line) {
                Ok(None) => rest = next_lines,
                Ok(Some(assignment)) => {
                    rest = assignment.rest;
                    multiline_start = assignment.raw_value.contains('\n').then_some(start);
                    let value = scope.evaluate(&assignment).unwrap_or_else(|kind| {
                        file.record_error(kind, &text[..start]);
                        assignment.raw_value.clone()
                    });
                    scope
                        .variables
                        .insert(assignment.name.into(), value.clone());
                    file.variables.push(Variable {
                        name: assignment.name.into(),
                        raw_value: assignment.raw_value,
                        value,
                    });
                }
                Err(kind) => {
                    rest = next_lines;
                    let is_mid_line = !text[..start].ends_with('\n');
                    match multiline_start {
                        // A quote that was left open has ended at the opening quote of a later value.
                        Some(open) if kind == ErrorKind::InvalidName && is_mid_line => {
                            file.record_error(ErrorKind::UnclosedQuote, &text[..open]);
                        }
                        _ => file.record_error(kind, &text[..start]),
                    }
                }
            }
            rest = rest.trim_start();
        }
        file
    }

    /// Records an error at the position that follows `text_before`, unless there is an earlier one.
    fn record_error(&mut self, kind: ErrorKind, text_before: &str) {
        if self.error.is_none() {
            let line = text_before.matches('\n').count() + 1;
            self.error = Some(SyntaxError { line, kind });
        }
    }
}

/// The variables that a value can refer to.
struct Scope<'a> {
    outer: Lookup<'a>,
    /// Those that the file has set so far.
    variables: BTreeMap<String, String>,
    interpolated_bytes: Cell<usize>,
}

impl<'a> Scope<'a> {
    fn new(outer: Lookup<'a>) -> Self {
        Self {
            outer,
            variables: BTreeMap::new(),
            interpolated_bytes: Cell::new(0),
        }
    }

    fn evaluate(&self, assignment: &Assignment<'_>) -> Result<String, ErrorKind> {
        let lookup = |name: &str| self.lookup(name);
        let raw_value = &assignment.raw_value;
        let value = match assignment.quote {
            Some('\'') => Ok(raw_value.clone()),
            Some(_) => interpolate(&unescape(raw_value), &lookup),
            None => interpolate(raw_value, &lookup),
        };
        if self.is_over_limit() {
            return Err(ErrorKind::FileTooLarge);
        }
        value
    }

    fn lookup(&self, name: &str) -> Option<String> {
        if self.is_over_limit() {
            return None;
        }
        let value = (self.outer)(name).or_else(|| self.variables.get(name).cloned())?;
        self.interpolated_bytes.update(|bytes| bytes + value.len());
        Some(value)
    }

    fn is_over_limit(&self) -> bool {
        self.interpolated_bytes.get() > MAX_INTERPOLATED_BYTES
    }
}

struct Assignment<'a> {
    name: &'a str,
    raw_value: String,
    quote: Option<char>,
    /// The text of the file after the value.
    rest: &'a str,
}

/// Parses the assignment at the start of `text`, whose first line is `line`.
///
/// Returns `None` for a comment, and for a name without a value.
fn parse_assignment<'a>(text: &'a str, line: &'a str) -> Result<Option<Assignment<'a>>, ErrorKind> {
    if line.starts_with('#') {
        return Ok(None);
    }
    let Some((name, value)) = line.split_once(['=', ':']) else {
        parse_name(line)?;
        return Ok(None);
    };
    let name = parse_name(name)?;
    let value = value.trim_start();

    let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''));
    let (raw_value, rest) = match quote {
        Some(quote) => {
            let quote_position = line.len() - value.len();
            parse_quoted(&text[quote_position + 1..], quote)?
        }
        None => {
            let without_comment = value.split(" #").next().unwrap_or_default();
            (without_comment.trim_end().to_owned(), &text[line.len()..])
        }
    };
    Ok(Some(Assignment {
        name,
        raw_value,
        quote,
        rest,
    }))
}

fn parse_name(text: &str) -> Result<&str, ErrorKind> {
    let name = match text.strip_prefix("export") {
        Some(rest) if rest.starts_with(char::is_whitespace) => rest.trim(),
        _ => text.trim(),
    };
    if name
        .chars()
        .all(|c| c.is_alphanumeric() || "_.-[]".contains(c))
    {
        Ok(name)
    } else {
        Err(ErrorKind::InvalidName)
    }
}

/// Reads up to the closing `quote`. Returns the value, and the text after that quote.
fn parse_quoted(text: &str, quote: char) -> Result<(String, &str), ErrorKind> {
    let mut chars = text.chars();
    let mut value = String::new();
    while let Some(c) = chars.next() {
        if c == quote {
            return Ok((value, chars.as_str()));
        }
        if c != '\\' {
            value.push(c);
            continue;
        }
        let escaped = chars.next().ok_or(ErrorKind::UnclosedQuote)?;
        if escaped != quote {
            value.push('\\');
        }
        value.push(escaped);
    }
    Err(ErrorKind::UnclosedQuote)
}

fn unescape(text: &str) -> String {
    let mut parts = Vec::new();
    // Splitting at escaped backslashes keeps `\\n` from becoming a newline.
    for part in text.split("\\\\") {
        let mut part = part.to_owned();
        for (escape, replacement) in ESCAPES {
            part = part.replace(escape, replacement);
        }
        parts.push(part);
    }
    parts.join("\\")
}

/// Recognizes UTF-16 by its byte order mark, or by a NUL in its first character.
fn utf16_error(bytes: &[u8]) -> Option<SyntaxError> {
    let is_utf16 = matches!(
        bytes,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, ..] | [0, 1..=255, ..]
    );
    is_utf16.then_some(SyntaxError {
        line: 1,
        kind: ErrorKind::Utf16,
    })
}

/// Fails if docker would reject this file for `run --env-file`.
pub fn check_docker_env_file(file: &Path) -> crate::base::Result<()> {
    match docker_format_error(&read_bytes(file).unwrap_or_default()) {
        Some(error) => Err(error.in_file(file)),
        None => Ok(()),
    }
}

/// Returns the first error in an env file of docker's format, in which quotes mean nothing.
pub fn docker_format_error(bytes: &[u8]) -> Option<SyntaxError> {
    if let Some(error) = utf16_error(bytes) {
        return Some(error);
    }
    let without_bom = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    for (index, bytes) in without_bom.split(|byte| *byte == b'\n').enumerate() {
        if let Err(kind) = check_docker_line(bytes) {
            let line = index + 1;
            return Some(SyntaxError { line, kind });
        }
    }
    None
}

fn check_docker_line(bytes: &[u8]) -> Result<(), ErrorKind> {
    let line = str::from_utf8(bytes).map_err(|_| ErrorKind::NotUtf8)?;
    let line = line.trim_start().trim_end_matches('\r');
    let name = line.split('=').next().unwrap_or_default();
    if line.starts_with('#') {
        Ok(())
    } else if line.contains('\0') {
        Err(ErrorKind::NulCharacter)
    } else if line.starts_with('=') || name.contains([' ', '\t']) {
        Err(ErrorKind::InvalidForDocker)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> EnvFile {
        EnvFile::parse(text, &|name| (name == "OUTER").then(|| "out".into()))
    }

    #[test]
    fn values_are_what_compose_makes_of_them() {
        let file = parse(
            "# note\r\n\r\nexport A = two words # note\r\nB: 'a$A\\'b' # note\nBARE\nOUTER=in\n\
             C=\"$A\\n\\$A $$A \\\\n\"\nD=${NO:-${OUTER}}${A:+x}${NO+y}$1 a#b$\nE=\"one\ntwo\"",
        );
        let values: Vec<String> = file
            .variables
            .iter()
            .map(|variable| format!("{}={}", variable.name, variable.value))
            .collect();
        assert_eq!(
            values,
            [
                "A=two words",
                "B=a$A'b",
                "OUTER=in",
                "C=two words\n$A $A \\n",
                "D=outx$1 a#b$",
                "E=one\ntwo"
            ]
        );
        assert_eq!(file.error, None);
    }

    #[test]
    fn an_error_has_its_line_and_kind() {
        let doubling = format!("A=12345678\n{}", "A=$A$A\n".repeat(30));
        let copying = format!("A={}\n{}", "a".repeat(1 << 20), "B=$A\n".repeat(100_000));
        for (text, line, kind) in [
            ("A=1\n\nB=\"open\nC=3\n", 3, ErrorKind::UnclosedQuote),
            ("A=1\nB='open\nC='closed'\n", 2, ErrorKind::UnclosedQuote),
            ("A='one\ntwo'\nB C=1\n", 3, ErrorKind::InvalidName),
            ("A=pa${ss\n", 1, ErrorKind::InvalidVariable),
            ("A=pa${s!s}\n", 1, ErrorKind::InvalidVariable),
            ("A=1\nB=${NO:?set it}\n", 2, ErrorKind::UnsetVariable),
            (
                "KEY=-----BEGIN KEY-----\nMIIE+vQ/\n",
                2,
                ErrorKind::InvalidName,
            ),
            (&doubling, 19, ErrorKind::ValueTooLarge),
            (&copying, 18, ErrorKind::FileTooLarge),
        ] {
            assert_eq!(
                parse(text).error,
                Some(SyntaxError { line, kind }),
                "{text:.80}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_error_is_on_a_line_of_the_file(text in "(A=|export |\\$\\{|[A=:'\"$}{\\\\é \n#?+-]){0,24}") {
            let errors = [parse(&text).error, docker_format_error(text.as_bytes())];
            prop_assert!(errors.iter().flatten().all(|error| error.line <= text.lines().count()));
        }
    }
}
