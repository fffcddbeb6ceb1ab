//! What the sections share: clocks, tables and the list of missed targets.

pub mod chart;
mod table;
mod timing;

pub use table::Table;
pub use timing::{Race, megabytes, milliseconds, race, time, time_call, time_program};

use crate::support::savings::faults;

/// The targets that a section missed, in words.
#[derive(Default)]
pub struct Misses(Vec<String>);

impl Misses {
    pub fn add(&mut self, miss: String) {
        self.0.push(miss);
    }

    pub fn at_most(&mut self, what: &str, measured: f64, limit: f64) {
        if measured > limit {
            self.add(format!("{what} is {measured:.2}, over {limit}"));
        }
    }

    /// Requires the facts of an answer, as [`faults`] reads them.
    pub fn facts(&mut self, what: &str, text: &str, facts: &[&str]) {
        let faults = faults(text, facts);
        if !faults.is_empty() {
            self.add(format!("{what}: {}\n{text}", faults.join("; ")));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn print(&self) {
        for miss in &self.0 {
            println!("MISSED {}", miss.replace('\n', "\n    "));
        }
    }
}

impl From<Vec<String>> for Misses {
    fn from(misses: Vec<String>) -> Misses {
        Misses(misses)
    }
}
