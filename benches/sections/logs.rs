//! The time and memory that a digest of a million lines takes.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Write};

use crate::measure::{Misses, Table, megabytes, milliseconds, race, time_call, time_program};
use crate::support::{Case, Lab};

const LINES: u64 = 1_000_000;
const NEEDLE: &str = "FATAL could not write to the journal: no space left on device";
const TIME_RATIO: f64 = 1.3;
const PEAK_MEGABYTES: f64 = 50.0;

pub fn run() -> Misses {
    let case = Lab::private().case();
    let mut misses = Misses::default();
    let mut table = Table::new(&["Log", "dtool", "docker logs", "Ratio", "Peak memory"]);
    let logs = [
        ("access", request as fn(u64) -> String),
        ("all-different", random_words),
    ];
    for (kind, line) in logs {
        let command = format!("docker logs {}", print_in_container(&case, kind, line));
        let mut mcp = case.mcp();
        let race = race(
            3,
            || time_call(&mut mcp, &command),
            || time_program(&mut case.docker_command(&command)),
        );
        let peak = megabytes(mcp.pid(), "VmHWM");
        table.row(&[
            &kind,
            &milliseconds(race.dtool),
            &milliseconds(race.docker),
            &format!("{:.2}", race.ratio()),
            &format!("{peak:.1} MB"),
        ]);
        misses.at_most(&format!("{kind}: the ratio"), race.ratio(), TIME_RATIO);
        misses.at_most(&format!("{kind}: memory in MB"), peak, PEAK_MEGABYTES);
        misses.facts(kind, &mcp.bash(&command).text, &["1,?000,?000", NEEDLE]);
    }
    table.print();
    println!("Limits: a ratio of {TIME_RATIO}, and {PEAK_MEGABYTES} MB");
    misses
}

fn print_in_container(case: &Case, role: &str, line: fn(u64) -> String) -> String {
    let path = case.dir().join(role);
    let mut file = BufWriter::new(File::create(&path).unwrap());
    for number in 0..LINES {
        let is_needle = number == LINES / 2;
        let text = if is_needle {
            NEEDLE.into()
        } else {
            line(number)
        };
        writeln!(file, "{text}").unwrap();
    }
    file.flush().unwrap();
    let mount = format!("--volume '{}:/log:ro'", path.display());
    case.exited_container(role, &mount, "cat /log")
}

fn request(number: u64) -> String {
    let pick = |field: u8, choices: u64| scramble((number, field)) % choices;
    let path = match pick(0, 4) {
        0 => "/".to_owned(),
        1 => "/static/app.js".to_owned(),
        _ => format!("/api/products/{}", pick(1, 10_000)),
    };
    let status = if pick(2, 30) == 0 { 404 } else { 200 };
    let seconds = number / 20;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    format!(
        "10.0.{}.{} - - [31/Dec/2026:{hour:02}:{minute:02}:{second:02} +0000] \
         \"GET {path} HTTP/1.1\" {status} {} \"-\" \"curl/8.5.0\"",
        pick(3, 10),
        pick(4, 250),
        pick(5, 48_000),
    )
}

/// Made-up words with no digits, so that no two lines have the same shape.
fn random_words(number: u64) -> String {
    let word = |position: u64| {
        let bytes = scramble((number, position)).to_le_bytes();
        let letters = bytes[1..].iter().map(|byte| char::from(b'a' + byte % 26));
        letters
            .take(3 + usize::from(bytes[0] % 5))
            .collect::<String>()
    };
    let words: Vec<_> = (0..8 + scramble(number) % 9).map(word).collect();
    words.join(" ")
}

/// Random-looking, but the same on every run.
fn scramble(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
