//! Fits the parts of a reply into one budget, and tells the reader how to get what is left out.

use std::sync::Arc;

use super::head_tail::{Gap, HeadTail};
use super::spool::MAX_STREAM_BYTES;
use super::store::{OutputStore, PendingOutput};
use crate::base::TextSize;
use crate::base::units::format_size;

/// A notice does not repeat a longer command, but names only the filter to add to it.
const MAX_COMMAND_BYTES: usize = 250;

/// How the reader can get the text that is cut from a part.
#[derive(Clone, Debug)]
pub enum Continuation {
    /// The part is what `command` prints after `skipped_lines` lines, which were on earlier pages.
    Rerun {
        command: String,
        skipped_lines: usize,
    },
    /// The part is a terse view. Piping `command` gives docker's own text, with other line numbers.
    RerunTerse {
        command: String,
    },
    /// The part is what `docker output ID` prints with these redirections, after `skipped_lines` lines.
    Saved {
        output: Arc<PendingOutput>,
        redirections: &'static str,
        skipped_lines: usize,
    },
    Unavailable,
}

/// The continuation for each of a step's buffers.
pub struct Continuations {
    pub piped: Continuation,
    pub aside: Continuation,
    pub notes: Continuation,
}

impl Continuations {
    pub const UNAVAILABLE: Self = Self {
        piped: Continuation::Unavailable,
        aside: Continuation::Unavailable,
        notes: Continuation::Unavailable,
    };
}

/// A piece of a reply that is cut on its own, such as the stdout of one step.
#[derive(Debug)]
pub struct OutputPart {
    text: HeadTail,
    continuation: Continuation,
}

impl OutputPart {
    pub(super) fn new(text: HeadTail, continuation: Continuation) -> Self {
        Self { text, continuation }
    }

    /// Makes a part of dtool's own text, which must be masked already. Whatever is cut from it is lost.
    pub fn note(text: &str, limit: TextSize) -> Self {
        Self::new(HeadTail::from_text(text, limit), Continuation::Unavailable)
    }

    /// Like [`Self::note`], but the text is saved in `store` if it has to be cut.
    pub fn saved_note(text: &str, limit: TextSize, store: &OutputStore, status: i32) -> Self {
        let continuation = Continuation::Saved {
            output: Arc::new(PendingOutput::from_text(store, status, text)),
            redirections: "",
            skipped_lines: 0,
        };
        Self::new(HeadTail::from_text(text, limit), continuation)
    }

    fn pending_output(&self) -> Option<&PendingOutput> {
        match &self.continuation {
            Continuation::Saved { output, .. } => Some(output),
            _ => None,
        }
    }

    fn render(&self, budget: TextSize) -> String {
        let shows_tail = match self.continuation {
            // A later page simply goes on where the previous one ended.
            Continuation::Rerun { skipped_lines, .. } => skipped_lines == 0,
            // A terse view has what matters at the top.
            Continuation::RerunTerse { .. } => false,
            Continuation::Saved { .. } | Continuation::Unavailable => true,
        };
        self.text
            .render(budget, shows_tail, |gap| self.continuation.notice(&gap))
    }
}

impl Continuation {
    /// Returns the line that takes the place of omitted text. If it names saved text, this saves it.
    fn notice(&self, gap: &Gap) -> String {
        let omitted = describe_gap(gap);
        match self {
            Self::Unavailable => format!("[{omitted}]"),
            Self::RerunTerse { command } => paging_notice(&omitted, command, "sed -n '1,200p'"),
            Self::Rerun {
                command,
                skipped_lines,
            } => paging_notice(&omitted, command, &paging_filter(gap, *skipped_lines)),
            Self::Saved {
                output,
                redirections,
                skipped_lines,
            } => {
                let command = match output.save() {
                    Ok(command) => format!("{command}{redirections}"),
                    Err(cause) => {
                        return format!("[{omitted}, and they could not be saved: {cause}]");
                    }
                };
                let filter = paging_filter(gap, *skipped_lines);
                if output.is_complete {
                    return paging_notice(&omitted, &command, &filter);
                }
                let limit = format_size(MAX_STREAM_BYTES as i64);
                format!("[{omitted}, and only the first {limit} are saved: {command} | {filter}]")
            }
        }
    }
}

fn describe_gap(gap: &Gap) -> String {
    match *gap {
        Gap::Lines { first, last } => {
            format!("{} lines left out", (last + 1).saturating_sub(first))
        }
        Gap::Columns {
            missing,
            more_lines: 0,
            ..
        } => format!("{missing} characters left out"),
        Gap::Columns {
            missing,
            more_lines,
            ..
        } => format!("{missing} characters and {more_lines} lines left out"),
    }
}

/// Returns the filter that selects a gap from text in which the part starts after `skipped_lines`.
fn paging_filter(gap: &Gap, skipped_lines: usize) -> String {
    match *gap {
        Gap::Lines { first, last } => {
            format!(
                "sed -n '{},{}p'",
                first + skipped_lines,
                last + skipped_lines
            )
        }
        Gap::Columns { first, .. } => format!("sed -n '{}p' | cut -c {first}-", 1 + skipped_lines),
    }
}

fn paging_notice(omitted: &str, command: &str, filter: &str) -> String {
    if command.len() <= MAX_COMMAND_BYTES {
        format!("[{omitted}: {command} | {filter}]")
    } else {
        format!("[{omitted}: add | {filter}]")
    }
}

/// Joins the parts into a reply that fits `budget`.
///
/// Small parts are shown whole, and large ones share what is left. A part that has a store is
/// saved there if it is cut.
pub fn fit_to_budget(parts: &[OutputPart], budget: TextSize) -> String {
    let sizes: Vec<TextSize> = parts.iter().map(|part| part.text.full_size()).collect();
    let part_budget = TextSize {
        bytes: fair_share(sizes.iter().map(|size| size.bytes), budget.bytes),
        lines: fair_share(sizes.iter().map(|size| size.lines), budget.lines),
    };
    let text: String = parts.iter().map(|part| part.render(part_budget)).collect();

    // With very many parts, their notices alone can exceed the budget, so the whole is cut once more.
    let whole = match parts.iter().rev().find_map(OutputPart::pending_output) {
        Some(output) => OutputPart::saved_note(&text, budget, &output.store, output.status),
        None => OutputPart::note(&text, budget),
    };
    whole.render(budget).trim_end_matches('\n').to_owned()
}

/// Returns the largest cap under which the sizes add up to no more than `total`.
fn fair_share(sizes: impl Iterator<Item = usize>, total: usize) -> usize {
    let mut sizes: Vec<usize> = sizes.collect();
    sizes.sort_unstable();
    let mut remaining = total;
    for (index, size) in sizes.iter().enumerate() {
        let share = remaining / (sizes.len() - index);
        if *size > share {
            return share;
        }
        remaining -= size;
    }
    total
}
