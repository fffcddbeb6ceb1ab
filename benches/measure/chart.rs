//! The README's chart of tokens per command.

use crate::support::savings::Row;

/// The most used reads, and `inspect`, where dtool has the least to show.
const COMMANDS: [&str; 7] = [
    "ps -a",
    "images",
    "stats --no-stream",
    "inspect shop-api-1",
    "logs --tail 100 gateway",
    "logs gateway",
    "compose logs",
];
const SERIES: [(&str, &str); 4] = [
    ("full JSON", "#d0d7de"),
    ("curated JSON", "#9aa4af"),
    ("docker CLI", "#59636e"),
    ("dtool", "#0969da"),
];
const WIDTH: usize = 760;
const LEFT: usize = 210;
const TOP: usize = 84;
const LONGEST_BAR: usize = 470;
const BAR_STEP: usize = 14;
const GROUP_STEP: usize = BAR_STEP * (SERIES.len() + 1);

pub fn draw(rows: &[Row]) -> String {
    let height = TOP + GROUP_STEP * COMMANDS.len();
    let mut parts = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">"##
        ),
        rectangle(0, 0, WIDTH, height, "#ffffff"),
        text(16, 26, r#"font-size="16""#, "Tokens in the answer"),
        text(
            16,
            44,
            "",
            "o200k_base, on the reference scene. Each command has its own scale.",
        ),
    ];
    for (index, (name, colour)) in SERIES.iter().enumerate() {
        let x = LEFT + index * 120;
        parts.push(rectangle(x, 58, 12, 12, colour));
        parts.push(text(x + 17, 68, "", name));
    }
    for (index, command) in COMMANDS.iter().enumerate() {
        let row = rows.iter().find(|row| row.command == *command).unwrap();
        parts.extend(group(row, TOP + index * GROUP_STEP));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn group(row: &Row, top: usize) -> Vec<String> {
    let counts =
        [row.full, row.curated, row.cli, Some(row.dtool)].map(|tokens| Some(tokens?.o200k));
    let largest = counts.into_iter().flatten().max().unwrap();
    let style = r#"text-anchor="end" font-family="monospace""#;
    let mut parts = vec![text(LEFT - 12, top + 2 * BAR_STEP + 3, style, row.command)];
    for (index, (count, (_, colour))) in counts.into_iter().zip(SERIES).enumerate() {
        let Some(count) = count else { continue };
        let y = top + index * BAR_STEP;
        let length = (count * LONGEST_BAR).div_ceil(largest);
        parts.push(rectangle(LEFT, y, length, BAR_STEP - 2, colour));
        parts.push(text(LEFT + length + 6, y + 10, "", &count.to_string()));
    }
    parts
}

fn rectangle(x: usize, y: usize, width: usize, height: usize, colour: &str) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#)
}

fn text(x: usize, y: usize, style: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" {style}>{words}</text>"#)
}
