//! Env files, read as compose and docker read them.
//!
//! Both quote the text that they stumble on, which is as a rule a secret. A [`EnvFault`] quotes nothing,
//! and reading goes on after one, so that a broken file's secrets are learned too.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use crate::base::{Error, read_bytes};

/// Defaults within defaults, as in `${A:-${B:-c}}`.
const MAX_NESTING: usize = 16;
/// A variable can double with each line that uses it twice.
const MAX_VALUE_BYTES: usize = 1 << 20;
/// What variables may add to all the values of a file, since each line can copy the largest.
const MAX_ADDED_BYTES: usize = 16 << 20;

const UTF_16: &str = "the file is in UTF-16; save it as UTF-8";
const BAD_NAME: &str = "not NAME=value, or a name with a space or a sign in it";
const OPEN_QUOTE: &str = "a quote opens here and is not closed";
const BAD_VARIABLE: &str =
    "the value has a ${ that is no variable; write $$ for a $, or put the value in single quotes";
const UNSET_VARIABLE: &str = "the value requires a variable that is not set";
const TOO_LARGE: &str = "the value passes the limit of 1 MB, or of 16 nested defaults";
const TOO_LARGE_IN_ALL: &str = "the values up to here pass the limit of 16 MB";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EnvFault {
    pub line: usize,
    cause: &'static str,
}

impl EnvFault {
    pub fn in_file(self, file: &Path) -> Error {
        Error::Failed(format!(
            "{} line {}: {}",
            file.display(),
            self.line,
            self.cause
        ))
    }
}

pub struct Variable {
    pub name: String,
    /// Before its own variables were filled in.
    pub written: String,
    pub value: String,
}

#[derive(Default)]
pub struct EnvFile {
    pub variables: Vec<Variable>,
    pub fault: Option<EnvFault>,
}

/// The value of a variable from outside the file, which wins over the file's own.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

impl EnvFile {
    /// A file that cannot be read is empty. Compose says why, and quotes nothing.
    pub fn read(file: &Path, outer: Lookup<'_>) -> Self {
        Self::from_bytes(&read_bytes(file).unwrap_or_default(), outer)
    }

    pub fn from_bytes(bytes: &[u8], outer: Lookup<'_>) -> Self {
        let mut parsed = Self::parse(&encoding_rs::UTF_8.decode(bytes).0, outer);
        parsed.fault = encoding_fault(bytes).or(parsed.fault);
        parsed
    }

    fn parse(text: &str, outer: Lookup<'_>) -> Self {
        let mut file = Self::default();
        let mut own = BTreeMap::new();
        let mut rest = text.trim_start();
        // Where the last value began, if it was quoted over several lines.
        let mut long_quote = None;
        let added = Cell::new(0);
        while !rest.is_empty() {
            let line_of = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (first, after_line) = rest.split_once('\n').unwrap_or((rest, ""));
            let lookup = |name: &str| {
                if added.get() > MAX_ADDED_BYTES {
                    return None;
                }
                let value = outer(name).or_else(|| own.get(name).cloned())?;
                added.set(added.get() + value.len());
                Some(value)
            };
            let (fault, after) = match statement(rest, first) {
                Ok(None) => (None, after_line),
                Ok(Some((name, written, quote, after))) => {
                    let filled = match quote {
                        Some('\'') => Ok(written.clone()),
                        Some(_) => expand(&unescape(&written), &lookup),
                        None => expand(&written, &lookup),
                    };
                    let filled = if added.get() > MAX_ADDED_BYTES {
                        Err(TOO_LARGE_IN_ALL)
                    } else {
                        filled
                    };
                    long_quote = written.contains('\n').then_some(rest);
                    let value = filled.clone().unwrap_or_else(|_| written.clone());
                    own.insert(name.to_owned(), value.clone());
                    file.variables.push(Variable {
                        name: name.into(),
                        written,
                        value,
                    });
                    (filled.err().map(|cause| (rest, cause)), after)
                }
                // The quote that was left open ended at the next value's.
                Err(BAD_NAME)
                    if let Some(start) =
                        long_quote.filter(|_| !text[..text.len() - rest.len()].ends_with('\n')) =>
                {
                    (Some((start, OPEN_QUOTE)), after_line)
                }
                Err(cause) => (Some((rest, cause)), after_line),
            };
            if let (None, Some((at, cause))) = (file.fault, fault) {
                file.fault = Some(EnvFault {
                    line: line_of(at),
                    cause,
                });
            }
            rest = after.trim_start();
        }
        file
    }
}

/// A variable's name, its value without the quotes, the quote, and the text after it.
type Statement<'a> = (&'a str, String, Option<char>, &'a str);

/// Reads the statement that begins `text`, whose first line is `line`.
fn statement<'a>(text: &'a str, line: &'a str) -> Result<Option<Statement<'a>>, &'static str> {
    if line.starts_with('#') {
        return Ok(None);
    }
    let (name, value) = line
        .split_once(['=', ':'])
        .map_or((line, None), |(name, value)| (name, Some(value)));
    let exported = name
        .strip_prefix("export")
        .filter(|rest| rest.starts_with(char::is_whitespace));
    let name = exported.unwrap_or(name).trim();
    if !name
        .chars()
        .all(|c| c.is_alphanumeric() || "_.-[]".contains(c))
    {
        return Err(BAD_NAME);
    }
    let Some(value) = value.map(str::trim_start) else {
        return Ok(None);
    };
    let Some(quote) = value.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let bare = value.split(" #").next().unwrap_or_default().trim_end();
        return Ok(Some((name, bare.into(), None, &text[line.len()..])));
    };
    let mut chars = text[line.len() - value.len() + 1..].chars();
    let mut written = String::new();
    loop {
        match chars.next().ok_or(OPEN_QUOTE)? {
            '\\' => match chars.next().ok_or(OPEN_QUOTE)? {
                c if c == quote => written.push(c),
                c => written.extend(['\\', c]),
            },
            c if c == quote => return Ok(Some((name, written, Some(quote), chars.as_str()))),
            c => written.push(c),
        }
    }
}

fn unescape(text: &str) -> String {
    let escapes = [
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\t", "\t"),
        ("\\$", "$$"),
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\v", "\x0b"),
    ];
    let plain = |part: &str| {
        escapes
            .iter()
            .fold(part.to_owned(), |part, (from, to)| part.replace(from, to))
    };
    Vec::from_iter(text.split("\\\\").map(plain)).join("\\")
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Fills in `$NAME`, `${NAME}` and the forms with a default, as compose does.
pub fn expand(text: &str, lookup: Lookup<'_>) -> Result<String, &'static str> {
    expand_within(text, lookup, MAX_NESTING)
}

fn expand_within(mut text: &str, lookup: Lookup<'_>, depth: usize) -> Result<String, &'static str> {
    let depth = depth.checked_sub(1).ok_or(TOO_LARGE)?;
    let mut filled = String::new();
    while let Some((plain, rest)) = text.split_once('$') {
        filled += plain;
        let (name, modifier, after) = match rest.strip_prefix('{') {
            Some(_) => braced(rest).ok_or(BAD_VARIABLE)?,
            None if rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
                let (name, after) =
                    rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
                (name, "", after)
            }
            None => {
                filled.push('$');
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
        };
        let value = lookup(name).filter(|value| !(value.is_empty() && modifier.starts_with(':')));
        filled += &match (
            modifier
                .strip_prefix(':')
                .unwrap_or(modifier)
                .split_at_checked(1),
            value,
        ) {
            (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => {
                expand_within(other, lookup, depth)?
            }
            (Some(("?", _)), None) => return Err(UNSET_VARIABLE),
            (Some(("-" | "+" | "?", _)), value) => value.unwrap_or_default(),
            (None, value) if modifier.is_empty() => value.unwrap_or_default(),
            _ => return Err(BAD_VARIABLE),
        };
        if filled.len() > MAX_VALUE_BYTES {
            return Err(TOO_LARGE);
        }
        text = after;
    }
    Ok(filled + text)
}

/// Splits `{NAME:-default}rest` into the name, what follows it in the braces, and the rest.
pub fn braced(text: &str) -> Option<(&str, &str, &str)> {
    let mut open = 0usize;
    let end = text.find(|c| {
        open = (open + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        open == 0
    })?;
    let inner = text.get(1..end)?;
    let (name, modifier) = inner.split_at(inner.find(|c| !is_name_char(c)).unwrap_or(inner.len()));
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
    is_name.then_some((name, modifier, text.get(end + 1..)?))
}

fn encoding_fault(bytes: &[u8]) -> Option<EnvFault> {
    matches!(
        bytes,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, ..] | [0, 1..=255, ..]
    )
    .then_some(EnvFault {
        line: 1,
        cause: UTF_16,
    })
}

/// Why docker would reject a file given to `run --env-file`, in which quotes mean nothing.
pub fn docker_fault(bytes: &[u8]) -> Option<EnvFault> {
    let lines = bytes
        .strip_prefix(b"\xef\xbb\xbf")
        .unwrap_or(bytes)
        .split(|&b| b == b'\n');
    let fault = |(line, bytes): (usize, &[u8])| {
        let cause = match str::from_utf8(bytes).map(|text| text.trim_start().trim_end_matches('\r'))
        {
            Err(_) => "not UTF-8; save the file as that",
            Ok(text) if text.starts_with('#') => return None,
            Ok(text) if text.contains('\0') => "holds a NUL character",
            Ok(text) if text.starts_with('=') || text.split('=').next()?.contains([' ', '\t']) => {
                "not NAME=value; here docker takes no export, no space in a name and no value of several lines"
            }
            Ok(_) => return None,
        };
        Some(EnvFault { line, cause })
    };
    encoding_fault(bytes).or_else(|| (1..).zip(lines).find_map(fault))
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
        let values = Vec::from_iter(
            file.variables
                .iter()
                .map(|it| format!("{}={}", it.name, it.value)),
        );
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
        assert_eq!(file.fault, None);
    }

    #[test]
    fn a_fault_has_its_line_and_cause() {
        let doubling = format!("A=12345678\n{}", "A=$A$A\n".repeat(30));
        let copying = format!("A={}\n{}", "a".repeat(1 << 20), "B=$A\n".repeat(100_000));
        for (text, line, cause) in [
            ("A=1\n\nB=\"open\nC=3\n", 3, OPEN_QUOTE),
            ("A=1\nB='open\nC='closed'\n", 2, OPEN_QUOTE),
            ("A='one\ntwo'\nB C=1\n", 3, BAD_NAME),
            ("A=pa${ss\n", 1, BAD_VARIABLE),
            ("A=pa${s!s}\n", 1, BAD_VARIABLE),
            ("A=1\nB=${NO:?set it}\n", 2, UNSET_VARIABLE),
            ("KEY=-----BEGIN KEY-----\nMIIE+vQ/\n", 2, BAD_NAME),
            (&doubling, 19, TOO_LARGE),
            (&copying, 18, TOO_LARGE_IN_ALL),
        ] {
            assert_eq!(
                parse(text).fault,
                Some(EnvFault { line, cause }),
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
        fn a_fault_is_on_a_line_of_the_file(text in "(A=|export |\\$\\{|[A=:'\"$}{\\\\é \n#?+-]){0,24}") {
            let faults = [parse(&text).fault, docker_fault(text.as_bytes())];
            prop_assert!(faults.iter().flatten().all(|fault| fault.line <= text.lines().count()));
        }
    }
}
