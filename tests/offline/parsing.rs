//! Property tests that compare dtool's command-line parser with bash.

use std::path::Path;
use std::process::Command;

use dtool::shell::{Script, quote};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const START: &str = "docker run image ";

fn words(line: &str) -> Option<Vec<String>> {
    let script = Script::parse(&format!("{START}{line}"), Path::new("/")).ok()?;
    Some(script.steps[0].stages[0][3..].to_vec())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 600, ..ProptestConfig::default() })]

    /// The alphabet cannot spell a program, and the shell is only given lines that dtool accepts.
    #[test]
    fn accepted_words_are_the_words_that_bash_sees(line in r#"([q/=é# \t$]|\\[q"'$ \n\\]|'[q"$\\ ;|]{0,3}'|"[q'$ ;|#]{0,2}(\\["$q\\\n])?"){0,8}"#) {
        if let Some(ours) = words(&line) {
            let output = Command::new("bash").env_clear().args(["-c", &format!("printf '%s\\0' start {line}")]).output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            prop_assert_eq!(ours, text.split_terminator('\0').skip(1).collect::<Vec<_>>());
        }
    }

    #[test]
    fn quoted_words_parse_back(original in prop::collection::vec("[^\0\r]{0,12}", 0..5)) {
        prop_assert_eq!(words(&quote(&original)), Some(original));
    }
}
