//! Regex literals that are compiled on first use.
//!
//! An invalid pattern panics in a debug build. In a release build it matches nothing.

use std::sync::OnceLock;

use regex::{Captures, Regex};

/// Returns a `&'static Pattern` for a regex literal.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: $crate::text::pattern::Pattern =
            $crate::text::pattern::Pattern::new($source);
        &PATTERN
    }};
}

pub struct Pattern {
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn regex(&self) -> Option<&Regex> {
        let regex = self.compiled.get_or_init(|| Regex::new(self.source).ok());
        debug_assert!(regex.is_some(), "invalid pattern {}", self.source);
        regex.as_ref()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    /// Returns the capture groups 1 to `N` of each match. A group that did not take part in the
    /// match is empty.
    pub fn groups<'t, const N: usize>(&self, text: &'t str) -> impl Iterator<Item = [&'t str; N]> {
        self.regex()
            .into_iter()
            .flat_map(move |regex| regex.captures_iter(text))
            .map(|captures| std::array::from_fn(|index| group_text(&captures, index + 1)))
    }

    /// Returns the first capture group of each match.
    pub fn all_captures<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.groups(text).map(|[group]| group)
    }

    /// Returns the first capture group of the first match, or `None` if there is no match.
    pub fn first_capture<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.all_captures(text).next()
    }

    /// Replaces every match. `replacement` may refer to groups, as in `$1`.
    pub fn replace(&self, text: &str, replacement: &str) -> String {
        match self.regex() {
            Some(regex) => regex.replace_all(text, replacement).into_owned(),
            None => text.to_owned(),
        }
    }
}

fn group_text<'t>(captures: &Captures<'t>, number: usize) -> &'t str {
    captures.get(number).map_or("", |group| group.as_str())
}
