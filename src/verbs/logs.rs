//! `logs`, `compose logs` and `service logs`.
//!
//! The reader gets a digest. A filter such as `grep` gets every line as docker would print it, masked.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{CommandContext, swarm};
use crate::base::{Error, Result, time};
use crate::engine::project::matches_index;
use crate::engine::{Engine, LogLine, LogSource, Query, Stream};
use crate::gate::Limit;
use crate::output::{Output, StreamMasker};
use crate::services::docker_cli::read::print_docker_text;
use crate::syntax::{Flag, LogsVerb, Sink};
use crate::text::logs::{Digest, Line, Options};

/// The most lines that `--follow` catches up on, of those written while the earlier ones were read.
const MAX_CATCH_UP_LINES: usize = 100_000;
/// The part of the answer's budget that the digest leaves for notes.
const NOTE_BYTES: usize = 64;
const NOTE_LINES: usize = 2;

pub async fn read(verb: LogsVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let sources = find_sources(verb, ctx).await?;
    if ctx.mode.is_data {
        return print_unmasked(ctx, out).await;
    }

    out.set_masker(ctx.engine.masker());
    let request = LogRequest::new(ctx)?;
    let writer = Mutex::new(LogWriter::new(verb, ctx, &sources, out));
    let started = Instant::now();
    let result = request.read(ctx.engine, &sources, &writer).await;
    // What was read is printed even after an error.
    writer.into_inner().finish();
    result?;

    if let Some(follow_time) = request.follow_time
        && started.elapsed() >= follow_time
    {
        out.note(format!("[followed for {}s]", follow_time.as_secs()));
    }
    Ok(0)
}

/// A file or a program gets the log from the docker CLI. It is not followed, since that would never end.
async fn print_unmasked(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let mut command = ctx.command.clone();
    if command.flags.has(Flag::Follow) {
        out.note("[not followed]");
    }
    command.flags.remove(&[Flag::Follow]);
    print_docker_text(ctx.cli(), &command, out).await
}

async fn find_sources(verb: LogsVerb, ctx: &CommandContext<'_>) -> Result<Vec<LogSource>> {
    let command = ctx.command;
    let containers = match verb {
        LogsVerb::Container => vec![ctx.engine.container(command.operand(0)).await?],
        LogsVerb::Service => return swarm::log_sources(ctx, command.operand(0)).await,
        LogsVerb::Compose => {
            let mut listed = ctx.compose().service_containers(&command.operands).await?;
            listed.retain(|container| matches_index(command, container));
            if listed.is_empty() {
                return Err(Error::NotFound(format!(
                    "no containers to read in the project {}; docker compose up -d starts them",
                    ctx.project().await?.name
                )));
            }
            ctx.engine.inspect_containers(&listed).await?
        }
    };
    Ok(containers.iter().map(LogSource::container).collect())
}

/// Which lines the command asks for.
struct LogRequest {
    /// The query without `--since` and `--tail`, which say only where to start.
    base_query: Query,
    first_query: Query,
    /// How long to follow, with `--follow`.
    follow_time: Option<Duration>,
}

impl LogRequest {
    fn new(ctx: &CommandContext<'_>) -> Result<Self> {
        let flags = &ctx.command.flags;
        let base_query = Query::default()
            .with_some(
                "until",
                ctx.time_flag(Flag::Until)?.map(time::to_query_value),
            )
            .with_some("details", flags.has(Flag::Details).then_some(1));
        let first_query = base_query
            .clone()
            .with_some(
                "since",
                ctx.time_flag(Flag::Since)?.map(time::to_query_value),
            )
            .with_some("tail", flags.value(Flag::Tail));
        let follow_time = ctx.gate.policy.time(Limit::FollowSeconds);
        Ok(Self {
            base_query,
            first_query,
            follow_time: flags.has(Flag::Follow).then_some(follow_time),
        })
    }

    /// Reads the existing lines of all sources first, so that the time to follow cannot cut them short.
    async fn read(
        &self,
        engine: &Engine,
        sources: &[LogSource],
        writer: &Mutex<LogWriter<'_>>,
    ) -> Result<()> {
        for (index, source) in sources.iter().enumerate() {
            let mut on_line = |line: LogLine<'_>| writer.lock().write(index, line);
            engine
                .logs(source, &self.first_query, None, &mut on_line)
                .await?;
        }
        if self.follow_time.is_none() {
            return Ok(());
        }

        let mut followers = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let query = self.query_after(writer.lock().last_time(index));
            followers.push(async move {
                let mut on_line = |line: LogLine<'_>| writer.lock().write(index, line);
                engine
                    .logs(source, &query, self.follow_time, &mut on_line)
                    .await
            });
        }
        try_join_all(followers).await?;
        Ok(())
    }

    /// Returns the query for the lines that follow the one with this time.
    fn query_after(&self, last_time: Option<Timestamp>) -> Query {
        let next_time =
            last_time.and_then(|time| time.checked_add(SignedDuration::from_nanos(1)).ok());
        match next_time {
            Some(since) => self
                .base_query
                .clone()
                .with("since", time::to_query_value(since))
                .with("tail", MAX_CATCH_UP_LINES),
            None => self.first_query.clone(),
        }
    }
}

/// Masks the lines of all sources, and passes them to the digest or straight to the output.
struct LogWriter<'a> {
    out: &'a mut Output,
    /// `None` when every line is printed as docker would print it.
    digest: Option<Digest>,
    sources: Vec<SourceState>,
    with_timestamps: bool,
    /// Compose prints a container's stderr on its own stdout, and ends every line with a newline.
    is_compose: bool,
}

struct SourceState {
    prefix: String,
    masker: StreamMasker,
    last_time: String,
}

impl<'a> LogWriter<'a> {
    fn new(
        verb: LogsVerb,
        ctx: &CommandContext<'_>,
        sources: &[LogSource],
        out: &'a mut Output,
    ) -> Self {
        let flags = &ctx.command.flags;
        let with_prefix =
            verb != LogsVerb::Container && !flags.has_any(&[Flag::NoLogPrefix, Flag::Raw]);
        let prefixes = if with_prefix {
            line_prefixes(ctx, sources)
        } else {
            vec![String::new(); sources.len()]
        };
        let states = prefixes.into_iter().map(|prefix| SourceState {
            prefix,
            masker: StreamMasker::new(out.masker()),
            last_time: String::new(),
        });
        let new_digest = || Digest::new(digest_options(ctx, sources, with_prefix));
        Self {
            sources: states.collect(),
            digest: (!ctx.mode.is_piped).then(new_digest),
            with_timestamps: flags.has(Flag::Timestamps),
            is_compose: ctx.command.verb.is_compose(),
            out,
        }
    }

    /// Handles a line of the source with this index. Returns `Break` when no more lines are wanted.
    fn write(&mut self, index: usize, line: LogLine<'_>) -> ControlFlow<()> {
        let Some(source) = self.sources.get_mut(index) else {
            return ControlFlow::Break(());
        };
        line.time.clone_into(&mut source.last_time);
        let text = source.masker.line(
            line.stream,
            line.text.strip_suffix('\n').unwrap_or(line.text),
        );
        let stream = if self.is_compose {
            Stream::Out
        } else {
            line.stream
        };

        if let Some(digest) = &mut self.digest {
            if self.out.sink(stream) != Sink::Null {
                digest.push(Line {
                    source: index,
                    stderr: line.stream == Stream::Err,
                    time: line.time,
                    text: &text,
                });
            }
            return ControlFlow::Continue(());
        }

        let (timestamp, space) = if self.with_timestamps {
            (line.time, " ")
        } else {
            ("", "")
        };
        let has_newline = self.is_compose || line.text.ends_with('\n');
        let newline = if has_newline { "\n" } else { "" };
        let whole_line = [&source.prefix, timestamp, space, &text, newline].concat();
        self.out.write_masked(stream, &whole_line)
    }

    fn last_time(&self, index: usize) -> Option<Timestamp> {
        self.sources.get(index)?.last_time.parse().ok()
    }

    /// Prints the digest, if there is one.
    fn finish(self) {
        let Some(digest) = self.digest else {
            return;
        };
        // After `>/dev/null`, the digest has only the lines of stderr, and belongs there.
        let stream = if self.out.sink(Stream::Out) == Sink::Null {
            Stream::Err
        } else {
            Stream::Out
        };
        self.out.print_to(stream, &digest.finish());
    }
}

/// Returns each source's prefix as compose prints it: without the project's name, and padded.
fn line_prefixes(ctx: &CommandContext<'_>, sources: &[LogSource]) -> Vec<String> {
    let project_prefix = match ctx.state.project.get() {
        Some(project) => format!("{}-", project.name),
        None => String::new(),
    };
    let names: Vec<&str> = sources
        .iter()
        .map(|source| {
            source
                .name
                .strip_prefix(&project_prefix)
                .unwrap_or(&source.name)
        })
        .collect();
    let width = names.iter().map(|name| name.len() + 1).max().unwrap_or(0);
    names
        .iter()
        .map(|name| format!("{name:width$} | "))
        .collect()
}

fn digest_options(ctx: &CommandContext<'_>, sources: &[LogSource], with_prefix: bool) -> Options {
    let mut without_follow = ctx.command.clone();
    without_follow.flags.remove(&[Flag::Follow]);
    Options {
        sources: sources.iter().map(|source| source.name.clone()).collect(),
        prefix: with_prefix,
        timestamps: ctx.command.flags.has(Flag::Timestamps),
        command: without_follow.line(),
        max_bytes: ctx.mode.budget.bytes.saturating_sub(NOTE_BYTES),
        max_lines: ctx.mode.budget.lines.saturating_sub(NOTE_LINES),
    }
}
