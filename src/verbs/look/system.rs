//! Reads about the engine as a whole.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use jiff::Timestamp;

use crate::base::{Json, Result, join_lines, join_words, text_if, time};
use crate::engine::Query;
use crate::gate::Limit;
use crate::model::Container;
use crate::render::limits::limits;
use crate::render::system::{event_row, usage_row};
use crate::render::{container, system};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn info(ctx: &CommandContext<'_>) -> Result<String> {
    Ok(system::info(&ctx.engine.json("/info").await?))
}

pub async fn version(ctx: &CommandContext<'_>) -> Result<String> {
    Ok(system::version(&ctx.engine.json("/version").await?))
}

pub async fn stats(ctx: &CommandContext<'_>) -> Result<String> {
    let (engine, command) = (ctx.engine, ctx.command);
    let wants_all = command.flags.has(Flag::All);
    let mut containers = match command.operands.as_slice() {
        services if command.verb.is_compose() => {
            let listed = ctx.compose().service_containers(services).await?;
            let shown = listed.iter().filter(|it| wants_all || it.is_running());
            engine.inspect_containers(shown).await?
        }
        [] => {
            let query = Query::default().with("all", wants_all);
            engine
                .inspect_containers(&engine.containers(&query).await?)
                .await?
        }
        names => {
            engine
                .for_each_concurrently(names, |name| engine.container(name))
                .await?
        }
    };
    containers.sort_by(|a, b| a.name.cmp(&b.name));
    let is_up = |found: &Container| found.state.status == "running";
    let ids: Vec<&str> = containers
        .iter()
        .filter(|found| is_up(found))
        .map(|found| found.id.as_str())
        .collect();
    let (usages, info) = tokio::try_join!(engine.usage(&ids), engine.json("/info"))?;
    let (mut usages, now) = (usages.into_iter(), time::now());
    Ok(join_lines(containers.iter().map(|found| {
        let usage = is_up(found).then(|| usages.next()).flatten().flatten();
        let figures = usage.map(|usage| {
            let processes = usage.sample["pids_stats"]["current"].as_u64();
            join_words([
                usage_row(&usage, info["MemTotal"].number()),
                limits(&found.host_config, processes),
            ])
        });
        let state = text_if(
            figures.is_none() || container::has_problem(found, now),
            container::state(found, now),
        );
        join_words([found.name(), &figures.unwrap_or_default(), &state])
    })))
}

/// When a watch of events must end: at `--until`, or after the policy's time to follow.
pub fn events_end(ctx: &CommandContext<'_>) -> Result<(Timestamp, bool)> {
    let now = Timestamp::now();
    let latest = now
        .checked_add(ctx.gate.policy.time(Limit::FollowSeconds))
        .unwrap_or(now);
    let until = ctx
        .command
        .flags
        .value(Flag::Until)
        .map(|until| time::moment(until, now))
        .transpose()?;
    Ok(until
        .filter(|until| *until <= latest)
        .map_or((latest, true), |until| (until, false)))
}

pub async fn events(ctx: &CommandContext<'_>) -> Result<String> {
    let flags = &ctx.command.flags;
    let since = flags
        .value(Flag::Since)
        .map(|since| time::moment(since, Timestamp::now()))
        .transpose()?;
    let (until, is_bounded) = events_end(ctx)?;
    let query = ctx
        .filtered()?
        .with_some("since", since.map(time::query))
        .with("until", time::query(until));
    let wants_exec = flags
        .values(Flag::Filter)
        .any(|filter| filter.starts_with("event=exec"));
    let (mut latest, mut earlier, mut execs) = (VecDeque::new(), 0, 0);
    let watch = ctx.engine.events(&query, |event| {
        // Each health check makes three of these.
        if !wants_exec && event["Action"].text().starts_with("exec_") {
            execs += 1;
        } else {
            latest.push_back(event);
            if latest.len() > ctx.mode.budget.lines / 2 {
                latest.pop_front();
                earlier += 1;
            }
        }
        ControlFlow::Continue(())
    });
    // The engine ends the stream by its own clock, which may be behind.
    let follow = ctx.gate.policy.time(Limit::FollowSeconds);
    tokio::time::timeout(follow + Duration::from_secs(2), watch)
        .await
        .unwrap_or(Ok(()))?;
    let (now, masker) = (time::now(), ctx.engine.masker());
    latest.iter_mut().for_each(|event| masker.json(event));
    let left_out = text_if(
        earlier + execs > 0,
        format!(
            "[{earlier} earlier and {execs} exec events left out: {} | cat]",
            ctx.command.line()
        ),
    );
    let rows = join_lines(latest.iter().map(|event| event_row(event, now)));
    let watched = text_if(
        is_bounded,
        format!(
            "[watched {}s{}]",
            follow.as_secs(),
            text_if(
                since.is_none(),
                "; for past events add --since 10m --until 0s"
            )
        ),
    );
    Ok(join_lines([rows, left_out, watched]))
}
