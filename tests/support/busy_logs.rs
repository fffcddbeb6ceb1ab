//! Seeded logs with more kinds of line than an answer holds whole, and twelve rare lines planted in each.

use super::log_samples::{Rng, Sample};
use super::plants::pick_twelve;

const LINES: usize = 2000;
const KINDS: usize = 170;
/// One kind in so many is an error, and one in so many ends in a long dump.
const ERROR_RATIO: usize = 5;
const DUMP_RATIO: usize = 9;

/// `LEVEL`, `PART` and `TEXT` stand for a line's level, component and message, and `DAY` for its day.
const FRAMES: [(&str, &str); 3] = [
    (
        "busy syslog",
        "Mar DAY <clock> rack-<small>.hall-b.example.net PART[<n>]: LEVEL TEXT",
    ),
    (
        "busy log4j",
        "2025-03-DAY <clock>,<ms> LEVEL [dispatcher-thread-<small>] org.example.platform.core.PART: TEXT",
    ),
    (
        "busy cluster",
        "17419<n> cab<small>-slot<small> 2025-03-DAYT<clock>.<ms>000Z <ip> LEVEL TEXT",
    ),
];
const PARTS: &str = "scheduler|netagent|volumed|sensord|catalog|gatekeeper|courier|archiver";
const VERBS: &str = "opened|closed|scanned|queued|merged|resumed|parked|verified|renewed|mapped|flushed|\
    counted|attached|released|sorted|copied|polled|trimmed";
const THINGS: &str = "lease|channel|extent|ticket|cursor|bundle|stripe|mailbox|route|digest|frame|\
    profile|slot|ring|shelf|batch|window|handle|label|stream";
const TAILS: &str = "for <ip>|in <small> ms|as <hex>|on behalf of <user>|under /srv/<noun>/<n>|\
    with <n> entries|after <small> rounds|at offset <n>";

/// Returns one sample of each format, with messages from `set` planted in it.
pub fn busy_samples(set: &'static str, seed: u64) -> Vec<Sample> {
    let mut dice = Rng::new(seed);
    Vec::from(FRAMES.map(|(format, frame)| sample(format, frame, set, &mut dice)))
}

fn sample(format: &'static str, frame: &str, set: &'static str, dice: &mut Rng) -> Sample {
    let kinds: Vec<String> = (0..KINDS).map(|number| kind(frame, number, dice)).collect();
    // Every kind occurs, and the first few make up most of the log.
    let mut patterns = Vec::new();
    for _ in 0..LINES - KINDS {
        let bound = 1 + dice.below(KINDS / 8);
        patterns.push(kinds[dice.below(bound)].clone());
    }
    let plants = pick_twelve(set, |bound| dice.below(bound));
    let planted = plants.iter().map(|plant| {
        let level = plant.level_word(["ERROR", "WARN", "INFO"]);
        pattern(frame, level, plant.component, plant.message)
    });
    for rare in kinds.into_iter().chain(planted) {
        patterns.insert(dice.below(patterns.len()), rare);
    }
    let line = |(number, pattern): (usize, &String)| {
        dice.fill(&pattern.replace("DAY", &(14 + number / 700).to_string()))
    };
    Sample {
        format,
        lines: patterns.iter().enumerate().map(line).collect(),
        planted: plants
            .iter()
            .map(|plant| plant.message.to_owned())
            .collect(),
    }
}

fn kind(frame: &str, number: usize, dice: &mut Rng) -> String {
    let [verb, thing, other, tail] = [VERBS, THINGS, THINGS, TAILS].map(|words| dice.pick(words));
    let (level, mut text) = match (number + 1) % ERROR_RATIO {
        0 => ("ERROR", format!("{thing} {other} was not {verb} {tail}")),
        _ => ("INFO", format!("{verb} {thing} {other} {tail}")),
    };
    // With words of its own, each kind is as odd as a planted line.
    text += &dice.fill(" <name> <name> <name> <name>");
    if (number + 1).is_multiple_of(DUMP_RATIO) {
        text += &" 0x<hex>".repeat(50);
    }
    pattern(frame, level, &dice.pick(PARTS), &text)
}

fn pattern(frame: &str, level: &str, part: &str, text: &str) -> String {
    frame
        .replace("LEVEL", level)
        .replace("PART", part)
        .replace("TEXT", text)
}
