//! Detects a `***` that the reader has copied from masked output to where a secret belongs.
//!
//! Each `***` is replaced by a made-up secret, the *probe*. If the masker would then mask exactly
//! the probe, the asterisks are in a secret's position. So this check knows every syntax that the
//! masker knows, and no other.

use std::ops::Range;

use super::ascii::{self, byte_at, byte_before, is_listed, slice};
use super::command::ArgvScanner;
use super::known::KnownValues;
use super::lines::LineState;
use super::value_class::ValueClass;
use super::{PLACEHOLDER, keys};

/// It is random enough to be masked under any key that can hold a secret.
const PROBE: &str = "qZ7xK2vJ9wQ4zX6kV8jW3pB5";

/// A variable with one of these words in its name may well be meant to hold asterisks.
const DECORATION_WORDS: &str = "banner bullet censor char delim delimiter divider fill filler glob \
    marker mask masked masking pattern placeholder redact redacted redaction replacement rule sep \
    separator stars symbol text title wildcard";

/// Programs and functions that may search for a placeholder, or write one of their own.
const TEXT_TOOLS: &str = "awk egrep fgrep gawk grep jq perl rg sed tr replace sub gsub \
    regexp_replace like";

/// How many arguments before a lone placeholder may make it a secret, as in `redis-cli AUTH ***`.
const CONTEXT_ARGUMENTS: usize = 3;

/// How many bytes of a script are read on each side of a placeholder.
const CONTEXT_LEN: usize = 512;

/// Whether the value of a variable, label or option has a placeholder where a secret belongs.
pub fn pair_has_placeholder(name: &str, value: &str) -> bool {
    if !value.contains(PLACEHOLDER) {
        return false;
    }
    if value.trim_matches(['"', '\'']) != PLACEHOLDER {
        return text_has_placeholder(value);
    }
    let name = name.as_bytes();
    let is_decoration = keys::has_word(name, DECORATION_WORDS);
    keys::names_secret(name)
        || (!is_decoration && keys::is_secret_pair(name, PROBE.as_bytes(), ValueClass::Setting))
}

/// Returns the first argument of a command that has a placeholder where a secret belongs.
///
/// Arguments after a program that only searches or prints text are not checked.
pub fn argument_with_placeholder(argv: &[String]) -> Option<&str> {
    let mut scanner = ArgvScanner::default();
    let mut follows_long_flag = false;
    for (index, argument) in argv.iter().enumerate() {
        let program = ascii::after_last(argument.as_bytes(), b'/');
        if !follows_long_flag
            && (is_listed(program, TEXT_TOOLS) || is_listed(program, "echo printf"))
        {
            return None;
        }
        follows_long_flag = argument.starts_with("--");

        let probed = with_probes(argument);
        let secret = scanner
            .advance(probed.as_bytes())
            .and_then(|start| probed.get(start..));
        let has_placeholder = match split_variable(argument) {
            Some((name, value)) => pair_has_placeholder(name, value),
            None if argument == PLACEHOLDER => {
                secret.is_some() || text_has_placeholder(&with_context(argv, index))
            }
            None => secret == Some(PROBE) || text_has_placeholder(argument),
        };
        if has_placeholder {
            return Some(argument);
        }
    }
    None
}

/// Joins the argument at `index` with the few before it, leaving out assignments.
fn with_context(argv: &[String], index: usize) -> String {
    let arguments = argv
        .get(index.saturating_sub(CONTEXT_ARGUMENTS)..=index)
        .unwrap_or_default();
    let words: Vec<&str> = arguments
        .iter()
        .map(String::as_str)
        .filter(|argument| !argument.contains('='))
        .collect();
    words.join(" ")
}

/// Splits `NAME=value` into its name and value, unless the value is the rest of a script.
fn split_variable(argument: &str) -> Option<(&str, &str)> {
    let flags = ["--env=", "--build-arg=", "-e"];
    let without_flag = flags.iter().find_map(|flag| argument.strip_prefix(flag));
    let (name, value) = without_flag.unwrap_or(argument).split_once('=')?;
    let is_variable = keys::is_variable(name.as_bytes()) && name.bytes().all(ascii::is_name_byte);
    (is_variable && !value.contains([' ', ';', '\n'])).then_some((name, value))
}

/// Whether a script, a query or a file has a placeholder where a secret belongs.
pub fn text_has_placeholder(text: &str) -> bool {
    if !text.contains(PLACEHOLDER) {
        return false;
    }
    let known = KnownValues::default();
    let mut state = LineState::default();
    with_probes(text).lines().any(|line| {
        let line = line.as_bytes();
        let mut spans = Vec::new();
        state.find_secrets(line, &known, &mut spans);
        spans.iter().any(|span| {
            span.basis.is_certain()
                && is_probe(slice(line, &span.range))
                && !is_only_searched_or_printed(line, &span.range)
        })
    })
}

/// Whether masked text is the probe. More may follow it, because a variable's value can extend to
/// the end of the line and take the rest of a script with it.
fn is_probe(masked: &[u8]) -> bool {
    masked.starts_with(PROBE.as_bytes()) && b"\0 ;".contains(&byte_at(masked, PROBE.len()))
}

/// Replaces each run of exactly three asterisks with the probe.
fn with_probes(text: &str) -> String {
    let mut probed = String::new();
    let mut consumed = 0;
    for (start, _) in text.match_indices(PLACEHOLDER) {
        let end = start + PLACEHOLDER.len();
        if byte_before(text.as_bytes(), start) != b'*' && byte_at(text.as_bytes(), end) != b'*' {
            probed.push_str(text.get(consumed..start).unwrap_or_default());
            probed.push_str(PROBE);
            consumed = end;
        }
    }
    probed.push_str(text.get(consumed..).unwrap_or_default());
    probed
}

/// Whether the command around `probe`, on a line of a script, only searches for it or prints it,
/// or is a comment.
fn is_only_searched_or_printed(line: &[u8], probe: &Range<usize>) -> bool {
    let before = slice(
        line,
        &(probe.start.saturating_sub(CONTEXT_LEN)..probe.start),
    );
    let command_start = ["&& ", "; "]
        .iter()
        .filter_map(|separator| memchr::memmem::rfind(before, separator.as_bytes()))
        .max();
    let command = ascii::slice_from(before, command_start.unwrap_or(0));
    let has_word = |list| {
        command
            .split(|&byte| !ascii::is_base64url(byte))
            .any(|word| is_listed(word, list))
    };

    let after = ascii::slice_to(ascii::slice_from(line, probe.end), CONTEXT_LEN);
    let is_redirected = ascii::has_any_byte(after, b">|");
    let is_comment = command.trim_ascii_start().starts_with(b"#");
    is_comment || has_word(TEXT_TOOLS) || (has_word("echo printf print log") && !is_redirected)
}
