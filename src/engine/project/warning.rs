//! Shortens the warnings of docker and compose, and drops those that an agent need not act on.

use crate::base::truncate;

/// Parts of the warnings that are the same for every project.
const IGNORED_WARNINGS: [&str; 4] = [
    "using Bake",
    "COMPOSE_BAKE",
    "is obsolete",
    "current commit information",
];
/// Compose goes on from here to suggest `--remove-orphans`, which deletes containers.
const ORPHAN_ADVICE: &str = " If you removed or renamed this service";
const MAX_WARNING_BYTES: usize = 400;

/// Turns a line of stderr that is not progress into `warning: …`. A line of an unknown form is kept.
pub fn parse_warning(line: &str) -> Option<String> {
    let message = match line.split_once("level=warning msg=") {
        Some((_, quoted)) => quoted.trim().trim_matches('"').replace("\\\"", "\""),
        None => without_label(line),
    };
    if message.is_empty() || IGNORED_WARNINGS.iter().any(|part| message.contains(part)) {
        return None;
    }
    let without_advice = message.split(ORPHAN_ADVICE).next().unwrap_or_default();
    Some(format!(
        "warning: {}",
        truncate(without_advice, MAX_WARNING_BYTES)
    ))
}

fn without_label(line: &str) -> String {
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| !matches!(*word, "WARNING:" | "Warning:" | "Warning"))
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_a_line_of_an_unknown_kind() {
        assert_eq!(
            [
                r#"time="1" level=warning msg="The \"A\" variable is not set""#,
                "WARNING: Published ports are discarded",
                " db Warning pull access denied",
                " db The requested image's platform does not match",
            ]
            .map(|line| parse_warning(line).unwrap()),
            [
                "warning: The \"A\" variable is not set",
                "warning: Published ports are discarded",
                "warning: db pull access denied",
                "warning: db The requested image's platform does not match",
            ]
        );
    }
}
