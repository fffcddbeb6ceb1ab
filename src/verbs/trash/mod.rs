//! The verbs that dtool adds for its trash: `trash`, `snapshot` and `undo`.

mod choice;
mod files;
mod list;
mod obstacles;
mod rebuild;
mod restarts;
mod snapshot;
mod undo;

use futures_util::FutureExt;

use super::{CommandContext, Executor};
use crate::base::{Error, Result, one_line, truncate};
use crate::effect::PlanBuilder;
use crate::syntax::TrashVerb;
use crate::trash::{Backup, Trash};

pub async fn plan(
    verb: TrashVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    match verb {
        TrashVerb::List => Ok(Executor::read(|ctx, out| list::list(ctx, out).boxed())),
        TrashVerb::Snapshot => snapshot::plan(ctx, plan).await,
        TrashVerb::Undo => undo::plan(ctx, plan).await,
    }
}

pub fn find_backup(trash: &Trash, id: &str) -> Result<Backup> {
    let absent = || {
        Error::NotFound(format!(
            "the trash holds no {id}; docker trash lists the backups"
        ))
    };
    match trash.backup(id.parse().map_err(|_| absent())?) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(absent()),
        other => other.map_err(|error| unreadable(id, error)),
    }
}

fn unreadable(id: impl std::fmt::Display, error: std::io::Error) -> Error {
    Error::Failed(format!("cannot read {id} in the trash: {error}"))
}

/// The same each time, since a yes is tied to its question's words.
fn origin(bundle: &Backup) -> String {
    let at = jiff::Timestamp::from_second(bundle.time).unwrap_or_default();
    let at = at
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%b %-d %H:%M");
    one_line(&format!(
        "{}, `{}` of {at}",
        bundle.id,
        truncate(&bundle.command, 60)
    ))
}
