//! Tests of how the age of log lines affects a diagnosis. A test on an engine cannot wait that long.

use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::model::Container;
use crate::text::logs::{Line, Records};

const NOW: i64 = 1_700_000_000;
const NOTHING_WRONG: &str = "nothing is wrong: 1 of 1 containers running";

fn ago(seconds: i64) -> Timestamp {
    Timestamp::from_second(NOW - seconds).unwrap()
}

/// Returns the report on a container that has been up for a day and has this log.
/// Each line comes with its age in seconds.
fn diagnose(log: &[(i64, &str)]) -> String {
    let mut inspect = Container {
        name: "/web".into(),
        ..Container::default()
    };
    inspect.state.status = "running".into();
    inspect.state.running = true;
    inspect.state.started_at = ago(86_400).to_string();
    let mut container = ContainerEvidence {
        inspect,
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
    container.log = LogReview::new(records.finish(), Some(&container), ago(0));
    let evidence = Evidence::new(vec![container], ago(0), String::new());
    report(&evidence, ReportScope::Host, true).join("\n")
}

fn first_line(log: &[(i64, &str)]) -> String {
    diagnose(log).lines().next().unwrap().into()
}

#[test]
fn an_error_is_active_until_a_success_follows_or_it_grows_old() {
    let error = "ERROR cannot price the cart";
    assert_eq!(
        first_line(&[(300, error), (120, error)]),
        format!("web up 24h, logged x2, last 2m ago: {error}")
    );
    assert_eq!(
        first_line(&[(300, error), (200, "cart 7 done")]),
        NOTHING_WRONG
    );
    assert_eq!(
        diagnose(&[(7200, error)]),
        format!(
            "no fault found: 1 of 1 containers running\nweb logged an error, and no success since (2h ago): {error}"
        )
    );
    assert_eq!(diagnose(&[(90_000, error)]), NOTHING_WRONG);
}

#[test]
fn an_intermittent_error_is_not_cleared_by_the_successes_in_between() {
    let log = |last: i64| {
        let failure_then_success = |n: i64| {
            [
                (last + n * 10, "ERROR job 1 failed"),
                (last + n * 10 - 1, "job 2 done"),
            ]
        };
        (0..5)
            .rev()
            .flat_map(failure_then_success)
            .collect::<Vec<_>>()
    };
    assert!(first_line(&log(5)).contains("logged x5, last 5s ago"));
    assert_eq!(first_line(&log(600)), NOTHING_WRONG);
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
    assert_eq!(first_line(&log), NOTHING_WRONG);
}

#[test]
fn the_stack_trace_is_reported_and_not_the_retries() {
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
        diagnose(&log).contains("Error: bad certificate\nat open (/app/a.js:1:1)"),
        "{}",
        diagnose(&log)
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
        assert_eq!(
            diagnose(&[(9, line), (6, line), (3, line)]),
            NOTHING_WRONG,
            "{line}"
        );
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
        let log: Vec<_> = lines.iter().map(|(age, text)| (*age, text.as_str())).collect();
        let text = diagnose(&log);
        prop_assert!(!text.is_empty() && !text.contains(['\x1b', '\r']));
    }
}
