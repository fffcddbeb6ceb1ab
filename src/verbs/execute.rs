//! Runs a plan that the gate has cleared.
//!
//! Every change goes through the same steps: [`Execute::prepare`], the backup, and then either
//! [`Execute::execute`] or, where the real docker runs the command, [`Execute::pass_through`].

use std::ops::ControlFlow;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::CommandContext;
use crate::base::{Error, Result};
use crate::gate::{Clearance, ClearedActions};
use crate::output::Output;
use crate::services::backup;
use crate::services::created::Observer;
use crate::services::docker_cli::RealDocker;

/// A verb's part in making a change. A value holds what the verb found out while planning.
pub trait Execute: Sized + Send + Sync + 'static {
    /// Does what must come before the backup. `Break` ends the step with that exit status.
    fn prepare(
        &mut self,
        _ctx: &CommandContext<'_>,
        _clearance: &mut Clearance,
        _out: &mut Output,
    ) -> impl Future<Output = Result<ControlFlow<i32>>> + Send {
        async { Ok(ControlFlow::Continue(())) }
    }

    /// Takes back the work of [`Self::prepare`], after that or the backup has failed.
    fn abort(self, _ctx: &CommandContext<'_>) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Makes the change and writes dtool's report. Returns the exit status.
    fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send;

    /// Has the real docker make the change, with its own output. Returns the exit status.
    fn pass_through(
        self,
        _ctx: &CommandContext<'_>,
        docker: RealDocker<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send {
        async move { Box::pin(docker.run(&mut actions, out)).await }
    }
}

type StatusFuture<'a> = BoxFuture<'a, Result<i32>>;
type RunFn = dyn for<'a> FnOnce(&'a CommandContext<'a>, Clearance, &'a mut Output) -> StatusFuture<'a>
    + Send
    + Sync;

/// The code that runs one step once its plan is cleared. Each planner returns one.
pub struct Executor(Box<RunFn>);

impl<Change: Execute> From<Change> for Executor {
    fn from(change: Change) -> Self {
        Self(Box::new(|ctx, clearance, out| {
            run_change(change, ctx, clearance, out).boxed()
        }))
    }
}

impl Executor {
    /// An executor for a command that changes nothing, and so can be cancelled at any point.
    pub fn read(
        read: impl for<'a> FnOnce(&'a CommandContext<'a>, &'a mut Output) -> StatusFuture<'a>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(Box::new(|ctx, _clearance, out| {
            let reading = ctx.caller.cancel.run_until_cancelled(read(ctx, out));
            async { reading.await.unwrap_or(Err(Error::failed("cancelled"))) }.boxed()
        }))
    }

    /// An executor that leaves everything to the real docker, for a plan without backups.
    pub fn real_docker(
        run: impl for<'a> FnOnce(RealDocker<'a>, ClearedActions, &'a mut Output) -> StatusFuture<'a>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(Box::new(|ctx, clearance, out| {
            async {
                let shim = ctx.mode.shim();
                let shim = shim.ok_or(Error::failed("only the shim can run the real docker"))?;
                run(
                    RealDocker::new(ctx.cli(), shim),
                    clearance.release(&[])?,
                    out,
                )
                .await
            }
            .boxed()
        }))
    }

    /// Returns the step's exit status. What the step creates is recorded as its session's.
    pub async fn run(
        self,
        ctx: &CommandContext<'_>,
        mut clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        out.set_masker(ctx.engine.masker());
        let creations = std::mem::take(&mut clearance.creations);
        let step = self.0(ctx, clearance, out);
        if ctx.command.is_read() {
            return step.await;
        }
        let project = ctx.state.project.get();
        let observer = Observer::new(ctx.created(), ctx.command, project, ctx.sandbox, creations);
        observer.watch(step).boxed().await
    }
}

async fn run_change(
    mut change: impl Execute,
    ctx: &CommandContext<'_>,
    mut clearance: Clearance,
    out: &mut Output,
) -> Result<i32> {
    let backed_up = match Box::pin(change.prepare(ctx, &mut clearance, out)).await {
        Ok(ControlFlow::Continue(())) => {
            Box::pin(backup::create(ctx.backup(), clearance, out)).await
        }
        Ok(ControlFlow::Break(status)) => return Ok(status),
        Err(error) => Err(error),
    };
    let actions = match backed_up {
        Ok(actions) => actions,
        Err(error) => {
            Box::pin(change.abort(ctx)).await;
            return Err(error);
        }
    };

    Box::pin(backup::await_health_after_pauses(ctx.backup())).await?;
    if let Some(shim) = ctx.mode.passthrough() {
        let docker = RealDocker::new(ctx.cli(), shim);
        return Box::pin(change.pass_through(ctx, docker, actions, out)).await;
    }

    let not_found = actions.not_found.clone();
    let status = Box::pin(change.execute(ctx, actions, out)).await?;
    for error in &not_found {
        out.print_error(error);
    }
    // As in docker, a name that was not found fails a command that has done the rest.
    if status == 0 && !not_found.is_empty() {
        return Ok(1);
    }
    Ok(status)
}
