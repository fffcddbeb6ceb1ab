//! Verbs that make or move images, answered with what each name now stands for.

mod archive;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use tempfile::TempDir;

use super::{CommandContext, Execute, Executor};
use crate::base::units::{age, size};
use crate::base::{Error, Result, join_words, labelled, read_file, text_if};
use crate::effect::{PlanBuilder, build_requests, image_requests};
use crate::engine::Project;
use crate::gate::ClearedActions;
use crate::model::{Image, short_id};
use crate::output::Output;
use crate::services::compose::escapes;
use crate::services::docker_cli::CliOutput;
use crate::services::docker_cli::captured::INTERRUPTED;
use crate::services::exposure;
use crate::syntax::{Flag, ImageVerb};

/// A build, a pull, a tag, a commit or an import, with the image names that it sets.
struct Naming {
    names: Vec<String>,
    is_build: bool,
    /// Where a build with no name leaves its image's ID, and the folder that holds that file.
    id_file: Option<(PathBuf, TempDir)>,
}

struct Pushing(Vec<String>);

pub async fn plan(
    verb: ImageVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use ImageVerb::*;
    let (mut command, flags) = (ctx.command.clone(), &ctx.command.flags);
    let names = match verb {
        Build => flags.values(Flag::Tag).map(str::to_owned).collect(),
        Pull | Push | Tag => Vec::from_iter(command.operands.last().cloned()),
        Commit | Import => Vec::from_iter(command.operands.get(1).cloned()),
        Save | Export => return archive::saving(verb, ctx, plan).await,
        Load => return archive::loading(ctx, plan).await,
        ComposePull => service_images(ctx, "image").await?,
        ComposeBuild | ComposePush => service_images(ctx, "build").await?,
    };
    if verb == ComposeBuild {
        let wants = |it: &Project, name: &str| build_requests(&it.config, it.service(name));
        escapes::services(ctx.compose(), ctx.exposure(), plan, wants).await?;
    }
    exposure::command(ctx.exposure(), &image_requests(verb, &command), plan).await?;
    let mut id_file = None;
    if verb == Build && names.is_empty() && !flags.has_any(&[Flag::Output, Flag::Check, Flag::Call])
    {
        let folder = tempfile::tempdir().map_err(Error::failed)?;
        let given = flags.value(Flag::Iidfile);
        let file = given.map_or(folder.path().join("id"), |file| ctx.sandbox.cwd.join(file));
        command.flags.set(Flag::Iidfile, file.to_string_lossy());
        id_file = Some((file, folder));
    }
    plan.actions.cli = ctx.cli().long_call(&command).await?;
    let is_build = matches!(verb, Build | ComposeBuild);
    Ok(match matches!(verb, Push | ComposePush) {
        true => Pushing(names).into(),
        false => Executor::from(Naming {
            names,
            is_build,
            id_file,
        }),
    })
}

/// Those of the command's services that have this key.
async fn service_images(ctx: &CommandContext<'_>, key: &str) -> Result<Vec<String>> {
    let (project, command) = (ctx.project().await?, ctx.command);
    let is_deep = (command.flags).has_any(&[Flag::WithDependencies, Flag::IncludeDeps]);
    let mut services = project.select(&command.operands, is_deep)?;
    services.retain(|name| project.service(name).get(key).is_some());
    let names = BTreeSet::from_iter(services.iter().map(|name| project.image(name)));
    Ok(Vec::from_iter(names))
}

impl Execute for Naming {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let (mut names, flags, engine) = (self.names, &ctx.command.flags, ctx.engine);
        let mut before = engine
            .for_each_concurrently(&names, |it| engine.image_if_any(it))
            .await?;
        let started = Instant::now();
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        let status = transcript.report_failure(ctx.cli(), out).await;
        let id = self
            .id_file
            .and_then(|(file, _folder)| read_file(&file).ok());
        let printed = transcript
            .last_result()
            .filter(|it| names.is_empty() && it.starts_with("sha256:"));
        let id = id.or(printed.map(String::from));
        names.extend(id.map(|id| short_id(id.trim()).to_owned()));
        let after = engine
            .for_each_concurrently(&names, |it| engine.image_if_any(it))
            .await?;
        before.resize(names.len(), None);
        let states = names.iter().zip(before.iter().zip(&after));
        if let Some(status) = status {
            let id = |image: &Option<Image>| image.as_ref().map(|image| image.id.clone());
            let moved = states.filter(|(_, (was, now))| id(was) != id(now));
            match labelled("changed anyway:", moved.map(|(name, _)| name)) {
                moved if !moved.is_empty() => out.note(moved),
                _ if status == INTERRUPTED => out.note("no image changed"),
                _ => {}
            }
            return Ok(status);
        }
        if transcript.was_shown {
            return Ok(0);
        }
        let seconds = started.elapsed().as_secs().try_into().unwrap_or(i64::MAX);
        let took = text_if(self.is_build, age(seconds));
        if flags.has(Flag::AllTags) {
            out.print(labelled("pulled every tag of", &names));
        } else {
            for (name, (was, now)) in states {
                out.print(match is_passed_over(ctx, &transcript, name) {
                    true => format!(
                        "{name} not pulled{}",
                        text_if(now.is_some(), "; the image that was here stays")
                    ),
                    false => outcome(name, was.as_ref(), now.as_ref(), &took),
                });
            }
        }
        out.print(text_if(flags.has(Flag::Push), "pushed"));
        out.print(match ctx.command.verb.is_compose() {
            _ if !names.is_empty() => "",
            true => "no service has such an image",
            false => "done",
        });
        out.print(labelled("output:", flags.values(Flag::Output)));
        transcript.report_warnings(ctx.cli(), out);
        Ok(0)
    }
}

/// `compose pull` may skip an image or fail to get it, and still end well. It names the image or a service.
fn is_passed_over(ctx: &CommandContext<'_>, transcript: &CliOutput, image: &str) -> bool {
    let Some(project) = ctx
        .state
        .project
        .get()
        .filter(|_| ctx.command.is(ImageVerb::ComposePull))
    else {
        return false;
    };
    let mut pulled = transcript.lines().filter_map(|it| {
        it.trim()
            .strip_suffix(" Pulled")?
            .split_whitespace()
            .next_back()
    });
    !pulled.any(|name| name == image || project.image(name) == image)
}

fn outcome(name: &str, was: Option<&Image>, now: Option<&Image>, took: &str) -> String {
    let Some(now) = now else {
        return join_words([
            name,
            took,
            "done, but the engine holds no image by this name",
        ]);
    };
    let change = match was {
        Some(was) if was.is_same_as(now) => "unchanged".into(),
        Some(was) => format!("was {}", short_id(&was.id)),
        None => String::new(),
    };
    join_words([name, &size(now.size_on_disk()), took, &change])
}

impl Execute for Pushing {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        if let Some(status) = transcript.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        // Compose skips a service that has no image name or no build.
        let went = |name: &&String| {
            let tells = |line: &str| line.contains(name.as_str()) && !line.contains("Skipped");
            !ctx.command.verb.is_compose() || transcript.lines().any(tells)
        };
        match labelled("pushed", self.0.iter().filter(went)) {
            _ if transcript.was_shown => {}
            pushed if pushed.is_empty() => out.print("nothing to push"),
            pushed => out.print(pushed),
        }
        Ok(0)
    }
}
