//! Properties: masking only replaces parts of a text, keeps its line breaks, and hides a known secret
//! wherever it appears.

use std::sync::{Arc, LazyLock};

use super::{FuzzTarget, cases};
use crate::text::mask::{LineMasker, Masker, PLACEHOLDER, Secrets};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "mask",
    check,
    seeds,
};

const KNOWN_SECRET: &str = "q7Zk2Vw9xLp4Tn8R";

static MASKER: LazyLock<Arc<Masker>> = LazyLock::new(|| {
    let mut secrets = Secrets::default();
    secrets.learn_value(KNOWN_SECRET);
    Arc::new(Masker::new(&secrets))
});

fn seeds() -> Vec<Vec<u8>> {
    let mut lines = cases::read_lines("tests/cases/masking.txt");
    lines.extend(cases::read_lines("tests/cases/masking-fitted.txt"));
    lines.iter().map(|case| strip_markup(case).into()).collect()
}

/// Turns a masking case into plain text. Each `⟨…⟩` stands for a generated secret and is filled in,
/// and the marks that say what is expected are removed.
fn strip_markup(case: &str) -> String {
    let literal_parts: Vec<&str> = case.split(['⟨', '⟩']).step_by(2).collect();
    let filled = literal_parts.join("h3Jd8sLq0PzX5vBn2MkT");
    filled.replace(['«', '»', '✗'], "")
}

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    check_only_replaces(&text);
    check_hides_known_secret(&text);
    check_does_not_panic(&text);
}

fn check_only_replaces(text: &str) {
    let masked = MASKER.text(text);
    assert_eq!(
        masked.matches('\n').count(),
        text.matches('\n').count(),
        "{text:?}"
    );
    // Apart from the placeholders, the masked text is a subsequence of the original.
    let mut original = text.chars();
    for shown in masked
        .chars()
        .filter(|&character| !PLACEHOLDER.contains(character))
    {
        let is_in_original = original.any(|character| character == shown);
        assert!(is_in_original, "{text:?} gives {masked:?}");
    }
}

/// Puts the secret in the middle of the text, and masks that as a stream of lines and as an argv.
fn check_hides_known_secret(text: &str) {
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let with_secret = format!("{before} {KNOWN_SECRET} {after}");
    let mut line_masker = LineMasker::new(MASKER.clone());
    for line in with_secret.split('\n') {
        assert!(
            !line_masker.line(line).contains(KNOWN_SECRET),
            "{with_secret:?}"
        );
    }
    let argv: Vec<String> = with_secret.split(' ').map(String::from).collect();
    let masked_argv = MASKER.argv(&argv);
    assert!(
        !masked_argv.iter().any(|arg| arg == KNOWN_SECRET),
        "{argv:?}"
    );
}

/// Masks the text as a variable, and with the secrets that can be learned from the text itself.
fn check_does_not_panic(text: &str) {
    let (name, value) = text.split_once('=').unwrap_or(("NAME", text));
    MASKER.pair(name, value);
    let mut learned = Secrets::default();
    learned.learn_pair(name, value);
    learned.learn_text(text);
    if !learned.is_empty() {
        Masker::new(&learned).text(text);
    }
}
