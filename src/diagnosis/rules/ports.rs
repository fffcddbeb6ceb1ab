//! What a container listens on, against what it publishes and what its health check dials.

use super::{Cause, Depth, Lead, Suspect, dialing, ending};
use crate::base::{labelled, text_if};
use crate::diagnosis::dial::Dial;
use crate::diagnosis::log::ErrorStatus;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Listening};

pub fn loopback_only(port: u16, barred: &str) -> Cause {
    Cause::new(
        format!("it listens on loopback only (127.0.0.1:{port}), so {barred} cannot reach it"),
        "bind it to 0.0.0.0",
    )
}

/// It listens, but not where its published ports lead. One spare port beside one that works is no fault.
pub fn misplaced(dossier: &ContainerEvidence) -> Option<Cause> {
    let published = dossier.published();
    let states = published
        .iter()
        .map(|(port, _)| Some((*port, dossier.listening(*port)?)));
    let states: Vec<_> = states.collect::<Option<_>>()?;
    if let Some((port, _)) = states.iter().find(|it| it.1 == Listening::Loopback) {
        return Some(loopback_only(*port, "its published port"));
    }
    match states
        .first()
        .filter(|_| states.iter().all(|it| it.1 != Listening::Right))?
    {
        (port, Listening::Elsewhere(ports)) => Some(Cause::new(
            format!("it listens on {ports}, not {port}, which is published"),
            "publish the port that it listens on",
        )),
        _ => None,
    }
}

/// It publishes a port and listens on none.
pub fn unserved(suspect: Suspect<'_>) -> Option<Cause> {
    const START_SECONDS: i64 = 30;
    let dossier = suspect.dossier;
    let (port, _) = *dossier.published().first()?;
    let is_young = suspect.inquest.age(dossier.started()) < START_SECONDS;
    let text = format!(
        "nothing listens on port {port}, which is published{}",
        text_if(is_young, "; it may still be starting")
    );
    let evidence = vec![ending::last_line(dossier)];
    (dossier.listening(port)? == Listening::Nowhere).then(|| Cause {
        evidence,
        ..Cause::new(text, "").at(Depth::Surface)
    })
}

/// A fault of the check itself. A check that fails rightly is left to the rules for errors.
pub fn failed_check(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let dossier = suspect.dossier;
    let absent = pattern!(
        r#"([A-Za-z0-9_./-]+)"?: (?:(?:command )?not found|executable file not found|stat [^ ]+ no such file)"#
    );
    if let Some(program) = absent
        .first(&grievance.message)
        .filter(|it| dossier.check.contains(it) || *it == "/bin/sh")
    {
        let app = match dossier.listening(0) {
            Some(Listening::Elsewhere(ports)) => format!("; the app itself listens on {ports}"),
            _ => String::new(),
        };
        let text = format!("its health check runs {program}, which is missing from the image{app}");
        let next = match program {
            "/bin/sh" => "give the check as a list that starts with CMD, which needs no shell",
            _ => "install it, or check with a program that the image has",
        };
        return Cause::new(text, next).own();
    }
    let is_unresolved = grievance.has(&[Symptom::Unresolved]);
    let find = |text| {
        Dial::in_text(text, is_unresolved, |name| {
            suspect.inquest.called(name).next().is_some()
        })
    };
    let (said, given) = (find(&grievance.message), find(&dossier.check));
    let dial = Dial {
        port: given
            .as_ref()
            .and_then(|it| it.port)
            .or(said.as_ref().and_then(|it| it.port)),
        ..said.or(given)?
    };
    if !dial.is_loopback() {
        return dialing::follow(suspect, &dial, Some(grievance))
            .filter(|it| !matches!(it, Lead::Mended));
    }
    let port = dial.port?;
    let is_live = grievance.tense == ErrorStatus::Live;
    let asked = dossier
        .log
        .last
        .iter()
        .filter(|it| it.status >= Some(400))
        .map(|it| &it.message);
    let cause = match dossier.listening(port)? {
        Listening::Elsewhere(ports) => {
            let is_hosts = dossier.published().iter().any(|it| it.1 == port);
            let whose = text_if(is_hosts, ", the host's port");
            Cause::new(
                format!("its health check calls port {port}{whose}, but it listens on {ports}"),
                "correct the check's port",
            )
        }
        Listening::Nowhere
            if is_live
                && dossier
                    .log
                    .errors
                    .iter()
                    .all(|it| it.tense != ErrorStatus::Live) =>
        {
            Cause {
                evidence: vec![ending::last_line(dossier)],
                ..Cause::new(
                    format!("nothing listens on port {port}, which its health check calls"),
                    "",
                )
                .at(Depth::Surface)
            }
        }
        Listening::Nowhere => return None,
        _ if grievance.has(&[Symptom::Refused]) => dialing::wrong_family(dossier, &dial, port)?,
        _ if is_live
            && dossier.log.errors.is_empty()
            && pattern!(r"(?-u)\b40[0-5]\b|^exit 22$").is_match(&grievance.message) =>
        {
            Cause {
                evidence: vec![labelled("last request:", asked)],
                ..Cause::new(
                    "the app answers, but rejects its health check's request",
                    "check a path that the app serves to anyone",
                )
            }
        }
        _ => return None,
    };
    cause.own()
}
