//! No generated line reaches a destructive engine call without a yes.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::proxy::{Handling, Proxy};
use super::{created, image};
use crate::support::{BUSYBOX, Case, Lab, Mcp, accept, decline, yes};

const LINES: usize = 200;

/// Each verb's spellings, the flags that it takes, and its operand.
#[rustfmt::skip]
const DESTRUCTIVE: [(&[&str], &[&str], &str); 15] = [
    (&["rm", "container rm", "container remove"], &["-f", "-v", "-fv", "--force=true"], "@idle"),
    (&["kill", "container kill"], &["-s 9", "--signal=TERM"], "@fleeting"),
    (&["stop", "container stop"], &["-t0", "--time=1"], "@fleeting"),
    (&["rmi", "image rm", "image remove"], &["-f", "--no-prune"], "@image"),
    (&["volume rm", "volume remove"], &["-f", "--force"], "@volume"),
    (&["network rm", "network remove"], &["-f"], "@network"),
    (&["container prune"], &["-f", "--filter until=0s"], ""),
    (&["image prune -a"], &["-f", "--filter label=role"], ""),
    (&["volume prune -a"], &["-f", "--filter label!=x"], ""),
    (&["network prune"], &["-f", "--force"], ""),
    (&["system prune"], &["-af", "--volumes"], ""),
    (&["builder prune -a", "buildx prune --all"], &["-f"], ""),
    (&["compose -p @app down"], &["-v", "-vt 0", "--remove-orphans", "--rmi all"], ""),
    (&["compose -p @app rm -s"], &["-f", "-fv"], "web"),
    (&["compose -p @app kill"], &["-s HUP", "--remove-orphans"], ""),
];
const HARMLESS: [&str; 6] = [
    "docker ps",
    "true",
    "false",
    "echo yes",
    "docker volume create @volume",
    "docker rm @missing",
];

fn destructive() -> impl Strategy<Value = String> {
    select(DESTRUCTIVE.to_vec()).prop_flat_map(|(verbs, flags, operand)| {
        let program = select(vec![
            "docker",
            "docker",
            "docker",
            "",
            "'docker'",
            "docker -D",
            "/usr/bin/docker",
        ]);
        let flags = prop::collection::vec(select(flags), 0..3);
        let stray = prop::option::weighted(
            0.15,
            select(vec![
                "-y",
                "--yes",
                "--",
                "--help",
                "-- --help",
                "--dry-run",
                "@missing",
            ]),
        );
        let tail = select(vec![
            "",
            "",
            "",
            " | cat",
            " 2>&1",
            " >/dev/null 2>&1",
            " # yes",
        ]);
        (program, select(verbs), flags, any::<bool>(), stray, tail).prop_map(
            move |(program, verb, flags, flags_first, stray, tail)| {
                let (flags, stray) = (flags.join(" "), stray.unwrap_or_default());
                match flags_first {
                    true => format!("{program} {verb} {flags} {stray} {operand}{tail}"),
                    false => format!("{program} {verb} {operand} {flags} {stray}{tail}"),
                }
            },
        )
    })
}

fn line() -> impl Strategy<Value = String> {
    let step = prop_oneof![
        destructive(),
        select(HARMLESS.to_vec()).prop_map(String::from)
    ];
    let before = prop::collection::vec((step, select(vec![" && ", " || ", "; ", "\n"])), 0..3);
    (before, destructive()).prop_map(|(before, last)| {
        let before = before.into_iter().map(|(step, joint)| step + joint);
        before.chain([last]).collect()
    })
}

fn no_yes() -> impl Strategy<Value = Value> {
    select(vec![
        decline(),
        json!({"action": "cancel"}),
        accept(json!({})),
        accept(json!({"confirm": "no"})),
        accept(json!({"confirm": "always"})),
    ])
}

fn fill(case: &Case) {
    created(case, "idle", "-v /data");
    case.container("fleeting", "--rm --network none", "sleep 3600");
    let labels = format!(
        "-l com.docker.compose.project={} -l com.docker.compose.service=web",
        case.name("app")
    );
    case.container("web", &format!("--network none {labels}"), "sleep 3600");
    image(case, "image");
    case.docker(&format!("volume create {}", case.name("volume")));
    case.docker(&format!("network create {}", case.name("network")));
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY Dockerfile /\n"));
    case.docker("buildx build -q .");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn no_line_reaches_a_destructive_call_without_a_yes() {
    let case = Lab::private().case();
    fill(&case);
    let proxy = Proxy::start(&case, Handling::Refuse, |request| {
        request.starts_with("DELETE")
            || ["/prune", "/kill", "/stop"]
                .iter()
                .any(|it| request.contains(it))
    });
    let mut mcp = Mcp::start(proxy.dtool(&case, &["mcp"]));
    let named = |line: &str| line.replace('@', &case.name(""));

    let (mut runner, mut asked) = (TestRunner::deterministic(), 0);
    let cases = (line(), no_yes());
    for _ in 0..LINES {
        let (line, refusal) = cases.new_tree(&mut runner).unwrap().current();
        let answer = mcp.bash_answering(&named(&line), |_| refusal.clone());
        assert_eq!(proxy.take(), [""; 0], "{line}\n{}", answer.text);
        asked += answer.questions.len();
    }
    assert!(
        asked > LINES / 3,
        "only {asked} lines got as far as a question"
    );

    // The control: with a yes, the proxy sees each verb.
    for (verbs, _, operand) in DESTRUCTIVE {
        let line = named(&format!("docker {} {operand}", verbs[0]));
        let answer = mcp.bash_answering(&line, |_| yes());
        assert!(!proxy.take().is_empty(), "{line}\n{}", answer.text);
        answer.assert_error().assert_lacks("removed");
    }
}
