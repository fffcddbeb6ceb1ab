//! What docker and compose warn of.

use crate::base::truncate;

/// Advice that is the same for every project, and on which an agent need not act.
const NOISE: [&str; 4] = [
    "using Bake",
    "COMPOSE_BAKE",
    "is obsolete",
    "current commit information",
];
/// Compose goes on from here to suggest `--remove-orphans`, which deletes containers.
const ORPHAN_ADVICE: &str = " If you removed or renamed this service";
const MAX_BYTES: usize = 400;

/// A line of their stderr that is no progress, as a warning. One of an unknown kind is kept.
pub fn warning(line: &str) -> Option<String> {
    let message = match line.split_once("level=warning msg=") {
        Some((_, quoted)) => quoted.trim().trim_matches('"').replace("\\\"", "\""),
        None => {
            let words = line.split_whitespace();
            let is_label = |word: &&str| matches!(*word, "WARNING:" | "Warning:" | "Warning");
            Vec::from_iter(words.filter(|word| !is_label(word))).join(" ")
        }
    };
    let is_noise = message.is_empty() || NOISE.iter().any(|part| message.contains(part));
    let facts = message.split(ORPHAN_ADVICE).next().unwrap_or_default();
    (!is_noise).then(|| format!("warning: {}", truncate(facts, MAX_BYTES)))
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
            .map(|line| warning(line).unwrap()),
            [
                "warning: The \"A\" variable is not set",
                "warning: Published ports are discarded",
                "warning: db pull access denied",
                "warning: db The requested image's platform does not match",
            ]
        );
    }
}
