//! Tells docker's progress from what it has to say.

use crate::model::is_generated_name;

/// Progress, and advice that an agent cannot use.
pub fn is_chatter(line: &str) -> bool {
    const STARTS: [&str; 14] = [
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
    let line = line.trim();
    line.is_empty()
        || is_generated_name(line)
        || is_build_progress(line)
        || is_progress(line)
        || line.ends_with("docs.docker.com/go/buildx/")
        || STARTS.iter().any(|start| line.starts_with(start))
}

/// `#7 [2/3] RUN make`
pub fn is_build_progress(line: &str) -> bool {
    let number = line.strip_prefix('#').and_then(|rest| rest.split_once(' '));
    number.is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

/// ` Container shop-db-1  Started`, ` db Pulled`, `4f4fb700ef54: Pull complete`
pub fn is_progress(line: &str) -> bool {
    const STATES: [&str; 7] = [
        "Pulling",
        "Pulled",
        "Building",
        "Built",
        "Waiting",
        "Preparing",
        "Pushed",
    ];
    let words: Vec<&str> = line.split_whitespace().take(4).collect();
    match words.as_slice() {
        [
            "Container" | "Network" | "Volume" | "Image" | "Service",
            _,
            state,
        ] => state.starts_with(char::is_uppercase),
        [_, "Skipped", "-" | "No" | "Image", ..] => line.starts_with(' '),
        ["Image", _, "Skipped" | "Pushing", ..] | ["Pushing", _, ..] => line.starts_with(' '),
        [_, state] if STATES.contains(state) => true,
        [_, "Pulling", "from", _] | ["Digest:", _] | ["Status:", "Downloaded" | "Image", ..] => {
            true
        }
        [layer, state, ..] => {
            let layer = layer.trim_end_matches(':');
            layer.len() == 12
                && layer.bytes().all(|byte| byte.is_ascii_hexdigit())
                && state.starts_with(char::is_uppercase)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_never_chatter() {
        for line in [
            " db Error pull access denied",
            " Container a-1  Error response from daemon: no",
            "#include <stdio.h>",
            "dependency failed to start: container a-1 exited (1)",
        ] {
            assert!(!is_chatter(line), "{line}");
        }
        for line in [
            " db Pulled ",
            " 4f4fb700ef54 Downloading [==>  ] 1MB/9MB",
            "4f4fb700ef54: Pull complete",
            "1: Pulling from shop/api",
            "#3 DONE 0.0s",
        ] {
            assert!(is_chatter(line), "{line}");
        }
    }
}
