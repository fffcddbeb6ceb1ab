//! Translates the patterns of `grep -P` into the syntax of the `regex` crate.
//!
//! The two are nearly the same, but the crate has no look-around. The usual idioms for extracting
//! text are supported all the same: a leading `(?<=before)` or `before\K`, and a trailing
//! `(?=after)`. These parts become ordinary parts of the pattern, and the text between them becomes
//! the group [`MATCH_GROUP`].

use std::ops::Range;

/// The name of the group that stands for the match when the regex also consumes text around it.
pub const MATCH_GROUP: &str = "dtool_kept";

/// Rewrites the supported look-around. Any other pattern is returned unchanged.
pub fn translate(pattern: &str) -> String {
    let Some(parts) = Parts::split(pattern) else {
        return pattern.to_owned();
    };
    let body = parts.slice(parts.body.clone());
    if body.len() == pattern.len() {
        return pattern.to_owned();
    }
    let mut translated = format!("(?:{})(?P<{MATCH_GROUP}>{body})", parts.lookbehind);
    if let Some(lookahead) = parts.lookahead {
        translated += &format!("(?:{lookahead})");
    }
    translated
}

/// A pattern, split into the match itself and what must come before and after it.
struct Parts<'a> {
    pattern: &'a str,
    /// Empty if the pattern has none.
    lookbehind: &'a str,
    /// Where in `pattern` the match itself is described.
    body: Range<usize>,
    lookahead: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// Returns `None` for a pattern with a `|` outside of any group, since a look-around there
    /// would apply to only one of the alternatives.
    fn split(pattern: &'a str) -> Option<Self> {
        let mut parts = Self {
            pattern,
            lookbehind: "",
            body: 0..pattern.len(),
            lookahead: None,
        };
        let mut group_depth = 0_usize;
        let mut outer_group_start = 0;
        let mut is_escaped = false;
        let mut is_in_class = false;
        for (index, character) in pattern.char_indices() {
            match character {
                'K' if is_escaped && group_depth == 0 && parts.body.start == 0 => {
                    let backslash = index - 1;
                    parts.lookbehind = parts.slice(0..backslash);
                    parts.body.start = index + 1;
                }
                _ if is_escaped => {}
                '[' => is_in_class = true,
                ']' => is_in_class = false,
                _ if is_in_class => {}
                '|' if group_depth == 0 => return None,
                '(' => {
                    if group_depth == 0 {
                        outer_group_start = index;
                    }
                    group_depth += 1;
                }
                ')' => {
                    group_depth = group_depth.saturating_sub(1);
                    if group_depth == 0 {
                        parts.split_off_lookaround(outer_group_start, index);
                    }
                }
                _ => {}
            }
            is_escaped = character == '\\' && !is_escaped;
        }
        Some(parts)
    }

    /// Takes a group out of the body if it is a leading look-behind or a trailing look-ahead.
    /// `open` and `close` are the offsets of its parentheses.
    fn split_off_lookaround(&mut self, open: usize, close: usize) {
        let group = self.slice(open..close);
        if open == 0
            && let Some(lookbehind) = group.strip_prefix("(?<=")
        {
            self.lookbehind = lookbehind;
            self.body.start = close + 1;
        } else if close + 1 == self.pattern.len()
            && let Some(lookahead) = group.strip_prefix("(?=")
        {
            self.lookahead = Some(lookahead);
            self.body.end = open;
        }
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.pattern.get(range).unwrap_or_default()
    }
}
