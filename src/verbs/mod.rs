//! Carries out one cleared command and writes its outcome.

mod attached;
mod build;
mod compose;
mod inspect;
mod lifecycle;
mod lists;
mod logs;
mod passthrough;
mod remove;
mod run;
mod swarm;
mod system;
mod transcript;
pub mod why;

use crate::call::Call;
use crate::command::{Route, View};
use crate::confirm::Cleared;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::plan::Plan;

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
    if !shows_only_names(call) {
        call.engine.learn_containers().await?;
    }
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
    let status = match route {
        Route::Switch(to) => lifecycle::switch(work, to, out).await?,
        Route::Run => run::run(work, out).await?,
        Route::Exec => attached::exec(work, out).await?,
        Route::Build | Route::Fetch => build::images(work, out).await?,
        Route::Push => build::push(work, out).await?,
        Route::ComposeUp => compose::up(work, out).await?,
        Route::ComposeRun => attached::compose_run(work, out).await?,
        Route::Scale => swarm::scale(work, out).await?,
        route if route.is_removal() => remove::remove(work, out).await?,
        _ => passthrough::change(work, out).await?,
    };
    work.plan.misses.iter().for_each(|miss| out.complain(miss));
    Ok(if status == 0 && !work.plan.misses.is_empty() {
        1
    } else {
        status
    })
}

async fn read(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    match call.command.route() {
        Route::Show(view) if call.wants_docker_text() => {
            passthrough::docker_text(call, view, out).await
        }
        Route::Show(View::Table) => passthrough::table(call, out).await,
        Route::Show(View::Inspect(kind)) => inspect::inspect(call, kind, out).await,
        Route::Show(view) => {
            let text = show(call, view).await?;
            out.say(if text.is_empty() { "none" } else { &text });
            Ok(0)
        }
        Route::Logs => logs::logs(call, out).await,
        Route::Why => why::why(call, out).await,
        Route::Wait => lifecycle::wait(call, out).await,
        Route::ComposeConfig => compose::config(call, out).await,
        Route::Help => passthrough::help(call, out).await,
        _ => passthrough::client(call, out).await,
    }
}

async fn show(call: &Call<'_>, view: View) -> Result<String> {
    match view {
        View::Containers => lists::containers(call).await,
        View::ComposeContainers => lists::compose_containers(call).await,
        View::Projects => lists::projects(call).await,
        View::Images => lists::images(call).await,
        View::Networks => lists::networks(call).await,
        View::Volumes => lists::volumes(call).await,
        View::Top => inspect::top(call).await,
        View::Ports => inspect::ports(call).await,
        View::Diff => inspect::diff(call).await,
        View::History => inspect::history(call).await,
        View::Stats => system::stats(call).await,
        View::Events => system::events(call).await,
        View::Info => Ok(crate::render::system::info(
            &call.engine.json("/info").await?,
        )),
        View::Version => Ok(crate::render::system::version(
            &call.engine.json("/version").await?,
        )),
        View::Services => swarm::services(call).await,
        View::Tasks => swarm::tasks(call).await,
        View::Nodes => swarm::nodes(call).await,
        View::Stacks => swarm::stacks(call).await,
        View::Inspect(_) | View::Table => Err(Error::failed("this view writes its own text")),
    }
}

/// Such an answer has no place for a secret, so the containers need not be read for theirs.
fn shows_only_names(call: &Call<'_>) -> bool {
    use View::*;
    match call.command.route() {
        Route::Help | Route::Client | Route::ComposeConfig => true,
        Route::Show(
            Containers | ComposeContainers | Projects | Images | Networks | Volumes | Stats | Info
            | Version,
        ) => {
            !call.wants_docker_text()
                || call.command.flags.has("quiet") && !call.command.flags.has("format")
        }
        _ => false,
    }
}
