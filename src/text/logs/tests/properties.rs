use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::byte_prefix;

/// Pieces that steer the parsers, to be joined in any order.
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
        let mut digest = Digest::new(Options { sources, prefix: true, max_bytes, max_lines, ..options() });
        for (source, stderr, time, text) in &lines {
            digest.push(Line { source: *source, stderr: *stderr, time, text });
        }
        let mut records = crate::text::logs::Records::default();
        for (_, stderr, time, text) in &lines {
            records.push(Line { source: 0, stderr: *stderr, time, text });
        }
        prop_assert!(records.finish().iter().all(|it| it.message.len() <= crate::text::logs::CAUSE_BYTES));
        let answer = digest.finish();
        prop_assert!(answer.len() <= max_bytes && answer.lines().count() <= max_lines);
        prop_assert!(!answer.contains(['\x1b', '\r']));
    }

    #[test]
    fn no_kind_of_error_is_left_out_while_a_lesser_line_shows(
        kinds in prop::collection::vec((0..5usize, 0..40usize, 1..4usize, 0..2usize), 60..200),
        max_bytes in 600..16_000usize,
        max_lines in 5..210usize,
    ) {
        let levels = ["FATAL", "ERROR", "WARN", "INFO", "INFO"];
        let sources = vec!["a".into(), "b".into()];
        let mut digest = Digest::new(Options { sources, prefix: true, max_bytes, max_lines, ..options() });
        let name = |kind: usize| gibberish(kind * 50 + 4);
        for (kind, (level, words, repeats, source)) in kinds.iter().enumerate() {
            let words = Vec::from_iter((0..if *level < 2 { 5 + words } else { words / 4 }).map(|at| gibberish(kind * 50 + 5 + at))).join(" ");
            let text = format!("Mar {} 09:08:07 node-{kind} {} {}: {words}", 1 + kind / 9, levels[*level], name(kind));
            (0..*repeats).for_each(|_| digest.push(Line { source: *source, ..line(&text) }));
        }
        let answer = digest.finish();
        let shown = |wanted: fn(usize) -> bool| -> Vec<bool> {
            let kinds = kinds.iter().enumerate().filter(|(_, kind)| wanted(kind.0));
            kinds.map(|(kind, _)| answer.contains(&name(kind))).collect()
        };
        let (errors, lesser) = (shown(|level| level < 2), shown(|level| level >= 2));
        prop_assert!(errors.contains(&true), "{answer}");
        prop_assert!(!(errors.contains(&false) && lesser.contains(&true)), "{answer}");
        prop_assert!(answer.ends_with("p'\n") || !lesser.contains(&false), "{answer}");
    }

    #[test]
    fn a_shortened_row_is_pieces_of_one_line(
        lines in prop::collection::vec((0..3usize, texts(), texts()), 60..120),
        max_bytes in 600..3000usize,
    ) {
        let stamps = ["Mar  4 09:08:07 ", "é 2025-03-04T09:08:07.123456Z ", "[09:08:07] "];
        let lines = Vec::from_iter(lines.iter().enumerate().map(|(number, (stamp, field, message))| {
            let line = format!("{}host-1 {field} {}: {message}", stamps[stamp / 2 * (1 + number % 2)], gibberish(number));
            byte_prefix(&line.replace(|c: char| c.is_control() || c == '…', " "), 190).to_owned()
        }));
        let mut digest = Digest::new(Options { max_bytes, ..options() });
        lines.iter().for_each(|text| digest.push(line(text)));
        let answer = digest.finish();
        let rows = Vec::from_iter(answer.lines());
        prop_assert!(answer.ends_with("p'\n"));
        for row in rows[1..rows.len() - 1].iter().filter(|row| !row.contains(" bytes cut] ")) {
            let text = row.strip_prefix("[x").and_then(|row| row.split_once("] ")).map_or(*row, |it| it.1);
            let holds_all = |line: &String| text.split('…').all(|piece| line.contains(piece));
            prop_assert!(lines.iter().any(holds_all), "{row}");
        }
    }

    #[test]
    fn counts_account_for_every_line(picks in prop::collection::vec((0..6usize, 0..999usize), 100..400)) {
        let kinds = ["opened file", "WARN slow disk", "ERROR no route", "GET /a 200", "GET /a 404", "tick"];
        let log: String = picks.iter().map(|(kind, id)| format!("{} #{id}\n", kinds[*kind])).collect();
        let answer = answer(&log);
        let rows: Vec<&str> = answer.lines().collect();
        let count = |row: &&str| match row.strip_prefix("[x") {
            Some(rest) => rest.split([']', ' ']).next().unwrap().parse().unwrap(),
            None => 1,
        };
        prop_assert_eq!(rows[1..rows.len() - 1].iter().map(count).sum::<usize>(), picks.len());
    }
}
