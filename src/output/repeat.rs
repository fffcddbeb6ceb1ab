//! The command that gives the rest of a read that was cut.

use super::{Output, Rest, STDERR_ALONE, STDOUT_ALONE};
use crate::syntax::{Routing, Sink, quote};

impl Output {
    /// The commands that give the rest of stdout, of stderr and of the notes.
    pub(super) fn repeats(&self) -> [Rest; 3] {
        let has_filters = self.stages.len() > 1;
        let mut stages: Vec<String> = self
            .stages
            .iter()
            .map(|words| quote(self.masker.argv(words)))
            .collect();
        let stderr = Rest::Numbered {
            command: format!(
                "{}{STDERR_ALONE}",
                stages.first().map_or("", String::as_str)
            ),
            offset: 0,
        };
        if let Some(program) = stages.first_mut() {
            program.push_str(redirections(self.routing));
        }
        let offset = self
            .stages
            .last()
            .filter(|_| has_filters)
            .and_then(|words| page_offset(words));
        stages.truncate(stages.len() - usize::from(offset.is_some()));
        let command = stages.join(" | ");
        let stdout = if self.is_terse && !has_filters {
            Rest::Terse { command }
        } else {
            Rest::Numbered {
                command,
                offset: offset.unwrap_or(0),
            }
        };
        [stdout, stderr, Rest::Unavailable]
    }
}

fn redirections(routing: Routing) -> &'static str {
    match (routing.stdout, routing.stderr) {
        (Sink::Null, Sink::Pipe) => STDERR_ALONE,
        (_, Sink::Pipe) => " 2>&1",
        (_, Sink::Null) => STDOUT_ALONE,
        (_, Sink::Aside) => "",
    }
}

/// The lines that a closing `sed -n 'A,Bp'` skips. The next page replaces it instead of piling on.
fn page_offset(filter: &[String]) -> Option<usize> {
    match filter {
        [sed, quiet, range] if sed == "sed" && quiet == "-n" => range
            .split([',', 'p'])
            .next()?
            .parse::<usize>()
            .ok()?
            .checked_sub(1),
        _ => None,
    }
}
