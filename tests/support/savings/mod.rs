//! Measures dtool's answers on the reference scene against three baselines, and judges them.
//! The benchmark prints the result and a test asserts it.

mod baselines;
mod operations;

use regex::RegexBuilder;
use serde_json::json;

use super::tokens::Tokens;
use super::{Answer, Case, Lab, Mcp};
use baselines::Source;
use operations::{OPERATIONS, Operation};

/// Percent saved against curated JSON, by each operation that is held to it.
const CURATED_TARGET: f64 = 70.0;
/// Percent saved against the engine's JSON, by the reads other than logs together.
const FULL_TARGET: f64 = 90.0;
/// What the server costs a conversation before its first call must stay under this.
pub const MANIFEST_LIMIT: usize = 400;

/// One command's cost. A baseline is absent where no such answer exists.
pub struct Row {
    pub command: &'static str,
    pub answer: Answer,
    pub dtool: Tokens,
    pub full: Option<Tokens>,
    pub curated: Option<Tokens>,
    pub cli: Option<Tokens>,
    operation: &'static Operation,
}

pub struct Savings {
    pub rows: Vec<Row>,
    /// `tools/list` and the server's instructions.
    pub manifest: Tokens,
    tool_count: usize,
}

impl Savings {
    /// Every operation, on a scene of its own, since some of them stop and start a container.
    pub fn on_the_scene() -> Savings {
        let lab = Lab::private_scene();
        Savings::measure(&lab.case().in_dir(lab.shop()), |_| true)
    }

    /// Only the reads that suit any engine. The targets do not apply to the result.
    pub fn on_any_engine(lab: &Lab) -> Savings {
        Savings::measure(&lab.case(), |operation| operation.source.is_general())
    }

    fn measure(case: &Case, wanted: impl Fn(&Operation) -> bool) -> Savings {
        let mut mcp = case.mcp();
        let listing = mcp.request("tools/list", json!({}));
        let instructions = mcp.server_info["instructions"].as_str().unwrap_or_default();
        let manifest = Tokens::of(&listing.to_string()) + Tokens::of(instructions);
        let operations = OPERATIONS.iter().filter(|operation| wanted(operation));
        Savings {
            rows: operations
                .map(|operation| Row::measure(case, &mut mcp, operation))
                .collect(),
            manifest,
            tool_count: listing["tools"].as_array().unwrap().len(),
        }
    }

    /// The cost of all reads other than logs: dtool's, and that of the engine's JSON.
    pub fn reads_together(&self) -> (Tokens, Tokens) {
        let is_log = |row: &&Row| matches!(row.operation.source, Source::Logs { .. });
        let reads = self.rows.iter().filter(|row| !is_log(row));
        let pairs = reads.filter_map(|row| Some((row.dtool, row.full?)));
        let (dtool, full): (Vec<_>, Vec<_>) = pairs.unzip();
        (dtool.into_iter().sum(), full.into_iter().sum())
    }

    /// Every target that is missed, in words.
    pub fn misses(&self) -> Vec<String> {
        let mut misses: Vec<_> = self.rows.iter().filter_map(Row::miss).collect();
        let (dtool, full) = self.reads_together();
        for shortfall in dtool.shortfalls(full, FULL_TARGET) {
            misses.push(format!("all reads, against full JSON: {shortfall}"));
        }
        let size = self.manifest.o200k;
        let tools = self.tool_count;
        if size >= MANIFEST_LIMIT {
            misses.push(format!("tools/list with instructions is {size} tokens"));
        }
        if tools != 2 {
            misses.push(format!("tools/list has {tools} tools, not 2"));
        }
        misses
    }
}

impl Row {
    fn measure(case: &Case, mcp: &mut Mcp, operation: &'static Operation) -> Row {
        let answer = mcp.bash(&format!("docker {}", operation.command));
        let baselines = operation.source.baselines(case, operation.command);
        Row {
            command: operation.command,
            dtool: Tokens::of(&answer.text),
            answer,
            full: baselines.full,
            curated: baselines.curated,
            cli: baselines.cli,
            operation,
        }
    }

    pub fn ceiling(&self) -> usize {
        self.operation.ceiling
    }

    fn miss(&self) -> Option<String> {
        let operation = self.operation;
        let size = self.dtool.o200k;
        let mut faults = faults(&self.answer.text, operation.facts);
        if self.answer.is_error {
            faults.push("is an error".to_owned());
        }
        if size > operation.ceiling {
            faults.push(format!("is {size} tokens, over {}", operation.ceiling));
        }
        if operation.must_beat_curated {
            let shortfalls = self.dtool.shortfalls(self.curated.unwrap(), CURATED_TARGET);
            faults.extend(
                shortfalls
                    .iter()
                    .map(|shortfall| format!("{shortfall} of curated JSON")),
            );
        }
        let command = self.command;
        let text = &self.answer.text;
        (!faults.is_empty()).then(|| format!("{command}: {}\n{text}", faults.join("; ")))
    }
}

/// What is wrong with an answer: a secret that shows, or a fact that does not hold. A fact is a
/// regex, case-insensitive and line by line; after a `!` it must not match.
pub fn faults(text: &str, facts: &[&str]) -> Vec<String> {
    let matches = |pattern: &str| {
        let mut regex = RegexBuilder::new(pattern);
        regex.case_insensitive(true).multi_line(true);
        regex.build().unwrap().is_match(text)
    };
    let judge = |fact: &&str| match fact.strip_prefix('!') {
        Some(banned) => matches(banned).then(|| format!("shows /{banned}/")),
        None => (!matches(fact)).then(|| format!("lacks /{fact}/")),
    };
    facts.iter().chain(&["!FAKE"]).filter_map(judge).collect()
}
