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

use super::shared::{Call, Work};

use crate::base::{Error, Result, cut, one_line};
use crate::effect::Plan;
use crate::syntax::TrashVerb;
use crate::trash::{Bundle, Trash};

pub async fn plan(verb: TrashVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    match verb {
        TrashVerb::List => Ok(Work::read(|call, out| list::list(call, out).boxed())),
        TrashVerb::Snapshot => snapshot::plan(call, plan).await,
        TrashVerb::Undo => undo::plan(call, plan).await,
    }
}

pub fn bundle_named(trash: &Trash, id: &str) -> Result<Bundle> {
    let absent = || {
        Error::NotFound(format!(
            "the trash holds no {id}; docker trash lists what it does"
        ))
    };
    match trash.bundle(id.parse().map_err(|_| absent())?) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(absent()),
        other => other.map_err(|error| unreadable(id, error)),
    }
}

fn unreadable(id: impl std::fmt::Display, error: std::io::Error) -> Error {
    Error::Failed(format!("cannot read {id} in the trash: {error}"))
}

/// The same each time, since a yes is tied to its question's words.
fn origin(bundle: &Bundle) -> String {
    let at = jiff::Timestamp::from_second(bundle.time).unwrap_or_default();
    let at = at
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%b %-d %H:%M");
    one_line(&format!(
        "{}, `{}` of {at}",
        bundle.id,
        cut(&bundle.command, 60)
    ))
}
