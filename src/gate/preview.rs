//! What a human reads before answering. What cannot be got back comes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use crate::base::units::size;
use crate::base::{labelled, one_line, plural, text_if, truncate};
use crate::effect::{Access, AssetKind, Effect, Loss, Operation, Plan, Recovery};
use crate::model::{ObjectKind, ProjectLocation};
use crate::text::sheet::{Group, ROWS, Section};

/// The room for the names of what cannot be undone, so that a huge prune still fits an answer.
const IRREVERSIBLE_BYTES: usize = 4000;
/// How many losses a one-line reason names.
const REASON_EXAMPLES: usize = 3;
const REASON_BYTES: usize = 300;

/// Objects of one kind and one owner, with the same way back.
struct Alike<'a> {
    kind: ObjectKind,
    owner: Owner,
    recovery: String,
    members: Vec<&'a Loss>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    /// Empty for an object of no project.
    text: String,
    is_foreign: bool,
}

/// The sections that have anything to say.
/// `own` holds the compose projects that the user is working in, if any.
pub fn preview(
    losses: &[Loss],
    concerns: &[String],
    remarks: &[String],
    own: &[ProjectLocation],
) -> Vec<Section> {
    let (mut lost, mut untagged, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for loss in destroyed(losses) {
        match loss {
            _ if loss.holds_data => lost.push(loss),
            _ if loss.only_untags(losses) => untagged.push(loss.name.clone()),
            _ => others.push(loss),
        }
    }
    lost.sort_by_key(|loss| {
        (
            !loss.is_irreversible(),
            !loss.is_volume(),
            Reverse(loss.size),
        )
    });
    let mut lost_alike = alike(&lost, own);
    lost_alike.sort_by_key(|it| {
        let is_final = it.members.iter().any(|loss| loss.is_irreversible());
        (
            !is_final,
            it.kind != ObjectKind::Volume,
            Reverse(bytes(&it.members)),
        )
    });
    let detailed = |loss: &Loss| described(loss, &[&recovery(loss), &owner(loss, own).text]);
    let data = Section {
        heading: "Deletes data",
        is_vital: true,
        lines: Vec::from_iter(
            (lost.iter()).map(|loss| format!("{} {}", loss.kind, detailed(loss))),
        ),
        groups: groups(&lost_alike),
    };
    let mut sections = vec![
        data,
        removals(&alike(&others, own), untagged),
        signals(losses, detailed),
        sentences("Asks because", "reason", true, concerns),
        sentences("Note", "note", false, remarks),
    ];
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// One sentence on how much goes, or nothing.
pub fn tally(losses: &[Loss]) -> String {
    let gone: Vec<&Loss> = destroyed(losses).collect();
    let signals = losses
        .iter()
        .filter(|it| matches!(it.operation, Operation::Signal(_)));
    let mut acts = Vec::new();
    acts.extend((!gone.is_empty()).then(|| format!("removes {}", counted(&gone))));
    if let count @ 1.. = signals.count() {
        acts.push(format!("sends {}", plural(count, "signal")));
    }
    text_if(
        !acts.is_empty(),
        format!("In all it {}", acts.join(" and ")),
    )
}

/// Why a question is asked, in one line: its first losses, or else its first concern, which is masked already.
pub fn reason(losses: &[Loss], concerns: &[String], mask: impl Fn(&str) -> String) -> String {
    let mut worst_first = Vec::from_iter(losses);
    worst_first.sort_by_key(|loss| (!loss.holds_data, !loss.is_irreversible()));
    let act = |loss: &&Loss| match &loss.operation {
        Operation::Signal(signal) => format!("sends {signal} to {}", loss.name),
        _ => format!("removes {}", loss.title()),
    };
    let acts = Vec::from_iter(worst_first.iter().take(REASON_EXAMPLES).map(act));
    let text = match losses.len() - acts.len() {
        _ if acts.is_empty() => concerns.first().cloned().unwrap_or_default(),
        0 => format!("it {}", mask(&acts.join(", "))),
        more => format!("it {} and {more} more", mask(&acts.join(", "))),
    };
    truncate(&one_line(&text), REASON_BYTES)
}

/// Names what no undo brings back, for a preview that only counts the rest. What holds data comes first.
pub fn irreversible(losses: &[Loss]) -> Section {
    let mut by_kind = BTreeMap::<_, Vec<&Loss>>::new();
    for loss in destroyed(losses) {
        if loss.is_irreversible() && !loss.only_untags(losses) {
            let rank = (!loss.is_volume(), loss.kind);
            by_kind.entry(rank).or_default().push(loss);
        }
    }
    let mut room = IRREVERSIBLE_BYTES;
    let mut lines = Vec::new();
    for ((_, kind), mut members) in by_kind {
        members.sort_by_key(|loss| (!loss.holds_data, Reverse(loss.size)));
        let mut names = Vec::new();
        // Cache records have no names that a human knows.
        for loss in members.iter().filter(|_| kind != ObjectKind::BuildCache) {
            let name = bracketed(loss.name.clone(), &lost_parts(loss));
            let Some(left) = room.checked_sub(name.len() + ", ".len()) else {
                break;
            };
            room = left;
            names.push(name);
        }
        let count = plural(members.iter().map(|loss| loss.count()).sum(), kind);
        lines.push(match members.len() - names.len() {
            _ if names.is_empty() => count,
            0 => format!("{count}: {}", names.join(", ")),
            more => format!("{count}: {} and {more} more", names.join(", ")),
        });
    }
    Section {
        heading: "Cannot be undone",
        lines,
        ..Section::default()
    }
}

/// The data that the copy of a kept object lacks.
fn lost_parts(loss: &Loss) -> String {
    let omissions = loss.recovery.iter().flat_map(Recovery::omissions);
    listed(
        omissions
            .filter(|part| part.is_data())
            .map(ToString::to_string),
    )
}

/// What a step could harm besides its losses, and whether there is a way back.
pub fn outlook(plan: &Plan) -> Vec<String> {
    let overwrites_file = plan.effects().any(|effect| {
        matches!(effect, Effect::Escapes { escape: reach, .. } if reach.access() == Access::Overwrite)
    });
    let handles_files = plan
        .effects()
        .any(|effect| matches!(effect, Effect::AccessesFiles(_)));
    // A folder that a service merely gets as it starts is not worth a line.
    let shows_folders = overwrites_file || handles_files || plan.program().is_some();
    let mut by_recovery = BTreeMap::<&Recovery, Vec<String>>::new();
    for effect in plan.effects() {
        // What ought to be kept and cannot is a reason to ask.
        if let Effect::PutsAtRisk(stake, recovery) = effect
            && !matches!(recovery, Recovery::CannotBackUp(_))
            && stake.object_remains
            && (stake.asset.kind != AssetKind::Folder || shows_folders)
        {
            by_recovery
                .entry(recovery)
                .or_default()
                .push(stake.asset.title());
        }
    }
    let line = |(recovery, titles): (_, Vec<String>)| format!("{} ({recovery})", titles.join(", "));
    let mut lines = Vec::from_iter(
        by_recovery
            .into_iter()
            .map(|it| format!("at risk: {}", line(it))),
    );
    let is_saved = plan
        .effects()
        .any(|effect| matches!(effect, Effect::SavesOutput));
    let is_kept = plan
        .parts()
        .backed_up_risks()
        .any(|stake| stake.asset.kind == AssetKind::Folder);
    if overwrites_file && (is_saved || !is_kept) {
        lines.push("cannot be undone: the file that it overwrites is not backed up".into());
    }
    lines
}

fn recovery(loss: &Loss) -> String {
    loss.recovery
        .as_ref()
        .map(Recovery::to_string)
        .unwrap_or_default()
}

fn removals(alike: &[Alike<'_>], untagged: Vec<String>) -> Section {
    let line = |alike: &Alike<'_>| {
        let (kind, members) = (&alike.kind, &alike.members);
        let aside = listed([&alike.recovery, &alike.owner.text]);
        if *kind == ObjectKind::BuildCache {
            let (count, size) = (members.len(), size(bytes(members)));
            return bracketed(format!("{count} build cache record(s), {size}"), &aside);
        }
        let names: Vec<_> = members.iter().map(|it| described(it, &[])).collect();
        let noun = format!("{}{}", kind, text_if(members.len() > 1, "s"));
        format!("{}: {}", bracketed(noun, &aside), names.join(", "))
    };
    let mut section = Section {
        heading: "Removes",
        is_vital: false,
        lines: alike.iter().map(line).collect(),
        groups: groups(alike),
    };
    if !untagged.is_empty() {
        let (head, count) = (
            "names whose images stay under another",
            plural(untagged.len(), "name"),
        );
        section
            .lines
            .push(format!("{head}: {}", untagged.join(", ")));
        for wording in section
            .groups
            .iter_mut()
            .flat_map(|group| &mut group.from_here)
        {
            *wording += &format!("; {count}");
        }
        section.groups.push(Group {
            head: head.into(),
            described: untagged.clone(),
            names: untagged,
            from_here: vec![format!("{count} of images that stay")],
        });
    }
    section
}

fn signals(losses: &[Loss], detailed: impl Fn(&Loss) -> String) -> Section {
    let mut by_signal = BTreeMap::<String, Vec<&Loss>>::new();
    let mut lines = Vec::new();
    for loss in losses {
        if let Operation::Signal(signal) = &loss.operation {
            lines.push(format!("{} to {}", truncate(signal, 20), detailed(loss)));
            by_signal
                .entry(truncate(signal, 20))
                .or_default()
                .push(loss);
        }
    }
    let mut left = lines.len();
    let group = |(signal, members): (String, Vec<&Loss>)| {
        let from_here = vec![plural(left, "signal")];
        left -= members.len();
        Group {
            head: format!("{signal} to {}", plural(members.len(), "container")),
            described: members.iter().map(|it| detailed(it)).collect(),
            names: members.iter().map(|it| it.name.clone()).collect(),
            from_here,
        }
    };
    Section {
        heading: "Sends the signal",
        is_vital: true,
        groups: by_signal.into_iter().map(group).collect(),
        lines,
    }
}

fn sentences(heading: &'static str, noun: &str, is_vital: bool, texts: &[String]) -> Section {
    let mut seen = HashSet::new();
    let lines = Vec::from_iter(texts.iter().filter(|text| seen.insert(*text)).cloned());
    let group = |(index, line): (usize, &String)| Group {
        head: line.clone(),
        from_here: vec![plural(lines.len() - index, noun)],
        ..Group::default()
    };
    Section {
        heading,
        is_vital,
        groups: lines.iter().enumerate().map(group).collect(),
        lines,
    }
}

fn bytes(losses: &[&Loss]) -> i64 {
    let sizes = losses.iter().filter_map(|loss| loss.size);
    sizes.fold(0, i64::saturating_add)
}

/// The size of the data among them, if any. It never passes off what was not measured as nothing.
fn data(losses: &[&Loss]) -> Option<String> {
    let holders = Vec::from_iter(losses.iter().copied().filter(|it| it.holds_data));
    let unmeasured = holders.iter().filter(|it| it.size.is_none()).count();
    match unmeasured {
        _ if holders.is_empty() => None,
        0 => Some(size(bytes(&holders))),
        _ if unmeasured == holders.len() => Some("an unknown amount".into()),
        _ => Some(format!("at least {}", size(bytes(&holders)))),
    }
}

/// Such as `2 containers, 1 volume (3MB of data)`.
fn counted(losses: &[&Loss]) -> String {
    let mut counts = BTreeMap::<ObjectKind, usize>::new();
    for loss in losses {
        *counts.entry(loss.kind).or_default() += loss.count();
    }
    let counts = counts.iter().map(|(kind, count)| plural(*count, kind));
    let data = data(losses).map(|amount| format!("{amount} of data"));
    bracketed(Vec::from_iter(counts).join(", "), &data.unwrap_or_default())
}

/// Each object once, though several steps of a line may take it.
fn destroyed(losses: &[Loss]) -> impl Iterator<Item = &Loss> {
    let mut seen = HashSet::new();
    losses.iter().filter(move |loss| {
        !matches!(loss.operation, Operation::Signal(_)) && seen.insert((&loss.id, &loss.name))
    })
}

fn owner(loss: &Loss, own: &[ProjectLocation]) -> Owner {
    let Some(project) = loss.project.as_deref() else {
        return Owner::default();
    };
    let mut namesakes = own.iter().filter(|home| home.name == project).peekable();
    let name = truncate(project, 60);
    let (text, is_foreign) = match &loss.project_dir {
        _ if namesakes.peek().is_none() => (format!("another project: {name}"), true),
        Some(folder) if namesakes.all(|home| home.dir != *folder) => {
            let folder = truncate(&folder.to_string_lossy(), 300);
            (format!("another project: {name} in {folder}"), true)
        }
        _ => (format!("project {name}"), false),
    };
    Owner { text, is_foreign }
}

fn alike<'a>(losses: &[&'a Loss], own: &[ProjectLocation]) -> Vec<Alike<'a>> {
    let mut groups = BTreeMap::<_, Vec<&Loss>>::new();
    for loss in losses {
        let key = (loss.kind, owner(loss, own), recovery(loss));
        groups.entry(key).or_default().push(loss);
    }
    let group = |((kind, owner, recovery), members)| Alike {
        kind,
        owner,
        recovery,
        members,
    };
    groups.into_iter().map(group).collect()
}

fn groups(all: &[Alike<'_>]) -> Vec<Group> {
    let from_here = |index: usize| {
        let rest = all.iter().skip(index);
        let foreign = rest.clone().filter(|it| it.owner.is_foreign);
        let members = Vec::from_iter(rest.flat_map(|it| it.members.iter().copied()));
        let foreign: usize = foreign.map(|it| it.members.len()).sum();
        let foreign = text_if(foreign > 0, format!("{foreign} of other projects"));
        let objects = plural(members.len(), "object");
        vec![
            listed([&counted(&members), &finality(&members), &foreign]),
            listed([&objects, &finality(&members), &foreign]),
            objects,
        ]
    };
    let group = |(index, alike): (usize, &Alike<'_>)| {
        let (kind, owner, members) = (&alike.kind, &alike.owner.text, &alike.members);
        let details = listed([&data(members).unwrap_or_default(), &alike.recovery, owner]);
        let named = members.iter().filter(|_| *kind != ObjectKind::BuildCache);
        let brief = |it: &&Loss| bracketed(it.name.clone(), &data(&[it]).unwrap_or_default());
        Group {
            head: bracketed(plural(members.len(), kind), &details),
            described: named.clone().map(|it| described(it, &[])).collect(),
            names: named.map(brief).collect(),
            // No screen has a row for a later one.
            from_here: match index {
                ..=ROWS => from_here(index),
                _ => Vec::new(),
            },
        }
    };
    all.iter().enumerate().map(group).collect()
}

/// How many of them cannot be taken back, for a line that only counts them.
fn finality(losses: &[&Loss]) -> String {
    match losses.iter().filter(|loss| loss.is_irreversible()).count() {
        0 => text_if(
            losses.iter().any(|loss| loss.is_backed_up()),
            "can be undone",
        ),
        count => format!("{count} irreversible"),
    }
}

fn listed(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts = parts.into_iter().map(|it| it.as_ref().to_owned());
    Vec::from_iter(parts.filter(|it| !it.is_empty())).join("; ")
}

fn described(loss: &Loss, asides: &[&str]) -> String {
    let users = labelled("in use by", &loss.users);
    let facts = [&users].into_iter().chain(&loss.notes);
    let size = loss.size.map(size).into_iter();
    let asides = size.chain(asides.iter().map(|it| it.to_string()));
    let details = listed(asides.chain(facts.map(|fact| truncate(fact, 300))));
    // An image may have many names, and each one goes.
    let names: Vec<String> = loss.name.split(' ').map(|it| truncate(it, 400)).collect();
    bracketed(names.join(" "), &details)
}

fn bracketed(text: String, aside: &str) -> String {
    if aside.is_empty() {
        text
    } else {
        format!("{text} ({aside})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effect::REMOVE;
    use crate::model::Labels;

    #[test]
    fn data_comes_first_and_a_label_cannot_forge_a_line() {
        let forged = Labels([(Labels::PROJECT.into(), "b\nNote:\x1b[2A".into())].into());
        let network = Loss::new(ObjectKind::Network, "1", "net", &Labels::default(), REMOVE);
        let volume = Loss {
            holds_data: true,
            size: Some(2_000_000),
            ..Loss::new(ObjectKind::Volume, "v", "v", &forged, REMOVE)
        };
        let sections = preview(&[network, volume], &[], &[], &[]);
        assert_eq!(
            String::from_iter(sections.iter().map(Section::whole)),
            "Deletes data:\n- volume v (2MB; another project: b\\nNote:\\u{1b}[2A)\nRemoves:\n- network: net\n"
        );
    }

    #[test]
    fn data_that_was_not_measured_does_not_count_as_none() {
        let volume = |name, size| Loss {
            holds_data: true,
            size,
            ..Loss::new(ObjectKind::Volume, name, name, &Labels::default(), REMOVE)
        };
        let volumes = [volume("a", None), volume("b", Some(2000))];
        assert_eq!(
            tally(&volumes),
            "In all it removes 2 volumes (at least 2kB of data)"
        );
        assert_eq!(
            tally(&volumes[..1]),
            "In all it removes 1 volume (an unknown amount of data)"
        );
    }
}
