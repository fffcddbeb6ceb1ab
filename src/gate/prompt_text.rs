//! Lays out the text of an approval prompt: the command, the totals, the location, and the preview.
//!
//! Some clients show a prompt on a screen that cannot scroll. So a long prompt also gets a shortened
//! form, which fits in [`MAX_PROMPT_ROWS`] rows and still names everything that cannot be undone.

use crate::base::{join_lines, text_if};
use crate::text::prompt_layout::{
    MAX_PROMPT_ROWS, Section, escape_for_prompt, fit, row_count, shorten_to_rows,
};

const SHORTENED_NOTICE: &str = "Shortened to fit: `dtool approve` in a terminal lists them all.";
const HIDDEN_CODE_WARNING: &str =
    "Warning: a masked part of the command holds shell syntax, and may run code.";
/// A longer command would push the totals down the screen.
const MAX_COMMAND_ROWS: usize = 3;
const MAX_LOCATION_ROWS: usize = 2;
/// The rows that are reserved for what cannot be undone. Any more of it runs past the screen's end.
const RESERVED_IRREVERSIBLE_ROWS: usize = 4;

/// What a prompt is made of. All of it must be masked already.
pub struct PromptParts<'a> {
    pub command: &'a str,
    /// Adds a warning that a masked part of the command may be code.
    pub hides_code: bool,
    /// Empty if the command has no losses.
    pub totals: &'a str,
    /// The host and the directory.
    pub location: &'a str,
    pub sections: &'a [Section],
    /// Follows the sections if those are shortened, and is never shortened itself.
    pub irreversible: &'a Section,
}

pub struct PromptText {
    /// Fits the screen, unless the names of what cannot be undone need more rows.
    pub preview: String,
    /// The sections of `preview` alone, for the agent, which knows its own command.
    pub details: String,
    /// The prompt with nothing left out.
    pub full: String,
}

impl PromptParts<'_> {
    pub fn lay_out(&self) -> PromptText {
        let command = format!("$ {}", escape_for_prompt(self.command));
        let location = escape_for_prompt(self.location);
        let warning = text_if(self.hides_code, HIDDEN_CODE_WARNING);
        let totals = join_lines([self.totals.into(), warning]);
        let details: String = self.sections.iter().map(Section::render_full).collect();
        let full = join_blocks(&[&command, &totals, &location, &details]);
        if row_count(&full) <= MAX_PROMPT_ROWS {
            return PromptText {
                preview: full.clone(),
                details,
                full,
            };
        }

        let short_location = shorten_to_rows(&location, MAX_LOCATION_ROWS);
        let header = join_blocks(&[&totals, &short_location, SHORTENED_NOTICE]);
        let has_irreversible = !self.irreversible.lines.is_empty();
        let irreversible = text_if(has_irreversible, self.irreversible.render_full());
        let reserved_rows =
            row_count(&header) + row_count(&irreversible).min(RESERVED_IRREVERSIBLE_ROWS);

        // Without losses, the command itself is what the user has to judge.
        let max_command_rows = if self.totals.is_empty() {
            MAX_PROMPT_ROWS
        } else {
            MAX_COMMAND_ROWS
        };
        let free_rows = MAX_PROMPT_ROWS.saturating_sub(reserved_rows);
        let (command, mut details) = fit(&command, max_command_rows, self.sections, free_rows);
        details += &irreversible;

        PromptText {
            preview: join_blocks(&[&command, &header, &details]),
            details,
            // A terminal shows the end of a long text, so the command and the totals are repeated there.
            full: join_blocks(&[&full, &shorten_to_rows(&command, MAX_COMMAND_ROWS), &totals]),
        }
    }
}

/// Joins the blocks that are not empty, with no blank lines between them.
fn join_blocks(blocks: &[&str]) -> String {
    join_lines(blocks.iter().map(|block| block.trim_end().into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::effect::{Loss, Operation, Recovery};
    use crate::gate::preview::{build_sections, describe_totals, irreversible_section};
    use crate::model::ObjectKind::*;
    use crate::model::{Labels, ObjectKind};

    fn loss(kind: ObjectKind, name: &str, project: Option<String>, size: i64) -> Loss {
        let operation = Operation::Remove { force: false };
        Loss {
            holds_data: kind == Volume,
            size: Some(size),
            project,
            ..Loss::new(kind, name, name, &Labels::default(), operation)
        }
    }

    fn lay_out(
        command: &str,
        losses: &[Loss],
        concerns: &[String],
        notes: &[String],
    ) -> PromptText {
        let parts = PromptParts {
            command,
            hides_code: command.len() % 2 == 1,
            totals: &describe_totals(losses),
            location: "On host local (unix:///var/run/docker.sock), in /srv/shop",
            sections: &build_sections(losses, concerns, notes, &[]),
            irreversible: &irreversible_section(losses),
        };
        parts.lay_out()
    }

    #[test]
    fn many_projects_are_grouped_with_the_largest_losses_first() {
        let of_project = |n: i64| {
            let name = |role| format!("app{n}_{role}");
            let project = || Some(format!("app{n}"));
            [
                loss(Volume, &name("data"), project(), n * 1_000_000),
                loss(Volume, &name("files"), project(), 0),
                loss(Network, &name("default"), project(), 0),
            ]
        };
        let losses: Vec<Loss> = (1..=20).flat_map(of_project).collect();
        let shown = lay_out("docker system prune --volumes ", &losses, &[], &[]).preview;
        let lines: Vec<&str> = shown.lines().collect();
        assert_eq!(
            lines[1],
            "In all it removes 20 networks, 40 volumes (210MB of data)"
        );
        assert_eq!(
            lines[5],
            "- 2 volumes (20MB; another project: app20): app20_data (20MB) and 1 more"
        );
        assert_eq!(
            lines[10..],
            [
                "- and 30 volumes (120MB of data); 30 of other projects",
                "Removes:",
                "- 1 network (another project: app1): app1_default (0B)",
                "- 1 network (another project: app10): app10_default (0B)",
                "- and 18 networks; 18 of other projects"
            ]
        );
    }

    #[test]
    fn a_shortened_preview_names_what_cannot_be_undone_and_cuts_no_row_in_two() {
        for images in [5, 90] {
            let backed_up = (0..27).map(|n| {
                let kind = [Volume, Container, Network][n % 3];
                let project = Some(format!("project{}", n % 5));
                let recovery = Some(Recovery::Full(7));
                Loss {
                    recovery,
                    ..loss(kind, &format!("object{n}"), project, 1234)
                }
            });
            let irreversible = (0..images).map(|n| Loss {
                recovery: Some(Recovery::NeverBackedUp("images are not backed up".into())),
                ..loss(Image, &format!("shop/api:{n}.0"), None, 5)
            });
            let losses: Vec<Loss> = backed_up.chain(irreversible).collect();
            let shown = lay_out("docker system prune -a", &losses, &[], &[]);
            for text in [&shown.preview, &shown.details] {
                assert!(!text.contains("left out"), "{text}");
                let is_named = |n| text.contains(&format!("shop/api:{n}.0"));
                assert!((0..images).all(is_named), "{text}");
            }
            assert_eq!(row_count(&shown.preview) <= MAX_PROMPT_ROWS, images == 5);
        }
    }

    #[test]
    fn a_long_command_with_no_losses_gets_the_screen() {
        let command = format!("docker exec db sh -c '{}; rm -r /data'", "ls; ".repeat(400));
        let shown = lay_out(&command, &[], &["sh can change data".into()], &[]);
        assert!(shown.preview.contains("; rm -r /data'\n") && shown.preview.len() > 800);
        assert!(shown.preview.contains("characters left out") && shown.full.contains(&command));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_preview_fits_and_the_full_text_names_everything(
            command in "[a-z 語]{1,400}",
            objects in prop::collection::vec((0..6_usize, "[a-z]{1,90}", prop::option::of("[a-c]{1,2}")), 0..60),
            concerns in prop::collection::vec("[a-z ]{1,300}", 0..5),
            notes in prop::collection::vec("[a-z ]{1,300}", 0..15),
        ) {
            let object = |(kind, name, project): &(usize, String, Option<String>)| {
                let kind = [Volume, Container, Network, Image, Service].get(*kind);
                let mut loss = loss(*kind.unwrap_or(&Container), name, project.clone(), 5);
                if kind.is_none() {
                    loss.operation = Operation::Signal("KILL".into());
                }
                loss
            };
            let losses: Vec<Loss> = objects.iter().map(object).collect();
            let PromptText { preview, full, .. } = lay_out(&command, &losses, &concerns, &notes);
            let has_all_sections = preview.matches(":\n").count() == 5;
            let max_rows = MAX_PROMPT_ROWS + 2 * usize::from(has_all_sections);
            prop_assert!(preview.starts_with("$ ") && row_count(&preview) <= max_rows, "{preview}");
            prop_assert!(preview == full || preview.contains(SHORTENED_NOTICE));
            let names = losses.iter().map(|loss| &loss.name);
            for part in names.chain(&concerns).chain(&notes) {
                prop_assert!(full.contains(part.trim_end()), "{part} in {full}");
            }
        }
    }
}
