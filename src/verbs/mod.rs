//! The families of verbs. Each owns its typed arguments, plan, action and report, and matches every
//! one of its rows in the table, so that a verb with no plan does not compile.

mod about;
mod adjust;
mod compose;
pub mod context;
mod dry_run;
mod execute;
mod foreign;
mod image;
mod lifecycle;
mod logs;
mod look;
mod plain_change;
mod remove;
mod run;
mod swarm;
mod trash;
mod why;

use std::path::PathBuf;

use futures_util::FutureExt;

use crate::base::{Error, Result, hash_key, resolve_links};
use crate::effect::{AccessRequest, Effect, FileWrite, Plan, Sandbox};
use crate::engine::ReadAccess;
use crate::program::ExecRisk;
use crate::services::backup;
use crate::services::compose::{escapes, lossless};
use crate::services::docker_cli::passthrough;
use crate::services::docker_cli::passthrough::Voice;
use crate::services::secrets::copied_mask;
use crate::syntax::{
    AboutVerb, AdjustVerb, Flag, Flags, ForeignVerb, Input, Invocation, Pipeline, Redirection,
    Route, TrashVerb, WhyVerb,
};
pub use context::CommandContext;
pub use execute::{Execute, Executor};
pub use run::classify_from_text;
pub use trash::find_backup;

/// What a command would do, as far as its text tells.
pub fn plan_from_text(step: &Pipeline, command: &Invocation, sandbox: Sandbox<'_>) -> Plan {
    let mut plan = Plan::of(effects_from_text(step, command, sandbox));
    plan.effects
        .extend(run::foresee(step, command).map(Effect::RunsProgram));
    // A project that goes by its name alone may be anywhere.
    plan.is_lossless = command.verb.has_project()
        && (sandbox.is_in_shell && !command.compose.has(Flag::ProjectName)
            || command.compose == Flags::default())
        && escapes::source_wants(command).all(|it| sandbox.check(&it).is_none())
        && lossless::may_be_lossless(command);
    plan
}

/// The effects to which the engine has nothing to add.
fn effects_from_text(step: &Pipeline, command: &Invocation, sandbox: Sandbox<'_>) -> Vec<Effect> {
    // The first command is the one that the plan is judged as.
    let commands = command.implied_down().into_iter().chain([command.clone()]);
    let mut effects = Vec::from_iter(commands.map(Effect::Command));
    if let Some(Redirection { path, appends }) = step.file.clone() {
        effects.push(Effect::SavesOutput);
        effects.extend(sandbox.effects([if appends {
            AccessRequest::Append(path)
        } else {
            AccessRequest::Write(path)
        }]));
    }
    if let Some(Input::Files(files)) = &step.input {
        effects.extend(sandbox.effects(files.iter().cloned().map(AccessRequest::Read)));
    }
    if command.is(AboutVerb::Help) {
        return effects;
    }
    if command.names_a_stream()
        && !sandbox.is_in_shell
        && !(command.takes_input() && step.input.is_some() && !command.verb.is_compose())
    {
        let cause = "this command has no input stream here; name a file instead of -";
        effects.push(Effect::Forbidden(cause.into()));
    }
    if command.is(ForeignVerb::DryRun) {
        effects.extend(sandbox.effects(escapes::source_wants(command)));
        return effects;
    }
    let flags = &command.flags;
    let mut counts = flags
        .values(Flag::Scale)
        .filter_map(|it| it.rsplit_once('='));
    effects.extend(
        counts
            .any(|(_, count)| is_zero(count))
            .then_some(Effect::ScalesToZero),
    );
    effects.extend(
        flags
            .value(Flag::Timeout)
            .is_some_and(is_zero)
            .then_some(Effect::KillsImmediately),
    );
    effects.extend(
        command
            .unknown()
            .map(|it| Effect::Unknown(format!("dtool cannot tell what {it} does"))),
    );
    effects.extend(command.no_preview().map(Effect::Unknown));
    effects.extend(copied_mask::in_step(step, command));
    effects.extend(sandbox.effects(escapes::source_wants(command)));
    effects.extend(match command.route() {
        Route::Run(_) => sandbox.effects(run::wants(command)),
        Route::Adjust(verb) => sandbox.effects(adjust::wants(verb, command, sandbox.cwd)),
        Route::Image(verb) => sandbox.effects(image::wants(verb, command)),
        Route::Compose(verb) => sandbox.effects(compose::wants(verb, command)),
        // These take nothing from the host.
        Route::Look(_) | Route::Logs(_) | Route::Why(_) | Route::About(_) => Vec::new(),
        Route::Trash(_) => Vec::new(),
        Route::Lifecycle(_) | Route::Remove(_) | Route::Swarm(_) | Route::Foreign(_) => Vec::new(),
    });
    effects
}

/// The plan of a step whose objects do not exist yet.
pub fn plan_without_engine(ctx: &CommandContext<'_>) -> Plan {
    let mut plan = plan_from_text(ctx.step, ctx.command, ctx.sandbox);
    plan.effects.extend(copied_mask::in_sources(ctx));
    let project = ctx.project.get().filter(|it| !it.config.is_null());
    plan.scope = project.map(|project| run::service_place(ctx, project));
    plan.inputs_hash = inputs_hash(ctx);
    plan.is_lossless = false;
    plan
}

/// Whether a step can be judged only once these earlier ones have run, since they make what it reads.
pub fn must_wait(step: &Pipeline, earlier: &[Pipeline], is_absent: bool) -> bool {
    if earlier.is_empty() {
        return false;
    }
    let commands = || earlier.iter().filter_map(Pipeline::invocation);
    let copies = commands().any(|it| it.is(AdjustVerb::Copy) || it.is(AdjustVerb::ComposeCopy));
    let writes = earlier.iter().any(|it| it.file.is_some())
        || commands().any(|it| it.flags.has(Flag::Output));
    let reads_files = matches!(step.input, Some(Input::Files(_)));
    let examined = step
        .invocation()
        .and_then(|it| run::classify_from_text(step, it));
    let is_open = examined.is_some_and(|it| {
        is_absent && it.risk == ExecRisk::ReadOnly && commands().any(|it| it.verb.is_compose())
            || !it.scripts_to_read.is_empty()
                && (copies || writes || commands().any(|it| it.route().creates()))
    });
    let undoes = |step: &Pipeline| step.invocation().is_some_and(|it| it.is(TrashVerb::Undo));
    let changes = |step: &Pipeline| !step.is_read();
    is_open
        || reads_files && (copies || writes)
        || undoes(step) && earlier.iter().any(changes)
        || changes(step) && earlier.iter().any(undoes)
}

/// A yes is void once the project's configuration or the step's input has changed.
fn inputs_hash(ctx: &CommandContext<'_>) -> String {
    let state = |file: &PathBuf| {
        file.metadata()
            .ok()
            .map(|it| (it.len(), it.modified().ok()))
    };
    let input = match &ctx.step.input {
        Some(Input::Files(files)) => hash_key(&Vec::from_iter(files.iter().map(state))),
        Some(Input::Text(text)) => hash_key(text),
        Some(Input::Given { mark, .. }) => mark.clone(),
        Some(Input::Piped(_) | Input::Live) | None => String::new(),
    };
    hash_key(&(
        ctx.project.get().map(|it| &it.config),
        input,
        ctx.step.text(),
    ))
}

/// Planning changes nothing.
pub async fn plan(ctx: &CommandContext<'_>) -> Result<(Plan, Executor)> {
    let (Some(shim), command) = (ctx.shim, ctx.command) else {
        return plan_with_engine(ctx).await;
    };
    let blindly = |cause: Option<String>| {
        let mut plan = plan_without_engine(ctx);
        plan.effects.extend(cause.map(Effect::Unknown));
        (plan, Executor::typed())
    };
    let (mut plan, work) = match &shim.voice {
        Voice::Usage(cause) => {
            return Ok((
                plan_without_engine(ctx),
                Executor::failing(cause.clone(), ReadAccess::Nothing),
            ));
        }
        Voice::Docker if command.is(AboutVerb::Help) => {
            let help = Executor::read(|ctx, out| about::dockers_help(ctx, out).boxed());
            return Ok((plan_without_engine(ctx), help));
        }
        Voice::Docker
            if command.route().is_read() && !command.flags.has(Flag::Output)
                || command.is(ForeignVerb::Unknown) =>
        {
            blindly(None)
        }
        voice => match plan_with_engine(ctx).await {
            Err(Error::Denied(cause)) if command.route().is_removal() => {
                return Err(Error::Denied(format!(
                    "{cause}. With -p NAME in place of the files, its losses can be shown"
                )));
            }
            // A list or a log needs only compose to understand the project, as in a pipe.
            Err(Error::Denied(_)) if matches!(command.route(), Route::Look(_) | Route::Logs(_)) => {
                blindly(None)
            }
            // The planners refuse only what they cannot judge.
            Err(Error::Denied(cause)) => blindly(Some(format!(
                "dtool cannot tell what it does: {}",
                cause.split(';').next().unwrap_or_default()
            ))),
            Err(Error::NotFound(_) | Error::Failed(_)) if command.unknown().is_some() => {
                blindly(None)
            }
            Err(error)
                if *voice == Voice::Docker
                    && let Some(sight) = sight_to_fail(ctx, &error) =>
            {
                return Ok((Plan::default(), Executor::failing(error.to_string(), sight)));
            }
            planned => planned?,
        },
    };
    plan.actions.passthrough = Some(passthrough::typed(ctx, plan.actions.cli.as_ref()).await?);
    Ok((plan, work))
}

/// What docker may see of the engine to word a planning error itself. `Drop` where docker must not
/// run at all, since it could write a file or reach a builder, which no fence keeps it from.
fn sight_to_fail(ctx: &CommandContext<'_>, error: &Error) -> Option<ReadAccess> {
    let command = ctx.command;
    let lacks_project = command.verb.has_project() && ctx.project.get().is_none();
    let works_without_engine =
        command.flags.has(Flag::Output) || matches!(command.route(), Route::Image(_));
    match error {
        Error::NotFound(_) if command.other_builder().is_none() => Some(ReadAccess::Descriptions),
        // Compose may accept files that dtool cannot read.
        Error::Failed(_) if lacks_project && !works_without_engine => Some(ReadAccess::Nothing),
        _ => None,
    }
}

/// What it would really do on this engine: names become full IDs, and the engine is asked what
/// would be lost or exposed.
async fn plan_with_engine(ctx: &CommandContext<'_>) -> Result<(Plan, Executor)> {
    let (command, mut whole) = (ctx.command, Plan::default());
    let plan = &mut whole;
    if command.route().verb().has_project() {
        escapes::files(ctx, plan).await?;
    }
    let work = match command.route() {
        Route::Look(verb) => Executor::read(move |ctx, out| look::read(verb, ctx, out).boxed()),
        Route::Logs(verb) => Executor::read(move |ctx, out| logs::read(verb, ctx, out).boxed()),
        Route::Why(WhyVerb::Why) => Executor::read(|ctx, out| why::why(ctx, out).boxed()),
        Route::About(verb) => Executor::read(move |ctx, out| about::read(verb, ctx, out).boxed()),
        Route::Lifecycle(verb) => lifecycle::plan(verb, ctx, plan).await?,
        Route::Run(verb) => run::plan(verb, ctx, plan).await?,
        Route::Adjust(verb) => adjust::plan(verb, ctx, plan).await?,
        Route::Image(verb) => image::plan(verb, ctx, plan).await?,
        Route::Compose(verb) => compose::plan(verb, ctx, plan).await?,
        Route::Remove(verb) => remove::plan(verb, ctx, plan).await?,
        Route::Trash(verb) => Box::pin(trash::plan(verb, ctx, plan)).await?,
        Route::Swarm(verb) => swarm::plan(verb, ctx, plan).await?,
        Route::Foreign(ForeignVerb::DryRun) => dry_run::plan(ctx).await?,
        Route::Foreign(_) if let Some(down) = command.implied_down() => {
            Box::pin(remove::after_wait::plan(down, ctx, plan)).await?
        }
        Route::Foreign(_) if command.no_preview().is_some() => {
            plain_change::plan(command, ctx, plan).await?
        }
        Route::Foreign(verb) => {
            Executor::read(move |ctx, out| foreign::read(verb, ctx, out).boxed())
        }
    };
    escapes::namesakes(ctx, plan).await?;
    Box::pin(backup::plan(ctx, plan)).await?;
    plan.effects
        .extend(effects_from_text(ctx.step, command, ctx.sandbox));
    plan.effects.extend(copied_mask::in_sources(ctx));
    plan.inputs_hash = inputs_hash(ctx);
    plan.is_lossless =
        ctx.policy.has_lossless_rule(command) && Box::pin(lossless::is_lossless(ctx, plan)).await?;
    if let Some(Redirection { path, appends }) = &ctx.step.file {
        let file = resolve_links(&ctx.sandbox.cwd.join(path))
            .filter(|it| it.metadata().is_ok_and(|it| it.is_file()) || !it.exists());
        let file = file.ok_or(Error::Failed(format!(
            "cannot write {}: not a regular file",
            path.display()
        )))?;
        plan.actions.writes.push(FileWrite::new(file, *appends));
    }
    Ok((whole, work))
}

/// In any spelling that Go takes, such as `00`, `-0` or `0x0`.
fn is_zero(number: &str) -> bool {
    number.contains('0') && number.chars().all(|c| "0+-_ xXoObB".contains(c))
}
