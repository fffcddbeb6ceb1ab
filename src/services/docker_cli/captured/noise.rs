//! Recognizes the lines of docker's output that an agent has no use for.

use crate::model::is_generated_name;

const NOISE_PREFIXES: [&str; 14] = [
    "View build details",
    "Successfully copied",
    "Preparing to copy",
    "See 'docker",
    "Run 'docker",
    "Unable to find image",
    "Using default tag",
    "The push refers to",
    "DEPRECATED",
    "BuildKit is currently disabled",
    "environment-variable",
    "Install the buildx component",
    "Sending build context",
    "Attaching to",
];

/// What compose prints after the name of a service or a layer.
const PROGRESS_STATES: [&str; 7] = [
    "Pulling",
    "Pulled",
    "Building",
    "Built",
    "Waiting",
    "Preparing",
    "Pushed",
];

const SHORT_ID_LENGTH: usize = 12;

/// Whether a line is empty, a bare ID, progress, or general advice.
pub fn is_noise(line: &str) -> bool {
    let line = line.trim();
    line.is_empty()
        || is_generated_name(line)
        || is_build_progress(line)
        || is_progress(line)
        || line.ends_with("docs.docker.com/go/buildx/")
        || NOISE_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
}

/// Matches BuildKit's lines, such as `#7 [2/3] RUN make`.
pub fn is_build_progress(line: &str) -> bool {
    let parts = line.strip_prefix('#').and_then(|rest| rest.split_once(' '));
    parts.is_some_and(|(step, _)| step.parse::<u32>().is_ok())
}

/// Matches the progress of compose, a pull or a push, such as ` Container shop-db-1  Started`,
/// ` db Pulled` or `4f4fb700ef54: Pull complete`.
pub fn is_progress(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().take(4).collect();
    match words.as_slice() {
        [
            "Container" | "Network" | "Volume" | "Image" | "Service",
            _,
            state,
        ] => state.starts_with(char::is_uppercase),
        [_, "Skipped", "-" | "No" | "Image", ..] => line.starts_with(' '),
        ["Image", _, "Skipped" | "Pushing", ..] | ["Pushing", _, ..] => line.starts_with(' '),
        [_, state] if PROGRESS_STATES.contains(state) => true,
        [_, "Pulling", "from", _] | ["Digest:", _] | ["Status:", "Downloaded" | "Image", ..] => {
            true
        }
        [layer, state, ..] => {
            is_layer_id(layer.trim_end_matches(':')) && state.starts_with(char::is_uppercase)
        }
        _ => false,
    }
}

fn is_layer_id(word: &str) -> bool {
    word.len() == SHORT_ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_never_noise() {
        for line in [
            " db Error pull access denied",
            " Container a-1  Error response from daemon: no",
            "#include <stdio.h>",
            "dependency failed to start: container a-1 exited (1)",
        ] {
            assert!(!is_noise(line), "{line}");
        }
        for line in [
            " db Pulled ",
            " 4f4fb700ef54 Downloading [==>  ] 1MB/9MB",
            "4f4fb700ef54: Pull complete",
            "1: Pulling from shop/api",
            "#3 DONE 0.0s",
        ] {
            assert!(is_noise(line), "{line}");
        }
    }
}
