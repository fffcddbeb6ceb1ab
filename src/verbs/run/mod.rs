//! Programs in containers: `run`, `create` and `exec`.

mod exec;
mod launch;
mod wants;

use super::shared::{Call, Work};
use crate::base::{Error, Result};
use crate::effect::{Config, Effect, Locator, Plan, Site, database_change};
use crate::syntax::{Flag, Invocation, RunVerb};

pub use launch::Launch;
pub use wants::wants;

pub fn foresee(verb: RunVerb, command: &Invocation, site: Site<'_>) -> Vec<Effect> {
    let program = match verb {
        RunVerb::Run | RunVerb::Create => database_call(command, &Config::default()),
        RunVerb::Exec | RunVerb::ComposeExec => Some(Effect::Runs {
            container: command.operand(0).into(),
            argv: command.operands.iter().skip(1).cloned().collect(),
            has_variables: command.flags.has_any(&[Flag::Env, Flag::EnvFile]),
        }),
    };
    program
        .into_iter()
        .chain(site.effects(wants(command)))
        .collect()
}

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
    // The image may hold the client that the line does not name.
    if let Some(image) = call.engine.image_if_any(call.command.operand(0)).await? {
        plan.effects
            .extend(database_call(call.command, &image.config));
    }
    Ok(launch.into())
}

fn database_call(command: &Invocation, image: &Config) -> Option<Effect> {
    let (flags, given) = (&command.flags, command.operands.get(1..)?);
    let words = match (flags.value(Flag::Entrypoint), given) {
        (Some(entrypoint), _) => [&[entrypoint.to_owned()], given].concat(),
        (None, []) => image.argv(),
        (None, _) => [&image.entrypoint, given].concat(),
    };
    let client = database_change(&words).filter(|_| flags.value(Flag::Network) != Some("none"));
    client.map(Effect::CallsDatabase)
}
