//! The answer: for each incident its cause, its evidence and the next step.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::chain::{Incident, incidents};
use super::log::ErrorStatus;
use super::reported_error::{ErrorSource, grievances};
use super::rules::{Depth, was_stopped};
use super::{ContainerEvidence, Evidence, Listening};
use crate::base::{join_lines, join_words, labelled, plural, text_if, truncate};
use crate::render::container::{state, title};
use crate::text::logs::{clipped, estimate_tokens};

/// What [`estimate_tokens`] may give for an incident, so that it stays within 150 real ones.
const INCIDENT_TOKENS: usize = 140;
const EXPLAINED_BYTES: usize = 300;
/// So many get their evidence and next step. The rest get their causes.
const MAX_WHOLE: usize = 3;
const MAX_NOTES: usize = 3;
const MAX_NAMES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum ReportScope<'a> {
    /// All that is wrong on the host.
    Host,
    /// A verdict on each of the containers with these IDs.
    Named(&'a [&'a str]),
    /// The caller knows that these have failed, so none is acquitted.
    Failed(&'a [&'a str]),
}

/// One text for each incident. `is_alone` is false where something else is known to be wrong.
pub fn report(inquest: &Evidence, purpose: ReportScope<'_>, is_alone: bool) -> Vec<String> {
    let is_asked = |dossier: &&ContainerEvidence| match purpose {
        ReportScope::Host => true,
        ReportScope::Named(ids) | ReportScope::Failed(ids) => {
            ids.contains(&dossier.container.id.as_str())
        }
    };
    let mut found = incidents(inquest);
    let concerns_asked = |it: &Incident<'_>| it.sufferers.iter().chain([&it.root]).any(is_asked);
    // A sound container's user may be meeting the fault of a neighbour, such as its proxy.
    let looks_around =
        matches!(purpose, ReportScope::Named(_)) && !found.iter().any(concerns_asked);
    found.retain(|it| {
        concerns_asked(it)
            || looks_around && it.root.container.state.running && it.cause.depth > Depth::Outdated
    });
    // What fails now comes before what failed long ago, and that before what is only out of date.
    found.sort_by_key(|it| {
        let is_current = it
            .sufferers
            .iter()
            .chain([&it.root])
            .any(|it| it.container.state.running);
        let has_failed = it.cause.grievance.is_some() || it.cause.depth == Depth::Root;
        Reverse((has_failed, is_current, it.root.finished()))
    });
    let told = BTreeSet::from_iter(
        found
            .iter()
            .flat_map(|it| it.sufferers.iter().chain([&it.root]))
            .map(|it| it.index),
    );
    let found = fold(found, !matches!(purpose, ReportScope::Named(_)));
    let asked = Vec::from_iter(inquest.containers.iter().filter(is_asked));
    let tell = |(place, (it, alike)): (usize, &(Incident<'_>, Vec<&ContainerEvidence>))| {
        let text = incident(
            inquest,
            it,
            place < MAX_WHOLE || purpose != ReportScope::Host,
        );
        join_lines([text, labelled("likewise:", [names(alike)])])
    };
    let mut texts = Vec::from_iter(found.iter().enumerate().map(tell));
    let unchecked = unchecked(&asked);
    let is_in_doubt =
        |it: &&ContainerEvidence| it.log.errors.iter().any(|it| it.tense == ErrorStatus::Old);
    let verdict = match unchecked.is_empty() && !asked.iter().any(is_in_doubt) {
        true if !found.is_empty() => ["", "nothing wrong in itself"],
        true => ["nothing is wrong", "nothing wrong"],
        false => ["no fault found"; 2],
    };
    match purpose {
        ReportScope::Host if found.is_empty() && is_alone => {
            let running = asked.iter().filter(|it| it.container.state.running).count();
            let heading = format!(
                "{}: {running} of {} containers running",
                verdict[0],
                asked.len()
            );
            let notes = asked
                .iter()
                .filter_map(|it| Some(join_words([it.name(), &aside(inquest, it)?])));
            texts.push(join_lines(
                [heading].into_iter().chain(notes.take(MAX_NOTES)),
            ));
        }
        ReportScope::Host => {
            let brief = found.len().saturating_sub(MAX_WHOLE);
            texts.extend(
                (brief > 0)
                    .then(|| format!("[the last {brief} in brief; docker why NAME says more]")),
            );
        }
        ReportScope::Named(_) | ReportScope::Failed(_) => {
            let verdict = if matches!(purpose, ReportScope::Named(_)) {
                verdict[1]
            } else {
                "no cause found"
            };
            let others = asked.iter().filter(|it| !told.contains(&it.index));
            texts.extend(others.map(|it| sound(inquest, it, verdict)));
        }
    }
    texts.extend(unchecked);
    texts
}

/// With `folds`, an incident stands for the later ones that differ only in numbers, as those of replicas do.
fn fold(incidents: Vec<Incident<'_>>, folds: bool) -> Vec<(Incident<'_>, Vec<&ContainerEvidence>)> {
    let (mut folded, mut places) = (
        Vec::<(Incident<'_>, Vec<&ContainerEvidence>)>::new(),
        BTreeMap::new(),
    );
    for incident in incidents {
        let (cause, state) = (&incident.cause, &incident.root.container.state);
        let said = cause
            .grievance
            .iter()
            .map(|it| &it.message)
            .chain([&cause.text]);
        // With no error, only the last line tells one failure from another.
        let said = join_words(said.chain(cause.evidence.iter().filter(|_| !state.running)));
        let kind = (
            said.replace(char::is_numeric, ""),
            &state.status,
            state.exit_code,
        );
        let place = *places.entry(kind).or_insert(folded.len());
        match folded
            .get_mut(place)
            .filter(|_| folds && incident.sufferers.is_empty())
        {
            Some((_, alike)) => alike.push(incident.root),
            None => folded.push((incident, Vec::new())),
        }
    }
    folded
}

fn heading(inquest: &Evidence, dossier: &ContainerEvidence) -> String {
    join_words([
        title(&dossier.container),
        state(&dossier.container, inquest.now.as_second()),
    ])
}

fn incident(inquest: &Evidence, incident: &Incident<'_>, is_whole: bool) -> String {
    let Incident {
        root,
        cause,
        witness,
        sufferers,
    } = incident;
    let grievance = cause.grievance.as_ref();
    let opening = heading(inquest, root);
    let (first, mut error) = match grievance {
        Some(it) if cause.text.is_empty() && it.heading == "logged" => {
            (format!("{opening}: {}", it.message), String::new())
        }
        Some(it) if cause.text.is_empty() => (format!("{opening}, {}", it.line()), String::new()),
        _ => {
            let whose = text_if(witness.index != root.index, witness.name());
            (
                format!("{opening}: {}", cause.text),
                grievance.map_or(String::new(), |it| join_words([whose, it.line()])),
            )
        }
    };
    let sufferers = labelled("affected:", [names(sufferers)]);
    let mut extras = Vec::from_iter(cause.evidence.iter().cloned());
    extras.extend(
        grievance
            .filter(|_| cause.text.is_empty())
            .map(|it| it.frame.clone()),
    );
    let mut next = labelled("next:", [&cause.next]);
    if !is_whole {
        (extras, next) = Default::default();
    }
    let text = |error: &str, extras: &[String], next: &str| {
        let all = [first.as_str(), error]
            .into_iter()
            .chain(extras.iter().map(String::as_str));
        join_lines(all.chain([&sufferers, next]).map(|it| join_words([it])))
    };
    let is_long = |text: &str| estimate_tokens(text) > INCIDENT_TOKENS;
    // Further evidence gives way first. An error loses its middle only if it is long and a cause explains it.
    while is_long(&text(&error, &extras, &next)) && extras.pop().is_some() {}
    if is_long(&text(&error, &extras, &next)) {
        error = clipped(&error, EXPLAINED_BYTES);
    }
    text(&error, &extras, &next)
}

fn names(dossiers: &[&ContainerEvidence]) -> String {
    let more = dossiers.len().saturating_sub(MAX_NAMES);
    let names = dossiers
        .iter()
        .take(MAX_NAMES)
        .map(|it| it.name().to_owned());
    join_words(names.chain([text_if(more > 0, format!("and {more} more"))]))
}

/// What may look like a fault, and is none.
fn aside(inquest: &Evidence, dossier: &ContainerEvidence) -> Option<String> {
    let code = dossier.container.state.exit_code;
    if was_stopped(dossier) && ![0, 143].contains(&code) {
        let how = text_if(code == 137, ", or killed when it did not stop in time");
        return Some(format!("has exit {code} from being stopped{how}"));
    }
    let all = grievances(inquest, dossier).into_iter();
    let error = all
        .filter(|_| dossier.is_up())
        .find(|it| it.mouth != ErrorSource::Check && it.is_error)?;
    let times = error.heading.trim_start_matches("logged ");
    let what = match error.tense {
        _ if error.mouth == ErrorSource::EarlierRun => {
            "was restarted after an error, and has run well since".into()
        }
        ErrorStatus::Doubtful => format!("logged an error that is probably harmless ({times})"),
        ErrorStatus::Old => format!("logged an error, and no success since ({times})"),
        _ => format!("logged an error that has not come back ({times})"),
    };
    Some(format!("{what}: {}", truncate(&error.message, 160)))
}

fn sound(inquest: &Evidence, dossier: &ContainerEvidence, verdict: &str) -> String {
    let listens = match dossier.listening(0) {
        Some(Listening::Elsewhere(ports)) => format!(
            "; it listens on {ports}{}",
            text_if(dossier.published().is_empty(), ", and publishes none")
        ),
        _ => String::new(),
    };
    // Podman keeps no error for a start that failed.
    let verdict = if dossier.container.state.status == "created" {
        "it has never run"
    } else {
        verdict
    };
    let labels = &dossier.container.config.labels;
    let absent = labels
        .dependencies()
        .map(|it| it.0)
        .filter(|it| !inquest.called(it).any(|it| it.shares_project(dossier)));
    join_lines([
        join_words([format!("{}: {verdict}{listens}", heading(inquest, dossier))]),
        labelled("it", aside(inquest, dossier)),
        labelled("no container for what it depends on:", absent),
    ])
}

/// One line for each kind of look that was not possible.
fn unchecked(asked: &[&ContainerEvidence]) -> Vec<String> {
    let mut by_kind = BTreeMap::<&str, Vec<&ContainerEvidence>>::new();
    for dossier in asked {
        for kind in &dossier.unchecked {
            by_kind.entry(kind).or_default().push(dossier);
        }
    }
    let line = |(kind, dossiers): (&str, Vec<&ContainerEvidence>)| {
        let whose = if dossiers.len() > MAX_NAMES {
            plural(dossiers.len(), "container")
        } else {
            names(&dossiers)
        };
        join_words([format!("not checked in {whose}: {kind}")])
    };
    by_kind.into_iter().map(line).collect()
}
