//! Starts or stops the containers of a cleared plan, and prints the states that result.

use std::time::Duration;

use crate::base::{Result, join_words};
use crate::effect::Transition;
use crate::engine::ExitReason;
use crate::gate::ClearedActions;
use crate::model::Container;
use crate::output::Output;
use crate::services::compose::stale;
use crate::services::docker_cli::attached::{self, WaitStart, still_running_note};
use crate::services::docker_cli::captured::explain_error;
use crate::services::docker_cli::exit_status_with_note;
use crate::services::watch::{describe_outcome, report_failures, wait_until_stable};
use crate::verbs::{CommandContext, Execute};

/// Long enough for a program to fail on its configuration.
const WATCH_TIME: Duration = Duration::from_millis(800);

/// `docker start --attach`
pub struct StartAttached;

pub struct ChangeState {
    pub transition: Transition,
}

/// The result of sending a change, before the containers are watched.
struct Changed {
    status: i32,
    /// The containers that were changed, as they were before.
    containers: Vec<Container>,
}

impl Execute for StartAttached {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let cli = actions.cli()?;
        let id = cli.command.operand(0).to_owned();
        let reason = attached::run(ctx.cli(), cli, WaitStart::Now, out).await?;
        let left_running = match ctx.engine.container_if_any(&id).await? {
            Some(container) if container.state.running => still_running_note(&container),
            _ if reason == ExitReason::OutputClosed => String::new(),
            _ => "the container has ended".into(),
        };
        Ok(exit_status_with_note(reason, &left_running, out))
    }
}

impl Execute for ChangeState {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let has_nothing_to_do = actions.containers.is_empty() && actions.not_found.is_empty();
        let changed = if ctx.command.verb.is_compose() {
            change_with_compose(ctx, actions, out).await?
        } else {
            self.change_with_api(ctx, actions, out).await?
        };

        let has_failed_start = self.report_states(ctx, &changed.containers, out).await?;
        let status = if has_failed_start { 1 } else { changed.status };
        if has_nothing_to_do && status == 0 {
            out.print("no containers");
        }
        Ok(status)
    }
}

async fn change_with_compose(
    ctx: &CommandContext<'_>,
    mut actions: ClearedActions,
    out: &mut Output,
) -> Result<Changed> {
    let output = ctx.run_cli(&mut actions, out).await?;
    let failure_status = output.report_failure(ctx.cli(), out).await;
    if failure_status.is_none() && !output.was_printed {
        output.report_warnings(ctx.cli(), out);
    }
    Ok(Changed {
        status: failure_status.unwrap_or(0),
        containers: actions.containers,
    })
}

impl ChangeState {
    async fn change_with_api(
        &self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<Changed> {
        let send = |change| async move { Ok(ctx.engine.change_state(change).await) };
        let mut results = Vec::new();
        if self.transition == Transition::Stop {
            results = ctx
                .engine
                .for_each_concurrently(actions.state_changes, send)
                .await?;
        } else {
            // The order in which the containers are named may matter when they start.
            for change in actions.state_changes {
                results.push(ctx.engine.change_state(change).await);
            }
        }

        let mut changed = Changed {
            status: 0,
            containers: Vec::new(),
        };
        for (container, result) in actions.containers.into_iter().zip(results) {
            match result {
                Ok(()) => changed.containers.push(container),
                Err(error) => {
                    let message = error.to_string().replace(&container.id, container.name());
                    let cause = explain_error(ctx.cli(), &message).await;
                    out.print_error(format!("{}: {cause}", container.name()));
                    changed.status = 1;
                }
            }
        }
        Ok(changed)
    }

    /// Prints each container's new state, or its diagnosis if it was started and has failed.
    /// Returns whether any has.
    async fn report_states(
        &self,
        ctx: &CommandContext<'_>,
        before: &[Container],
        out: &mut Output,
    ) -> Result<bool> {
        let is_start = matches!(self.transition, Transition::Start | Transition::Restart);
        let started = if is_start { before } else { &[] };
        let ids: Vec<&str> = before
            .iter()
            .map(|container| container.id.as_str())
            .collect();
        let (after, stale_note) = tokio::try_join!(
            wait_until_stable(ctx.watcher(), &ids, self.watch_time(before)),
            Box::pin(stale::settings(ctx.compose(), started)),
        )?;

        let mut failed_ids = Vec::new();
        if is_start {
            let existing = after.iter().flatten();
            failed_ids = report_failures(ctx.watcher(), ctx.evidence(), existing, out).await?;
        }
        for (before, after) in before.iter().zip(&after) {
            if failed_ids.contains(&before.id.as_str()) {
                continue;
            }
            if !ctx.mode.is_piped {
                let state = describe_outcome(before, after.as_ref(), self.transition);
                out.print(join_words([before.name(), &state]));
            } else if !ctx.command.verb.is_compose() {
                // A pipe expects just the names, as from docker.
                out.print(before.name());
            }
        }
        out.note(stale_note);
        Ok(!failed_ids.is_empty())
    }

    /// Only a container whose program has just started is worth watching.
    fn watch_time(&self, before: &[Container]) -> Duration {
        let was_any_stopped = before.iter().any(|container| !container.state.running);
        match self.transition {
            Transition::Restart => WATCH_TIME,
            Transition::Start if was_any_stopped => WATCH_TIME,
            _ => Duration::ZERO,
        }
    }
}
