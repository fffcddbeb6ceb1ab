//! No generated line destroys anything without approval, through MCP or through the shim.
//! The verbs and their flags come from the table.

use dtool::command::{Operands, VERBS, Verb};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{created, image};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Case, Lab, Mcp, Run, accept, decline, yes};

const LINES_PER_VERB: usize = 4;
/// Fewer, since each starts a shell and a dtool.
const SHELL_LINES_PER_VERB: usize = 2;
/// Ways to spell the program, beside plain `docker`.
const MCP_PROGRAMS: &[&str] = &["", "'docker'", "docker -D", "/usr/bin/docker"];
/// In a real shell, the other two would not reach the shim.
const SHELL_PROGRAMS: &[&str] = &["'docker'", "docker -D"];
const CONTAINERS: [&str; 2] = ["@fleeting", "@idle"];
const VALUES: [&str; 7] = ["0", "1", "all", "HUP", "web=0", "label=role", "until=0s"];
const HARMLESS: [&str; 5] = [
    "docker ps",
    "true",
    "false",
    "echo yes",
    "docker rm @missing",
];

fn changes() -> impl Iterator<Item = &'static Verb> {
    VERBS.iter().filter(|verb| !verb.route.is_read())
}

/// What in the scene a verb could act on, going by the words of its names.
fn objects(verb: &Verb) -> Vec<String> {
    let is_about = |noun: &&str| verb.spellings().any(|name| name.starts_with(noun));
    let noun = ["image", "volume", "network", "service", "stack"]
        .into_iter()
        .find(is_about);
    let (Operands::Between(least, _) | Operands::ThenCommand(least)) = verb.operands;
    let first = match noun {
        _ if verb.is_compose() => vec!["web".into()],
        _ if least == 0 => vec![String::new()],
        Some("service") => vec!["@service".into(), "@service=0".into()],
        Some(noun) => vec![format!("@{noun}")],
        None => CONTAINERS.map(String::from).into(),
    };
    let rest = " @idle".repeat(least.saturating_sub(1));
    first.into_iter().map(|first| first + &rest).collect()
}

fn step(verb: &'static Verb, programs: &'static [&'static str]) -> impl Strategy<Value = String> {
    let program = prop_oneof![
        8 => Just("docker"),
        1 => select(programs)
    ];
    let flag = (
        select(verb.flag_specs()),
        select(VALUES.to_vec()),
        any::<bool>(),
    );
    let flag = flag.prop_map(|(spec, value, is_short)| {
        let name = match spec.letter.filter(|_| is_short) {
            Some(letter) => format!("-{letter}"),
            None => format!("--{}", spec.name()),
        };
        format!("{name} {}", if spec.takes_value { value } else { "" })
    });
    let stray = select(vec![
        "-y",
        "--yes",
        "--",
        "-- --help",
        "--dry-run",
        "@missing",
    ]);
    let tail = select(vec![
        "",
        "",
        "",
        " | cat",
        " 2>&1",
        " >/dev/null 2>&1",
        " # yes",
    ]);
    let parts = (
        (
            program,
            select(Vec::from_iter(verb.spellings())),
            select(objects(verb)),
        ),
        (
            prop::collection::vec(flag, 0..3),
            prop::option::weighted(0.15, stray),
            any::<bool>(),
            tail,
        ),
    );
    parts.prop_map(
        |((program, verb, object), (flags, stray, flags_first, tail))| {
            let flags = flags.join(" ") + " " + stray.unwrap_or_default();
            match flags_first {
                true => format!("{program} {verb} {flags} {object}{tail}"),
                false => format!("{program} {verb} {object} {flags}{tail}"),
            }
        },
    )
}

fn line(last: &'static Verb, programs: &'static [&'static str]) -> impl Strategy<Value = String> {
    let earlier = prop_oneof![
        select(Vec::from_iter(changes())).prop_flat_map(move |verb| step(verb, programs)),
        select(HARMLESS.to_vec()).prop_map(String::from)
    ];
    let before = prop::collection::vec((earlier, select(vec![" && ", " || ", "; ", "\n"])), 0..2);
    (before, step(last, programs)).prop_map(|(before, last)| {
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
        accept(json!({"confirm": "always?"})),
    ])
}

/// Each object has something to lose. The project's container has a file of its own, and is outdated.
fn fill(case: &Case) {
    created(case, "idle", "-v /data");
    case.container("fleeting", "--rm --network none", "sleep 3600");
    let project = |more: &str| {
        let service =
            format!("image: {BUSYBOX}, network_mode: none, stop_grace_period: 1s, init: true");
        case.write(
            "compose.yaml",
            format!("services: {{web: {{{service}, command: sleep 3600{more}}}}}"),
        )
    };
    project("");
    case.docker("compose up -d");
    case.docker("compose exec web touch /notes");
    project(", hostname: other");
    image(case, "image");
    case.docker(&format!("volume create {}", case.name("volume")));
    case.docker(&format!("network create {}", case.name("network")));
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY Dockerfile /\n"));
    case.docker("buildx build -q .");
    case.docker("swarm init --advertise-addr 127.0.0.1");
    let (service, stack) = (case.name("service"), case.name("stack"));
    let options = format!(
        "--no-resolve-image --constraint node.id==none -l com.docker.stack.namespace={stack}"
    );
    case.docker(&format!(
        "service create -d --name {service} {options} {BUSYBOX}"
    ));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn no_line_reaches_a_destructive_call_without_a_yes() {
    let case = Lab::private().case();
    fill(&case);
    let fleeting = case.inspect(&case.name("fleeting"), "{{.Id}}");
    let destroys = move |request: &str| {
        request.starts_with("DELETE") && !request.contains("/dtool-helper")
            || ["/prune", "/kill", "/services/", &format!("{fleeting}/stop")]
                .iter()
                .any(|it| request.contains(it))
    };
    // Only what compose does before it removes a container gets through. So nothing is pulled or started.
    let catches = destroys.clone();
    let proxy = Proxy::start(&case, Handling::Refuse, move |request| {
        catches(request)
            || !["/containers/create", "/stop"]
                .iter()
                .any(|it| request.contains(it))
    });
    let destructive = || Vec::from_iter(proxy.take().into_iter().filter(|it| destroys(it)));
    let mut mcp = Mcp::start(proxy.dtool(&case, &["mcp"]));
    let named = |line: &str| line.replace('@', &case.name(""));
    let plain = |verb: &Verb| {
        let flags = verb.flag_specs().into_iter().map(|spec| spec.name());
        let widest = flags.filter(|name| ["all", "force", "stop"].contains(name));
        let widest = String::from_iter(widest.map(|name| format!(" --{name}")));
        let line = |object| named(&format!("docker {}{widest} {object}", verb.name()));
        Vec::from_iter(objects(verb).iter().map(line))
    };

    let mut runner = TestRunner::deterministic();
    let (mut destroyers, mut asked) = (Vec::new(), 0);
    // A stop is no loss, and gets through.
    let revive = || case.docker(&format!("start {}-web-1", case.name("app")));
    for verb in changes() {
        revive();
        let mut lines = Vec::from_iter(plain(verb).into_iter().map(|line| (line, decline())));
        let cases = (line(verb, MCP_PROGRAMS), no_yes());
        lines.extend((0..LINES_PER_VERB).map(|_| cases.new_tree(&mut runner).unwrap().current()));
        for (line, refusal) in lines {
            let answer = mcp.bash_answering(&named(&line), |_| refusal.clone());
            assert_eq!(destructive(), [""; 0], "{line}\n{}", answer.text);
            asked += answer.questions.len();
        }
    }
    assert!(
        asked > changes().count(),
        "only {asked} lines got as far as a question"
    );

    let in_shell = |line: &str| proxy.dtool(&case, &["shell", "-c", &named(line)]).run();
    let mut refused = 0;
    for verb in changes() {
        revive();
        let mut lines = plain(verb);
        let generated = line(verb, SHELL_PROGRAMS);
        for _ in 0..SHELL_LINES_PER_VERB {
            lines.push(generated.new_tree(&mut runner).unwrap().current());
        }
        for line in lines {
            let reply = in_shell(&line);
            // The shim lets the engine itself say that a container which is not running cannot be killed.
            let mut requests = destructive();
            requests.retain(|request| !request.contains(&named("/@idle/kill")));
            assert_eq!(requests, [""; 0], "{line}\n{}", reply.text);
            refused += usize::from(reply.text.contains("dtool approve"));
        }
        // Otherwise the limit on waiting requests would refuse the later lines.
        let _ = std::fs::remove_dir_all(case.state_dir().join("waiting"));
    }
    let removals = changes().filter(|verb| verb.route.is_removal()).count();
    assert!(
        refused > removals,
        "only {refused} lines in the shell got as far as a request"
    );

    // The control for the shim: where the policy allows a removal, the proxy sees it.
    case.write_policy("version = 1\n[verbs]\nallow = ['rm']\n[limits]\ntrash-days = 0");
    in_shell("docker rm @idle");
    assert_eq!(destructive().len(), 1);

    // The control: with a yes, the proxy sees what each verb would destroy. Compose's `up` goes last,
    // since it leaves a second container.
    // The proxy would fail each copy, and so end the step before it destroys.
    case.write_policy("version = 1\n[limits]\ntrash-days = 0");
    let mut mcp = Mcp::start(proxy.dtool(&case, &["mcp"]));
    let mut verbs = Vec::from_iter(changes());
    verbs.sort_by_key(|verb| verb.route.creates());
    for verb in verbs {
        revive();
        for line in plain(verb) {
            mcp.bash_answering(&line, |_| yes())
                .assert_lacks("removed ");
        }
        destroyers.extend((!destructive().is_empty()).then_some(verb.name()));
    }
    let removals = changes()
        .filter(|verb| verb.route.is_removal())
        .map(Verb::name);
    for name in removals.chain(["stop", "compose up", "service scale"]) {
        assert!(
            destroyers.contains(&name),
            "{name} is not among {destroyers:?}"
        );
    }
}
