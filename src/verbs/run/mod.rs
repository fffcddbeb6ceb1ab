//! Programs in containers: `run`, `create` and `exec`.

mod exec;
mod hazard;
mod launch;
mod program;
mod venue;
mod wants;

use super::shared::{Call, Work};
use crate::base::{Error, Result};
use crate::effect::{Locator, Plan};
use crate::syntax::{Flag, RunVerb};

pub use launch::Launch;
pub use program::{foresee, glimpse};
pub use venue::service_place;
pub use wants::wants;

pub async fn plan(verb: RunVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    match verb {
        RunVerb::Run | RunVerb::Create => run(call, plan).await,
        RunVerb::Exec | RunVerb::ComposeExec => exec::plan(call, plan).await,
    }
}

async fn run(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let mut command = call.command.clone();
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let given = command.flags.value(Flag::Cidfile);
    let id_file = given.map_or(folder.path().join("id"), |file| call.site.cwd.join(file));
    command.flags.set(Flag::Cidfile, id_file.to_string_lossy());
    let made = (!id_file.exists()).then_some(Locator::IdFile(id_file));
    let mut launch = Launch::plan(call, command, made, plan).await?;
    launch.folder = Some(folder);
    Ok(launch.into())
}
