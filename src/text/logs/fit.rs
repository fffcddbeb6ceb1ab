//! Fits the body of a digest into its size limit.
//!
//! The first attempt uses whole lines. If that leaves out something important, the lines are
//! shortened, more with each further attempt.

use super::abridge::without_padding;
use super::example::Example;
use super::fold::fold_kinds;
use super::group::Group;
use super::kinds::KindTable;
use super::rank::Ranking;
use super::render::Layout;
use super::rows::{RowFormat, Shortening, ShownDates};
use super::select::{Budget, Omitted, select};
use super::shorten::{Shortener, Width};
use super::text::estimate_tokens;
use crate::base::{TextSize, byte_prefix};

const SHORTENED_LEGEND: &str = ". …: text cut. Dates show when they change";
/// The attempts with shortened lines. Each is made only if the one before omitted at least this.
#[rustfmt::skip]
const ATTEMPTS: [(Omitted, Width); 5] = [
    (Omitted::NonErrors, Width { max_whole: 480, cut_to: 360, shows_frames: true }),
    (Omitted::NonErrors, Width { max_whole: 260, cut_to: 180, shows_frames: true }),
    (Omitted::NonErrors, Width { max_whole: 150, cut_to: 90, shows_frames: true }),
    (Omitted::NonErrorsDueToErrors, Width { max_whole: 150, cut_to: 90, shows_frames: false }),
    (Omitted::Errors, Width { max_whole: 100, cut_to: 70, shows_frames: false }),
];
/// Roughly the largest size of a row when space is scarce.
const SHORT_ROW_BYTES: usize = 150;
/// Shortened rows get this share of the tokens that whole rows took, since the count is an estimate.
const SHORTENED_TOKENS_PERCENT: usize = 94;

/// The rows of a digest, and what its heading and closing line must say about them.
pub struct Body {
    pub text: String,
    /// What the heading must add to explain the rows. It may be empty.
    pub legend: &'static str,
    pub shown_lines: usize,
    /// The number of log lines in the groups that have no row.
    pub unrepresented_lines: usize,
    omitted: Omitted,
}

/// Returns the most useful body that fits in `max_size`.
pub fn fit_body(kinds: &KindTable, layout: &Layout<'_>, max_size: TextSize) -> Body {
    let words = &kinds.words;
    let groups = fold_kinds(kinds.sorted(), words);
    let ranking = Ranking::new(&groups, words, |group| words.rarity(group.shape()));
    let format = RowFormat {
        layout,
        shortening: None,
    };
    let budget = Budget {
        size: max_size,
        tokens: usize::MAX,
    };
    let whole = render_body(&groups, &ranking, format, budget);
    if whole.omitted == Omitted::Nothing {
        return whole;
    }
    fit_shortened_body(kinds, layout, max_size, whole)
}

/// Replaces `whole`, which omits something important, by a body with shortened lines.
fn fit_shortened_body(
    kinds: &KindTable,
    layout: &Layout<'_>,
    max_size: TextSize,
    whole: Body,
) -> Body {
    let legend_size = TextSize {
        bytes: SHORTENED_LEGEND.len(),
        lines: 0,
    };
    let budget = Budget {
        size: max_size.minus(legend_size),
        tokens: estimate_tokens(&without_padding(&whole.text)) * SHORTENED_TOKENS_PERCENT / 100,
    };

    let words = &kinds.words;
    let shortener = Shortener::learn(&kinds.sorted(), words);
    let reshaped = kinds.reshaped(|kind| shortener.shortened_shape(kind));
    let groups = fold_kinds(reshaped.iter().collect(), words);
    let ranking = Ranking::new(&groups, words, |group| {
        let text = shortener.shorten(group.latest(), Width::UNLIMITED);
        let tokens = estimate_tokens(byte_prefix(&text, SHORT_ROW_BYTES));
        words.rarity_per_cost(group.shape(), tokens)
    });
    let errors = groups.iter().filter(|group| group.is_error());
    let latest_error_line = errors.map(|group| group.latest().line_number).max();

    let mut body = whole;
    for (min_omitted, width) in ATTEMPTS {
        if body.omitted < min_omitted {
            break;
        }
        let shortening = Some(Shortening {
            shortener: &shortener,
            width,
            latest_error_line,
        });
        body = render_body(&groups, &ranking, RowFormat { layout, shortening }, budget);
    }
    body.legend = SHORTENED_LEGEND;
    body
}

/// An example that is shown for `count` entries of its group.
struct Row<'a> {
    group: &'a Group<'a>,
    example: &'a Example,
    count: usize,
}

/// Selects the rows that fit in `budget`, and writes them in the order of the log.
fn render_body<'a>(
    groups: &'a [Group<'a>],
    ranking: &Ranking,
    format: RowFormat<'a>,
    budget: Budget,
) -> Body {
    let selection = select(groups, ranking, format, budget);

    let mut rows = Vec::new();
    let mut unrepresented_lines = 0;
    for (index, group) in groups.iter().enumerate() {
        let examples = selection.examples.get(&index);
        let Some((earliest, later)) = examples.and_then(|examples| examples.split_last()) else {
            unrepresented_lines += group.lines();
            continue;
        };
        // The earliest example also counts the group's entries that have no row.
        rows.push(Row {
            group,
            example: earliest,
            count: group.count.saturating_sub(later.len()),
        });
        rows.extend(later.iter().map(|example| Row {
            group,
            example,
            count: 1,
        }));
    }
    rows.sort_by_key(|row| format.layout.sort_key(row.example));

    let mut text = String::new();
    let mut shown_lines = 0;
    let mut shown_dates = ShownDates::new();
    for row in rows {
        let row_text = format.render(row.group, row.example, row.count, &shown_dates);
        format.mark_date_shown(row.example, &mut shown_dates);
        shown_lines += row_text.lines().count();
        text += &row_text;
    }
    Body {
        text,
        legend: "",
        shown_lines,
        unrepresented_lines,
        omitted: selection.omitted,
    }
}
