//! The default digest holds the rare lines planted in logs of many formats.

#[path = "support/log_samples.rs"]
mod log_samples;

use dtool::logs::{Digest, Line, Options};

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
        // Recall is worth little if it comes from filling the answer.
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
