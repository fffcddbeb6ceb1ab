//! Properties that the digest of any generated log must have.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::byte_prefix;

/// Pieces of text that the parsers treat specially, separated by `|`. They are joined in any order.
const PIECES: &str = "  |\t|at |\r|\x1b[|\x1b]|é|█|\"|\":|'|\\|=|502|1.5s| |GET|ERROR|status|File \"|\
    Caused by:|Traceback (most recent call last):|goroutine 1 [x]:|f()|}|word|0: ";

fn texts() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(PIECES.split('|').collect::<Vec<_>>());
    let pieces = prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat());
    prop_oneof![
        20 => pieces.clone(),
        4 => ".{0,20}",
        1 => pieces.prop_map(|text| text.repeat(150)),
    ]
}

const LEVELS: [&str; 5] = ["FATAL", "ERROR", "WARN", "INFO", "INFO"];
const TIMESTAMPS: [&str; 3] = [
    "Mar  4 09:08:07 ",
    "é 2025-03-04T09:08:07.123456Z ",
    "[09:08:07] ",
];

/// Returns whether an index into [`LEVELS`] is that of an error.
fn is_error_level(level: usize) -> bool {
    level < 2
}

/// Returns a word that occurs only in the lines of this kind.
fn kind_name(kind: usize) -> String {
    gibberish(kind * 50 + 4)
}

/// Returns a syslog line of this kind. Errors are longer than other lines.
fn line_of_kind(kind: usize, level: usize, length: usize) -> String {
    let word_count = if is_error_level(level) {
        5 + length
    } else {
        length / 4
    };
    let words = gibberish_words(kind * 50 + 5, word_count);
    let day = 1 + kind / 9;
    let level = LEVELS[level];
    let name = kind_name(kind);
    format!("Mar {day} 09:08:07 node-{kind} {level} {name}: {words}")
}

/// Returns a line with a header and no ellipsis. It has the first of [`TIMESTAMPS`] unless `format`
/// is 2, so that most lines share one format.
fn line_with_header(number: usize, format: usize, field: &str, message: &str) -> String {
    let timestamp = if format < 2 {
        TIMESTAMPS[0]
    } else {
        TIMESTAMPS[1 + number % 2]
    };
    let line = format!("{timestamp}host-1 {field} {}: {message}", gibberish(number));
    let line = line.replace(|c: char| c.is_control() || c == '…', " ");
    byte_prefix(&line, 190).to_owned()
}

/// Returns the rows of a digest, without its heading and closing line.
fn body_rows(digest: &str) -> Vec<&str> {
    let lines: Vec<&str> = digest.lines().collect();
    lines[1..lines.len() - 1].to_vec()
}

fn without_count_label(row: &str) -> &str {
    match row
        .strip_prefix("[x")
        .and_then(|rest| rest.split_once("] "))
    {
        Some((_label, text)) => text,
        None => row,
    }
}

/// Returns the number of entries that a row represents.
fn row_count(row: &str) -> usize {
    match row.strip_prefix("[x") {
        Some(rest) => rest.split([']', ' ']).next().unwrap().parse().unwrap(),
        None => 1,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_log_stays_within_any_bounds(
        lines in prop::collection::vec((0..4usize, any::<bool>(), "[0-9Té]{0,22}", texts()), 0..120),
        max_bytes in 0..9000usize,
        max_lines in 0..210usize,
    ) {
        let sources = vec!["a".into(), "b".into()];
        let options = Options { sources, prefix: true, max_bytes, max_lines, ..options() };
        let mut digest = Digest::new(options);
        for (source, stderr, time, text) in &lines {
            digest.push(Line { source: *source, stderr: *stderr, time, text });
        }
        let mut records = Records::default();
        for (_, stderr, time, text) in &lines {
            records.push(Line { source: 0, stderr: *stderr, time, text });
        }
        prop_assert!(records.finish().iter().all(|record| record.message.len() <= MAX_CAUSE_BYTES));
        let output = digest.finish();
        prop_assert!(output.len() <= max_bytes && output.lines().count() <= max_lines);
        prop_assert!(!output.contains(['\x1b', '\r']));
    }

    #[test]
    fn no_kind_of_error_is_left_out_while_a_less_severe_line_shows(
        kinds in prop::collection::vec((0..5usize, 0..40usize, 1..4usize, 0..2usize), 60..200),
        max_bytes in 600..16_000usize,
        max_lines in 5..210usize,
    ) {
        let sources = vec!["a".into(), "b".into()];
        let options = Options { sources, prefix: true, max_bytes, max_lines, ..options() };
        let mut digest = Digest::new(options);
        for (kind, &(level, length, repeats, source)) in kinds.iter().enumerate() {
            let text = line_of_kind(kind, level, length);
            for _ in 0..repeats {
                digest.push(Line { source, ..line(&text) });
            }
        }
        let output = digest.finish();

        let mut errors_shown = Vec::new();
        let mut others_shown = Vec::new();
        for (kind, &(level, ..)) in kinds.iter().enumerate() {
            let is_shown = output.contains(&kind_name(kind));
            if is_error_level(level) {
                errors_shown.push(is_shown);
            } else {
                others_shown.push(is_shown);
            }
        }
        prop_assert!(errors_shown.contains(&true), "{output}");
        prop_assert!(!(errors_shown.contains(&false) && others_shown.contains(&true)), "{output}");
        prop_assert!(output.ends_with("p'\n") || !others_shown.contains(&false), "{output}");
    }

    #[test]
    fn a_shortened_row_is_pieces_of_one_line(
        lines in prop::collection::vec((0..3usize, texts(), texts()), 60..120),
        max_bytes in 600..3000usize,
    ) {
        let lines: Vec<String> = lines
            .iter()
            .enumerate()
            .map(|(number, (format, field, message))| {
                line_with_header(number, *format, field, message)
            })
            .collect();
        let mut digest = Digest::new(Options { max_bytes, ..options() });
        for text in &lines {
            digest.push(line(text));
        }
        let output = digest.finish();
        prop_assert!(output.ends_with("p'\n"));
        for row in body_rows(&output).into_iter().filter(|row| !row.contains(" bytes cut] ")) {
            let text = without_count_label(row);
            let has_all_pieces = |line: &String| text.split('…').all(|piece| line.contains(piece));
            prop_assert!(lines.iter().any(has_all_pieces), "{row}");
        }
    }

    #[test]
    fn counts_account_for_every_line(picks in prop::collection::vec((0..6usize, 0..999usize), 100..400)) {
        let kinds = ["opened file", "WARN slow disk", "ERROR no route", "GET /a 200", "GET /a 404", "tick"];
        let log: String = picks.iter().map(|(kind, id)| format!("{} #{id}\n", kinds[*kind])).collect();
        let counted: usize = body_rows(&digest_of(&log)).into_iter().map(row_count).sum();
        prop_assert_eq!(counted, picks.len());
    }
}
