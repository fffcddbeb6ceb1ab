//! The engine's log stream, as whole lines with their times.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use http_body_util::BodyExt;
use hyper::Method;

use super::lines::{Lines, Stream};
use super::{Engine, Query, segment};
use crate::base::{Error, Result};
use crate::model::Container;

/// The length of `2006-01-02T15:04:05.000000000Z`.
const STAMP_BYTES: usize = 30;
/// The engine stores a longer line in parts, and stamps each.
const PART_BYTES: usize = 16 << 10;
const HEADER_BYTES: usize = 8;
/// With `--since`, the engine may scan a large file before it sends a byte.
const SILENCE_DEADLINE: Duration = Duration::from_secs(40);

#[derive(Clone, Debug)]
pub struct LogSource {
    pub name: String,
    path: String,
    /// A terminal's output comes bare; anything else comes in frames.
    tty: bool,
}

impl LogSource {
    pub fn container(container: &Container) -> Self {
        Self {
            name: container.name().into(),
            path: format!("/containers/{}/logs", container.id),
            tty: container.config.tty,
        }
    }

    pub fn task(name: String, id: &str, tty: bool) -> Result<Self> {
        Ok(Self {
            name,
            path: format!("/tasks/{}/logs", segment(id)?),
            tty,
        })
    }
}

pub struct LogLine<'a> {
    pub stream: Stream,
    pub time: &'a str,
    /// With its newline, if it has one.
    pub text: &'a str,
}

type TakeLog<'a> = dyn FnMut(LogLine<'_>) -> ControlFlow<()> + Send + 'a;

impl Engine {
    /// Reads a log to its end, and follows it for the given time.
    pub async fn logs(
        &self,
        source: &LogSource,
        query: &Query,
        follow: Option<Duration>,
        take: &mut TakeLog<'_>,
    ) -> Result<()> {
        let query = query
            .clone()
            .with_some("follow", follow.map(|_| 1))
            .with("stdout", 1)
            .with("stderr", 1)
            .with("timestamps", 1);
        let mut body = self
            .open(Method::GET, &query.on(&source.path))
            .await?
            .into_body();
        let mut decoder = Decoder {
            tty: source.tty,
            ..Decoder::default()
        };
        let mut alarm = std::pin::pin!(tokio::time::sleep(follow.unwrap_or(SILENCE_DEADLINE)));
        let mut pace = Pace::default();
        let outcome = loop {
            let asked = Instant::now();
            let frame = tokio::select! {
                biased;
                () = &mut alarm => match follow {
                    Some(_) => break Ok(()),
                    None if pace.frames == pace.frames_at_alarm => break Err(self.silent(SILENCE_DEADLINE)),
                    None => {
                        pace.frames_at_alarm = pace.frames;
                        alarm.as_mut().reset((asked + SILENCE_DEADLINE).into());
                        continue;
                    }
                },
                frame = body.frame() => frame,
            };
            let data = match frame {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                Some(Err(_)) => break Err(self.cut_off()),
                None => break Ok(()),
            };
            pace.after_frame(asked.elapsed());
            if decoder.push(&data, take).is_break() {
                return decoder
                    .failure
                    .map_or(Ok(()), |message| Err(Error::Failed(message)));
            }
        };
        decoder.finish(take);
        outcome
    }
}

/// The engine writes each line by itself. A reader that keeps up is woken for every few, which
/// costs both sides a quarter of their time; a short nap lets lines gather.
#[derive(Default)]
struct Pace {
    frames: u64,
    frames_at_read: u64,
    frames_at_alarm: u64,
}

impl Pace {
    /// Shorter than tokio's timers can wait, and than the engine takes to fill a socket's buffer.
    const NAP: Duration = Duration::from_micros(250);
    /// A frame that was in the buffer comes sooner than this.
    const DRY_WAIT: Duration = Duration::from_micros(12);
    /// A read that brings more than this shows that the reader is not ahead of the engine.
    const SMALL_READ: u64 = 32;
    /// A nap also holds up the other logs that are being read, so the end of one gets none.
    const SHORT_LOG: u64 = 4096;

    fn after_frame(&mut self, waited: Duration) {
        self.frames += 1;
        if waited > Self::DRY_WAIT {
            let brought = self.frames - std::mem::replace(&mut self.frames_at_read, self.frames);
            if brought < Self::SMALL_READ && self.frames > Self::SHORT_LOG {
                std::thread::sleep(Self::NAP);
            }
        }
    }
}

#[derive(Default)]
struct Decoder {
    tty: bool,
    unframed: BytesMut,
    out: Stamped,
    err: Stamped,
    /// What the engine said when it could not read the log.
    failure: Option<String>,
}

/// One stream's lines, and the time of the line under way.
#[derive(Default)]
struct Stamped {
    lines: Lines,
    time: String,
}

impl Decoder {
    fn push(&mut self, data: &[u8], take: &mut TakeLog<'_>) -> ControlFlow<()> {
        if self.tty {
            return self
                .out
                .lines
                .push(data, &mut |line| take_tty_line(line, take));
        }
        self.unframed.extend_from_slice(data);
        while let Some((&[kind, _, _, _, a, b, c, d], rest)) =
            self.unframed.split_first_chunk::<HEADER_BYTES>()
            && let Some(payload) = rest.get(..u32::from_be_bytes([a, b, c, d]) as usize)
        {
            match kind {
                2 => self.err.push(Stream::Err, payload, take)?,
                3 => {
                    self.failure = Some(String::from_utf8_lossy(payload).trim().to_owned());
                    return ControlFlow::Break(());
                }
                _ => self.out.push(Stream::Out, payload, take)?,
            }
            self.unframed.advance(HEADER_BYTES + payload.len());
        }
        ControlFlow::Continue(())
    }

    fn finish(mut self, take: &mut TakeLog<'_>) {
        if self.tty {
            let _ = self.out.lines.flush(&mut |line| take_tty_line(line, take));
        }
        for (stream, Stamped { lines, time }) in
            [(Stream::Out, &mut self.out), (Stream::Err, &mut self.err)]
        {
            let _ = lines.flush(&mut |line| {
                take(LogLine {
                    stream,
                    time,
                    text: &String::from_utf8_lossy(line),
                })
            });
        }
    }
}

impl Stamped {
    fn push(&mut self, stream: Stream, payload: &[u8], take: &mut TakeLog<'_>) -> ControlFlow<()> {
        let (stamp, text) = split_stamp(payload);
        if self.lines.is_between_lines() {
            stamp.clone_into(&mut self.time);
        }
        self.lines.push(text, &mut |line| {
            take(LogLine {
                stream,
                time: &self.time,
                text: &String::from_utf8_lossy(line),
            })
        })
    }
}

fn take_tty_line(line: &[u8], take: &mut TakeLog<'_>) -> ControlFlow<()> {
    let (time, mut rest) = split_stamp(line);
    let mut text = Vec::with_capacity(rest.len());
    while let Some((part, after)) = rest.split_at_checked(PART_BYTES) {
        text.extend_from_slice(part);
        rest = split_stamp(after).1;
    }
    text.extend_from_slice(rest);
    take(LogLine {
        stream: Stream::Out,
        time,
        text: &String::from_utf8_lossy(&text),
    })
}

fn split_stamp(data: &[u8]) -> (&str, &[u8]) {
    let stamp_end = memchr::memchr(b' ', data.get(..STAMP_BYTES + 6).unwrap_or(data));
    let split = stamp_end
        .and_then(|end| Some((str::from_utf8(data.get(..end)?).ok()?, data.get(end + 1..)?)));
    let is_stamp = |text: &str| {
        matches!(
            text.as_bytes(),
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..]
        )
    };
    split
        .filter(|(stamp, _)| is_stamp(stamp))
        .unwrap_or(("", data))
}
