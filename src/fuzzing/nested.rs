//! A command is found however the shell's constructs are nested around it. Each byte of the input picks one.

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

/// Bash that runs the script `CODE`, or the same as the one word `QUOTED`. `END` ends a here-document.
/// A block after `time` or `!` is left out: the grammar has none there, so only its simple commands are found.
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
    (0..CONSTRUCTS.len() as u8).map(|pick| vec![pick]).collect()
}

pub(super) fn each_way_to_run(command: &str) -> Vec<Vec<u8>> {
    let scripts = seeds().into_iter().map(|picks| nest(command, &picks));
    scripts.map(Vec::from).collect()
}

fn nest(command: &str, picks: &[u8]) -> String {
    let mut script = command.to_owned();
    for (level, pick) in picks.iter().take(MAX_LEVELS).enumerate() {
        script = CONSTRUCTS[usize::from(*pick) % CONSTRUCTS.len()]
            .replace("END", &format!("EOF{level}"))
            .replace("QUOTED", &quote([&script]))
            .replace("CODE", &script);
    }
    script
}

fn check(picks: &[u8]) {
    let line = nest("docker rm web", picks);
    let found = bash::search(&line).unwrap();
    let is_found = found
        .iter()
        .any(|mention| mention.argv == ["docker", "rm", "web"]);
    assert!(is_found, "{line:?} gives {found:?}");

    let script = nest("rm -rf /data", picks);
    let aim = script::aim_of(&script);
    // Either asks each time, whatever was approved before.
    let asks = matches!(
        aim,
        ExecRisk::Destructive(_) | ExecRisk::UnreadableScript(_)
    );
    assert!(asks, "{script:?} gives {aim:?}");
}
