//! The default log digest shows the rare lines that were planted in logs of many formats.

#[path = "support/busy_logs.rs"]
mod busy_logs;
#[path = "support/log_samples.rs"]
mod log_samples;
#[allow(dead_code)]
#[path = "support/plants.rs"]
mod plants;

use dtool::logs::{Digest, Line, Options};

/// The token limit for the digest of a busy log. Whole lines would cost about 3,400 on average.
const BUSY_TOKENS: usize = 3050;

fn digest(lines: &[String]) -> String {
    let mut digest = Digest::new(Options {
        sources: vec!["app".into()],
        command: "docker logs app".into(),
        ..Options::default()
    });
    for text in lines {
        digest.push(Line {
            source: 0,
            stderr: false,
            time: "",
            text,
        });
    }
    digest.finish()
}

#[test]
fn at_least_95_percent_of_planted_lines_are_shown() {
    let mut planted = 0;
    let mut missed = Vec::new();
    for sample in (1..=3).flat_map(log_samples::samples) {
        let answer = digest(&sample.lines);
        // High recall means little if the digest is simply long.
        assert!(answer.len() <= 3000, "{}:\n{answer}", sample.format);
        planted += sample.planted.len();
        missed.extend(
            sample
                .planted
                .into_iter()
                .filter(|line| !answer.contains(line)),
        );
    }
    assert!(planted >= 100);
    assert!(missed.len() * 20 <= planted, "of {planted}: {missed:#?}");
}

#[test]
fn a_busy_log_shows_every_error_and_90_percent_of_planted_lines() {
    let mut planted = 0;
    let mut missed = Vec::new();
    for sample in (1..=3).flat_map(|seed| busy_logs::busy_samples(plants::DEVELOPMENT, seed)) {
        let answer = digest(&sample.lines);
        let tokens = tiktoken_rs::o200k_base_singleton()
            .encode_ordinary(&answer)
            .len();
        assert!(
            tokens <= BUSY_TOKENS,
            "{}: {tokens} tokens:\n{answer}",
            sample.format
        );
        let errors = answer.lines().filter(|row| row.contains("ERROR"));
        let logged = sample.lines.iter().filter(|line| line.contains("ERROR"));
        assert_eq!(
            errors.map(count_of).sum::<usize>(),
            logged.count(),
            "{answer}"
        );
        planted += sample.planted.len();
        missed.extend(
            sample
                .planted
                .into_iter()
                .filter(|text| !answer.contains(text)),
        );
    }
    assert!(planted >= 100);
    assert!(missed.len() * 10 <= planted, "of {planted}: {missed:#?}");
}

/// Returns how many log lines a row of the digest stands for.
fn count_of(row: &str) -> usize {
    let count = row.strip_prefix("[x").and_then(|rest| rest.split_once(']'));
    count.map_or(1, |(count, _)| count.parse().unwrap())
}
