//! Groups similar losses, so that a long preview can show each group on one line.

use std::collections::BTreeMap;

use super::describe::{describe_loss, join_details, with_details};
use super::totals::{count_by_kind, describe_data_size};
use crate::base::{plural, text_if, truncate};
use crate::effect::{Loss, Recovery};
use crate::model::{ObjectKind, ProjectLocation};
use crate::text::prompt_layout::{Group, MAX_PROMPT_ROWS};

const MAX_PROJECT_NAME_BYTES: usize = 60;
const MAX_PROJECT_DIR_BYTES: usize = 300;

/// Objects of the same kind and the same project, which can be restored to the same extent.
pub struct LossGroup<'a> {
    pub kind: ObjectKind,
    pub owner: Owner,
    /// Such as `can be undone for 7 days`.
    pub recovery: String,
    pub members: Vec<&'a Loss>,
}

/// The project that an object belongs to.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    /// Such as `project shop`. Empty for an object that belongs to no project.
    pub description: String,
    is_other_project: bool,
}

impl Owner {
    fn of(loss: &Loss, current_projects: &[ProjectLocation]) -> Self {
        let Some(project) = loss.project.as_deref() else {
            return Self::default();
        };
        let name = truncate(project, MAX_PROJECT_NAME_BYTES);
        let other_project = |description| Self {
            description,
            is_other_project: true,
        };

        let candidates = current_projects.iter();
        let mut same_name = candidates
            .filter(|current| current.name == project)
            .peekable();
        if same_name.peek().is_none() {
            return other_project(format!("another project: {name}"));
        }
        if let Some(dir) = &loss.project_dir
            && same_name.all(|current| current.dir != *dir)
        {
            let dir = truncate(&dir.to_string_lossy(), MAX_PROJECT_DIR_BYTES);
            return other_project(format!("another project: {name} in {dir}"));
        }
        Self {
            description: format!("project {name}"),
            is_other_project: false,
        }
    }
}

/// Describes a loss outside any group, and so with its own recovery and project.
pub fn describe_in_full(loss: &Loss, current_projects: &[ProjectLocation]) -> String {
    let owner = Owner::of(loss, current_projects);
    describe_loss(loss, &[&describe_recovery(loss), &owner.description])
}

fn describe_recovery(loss: &Loss) -> String {
    let recovery = loss.recovery.as_ref();
    recovery.map(Recovery::to_string).unwrap_or_default()
}

/// Returns the groups, sorted by kind and project. Their members stay in the order of `losses`.
pub fn group_losses<'a>(
    losses: &[&'a Loss],
    current_projects: &[ProjectLocation],
) -> Vec<LossGroup<'a>> {
    let mut members_by_key = BTreeMap::<_, Vec<&Loss>>::new();
    for loss in losses {
        let owner = Owner::of(loss, current_projects);
        let key = (loss.kind, owner, describe_recovery(loss));
        members_by_key.entry(key).or_default().push(loss);
    }
    members_by_key
        .into_iter()
        .map(|((kind, owner, recovery), members)| LossGroup {
            kind,
            owner,
            recovery,
            members,
        })
        .collect()
}

/// Returns the short form of a section that lists these groups.
pub fn short_form(groups: &[LossGroup<'_>]) -> Vec<Group> {
    let mut lines = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let mut line = group.to_line();
        // No screen has a row for a later group, so its count would never be shown.
        if index <= MAX_PROMPT_ROWS {
            line.remainder_summaries = count_remaining(groups.get(index..).unwrap_or_default());
        }
        lines.push(line);
    }
    lines
}

impl LossGroup<'_> {
    fn to_line(&self) -> Group {
        let data_size = describe_data_size(&self.members).unwrap_or_default();
        let details = join_details(&[&data_size, &self.recovery, &self.owner.description]);
        let mut line = Group {
            heading: with_details(plural(self.members.len(), self.kind), &details),
            ..Group::default()
        };

        // The name of a cache record means nothing to the user.
        if self.kind != ObjectKind::BuildCache {
            for loss in &self.members {
                let data_size = describe_data_size(&[loss]).unwrap_or_default();
                line.details.push(describe_loss(loss, &[]));
                line.names.push(with_details(loss.name.clone(), &data_size));
            }
        }
        line
    }
}

/// Counts the groups that get no line of their own. Returns several wordings, the longest first.
fn count_remaining(groups: &[LossGroup<'_>]) -> Vec<String> {
    let mut losses: Vec<&Loss> = Vec::new();
    let mut other_count = 0;
    for group in groups {
        losses.extend(&group.members);
        if group.owner.is_other_project {
            other_count += group.members.len();
        }
    }

    let objects = plural(losses.len(), "object");
    let reversibility = describe_reversibility(&losses);
    let of_other_projects = text_if(other_count > 0, format!("{other_count} of other projects"));
    vec![
        join_details(&[&count_by_kind(&losses), &reversibility, &of_other_projects]),
        join_details(&[&objects, &reversibility, &of_other_projects]),
        objects,
    ]
}

/// Says how many of the losses cannot be undone, or else that they can be.
fn describe_reversibility(losses: &[&Loss]) -> String {
    let count = losses.iter().filter(|loss| loss.is_irreversible()).count();
    if count > 0 {
        return format!("{count} irreversible");
    }
    let has_backup = losses.iter().any(|loss| loss.is_backed_up());
    text_if(has_backup, "can be undone")
}
