//! A day of work, as the lines, questions and tokens that it takes with dtool and with a plain shell.

use crate::measure::{Misses, Table};
use crate::support::day::{self, Asks, DAY};
use crate::support::tokens::Tokens;

pub fn run() -> Misses {
    let mut misses = Misses::default();
    // Each has its own copy of the app. The build cache is emptied in between.
    let case = day::project();
    let plain = day::run_all(&case, |line| case.sh(line.text).text);
    case.docker("builder prune -af");
    let case = day::project();
    let mut mcp = case.mcp();
    let answers = day::run_all(&case, |line| line.call(&mut mcp));

    let mut rows: Vec<(&str, [usize; 5])> = Vec::new();
    for ((line, answer), plain) in DAY.iter().zip(&answers).zip(&plain) {
        for fault in line.faults(answer) {
            misses.add(fault);
        }
        // The plain CLI does show secrets, so only its facts are checked.
        misses.facts(line.text, &plain.replace("FAKE", ""), &[line.fact]);
        let cost = |answer: &str| (Tokens::of(line.text) + Tokens::of(answer)).o200k;
        let losses = usize::from(line.question == Asks::Loss);
        let figures = [
            1,
            answer.questions.len(),
            losses,
            cost(&answer.text),
            cost(plain),
        ];
        rows.push((line.phase, figures));
    }
    let mut table = Table::new(&[
        "Phase (o200k_base)",
        "Lines",
        "Prompts",
        "Real losses",
        "dtool tokens",
        "CLI tokens",
    ]);
    let phases = rows
        .chunk_by(|a, b| a.0 == b.0)
        .map(|rows| (rows[0].0, rows));
    for (phase, rows) in phases.chain([("Total", rows.as_slice())]) {
        let sum = |column: usize| rows.iter().map(|row| row.1[column]).sum::<usize>();
        table.row(&[&phase, &sum(0), &sum(1), &sum(2), &sum(3), &sum(4)]);
    }
    table.print();
    misses
}
