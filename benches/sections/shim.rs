//! The shim's cold start beside docker's own, alone and among 300 other containers; the hook; and a stream.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::scale::fill;
use crate::measure::{Misses, Race, Table, milliseconds, race, time};
use crate::support::{BUSYBOX, Case, Lab, Run, tools};

const OTHER_CONTAINERS: usize = 300;
/// A ratio may grow by this much among the other containers, and still count as noise.
const NOISE: f64 = 0.15;
/// This line reports on the other containers, so its time must grow with them.
const LISTS_OTHERS: &str = "docker ps";
/// Who gets the output, the line, and the limit of its ratio to docker.
const LINES: [(&str, &str, f64); 13] = [
    ("a program", "x=$(docker ps -q)", 1.2),
    (
        "a program",
        "x=$(docker inspect -f {{.State.Status}} WEB)",
        1.2,
    ),
    ("a program", "x=$(docker compose ps)", 1.2),
    ("a program", "x=$(docker logs WEB)", 1.2),
    ("a program", "x=$(docker exec WEB true)", 1.2),
    ("a filter", "docker inspect WEB | grep Status", 1.5),
    ("the agent", LISTS_OTHERS, 0.7),
    ("the agent", "docker ps -f name=WEB", 0.7),
    ("the agent", "docker inspect WEB", 0.7),
    ("the agent", "docker logs WEB", 0.7),
    ("the agent", "docker compose ps", 0.7),
    ("the agent", "docker compose up -d", 2.0),
    ("a program", "x=$(docker compose up -d 2>&1)", 2.0),
];

/// The shell reads its own clock, so that its start is not counted.
fn in_shell(mut shell: Command, line: &str) -> Duration {
    let timed = format!(
        "set -o pipefail; a=$EPOCHREALTIME; {line} || exit; b=$EPOCHREALTIME; echo; echo $((${{b/[.,]}} - ${{a/[.,]}}))"
    );
    let printed = shell.args(["-c", &timed]).succeed();
    Duration::from_micros(printed.lines().last().unwrap().parse().unwrap())
}

fn compare(case: &Case, rounds: usize, line: &str) -> Race {
    let line = line.replace("WEB", &format!("{}-web-1", case.name("app")));
    race(
        rounds,
        || in_shell(case.dtool(&["shell"]), &line),
        || in_shell(case.command("bash"), &line),
    )
}

pub fn run() -> Misses {
    let lab = Lab::private();
    let case = lab.case();
    let service = format!(
        "{{image: '{BUSYBOX}', init: true, command: sleep 3600, environment: {{DB_PASSWORD: FAKEpw7Kq2x}}}}"
    );
    case.write(
        "compose.yaml",
        format!("services: {{web: {service}, api: {service}, db: {service}}}"),
    );
    case.docker("compose up -d");

    let mut misses = Misses::default();
    let alone = LINES.map(|(_, line, _)| compare(&case, 31, line));
    measure_hook_and_streams(&case, &mut misses);
    fill(&lab, 0..OTHER_CONTAINERS);
    measure_among_others(&case, &alone, &mut misses);
    misses
}

fn time_hook(case: &Case) -> Duration {
    let payload = std::fs::File::open(case.dir().join("payload")).unwrap();
    let mut hook = case.command(tools::dtool());
    hook.args(["hook", "claude"])
        .stdin(payload)
        .stdout(Stdio::null());
    let (elapsed, _) = time(|| hook.status().unwrap());
    elapsed
}

fn measure_hook_and_streams(case: &Case, misses: &mut Misses) {
    case.write("payload", r#"{"tool_name": "Bash", "tool_input": {"command": "cd app && docker compose logs web | grep -i error"}}"#);
    case.write_policy("version = 1\n[verbs]\nallow = ['exec']");
    let hook = race(
        101,
        || time_hook(case),
        || in_shell(case.command("bash"), "docker ps"),
    );
    let stream_out = compare(
        case,
        9,
        "docker exec WEB dd if=/dev/zero bs=1M count=1000 2>/dev/null | wc -c",
    );
    let stream_in = compare(
        case,
        9,
        "head -c 1000M /dev/zero | docker exec -i WEB dd of=/dev/null bs=1M",
    );
    case.write_policy("version = 1");

    let mut table = Table::new(&["Beside docker", "dtool", "docker CLI", "Ratio", "Limit"]);
    for (what, race, limit) in [
        ("The hook, against `docker ps`", hook, 1.0 / 3.0),
        ("1 GB out of a container", stream_out, 1.1),
        ("1 GB into a container", stream_in, 1.1),
    ] {
        table.row(&[
            &what,
            &milliseconds(race.dtool),
            &milliseconds(race.docker),
            &format!("{:.2}", race.ratio()),
            &format!("{limit:.2}"),
        ]);
        misses.at_most(what, race.ratio(), limit);
    }
    table.print();
}

/// `alone` has the times of [`LINES`] from before the other containers were added.
fn measure_among_others(case: &Case, alone: &[Race], misses: &mut Misses) {
    let mut table = Table::new(&[
        "Line",
        "Output to",
        "dtool",
        "docker CLI",
        "Ratio",
        "Among 300 more",
        "Limit",
    ]);
    for ((consumer, line, limit), alone) in LINES.into_iter().zip(alone) {
        let among = compare(case, 31, line).ratio();
        let shown = format!("`{}`", line.replace('|', "\\|"));
        table.row(&[
            &shown,
            &consumer,
            &milliseconds(alone.dtool),
            &milliseconds(alone.docker),
            &format!("{:.2}", alone.ratio()),
            &format!("{among:.2}"),
            &limit,
        ]);
        misses.at_most(line, alone.ratio(), limit);
        if line != LISTS_OTHERS {
            misses.at_most(
                &format!("{line} among {OTHER_CONTAINERS} more"),
                among,
                limit.max(alone.ratio() + NOISE),
            );
        }
    }
    table.print();
}
