//! The text that a human reads before answering. What cannot be got back comes first.

use std::collections::BTreeMap;

use super::{Act, Target};
use crate::command::ObjectKind;
use crate::render::units::size;
use crate::text::{cut, one_line};

/// Each name, label and path is escaped and cut, so that none can forge or push away another line.
/// `own` holds the compose projects that the user is working in, if any.
pub fn preview(
    targets: &[Target],
    concerns: &[String],
    remarks: &[String],
    own: &[String],
) -> String {
    let owner = |target: &Target| match target.project.as_deref() {
        Some(project) if own.iter().any(|name| name == project) => {
            format!("project {}", cut(project, 60))
        }
        Some(project) => format!("another project: {}", cut(project, 60)),
        None => String::new(),
    };
    let (mut lost, mut others, mut signalled) =
        (Vec::new(), BTreeMap::<_, Vec<&Target>>::new(), Vec::new());
    let mut by_loss: Vec<&Target> = targets.iter().collect();
    by_loss.sort_by_key(|target| {
        (
            target.kind != ObjectKind::Volume,
            std::cmp::Reverse(target.size),
        )
    });
    for target in by_loss {
        match &target.act {
            Act::Signal(signal) => signalled.push(format!(
                "{} to {}",
                cut(signal, 20),
                described(target, &owner(target))
            )),
            _ if target.holds_data => lost.push(format!(
                "{} {}",
                target.kind.noun(),
                described(target, &owner(target))
            )),
            _ => others
                .entry((target.kind, owner(target)))
                .or_default()
                .push(target),
        }
    }
    let others = others.into_iter().map(|((kind, owner), group)| match kind {
        ObjectKind::BuildCache => format!(
            "{} build cache record(s), {}",
            group.len(),
            size(group.iter().filter_map(|record| record.size).sum())
        ),
        _ => {
            let owner = if owner.is_empty() {
                owner
            } else {
                format!(" ({owner})")
            };
            let names: Vec<_> = group.iter().map(|target| described(target, "")).collect();
            format!(
                "{}{}{owner}: {}",
                kind.noun(),
                if group.len() > 1 { "s" } else { "" },
                names.join(", ")
            )
        }
    });
    let short = |lines: &[String]| lines.iter().map(|line| cut(line, 400)).collect();
    let sections: [(&str, Vec<String>); 5] = [
        ("Deletes data that cannot be got back", lost),
        ("Removes", others.collect()),
        ("Sends the signal", signalled),
        ("Asks because", short(concerns)),
        ("Note", short(remarks)),
    ];
    let section = |(heading, lines): (&str, Vec<String>)| {
        let lines: String = lines
            .iter()
            .map(|line| format!("- {}\n", one_line(line)))
            .collect();
        if lines.is_empty() {
            lines
        } else {
            format!("{heading}:\n{lines}")
        }
    };
    sections.into_iter().map(section).collect()
}

fn described(target: &Target, owner: &str) -> String {
    let facts = target.facts.iter().map(|fact| cut(fact, 300));
    let details: Vec<String> = target
        .size
        .map(size)
        .into_iter()
        .chain([owner.to_owned()])
        .chain(facts)
        .filter(|detail| !detail.is_empty())
        .collect();
    let name = cut(&target.name, 260);
    if details.is_empty() {
        name
    } else {
        format!("{name} ({})", details.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::model::Labels;
    use crate::plan::target::REMOVE;

    #[test]
    fn data_comes_first_and_a_label_cannot_forge_a_line() {
        let forged = Labels([(Labels::PROJECT.into(), "b\nNote:\x1b[2A".into())].into());
        let network = Target::new(ObjectKind::Network, "1", "net", &Labels::default(), REMOVE);
        let volume = Target {
            holds_data: true,
            size: Some(2_000_000),
            ..Target::new(ObjectKind::Volume, "v", "v", &forged, REMOVE)
        };
        assert_eq!(
            preview(&[network, volume], &[], &[], &["a".into()]),
            "Deletes data that cannot be got back:\n- volume v (2MB; another project: b\\nNote:\\u{1b}[2A)\nRemoves:\n- network: net\n"
        );
    }
}
