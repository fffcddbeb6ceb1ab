//! Fits the parts of an answer into one budget, and says how to get what is left out.

use std::sync::Arc;

use super::clip::{Clip, Gap};
use super::store::{Draft, MAX_STREAM_BYTES, OutputStore};
use crate::base::TextSize;
use crate::base::units::size;

/// How the rest of a cut part can be had.
#[derive(Clone, Debug)]
pub enum Rest {
    /// The part is this command's own text, so its line numbers hold. `offset` lines were skipped by an earlier page.
    Numbered {
        command: String,
        offset: usize,
    },
    /// The part is a terse view, whose lines are not docker's.
    Terse {
        command: String,
    },
    /// The part is what `docker output` gives with these redirections, after `offset` other lines.
    Kept {
        draft: Arc<Draft>,
        redirections: &'static str,
        offset: usize,
    },
    Unavailable,
}

#[derive(Debug)]
pub struct OutputPart {
    pub(super) clip: Clip,
    pub(super) rest: Rest,
}

impl OutputPart {
    /// Text of dtool's own, masked already.
    pub fn note(text: &str, room: TextSize) -> Self {
        let mut clip = Clip::new(room);
        clip.push(text);
        clip.close();
        Self {
            clip,
            rest: Rest::Unavailable,
        }
    }

    /// A note that is kept if it has to be cut.
    pub fn kept_note(text: &str, room: TextSize, store: &OutputStore, status: i32) -> Self {
        Self {
            rest: Rest::Kept {
                draft: Arc::new(Draft::of_text(store, status, text)),
                redirections: "",
                offset: 0,
            },
            ..Self::note(text, room)
        }
    }

    fn render(&self, budget: TextSize) -> String {
        // Paging goes on where the last page ended, and a terse view has what matters at the top.
        let keep_end = !matches!(
            self.rest,
            Rest::Numbered { offset: 1.., .. } | Rest::Terse { .. }
        );
        self.clip
            .render(budget, keep_end, |gap| notice(&self.rest, &gap))
    }
}

fn notice(rest: &Rest, gap: &Gap) -> String {
    let count = match *gap {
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
    };
    let page = |offset: &usize| match gap {
        Gap::Lines { first, last } => format!("sed -n '{},{}p'", first + offset, last + offset),
        Gap::Columns { first, .. } => format!("sed -n '{}p' | cut -c {first}-", 1 + offset),
    };
    let again = |command: &str, filter: &str| match command.len() {
        ..=250 => format!("[{count}: {command} | {filter}]"),
        _ => format!("[{count}: add | {filter}]"),
    };
    match rest {
        Rest::Unavailable => format!("[{count}]"),
        Rest::Terse { command } => again(command, "sed -n '1,200p'"),
        Rest::Numbered { command, offset } => again(command, &page(offset)),
        Rest::Kept {
            draft,
            redirections,
            offset,
        } => match draft.command() {
            Ok(command) if draft.is_whole => {
                again(&format!("{command}{redirections}"), &page(offset))
            }
            Ok(command) => format!(
                "[{count}, and only the first {} are saved: {command}{redirections} | {}]",
                size(MAX_STREAM_BYTES as i64),
                page(offset)
            ),
            Err(cause) => format!("[{count}, and they could not be saved: {cause}]"),
        },
    }
}

/// Small parts show whole, and large ones share what is left. A part that is cut is kept on the way, if it is one to keep.
pub fn fit_to_budget(parts: &[OutputPart], budget: TextSize) -> String {
    let needs: Vec<TextSize> = parts.iter().map(|part| part.clip.need()).collect();
    let bytes = fair_cap(needs.iter().map(|need| need.bytes), budget.bytes);
    let lines = fair_cap(needs.iter().map(|need| need.lines), budget.lines);
    let text: String = parts
        .iter()
        .map(|part| part.render(TextSize { bytes, lines }))
        .collect();
    // With very many parts, their notices alone can be too much.
    let whole = parts.iter().rev().find_map(|part| match &part.rest {
        Rest::Kept { draft, .. } => Some(OutputPart::kept_note(
            &text,
            budget,
            &draft.store,
            draft.status,
        )),
        _ => None,
    });
    whole
        .unwrap_or_else(|| OutputPart::note(&text, budget))
        .render(budget)
        .trim_end_matches('\n')
        .to_owned()
}

/// The largest cap under which the needs add up to no more than `total`.
fn fair_cap(needs: impl Iterator<Item = usize>, total: usize) -> usize {
    let mut needs: Vec<usize> = needs.collect();
    needs.sort_unstable();
    let mut left = total;
    for (done, need) in needs.iter().enumerate() {
        let share = left / (needs.len() - done);
        if *need > share {
            return share;
        }
        left -= need;
    }
    total
}
