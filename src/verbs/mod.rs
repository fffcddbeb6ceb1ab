//! Carries out one cleared command and writes its outcome.

mod adjust;
mod attached;
mod build;
mod compose;
mod help;
pub mod inspect;
mod lifecycle;
pub mod lists;
mod logs;
mod passthrough;
mod remove;
mod run;
mod stale;
pub mod swarm;
pub mod system;
mod transcript;
pub mod why;

use crate::answer::Output;
use crate::base::{Error, Result};
use crate::call::Call;
use crate::confirm::Cleared;
use crate::ledger;
use crate::plan::Plan;
use crate::syntax::Route;

/// A command that may run.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub call: &'a Call<'a>,
    pub plan: &'a Plan,
    pub cleared: &'a Cleared,
}

/// Returns the command's exit status.
pub async fn carry_out(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let call = work.call;
    let route = call.command.route();
    out.remask(call.engine.masker());
    if call.command.is_read() {
        // A read leaves nothing behind, so cancelling it is just dropping it.
        return call
            .caller
            .cancel
            .run_until_cancelled(read(call, out))
            .await
            .unwrap_or(Err(Error::failed("cancelled")));
    }
    let plan = work.plan;
    if route.is_removal() {
        Box::pin(ledger::remember_before_removing(call, &plan.containers)).await?;
    }
    let status = change(work, out).await;
    let claimed = plan.claims.iter().map(|claim| claim.volume.as_str());
    let removed = plan.targets.iter().filter(|target| target.is_volume());
    let changed = claimed.chain(removed.map(|volume| volume.id.as_str()));
    Box::pin(ledger::remember(call, changed.collect(), &plan.claims)).await;
    status
}

async fn change(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let status = match work.call.command.route() {
        Route::Switch(to) => lifecycle::switch(work, to, out).await?,
        Route::Run => run::run(work, out).await?,
        Route::Exec => attached::exec(work, out).await?,
        Route::Build | Route::Fetch => build::images(work, out).await?,
        Route::Push => build::push(work, out).await?,
        Route::ComposeUp => compose::up(work, out).await?,
        Route::ComposeRun => attached::compose_run(work, out).await?,
        Route::Scale => swarm::scale(work, out).await?,
        route if route.is_removal() => remove::remove(work, out).await?,
        _ => adjust::change(work, out).await?,
    };
    work.plan.misses.iter().for_each(|miss| out.complain(miss));
    Ok(if status == 0 && !work.plan.misses.is_empty() {
        1
    } else {
        status
    })
}

async fn read(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    match (call.command.route(), call.command.verb.view) {
        (Route::Show(_) | Route::Inspect(_), _) if call.wants_docker_text() => {
            passthrough::docker_text(call, out).await
        }
        (Route::Show(_), Some(view)) => {
            let text = view(call).await?;
            out.say(if text.is_empty() { "none" } else { &text });
            Ok(0)
        }
        (Route::Show(_), None) => passthrough::table(call, out).await,
        (Route::Inspect(kind), _) => inspect::inspect(call, kind, out).await,
        (Route::Logs, _) => logs::logs(call, out).await,
        (Route::Why, _) => why::why(call, out).await,
        (Route::Wait, _) => lifecycle::wait(call, out).await,
        (Route::ComposeConfig, _) => compose::config(call, out).await,
        (Route::Help, _) => help::help(call, out).await,
        _ => passthrough::client(call, call.command.argv(), out).await,
    }
}
