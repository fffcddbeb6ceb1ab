//! Parses and formats times the way Docker's flags and the engine's API write them.

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

use super::{Error, Result};

/// Parses the value of `--since`, `--until` or `until=`. That is Unix seconds, a duration before
/// `now`, or a date with an optional time. A date without a zone is in local time.
pub fn parse_time_flag(text: &str, now: Timestamp) -> Result<Timestamp> {
    parse_unix_seconds(text)
        .or_else(|| now.checked_sub(duration(text)?).ok())
        .or_else(|| text.parse::<Timestamp>().ok())
        .or_else(|| parse_local_time(text))
        .ok_or_else(|| {
            Error::Failed(format!(
                "{text} is not a time; use 10m, 48h or 2024-05-01T10:00:00Z"
            ))
        })
}

fn parse_unix_seconds(text: &str) -> Option<Timestamp> {
    let since_epoch = SignedDuration::try_from_secs_f64(text.parse().ok()?).ok()?;
    Timestamp::from_duration(since_epoch).ok()
}

fn parse_local_time(text: &str) -> Option<Timestamp> {
    let local: DateTime = text.parse().ok()?;
    let zoned = local.to_zoned_datetime(TimeZone::system()).ok()?;
    Some(zoned.timestamp())
}

/// Parses a duration in Go's notation, such as `1h30m` or `1.5h`.
pub fn duration(text: &str) -> Option<SignedDuration> {
    text.parse().ok()
}

/// Formats a time for a query parameter of the engine's API, as Unix seconds with nanoseconds.
pub fn to_query_value(time: Timestamp) -> String {
    format!(
        "{}.{:09}",
        time.as_second(),
        time.subsec_nanosecond().max(0)
    )
}

/// Converts an RFC 3339 time to Unix seconds. Returns `None` if it is invalid or not after 1970 began,
/// as is the case for Go's zero time, which means "never".
pub fn to_unix_seconds(timestamp: &str) -> Option<i64> {
    let seconds = timestamp.parse::<Timestamp>().ok()?.as_second();
    (seconds > 0).then_some(seconds)
}

/// Returns the current time in Unix seconds.
pub fn now() -> i64 {
    Timestamp::now().as_second()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_that_docker_takes() {
        let now: Timestamp = "2024-05-01T10:00:00Z".parse().unwrap();
        for text in [
            "1h30m",
            "1.5h",
            "5400s",
            "2024-05-01T08:30:00Z",
            "2024-05-01T10:30:00+02:00",
            "1714552200",
        ] {
            assert_eq!(
                to_query_value(parse_time_flag(text, now).unwrap()),
                "1714552200.000000000",
                "{text}"
            );
        }
        assert!(parse_time_flag("2024-05-01", now).is_ok());
        assert!(parse_time_flag("yesterday", now).is_err());
        assert!(parse_time_flag("1e300", now).is_err());
    }
}
