//! Lists for a human's screen: whole, or fitted into so many rows by grouping and counting.

use crate::base::one_line;

/// All that Codex shows of a question on a screen of 24. Two more are taken only when every section has something to say.
pub const ROWS: usize = 15;
/// Of 80, since a client indents its form.
const COLUMNS: usize = 76;
/// The rows that any section gets before a vital one has all that it needs.
const GLIMPSE: usize = 4;

#[derive(Debug, Default)]
pub struct Section {
    pub heading: &'static str,
    /// It may take rows from those that are not.
    pub is_vital: bool,
    /// The whole of it.
    pub lines: Vec<String>,
    /// The same in fewer lines, what matters most first.
    pub groups: Vec<Group>,
}

#[derive(Debug, Default)]
pub struct Group {
    pub head: String,
    /// Each member with all that is known of it.
    pub described: Vec<String>,
    /// Each member in brief.
    pub names: Vec<String>,
    /// A count of this group and all later ones, for when they get no line of their own.
    /// It comes in several wordings, longest first. The first that fits a row is used.
    pub from_here: Vec<String>,
}

/// Text in which nothing can forge or hide another line. Some clients show a question as
/// Markdown, where a tag or a comment would hide what follows.
pub fn inert(text: &str) -> String {
    let line = one_line(text);
    let mut pieces = line.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_tag = piece.starts_with(|c: char| c.is_ascii_alphabetic() || "!/?".contains(c));
        safe += if is_tag { r"\u{3c}" } else { "<" };
        safe += piece;
    }
    safe
}

/// The most rows that the text takes, whether a screen wraps it between words or anywhere.
pub fn rows(text: &str) -> usize {
    let width = |c: char| match c {
        '\t' => 8,
        _ if c.is_ascii() || c == '…' => 1,
        _ => 2,
    };
    let of_line = |line: &str| {
        let (mut rows, mut column) = (1, 0);
        for word in line
            .split(' ')
            .map(|it| it.chars().map(width).sum::<usize>())
        {
            if column > 0 && column + word > COLUMNS {
                (rows, column) = (rows + 1, 0);
            }
            let wraps = word.saturating_sub(1) / COLUMNS;
            rows += wraps;
            column += word - wraps * COLUMNS + 1;
        }
        rows
    };
    text.lines().map(of_line).sum()
}

/// A line in so many rows. Its middle goes, since its end can matter as much as its start.
pub fn shortened(line: &str, room: usize) -> String {
    if rows(line) <= room {
        return line.into();
    }
    let all: Vec<char> = line.chars().collect();
    let keeping = |count: usize| {
        let start = word_edge(&all, (0..=count - count / 3).rev());
        let end = word_edge(&all, all.len() - count / 3..=all.len());
        format!(
            "{} [{} characters left out] {}",
            String::from_iter(all.iter().take(start)),
            end.saturating_sub(start),
            String::from_iter(all.get(end..).unwrap_or_default()).trim_start()
        )
    };
    let mut candidates = (0..all.len().min(room * COLUMNS)).rev().map(keeping);
    candidates.find(|it| rows(it) <= room).unwrap_or_default()
}

/// The first of `positions` that has a space, so that a cut there leaves no part of a name. Within a
/// word that is longer than any name, the very first.
fn word_edge(text: &[char], positions: impl Iterator<Item = usize> + Clone) -> usize {
    let mut near = positions.clone().take(COLUMNS);
    let space = near.find(|position| text.get(*position) == Some(&' '));
    space.or(positions.clone().next()).unwrap_or(0)
}

/// Hands `spare` rows out, one at a time in turn, to the shares that are below their needs.
fn deal(shares: &mut [usize], needs: &[usize], spare: &mut usize) {
    for _ in 0..*spare {
        for (share, need) in shares.iter_mut().zip(needs) {
            if *share < *need && *spare > 0 {
                *share += 1;
                *spare -= 1;
            }
        }
    }
}

fn item(text: &str) -> String {
    format!("- {}", inert(text))
}

impl Group {
    fn listing(&self, members: &[String]) -> String {
        match (members, self.names.len().saturating_sub(members.len())) {
            ([], _) => item(&self.head),
            (_, 0) => item(&format!("{}: {}", self.head, members.join(", "))),
            (_, more) => item(&format!(
                "{}: {} and {more} more",
                self.head,
                members.join(", ")
            )),
        }
    }

    fn within(&self, room: usize) -> String {
        let starts = (1..=self.names.len().min(room * COLUMNS / 2)).rev();
        let briefer = starts.filter_map(|count| self.names.get(..count));
        let lists = [self.described.as_slice()].into_iter().chain(briefer);
        let mut lines = lists.map(|members| self.listing(members));
        let fitting = lines.find(|line| rows(line) <= room);
        fitting.unwrap_or_else(|| shortened(&item(&self.head), room))
    }
}

impl Section {
    /// The same with each text changed, as by masking.
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let all = |texts: &[String]| texts.iter().map(|text| change(text)).collect();
        let group = |group: &Group| Group {
            head: change(&group.head),
            described: all(&group.described),
            names: all(&group.names),
            from_here: group.from_here.clone(),
        };
        Self {
            lines: all(&self.lines),
            groups: self.groups.iter().map(group).collect(),
            ..*self
        }
    }

    pub fn whole(&self) -> String {
        self.headed(self.lines.iter().map(|line| item(line)))
    }

    fn headed(&self, lines: impl Iterator<Item = String>) -> String {
        let lines: String = lines.map(|line| line + "\n").collect();
        format!("{}:\n{lines}", self.heading)
    }

    /// `room` is two rows or more.
    fn within(&self, room: usize) -> String {
        let whole = self.whole();
        if rows(&whole) <= room {
            return whole;
        }
        let mut spare = room.saturating_sub(1);
        let groups = self.groups.iter().take(room);
        let heads: Vec<usize> = groups.map(|it| rows(&item(&it.head)).min(2)).collect();
        // As many groups as have room for their heads, and a row that counts the others.
        let least = |count: usize| {
            heads.iter().take(count).sum::<usize>() + usize::from(count < self.groups.len())
        };
        let count = (0..=heads.len()).rfind(|count| least(*count) <= spare);
        let count = count.unwrap_or(0);
        spare = spare.saturating_sub(least(count));
        let (shown, others) = self.groups.split_at(count);
        let need = |group: &Group| rows(&group.listing(&group.described));
        let mut shares = heads;
        deal(
            &mut shares,
            &Vec::from_iter(shown.iter().map(need)),
            &mut spare,
        );
        let others = others.first().map(|next| {
            let and = if count > 0 { "and " } else { "" };
            let wordings = next.from_here.iter();
            let mut lines = wordings.map(|wording| item(&format!("{and}{wording}")));
            lines
                .find(|line| rows(line) == 1)
                .unwrap_or_else(|| item("and more"))
        });
        let lines = shown.iter().zip(shares).map(|(it, room)| it.within(room));
        self.headed(lines.chain(others))
    }
}

/// A first line that may take up to `most_for_first` rows, and the sections, in `room` rows together.
pub fn fit(
    first: &str,
    most_for_first: usize,
    sections: &[Section],
    room: usize,
) -> (String, String) {
    let mut shares = vec![1];
    shares.extend(sections.iter().map(|_| 2));
    let mut spare = room.saturating_sub(shares.iter().sum());
    for only_vital in [true, false] {
        let mut needs = vec![rows(first).min(most_for_first)];
        needs.extend(sections.iter().map(|section| match section.is_vital {
            false if only_vital => rows(&section.whole()).min(GLIMPSE),
            _ => rows(&section.whole()),
        }));
        deal(&mut shares, &needs, &mut spare);
    }
    let mut shares = shares.into_iter();
    let first = shortened(first, shares.next().unwrap_or(1));
    let body = sections.iter().zip(shares);
    (first, body.map(|(it, room)| it.within(room)).collect())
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
            assert_eq!(rows(&text), expected, "{text}");
        }
    }

    #[test]
    fn a_shortened_line_keeps_whole_words() {
        let names = Vec::from_iter((100..160).map(|number| format!("shop-worker-{number}")));
        for room in 1..4 {
            let line = shortened(&names.join(" "), room);
            let mut kept = line.split(' ').filter(|word| word.contains('-')).peekable();
            assert!(kept.peek().is_some() && rows(&line) <= room, "{line}");
            assert!(kept.all(|word| names.contains(&word.into())), "{line}");
        }
    }

    #[test]
    fn only_what_could_open_a_tag_is_escaped() {
        assert_eq!(inert("a < 5 <b <!--"), r"a < 5 \u{3c}b \u{3c}!--");
    }
}
