//! Turns grep's pattern syntaxes into the `regex` crate's, and finds matches the way POSIX does.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use super::posix::Posix;

/// How far beyond a match a longer one is sought.
const LONGER_MATCH_REACH: usize = 128;

/// The group that stands for the match when the pattern also consumes what surrounds it.
const KEPT: &str = "dtool_kept";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Basic,
    Extended,
    Fixed,
    Perl,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Extent {
    Anywhere,
    Word,
    Line,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// Matches a stretch exactly, given one more character on each side. The `regex` crate
    /// prefers the first alternative where POSIX wants the longest, so longer ones are tried.
    exact: Option<Regex>,
    has_kept_group: bool,
}

impl Pattern {
    /// `for_extracts` prepares for [`Pattern::extracts`] as well as for whole lines.
    pub fn new(
        patterns: &[&str],
        syntax: Syntax,
        extent: Extent,
        ignores_case: bool,
        for_extracts: bool,
    ) -> Result<Self, String> {
        let translate = |pattern: &&str| match syntax {
            Syntax::Fixed => Ok(regex::escape(pattern)),
            Syntax::Perl => Ok(from_perl(pattern)),
            Syntax::Basic | Syntax::Extended => Posix::translate(pattern, syntax),
        };
        let alternatives = patterns
            .iter()
            .map(translate)
            .collect::<Result<Vec<_>, _>>()?
            .join("|");
        let source = match extent {
            Extent::Anywhere => format!("(?:{alternatives})"),
            Extent::Word => format!(r"\b{{start-half}}(?:{alternatives})\b{{end-half}}"),
            Extent::Line => format!("^(?:{alternatives})$"),
        };
        let build = |source: &str| {
            let mut builder = RegexBuilder::new(source);
            builder
                .case_insensitive(ignores_case)
                .multi_line(true)
                .build()
                .map_err(explain)
        };
        let has_choices = syntax != Syntax::Perl && alternatives.contains(['|', ')', '?']);
        let exact =
            (for_extracts && has_choices).then(|| build(&format!(r"\A(?s:.){source}(?s:.)\z")));
        Ok(Self {
            regex: build(&source)?,
            exact: exact.transpose()?,
            has_kept_group: syntax == Syntax::Perl && source.contains(KEPT),
        })
    }

    pub fn is_match(&self, line: &[u8]) -> bool {
        self.regex.is_match(line)
    }

    /// Calls `found` with each non-empty match, as `grep -o` prints them.
    pub fn extracts(&self, line: &[u8], mut found: impl FnMut(&[u8])) {
        let padded = self
            .exact
            .as_ref()
            .map(|exact| (exact, [b"\n", line, b"\n"].concat()));
        let mut position = 0;
        while let Some(mut range) = self.next_match(line, position) {
            if let Some((exact, padded)) = &padded {
                range.end = longest_end(exact, padded, &range);
            }
            position = range.end + usize::from(range.is_empty());
            if let Some(text) = line.get(range).filter(|text| !text.is_empty()) {
                found(text);
            }
        }
    }

    fn next_match(&self, line: &[u8], position: usize) -> Option<Range<usize>> {
        if position > line.len() {
            None
        } else if self.has_kept_group {
            Some(self.regex.captures_at(line, position)?.name(KEPT)?.range())
        } else {
            Some(self.regex.find_at(line, position)?.range())
        }
    }
}

/// `padded` is the line with a newline on each side; `range` and the result are in the line.
fn longest_end(exact: &Regex, padded: &[u8], range: &Range<usize>) -> usize {
    let starts_character =
        |index: &usize| padded.get(*index).is_none_or(|byte| byte & 0xc0 != 0x80);
    let first = (0..=range.start).rev().find(starts_character).unwrap_or(0);
    let matches_up_to = |end: &usize| {
        let last = (end + 2..).find(starts_character).unwrap_or(0);
        starts_character(&(end + 1))
            && padded
                .get(first..last)
                .is_some_and(|text| exact.is_match(text))
    };
    let mut end = range.end;
    let reach = |end: usize| (end + LONGER_MATCH_REACH).min(padded.len() - 2);
    while let Some(longer) = (end + 1..=reach(end)).rev().find(matches_up_to) {
        end = longer;
    }
    end
}

fn explain(error: regex::Error) -> String {
    let message = error.to_string();
    let reason = message
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    if reason.contains("look-around") {
        return "only a leading (?<=...) or \\K and a trailing (?=...) can look around; exclude lines with grep -v".to_owned();
    }
    format!("cannot use the pattern ({reason}); for plain text use -F")
}

/// The `regex` crate cannot look around, but the usual extracting idioms become a group.
fn from_perl(pattern: &str) -> String {
    let (mut lead, mut body) = ("", pattern);
    let mut trail = String::new();
    let mut depth = 0_usize;
    let mut group_start = 0;
    let mut body_start = 0;
    let (mut escaped, mut in_class) = (false, false);
    for (index, character) in pattern.char_indices() {
        let part = |range: Range<usize>| pattern.get(range).unwrap_or_default();
        match character {
            'K' if escaped && depth == 0 && body_start == 0 => {
                (lead, body_start) = (part(0..index - 1), index + 1);
                body = part(body_start..pattern.len());
            }
            _ if escaped => {}
            '[' | ']' => in_class = character == '[',
            _ if in_class => {}
            '|' if depth == 0 => return pattern.to_owned(),
            '(' => {
                group_start = if depth == 0 { index } else { group_start };
                depth += 1;
            }
            ')' => {
                depth = depth.saturating_sub(1);
                let group = if depth == 0 {
                    part(group_start..index)
                } else {
                    ""
                };
                if let Some(behind) = group.strip_prefix("(?<=").filter(|_| group_start == 0) {
                    (lead, body_start) = (behind, index + 1);
                    body = part(body_start..pattern.len());
                } else if let Some(ahead) = group
                    .strip_prefix("(?=")
                    .filter(|_| index + 1 == pattern.len())
                {
                    body = part(body_start..group_start);
                    trail = format!("(?:{ahead})");
                }
            }
            _ => {}
        }
        escaped = character == '\\' && !escaped;
    }
    if body.len() == pattern.len() {
        pattern.to_owned()
    } else {
        format!("(?:{lead})(?P<{KEPT}>{body}){trail}")
    }
}
