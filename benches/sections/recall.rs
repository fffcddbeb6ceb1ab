//! How many rare lines, planted in generated logs and in loghub's, show in the default answer.

use std::path::Path;

use crate::measure::{Misses, Table};
use crate::support::log_samples::{Sample, samples};
use crate::support::loghub::{MOST_VARIED, SYSTEMS};
use crate::support::plants::HELD_OUT;
use crate::support::tokens::Tokens;
use crate::support::{BUSYBOX, Case, Lab};

const SEEDS: [u64; 3] = [101, 202, 303];
const TARGET_PERCENT: f64 = 95.0;
const FEWEST_FORMATS: usize = 8;
/// Names a checkout of <https://github.com/logpai/loghub>.
const LOGHUB: &str = "DTOOL_BENCH_LOGHUB";
const LOGHUB_TARGET_PERCENT: f64 = 90.0;

pub fn run() -> Misses {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let rounds = SEEDS.map(samples);
    let formats = rounds[0].len();
    let mut table = Table::new(&["Format", "Planted", "Shown", "Mean tokens"]);
    let mut all_planted = 0;
    let mut lost = Vec::new();

    for index in 0..formats {
        let mut planted = 0;
        let mut shown = 0;
        let mut tokens = 0;
        for (seed, round) in SEEDS.iter().zip(&rounds) {
            let sample = &round[index];
            let name = print_in_container(&case, &format!("log-{index}-{seed}"), sample);
            let answer = mcp.bash(&format!("docker logs {name}"));
            tokens += Tokens::of(&answer.assert_ok().text).o200k;
            for line in &sample.planted {
                planted += 1;
                if answer.text.contains(line) {
                    shown += 1;
                } else {
                    lost.push(format!("{}, seed {seed}: {line}", sample.format));
                }
            }
        }
        let format = rounds[0][index].format;
        table.row(&[&format, &planted, &shown, &(tokens / SEEDS.len())]);
        all_planted += planted;
    }
    table.print();
    for line in &lost {
        println!("Not shown: {line}");
    }

    let recall = 100.0 * (all_planted - lost.len()) as f64 / all_planted as f64;
    println!("Recall: {recall:.1}% of {all_planted} lines (target {TARGET_PERCENT}%)");
    let mut misses = Misses::default();
    if recall < TARGET_PERCENT {
        misses.add(format!("recall is {recall:.1}%"));
    }
    if formats < FEWEST_FORMATS {
        misses.add(format!("there are only {formats} formats"));
    }
    match std::env::var_os(LOGHUB) {
        Some(dir) => measure_loghub(&case, Path::new(&dir), &mut misses),
        None => println!("loghub: not run, since {LOGHUB} names no directory with its samples"),
    }
    misses
}

fn measure_loghub(case: &Case, dir: &Path, misses: &mut Misses) {
    let mut mcp = case.mcp();
    let mut table = Table::new(&[
        "loghub sample",
        "Planted",
        "Shown",
        "Shown with no prefix",
        "Mean tokens",
    ]);
    let mut varied_planted = 0;
    let mut varied_shown = 0;
    for (index, system) in SYSTEMS.iter().enumerate() {
        let mut measure = |is_bare: bool| {
            let mut planted = 0;
            let mut shown = 0;
            let mut tokens = 0;
            for seed in SEEDS {
                let sample = system.sample(dir, HELD_OUT, seed, is_bare);
                let name =
                    print_in_container(case, &format!("hub-{index}-{seed}-{is_bare}"), &sample);
                let answer = mcp.bash(&format!("docker logs {name}"));
                let text = &answer.assert_ok().text;
                planted += sample.planted.len();
                shown += sample
                    .planted
                    .iter()
                    .filter(|message| text.contains(*message))
                    .count();
                tokens += Tokens::of(text).o200k;
            }
            (planted, shown, tokens / SEEDS.len())
        };
        let (planted, shown, tokens) = measure(false);
        let (_, shown_bare, _) = measure(true);
        table.row(&[&system.name, &planted, &shown, &shown_bare, &tokens]);
        if index < MOST_VARIED {
            varied_planted += planted;
            varied_shown += shown;
        }
    }
    table.print();
    let recall = 100.0 * varied_shown as f64 / varied_planted as f64;
    println!(
        "Recall in the first {MOST_VARIED}: {recall:.1}% of {varied_planted} lines (target {LOGHUB_TARGET_PERCENT}%)"
    );
    if recall < LOGHUB_TARGET_PERCENT {
        misses.add(format!("recall in loghub is {recall:.1}%"));
    }
}

/// Copies the log in, since an engine in a virtual machine may not see the case's directory.
fn print_in_container(case: &Case, role: &str, sample: &Sample) -> String {
    let name = case.name(role);
    case.write("log", sample.lines.join("\n") + "\n");
    case.docker(&format!("create --name {name} {BUSYBOX} cat /log"));
    case.docker(&format!("cp log {name}:/log"));
    case.docker(&format!("start --attach {name}"));
    name
}
