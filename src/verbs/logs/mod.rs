//! Logs of containers, compose services and swarm services: a digest, or docker's own text when piped.

use std::ops::ControlFlow;

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{CommandContext, swarm};
use crate::base::{Error, Result, text_if, time};
use crate::engine::project::fits_index;
use crate::engine::{LogLine, LogSource, Query, Stream};
use crate::gate::Limit;
use crate::output::{Output, StreamMasker};
use crate::services::docker_cli::read::docker_text;
use crate::syntax::{Flag, LogsVerb, Sink};
use crate::text::logs::{Digest, Line, Options};

/// What a follow may find waiting that was written while the backlog was read.
const CATCH_UP_LINES: usize = 100_000;

struct Reader<'a> {
    out: &'a mut Output,
    /// `None` when the text is docker's own.
    digest: Option<Digest>,
    sources: Vec<SourceState>,
    with_times: bool,
    /// Compose prints a container's stderr on its own stdout, and ends each line.
    is_compose: bool,
}

struct SourceState {
    prefix: String,
    mask: StreamMasker,
    last_time: String,
}

impl Reader<'_> {
    fn take(&mut self, index: usize, line: LogLine<'_>) -> ControlFlow<()> {
        let Some(source) = self.sources.get_mut(index) else {
            return ControlFlow::Break(());
        };
        line.time.clone_into(&mut source.last_time);
        let (text, newline) = line.text.strip_suffix('\n').map_or(
            (line.text, if self.is_compose { "\n" } else { "" }),
            |text| (text, "\n"),
        );
        let text = source.mask.line(line.stream, text);
        let stream = if self.is_compose {
            Stream::Out
        } else {
            line.stream
        };
        match &mut self.digest {
            Some(_) if self.out.sink(stream) == Sink::Null => {}
            Some(digest) => digest.push(Line {
                source: index,
                stderr: line.stream == Stream::Err,
                time: line.time,
                text: &text,
            }),
            None => {
                let (time, gap) = if self.with_times {
                    (line.time, " ")
                } else {
                    ("", "")
                };
                return self.out.write_masked(
                    stream,
                    &[&source.prefix, time, gap, &text, newline].concat(),
                );
            }
        }
        ControlFlow::Continue(())
    }
}

pub async fn read(verb: LogsVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (command, flags) = (ctx.command, &ctx.command.flags);
    let sources = sources(verb, ctx).await?;
    if ctx.mode.is_data {
        let mut whole = command.clone();
        whole.flags.remove(&[Flag::Follow]);
        out.note(text_if(flags.has(Flag::Follow), "[not followed]"));
        return docker_text(ctx.cli(), &whole, out).await;
    }
    out.set_masker(ctx.engine.masker());
    let with_prefix =
        verb != LogsVerb::Container && !flags.has_any(&[Flag::NoLogPrefix, Flag::Raw]);
    let state = |prefix| SourceState {
        prefix,
        mask: StreamMasker::new(out.masker()),
        last_time: String::new(),
    };
    let states = prefixes(ctx, &sources, with_prefix)
        .into_iter()
        .map(state)
        .collect();
    let digest =
        (!ctx.mode.is_piped).then(|| Digest::new(digest_options(ctx, &sources, with_prefix)));
    let reader = Mutex::new(Reader {
        out,
        digest,
        sources: states,
        with_times: flags.has(Flag::Timestamps),
        is_compose: command.verb.is_compose(),
    });

    let moment = |flag| {
        flags
            .value(flag)
            .map(|text| time::moment(text, Timestamp::now()))
            .transpose()
    };
    let window = Query::default()
        .with_some("until", moment(Flag::Until)?.map(time::query))
        .with_some("details", flags.has(Flag::Details).then_some(1));
    let backlog = window
        .clone()
        .with_some("since", moment(Flag::Since)?.map(time::query))
        .with_some("tail", flags.value(Flag::Tail));
    let follow = flags
        .has(Flag::Follow)
        .then(|| ctx.gate.policy.time(Limit::FollowSeconds));
    let read = async {
        for (index, source) in sources.iter().enumerate() {
            ctx.engine
                .logs(source, &backlog, None, &mut |line| {
                    reader.lock().take(index, line)
                })
                .await?;
        }
        // The backlog is read whole first, so that the time to follow cannot cut it short.
        let follower = |(index, source)| {
            let last = (reader.lock().sources.get(index))
                .and_then(|it: &SourceState| it.last_time.parse::<Timestamp>().ok());
            let next = last.and_then(|last| last.checked_add(SignedDuration::from_nanos(1)).ok());
            let query = next.map_or(backlog.clone(), |next| {
                let since = window.clone().with("since", time::query(next));
                since.with("tail", CATCH_UP_LINES)
            });
            let reader = &reader;
            async move {
                let mut take = |line: LogLine<'_>| reader.lock().take(index, line);
                ctx.engine.logs(source, &query, follow, &mut take).await
            }
        };
        let followed = sources.iter().enumerate().filter(|_| follow.is_some());
        try_join_all(Vec::from_iter(followed.map(follower))).await
    };
    let started = std::time::Instant::now();
    let outcome = read.await;

    let Reader { out, digest, .. } = reader.into_inner();
    if let Some(digest) = digest {
        // With only stderr left to show, the digest must not follow stdout to /dev/null.
        let stream = if out.sink(Stream::Out) == Sink::Null {
            Stream::Err
        } else {
            Stream::Out
        };
        out.print_to(stream, &digest.finish());
    }
    outcome?;
    if let Some(follow) = follow.filter(|follow| started.elapsed() >= *follow) {
        out.note(format!("[followed for {}s]", follow.as_secs()));
    }
    Ok(0)
}

async fn sources(verb: LogsVerb, ctx: &CommandContext<'_>) -> Result<Vec<LogSource>> {
    let (command, name) = (ctx.command, ctx.command.operand(0));
    let containers = match verb {
        LogsVerb::Container => vec![ctx.engine.container(name).await?],
        LogsVerb::Service => return swarm::log_sources(ctx, name).await,
        LogsVerb::Compose => {
            let mut picked = ctx.compose().service_containers(&command.operands).await?;
            picked.retain(|container| fits_index(command, container));
            if picked.is_empty() {
                return Err(Error::NotFound(format!(
                    "no containers to read in the project {}; docker compose up -d starts them",
                    ctx.project().await?.name
                )));
            }
            ctx.engine.inspect_containers(&picked).await?
        }
    };
    Ok(containers.iter().map(LogSource::container).collect())
}

/// As compose writes them: without the project's name, and padded.
fn prefixes(ctx: &CommandContext<'_>, sources: &[LogSource], with_prefix: bool) -> Vec<String> {
    let project = ctx
        .state
        .project
        .get()
        .map(|project| format!("{}-", project.name))
        .unwrap_or_default();
    let names: Vec<&str> = sources
        .iter()
        .map(|source| source.name.strip_prefix(&project).unwrap_or(&source.name))
        .collect();
    let width = names.iter().map(|name| name.len() + 1).max().unwrap_or(0);
    names
        .iter()
        .map(|name| {
            if with_prefix {
                format!("{name:width$} | ")
            } else {
                String::new()
            }
        })
        .collect()
}

fn digest_options(ctx: &CommandContext<'_>, sources: &[LogSource], prefix: bool) -> Options {
    let mut again = ctx.command.clone();
    again.flags.remove(&[Flag::Follow]);
    Options {
        sources: sources.iter().map(|source| source.name.clone()).collect(),
        prefix,
        timestamps: ctx.command.flags.has(Flag::Timestamps),
        command: again.line(),
        // A little is kept for notes.
        max_bytes: ctx.mode.budget.bytes.saturating_sub(64),
        max_lines: ctx.mode.budget.lines.saturating_sub(2),
    }
}
