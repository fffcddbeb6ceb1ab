//! Prints what a removal has done.

use std::collections::BTreeMap;

use super::delete::{Outcome, Results};
use crate::base::units::format_size;
use crate::base::{join_lines, join_words, labelled, text_if};
use crate::effect::Loss;
use crate::model::ObjectKind;
use crate::output::Output;
use crate::syntax::{RemoveVerb, VerbKind};
use crate::verbs::CommandContext;

/// The sections of docker's own report of a prune, in its order.
const PRUNE_SECTIONS: [(ObjectKind, &str); 5] = [
    (ObjectKind::Container, "Containers"),
    (ObjectKind::Network, "Networks"),
    (ObjectKind::Volume, "Volumes"),
    (ObjectKind::Image, "Images"),
    (ObjectKind::BuildCache, "build cache objects"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum ReportStyle {
    Terse,
    /// What the real docker would print, for a script that reads it.
    Docker,
}

pub struct Report<'a> {
    pub verb: RemoveVerb,
    pub style: ReportStyle,
    /// The command matched no object, and named none that is missing.
    pub had_nothing_to_do: bool,
    pub results: Results,
    /// The objects that were left alone, since the user had not been shown them.
    pub skipped: &'a [Loss],
    pub notes: &'a [String],
}

impl Report<'_> {
    /// Prints the report, and returns the step's exit status.
    pub fn print(&self, ctx: &CommandContext<'_>, out: &mut Output) -> i32 {
        let is_prune = ctx.command.verb.kind == VerbKind::Prunes;
        out.print(self.main_text(ctx, is_prune));

        let mut errors: Vec<String> = self.outcomes().filter_map(error_message).collect();
        errors.extend(self.results.cache_error.clone());
        for error in &errors {
            out.print_error(error);
        }

        let skipped = self
            .skipped
            .iter()
            .filter(|loss| loss.kind != ObjectKind::BuildCache);
        let skipped = labelled(
            "skipped, as the user was not shown them; run it again to ask:",
            skipped.map(Loss::title),
        );
        out.note(&skipped);
        if !ctx.mode.is_piped {
            for note in self.notes {
                out.print(join_words([note]));
            }
        }

        // A prune names no objects, so it has not failed if it leaves some.
        let is_incomplete = !skipped.is_empty() && !is_prune;
        i32::from(!errors.is_empty() || is_incomplete)
    }

    fn main_text(&self, ctx: &CommandContext<'_>, is_prune: bool) -> String {
        let says_nothing_to_do = self.had_nothing_to_do && !ctx.mode.is_piped;
        let is_kill = matches!(self.verb, RemoveVerb::Kill | RemoveVerb::ComposeKill);
        match self.style {
            _ if says_nothing_to_do && is_kill => "nothing to kill".into(),
            ReportStyle::Docker if is_prune => self.docker_prune_text(ctx),
            ReportStyle::Docker => String::new(),
            ReportStyle::Terse if says_nothing_to_do => "nothing to remove".into(),
            ReportStyle::Terse if ctx.mode.is_piped => {
                join_lines(self.successes().map(|loss| join_words([&loss.name])))
            }
            ReportStyle::Terse if is_prune => join_lines([self.summary(), self.space_summary(ctx)]),
            ReportStyle::Terse => self.summary(),
        }
    }

    fn outcomes(&self) -> impl Iterator<Item = &(Loss, Outcome)> {
        self.results.outcomes.iter()
    }

    fn successes(&self) -> impl Iterator<Item = &Loss> {
        self.outcomes()
            .filter(|(_, outcome)| !outcome.is_error())
            .map(|(loss, _)| loss)
    }

    /// Returns a line for each object that remains, and then one for each outcome and kind, such as
    /// `removed volume a b (2MB)`.
    fn summary(&self) -> String {
        let mut lines = Vec::new();
        let mut groups: BTreeMap<(&str, ObjectKind), Group<'_>> = BTreeMap::new();
        for (loss, outcome) in self.outcomes() {
            let label = match outcome {
                Outcome::Removed => "removed",
                Outcome::Untagged => "untagged",
                Outcome::AlreadyGone => "already gone:",
                Outcome::Remains(state) => {
                    lines.push(join_words([&loss.name, state]));
                    continue;
                }
                Outcome::Failed(_) | Outcome::Unknown(_) => continue,
            };
            let group = groups.entry((label, loss.kind)).or_default();
            group.names.push(&loss.name);
            if matches!(outcome, Outcome::Removed) {
                group.freed_bytes += loss.size.unwrap_or(0);
            }
        }

        let has_errors = self.outcomes().any(|(_, outcome)| outcome.is_error());
        for ((label, kind), group) in groups {
            let names = if kind == ObjectKind::BuildCache {
                format!("x{}", group.names.len())
            } else {
                join_words(group.names)
            };
            // An image that stays keeps the layers that it shares with those that were removed.
            let is_size_reliable = kind != ObjectKind::Image || !has_errors;
            let freed = text_if(
                is_size_reliable && group.freed_bytes > 0,
                format!("({})", format_size(group.freed_bytes)),
            );
            lines.push(join_words([label, &kind.to_string(), &names, &freed]));
        }
        join_lines(lines)
    }

    /// A prune is run for the space, so it says how much of that the backups still take.
    fn space_summary(&self, ctx: &CommandContext<'_>) -> String {
        if ctx.state.backup.backup().is_none() {
            return String::new();
        }
        let trash_size = format_size(ctx.state.backup.trash.size().cast_signed());
        let lacks_size = |(loss, _): &(Loss, Outcome)| {
            loss.size.is_none() && matches!(loss.kind, ObjectKind::Image | ObjectKind::Volume)
        };
        if self.outcomes().any(lacks_size) {
            format!("the trash holds {trash_size}")
        } else {
            let freed = format_size(self.freed_bytes(ctx));
            format!("freed {freed}; the trash holds {trash_size}")
        }
    }

    fn docker_prune_text(&self, ctx: &CommandContext<'_>) -> String {
        let mut text = String::new();
        for (kind, heading) in PRUNE_SECTIONS {
            let removed = self.successes().filter(|loss| loss.kind == kind);
            let rows = join_lines(removed.map(|loss| match kind {
                ObjectKind::Network => loss.name.clone(),
                ObjectKind::Image => format!("deleted: {}", loss.id),
                _ => loss.id.clone(),
            }));
            if !rows.is_empty() {
                text += &format!("Deleted {heading}:\n{rows}\n\n");
            }
        }
        format!(
            "{text}Total reclaimed space: {}",
            format_size(self.freed_bytes(ctx))
        )
    }

    /// Returns the size of what was removed, less the size of its backup.
    fn freed_bytes(&self, ctx: &CommandContext<'_>) -> i64 {
        let removed_bytes = self
            .outcomes()
            .filter(|(_, outcome)| matches!(outcome, Outcome::Removed))
            .filter_map(|(loss, _)| loss.size)
            .fold(0, i64::saturating_add);
        removed_bytes.saturating_sub_unsigned(ctx.state.backup.bytes_written())
    }
}

/// The objects of one kind that had the same outcome.
#[derive(Default)]
struct Group<'a> {
    names: Vec<&'a str>,
    freed_bytes: i64,
}

impl Outcome {
    fn is_error(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unknown(_))
    }
}

fn error_message((loss, outcome): &(Loss, Outcome)) -> Option<String> {
    match outcome {
        Outcome::Failed(cause) => Some(join_words([&loss.title(), "kept:", cause])),
        Outcome::Unknown(cause) => Some(join_words([&format!("{}:", loss.title()), cause])),
        _ => None,
    }
}
