//! `compose up` and `compose create`, answered with each service's state.

use std::collections::BTreeMap;
use std::time::Duration;

use super::changes;
use crate::base::{Result, labelled, text_if};
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::model::{Container, ContainerSummary};
use crate::output::Output;
use crate::services::compose::stale;
use crate::services::docker_cli::attached::{WaitStart, attach, conclude};
use crate::services::docker_cli::{CliOutput, attached};
use crate::services::watch::{report_trouble, wait_until_stable};
use crate::syntax::{ComposeVerb, Flag};
use crate::verbs::CommandContext;

/// Long enough for a service to load, fail and be restarted once.
const WATCH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    OnlyCreates,
    Detached,
    /// The line would have stayed attached for ever.
    MadeDetached,
    Awaiting,
}

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Manner> {
    let mut command = ctx.command.clone();
    let flags = &mut command.flags;
    let manner = if ctx.command.runs_attached() {
        plan.actions.cli = attached::cli(ctx.cli(), command).await?;
        return Ok(Manner::Awaiting);
    } else if ctx.command.is(ComposeVerb::Create) || flags.has(Flag::NoStart) {
        Manner::OnlyCreates
    } else if flags.has_any(&[Flag::Detach, Flag::Wait]) {
        Manner::Detached
    } else {
        flags.remove(&[Flag::Attach, Flag::NoAttach, Flag::AttachDependencies]);
        flags.switch(Flag::Detach);
        Manner::MadeDetached
    };
    plan.actions.cli = ctx.cli().long_call(&command).await?;
    Ok(manner)
}

/// `before` holds the project's containers as they are now.
pub async fn up(
    ctx: &CommandContext<'_>,
    manner: Manner,
    before: &[ContainerSummary],
    actions: &mut ClearedActions,
    out: &mut Output,
) -> Result<i32> {
    if manner == Manner::Awaiting {
        let ended = attach(ctx.cli(), actions.cli()?, WaitStart::WithOutput, out).await?;
        let after = vouch(ctx, actions, before).await?;
        let running = after.iter().filter(|container| container.is_running());
        let left = match labelled("still running:", running.map(ContainerSummary::name)) {
            left if left.is_empty() => "no service is running".into(),
            left => left,
        };
        return Ok(conclude(ended, &left, out));
    }
    let (project, command) = (ctx.project().await?, ctx.command);
    let services = project.select(&command.operands, !command.flags.has(Flag::NoDeps))?;
    let services = Vec::from_iter(services);
    let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
    let failure = transcript.report_failure(ctx.cli(), out).await;
    let remaining = vouch(ctx, actions, before).await?;
    let after = project.pick(&remaining, &services)?;
    let ids = Vec::from_iter(after.iter().map(|container| container.id.as_str()));
    let ran = |id: &&str| {
        before
            .iter()
            .any(|it| it.id == *id && it.state == "running")
    };
    let is_news = !ids.iter().all(ran) && failure.is_none();
    let states = wait_until_stable(ctx.watcher(), &ids, WATCH * u32::from(is_news)).await?;
    states
        .iter()
        .flatten()
        .for_each(|it| ctx.engine.learn_variables(&it.config.env));
    ctx.engine.learn_containers().await?;
    out.set_masker(ctx.engine.masker());
    let started = states
        .iter()
        .flatten()
        .filter(|_| manner != Manner::OnlyCreates);
    // A service whose hook failed was never started, and only the hook's container says why.
    let is_new_hook = |it: &&ContainerSummary| {
        it.labels.hook().is_some() && before.iter().all(|was| was.id != it.id)
    };
    let hooks = ctx
        .engine
        .inspect_containers(remaining.iter().filter(is_new_hook))
        .await?;
    let failed = report_trouble(ctx.watcher(), ctx.evidence(), started.chain(&hooks), out).await?;
    let fine = states
        .iter()
        .flatten()
        .filter(|it| !failed.contains(&it.id.as_str()));
    let fine = Vec::from_iter(fine);
    if !transcript.was_shown {
        out.print(summary(&fine, before, &remaining));
        out.print(text_if(states.is_empty(), "the project has no containers"));
        transcript.report_warnings(ctx.cli(), out);
    }
    out.note(stale::volumes(ctx.compose(), &services).await?);
    out.note(stale::left_behind(before, &remaining));
    if manner == Manner::MadeDetached {
        out.note("[ran detached; docker compose logs shows its output]");
    }
    Ok(failure.unwrap_or(i32::from(fine.len() < states.len())))
}

/// Carries the approval over to the project's containers, and returns them.
pub async fn vouch(
    ctx: &CommandContext<'_>,
    actions: &ClearedActions,
    before: &[ContainerSummary],
) -> Result<Vec<ContainerSummary>> {
    let project = ctx.project().await?;
    let after = ctx.engine.project_containers(&project.name).await?;
    if !actions.granted.is_empty() {
        for container in ctx.engine.inspect_containers(&after).await? {
            let is_new = before.iter().all(|was| was.id != container.id);
            (actions.granted).remember_for(&container, is_new, ctx.sandbox, &ctx.gate_context);
        }
    }
    Ok(after)
}

/// The services by state, then what was replaced or removed.
fn summary(fine: &[&Container], before: &[ContainerSummary], after: &[ContainerSummary]) -> String {
    let mut by_state: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
    for container in fine {
        let state: String = match (
            container.state.status.as_str(),
            container.state.health.status.as_str(),
        ) {
            ("running", "starting") => "up, health starting".into(),
            ("running", _) => "up".into(),
            ("exited", _) => format!("exit {}", container.state.exit_code),
            (status, _) => status.into(),
        };
        let restarts = container.restart_count;
        let state = state + &text_if(restarts > 0, format!(", restarted x{restarts}"));
        *by_state
            .entry(state)
            .or_default()
            .entry(container.config.labels.service().unwrap_or_default())
            .or_default() += 1;
    }
    let states = by_state.iter().map(|(state, services)| {
        labelled(
            &format!("{state}:"),
            services.iter().map(|(name, count)| {
                format!("{name}{}", text_if(*count > 1, format!(" x{count}")))
            }),
        )
    });
    crate::base::join_lines(states.chain([changes::replaced(before, after)]))
}
