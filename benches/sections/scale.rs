//! How the lists behave as an engine fills up.

use std::ops::Range;
use std::thread;

use serde_json::json;

use crate::measure::{Misses, Race, Table, milliseconds, race, time_call, time_program};
use crate::support::tokens::Tokens;
use crate::support::{BUSYBOX, Lab};

const COUNTS: [usize; 3] = [10, 100, 1000];
const COMMANDS: [&str; 2] = ["docker ps -a", "docker images"];
const MAX_BYTES: usize = 8 * 1024;
const MAX_LINES: usize = 200;
/// The oldest container, and so the last that docker lists.
const BROKEN: &str = "worker-broken";

pub fn run() -> Misses {
    println!("Starting 1,000 containers, which takes a few minutes...\n");
    let lab = Lab::private();
    let case = lab.case();
    let mut mcp = case.mcp();
    let mut misses = Misses::default();
    let mut table = Table::new(&["Command", "Count", "dtool", "docker CLI", "Ratio", "Tokens"]);
    let mut earlier: [Option<Race>; 2] = [None, None];

    // With this container and the busybox image, the engine has one of each.
    start_container(&lab, BROKEN, "exit 3");
    let mut filled = 1;
    for count in COUNTS {
        fill(&lab, filled..count);
        for (command, earlier) in COMMANDS.into_iter().zip(&mut earlier) {
            let what = format!("{command} at {count}");
            let race = race(
                11,
                || time_call(&mut mcp, command),
                || time_program(&mut case.docker_command(command)),
            );
            let answer = mcp.bash(command).text;
            table.row(&[
                &format!("`{command}`"),
                &count,
                &milliseconds(race.dtool),
                &milliseconds(race.docker),
                &format!("{:.2}", race.ratio()),
                &Tokens::of(&answer).o200k,
            ]);
            if answer.len() > MAX_BYTES || answer.lines().count() > MAX_LINES {
                misses.add(format!("{what}: the answer is not bounded"));
            }
            if command == COMMANDS[0] {
                misses.at_most(&format!("{what}: the ratio"), race.ratio(), 1.0);
                check_order(&mut misses, &what, &answer, count);
            }
            if let Some(earlier) = earlier {
                let growth = race.dtool.as_secs_f64() / earlier.dtool.as_secs_f64();
                let limit = count as f64 / filled as f64;
                misses.at_most(&format!("{what}: the growth in time"), growth, limit);
            }
            *earlier = Some(race);
        }
        filled = count;
    }
    table.print();
    misses
}

/// The broken container must show, and come first in a list that is cut.
fn check_order(misses: &mut Misses, what: &str, answer: &str, count: usize) {
    let rows: Vec<_> = answer
        .lines()
        .filter(|line| line.contains("worker-"))
        .collect();
    let candidates = if rows.len() < count { 1 } else { count };
    if !rows.iter().take(candidates).any(|row| row.contains(BROKEN)) {
        misses.add(format!("{what}: {BROKEN} is missing or buried"));
    }
}

/// Adds an image and a container per number. One container in ten keeps running.
pub fn fill(lab: &Lab, numbers: Range<usize>) {
    const THREADS: usize = 4;
    const EMPTY_ARCHIVE: [u8; 1024] = [0; 1024];
    let add = |number: usize| {
        let import = format!("/images/create?fromSrc=-&repo=app-{number}&tag=1&message={number}");
        let progress = lab.api("POST", &import, &EMPTY_ARCHIVE);
        assert!(progress.contains("sha256:"), "{progress}");
        let script = if number % 10 == 1 {
            "sleep 3600"
        } else {
            "true"
        };
        start_container(lab, &format!("worker-{number}"), script);
    };
    thread::scope(|scope| {
        for offset in 0..THREADS {
            let share = numbers.clone().skip(offset).step_by(THREADS);
            scope.spawn(move || {
                for number in share {
                    add(number);
                }
            });
        }
    });
}

fn start_container(lab: &Lab, name: &str, script: &str) {
    let settings = json!({
        "Image": BUSYBOX,
        "Cmd": ["sh", "-c", script],
        "HostConfig": {"NetworkMode": "none"},
    });
    let create = format!("/containers/create?name={name}");
    lab.api("POST", &create, settings.to_string().as_bytes());
    lab.api("POST", &format!("/containers/{name}/start"), b"");
    if !script.starts_with("sleep") {
        lab.api("POST", &format!("/containers/{name}/wait"), b"");
    }
}
