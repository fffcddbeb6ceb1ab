//! Fills the body of a digest: with whole lines if all that matters fits so, or else with shortened ones.

use super::gist::without_padding;
use super::group::{Group, fold};
use super::kinds::Kinds;
use super::rank::Ranks;
use super::render::Layout;
use super::rows::{Dated, Rows, Shortening};
use super::select::{Budget, Selection, Shortfall};
use super::shorten::{Shortener, Width};
use super::text::estimate_tokens;
use crate::base::{TextSize, byte_prefix};

const LEGEND: &str = ". …: text cut. Dates show when they change";
/// Each is tried if the one before it leaves out that much.
#[rustfmt::skip]
const STEPS: [(Shortfall, Width); 5] = [
    (Shortfall::Lesser, Width { whole: 480, cut: 360, has_frames: true }),
    (Shortfall::Lesser, Width { whole: 260, cut: 180, has_frames: true }),
    (Shortfall::Lesser, Width { whole: 150, cut: 90, has_frames: true }),
    (Shortfall::LesserForErrors, Width { whole: 150, cut: 90, has_frames: false }),
    (Shortfall::Errors, Width { whole: 100, cut: 70, has_frames: false }),
];
/// About the most that a row takes where room is scarce.
const ROW_BYTES: usize = 150;
/// Shortened rows get this much of the tokens that whole ones took, since the count is a guess.
const TOKENS_PERCENT: usize = 94;

#[derive(Default)]
pub struct Fitted {
    pub body: String,
    /// What the heading must add for the body to be understood.
    pub legend: &'static str,
    pub shown_lines: usize,
    /// Lines of the groups that have no row.
    pub unrepresented: usize,
    shortfall: Shortfall,
}

pub fn fit(kinds: &Kinds, layout: &Layout<'_>, room: TextSize) -> Fitted {
    let words = &kinds.words;
    let groups = fold(kinds.sorted(), words);
    let ranks = Ranks::new(&groups, words, |group| words.oddness(group.shape()));
    let rows = Rows {
        layout,
        shortening: None,
    };
    let mut fitted = fill(
        &groups,
        &ranks,
        rows,
        Budget {
            room,
            tokens: usize::MAX,
        },
    );
    if fitted.shortfall == Shortfall::Nothing {
        return fitted;
    }

    let budget = Budget {
        room: room.less(TextSize {
            bytes: LEGEND.len(),
            lines: 0,
        }),
        tokens: estimate_tokens(&without_padding(&fitted.body)) * TOKENS_PERCENT / 100,
    };
    let shortener = Shortener::learn(&kinds.sorted(), words);
    let reshaped = kinds.reshaped(|kind| shortener.shape(kind));
    let groups = fold(reshaped.iter().collect(), words);
    let ranks = Ranks::new(&groups, words, |group| {
        let text = shortener.text(group.latest(), Width::WHOLE);
        words.oddness_for_cost(
            group.shape(),
            estimate_tokens(byte_prefix(&text, ROW_BYTES)),
        )
    });
    let errors = groups.iter().filter(|group| group.is_severe());
    let spared = errors.map(|group| group.latest().order).max();
    for (reason, width) in STEPS {
        if fitted.shortfall < reason {
            break;
        }
        let shortening = Some(Shortening {
            shortener: &shortener,
            width,
            spared,
        });
        fitted = fill(&groups, &ranks, Rows { layout, shortening }, budget);
    }
    Fitted {
        legend: LEGEND,
        ..fitted
    }
}

fn fill<'a>(groups: &'a [Group<'a>], ranks: &Ranks, rows: Rows<'a>, budget: Budget) -> Fitted {
    let (chosen, shortfall) = Selection::choose(groups, ranks, rows, budget);
    let mut fitted = Fitted {
        shortfall,
        ..Fitted::default()
    };
    let mut shown = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let Some((earliest, later)) = chosen.get(&index).and_then(|all| all.split_last()) else {
            fitted.unrepresented += group.lines();
            continue;
        };
        shown.push((group, *earliest, group.count.saturating_sub(later.len())));
        shown.extend(later.iter().map(|example| (group, *example, 1)));
    }
    shown.sort_by_key(|(_, example, _)| rows.layout.position(example));
    let mut dated = Dated::new();
    for (group, example, count) in shown {
        let row = rows.row(group, example, count, &dated);
        dated.extend(rows.day(example).map(|day| day.since));
        fitted.shown_lines += row.lines().count();
        fitted.body += &row;
    }
    fitted
}
