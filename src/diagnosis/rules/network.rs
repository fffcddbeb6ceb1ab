//! Which address a network error is about, and the detours that it may have taken.

use super::dialing::follow;
use super::upstream::down;
use super::{Cause, Lead, Suspect};
use crate::diagnosis::dial::Dial;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;

/// The address that an error tells of, with what its variables add.
pub fn dialed(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Dial> {
    let (inquest, own) = (suspect.inquest, suspect.dossier.dials());
    let is_known = |name: &str| {
        own.iter().any(|it| it.host == name)
            || inquest
                .called(name)
                .any(|it| it.index != suspect.dossier.index)
    };
    let text = format!("{}\n{}", grievance.message, grievance.text);
    let dial = Dial::in_text(&text, grievance.has(&[Symptom::Unresolved]), is_known)?;
    let is_source = |it: &&Dial| {
        let is_same_host = it.host == dial.host || it.is_loopback() && dial.is_loopback();
        let leads_there = || {
            inquest
                .called(&it.host)
                .any(|named| inquest.called(&dial.host).any(|it| it.index == named.index))
        };
        (is_same_host || leads_there())
            && (it.port == dial.port || it.port.xor(dial.port).is_some())
    };
    Some(match own.iter().find(is_source) {
        // An error that gives ::1 for localhost says more than the variable.
        Some(source) => Dial {
            host: if dial.is_loopback() {
                dial.host
            } else {
                source.host.clone()
            },
            port: dial.port.or(source.port),
            variable: source.variable.clone(),
        },
        None => dial,
    })
}

pub fn explain(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    if let Some(dial) = dialed(suspect, grievance) {
        return follow(suspect, &dial, Some(grievance));
    }
    // The error names no address, so any that the container was given may be the one.
    let dossier = suspect.dossier;
    let in_argv = Dial::in_text(&dossier.argv.join(" "), false, |name| {
        suspect.inquest.called(name).next().is_some()
    });
    let dials = dossier
        .dials()
        .into_iter()
        .chain(in_argv.filter(|it| !it.is_loopback()));
    let is_firm = grievance.has(&[Symptom::Refused, Symptom::Unresolved]);
    let leads =
        dials.filter_map(|dial| follow(suspect, &dial, Some(grievance).filter(|_| is_firm)));
    leads.min_by_key(|it| matches!(it, Lead::Mended))
}

/// With no error to go by: an address that cannot work.
pub fn foreseen(suspect: Suspect<'_>) -> Option<Lead> {
    let dials = suspect.dossier.dials().into_iter();
    let mut leads = dials.filter_map(|dial| follow(suspect, &dial, None));
    leads.find(|it| !matches!(it, Lead::Mended))
}

/// A container on another's network keeps the one that it joined, which ends with that one's run.
pub fn borrowed(suspect: Suspect<'_>) -> Option<Lead> {
    let (dossier, owner) = (
        suspect.dossier,
        suspect.inquest.network_owner(suspect.dossier),
    );
    if owner.index == dossier.index || !dossier.is_up() {
        return None;
    } else if !owner.container.state.running {
        return down(suspect, owner);
    }
    let text = format!(
        "it shares the network of {}, which was restarted since; it is left in the old, dead one",
        owner.name()
    );
    let is_left = owner.finished() > dossier.started();
    Cause::new(text, format!("docker restart {}", dossier.name()))
        .own()
        .filter(|_| is_left)
}

/// A call to a neighbour that goes to a proxy instead.
pub fn proxied(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let Suspect { inquest, dossier } = suspect;
    let named = |name: &str| {
        dossier
            .variables
            .iter()
            .find(|it| it.0.eq_ignore_ascii_case(name) && !it.1.is_empty())
    };
    let (key, _) = named("http_proxy")
        .filter(|_| pattern!(r"(?i-u)http|proxy|url").is_match(&grievance.text))?;
    let spared = named("no_proxy").map_or("", |it| &it.1);
    let is_http = |dial: &Dial| {
        dial.variable
            .as_ref()
            .and_then(|it| dossier.variable(it))
            .is_some_and(|it| it.starts_with("http:"))
    };
    let is_caught = |dial: &Dial| {
        inquest.called(&dial.host).next().is_some()
            && !spared
                .split(',')
                .any(|it| ["*", &dial.host].contains(&it.trim()))
    };
    let dial = dossier
        .dials()
        .into_iter()
        .filter(is_http)
        .chain(dialed(suspect, grievance))
        .find(is_caught)?;
    let text = format!(
        "its calls to {dial} probably go through the proxy in {key}, since no_proxy does not list {}",
        dial.host
    );
    Cause::new(text, format!("add {} to no_proxy", dial.host)).own()
}
