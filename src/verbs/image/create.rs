//! Runs a build, a pull, a tag, a commit or an import, and answers with what each name now refers to.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::base::units::{format_age, format_size};
use crate::base::{Error, Result, join_words, labelled, read_file};
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::model::{Image, short_id};
use crate::output::Output;
use crate::services::docker_cli::{CliOutput, TIMED_OUT_STATUS};
use crate::syntax::{Flag, ImageVerb};
use crate::verbs::{CommandContext, Execute, Executor};

struct CreateImages {
    verb: ImageVerb,
    /// The image names that the command sets.
    names: Vec<String>,
    /// The file to which a build without a tag writes its image's ID.
    id_file: Option<PathBuf>,
}

/// What an image name referred to before and after the command.
struct NameChange {
    name: String,
    before: Option<Image>,
    after: Option<Image>,
}

pub async fn plan(
    verb: ImageVerb,
    names: Vec<String>,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let mut command = ctx.command.clone();
    let makes_no_image = command
        .flags
        .has_any(&[Flag::Output, Flag::Check, Flag::Call]);
    let mut id_file = None;
    if verb == ImageVerb::Build && names.is_empty() && !makes_no_image {
        let temp_dir = tempfile::tempdir().map_err(Error::failed)?;
        let path = match command.flags.value(Flag::Iidfile) {
            Some(file) => ctx.sandbox.cwd.join(file),
            None => temp_dir.path().join("id"),
        };
        command.flags.set(Flag::Iidfile, path.to_string_lossy());
        id_file = Some(path);
        plan.creations.temp_dir = Some(temp_dir);
    }
    plan.creations.image_names.clone_from(&names);
    plan.creations.image_id_file.clone_from(&id_file);
    plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
    Ok(CreateImages {
        verb,
        names,
        id_file,
    }
    .into())
}

impl Execute for CreateImages {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let mut before = inspect_images(ctx, &self.names).await?.into_iter();
        let started = Instant::now();
        let output = ctx.run_cli(&mut actions, out).await?;
        let failure_status = output.report_failure(ctx.cli(), out).await;

        let mut names = self.names.clone();
        names.extend(self.unnamed_image_id(&output));
        let after = inspect_images(ctx, &names).await?;
        let mut changes = Vec::new();
        for (name, after) in names.into_iter().zip(after) {
            let before = before.next().flatten();
            changes.push(NameChange {
                name,
                before,
                after,
            });
        }

        if let Some(status) = failure_status {
            note_changes_despite_failure(&changes, status, out);
            return Ok(status);
        }
        if !output.was_printed {
            self.print_summary(ctx, &changes, &output, started.elapsed(), out);
            output.report_warnings(ctx.cli(), out);
        }
        Ok(0)
    }
}

impl CreateImages {
    /// Returns the short ID of the image that a command without a name has made.
    fn unnamed_image_id(&self, output: &CliOutput) -> Option<String> {
        let from_file = self.id_file.as_ref().and_then(|file| read_file(file).ok());
        let printed = output
            .last_stdout_line()
            .filter(|line| self.names.is_empty() && line.starts_with("sha256:"));
        let id = from_file.as_deref().or(printed)?;
        Some(short_id(id.trim()).to_owned())
    }

    fn print_summary(
        &self,
        ctx: &CommandContext<'_>,
        changes: &[NameChange],
        output: &CliOutput,
        elapsed: Duration,
        out: &mut Output,
    ) {
        let flags = &ctx.command.flags;
        let build_time = match self.verb {
            ImageVerb::Build | ImageVerb::ComposeBuild => {
                format_age(elapsed.as_secs().cast_signed())
            }
            _ => String::new(),
        };
        if flags.has(Flag::AllTags) {
            out.print(labelled(
                "pulled every tag of",
                changes.iter().map(|change| &change.name),
            ));
        } else {
            for change in changes {
                if self.verb == ImageVerb::ComposePull && !was_pulled(ctx, output, &change.name) {
                    out.print(change.describe_not_pulled());
                } else {
                    out.print(change.describe(&build_time));
                }
            }
        }

        if flags.has(Flag::Push) {
            out.print("pushed");
        }
        if changes.is_empty() && ctx.command.verb.is_compose() {
            out.print("no service has such an image");
        } else if changes.is_empty() {
            out.print("done");
        }
        out.print(labelled("output:", flags.values(Flag::Output)));
    }
}

impl NameChange {
    fn has_changed(&self) -> bool {
        let id_before = self.before.as_ref().map(|image| &image.id);
        let id_after = self.after.as_ref().map(|image| &image.id);
        id_before != id_after
    }

    fn describe(&self, build_time: &str) -> String {
        let name = self.name.as_str();
        let Some(after) = &self.after else {
            return join_words([
                name,
                build_time,
                "done, but the engine holds no image by this name",
            ]);
        };
        let comparison = match &self.before {
            Some(before) if before.is_same_as(after) => "unchanged".into(),
            Some(before) => format!("was {}", short_id(&before.id)),
            None => String::new(),
        };
        join_words([
            name,
            &format_size(after.size_on_disk()),
            build_time,
            &comparison,
        ])
    }

    fn describe_not_pulled(&self) -> String {
        match self.after {
            Some(_) => format!("{} not pulled; the image that was here stays", self.name),
            None => format!("{} not pulled", self.name),
        }
    }
}

async fn inspect_images(ctx: &CommandContext<'_>, names: &[String]) -> Result<Vec<Option<Image>>> {
    let inspect = |name| ctx.engine.image_if_any(name);
    ctx.engine
        .for_each_concurrently(names.iter().map(String::as_str), inspect)
        .await
}

/// A command for several images can fail after it has finished some.
fn note_changes_despite_failure(changes: &[NameChange], status: i32, out: &mut Output) {
    let changed = changes.iter().filter(|change| change.has_changed());
    let note = labelled("changed anyway:", changed.map(|change| &change.name));
    if !note.is_empty() {
        out.note(note);
    } else if status == TIMED_OUT_STATUS {
        out.note("no image changed");
    }
}

/// `compose pull` can skip an image or fail to get it, and still exit with 0. For each one that it
/// did get, it prints `NAME Pulled`, with the name of the image or of a service.
fn was_pulled(ctx: &CommandContext<'_>, output: &CliOutput, image: &str) -> bool {
    let is_image_of = |service: &str| {
        let project = ctx.state.project.get();
        project.is_some_and(|project| project.image(service) == image)
    };
    output
        .lines()
        .filter_map(|line| line.trim().strip_suffix(" Pulled"))
        .filter_map(|start| start.split_whitespace().next_back())
        .any(|name| name == image || is_image_of(name))
}
