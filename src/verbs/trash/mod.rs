//! The verbs that dtool adds for its trash, which holds the backups: `trash` lists them, `snapshot`
//! makes one on request, and `undo` restores one.

mod list;
mod snapshot;
mod undo;

use std::fmt::Display;
use std::io;

use futures_util::FutureExt;

use super::{CommandContext, Executor};
use crate::base::{Error, Result};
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

/// Returns the backup whose ID the user has typed.
///
/// Fails with [`Error::NotFound`] if `id` is not a number or the trash has no such backup.
pub fn find_backup(trash: &Trash, id: &str) -> Result<Backup> {
    let not_found = || {
        Error::NotFound(format!(
            "the trash holds no {id}; docker trash lists the backups"
        ))
    };
    let number = id.parse().map_err(|_| not_found())?;
    match trash.backup(number) {
        Ok(backup) => Ok(backup),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(not_found()),
        Err(error) => Err(unreadable_backup(id, error)),
    }
}

fn unreadable_backup(id: impl Display, error: io::Error) -> Error {
    Error::Failed(format!("cannot read {id} in the trash: {error}"))
}
