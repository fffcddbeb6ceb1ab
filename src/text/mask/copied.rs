//! Finds a mask that was copied from an answer to where a secret belongs.
//!
//! Each `***` is replaced by a made-up secret. If the rules would then mask just that, the
//! asterisks stand for a secret. So this knows every syntax that masking knows, and no other.

use std::ops::Range;

use super::ascii::{at, before, is_listed, part};
use super::command::CommandLine;
use super::known::KnownValues;
use super::lines::LineState;
use super::look::Look;
use super::{PLACEHOLDER, ascii, keys};

/// Random enough to be masked under any name that can hold a secret.
const PROBE: &str = "qZ7xK2vJ9wQ4zX6kV8jW3pB5";

/// A variable with one of these words in its name may well be meant to hold asterisks.
const DECORATIONS: &str = "banner bullet censor char delim delimiter divider fill filler glob \
    marker mask masked masking pattern placeholder redact redacted redaction replacement rule sep \
    separator stars symbol text title wildcard";

/// These search for a mask or write one of their own.
const TEXT_TOOLS: &str = "awk egrep fgrep gawk grep jq perl rg sed tr replace sub gsub \
    regexp_replace like";

/// Whether the value of a variable, label or option is a mask, or has one in a secret's place.
pub fn is_in_pair(name: &str, value: &str) -> bool {
    if !value.contains(PLACEHOLDER) {
        return false;
    }
    let name = name.as_bytes();
    if value.trim_matches(['"', '\'']) != PLACEHOLDER {
        return is_in_text(value);
    }
    let is_decoration = keys::words_backwards(name).any(|word| is_listed(word, DECORATIONS));
    keys::names_secret(name)
        || !is_decoration && keys::holds_secret(name, PROBE.as_bytes(), Look::Setting)
}

/// The first word of a command that has a mask in a secret's place.
pub fn word_in_command(argv: &[String]) -> Option<&str> {
    let mut command = CommandLine::default();
    for (index, word) in argv.iter().enumerate() {
        let is_flag_value = index > 0
            && argv
                .get(index - 1)
                .is_some_and(|flag| flag.starts_with("--"));
        let program = word.rsplit('/').next().unwrap_or_default().as_bytes();
        if !is_flag_value && (is_listed(program, TEXT_TOOLS) || is_listed(program, "echo printf")) {
            return None;
        }
        let probed = with_probes(word);
        let secret = command
            .secret_in(probed.as_bytes())
            .and_then(|start| probed.get(start..));
        let has_mask = match as_variable(word) {
            Some((name, value)) => is_in_pair(name, value),
            None if word == PLACEHOLDER => {
                let last_words = argv
                    .get(index.saturating_sub(3)..=index)
                    .unwrap_or_default();
                let last_words = last_words.iter().filter(|word| !word.contains('='));
                secret.is_some() || is_in_text(&Vec::from_iter(last_words.cloned()).join(" "))
            }
            None => secret == Some(PROBE) || is_in_text(word),
        };
        if has_mask {
            return Some(word);
        }
    }
    None
}

/// `NAME=value`, where the value is not the rest of a script.
fn as_variable(word: &str) -> Option<(&str, &str)> {
    let flags = ["--env=", "--build-arg=", "-e"];
    let pair = flags.iter().find_map(|flag| word.strip_prefix(flag));
    let (name, value) = pair.unwrap_or(word).split_once('=')?;
    let is_variable = keys::is_variable(name.as_bytes()) && name.bytes().all(ascii::is_name);
    (is_variable && !value.contains([' ', ';', '\n'])).then_some((name, value))
}

/// Whether a script, a query or a file has a mask in a secret's place.
pub fn is_in_text(text: &str) -> bool {
    if !text.contains(PLACEHOLDER) {
        return false;
    }
    let known = KnownValues::default();
    let mut state = LineState::default();
    with_probes(text).lines().any(|line| {
        let line = line.as_bytes();
        let mut spans = Vec::new();
        state.find(line, &known, &mut spans);
        spans.iter().any(|span| {
            span.ground.is_certain()
                && is_probe(part(line, &span.range))
                && !is_only_text(line, &span.range)
        })
    })
}

/// The value of a variable may reach to the end of the line, and take the rest of a script with it.
fn is_probe(masked: &[u8]) -> bool {
    masked.starts_with(PROBE.as_bytes()) && b"\0 ;".contains(&at(masked, PROBE.len()))
}

/// `text` with `PROBE` for each run of just three asterisks.
fn with_probes(text: &str) -> String {
    let mut probed = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(PLACEHOLDER) {
        let end = start + PLACEHOLDER.len();
        if before(text.as_bytes(), start) != b'*' && at(text.as_bytes(), end) != b'*' {
            probed.push_str(text.get(copied..start).unwrap_or_default());
            probed.push_str(PROBE);
            copied = end;
        }
    }
    probed + text.get(copied..).unwrap_or_default()
}

/// Whether the command around `mask` in a line of a script only searches for it or prints it.
fn is_only_text(line: &[u8], mask: &Range<usize>) -> bool {
    const REACH: usize = 512;
    let lead = part(line, &(mask.start.saturating_sub(REACH)..mask.start));
    let separators =
        ["&& ", "; "].map(|separator| memchr::memmem::rfind(lead, separator.as_bytes()));
    let command = ascii::from(lead, separators.into_iter().flatten().max().unwrap_or(0));
    let has_word = |list| {
        let mut words = command.split(|&byte| !ascii::is_base64url(byte));
        words.any(|word| is_listed(word, list))
    };
    let rest = ascii::upto(ascii::from(line, mask.end), REACH);
    let is_passed_on = rest.iter().any(|byte| b">|".contains(byte));
    let is_comment = command.trim_ascii_start().starts_with(b"#");
    is_comment || has_word(TEXT_TOOLS) || has_word("echo printf print log") && !is_passed_on
}
