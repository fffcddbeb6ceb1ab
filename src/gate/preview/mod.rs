//! The preview: the lists that the user reads before approving a command line.
//!
//! This module turns losses, concerns and notes into [`Section`]s, with whatever cannot be undone
//! first. Each section has a long form, with every object in full, and a short form, in which similar
//! objects share a line. [`super::prompt_text`] fits the sections on the screen.

mod describe;
mod grouping;
mod irreversible;
mod risks;
mod totals;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use describe::{describe_loss, join_details, with_details};
use grouping::{LossGroup, describe_in_full, group_losses, short_form};
pub use irreversible::irreversible_section;
pub use risks::describe_risks;
pub use totals::{describe_totals, one_line_reason};
use totals::{distinct_removals, total_bytes};

use crate::base::units::format_size;
use crate::base::{plural, text_if, truncate};
use crate::effect::{Loss, Operation};
use crate::model::{ObjectKind, ProjectLocation};
use crate::text::prompt_layout::{Group, Section};

const MAX_SIGNAL_NAME_BYTES: usize = 20;

/// Returns the preview's sections, without those that would be empty.
///
/// An object of a project that is not among `current_projects` is marked as another project's.
pub fn build_sections(
    losses: &[Loss],
    concerns: &[String],
    notes: &[String],
    current_projects: &[ProjectLocation],
) -> Vec<Section> {
    let mut with_data = Vec::new();
    let mut without_data = Vec::new();
    let mut removed_tags = Vec::new();
    for loss in distinct_removals(losses) {
        if loss.holds_data {
            with_data.push(loss);
        } else if loss.only_untags(losses) {
            removed_tags.push(loss.name.clone());
        } else {
            without_data.push(loss);
        }
    }

    let mut sections = vec![
        data_section(with_data, current_projects),
        removal_section(&without_data, removed_tags, current_projects),
        signal_section(losses, current_projects),
        Section {
            has_priority: true,
            ..text_section("Asks because", "reason", concerns)
        },
        text_section("Note", "note", notes),
    ];
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// Lists the objects that hold data: first what cannot be undone, then volumes, then by size.
fn data_section(mut losses: Vec<&Loss>, current_projects: &[ProjectLocation]) -> Section {
    losses.sort_by_key(|loss| {
        (
            !loss.is_irreversible(),
            !loss.is_volume(),
            Reverse(loss.size),
        )
    });
    let lines = losses
        .iter()
        .map(|loss| format!("{} {}", loss.kind, describe_in_full(loss, current_projects)))
        .collect();

    let mut groups = group_losses(&losses, current_projects);
    groups.sort_by_key(|group| {
        let is_irreversible = group.members.iter().any(|loss| loss.is_irreversible());
        let is_volume = group.kind == ObjectKind::Volume;
        (
            !is_irreversible,
            !is_volume,
            Reverse(total_bytes(&group.members)),
        )
    });

    Section {
        heading: "Deletes data",
        has_priority: true,
        lines,
        groups: short_form(&groups),
    }
}

/// Lists the objects that hold no data, followed by the tags whose images remain.
fn removal_section(
    losses: &[&Loss],
    removed_tags: Vec<String>,
    current_projects: &[ProjectLocation],
) -> Section {
    let groups = group_losses(losses, current_projects);
    let mut section = Section {
        heading: "Removes",
        has_priority: false,
        lines: groups.iter().map(removal_line).collect(),
        groups: short_form(&groups),
    };
    if !removed_tags.is_empty() {
        add_removed_tags(&mut section, removed_tags);
    }
    section
}

fn removal_line(group: &LossGroup<'_>) -> String {
    let details = join_details(&[&group.recovery, &group.owner.description]);
    let count = group.members.len();
    if group.kind == ObjectKind::BuildCache {
        let size = format_size(total_bytes(&group.members));
        return with_details(format!("{count} build cache record(s), {size}"), &details);
    }

    let members = group.members.iter();
    let names: Vec<String> = members.map(|loss| describe_loss(loss, &[])).collect();
    let noun = format!("{}{}", group.kind, text_if(count > 1, "s"));
    format!("{}: {}", with_details(noun, &details), names.join(", "))
}

fn add_removed_tags(section: &mut Section, tags: Vec<String>) {
    let head = "names whose images stay under another";
    let count = plural(tags.len(), "name");
    section.lines.push(format!("{head}: {}", tags.join(", ")));

    // The tags are the last group, so each count of the remaining groups includes them.
    for group in &mut section.groups {
        for wording in &mut group.remainder_summaries {
            *wording += &format!("; {count}");
        }
    }
    section.groups.push(Group {
        heading: head.into(),
        details: tags.clone(),
        names: tags,
        remainder_summaries: vec![format!("{count} of images that stay")],
    });
}

/// Lists the containers that get a signal. The short form has one line for each signal name.
fn signal_section(losses: &[Loss], current_projects: &[ProjectLocation]) -> Section {
    let describe = |loss: &Loss| describe_in_full(loss, current_projects);
    let mut lines = Vec::new();
    let mut by_signal = BTreeMap::<String, Vec<&Loss>>::new();
    for loss in losses {
        if let Operation::Signal(signal) = &loss.operation {
            let signal = truncate(signal, MAX_SIGNAL_NAME_BYTES);
            lines.push(format!("{signal} to {}", describe(loss)));
            by_signal.entry(signal).or_default().push(loss);
        }
    }

    let mut groups = Vec::new();
    let mut remaining = lines.len();
    for (signal, members) in by_signal {
        groups.push(Group {
            heading: format!("{signal} to {}", plural(members.len(), "container")),
            details: members.iter().map(|loss| describe(loss)).collect(),
            names: members.iter().map(|loss| loss.name.clone()).collect(),
            remainder_summaries: vec![plural(remaining, "signal")],
        });
        remaining -= members.len();
    }

    Section {
        heading: "Sends the signal",
        has_priority: true,
        lines,
        groups,
    }
}

/// Lists each distinct text on a line of its own. Lines that do not fit are counted as `noun`s.
fn text_section(heading: &'static str, noun: &str, texts: &[String]) -> Section {
    let mut seen = HashSet::new();
    let distinct = texts.iter().filter(|text| seen.insert(*text));
    let lines: Vec<String> = distinct.cloned().collect();

    let mut groups = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        groups.push(Group {
            heading: line.clone(),
            remainder_summaries: vec![plural(lines.len() - index, noun)],
            ..Group::default()
        });
    }

    Section {
        heading,
        has_priority: false,
        lines,
        groups,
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
        let sections = build_sections(&[network, volume], &[], &[], &[]);
        assert_eq!(
            sections
                .iter()
                .map(Section::render_full)
                .collect::<String>(),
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
            describe_totals(&volumes),
            "In all it removes 2 volumes (at least 2kB of data)"
        );
        assert_eq!(
            describe_totals(&volumes[..1]),
            "In all it removes 1 volume (an unknown amount of data)"
        );
    }
}
