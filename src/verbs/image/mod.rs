//! The verbs that make or move images: `build`, `pull`, `push`, `tag`, `commit`, `import`, `save`,
//! `export` and `load`, and their compose forms.

mod archive;
mod create;
mod push;

use std::collections::BTreeSet;

use super::{CommandContext, Executor};
use crate::base::Result;
use crate::effect::{PlanBuilder, build_requests, image_requests};
use crate::engine::Project;
use crate::services::compose::escapes;
use crate::services::exposure;
use crate::syntax::{Flag, ImageVerb};

pub async fn plan(
    verb: ImageVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use ImageVerb::*;
    let command = ctx.command;
    // The image names that the command sets or pushes.
    let names: Vec<String> = match verb {
        Save | Export => return archive::plan_save(verb, ctx, plan).await,
        Load => return archive::plan_load(ctx, plan).await,
        Build => command.flags.values(Flag::Tag).map(str::to_owned).collect(),
        Pull | Push | Tag => command.operands.last().into_iter().cloned().collect(),
        Commit | Import => command.operands.get(1).into_iter().cloned().collect(),
        ComposePull => service_images(ctx, "image").await?,
        ComposeBuild | ComposePush => service_images(ctx, "build").await?,
    };

    if verb == ComposeBuild {
        let requests_of =
            |project: &Project, name: &str| build_requests(&project.config, project.service(name));
        escapes::services(ctx.compose(), ctx.exposure(), plan, requests_of).await?;
    }
    exposure::check_command(ctx.exposure(), &image_requests(verb, command), plan).await?;

    match verb {
        Push | ComposePush => push::plan(names, ctx, plan).await,
        _ => create::plan(verb, names, ctx, plan).await,
    }
}

/// Returns the images of those of the command's services whose configuration has this key.
async fn service_images(ctx: &CommandContext<'_>, key: &str) -> Result<Vec<String>> {
    let project = ctx.project().await?;
    let with_dependencies = ctx
        .command
        .flags
        .has_any(&[Flag::WithDependencies, Flag::IncludeDeps]);
    let images: BTreeSet<String> = project
        .select(&ctx.command.operands, with_dependencies)?
        .iter()
        .filter(|service| project.service(service).get(key).is_some())
        .map(|service| project.image(service))
        .collect();
    Ok(images.into_iter().collect())
}
