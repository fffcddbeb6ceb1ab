//! `run` and `create`.

use std::time::Duration;

use super::Work;
use super::attached::{attach, conclude};
use super::lifecycle::{report_trouble, settle};
use super::transcript::Transcript;
use crate::engine::model::Container;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::plan::access_key;
use crate::render::container::row;
use crate::text::read_file;
use crate::time;

/// Long enough for an interpreter to load an app and fail.
const WATCH: Duration = Duration::from_millis(1500);

pub async fn run(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let id_file = command
        .flags
        .value("cidfile")
        .map_or(folder.path().join("id"), |file| call.site.cwd.join(file));
    command.flags.set("cidfile", id_file.to_string_lossy());
    let made = async || match read_file(&id_file) {
        Ok(id) if !id.is_empty() => call.engine.container_if_any(id.trim()).await,
        _ => Ok(None),
    };
    let is_create = command.verb.name() == "create";
    if !is_create && !command.flags.has("detach") {
        let ended = attach(work, &command, out).await?;
        let left = match made().await? {
            Some(container) if container.state.running => format!(
                "{0} keeps running: docker logs {0}, docker stop {0}",
                container.name()
            ),
            Some(container) => row(&container, "", time::now()),
            None => "no container is left".into(),
        };
        return Ok(conclude(ended, &left, out));
    }
    let transcript = Transcript::of(work, &command, out).await?;
    let container = made().await?;
    container
        .iter()
        .for_each(|container| vouch(work, container));
    if let Some(status) = transcript.report_failure(call, out).await {
        container.iter().for_each(|container| {
            out.complain(format!(
                "{} was created and is {}",
                container.name(),
                if container.state.running {
                    "running"
                } else {
                    "not running"
                }
            ))
        });
        return Ok(status);
    }
    let settled = match &container {
        Some(container) if !is_create => {
            settle(call, &[&container.id], WATCH).await?.pop().flatten()
        }
        _ => container,
    };
    match settled.filter(|container| is_create || container.state.running || !container.host_config.auto_remove) {
        Some(container) if report_trouble(call, &container, out).await? => return Ok(1),
        Some(_) if transcript.was_shown => {}
        Some(container) => out.say(row(&container, "", time::now())),
        None => out.note("it ended at once, and --rm deleted it with its log; run it without -d to see its output"),
    }
    Ok(0)
}

/// What was just approved for a new container need not be asked again when it is started or entered.
pub fn vouch(work: Work<'_>, container: &Container) {
    for what in &work.plan.granted {
        work.call
            .memory
            .keep(access_key(work.call, &container.id, what));
    }
}
