//! How many secrets of each labelled set are masked, and how many ordinary values.

#[path = "../../tests/support/masking.rs"]
mod corpus;

use corpus::{
    CORPUS, FEWEST_OF_EACH, FITTED, LEAST_SECRETS_MASKED, MOST_ORDINARY_MASKED, Totals, outcomes,
    rate,
};

use crate::measure::{Misses, Table};

const MOST_PERCENT_SHOWN: f64 = 6.0;
const MOST_PERCENT_HIDDEN: f64 = 3.0;

pub fn run() -> Misses {
    let mut misses = score_corpus();
    println!();
    score_halves(&mut misses);
    misses
}

/// Of the held-out half it prints only totals, so that no rule can be fitted to it.
fn score_halves(misses: &mut Misses) {
    let fitted = outcomes(FITTED);
    let sets = [
        ("Fitted", Totals::of(&fitted)),
        ("Held out", Totals::held_out()),
    ];
    let mut table = Table::new(&["Set", "Secrets shown", "Ordinary values hidden"]);
    for (set, totals) in sets {
        let shown = totals.percent_shown();
        let hidden = totals.percent_hidden();
        table.row(&[
            &set,
            &format!(
                "{} of {} ({shown:.1}%)",
                totals.secrets_shown, totals.secrets
            ),
            &format!(
                "{} of {} ({hidden:.1}%)",
                totals.ordinary_hidden, totals.ordinary
            ),
        ]);
        misses.at_most(
            &format!("{set}: % of secrets shown"),
            shown,
            MOST_PERCENT_SHOWN,
        );
        misses.at_most(
            &format!("{set}: % of ordinary values hidden"),
            hidden,
            MOST_PERCENT_HIDDEN,
        );
    }
    table.row(&[
        &"Target",
        &format!("at most {MOST_PERCENT_SHOWN}%"),
        &format!("at most {MOST_PERCENT_HIDDEN}%"),
    ]);
    table.print();
    for miss in fitted.iter().filter(|case| !case.is_right) {
        println!(
            "Fitted, and missed: {}\n  gives {:?}",
            miss.case, miss.shown
        );
    }
}

fn score_corpus() -> Misses {
    let outcomes = outcomes(CORPUS);
    let mut misses = Misses::default();
    let mut table = Table::new(&["Values", "Count", "Masked", "Target"]);
    for (kind, of_secrets) in [("Secrets", true), ("Ordinary", false)] {
        let (count, masked) = rate(&outcomes, of_secrets);
        let (is_met, target) = if of_secrets {
            (
                masked >= LEAST_SECRETS_MASKED,
                format!("at least {LEAST_SECRETS_MASKED}%"),
            )
        } else {
            (
                masked < MOST_ORDINARY_MASKED,
                format!("under {MOST_ORDINARY_MASKED}%"),
            )
        };
        table.row(&[&kind, &count, &format!("{masked:.1}%"), &target]);
        if !is_met || count < FEWEST_OF_EACH {
            misses.add(format!("{kind}: {masked:.1}% of {count} are masked"));
        }
    }
    table.print();
    for outcome in outcomes.iter().filter(|outcome| !outcome.is_exact) {
        let verdict = if outcome.is_known_miss {
            "Known miss"
        } else {
            "Not as marked"
        };
        println!("{verdict}: {}\n  gives {:?}", outcome.case, outcome.shown);
    }
    misses
}
