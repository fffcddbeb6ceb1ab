//! Lays out the lists of an approval prompt so that they fit on the user's screen.
//!
//! A prompt has a first line and some [`Section`]s, and [`fit`] divides the screen's rows among them.
//! A section that gets enough rows lists every item. Otherwise it shows one line for each [`Group`],
//! and if even that is too long, its last line counts the remaining groups.
//!
//! A *line* ends with a newline. A *row* is what the screen shows after it has wrapped the lines.

use crate::base::one_line;

/// The rows of a prompt that Codex shows on a screen of 24 rows. A prompt takes two more only when
/// none of its sections is empty.
pub const MAX_PROMPT_ROWS: usize = 15;
/// Less than the screen's 80, since a client indents its form.
const COLUMNS: usize = 76;
const TAB_COLUMNS: usize = 8;
/// A section's heading and one item.
const MIN_SECTION_ROWS: usize = 2;
/// How many rows an ordinary section may take before the vital ones have all that they need.
const ORDINARY_SECTION_ROWS: usize = 4;
/// How many rows are reserved for a group's heading, at most.
const MAX_GROUP_HEADING_ROWS: usize = 2;

/// A list under a heading, in a long and a short form.
#[derive(Debug, Default)]
pub struct Section {
    pub heading: &'static str,
    /// A vital section gets its rows before the others do.
    pub has_priority: bool,
    /// The long form, with one line for each item.
    pub lines: Vec<String>,
    /// The short form, with the most important group first.
    pub groups: Vec<Group>,
}

/// Similar items that can share one line.
#[derive(Debug, Default)]
pub struct Group {
    /// What the members have in common, such as `3 volumes`.
    pub heading: String,
    /// Each member with all its details.
    pub details: Vec<String>,
    /// Each member in brief.
    pub names: Vec<String>,
    /// A count of this group and all later ones, for when they get no lines of their own. It comes
    /// in several wordings, longest first, and the first that fits in one row is used.
    pub remainder_summaries: Vec<String>,
}

/// Escapes text so that nothing in it can forge or hide another line. Some clients show a prompt as
/// Markdown, where an HTML tag or comment would hide what follows.
pub fn escape_for_prompt(text: &str) -> String {
    let line = one_line(text);
    let mut pieces = line.split('<');
    let mut escaped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_tag = piece.starts_with(|c: char| c.is_ascii_alphabetic() || "!/?".contains(c));
        escaped += if is_tag { r"\u{3c}" } else { "<" };
        escaped += piece;
    }
    escaped
}

/// Returns the most rows that `text` takes, whether a screen wraps it between words or anywhere.
pub fn row_count(text: &str) -> usize {
    text.lines().map(count_line_rows).sum()
}

fn count_line_rows(line: &str) -> usize {
    let mut row_count = 1;
    let mut column = 0;
    for word in line.split(' ') {
        let width: usize = word.chars().map(max_char_width).sum();
        if column > 0 && column + width > COLUMNS {
            row_count += 1;
            column = 0;
        }
        let wraps_within_word = width.saturating_sub(1) / COLUMNS;
        row_count += wraps_within_word;
        column += width - wraps_within_word * COLUMNS + 1;
    }
    row_count
}

fn max_char_width(c: char) -> usize {
    match c {
        '\t' => TAB_COLUMNS,
        '…' => 1,
        _ if c.is_ascii() => 1,
        _ => 2,
    }
}

/// Shortens a line to `max_rows`. Its middle is cut, since its end can matter as much as its start.
pub fn shorten_to_rows(line: &str, max_rows: usize) -> String {
    if row_count(line) <= max_rows {
        return line.into();
    }
    let chars: Vec<char> = line.chars().collect();
    (0..chars.len().min(max_rows * COLUMNS))
        .rev()
        .map(|kept_chars| cut_middle(&chars, kept_chars))
        .find(|candidate| row_count(candidate) <= max_rows)
        .unwrap_or_default()
}

/// Keeps up to `kept_chars` characters: two thirds from the start, and one third from the end.
fn cut_middle(chars: &[char], kept_chars: usize) -> String {
    let tail_chars = kept_chars / 3;
    let cut_start = find_word_boundary(chars, (0..=kept_chars - tail_chars).rev());
    let cut_end = find_word_boundary(chars, chars.len() - tail_chars..=chars.len());
    let head: String = chars.iter().take(cut_start).collect();
    let tail: String = chars.iter().skip(cut_end).collect();
    let left_out = cut_end.saturating_sub(cut_start);
    format!(
        "{head} [{left_out} characters left out] {}",
        tail.trim_start()
    )
}

/// Returns the first of `positions` that has a space, so that a cut there does not split a name.
/// Within a word that is longer than any name, it returns the very first position.
fn find_word_boundary(chars: &[char], mut positions: impl Iterator<Item = usize> + Clone) -> usize {
    let mut nearby = positions.clone().take(COLUMNS);
    let space = nearby.find(|position| chars.get(*position) == Some(&' '));
    space.or_else(|| positions.next()).unwrap_or(0)
}

/// Gives `spare_rows`, one at a time in turn, to the shares that are below their needs. Returns how
/// many rows are left over.
fn distribute_rows(shares: &mut [usize], needs: &[usize], spare_rows: usize) -> usize {
    let mut rows_left = spare_rows;
    for _ in 0..spare_rows {
        for (share, need) in shares.iter_mut().zip(needs) {
            if *share < *need && rows_left > 0 {
                *share += 1;
                rows_left -= 1;
            }
        }
    }
    rows_left
}

fn list_item(text: &str) -> String {
    format!("- {}", escape_for_prompt(text))
}

impl Group {
    /// Returns a line with the heading and `members`, which also counts the members that it omits.
    fn render_with(&self, members: &[String]) -> String {
        if members.is_empty() {
            return list_item(&self.heading);
        }
        let mut text = format!("{}: {}", self.heading, members.join(", "));
        let omitted = self.names.len().saturating_sub(members.len());
        if omitted > 0 {
            text += &format!(" and {omitted} more");
        }
        list_item(&text)
    }

    /// Returns the most detailed line that fits: all descriptions, some names, or just the heading.
    fn render_within(&self, max_rows: usize) -> String {
        let detailed = self.render_with(&self.details);
        if row_count(&detailed) <= max_rows {
            return detailed;
        }
        // A name takes two columns at least, with its comma.
        let max_names = self.names.len().min(max_rows * COLUMNS / 2);
        (1..=max_names)
            .rev()
            .filter_map(|count| self.names.get(..count))
            .map(|names| self.render_with(names))
            .find(|line| row_count(line) <= max_rows)
            .unwrap_or_else(|| shorten_to_rows(&list_item(&self.heading), max_rows))
    }

    /// Returns one row that counts this group and all later ones.
    fn render_remainder(&self, follows_other_groups: bool) -> String {
        let prefix = if follows_other_groups { "and " } else { "" };
        self.remainder_summaries
            .iter()
            .map(|wording| list_item(&format!("{prefix}{wording}")))
            .find(|line| row_count(line) == 1)
            .unwrap_or_else(|| list_item("and more"))
    }
}

impl Section {
    /// Returns a copy in which `change`, such as masking, is applied to the text of every item.
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let change_all = |texts: &[String]| texts.iter().map(|text| change(text)).collect();
        let change_group = |group: &Group| Group {
            heading: change(&group.heading),
            details: change_all(&group.details),
            names: change_all(&group.names),
            remainder_summaries: group.remainder_summaries.clone(),
        };
        Self {
            lines: change_all(&self.lines),
            groups: self.groups.iter().map(change_group).collect(),
            ..*self
        }
    }

    /// Renders the long form, however many rows it takes.
    pub fn render_full(&self) -> String {
        self.under_heading(self.lines.iter().map(|line| list_item(line)))
    }

    fn under_heading(&self, lines: impl Iterator<Item = String>) -> String {
        let lines: String = lines.map(|line| line + "\n").collect();
        format!("{}:\n{lines}", self.heading)
    }

    /// Renders the long form if it fits, and otherwise the short one. `max_rows` must be
    /// [`MIN_SECTION_ROWS`] or more.
    fn render_within(&self, max_rows: usize) -> String {
        let whole = self.render_full();
        if row_count(&whole) <= max_rows {
            return whole;
        }
        let rows_under_heading = max_rows.saturating_sub(1);
        let mut shares: Vec<usize> = self
            .groups
            .iter()
            .take(max_rows)
            .map(|group| row_count(&list_item(&group.heading)).min(MAX_GROUP_HEADING_ROWS))
            .collect();

        // Show as many groups as have space for their headings, and one row that counts the others.
        let min_rows_for = |group_count: usize| {
            let heading_rows: usize = shares.iter().take(group_count).sum();
            if group_count < self.groups.len() {
                heading_rows + 1
            } else {
                heading_rows
            }
        };
        let shown_count = (0..=shares.len())
            .rfind(|count| min_rows_for(*count) <= rows_under_heading)
            .unwrap_or(0);
        let spare_rows = rows_under_heading.saturating_sub(min_rows_for(shown_count));
        let (shown, remaining) = self.groups.split_at(shown_count);

        let needs: Vec<usize> = shown
            .iter()
            .map(|group| row_count(&group.render_with(&group.details)))
            .collect();
        distribute_rows(&mut shares, &needs, spare_rows);

        let lines = shown
            .iter()
            .zip(shares)
            .map(|(group, share)| group.render_within(share));
        let remainder = remaining
            .first()
            .map(|next| next.render_remainder(shown_count > 0));
        self.under_heading(lines.chain(remainder))
    }
}

/// Fits a first line and some sections into `max_rows` together. Returns the first line, which takes
/// `max_first_line_rows` at most, and the text of the sections.
pub fn fit(
    first_line: &str,
    max_first_line_rows: usize,
    sections: &[Section],
    max_rows: usize,
) -> (String, String) {
    // Each of these lists starts with the first line, followed by the sections.
    let first_line_need = row_count(first_line).min(max_first_line_rows);
    let mut shares = vec![1];
    let mut urgent_needs = vec![first_line_need];
    let mut full_needs = vec![first_line_need];
    for section in sections {
        let need = row_count(&section.render_full());
        let urgent_need = if section.has_priority {
            need
        } else {
            need.min(ORDINARY_SECTION_ROWS)
        };
        shares.push(MIN_SECTION_ROWS);
        urgent_needs.push(urgent_need);
        full_needs.push(need);
    }
    let spare_rows = max_rows.saturating_sub(shares.iter().sum());
    let spare_rows = distribute_rows(&mut shares, &urgent_needs, spare_rows);
    distribute_rows(&mut shares, &full_needs, spare_rows);

    let mut shares = shares.into_iter();
    let first_line = shorten_to_rows(first_line, shares.next().unwrap_or(1));
    let body = sections
        .iter()
        .zip(shares)
        .map(|(section, share)| section.render_within(share))
        .collect();
    (first_line, body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_wrapped_and_wide_text() {
        let word = |length| "x".repeat(length);
        for (text, expected) in [
            (word(COLUMNS), 1),
            (word(COLUMNS + 1), 2),
            ([40, 40, 40].map(word).join(" "), 3),
            ("語".repeat(COLUMNS), 2),
            ("a\n\nb".into(), 3),
        ] {
            assert_eq!(row_count(&text), expected, "{text}");
        }
    }

    #[test]
    fn a_shortened_line_keeps_whole_words() {
        let names: Vec<String> = (100..160)
            .map(|number| format!("shop-worker-{number}"))
            .collect();
        for max_rows in 1..4 {
            let line = shorten_to_rows(&names.join(" "), max_rows);
            let mut kept = line.split(' ').filter(|word| word.contains('-')).peekable();
            assert!(
                kept.peek().is_some() && row_count(&line) <= max_rows,
                "{line}"
            );
            assert!(kept.all(|word| names.contains(&word.into())), "{line}");
        }
    }

    #[test]
    fn only_what_could_open_a_tag_is_escaped() {
        assert_eq!(
            escape_for_prompt("a < 5 <b <!--"),
            r"a < 5 \u{3c}b \u{3c}!--"
        );
    }
}
