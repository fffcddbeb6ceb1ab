//! Formats sizes and ages briefly, such as `2.1MB` and `3h`.

use super::time;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Formats a size on disk, in Docker's decimal units.
pub fn format_size(bytes: i64) -> String {
    format_scaled(bytes.max(0) as f64, 1000.0, ["B", "kB", "MB", "GB", "TB"])
}

/// Formats an amount of memory, in Docker's binary units.
pub fn format_memory(bytes: u64) -> String {
    format_scaled(bytes as f64, 1024.0, ["B", "KiB", "MiB", "GiB", "TiB"])
}

/// Formats `amount` in the largest unit that it reaches. Each unit is `step` times the one before.
fn format_scaled(mut amount: f64, step: f64, units: [&str; 5]) -> String {
    let [mut unit, larger_units @ ..] = units;
    for next in larger_units {
        if amount.round() >= step {
            amount /= step;
            unit = next;
        }
    }
    format!("{}{unit}", format_number(amount))
}

/// Formats a number with at most one decimal if it is below ten, and otherwise with none.
pub fn format_number(amount: f64) -> String {
    // From 9.95 on, it would round to 10.0.
    if amount < 9.95 {
        format!("{amount:.1}").trim_end_matches(".0").to_owned()
    } else {
        format!("{amount:.0}")
    }
}

/// Formats a number of seconds in one unit, rounded down. Hours are used for up to two days.
pub fn format_age(seconds: i64) -> String {
    let seconds = seconds.max(0);
    if seconds < MINUTE {
        format!("{seconds}s")
    } else if seconds < HOUR {
        format!("{}m", seconds / MINUTE)
    } else if seconds < 2 * DAY {
        format!("{}h", seconds / HOUR)
    } else {
        format!("{}d", seconds / DAY)
    }
}

/// Formats the age of an RFC 3339 time at `now`, which is in Unix seconds. Returns an empty string if
/// the time is invalid or means "never".
pub fn format_age_of(timestamp: &str, now: i64) -> String {
    match time::to_unix_seconds(timestamp) {
        Some(then) => format_age(now.saturating_sub(then)),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_without_crossing_into_the_wrong_unit() {
        assert_eq!(
            [0, 999, 999_600, 2_140_000, 31_457_280].map(format_size),
            ["0B", "999B", "1MB", "2.1MB", "31MB"]
        );
        assert_eq!(format_memory(512 << 20), "512MiB");
        assert_eq!(
            [-5, 59, 60, 7200, 200_000].map(format_age),
            ["0s", "59s", "1m", "2h", "2d"]
        );
    }
}
