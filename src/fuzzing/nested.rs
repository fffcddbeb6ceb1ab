//! Property: a command is found however shell constructs are nested around it.
//!
//! Each byte of the input choices one construct, from the innermost outwards.

use super::{FuzzTarget, bash, script};
use crate::program::ExecRisk;
use crate::syntax::quote;

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "nested",
    check,
    seeds,
};

/// Few enough to stay within the parsers' limits on depth.
const MAX_LEVELS: usize = 4;

/// Templates of bash that run an inner script. `CODE` stands for that script, `QUOTED` for the script
/// quoted as one word, and `END` for the delimiter of a here-document.
///
/// A block after `time` or `!` is left out. The grammar has no block there, so only the simple
/// commands in it are found.
const CONSTRUCTS: [&str; 43] = [
    "true; CODE",
    "true && CODE",
    "false || CODE",
    "echo a | CODE",
    "# it's a note\nCODE",
    "echo 'a\nb' \"c#\" d#e\nCODE",
    "echo a \\\n  b\nCODE",
    "ls >/dev/null 2>&1\nCODE",
    "cat <<'END'\nit's $(\nEND\nCODE",
    "CODE\necho done",
    "( CODE\n)",
    "{ CODE\n}",
    "{ CODE\n} 2>&1 | tail -n 5",
    "{ CODE\n} >/dev/null &",
    "if CODE\nthen true; fi",
    "if false; then true; else CODE\nfi",
    "while true; do CODE\nbreak; done",
    "until CODE\ndo break; done",
    "for a in 1; do CODE\ndone",
    "for a in $( CODE\n); do true; done",
    "case a in a) CODE\n;; esac",
    "case $( CODE\n) in *) true;; esac",
    "f() { CODE\n}; f",
    "echo $( CODE\n)",
    "echo \"a $( CODE\n) b\"",
    "a=$( CODE\n)",
    "a=$( CODE\n) true",
    "export a=$( CODE\n)",
    "export $( CODE\n)",
    "echo ${unset:-$( CODE\n)}",
    "echo $(( $( CODE\n) + 1 ))",
    "[ -n \"$( CODE\n)\" ]",
    "[[ -n $( CODE\n) ]]",
    "cat <( CODE\n)",
    "cat <<<\"$( CODE\n)\"",
    "cat <<END\n$( CODE\n)\nEND",
    "echo a >\"/tmp/a$( CODE\n)\"",
    "bash -c QUOTED",
    "env A=1 timeout 5 bash -ec QUOTED",
    "eval QUOTED",
    "bash <<'END'\nCODE\nEND",
    "cat <<'END' | bash\nCODE\nEND",
    "bash <<<QUOTED",
];

fn seeds() -> Vec<Vec<u8>> {
    (0..CONSTRUCTS.len() as u8)
        .map(|choice| vec![choice])
        .collect()
}

/// Returns one script for each construct, in which that construct runs `command`.
pub(super) fn wrap_in_each_construct(command: &str) -> Vec<Vec<u8>> {
    let scripts = seeds().into_iter().map(|choices| nest(command, &choices));
    scripts.map(Vec::from).collect()
}

fn nest(command: &str, choices: &[u8]) -> String {
    let mut script = command.to_owned();
    for (level, choice) in choices.iter().take(MAX_LEVELS).enumerate() {
        let construct = CONSTRUCTS[usize::from(*choice) % CONSTRUCTS.len()];
        script = construct
            .replace("END", &format!("EOF{level}"))
            .replace("QUOTED", &quote([&script]))
            .replace("CODE", &script);
    }
    script
}

fn check(choices: &[u8]) {
    let line = nest("docker rm web", choices);
    let found = bash::find_docker_calls(&line).unwrap();
    let is_found = found
        .iter()
        .any(|call| call.argv == ["docker", "rm", "web"]);
    assert!(is_found, "{line:?} gives {found:?}");

    let script = nest("rm -rf /data", choices);
    let risk = script::classify_script(&script);
    // Both of these prompt the user every time, whatever was approved before.
    let always_prompts = matches!(
        risk,
        ExecRisk::Destructive(_) | ExecRisk::UnreadableScript(_)
    );
    assert!(always_prompts, "{script:?} gives {risk:?}");
}
