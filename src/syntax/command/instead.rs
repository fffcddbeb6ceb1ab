//! What to type in place of a command that dtool does not run.

use super::{VERBS, Verb};
use crate::base::{byte_prefix, suggestion};
use crate::syntax::ParseError;

#[rustfmt::skip]
const WAYS: [(&str, &str); 4] = [
    ("attach|compose attach", "use docker logs -f"),
    ("compose scale", "use docker compose up -d --scale SERVICE=N"),
    ("compose watch", "use docker compose up -d --build after each change"),
    ("login|logout|stack deploy|service create|service update", "the user can run it"),
];

/// A near miss on one of dtool's verbs is a mistake. Any other word may be a verb of docker's.
pub fn rejection(typed: &str) -> ParseError {
    let cause = format!("docker {typed} is not a command that dtool runs");
    let plain = ["container ", "image "]
        .iter()
        .find_map(|group| typed.strip_prefix(group))
        .unwrap_or(typed);
    let way = WAYS
        .iter()
        .find(|(names, _)| names.split('|').any(|name| name == plain));
    if let Some((_, way)) = way {
        return ParseError::Refused(format!("{cause}; {way}"));
    }
    // A near miss on a real verb of docker's would be a wrong lead, and most of two letters are real.
    let is_short = typed.rsplit(' ').next().is_some_and(|word| word.len() <= 2);
    let lowered = byte_prefix(typed, 64).to_lowercase();
    let is_typo_of =
        |name: &&str| strsim::damerau_levenshtein(&lowered, name) <= usize::from(!is_short);
    let close = VERBS.iter().flat_map(Verb::spellings).filter(is_typo_of);
    let correction = suggestion(typed, close);
    if correction.is_empty() {
        ParseError::Refused(format!("{cause}; docker help lists them"))
    } else {
        ParseError::Usage(format!("{cause}{correction}"))
    }
}
