//! Plants rare lines in the 2,000-line samples of loghub (<https://github.com/logpai/loghub>).

use std::path::Path;

use regex::Regex;

use super::log_samples::{Rng, Sample};
use super::plants::pick_twelve;

/// The first so many of [`SYSTEMS`] have the most event templates.
pub const MOST_VARIED: usize = 6;

pub struct System {
    pub name: &'static str,
    /// Matches what comes before a line's message.
    prefix: &'static str,
    /// The words for an error, a warning and a plain line, where the prefix has a level.
    levels: Option<[&'static str; 3]>,
}

const USUAL: Option<[&str; 3]> = Some(["ERROR", "WARN", "INFO"]);
const LONG: Option<[&str; 3]> = Some(["ERROR", "WARNING", "INFO"]);
const SYSLOG: &str = r"^\w+ +\d+ \S+ \S+ (?<tag>[^\s\[:]+)\S*: ";

#[rustfmt::skip]
pub const SYSTEMS: [System; 16] = [
    system("Mac", SYSLOG, None),
    system("Android", r"^\S+ \S+ +\d+ +\d+ (?<level>\w) (?<tag>\S+): ", Some(["E", "W", "I"])),
    system("Thunderbird", r"^(\S+ ){4}\w+ +\d+ \S+ \S+ (?<tag>[^\s\[:]+)\S*: ", None),
    system("BGL", r"^- (\S+ ){6}(?<tag>\S+) (?<level>[A-Z]+) ", LONG),
    system("Linux", SYSLOG, None),
    system("Hadoop", r"^\S+ \S+ (?<level>[A-Z]+) \[.*?\] \S+\.(?<tag>\w+): ", USUAL),
    system("HealthApp", r"^[^|]+\|(?<tag>[^|]+)\|\d+\|", None),
    system("Zookeeper", r"^\S+ \S+ - (?<level>[A-Z]+) +\[.*:(?<tag>[^:@]+)@\d+\] - ", USUAL),
    system("Windows", r"^\S+ \S+ (?<level>\w+) +(?<tag>\w+) +", Some(["Error", "Warning", "Info"])),
    system("HPC", r"^\d+ \S+ \S+ (?<tag>\S+) \d+ \S+ ", None),
    system("OpenStack", r"^(\S+ ){4}(?<level>[A-Z]+) (?<tag>\S+) \[.*?\] ", LONG),
    system("Spark", r"^\S+ \S+ (?<level>[A-Z]+) (?<tag>\S+): ", USUAL),
    system("OpenSSH", SYSLOG, None),
    system("HDFS", r"^\d+ \d+ \d+ (?<level>[A-Z]+) (?<tag>\S+): ", USUAL),
    system("Proxifier", r"^\[.*?\] (?<tag>\S+)\.exe.*? - ", None),
    system("Apache", r"^\[.*?\] \[(?<level>\w+)\] ", Some(["error", "warn", "notice"])),
];

const fn system(
    name: &'static str,
    prefix: &'static str,
    levels: Option<[&'static str; 3]>,
) -> System {
    System {
        name,
        prefix,
        levels,
    }
}

impl System {
    /// Returns the log with messages from `set` planted in it. Unless `is_bare`, each has
    /// the prefix of a line near it.
    pub fn sample(&self, dir: &Path, set: &'static str, seed: u64, is_bare: bool) -> Sample {
        let path = dir.join(format!("{0}/{0}_2k.log", self.name));
        let log = std::fs::read_to_string(&path).unwrap_or_else(|why| panic!("{path:?}: {why}"));
        let mut lines: Vec<String> = log.lines().map(str::to_owned).collect();
        let mut dice = Rng::new(seed + log.len() as u64);
        let prefix = Regex::new(self.prefix).unwrap();
        let plants = pick_twelve(set, |bound| dice.below(bound));
        for plant in &plants {
            let place = dice.below(lines.len());
            let has_own_component = dice.below(2) == 0;
            let mut near = lines[..place].iter().rev().chain(&lines[place..]);
            let model = near.find_map(|line| prefix.captures(line)).unwrap();
            let mut line = if is_bare { "" } else { &model[0] }.to_owned();
            let mut parts = Vec::new();
            if !is_bare {
                let tag = model.name("tag").filter(|_| has_own_component);
                parts.extend(tag.map(|tag| (tag.range(), plant.component)));
                let level = model.name("level").zip(self.levels);
                parts.extend(level.map(|(level, words)| (level.range(), plant.level_word(words))));
            }
            parts.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
            for (range, text) in parts {
                line.replace_range(range, text);
            }
            if is_bare || self.levels.is_none() {
                line += plant.level_word(["ERROR ", "WARNING ", ""]);
            }
            lines.insert(place, line + plant.message);
        }
        Sample {
            format: self.name,
            lines,
            planted: plants
                .iter()
                .map(|plant| plant.message.to_owned())
                .collect(),
        }
    }
}
