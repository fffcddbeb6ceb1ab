//! Plans one step. Planning reads from the engine, and changes nothing.

use std::path::PathBuf;

use futures_util::FutureExt;

use super::{
    CommandContext, Executor, compose, dry_run, image, lifecycle, logs, meta, modify, other,
    plain_change, remove, run, swarm, trash, view, why,
};
use crate::base::{Error, Result, hash_key, resolve_links};
use crate::effect::{
    AccessRequest, Effect, FileWrite, Plan, PlanBuilder, Sandbox, compose_file_requests,
    escape_effects,
};
use crate::engine::ReadAccess;
use crate::services::backup;
use crate::services::compose::{escapes, lossless};
use crate::services::docker_cli::RealDocker;
use crate::services::mode::{OutputMode, ShimCall};
use crate::services::ownership;
use crate::services::secrets::copied_mask;
use crate::syntax::{
    Flag, Flags, ImageVerb, Input, Invocation, MetaVerb, OtherVerb, Pipeline, Redirection, Route,
    WhyVerb,
};

/// Returns what a step would do on its engine, and the executor that does it.
pub async fn plan(ctx: &CommandContext<'_>) -> Result<(Plan, Executor)> {
    if let Some(shim) = ctx.mode.shim() {
        return plan_for_shim(ctx, shim).await;
    }
    let (plan, executor) = plan_with_engine(ctx).await?;
    Ok((plan.build(Some(ctx.command), ctx.sandbox), executor))
}

/// Has the verb resolve names to IDs and list its losses, and then plans their backup.
async fn plan_with_engine(ctx: &CommandContext<'_>) -> Result<(PlanBuilder, Executor)> {
    let command = ctx.command;
    let mut plan = PlanBuilder::default();
    if command.route().verb().has_project() {
        escapes::files(ctx.compose(), &mut plan).await?;
        if let Some(obstacle) = escapes::provider_obstacle(ctx.project().await?, command) {
            if ctx.mode.shim().is_none() {
                return Err(Error::CannotJudge(obstacle));
            }
            plan.findings.push(Effect::Unknown(obstacle.cause));
        }
    }

    let executor = plan_verb(ctx, &mut plan).await?;
    escapes::same_name_projects(ctx.compose(), &mut plan).await?;
    Box::pin(backup::plan(ctx.backup(), &mut plan)).await?;
    let is_unattended = || ctx.gate.is_unattended(ctx.gate_context.session);
    let policy = &ctx.gate.policy;
    ownership::add_owners(ctx.compose(), policy, is_unattended, &mut plan)
        .boxed()
        .await?;

    add_input_findings(ctx.step, command, ctx.sandbox, &mut plan);
    plan.findings.extend(copied_mask::in_sources(ctx.compose()));
    plan.inputs_hash = inputs_hash(ctx);
    if ctx.gate.policy.has_lossless_rule(command) {
        plan.is_lossless = Box::pin(lossless::is_lossless(ctx.compose(), &plan)).await?;
    }
    if let Some(redirection) = &ctx.step.file {
        check_is_regular_file(redirection, ctx.sandbox)?;
        let write = FileWrite::redirect(redirection, ctx.sandbox.cwd);
        plan.actions.writes.push(write);
    }
    Ok((plan, executor))
}

/// Calls the planner of the verb's family.
async fn plan_verb(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let command = ctx.command;
    let executor = match command.route() {
        Route::View(verb) => Executor::read(move |ctx, out| view::read(verb, ctx, out).boxed()),
        Route::Logs(verb) => Executor::read(move |ctx, out| logs::read(verb, ctx, out).boxed()),
        Route::Why(WhyVerb::Why) => Executor::read(|ctx, out| why::why(ctx, out).boxed()),
        Route::Meta(verb) => Executor::read(move |ctx, out| meta::read(verb, ctx, out).boxed()),
        Route::Lifecycle(verb) => Box::pin(lifecycle::plan(verb, ctx, plan)).await?,
        Route::Run(verb) => Box::pin(run::plan(verb, ctx, plan)).await?,
        Route::Modify(verb) => Box::pin(modify::plan(verb, ctx, plan)).await?,
        Route::Image(verb) => Box::pin(image::plan(verb, ctx, plan)).await?,
        Route::Compose(verb) => Box::pin(compose::plan(verb, ctx, plan)).await?,
        Route::Remove(verb) => Box::pin(remove::plan(verb, ctx, plan)).await?,
        Route::Trash(verb) => Box::pin(trash::plan(verb, ctx, plan)).await?,
        Route::Swarm(verb) => Box::pin(swarm::plan(verb, ctx, plan)).await?,
        Route::Other(OtherVerb::DryRun) => dry_run::plan(ctx).await?,
        Route::Other(_) if let Some(down) = command.implied_down() => {
            Box::pin(remove::wait_then_down::plan(down, ctx, plan)).await?
        }
        Route::Other(_) if command.no_preview_warning().is_some() => {
            plain_change::plan(command, ctx, plan).await?
        }
        Route::Other(verb) => Executor::read(move |ctx, out| other::read(verb, ctx, out).boxed()),
    };
    Ok(executor)
}

/// Plans a command from a real shell, which expects any valid docker command to work.
///
/// So what dtool cannot judge is not refused, but needs approval. And what is bound to fail is
/// left to the real docker, so that a script gets the error that it knows.
async fn plan_for_shim(ctx: &CommandContext<'_>, shim: &ShimCall) -> Result<(Plan, Executor)> {
    let command = ctx.command;
    if let OutputMode::UsageError(cause) = &shim.output {
        let executor = let_docker_fail(cause.clone(), ReadAccess::Nothing);
        return Ok((plan_without_engine(ctx), executor));
    }
    let is_passthrough = shim.output == OutputMode::Passthrough;
    if is_passthrough && command.is(MetaVerb::Help) {
        let executor =
            Executor::real_docker(|docker, _, out| meta::real_docker_help(docker, out).boxed());
        return Ok((plan_without_engine(ctx), executor));
    }

    let planned = if is_passthrough && !needs_engine_to_plan(command) {
        Ok(leave_to_docker(ctx, None))
    } else {
        plan_with_engine(ctx).await
    };
    let (mut plan, executor) = match planned {
        Ok(planned) => planned,
        Err(Error::CannotJudge(obstacle)) if command.route().is_removal() => {
            return Err(Error::Denied(format!(
                "{obstacle}. With -p NAME in place of the files, its losses can be shown"
            )));
        }
        // For a list or a log, only compose itself has to understand the project.
        Err(Error::CannotJudge(_))
            if matches!(command.route(), Route::View(_) | Route::Logs(_)) =>
        {
            leave_to_docker(ctx, None)
        }
        Err(Error::CannotJudge(obstacle)) => {
            let explanation = format!("dtool cannot tell what it does: {}", obstacle.cause);
            leave_to_docker(ctx, Some(Effect::Unknown(explanation)))
        }
        // An unknown flag may change what the operands mean.
        Err(Error::NotFound(_) | Error::Failed(_)) if command.unknown_parts().is_some() => {
            leave_to_docker(ctx, None)
        }
        Err(error) if is_passthrough && let Some(access) = access_to_fail(ctx, &error) => {
            // Docker can change nothing here, so there is nothing to judge.
            let nothing = PlanBuilder::default().build(None, ctx.sandbox);
            return Ok((nothing, let_docker_fail(error.to_string(), access)));
        }
        Err(error) => return Err(error),
    };

    let docker = RealDocker::new(ctx.cli(), shim);
    plan.actions.passthrough = Some(docker.action(plan.actions.cli.as_ref()).await?);
    Ok((plan.build(Some(command), ctx.sandbox), executor))
}

/// Whether the engine can tell more about a passthrough command than its text does.
fn needs_engine_to_plan(command: &Invocation) -> bool {
    let is_plain_read = command.route().is_read() && !command.flags.has(Flag::Output);
    !is_plain_read && !command.is(ImageVerb::Load) && !command.is(OtherVerb::Unknown)
}

fn leave_to_docker(ctx: &CommandContext<'_>, finding: Option<Effect>) -> (PlanBuilder, Executor) {
    let mut plan = draft_without_engine(ctx);
    plan.findings.extend(finding);
    let executor = Executor::real_docker(|docker, mut actions, out| {
        async move { docker.run(&mut actions, out).await }.boxed()
    });
    (plan, executor)
}

fn let_docker_fail(cause: String, access: ReadAccess) -> Executor {
    Executor::real_docker(move |docker, _, out| docker.fail(cause, access, out).boxed())
}

/// Returns what docker may read from the engine to report a planning error in its own words.
///
/// Returns `None` where docker must not run at all: it could write a file or reach a builder,
/// and no filter on the engine's socket would stop that.
fn access_to_fail(ctx: &CommandContext<'_>, error: &Error) -> Option<ReadAccess> {
    let command = ctx.command;
    let lacks_project = command.verb.has_project() && ctx.state.project.get().is_none();
    let works_without_engine =
        command.flags.has(Flag::Output) || matches!(command.route(), Route::Image(_));
    match error {
        Error::NotFound(_) if command.other_builder().is_none() => Some(ReadAccess::Descriptions),
        // Compose may accept files that dtool cannot read.
        Error::Failed(_) if lacks_project && !works_without_engine => Some(ReadAccess::Nothing),
        _ => None,
    }
}

/// Returns the plan of a step whose objects do not exist yet.
pub fn plan_without_engine(ctx: &CommandContext<'_>) -> Plan {
    draft_without_engine(ctx).build(Some(ctx.command), ctx.sandbox)
}

fn draft_without_engine(ctx: &CommandContext<'_>) -> PlanBuilder {
    let mut plan = draft_from_text(ctx.step, ctx.command, ctx.sandbox);
    plan.findings.extend(copied_mask::in_sources(ctx.compose()));
    if let Some(project) = ctx.state.project.get()
        && !project.config.is_null()
    {
        plan.scope = Some(run::service_scope(ctx, project));
    }
    plan.inputs_hash = inputs_hash(ctx);
    plan.is_lossless = false;
    plan
}

/// Returns what a command would do as far as its text tells, for a first verdict without any engine.
pub fn draft_from_text(step: &Pipeline, command: &Invocation, sandbox: Sandbox<'_>) -> PlanBuilder {
    let mut plan = PlanBuilder::default();
    if let Some(redirection) = &step.file {
        let write = FileWrite::redirect(redirection, sandbox.cwd);
        plan.actions.writes.push(write);
    }
    add_input_findings(step, command, sandbox, &mut plan);
    plan.findings
        .extend(run::program_effects_from_text(step, command));
    plan.is_lossless =
        names_current_project(command, sandbox) && lossless::may_be_lossless(command);
    plan
}

/// Whether a command's text shows that it is about a compose project inside the roots.
fn names_current_project(command: &Invocation, sandbox: Sandbox<'_>) -> bool {
    // A project that is given by its name alone may be anywhere.
    let is_found_by_its_files = if sandbox.is_in_shell {
        !command.compose.has(Flag::ProjectName)
    } else {
        command.compose == Flags::default()
    };
    command.verb.has_project()
        && is_found_by_its_files
        && compose_file_requests(command).all(|request| sandbox.check(&request).is_none())
}

/// Adds the effects of what a step is fed: the files that it reads, and a mask that was pasted as a value.
fn add_input_findings(
    step: &Pipeline,
    command: &Invocation,
    sandbox: Sandbox<'_>,
    plan: &mut PlanBuilder,
) {
    if let Some(Input::Files(files)) = &step.input {
        let requests = files.iter().cloned().map(AccessRequest::Read);
        plan.findings.extend(escape_effects(requests, sandbox));
    }
    if command.is(MetaVerb::Help) {
        return;
    }
    let has_stdin = command.takes_input() && step.input.is_some() && !command.verb.is_compose();
    if command.has_dash_operand() && !has_stdin && !sandbox.is_in_shell {
        let explanation = "this command has no input stream here; name a file instead of -";
        plan.findings.push(Effect::Forbidden(explanation.into()));
    }
    plan.findings.extend(copied_mask::in_step(step, command));
}

fn check_is_regular_file(redirection: &Redirection, sandbox: Sandbox<'_>) -> Result<()> {
    match resolve_links(&sandbox.cwd.join(&redirection.path)) {
        Some(file) if file.is_file() || !file.exists() => Ok(()),
        _ => Err(Error::Failed(format!(
            "cannot write {}: not a regular file",
            redirection.path.display()
        ))),
    }
}

/// Identifies the step's text, its input and its compose configuration. If one changes, an approval is void.
fn inputs_hash(ctx: &CommandContext<'_>) -> String {
    let size_and_time = |file: &PathBuf| {
        let metadata = file.metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()))
    };
    let input = match &ctx.step.input {
        Some(Input::Files(files)) => hash_key(&files.iter().map(size_and_time).collect::<Vec<_>>()),
        Some(Input::Text(text)) => hash_key(text),
        Some(Input::CapturedStdin { hash, .. }) => hash.clone(),
        Some(Input::Piped(_) | Input::OpenStdin) | None => String::new(),
    };
    let config = ctx.state.project.get().map(|project| &project.config);
    hash_key(&(config, input, ctx.step.text()))
}
