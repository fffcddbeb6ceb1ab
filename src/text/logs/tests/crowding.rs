//! Logs with more kinds of line than fit, whose rows must be shortened.

use super::*;

/// Returns eight words that no other line has.
fn message(number: usize) -> String {
    gibberish_words(number * 8, 8)
}

/// Digests a log of too many distinct lines, with `unusual` in the middle. The others follow
/// `template`, in which `<n>` is the line's number and `<>` is a unique message.
fn crowded_digest(template: &str, unusual: &str) -> String {
    digest_of(&log_of(300, |n| match n {
        150 => unusual.into(),
        299 => "ERROR the latest".into(),
        _ => template
            .replace("<n>", &n.to_string())
            .replace("<>", &message(n)),
    }))
}

#[test]
fn a_crowded_row_keeps_its_time_level_component_and_message() {
    for (template, unusual, row) in [
        (
            "Mar  4 09:08:07 gateway cron[<n>]: <>",
            "Mar  4 09:08:09 gateway raid[7]: disk 2 failed",
            "09:08:09…raid[7]: disk 2 failed",
        ),
        (
            "2025-03-04 09:08:07,123 INFO [pool-<n>] com.example.shop.Cart: <>",
            "2025-03-04 09:08:09,456 ERROR [pool-7] com.example.shop.Till: no change",
            "09:08:09,456 ERROR…Till: no change",
        ),
        (
            "09:08:07 INFO api.cart [request <n> of session 7f3a9c1e40b2] <>",
            "09:08:09 ERROR api.till [request 7 of session 7f3a9c1e40b2] no change",
            "09:08:09 ERROR api.till…no change",
        ),
        (
            "03-04 09:08:07.123  <n>  4410 D Camera: <>",
            "03-04 09:08:09.456  71  4410 E Modem: no carrier",
            "09:08:09…E Modem: no carrier",
        ),
        (
            r#"{"ts":"2025-03-04T09:08:07.123456Z","level":"info","msg":"<>"}"#,
            r#"{"ts":"2025-03-04T09:08:09.123456Z","level":"error","msg":"no till"}"#,
            r#"09:08:09…level":"error","msg":"no till"}"#,
        ),
        (
            "I0304 09:08:07.123456 1 sync.go:<n>] <>",
            "E0304 09:08:09.123456 1 sync.go:7] no lease",
            "E0304 09:08:09…1 sync.go:7] no lease",
        ),
        // With no level or component to end a header, a number may be the message's own.
        (
            "2025-03-04 09:08:07 <n> <>",
            "2025-03-04 09:08:09 3 of 4 disks failed",
            "09:08:09 3 of 4 disks failed",
        ),
        (
            "Mar  4 09:08:07 node-<n> cron[1]: <>",
            "Mar  4 09:08:09 sda3 failed",
            "09:08:09 sda3 failed",
        ),
        (
            "Mar  4 09:08:07 gateway cron[1]: <>",
            "raid failed",
            "raid failed",
        ),
    ] {
        let folded = crowded_digest(template, unusual);
        assert_contains(&folded, "…: text cut");
        assert_contains(&folded, &format!("{row}\n"));
        assert!(
            !folded.contains("gateway") && !folded.contains("pool-"),
            "{folded}"
        );
    }
}

#[test]
fn lines_stay_whole_while_all_that_matters_fits() {
    let unusual = format!(
        "Mar  4 09:08:09 gateway raid[7]: {}",
        "spinning up ".repeat(30).trim()
    );
    let folded = digest_of(&log_of(300, |n| match n {
        150 => unusual.clone(),
        _ => format!("Mar  4 09:08:07 gateway cron[{n}]: tick"),
    }));
    assert_contains(&folded, &format!("\n{unusual}\n"));
    assert!(!folded.contains('…'));
}

#[test]
fn fields_that_every_line_has_are_cut_before_the_message() {
    let same = r#""service":"checkout","environment":"production","owner":"payments team""#;
    let template = format!(r#"{{"level":"info",{same},"msg":"<>",{same},{same}}}"#);
    let unusual = template
        .replace("info", "error")
        .replace("<>", "the till is empty");
    let folded = crowded_digest(&template, &unusual);
    let row = folded.lines().find(|row| row.contains("the till is empty"));
    assert!(
        row.is_some_and(|row| row.starts_with(r#"{"level":"error""#) && row.contains('…')),
        "{folded}"
    );
}

#[test]
fn each_row_has_the_date_that_was_last_shown() {
    let day = |number: usize| 10 + number / 40 % 3;
    let folded = digest_of(&log_of(300, |n| {
        format!("Mar {} 09:08:07 gateway app[{n}]: {}", day(n), message(n))
    }));
    let mut shown_day = 0;
    let mut dates = 0;
    let mut rows = 0;
    for (time, rest) in folded
        .lines()
        .filter_map(|row| row.split_once("09:08:07…app["))
    {
        if let Some(date) = time.strip_prefix("Mar ") {
            shown_day = date.trim().parse().unwrap();
            dates += 1;
        }
        let line_number = rest.split(']').next().unwrap().parse().unwrap();
        assert_eq!(shown_day, day(line_number));
        rows += 1;
    }
    assert!(dates <= 8 && rows > 40, "{folded}");
}

#[test]
fn one_error_from_many_hosts_takes_one_row() {
    let folded = digest_of(&log_of(300, |n| match n {
        1..=3 => format!(
            "Mar  4 09:08:07 {}.example app[1]: sync failed",
            gibberish(n)
        ),
        _ => format!("Mar  4 09:08:07 gateway app[1]: {}", message(n)),
    }));
    assert_contains(&folded, "[x3] Mar  4 09:08:07…app[1]: sync failed\n");
}

#[test]
fn frames_are_cut_before_a_trace_is_left_out() {
    let folded = digest_of(&log_of(30, |n| {
        let frames = format!(
            "\tat com.example.{}.run(Job.java:{n})\n",
            message(n).replace(' ', ".")
        );
        format!(
            "ERROR job stopped\njava.io.IOException: {}\n{}",
            gibberish(n),
            frames.repeat(5)
        )
    }));
    for number in 1..=30 {
        assert_contains(&folded, &format!("IOException: {}", gibberish(number)));
    }
    assert_contains(&folded, "(Job.java:30)");
    assert!(!folded.contains("(Job.java:29)"));
}

#[test]
fn the_latest_error_keeps_its_whole_message() {
    let long = |number| {
        format!(
            "ERROR {} {}",
            message(number),
            "0x7f3a9c1e ".repeat(30).trim()
        )
    };
    let folded = digest_of(&log_of(60, long));
    assert_contains(&folded, &long(60));
    assert!(!folded.contains(&long(59)) && !folded.contains("unlike these"));
}
