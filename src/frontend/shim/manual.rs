//! Asks the installed docker about what dtool's table lacks, so that a typo gets docker's error and no human's time.

use std::process::Stdio;

use crate::engine::docker_with;
use crate::syntax::InstalledDocker;

pub struct Installed;

/// All that docker prints for these arguments, among which `--help` comes before anything that could act.
fn said<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut docker = docker_with(&Vec::from_iter(arguments)).ok()?;
    let output = docker.stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

impl InstalledDocker for Installed {
    /// For a word that it does not know, docker gives the help of what comes before, or says so.
    fn has_verb(&self, words: &[String]) -> bool {
        if let Some(flag) = words.first().filter(|it| it.starts_with('-')) {
            // Among flags that docker takes, one may choose an engine that no fence stands before.
            let flags = words
                .iter()
                .take_while(|it| *it != "--")
                .filter(|it| it.starts_with('-'));
            return flag.len() > 1 && (flags.count() > 1 || self.takes_value("", flag).is_some());
        }
        let verb = Vec::from_iter(
            words
                .iter()
                .take(2)
                .map(String::as_str)
                .take_while(|it| !it.starts_with('-')),
        );
        let help =
            |count| said(verb.iter().copied().take(count).chain(["--help"])).unwrap_or_default();
        let is_new = |help: &str, above: &str| {
            help != above
                && ![
                    "unknown command",
                    "is not a docker command",
                    "unknown docker command",
                ]
                .iter()
                .any(|it| help.contains(it))
        };
        let (top, first) = (help(0), help(1));
        let is_group = first.contains("Commands:");
        is_new(&first, &top)
            && (!is_group || verb.len() < 2 && words.len() > 1 || is_new(&help(2), &first))
    }

    fn takes_value(&self, verb: &str, flag: &str) -> Option<bool> {
        let answer = said(verb.split_whitespace().chain(["--help", flag]))?;
        let is_unknown = ["unknown flag", "unknown shorthand flag", "bad flag syntax"]
            .iter()
            .any(|it| answer.contains(it));
        (!is_unknown).then(|| answer.contains("needs an argument"))
    }
}
