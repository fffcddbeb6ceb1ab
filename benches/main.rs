//! The benchmarks, which drive the real binary over MCP. docs/benchmarks.md has the method.
//!
//! `cargo bench` runs every section, and `cargo bench -- tokens speed` only those named.
//! `--chart` makes the tokens section redraw docs/savings.svg.

mod measure;
mod sections;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::{env, panic};

use measure::Misses;
use sections::{SECTIONS, Section};
use support::Lab;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    // `cargo test --all-targets` starts this program too, but without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        eprintln!("The benchmarks run with `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    let sections = match choose(&arguments) {
        Ok(sections) => sections,
        Err(unknown) => {
            let names: Vec<_> = SECTIONS.iter().map(|section| section.name).collect();
            eprintln!("No section {unknown}. There are: {}", names.join(", "));
            return ExitCode::from(2);
        }
    };
    let mut missed = Vec::new();
    for section in sections {
        if !run(section) {
            missed.push(section.name);
        }
    }
    if missed.is_empty() {
        println!("\nNo target that was measured is missed.");
        return ExitCode::SUCCESS;
    }
    println!("\nTargets missed in: {}", missed.join(", "));
    ExitCode::FAILURE
}

fn choose(arguments: &[String]) -> Result<Vec<&'static Section>, &String> {
    let is_flag = |argument: &&String| ["--bench", "--chart"].contains(&argument.as_str());
    let names: Vec<_> = arguments
        .iter()
        .filter(|argument| !is_flag(argument))
        .collect();
    if names.is_empty() {
        return Ok(SECTIONS.iter().collect());
    }
    let find = |name| {
        SECTIONS
            .iter()
            .find(|section| section.name == name)
            .ok_or(name)
    };
    names.into_iter().map(find).collect()
}

/// Runs a section and prints the targets that it missed. Returns whether it met them all.
fn run(section: &Section) -> bool {
    println!("\n## {}: {}\n", section.name, section.title);
    let measure = match Lab::can_start_throwaway() {
        Ok(()) => section.run,
        Err(reason) => {
            println!("Not run in full, since {reason}.\n");
            match section.run_on_any_engine {
                Some(part) => part,
                None => return true,
            }
        }
    };
    // A section that breaks down should not cost the figures of the others.
    let misses = panic::catch_unwind(measure)
        .unwrap_or_else(|_| Misses::from(vec!["the section did not finish".to_owned()]));
    misses.print();
    misses.is_empty()
}
