//! `compose up` and `compose config`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::attached::{Begins, attach, conclude};
use super::lifecycle::{report_trouble, settle};
use super::transcript::Transcript;
use super::{Work, passthrough, run, stale};
use crate::answer::Output;
use crate::base::{Result, labelled, when};
use crate::call::Call;
use crate::engine::cli::Cli;
use crate::engine::lines::Stream;
use crate::engine::model::{Container, Summary};

/// Long enough for a service to load, fail and be restarted once.
const WATCH: Duration = Duration::from_secs(2);
/// With these, the point of `up` is to wait for a container's end.
const FOREGROUND_FLAGS: [&str; 3] = [
    "abort-on-container-exit",
    "abort-on-container-failure",
    "exit-code-from",
];
/// With these, `config` needs the project's own files.
const UNRESOLVED_FLAGS: [&str; 7] = [
    "environment",
    "hash",
    "variables",
    "no-interpolate",
    "no-normalize",
    "no-path-resolution",
    "no-env-resolution",
];

pub async fn up(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    let project = call.project().await?;
    let services =
        Vec::from_iter(project.select(&command.operands, !command.flags.has("no-deps"))?);
    let before = call.engine.project_containers(&project.name).await?;
    if FOREGROUND_FLAGS.iter().any(|flag| command.flags.has(flag)) {
        let ended = attach(work, &command, Begins::WithOutput, out).await?;
        let after = vouch_for_project(work, &before).await?;
        let running = after.iter().filter(|container| container.is_running());
        let left = match labelled("still running:", running.map(Summary::name)) {
            left if left.is_empty() => "no service is running".into(),
            left => left,
        };
        return Ok(conclude(ended, &left, out));
    }
    let starts = command.verb.name() == "compose up" && !command.flags.has("no-start");
    let is_foreground = starts && !command.flags.has("detach") && !command.flags.has("wait");
    if is_foreground {
        command
            .flags
            .remove(&["attach", "no-attach", "attach-dependencies"]);
        command.flags.switch("detach", true);
    }
    let transcript = Transcript::of(work, &command, out).await?;
    let failure = transcript.report_failure(call, out).await;
    let after = call.service_containers(&services).await?;
    let ids: Vec<&str> = after
        .iter()
        .map(|container| container.id.as_str())
        .collect();
    let is_news = after.iter().any(|now| {
        !before
            .iter()
            .any(|was| was.id == now.id && was.state == "running")
    });
    let states = settle(
        call,
        &ids,
        if is_news && failure.is_none() {
            WATCH
        } else {
            Duration::ZERO
        },
    )
    .await?;
    call.engine.learn_containers().await?;
    out.remask(call.engine.masker());
    let mut fine = Vec::new();
    for container in states.iter().flatten() {
        if !starts || !report_trouble(call, container, out).await? {
            fine.push(container);
        }
    }
    let remaining = vouch_for_project(work, &before).await?;
    if !transcript.was_shown {
        out.say(summary(&fine, &before, &remaining));
        out.say(when(states.is_empty(), "the project has no containers"));
        transcript.report_warnings(call, out);
    }
    out.note(stale::volumes(call, &services).await?);
    out.note(stale::left_behind(&before, &remaining));
    out.note(when(
        is_foreground,
        "[ran detached; docker compose logs shows its output]",
    ));
    Ok(failure.unwrap_or(i32::from(fine.len() < states.len())))
}

/// Carries the approval over to the project's containers, and returns them.
pub async fn vouch_for_project(work: Work<'_>, before: &[Summary]) -> Result<Vec<Summary>> {
    let call = work.call;
    let after = call
        .engine
        .project_containers(&call.project().await?.name)
        .await?;
    if !work.plan.granted.is_empty() {
        for container in call.engine.details(&after).await? {
            run::vouch(
                work,
                &container,
                before.iter().all(|was| was.id != container.id),
            );
        }
    }
    Ok(after)
}

/// The services by state, then what was replaced or removed.
fn summary(fine: &[&Container], before: &[Summary], after: &[Summary]) -> String {
    let mut by_state: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
    for container in fine {
        let state = match (
            container.state.status.as_str(),
            container.state.health.status.as_str(),
        ) {
            ("running", "starting") => "up, health starting".into(),
            ("running", _) => "up".into(),
            ("exited", _) => format!("exit {}", container.state.exit_code),
            (status, _) => status.into(),
        };
        *by_state
            .entry(state)
            .or_default()
            .entry(container.config.labels.service().unwrap_or_default())
            .or_default() += 1;
    }
    let states = by_state.iter().map(|(state, services)| {
        labelled(
            &format!("{state}:"),
            services
                .iter()
                .map(|(name, count)| format!("{name}{}", when(*count > 1, format!(" x{count}")))),
        )
    });
    let gone = before
        .iter()
        .filter(|was| after.iter().all(|now| now.id != was.id))
        .map(Summary::name);
    let (recreated, removed): (Vec<_>, Vec<_>) =
        gone.partition(|name| after.iter().any(|now| now.name() == *name));
    crate::base::lines(states.chain([
        labelled("recreated:", recreated),
        labelled("removed:", removed),
    ]))
}

/// Compose prints a configuration whose secrets are masked already, so no layout of them can slip through.
pub async fn config(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let (project, command) = (call.project().await?, call.command);
    let cli = if UNRESOLVED_FLAGS.iter().any(|flag| command.flags.has(flag)) {
        let mut args = project.file_args(&command.compose);
        args.extend(
            command
                .compose
                .values("profile")
                .map(|profile| format!("--profile={profile}")),
        );
        args.extend(
            crate::syntax::Invocation {
                compose: Default::default(),
                ..command.clone()
            }
            .argv()
            .into_iter()
            .skip(1),
        );
        Cli::new(args, call.site.cwd)
    } else {
        for warning in &project.warnings {
            let _ = out.write(Stream::Err, &format!("{warning}\n"));
        }
        let mut masked = project.config.clone();
        out.masker().json(&mut masked);
        project.cli_on(masked, command)
    };
    let ended = call
        .engine
        .read_alone(&cli, &mut |stream, line| out.write(stream, line))
        .await?;
    Ok(passthrough::status(ended, out))
}
