//! The masker's accuracy on the labelled cases in `tests/cases`.

#[path = "../support/masking.rs"]
mod corpus;

use corpus::{
    CORPUS, FEWEST_OF_EACH, FITTED, LEAST_SECRETS_MASKED, MOST_ORDINARY_MASKED, Totals, outcomes,
    rate,
};

#[test]
fn the_corpus_meets_both_targets() {
    let outcomes = outcomes(CORPUS);
    let (secrets, masked) = rate(&outcomes, true);
    assert!(
        secrets >= FEWEST_OF_EACH && masked >= LEAST_SECRETS_MASKED,
        "{masked}% of {secrets} secrets"
    );
    let (ordinary, masked) = rate(&outcomes, false);
    assert!(
        ordinary >= FEWEST_OF_EACH && masked < MOST_ORDINARY_MASKED,
        "{masked}% of {ordinary} ordinary values"
    );
}

/// The rates alone would let one case break while another is fixed.
#[test]
fn each_case_is_masked_exactly_as_marked_or_is_a_known_miss() {
    let surprises: Vec<_> = outcomes(CORPUS)
        .into_iter()
        .filter(|outcome| {
            if outcome.is_known_miss {
                outcome.is_right
            } else {
                !outcome.is_exact
            }
        })
        .map(|outcome| format!("want {}\n got {}", outcome.case, outcome.shown))
        .collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn each_case_of_a_programs_output_is_right_or_is_a_known_miss() {
    let cases = outcomes(include_str!("../cases/masking-output.txt"));
    let surprises: Vec<_> = cases
        .iter()
        .filter(|case| case.is_right == case.is_known_miss)
        .map(|case| format!("want {}\n got {}", case.case, case.shown))
        .collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

/// A variable whose name gives no hint is masked only if its value looks random.
#[test]
fn nearly_all_random_text_is_told_from_words() {
    for (kind, least) in [
        ("a20", 98.0),
        ("l20", 95.0),
        ("b43", 99.0),
        ("U20", 95.0),
        ("h32", 99.0),
    ] {
        // The number gives each case another seed.
        let cases: String = (0..500)
            .map(|number| format!("MAILGUN_{number}=«⟨{kind}⟩»\n"))
            .collect();
        let (_, masked) = rate(&outcomes(cases.leak()), true);
        assert!(masked >= least, "{masked}% of {kind}");
    }
}

/// With `--nocapture` it prints the totals and each miss.
#[test]
fn the_fitted_set_has_almost_no_misses() {
    let outcomes = outcomes(FITTED);
    for miss in outcomes.iter().filter(|case| !case.is_right) {
        println!("want {}\n got {:?}", miss.case, miss.shown);
    }
    let totals = Totals::of(&outcomes);
    print_totals("Fitted", &totals);
    assert!(totals.percent_shown() <= 1.0 && totals.percent_hidden() <= 1.0);
    assert_eq!((totals.secrets, totals.ordinary), (150, 156));
}

/// With `--nocapture` it prints the totals.
#[test]
fn the_held_out_set_meets_both_targets() {
    let totals = Totals::held_out();
    print_totals("Held out", &totals);
    assert!(totals.percent_shown() <= 6.0 && totals.percent_hidden() <= 3.0);
    assert_eq!((totals.secrets, totals.ordinary), (150, 156));
}

fn print_totals(set: &str, totals: &Totals) {
    println!(
        "{set}: {} of {} secrets shown ({:.1}%), {} of {} ordinary values hidden ({:.1}%)",
        totals.secrets_shown,
        totals.secrets,
        totals.percent_shown(),
        totals.ordinary_hidden,
        totals.ordinary,
        totals.percent_hidden(),
    );
}
