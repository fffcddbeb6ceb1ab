//! The manual's examples that run on the reference scene.

use regex::Regex;

use crate::support::{Lab, Run};

#[path = "../../support/manual.rs"]
mod pages;

/// Replaces what varies between runs: ages, counts, sizes, paths and the state of a crash loop.
fn normalize(text: &str) -> Vec<String> {
    let moving = r"\(running\)|\(restarting\)|unix://.*|[\d.]+(s|m|h|[kMG]?i?B)?\b";
    let moving = Regex::new(moving).unwrap();
    let line = |line: &str| moving.replace_all(line.trim(), "N").into_owned();
    text.trim().lines().map(line).collect()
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
        let printed = match shown.lines().last().filter(|line| line.contains("[y/N]")) {
            Some(prompt) => {
                let mut terminal = case.terminal(&arguments);
                let text = terminal.expect(prompt);
                terminal.press("n\n");
                assert_eq!(terminal.finish().status, 77);
                text
            }
            None => case.dtool(&arguments).run().text,
        };
        assert_eq!(normalize(&printed), normalize(&shown), "{arguments:?}");
    }
}
