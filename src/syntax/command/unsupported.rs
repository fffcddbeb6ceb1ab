//! The error for a verb that is not in the table, with what to type instead.

use super::{VERBS, Verb};
use crate::base::{byte_prefix, suggestion};
use crate::syntax::ParseError;

/// Only this much of a verb is compared with the known ones, which bounds the work.
const MAX_COMPARED_BYTES: usize = 64;

/// A typo of one of dtool's verbs is a usage error. Anything else may be a real verb of docker's,
/// and is refused.
pub fn unsupported_command(typed: &str) -> ParseError {
    let message = format!("docker {typed} is not a command that dtool runs");
    if let Some(alternative) = alternative_to(typed) {
        return ParseError::Refused(format!("{message}; {alternative}"));
    }

    // Most verbs of two letters are real ones of docker's, and a correction would mislead.
    let is_short = typed.rsplit(' ').next().is_some_and(|word| word.len() <= 2);
    let max_edits = if is_short { 0 } else { 1 };
    let lowercase = byte_prefix(typed, MAX_COMPARED_BYTES).to_lowercase();
    let similar = VERBS
        .iter()
        .filter(|verb| verb.can_be_typed())
        .flat_map(Verb::spellings)
        .filter(|spelling| strsim::damerau_levenshtein(&lowercase, spelling) <= max_edits);
    let correction = suggestion(typed, similar);
    if correction.is_empty() {
        ParseError::Refused(format!("{message}; docker help lists them"))
    } else {
        ParseError::Usage(format!("{message}{correction}"))
    }
}

fn alternative_to(typed: &str) -> Option<&'static str> {
    let verb = typed
        .strip_prefix("container ")
        .or_else(|| typed.strip_prefix("image "))
        .unwrap_or(typed);
    match verb {
        "attach" | "compose attach" => Some("use docker logs -f"),
        "compose scale" => Some("use docker compose up -d --scale SERVICE=N"),
        "compose watch" => Some("use docker compose up -d --build after each change"),
        "login" | "logout" | "stack deploy" | "service create" | "service update" => {
            Some("the user can run it")
        }
        _ => None,
    }
}
