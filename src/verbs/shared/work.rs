//! What is left to do once a plan has passed the gate.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Call, native};
use crate::answer::Output;
use crate::base::{Error, Result};
use crate::gate::Clearance;

/// A change's typed arguments and findings, which it needs to act and to report.
pub trait Deed: Send + Sync + 'static {
    /// Returns the exit status.
    fn act(
        self,
        call: &Call<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send;

    /// In place of `act`, where the caller is to hear docker itself.
    fn natively(
        self,
        call: &Call<'_>,
        mut clearance: Clearance,
        out: &mut Output,
    ) -> impl Future<Output = Result<i32>> + Send
    where
        Self: Sized,
    {
        async move { Box::pin(native::run(call, &mut clearance, out)).await }
    }
}

type Exit<'a> = BoxFuture<'a, Result<i32>>;
type Remainder =
    dyn for<'a> FnOnce(&'a Call<'a>, Clearance, &'a mut Output) -> Exit<'a> + Send + Sync;

pub struct Work(Box<Remainder>);

impl<D: Deed> From<D> for Work {
    fn from(deed: D) -> Self {
        Self(Box::new(|call, clearance, out| match call.is_native() {
            true => deed.natively(call, clearance, out).boxed(),
            false => async move {
                let misses = clearance.misses.clone();
                let status = deed.act(call, clearance, out).await?;
                Ok(with_misses(status, &misses, out))
            }
            .boxed(),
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
    pub fn failing(cause: String) -> Self {
        Self(Box::new(|call, _, out| {
            native::fail(call, cause, out).boxed()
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

/// As in docker, names that were not found fail a command that has done the rest.
pub fn with_misses(status: i32, misses: &[Error], out: &mut Output) -> i32 {
    misses.iter().for_each(|miss| out.complain(miss));
    match status {
        0 => i32::from(!misses.is_empty()),
        failed => failed,
    }
}
