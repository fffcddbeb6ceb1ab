//! Compiles grep's patterns with the `regex` crate, and finds matches the way POSIX does.
//!
//! The two differ in which match they prefer. For `a|ab`, the `regex` crate takes the first
//! alternative that matches, and POSIX the longest. Only `grep -o` can show that difference, so only
//! there is each match extended to the longest one with the same start.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use super::{perl, posix};

/// How many bytes past the end of a match a longer match is searched for.
const LONGER_MATCH_WINDOW: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Basic,
    Extended,
    Fixed,
    Perl,
}

/// What a match must cover.
#[derive(Clone, Copy, Debug)]
pub enum MatchScope {
    Anywhere,
    WholeWord,
    WholeLine,
}

#[derive(Clone, Copy, Debug)]
pub struct PatternOptions {
    pub syntax: Syntax,
    pub scope: MatchScope,
    pub ignore_case: bool,
    /// Prepare for [`Pattern::for_each_match`] as well as for [`Pattern::is_match`].
    pub only_matching: bool,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// Tests whether a given span is a match. It takes the span with one more character on each
    /// side, so that anchors and word boundaries work. `None` if matches need no extending.
    span_regex: Option<Regex>,
    /// The match to print is the group [`perl::MATCH_GROUP`], not all that `regex` matched.
    has_match_group: bool,
}

impl Pattern {
    /// Compiles a pattern that matches wherever any of `patterns` does.
    /// Fails with a message for the user if one is invalid or not supported.
    pub fn new(patterns: &[&str], options: PatternOptions) -> Result<Self, String> {
        let translated: Vec<String> = patterns
            .iter()
            .map(|pattern| translate(pattern, options.syntax))
            .collect::<Result<_, _>>()?;
        let alternatives = translated.join("|");
        let source = match options.scope {
            MatchScope::Anywhere => format!("(?:{alternatives})"),
            MatchScope::WholeWord => format!(r"\b{{start-half}}(?:{alternatives})\b{{end-half}}"),
            MatchScope::WholeLine => format!("^(?:{alternatives})$"),
        };
        let regex = compile(&source, options.ignore_case)?;

        // Perl prefers the first alternative too. In the other syntaxes, a longer match is looked
        // for only if the pattern has alternatives, groups or optional parts.
        let is_perl = options.syntax == Syntax::Perl;
        let may_miss_longest = !is_perl && alternatives.contains(['|', ')', '?']);
        let span_regex = if options.only_matching && may_miss_longest {
            let span_source = format!(r"\A(?s:.){source}(?s:.)\z");
            Some(compile(&span_source, options.ignore_case)?)
        } else {
            None
        };
        Ok(Self {
            regex,
            span_regex,
            has_match_group: is_perl && source.contains(perl::MATCH_GROUP),
        })
    }

    pub fn is_match(&self, line: &[u8]) -> bool {
        self.regex.is_match(line)
    }

    /// Calls `on_match` with each match that is not empty, as `grep -o` prints them.
    pub fn for_each_match(&self, line: &[u8], mut on_match: impl FnMut(&[u8])) {
        let extender = self
            .span_regex
            .as_ref()
            .map(|span_regex| MatchExtender::new(span_regex, line));
        let mut position = 0;
        while let Some(mut range) = self.find_match(line, position) {
            if let Some(extender) = &extender {
                range.end = extender.longest_end(&range);
            }
            if range.is_empty() {
                position = range.end + 1;
                continue;
            }
            position = range.end;
            if let Some(text) = line.get(range) {
                on_match(text);
            }
        }
    }

    /// Returns the first match at or after `position`.
    fn find_match(&self, line: &[u8], position: usize) -> Option<Range<usize>> {
        if position > line.len() {
            return None;
        }
        let found = if self.has_match_group {
            self.regex
                .captures_at(line, position)?
                .name(perl::MATCH_GROUP)?
        } else {
            self.regex.find_at(line, position)?
        };
        Some(found.range())
    }
}

/// Extends the matches in one line to the longest ones, by trying later ends.
struct MatchExtender<'a> {
    span_regex: &'a Regex,
    /// The line with a newline on each side, so that every span has a character before and after.
    /// An offset in the line is one less than the same place in here.
    padded_line: Vec<u8>,
    line_length: usize,
}

impl<'a> MatchExtender<'a> {
    fn new(span_regex: &'a Regex, line: &[u8]) -> Self {
        Self {
            span_regex,
            padded_line: [b"\n", line, b"\n"].concat(),
            line_length: line.len(),
        }
    }

    /// Returns the end of the longest match that starts where `found` does. Both are offsets in the line.
    fn longest_end(&self, found: &Range<usize>) -> usize {
        let previous_character = (0..=found.start)
            .rfind(|&index| self.is_character_boundary(index))
            .unwrap_or(0);
        let mut end = found.end;
        loop {
            let window_end = (end + LONGER_MATCH_WINDOW).min(self.line_length);
            let longer = (end + 1..=window_end)
                .rfind(|&candidate| self.is_match_ending_at(previous_character, candidate));
            match longer {
                Some(longer_end) => end = longer_end,
                None => return end,
            }
        }
    }

    /// Whether the text from after `previous_character` up to `end` is a match.
    /// `previous_character` is an offset in the padded line, and `end` is one in the line.
    fn is_match_ending_at(&self, previous_character: usize, end: usize) -> bool {
        let next_character = end + 1;
        if !self.is_character_boundary(next_character) {
            return false;
        }
        let after_next_character = (next_character + 1..)
            .find(|&index| self.is_character_boundary(index))
            .unwrap_or(0);
        self.padded_line
            .get(previous_character..after_next_character)
            .is_some_and(|span| self.span_regex.is_match(span))
    }

    fn is_character_boundary(&self, index: usize) -> bool {
        // In UTF-8, the bytes after a character's first are 0b10xx_xxxx.
        self.padded_line
            .get(index)
            .is_none_or(|byte| byte & 0xc0 != 0x80)
    }
}

/// Rewrites one pattern in the syntax of the `regex` crate.
fn translate(pattern: &str, syntax: Syntax) -> Result<String, String> {
    match syntax {
        Syntax::Basic => posix::translate(pattern, posix::Dialect::Basic),
        Syntax::Extended => posix::translate(pattern, posix::Dialect::Extended),
        Syntax::Fixed => Ok(regex::escape(pattern)),
        Syntax::Perl => Ok(perl::translate(pattern)),
    }
}

fn compile(source: &str, ignore_case: bool) -> Result<Regex, String> {
    RegexBuilder::new(source)
        .case_insensitive(ignore_case)
        .multi_line(true)
        .build()
        .map_err(describe_regex_error)
}

/// Turns the crate's error, which has its reason on the last of several lines, into one line.
fn describe_regex_error(error: regex::Error) -> String {
    let message = error.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    let reason = last_line.trim_start_matches("error: ");
    if reason.contains("look-around") {
        return "only a leading (?<=...) or \\K and a trailing (?=...) can look around; exclude lines with grep -v".to_owned();
    }
    format!("cannot use the pattern ({reason}); for plain text use -F")
}
