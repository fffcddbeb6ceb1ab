//! Fits the parts of an answer into one budget, and says how to get what is left out.

use super::clip::{Clip, Gap};
use crate::size::Size;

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
    Unavailable,
}

#[derive(Debug)]
pub struct Part {
    pub(super) clip: Clip,
    pub(super) rest: Rest,
}

impl Part {
    /// Text of dtool's own, masked already.
    pub fn note(text: &str, room: Size) -> Self {
        let mut clip = Clip::new(room);
        clip.push(text);
        clip.close();
        Self {
            clip,
            rest: Rest::Unavailable,
        }
    }

    fn render(&self, budget: Size) -> String {
        // Paging goes on where the last page ended, and a terse view has what matters at the top.
        let keep_end = matches!(
            self.rest,
            Rest::Numbered { offset: 0, .. } | Rest::Unavailable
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
    let (command, filter) = match (rest, gap) {
        (Rest::Unavailable, _) => return format!("[{count}]"),
        (Rest::Terse { command }, _) => (command, "sed -n '1,200p'".to_owned()),
        (Rest::Numbered { command, offset }, Gap::Lines { first, last }) => (
            command,
            format!("sed -n '{},{}p'", first + offset, last + offset),
        ),
        (Rest::Numbered { command, offset }, Gap::Columns { first, .. }) => (
            command,
            format!("sed -n '{}p' | cut -c {first}-", 1 + offset),
        ),
    };
    if command.len() > 250 {
        format!("[{count}: add | {filter}]")
    } else {
        format!("[{count}: {command} | {filter}]")
    }
}

/// Small parts show whole, and large ones share what is left.
pub fn bound(parts: &[Part], budget: Size) -> String {
    let needs: Vec<Size> = parts.iter().map(|part| part.clip.need()).collect();
    let bytes = fair_cap(needs.iter().map(|need| need.bytes), budget.bytes);
    let lines = fair_cap(needs.iter().map(|need| need.lines), budget.lines);
    let text: String = parts
        .iter()
        .map(|part| part.render(Size { bytes, lines }))
        .collect();
    // With very many parts, their notices alone can be too much.
    Part::note(&text, budget)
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
