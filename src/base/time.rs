//! Times as docker's flags and the engine write them.

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

use super::{Error, Result};

/// A `--since`, `--until` or `until=` value: a duration back from `now`, a date, or Unix seconds.
pub fn moment(text: &str, now: Timestamp) -> Result<Timestamp> {
    let unix = || {
        let seconds = SignedDuration::try_from_secs_f64(text.parse().ok()?).ok()?;
        Timestamp::from_duration(seconds).ok()
    };
    let ago = || now.checked_sub(duration(text)?).ok();
    let local = || {
        let zoned = text
            .parse::<DateTime>()
            .ok()?
            .to_zoned_datetime(TimeZone::system());
        Some(zoned.ok()?.timestamp())
    };
    unix()
        .or_else(ago)
        .or_else(|| text.parse().ok())
        .or_else(local)
        .ok_or_else(|| {
            Error::Failed(format!(
                "{text} is not a time; use 10m, 48h or 2024-05-01T10:00:00Z"
            ))
        })
}

/// A duration in Go's notation, such as `1h30m` or `1.5h`.
pub fn duration(text: &str) -> Option<SignedDuration> {
    text.parse().ok()
}

/// The engine's form of a time in a query.
pub fn query(time: Timestamp) -> String {
    format!(
        "{}.{:09}",
        time.as_second(),
        time.subsec_nanosecond().max(0)
    )
}

/// Unix seconds of an RFC 3339 time, or `None` for Go's zero time, which stands for "never".
pub fn seconds(stamp: &str) -> Option<i64> {
    Some(stamp.parse::<Timestamp>().ok()?.as_second()).filter(|seconds| *seconds > 0)
}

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
                query(moment(text, now).unwrap()),
                "1714552200.000000000",
                "{text}"
            );
        }
        assert!(moment("2024-05-01", now).is_ok());
        assert!(moment("yesterday", now).is_err());
        assert!(moment("1e300", now).is_err());
    }
}
