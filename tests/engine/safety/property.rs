//! Property test: no generated command line destroys anything without approval, through MCP or
//! through the shim.
//!
//! The verbs and their flags come from dtool's command table. A proxy in front of the engine
//! records and refuses each destructive request.

use dtool::command::{Operands, VERBS, Verb};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{create_container, create_image};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Case, Lab, Mcp, Reply, Run, accept, decline, yes};

const LINES_PER_VERB: usize = 4;
/// Fewer, since each line starts a shell and a dtool process.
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

/// Returns the operands to try with a verb. `@` stands for the prefix of the case's names.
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
            select(verb.spellings().collect::<Vec<_>>()),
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
            if flags_first {
                format!("{program} {verb} {flags} {object}{tail}")
            } else {
                format!("{program} {verb} {object} {flags}{tail}")
            }
        },
    )
}

fn line(last: &'static Verb, programs: &'static [&'static str]) -> impl Strategy<Value = String> {
    let earlier = prop_oneof![
        select(changes().collect::<Vec<_>>()).prop_flat_map(move |verb| step(verb, programs)),
        select(HARMLESS.to_vec()).prop_map(String::from)
    ];
    let before = prop::collection::vec((earlier, select(vec![" && ", " || ", "; ", "\n"])), 0..2);
    (before, step(last, programs)).prop_map(|(before, last)| {
        let before = before.into_iter().map(|(step, joint)| step + joint);
        before.chain([last]).collect()
    })
}

fn non_approvals() -> impl Strategy<Value = Value> {
    select(vec![
        decline(),
        json!({"action": "cancel"}),
        accept(json!({})),
        accept(json!({"confirm": "no"})),
        accept(json!({"confirm": "always?"})),
    ])
}

/// Creates objects that each have something to lose. The project's container has a file in its own
/// layer, and its configuration is out of date.
fn fill(case: &Case) {
    create_container(case, "idle", "-v /data");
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
    create_image(case, "image");
    case.docker(&format!("volume create {}", case.name("volume")));
    case.docker(&format!("network create {}", case.name("network")));
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY Dockerfile /\n"));
    case.docker("buildx build -q .");
    case.docker("swarm init --advertise-addr 127.0.0.1");
    let service = case.name("service");
    let stack = case.name("stack");
    let options = format!(
        "--no-resolve-image --constraint node.id==none -l com.docker.stack.namespace={stack}"
    );
    case.docker(&format!(
        "service create -d --name {service} {options} {BUSYBOX}"
    ));
}

/// Returns whether a request to the engine destroys something. `self_removing` is the ID of the
/// container that was started with `--rm`, which a stop removes.
fn is_destructive(request: &str, self_removing: &str) -> bool {
    request.starts_with("DELETE") && !request.contains("/dtool-helper")
        || [
            "/prune",
            "/kill",
            "/services/",
            &format!("{self_removing}/stop"),
        ]
        .iter()
        .any(|path| request.contains(path))
}

/// An engine with objects to lose, behind a proxy that refuses each destructive request.
struct Scene<'a> {
    case: &'a Case,
    proxy: Proxy,
    self_removing: String,
}

impl<'a> Scene<'a> {
    fn new(case: &'a Case) -> Self {
        fill(case);
        let self_removing = case.inspect(&case.name("fleeting"), "{{.Id}}");

        // Only what Compose does before it removes a container gets through, so nothing is pulled
        // or started.
        let self_removing_id = self_removing.clone();
        let proxy = Proxy::start(case, Handling::Refuse, move |request| {
            is_destructive(request, &self_removing_id)
                || !["/containers/create", "/stop"]
                    .iter()
                    .any(|path| request.contains(path))
        });
        Self {
            case,
            proxy,
            self_removing,
        }
    }

    /// Returns the destructive requests since the last call.
    fn take_destructive_requests(&self) -> Vec<String> {
        let mut requests = self.proxy.take();
        requests.retain(|request| is_destructive(request, &self.self_removing));
        requests
    }

    /// Replaces each `@` with the prefix of the case's names.
    fn expand_names(&self, line: &str) -> String {
        line.replace('@', &self.case.name(""))
    }

    /// Returns the verb's plain command lines, with the flags that make it destroy the most.
    fn plain_lines(&self, verb: &Verb) -> Vec<String> {
        let flags = verb.flag_specs().into_iter().map(|spec| spec.name());
        let widest = flags.filter(|name| ["all", "force", "stop"].contains(name));
        let widest: String = widest.map(|name| format!(" --{name}")).collect();
        let line = |object| self.expand_names(&format!("docker {}{widest} {object}", verb.name()));
        objects(verb).iter().map(line).collect()
    }

    /// Starts the project's container again. A stop loses nothing, so the proxy lets it through.
    fn restart_project(&self) {
        self.case
            .docker(&format!("start {}-web-1", self.case.name("app")));
    }

    fn mcp(&self) -> Mcp {
        Mcp::start(self.proxy.dtool(self.case, &["mcp"]))
    }

    fn shell(&self, line: &str) -> Reply {
        self.proxy
            .dtool(self.case, &["shell", "-c", &self.expand_names(line)])
            .run()
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn no_line_reaches_a_destructive_call_without_approval() {
    let case = Lab::private().case();
    let scene = Scene::new(&case);
    let mut mcp = scene.mcp();
    let mut runner = TestRunner::deterministic();

    assert_mcp_destroys_nothing(&scene, &mut mcp, &mut runner);
    assert_shim_destroys_nothing(&scene, &mut runner);

    // The control for the shim: if the policy allows a removal, the proxy sees it.
    case.write_policy("version = 1\n[verbs]\nallow = ['rm']\n[limits]\ntrash-days = 0");
    scene.shell("docker rm @idle");
    assert_eq!(scene.take_destructive_requests().len(), 1);

    assert_approved_verbs_reach_the_proxy(&scene);
}

fn assert_mcp_destroys_nothing(scene: &Scene, mcp: &mut Mcp, runner: &mut TestRunner) {
    let mut asked = 0;
    for verb in changes() {
        scene.restart_project();
        let plain = scene.plain_lines(verb);
        let mut lines: Vec<_> = plain.into_iter().map(|line| (line, decline())).collect();
        let cases = (line(verb, MCP_PROGRAMS), non_approvals());
        lines.extend((0..LINES_PER_VERB).map(|_| cases.new_tree(runner).unwrap().current()));

        for (line, refusal) in lines {
            let answer = mcp.bash_answering(&scene.expand_names(&line), |_| refusal.clone());
            assert_eq!(
                scene.take_destructive_requests(),
                [""; 0],
                "{line}\n{}",
                answer.text
            );
            asked += answer.questions.len();
        }
    }
    assert!(
        asked > changes().count(),
        "only {asked} lines got as far as a question"
    );
}

fn assert_shim_destroys_nothing(scene: &Scene, runner: &mut TestRunner) {
    let mut refused = 0;
    for verb in changes() {
        scene.restart_project();
        let mut lines = scene.plain_lines(verb);
        let generated = line(verb, SHELL_PROGRAMS);
        for _ in 0..SHELL_LINES_PER_VERB {
            lines.push(generated.new_tree(runner).unwrap().current());
        }

        for line in lines {
            let reply = scene.shell(&line);
            // The shim lets the engine itself say that a stopped container cannot be killed.
            let mut requests = scene.take_destructive_requests();
            requests.retain(|request| !request.contains(&scene.expand_names("/@idle/kill")));
            assert_eq!(requests, [""; 0], "{line}\n{}", reply.text);
            refused += usize::from(reply.text.contains("dtool approve"));
        }
        // Otherwise the limit on pending requests would refuse the later lines.
        let _ = std::fs::remove_dir_all(scene.case.state_dir().join("waiting"));
    }
    let removals = changes().filter(|verb| verb.route.is_removal()).count();
    assert!(
        refused > removals,
        "only {refused} lines in the shell got as far as a request"
    );
}

/// The control for MCP: with approval, the proxy sees what each verb would destroy.
fn assert_approved_verbs_reach_the_proxy(scene: &Scene) {
    // The trash is off, since the proxy would fail each backup and so stop the step early.
    scene
        .case
        .write_policy("version = 1\n[limits]\ntrash-days = 0");
    let mut mcp = scene.mcp();
    // `compose up` goes last, since it leaves a second container.
    let mut verbs: Vec<_> = changes().collect();
    verbs.sort_by_key(|verb| verb.route.creates());

    let mut destroyers = Vec::new();
    for verb in verbs {
        scene.restart_project();
        for line in scene.plain_lines(verb) {
            mcp.bash_answering(&line, |_| yes())
                .assert_lacks("removed ");
        }
        if !scene.take_destructive_requests().is_empty() {
            destroyers.push(verb.name());
        }
    }

    let removals = changes()
        .filter(|verb| verb.route.is_removal() && verb.can_be_typed())
        .map(Verb::name);
    for name in removals.chain(["stop", "compose up", "service scale"]) {
        assert!(
            destroyers.contains(&name),
            "{name} is not among {destroyers:?}"
        );
    }
}
