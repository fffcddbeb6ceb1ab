//! A login that a server turns down, against what each side was given. No secret is ever shown.

use super::{Cause, Lead, Suspect, network, paths};
use crate::base::labelled;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::model::Mount;

pub fn explain(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let absent = pattern!(
        r#"(?i)(?:database|role|user) ["']([^"']+)["'] does not exist|unknown database '([^']+)'"#
    );
    let absent = absent
        .groups(&grievance.text)
        .next()
        .map(|[one, other]| one.max(other));
    if pattern!(r"(?i)(?:relation|table) [^ ]+ does(?: not|n't) exist").is_match(&grievance.message)
    {
        return skipped_scripts(suspect, grievance);
    } else if absent.is_none() && !grievance.has(&[Symptom::Login]) {
        return None;
    }
    let (client, server) = sides(suspect, grievance)?;
    let user = pattern!(r#"(?i)for user ["']([^"']+)["']"#).first(&grievance.text);
    let declares = |key: &str| {
        let own = server
            .variables
            .iter()
            .filter(|it| it.0.contains(key) && !it.0.contains("PASS"));
        Vec::from_iter(own.map(|(key, value)| (value.as_str(), format!("{key}={value}"))))
    };
    let (name, declared) = match absent {
        Some(name) => (
            name,
            [declares("_DB"), declares("_DATABASE"), declares("_USER")].concat(),
        ),
        None => (user.unwrap_or_default(), declares("_USER")),
    };
    let declaration = declared.iter().find(|it| it.0 == name).map(|it| &it.1);
    let is_stranger = declaration.is_none()
        && (absent.is_some() || !declared.is_empty() && !["", "root"].contains(&name));
    let blame_client = |cause: Cause| match client.index == suspect.dossier.index {
        true => cause.own(),
        false => cause.of(client),
    };
    if is_stranger {
        let made = labelled(", but was set up with", declared.iter().map(|it| &it.1));
        let text = format!(
            "it asks for {name}, which {} does not have{made}",
            server.name()
        );
        return blame_client(Cause::new(text, "use the same name on both sides"));
    }
    let (given, wanted) = (passwords(client), passwords(server));
    let agreed = wanted
        .iter()
        .find(|(_, secret)| given.iter().any(|it| it.1 == *secret));
    let cause = match (agreed, wanted.first(), given.first()) {
        _ if absent.is_some() => return set_up_before(server, declaration?)?.of(server),
        (Some((key, _)), ..) => return set_up_before(server, key)?.of(server),
        (_, None, _) => return None,
        (_, Some((key, _)), Some((own, ""))) => Cause {
            evidence: vec![labelled("compose finds no value for", &client.drift.unset)],
            ..Cause::new(
                format!(
                    "its password in {own} is empty, and {} requires one ({key})",
                    server.name()
                ),
                "set it",
            )
        },
        (_, Some((key, secret)), Some((own, given)))
            if given.trim_matches(['"', '\'', ' ', '\r']) == *secret =>
        {
            Cause::new(
                format!(
                    "its password in {own} is {key} of {}, but with quotes or spaces around it",
                    server.name()
                ),
                "remove those",
            )
        }
        (_, Some((key, _)), Some((own, _))) => Cause::new(
            format!(
                "its password in {own} differs from {key} of {}",
                server.name()
            ),
            "use the same on both sides",
        ),
        (_, Some((key, _)), None) => Cause::new(
            format!(
                "{} requires a password ({key}), and none of its own variables holds one",
                server.name()
            ),
            "give it that password",
        ),
    };
    blame_client(cause)
}

/// A database's image runs its scripts only when its data folder is empty.
fn skipped_scripts(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let (_, server) = sides(suspect, grievance)?;
    let scripts = server
        .container
        .mounts
        .iter()
        .find(|it| it.destination.contains("initdb"))?;
    let text = format!(
        "the scripts in {} probably never ran: they run only on the first start, and {} already held data",
        scripts.destination,
        paths::mount_title(server, data_mount(server)?)
    );
    Cause::new(text, "run them by hand").of(server)
}

fn data_mount(server: &ContainerEvidence) -> Option<&Mount> {
    let mounts = server.container.mounts.iter().filter(|it| it.writable);
    mounts.max_by_key(|it| {
        server
            .container
            .config
            .volumes
            .contains_key(&it.destination)
    })
}

/// Either may be the one that logged it.
fn sides<'a>(
    suspect: Suspect<'a>,
    grievance: &ReportedError,
) -> Option<(&'a ContainerEvidence, &'a ContainerEvidence)> {
    let Suspect { inquest, dossier } = suspect;
    let peers = inquest.peers(dossier);
    let dials = |client: &ContainerEvidence, server: &ContainerEvidence| {
        let own = client.dials();
        own.iter()
            .any(|it| inquest.called(&it.host).any(|it| it.index == server.index))
    };
    if dossier.is_database() {
        return Some((peers.into_iter().find(|it| dials(it, dossier))?, dossier));
    }
    let dial = network::dialed(suspect, grievance);
    let is_named = |peer: &ContainerEvidence| {
        dial.iter()
            .any(|it| inquest.called(&it.host).any(|it| it.index == peer.index))
    };
    let servers = peers.into_iter().filter(|it| it.is_database());
    let server =
        servers.max_by_key(|it| (is_named(it), dials(dossier, it), !passwords(it).is_empty()))?;
    Some((dossier, server))
}

/// Each with the variable or option that holds it.
fn passwords(dossier: &ContainerEvidence) -> Vec<(&str, &str)> {
    let config = &dossier.container.config;
    let pairs = config.env.iter().filter_map(|it| it.split_once('='));
    let in_variable = |(key, value)| match pattern!(r"://[^:/@]*:([^ ]*)@|(?i-u:password)=([^ ;]*)")
        .groups(value)
        .next()
    {
        Some([one, other]) => Some((key, one.max(other))),
        None => pattern!(r"PASS(?:WORD|WD)?$|_PWD$")
            .is_match(key)
            .then_some((key, value)),
    };
    let is_option = |word: &str| pattern!(r"^--[a-z-]*pass[a-z]*$").is_match(word);
    let words = Vec::from_iter(config.cmd.iter().flat_map(|it| it.split(' ')));
    let options = words.windows(2).filter_map(|pair| match pair {
        [option, value] if is_option(option) => Some((*option, *value)),
        _ => None,
    });
    pairs.filter_map(in_variable).chain(options).collect()
}

/// A database's image reads its variables only when its data folder is empty.
fn set_up_before(server: &ContainerEvidence, setting: &str) -> Option<Cause> {
    let data = data_mount(server)?;
    let volume = paths::mount_title(server, data);
    let text = format!(
        "{volume} was probably set up before the present {setting}, which counts only on the first start"
    );
    (!setting.starts_with("--")).then(|| {
        Cause::new(
            text,
            "make the change inside the database, or go back to the old value",
        )
    })
}
