//! The text of a question: the command, the totals and the place, and then the details.

use crate::base::{join_lines, text_if};
use crate::text::sheet::{ROWS, Section, fit, inert, rows, shortened};

const SHORTENED: &str = "Shortened to fit: `dtool approve` in a terminal lists them all.";
const HIDES_CODE: &str =
    "Warning: a masked part of the command holds shell syntax, and may run code.";
/// Past this, a command would push the totals down.
const COMMAND_ROWS: usize = 3;
const PLACE_ROWS: usize = 2;
/// What cannot be undone gets this many of the screen's rows. Any more of it runs past the screen's end.
const IRREVERSIBLE_ROWS: usize = 4;

/// All of it is masked already.
pub struct Facts<'a> {
    pub command: &'a str,
    pub hides_code: bool,
    pub totals: &'a str,
    pub place: &'a str,
    pub sections: &'a [Section],
    /// Follows the sections where those are shortened, and is never shortened itself.
    pub irreversible: &'a Section,
}

pub struct Texts {
    /// Fits a screen that cannot scroll, unless the names of what cannot be undone need more.
    pub preview: String,
    /// The preview's sections alone, for the caller that knows its own command.
    pub details: String,
    /// Leaves nothing out.
    pub whole: String,
}

impl Facts<'_> {
    pub fn texts(&self) -> Texts {
        let (command, place) = (format!("$ {}", inert(self.command)), inert(self.place));
        let totals = join_lines([self.totals.into(), text_if(self.hides_code, HIDES_CODE)]);
        let details: String = self.sections.iter().map(Section::whole).collect();
        let page = |parts: &[&str]| join_lines(parts.iter().map(|part| part.trim_end().into()));
        let whole = page(&[&command, &totals, &place, &details]);
        if rows(&whole) <= ROWS {
            return Texts {
                preview: whole.clone(),
                details,
                whole,
            };
        }
        let head = page(&[&totals, &shortened(&place, PLACE_ROWS), SHORTENED]);
        let most_for_command = match self.totals {
            "" => ROWS,
            _ => COMMAND_ROWS,
        };
        let irreversible = text_if(
            !self.irreversible.lines.is_empty(),
            self.irreversible.whole(),
        );
        let room = ROWS.saturating_sub(rows(&head) + rows(&irreversible).min(IRREVERSIBLE_ROWS));
        let (command, mut details) = fit(&command, most_for_command, self.sections, room);
        details += &irreversible;
        Texts {
            preview: page(&[&command, &head, &details]),
            details,
            // A terminal shows the end of a long text, so that is where it must say what it is about.
            whole: page(&[&whole, &shortened(&command, COMMAND_ROWS), &totals]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::effect::{Loss, Operation, Recovery};
    use crate::gate::preview::{irreversible, preview, tally};
    use crate::model::Labels;
    use crate::model::ObjectKind;
    use crate::model::ObjectKind::*;

    fn loss(kind: ObjectKind, name: &str, project: Option<String>, size: i64) -> Loss {
        let act = Operation::Remove { force: false };
        Loss {
            holds_data: kind == Volume,
            size: Some(size),
            project,
            ..Loss::new(kind, name, name, &Labels::default(), act)
        }
    }

    fn texts(command: &str, losses: &[Loss], concerns: &[String], remarks: &[String]) -> Texts {
        let facts = Facts {
            command,
            hides_code: command.len() % 2 == 1,
            totals: &tally(losses),
            place: "On host local (unix:///var/run/docker.sock), in /srv/shop",
            sections: &preview(losses, concerns, remarks, &[]),
            irreversible: &irreversible(losses),
        };
        facts.texts()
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
        let shown = texts("docker system prune --volumes ", &losses, &[], &[]).preview;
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
            let kept = (0..27).map(|n| {
                let kind = [Volume, Container, Network][n % 3];
                let project = Some(format!("project{}", n % 5));
                let recovery = Some(Recovery::Full(7));
                Loss {
                    recovery,
                    ..loss(kind, &format!("object{n}"), project, 1234)
                }
            });
            let gone = (0..images).map(|n| Loss {
                recovery: Some(Recovery::NeverBackedUp("images are not backed up".into())),
                ..loss(Image, &format!("shop/api:{n}.0"), None, 5)
            });
            let losses = Vec::from_iter(kept.chain(gone));
            let shown = texts("docker system prune -a", &losses, &[], &[]);
            for text in [&shown.preview, &shown.details] {
                assert!(!text.contains("left out"), "{text}");
                let is_named = |n| text.contains(&format!("shop/api:{n}.0"));
                assert!((0..images).all(is_named), "{text}");
            }
            assert_eq!(rows(&shown.preview) <= ROWS, images == 5);
        }
    }

    #[test]
    fn a_long_command_with_no_losses_gets_the_screen() {
        let command = format!("docker exec db sh -c '{}; rm -r /data'", "ls; ".repeat(400));
        let shown = texts(&command, &[], &["sh can change data".into()], &[]);
        assert!(shown.preview.contains("; rm -r /data'\n") && shown.preview.len() > 800);
        assert!(shown.preview.contains("characters left out") && shown.whole.contains(&command));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_preview_fits_and_the_whole_names_everything(
            command in "[a-z 語]{1,400}",
            objects in prop::collection::vec((0..6_usize, "[a-z]{1,90}", prop::option::of("[a-c]{1,2}")), 0..60),
            concerns in prop::collection::vec("[a-z ]{1,300}", 0..5),
            remarks in prop::collection::vec("[a-z ]{1,300}", 0..15),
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
            let Texts { preview, whole, .. } = texts(&command, &losses, &concerns, &remarks);
            let has_all_sections = preview.matches(":\n").count() == 5;
            let most = ROWS + 2 * usize::from(has_all_sections);
            prop_assert!(preview.starts_with("$ ") && rows(&preview) <= most, "{preview}");
            prop_assert!(preview == whole || preview.contains(SHORTENED));
            let names = losses.iter().map(|loss| &loss.name);
            for part in names.chain(&concerns).chain(&remarks) {
                prop_assert!(whole.contains(part.trim_end()), "{part} in {whole}");
            }
        }
    }
}
