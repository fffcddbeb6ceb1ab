//! Masking only replaces parts of a text, keeps its lines, and hides a known secret wherever it stands.

use std::sync::{Arc, LazyLock};

use super::{FuzzTarget, cases};
use crate::text::mask::{LineMasker, Masker, PLACEHOLDER, Secrets};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "mask",
    check,
    seeds,
};

const KNOWN: &str = "q7Zk2Vw9xLp4Tn8R";

static MASKER: LazyLock<Arc<Masker>> = LazyLock::new(|| {
    let mut secrets = Secrets::default();
    secrets.learn_value(KNOWN);
    Arc::new(Masker::new(&secrets))
});

fn seeds() -> Vec<Vec<u8>> {
    let mut lines = cases::lines("tests/cases/masking.txt");
    lines.extend(cases::lines("tests/cases/masking-fitted.txt"));
    let unmarked = |line: &String| {
        let parts = line.split(['⟨', '⟩']).step_by(2);
        let filled = parts.collect::<Vec<_>>().join("h3Jd8sLq0PzX5vBn2MkT");
        filled.replace(['«', '»', '✗'], "").into()
    };
    lines.iter().map(unmarked).collect()
}

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let masked = MASKER.text(&text);
    assert_eq!(
        masked.matches('\n').count(),
        text.matches('\n').count(),
        "{text:?}"
    );
    let mut original = text.chars();
    let mut shown = masked.chars().filter(|c| !PLACEHOLDER.contains(*c));
    assert!(
        shown.all(|c| original.any(|own| own == c)),
        "{text:?} gives {masked:?}"
    );

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let with_secret = format!("{before} {KNOWN} {after}");
    let mut stream = LineMasker::new(MASKER.clone());
    for line in with_secret.split('\n') {
        assert!(!stream.line(line).contains(KNOWN), "{with_secret:?}");
    }
    let words: Vec<String> = with_secret.split(' ').map(String::from).collect();
    assert!(
        !MASKER.argv(&words).iter().any(|word| word == KNOWN),
        "{words:?}"
    );

    let (name, value) = text.split_once('=').unwrap_or(("NAME", &text));
    MASKER.pair(name, value);
    let mut learned = Secrets::default();
    learned.learn_pair(name, value);
    learned.learn_text(&text);
    if !learned.is_empty() {
        Masker::new(&learned).text(&text);
    }
}
