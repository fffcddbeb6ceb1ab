//! The token targets that `cargo bench -- tokens` reports.

use crate::support::savings::{Savings, faults};

#[test]
#[ignore = "needs a throwaway engine"]
fn answers_on_the_scene_are_short_and_hold_their_facts() {
    let misses = Savings::on_the_scene().misses();
    assert!(misses.is_empty(), "{}", misses.join("\n\n"));
}

#[test]
fn an_omission_or_a_secret_is_a_fault() {
    let facts = ["web .*unhealthy", "!migrate"];
    assert!(faults("web up unhealthy", &facts).is_empty());
    assert_eq!(
        faults("web up\nmigrate unhealthy KEY=FAKE1", &facts),
        ["lacks /web .*unhealthy/", "shows /migrate/", "shows /FAKE/"]
    );
}
