//! Runs `compose up` or `compose create`, and answers with the state of each service.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{changes, remember_granted_access};
use crate::base::{Result, join_lines, labelled, text_if};
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::model::{Container, ContainerSummary};
use crate::output::Output;
use crate::services::compose::stale;
use crate::services::docker_cli::attached::{self, WaitStart};
use crate::services::docker_cli::exit_status_with_note;
use crate::services::watch::{report_failures, wait_until_stable};
use crate::syntax::{ComposeVerb, Flag};
use crate::verbs::CommandContext;

/// Long enough for a service to load, fail and be restarted once.
const WATCH_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum UpMode {
    CreateOnly,
    Detached,
    /// dtool has added `--detach`, since the command would never have ended.
    ForcedDetached,
    /// It ends when a container does, as with `--exit-code-from`.
    Attached,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<UpMode> {
    let mut command = ctx.command.clone();
    if command.runs_attached() {
        plan.actions.cli = Some(attached::call(ctx.cli(), command).await?);
        return Ok(UpMode::Attached);
    }

    let mode = if command.is(ComposeVerb::Create) || command.flags.has(Flag::NoStart) {
        UpMode::CreateOnly
    } else if command.flags.has_any(&[Flag::Detach, Flag::Wait]) {
        UpMode::Detached
    } else {
        command
            .flags
            .remove(&[Flag::Attach, Flag::NoAttach, Flag::AttachDependencies]);
        command.flags.switch(Flag::Detach);
        UpMode::ForcedDetached
    };
    plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
    Ok(mode)
}

/// `before` holds the project's containers as they are now.
pub async fn run(
    ctx: &CommandContext<'_>,
    mode: UpMode,
    before: &[ContainerSummary],
    actions: &mut ClearedActions,
    out: &mut Output,
) -> Result<i32> {
    if mode == UpMode::Attached {
        run_attached(ctx, before, actions, out).await
    } else {
        run_detached(ctx, mode, before, actions, out).await
    }
}

async fn run_attached(
    ctx: &CommandContext<'_>,
    before: &[ContainerSummary],
    actions: &mut ClearedActions,
    out: &mut Output,
) -> Result<i32> {
    let reason = attached::run(ctx.cli(), actions.cli()?, WaitStart::FirstOutput, out).await?;
    let after = remember_granted_access(ctx, actions, before).await?;

    let running = after.iter().filter(|container| container.is_running());
    let mut left_running = labelled("still running:", running.map(ContainerSummary::name));
    if left_running.is_empty() {
        left_running = "no service is running".into();
    }
    Ok(exit_status_with_note(reason, &left_running, out))
}

async fn run_detached(
    ctx: &CommandContext<'_>,
    mode: UpMode,
    before: &[ContainerSummary],
    actions: &mut ClearedActions,
    out: &mut Output,
) -> Result<i32> {
    let project = ctx.project().await?;
    let with_dependencies = !ctx.command.flags.has(Flag::NoDeps);
    let services = project.select(&ctx.command.operands, with_dependencies)?;
    let services: Vec<String> = services.into_iter().collect();

    let output = ctx.run_cli(actions, out).await?;
    let failure_status = output.report_failure(ctx.cli(), out).await;
    let after = remember_granted_access(ctx, actions, before).await?;

    let selected = project.select_containers(&after, &services)?;
    let has_started_any = selected
        .iter()
        .any(|container| !changes::was_running(container, before));
    let watch_time = if has_started_any && failure_status.is_none() {
        WATCH_TIME
    } else {
        Duration::ZERO
    };
    let ids: Vec<&str> = selected
        .iter()
        .map(|container| container.id.as_str())
        .collect();
    let states = wait_until_stable(ctx.watcher(), &ids, watch_time).await?;
    let containers: Vec<&Container> = states.iter().flatten().collect();
    ctx.learn_secrets_of(containers.iter().copied(), out)
        .await?;

    // A service whose hook has failed was never started, and only the hook's container says why.
    let hooks = ctx
        .engine
        .inspect_containers(new_hooks(before, &after))
        .await?;
    let mut should_run: Vec<&Container> = Vec::new();
    if mode != UpMode::CreateOnly {
        should_run.extend(&containers);
    }
    should_run.extend(&hooks);
    let failed_ids = report_failures(ctx.watcher(), ctx.evidence(), should_run, out).await?;
    let mut working = containers;
    working.retain(|container| !failed_ids.contains(&container.id.as_str()));

    if !output.was_printed {
        out.print(services_by_state(&working));
        out.print(changes::describe_replaced(before, &after));
        out.print(text_if(
            selected.is_empty(),
            "the project has no containers",
        ));
        output.report_warnings(ctx.cli(), out);
    }
    out.note(stale::volumes(ctx.compose(), &services).await?);
    out.note(stale::left_behind(before, &after));
    if mode == UpMode::ForcedDetached {
        out.note("[ran detached; docker compose logs shows its output]");
    }
    Ok(failure_status.unwrap_or(i32::from(working.len() < selected.len())))
}

/// Returns the containers that compose has just created to run hooks.
fn new_hooks<'a>(
    before: &[ContainerSummary],
    after: &'a [ContainerSummary],
) -> Vec<&'a ContainerSummary> {
    after
        .iter()
        .filter(|container| container.labels.hook().is_some())
        .filter(|container| before.iter().all(|old| old.id != container.id))
        .collect()
}

/// Returns a line for each state, such as `up: api db worker x3`.
fn services_by_state(containers: &[&Container]) -> String {
    let mut by_state: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
    for container in containers {
        let service = container.config.labels.service().unwrap_or_default();
        let replica_counts = by_state.entry(describe_state(container)).or_default();
        *replica_counts.entry(service).or_default() += 1;
    }

    join_lines(by_state.iter().map(|(state, replica_counts)| {
        let services = replica_counts.iter().map(|(service, count)| match count {
            1 => (*service).to_owned(),
            _ => format!("{service} x{count}"),
        });
        labelled(&format!("{state}:"), services)
    }))
}

fn describe_state(container: &Container) -> String {
    let state = &container.state;
    let mut text = match state.status.as_str() {
        "running" if state.health.status == "starting" => "up, health starting".into(),
        "running" => "up".into(),
        "exited" => format!("exit {}", state.exit_code),
        status => status.to_owned(),
    };
    if container.restart_count > 0 {
        text += &format!(", restarted x{}", container.restart_count);
    }
    text
}
