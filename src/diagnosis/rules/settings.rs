//! An error against the variables and options that a container was given.

use std::collections::BTreeSet;

use super::{Cause, Suspect};
use crate::base::{labelled, nearest};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::ReportedError;

/// A variable that the error names, and that is empty or not there.
pub fn unset(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Cause> {
    let dossier = suspect.dossier;
    let is_lack = pattern!(
        r"(?i-u)KeyError|not set|unset|missing|required|undefined|not defined|must|empty|variable|specif"
    );
    let names = pattern!(
        r"(?-u)\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b|(?:KeyError: '|variable )([A-Z][A-Z0-9]+)\b"
    )
    .groups(&grievance.message);
    let names = names.map(|[compound, single]| compound.max(single));
    let names =
        Vec::from_iter(names.filter(|it| !it.starts_with("ER_") && !it.starts_with("ERR_")));
    let empty = names.iter().find(|it| dossier.variable(it) == Some(""));
    let absent = names
        .first()
        .filter(|it| dossier.variable(it).is_none() && is_lack.is_match(&grievance.message));
    let text = match (empty, absent) {
        (Some(name), _) => format!("its variable {name} is empty"),
        (_, Some(name)) if dossier.drift.dotenv.iter().any(|it| it == name) => {
            let text = format!(
                "it has no variable {name}: .env sets that, but only fills in the compose file"
            );
            return Some(Cause::new(
                text,
                "pass it on under environment: or env_file:",
            ));
        }
        (_, Some(name)) => {
            let alike = nearest(name, own_variables(dossier).map(|it| it.0.as_str()));
            let alike = alike.filter(|it| {
                strsim::normalized_levenshtein(it, name) > 0.7
                    || name.contains(it)
                    || it.contains(name)
            });
            format!(
                "it has no variable {name}{}",
                alike.map_or(String::new(), |it| format!(", but has {it}"))
            )
        }
        _ => return None,
    };
    Some(Cause {
        evidence: vec![labelled("compose finds no value for", &dossier.drift.unset)],
        ..Cause::new(text, "set it; it takes effect in a new container")
    })
}

/// A value that the error repeats with the quotes or blanks that were meant only to surround it.
pub fn misspelt(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Cause> {
    let flaw = |(key, value): &(String, String)| {
        let inner = value.trim_matches(['"', '\'', ' ', '\t', '\r']);
        let what = match value.chars().next_back()? {
            '"' | '\'' if value.starts_with(['"', '\'']) => "quotes",
            '\r' => "a carriage return (CRLF)",
            ' ' | '\t' => "a trailing space",
            _ => return None,
        };
        let is_blamed = !inner.is_empty() && grievance.text.contains(value.trim_end_matches('\r'));
        is_blamed.then(|| format!("its variable {key} holds {what} as part of its value: {value}"))
    };
    Some(Cause::new(
        own_variables(suspect.dossier).find_map(flaw)?,
        "correct the value; it takes effect in a new container",
    ))
}

/// What the kernel lets only a process with a capability do.
pub fn privilege(dossier: &ContainerEvidence, grievance: &ReportedError) -> Option<Cause> {
    let (host, user) = (
        &dossier.container.host_config,
        &dossier.container.config.user,
    );
    let is_barred = pattern!(r"(?i)not permitted|EPERM|bind.*(?:denied|EACCES)|listen EACCES")
        .is_match(&grievance.message);
    let is_root = pattern!(r"^(?:0|root)?(?::|$)").is_match(user);
    let cause = match labelled("cap_drop", &host.cap_drop) {
        _ if !is_root => Cause::new(
            format!("it probably needs root for that, and runs as user {user}"),
            "let it start as root, or do without",
        ),
        dropped if !dropped.is_empty() => Cause::new(
            format!("it probably needs a capability that {dropped} took away"),
            "give that one back with cap_add",
        ),
        _ => Cause::new(
            "it probably needs a capability that containers lack by default",
            "cap_add grants one",
        ),
    };
    (is_barred && !host.privileged).then_some(cause)
}

/// Less those that come with its image.
fn own_variables(dossier: &ContainerEvidence) -> impl Iterator<Item = &(String, String)> {
    let inherited = dossier.image.as_ref().map_or(&[][..], |it| &it.config.env);
    let is_own =
        move |(key, value): &&(String, String)| !inherited.contains(&format!("{key}={value}"));
    dossier.variables.iter().filter(is_own)
}

/// Settings that may have to do with an error for which no cause was found.
pub fn hints(suspect: Suspect<'_>, grievance: &ReportedError) -> Vec<String> {
    let Suspect { inquest, dossier } = suspect;
    let message = grievance.message.to_lowercase();
    let is_limit = pattern!(r"too many|max|remaining|limit|exceed|heap").is_match(&message);
    let said = Vec::from_iter(
        message
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| it.len() > 5),
    );
    let is_named = |name: &str| {
        let is_said = |part: &str| said.iter().any(|word| part.starts_with(word));
        name.split(['-', '_']).any(is_said)
            || is_limit && (name.starts_with("max") || name == "Xmx")
    };
    let option = pattern!(r"(?:--|-c )([a-z][a-z_-]{5,})[ =]([^ -][^ ]*)|-(Xmx)([0-9]+[a-zA-Z])");
    let servers = inquest
        .peers(dossier)
        .into_iter()
        .filter(|it| it.is_database());
    let options = [dossier].into_iter().chain(servers).flat_map(|owner| {
        let given = own_variables(owner).map(|it| &it.1).chain(&owner.argv);
        let given = Vec::from_iter(given.map(String::as_str)).join(" ");
        let named = option
            .groups(&given)
            .map(|[long, value, short, size]| [long.max(short), value.max(size)]);
        let named = Vec::from_iter(
            named
                .filter(|it| is_named(it[0]))
                .take(2)
                .map(|it| it.join(" ")),
        );
        let who = if owner.index == dossier.index {
            "it"
        } else {
            owner.name()
        };
        named
            .first()
            .map(|_| format!("{who} runs with {}", named.join(", ")))
    });
    // Whoever holds a lock has a connection.
    let servers = inquest
        .peers(dossier)
        .into_iter()
        .filter(|it| it.is_database() && pattern!(r"(?-u)\b(?:dead)?lock").is_match(&message));
    let callers = servers
        .flat_map(|it| &it.sockets)
        .flat_map(|it| &it.callers);
    let others = callers
        .flat_map(|it| inquest.called(&it.to_string()))
        .filter(|it| it.index != dossier.index);
    let others = BTreeSet::from_iter(others.map(ContainerEvidence::name));
    let is_hollow = |value: &str| {
        value.is_empty() || pattern!(r"://[^/]*(?::@|@:|@/)|://:[0-9]").is_match(value)
    };
    let empty = own_variables(dossier)
        .filter(|it| is_hollow(&it.1))
        .map(|it| &it.0);
    let is_quoted = |(_, value): &&(String, String)| {
        value.len() > 3
            && [format!("'{value}'"), format!("\"{value}\"")]
                .iter()
                .any(|it| grievance.message.contains(it))
    };
    let quoted = own_variables(dossier).filter(is_quoted).map(|it| &it.0);
    let rest = [
        labelled(
            "the lock may be held by another client:",
            others.into_iter().take(3),
        ),
        labelled("the value is from", quoted.take(2)),
        labelled("empty, or with an empty part:", empty.take(3)),
        labelled(
            "compose finds no value for",
            dossier.drift.unset.iter().take(3),
        ),
    ];
    options.take(1).chain(rest).collect()
}
