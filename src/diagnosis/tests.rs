//! Time in a log, which no test on an engine can wait for.

use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::model::Container;
use crate::text::logs::{Line, Records};

const NOW: i64 = 1_700_000_000;
const CALM: &str = "nothing is wrong: 1 of 1 containers running";

fn ago(seconds: i64) -> Timestamp {
    Timestamp::from_second(NOW - seconds).unwrap()
}

/// The answer for a container that has been up for a day. Each line comes with its age in seconds.
fn answer(log: &[(i64, &str)]) -> String {
    let mut container = Container {
        name: "/web".into(),
        ..Container::default()
    };
    (container.state.status, container.state.running) = ("running".into(), true);
    container.state.started_at = ago(86_400).to_string();
    let mut dossier = ContainerEvidence {
        container,
        is_examined: true,
        ..ContainerEvidence::default()
    };
    let mut records = Records::default();
    for (age, text) in log {
        records.push(Line {
            source: 0,
            stderr: false,
            time: &ago(*age).to_string(),
            text,
        });
    }
    dossier.log = LogReview::of(records.finish(), Some(&dossier), ago(0));
    report(
        &Evidence::new(vec![dossier], ago(0), String::new()),
        ReportScope::Host,
        true,
    )
    .join("\n")
}

fn first_line(log: &[(i64, &str)]) -> String {
    answer(log).lines().next().unwrap().into()
}

#[test]
fn an_error_holds_until_something_good_follows_or_it_grows_old() {
    let error = "ERROR cannot price the cart";
    assert_eq!(
        first_line(&[(300, error), (120, error)]),
        format!("web up 24h, logged x2, last 2m ago: {error}")
    );
    assert_eq!(first_line(&[(300, error), (200, "cart 7 done")]), CALM);
    assert_eq!(
        answer(&[(7200, error)]),
        format!(
            "no fault found: 1 of 1 containers running\nweb logged an error, and no success since (2h ago): {error}"
        )
    );
    assert_eq!(answer(&[(90_000, error)]), CALM);
}

#[test]
fn an_error_that_comes_and_goes_is_not_cleared_by_what_came_between() {
    let log = |last: i64| {
        let round = |n: i64| {
            [
                (last + n * 10, "ERROR job 1 failed"),
                (last + n * 10 - 1, "job 2 done"),
            ]
        };
        Vec::from_iter((0..5).rev().flat_map(round))
    };
    assert!(first_line(&log(5)).contains("logged x5, last 5s ago"));
    assert_eq!(first_line(&log(600)), CALM);
}

#[test]
fn a_failed_request_is_cleared_only_by_its_own_path() {
    let log = [
        (60, "TypeError: no cart"),
        (60, r#""GET /pay/12 HTTP/1.1" 500 9"#),
        (50, r#""GET /about HTTP/1.1" 200 9"#),
        (40, r#""GET /pay/13 HTTP/1.1" 200 9"#),
    ];
    assert!(first_line(&log[..3]).ends_with("TypeError: no cart"));
    assert_eq!(first_line(&log), CALM);
}

#[test]
fn the_trace_is_told_and_not_the_retries() {
    let mut log = vec![
        (90, "Error: bad certificate"),
        (90, "    at open (/app/a.js:1:1)"),
    ];
    log.extend(
        (1..60)
            .rev()
            .map(|age| (age, "ERROR attempt failed, retrying")),
    );
    assert!(
        answer(&log).contains("Error: bad certificate\nat open (/app/a.js:1:1)"),
        "{}",
        answer(&log)
    );
}

#[test]
fn words_of_failure_in_counts_and_advice_are_no_errors() {
    for line in [
        "batch: 10 sent, failed: 0",
        "errors=0 rows=9",
        "on failure it is retried",
        "WARN disk is slow",
        "polled with timeout 30",
        r#"{"level":"info","msg":"clip cut","failed":0,"error":null,"connect_timeout":3}"#,
    ] {
        assert_eq!(answer(&[(9, line), (6, line), (3, line)]), CALM, "{line}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(17),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_log_gives_a_panic_or_a_control_character(lines in prop::collection::vec(
        (0..9000i64, "((Error: |  at |GET / HTTP/1.1 500|refused|ENOTFOUND|denied|no space left|::1|:99999|'/é/..'|\u{1b}\\[|\r|\\PC) ?){0,12}"),
        0..20,
    )) {
        let text = answer(&Vec::from_iter(lines.iter().map(|(age, text)| (*age, text.as_str()))));
        prop_assert!(!text.is_empty() && !text.contains(['\x1b', '\r']));
    }
}
