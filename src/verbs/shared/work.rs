//! What is left to do once a plan has passed the gate.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Call, keep, native};
use crate::answer::Output;
use crate::base::{Error, Result};
use crate::engine::Sight;
use crate::gate::Clearance;

/// A change's typed arguments and findings, which it needs to act and to report.
pub trait Deed: Send + Sync + 'static {
    /// Its `act` has work to do around the real docker, where that runs what was typed. Any other is then left out.
    const ACTS_NATIVELY: bool = false;

    /// Its `act` has work to do before anything is kept, and then calls [`keep::before`].
    const KEEPS_LATER: bool = false;

    /// Returns the exit status.
    fn act(
        self,
        call: &Call<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send;
}

type Exit<'a> = BoxFuture<'a, Result<i32>>;
type Remainder =
    dyn for<'a> FnOnce(&'a Call<'a>, Clearance, &'a mut Output) -> Exit<'a> + Send + Sync;

pub struct Work(Box<Remainder>);

impl<D: Deed> From<D> for Work {
    fn from(deed: D) -> Self {
        Self(Box::new(|call, mut clearance, out| {
            async move {
                if !D::KEEPS_LATER {
                    Box::pin(keep::before(call, &mut clearance, out)).await?;
                }
                match call.is_native() {
                    true if D::ACTS_NATIVELY => deed.act(call, clearance, out).await,
                    true => Work::typed().0(call, clearance, out).await,
                    false => {
                        // As in docker, names that were not found fail a command that has done the rest.
                        let misses = clearance.misses.clone();
                        let status = deed.act(call, clearance, out).await?;
                        misses.iter().for_each(|miss| out.complain(miss));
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

impl Work {
    /// A read leaves nothing behind, so cancelling it is just dropping it.
    pub fn read(
        read: impl for<'a> FnOnce(&'a Call<'a>, &'a mut Output) -> Exit<'a> + Send + Sync + 'static,
    ) -> Self {
        Self(Box::new(|call, _, out| {
            let status = call.caller.cancel.run_until_cancelled(read(call, out));
            (status.map(|status| status.unwrap_or(Err(Error::failed("cancelled"))))).boxed()
        }))
    }

    /// The real docker runs what was typed, and dtool adds nothing.
    pub fn typed() -> Self {
        Self(Box::new(|call, mut clearance, out| {
            async move { native::run(call, &mut clearance, out).await }.boxed()
        }))
    }

    /// The real docker gets to say why the command cannot work.
    pub fn failing(cause: String, sight: Sight) -> Self {
        Self(Box::new(move |call, _, out| {
            native::fail(call, cause, sight, out).boxed()
        }))
    }

    pub async fn carry_out(
        self,
        call: &Call<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        out.remask(call.engine.masker());
        self.0(call, clearance, out).await
    }
}
