//! Sizes and ages in as few tokens as still tell the truth.

/// A size on disk, in docker's decimal units.
pub fn size(bytes: i64) -> String {
    scaled(bytes.max(0) as f64, 1000.0, ["B", "kB", "MB", "GB", "TB"])
}

/// An amount of memory, in docker's binary units.
pub fn memory(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, ["B", "KiB", "MiB", "GiB", "TiB"])
}

fn scaled(mut amount: f64, step: f64, units: [&str; 5]) -> String {
    let [mut unit, larger @ ..] = units;
    for next in larger {
        if amount.round() >= step {
            (amount, unit) = (amount / step, next);
        }
    }
    format!("{}{unit}", figure(amount))
}

/// One decimal below ten, and none above.
pub fn figure(amount: f64) -> String {
    if amount < 9.95 {
        format!("{amount:.1}").trim_end_matches(".0").to_owned()
    } else {
        format!("{amount:.0}")
    }
}

pub fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The age of an RFC 3339 time, or nothing for one that never was.
pub fn since(stamp: &str, now: i64) -> String {
    crate::base::time::seconds(stamp)
        .map(|then| age(now.saturating_sub(then)))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_without_crossing_into_the_wrong_unit() {
        assert_eq!(
            [0, 999, 999_600, 2_140_000, 31_457_280].map(size),
            ["0B", "999B", "1MB", "2.1MB", "31MB"]
        );
        assert_eq!(memory(512 << 20), "512MiB");
        assert_eq!(
            [-5, 59, 60, 7200, 200_000].map(age),
            ["0s", "59s", "1m", "2h", "2d"]
        );
    }
}
