//! The manual's examples that run on the reference scene.

use regex::Regex;

use crate::support::{Lab, Run};

#[path = "../../support/manual.rs"]
mod pages;

/// Ages, counts and sizes move, and so does the order of what is equally wrong.
fn shape(text: &str) -> Vec<String> {
    let moving =
        Regex::new(r"\(up \d+s\)|exit 1\b(: its program failed)?|[\d.]+(s|m|h|[kMG]?i?B)?\b")
            .unwrap();
    let mut lines: Vec<String> = text
        .lines()
        .map(|line| moving.replace_all(line, "N").into_owned())
        .collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs a throwaway engine"]
fn each_example_prints_what_it_shows() {
    let lab = Lab::scene();
    let case = lab.case().in_dir(lab.shop());
    let examples = pages::examples("bash");
    assert!(examples.len() >= 3);
    for (arguments, shown) in examples {
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let printed = match shown.split_once("Go ahead?") {
            Some((preview, _)) => {
                let mut terminal = case.terminal(&arguments);
                let text = terminal.expect("Go ahead?");
                terminal.press("n\n");
                assert_eq!(terminal.finish().status, 77);
                // The host's address and the folder are each machine's own.
                let own = |text: &str| {
                    text.lines()
                        .filter(|line| line.starts_with("- ") || line.starts_with("Deletes"))
                        .collect::<Vec<_>>()
                        .join("\n")
                };
                assert_eq!(
                    own(&text).lines().count(),
                    own(preview).lines().count(),
                    "{text}"
                );
                continue;
            }
            None => case.dtool(&arguments).run().text,
        };
        assert_eq!(shape(&printed), shape(&shown), "{arguments:?}");
    }
}
