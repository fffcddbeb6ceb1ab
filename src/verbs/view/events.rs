//! The terse `docker events`. Docker's own never ends, so dtool watches for a limited time.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::base::{Json, Result, join_lines, text_if, time};
use crate::gate::Limit;
use crate::render::system::event_row;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// The engine ends the stream by its own clock, which may be behind by this much.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(2);

/// When to stop watching: at `--until`, or after the policy's time to follow.
pub struct EventWindow {
    pub until: Timestamp,
    pub max_duration: Duration,
    /// The command asks for longer than `max_duration`.
    pub is_cut_short: bool,
}

impl EventWindow {
    pub fn new(ctx: &CommandContext<'_>) -> Result<Self> {
        let max_duration = ctx.gate.policy.time(Limit::FollowSeconds);
        let requested = ctx.time_flag(Flag::Until)?;
        let now = Timestamp::now();
        let latest = now.checked_add(max_duration).unwrap_or(now);
        let accepted = requested.filter(|until| *until <= latest);
        Ok(Self {
            until: accepted.unwrap_or(latest),
            max_duration,
            is_cut_short: accepted.is_none(),
        })
    }
}

pub async fn events(ctx: &CommandContext<'_>) -> Result<String> {
    let since = ctx.time_flag(Flag::Since)?;
    let window = EventWindow::new(ctx)?;
    let query = ctx
        .filter_query()?
        .with_some("since", since.map(time::to_query_value))
        .with("until", time::to_query_value(window.until));

    let mut filters = ctx.command.flags.values(Flag::Filter);
    let mut recent = RecentEvents {
        capacity: ctx.mode.budget.lines / 2,
        keeps_execs: filters.any(|filter| filter.starts_with("event=exec")),
        ..RecentEvents::default()
    };
    let watching = ctx.engine.events(&query, |event| {
        recent.push(event);
        ControlFlow::Continue(())
    });
    if let Ok(result) = tokio::time::timeout(window.max_duration + MAX_CLOCK_SKEW, watching).await {
        result?;
    }

    let now = time::now();
    let masker = ctx.engine.masker();
    let mut lines = Vec::new();
    for mut event in recent.events {
        masker.json(&mut event);
        lines.push(event_row(&event, now));
    }
    if recent.dropped_old + recent.dropped_execs > 0 {
        lines.push(format!(
            "[{} earlier and {} exec events left out: {} | cat]",
            recent.dropped_old,
            recent.dropped_execs,
            ctx.command.line()
        ));
    }
    if window.is_cut_short {
        let hint = text_if(
            since.is_none(),
            "; for past events add --since 10m --until 0s",
        );
        lines.push(format!(
            "[watched {}s{hint}]",
            window.max_duration.as_secs()
        ));
    }
    Ok(join_lines(lines))
}

/// The newest events, with a count of those that were dropped.
#[derive(Default)]
struct RecentEvents {
    events: VecDeque<Value>,
    capacity: usize,
    /// Each health check causes three exec events, so they are dropped unless they were asked for.
    keeps_execs: bool,
    dropped_old: usize,
    dropped_execs: usize,
}

impl RecentEvents {
    fn push(&mut self, event: Value) {
        if !self.keeps_execs && event["Action"].text().starts_with("exec_") {
            self.dropped_execs += 1;
            return;
        }
        self.events.push_back(event);
        if self.events.len() > self.capacity {
            self.events.pop_front();
            self.dropped_old += 1;
        }
    }
}
