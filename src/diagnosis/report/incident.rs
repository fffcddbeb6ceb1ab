//! Writes the text for one incident, within a budget of tokens.

use super::{container_heading, list_names};
use crate::base::{join_lines, join_words, labelled, text_if};
use crate::diagnosis::Evidence;
use crate::diagnosis::chain::Incident;
use crate::text::logs::{estimate_tokens, truncate_middle};

/// The most that [`estimate_tokens`] may give for an incident, so that it stays within 150 real tokens.
const MAX_INCIDENT_TOKENS: usize = 140;
/// An error that a cause explains is clipped to this size if the incident is too long.
const CLIPPED_ERROR_BYTES: usize = 300;

/// The lines of an incident, in order. Empty ones are left out.
#[derive(Default)]
struct IncidentText {
    headline: String,
    /// The error that the headline explains. It is empty if the headline is the error itself.
    error: String,
    details: Vec<String>,
    affected: String,
    next_step: String,
}

/// Describes an incident. The details and the next step are included only if `is_full` is set.
pub fn describe_incident(evidence: &Evidence, incident: &Incident<'_>, is_full: bool) -> String {
    let cause = &incident.cause;
    let heading = container_heading(evidence, incident.root);
    let mut text = IncidentText {
        details: cause.details.clone(),
        affected: labelled("affected:", [list_names(&incident.affected)]),
        next_step: labelled("next:", [&cause.next_step]),
        ..IncidentText::default()
    };

    match &cause.error {
        Some(error) if !cause.has_explanation() => {
            text.headline = if error.is_from_stopped_container_log() {
                format!("{heading}: {}", error.message)
            } else {
                format!("{heading}, {}", error.line())
            };
            text.details.push(error.frame.clone());
        }
        Some(error) => {
            text.headline = format!("{heading}: {}", cause.text);
            let is_from_other_container = incident.reporter.index != incident.root.index;
            let reporter = text_if(is_from_other_container, incident.reporter.name());
            text.error = join_words([reporter, error.line()]);
        }
        None => text.headline = format!("{heading}: {}", cause.text),
    }

    if !is_full {
        text.details.clear();
        text.next_step.clear();
    }
    text.shorten_to_budget();
    text.render()
}

impl IncidentText {
    /// Drops details from the end. If that is not enough, cuts the middle out of a long error.
    fn shorten_to_budget(&mut self) {
        while self.is_over_budget() {
            if self.details.pop().is_none() {
                self.error = truncate_middle(&self.error, CLIPPED_ERROR_BYTES);
                return;
            }
        }
    }

    fn is_over_budget(&self) -> bool {
        estimate_tokens(&self.render()) > MAX_INCIDENT_TOKENS
    }

    fn render(&self) -> String {
        let lines = [&self.headline, &self.error]
            .into_iter()
            .chain(&self.details)
            .chain([&self.affected, &self.next_step]);
        // `join_words` escapes line breaks and control characters.
        join_lines(lines.map(|line| join_words([line])))
    }
}
