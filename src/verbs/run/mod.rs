//! The verbs that run a program in a container: `run`, `create`, `exec` and `compose exec`.
//!
//! Their plans have two parts: how the container leaves the sandbox, and what the program is about
//! to do ([`program`]). If it may write, [`data_at_risk`] finds what to checkpoint first.

mod data_at_risk;
mod environment;
mod exec;
mod new_container;
mod program;
mod target;

use super::{CommandContext, Executor};
use crate::base::{Error, Result};
use crate::effect::{ContainerRef, PlanBuilder};
use crate::syntax::{Flag, RunVerb};

pub use new_container::NewContainer;
pub use program::{classify_from_text, program_effects_from_text};
pub use target::service_scope;

pub async fn plan(
    verb: RunVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    match verb {
        RunVerb::Run | RunVerb::Create => plan_run(ctx, plan).await,
        RunVerb::Exec | RunVerb::ComposeExec => exec::plan(ctx, plan).await,
    }
}

/// dtool finds the new container by `--cidfile`, which it adds unless the command has one.
async fn plan_run(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let temp_dir = tempfile::tempdir().map_err(Error::failed)?;
    let id_file = match ctx.command.flags.value(Flag::Cidfile) {
        Some(file) => ctx.sandbox.cwd.join(file),
        None => temp_dir.path().join("id"),
    };
    let mut command = ctx.command.clone();
    command.flags.set(Flag::Cidfile, id_file.to_string_lossy());

    let container = (!id_file.exists()).then_some(ContainerRef::IdFile(id_file));
    plan.creations.temp_dir = Some(temp_dir);
    plan.creations.image_names = vec![command.operand(0).into()];
    let new_container = NewContainer::plan(ctx, command, container, plan).await?;
    Ok(new_container.into())
}
