//! The families of verbs. Each owns its typed arguments, plan, action and report, and matches every
//! one of its rows in the table, so that a verb with no plan does not compile.

mod about;
mod adjust;
mod compose;
mod image;
mod lifecycle;
mod logs;
mod look;
mod remove;
mod run;
pub mod shared;
mod swarm;
mod why;

use futures_util::FutureExt;

use shared::{Call, Work, project};

use crate::base::{Result, key};
use crate::effect::{Effect, Plan, Site};
use crate::syntax::{AboutVerb, AdjustVerb, Flag, ImageVerb, Invocation, Route, WhyVerb};

/// What a command would do, as far as its text tells.
pub fn foresee(command: &Invocation, site: Site<'_>) -> Vec<Effect> {
    let mut effects = vec![Effect::Command(command.clone())];
    if command.is(AboutVerb::Help) {
        return effects;
    }
    let flags = &command.flags;
    let mut counts = flags
        .values(Flag::Scale)
        .filter_map(|it| it.rsplit_once('='));
    effects.extend(
        counts
            .any(|(_, count)| is_zero(count))
            .then_some(Effect::ScalesToNothing),
    );
    effects.extend(
        flags
            .value(Flag::Timeout)
            .is_some_and(is_zero)
            .then_some(Effect::KillsAtOnce),
    );
    let takes_stream = command.is(AdjustVerb::Copy) || command.is(ImageVerb::Build);
    let streams = command.operands.iter().filter(|_| takes_stream);
    let mut inputs = command
        .compose
        .values(Flag::File)
        .chain(flags.values(Flag::File))
        .chain(streams.map(String::as_str));
    if inputs.any(|input| input == "-") {
        let cause = "a command has no input stream here; name a file instead of -";
        effects.push(Effect::Forbidden(cause.into()));
    }
    effects.extend(site.effects(project::source_wants(command)));
    effects.extend(match command.route() {
        Route::Run(verb) => run::foresee(verb, command, site),
        Route::Adjust(verb) => site.effects(adjust::wants(verb, command, site.cwd)),
        Route::Image(verb) => site.effects(image::wants(verb, command)),
        Route::Compose(verb) => site.effects(compose::wants(verb, command)),
        // These take nothing from the host.
        Route::Look(_) | Route::Logs(_) | Route::Why(_) | Route::About(_) => Vec::new(),
        Route::Lifecycle(_) | Route::Remove(_) | Route::Swarm(_) => Vec::new(),
    });
    effects
}

/// The plan of a step whose objects do not exist yet.
pub fn sketch(call: &Call<'_>) -> Plan {
    let config = call.project.get().map(|project| key(&project.config));
    Plan {
        basis: config.unwrap_or_default(),
        ..Plan::of(foresee(call.command, call.site))
    }
}

/// What it would really do on this engine: names become full IDs, and the engine is asked what
/// would be lost or exposed. Planning changes nothing.
pub async fn plan(call: &Call<'_>) -> Result<(Plan, Work)> {
    let (command, mut whole) = (call.command, Plan::default());
    let plan = &mut whole;
    if command.route().verb().has_project() {
        project::files(call, plan).await?;
    }
    let work = match command.route() {
        Route::Look(verb) => Work::read(move |call, out| look::read(verb, call, out).boxed()),
        Route::Logs(verb) => Work::read(move |call, out| logs::read(verb, call, out).boxed()),
        Route::Why(WhyVerb::Why) => Work::read(|call, out| why::why(call, out).boxed()),
        Route::About(verb) => Work::read(move |call, out| about::read(verb, call, out).boxed()),
        Route::Lifecycle(verb) => lifecycle::plan(verb, call, plan).await?,
        Route::Run(verb) => run::plan(verb, call, plan).await?,
        Route::Adjust(verb) => adjust::plan(verb, call, plan).await?,
        Route::Image(verb) => image::plan(verb, call, plan).await?,
        Route::Compose(verb) => compose::plan(verb, call, plan).await?,
        Route::Remove(verb) => remove::plan(verb, call, plan).await?,
        Route::Swarm(verb) => swarm::plan(verb, call, plan).await?,
    };
    project::namesakes(call, plan).await?;
    plan.effects.extend(foresee(command, call.site));
    Ok((whole, work))
}

/// In any spelling that Go takes, such as `00`, `-0` or `0x0`.
fn is_zero(number: &str) -> bool {
    number.contains('0') && number.chars().all(|c| "0+-_ xXoObB".contains(c))
}
