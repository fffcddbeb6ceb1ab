//! Which lines fold into one row, and which must stay apart.

use super::*;

fn unique_line(number: usize) -> String {
    gibberish_words(number * 6, 6)
}

#[test]
fn a_short_log_comes_back_as_it_is() {
    for log in ["", "ok\n", "a\n\n  b \n", &"the same line\n".repeat(50)] {
        assert_eq!(digest_of(log), log);
    }
}

#[test]
fn a_longer_log_is_not_folded_for_a_small_saving() {
    let log = log_of(80, unique_line);
    assert_eq!(digest_of(&log), log);
}

#[test]
fn progress_lines_fold_into_a_count_and_the_last_few() {
    let log = log_of(200, |n| format!("row {n} of 200"));
    let folded = digest_of(&log);
    assert!(folded.starts_with("200 lines") && folded.lines().count() < 15);
    assert_contains(&folded, "[x190] row 190 of 200\nrow 191 of 200\n");
    assert_contains(&folded, "row 200 of 200\n189 lines left out");
    assert!(folded.ends_with(": docker logs app 2>&1 | sed -n '1,200p'\n"));
    assert_eq!(digest_of(&log.replace('\n', "\r")), folded);
}

#[test]
fn a_huge_line_loses_only_its_middle() {
    let folded = digest_of(&format!("before\nstart{}end\nafter", "é".repeat(20_000)));
    assert!(folded.starts_with("before\nstarté") && folded.len() <= 8192);
    assert_contains(&folded, " bytes cut] ");
    assert_contains(&folded, "éend\nafter\n");
    assert_contains(&folded, "docker logs app");
}

#[test]
fn unusual_lines_are_shown_among_lines_that_all_differ() {
    for count in [1000, 20_000] {
        let folded = digest_of(&log_of(count, |n| match n {
            412 => "FATAL the disk is gone".into(),
            600 => "switching to read-only mode".into(),
            _ => unique_line(n),
        }));
        assert_contains(&folded, "\nFATAL the disk is gone\n");
        assert_contains(&folded, "\nswitching to read-only mode\n");
        assert_contains(&folded, &unique_line(count));
    }
}

#[test]
fn names_fold_even_when_they_overflow_the_table() {
    let folded = digest_of(&log_of(12_000, |n| {
        let result = if n == 9000 { "declined" } else { "paid" };
        format!("charged user={} result={result}", gibberish(n))
    }));
    assert_contains(&folded, "result=declined");
    assert_contains(&folded, "[x119");
}

#[test]
fn a_flood_of_one_error_does_not_hide_another() {
    let folded = digest_of(&log_of(10_000, |n| {
        let service = if n == 77 { "vault" } else { "queue" };
        format!("ERROR attempt {n} to reach the {service} failed")
    }));
    assert_contains(&folded, "\nERROR attempt 77 to reach the vault failed\n");
}

#[test]
fn a_bare_number_is_a_status_only_where_it_is_mostly_200() {
    let replies = log_of(900, |n| {
        format!("upstream said {}", if n == 9 { 502 } else { 200 })
    });
    assert_contains(&digest_of(&replies), "upstream said 502");
    let sizes = log_of(900, |n| {
        format!("wrote {} bytes", if n == 9 { 502 } else { n * 1000 })
    });
    assert!(!digest_of(&sizes).contains("wrote 502 "));
}

#[test]
fn sources_are_named_and_merged_by_time() {
    let mut digest = Digest::new(Options {
        sources: vec!["web-1".into(), "web-2".into(), "db-1".into()],
        prefix: true,
        timestamps: true,
        ..options()
    });
    let mut push = |source, minute: usize, text: &str| {
        let time = format!("2025-03-14T09:{minute:02}:00.000000000Z");
        digest.push(Line {
            source,
            time: &time,
            ..line(text)
        });
    };
    for minute in 0..60 {
        push(0, minute, "served a page to a visitor");
    }
    for minute in 10..40 {
        push(1, minute, "ERROR no database");
    }
    push(2, 5, "ready");
    let folded = digest.finish();
    assert_eq!(
        folded.lines().take(4).collect::<Vec<_>>(),
        [
            "91 lines, 2025-03-14T09:00:00 to 09:59:00Z. [xN]: last of N alike",
            "db-1 | 2025-03-14T09:05:00.000000000Z ready",
            "web-2 | [x30 since 09:10] 2025-03-14T09:39:00.000000000Z ERROR no database",
            "web-1 | [x60] 2025-03-14T09:59:00.000000000Z served a page to a visitor",
        ]
    );
}

#[test]
fn errors_that_differ_in_a_field_or_a_code_stay_apart() {
    let causes = [
        "no route to host",
        "disk full",
        "token has expired",
        "broken pipe",
    ];
    let folded = digest_of(&log_of(400, |n| match n {
        10 => "level=error msg=query code=40001".into(),
        ..100 => "level=error msg=query code=23505".into(),
        _ => format!(r#"level=error msg="no luck" error="{}""#, causes[n % 4]),
    }));
    for expected in causes.into_iter().chain(["40001", "23505"]) {
        assert_contains(&folded, expected);
    }
}

#[test]
fn the_most_frequent_error_shows_among_many_others() {
    let folded = digest_of(&log_of(2000, |n| match n {
        ..30 => "ERROR busy".into(),
        30..1900 => format!("ERROR {}", unique_line(n)),
        _ => "idle".into(),
    }));
    assert_contains(&folded, "[x29] ERROR busy");
    assert_contains(&folded, &unique_line(1899));
}
