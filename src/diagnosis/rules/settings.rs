//! Rules that check an error against a container's environment variables, options and privileges.

use std::collections::BTreeSet;

use super::{Cause, Subject, matched_group};
use crate::base::{closest_match, labelled};
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::{ContainerEvidence, Variable};

/// A variable whose name is more similar than this to a missing one may be a misspelling of it.
const MIN_NAME_SIMILARITY: f64 = 0.7;
/// Shorter words of an error are too common to identify an option.
const MIN_KEYWORD_LENGTH: usize = 6;

/// Applies if the error names a variable that is empty or not set.
pub fn explain_unset_variable(
    container: &ContainerEvidence,
    error: &ReportedError,
) -> Option<Cause> {
    let set_it = |text: String| {
        let unset = labelled(
            "compose finds no value for",
            &container.drift.unset_variables,
        );
        Cause::new(text, "set it; it takes effect in a new container").with_detail(unset)
    };
    let names = find_variable_names(&error.message);
    if let Some(name) = names
        .iter()
        .find(|name| container.variable(name) == Some(""))
    {
        return Some(set_it(format!("its variable {name} is empty")));
    }

    let name = *names.first()?;
    let says_missing = pattern!(
        r"(?i-u)KeyError|not set|unset|missing|required|undefined|not defined|must|empty|variable|specif"
    );
    if container.variable(name).is_some() || !says_missing.is_match(&error.message) {
        return None;
    }
    if container
        .drift
        .dotenv_names
        .iter()
        .any(|defined| defined == name)
    {
        return Some(Cause::new(
            format!(
                "it has no variable {name}: .env sets that, but only fills in the compose file"
            ),
            "pass it on under environment: or env_file:",
        ));
    }
    let text = match find_similar_variable(container, name) {
        Some(similar) => format!("it has no variable {name}, but has {similar}"),
        None => format!("it has no variable {name}"),
    };
    Some(set_it(text))
}

/// Returns the words of a message that look like variable names, and not like error codes.
fn find_variable_names(message: &str) -> Vec<&str> {
    // A name with an underscore counts anywhere, and one without only after a cue.
    let name = pattern!(
        r"(?-u)\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b|(?:KeyError: '|variable )([A-Z][A-Z0-9]+)\b"
    );
    name.groups(message)
        .map(matched_group)
        .filter(|name| !name.starts_with("ER_") && !name.starts_with("ERR_"))
        .collect()
}

fn find_similar_variable<'a>(container: &'a ContainerEvidence, name: &str) -> Option<&'a str> {
    let candidates = own_variables(container).map(|variable| variable.name.as_str());
    closest_match(name, candidates).filter(|candidate| {
        strsim::normalized_levenshtein(candidate, name) > MIN_NAME_SIMILARITY
            || name.contains(candidate)
            || candidate.contains(name)
    })
}

/// Applies if the error repeats a variable's value with quotes or white space that were not meant
/// to be part of it.
pub fn explain_stray_characters(
    container: &ContainerEvidence,
    error: &ReportedError,
) -> Option<Cause> {
    own_variables(container).find_map(|Variable { name, value }| {
        let stray = match value.chars().next_back()? {
            '"' | '\'' if value.starts_with(['"', '\'']) => "quotes",
            '\r' => "a carriage return (CRLF)",
            ' ' | '\t' => "a trailing space",
            _ => return None,
        };
        let intended_value = value.trim_matches(['"', '\'', ' ', '\t', '\r']);
        if intended_value.is_empty() || !error.text.contains(value.trim_end_matches('\r')) {
            return None;
        }
        Some(Cause::new(
            format!("its variable {name} holds {stray} as part of its value: {value}"),
            "correct the value; it takes effect in a new container",
        ))
    })
}

/// Applies if the kernel has refused something that needs root or a capability.
pub fn explain_missing_privilege(
    container: &ContainerEvidence,
    error: &ReportedError,
) -> Option<Cause> {
    let host_config = container.host_config();
    let not_permitted = pattern!(r"(?i)not permitted|EPERM|bind.*(?:denied|EACCES)|listen EACCES");
    if host_config.privileged || !not_permitted.is_match(&error.message) {
        return None;
    }
    let user = &container.config().user;
    let is_root = pattern!(r"^(?:0|root)?(?::|$)").is_match(user);
    let dropped = labelled("cap_drop", &host_config.cap_drop);
    let cause = if !is_root {
        Cause::new(
            format!("it probably needs root for that, and runs as user {user}"),
            "let it start as root, or do without",
        )
    } else if !dropped.is_empty() {
        Cause::new(
            format!("it probably needs a capability that {dropped} took away"),
            "give that one back with cap_add",
        )
    } else {
        Cause::new(
            "it probably needs a capability that containers lack by default",
            "cap_add grants one",
        )
    };
    Some(cause)
}

/// Returns the container's variables, except those that it inherits unchanged from its image.
fn own_variables(container: &ContainerEvidence) -> impl Iterator<Item = &Variable> {
    container
        .variables
        .iter()
        .filter(|Variable { name, value }| {
            let image = container.image.as_ref();
            !image.is_some_and(|image| image.config.env.contains(&format!("{name}={value}")))
        })
}

/// Returns lines about settings that may be related to an error for which no cause was found.
/// Some of the lines may be empty.
pub fn related_settings(subject: Subject<'_>, error: &ReportedError) -> Vec<String> {
    let container = subject.container;
    let message = error.message.to_lowercase();
    let mut databases = subject.peers();
    databases.retain(|peer| peer.is_database());

    let lock_holders = find_possible_lock_holders(subject, &databases, &message);
    let quoted = own_variables(container)
        .filter(|variable| is_quoted_in(&error.message, &variable.value))
        .map(|variable| &variable.name);
    let incomplete = own_variables(container)
        .filter(|variable| is_incomplete(&variable.value))
        .map(|variable| &variable.name);
    vec![
        describe_related_options(container, &databases, &message).unwrap_or_default(),
        labelled(
            "the lock may be held by another client:",
            lock_holders.into_iter().take(3),
        ),
        labelled("the value is from", quoted.take(2)),
        labelled("empty, or with an empty part:", incomplete.take(3)),
        labelled(
            "compose finds no value for",
            container.drift.unset_variables.iter().take(3),
        ),
    ]
}

/// Lists the related options of the container, or else of the first database that has any.
fn describe_related_options(
    container: &ContainerEvidence,
    databases: &[&ContainerEvidence],
    lowercase_message: &str,
) -> Option<String> {
    for owner in [container].iter().chain(databases) {
        let options = find_related_options(owner, lowercase_message);
        if !options.is_empty() {
            let owner_name = if owner.index == container.index {
                "it"
            } else {
                owner.name()
            };
            return Some(format!("{owner_name} runs with {}", options.join(", ")));
        }
    }
    None
}

/// Returns up to two options, from the container's variables and command, whose names share a word
/// with the message. If the message is about a limit, any option that sets a maximum counts too.
fn find_related_options(container: &ContainerEvidence, lowercase_message: &str) -> Vec<String> {
    let is_about_limit =
        pattern!(r"too many|max|remaining|limit|exceed|heap").is_match(lowercase_message);
    let keywords: Vec<&str> = lowercase_message
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| word.len() >= MIN_KEYWORD_LENGTH)
        .collect();
    let is_related = |name: &str| {
        let mut parts = name.split(['-', '_']);
        let has_keyword =
            parts.any(|part| keywords.iter().any(|keyword| part.starts_with(keyword)));
        has_keyword || (is_about_limit && (name.starts_with("max") || name == "Xmx"))
    };

    let values = own_variables(container).map(|variable| &variable.value);
    let settings: Vec<&str> = values.chain(&container.argv).map(String::as_str).collect();
    let settings = settings.join(" ");
    // `--name value`, PostgreSQL's `-c name=value`, or Java's `-Xmx64m`.
    let option = pattern!(r"(?:--|-c )([a-z][a-z_-]{5,})[ =]([^ -][^ ]*)|-(Xmx)([0-9]+[a-zA-Z])");
    option
        .groups(&settings)
        .filter_map(|[name, value, java_name, java_value]| {
            let name = matched_group([name, java_name]);
            let value = matched_group([value, java_value]);
            is_related(name).then(|| format!("{name} {value}"))
        })
        .take(2)
        .collect()
}

/// For an error about a lock, returns the names of the databases' other clients.
/// Whoever holds a lock must have a connection.
fn find_possible_lock_holders<'a>(
    subject: Subject<'a>,
    databases: &[&ContainerEvidence],
    lowercase_message: &str,
) -> BTreeSet<&'a str> {
    if databases.is_empty() || !pattern!(r"(?-u)\b(?:dead)?lock").is_match(lowercase_message) {
        return BTreeSet::new();
    }
    databases
        .iter()
        .filter_map(|database| database.sockets.as_ref())
        .flat_map(|sockets| &sockets.clients)
        .flat_map(|address| subject.evidence.containers_named(&address.to_string()))
        .filter(|client| client.index != subject.container.index)
        .map(ContainerEvidence::name)
        .collect()
}

/// A very short value does not count, since it may be quoted by chance.
fn is_quoted_in(message: &str, value: &str) -> bool {
    value.len() > 3
        && (message.contains(&format!("'{value}'")) || message.contains(&format!("\"{value}\"")))
}

/// Whether a value is empty, or is a URL with an empty password or host.
fn is_incomplete(value: &str) -> bool {
    value.is_empty() || pattern!(r"://[^/]*(?::@|@:|@/)|://:[0-9]").is_match(value)
}
