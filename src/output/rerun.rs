//! Builds the commands that run a read-only step again, to print what was cut from its output.

use super::budget::{Continuation, Continuations};
use super::{ONLY_STDERR, ONLY_STDOUT, Output};
use crate::syntax::{Routing, Sink, quote};

impl Output {
    pub(super) fn rerun_continuations(&self) -> Continuations {
        let stages: Vec<String> = self
            .stages
            .iter()
            .map(|argv| quote(self.masker.argv(argv)))
            .collect();
        let docker_command = stages.first().map_or("", String::as_str);
        let aside = Continuation::Rerun {
            command: format!("{docker_command}{ONLY_STDERR}"),
            skipped_lines: 0,
        };
        Continuations {
            piped: self.rerun_pipeline(stages),
            aside,
            notes: Continuation::Unavailable,
        }
    }

    /// Returns how to get the piped text again. `stages` are the step's own, masked and quoted.
    fn rerun_pipeline(&self, mut stages: Vec<String>) -> Continuation {
        if let Some(docker_command) = stages.first_mut() {
            docker_command.push_str(redirections(self.routing));
        }

        let skipped_lines = match self.stages.as_slice() {
            [_, .., last_filter] => lines_skipped_by_pager(last_filter),
            _ => None,
        };
        // If the step already asks for a page, the next page's `sed` replaces its own.
        if skipped_lines.is_some() {
            stages.pop();
        }

        let command = stages.join(" | ");
        if self.is_terse && !self.has_filters() {
            return Continuation::RerunTerse { command };
        }
        Continuation::Rerun {
            command,
            skipped_lines: skipped_lines.unwrap_or(0),
        }
    }
}

/// Returns the shell redirections that result in this routing.
fn redirections(routing: Routing) -> &'static str {
    match (routing.stdout, routing.stderr) {
        (Sink::Null, Sink::Pipe) => ONLY_STDERR,
        (_, Sink::Pipe) => " 2>&1",
        (_, Sink::Null) => ONLY_STDOUT,
        (_, Sink::Reader) => "",
    }
}

/// Returns how many lines `sed -n 'FIRST,LASTp'` skips, or `None` for any other filter.
fn lines_skipped_by_pager(filter: &[String]) -> Option<usize> {
    let [program, flag, range] = filter else {
        return None;
    };
    if program != "sed" || flag != "-n" {
        return None;
    }
    let first_line: usize = range.split([',', 'p']).next()?.parse().ok()?;
    first_line.checked_sub(1)
}
