//! `run` and `create`, and the one container that they make.

use std::path::PathBuf;
use std::time::Duration;

use super::Work;
use super::attached::{Begins, attach, conclude};
use super::lifecycle::{last_exit_code, report_trouble, settle};
use super::transcript::Transcript;
use crate::access::{Want, stored_wants};
use crate::answer::Output;
use crate::answer::render::container::row;
use crate::base::{Error, Result, read_file, time};
use crate::call::Call;
use crate::engine::Stopping;
use crate::engine::cli::Ended;
use crate::engine::model::{Container, is_generated_name};
use crate::plan::access_key;
use crate::syntax::{Invocation, Lifecycle};

/// Long enough for an interpreter to load an app and fail.
const WATCH: Duration = Duration::from_millis(1500);
/// How long a container that should be about to end is waited for.
const PARTING: Duration = Duration::from_secs(1);

/// How to find the container that a command makes.
pub enum Made {
    IdFile(PathBuf),
    Named(String),
    /// The file or the name is taken, so docker makes none.
    Nothing,
}

impl Made {
    pub async fn find(&self, call: &Call<'_>) -> Result<Option<Container>> {
        let name = match self {
            Self::IdFile(file) => read_file(file).unwrap_or_default(),
            Self::Named(name) => name.clone(),
            Self::Nothing => String::new(),
        };
        match name.trim() {
            "" => Ok(None),
            name => call.engine.container_if_any(name).await,
        }
    }
}

pub async fn run(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let mut command = work.plan.command.clone();
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let id_file = command
        .flags
        .value("cidfile")
        .map_or(folder.path().join("id"), |file| {
            work.call.site.cwd.join(file)
        });
    command.flags.set("cidfile", id_file.to_string_lossy());
    let made = if id_file.exists() {
        Made::Nothing
    } else {
        Made::IdFile(id_file)
    };
    launch(work, &command, &made, out).await
}

pub async fn launch(
    work: Work<'_>,
    command: &Invocation,
    made: &Made,
    out: &mut Output,
) -> Result<i32> {
    if command.verb.name() == "create" || command.flags.has("detach") {
        in_background(work, command, made, out).await
    } else {
        in_foreground(work, command, made, out).await
    }
}

async fn in_foreground(
    work: Work<'_>,
    command: &Invocation,
    made: &Made,
    out: &mut Output,
) -> Result<i32> {
    let call = work.call;
    let ended = attach(work, command, Begins::With(made), out).await?;
    let Some(container) = made.find(call).await? else {
        return Ok(conclude(ended, "no container is left", out));
    };
    vouch(work, &container, true);
    if container.state.status == "created" && !container.host_config.auto_remove {
        out.note(never_started(&container));
    }
    let now = match ended {
        Ended::Exited(status) => return Ok(status),
        Ended::Unwanted => settle(call, &[&container.id], PARTING)
            .await?
            .pop()
            .flatten(),
        // As Ctrl-C does in docker. Nobody may be left to hear that it still runs.
        Ended::Cancelled => {
            let stopping = Stopping::default();
            let stop = call
                .engine
                .switch(work.cleared, &container.id, Lifecycle::Stop, &stopping);
            let _ = tokio::time::timeout(PARTING, stop).await;
            call.engine.container_if_any(&container.id).await?
        }
        Ended::TimedOut(_) => Some(container),
    };
    let left = match now {
        Some(now) if now.state.running && ended == Ended::Cancelled => {
            format!("{} was told to stop and has not ended yet", now.name())
        }
        Some(now) if now.state.running => keeps_running(&now),
        _ if ended == Ended::Unwanted => String::new(),
        Some(now) if !now.host_config.auto_remove => row(&now, "", time::now()),
        _ => "no container is left".into(),
    };
    Ok(conclude(ended, &left, out))
}

async fn in_background(
    work: Work<'_>,
    command: &Invocation,
    made: &Made,
    out: &mut Output,
) -> Result<i32> {
    let (call, is_create) = (work.call, command.verb.name() == "create");
    let transcript = Transcript::of(work, command, out).await?;
    let container = made.find(call).await?;
    container
        .iter()
        .for_each(|container| vouch(work, container, true));
    if let Some(status) = transcript.report_failure(call, out).await {
        match container {
            Some(container) if container.state.running => out.note(keeps_running(&container)),
            Some(container) if !container.host_config.auto_remove => {
                out.note(never_started(&container))
            }
            _ => {}
        }
        return Ok(status);
    }
    let settled = match &container {
        Some(container) if !is_create => {
            settle(call, &[&container.id], WATCH).await?.pop().flatten()
        }
        _ => container,
    };
    // It may hold secrets that no other container does.
    call.engine.learn_containers().await?;
    out.remask(call.engine.masker());
    if !transcript.was_shown {
        transcript.report_warnings(call, out);
    }
    match settled.filter(|now| is_create || now.state.running || !now.host_config.auto_remove) {
        Some(container) if report_trouble(call, &container, out).await? => return Ok(1),
        Some(_) if transcript.was_shown => {}
        Some(container) => out.say(row(&container, "", time::now())),
        None => {
            let id = transcript.lines().rfind(|line| is_generated_name(line));
            let code = match id {
                Some(id) => last_exit_code(call, id).await,
                None => None,
            };
            let how = code.map_or(String::new(), |code| format!(" with exit {code}"));
            out.note(format!(
                "it ended at once{how}, and --rm deleted it with its log"
            ));
            return Ok(i32::from(code.is_some_and(|code| code != 0)));
        }
    }
    Ok(0)
}

pub fn keeps_running(container: &Container) -> String {
    format!(
        "{0} keeps running: docker logs {0}, docker stop {0}",
        container.name()
    )
}

fn never_started(container: &Container) -> String {
    format!(
        "{} was created but not started, and keeps its name",
        container.name()
    )
}

/// What was just approved for a container need not be asked again when it is started or entered.
pub fn vouch(work: Work<'_>, container: &Container, is_new: bool) {
    let (call, granted) = (work.call, &work.plan.granted);
    // The engine records settings in words of its own, and adds those that they imply.
    // Where a mount leads can change, so a mount counts only as it was judged.
    let recorded = stored_wants(container)
        .into_iter()
        .filter(|want| is_new && !granted.is_empty() && !matches!(want, Want::Bind { .. }))
        .filter_map(|want| Some(call.site.judge(&want)?.what));
    for what in recorded.chain(granted.iter().cloned()) {
        call.memory.keep(access_key(call, &container.id, &what));
    }
}
