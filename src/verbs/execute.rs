//! What is left to do once a plan has passed the gate.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::CommandContext;
use crate::base::{Error, Result};
use crate::engine::ReadAccess;
use crate::gate::Clearance;
use crate::output::Output;
use crate::services::backup;
use crate::services::docker_cli::passthrough;

/// A change's typed arguments and findings, which it needs to act and to report.
pub trait Execute: Send + Sync + 'static {
    /// Its `act` has work to do around the real docker, where that runs what was typed. Any other is then left out.
    const ACTS_NATIVELY: bool = false;

    /// Its `act` has work to do before anything is kept, and then calls [`backup::before`].
    const KEEPS_LATER: bool = false;

    /// Returns the exit status.
    fn execute(
        self,
        ctx: &CommandContext<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send;
}

type Exit<'a> = BoxFuture<'a, Result<i32>>;
type Remainder =
    dyn for<'a> FnOnce(&'a CommandContext<'a>, Clearance, &'a mut Output) -> Exit<'a> + Send + Sync;

pub struct Executor(Box<Remainder>);

impl<D: Execute> From<D> for Executor {
    fn from(deed: D) -> Self {
        Self(Box::new(|ctx, mut clearance, out| {
            async move {
                if !D::KEEPS_LATER {
                    Box::pin(backup::create(ctx, &mut clearance, out)).await?;
                }
                match ctx.is_native() {
                    true if D::ACTS_NATIVELY => deed.execute(ctx, clearance, out).await,
                    true => Executor::typed().0(ctx, clearance, out).await,
                    false => {
                        // As in docker, names that were not found fail a command that has done the rest.
                        let misses = clearance.not_found.clone();
                        let status = deed.execute(ctx, clearance, out).await?;
                        misses.iter().for_each(|miss| out.print_error(miss));
                        Ok(if status == 0 {
                            i32::from(!misses.is_empty())
                        } else {
                            status
                        })
                    }
                }
            }
            .boxed()
        }))
    }
}

impl Executor {
    /// A read leaves nothing behind, so cancelling it is just dropping it.
    pub fn read(
        read: impl for<'a> FnOnce(&'a CommandContext<'a>, &'a mut Output) -> Exit<'a>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(Box::new(|ctx, _, out| {
            let status = ctx.caller.cancel.run_until_cancelled(read(ctx, out));
            (status.map(|status| status.unwrap_or(Err(Error::failed("cancelled"))))).boxed()
        }))
    }

    /// The real docker runs what was typed, and dtool adds nothing.
    pub fn typed() -> Self {
        Self(Box::new(|ctx, mut clearance, out| {
            async move { passthrough::run(ctx, &mut clearance, out).await }.boxed()
        }))
    }

    /// The real docker gets to say why the command cannot work.
    pub fn failing(cause: String, sight: ReadAccess) -> Self {
        Self(Box::new(move |ctx, _, out| {
            passthrough::fail(ctx, cause, sight, out).boxed()
        }))
    }

    pub async fn run(
        self,
        ctx: &CommandContext<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        out.set_masker(ctx.engine.masker());
        self.0(ctx, clearance, out).await
    }
}
