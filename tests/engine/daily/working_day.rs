//! Runs the benchmark's simulated working day, and checks which of its commands need approval.

use crate::support::day;

#[test]
#[ignore = "needs a throwaway engine"]
fn a_day_asks_only_for_each_real_loss() {
    let case = day::project();
    let mut mcp = case.mcp();
    let faults = day::run_all(&case, |line| line.faults(&line.call(&mut mcp))).concat();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
