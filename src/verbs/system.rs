//! Stats and events: the two reads that watch for a while.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::lists::filtered;
use crate::call::Call;
use crate::engine::Query;
use crate::engine::model::Container;
use crate::error::{Result, found};
use crate::json::Json;
use crate::policy::Limit;
use crate::render::system::{event_row, stats_row};
use crate::render::{container, lines, when, words};
use crate::time;

/// Long enough for a steady CPU figure.
const SAMPLE_GAP: Duration = Duration::from_millis(250);

pub async fn stats(call: &Call<'_>) -> Result<String> {
    let engine = call.engine;
    let mut containers = match call.command.operands.as_slice() {
        [] => {
            engine
                .details(
                    &engine
                        .containers(&Query::default().with("all", call.command.flags.has("all")))
                        .await?,
                )
                .await?
        }
        names => engine.each(names, |name| engine.container(name)).await?,
    };
    containers.sort_by(|a, b| a.name.cmp(&b.name));
    let host_memory = engine.json("/info").await?["MemTotal"].number();
    let sample = |container: &Container| {
        let path = format!(
            "/containers/{}/stats?stream=false&one-shot=true",
            container.id
        );
        let is_up = container.state.status == "running";
        async move {
            if is_up {
                found(engine.json(&path).await)
            } else {
                Ok(None)
            }
        }
    };
    let round = || async {
        match engine.endpoint().socket() {
            Some(_) => try_join_all(containers.iter().map(sample)).await,
            None => engine.each(&containers, sample).await,
        }
    };
    let before = round().await?;
    tokio::time::sleep(SAMPLE_GAP).await;
    let (after, now) = (round().await?, time::now());
    Ok(lines(containers.iter().zip(before.iter().zip(&after)).map(
        |(found, samples)| match samples {
            (Some(before), Some(after)) => words([
                stats_row(found.name(), before, after, host_memory),
                when(
                    container::is_wrong(found, now),
                    container::state(found, now),
                ),
            ]),
            _ => words([found.name(), &container::state(found, now)]),
        },
    )))
}

/// When a watch of events must end: at `--until`, or after the policy's time to follow.
pub fn events_end(call: &Call<'_>) -> Result<(Timestamp, bool)> {
    let now = Timestamp::now();
    let latest = now
        .checked_add(call.policy.time(Limit::FollowSeconds))
        .unwrap_or(now);
    let until = call
        .command
        .flags
        .value("until")
        .map(|until| time::moment(until, now))
        .transpose()?;
    Ok(until
        .filter(|until| *until <= latest)
        .map_or((latest, true), |until| (until, false)))
}

pub async fn events(call: &Call<'_>) -> Result<String> {
    let flags = &call.command.flags;
    let since = flags
        .value("since")
        .map(|since| time::moment(since, Timestamp::now()))
        .transpose()?;
    let (until, is_bounded) = events_end(call)?;
    let query = filtered(call)?
        .with_some("since", since.map(time::query))
        .with("until", time::query(until));
    let wants_exec = flags
        .values("filter")
        .any(|filter| filter.starts_with("event=exec"));
    let (mut latest, mut earlier, mut execs) = (VecDeque::new(), 0, 0);
    let watch = call.engine.events(&query, |event| {
        // Each health check makes three of these.
        if !wants_exec && event["Action"].text().starts_with("exec_") {
            execs += 1;
        } else {
            latest.push_back(event);
            if latest.len() > call.budget.lines / 2 {
                latest.pop_front();
                earlier += 1;
            }
        }
        ControlFlow::Continue(())
    });
    // The engine ends the stream by its own clock, which may be behind.
    let follow = call.policy.time(Limit::FollowSeconds);
    tokio::time::timeout(follow + Duration::from_secs(2), watch)
        .await
        .unwrap_or(Ok(()))?;
    let (now, masker) = (time::now(), call.engine.masker());
    latest.iter_mut().for_each(|event| masker.json(event));
    let left_out = when(
        earlier + execs > 0,
        format!(
            "[{earlier} earlier and {execs} exec events left out: {} | cat]",
            call.command.line()
        ),
    );
    let rows = lines(latest.iter().map(|event| event_row(event, now)));
    let watched = when(
        is_bounded,
        format!(
            "[watched {}s{}]",
            follow.as_secs(),
            when(
                since.is_none(),
                "; for past events add --since 10m --until 0s"
            )
        ),
    );
    Ok(lines([rows, left_out, watched]))
}
