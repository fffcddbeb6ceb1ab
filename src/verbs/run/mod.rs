//! Programs in containers: `run`, `create` and `exec`.

mod exec;
mod hazard;
mod launch;
mod program;
mod target;

use super::{CommandContext, Executor};
use crate::base::{Error, Result};
use crate::effect::{ContainerRef, PlanBuilder};
use crate::syntax::{Flag, RunVerb};

pub use launch::Launch;
pub use program::{classify_from_text, foresee};
pub use target::service_place;

pub async fn plan(
    verb: RunVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    match verb {
        RunVerb::Run | RunVerb::Create => run(ctx, plan).await,
        RunVerb::Exec | RunVerb::ComposeExec => exec::plan(ctx, plan).await,
    }
}

async fn run(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let mut command = ctx.command.clone();
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let given = command.flags.value(Flag::Cidfile);
    let id_file = given.map_or(folder.path().join("id"), |file| ctx.sandbox.cwd.join(file));
    command.flags.set(Flag::Cidfile, id_file.to_string_lossy());
    let made = (!id_file.exists()).then_some(ContainerRef::IdFile(id_file));
    let mut launch = Launch::plan(ctx, command, made, plan).await?;
    launch.folder = Some(folder);
    Ok(launch.into())
}
